#include "support/application.h"

// a * b is [1*5 + 2*7, 1*6 + 2*8; 3*5 + 4*7, 3*6 + 4*8].
static void gemm_transposes_scales_and_adds(void **state) {
    Scope *scope = *state;
    Shape square = SHAPE(2, 2);
    Tensor a = FLOATS(square, 1, 2, 3, 4);
    Tensor b = FLOATS(square, 5, 6, 7, 8);
    assert_gives(scope, FLOATS(square, 19, 22, 43, 50), "Gemm", {a, b});
    assert_gives(scope, FLOATS(square, 38 + 10, 44 + 20, 86 + 10, 100 + 20), "Gemm",
                 {FLOATS(square, 1, 3, 2, 4), FLOATS(square, 5, 7, 6, 8), VECTOR(1, 2)},
                 {WITH_INT("transA", 1), WITH_INT("transB", 1), WITH_FLOAT("alpha", 2),
                  WITH_FLOAT("beta", 10)});
    assert_gives(scope, FLOATS(square, (19 - 21) * 0.5, 1, 22, 29), "FusedGemm",
                 {a, b, VECTOR(-21)},
                 {WITH_STRING("activation", "LeakyRelu"), WITH_FLOAT("activation_alpha", 0.5)},
                 .domain = "com.microsoft");
    assert_refuses(scope, ERROR_INVALID, "does not broadcast", "Gemm", {a, b, VECTOR(1, 2, 3)});
}

static void matmul_broadcasts_batches_and_vectors(void **state) {
    Scope *scope = *state;
    Tensor rows = FLOATS(SHAPE(2, 1, 1, 2), 1, 2, 3, 4);
    Tensor columns = FLOATS(SHAPE(2, 2, 1), 10, 1, 100, 1);
    assert_gives(scope, FLOATS(SHAPE(2, 2, 1, 1), 12, 102, 34, 304), "MatMul", {rows, columns});
    assert_gives(scope, FLOATS(SHAPE(2, 1, 1), 12, 34), "MatMul", {rows, VECTOR(10, 1)});
    assert_gives(scope, FLOATS(SHAPE(2, 1), 12, 102), "MatMul", {VECTOR(1, 2), columns});
    assert_gives(scope, FLOATS(SHAPE(1, 1), 0), "MatMul",
                 {counting_tensor(scope, SHAPE(1, 0)), counting_tensor(scope, SHAPE(0, 1))});
    assert_infers(scope, "[?,7,5]", "MatMul", {WITHOUT_DATA(-1, 7, -1), WITHOUT_DATA(3, 5)});
    assert_refuses(scope, ERROR_INVALID, "cannot be multiplied", "MatMul", {rows, VECTOR(1)});
}

#define GATES(...) FLOATS(SHAPE(1, COUNT_OF(((double[]){__VA_ARGS__})), 1), __VA_ARGS__)

// With Relu and positive values, h = x + 10 * h: each step appends a digit.
static void directions_lengths_and_layouts(void **state) {
    Scope *scope = *state;
    Attribute relu = {"activations", ATTRIBUTE_STRINGS, 2,
                      .strings = (const char *[]){"Relu", "Relu"}};
    Attribute both = WITH_STRING("direction", "bidirectional");
    Tensor w = FLOATS(SHAPE(2, 1, 1), 1, 1);
    Tensor r = FLOATS(SHAPE(2, 1, 1), 10, 10);
    Tensor x = FLOATS(SHAPE(2, 3, 1), 1, 2, 3, 4, 5, 6);
    const Tensor *y = APPLY(scope, "RNN", {x, w, r, NO_INPUT, INDICES(3, 2)},
                            {relu, both, WITH_INT("layout", 1)}, .outputs = 2);
    assert_tensor(y[0], FLOATS(SHAPE(2, 3, 2, 1), 1, 321, 12, 32, 123, 3, 4, 54, 45, 5, 0, 0), 0);
    assert_tensor(y[1], FLOATS(SHAPE(2, 2, 1), 123, 321, 45, 54), 0);
    assert_gives(scope, FLOATS(SHAPE(2, 1, 3, 1), 41, 52, 63, 4, 5, 6), "RNN",
                 {x, GATES(1), GATES(10)}, {relu, WITH_STRING("direction", "reverse")});
    assert_refuses(scope, ERROR_INVALID, "sequence_lens holds 9", "RNN",
                   {x, w, r, NO_INPUT, INDICES(1, 1, 9)}, {both});
    assert_refuses(scope, ERROR_INVALID, "must be [1,1,1]", "RNN", {x, w, r});
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

// x is 1, the hidden state 2 and the cell 3. The gates are input, output, forget and candidate.
static void lstm_step_with_peepholes(void **state) {
    double input = sigmoid(0.1 + 2 * 0.05 + 3 * 0.01);
    double forget = sigmoid(0.3 - 2 * 0.15 + 3 * 0.03);
    double cell = forget * 3 + input * tanh(0.4 + 2 * 0.2 + 0.25 + 0.5);
    double hidden = sigmoid(0.2 + 2 * 0.1 + cell * 0.02) * tanh(cell);
    const Tensor *y = APPLY(*state, "LSTM",
                            {GATES(1), GATES(0.1, 0.2, 0.3, 0.4), GATES(0.05, 0.1, -0.15, 0.2),
                             FLOATS(SHAPE(1, 8), 0, 0, 0, 0.25, 0, 0, 0, 0.5), NO_INPUT, GATES(2),
                             GATES(3), FLOATS(SHAPE(1, 3), 0.01, 0.02, 0.03)},
                            .outputs = 3);
    assert_tensor(y[1], GATES(hidden), 1e-12);
    assert_tensor(y[2], GATES(cell), 1e-12);
}

// x is 1 and the hidden state 2. The recurrent bias of 0.5 is inside or outside the reset.
static void gru_resets_before_or_after_the_product(void **state) {
    double update = sigmoid(0.1 + 2 * 0.05);
    double reset = sigmoid(0.2 - 2 * 0.3);
    for (int linear = 0; linear < 2; linear++) {
        double candidate = tanh(0.3 + reset * 2 * 0.2 + (linear ? reset : 1) * 0.5);
        assert_gives(*state, FLOATS(SHAPE(1, 1, 1, 1), (1 - update) * candidate + update * 2),
                     "GRU",
                     {GATES(1), GATES(0.1, 0.2, 0.3), GATES(0.05, -0.3, 0.2),
                      FLOATS(SHAPE(1, 6), 0, 0, 0, 0, 0, 0.5), NO_INPUT, GATES(2)},
                     {WITH_INT("linear_before_reset", linear)});
    }
}

// Four terms a step of the depth put these on both sides of the size from which the fast path
// takes over.
static void small_and_large_batches_broadcast(void **state) {
    for (int64_t depth = 128; depth <= 129; depth++) {
        Tensor a = counting_tensor(*state, SHAPE(2, 1, 2, depth));
        Tensor b = counting_tensor(*state, SHAPE(3, depth, 2));
        Tensor y = APPLY(*state, "MatMul", {a, b})[0];
        for (int64_t i = 0; i < 24; i++) {
            int64_t row = (i / 12 * 2 + i / 2 % 2) * depth, column = i / 4 % 3 * 2 * depth + i % 2;
            double sum = 0;
            for (int64_t k = 0; k < depth; k++)
                sum += (double)((row + k) * (column + 2 * k));
            require(tensor_at(&y, (size_t)i) == sum);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(gemm_transposes_scales_and_adds),
        SCOPED_TEST(matmul_broadcasts_batches_and_vectors),
        SCOPED_TEST(directions_lengths_and_layouts),
        SCOPED_TEST(lstm_step_with_peepholes),
        SCOPED_TEST(gru_resets_before_or_after_the_product),
        SCOPED_TEST(small_and_large_batches_broadcast),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
