// Times the operator alone, or the processor's float64 peak, for scripts/bench.
//   time_conv peak
//     prints GFLOP/s
//   time_conv SECONDS TYPE OP BATCH CHANNELS MAPS GROUPS KERNEL STRIDE DILATION PAD SIZE...
//     prints the seconds of the fastest call; TYPE is how the weights are stored
#include "base/pool.h"
#include "base/random.h"
#include "conv/fast/fast.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHAINS = 12, ROUNDS = 200000, PEAK_TASKS = 8, PEAK_REPEATS = 40 };
enum { SECONDS = 1, TYPE, OP, BATCH, CHANNELS, MAPS, GROUPS, KERNEL, STRIDE, DILATION, PAD, SIZES };

typedef struct {
    ParallelTask *run;
    int lanes;
} PeakLoop;

#define UNROLLED _Pragma("GCC unroll 12")

// Independent chains of multiply-adds on registers: nothing but the arithmetic units limits it.
#define DEFINE_PEAK_LOOP(name, lanes, attributes)                                \
    attributes static void run_##name(void *results, size_t index, int worker) { \
        typedef double Vector __attribute__((vector_size(8 * (lanes))));         \
        Vector factor = (Vector){0} + 1 / (2.0 + worker), chain[CHAINS];         \
        for (int i = 0; i < CHAINS; i++)                                         \
            chain[i] = factor * (double)i;                                       \
        for (int round = 0; round < ROUNDS; round++) {                           \
            UNROLLED for (int i = 0; i < CHAINS; i++) {                          \
                chain[i] = chain[i] * factor + factor;                           \
            }                                                                    \
        }                                                                        \
        for (int i = 1; i < CHAINS; i++)                                         \
            chain[0] += chain[i];                                                \
        for (int lane = 0; lane < (lanes); lane++)                               \
            ((double *)results)[index] += chain[0][lane];                        \
    }                                                                            \
    static const PeakLoop name = {run_##name, lanes}

DEFINE_PEAK_LOOP(baseline, 2, );
#ifdef __x86_64__
DEFINE_PEAK_LOOP(avx2, 4, __attribute__((target("avx2,fma"))));
DEFINE_PEAK_LOOP(avx512, 8, __attribute__((target("avx512f"))));
#endif

static double peak_gflops(Scope *scope) {
    static const PeakLoop *const LOOPS[] = {
        [ISA_BASELINE] = &baseline,
#ifdef __x86_64__
        [ISA_AVX2] = &avx2,
        [ISA_AVX512] = &avx512,
#endif
    };
    const PeakLoop *loop = LOOPS[fastest_instruction_set()];
    double results[MAX_THREADS * PEAK_TASKS] = {0}, best = INFINITY;
    size_t tasks = (size_t)parallel_width(scope) * PEAK_TASKS;
    for (int repeat = 0; repeat < PEAK_REPEATS; repeat++) {
        double start = clock_seconds();
        parallel_for(scope, tasks, loop->run, results);
        best = fmin(best, clock_seconds() - start);
    }
    return 2.0 * loop->lanes * CHAINS * ROUNDS * (double)tasks / best / 1e9;
}

static bool make_operand(Scope *scope, DType storage, Shape shape, Tensor *tensor) {
    *tensor = tensor_declare(storage, shape);
    size_t count = tensor_count(tensor), size = dtype_size(storage);
    char *bytes = scope_alloc_raw(scope, count, size);
    Random random = {count};
    for (size_t i = 0; bytes && i < count; i++)
        dtype_encode(storage, &(double){random_unit(&random) - 0.5}, 1, bytes + i * size);
    tensor->data = bytes;
    tensor->storage = storage;
    return bytes != NULL;
}

static ConvPlan plan_from(int count, char **words) {
    int64_t given[SIZES + MAX_SPATIAL] = {0};
    for (int i = BATCH; i < count; i++)
        given[i] = strtoll(words[i], NULL, 10);
    ConvPlan plan = {.transposed = text_equal(words[OP], "ConvTranspose"),
                     .rank = count - SIZES,
                     .batch = given[BATCH],
                     .in_channels = given[CHANNELS],
                     .out_channels = given[MAPS],
                     .groups = given[GROUPS]};
    for (int a = 0; a < plan.rank; a++) {
        plan.axis[a] = (ConvAxis){.in = given[SIZES + a],
                                  .kernel = given[KERNEL],
                                  .stride = given[STRIDE],
                                  .dilation = given[DILATION]};
        conv_set_pads(&plan, a, given[PAD], given[PAD]);
    }
    return plan;
}

// As in a framework, each call allocates its output.
static bool time_conv(Scope *scope, int count, char **words, double *best) {
    ConvPlan plan = plan_from(count, words);
    Tensor x, w, b, y = tensor_declare(DTYPE_FLOAT64, conv_output_shape(&plan));
    if (!make_operand(scope, DTYPE_FLOAT64, conv_input_shape(&plan), &x) ||
        !make_operand(scope, dtype_from_name(words[TYPE]), conv_weight_shape(&plan), &w) ||
        !make_operand(scope, DTYPE_FLOAT64, SHAPE(plan.out_channels), &b))
        return false;
    *best = INFINITY;
    double end = clock_seconds() + strtod(words[SECONDS], NULL);
    for (int call = 0; call < 3 || clock_seconds() < end; call++) {
        double start = clock_seconds();
        double *values = tensor_alloc(scope, &y);
        if (!values || !conv_compute(scope, &plan, &x, &w, &b, values))
            return false;
        scope_free(values);
        *best = fmin(*best, clock_seconds() - start);
    }
    return true;
}

static bool measure(Scope *scope, int count, char **words, double *result) {
    if (count == 2 && text_equal(words[1], "peak")) {
        *result = peak_gflops(scope);
        return true;
    }
    if (count <= SIZES || count > SIZES + MAX_SPATIAL)
        return fail(scope, ERROR_INPUT, "wrong arguments; see the top of time_conv.c");
    return time_conv(scope, count, words, result);
}

int main(int count, char **words) {
    keep_freed_memory(true);
    Context context = context_default();
    Scope scope = scope_open(&context);
    double result = 0;
    bool ok = pool_start(&scope, 0) && measure(&scope, count, words, &result);
    if (ok)
        printf("%.6g\n", result);
    else
        fprintf(stderr, "time_conv: %s\n", context.error.message);
    scope_close(&scope);
    return !ok;
}
