#include "suite/evidence.h"

#include "graph/attribute_text.h"
#include "tolerance/comparison.h"
#include <float.h>
#include <string.h>

enum { VALUES_IN_A_LINE = 8, ROWS = 8 };

const OutputResult *differing_output(const CaseResult *result) {
    for (size_t i = 0; i < result->output_count; i++)
        if (result->outputs[i].mismatched)
            return &result->outputs[i];
    return NULL;
}

// Enough to tell any two values of the type apart.
static int digits_for(DType type) {
    enum { INT32_DIGITS = 10 };
    return type == DTYPE_FLOAT64 ? DBL_DECIMAL_DIG
           : type == DTYPE_INT32 ? INT32_DIGITS
                                 : FLT_DECIMAL_DIG;
}

// Ends the line.
static void add_values(Text *text, const Tensor *tensor) {
    size_t count = tensor_count(tensor);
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
        text_add(text, "%s%s=%s%s%s", node->input_count || at > node->attributes ? ", " : "",
                 at->name, quote, attribute_text(at).text, quote);
    }
    text_add(text, ")\n");
}

static void add_input(Text *text, const Case *requests, size_t count, int input) {
    const Value *value = &requests->graph->values[input];
    const Tensor *last = bindings_find(&requests[count - 1].inputs, input);
    bool open = !shape_equal(&value->declared.shape, &last->shape);
    text_add(text, "input %s: %s%s", value->name, dtype_name(last->type),
             shape_text(&value->declared.shape).text);
    for (size_t i = 0; open && i < count; i++)
        text_add(text, "%s%s", i ? ", then " : ", run on ",
                 shape_text(&bindings_find(&requests[i].inputs, input)->shape).text);
    add_values(text, last);
}

char *model_text(Scope *scope, const Case *requests, size_t count) {
    const Case *request = &requests[count - 1];
    const Graph *graph = request->graph;
    Text text = {.scope = scope};
    text_add(&text, "opset %d\n", graph->nodes[0].opset);
    for (size_t i = 0; i < graph->value_count; i++) {
        const Value *value = &graph->values[i];
        if (bindings_find(&request->inputs, (int)i)) {
            add_input(&text, requests, count, (int)i);
        } else if (value->initializer) {
            text_add(&text, "const %s: %s%s", value->name, dtype_name(value->declared.type),
                     shape_text(&value->declared.shape).text);
            add_values(&text, &value->declared);
        }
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
    int digits = digits_for(right->tensor.type), width = digits + (int)strlen("-.e+308");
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
