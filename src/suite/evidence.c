#include "suite/evidence.h"

#include "graph/attribute_text.h"
#include "tolerance/comparison.h"

enum { VALUES_IN_A_LINE = 8, ROWS = 8 };

const OutputResult *differing_output(const CaseResult *result) {
    for (size_t i = 0; i < result->output_count; i++)
        if (result->outputs[i].mismatched)
            return &result->outputs[i];
    return NULL;
}

// Enough to tell any two values of the type apart.
static int digits_for(DType type) {
    return type == DTYPE_FLOAT64 ? 17 : type == DTYPE_INT32 ? 10 : 9;
}

static void add_tensor(Text *text, const char *role, const char *name, const Tensor *tensor) {
    size_t count = tensor_count(tensor);
    text_add(text, "%s %s: %s%s", role, name, dtype_name(tensor->type),
             shape_text(&tensor->shape).text);
    for (size_t i = 0; count <= VALUES_IN_A_LINE && i < count; i++)
        text_add(text, "%s%.*g", i ? ", " : " = ", digits_for(tensor->type), tensor_at(tensor, i));
    text_add(text, "\n");
}

static void add_node(Text *text, const Graph *graph, const Node *node) {
    text_add(text, "%s = %s(", graph->values[node->outputs[0]].name, node->op);
    for (size_t i = 0; i < node->input_count; i++)
        text_add(text, "%s%s", i ? ", " : "",
                 node->inputs[i] == ABSENT ? "\"\"" : graph->values[node->inputs[i]].name);
    for (const Attribute *at = node->attributes; at < node->attributes + node->attribute_count;
         at++) {
        const char *quote = at->type == ATTRIBUTE_STRING ? "\"" : "";
        text_add(text, ", %s=%s%s%s", at->name, quote, attribute_text(at).text, quote);
    }
    text_add(text, ")\n");
}

char *model_text(Scope *scope, const Case *request) {
    const Graph *graph = request->graph;
    Text text = {.scope = scope};
    text_add(&text, "opset %d\n", graph->nodes[0].opset);
    for (size_t i = 0; i < graph->value_count; i++) {
        const Value *value = &graph->values[i];
        const Tensor *given = bindings_find(&request->inputs, (int)i);
        if (given || value->initializer)
            add_tensor(&text, given ? "input" : "const", value->name,
                       given ? given : &value->declared);
    }
    for (size_t i = 0; i < graph->node_count; i++)
        add_node(&text, graph, &graph->nodes[i]);
    return text_finish(&text);
}

char *values_text(Scope *scope, const Case *request, const Observation *seen) {
    const OutputResult *output = differing_output(&seen->result);
    const Binding *right = &request->stored.items[output - seen->result.outputs];
    const Tensor *actual = bindings_find(&seen->outputs, right->value);
    const Shape *shape = &output->shape;
    int digits = digits_for(right->tensor.type), width = digits + 7;
    int64_t count = shape_count(shape), worst = shape_offset(shape, output->worst.index);
    int64_t first = max_i64(0, min_i64(worst - ROWS / 2, count - ROWS));
    Text text = {.scope = scope};
    text_add(&text, "%-20s %*s %*s\n", output->name, width, "expected", width, "actual");
    for (int64_t i = first; i < min_i64(count, first + ROWS); i++) {
        int64_t index[MAX_RANK];
        shape_index(shape, i, index);
        double expected = tensor_at(&right->tensor, (size_t)i),
               given = tensor_at(actual, (size_t)i);
        text_add(&text, "%-20s %*.*g %*.*g%s\n", ints_text(index, (size_t)shape->rank).text, width,
                 digits, expected, width, digits, given,
                 distance(expected, given) > 0 ? "  *" : "");
    }
    return text_finish(&text);
}
