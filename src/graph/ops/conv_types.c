#include "graph/ops/conv_types.h"

enum { BFLOAT16_OPSET = 22 };

typedef struct {
    const char *op;
    int since;
    unsigned floats, scales; // inputs of any float type, and of float32 alone
} Schema;

static const Schema SCHEMAS[] = {
    {"Conv", 1, .floats = ~0U},
    {"ConvTranspose", 1, .floats = ~0U},
    {"DeformConv", 19, .floats = ~0U},
    {"ConvInteger", .since = 10},
    {"QLinearConv", 10, .scales = INPUT(1) | INPUT(4) | INPUT(6)},
};

static bool check_input(const OpCall *call, const Schema *schema, size_t position, DType type) {
    const Node *node = call->node;
    if (in_mask(schema->scales, position) && type != DTYPE_FLOAT32)
        return fail(call->scope, ERROR_INVALID, "input %zu, a scale, is %s, but must be float32",
                    position, dtype_name(type));
    if (in_mask(schema->floats, position) && !dtype_is_float(type))
        return fail(call->scope, ERROR_INVALID, "input %zu is %s, but must be a float type",
                    position, dtype_name(type));
    return type != DTYPE_BFLOAT16 || node->opset >= BFLOAT16_OPSET ||
           fail(call->scope, ERROR_INVALID,
                "%s takes bfloat16 only from opset %d, and the model imports opset %d", node->op,
                BFLOAT16_OPSET, node->opset);
}

static bool check_opset(const OpCall *call, const Schema *schema) {
    if (call->node->opset < schema->since)
        return fail(call->scope, ERROR_INVALID,
                    "%s exists only from opset %d, and the model imports opset %d", schema->op,
                    schema->since, call->node->opset);
    for (size_t i = 0; i < call->input_count; i++)
        if (call->in[i] && call->in[i]->type && !check_input(call, schema, i, call->in[i]->type))
            return false;
    return true;
}

bool conv_check_schema(const OpCall *call, DType declared) {
    for (size_t i = 0; i < COUNT_OF(SCHEMAS); i++)
        if (node_is(call->node, SCHEMAS[i].op) && !check_opset(call, &SCHEMAS[i]))
            return false;
    DType given = call->out[0].type;
    return !declared || !given || declared == given ||
           fail(call->scope, ERROR_INVALID, "the output is declared as %s, but the inputs give %s",
                dtype_name(declared), dtype_name(given));
}
