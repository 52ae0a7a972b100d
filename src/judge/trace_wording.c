// What one model does otherwise than another, in words.
#include "judge/trace_result.h"

#include "graph/attribute_text.h"
#include <math.h>

enum { LOSSIEST_SHOWN = 5 };

static Snippet setting_text(const Attribute *attribute) {
    return attribute ? attribute_text(attribute) : (Snippet){"unset"};
}

static void describe_constant(const Difference *difference, Text *text) {
    const ConstantDifference *constant = &difference->constant;
    if (!constant->ours) {
        text_add(text, "%s lacks a constant input %s that is expected.", difference->ours->name,
                 shape_text(&constant->theirs->shape).text);
        return;
    }
    text_add(text, "The constant %s of %s ", constant->name, difference->ours->name);
    if (!constant->theirs)
        text_add(text, "is not expected.");
    else if (!constant->differing)
        text_add(text, "has the shape %s; expected %s.", shape_text(&constant->ours->shape).text,
                 shape_text(&constant->theirs->shape).text);
    if (!constant->differing)
        return;
    if (constant->clamp)
        text_add(text, "is clamped at %g", constant->clamp);
    else
        text_add(text, "differs");
    int digits = constant->marked ? 6 : 9;
    text_add(text, " in %zu of %zu values; at worst it is %.*g, expected %.*g.",
             constant->differing, tensor_count(constant->ours), digits, constant->our_worst, digits,
             constant->their_worst);
}

void describe_difference(const Difference *difference, Text *text) {
    const Node *ours = difference->ours, *theirs = difference->theirs;
    text_separate(text, " ");
    if (difference->kind == DIFFERENCE_CONSTANT)
        describe_constant(difference, text);
    else if (difference->kind == DIFFERENCE_ATTRIBUTE)
        text_add(
            text, "The attribute %s of %s is %s; expected %s.",
            (difference->our_attribute ? difference->our_attribute : difference->their_attribute)
                ->name,
            ours->name, setting_text(difference->our_attribute).text,
            setting_text(difference->their_attribute).text);
    else if (ours && theirs)
        text_add(text, "The %s %s stands in place of the %s %s.", ours->op, ours->name, theirs->op,
                 theirs->name);
    else if (ours)
        text_add(text, "The %s %s is new.", ours->op, ours->name);
    else
        text_add(text, "The %s %s is gone%s.", theirs->op, theirs->name,
                 difference->foldable ? ", or folded into another node" : "");
}

void describe_loss(const Graph *graph, const Matched *layer, Text *text) {
    const Loss *loss = &layer->loss;
    if (loss->kind == LOSS_OVERFLOW)
        text_add(text,
                 "This %s overflows: it gives a value of magnitude %.3g, but float16 ends at %g.",
                 graph->nodes[loss->node].op, loss->most, loss->high);
    else if (loss->kind == LOSS_CLIPPED)
        text_add(
            text,
            "Its range is clipped: the levels reach from %.3g to %.3g, and the expected values "
            "from %.3g to %.3g.",
            loss->low, loss->high, loss->least, loss->most);
    else if (loss->kind == LOSS_VANISHED)
        text_add(text, "A scale before it has erased this tensor: from here to the output, the "
                       "model gives one value where many are expected.");
    else if (loss->kind == LOSS_SATURATED)
        text_add(text, "Its error may come from %.300s, which reaches an end of its levels.",
                 graph->nodes[loss->node].name);
    else if (loss->kind == LOSS_ERASED)
        text_add(text,
                 "Its scale erases the tensor: one level is %.3g, and the expected values vary by "
                 "%.3g.",
                 loss->step, loss->spread);
}

void describe_unexercised(const Unexercised *unexercised, Text *text) {
    static const struct {
        const char *part, *state;
    } WORDS[] = {[IDLE_THEN] = {"then_branch of", "is not taken"},
                 [IDLE_ELSE] = {"else_branch of", "is not taken"},
                 [IDLE_X] = {"operand X of", "is never selected"},
                 [IDLE_Y] = {"operand Y of", "is never selected"},
                 [IDLE_BODY] = {"body of", "never runs"},
                 [IDLE_EMPTY_OUTPUT] = {"output", "is empty"}};
    const IdlePart *part = unexercised->part;
    const Graph *graph = unexercised->graph;
    text_add(
        text,
        "The %s %.300s in %s %s on these inputs, and the other model does not write it%s alike.",
        WORDS[part->kind].part,
        part->owner ? part->owner->name : graph->values[*part->results].name, graph->file,
        WORDS[part->kind].state, is_branch(part) || is_operand(part) ? " and its condition" : "");
    if (unexercised->difference)
        describe_difference(unexercised->difference, text);
    text_add(text, " To compare it, give inputs that exercise it with --input.");
}

void describe_doubt(const Graph *graph, const Parting *parting, Text *text) {
    text_sentence(text,
                  "A trace of another input %.300s, or of another size, would part there too, and "
                  "this one does not hold "
                  "the given input, which would rule that out.",
                  graph->values[parting->doubted_input].name);
}

void describe_hidden(const Graph *graph, const Indices *nodes, Text *text) {
    if (!nodes->count)
        return;
    text_separate(text, " ");
    text_add(text, "It could hide another fault in %s", graph->nodes[*nodes->items].name);
    if (nodes->count > 1)
        text_add(text, " or %zu more up to %s", nodes->count - 1,
                 graph->nodes[nodes->items[nodes->count - 1]].name);
    text_add(text, ".");
}

// Of the outputs, the one that is farthest off.
static void describe_final_error(const Graph *graph, const Located *located, Text *text) {
    const Matched *worst = NULL;
    for (const Matched *layer = located->layers; layer < located->layers + located->layer_count;
         layer++)
        for (size_t i = 0; i < graph->output_count; i++)
            if (graph->outputs[i] == layer->value && (!worst || layer->error > worst->error))
                worst = layer;
    if (!worst || isnan(worst->error))
        return;
    text_add(text, " The output %s is off by %.2g of its size", graph->values[worst->value].name,
             worst->error);
    if (worst->rows == 1 || (worst->rows && !worst->rows_moved))
        text_add(text, ", and the top class %s", worst->rows_moved ? "moved" : "stays");
    else if (worst->rows)
        text_add(text, ", and the top class moved in %zu of %zu rows", worst->rows_moved,
                 worst->rows);
    text_add(text, ".");
}

void describe_narrowing(const Graph *graph, const Located *located, Text *text) {
    describe_final_error(graph, located, text);
    double below = INFINITY;
    for (size_t shown = 0; shown < LOSSIEST_SHOWN; shown++) {
        const Matched *next = NULL;
        for (const Matched *layer = located->layers; layer < located->layers + located->layer_count;
             layer++)
            if (layer->local_error < below && layer->local_error > (next ? next->local_error : 0))
                next = layer;
        if (!next)
            break;
        text_add(text, "%s%s (%.2g)", shown ? ", " : " Most is lost in ",
                 graph->nodes[next->main_node].name, next->local_error);
        below = next->local_error;
    }
    if (isfinite(below))
        text_add(text, ".");
}
