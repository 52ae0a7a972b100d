#include "conv/fast/fast.h"

#include "base/loops.h"
#include "base/pool.h"
#include "conv/definition.h"
#include "conv/fast/execute.h"

#include <math.h>
#include <string.h>

// A smaller layer spends its time on anything but arithmetic, so floats would gain nothing.
static const double FEWEST_FLOAT_PRODUCTS = 1e5;

InstructionSet fastest_instruction_set(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return __builtin_cpu_supports("avx512f") ? ISA_AVX512 : ISA_AVX2;
#endif
    return ISA_BASELINE;
}

static bool execute(Scope *scope, Method method, const Layer *layer) {
    static const Kernels *const KERNELS[][2] = {
        [ISA_BASELINE] = {&kernels_baseline, &kernels_baseline_float},
#ifdef __x86_64__
        [ISA_AVX2] = {&kernels_avx2, &kernels_avx2_float},
        [ISA_AVX512] = {&kernels_avx512, &kernels_avx512_float},
#endif
    };
    bool in_range = false;
    if (method.in_floats && layer_products(layer) >= FEWEST_FLOAT_PRODUCTS &&
        !layer_execute(scope, layer, KERNELS[method.set][1], &in_range))
        return false;
    return in_range || layer_execute(scope, layer, KERNELS[method.set][0], &in_range);
}

static void fill_with_bias(const ConvPlan *plan, const Tensor *b, int64_t plane, double *y) {
    for (int64_t map = 0; map < plan->batch * plan->out_channels; map++) {
        double bias = b && b->data ? tensor_at(b, (size_t)(map % plan->out_channels)) : 0;
        for (int64_t i = 0; i < plane; i++)
            y[map * plane + i] = bias;
    }
}

typedef struct {
    const ConvPlan *plan;
    const Tensor *x, *w, *b;
    double *y;
} Repair;

static bool is_near_edge(const ConvPlan *plan, const int64_t *at) {
    for (int a = 0; a < plan->rank; a++) {
        const ConvAxis *axis = &plan->axis[a];
        int64_t uncropped = at[a + 2] + axis->pad_begin;
        if (uncropped < conv_span(axis) - 1 || uncropped > (axis->in - 1) * axis->stride)
            return true;
    }
    return false;
}

// Looks at the output first if that is smaller.
static bool may_have_spread_nans(const Scope *scope, const ConvPlan *plan, const Tensor *w,
                                 const double *y) {
    Tensor weights = *w, output = tensor_wrap(DTYPE_FLOAT64, conv_output_shape(plan), y);
    weights.shape = conv_weight_shape(plan);
    return !(tensor_count(&output) < tensor_count(&weights) && tensor_is_finite(scope, &output)) &&
           !tensor_is_finite(scope, &weights);
}

// The kernels multiply the zeros around a ConvTranspose's input, which its definition does not.
// Only a non-finite weight can tell, by leaving a NaN near the edge.
static void recompute_nans(void *job, size_t begin, size_t end) {
    const Repair *repair = job;
    Shape shape = conv_output_shape(repair->plan);
    int64_t at[MAX_RANK];
    shape_index(&shape, (int64_t)begin, at);
    for (size_t i = begin; i < end; i++, index_next(shape.rank, shape.dim, at))
        if (isnan(repair->y[i]) && is_near_edge(repair->plan, at))
            repair->y[i] = conv_element(repair->plan, repair->x, repair->w, repair->b, at);
}

bool fast_conv(Scope *scope, Method method, const ConvPlan *plan, const Tensor *x, const Tensor *w,
               const Tensor *b, double *y) {
    int64_t plane = 1;
    bool has_terms = plan->in_channels > 0;
    for (int a = 0; a < plan->rank; a++) {
        plane *= max_i64(0, plan->axis[a].out);
        has_terms &= plan->axis[a].kernel > 0;
    }
    size_t outputs = (size_t)(plan->batch * plan->out_channels * plane);
    if (outputs == 0)
        return true;
    if (!has_terms) {
        fill_with_bias(plan, b, plane, y);
        return true;
    }
    Layer layer;
    layer_from_conv(&layer, plan, x, w, b, y);
    layer.x_factor = method.squaring.first;
    layer.w_factor = method.squaring.second;
    if (layer_skips_outputs(&layer))
        fill_with_bias(plan, b, plane, y);
    if (!execute(scope, method, &layer))
        return false;
    if (plan->transposed && !method.in_floats && may_have_spread_nans(scope, plan, w, y))
        parallel_ranges(scope, outputs, GRAIN, recompute_nans, &(Repair){plan, x, w, b, y});
    return true;
}

bool fast_multiply(Scope *scope, Method method, int64_t rows, int64_t depth, int64_t columns,
                   Matrix a, Matrix b, double *c) {
    if (rows == 0 || columns == 0)
        return true;
    if (depth == 0) {
        memset(c, 0, (size_t)(rows * columns) * sizeof *c);
        return true;
    }
    Layer layer;
    layer_from_matrices(&layer, rows, depth, columns, a, b, method.squaring, c);
    return execute(scope, method, &layer);
}
