#include "judge/diagnosis.h"

#include "judge/explanation.h"
#include "judge/pictures.h"
#include "judge/residual.h"

static bool note_divergence(Scope *scope, const Outputs *part, Text *message, CaseResult *result) {
    const Graph *graph = part->setup->graph;
    const Output *first = first_differing(part);
    if (!first || graph->values[first->value].producer == ABSENT)
        return true;
    const Node *node = &graph->nodes[graph->values[first->value].producer];
    char *note =
        text_format(scope, "%s, the output of this %s, is the first expected tensor to differ",
                    graph->values[first->value].name, node->op);
    text_add(message, " The first expected tensor to diverge is the output of %s.", node->name);
    return note &&
           result_add_finding(scope, result, "first-divergence", LEVEL_NOTE, node->name, note);
}

static bool describe_difference(Scope *scratch, const Outputs *part, Text *text) {
    const Output *first = first_differing(part);
    Pair pair;
    text_add(text, "The mismatch is unexplained");
    if (first && tensor_count(first->stored) == tensor_count(&first->computed.tensor)) {
        if (!pair_make(scratch, &first->computed.tensor, first->stored, &pair))
            return false;
        text_add(text, ": %s",
                 first->state == OUTPUT_COMPARED
                     ? describe_residual(&pair).text
                     : describe_reshaping(&pair, &first->stored->shape).text);
    }
    text_add(text, "%s.",
             part->setup->options->search_seconds <= 0 ? " (the search for a cause is off)" : "");
    return true;
}

static void describe_ruled_out(const Found *found, Text *text) {
    const Graph *graph = found->part.setup->graph;
    if (found->doubt == DOUBT_THIN_DATA)
        text_add(
            text,
            " These values are too few, too coarse or too saturated to establish a cause: %s gives "
            "them, and other mistakes would too.",
            mistake_title(graph, &found->rejected).text);
    else if (found->doubt == DOUBT_OTHER_DATA_SET)
        text_add(text, " This data set alone fits %s, but %s does not.",
                 mistake_title(graph, &found->rejected).text, found->data_set);
    else if (found->doubt == DOUBT_LOST_WEIGHTS)
        text_add(text,
                 " The expected values are what the model gives if %s adds nothing to its bias.",
                 graph->nodes[found->rival].name);
    else if (found->doubt == DOUBT_LOST_INPUT)
        text_add(text, " The expected values are what the model gives if the input %s is all zero.",
                 graph->values[found->rival].name);
    else if (found->doubt == DOUBT_ANY_FAULT)
        text_add(text, " On this input %s fits, but it would also fit any fault in %s.",
                 mistake_title(graph, &found->rejected).text, graph->nodes[found->rival].name);
    else if (found->doubt == DOUBT_FLAT_INPUT)
        text_add(text,
                 " The input is flat, so a cropped or resized one gives these outputs as well as "
                 "%s does.",
                 mistake_title(graph, &found->rejected).text);
    else if (found->doubt == DOUBT_BENT_INPUT)
        text_add(
            text,
            " Within the rounding, %s fits, but so would a curve on the input, such as a gamma.",
            mistake_title(graph, &found->rejected).text);
    else if (found->exhausted) // a fit that fails behind other nodes rules nothing out
        text_add(text, " Ruled out: each variant of the listed causes that needs no fit, alone.");
    else if (found->refuted)
        text_add(text,
                 " Ruled out: the %zu likeliest candidate%s among the listed causes; "
                 "--search-effort tries more.",
                 found->refuted, plural((int64_t)found->refuted));
    if (found->nearest.count && !found->doubt)
        text_add(text, " Nearest is %s, which leaves %.2g%% of the error.",
                 mistake_title(graph, &found->nearest).text, 100 * found->nearest_leaves);
    if (found->signed_by)
        text_add(text,
                 " The errors follow those of cutting the weights and inputs to %s, but are more "
                 "than that arithmetic is allowed.",
                 precision_name(found->signed_by));
    else if (found->sized_as)
        text_add(text, " The error is as large as %s's rounding, but lacks its signature.",
                 precision_name(found->sized_as));
}

static bool has_bias(const Setup *setup, const ConvSite *site) {
    static const char *const SHIFTING[] = {"BatchNormalization", "InstanceNormalization", "Add",
                                           NULL};
    const Graph *graph = setup->graph;
    size_t reader = setup->schedule.values[graph->nodes[site->node].outputs[0]].last_use;
    if (site->b == ABSENT && reader < graph->node_count)
        return node_is_any(&graph->nodes[reader], SHIFTING);
    return site->b != ABSENT && !(graph->values[site->b].initializer &&
                                  tensor_is_zeros(&graph->values[site->b].declared));
}

// In a trained network a lost bias is seldom fitted, but it stands out.
static void describe_lone_lack_of_bias(const Setup *setup, Text *text) {
    enum { LEAST_CONVS = 4 };
    const Survey *survey = setup->survey;
    size_t lacking = 0;
    int node = ABSENT;
    for (const ConvSite *site = survey->sites; site < survey->sites + survey->site_count; site++)
        if (!has_bias(setup, site))
            lacking++, node = site->node;
    if (lacking == 1 && survey->site_count >= LEAST_CONVS)
        text_add(text, " Of the %zu convs only %s has no bias, and a lost one is not ruled out.",
                 survey->site_count, setup->graph->nodes[node].name);
}

static void describe_next_step(const Found *found, const CaseResult *result, Text *text) {
    const Finding *warning = result_first_warning(result);
    if (found->doubt == DOUBT_THIN_DATA || found->doubt == DOUBT_FLAT_INPUT)
        text_add(text, " Next: store the result for a larger input of random values, or a tensor "
                       "from before the last layers.");
    else if (found->doubt == DOUBT_OTHER_DATA_SET)
        text_add(text, " Next: make sure that one implementation produced all the data sets; if "
                       "so, give its inner tensors with --trace.");
    else if (found->doubt == DOUBT_LOST_WEIGHTS)
        text_add(text, " Next: see whether its weights, or its input, are zero or far too small "
                       "on the other side.");
    else if (found->doubt == DOUBT_LOST_INPUT)
        text_add(text, " Next: see whether the other side was given that input.");
    else if (found->doubt == DOUBT_ANY_FAULT)
        text_add(text, " Next: add a data set with another input.");
    else if (found->doubt == DOUBT_BENT_INPUT)
        text_add(text, " Next: compare the inputs of the two sides, or run both in float32.");
    else if (warning)
        text_add(text, " Next: see the warning %s on %s.", warning->id, warning->node);
    else if (found->part.setup->options->model_is_right)
        text_add(text, " Next: save the case with --keep, and show a wrong element's terms with "
                       "`convcheck explain`.");
    else if (found->sized_as == PRECISION_TF32)
        text_add(text, " Next: compute the expected outputs in float32 on a CPU, or with "
                       "torch.backends.cudnn.allow_tf32 = False. GPUs use TF32 by default, and a "
                       "folded BatchNorm can hide its signature; a fault would stay.");
    else if (found->sized_as || found->signed_by)
        text_add(text, " Next: compute the expected outputs in float32 on a CPU; rounding would go "
                       "away, and a fault would stay.");
    else if (found->may_saturate)
        text_add(text,
                 " Next: if onnxruntime made them on AVX2, set session.x64quantprecision to 1; "
                 "its default int8 kernels saturate.");
    else if (found->products > 1)
        text_add(text, " Next: dump tensors from inside the other side's run, and give them with "
                       "--trace to find where the two part.");
    else
        text_add(text, " Next: make sure that both sides had the same input and weights.");
}

static void name_first_explanation(const Explanation *explanation, Text *message) {
    text_add(message, " Cause: %s", explanation->causes[0]);
    if (explanation->cause_count > 1)
        text_add(message, " and %s", explanation->causes[1]);
    if (explanation->nodes.count == 1)
        text_add(message, " in %s.", explanation->nodes.items[0]);
    else if (explanation->nodes.count)
        text_add(message, " in %zu nodes.", explanation->nodes.count);
    else
        text_add(message, ".");
}

static bool write_remark(Scope *scratch, const Found *found, const CaseResult *result, Text *text) {
    if (!found->count && !describe_difference(scratch, &found->part, text))
        return false;
    if (!found->count) {
        describe_ruled_out(found, text);
        if (!found->doubt && !found->part.setup->options->model_is_right &&
            outputs_shapes_fit(&found->part))
            describe_lone_lack_of_bias(found->part.setup, text);
    } else if (found->doubt == DOUBT_THESE_VALUES)
        text_add(text,
                 "This data cannot tell these causes apart; an input of random values would.");
    else if (found->doubt == DOUBT_THESE_SHAPES)
        text_add(text, "These causes give the same outputs for inputs of this shape; only other "
                       "sizes or weights could tell them apart.");
    if (found->count && found->turned_input)
        text_add(text,
                 "%sA %s input gives these outputs too, with the kernels as they are; a tensor "
                 "from before the pooling would tell which it is.",
                 found->doubt ? " " : "", found->turned_input);
    if (!found->count && found->turned_input) {
        text_add(text, " A mirrored input gives these outputs, and so do mirrored kernels in every "
                       "conv; a tensor from before the pooling would tell which it is.");
        return true;
    }
    if (found->count || found->part.setup->options->search_seconds <= 0)
        return true;
    if (found->cut_short)
        text_add(text, " The search for a cause was cut short by --search-time or a limit.");
    else
        describe_next_step(found, result, text);
    return true;
}

bool describe_found(Scope *scope, Scope *scratch, const Found *found, Text *message,
                    CaseResult *result) {
    const Outputs *part = &found->part;
    Text remark = {.scope = scope};
    if (found->narrowed && !note_divergence(scope, part, message, result))
        return false;
    for (size_t i = 0; i < found->count; i++)
        if (!explain_match(scope, part, &found->matches[i], result))
            return false;
    result->search_cut_short = found->cut_short;
    if (found->count)
        name_first_explanation(&result->explanations[0], message);
    if (!write_remark(scratch, found, result, &remark) || !(result->remark = text_finish(&remark)))
        return false;
    text_add(message, "%s%s", *result->remark ? " " : "", result->remark);
    return !part->setup->options->pictures || !found->count || !found->matches[0].mistake.count ||
           picture_explained(scope, scratch, part, &found->matches[0].mistake, result);
}
