// What onnxruntime's optimiser and quantizers make of several nodes.
#include "graph/ops/arguments.h"
#include "graph/ops/composition.h"
#include "graph/ops/families.h"

#include <inttypes.h>

// `batch` first moves the leading axis next to the last.
static Part matrices_of(Composition *c, size_t position, bool batch, bool transposed) {
    int rank = c->call->in[position]->shape.rank;
    int64_t order[MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        order[axis] = batch && axis < rank - 1 ? (axis + 1) % (rank - 1) : axis;
    if (transposed && rank > 1) {
        order[rank - 1] = order[rank - 2];
        order[rank - 2] = rank - 1;
    }
    return part_transposed(c, part_input(c, position), order);
}

static bool compose_fused_matmul(Composition *c) {
    double alpha = 1;
    bool transposed[2] = {0}, batch[2] = {0};
    if (!READ_OPTIONS(c->call, {"alpha", .real = &alpha}, {"transA", .flag = &transposed[0]},
                      {"transB", .flag = &transposed[1]}, {"transBatchA", .flag = &batch[0]},
                      {"transBatchB", .flag = &batch[1]}))
        return false;
    Part a = matrices_of(c, 0, batch[0], transposed[0]),
         b = matrices_of(c, 1, batch[1], transposed[1]);
    c->results[0] = part_times(c, STEP(c, "MatMul", {a, b}), alpha);
    return true;
}

// The statistics that it may list as outputs are never filled in.
static bool compose_skip_norm(Composition *c, bool centered) {
    double epsilon = 1e-12;
    if (!READ_OPTIONS(c->call, {"epsilon", .real = &epsilon}))
        return false;
    Part sum = part_plus(c, part_input(c, 0), part_input(c, 1));
    c->results[3] = sum = part_plus(c, sum, part_input(c, centered ? 4 : 3));
    c->results[0] = STEP(c, centered ? "LayerNormalization" : "RMSNormalization",
                         {sum, part_input(c, 2), centered ? part_input(c, 3) : 0},
                         {FLOAT_ATTRIBUTE("epsilon", epsilon)});
    return true;
}

static bool compose_skip_layer_norm(Composition *c) {
    return compose_skip_norm(c, true);
}

static bool compose_skip_rms_norm(Composition *c) {
    return compose_skip_norm(c, false);
}

static bool compose_rms_norm(Composition *c) {
    double epsilon = 1e-5;
    int64_t axis = -1;
    if (!READ_OPTIONS(c->call, {"epsilon", .real = &epsilon}, {"axis", .integer = &axis},
                      {.name = "stash_type"}))
        return false;
    c->results[0] = STEP(c, "RMSNormalization", {part_input(c, 0), part_input(c, 1)},
                         {FLOAT_ATTRIBUTE("epsilon", epsilon), INT_ATTRIBUTE("axis", axis)});
    return true;
}

static bool compose_biased_gelu(Composition *c) {
    static const char *const FORMULAS[] = {"none", "tanh"};
    bool fast = text_equal(c->call->op->name, "FastGelu");
    c->results[0] = STEP(c, "Gelu", {part_plus(c, part_input(c, 0), part_input(c, 1))},
                         {{"approximate", ATTRIBUTE_STRING, 1, .strings = &FORMULAS[fast]}});
    return no_options(c->call);
}

static Part dequantized(Composition *c, Part x, Part scale, Part zero, int axis) {
    return STEP(c, "DequantizeLinear", {x, scale, zero}, {INT_ATTRIBUTE("axis", axis)});
}

static bool compose_integer_matmul(Composition *c) {
    Part a = dequantized(c, part_input(c, 0), part_input(c, 2), part_input(c, 4), -2);
    Part b = dequantized(c, part_input(c, 1), part_input(c, 3), part_input(c, 5), -1);
    c->results[0] = part_plus(c, STEP(c, "MatMul", {a, b}), part_input(c, 6));
    return no_options(c->call);
}

static bool compose_dynamic_matmul(Composition *c) {
    Part levels = STEP(c, "DynamicQuantizeLinear", {part_input(c, 0)}, .outputs = 3);
    Part a = dequantized(c, levels, levels + 1, levels + 2, 0);
    Part b = dequantized(c, part_input(c, 1), part_input(c, 2), part_input(c, 3), -1);
    c->results[0] = part_plus(c, STEP(c, "MatMul", {a, b}), part_input(c, 4));
    return no_options(c->call);
}

static bool compose_quantized_where(Composition *c) {
    Part x = dequantized(c, part_input(c, 1), part_input(c, 2), part_input(c, 3), 0);
    Part y = dequantized(c, part_input(c, 4), part_input(c, 5), part_input(c, 6), 0);
    c->results[0] =
        STEP(c, "QuantizeLinear",
             {STEP(c, "Where", {part_input(c, 0), x, y}), part_input(c, 7), part_input(c, 8)});
    return no_options(c->call);
}

// Each column of the weights is cut into blocks, which have a scale and a zero point each.
typedef struct {
    int64_t depth, columns, bits, block_size, blocks;
} Packing;

enum { BYTE_BITS = 8, ARITHMETIC_FLOAT32 = 1 };

// The low bits of a byte come first, and each column starts on a new byte.
static double unpack(const Tensor *bytes, const Packing *packing, int64_t column, int64_t index) {
    int64_t bit = index * packing->bits, row = (int64_t)tensor_count(bytes) / packing->columns;
    int64_t byte = to_int64(tensor_at(bytes, (size_t)(column * row + bit / BYTE_BITS)));
    return (double)(byte >> bit % BYTE_BITS & ((1 << packing->bits) - 1));
}

static bool check_count(OpCall *call, size_t position, int64_t count) {
    const Tensor *input = op_input(call, position);
    return !input || size_merge(&count, shape_count(&input->shape)) ||
           fail(call->scope, ERROR_INVALID,
                "input %zu has shape %s, but must hold %" PRId64 " values", position,
                shape_text(&input->shape).text, count);
}

static bool read_packing(OpCall *call, Packing *packing) {
    const Tensor *zeros = op_input(call, 3);
    int64_t arithmetic = 0;
    *packing = (Packing){.bits = 4};
    if (!READ_OPTIONS(call, {"K", .required = true, .integer = &packing->depth},
                      {"N", .required = true, .integer = &packing->columns},
                      {"block_size", .required = true, .integer = &packing->block_size},
                      {"bits", .integer = &packing->bits},
                      {"accuracy_level", .integer = &arithmetic}))
        return false;
    if (packing->depth < 1 || packing->columns < 1 || packing->block_size < 1 ||
        max_i64(max_i64(packing->depth, packing->columns), packing->block_size) > INT32_MAX)
        return fail(call->scope, ERROR_INVALID, "K, N and block_size must be from 1 to %d",
                    INT32_MAX);
    if (arithmetic > ARITHMETIC_FLOAT32 || op_input(call, 4) || packing->bits < 1 ||
        BYTE_BITS % packing->bits)
        return fail(
            call->scope, ERROR_UNSUPPORTED,
            "only 2, 4 or 8 bits are supported, without g_idx or an accuracy_level above 1");
    packing->blocks = ceil_div(packing->depth, packing->block_size);
    int64_t bytes = ceil_div(packing->blocks * packing->block_size * packing->bits, BYTE_BITS);
    int64_t zero_count = zeros && zeros->type == DTYPE_UINT8
                             ? ceil_div(packing->blocks * packing->bits, BYTE_BITS)
                             : packing->blocks;
    return check_count(call, 1, size_product(packing->columns, bytes)) &&
           check_count(call, 2, size_product(packing->columns, packing->blocks)) &&
           check_count(call, 3, size_product(packing->columns, zero_count));
}

static bool compose_packed_matmul(Composition *c) {
    OpCall *call = c->call;
    const Tensor *zeros = op_input(call, 3);
    Packing packing;
    Part weights = 0;
    if (!read_packing(call, &packing))
        return false;
    double *values =
        part_table(c, call->out->type, SHAPE(packing.depth, packing.columns), &weights);
    for (int64_t i = 0; values && i < packing.depth * packing.columns; i++) {
        int64_t row = i / packing.columns, column = i % packing.columns,
                block = row / packing.block_size;
        size_t at = (size_t)(column * packing.blocks + block);
        double zero = !zeros                       ? 1 << (packing.bits - 1)
                      : zeros->type == DTYPE_UINT8 ? unpack(zeros, &packing, column, block)
                                                   : tensor_at(zeros, at);
        values[i] =
            (unpack(call->in[1], &packing, column, row) - zero) * tensor_at(call->in[2], at);
    }
    c->results[0] = part_plus(c, STEP(c, "MatMul", {part_input(c, 0), weights}), part_input(c, 5));
    return true;
}

static bool compose_channels_moved(Composition *c) {
    int rank = c->call->in[0]->shape.rank;
    int64_t order[MAX_RANK] = {0};
    bool to_end = text_equal(c->call->op->name, "ChannelsLast");
    for (int axis = 1; axis < rank; axis++)
        order[axis] = 1 + (axis + (to_end ? 0 : rank - 3)) % (rank - 1);
    c->results[0] = part_transposed(c, part_input(c, 0), order);
    return no_options(c->call);
}

const Operator FUSED_OPERATORS[] = {
    {"FusedMatMul", MICROSOFT, .required = 2, COMPOSED(compose_fused_matmul, OP_MULTIPLIES)},
    {"SkipLayerNormalization", MICROSOFT, .required = 3, .max_outputs = 4,
     COMPOSED(compose_skip_layer_norm, 0)},
    {"SkipSimplifiedLayerNormalization", MICROSOFT, .required = 3, .max_outputs = 4,
     COMPOSED(compose_skip_rms_norm, 0)},
    {"SimplifiedLayerNormalization", .required = 2, COMPOSED(compose_rms_norm, 0)},
    {"BiasGelu", MICROSOFT, .required = 2, COMPOSED(compose_biased_gelu, 0)},
    {"FastGelu", MICROSOFT, .required = 1, COMPOSED(compose_biased_gelu, 0)},
    {"MatMulIntegerToFloat", MICROSOFT, .required = 4,
     COMPOSED(compose_integer_matmul, OP_MULTIPLIES)},
    {"DynamicQuantizeMatMul", MICROSOFT, .required = 3,
     COMPOSED(compose_dynamic_matmul, OP_MULTIPLIES | OP_QUANTIZES)},
    {"MatMulNBits", MICROSOFT, .required = 3, COMPOSED(compose_packed_matmul, OP_MULTIPLIES)},
    {"QLinearWhere", MICROSOFT, .required = 9, COMPOSED(compose_quantized_where, OP_QUANTIZES)},
    {"ChannelsFirst", OWN_DOMAIN, .required = 1, COMPOSED(compose_channels_moved, OP_EXACT)},
    {"ChannelsLast", OWN_DOMAIN, .required = 1, COMPOSED(compose_channels_moved, OP_EXACT)},
    {0},
};
