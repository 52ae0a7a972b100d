#include "commands/gap.h"
#include "support/testing.h"

#include <math.h>

enum { COUNT = 2500 }; // two whole blocks and a rest

static Gaps gaps_from_ones(Scope *scope, const size_t places[2], const double values[2]) {
    double *right = scope_alloc(scope, COUNT, sizeof *right);
    double *other = scope_alloc(scope, COUNT, sizeof *other);
    for (size_t i = 0; i < COUNT; i++)
        right[i] = other[i] = 1;
    other[places[0]] = values[0];
    other[places[1]] = values[1];
    Tensor a = tensor_wrap(DTYPE_FLOAT64, SHAPE(COUNT), right);
    Tensor b = tensor_wrap(DTYPE_FLOAT64, SHAPE(COUNT), other);
    return gaps_between(&a, &b, gap_negligible(&a));
}

static void gaps_are_found_in_every_block(void **state) {
    static const size_t PLACES[][2] = {{0, 1023}, {1024, 5}, {7, 2499}, {2048, 2047}};
    for (size_t i = 0; i < COUNT_OF(PLACES); i++) {
        Gaps gaps = gaps_from_ones(*state, PLACES[i], (double[]){1.5, -2});
        assert_true(gaps.count == 2 && gaps.largest == 3 && gaps.offset == PLACES[i][1]);
        gaps = gaps_from_ones(*state, PLACES[i], (double[]){NAN, 4});
        assert_true(gaps.count == 2 && isinf(gaps.largest) && gaps.offset == PLACES[i][0]);
        assert_true(isfinite(gaps.mixed));
    }
}

static void only_the_order_of_sums_is_negligible(void **state) {
    static const size_t PLACES[] = {3, 1500};
    assert_int_equal(gaps_from_ones(*state, PLACES, (double[]){1 + 5e-11, 1 - 5e-11}).count, 0);
    assert_int_equal(gaps_from_ones(*state, PLACES, (double[]){1 + 2e-10, 1 - 2e-10}).count, 2);
}

static void exchanged_values_mix_differently(void **state) {
    static const size_t PLACES[][2] = {{3, 4}, {3, 19}, {3, 1027}};
    for (size_t i = 0; i < COUNT_OF(PLACES); i++)
        assert_true(fabs(gaps_from_ones(*state, PLACES[i], (double[]){2, 3}).mixed -
                         gaps_from_ones(*state, PLACES[i], (double[]){3, 2}).mixed) > 1e-6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(gaps_are_found_in_every_block),
        SCOPED_TEST(only_the_order_of_sums_is_negligible),
        SCOPED_TEST(exchanged_values_mix_differently),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
