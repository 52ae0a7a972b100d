#include "judge/explanation.h"

#include "mistakes/replay.h"

#include <string.h>

typedef enum { ONE_RULE, TWO_RULES, ONE_FIT, RULE_AND_FIT, KINDS } Kind;

static Kind kind_of(const Match *match) {
    const Mistake *mistake = &match->mistake;
    bool fitted = mistake->variants[mistake->count - 1].cause->fitted;
    return (Kind)((fitted ? ONE_FIT : ONE_RULE) + mistake->count - 1);
}

bool has_simple_match(const Search *search) {
    for (size_t i = 0; i < search->match_count; i++)
        if (kind_of(&search->matches[i]) == ONE_RULE && !search->matches[i].precision)
            return true;
    return false;
}

static bool is_simpler(const Match *a, const Match *b) {
    if (kind_of(a) != kind_of(b))
        return kind_of(a) < kind_of(b);
    return a->mistake.count == 1 && cause_position(a->mistake.variants[0].cause) <
                                        cause_position(b->mistake.variants[0].cause);
}

// A wide tolerance admits readings that are only nearly right; the nearest ones are right.
static void drop_worse_matches(Search *search) {
    static const double SLACK = 2, NEGLIGIBLE = 1e-6;
    bool any_exact = false;
    double best = INFINITY;
    for (size_t i = 0; i < search->match_count; i++)
        any_exact |= !search->matches[i].precision;
    for (size_t i = 0; i < search->match_count; i++)
        if (!any_exact || !search->matches[i].precision)
            best = fmin(best, search->matches[i].residual);
    size_t kept = 0;
    for (size_t i = 0; i < search->match_count; i++) {
        const Match *match = &search->matches[i];
        bool is_rule = kind_of(match) == ONE_RULE; // a fit can always come a little closer
        if ((!any_exact || !match->precision) &&
            match->residual <= SLACK * (1 + is_rule) * best + NEGLIGIBLE)
            search->matches[kept++] = *match;
    }
    search->match_count = kept;
}

static void sort_matches(Search *search) {
    Match *matches = search->matches;
    for (size_t i = 1; i < search->match_count; i++)
        for (size_t j = i; j > 0 && is_simpler(&matches[j], &matches[j - 1]); j--) {
            Match moved = matches[j];
            matches[j] = matches[j - 1];
            matches[j - 1] = moved;
        }
}

static bool same_causes(const Mistake *a, const Mistake *b) {
    const Cause *first = a->variants[0].cause, *last = a->variants[a->count - 1].cause;
    const Cause *other_first = b->variants[0].cause, *other_last = b->variants[b->count - 1].cause;
    return (first == other_first && last == other_last) ||
           (first == other_last && last == other_first);
}

void rank_matches(Search *search) {
    enum { MOST_PAIRS = 6, PAIRS_BEFORE_A_FIT = 2 };
    drop_worse_matches(search);
    sort_matches(search);
    size_t found[KINDS] = {0}, kept = 0, kept_of[KINDS] = {0};
    for (size_t i = 0; i < search->match_count; i++)
        found[kind_of(&search->matches[i])]++;
    // A rule leaves no room for anything else, and a simpler fit none for a freer one.
    const size_t room[KINDS] = {[ONE_RULE] = SIZE_MAX,
                                [TWO_RULES] = found[ONE_RULE]  ? 0
                                              : found[ONE_FIT] ? PAIRS_BEFORE_A_FIT
                                                               : MOST_PAIRS,
                                [ONE_FIT] = !found[ONE_RULE],
                                [RULE_AND_FIT] =
                                    found[RULE_AND_FIT] == search->match_count ? MOST_PAIRS : 0};
    for (size_t i = 0; i < search->match_count; i++) {
        Match match = search->matches[i];
        bool repeated = false;
        for (size_t j = 0; j < kept; j++)
            repeated |= same_causes(&search->matches[j].mistake, &match.mistake);
        if (!repeated && kept_of[kind_of(&match)]++ < room[kind_of(&match)])
            search->matches[kept++] = match;
    }
    search->match_count = kept;
}

typedef struct {
    Scope *scope;
    const Mistake *mistake;
    Explanation *explanation;
    Snippet said[MAX_VARIANTS]; // in the first node that changes
    const char *outer_pad;
} Changes;

static bool note_change(void *state, Scope *scratch, const Evaluation *at) {
    Changes *changes = state;
    const Mistake *mistake = changes->mistake;
    const Node *node = &at->graph->nodes[at->next];
    ConvProblem problem;
    MistakenConv conv;
    bool padded = false, present = false, changed = mistake->variants[0].place.kind == AT_NODE;
    if (changed && mistake->variants[0].place.index != (int)at->next)
        return true;
    if ((mistake_counts_outer_pad(mistake) &&
         !evaluation_next_conv(at, scratch, true, &problem, &padded)) ||
        (!padded && !evaluation_next_conv(at, scratch, false, &problem, &present)))
        return false;
    if ((!padded && !present) || !mistake_in_conv(mistake, at->next, &problem).count)
        return true;
    if (!(changed ? mistake_prepare(scratch, mistake, &problem, &conv)
                  : mistake_changes_output(scratch, mistake, &problem, &conv, &changed)))
        return false;
    if (changed && !changes->explanation->nodes.count) {
        memcpy(changes->said, conv.said, (size_t)mistake->count * sizeof(Snippet));
        if (padded && !conv_plan_equal(&problem.plan, &conv.problem.plan))
            changes->outer_pad = at->graph->nodes[at->graph->values[node->inputs[0]].producer].name;
    }
    return !changed || node_names_add(changes->scope, &changes->explanation->nodes, node->name);
}

static void add_all_match(Text *text, const Outputs *baseline) {
    size_t count = 0;
    for (size_t i = 0; i < baseline->count; i++)
        count += tensor_count(baseline->items[i].stored);
    if (count == 1)
        text_add(text, "the stored value matches");
    else
        text_add(text, "all %zu values match", count);
}

static char *match_message(const Changes *changes, const Outputs *baseline, const Match *match) {
    const Mistake *mistake = &match->mistake;
    const NodeNames *nodes = &changes->explanation->nodes;
    Text text = {.scope = changes->scope};
    for (int i = 0; i < mistake->count; i++)
        text_add(&text, "%s %s", i ? ", and with" : "With", changes->said[i].text);
    if (nodes->count > 1)
        text_add(&text, " in %s, and likewise in the other %zu node%s", nodes->items[0],
                 nodes->count - 1, plural((int64_t)nodes->count - 1));
    text_add(&text, ", ");
    add_all_match(&text, baseline);
    if (match->precision)
        text_add(&text, " up to the rounding of %s, which --precision %s accepts",
                 precision_name(match->precision), precision_name(match->precision));
    text_add(&text, ".");
    if (changes->outer_pad)
        text_add(&text, " These pads include those of the node %s.", changes->outer_pad);
    for (int i = 0; i < mistake->count; i++)
        text_add(&text, " %s", mistake->variants[i].cause->usually);
    return text_finish(&text);
}

static bool add_explanation(Scope *scope, const Explanation *explanation, CaseResult *result) {
    Explanation *added = explanation->message
                             ? APPEND(scope, result->explanations, result->explanation_count)
                             : NULL;
    if (added)
        *added = *explanation;
    return added != NULL;
}

bool explain_match(Scope *scope, const Outputs *baseline, const Match *match, CaseResult *result) {
    const Mistake *mistake = &match->mistake;
    Explanation explanation = {.mistake = match->mistake};
    Changes changes = {.scope = scope, .mistake = &match->mistake, .explanation = &explanation};
    if (!setup_visit_convs(scope->context, baseline->setup, &match->mistake, note_change, &changes))
        return false;
    for (int i = 0; i < mistake->count; i++)
        explanation.mistake.variants[i].stored = NULL;
    for (int i = 0; i < mistake->count; i++)
        explanation.causes[explanation.cause_count++] = mistake->variants[i].cause->id;
    if (match->precision && mistake->count == 1)
        explanation.causes[explanation.cause_count++] = precision_cause(match->precision)->id;
    explanation.message = match_message(&changes, baseline, match);
    return add_explanation(scope, &explanation, result);
}

bool explain_precision(Scope *scope, const Outputs *baseline, Precision precision,
                       CaseResult *result) {
    const Setup *setup = baseline->setup;
    const Cause *cause = precision_cause(precision);
    Explanation explanation = {.cause_count = 1, .causes = {cause->id}};
    for (size_t i = 0; i < setup->survey->site_count; i++) {
        int node = setup->survey->sites[i].node;
        if (setup->schedule.nodes[node].wanted &&
            !node_names_add(scope, &explanation.nodes, setup->graph->nodes[node].name))
            return false;
    }
    Text text = {.scope = scope};
    text_add(&text, "Within the rounding of %s arithmetic, ", precision_name(precision));
    add_all_match(&text, baseline);
    text_add(&text, ", so this is not a wrong convention. %s", cause->usually);
    explanation.message = text_finish(&text);
    return add_explanation(scope, &explanation, result);
}
