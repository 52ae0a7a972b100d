// Evaluating a part of the graph while looking each value up in the trace.
#include "diagnose/trace/walk.h"
#include "graph/evaluate.h"

// Only a tensor within this distance is worth judging. One that agrees from farther off is found
// later, as if it lay at a fault.
static const double CLOSE = 1e-3, CLOSE_IF_COARSE = 0.4;

// Behind a slight fault every tensor is close and none agrees, each over a longer stretch. So after
// this many the rest wait for recover() to place the fault, unless they come much nearer.
enum { MOST_MISSES = 4 };

// Cutting a part out and starting on it, in multiply-adds.
static const double WORK_OF_A_NODE = 1e5;

bool is_close(const Tracer *tracer, const Guess *guess) {
    if (guess->entry == ABSENT)
        return false;
    bool narrow = dtype_size(tracer->entries[guess->entry].tensor.type) < sizeof(float);
    return guess->distance < (tracer->coarse || narrow ? CLOSE_IF_COARSE : CLOSE);
}

static Misses misses_before(const Walk *walk, const Node *node) {
    Misses most = {0};
    for (size_t i = 0; i < node->input_count; i++) {
        int value =
            node->inputs[i] == ABSENT ? ABSENT : walk->excerpt.values.items[node->inputs[i]];
        if (value != ABSENT && !is_matched(walk->tracer, value) &&
            walk->tracer->spots[value].misses.count > most.count)
            most = walk->tracer->spots[value].misses;
    }
    return most;
}

// Counts the guess as a miss, which nothing reads if it agrees. Whether it is worth judging.
static bool risk_miss(Misses *misses, Guess guess) {
    Misses before = *misses;
    misses->count += !before.count || guess.entry != before.latest.entry;
    misses->latest = guess;
    if (before.count && before.latest.distance < guess.distance)
        misses->latest.distance = before.latest.distance;
    return before.count < MOST_MISSES || guess.distance < BETTER_FIT * before.latest.distance;
}

// A fused node has tensors inside that are much like its output, and ties reorder indices.
static bool has_no_likeness(const Tracer *tracer, const OpCall *call, int value) {
    return !*call->node->domain && tracer->spots[value].declared.type != DTYPE_INT64;
}

bool differs_in_few(const Tracer *tracer, const OpCall *call, const Sketch *sketch, Guess guess) {
    return guess.distance < RELATED && has_no_likeness(tracer, call, guess.value) &&
           sketch_differs_in_few(sketch, guess.layout, &tracer->entries[guess.entry].sketch);
}

// A channels-last dump has a Flatten's output too, which fits the place before it as it is.
static void note_layout(Tracer *tracer, Guess guess) {
    bool shaped = layout_fits(&tracer->spots[guess.value].declared.shape, guess.layout,
                              &tracer->entries[guess.entry].tensor.shape);
    if (shaped || !tracer->layout_shaped)
        tracer->layout = guess.layout;
    tracer->layout_shaped |= shaped;
}

static bool match_value(Walk *walk, OpCall *call, const Sketch *sketch, Guess guess,
                        const Tensor *computed, Tensor *output) {
    Tracer *tracer = walk->tracer;
    Spot *spot = &tracer->spots[guess.value];
    bool was_matched = is_matched(tracer, guess.value);
    Tensor theirs = {0};
    if (!was_matched) {
        bool refuted =
            guess.entry == spot->nearest.entry && guess.distance == spot->nearest.distance;
        spot->tried &= refuted;
        bool sparse =
            (refuted && spot->nearest.sparse) || differs_in_few(tracer, call, sketch, guess);
        spot->nearest = guess;
        spot->nearest.sparse = sparse;
        if (!is_close(tracer, &guess) || !risk_miss(&spot->misses, guess) || refuted)
            return true;
        match_set(tracer, guess);
    }
    if ((!was_matched || is_close(tracer, &guess)) &&
        !stretch_judge(call->scope, tracer, guess.value, computed, &theirs))
        return false;
    if (theirs.data && spot->agreement == AGREEMENT_NO &&
        !drop_stray(call->scope, tracer, guess.value))
        return false;
    if (!was_matched && spot->agreement != AGREEMENT_YES) {
        // A sketch's samples may all miss the one channel that is wrong.
        spot->nearest.sparse |= spot->agreement == AGREEMENT_NO && spot->layer.confined &&
                                has_no_likeness(tracer, call, guess.value);
        match_clear(tracer, guess.value);
        return true;
    }
    spot->match.distance = guess.distance;
    if (!was_matched && sketch->samples[LAYOUT_CHANNELS_LAST])
        note_layout(tracer, guess);
    if ((spot->agreement == AGREEMENT_YES && !clear_stretch(call->scope, tracer, guess.value)) ||
        (!theirs.data && !match_load(call->scope, tracer, guess.value, &theirs)) ||
        (!spot->measured && !measure_so_far(call->scope, tracer, guess.value, &theirs)))
        return false;
    *output = theirs;
    return true;
}

static bool see_output(Walk *walk, OpCall *call, size_t position) {
    Tracer *tracer = walk->tracer;
    int value = walk->excerpt.values.items[call->node->outputs[position]];
    Spot *spot = &tracer->spots[value];
    spot->misses = misses_before(walk, call->node);
    if (!spot->reach && spot->trunk >= LONG_TRUNK && is_cleared(tracer, value) &&
        !is_matched(tracer, value))
        return true; // an earlier walk has looked it up
    Tensor computed = computed_output(call, position);
    size_t first = 0, end = 0;
    entries_of_count(tracer, tensor_count(&computed), &first, &end);
    bool matched = is_matched(tracer, value);
    if (!computed.data || !tensor_count(&computed) || (!matched && (!spot->open || first == end)))
        return true;
    if (!matched || tracer->entries[spot->match.entry].tensor.data)
        spot->declared = tensor_declare(call->out[position].type, computed.shape);
    Scope *scope = walk->sketches ? walk->sketches : call->scope;
    Sketch *sketch = scope_alloc(scope, 1, sizeof *sketch);
    if (!sketch || !sketch_make(scope, &computed, LAYOUT_COUNT, spot->step, spot->zero, sketch))
        return false;
    if (walk->sketches && spot->reach)
        spot->sketch = sketch;
    Guess guess = matched ? spot->match : entries_nearest(tracer, value, sketch);
    if (matched)
        guess.distance = entry_guess(tracer, value, sketch, guess.entry).distance;
    return walk->guess ? seek_evidence(walk, call, sketch, guess, &computed)
                       : match_value(walk, call, sketch, guess, &computed, &call->out[position]);
}

static bool see(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    Walk *walk = state;
    for (size_t i = 0; moment == MOMENT_COMPUTED && i < call->output_count; i++) {
        int value = call->node->outputs[i];
        if (value == ABSENT || at->schedule->values[value].given)
            continue;
        if (!see_output(walk, call, i))
            return false;
        trunk_note(walk->tracer, walk->excerpt.values.items[value], &at->slots[value]);
    }
    return true;
}

bool walk_run(Walk *walk, const Indices *targets) {
    Tracer *tracer = walk->tracer;
    Scope scratch = scope_open(tracer->scope->context);
    Excerpt *excerpt = &walk->excerpt;
    Schedule schedule;
    Evaluation at = {0};
    EvaluationOptions options = {
        .past_invalid = true, .repeated = walk->guess || walk->sketches, .hooks = {{see, walk}}};
    bool ok =
        excerpt_cut(&scratch, &tracer->cutter, targets, excerpt) &&
        excerpt_load(&scratch, tracer, excerpt) &&
        schedule_make(&scratch, &excerpt->graph, &excerpt->given, &excerpt->ends, false, &schedule);
    for (size_t i = 0; ok && i < excerpt->ends.count; i++) // the hook sees all that is wanted
        schedule.values[excerpt->ends.items[i].value].kept = false;
    ok = ok && evaluation_start(&at, scratch.context, &schedule, &excerpt->given, options);
    while (ok && at.next < excerpt->nodes.count && walk->evidence.follows != FOLLOWS_STRONGLY)
        ok = scope_progress(&scratch, "matching the trace", (size_t)excerpt->nodes.items[at.next],
                            tracer->graph->node_count) &&
             evaluation_advance(&at, at.next + 1);
    tracer->work += at.work + WORK_OF_A_NODE * (double)(excerpt->nodes.count + 1);
    for (size_t i = 0; i < excerpt->values.count; i++)
        tracer->spots[excerpt->values.items[i]].slot = NULL;
    evaluation_close(&at);
    scope_close(&scratch);
    return ok;
}

void set_reach(Tracer *tracer, const Indices *values, int reach) {
    for (size_t i = 0; i < values->count; i++)
        tracer->spots[values->items[i]].reach = reach;
}

bool walk(Tracer *tracer, const Indices *targets, Scope *sketches) {
    set_reach(tracer, targets, REACH_PLAIN);
    bool ok = walk_run(&(Walk){tracer, .sketches = sketches}, targets);
    set_reach(tracer, targets, REACH_NONE);
    return ok;
}
