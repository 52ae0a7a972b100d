// Operators that detectors, transformers and vocoders bring with them.
#include "support/application.h"

#define IN_MICROSOFT .domain = "com.microsoft"
#define ONE_INDEX(value) SCALAR(DTYPE_INT64, value)

static void selections_give_as_much_as_their_values_say(void **state) {
    Scope *scope = *state;
    Tensor x = FLOATS(SHAPE(2, 3), 5, 0, 2, 0, 0, 5);
    assert_gives(scope, FLOATS(SHAPE(2, 3), 0, 0, 1, 0, 2, 2), "NonZero", {x});
    assert_infers(scope, "[2,?]", "NonZero", {WITHOUT_DATA(2, 3)});
    assert_gives(scope, FLOATS(SHAPE(2, 2), 5, 2, 0, 5), "Compress", {x, LIST(DTYPE_BOOL, 1, 0, 1)},
                 {WITH_INT("axis", -1)});
    const Tensor *unique = APPLY(scope, "Unique", {x}, {WITH_INT("sorted", 0)}, .outputs = 4);
    assert_tensor(unique[0], VECTOR(5, 0, 2), 0);
    assert_tensor(unique[2], VECTOR(0, 1, 2, 1, 1, 0), 0);
    assert_tensor(unique[3], VECTOR(2, 3, 1), 0);
    assert_gives(scope, VECTOR(0, 2, 5), "Unique", {x});
}

// The first two boxes share 2 of their 6 squares.
static void suppression_drops_overlaps_above_the_limit(void **state) {
    Scope *scope = *state;
    Tensor boxes = FLOATS(SHAPE(1, 3, 4), 0, 0, 2, 2, 2, 3, 0, 1, 5, 5, 6, 6),
           scores = FLOATS(SHAPE(1, 1, 3), 0.5, 0.75, 0.25);
    assert_gives(scope, FLOATS(SHAPE(2, 3), 0, 0, 1, 0, 0, 2), "NonMaxSuppression",
                 {boxes, scores, ONE_INDEX(9), VECTOR(0.33)});
    assert_gives(scope, FLOATS(SHAPE(2, 3), 0, 0, 1, 0, 0, 0), "NonMaxSuppression",
                 {boxes, scores, ONE_INDEX(9), VECTOR(0.34), VECTOR(0.25)});
}

// X is 4y + x. The region has y from 0.5 to 2.5, and bins centred on x = 0.5 and 1.5.
static void regions_are_averaged_in_bins(void **state) {
    Scope *scope = *state;
    Tensor x = counting_tensor(scope, SHAPE(1, 1, 4, 4)), region = FLOATS(SHAPE(1, 4), 1, 2, 5, 6);
    assert_gives(scope, FLOATS(SHAPE(1, 1, 1, 2), 6.5, 7.5), "RoiAlign", {x, region, INDICES(0)},
                 {WITH_INT("output_width", 2), WITH_FLOAT("spatial_scale", 0.5)});
    // In float32, 20 · 0.1 is 2, so a row gets two samples, which fall on its elements 0 and 1.
    // Unrounded it is 2.00000003, and three samples would also reach the 90.
    assert_gives(
        scope, FLOATS(SHAPE(1, 1, 1, 1), 3), "RoiAlign",
        {FLOATS(SHAPE(1, 1, 1, 3), 2, 4, 90), FLOATS(SHAPE(1, 4), 0, 0, 20, 10), INDICES(0)},
        {WITH_FLOAT("spatial_scale", 0.1F)});
    // A region below the image reads nothing of the column above it.
    assert_gives(
        scope, FLOATS(SHAPE(1, 1, 1, 1), 0), "RoiAlign",
        {FLOATS(SHAPE(1, 1, 1, 3), 2, NAN, 4), FLOATS(SHAPE(1, 4), 1, 5, 2, 6), INDICES(0)});
    assert_refuses(scope, ERROR_INVALID, "image 1", "RoiAlign", {x, region, INDICES(1)});
}

static void values_are_spread(void **state) {
    Scope *scope = *state;
    // Two windows of two taps overlap in the middle.
    assert_gives(scope, FLOATS(SHAPE(1, 1, 3), 1, 2 + 10, 20), "Col2Im",
                 {FLOATS(SHAPE(1, 2, 2), 1, 2, 10, 20), INDICES(3), INDICES(2)});
    assert_gives(scope, FLOATS(SHAPE(1, 1, 4), 0, 7, 8, 0), "MaxUnpool",
                 {FLOATS(SHAPE(1, 1, 2), 7, 8), TYPED(DTYPE_INT64, SHAPE(1, 1, 2), 1, 2)},
                 {WITH_INTS("kernel_shape", 2), WITH_INTS("strides", 2)});
    assert_gives(scope, FLOATS(SHAPE(3, 2), 3, 9, 9, 3, 3, 3), "OneHot",
                 {INDICES(-1, 0, 2), ONE_INDEX(2), VECTOR(3, 9)});
    // The points (x, y) are (-0.5, 0) and (0.5, 0).
    assert_gives(scope, FLOATS(SHAPE(1, 1, 2, 2), -1 + 10, -2 + 20, 1 + 10, 2 + 20), "AffineGrid",
                 {FLOATS(SHAPE(1, 2, 3), 2, 3, 10, 4, 5, 20), INDICES(1, 1, 1, 2)});
}

static void einsum_multiplies_sums_and_takes_diagonals(void **state) {
    Scope *scope = *state;
    Tensor a = FLOATS(SHAPE(2, 2), 1, 2, 3, 4), b = FLOATS(SHAPE(2, 2), 5, 6, 7, 8);
    assert_gives(scope, FLOATS(SHAPE(2, 2), 19, 43, 22, 50), "Einsum", {a, b},
                 {WITH_STRING("equation", "ij, jk -> ki")});
    assert_gives(scope, FLOATS((Shape){0}, 1 + 4), "Einsum", {a}, {WITH_STRING("equation", "ii")});
    assert_gives(scope, VECTOR(10 + 200, 30 + 400), "Einsum", {a, VECTOR(10, 100)},
                 {WITH_STRING("equation", "...j,...j")});
    assert_infers(scope, "[?,2]", "Einsum", {WITHOUT_DATA(-1, 2), b},
                  {WITH_STRING("equation", "ij,jk")});
    assert_refuses(scope, ERROR_INVALID, "does not fit", "Einsum", {a, VECTOR(1, 2, 3)},
                   {WITH_STRING("equation", "ij,j")});
}

// The scores 0 and log 3 give the weights 1/4 and 3/4.
static void attention_weighs_the_keys_that_it_may_see(void **state) {
    Scope *scope = *state;
    Shape two = SHAPE(1, 1, 2, 1);
    Tensor q = FLOATS(two, 1, 1), k = FLOATS(two, 0, log(3)), v = FLOATS(two, 4, 8);
    assert_gives(scope, FLOATS(two, 7, 7), "Attention", {q, k, v});
    assert_gives(scope, FLOATS(two, 4, 7), "Attention", {q, k, v}, {WITH_INT("is_causal", 1)});
    assert_gives(scope, FLOATS(two, 8, 8), "Attention", {q, k, v, LIST(DTYPE_BOOL, 0, 1)});
    assert_gives(scope, FLOATS(two, 0, 0), "Attention", {q, k, v, LIST(DTYPE_BOOL, 0, 0)});
    // The first pair is turned by a quarter, (a, b) to (-b, a).
    Shape head = SHAPE(1, 1, 1, 4), pairs = SHAPE(1, 1, 2);
    Tensor x = FLOATS(head, 1, 2, 3, 4), cosine = FLOATS(pairs, 0, 1), sine = FLOATS(pairs, 1, 0);
    assert_gives(scope, FLOATS(head, -3, 2, 1, 4), "RotaryEmbedding", {x, cosine, sine});
    assert_gives(scope, FLOATS(head, -2, 1, 3, 4), "RotaryEmbedding", {x, cosine, sine},
                 {WITH_INT("interleaved", 1)});
}

// Float32 has steps of 64 at 1e9.
static void a_mask_may_absorb_the_scores(void **state) {
    Application masked = {"Softmax", .in = {VECTOR(-1e9, -1e9 + log(3))}};
    assert_tensor(application_vary(*state, &masked, false, 0), VECTOR(0.25, 0.75), 1e-6);
    assert_tensor(application_vary(*state, &masked, true, 0), VECTOR(0.5, 0.5), 0);
}

// Bin 1 of four values is (x0 - x2) + (x3 - x1)i.
static void fourier_transforms(void **state) {
    Scope *scope = *state;
    Tensor x = FLOATS(SHAPE(1, 4, 1), 1, 2, 4, 8),
           half = FLOATS(SHAPE(1, 3, 2), 15, 0, -3, 6, -5, 0);
    assert_gives(scope, half, "DFT", {x}, {WITH_INT("onesided", 1)});
    assert_gives(scope, x, "DFT", {half}, {WITH_INT("onesided", 1), WITH_INT("inverse", 1)});
    // An impulse at 1, padded to six values, gives the sixth roots of unity.
    double root = sqrt(3) / 2;
    assert_gives(scope, FLOATS(SHAPE(1, 4, 2), 1, 0, 0.5, -root, -0.5, -root, -1, 0), "DFT",
                 {FLOATS(SHAPE(1, 2, 1), 0, 1), ONE_INDEX(6)}, {WITH_INT("onesided", 1)});
    assert_gives(scope, FLOATS(SHAPE(1, 2, 2, 2), 1 + 20, 0, 1 - 20, 0, 4 + 80, 0, 4 - 80, 0),
                 "STFT", {x, ONE_INDEX(2), VECTOR(1, 10)});
    assert_gives(scope, VECTOR(0, 0.75, 0.75), "HannWindow", {ONE_INDEX(3)});
    assert_gives(scope, VECTOR(4.0 / 46, 1, 4.0 / 46), "HammingWindow", {ONE_INDEX(3)},
                 {WITH_INT("periodic", 0)});
}

static void fused_operators_are_their_parts(void **state) {
    Scope *scope = *state;
    Tensor a = FLOATS(SHAPE(2, 2), 1, 3, 2, 4), b = FLOATS(SHAPE(2, 2), 5, 6, 7, 8);
    assert_gives(scope, FLOATS(SHAPE(2, 2), 38, 44, 86, 100), "FusedMatMul", {a, b},
                 {WITH_INT("transA", 1), WITH_FLOAT("alpha", 2)}, IN_MICROSOFT);
    // The sum (7, 3) is normalised to (1, -1).
    assert_gives(scope, VECTOR(2 + 10, -3 + 20), "SkipLayerNormalization",
                 {VECTOR(1, 2), VECTOR(0, 1), VECTOR(2, 3), VECTOR(10, 20), VECTOR(6, 0)},
                 IN_MICROSOFT);
    // 0xA7 holds 7 and then 10, around a zero of 8.
    assert_gives(scope, VECTOR((-1 * 1 + 2 * 10) * 0.5), "MatMulNBits",
                 {VECTOR(1, 10), LIST(DTYPE_UINT8, 0xA7), VECTOR(0.5)},
                 {WITH_INT("K", 2), WITH_INT("N", 1), WITH_INT("block_size", 2)}, IN_MICROSOFT);
}

static void check_readings(Scope *scope, Tensor first, Tensor second,
                           const Application *application) {
    assert_tensor(application_vary(scope, application, false, 0), first, 1e-7);
    assert_tensor(application_vary(scope, application, true, 0), second, 1e-7);
}

#define READINGS(first, second, ...) \
    check_readings(*state, first, second, &(Application){.op = __VA_ARGS__})

static void each_reading_in_use_is_known(void **state) {
    READINGS(VECTOR(0, 0x1.fffffep127), VECTOR(0, INFINITY), "Clip",
             {VECTOR(-INFINITY, INFINITY), VECTOR(0)});
    READINGS(VECTOR(INT32_MIN, INT32_MIN), VECTOR(INT32_MAX, 0), "Cast", {VECTOR(1e10, NAN)},
             {WITH_INT("to", DTYPE_INT32)});
    Shape one = SHAPE(1, 1, 1, 1), two = SHAPE(1, 1, 2, 1);
    READINGS(FLOATS(one, 4), FLOATS(one, 6), "Attention",
             {FLOATS(one, 0), FLOATS(two, 1, 2), FLOATS(two, 4, 8)}, {WITH_INT("is_causal", 1)});
    // Two windows of 2 in steps of 4 leave a total padding of -2.
    READINGS(FLOATS(SHAPE(1, 1, 2), 1, 5), FLOATS(SHAPE(1, 1, 2), 2, 6), "MaxPool",
             {counting_tensor(*state, SHAPE(1, 1, 8))},
             {WITH_INTS("kernel_shape", 2), WITH_INTS("strides", 4),
              WITH_STRING("auto_pad", "SAME_UPPER")});
    // 2051 / 2 is 1025.5, which float16 rounds to an even number.
    READINGS(VECTOR(1026), VECTOR(1025), "QuantizeLinear",
             {LIST(DTYPE_FLOAT16, 2051), LIST(DTYPE_FLOAT16, 2), LIST(DTYPE_INT16, 0)});
    READINGS(VECTOR(0), VECTOR(1.5), "Resize", {VECTOR(0, 1, 2, 3), NO_INPUT, NO_INPUT, INDICES(1)},
             {WITH_STRING("mode", "linear"),
              WITH_STRING("coordinate_transformation_mode", "pytorch_half_pixel")});
}

static void corners_follow_the_specification_or_are_refused(void **state) {
    Scope *scope = *state;
    assert_gives(scope, VECTOR(0.25 + 1, 2 - 1), "Shrink", {VECTOR(0.25, 2)},
                 {WITH_FLOAT("lambd", -0.5), WITH_FLOAT("bias", 1)});
    assert_gives(scope, VECTOR(3, 2, 1), "Slice",
                 {VECTOR(1, 2, 3), INDICES(-1), INDICES(0x1p63), INDICES(0), INDICES(-1)});
    assert_gives(scope, VECTOR(6), "ReduceSum", {VECTOR(1, 2, 3), INDICES(0, -1)});
    assert_gives(scope, VECTOR(0), "Mul", {LIST(DTYPE_INT32, 0x1p26), LIST(DTYPE_INT32, 0x1p27)});
    assert_refuses(scope, ERROR_UNSUPPORTED, "2^53", "Mul",
                   {LIST(DTYPE_INT32, 0x1p27), LIST(DTYPE_INT32, 0x1p27)});
    assert_refuses(scope, ERROR_UNSUPPORTED, "2^53", "Cast", {INDICES(0x1p63)},
                   {WITH_INT("to", DTYPE_INT32)});
    assert_refuses(scope, ERROR_UNSUPPORTED, "draws random numbers", "RandomNormalLike",
                   {VECTOR(1)});
}

// The boxes (4i, 4i + 1, 4i + 2, 4i + 3) lie apart, and the one with the lowest score is a copy.
static void any_kept_box_may_suppress(void **state) {
    enum { BOXES = 131 };
    static const size_t COPIED[] = {1, 2, 3, 66, 67, 130};
    for (size_t i = 0; i < COUNT_OF(COPIED); i++) {
        Tensor boxes = counting_tensor(*state, SHAPE(1, BOXES, 4));
        for (size_t edge = 0; edge < 4; edge++)
            ((double *)boxes.data)[edge] += (double)(4 * COPIED[i]);
        Tensor picks = APPLY(
            *state, "NonMaxSuppression",
            {boxes, counting_tensor(*state, SHAPE(1, 1, BOXES)), INDICES(BOXES), VECTOR(0.5)})[0];
        require(picks.shape.dim[0] == BOXES - 1 &&
                tensor_at(&picks, tensor_count(&picks) - 1) == 1);
    }
}

// ONNX leaves it undefined: PyTorch gives 0 / 0, and onnxruntime 0.
static void the_mean_of_nothing_has_two_readings(void **state) {
    Application mean = {"ReduceMean", .in = {counting_tensor(*state, SHAPE(0))}};
    Tensor usual = application_vary(*state, &mean, false, 0);
    assert_true(isnan(tensor_at(&usual, 0)));
    assert_tensor(application_vary(*state, &mean, true, 0), VECTOR(0), 0);
}

// The rms of [1,7] is 5.
static void fused_norms_and_gelus_are_their_parts(void **state) {
    Scope *scope = *state;
    Tensor gains = VECTOR(5, 10), normed = FLOATS(SHAPE(1, 2), 1, 14);
    assert_gives(scope, normed, "SimplifiedLayerNormalization", {FLOATS(SHAPE(1, 2), 1, 7), gains},
                 {WITH_FLOAT("epsilon", 0)});
    assert_gives(scope, normed, "SkipSimplifiedLayerNormalization",
                 {FLOATS(SHAPE(1, 2), 1, 4), FLOATS(SHAPE(1, 2), -1, 2), gains, VECTOR(1, 1)},
                 IN_MICROSOFT);
    assert_gives(scope, VECTOR((1 + erf(M_SQRT1_2)) / 2), "BiasGelu", {VECTOR(3), VECTOR(-2)},
                 IN_MICROSOFT);
    assert_gives(scope, VECTOR((1 + tanh(sqrt(M_2_PI) * 1.044715)) / 2), "FastGelu", {VECTOR(1)},
                 IN_MICROSOFT);
}

static void fused_integer_operators_dequantize_first(void **state) {
    Scope *scope = *state;
    // With these, the columns of B stand for [1,2] and [8,16].
    Tensor b = TYPED(DTYPE_INT8, SHAPE(2, 2), 3, 4, 5, 6), scales = VECTOR(0.5, 4),
           zeros = LIST(DTYPE_INT8, 1, 2), bias = VECTOR(100, 200);
    Tensor ten = SCALAR(DTYPE_UINT8, 10), two = SCALAR(DTYPE_FLOAT32, 2);
    assert_gives(
        scope, FLOATS(SHAPE(1, 2), 2 + 6 * 2 + 100, 2 * 8 + 6 * 16 + 200), "MatMulIntegerToFloat",
        {TYPED(DTYPE_UINT8, SHAPE(1, 2), 11, 13), b, two, scales, ten, zeros, bias}, IN_MICROSOFT);
    // A range of 255 has a step of 1, so 2.4 becomes 2.
    assert_gives(scope, FLOATS(SHAPE(1, 2), 2 + 255 * 2 + 100, 2 * 8 + 255 * 16 + 200),
                 "DynamicQuantizeMatMul", {FLOATS(SHAPE(1, 2), 2.4, 255), b, scales, zeros, bias},
                 IN_MICROSOFT);
    // (14 - 10) · 2 and 12 · 0.5, in steps of 2 from 10.
    assert_gives(scope, VECTOR(14, 13), "QLinearWhere",
                 {LIST(DTYPE_BOOL, 1, 0), LIST(DTYPE_UINT8, 14, 99), two, ten,
                  LIST(DTYPE_UINT8, 99, 12), SCALAR(DTYPE_FLOAT32, 0.5), SCALAR(DTYPE_UINT8, 0),
                  two, ten},
                 IN_MICROSOFT);
}

// Each of 40 boxes is held against all before it: 780 overlaps, at 50 multiply-adds each.
static void suppression_stops_at_the_limit_on_work(void **state) {
    Scope *scope = *state;
    Tensor boxes = counting_tensor(scope, SHAPE(1, 40, 4)),
           scores = counting_tensor(scope, SHAPE(1, 1, 40));
    Application all = {"NonMaxSuppression", .in = {boxes, scores, ONE_INDEX(40)}};
    scope->context->max_work = 780 * 50;
    assert_ok(scope, application_run(scope, &all));
    scope->context->max_work--;
    assert_fails(scope, application_run(scope, &all), ERROR_LIMIT, "--max-work");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(selections_give_as_much_as_their_values_say),
        SCOPED_TEST(suppression_drops_overlaps_above_the_limit),
        SCOPED_TEST(regions_are_averaged_in_bins),
        SCOPED_TEST(values_are_spread),
        SCOPED_TEST(einsum_multiplies_sums_and_takes_diagonals),
        SCOPED_TEST(attention_weighs_the_keys_that_it_may_see),
        SCOPED_TEST(a_mask_may_absorb_the_scores),
        SCOPED_TEST(fourier_transforms),
        SCOPED_TEST(fused_operators_are_their_parts),
        SCOPED_TEST(each_reading_in_use_is_known),
        SCOPED_TEST(corners_follow_the_specification_or_are_refused),
        SCOPED_TEST(any_kept_box_may_suppress),
        SCOPED_TEST(the_mean_of_nothing_has_two_readings),
        SCOPED_TEST(fused_norms_and_gelus_are_their_parts),
        SCOPED_TEST(fused_integer_operators_dequantize_first),
        SCOPED_TEST(suppression_stops_at_the_limit_on_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
