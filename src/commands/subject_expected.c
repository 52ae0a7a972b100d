#include "commands/subject_expected.h"

#include "diagnose/search.h"
#include "mistakes/effect.h"

bool subject_baseline(Scope *scope, const SurveyedCase *surveyed, const JudgeOptions *options,
                      Baseline *baseline) {
    const Case *test_case = &surveyed->test_case;
    return survey_require_affordable(scope, test_case->graph, &surveyed->survey) &&
           baseline_prepare(scope, test_case, &surveyed->survey, options, baseline) &&
           baseline_evaluate(scope, (Hook){0}, (Hook){0}, baseline) &&
           baseline_compare(scope, baseline);
}

bool subject_compare(Scope *scope, const Baseline *baseline, const Subject *subject,
                     const Mistake *mistake, bool *compared, Comparison *comparison) {
    Outputs outputs = baseline->outputs;
    if (mistake->count && !(outputs_compute(scope, &baseline->setup, NULL, mistake, &outputs) &&
                            outputs_compare(scope, &outputs, baseline->setup.options->precision)))
        return false;
    *compared = false;
    for (size_t i = 0; i < outputs.count; i++)
        if (outputs.items[i].value == subject->node->outputs[0]) {
            *compared = outputs.items[i].state == OUTPUT_COMPARED;
            *comparison = outputs.items[i].comparison;
        }
    return true;
}

// Where one conv alone reads the input, the input's plainest variants are that conv's too.
static void move_into_conv(const SurveyedCase *surveyed, Variant *variant) {
    const Graph *graph = surveyed->test_case.graph;
    const ConvSite *site = NULL;
    size_t readers = 0;
    for (size_t node = 0; variant->place.kind == AT_INPUT && node < graph->node_count; node++)
        for (size_t i = 0; i < graph->nodes[node].input_count; i++)
            if (graph->nodes[node].inputs[i] == variant->place.index && !readers++)
                site = survey_site(&surveyed->survey, (int)node);
    if (readers == 1 && site && site->x == variant->place.index &&
        variant->number < cause_variants(variant->cause, &site->problem))
        variant->place = node_place((size_t)site->node);
}

static bool is_as_asked(const Mistake *mistake, const Mistake *causes, int node) {
    bool fits = true, named = node == ABSENT;
    for (int i = 0; i < causes->count; i++)
        fits &= mistake_has_cause(mistake, causes->variants[i].cause);
    for (int i = 0; i < mistake->count; i++) {
        const Place *place = &mistake->variants[i].place;
        fits &= mistake_has_cause(causes, mistake->variants[i].cause);
        named |= place->kind == AT_EVERY_NODE || (place->kind == AT_NODE && place->index == node);
    }
    return fits && named;
}

static bool lie_in_one_place(const Mistake *a, const Mistake *b) {
    return a->variants[0].place.kind == b->variants[0].place.kind &&
           a->variants[0].place.index == b->variants[0].place.index;
}

// Of two causes that fit one node, the user has chosen. Of two nodes, only --node chooses.
static void take_match(const SurveyedCase *surveyed, Found *found, const Mistake *causes,
                       Diagnosed *diagnosed) {
    bool elsewhere = false;
    for (size_t i = 0; i < found->count; i++) {
        Match *match = &found->matches[i];
        for (int j = 0; j < match->mistake.count; j++)
            move_into_conv(surveyed, &match->mistake.variants[j]);
        if (diagnosed->found || !is_as_asked(&match->mistake, causes, diagnosed->node))
            continue;
        diagnosed->found = true;
        diagnosed->mistake = match->mistake;
        diagnosed->precision = match->precision ? match->precision : diagnosed->precision;
    }
    for (size_t i = 0; diagnosed->found && i < found->count; i++)
        elsewhere |= !lie_in_one_place(&found->matches[i].mistake, &diagnosed->mistake);
    if (found->count && !diagnosed->found && !diagnosed->other.count)
        diagnosed->other = found->matches[0].mistake;
    if (elsewhere && diagnosed->node == ABSENT && found->doubt == DOUBT_THESE_VALUES)
        diagnosed->doubt = "a mistake in another node gives the same outputs; add a data set with "
                           "random inputs, or name the node with --node";
    else if (found->doubt == DOUBT_THIN_DATA)
        diagnosed->doubt =
            "too few of the expected values tell one mistake from another; add a data "
            "set with random inputs, or expect an inner tensor";
    else if (found->doubt == DOUBT_ANY_FAULT || found->doubt == DOUBT_FLAT_INPUT ||
             found->doubt == DOUBT_BENT_INPUT)
        diagnosed->doubt =
            "other faults give the same outputs on this input; add a data set with random values";
    else if (found->doubt == DOUBT_LOST_WEIGHTS || found->doubt == DOUBT_LOST_INPUT)
        diagnosed->doubt = "a conv whose weights or input are all zero gives the same outputs";
    else if (found->doubt == DOUBT_OTHER_DATA_SET && is_as_asked(&found->rejected, causes, ABSENT))
        diagnosed->doubt = "it does not hold for every data set";
}

// Only an open search sees the rivals in other nodes, which matter unless the user has named one.
// One that is held to the causes is quicker, and also finds what a simpler explanation hides.
static bool search(Scope *scope, const SurveyedCase *surveyed, const Outputs *outputs,
                   const Mistake *causes, bool rivals, Diagnosed *diagnosed) {
    Causes asked = {0};
    for (int i = 0; i < causes->count; i++)
        if (!causes_add(scope, &asked, causes->variants[i].cause))
            return false;
    const Focus held = {&asked, .node = diagnosed->node};
    bool open_first = rivals && diagnosed->node == ABSENT;
    const Focus *turns[] = {open_first ? NULL : &held, open_first ? &held : NULL};
    for (int turn = 0; turn <= rivals && !diagnosed->found && !diagnosed->doubt; turn++) {
        Found found;
        if (!search_causes(scope, outputs, turns[turn], &found))
            return false;
        take_match(surveyed, &found, causes, diagnosed);
    }
    return true;
}

static bool find_named(Scope *scope, const SurveyedCase *surveyed, const Mistake *causes,
                       const char *name, Diagnosed *diagnosed) {
    const Graph *graph = surveyed->test_case.graph;
    bool only_convs = true;
    for (int i = 0; i < causes->count; i++) {
        const Cause *cause = causes->variants[i].cause;
        only_convs &= !cause->of_pools && !cause->rules[AT_NODE];
    }
    for (size_t node = 0; name && !only_convs && node < graph->node_count; node++)
        if (text_equal(graph->nodes[node].name, name) &&
            !survey_site(&surveyed->survey, (int)node)) {
            diagnosed->node = (int)node;
            return true;
        }
    if (!name && !only_convs && !surveyed->survey.site_count)
        return true;
    if (!subject_find_site(scope, surveyed, name, &diagnosed->site))
        return false;
    diagnosed->node = name ? diagnosed->site->node : ABSENT;
    return true;
}

// The first conv whose shapes let the mistake apply.
static bool find_reached(Context *context, const Survey *survey, Diagnosed *diagnosed) {
    Scope scratch = scope_open(context);
    MistakenConv conv = {.possible = false};
    bool ok = true;
    for (size_t i = 0; ok && !conv.possible && i < survey->site_count; i++) {
        const ConvSite *site = &survey->sites[i];
        Mistake part = mistake_in_conv(&diagnosed->mistake, (size_t)site->node, &site->problem);
        conv.possible = part.count && part.variants[0].place.kind == AT_NODE;
        if (part.count && !conv.possible && shape_known(&site->problem.x.shape))
            ok = mistake_prepare(&scratch, &part, &site->problem, &conv);
        diagnosed->site = conv.possible ? site : diagnosed->site;
    }
    scope_close(&scratch);
    return ok;
}

bool subject_diagnose(Scope *scope, const SurveyedCase *surveyed, const Baseline *baseline,
                      const Mistake *causes, const char *node, bool rivals, Diagnosed *diagnosed) {
    *diagnosed = (Diagnosed){.node = ABSENT};
    if (!find_named(scope, surveyed, causes, node, diagnosed))
        return false;
    if (!baseline)
        return true;
    Outputs outputs = baseline->outputs;
    Found exact;
    if (outputs_match(&outputs) && !search_behind_precision(scope, &outputs, &exact))
        return false;
    diagnosed->differs = any_output_differs(&outputs);
    if (!diagnosed->differs)
        return true;
    diagnosed->precision = outputs.setup->options->precision;
    return search(scope, surveyed, &outputs, causes, rivals, diagnosed) &&
           (node || find_reached(scope->context, &surveyed->survey, diagnosed));
}
