// Operators on quantized tensors. Each dequantizes its operands, applies an ordinary operator, and
// quantizes the result.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/quantize.h"
#include "graph/ops/strided.h"
#include "graph/steps/steps.h"

// An operand is three inputs: its integers, scale and zero point. The result has the last two.
typedef struct {
    const char *op;
    size_t operand_count; // 0 for any number
    size_t first, result; // positions of the first operand, and of the result's scale
} Wrapped;

// The ordinary operator's node and call, and what they need. It must stay at one address.
typedef struct {
    Node node;
    OpCall call;
    Tensor out;
    Tensor *operands;
    Quantization *quantizations;
    size_t *positions;
    Quantization result;
} Inner;

static bool is_gemm(const Inner *inner) {
    return text_equal(inner->node.op, "Gemm");
}

// QGemm's alpha scales its bias too. QLinearSoftmax's axis is -1 by default, which every opset
// reads alike.
static bool translate_node(OpCall *call, const char *op, Node *node) {
    Attribute *kept = scope_alloc(call->scope, 2 * call->node->attribute_count, sizeof *kept);
    *node = *call->node;
    node->op = op;
    node->domain = "";
    node->opset = 13;
    node->attributes = kept;
    node->attribute_count = 0;
    for (size_t i = 0; kept && i < call->node->attribute_count; i++) {
        Attribute attribute = call->node->attributes[i];
        bool integer = attribute.type == ATTRIBUTE_INT;
        if (integer && text_equal(attribute.name, "opset")) {
            node->opset = attribute.ints[0] < 13 && node_attribute(call->node, "axis") ? 11 : 13;
        } else {
            kept[node->attribute_count++] = attribute;
        }
        if (text_equal(op, "Gemm") && text_equal(attribute.name, "alpha")) {
            attribute.name = "beta";
            kept[node->attribute_count++] = attribute;
        }
    }
    return kept != NULL;
}

// A vector of parameters runs along the left factor's rows, or the right one's columns.
static void locate_operand(const OpCall *call, const Inner *inner, size_t i) {
    const Wrapped *wrapped = call->op->detail;
    const Attribute *transposed = node_attribute(call->node, "transB");
    bool by_row =
        i == 0 || (transposed && transposed->type == ATTRIBUTE_INT && transposed->ints[0]);
    size_t at = wrapped->first + 3 * i;
    Quantization *quantization = &inner->quantizations[i];
    *quantization =
        (Quantization){op_input(call, at + 1), op_input(call, at + 2), .axis = by_row ? -2 : -1};
    if (node_is(call->node, "MatMulInteger")) {
        at = i;
        quantization->scale = NULL;
        quantization->zero = op_input(call, 2 + i);
    } else if (i == 2 && is_gemm(inner)) {
        *quantization = (Quantization){0};
    }
    inner->positions[i] = at;
}

static bool describe_operands(OpCall *call, Inner *inner, size_t count) {
    const Tensor **pointers = scope_alloc(call->scope, count, sizeof(const Tensor *));
    inner->operands = scope_alloc(call->scope, count, sizeof *inner->operands);
    inner->quantizations = scope_alloc(call->scope, count, sizeof *inner->quantizations);
    inner->positions = scope_alloc(call->scope, count, sizeof *inner->positions);
    if (!pointers || !inner->operands || !inner->quantizations || !inner->positions) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        locate_operand(call, inner, i);
        const Tensor *input = op_input(call, inner->positions[i]);
        if (!input) {
            return fail(call->scope, ERROR_INVALID, "input %zu is missing", inner->positions[i]);
        }
        if (!quantization_check(call, &inner->quantizations[i], &input->shape)) {
            return false;
        }
        inner->operands[i] = tensor_declare(DTYPE_FLOAT32, input->shape);
        pointers[i] = &inner->operands[i];
    }
    inner->call.in = pointers;
    inner->call.input_count = count;
    return true;
}

static bool infer_inner(OpCall *call, Inner *inner) {
    const Wrapped *wrapped = call->op->detail;
    *inner = (Inner){.out = tensor_declare(DTYPE_FLOAT32, shape_unknown(UNKNOWN))};
    if (!translate_node(call, wrapped->op, &inner->node)) {
        return false;
    }
    inner->call =
        (OpCall){.scope = call->scope,
                 .op = operator_find(&inner->node),
                 .node = &inner->node,
                 .output_count = 1,
                 .out = &inner->out,
                 // onnxruntime defines the quantized pool, so its readings are the only ones.
                 .other_readings = DISPUTE_POOL_OVERHANG | DISPUTE_POOL_CROPS};
    inner->result.scale = op_input(call, wrapped->result);
    inner->result.zero = op_input(call, wrapped->result + 1);
    inner->result.axis = -2;
    size_t count = wrapped->operand_count ? wrapped->operand_count
                                          : (call->input_count + 2 - wrapped->first) / 3;
    count += is_gemm(inner) && op_input(call, 6);
    return describe_operands(call, inner, count) && inner->call.op->infer(&inner->call) &&
           shape_check(call->scope, &inner->out.shape) &&
           quantization_check(call, &inner->result, &inner->out.shape);
}

static bool infer_wrapped(OpCall *call) {
    Inner inner;
    if (!infer_inner(call, &inner)) {
        return false;
    }
    DType type = inner.result.zero ? inner.result.zero->type : call->in[inner.positions[0]]->type;
    if (!inner.result.scale) {
        type = node_is(call->node, "MatMulInteger") ? DTYPE_INT32 : DTYPE_FLOAT32;
    }
    *call->out = tensor_declare(type, inner.out.shape);
    call->terms = inner.call.terms;
    return true;
}

// QGemm's bias counts in units of both factors' scales.
static bool scale_bias(OpCall *call, Inner *inner) {
    Tensor *bias = &inner->operands[2];
    const double *integers = bias->data;
    Shape shape = bias->shape;
    bias->shape = inner->out.shape;
    double *values = tensor_alloc(call->scope, bias);
    if (!values) {
        return false;
    }
    copy_broadcast(call->scope, integers, &shape, &bias->shape, values);
    for (size_t i = 0; i < 2; i++) {
        Quantization factor = {inner->quantizations[i].scale, .axis = (int64_t)i};
        if (!dequantize(call, &factor, &bias->shape, values, values)) {
            return false;
        }
    }
    return true;
}

static bool compute_wrapped(OpCall *call) {
    Inner inner;
    if (!infer_inner(call, &inner)) {
        return false;
    }
    const double **x = scope_alloc(call->scope, inner.call.input_count, sizeof *x);
    for (size_t i = 0; x && i < inner.call.input_count; i++) {
        Tensor *operand = &inner.operands[i];
        double *values = tensor_alloc(call->scope, operand);
        if (!values ||
            !dequantize(call, &inner.quantizations[i], &operand->shape, call->x[inner.positions[i]],
                        values) ||
            (i == 2 && is_gemm(&inner) && !scale_bias(call, &inner))) {
            return false;
        }
        x[i] = operand->data;
    }
    // Runtimes saturate, as the text says, but ONNX's own int8 tests of this operator wrap around.
    inner.result.wraps = node_is(call->node, "QLinearMatMul") && call->out->type == DTYPE_INT8 &&
                         takes_other_reading(call, DISPUTE_PRODUCT_WRAPS);
    inner.call.x = x;
    inner.call.y = call->y;
    return x && inner.call.op->compute(&inner.call) &&
           (!inner.result.scale || quantize(call, &inner.result, call->y[0]));
}

// Dequantizes the operands that the ordinary operator's step reads. `wanted` is for that step.
static bool restore_operands(BackCall *back, Inner *inner, bool *wanted) {
    const Backward *backward = inner->call.op->backward;
    unsigned reads = backward->keep ? ALL_INPUTS : 0;
    for (size_t i = 0; i < inner->call.input_count; i++) {
        wanted[i] = back->wanted[inner->positions[i]] && !(i == 2 && is_gemm(inner));
        reads |= wanted[i] ? backward->reads[i > 0] : 0;
    }
    for (size_t i = 0; i < inner->call.input_count; i++) {
        Tensor *operand = &inner->operands[i];
        if (!among_inputs(reads, i)) {
            continue;
        }
        *operand = *back->call.in[inner->positions[i]];
        operand->type = DTYPE_FLOAT32;
        double *values = tensor_detach(back->call.scope, operand);
        if (!values ||
            !dequantize(&back->call, &inner->quantizations[i], &operand->shape, values, values)) {
            return false;
        }
    }
    return true;
}

static bool step_wrapped(BackCall *back) {
    OpCall *call = &back->call;
    Inner inner;
    if (!infer_inner(call, &inner)) {
        return false;
    }
    const Backward *backward = inner.call.op->backward;
    size_t count = inner.call.input_count;
    bool *wanted = scope_alloc(call->scope, count, sizeof *wanted);
    BackCall ordinary = {inner.call, wanted, NULL, back->dy,
                         scope_alloc(call->scope, count, sizeof(double *))};
    if (!wanted || !ordinary.dx || !restore_operands(back, &inner, wanted) ||
        (inner.result.scale && !quantize_back(call, inner.result, &inner.out.shape, back->dy[0])) ||
        (backward->keep && !backward->keep(&inner.call, call->scope, &ordinary.kept)) ||
        !backward->step(&ordinary)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        double *dx = wanted[i] ? ordinary.dx[i] : NULL;
        if (dx && !dequantize_back(call, inner.quantizations[i], &inner.operands[i].shape, dx)) {
            return false;
        }
        back->dx[inner.positions[i]] = dx;
    }
    return true;
}

static const Backward BACKWARD_WRAPPED = {{ALL_INPUTS, ALL_INPUTS}, .step = step_wrapped};

#define WRAPPED(op_name, op_required, op_flags, ...)                                           \
    .name = (op_name), .required = (op_required), .flags = (op_flags), .infer = infer_wrapped, \
    .compute = compute_wrapped, .backward = &BACKWARD_WRAPPED, .detail = &(const Wrapped) {    \
        __VA_ARGS__                                                                            \
    }

enum { PRODUCT = OP_QUANTIZES | OP_MULTIPLIES };

const Operator QLINEAR_OPERATORS[] = {
    {WRAPPED("MatMulInteger", 2, OP_MULTIPLIES, "MatMul", 2, 0, 4)},
    {WRAPPED("QLinearMatMul", 8, PRODUCT, "MatMul", 2, 0, 6)},
    {WRAPPED("QGemm", 6, PRODUCT, "Gemm", 2, 0, 7), .domain = MICROSOFT},
    {WRAPPED("QLinearAdd", 2, OP_QUANTIZES, "Add", 2, 0, 6), .domain = MICROSOFT},
    {WRAPPED("QLinearMul", 2, OP_QUANTIZES, "Mul", 2, 0, 6), .domain = MICROSOFT},
    {WRAPPED("QLinearConcat", 5, OP_QUANTIZES, "Concat", 0, 2, 0), .domain = MICROSOFT},
    {WRAPPED("QLinearSigmoid", 2, OP_QUANTIZES, "Sigmoid", 1, 0, 3), .domain = MICROSOFT},
    {WRAPPED("QLinearLeakyRelu", 2, OP_QUANTIZES, "LeakyRelu", 1, 0, 3), .domain = MICROSOFT},
    {WRAPPED("QLinearSoftmax", 2, OP_QUANTIZES, "Softmax", 1, 0, 3), .domain = MICROSOFT},
    {WRAPPED("QLinearAveragePool", 2, OP_QUANTIZES, "AveragePool", 1, 0, 3), .domain = MICROSOFT},
    {WRAPPED("QLinearGlobalAveragePool", 5, OP_QUANTIZES, "GlobalAveragePool", 1, 0, 3),
     .domain = MICROSOFT},
    {0},
};
