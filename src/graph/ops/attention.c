// Attention and RotaryEmbedding.
#include "graph/ops/arguments.h"
#include "graph/ops/composition.h"
#include "graph/ops/families.h"
#include "graph/ops/vector.h"

#include <inttypes.h>

static const int64_t SWAP_HEADS[] = {0, 2, 1, 3};

// As [batch, heads, length, size], from that or from [batch, length, heads * size].
static Part split_heads(Composition *c, Part x, int64_t heads) {
    Shape shape = part_shape(c, x);
    if (shape.rank != 3)
        return x;
    int64_t size = shape.dim[2] == UNKNOWN ? UNKNOWN : shape.dim[2] / heads;
    return part_transposed(c, part_view(c, x, SHAPE(shape.dim[0], shape.dim[1], heads, size)),
                           SWAP_HEADS);
}

static Part join_heads(Composition *c, Part x) {
    Shape shape = part_shape(c, x);
    return part_view(c, part_transposed(c, x, SWAP_HEADS),
                     SHAPE(shape.dim[0], shape.dim[2], size_product(shape.dim[1], shape.dim[3])));
}

static bool check_heads(OpCall *call, const char *name, int64_t heads) {
    return call->in[0]->shape.rank == 4 || (heads >= 1 && heads <= MAX_ELEMENTS) ||
           fail(call->scope, ERROR_INVALID, "%s is %" PRId64 ", but an input of rank 3 needs it",
                name, heads);
}

enum { MASK = 3, PAST_KEY, PAST_VALUE, KEY_COUNTS };
enum { SHOW_PRODUCT, SHOW_MASKED, SHOW_CAPPED, SHOW_WEIGHTS, SHOWN_COUNT };

typedef struct {
    int64_t query_heads, key_heads, shown;
    DType softmax_type;
    double scale, cap;
    bool causal;
} Attention;

static bool read_attention(OpCall *call, Attention *attention) {
    int rank = call->in[0]->shape.rank;
    *attention = (Attention){.scale = NAN};
    if (!READ_OPTIONS(call, {"q_num_heads", .integer = &attention->query_heads},
                      {"kv_num_heads", .integer = &attention->key_heads},
                      {"qk_matmul_output_mode", .integer = &attention->shown},
                      {"softmax_precision", .dtype = &attention->softmax_type},
                      {"scale", .real = &attention->scale}, {"softcap", .real = &attention->cap},
                      {"is_causal", .flag = &attention->causal}))
        return false;
    if (attention->shown < 0 || attention->shown >= SHOWN_COUNT)
        return fail(call->scope, ERROR_INVALID, "qk_matmul_output_mode must be from 0 to 3");
    if (dtype_roundoff(attention->softmax_type) > dtype_roundoff(call->out->type))
        return fail(call->scope, ERROR_UNSUPPORTED,
                    "a softmax_precision narrower than the inputs is not supported");
    return input_check_rank(call, 0, 3, 4) && input_check_rank(call, 1, rank, rank) &&
           input_check_rank(call, 2, rank, rank) && input_check_rank(call, MASK, 1, 4) &&
           input_check_shape(call, KEY_COUNTS, SHAPE(call->in[0]->shape.dim[0])) &&
           check_heads(call, "q_num_heads", attention->query_heads) &&
           check_heads(call, "kv_num_heads", attention->key_heads);
}

// A mask of booleans says what is kept, and a short one leaves out the last keys.
static Part given_bias(Composition *c, DType type, int64_t keys) {
    Part mask = part_input(c, MASK), rest = 0;
    if (!mask)
        return 0;
    if (c->parts[mask].type == DTYPE_BOOL) {
        Part kept = part_scalar(c, type, 0), dropped = part_scalar(c, type, -INFINITY);
        mask = STEP(c, "Where", {mask, kept, dropped});
    }
    Shape shape = part_shape(c, mask);
    int64_t *length = &shape.dim[max_i64(shape.rank - 1, 0)];
    if (*length == UNKNOWN || *length >= keys)
        return mask;
    *length = keys - *length;
    double *values = part_table(c, type, shape, &rest);
    if (values)
        values_fill(values, (size_t)shape_count(&shape), -INFINITY);
    return STEP(c, "Concat", {mask, rest}, {INT_ATTRIBUTE("axis", -1)});
}

// Drops the keys that lie in a query's future, or past its sequence's count.
static Part position_bias(Composition *c, const Attention *attention, Shape scores) {
    const Tensor *counts = op_input(c->call, KEY_COUNTS), *past = op_input(c->call, PAST_KEY);
    Part bias = 0;
    // onnxruntime takes a lone query to be the last one, which sees every key.
    bool causal = attention->causal &&
                  !(scores.dim[2] == 1 && takes_other_reading(c->call, DISPUTE_LONE_QUERY));
    if (!counts && !causal)
        return 0;
    Shape shape = SHAPE(counts ? scores.dim[0] : 1, 1, scores.dim[2], scores.dim[3]);
    double *values = part_table(c, c->call->in[0]->type, shape, &bias);
    for (int64_t row = 0; values && row < shape.dim[0] * shape.dim[2]; row++) {
        int64_t seen =
            counts ? to_int64(tensor_at(counts, (size_t)(row / shape.dim[2]))) : INT64_MAX;
        if (causal)
            seen = min_i64(seen, (past ? past->shape.dim[2] : 0) + row % shape.dim[2] + 1);
        for (int64_t key = 0; key < shape.dim[3]; key++)
            *values++ = key < seen ? 0 : -INFINITY;
    }
    return bias;
}

static Part capped(Composition *c, Part x, double cap) {
    return cap > 0 ? part_times(c, STEP(c, "Tanh", {part_times(c, x, 1 / cap)}), cap) : x;
}

// Several heads of `x` in a row share one of `factor`.
static Part product_by_head(Composition *c, Part x, Part factor) {
    Shape left = part_shape(c, x), right = part_shape(c, factor);
    int64_t heads = right.dim[1];
    int64_t sharing = left.dim[1] == UNKNOWN || heads < 1 ? UNKNOWN : left.dim[1] / heads;
    Part rows =
        part_view(c, x, SHAPE(left.dim[0], heads, size_product(sharing, left.dim[2]), left.dim[3]));
    return part_view(c, STEP(c, "MatMul", {rows, factor}),
                     SHAPE(left.dim[0], left.dim[1], left.dim[2], right.dim[3]));
}

static Part with_past(Composition *c, size_t position, Part present) {
    Part past = part_input(c, position);
    return past ? STEP(c, "Concat", {past, present}, {INT_ATTRIBUTE("axis", 2)}) : present;
}

static bool some_query_has_no_key(const Composition *c, Part scores) {
    const Tensor *tensor = &c->parts[scores];
    size_t keys = (size_t)tensor->shape.dim[3],
           count = c->with_data && !c->failed ? tensor_count(tensor) : 0;
    for (size_t first = 0; first < count; first += keys)
        if (values_largest(tensor_doubles(tensor) + first, keys) <= dtype_lowest(tensor->type))
            return true;
    return false;
}

// A query whose keys are all dropped gets zeros in PyTorch and NaN by ONNX's formula. onnxruntime
// gives the type's lowest score to the keys that a position or a boolean drops, so they count.
static Part masked_weights(Composition *c, Part scores, Part by_position) {
    if (!some_query_has_no_key(c, scores) || takes_other_reading(c->call, DISPUTE_NO_KEY_IS_NAN))
        return STEP(c, "Softmax", {scores});
    const Tensor *mask = op_input(c->call, MASK);
    DType type = c->parts[scores].type;
    Part lowest = part_scalar(c, type, dtype_lowest(type)), zero = part_scalar(c, type, 0);
    Part dropped = part_scalar(c, type, -INFINITY);
    bool averages = takes_other_reading(c->call, DISPUTE_NO_KEY_AVERAGES);
    if (averages && by_position && mask && mask->type != DTYPE_BOOL)
        lowest = STEP(c, "Where", {STEP(c, "Equal", {by_position, dropped}), lowest, dropped});
    Part weights = STEP(c, "Softmax", {STEP(c, "Max", {scores, lowest})});
    return averages ? weights
                    : STEP(c, "Where", {STEP(c, "Equal", {scores, dropped}), zero, weights});
}

static bool compose_attention(Composition *c) {
    OpCall *call = c->call;
    Attention attention;
    if (!read_attention(call, &attention))
        return false;
    Part query = split_heads(c, part_input(c, 0), attention.query_heads);
    Part key = with_past(c, PAST_KEY, split_heads(c, part_input(c, 1), attention.key_heads));
    Part value = with_past(c, PAST_VALUE, split_heads(c, part_input(c, 2), attention.key_heads));
    double size = (double)part_shape(c, query).dim[3];
    query = part_times(c, query, isnan(attention.scale) ? 1 / sqrt(size) : attention.scale);
    Part stages[SHOWN_COUNT];
    Part scores = stages[SHOW_PRODUCT] =
        product_by_head(c, query, part_transposed(c, key, (int64_t[]){0, 1, 3, 2}));
    Shape shape = part_shape(c, scores);
    Part given = given_bias(c, call->in[0]->type, shape.dim[3]);
    Part by_position = position_bias(c, &attention, shape);
    bool caps_first = attention.cap > 0 && (given || by_position) &&
                      takes_other_reading(call, DISPUTE_CAP_BEFORE_MASK);
    scores = caps_first ? capped(c, scores, attention.cap) : scores;
    scores = stages[SHOW_MASKED] = part_plus(c, part_plus(c, scores, given), by_position);
    scores = stages[SHOW_CAPPED] = caps_first ? scores : capped(c, scores, attention.cap);
    scores = part_view(c, scores, shape);
    stages[SHOW_WEIGHTS] = given || by_position ? masked_weights(c, scores, by_position)
                                                : STEP(c, "Softmax", {scores});
    Part y = product_by_head(c, stages[SHOW_WEIGHTS], value);
    c->results[0] = call->in[0]->shape.rank == 3 ? join_heads(c, y) : y;
    c->results[1] = key;
    c->results[2] = value;
    c->results[3] = stages[attention.shown];
    return true;
}

// A table of cosines or sines, as [batch, 1, length, pairs].
static Part angles_of(Composition *c, size_t position, int64_t pairs) {
    Part table = part_input(c, position), places = part_input(c, 3);
    table = places ? STEP(c, "Gather", {table, places}) : table;
    Shape shape = part_shape(c, table);
    return part_view(c, table, SHAPE(shape.dim[0], 1, shape.dim[1], pairs));
}

// Each pair of values, neighbours or one from each half, is turned by its angle.
static bool compose_rotary(Composition *c) {
    OpCall *call = c->call;
    int64_t heads = 0, turned = 0;
    bool interleaved = false;
    int table_rank = op_input(call, 3) ? 2 : 3;
    if (!READ_OPTIONS(call, {"num_heads", .integer = &heads}, {"interleaved", .flag = &interleaved},
                      {"rotary_embedding_dim", .integer = &turned}) ||
        !input_check_rank(call, 0, 3, 4) || !input_check_rank(call, 1, table_rank, table_rank) ||
        !input_check_shape(call, 2, call->in[1]->shape) || !input_check_rank(call, 3, 2, 2) ||
        !check_heads(call, "num_heads", heads))
        return false;
    Part x = split_heads(c, part_input(c, 0), heads);
    Shape shape = part_shape(c, x);
    int64_t size = shape.dim[3], step = interleaved ? 2 : 1;
    c->results[0] = part_input(c, 0);
    if (size == UNKNOWN || c->failed)
        return true;
    turned = turned ? turned : size;
    if (turned < 0 || turned > size || turned % 2)
        return fail(call->scope, ERROR_INVALID,
                    "%" PRId64 " of a head's %" PRId64 " values cannot be turned in pairs", turned,
                    size);
    int64_t pairs = turned / 2, second = interleaved ? 1 : pairs;
    Part cosine = angles_of(c, 1, pairs), sine = angles_of(c, 2, pairs);
    Part a = part_slice(c, x, 3, 0, pairs * step, step),
         b = part_slice(c, x, 3, second, turned, step);
    Part real = STEP(c, "Sub", {STEP(c, "Mul", {a, cosine}), STEP(c, "Mul", {b, sine})});
    Part imaginary = STEP(c, "Add", {STEP(c, "Mul", {a, sine}), STEP(c, "Mul", {b, cosine})});
    Shape half = SHAPE(shape.dim[0], shape.dim[1], shape.dim[2], pairs, 1);
    Part joined = STEP(c, "Concat", {part_view(c, real, half), part_view(c, imaginary, half)},
                       {INT_ATTRIBUTE("axis", interleaved ? 4 : 3)});
    shape.dim[3] = turned;
    Part y = STEP(c, "Concat", {part_view(c, joined, shape), part_slice(c, x, 3, turned, size, 1)},
                  {INT_ATTRIBUTE("axis", 3)});
    c->results[0] = call->in[0]->shape.rank == 3 ? join_heads(c, y) : y;
    return true;
}

const Operator ATTENTION_OPERATORS[] = {
    {"Attention", .required = 3, .max_outputs = 4, COMPOSED(compose_attention, OP_MULTIPLIES)},
    {"RotaryEmbedding", .required = 3, COMPOSED(compose_rotary, 0)},
    {0},
};
