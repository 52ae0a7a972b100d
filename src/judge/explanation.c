#include "judge/explanation.h"

#include "mistakes/effect.h"

// What one variant does, in the words of the first place that it changes.
typedef struct {
    Snippet said;
    const char *origin, *place, *outer_pad;
    size_t places;
    bool in_conv;
    size_t names_before;
} Words;

typedef struct {
    Scope *scope;
    const Mistake *mistake;
    Strings *nodes;
    Words words[MAX_VARIANTS];
} Changes;

static bool add_name(Changes *changes, const char *name, bool may_repeat) {
    for (size_t i = 0; may_repeat && i < changes->nodes->count; i++)
        if (text_equal(changes->nodes->items[i], name))
            return true;
    return strings_add_copy(changes->scope, changes->nodes, name);
}

// A variant of every node leaves some convs as they are, such as those with a symmetric kernel.
static bool inspect_conv(Scope *scratch, const Target *target, const Mistake *mistake,
                         bool *changed, const char **outer_pad) {
    Mistake part = mistake_in_conv(mistake, (size_t)target->place.index, target->convs);
    const ConvProblem *problem = target_conv(target, mistake_counts_outer_pad(&part));
    const Graph *graph = target->at->graph;
    MistakenConv conv;
    if (!part.count)
        return true;
    if (!mistake_prepare(scratch, &part, problem, &conv))
        return false;
    *changed = conv.possible && !conv_is_unchanged(&conv, problem);
    if (problem != target->convs && !conv_plan_equal(&problem->plan, &conv.problem.plan))
        *outer_pad = graph->nodes[graph->values[target->call->node->inputs[0]].producer].name;
    return true;
}

static bool note_changes(Scope *scratch, Changes *changes, const Evaluation *at, Place place) {
    const Mistake *mistake = changes->mistake;
    Target target;
    Change change;
    bool reached = false, with_data = false, changed = true;
    const char *outer_pad = NULL, *names[2];
    if (!target_open(scratch, at, place, &target))
        return false;
    for (int i = 0; i < mistake->count; i++)
        if (variant_reaches(&mistake->variants[i], &target)) {
            reached = true;
            with_data |= !changes->words[i].places;
        }
    if (!reached)
        return true;
    if (target.conv_count && !inspect_conv(scratch, &target, mistake, &changed, &outer_pad))
        return false;
    if (!changed || !target_change(scratch, &target, mistake, with_data, &change))
        return !changed;
    for (int i = 0; change.possible && i < mistake->count; i++) {
        Words *words = &changes->words[i];
        if (!*change.said[i].text &&
            (words->places || !variant_reaches(&mistake->variants[i], &target)))
            continue;
        size_t count = target_names(&target, &mistake->variants[i], names);
        // An input goes by the name of a conv that can have the same mistake.
        bool in_conv = place.kind == AT_INPUT
                           ? names[0] != at->graph->values[place.index].name
                           : target.conv_count && cause_is_of_convs(mistake->variants[i].cause);
        if (!words->places++)
            *words = (Words){change.said[i], change.origin[i],     names[0], outer_pad, 1,
                             in_conv,        changes->nodes->count};
        for (size_t j = 0; j < count; j++)
            if (!add_name(changes, names[j], mistake->count > 1))
                return false;
    }
    return true;
}

static bool note_place(Changes *changes, const Evaluation *at, Place place) {
    Scope scratch = scope_open(changes->scope->context);
    bool ok = note_changes(&scratch, changes, at, place);
    scope_close(&scratch);
    return ok;
}

static bool may_reach(const Mistake *mistake, size_t node) {
    for (int i = 0; i < mistake->count; i++) {
        const Place *place = &mistake->variants[i].place;
        if (place->kind == AT_EVERY_NODE || (place->kind == AT_NODE && place->index == (int)node))
            return true;
    }
    return false;
}

static bool note_ends(Changes *changes, Evaluation *at, PlaceKind kind) {
    for (int i = 0; i < changes->mistake->count; i++) {
        Place place = changes->mistake->variants[i].place;
        if (place.kind == kind && !changes->words[i].places &&
            !(evaluation_advance(at, kind == AT_INPUT ? 0 : at->graph->node_count) &&
              note_place(changes, at, place)))
            return false;
    }
    return true;
}

// Evaluates under the mistake, as far as it changes anything.
static bool find_changes(const Setup *setup, Changes *changes) {
    Evaluation at;
    bool ok = evaluation_start(&at, changes->scope->context, &setup->schedule, &setup->given,
                               replay_options(setup, changes->mistake)) &&
              note_ends(changes, &at, AT_INPUT);
    for (size_t node = 0; ok && node < setup->graph->node_count; node++)
        if (setup->schedule.nodes[node].wanted && may_reach(changes->mistake, node))
            ok = evaluation_advance(&at, node) && note_place(changes, &at, node_place(node));
    ok = ok && note_ends(changes, &at, AT_OUTPUT);
    evaluation_close(&at);
    return ok;
}

static void add_all_match(Text *text, const Outputs *baseline) {
    size_t count = 0;
    for (size_t i = 0; i < baseline->count; i++)
        count += tensor_count(baseline->items[i].stored);
    if (count == 1)
        text_add(text, "the expected value matches");
    else
        text_add(text, "all %zu values match", count);
}

static char *match_message(const Changes *changes, const Outputs *baseline, const Match *match) {
    const Mistake *mistake = &match->mistake;
    Text text = {.scope = changes->scope};
    for (int i = 0; i < mistake->count; i++) {
        const Words *words = &changes->words[i];
        PlaceKind kind = mistake->variants[i].place.kind;
        text_add(&text, "%s %s", i ? ", and with" : "With", words->said.text);
        if (changes->nodes->count > 1 && words->place && (kind == AT_NODE || kind == AT_EVERY_NODE))
            text_add(&text, " in %s", words->place);
        if (words->places > 1)
            text_add(&text, ", and likewise in the other %zu node%s", words->places - 1,
                     plural((int64_t)words->places - 1));
    }
    text_add(&text, ", ");
    add_all_match(&text, baseline);
    if (match->precision)
        text_add(&text, " up to the rounding of %s, which --precision %s accepts",
                 precision_name(match->precision), precision_name(match->precision));
    text_add(&text, ".");
    for (int i = 0; i < mistake->count; i++) {
        const Words *words = &changes->words[i], *earlier = i ? words - 1 : &(Words){0};
        if (words->outer_pad && words->outer_pad != earlier->outer_pad)
            text_add(&text, " These pads include those of the node %s.", words->outer_pad);
        if (words->origin && words->origin != earlier->origin)
            text_add(&text, " %s", words->origin);
    }
    return text_finish(&text);
}

// The result outlives the search and the case.
static bool detach_variant(Scope *scope, Variant *variant) {
    Fit *fit = &variant->fit;
    variant->stored = NULL;
    return (!variant->place.op || (variant->place.op = text_copy(scope, variant->place.op))) &&
           (!fit->scale ||
            (fit->scale = scope_copy(scope, fit->scale, fit->channels, sizeof(double)))) &&
           (!fit->offset ||
            (fit->offset = scope_copy(scope, fit->offset, fit->channels, sizeof(double))));
}

static void add_cause(Explanation *explanation, const Cause *cause) {
    if (explanation->cause_count < (int)COUNT_OF(explanation->causes) &&
        (!explanation->cause_count || explanation->causes[0] != cause->id))
        explanation->causes[explanation->cause_count++] = cause->id;
}

static bool describe_mistake(Scope *scope, const Outputs *baseline, const Match *match,
                             Explanation *explanation) {
    Changes changes = {scope, &match->mistake, .nodes = &explanation->nodes};
    if (!find_changes(baseline->setup, &changes))
        return false;
    explanation->in_conv = true;
    // The causes come in the order of their nodes.
    if (match->mistake.count > 1 && changes.words[1].names_before < changes.words[0].names_before)
        add_cause(explanation, match->mistake.variants[1].cause);
    for (int i = 0; i < match->mistake.count; i++) {
        explanation->in_conv &=
            changes.words[i].in_conv && changes.words[i].place == changes.words[0].place;
        if (!detach_variant(scope, &explanation->mistake.variants[i]))
            return false;
        add_cause(explanation, match->mistake.variants[i].cause);
    }
    return (explanation->message = match_message(&changes, baseline, match)) != NULL;
}

static bool describe_precision(Scope *scope, const Outputs *baseline, Precision precision,
                               Explanation *explanation) {
    const Setup *setup = baseline->setup;
    for (size_t i = 0; i < setup->survey->site_count; i++) {
        int node = setup->survey->sites[i].node;
        if (setup->schedule.nodes[node].wanted &&
            !strings_add_copy(scope, &explanation->nodes, setup->graph->nodes[node].name))
            return false;
    }
    Text text = {.scope = scope};
    text_add(&text,
             "The outputs bear the signature of rounding to %s, and within that "
             "arithmetic's noise ",
             precision_name(precision));
    add_all_match(&text, baseline);
    text_add(&text, ", as they would with a fault no larger than that. %s",
             precision_cause(precision)->usually);
    return (explanation->message = text_finish(&text)) != NULL;
}

bool explain_match(Scope *scope, const Outputs *baseline, const Match *match, CaseResult *result) {
    Explanation explanation = {.mistake = match->mistake};
    if (!(match->mistake.count
              ? describe_mistake(scope, baseline, match, &explanation)
              : describe_precision(scope, baseline, match->precision, &explanation)))
        return false;
    if (match->precision)
        add_cause(&explanation, precision_cause(match->precision));
    return PUSH(scope, result->explanations, result->explanation_count, explanation);
}

Snippet mistake_title(const Graph *graph, const Mistake *mistake) {
    Snippet text = {""};
    for (int i = 0; i < mistake->count; i++) {
        const Place *place = &mistake->variants[i].place;
        snippet_add(&text, "%s%s in ", i ? " with " : "", mistake->variants[i].cause->id);
        if (place->kind == AT_EVERY_NODE)
            snippet_add(&text, "every %s", place->op ? place->op : "node");
        else
            snippet_add(&text, "%.120s",
                        place->kind == AT_NODE ? graph->nodes[place->index].name
                                               : graph->values[place->index].name);
    }
    return text;
}
