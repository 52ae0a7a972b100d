// The order in which readings are tried.
#include "judge/search.h"
#include "graph/conv_step.h"
#include "graph/ops/conv.h"

enum { RAREST_ALTERNATIVE = 2 }; // once a node is found, its readings up to here are all tried

typedef struct {
    Search *search;
    size_t count;
    Suspect *suspects;
    int least, most; // the rarities of this round
    bool pairs;
    size_t done, total; // for the progress line
} Round;

static bool goes_on(Round *round, bool *ok) {
    *ok = *ok &&
          scope_progress(round->search->scope, "looking for the cause", round->done, round->total);
    return *ok && search_goes_on(round->search);
}

// One node can only explain outputs that all depend on it.
static bool mark_common_ancestors(Scope *scope, const Trial *baseline, bool *common) {
    const Inquiry *inquiry = baseline->inquiry;
    for (size_t node = 0; node < inquiry->graph->node_count; node++)
        common[node] = true;
    for (size_t i = 0; i < baseline->count; i++) {
        Schedule schedule;
        if (!output_differs(&baseline->outputs[i]))
            continue;
        if (!schedule_make(scope, inquiry->graph, &inquiry->given,
                           &(Bindings){1, &inquiry->stored.items[i]}, false, &schedule))
            return false;
        for (size_t node = 0; node < inquiry->graph->node_count; node++)
            common[node] &= schedule.nodes[node].wanted;
        scope_free(schedule.nodes);
        scope_free(schedule.values);
    }
    return true;
}

static bool find_suspects(Round *round) {
    Scope *scope = round->search->scope;
    const Inquiry *inquiry = round->search->baseline->inquiry;
    bool *common = scope_alloc(scope, inquiry->graph->node_count, sizeof *common);
    if (!common || !mark_common_ancestors(scope, round->search->baseline, common))
        return false;
    for (size_t i = 0; i < inquiry->survey->site_count; i++) {
        size_t node = (size_t)inquiry->survey->sites[i].node;
        Suspect *suspect = common[node] ? APPEND(scope, round->suspects, round->count) : NULL;
        if (common[node] && !suspect)
            return false;
        if (suspect && conv_is_bare(inquiry->schedule.nodes[node].op))
            suspect->stored =
                bindings_find(&inquiry->stored, inquiry->graph->nodes[node].outputs[0]);
        if (suspect)
            suspect->node = node;
    }
    return true;
}

static bool try_singles(Round *round, Suspect *suspect, const Evaluation *at,
                        const ConvProblem *problem, Replay replay) {
    bool ok = true;
    replay.reading.count = 1;
    for (StepCursor cursor = {0}; next_convention(problem, &cursor);) {
        int rarity = step_rarity(cursor.step, problem);
        if (rarity < round->least || rarity > round->most)
            continue;
        if (!goes_on(round, &ok))
            break;
        replay.reading.steps[0] = cursor.step;
        ok = search_try_in_node(round->search, suspect, at, problem, &replay);
    }
    return ok;
}

// The steps that do something to this node on their own, and the fitted ones near at hand.
static bool list_pair_steps(Scope *scope, const ConvProblem *problem, Step **steps, size_t *count) {
    for (StepCursor cursor = {0}; next_convention(problem, &cursor);) {
        const Step *step = &cursor.step;
        Reading reading = reading_of(step->cause, step->variant);
        Scope scratch = scope_open(scope->context);
        Outcome outcome;
        bool useful = step->cause->fitted && step_rarity(*step, problem) < RAREST;
        bool ok = step->cause->fitted || reading_prepare(&scratch, &reading, problem, &outcome);
        if (ok && !step->cause->fitted)
            useful = outcome.possible && !outcome_is_unchanged(&outcome, problem);
        scope_close(&scratch);
        Step *added = ok && useful ? APPEND(scope, *steps, *count) : NULL;
        if (!ok || (useful && !added))
            return false;
        if (added)
            *added = *step;
    }
    return true;
}

static bool try_pairs(Round *round, Scope *scope, Suspect *suspect, const Evaluation *at,
                      const ConvProblem *problem, Replay replay) {
    Step *steps = NULL;
    size_t count = 0, earlier_matches = round->search->match_count;
    bool ok = list_pair_steps(scope, problem, &steps, &count);
    replay.reading.count = 2;
    round->total = count;
    for (size_t second = 0; second < count; second++) {
        round->done = second;
        // Fitted causes come last in the table, and only count when no rule does.
        if (steps[second].cause->fitted && round->search->match_count > earlier_matches)
            break;
        for (size_t first = 0; first < second && goes_on(round, &ok); first++) {
            if (steps[first].cause == steps[second].cause || steps[first].cause->fitted)
                break;
            replay.reading.steps[0] = steps[first];
            replay.reading.steps[1] = steps[second];
            ok = search_try_in_node(round->search, suspect, at, problem, &replay);
            // Two changes to the plan need not commute.
            if (ok && steps[first].cause->stage == steps[second].cause->stage &&
                steps[first].cause->stage >= STAGE_ATTRIBUTES && !steps[second].cause->fitted) {
                replay.reading.steps[0] = steps[second];
                replay.reading.steps[1] = steps[first];
                ok = search_try_in_node(round->search, suspect, at, problem, &replay);
            }
        }
    }
    return ok;
}

// The right output is the first thing that a suspect has attempted, in vain.
static bool remember_right_output(Scope *scope, Search *search, Suspect *suspect,
                                  const ConvProblem *problem) {
    Tensor right;
    if (suspect->attempt_count)
        return true;
    if (!conv_solve(scope, problem, &right))
        return false;
    Attempt *attempt = APPEND(search->scope, suspect->attempts, suspect->attempt_count);
    if (attempt)
        attempt->fingerprint = fingerprint_of(&right);
    scope_free(right.data);
    return attempt != NULL;
}

static bool examine(Round *round, Suspect *suspect, const Evaluation *at) {
    bool ok = true;
    for (int with_pad = 1; ok && with_pad >= 0; with_pad--) {
        Scope scratch = scope_open(round->search->scope->context);
        Replay replay = {
            .reading.stored = suspect->stored, .node = suspect->node, .with_outer_pad = with_pad};
        ConvProblem problem;
        bool present = false;
        ok = evaluation_next_conv(at, &scratch, with_pad, &problem, &present);
        if (ok && present)
            ok = remember_right_output(&scratch, round->search, suspect, &problem) &&
                 (round->pairs ? try_pairs(round, &scratch, suspect, at, &problem, replay)
                               : try_singles(round, suspect, at, &problem, replay));
        scope_close(&scratch);
    }
    return ok;
}

static bool find_alternatives(Round *round, size_t found, Evaluation *at) {
    const Search *search = round->search;
    Round rarer = *round;
    rarer.least = round->most + 1;
    rarer.most = RAREST_ALTERNATIVE;
    if (rarer.least <= rarer.most && !examine(&rarer, &round->suspects[found], at))
        return false;
    // A mistake in laying out one conv's output may as well lie in reading the next one's input.
    const Cause *cause = search->matches[search->match_count - 1].replay.reading.steps[0].cause;
    if (cause->stage != STAGE_OUTPUT || found + 1 == round->count)
        return true;
    Suspect *next = &round->suspects[found + 1];
    return evaluation_advance(at, next->node) && examine(round, next, at);
}

// Walks the right evaluation forward, branching off at each suspect, so that only the values
// alive at one place are ever held.
static bool walk(Round *round) {
    Search *search = round->search;
    const Inquiry *inquiry = search->baseline->inquiry;
    size_t earlier_matches = search->match_count;
    Evaluation at;
    bool ok = evaluation_start(&at, search->scope->context, &inquiry->schedule, &inquiry->given,
                               replay_options(NULL));
    for (size_t i = 0; i < round->count && goes_on(round, &ok); i++, round->done++) {
        ok = evaluation_advance(&at, round->suspects[i].node) &&
             examine(round, &round->suspects[i], &at);
        if (ok && search->match_count > earlier_matches) {
            ok = find_alternatives(round, i, &at);
            break;
        }
    }
    evaluation_close(&at);
    return ok;
}

static size_t wanted_convs(const Inquiry *inquiry) {
    size_t count = 0;
    for (size_t i = 0; i < inquiry->survey->site_count; i++)
        count += inquiry->schedule.nodes[inquiry->survey->sites[i].node].wanted;
    return count;
}

bool search_run(Search *search) {
    Round round = {.search = search};
    Census census = {0};
    bool ok = find_suspects(&round) &&
              (wanted_convs(search->baseline->inquiry) < 2 || search_take_census(search, &census));
    round.total = round.count * (RAREST + 1);
    for (int rarity = 0; rarity <= RAREST && !search->match_count && goes_on(&round, &ok);
         rarity++) {
        round.least = round.most = rarity;
        // One node is the simpler explanation, but trying them all at once is far quicker.
        ok = search_everywhere(search, &census, rarity) && (search->match_count || walk(&round));
    }
    return ok;
}

bool search_pairs(Search *search) {
    Round round = {.search = search, .most = RAREST, .pairs = true};
    return wanted_convs(search->baseline->inquiry) != 1 || (find_suspects(&round) && walk(&round));
}
