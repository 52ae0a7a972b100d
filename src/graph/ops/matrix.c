// Matrix products. The factors stay in their stored types until the fast path packs them.
#include "conv/compute.h"
#include "graph/ops/activation.h"
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/strided.h"
#include "graph/ops/vector.h"

typedef struct {
    int64_t rows, depth, columns;
    Shape a_batch, b_batch, batch;
    bool a_transposed, b_transposed;
    double alpha, beta;
    const Attribute *activation; // FusedGemm
    double parameters[2];
} Product;

static bool match_depth(OpCall *call, Product *product, int64_t b_depth) {
    if (!size_merge(&product->depth, b_depth)) {
        return fail(call->scope, ERROR_INVALID, "shapes %s and %s cannot be multiplied",
                    shape_text(&call->in[0]->shape).text, shape_text(&call->in[1]->shape).text);
    }
    call->terms = (double)max_i64(product->depth, 1);
    return true;
}

static bool multiply(OpCall *call, const Product *product, size_t a_first, size_t b_first,
                     double *y) {
    if (product->depth == 0) {
        values_fill(y, (size_t)(product->rows * product->columns), 0);
        return true;
    }
    Scope scratch = scope_open(call->scope->context);
    bool ok = matrix_multiply(&scratch, product->rows, product->depth, product->columns,
                              (Matrix){call->in[0], a_first, product->a_transposed},
                              (Matrix){call->in[1], b_first, product->b_transposed}, y);
    scope_close(&scratch);
    return ok;
}

static bool read_gemm(OpCall *call, Product *product) {
    const int64_t *a = call->in[0]->shape.dim;
    const int64_t *b = call->in[1]->shape.dim;
    *product = (Product){.alpha = 1, .beta = 1};
    if (!READ_OPTIONS(call, {"alpha", .real = &product->alpha}, {"beta", .real = &product->beta},
                      {"transA", .flag = &product->a_transposed},
                      {"transB", .flag = &product->b_transposed}, {.name = "broadcast"},
                      {"activation", .attribute = &product->activation, .type = ATTRIBUTE_STRING},
                      {"activation_alpha", .real = &product->parameters[0]},
                      {"activation_beta", .real = &product->parameters[1]}) ||
        !input_check_rank(call, 0, 2, 2) || !input_check_rank(call, 1, 2, 2)) {
        return false;
    }
    product->rows = a[product->a_transposed];
    product->depth = a[!product->a_transposed];
    product->columns = b[!product->b_transposed];
    return match_depth(call, product, b[product->b_transposed]);
}

static bool activate(OpCall *call, const Product *product, double *values, size_t count) {
    size_t given = 0;
    if (node_attribute(call->node, "activation_alpha")) {
        given = node_attribute(call->node, "activation_beta") ? 2 : 1;
    }
    return !product->activation || activation_apply(call->scope, product->activation->strings[0],
                                                    product->parameters, given, values, count);
}

static bool infer_gemm(OpCall *call) {
    const Tensor *c = op_input(call, 2);
    Product product;
    if (!read_gemm(call, &product) || !activate(call, &product, NULL, 0)) {
        return false;
    }
    call->out->shape = SHAPE(product.rows, product.columns);
    return !c || broadcast_check(call->scope, &c->shape, &call->out->shape);
}

static void scale_and_add(const void *settings, const Run *in, double *y, size_t count) {
    const Product *product = settings;
    for (int64_t i = 0; i < (int64_t)count; i++) {
        y[i] = product->alpha * in[0].at[i] + product->beta * in[1].at[i * in[1].step];
    }
}

static bool compute_gemm(OpCall *call) {
    Product product;
    if (!read_gemm(call, &product) || !multiply(call, &product, 0, 0, call->y[0])) {
        return false;
    }
    const Tensor *c = product.beta != 0 ? op_input(call, 2) : NULL;
    double zero = 0;
    Walk walk = walk_over(&call->out->shape);
    walk_add(&walk, call->y[0], &call->out->shape);
    walk_add(&walk, c ? call->x[2] : &zero, c ? &c->shape : &(Shape){0});
    walk_apply(call->scope, &walk, scale_and_add, &product, call->y[0]);
    return activate(call, &product, call->y[0], tensor_count(call->out));
}

// A vector is a row on the left and a column on the right.
static bool read_matmul(OpCall *call, Product *product) {
    const Shape *a = &call->in[0]->shape;
    const Shape *b = &call->in[1]->shape;
    if (!no_options(call) || !input_check_rank(call, 0, 1, MAX_RANK) ||
        !input_check_rank(call, 1, 1, MAX_RANK)) {
        return false;
    }
    *product = (Product){.rows = a->rank > 1 ? a->dim[a->rank - 2] : 1,
                         .depth = a->dim[a->rank - 1],
                         .columns = b->rank > 1 ? b->dim[b->rank - 1] : 1,
                         .a_batch = *a,
                         .b_batch = *b};
    product->a_batch.rank = (int)max_i64(a->rank - 2, 0);
    product->b_batch.rank = (int)max_i64(b->rank - 2, 0);
    product->batch = product->a_batch;
    return match_depth(call, product, b->dim[product->b_batch.rank]) &&
           broadcast_with(call->scope, &product->batch, &product->b_batch);
}

static bool infer_matmul(OpCall *call) {
    Shape *out = &call->out->shape;
    Product product;
    if (!read_matmul(call, &product)) {
        return false;
    }
    *out = product.batch;
    if (call->in[0]->shape.rank > 1) {
        out->dim[out->rank++] = product.rows;
    }
    if (call->in[1]->shape.rank > 1) {
        out->dim[out->rank++] = product.columns;
    }
    return true;
}

static bool compute_matmul(OpCall *call) {
    Product product;
    if (!read_matmul(call, &product)) {
        return false;
    }
    if (shape_count(&product.b_batch) == 1) {
        product.rows *= shape_count(&product.batch);
        return multiply(call, &product, 0, 0, call->y[0]);
    }
    // Only the walk's strides are used, which count whole matrices.
    Walk walk = walk_over(&product.batch);
    walk_add(&walk, NULL, &product.a_batch);
    walk_add(&walk, NULL, &product.b_batch);
    int64_t index[MAX_RANK] = {0};
    double *y = call->y[0];
    do {
        int64_t a = 0;
        int64_t b = 0;
        for (int axis = 0; axis < walk.rank; axis++) {
            a += index[axis] * walk.stride[0][axis];
            b += index[axis] * walk.stride[1][axis];
        }
        if (!multiply(call, &product, (size_t)(a * product.rows * product.depth),
                      (size_t)(b * product.depth * product.columns), y)) {
            return false;
        }
        y += product.rows * product.columns;
    } while (index_next(walk.rank, walk.size, index));
    return true;
}

const Operator MATRIX_OPERATORS[] = {
    {"Gemm", .required = 2, .flags = OP_ACCUMULATES | OP_MULTIPLIES,
     .stored_inputs = INPUT(0) | INPUT(1), .infer = infer_gemm, .compute = compute_gemm},
    {"FusedGemm", MICROSOFT, .required = 2,
     .flags = OP_ACCUMULATES | OP_MULTIPLIES | OP_APPROXIMATED,
     .stored_inputs = INPUT(0) | INPUT(1), .infer = infer_gemm, .compute = compute_gemm},
    {"MatMul", .required = 2, .flags = OP_ACCUMULATES | OP_MULTIPLIES,
     .stored_inputs = INPUT(0) | INPUT(1), .infer = infer_matmul, .compute = compute_matmul},
    {0},
};
