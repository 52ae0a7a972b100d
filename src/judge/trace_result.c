#include "judge/trace_result.h"

#include "judge/judge.h"

#include <math.h>
#include <string.h>

// The rest are only located. A fault in every layer is the same one.
enum { MOST_DIAGNOSED = 64, DIFFERENCES_SHOWN = 4 };

// The first parting at an input, if the others lie at stored tensors, as they would for other
// inputs.
static const Parting *explained_by_other_inputs(const Located *located) {
    const Parting *first = NULL;
    for (size_t i = 0; i < located->parting_count; i++) {
        const Parting *parting = &located->partings[i];
        if (parting->doubted_input == ABSENT && parting->layer.item != ABSENT)
            return NULL;
        first = first || parting->doubted_input == ABSENT ? first : parting;
    }
    return first;
}

static bool fits_anywhere(const Located *located) {
    for (size_t i = 0; i < located->layer_count; i++)
        if (located->layers[i].error <= located->layers[i].allowed)
            return true;
    return false;
}

// A trace that ends far from outputs which match is no part of their run. Otherwise they may be
// blind, both to other inputs and to a fault in the first stretch.
static bool weigh_other_inputs(Scope *scope, const Case *test_case, const Outputs *outputs,
                               Located *located) {
    if (!outputs->count || any_output_differs(outputs) ||
        !(located->doubted = explained_by_other_inputs(located)))
        return true;
    bool proved = outputs_match(outputs) && !located->stored_agree && !fits_anywhere(located);
    located->parting_count = 0;
    return !proved || fail(scope, ERROR_INPUT,
                           "%s: the trace fits %s, but neither these inputs nor these outputs, so "
                           "it comes from a run on other inputs",
                           test_case->trace->origin, test_case->graph->file);
}

bool trace_reconcile(Scope *scope, const Case *test_case, Located *located, Outputs *outputs) {
    for (size_t i = 0; i < outputs->count; i++) {
        Comparison *comparison = &outputs->items[i].comparison;
        comparison->meaningless &= !located->stored_agree;
        if (located->quantization_rounds)
            *comparison =
                (Comparison){.worst_allowed = INFINITY, .meaningless = !located->stored_agree};
    }
    return weigh_other_inputs(scope, test_case, outputs, located);
}

static const char *place_name(const Graph *graph, int value) {
    int producer = graph->values[value].producer;
    return producer == ABSENT ? graph->values[value].name : graph->nodes[producer].name;
}

// Attention's products have none.
static bool has_weights(const Graph *graph, int index) {
    const Node *node = &graph->nodes[index];
    int weights = node_input(node, 1);
    return is_product(node) &&
           (!node_is(node, "MatMul") || (weights != ABSENT && graph->values[weights].initializer));
}

// More can be wrong with a norm than with the Relu behind it, and with that than with a Cast.
static const Node *likeliest_without_product(const Graph *graph, const Parting *parting) {
    const Node *best = NULL;
    int best_rank = 0;
    for (size_t i = 0; i < parting->nodes.count; i++) {
        const Node *node = &graph->nodes[parting->nodes.items[i]];
        int rank = !is_conversion(node);
        for (size_t j = 0; rank && j < node->input_count; j++) {
            const Value *operand =
                node->inputs[j] == ABSENT ? NULL : &graph->values[node->inputs[j]];
            if (operand && operand->initializer && dtype_is_float(operand->declared.type) &&
                shape_count(&operand->declared.shape) > 1)
                rank = 2;
        }
        best = rank >= best_rank ? node : best;
        best_rank = rank > best_rank ? rank : best_rank;
    }
    return best;
}

static const char *likeliest_node(const Graph *graph, const Parting *parting,
                                  const Differences *differences, const CaseResult *judged) {
    if (parting->layer.loss.kind == LOSS_OVERFLOW)
        return graph->nodes[parting->layer.loss.node].name;
    if (differences->count && differences->items->kind != DIFFERENCE_NODE)
        return differences->items->ours->name;
    if (judged->explanation_count && judged->explanations->nodes.count == 1)
        for (size_t i = 0; i < parting->nodes.count; i++)
            if (text_equal(graph->nodes[parting->nodes.items[i]].name,
                           *judged->explanations->nodes.items))
                return *judged->explanations->nodes.items;
    for (size_t i = 0; i < differences->count; i++)
        if (differences->items[i].ours)
            return differences->items[i].ours->name;
    if (parting->origin != ABSENT)
        return graph->nodes[parting->origin].name;
    // Of several convs, the middle one is nearest to whichever it is.
    size_t products = 0;
    for (size_t i = 0; i < parting->nodes.count; i++)
        products += has_weights(graph, parting->nodes.items[i]);
    for (size_t i = 0, seen = 0; !parting->layer.loss.kind && i < parting->nodes.count; i++)
        if (has_weights(graph, parting->nodes.items[i]) && seen++ == products / 2)
            return graph->nodes[parting->nodes.items[i]].name;
    return parting->layer.loss.kind ? place_name(graph, parting->layer.value)
                                    : likeliest_without_product(graph, parting)->name;
}

// The verdict stands, even if a diagnosis would pass a limit.
static bool judge_stretch(Scope *scope, const Located *located, const Parting *parting,
                          double deadline, CaseResult *judged) {
    Scope scratch = scope_open(scope->context);
    Stretch stretch;
    bool ok = stretch_cut(&scratch, located->tracer, parting->layer.value, &stretch);
    bool searches = !located->quantization_rounds && !parting->layer.loss.kind;
    stretch.options.search_seconds = searches ? fmax(deadline - clock_seconds(), 0) : 0;
    // The first has the least budget to itself, and all the others have it once more.
    if (parting != located->partings)
        stretch.options.sharers =
            (size_t)min_i64((int64_t)located->parting_count, MOST_DIAGNOSED) - 1;
    stretch.options.blind_spots = false;
    ok = ok && judge_case(scope, &stretch.test_case, &stretch.options, judged);
    if (ok && !searches && judged->output_count)
        judged->outputs->judged = false; // by a tolerance that knows nothing of the conversion
    scope_close(&scratch);
    if (!ok)
        *judged = (CaseResult){.search_cut_short = true};
    return ok || error_is_limit(scope);
}

// Where the writing shows which nodes have changed, a cause elsewhere only gives the same values.
// Both models get the same inputs, so only a node that is gone can have prepared them differently.
static bool is_ruled_out(const Explanation *explanation, const Differences *differences) {
    bool elsewhere = false, gone = false;
    for (size_t i = 0; i < differences->count; i++) {
        const Node *changed = differences->items[i].ours;
        for (size_t j = 0; changed && j < explanation->nodes.count; j++)
            if (text_equal(explanation->nodes.items[j], changed->name))
                return false;
        elsewhere |= changed != NULL;
        gone |= !changed;
    }
    const Mistake *mistake = &explanation->mistake;
    return elsewhere || (!gone && mistake->count && mistake->variants->place.kind == AT_INPUT);
}

static void drop_ruled_out(const Differences *differences, CaseResult *judged) {
    size_t kept = 0;
    for (size_t i = 0; i < judged->explanation_count; i++)
        if (!is_ruled_out(&judged->explanations[i], differences))
            judged->explanations[kept++] = judged->explanations[i];
    judged->explanation_count = kept;
}

static bool adopt_explanations(Scope *scope, const CaseResult *judged, Divergence *divergence,
                               CaseResult *result) {
    divergence->first_explanation = result->explanation_count;
    for (size_t i = 0; i < judged->explanation_count; i++) {
        Explanation *added = APPEND(scope, result->explanations, result->explanation_count);
        if (!added)
            return false;
        *added = judged->explanations[i];
        added->mistake = (Mistake){0}; // it counts the nodes of the stretch
        divergence->explanation_count++;
    }
    result->search_cut_short |= judged->search_cut_short;
    return true;
}

// Its length. The advice after it is for a whole model.
static int first_sentence(const char *text) {
    const char *end = strstr(text, ". ");
    return end ? (int)(end + 1 - text) : (int)strlen(text);
}

static bool word_divergence(Scope *scope, const Case *test_case, const Parting *parting,
                            const Differences *differences, const CaseResult *judged,
                            Divergence *divergence) {
    const Graph *graph = test_case->graph;
    Text text = {.scope = scope};
    describe_loss(graph, &parting->layer, &text);
    for (size_t i = 0; i < differences->count && i < DIFFERENCES_SHOWN; i++)
        describe_difference(&differences->items[i], &text);
    if (differences->count > DIFFERENCES_SHOWN)
        text_add(&text, " And %zu more.", differences->count - DIFFERENCES_SHOWN);
    if (parting->unseen && !(parting->layer.local_error > parting->layer.allowed))
        text_add(&text, " On these inputs, that changes the values by no more than rounding.");
    if (!text.length && judged->remark && judged->output_count && judged->outputs->judged)
        text_add(&text, "%.*s", first_sentence(judged->remark), judged->remark);
    describe_hidden(graph, &parting->hidden, &text);
    if (parting->doubted_start && !judged->explanation_count)
        text_sentence(&text,
                      "It may only follow from an earlier divergence, since nothing confirms the "
                      "place of %.300s.",
                      parting->doubted_start);
    if (parting->doubted_input != ABSENT && !test_case->stored.count)
        describe_doubt(graph, parting, &text);
    divergence->node = text_copy(scope, likeliest_node(graph, parting, differences, judged));
    divergence->tensor = text_copy(scope, parting->layer.tensor);
    divergence->of_range = parting->layer.loss.kind != LOSS_NONE;
    LossKind loss = parting->layer.loss.kind;
    bool has_error = !parting->unseen && loss != LOSS_OVERFLOW && loss != LOSS_VANISHED;
    divergence->error = has_error ? parting->layer.local_error : NAN;
    if (judged->output_count)
        divergence->output = *judged->outputs;
    divergence->output.name = divergence->tensor;
    bool ok = (divergence->message = text_finish(&text)) && divergence->node && divergence->tensor;
    for (size_t i = 0; ok && i < parting->nodes.count; i++)
        ok =
            strings_add_copy(scope, &divergence->nodes, graph->nodes[parting->nodes.items[i]].name);
    return ok;
}

static bool record_divergences(Scope *scope, const Case *test_case, const Located *located,
                               CaseResult *result) {
    Scope scratch = scope_open(scope->context);
    TraceResult *trace = &result->trace;
    const Differences *differences =
        test_case->trace->model && located->parting_count
            ? differences_find(&scratch, located)
            : scope_alloc(&scratch, located->parting_count, sizeof *differences);
    double deadline = clock_seconds() + located->search_seconds;
    trace->divergences = scope_alloc(scope, located->parting_count, sizeof(Divergence));
    bool ok = differences && trace->divergences;
    for (size_t i = 0; ok && i < located->parting_count; i++) {
        const Parting *parting = &located->partings[i];
        Divergence *divergence = &trace->divergences[trace->divergence_count++];
        CaseResult judged = {0};
        ok = i >= MOST_DIAGNOSED || parting->unseen ||
             judge_stretch(scope, located, parting, deadline, &judged);
        if (test_case->trace->model)
            drop_ruled_out(&differences[i], &judged);
        ok = ok && adopt_explanations(scope, &judged, divergence, result) &&
             word_divergence(scope, test_case, parting, &differences[i], &judged, divergence);
    }
    scope_close(&scratch);
    return ok;
}

static Finding *find_erasure(const CaseResult *result) {
    for (size_t i = 0; i < result->finding_count; i++)
        if (text_equal(result->findings[i].id, "scale-too-coarse"))
            return &result->findings[i];
    return NULL;
}

// A scale that erases a part of a tensor shows in no rms, but the float model has that part.
static bool adopt_erasure(Scope *scope, CaseResult *result) {
    TraceResult *trace = &result->trace;
    Finding *finding = find_erasure(result);
    if (!finding || trace->divergence_count)
        return true;
    Divergence erasure = {finding->node, {1, &finding->node}, "", NAN, .message = finding->message};
    erasure.nodes.items = scope_copy(scope, erasure.nodes.items, 1, sizeof(char *));
    trace->divergences = scope_copy(scope, &erasure, 1, sizeof erasure);
    if (!erasure.nodes.items || !trace->divergences)
        return false;
    trace->divergence_count = 1;
    size_t position = (size_t)(finding - result->findings);
    memmove(finding, finding + 1, (--result->finding_count - position) * sizeof *finding);
    return true;
}

bool record_trace(Scope *scope, const Case *test_case, const Located *located, CaseResult *result) {
    const Graph *graph = test_case->graph;
    TraceResult *trace = &result->trace;
    Text summary = {.scope = scope};
    *trace = (TraceResult){.tensor_count = test_case->trace->count,
                           .narrower = located->narrower,
                           .rewrites = located->rewrites,
                           .unexercised = located->unexercised.part,
                           .fork = located->unexercised.fork,
                           .constant_count = located->constant_count,
                           .layers = scope_alloc(scope, located->layer_count, sizeof(LayerResult))};
    for (size_t i = 0, next = 0; trace->layers && i < located->layer_count; i++) {
        const Matched *layer = &located->layers[i];
        while (next < located->parting_count &&
               graph->values[located->partings[next].layer.value].producer <
                   graph->values[layer->value].producer)
            next++;
        bool parts =
            next < located->parting_count && located->partings[next].layer.value == layer->value;
        LayerResult *added = &trace->layers[trace->layer_count++];
        *added = (LayerResult){
            text_copy(scope, located->quantization_rounds && layer->main_node != ABSENT
                                 ? graph->nodes[layer->main_node].name
                                 : place_name(graph, layer->value)),
            text_copy(scope, layer->tensor),
            layer->local_error,
            layer->error,
            layer->allowed,
            parts ? (int)next : ABSENT};
        if (!added->node || !added->tensor)
            return false;
    }
    text_add(&summary, "%zu of the %zu tensor%s of %s matched.", located->layer_count,
             trace->tensor_count, plural((int64_t)trace->tensor_count), test_case->trace->origin);
    if (!test_case->stored.count && located->open_output != ABSENT)
        text_add(&summary,
                 " None is the output %.300s, so the last nodes before it are not compared.",
                 graph->values[located->open_output].name);
    if (located->narrower)
        describe_narrowing(graph, located, &summary);
    return trace->layers && (trace->summary = text_finish(&summary)) &&
           record_divergences(scope, test_case, located, result) &&
           (!located->quantization_rounds || test_case->seeded || adopt_erasure(scope, result));
}

static void describe_divergences(const CaseResult *result, Text *message) {
    const TraceResult *trace = &result->trace;
    const Divergence *first = trace->divergences;
    if (trace->divergence_count == 1)
        text_add(message, "The two sides part at %s.", first->node);
    else
        text_add(message, "The two sides part in %zu places, first at %s.", trace->divergence_count,
                 first->node);
    if (first->explanation_count)
        text_add(message, " Cause: %s.", result->explanations[first->first_explanation].causes[0]);
    if (*first->message)
        text_add(message, " %s", first->message);
}

void conclude_from_trace(const Graph *graph, const Located *located, Text *message,
                         CaseResult *result) {
    if (result->trace.divergence_count) {
        result->verdict = VERDICT_FAIL;
        describe_divergences(result, message);
    } else if (located->unconfirmed != ABSENT) {
        result->verdict = VERDICT_UNCHECKED;
        text_add(message,
                 "The trace agrees with the model before %.300s. Tensors of that size are left "
                 "over, and without expected outputs nothing says whether they belong there.",
                 place_name(graph, located->unconfirmed));
    } else {
        text_add(message, "The trace agrees with the model; there are no expected outputs.");
    }
}

bool conclude_left_open(const Graph *graph, const Located *located, Text *message,
                        CaseResult *result) {
    const Matched *layer = &located->out_of_range;
    const Finding *erasure = located->quantization_rounds ? find_erasure(result) : NULL;
    if (!layer->loss.kind && !erasure && !located->unexercised.part && !located->doubted)
        return false;
    result->verdict = VERDICT_UNCHECKED;
    if (located->doubted) {
        text_add(message,
                 "The outputs show no fault, but the trace parts from the model by %.300s.",
                 place_name(graph, located->doubted->layer.value));
        describe_doubt(graph, located->doubted, message);
    }
    if (located->unexercised.part)
        describe_unexercised(&located->unexercised, message);
    if (!layer->loss.kind && !erasure)
        return true;
    text_separate(message, " ");
    text_add(message, "The seeded inputs do not suit the levels of %.300s. ",
             layer->loss.kind ? place_name(graph, layer->value) : erasure->node);
    describe_loss(graph, layer, message);
    text_add(message,
             "%sOnly real inputs can show whether that is a fault; give them with --input.",
             layer->loss.kind ? " " : "");
    return true;
}
