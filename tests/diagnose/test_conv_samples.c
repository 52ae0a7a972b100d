// The sampled changes of a conv's output, against the whole conv and against arithmetic.
#include "diagnose/conv_samples.h"
#include "graph/ops/vector.h"
#include "support/application.h"

static ConvEffects effects_of(Scope *scope, const ConvProblem *problem, size_t count,
                              const double *gradient) {
    ConvSamples samples;
    assert_ok(scope, conv_sample(scope, problem, true, count, 0, &samples));
    return conv_effects(scope, &samples, gradient);
}

// With every element sampled and a gradient of ones, the noise has the output's own norm.
static void samples_are_the_elements_of_the_conv(void **state) {
    Random random = {1};
    for (int trial = 0; trial < 40; trial++) {
        ConvSpec spec = conv_spec_default(trial % 2, 2);
        spec.group = 2;
        for (int axis = 0; axis < 2; axis++) {
            spec.strides[axis] = random_between(&random, 1, 3);
            spec.dilations[axis] = random_between(&random, 1, 2);
            spec.pads_begin[axis] = random_between(&random, 0, 2);
        }
        Tensor x = random_tensor(*state, &random, DTYPE_FLOAT32, SHAPE(2, 4, 5, 6)), y;
        Tensor w = random_tensor(*state, &random, DTYPE_FLOAT32,
                                 spec.transposed ? SHAPE(4, 3, 3, 2) : SHAPE(6, 2, 3, 2));
        ConvProblem problem = conv_problem(&spec, &x, &w, NULL);
        assert_ok(*state, conv_solve(*state, &problem, &y));
        size_t count = tensor_count(&y);
        double *ones = scope_alloc(*state, count, sizeof *ones);
        values_fill(ones, count, 1);
        ConvEffects effects = effects_of(*state, &problem, count, ones);
        require(fabs(effects.as_noise / sqrt(values_spread(y.data, count, 0)) - 1) < 1e-12);
        // What neighbours share does not count, and this gradient has nothing else.
        require(effects.least[GROSS_WEIGHTS_LOST] == 0 && effects.least[GROSS_KERNEL_FLIPPED] == 0);
    }
}

// [1,2,4] * [1,10,100] is 421, and 124 when flipped.
static void one_position_counts_in_full(void **state) {
    ConvSpec spec = conv_spec_default(false, 1);
    Tensor x = FLOATS(SHAPE(1, 1, 3), 1, 2, 4), w = FLOATS(SHAPE(1, 1, 3), 1, 10, 100);
    ConvProblem problem = conv_problem(&spec, &x, &w, NULL);
    ConvEffects effects = effects_of(*state, &problem, 1, (const double[]){2});
    require(effects.least[GROSS_WEIGHTS_LOST] == 2 * 421 &&
            effects.least[GROSS_KERNEL_FLIPPED] == 2 * (421 - 124));
}

// 100 maps of one element, each 3. Ten samples stand for ten each, but the largest only for itself.
static void the_largest_sample_is_not_extrapolated(void **state) {
    double threes[100];
    values_fill(threes, COUNT_OF(threes), 3);
    ConvSpec spec = conv_spec_default(false, 1);
    Tensor x = FLOATS(SHAPE(1, 1, 1), 1), w = tensor_wrap(DTYPE_FLOAT32, SHAPE(100, 1, 1), threes);
    ConvProblem problem = conv_problem(&spec, &x, &w, NULL);
    require(fabs(effects_of(*state, &problem, 10, threes).least[GROSS_WEIGHTS_LOST] -
                 9 * sqrt(91)) < 1e-12);
}

// The output is [0,5], and only its 0 has a gradient.
static void a_gradient_beside_a_change_is_no_effect(void **state) {
    ConvSpec spec = conv_spec_default(false, 1);
    Tensor x = FLOATS(SHAPE(1, 1, 2), 0, 5), w = FLOATS(SHAPE(1, 1, 1), 1);
    ConvProblem problem = conv_problem(&spec, &x, &w, NULL);
    require(effects_of(*state, &problem, 2, (const double[]){7, 0}).least[GROSS_WEIGHTS_LOST] == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(samples_are_the_elements_of_the_conv),
        SCOPED_TEST(one_position_counts_in_full),
        SCOPED_TEST(the_largest_sample_is_not_extrapolated),
        SCOPED_TEST(a_gradient_beside_a_change_is_no_effect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
