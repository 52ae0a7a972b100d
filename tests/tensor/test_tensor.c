#include "support/testing.h"

#include <math.h>

// IEEE 754's formula, apart from the bit tricks under test.
static double float16_value(unsigned bits) {
    int exponent = (int)(bits >> 10 & 31);
    double fraction = bits & 1023;
    double magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                       : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                      : ldexp(fraction, -24);
    return bits >> 15 ? -magnitude : magnitude;
}

static void every_float16_decodes_and_encodes(void **state) {
    (void)state;
    for (unsigned bits = 0; bits <= UINT16_MAX; bits++) {
        uint16_t packed = (uint16_t)bits, again = 0;
        double value = 0;
        dtype_decode(DTYPE_FLOAT16, &packed, 1, &value);
        dtype_encode(DTYPE_FLOAT16, &value, 1, &again);
        require(isnan(float16_value(bits)) ? isnan(value) && isnan(float16_value(again))
                                           : value == float16_value(bits) && again == packed);
    }
}

static void rounding_goes_to_nearest_even(void **state) {
    (void)state;
    require(dtype_round(DTYPE_FLOAT16, 2049) == 2048); // the step is 2 here
    require(dtype_round(DTYPE_FLOAT16, 2051) == 2052);
    require(dtype_round(DTYPE_FLOAT16, 65519) == 65504); // the next step would be 65536
    require(dtype_round(DTYPE_FLOAT16, 65520) == INFINITY);
    require(dtype_round(DTYPE_FLOAT16, 0x1.8p-24) == 0x1p-23);
    require(dtype_round(DTYPE_BFLOAT16, 257) == 256 && dtype_round(DTYPE_BFLOAT16, 259) == 260);
    Random random = {1};
    for (int i = 0; i < 10000; i++) {
        double value = ldexp(random_normal(&random), (int)random_between(&random, -155, 120));
        require(dtype_round(DTYPE_FLOAT32, value) == (float)value);
    }
}

static void integers_truncate_and_wrap(void **state) {
    (void)state;
    require(dtype_round(DTYPE_INT8, -2.9) == -2);
    require(dtype_round(DTYPE_INT8, 200) == 200 - 256);
    require(dtype_round(DTYPE_UINT8, -1) == 255);
    require(dtype_round(DTYPE_BOOL, -0.5) == 1);
    require(to_int64(0x1p63) == INT64_MAX && to_int64(-1e300) == INT64_MIN);
}

static void finds_one_non_finite_value_anywhere(void **state) {
    const DType types[] = {DTYPE_FLOAT16, DTYPE_BFLOAT16, DTYPE_FLOAT32, DTYPE_FLOAT64};
    enum { COUNT = 11 };
    for (size_t type = 0; type < COUNT_OF(types); type++)
        for (int bad = -1; bad < COUNT; bad++) {
            double values[COUNT];
            char packed[sizeof values + 1];
            for (int i = 0; i < COUNT; i++)
                values[i] = i != bad ? -dtype_highest(types[type]) : bad % 2 ? NAN : INFINITY;
            dtype_encode(types[type], values, COUNT, packed + 1);
            Tensor tensor = {types[type], SHAPE(COUNT), packed + 1, types[type], false};
            require(tensor_is_finite(*state, &tensor) == (bad < 0));
        }
}

static void transposes(void **state) {
    Scope *scope = *state;
    Tensor in = FLOATS(SHAPE(2, 1, 3), 1, 2, 3, 4, 5, 6), out;
    assert_ok(scope, tensor_transpose(scope, &in, (int[]){2, 0, 1}, &out));
    assert_tensor(out, FLOATS(SHAPE(3, 2, 1), 1, 4, 2, 5, 3, 6), 0);
    assert_ok(scope, tensor_transpose(scope, &in, (int[]){1, 0, 2}, &out));
    assert_tensor(out, FLOATS(SHAPE(1, 2, 3), 1, 2, 3, 4, 5, 6), 0);
}

static void pads_with_each_border_and_crops(void **state) {
    Scope *scope = *state;
    Tensor in = FLOATS(SHAPE(2, 3), 1, 2, 3, 4, 5, 6), out;
    const int64_t begin[] = {-1, 3}, end[] = {0, 1};
    const Tensor expected[] = {[BORDER_CONSTANT] = FLOATS(SHAPE(1, 7), 9, 9, 9, 4, 5, 6, 9),
                               [BORDER_REFLECT] = FLOATS(SHAPE(1, 7), 5, 6, 5, 4, 5, 6, 5),
                               [BORDER_EDGE] = FLOATS(SHAPE(1, 7), 4, 4, 4, 4, 5, 6, 6),
                               [BORDER_WRAP] = FLOATS(SHAPE(1, 7), 4, 5, 6, 4, 5, 6, 4)};
    for (Border border = BORDER_CONSTANT; border <= BORDER_WRAP; border++) {
        assert_ok(scope, tensor_pad(scope, &in, begin, end, border, 9, &out));
        assert_tensor(out, expected[border], 0);
    }
}

static void a_shape_that_overflows_is_refused(void **state) {
    Scope *scope = *state;
    assert_fails(scope, shape_check(scope, &SHAPE(1LL << 32, 0, 1LL << 32)), ERROR_LIMIT, "2^48");
    assert_fails(scope, shape_check(scope, &SHAPE(2, -2)), ERROR_INVALID, "negative");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_float16_decodes_and_encodes),
        cmocka_unit_test(rounding_goes_to_nearest_even),
        cmocka_unit_test(integers_truncate_and_wrap),
        SCOPED_TEST(finds_one_non_finite_value_anywhere),
        SCOPED_TEST(transposes),
        SCOPED_TEST(pads_with_each_border_and_crops),
        SCOPED_TEST(a_shape_that_overflows_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
