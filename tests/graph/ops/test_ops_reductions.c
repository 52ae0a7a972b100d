#include "base/pool.h"
#include "support/application.h"

static void each_reduction_has_its_formula(void **state) {
    const struct {
        const char *op;
        double result;
    } cases[] = {{"ReduceSum", 1},        {"ReduceMean", 0.5},
                 {"ReduceProd", -12},     {"ReduceMax", 4},
                 {"ReduceMin", -3},       {"ReduceL1", 7},
                 {"ReduceL2", 5},         {"ReduceLogSum", 0},
                 {"ReduceSumSquare", 25}, {"ReduceLogSumExp", log(exp(4) + exp(-3))}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_gives(*state, VECTOR(cases[i].result), cases[i].op, {VECTOR(4, -3)});
    }
}

static void reductions_take_any_axes(void **state) {
    Scope *scope = *state;
    Tensor x = counting_tensor(scope, SHAPE(2, 2, 2));
    assert_gives(scope, VECTOR(0 + 1 + 4 + 5, 2 + 3 + 6 + 7), "ReduceSum", {x, INDICES(0, -1)},
                 {WITH_INT("keepdims", 0)});
    assert_gives(scope, FLOATS(SHAPE(2, 1, 2), 1, 2, 5, 6), "ReduceMean", {x},
                 {WITH_INTS("axes", 1)}, .opset = 13);
    assert_gives(scope, x, "ReduceSum", {x}, {WITH_INT("noop_with_empty_axes", 1)});
    assert_gives(scope, FLOATS(SHAPE(2, 2, 1), 1, 3, 5, 7), "GlobalMaxPool", {x});
    assert_gives(scope, VECTOR(-INFINITY), "ReduceMax", {counting_tensor(scope, SHAPE(0))});
    assert_gives(scope, VECTOR(NAN), "ReduceMax", {VECTOR(1, NAN, 2)});
    assert_infers(scope, "[?,8,1,1]", "GlobalAveragePool", {WITHOUT_DATA(-1, 8, -1, -1)});
    assert_refuses(scope, ERROR_INVALID, "axis 3 does not exist", "ReduceSum", {x, INDICES(3)});
}

// Column i of block b holds b * 30 * 1001 + r * 1001 + i, and the rows r have a mean of 14.5.
static void threads_share_strided_lines(void **state) {
    Scope *scope = *state;
    assert_ok(scope, pool_start(scope, 3));
    Tensor means =
        APPLY(scope, "ReduceMean", {counting_tensor(scope, SHAPE(3, 30, 1001)), INDICES(1)})[0];
    for (size_t i = 0; i < 3 * 1001; i++) {
        size_t first = i / 1001 * 30 * 1001 + i % 1001;
        require(tensor_at(&means, i) == (double)first + 14.5 * 1001);
    }
}

static void ties_go_to_the_first_position(void **state) {
    Scope *scope = *state;
    Tensor x = VECTOR(1, 7, 0, 7, 3);
    assert_gives(scope, INDICES(1), "ArgMax", {x});
    assert_gives(scope, INDICES(3), "ArgMax", {x}, {WITH_INT("select_last_index", 1)});
    assert_gives(scope, INDICES(2), "ArgMin", {x});
    assert_gives(scope, VECTOR(0, 1, 0, 0, 0), "Hardmax", {x});
    const Tensor *top = APPLY(scope, "TopK", {x, INDICES(3)}, .outputs = 2);
    assert_tensor(top[0], VECTOR(7, 7, 3), 0);
    assert_tensor(top[1], INDICES(1, 3, 4), 0);
    assert_gives(scope, VECTOR(0, 1), "TopK", {x, INDICES(2)}, {WITH_INT("largest", 0)});
    assert_refuses(scope, ERROR_INVALID, "k is 6", "TopK", {x, INDICES(6)});
}

// The exponentials are in proportion to 1, 2, 3 and 4.
static void softmax_changed_its_axis_in_opset_13(void **state) {
    Scope *scope = *state;
    Shape shape = SHAPE(1, 2, 2);
    Tensor x = FLOATS(shape, 1000, 1000 + log(2), 1000 + log(3), 1000 + log(4));
    assert_gives(scope, FLOATS(shape, 0.1, 0.2, 0.3, 0.4), "Softmax", {x}, .opset = 11);
    assert_gives(scope, FLOATS(shape, 1 / 4.0, 2 / 6.0, 3 / 4.0, 4 / 6.0), "Softmax", {x},
                 {WITH_INT("axis", 1)});
    assert_gives(scope, FLOATS(shape, log(1 / 3.0), log(2 / 3.0), log(3 / 7.0), log(4 / 7.0)),
                 "LogSoftmax", {x});
}

static void lines_are_summed_and_scaled(void **state) {
    Scope *scope = *state;
    assert_gives(scope, VECTOR(2 + 3, 3, 0), "CumSum", {VECTOR(1, 2, 3), INDICES(0)},
                 {WITH_INT("exclusive", 1), WITH_INT("reverse", 1)});
    assert_gives(scope, FLOATS(SHAPE(2, 2), 0.6, -0.8, 0, 0), "LpNormalization",
                 {FLOATS(SHAPE(2, 2), 3, -4, 0, 0)});
}

// (x - mean) / sqrt(variance + 1) * scale + bias
static void batch_normalization_uses_stored_statistics(void **state) {
    Scope *scope = *state;
    Tensor x = FLOATS(SHAPE(1, 2, 2), 1, 5, 2, 8);
    Tensor two = VECTOR(3, 8);
    assert_gives(scope, FLOATS(SHAPE(1, 2, 2), 10, 2 * 2 + 10, 20, 2 * 3 + 20),
                 "BatchNormalization", {x, VECTOR(2, 3), VECTOR(10, 20), VECTOR(1, 2), two},
                 {WITH_FLOAT("epsilon", 1)});
    assert_refuses(scope, ERROR_UNSUPPORTED, "training", "BatchNormalization",
                   {x, two, two, two, two}, .opset = 9, .outputs = 5);
    // In training, the channels (1,5) and (2,8) have the means 3 and 5, and the variances 4 and 9.
    const Tensor *trained = APPLY(
        scope, "BatchNormalization", {x, VECTOR(2, 3), VECTOR(10, 20), VECTOR(1, 2), two},
        {WITH_INT("training_mode", 1), WITH_FLOAT("epsilon", 0), WITH_FLOAT("momentum", 0.75)},
        .outputs = 3);
    assert_tensor(trained[0], FLOATS(SHAPE(1, 2, 2), 10 - 2, 10 + 2, 20 - 3, 20 + 3), 1e-12);
    assert_tensor(trained[1], VECTOR(0.75 * 1 + 0.25 * 3, 0.75 * 2 + 0.25 * 5), 1e-12);
    assert_tensor(trained[2], VECTOR(0.75 * 3 + 0.25 * 4, 0.75 * 8 + 0.25 * 9), 1e-12);
    assert_refuses(scope, ERROR_INVALID, "must be [2]", "BatchNormalization",
                   {x, two, two, VECTOR(1), two});
}

// Each pair normalises to -1 and 1. All four have mean 7 and variance (49 + 1 + 1 + 49) / 4 = 25.
static void rows_are_normalised_by_their_own_statistics(void **state) {
    Scope *scope = *state;
    Shape shape = SHAPE(1, 2, 2);
    Tensor x = FLOATS(shape, 0, 6, 8, 14);
    Tensor scale = VECTOR(5, 10);
    Tensor bias = VECTOR(100, 200);
    Attribute exact = WITH_FLOAT("epsilon", 0);
    assert_gives(scope, FLOATS(shape, 95, 105, 190, 210), "InstanceNormalization", {x, scale, bias},
                 {exact});
    assert_gives(scope, FLOATS(shape, 100 - 7, 100 - 1, 200 + 2, 200 + 14), "GroupNormalization",
                 {x, scale, bias}, {exact, WITH_INT("num_groups", 1)});
    assert_gives(scope, FLOATS(shape, -7, -1, 1, 7), "GroupNormalization",
                 {x, VECTOR(5), VECTOR(0)}, {exact, WITH_INT("num_groups", 1)}, .opset = 18);
    const Tensor *layer =
        APPLY(scope, "LayerNormalization", {x, scale, bias}, {exact}, .outputs = 3);
    assert_tensor(layer[0], FLOATS(shape, 95, 210, 95, 210), 1e-12);
    assert_tensor(layer[1], FLOATS(SHAPE(1, 2, 1), 3, 11), 0);
    assert_tensor(layer[2], FLOATS(SHAPE(1, 2, 1), 1 / 3.0, 1 / 3.0), 1e-12);
    assert_gives(scope, VECTOR(1, 14), "RMSNormalization", {VECTOR(1, 7), scale}, {exact});
    assert_refuses(scope, ERROR_INVALID, "num_groups is 3", "GroupNormalization", {x, scale, bias},
                   {WITH_INT("num_groups", 3)});
}

// A size of 2 covers the channel and the next.
static void lrn_divides_by_neighbouring_squares(void **state) {
    assert_gives(*state, FLOATS(SHAPE(1, 2, 1), 1.0 / (1 + 1 + 4), 2.0 / (1 + 4)), "LRN",
                 {FLOATS(SHAPE(1, 2, 1), 1, 2)},
                 {WITH_INT("size", 2), WITH_FLOAT("alpha", 2), WITH_FLOAT("beta", 1)});
}

// Column j of the first block holds j, j + width and j + 2 width.
static void inner_axes_and_long_lines(void **state) {
    for (int64_t width = 15; width <= 17; width++) {
        Tensor x = counting_tensor(*state, SHAPE(2, 3, width));
        Tensor sums = APPLY(*state, "ReduceSum", {x, INDICES(1)})[0];
        Tensor means = APPLY(*state, "ReduceMean", {x, INDICES(1)})[0];
        Tensor largest = APPLY(*state, "ReduceMax", {x, INDICES(1)})[0];
        for (int64_t i = 0; i < 2 * width; i++) {
            double middle = tensor_at(&x, (size_t)(i + (i < width ? 1 : 3) * width));
            require(tensor_at(&sums, (size_t)i) == 3 * middle &&
                    tensor_at(&means, (size_t)i) == middle);
            require(tensor_at(&largest, (size_t)i) == middle + (double)width);
        }
    }
    for (size_t place = 0; place < 19; place++) {
        Tensor x = counting_tensor(*state, SHAPE(19));
        ((double *)x.data)[place] = 99;
        assert_gives(*state, VECTOR(99), "ReduceMax", {x});
        ((double *)x.data)[place] = NAN;
        assert_gives(*state, VECTOR(NAN), "ReduceMax", {x});
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(each_reduction_has_its_formula),
        SCOPED_TEST(reductions_take_any_axes),
        SCOPED_TEST(threads_share_strided_lines),
        SCOPED_TEST(ties_go_to_the_first_position),
        SCOPED_TEST(softmax_changed_its_axis_in_opset_13),
        SCOPED_TEST(lines_are_summed_and_scaled),
        SCOPED_TEST(batch_normalization_uses_stored_statistics),
        SCOPED_TEST(rows_are_normalised_by_their_own_statistics),
        SCOPED_TEST(lrn_divides_by_neighbouring_squares),
        SCOPED_TEST(inner_axes_and_long_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
