#include "support/application.h"

#define ROW(...) FLOATS(SHAPE(1, 1, COUNT_OF(((double[]){__VA_ARGS__}))), __VA_ARGS__)

static void max_pool_moves_its_window(void **state) {
    Scope *scope = *state;
    Tensor x = ROW(-5, -1, -4, -2, -3);
    Attribute two = WITH_INTS("kernel_shape", 2);
    Attribute stride = WITH_INTS("strides", 2);
    assert_gives(scope, ROW(-1, -2), "MaxPool", {x}, {two, stride});
    assert_gives(scope, ROW(-1, -2, -3), "MaxPool", {x}, {two, stride, WITH_INT("ceil_mode", 1)});
    assert_gives(scope, ROW(-5, -1, -2), "MaxPool", {x},
                 {two, stride, WITH_STRING("auto_pad", "SAME_LOWER")});
    assert_gives(scope, ROW(-4, -1, -3), "MaxPool", {x}, {two, WITH_INTS("dilations", 2)});
    assert_gives(scope, ROW(NAN, NAN, 3), "MaxPool", {ROW(1, NAN, 2, 3)}, {two});
    assert_infers(scope, "[?,3,?,4]", "MaxPool", {WITHOUT_DATA(-1, 3, -1, 5)},
                  {WITH_INTS("kernel_shape", 2, 2)});
}

// The maxima lie at (1, 0) and (0, 2) of the second channel, which starts at 6.
static void max_pool_reports_indices(void **state) {
    Scope *scope = *state;
    Tensor x = FLOATS(SHAPE(1, 2, 2, 3), 0, 0, 0, 0, 0, 0, 1, 2, 9, 8, 3, 4);
    Attribute kernel = WITH_INTS("kernel_shape", 2, 2);
    assert_tensor(APPLY(scope, "MaxPool", {x}, {kernel}, .outputs = 2)[1],
                  FLOATS(SHAPE(1, 2, 1, 2), 0, 1, 6 + 3, 6 + 2), 0);
    assert_tensor(
        APPLY(scope, "MaxPool", {x}, {kernel, WITH_INT("storage_order", 1)}, .outputs = 2)[1],
        FLOATS(SHAPE(1, 2, 1, 2), 0, 2, 6 + 1, 6 + 4), 0);
}

// The windows are [pad 3 6], [6 9 12] and [12 pad], which ceil_mode lets overhang.
static void average_pool_counts_only_real_padding(void **state) {
    Scope *scope = *state;
    Application pool = {"AveragePool",
                        {ROW(3, 6, 9, 12)},
                        .attributes = {WITH_INTS("kernel_shape", 3), WITH_INTS("strides", 2),
                                       WITH_INTS("pads", 1, 1), WITH_INT("ceil_mode", 1)}};
    assert_tensor(application_outputs(scope, &pool, __FILE__, __LINE__)[0], ROW(4.5, 9, 12), 1e-12);
    pool.attributes[4] = (Attribute)WITH_INT("count_include_pad", 1);
    assert_tensor(application_outputs(scope, &pool, __FILE__, __LINE__)[0], ROW(3, 9, 6), 1e-12);
    assert_gives(scope, FLOATS(SHAPE(1, 1, 1, 2), (0 + 1 + 3 + 4) / 4.0, (1 + 2 + 4 + 5) / 4.0),
                 "AveragePool", {counting_tensor(scope, SHAPE(1, 1, 2, 3))},
                 {WITH_INTS("kernel_shape", 2, 2)});
    assert_gives(scope, ROW(5), "LpPool", {ROW(3, -4)}, {WITH_INTS("kernel_shape", 2)});
}

static void pools_refuse_what_has_no_value(void **state) {
    Scope *scope = *state;
    Tensor x = ROW(1, 2);
    Attribute one = WITH_INTS("kernel_shape", 1);
    assert_refuses(scope, ERROR_UNSUPPORTED, "does not fit", "MaxPool", {x},
                   {WITH_INTS("kernel_shape", 3)});
    assert_refuses(scope, ERROR_UNSUPPORTED, "padding", "MaxPool", {x},
                   {one, WITH_INTS("pads", 1, 0)});
    assert_refuses(scope, ERROR_INVALID, "strides[0] is 0", "MaxPool", {x},
                   {one, WITH_INTS("strides", 0)});
    assert_refuses(scope, ERROR_INVALID, "pads has 1", "MaxPool", {x}, {one, WITH_INTS("pads", 0)});
}

// Linear interpolation of 0, 1, 2, 3 gives back the position that it read, clamped to the ends.
static void resize_transforms_positions(void **state) {
    static const struct {
        const char *transform;
        double positions[2];
    } CASES[] = {{"half_pixel", {0.5 * 2 - 0.5, 1.5 * 2 - 0.5}},
                 {"pytorch_half_pixel", {0.5, 2.5}},
                 {"asymmetric", {0, 2}},
                 {"align_corners", {0, 3}},
                 {"tf_half_pixel_for_nn", {1, 3}},
                 {"tf_crop_and_resize", {0.25 * 3, -7}}};
    Scope *scope = *state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        assert_gives(scope, tensor_wrap(DTYPE_FLOAT32, SHAPE(2), CASES[i].positions), "Resize",
                     {VECTOR(0, 1, 2, 3), VECTOR(0.25, 1.5), NO_INPUT, INDICES(2)},
                     {WITH_STRING("mode", "linear"), WITH_FLOAT("extrapolation_value", -7),
                      WITH_STRING("coordinate_transformation_mode", CASES[i].transform)});
    }
}

// Doubling reads positions 0, 0.5, 1 and 1.5.
static void resize_rounds_to_the_nearest_element(void **state) {
    Scope *scope = *state;
    Tensor x = VECTOR(5, 6);
    Attribute plain = WITH_STRING("coordinate_transformation_mode", "asymmetric");
    assert_gives(scope, VECTOR(5, 5, 6, 6), "Resize", {x, NO_INPUT, VECTOR(2)}, {plain});
    assert_gives(scope, VECTOR(5, 6, 6, 6), "Resize", {x, NO_INPUT, VECTOR(2)},
                 {plain, WITH_STRING("nearest_mode", "round_prefer_ceil")});
    assert_gives(scope, VECTOR(5, 5, 6, 6), "Upsample", {x, VECTOR(2)}, .opset = 9);
    assert_gives(scope, VECTOR(5, 5.5, 6, 6), "Resize", {x, VECTOR(2)},
                 {WITH_STRING("mode", "linear")}, .opset = 10);
}

// Halfway between samples, the cubic weights are -3, 19, 19, -3 over 32, and the antialiased
// linear ones 1, 3, 3, 1 over 8. The first tap lies outside, and repeats the 32.
static void resize_filters(void **state) {
    Scope *scope = *state;
    Tensor x = VECTOR(32, 0, 0, 0);
    Tensor half = VECTOR(0.5);
    Attribute cubic = WITH_STRING("mode", "cubic");
    assert_gives(scope, VECTOR(-3 + 19, 0), "Resize", {x, NO_INPUT, half}, {cubic});
    assert_gives(scope, VECTOR(32 * 19 / 35.0, 0), "Resize", {x, NO_INPUT, half},
                 {cubic, WITH_INT("exclude_outside", 1)});
    assert_gives(scope, VECTOR(4 + 12, 0), "Resize", {x, NO_INPUT, half},
                 {WITH_STRING("mode", "linear"), WITH_INT("antialias", 1)});
    // x is 2 * row + column; the rows are read at 0, 0.25, 0.75 and 1, the columns at 0.5.
    assert_gives(scope, FLOATS(SHAPE(4, 1), 0.5, 1, 2, 2.5), "Resize",
                 {counting_tensor(scope, SHAPE(2, 2)), NO_INPUT, VECTOR(2, 0.5)},
                 {WITH_STRING("mode", "linear")});
}

static void resize_finds_its_size(void **state) {
    Scope *scope = *state;
    Tensor x = counting_tensor(scope, SHAPE(10, 4));
    assert_infers(scope, "[7,6]", "Resize", {x, NO_INPUT, VECTOR(0.7F, 1.6F)});
    assert_infers(scope, "[?,8]", "Resize", {WITHOUT_DATA(-1, -1), NO_INPUT, NO_INPUT, INDICES(8)},
                  {WITH_INTS("axes", 1)});
    assert_infers(scope, "[5,2]", "Resize", {x, NO_INPUT, NO_INPUT, INDICES(5, 5)},
                  {WITH_STRING("keep_aspect_ratio_policy", "not_larger")});
    assert_refuses(scope, ERROR_INVALID, "scales[1] is 0", "Resize", {x, NO_INPUT, VECTOR(1, 0)});
    assert_refuses(scope, ERROR_INVALID, "both missing", "Resize", {x});
    assert_refuses(scope, ERROR_LIMIT, "", "Resize", {x, NO_INPUT, VECTOR(1e30, 1e30)});
    assert_refuses(scope, ERROR_UNSUPPORTED, "rounds", "Resize",
                   {INDICES(1, 2), NO_INPUT, VECTOR(2)}, {WITH_STRING("mode", "linear")});
}

// With aligned corners, x = 0 is between the two columns, and x = 2 half a column past the last.
static void grid_sample_reads_between_and_beyond(void **state) {
    Scope *scope = *state;
    Tensor x = FLOATS(SHAPE(1, 1, 2, 2), 2, 4, 6, 10);
    Tensor grid = FLOATS(SHAPE(1, 1, 2, 2), 0, -1, 2, 1);
    Attribute aligned = WITH_INT("align_corners", 1);
    assert_gives(scope, FLOATS(SHAPE(1, 1, 1, 2), 3, 5), "GridSample", {x, grid}, {aligned});
    assert_gives(scope, FLOATS(SHAPE(1, 1, 1, 2), 3, 10), "GridSample", {x, grid},
                 {aligned, WITH_STRING("padding_mode", "border")});
    assert_gives(scope, FLOATS(SHAPE(1, 1, 1, 2), 3, 8), "GridSample", {x, grid},
                 {aligned, WITH_STRING("padding_mode", "reflection")});
}

// A scale of 0.6 makes 4 elements 2.4 long, so the second is read at 3 / (2 - 1) or 3 / (2.4 - 1).
static void disputed_places_have_two_readings(void **state) {
    Scope *scope = *state;
    Application corners = {
        "Resize",
        {VECTOR(0, 1, 2, 3), NO_INPUT, VECTOR(0.6F)},
        .attributes = {WITH_STRING("mode", "linear"),
                       WITH_STRING("coordinate_transformation_mode", "align_corners")}};
    assert_tensor(application_vary(scope, &corners, false, 0), VECTOR(0, 3), 0);
    assert_tensor(application_vary(scope, &corners, true, 0), VECTOR(0, 3 / 1.4), 1e-6);
    Application overhang = {"AveragePool",
                            {ROW(2, 4, 8)},
                            .attributes = {WITH_INTS("kernel_shape", 2), WITH_INTS("strides", 2),
                                           WITH_INT("ceil_mode", 1),
                                           WITH_INT("count_include_pad", 1)},
                            .opset = 11};
    assert_tensor(application_vary(scope, &overhang, false, 0), ROW(3, 8), 0);
    assert_tensor(application_vary(scope, &overhang, true, 0), ROW(3, 8 / 2.0), 0);
}

// Output 300 reads position 100 when tripled, which moves by the slip times 101.
static void noise_moves_only_inexact_positions(void **state) {
    Scope *scope = *state;
    Application resize = {"Upsample",
                          {counting_tensor(scope, SHAPE(200)), VECTOR(3)},
                          .attributes = {WITH_STRING("mode", "linear")},
                          .opset = 9};
    Tensor tripled = application_vary(scope, &resize, false, 1e-6);
    require(fabs(fabs(tensor_at(&tripled, 300) - 100) - 101e-6) < 1e-12);
    resize.in[1] = VECTOR(2);
    Tensor doubled = application_vary(scope, &resize, false, 1e-6);
    require(tensor_at(&doubled, 301) == 150.5);
}

// On 0, 1, 2 and so on, a window's mean is the middle of its ends, and its maximum the last.
static void long_rows_slide_as_short_ones_do(void **state) {
    for (int64_t width = 5; width < 20; width++)
        for (int largest = 0; largest < 2; largest++) {
            Tensor y = APPLY(*state, largest ? "MaxPool" : "AveragePool",
                             {counting_tensor(*state, SHAPE(1, 1, width))},
                             {WITH_INTS("kernel_shape", 3), WITH_INTS("dilations", 2),
                              WITH_INTS("pads", 2, 2)})[0];
            for (int64_t i = 0; i < width; i++) {
                double first = (double)(i < 2 ? i : i - 2),
                       last = (double)(i + 2 < width ? i + 2 : i);
                require(fabs(tensor_at(&y, (size_t)i) - (largest ? last : (first + last) / 2)) <
                        1e-12);
            }
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(max_pool_moves_its_window),
        SCOPED_TEST(max_pool_reports_indices),
        SCOPED_TEST(average_pool_counts_only_real_padding),
        SCOPED_TEST(pools_refuse_what_has_no_value),
        SCOPED_TEST(resize_transforms_positions),
        SCOPED_TEST(resize_rounds_to_the_nearest_element),
        SCOPED_TEST(resize_filters),
        SCOPED_TEST(resize_finds_its_size),
        SCOPED_TEST(grid_sample_reads_between_and_beyond),
        SCOPED_TEST(disputed_places_have_two_readings),
        SCOPED_TEST(noise_moves_only_inexact_positions),
        SCOPED_TEST(long_rows_slide_as_short_ones_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
