// Mistakes in what becomes of a model's outputs.
#include "mistakes/nodes/node.h"

#include <string.h>

static size_t position_of(const Target *target) {
    size_t position = 0;
    const Graph *graph = target->at->graph;
    while (position < graph->output_count && graph->outputs[position] != target->place.index)
        position++;
    return position;
}

// Orders of all the outputs, which count as variants of the first. The variants after them exchange
// an output with each later one.
enum { REVERSED, ROTATED, ROTATED_BACK, SORTED, UNSORTED, ORDERS };

static size_t rank_by_name(const Graph *graph, size_t position) {
    size_t rank = 0;
    for (size_t i = 0; i < graph->output_count; i++)
        rank += strcmp(graph->values[graph->outputs[i]].name,
                       graph->values[graph->outputs[position]].name) < 0;
    return rank;
}

// The output whose tensor is found at that position.
static size_t source_of(const Target *target, int variant, size_t position) {
    const Graph *graph = target->at->graph;
    size_t count = graph->output_count, own = position_of(target), source = 0;
    switch (variant) {
    case REVERSED: return count - 1 - position;
    case ROTATED: return (position + 1) % count;
    case ROTATED_BACK: return (position + count - 1) % count;
    case UNSORTED: return rank_by_name(graph, position);
    case SORTED:
        while (source + 1 < count && rank_by_name(graph, source) != position)
            source++;
        return source;
    default: source = own + 1 + (size_t)(variant - ORDERS);
    }
    return position == own ? source : position == source ? own : position;
}

static int order_variants(const Target *target) {
    enum { MOST_OUTPUTS = 64 }; // the work grows with the cube
    size_t count = target->at->graph->output_count, own = position_of(target);
    return own + 1 < count && count <= MOST_OUTPUTS ? ORDERS + (int)(count - 1 - own) : 0;
}

static size_t moved_outputs(const Target *target, int variant, const char *names[2]) {
    const Graph *graph = target->at->graph;
    size_t moved = 0;
    for (size_t i = 0; i < graph->output_count; i++)
        if (source_of(target, variant, i) != i && moved++ < 2)
            names[moved - 1] = graph->values[graph->outputs[i]].name;
    return moved;
}

static size_t name_moved(const Target *target, int variant, const char *names[2]) {
    return moved_outputs(target, variant, names) ? 2 : 1;
}

static bool reorder(Edit *edit) {
    const Target *target = edit->target;
    const Graph *graph = target->at->graph;
    int variant = edit->variant->number;
    const char *names[2];
    if (variant < ORDERS && (position_of(target) || moved_outputs(target, variant, names) <= 2))
        return decline(edit);
    // An output that is taken as given cannot show that it has moved.
    for (size_t i = 0; i < graph->output_count; i++)
        if (source_of(target, variant, i) != i &&
            target->at->schedule->values[graph->outputs[i]].given &&
            graph->values[graph->outputs[i]].producer != ABSENT)
            return decline(edit);
    Tensor *before = scope_copy(edit->scope, edit->outputs, graph->output_count, sizeof *before);
    edit->widespread = true;
    tell(edit, "the outputs in the order");
    for (size_t i = 0; before && i < graph->output_count; i++) {
        size_t source = source_of(target, variant, i);
        snippet_add(&edit->said, "%s %.60s", i ? "," : "",
                    graph->values[graph->outputs[source]].name);
        edit->outputs[i] = before[source];
        if (source != i && before[source].data && !tensor_detach(edit->scope, &edit->outputs[i]))
            return false;
    }
    return before != NULL;
}

static const struct {
    const char *op;
    bool along_channels; // else along the last axis
} ADDED[] = {{"Sigmoid", false},
             {"Softmax", false},
             {"Softmax", true},
             {"LogSoftmax", false},
             {"LogSoftmax", true}};
enum { ADDED_COUNT = COUNT_OF(ADDED) };

static bool activate(Scope *scope, int row, Tensor *tensor) {
    enum { ONE_AXIS_OPSET = 13 };
    if (!tensor->data || !dtype_is_float(tensor->type) || tensor->shape.rank < 1)
        return true;
    int64_t axis = ADDED[row].along_channels && tensor->shape.rank > 1 ? 1 : -1;
    Attribute attribute = {"axis", ATTRIBUTE_INT, 1, .ints = &axis};
    Node node = {"",
                 ADDED[row].op,
                 "",
                 ONE_AXIS_OPSET,
                 .input_count = 1,
                 .output_count = 1,
                 .outputs = (int[]){0},
                 .attribute_count = row > 0,
                 .attributes = &attribute};
    const Tensor *in[] = {tensor};
    OpCall call;
    bool ok = operator_start_call(scope, operator_find(&node), &node, in, &call) &&
              call.op->infer(&call) && operator_compute(&call);
    if (ok)
        *tensor = call.out[0];
    return ok;
}

// The first output has a second round of variants, which act on all of them.
static int added_variants(const Target *target) {
    if (!dtype_is_float(target->tensor->type) || target->tensor->shape.rank < 1)
        return 0;
    return ADDED_COUNT * (target->at->graph->output_count > 1 && !position_of(target) ? 2 : 1);
}

static bool add_activation(Edit *edit) {
    int row = edit->variant->number % ADDED_COUNT;
    if (ADDED[row].along_channels && edit->tensor->shape.rank < 3)
        return decline(edit);
    edit->widespread = edit->variant->number >= ADDED_COUNT;
    tell(edit, "a %s%s on %s output (the model has none)", ADDED[row].op,
         row == 0                    ? ""
         : ADDED[row].along_channels ? " over axis 1"
                                     : " over the last axis",
         edit->widespread ? "each" : "the");
    bool ok = edit->widespread || activate(edit->scope, row, edit->tensor);
    for (size_t i = 0; ok && edit->widespread && i < edit->target->at->graph->output_count; i++)
        ok = activate(edit->scope, row, &edit->outputs[i]);
    return ok;
}

static int removed_variants(const Target *target) {
    static const char *const FINAL[] = {"Sigmoid", "Softmax", "LogSoftmax", NULL};
    return node_is_any(target->call->node, FINAL) && output_fed_by(target) != ABSENT;
}

static bool describe_removal(Edit *edit) {
    return tell(edit, "the output taken before its %s, %.100s", edit->call->node->op,
                edit->call->node->name);
}

static bool remove_activation(Edit *edit) {
    return copy_to_output(edit, edit->call->in[0]);
}

static size_t name_output(const Target *target, int variant, const char *names[2]) {
    (void)variant;
    int output = output_fed_by(target);
    if (output != ABSENT)
        names[0] = target->at->graph->values[output].name;
    return 1;
}

const Rule OUTPUT_ACTIVATION_RULE = {.variants = removed_variants,
                                     .apply = describe_removal,
                                     .finish = remove_activation,
                                     .names = name_output};

static const Cause ROWS[] = {
    {.id = "outputs-swapped",
     .rules[AT_OUTPUT] =
         &(const Rule){.variants = order_variants, .apply = reorder, .names = name_moved},
     .summary = "the outputs are in another order",
     .usually = "Outputs were matched by position, and a converter had reordered them.",
     .example = "The outputs boxes=[1,2] and scores=[3,4] are stored as boxes=[3,4] and "
                "scores=[1,2]."},
    {.id = "output-activation",
     .rules = {[AT_NODE] = &OUTPUT_ACTIVATION_RULE,
               [AT_OUTPUT] = &(const Rule){.variants = added_variants, .apply = add_activation}},
     .summary = "an output has one Softmax or Sigmoid more, or less",
     .usually = "One side gives logits and the other probabilities.",
     .example = "The logits [0,1] are [0.269,0.731] after a Softmax, and [0.5,0.731] after a "
                "Sigmoid."},
};

const CauseFamily OUTPUT_CAUSES = {ROWS, COUNT_OF(ROWS)};
