// Matrix products. The factors stay in their stored types until the fast path packs them.
#include "graph/ops/matrix.h"

#include "base/pool.h"
#include "graph/ops/activation.h"
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/strided.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

typedef struct {
    int64_t rows, depth, columns;
    Shape a_batch, b_batch, batch;
    bool a_transposed, b_transposed;
    double alpha, beta;
    const Attribute *activation; // FusedGemm
    double parameters[2];
    const Squaring *squaring; // optional: sum the terms' squares instead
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
    Matrix a = {call->in[0], a_first, product->a_transposed};
    Matrix b = {call->in[1], b_first, product->b_transposed};
    int64_t rows = product->rows, depth = product->depth, columns = product->columns;
    return product->squaring
               ? matrix_squares(call->scope, rows, depth, columns, a, b, *product->squaring, y)
               : matrix_multiply(call->scope, rows, depth, columns, a, b, y);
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

static size_t parameters_given(const OpCall *call) {
    if (!node_attribute(call->node, "activation_alpha")) {
        return 0;
    }
    return node_attribute(call->node, "activation_beta") ? 2 : 1;
}

static bool activate(OpCall *call, const Product *product, double *values, size_t count) {
    return !product->activation ||
           activation_apply(call->scope, product->activation->strings[0], product->parameters,
                            parameters_given(call), values, count);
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

static bool sum_gemm(OpCall *call, Product *product, double *y) {
    static const double ZERO = 0;
    if (!read_gemm(call, product) || !multiply(call, product, 0, 0, y)) {
        return false;
    }
    const Tensor *c = product->beta != 0 ? op_input(call, 2) : NULL;
    const double *addend = c ? tensor_values(call->scope, c) : &ZERO;
    if (!addend) {
        return false;
    }
    Walk walk = walk_over(&call->out->shape);
    walk_add(&walk, y, &call->out->shape);
    walk_add(&walk, addend, c ? &c->shape : &(Shape){0});
    walk_apply(call->scope, &walk, scale_and_add, product, y);
    return true;
}

static bool compute_gemm(OpCall *call) {
    Product product;
    return sum_gemm(call, &product, call->y[0]) &&
           activate(call, &product, call->y[0], tensor_count(call->out));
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

// One matrix on the right serves the whole batch at once.
static void join_batch(Product *product) {
    if (shape_count(&product->b_batch) == 1) {
        product->rows *= shape_count(&product->batch);
        product->batch = product->a_batch = product->b_batch = (Shape){0};
    }
}

// Where the two factors of the batch's n-th product start.
static void locate_factors(const Product *product, int64_t n, size_t *firsts) {
    const Shape *batches[] = {&product->a_batch, &product->b_batch};
    int64_t strides[] = {product->rows * product->depth, product->depth * product->columns};
    firsts[0] = firsts[1] = 0;
    for (int back = 1; back <= product->batch.rank; back++) {
        int64_t size = product->batch.dim[product->batch.rank - back];
        for (size_t i = 0; i < 2; i++)
            if (back <= batches[i]->rank && batches[i]->dim[batches[i]->rank - back] > 1) {
                firsts[i] += (size_t)(n % size * strides[i]);
                strides[i] *= size;
            }
        n /= size;
    }
}

typedef struct {
    const Product *product;
    const double *a, *b;
    double *y;
} SmallProducts;

static void multiply_small(void *argument, size_t begin, size_t end) {
    const SmallProducts *job = argument;
    int64_t rows = job->product->rows, depth = job->product->depth, columns = job->product->columns;
    for (int64_t n = (int64_t)begin; n < (int64_t)end; n++) {
        size_t firsts[2];
        locate_factors(job->product, n, firsts);
        const double *a = job->a + firsts[0], *b = job->b + firsts[1];
        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = 0; column < columns; column++) {
                double sum = 0;
                for (int64_t i = 0; i < depth; i++)
                    sum += a[row * depth + i] * b[i * columns + column];
                job->y[(n * rows + row) * columns + column] = sum;
            }
    }
}

static bool multiply_batch(OpCall *call, Product *product, double *y) {
    enum { MOST_SMALL_TERMS = 512 }; // these take as long as setting up the fast path
    bool ok = true;
    join_batch(product);
    int64_t terms = size_product(product->rows * product->columns, product->depth);
    SmallProducts small = {product, tensor_doubles(call->in[0]), tensor_doubles(call->in[1]), y};
    if (terms <= MOST_SMALL_TERMS && small.a && small.b && !product->squaring) {
        parallel_ranges(call->scope, (size_t)shape_count(&product->batch),
                        GRAIN / (size_t)(terms + 1), multiply_small, &small);
        return true;
    }
    for (int64_t n = 0; ok && n < shape_count(&product->batch); n++) {
        size_t firsts[2];
        locate_factors(product, n, firsts);
        ok =
            multiply(call, product, firsts[0], firsts[1], y + n * product->rows * product->columns);
    }
    return ok;
}

static bool compute_matmul(OpCall *call) {
    Product product;
    return read_matmul(call, &product) && multiply_batch(call, &product, call->y[0]);
}

bool product_squares(OpCall *call, Squaring squaring, double *y) {
    Product product;
    if (!(call->op->infer == infer_matmul ? read_matmul : read_gemm)(call, &product)) {
        return false;
    }
    product.squaring = &squaring;
    return multiply_batch(call, &product, y);
}

// dA = dY B' and dB = A' dY, or their transposes for a factor that is stored so.
static bool step_factor(const OpCall *call, const Product *product, size_t factor, Matrix dy,
                        size_t other_first, double *part) {
    bool transposed = factor ? product->b_transposed : product->a_transposed;
    bool other_transposed = factor ? product->a_transposed : product->b_transposed;
    Matrix other = {call->in[!factor], other_first, other_transposed == transposed};
    int64_t kept = factor ? product->columns : product->rows;
    int64_t summed = factor ? product->rows : product->columns;
    dy.transposed = transposed;
    Scope scratch = scope_open(call->scope->context);
    bool ok = (factor != 0) == transposed
                  ? matrix_estimate(&scratch, kept, summed, product->depth, dy, other, part)
                  : matrix_estimate(&scratch, product->depth, summed, kept, other, dy, part);
    scope_close(&scratch);
    return ok;
}

static bool step_product(BackCall *back, const Product *product, size_t factor) {
    const OpCall *call = &back->call;
    Tensor dy = tensor_wrap(DTYPE_FLOAT64, call->out->shape, back->dy[0]);
    size_t size = (size_t)(product->depth * (factor ? product->columns : product->rows));
    int64_t count = shape_count(&product->batch);
    bool shared = size * (size_t)count > tensor_count(call->in[factor]);
    double *dx = (shared ? scope_alloc : scope_alloc_raw)(
        call->scope, tensor_count(call->in[factor]), sizeof *dx);
    double *part = scope_alloc_raw(call->scope, shared ? size : 0, sizeof *part);
    bool ok = dx && part;
    for (int64_t n = 0; ok && n < count; n++) {
        size_t firsts[2];
        locate_factors(product, n, firsts);
        Matrix of_n = {&dy, (size_t)(n * product->rows * product->columns), false};
        ok = step_factor(call, product, factor, of_n, firsts[!factor],
                         shared ? part : dx + firsts[factor]);
        if (ok && shared) {
            add_values(call->scope, dx + firsts[factor], part, size);
        }
    }
    back->dx[factor] = dx;
    return ok;
}

static bool step_matmul(BackCall *back) {
    Product product;
    if (!read_matmul(&back->call, &product)) {
        return false;
    }
    join_batch(&product);
    return (!back->wanted[0] || step_product(back, &product, 0)) &&
           (!back->wanted[1] || step_product(back, &product, 1));
}

static bool keep_gemm_slopes(OpCall *call, Scope *tape, const void **kept) {
    Product product;
    double *sums = tensor_alloc(call->scope, call->out);
    if (!sums || !sum_gemm(call, &product, sums)) {
        return false;
    }
    *kept = !product.activation
                ? NULL
                : activation_slopes(tape, product.activation->strings[0], product.parameters,
                                    parameters_given(call), sums, tensor_count(call->out));
    return true;
}

static bool step_gemm(BackCall *back) {
    OpCall *call = &back->call;
    Product product;
    if (!read_gemm(call, &product)) {
        return false;
    }
    if (back->kept) {
        slopes_apply(call->scope, back->kept, back->dy[0], tensor_count(call->out));
    }
    for (size_t i = 0; i < call->input_count && i < 3; i++) {
        if (!back->wanted[i]) {
            continue;
        }
        if (i == 2) {
            back->dx[i] =
                sum_to_shape(call->scope, back->dy[0], &call->out->shape, &call->in[i]->shape);
        }
        if (i == 2 ? !back->dx[i] : !step_product(back, &product, i)) {
            return false;
        }
        scale_values(back->dx[i], tensor_count(call->in[i]), i == 2 ? product.beta : product.alpha);
    }
    return true;
}

static const Backward BACKWARD_MATMUL = {{INPUT(1), INPUT(0)}, .step = step_matmul};
static const Backward BACKWARD_GEMM = {{INPUT(1), INPUT(0)}, .step = step_gemm};
static const Backward BACKWARD_FUSED_GEMM = {
    {INPUT(1), INPUT(0)}, .keep = keep_gemm_slopes, .step = step_gemm};

const Operator MATRIX_OPERATORS[] = {
    {"Gemm", .required = 2, .flags = OP_ACCUMULATES | OP_MULTIPLIES,
     .stored_inputs = INPUT(0) | INPUT(1), .infer = infer_gemm, .compute = compute_gemm,
     .backward = &BACKWARD_GEMM},
    {"FusedGemm", MICROSOFT, .required = 2,
     .flags = OP_ACCUMULATES | OP_MULTIPLIES | OP_APPROXIMATED,
     .stored_inputs = INPUT(0) | INPUT(1), .infer = infer_gemm, .compute = compute_gemm,
     .backward = &BACKWARD_FUSED_GEMM},
    {"MatMul", .required = 2, .flags = OP_ACCUMULATES | OP_MULTIPLIES,
     .stored_inputs = INPUT(0) | INPUT(1), .infer = infer_matmul, .compute = compute_matmul,
     .backward = &BACKWARD_MATMUL},
    {0},
};
