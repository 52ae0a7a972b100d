#include "support/application.h"

#define BYTES(shape, ...) TYPED(DTYPE_UINT8, shape, __VA_ARGS__)
#define BYTE(value) SCALAR(DTYPE_UINT8, value)

static void quantizing_rounds_to_even_and_saturates(void **state) {
    Scope *scope = *state;
    Tensor x = VECTOR(1, 3, 5, -1000, INFINITY);
    assert_gives(scope, VECTOR(0, 2, 2, 0, 255), "QuantizeLinear", {x, VECTOR(2)});
    assert_gives(scope, VECTOR(1, 3, 3, -128, 127), "QuantizeLinear",
                 {x, VECTOR(2), SCALAR(DTYPE_INT8, 1)});
    assert_refuses(scope, ERROR_UNSUPPORTED, "not supported", "QuantizeLinear", {x, VECTOR(2)},
                   {WITH_INT("output_dtype", 17)});
}

static void parameters_run_along_an_axis_or_in_blocks(void **state) {
    Scope *scope = *state;
    Shape shape = SHAPE(2, 3);
    Tensor x = BYTES(shape, 1, 2, 3, 4, 5, 6);
    assert_gives(scope, FLOATS(shape, 0, 10, 20, 0, 100, 200), "DequantizeLinear",
                 {x, VECTOR(10, 100), LIST(DTYPE_UINT8, 1, 4)}, {WITH_INT("axis", 0)});
    assert_gives(scope, FLOATS(shape, 1, 2, 30, 400, 500, 6000), "DequantizeLinear",
                 {x, FLOATS(SHAPE(2, 2), 1, 10, 100, 1000)}, {WITH_INT("block_size", 2)});
    assert_gives(scope, x, "QuantizeLinear", {FLOATS(shape, 1, 4, 9, 4, 10, 18), VECTOR(1, 2, 3)});
    assert_refuses(scope, ERROR_INVALID, "does not broadcast", "DequantizeLinear",
                   {x, VECTOR(1, 2)});
    assert_refuses(scope, ERROR_INVALID, "need [2,2]", "DequantizeLinear", {x, VECTOR(1, 2)},
                   {WITH_INT("block_size", 2)});
}

// The range of 510 gives a scale of 2, and -10 lies 5 steps below 0.
static void dynamic_quantizing_covers_the_range(void **state) {
    const Tensor *y = APPLY(*state, "DynamicQuantizeLinear", {VECTOR(-10, 4, 500)}, .outputs = 3);
    assert_tensor(y[0], VECTOR(0, 7, 255), 0);
    assert_tensor(y[1], SCALAR(DTYPE_FLOAT32, 2), 0);
    assert_tensor(y[2], BYTE(5), 0);
}

// Less their zero points, a is [2, 4] and b is [1, 0; 3, 2], so the product is [14, 8].
static void products_subtract_zero_points(void **state) {
    Scope *scope = *state;
    Shape row = SHAPE(1, 2);
    Tensor a = BYTES(row, 3, 5);
    Tensor b = BYTES(SHAPE(2, 2), 11, 20, 13, 22);
    Tensor zeros = LIST(DTYPE_UINT8, 10, 20);
    assert_gives(scope, FLOATS(row, 14, 8), "MatMulInteger", {a, b, BYTE(1), zeros});
    assert_gives(scope, FLOATS(row, 14 * 2 * 3 / 4.0 + 7, 8 * 2 * 5 / 4.0 + 7), "QLinearMatMul",
                 {a, VECTOR(2), BYTE(1), b, VECTOR(3, 5), zeros, VECTOR(4), BYTE(7)});
    assert_gives(scope, FLOATS(row, (14 + 1) * 2 * 3 * 0.5, (8 + 2) * 2 * 5 * 0.5), "QGemm",
                 {a, VECTOR(2), BYTE(1), b, VECTOR(3, 5), zeros, LIST(DTYPE_INT32, 1, 2)},
                 {WITH_FLOAT("alpha", 0.5)}, .domain = "com.microsoft");
}

static void quantized_operators_wrap_ordinary_ones(void **state) {
    Scope *scope = *state;
    Tensor x = BYTES(SHAPE(1, 1, 2), 3, 7); // stands for 4 and 12
    assert_gives(scope, FLOATS(SHAPE(1, 1, 2), (4 + 8) / 4.0 + 9, (12 + 8) / 4.0 + 9), "QLinearAdd",
                 {x, VECTOR(2), BYTE(1), BYTE(8), VECTOR(1), NO_INPUT, VECTOR(4), BYTE(9)},
                 .domain = "com.microsoft");
    assert_gives(scope, FLOATS(SHAPE(1, 1, 1), 8 / 4.0 + 9), "QLinearGlobalAveragePool",
                 {x, VECTOR(2), BYTE(1), VECTOR(4), BYTE(9)}, .domain = "com.microsoft");
}

static void an_overflowing_product_saturates_or_wraps(void **state) {
    Tensor zero = SCALAR(DTYPE_INT8, 0);
    Tensor one = VECTOR(1);
    Application product = {"QLinearMatMul", .in = {LIST(DTYPE_INT8, 100), one, zero,
                                                   LIST(DTYPE_INT8, 2), one, zero, one, zero}};
    assert_tensor(application_vary(*state, &product, false, 0), SCALAR(DTYPE_INT8, 127), 0);
    assert_tensor(application_vary(*state, &product, true, 0), SCALAR(DTYPE_INT8, 200 - 256), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(quantizing_rounds_to_even_and_saturates),
        SCOPED_TEST(parameters_run_along_an_axis_or_in_blocks),
        SCOPED_TEST(dynamic_quantizing_covers_the_range),
        SCOPED_TEST(products_subtract_zero_points),
        SCOPED_TEST(quantized_operators_wrap_ordinary_ones),
        SCOPED_TEST(an_overflowing_product_saturates_or_wraps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
