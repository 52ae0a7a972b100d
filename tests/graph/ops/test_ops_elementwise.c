#include "base/pool.h"
#include "graph/ops/activation.h"
#include "support/application.h"

static void activations_follow_their_formulas(void **state) {
    Scope *scope = *state;
    Tensor x = VECTOR(-4, -1, 0, 2);
    assert_gives(scope, VECTOR(0, 0, 0, 2), "Relu", {x});
    assert_gives(scope, VECTOR(-2, -0.5, 0, 2), "LeakyRelu", {x}, {WITH_FLOAT("alpha", 0.5)});
    assert_gives(scope, VECTOR(0, 0.3, 0.5, 0.9), "HardSigmoid", {x}); // x / 5 + 1 / 2
    assert_gives(scope, VECTOR(0, -1 * 2 / 6.0, 0, 2 * 5 / 6.0), "HardSwish", {x});
    assert_gives(scope, VECTOR(-4 / 5.0, -1 / 2.0, 0, 2 / 3.0), "Softsign", {x});
    assert_gives(scope, VECTOR(-3, 0, 0, 1), "Shrink", {x},
                 {WITH_FLOAT("lambd", 1.5), WITH_FLOAT("bias", 1)});
    assert_gives(scope, VECTOR(-1, -1, 0, 1), "Sign", {x});
    assert_gives(scope, VECTOR(0, 2, 2, -2), "Round", {VECTOR(0.5, 1.5, 2.5, -1.5)});
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double elu(double x) {
    return x > 0 ? x : expm1(x);
}

static double softplus(double x) {
    return x > 700 ? x : log1p(exp(x));
}

static double mish(double x) {
    return x * tanh(softplus(x));
}

static double gelu(double x) {
    return x * erfc(-x / sqrt(2)) / 2;
}

static void vectorised_functions_agree_with_libm(void **state) {
    static const struct {
        const char *name;
        double (*expected)(double);
        double absolute;
    } FUNCTIONS[] = {{"Exp", exp, 1e-320},
                     {"Tanh", tanh, 0},
                     {"Sigmoid", sigmoid, 1e-300},
                     {"Elu", elu, 0},
                     {"Erf", erf, 0},
                     {"Sin", sin, 0},
                     {"Cos", cos, 0},
                     {"Mish", mish, 1e-300},
                     {"Gelu", gelu, 1e-14},
                     {"Softplus", softplus, 1e-320}};
    static const double SPECIAL[] = {0,      1e-300,        NAN,    INFINITY,  709.7,
                                     710,    -745,          -800,   1e300,     M_PI,
                                     M_PI_2, 100000 * M_PI, 0x1p19, 0x1p19 + 1};
    Random random = {1};
    for (size_t f = 0; f < COUNT_OF(FUNCTIONS); f++) {
        for (size_t i = 0; i < 20000; i++) {
            double x = ldexp(random_normal(&random), (int)random_between(&random, -12, 8));
            x = i < COUNT_OF(SPECIAL) ? SPECIAL[i] : x;
            double expected = FUNCTIONS[f].expected(x);
            assert_ok(*state, activation_apply(*state, FUNCTIONS[f].name, NULL, 0, &x, 1));
            require(isnan(expected)
                        ? isnan(x)
                        : x == expected ||
                              fabs(x - expected) <= FUNCTIONS[f].absolute + 4e-15 * fabs(expected));
        }
    }
}

static void clip_takes_bounds_in_either_form(void **state) {
    Scope *scope = *state;
    Tensor x = VECTOR(-3, 1, 9, NAN);
    Tensor six = SCALAR(DTYPE_FLOAT32, 6);
    assert_gives(scope, VECTOR(0, 1, 6, NAN), "Clip", {x},
                 {WITH_FLOAT("min", 0), WITH_FLOAT("max", 6)}, .opset = 6);
    assert_gives(scope, VECTOR(-3, 1, 6, NAN), "Clip", {x, NO_INPUT, six});
    assert_gives(scope, VECTOR(6, 6, 6, NAN), "Clip", {x, SCALAR(DTYPE_FLOAT32, 7), six});
    assert_refuses(scope, ERROR_INVALID, "one value", "Clip", {x, VECTOR(1, 2)});
}

static void activations_apply_by_name(void **state) {
    Scope *scope = *state;
    double values[] = {-2, 3, 8};
    assert_ok(scope, activation_apply(scope, "Clip", (double[]){0, 6}, 2, values, 3));
    assert_tensor(tensor_wrap(DTYPE_FLOAT32, SHAPE(3), values), VECTOR(0, 3, 6), 0);
    assert_fails(scope, activation_apply(scope, "Squash", NULL, 0, NULL, 0), ERROR_UNSUPPORTED,
                 "Squash");
}

static void attributes_are_never_ignored(void **state) {
    Scope *scope = *state;
    Tensor x = VECTOR(1);
    assert_refuses(scope, ERROR_UNSUPPORTED, "slope", "Relu", {x}, {WITH_FLOAT("slope", 1)});
    assert_refuses(scope, ERROR_INVALID, "alpha must be a float", "Elu", {x},
                   {WITH_INT("alpha", 1)});
    assert_refuses(scope, ERROR_UNSUPPORTED, "\"fast\"", "Gelu", {x},
                   {WITH_STRING("approximate", "fast")});
    assert_refuses(scope, ERROR_INVALID, "to is missing", "Cast", {x});
    assert_refuses(scope, ERROR_UNSUPPORTED, "Relu", "Relu", {x}, .domain = "elsewhere");
}

static void inputs_broadcast(void **state) {
    Scope *scope = *state;
    Tensor column = FLOATS(SHAPE(2, 1), 10, 20);
    Tensor row = VECTOR(1, 2, 3);
    assert_gives(scope, FLOATS(SHAPE(2, 3), 9, 8, 7, 19, 18, 17), "Sub", {column, row});
    assert_gives(scope, FLOATS(SHAPE(2, 3), 12, 14, 16, 22, 24, 26), "Sum", {row, row, column});
    assert_gives(scope, VECTOR(0.5, -8, 4, -2), "Pow",
                 {VECTOR(4, -2, -2, -2), VECTOR(-0.5, 3, 2, 1)});
    assert_gives(scope, VECTOR(2, 2.5, 3), "Mean", {row, VECTOR(3)});
    assert_gives(scope, VECTOR(2, NAN, 3), "Max", {row, VECTOR(2, NAN, 0)});
    assert_gives(scope, FLOATS(SHAPE(2, 3), 1, 10, 3, 1, 20, 3), "Where",
                 {LIST(DTYPE_BOOL, 1, 0, 1), row, column});
    assert_refuses(scope, ERROR_INVALID, "[3] and [2] do not broadcast", "Add",
                   {row, VECTOR(1, 2)});
    assert_infers(scope, "[?,3,?]", "Add", {WITHOUT_DATA(-1, -1, 1), WITHOUT_DATA(3, -1)});
}

static void old_opsets_broadcast_from_an_axis(void **state) {
    Scope *scope = *state;
    Tensor x = FLOATS(SHAPE(1, 2, 2), -1, -2, -3, 4);
    assert_gives(scope, FLOATS(SHAPE(1, 2, 2), 9, 8, 17, 24), "Add", {x, VECTOR(10, 20)},
                 {WITH_INT("broadcast", 1), WITH_INT("axis", 1)}, .opset = 6);
    assert_gives(scope, FLOATS(SHAPE(1, 2, 2), -2, -4, -9, 4), "PRelu", {x, VECTOR(2, 3)},
                 .opset = 6);
    assert_gives(scope, FLOATS(SHAPE(1, 2, 2), -2, -6, -6, 4), "PRelu", {x, VECTOR(2, 3)});
}

// Pieces of parallel work begin in the middle of a run.
static void threads_share_a_broadcast(void **state) {
    Scope *scope = *state;
    assert_ok(scope, pool_start(scope, 3));
    Tensor sum =
        APPLY(scope, "Add",
              {counting_tensor(scope, SHAPE(7, 1, 101)), counting_tensor(scope, SHAPE(93, 1))})[0];
    for (size_t i = 0; i < 7 * 93 * 101; i++) {
        size_t expected = i / (93 * 101) * 101 + i % 101 + i / 101 % 93;
        require(tensor_at(&sum, i) == (double)expected);
    }
}

static void integers_divide_as_onnx_says(void **state) {
    Scope *scope = *state;
    Tensor a = INDICES(7, -7, 7, -7);
    Tensor b = INDICES(2, 2, -2, -2);
    assert_gives(scope, INDICES(3, -3, -3, 3), "Div", {a, b});
    assert_gives(scope, INDICES(1, 1, -1, -1), "Mod", {a, b});
    assert_gives(scope, INDICES(1, -1, 1, -1), "Mod", {a, b}, {WITH_INT("fmod", 1)});
    assert_gives(scope, VECTOR(300 - 256), "Add", {LIST(DTYPE_UINT8, 200), LIST(DTYPE_UINT8, 100)});
    assert_refuses(scope, ERROR_UNSUPPORTED, "division by zero", "Div", {a, INDICES(0)});
}

// 0.7 in float32, times 10, is just below 7; float32 holds that as 7.
static void decisions_see_the_stored_type(void **state) {
    Scope *scope = *state;
    Tensor x = VECTOR((double)0.7F * 10);
    assert_gives(scope, VECTOR(7), "Floor", {x});
    assert_gives(scope, VECTOR(7), "Cast", {x}, {WITH_INT("to", DTYPE_INT64)});
    assert_gives(scope, VECTOR(1), "Equal", {x, VECTOR(7)});
    assert_gives(scope, VECTOR(0), "Less", {x, VECTOR(7)});
}

// float16 has 11 significant bits, so its step is 2 from 2048 on.
static void cast_rounds_to_its_target(void **state) {
    Scope *scope = *state;
    Tensor x = VECTOR(2049, 2051, -1.75, 0);
    assert_gives(scope, VECTOR(2048, 2052, -1.75, 0), "Cast", {x}, {WITH_INT("to", DTYPE_FLOAT16)});
    assert_gives(scope, VECTOR(2049, 2051, -1, 0), "CastLike", {x, INDICES(0)});
    assert_gives(scope, VECTOR(1, 1, 1, 0), "Cast", {x}, {WITH_INT("to", DTYPE_BOOL)});
    assert_refuses(scope, ERROR_UNSUPPORTED, "string", "Cast", {x}, {WITH_INT("to", 8)});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(activations_follow_their_formulas),
        SCOPED_TEST(vectorised_functions_agree_with_libm),
        SCOPED_TEST(clip_takes_bounds_in_either_form),
        SCOPED_TEST(activations_apply_by_name),
        SCOPED_TEST(attributes_are_never_ignored),
        SCOPED_TEST(inputs_broadcast),
        SCOPED_TEST(old_opsets_broadcast_from_an_axis),
        SCOPED_TEST(threads_share_a_broadcast),
        SCOPED_TEST(integers_divide_as_onnx_says),
        SCOPED_TEST(decisions_see_the_stored_type),
        SCOPED_TEST(cast_rounds_to_its_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
