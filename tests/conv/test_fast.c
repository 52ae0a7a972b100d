// Holds each instruction set of this machine against the definition.
#include "base/pool.h"
#include "conv/definition.h"
#include "conv/fast/fast.h"
#include "support/testing.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

// Small integers make every sum exact, so no order of additions can excuse a difference.
typedef enum { INTEGERS, NON_FINITE, REALS } Values;

enum { GUARD = 16, THREADS = 3 };
static const double POISON = -12345.678;

static int64_t pick(Random *random, const int64_t *choices, size_t count) {
    return choices[random_between(random, 0, (int64_t)count - 1)];
}

#define PICK(random, ...) \
    pick(random, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

// In a random stored type, and at any alignment as in a mapped file.
static Tensor operand(Scope *scope, Random *random, Shape shape, Values kind) {
    Tensor tensor = tensor_declare(DTYPE_FLOAT32, shape);
    double *values = tensor_alloc(scope, &tensor);
    assert_ok(scope, values);
    size_t count = tensor_count(&tensor);
    for (size_t i = 0; i < count; i++)
        values[i] = kind == REALS ? random_normal(random) : (double)random_between(random, -4, 4);
    const double special[] = {NAN, INFINITY, -INFINITY, INFINITY};
    for (int64_t left = random_between(random, 0, 2); kind == NON_FINITE && count && left; left--)
        values[random_bits(random) % count] = special[random_bits(random) % COUNT_OF(special)];
    tensor.storage = (DType)PICK(random, DTYPE_FLOAT64, DTYPE_FLOAT64, DTYPE_FLOAT64, DTYPE_FLOAT32,
                                 DTYPE_FLOAT32, DTYPE_FLOAT16, DTYPE_BFLOAT16);
    size_t skew = (size_t)PICK(random, 0, 0, 1, 4);
    char *bytes = scope_alloc_raw(scope, count * dtype_size(tensor.storage) + skew, 1);
    assert_ok(scope, bytes);
    dtype_encode(tensor.storage, values, count, bytes + skew);
    tensor.data = bytes + skew;
    return tensor;
}

// With a guard at both ends.
static double *poisoned(Scope *scope, int64_t count) {
    double *values = scope_alloc_raw(scope, (size_t)(count + GUARD + GUARD), sizeof *values);
    assert_ok(scope, values);
    for (int64_t i = 0; i < count + GUARD + GUARD; i++)
        values[i] = POISON;
    return values + GUARD;
}

static void assert_values(const double *actual, const double *expected, int64_t count,
                          double tolerance, uint64_t seed) {
    for (int64_t i = -GUARD; i < count + GUARD; i++) {
        if (actual[i] != expected[i] && !(isnan(actual[i]) && isnan(expected[i])) &&
            !(fabs(actual[i] - expected[i]) <= tolerance)) {
            test_failed(__FILE__, __LINE__,
                        snippet_format("seed %llu: element %lld is %.17g, not %.17g",
                                       (unsigned long long)seed, (long long)i, actual[i],
                                       expected[i])
                            .text);
        }
    }
}

static Tensor squared(Scope *scope, Tensor tensor, double factor) {
    double *values = tensor_detach(scope, &tensor);
    assert_ok(scope, values);
    for (size_t i = 0; i < tensor_count(&tensor); i++)
        values[i] = isfinite(values[i]) ? values[i] * factor * values[i] * factor : 0;
    return tensor;
}

static const Squaring SQUARING = {2, 0.25};

// For small integers.
static void check_squares(Scope *scope, const ConvPlan *plan, Tensor x, Tensor w, uint64_t seed) {
    Shape shape = conv_output_shape(plan);
    int64_t count = shape_count(&shape);
    Tensor x_squared = squared(scope, x, SQUARING.first),
           w_squared = squared(scope, w, SQUARING.second);
    double *expected = poisoned(scope, count);
    assert_ok(scope, conv_compute(scope, plan, &x_squared, &w_squared, NULL, expected));
    for (InstructionSet set = ISA_BASELINE; set <= fastest_instruction_set(); set++) {
        double *y = poisoned(scope, count);
        assert_ok(scope, fast_conv(scope, (Method){set, true, SQUARING}, plan, &x, &w, NULL, y));
        assert_values(y, expected, count, 0, seed);
    }
}

// Every instruction set agrees with the definition, and with itself bit for bit on more threads.
static void check_conv(Scope *threaded, const ConvPlan *plan, Values kind, uint64_t seed) {
    Context alone = context_for_worker(threaded->context);
    alone.max_memory = SIZE_MAX;
    Scope scope = scope_open(&alone);
    Random random = {seed};
    Tensor x = operand(&scope, &random, conv_input_shape(plan), kind);
    Tensor w = operand(&scope, &random, conv_weight_shape(plan), kind);
    Tensor bias = operand(&scope, &random, SHAPE(plan->out_channels), kind);
    const Tensor *b = seed % 4 ? &bias : NULL;
    Shape shape = conv_output_shape(plan);
    int64_t count = shape_count(&shape);
    double *expected = poisoned(&scope, count);
    assert_ok(&scope, conv_definition(&scope, plan, &x, &w, b, expected));
    // n roundings, each of a partial sum that stays far below n + 100 for normal values.
    double terms = (double)conv_terms(plan) + 1;
    double tolerance = kind == REALS ? terms * (terms + 100) * 0x1p-53 : 0;
    for (InstructionSet set = ISA_BASELINE; set <= fastest_instruction_set(); set++) {
        double *y = poisoned(&scope, count);
        double *y_threaded = poisoned(&scope, count);
        assert_ok(&scope, fast_conv(&scope, (Method){.set = set}, plan, &x, &w, b, y));
        assert_values(y, expected, count, tolerance, seed);
        assert_ok(threaded, fast_conv(threaded, (Method){.set = set}, plan, &x, &w, b, y_threaded));
        assert_values(y_threaded, y, count, 0, seed);
        if (kind == NON_FINITE) // an estimate may spread a NaN further
            continue;
        y = poisoned(&scope, count);
        assert_ok(threaded,
                  fast_conv(threaded, (Method){set, .in_floats = true}, plan, &x, &w, b, y));
        assert_values(y, expected, count, tolerance * 0x1p29, seed);
    }
    if (kind != REALS)
        check_squares(&scope, plan, x, w, seed);
    scope_close(&scope);
}

// Pads and output sizes are as free as a wrong reading can make them.
static ConvAxis random_axis(Random *random, bool transposed, int64_t in) {
    ConvAxis axis = {.in = in,
                     .kernel = PICK(random, 1, 1, 2, 3, 3, 4, 5),
                     .stride = PICK(random, 1, 1, 1, 2, 2, 3, 4, 6),
                     .dilation = PICK(random, 1, 1, 1, 2, 3, 4, 9)};
    int64_t span = conv_span(&axis);
    axis.pad_begin = PICK(random, 0, 0, span / 2, span / 2, random_between(random, -4, 12));
    int64_t out = transposed ? (in - 1) * axis.stride + span - 2 * axis.pad_begin
                             : (in + 2 * axis.pad_begin - span) / axis.stride + 1;
    axis.out = max_i64(1, out + PICK(random, 0, 0, 0, random_between(random, -3, 5)));
    return axis;
}

// What the definition has to visit.
static double plan_work(const ConvPlan *plan) {
    int64_t channels = plan->in_channels / plan->groups;
    double work = (double)(plan->batch * plan->out_channels * channels);
    for (int a = 0; a < plan->rank; a++)
        work *= (double)(plan->axis[a].out * plan->axis[a].kernel);
    return work;
}

static ConvPlan random_plan(Random *random, int64_t longest, int64_t widest, double most_work) {
    for (;;) {
        ConvPlan plan = {.transposed = random_bits(random) & 1,
                         .rank = (int)PICK(random, 1, 1, 2, 2, 2, 3, 3, 4, 5),
                         .batch = PICK(random, 1, 1, 2, 3, 9),
                         .groups = PICK(random, 1, 1, 2, 3, 11)};
        plan.in_channels = plan.groups * PICK(random, 1, 2, random_between(random, 1, widest));
        plan.out_channels = plan.groups * PICK(random, 1, 3, random_between(random, 1, widest));
        double inputs = (double)(plan.batch * plan.in_channels);
        for (int a = 0; a < plan.rank; a++) {
            int64_t in =
                PICK(random, random_between(random, 1, 9), random_between(random, 1, longest));
            plan.axis[a] = random_axis(random, plan.transposed, in);
            inputs *= (double)in;
        }
        if (inputs <= most_work / 4 && plan_work(&plan) <= most_work)
            return plan;
    }
}

static void check_random_plans(Scope *scope, uint64_t count, int64_t longest, int64_t widest,
                               double most_work) {
    assert_ok(scope, pool_start(scope, THREADS));
    for (uint64_t seed = 1; seed <= count; seed++) {
        Random random = {seed};
        ConvPlan plan = random_plan(&random, longest, widest, most_work);
        check_conv(scope, &plan, (Values)(seed % 3), seed);
    }
}

static void small_random_plans(void **state) {
    check_random_plans(*state, 3000, 12, 12, 2e4);
}

static void long_random_plans(void **state) {
    check_random_plans(*state, 150, 3000, 4, 6e5);
}

static void wide_random_plans(void **state) {
    check_random_plans(*state, 150, 30, 400, 6e5);
}

// The same sizes on every axis.
static ConvPlan cube(bool transposed, int rank, int64_t channels, int64_t maps, ConvAxis axis) {
    ConvPlan plan = {transposed, rank, 1, channels, maps, 1, {{0}}};
    for (int a = 0; a < rank; a++)
        plan.axis[a] = axis;
    return plan;
}

// in, out, kernel, stride, dilation, begin pad
#define AXIS(...) ((ConvAxis){__VA_ARGS__, 0})

static void every_count_of_rows_and_lanes(void **state) {
    for (int64_t maps = 1; maps <= 17; maps++) {
        for (int64_t size = 1; size <= 130; size++) {
            ConvPlan plan = cube(size % 2, 1, 2, maps, AXIS(size, size, 2, 1, 1, 1));
            check_conv(*state, &plan, INTEGERS, (uint64_t)(maps * 1000 + size));
        }
    }
}

static void layers_of_several_tiles_chunks_and_slices(void **state) {
    assert_ok(*state, pool_start(*state, THREADS));
    const ConvPlan plans[] = {
        cube(false, 2, 200, 9, AXIS(17, 17, 3, 1, 1, 1)),
        cube(false, 2, 700, 20, AXIS(17, 17, 1, 1, 1, 0)),
        cube(false, 2, 180, 280, AXIS(31, 16, 1, 2, 1, 0)),
        cube(true, 2, 330, 10, AXIS(11, 22, 2, 2, 1, 0)),
        cube(true, 2, 3, 2, AXIS(50, 100, 4, 2, 1, 1)),
        cube(false, 3, 2, 9, AXIS(15, 15, 3, 1, 1, 1)),
        cube(false, MAX_SPATIAL, 1, 2, AXIS(2, 2, 2, 1, 1, 1)),
        cube(false, 1, 1, 2, AXIS(60000, 40, 20000, 1000, 1, 0)),
        cube(true, 1, 2, 1, AXIS(3, 1800, 1000, 400, 1, 0)),
    };
    for (size_t i = 0; i < COUNT_OF(plans); i++)
        check_conv(*state, &plans[i], i % 2 ? REALS : INTEGERS, i);
}

static void empty_operands(void **state) {
    for (int transposed = 0; transposed < 2; transposed++) {
        ConvPlan plans[] = {
            cube(transposed, 2, 0, 3, AXIS(4, 4, 3, 1, 1, 1)),
            cube(transposed, 2, 3, 0, AXIS(4, 4, 3, 1, 1, 1)),
            cube(transposed, 2, 2, 3, AXIS(0, 2, 3, 1, 1, 2)),
            cube(transposed, 2, 2, 3, AXIS(4, 0, 3, 1, 1, 0)),
            cube(transposed, 2, 2, 3, AXIS(4, 4, 3, 1, 1, 1)),
        };
        plans[COUNT_OF(plans) - 1].batch = 0;
        for (uint64_t seed = 0; seed < 8 * COUNT_OF(plans); seed++)
            check_conv(*state, &plans[seed / 8], NON_FINITE, seed);
    }
}

static void huge_attributes_need_little_memory(void **state) {
    Scope *scope = *state;
    scope->context->max_memory = 1 << 20;
    const int64_t huge = INT32_MAX;
    const ConvAxis axes[] = {
        AXIS(5, 5, 3, 1, huge, huge), AXIS(5, 3, 3, huge, 1, huge), AXIS(5, 3, 3, huge, huge, huge),
        AXIS(5, 7, 3, 2, 1, -huge),   AXIS(1, 4, 3, 7, huge, huge),
    };
    for (uint64_t seed = 0; seed < 6 * COUNT_OF(axes); seed++) {
        ConvPlan plan = cube(seed % 2, 3, 2, 3, axes[seed / 6]);
        check_conv(scope, &plan, (Values)(seed % 3), seed);
    }
}

static void many_threads_keep_a_memory_limit(void **state) {
    Scope *scope = *state;
    assert_ok(scope, pool_start(scope, 32));
    scope->context->max_memory = 1 << 20; // a few workspaces
    ConvPlan plan = cube(false, 2, 64, 32, AXIS(60, 60, 1, 1, 1, 0));
    check_conv(scope, &plan, INTEGERS, 1);
}

static void an_infinite_weight_meets_only_convs_padding(void **state) {
    Scope *scope = *state;
    Tensor x = FLOATS(SHAPE(1, 1, 2), 1, 2);
    Tensor w = FLOATS(SHAPE(1, 1, 2), INFINITY, 3);
    double y[3];
    ConvPlan plan = cube(false, 1, 1, 1, AXIS(2, 3, 2, 1, 1, 1));
    assert_ok(scope, conv_compute(scope, &plan, &x, &w, NULL, y));
    // 0*inf + 1*3, 1*inf + 2*3, 2*inf + 0*3
    assert_tensor(tensor_wrap(DTYPE_FLOAT32, SHAPE(3), y),
                  FLOATS(SHAPE(3), NAN, INFINITY, INFINITY), 0);
    plan = cube(true, 1, 1, 1, AXIS(2, 3, 2, 1, 1, 0));
    assert_ok(scope, conv_compute(scope, &plan, &x, &w, NULL, y));
    // 1*inf, 2*inf + 1*3, 2*3
    assert_tensor(tensor_wrap(DTYPE_FLOAT32, SHAPE(3), y), FLOATS(SHAPE(3), INFINITY, INFINITY, 6),
                  0);
}

static void check_product(Scope *threaded, int64_t rows, int64_t depth, int64_t columns,
                          uint64_t seed) {
    Context plain = context_for_worker(threaded->context);
    plain.plain = true;
    Scope scope = scope_open(&plain);
    Random random = {seed};
    Values kind = seed % 3 ? INTEGERS : NON_FINITE;
    Tensor left = operand(&scope, &random, SHAPE(rows * depth + 3), kind);
    Tensor right = operand(&scope, &random, SHAPE(depth * columns + 5), kind);
    Matrix a = {&left, 3, seed & 1};
    Matrix b = {&right, 5, seed & 2};
    double *expected = poisoned(&scope, rows * columns);
    assert_ok(&scope, matrix_multiply(&scope, rows, depth, columns, a, b, expected));
    for (InstructionSet set = ISA_BASELINE; set <= fastest_instruction_set(); set++) {
        for (int in_floats = 0; in_floats < 2; in_floats++) {
            double *c = poisoned(&scope, rows * columns);
            assert_ok(threaded, fast_multiply(threaded, (Method){set, .in_floats = in_floats}, rows,
                                              depth, columns, a, b, c));
            assert_values(c, expected, rows * columns, 0, seed);
        }
    }
    double *squares = poisoned(&scope, rows * columns);
    assert_ok(threaded, matrix_squares(threaded, rows, depth, columns, a, b, SQUARING, squares));
    left = squared(&scope, left, SQUARING.first);
    right = squared(&scope, right, SQUARING.second);
    assert_ok(threaded, matrix_multiply(threaded, rows, depth, columns, a, b, expected));
    assert_values(squares, expected, rows * columns, 0, seed);
    scope_close(&scope);
}

static void matrix_products_in_every_orientation(void **state) {
    assert_ok(*state, pool_start(*state, THREADS));
    for (uint64_t seed = 0; seed < 600; seed++) {
        Random random = {seed};
        int64_t sizes[3];
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            sizes[i] =
                PICK(&random, 1, random_between(&random, 0, 9), random_between(&random, 1, 40));
        }
        sizes[seed % 3] *= PICK(&random, 1, 1, 70);
        check_product(*state, sizes[0], sizes[1], sizes[2], seed);
    }
}

// A 1x1 conv from one channel to one map, whose inputs are all `value`; gives the last output.
static double estimate(Scope *scope, DType type, int64_t size, double value, double weight) {
    Tensor x = tensor_declare(type, SHAPE(1, 1, size)),
           w = tensor_wrap(type, SHAPE(1, 1, 1), &weight);
    double *values = tensor_alloc(scope, &x), *y = poisoned(scope, size);
    assert_ok(scope, values);
    for (int64_t i = 0; i < size; i++)
        values[i] = value;
    ConvPlan plan = cube(false, 1, 1, 1, AXIS(size, size, 1, 1, 1, 0));
    assert_ok(scope, conv_estimate(scope, &plan, &x, &w, y));
    return y[size - 1];
}

static void an_estimate_loses_digits_but_no_range(void **state) {
    enum { LARGE = 100000 };
    const double fine = 1 + 0x1p-30;
    assert_true(estimate(*state, DTYPE_FLOAT32, LARGE, fine, 3) == 3);
    assert_true(estimate(*state, DTYPE_FLOAT32, LARGE - 1, fine, 3) == 3 * fine);
    assert_true(estimate(*state, DTYPE_FLOAT64, LARGE, fine, 3) == 3 * fine);
    assert_true(estimate(*state, DTYPE_FLOAT32, LARGE, 0x1p200, 0x1p-100) == 0x1p100);
    assert_true(estimate(*state, DTYPE_FLOAT32, LARGE, 0x1p100, 0x1p100) == 0x1p200);
    assert_true(estimate(*state, DTYPE_FLOAT32, LARGE, 0x1p-200, 0x1p100) == 0x1p-100);
    assert_true(estimate(*state, DTYPE_FLOAT32, LARGE, 0x1p-100, 0x1p-100) == 0x1p-200);
}

static void a_worked_matrix_product(void **state) {
    Scope *scope = *state;
    Tensor a = FLOATS(SHAPE(2, 2), 1, 2, 3, 4);
    Tensor b = FLOATS(SHAPE(3, 2), 5, 6, 7, 8, 9, 10);
    for (int plain = 0; plain < 2; plain++) {
        scope->context->plain = plain;
        double c[6];
        assert_ok(scope, matrix_multiply(scope, 2, 2, 3, (Matrix){&a, 0, false},
                                         (Matrix){&b, 0, true}, c));
        // 1*5 + 2*6, 1*7 + 2*8, 1*9 + 2*10; 3*5 + 4*6, 3*7 + 4*8, 3*9 + 4*10
        assert_tensor(tensor_wrap(DTYPE_FLOAT32, SHAPE(6), c),
                      FLOATS(SHAPE(6), 17, 23, 29, 39, 53, 67), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(small_random_plans),
        SCOPED_TEST(long_random_plans),
        SCOPED_TEST(wide_random_plans),
        SCOPED_TEST(every_count_of_rows_and_lanes),
        SCOPED_TEST(layers_of_several_tiles_chunks_and_slices),
        SCOPED_TEST(empty_operands),
        SCOPED_TEST(huge_attributes_need_little_memory),
        SCOPED_TEST(many_threads_keep_a_memory_limit),
        SCOPED_TEST(an_infinite_weight_meets_only_convs_padding),
        SCOPED_TEST(matrix_products_in_every_orientation),
        SCOPED_TEST(an_estimate_loses_digits_but_no_range),
        SCOPED_TEST(a_worked_matrix_product),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
