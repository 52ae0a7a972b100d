// Evaluating a part of the graph while looking each value up in the trace.
#include "diagnose/trace/tracer.h"
#include "graph/evaluate.h"

#include <math.h>

// Only a tensor within this distance is worth judging. One that agrees from farther off is found
// later, as if it lay at a fault.
static const double CLOSE = 1e-3, CLOSE_IF_COARSE = 0.4;

// A fault may be too small to spoil the next match. That then comes this much nearer.
static const double BETTER_FIT = 0.25;
static const double NEARER = 0.6; // and behind a second fault, this much

// Without a stray, the error after it falls by more than this factor.
static const double STRAY_GAIN = 4;

// Behind a slight fault every tensor is close and none agrees, each over a longer stretch. So after
// this many the rest wait for recover() to place the fault, unless they come much nearer.
enum { MOST_MISSES = 4 };

// Cutting a part out and starting on it, in multiply-adds.
static const double WORK_OF_A_NODE = 1e5;

// What lies between a guess and a value.
enum { REACH_NONE, REACH_PLAIN, REACH_WEIGHTED, REACH_PRODUCT };

typedef struct {
    Tracer *tracer;
    Excerpt excerpt;
    Scope *sketches; // optional
    Guess *guess;    // in a trial
    Evidence evidence;
    int moved_to; // where the guess belongs instead, or ABSENT
} Walk;

static bool is_close(const Tracer *tracer, const Guess *guess) {
    if (guess->entry == ABSENT)
        return false;
    bool narrow = dtype_size(tracer->entries[guess->entry].tensor.type) < sizeof(float);
    return guess->distance < (tracer->coarse || narrow ? CLOSE_IF_COARSE : CLOSE);
}

// A tensor without a counterpart can be within the tolerance of one, such as a conv's output before
// a BatchNorm that does next to nothing. It shows as a stray when what follows agrees without it.
// Or the trace has the same thing twice, computed in two ways, and went on from the other.
bool drop_stray(Scope *scope, Tracer *tracer, int value) {
    Spot *spot = &tracer->spots[value];
    Excerpt excerpt;
    Tensor theirs;
    bool ok = excerpt_cut(scope, &tracer->cutter, &(Indices){1, &value}, &excerpt);
    for (size_t i = 0; ok && i < excerpt.given.count && spot->agreement == AGREEMENT_NO; i++) {
        int before = excerpt.values.items[excerpt.given.items[i].value];
        Spot was = *spot, earlier = tracer->spots[before];
        if (!stretch_agrees(tracer, before) || tracer->entries[earlier.match.entry].tensor.data)
            continue;
        const Sketch *sketch = &tracer->entries[earlier.match.entry].sketch;
        bool has_twin = was.layer.local_error < MOST_DRIFT &&
                        entries_nearest(tracer, before, sketch).distance < MOST_DRIFT;
        if (!has_twin && !(STRAY_GAIN * earlier.layer.local_error > was.layer.local_error))
            continue;
        match_clear(tracer, before);
        ok = stretch_judge(scope, tracer, value, NULL, &theirs);
        if (stretch_agrees(tracer, value) &&
            (has_twin || STRAY_GAIN * spot->layer.local_error < was.layer.local_error))
            break;
        match_set(tracer, earlier.match);
        tracer->spots[before] = earlier;
        *spot = was;
    }
    return ok;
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
static bool differs_in_few(const Tracer *tracer, const OpCall *call, const Sketch *sketch,
                           Guess guess) {
    return guess.distance < RELATED && !*call->node->domain &&
           tracer->spots[guess.value].declared.type != DTYPE_INT64 &&
           sketch_differs_in_few(sketch, guess.layout, &tracer->entries[guess.entry].sketch);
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
        spot->nearest = guess;
        spot->nearest.sparse = differs_in_few(tracer, call, sketch, guess);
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
        match_clear(tracer, guess.value);
        return true;
    }
    spot->match.distance = guess.distance;
    if (!was_matched && sketch->samples[LAYOUT_CHANNELS_LAST])
        tracer->layout = guess.layout;
    if ((spot->agreement == AGREEMENT_YES && !clear_stretch(call->scope, tracer, guess.value)) ||
        (!theirs.data && !match_load(call->scope, tracer, guess.value, &theirs)) ||
        (!spot->measured && !measure_so_far(call->scope, tracer, guess.value, &theirs)))
        return false;
    *output = theirs;
    return true;
}

// Whether the value would agree, which is then forgotten.
static bool try_value(Scope *scope, Tracer *tracer, Guess guess, const Tensor *computed,
                      bool *agrees, double *error) {
    Spot *spot = &tracer->spots[guess.value], before = *spot;
    Tensor theirs;
    match_set(tracer, guess);
    tracer->in_trial = true;
    bool ok = stretch_judge(scope, tracer, guess.value, computed, &theirs);
    tracer->in_trial = false;
    *agrees = spot->agreement == AGREEMENT_YES;
    *error = spot->layer.local_error;
    if (before.match.entry == ABSENT)
        match_clear(tracer, guess.value);
    *spot = before;
    return ok;
}

static void note_onward(Walk *walk, const OpCall *call, const Sketch *sketch, Guess guess) {
    const Tracer *tracer = walk->tracer;
    const Spot *spot = &tracer->spots[guess.value];
    const Guess *before = is_matched(tracer, guess.value) ? &spot->match : &spot->nearest;
    if (guess.entry == ABSENT || tracer->entries[guess.entry].sketch.constant ||
        sketch->count < FEW)
        return;
    if (!before->sparse && differs_in_few(tracer, call, sketch, guess))
        walk->evidence.onward = 0;
    else if (before->entry == ABSENT || guess.distance < NEARER * before->distance)
        walk->evidence.onward = fmin(walk->evidence.onward, guess.distance);
}

static bool seek_evidence(Walk *walk, const OpCall *call, const Sketch *sketch, Guess guess,
                          const Tensor *computed) {
    Tracer *tracer = walk->tracer;
    const Spot *spot = &tracer->spots[guess.value];
    bool was_matched = is_matched(tracer, guess.value), agrees = false;
    if (spot->reach == REACH_PLAIN && !was_matched && !has_flag(call->op, OP_VIEW) &&
        spot->declared.type == tracer->spots[walk->guess->value].declared.type &&
        shape_equal(&spot->declared.shape, &tracer->spots[walk->guess->value].declared.shape) &&
        sketch_distance(sketch, walk->guess->layout, &tracer->entries[walk->guess->entry].sketch) <
            IDENTICAL)
        walk->moved_to = guess.value;
    Evidence *evidence = &walk->evidence;
    Follows offered =
        was_matched || spot->reach >= REACH_WEIGHTED ? FOLLOWS_STRONGLY : FOLLOWS_WEAKLY;
    bool has_room = !was_matched || !spot->reach || spot->reach == REACH_PRODUCT;
    if (!has_room && !has_suspect_product(tracer, guess.value, &has_room))
        return false;
    evidence->contradicted |= !has_room;
    double error = 0;
    if (spot->reach && stretch_agrees(tracer, guess.value)) {
        // A sketch misses a fault in few elements, so a close guess is worth the whole tensor.
        if ((walk->guess->sparse ||
             (walk->guess->distance < SLIGHT && spot->layer.local_error > 0)) &&
            !try_value(call->scope, tracer, guess, computed, &agrees, &error))
            return false;
        if (guess.distance < BETTER_FIT * spot->match.distance ||
            (agrees && (walk->guess->sparse || error < BETTER_FIT * spot->layer.local_error)))
            evidence->follows = FOLLOWS_STRONGLY;
        return true;
    }
    if (spot->reach == REACH_PRODUCT)
        note_onward(walk, call, sketch, guess);
    if (!spot->reach || offered <= evidence->follows || !is_close(tracer, &guess) ||
        (tracer->entries[guess.entry].sketch.constant && (!was_matched || sketch->count > 1)))
        return true;
    if (!try_value(call->scope, tracer, guess, computed, &agrees, &error))
        return false;
    evidence->follows = agrees ? offered : evidence->follows;
    return true;
}

static bool see_output(Walk *walk, OpCall *call, size_t position) {
    Tracer *tracer = walk->tracer;
    int value = walk->excerpt.values.items[call->node->outputs[position]];
    Spot *spot = &tracer->spots[value];
    spot->misses = misses_before(walk, call->node);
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
    for (size_t i = 0; moment == MOMENT_COMPUTED && i < call->output_count; i++) {
        int value = call->node->outputs[i];
        if (value != ABSENT && !at->schedule->values[value].given && !see_output(state, call, i))
            return false;
    }
    return true;
}

static bool run(Walk *walk, const Indices *targets) {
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
    evaluation_close(&at);
    scope_close(&scratch);
    return ok;
}

static void set_reach(Tracer *tracer, const Indices *values, int reach) {
    for (size_t i = 0; i < values->count; i++)
        tracer->spots[values->items[i]].reach = reach;
}

bool walk(Tracer *tracer, const Indices *targets, Scope *sketches) {
    set_reach(tracer, targets, REACH_PLAIN);
    bool ok = run(&(Walk){tracer, .sketches = sketches}, targets);
    set_reach(tracer, targets, REACH_NONE);
    return ok;
}

// Every pair of tensors around a Relu fits it, but only one pair fits a node's own weights, or
// an operand that has its match already.
static bool has_weights(const Tracer *tracer, const Node *node, int start) {
    for (size_t i = 0; i < node->input_count; i++) {
        int value = node->inputs[i];
        if (value != ABSENT && value != start && is_matched(tracer, value))
            return true;
        if (value != ABSENT && !tracer->spots[value].from_data &&
            dtype_is_float(tracer->spots[value].declared.type) &&
            shape_count(&tracer->spots[value].declared.shape) > 1)
            return true;
    }
    return false;
}

// The values that depend on a guess, up to the next matches.
static bool find_reached(Scope *scope, Tracer *tracer, int start, size_t nodes, Indices *reached) {
    const Graph *graph = tracer->graph;
    size_t first = (size_t)graph->values[start].producer + 1;
    for (size_t index = first; index < graph->node_count && index < first + nodes; index++) {
        const Node *node = &graph->nodes[index];
        int reach = REACH_NONE;
        for (size_t i = 0; i < node->input_count; i++) {
            int value = node->inputs[i];
            if (value == start)
                reach = (int)max_i64(reach, REACH_PLAIN);
            else if (value != ABSENT && !is_matched(tracer, value))
                reach = (int)max_i64(reach, tracer->spots[value].reach);
        }
        if (reach && is_product(node))
            reach = REACH_PRODUCT;
        else if (reach == REACH_PLAIN && has_weights(tracer, node, start))
            reach = REACH_WEIGHTED;
        for (size_t i = 0; reach && i < node->output_count; i++) {
            int value = node->outputs[i];
            if (value == ABSENT || !tracer->spots[value].from_data)
                continue;
            if (!indices_add(scope, reached, value))
                return false;
            tracer->spots[value].reach = reach;
        }
    }
    return true;
}

bool walk_from(Tracer *tracer, Guess *guess, size_t nodes, Evidence *evidence) {
    Scope scratch = scope_open(tracer->scope->context);
    Indices reached = {0}, targets = {0};
    Walk trial = {tracer, .guess = guess, .evidence.onward = INFINITY, .moved_to = ABSENT};
    // While the entry is free, so that a place which it may move to is a target.
    bool ok = find_reached(&scratch, tracer, guess->value, nodes, &reached);
    for (size_t i = 0; ok && i < reached.count; i++)
        ok = !(is_target(tracer, reached.items[i]) || is_matched(tracer, reached.items[i])) ||
             indices_add(&scratch, &targets, reached.items[i]);
    match_set(tracer, *guess);
    ok = ok && (!targets.count || run(&trial, &targets));
    match_clear(tracer, guess->value);
    set_reach(tracer, &reached, REACH_NONE);
    scope_close(&scratch);
    guess->value = trial.moved_to == ABSENT ? guess->value : trial.moved_to;
    *evidence = trial.evidence;
    return ok;
}
