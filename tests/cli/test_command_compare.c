// scripts/verify/frameworks.py runs the generated code; here it is only read.
#include "support/workshop.h"

static const char CASES[] =
    "cases:\n"
    "- {name: flipped, op: Conv, x: {shape: [1,1,3,3], data: [1,2,3, 4,5,6, 7,8,9]},\n"
    "   w: {shape: [1,1,2,2], data: [1,2,3,4]}, y: {shape: [1,1,2,2], data: [23,33,53,63]}}\n"
    "- {name: symmetric, op: Conv, attributes: {auto_pad: SAME_UPPER},\n"
    "   x: {shape: [1,1,3], data: [1,2,3]}, w: {shape: [1,1,2], data: [1,1]}}\n"
    "- {name: lopsided, op: Conv, attributes: {pads: [1,2,3,4]},\n"
    "   x: {shape: [1,1,1,1], data: [1]}, w: {shape: [1,1,1,1], data: [1]}}\n"
    "- {name: cropped, op: ConvTranspose, attributes: {strides: [2], pads: [1,1], output_padding: "
    "[1]},\n"
    "   x: {shape: [1,1,2], data: [1,2]}, w: {shape: [1,1,3], data: [1,10,100]}}\n";

static const char *cases(Scope *scope) {
    return write_text(scope, temporary_folder(scope), "a.cases.yaml", CASES);
}

static const json_t *reading(const json_t *report, const char *cause) {
    const json_t *readings = json_at(report, "readings");
    for (size_t i = 0; i < json_array_size(readings); i++)
        if (text_equal(json_text_at(json_array_get(readings, i), "cause"), cause))
            return json_array_get(readings, i);
    return NULL;
}

static void readings_stand_side_by_side(void **state) {
    const char *path = cases(*state);
    Finished shown = CONVCHECK(*state, "compare", path, "--case", "flipped");
    assert_status(shown, 0);
    assert_contains(shown.output, "  37  47    23* 33*     23* 33*           35* 45*");
    shown = CONVCHECK(*state, "compare", path, "--case", "flipped", "--format", "json");
    const json_t *flipped = reading(shown.json, "kernel-flipped");
    require(flipped && json_number_at(flipped, "differing") == 4);
    require(json_number_at(flipped, "largest_difference") == 37 - 23);
    require(json_is_true(json_at(flipped, "matches_stored")));
    assert_int_equal(json_array_size(json_at(flipped, "other_variants")), 2); // one axis each
    require(json_is_false(json_at(reading(shown.json, "kernel-transposed"), "matches_stored")));
}

// [3,5,3] whichever way the kernel is read, and [1,3,5] with the pad at the beginning.
static void readings_that_the_data_cannot_tell_apart_are_named(void **state) {
    const char *path = cases(*state);
    Finished shown = CONVCHECK(*state, "compare", path, "--case", "symmetric");
    assert_contains(shown.output, "from ONNX's reading: kernel-flipped");
    assert_contains(shown.output, "  odd-pad-side = pads-ends-swapped\n");
    shown = CONVCHECK(*state, "compare", path, "--case", "symmetric", "--format", "json", "--with",
                      "kernel-flipped,auto-pad-ignored,bias-dropped");
    assert_int_equal(json_array_size(json_at(shown.json, "readings")), 1);
    require(json_number_at(shown.json, "readings.0.shape.2") == 2);
    assert_string_equal(json_text_at(shown.json, "hidden.0"), "kernel-flipped");
    assert_string_equal(json_text_at(shown.json, "inapplicable.0"), "bias-dropped");
}

static void each_framework_gets_its_own_spelling(void **state) {
    const char *path = cases(*state);
    const char *const EXPECTED[][3] = {
        {"lopsided", "pytorch", "F.pad(x, (2, 4, 1, 3))"},
        {"lopsided", "tensorflow", "tf.pad(x, [(0, 0), (1, 3), (2, 4), (0, 0)])"},
        {"lopsided", "jax", "padding=[(1, 3), (2, 4)]"},
        {"lopsided", "scipy", "signal.correlate(xc, wc, \"valid\""},
        {"cropped", "pytorch", "padding=(1,), output_padding=(1,)"},
        {"cropped", "tensorflow", "y = y[:, 1:]"},
        {"cropped", "jax", "padding=[(1, 2)]"}, // span - 1 - p, and the output_padding
        {"cropped", "scipy", "signal.convolve(xc, wc, \"full\""},
    };
    for (size_t i = 0; i < COUNT_OF(EXPECTED); i++) {
        Finished shown =
            CONVCHECK(*state, "compare", path, "--case", EXPECTED[i][0], "--to", EXPECTED[i][1]);
        assert_status(shown, 0);
        assert_contains(shown.output, "\ndef conv(x, w, b=None):\n");
        assert_contains(shown.output, EXPECTED[i][2]);
    }
}

static void a_name_stays_in_its_comment(void **state) {
    const char *model = write_onnx(
        *state, temporary_folder(*state), "m.onnx", "ModelProto",
        MODEL("node {op_type: 'Conv' name: 'a\\nb = 1\\r\"\"\"' input: ['x', 'w'] output: 'y' "
              "      attribute {name: 'auto_pad' type: STRING s: 'SAME_UPPER'} "
              "      attribute {name: 'strides' type: INTS ints: 2}} "
              "input " DECLARED("x", 1, DIM(1) DIM(1) "dim {dim_param: 'n'}") //
              "input " DECLARED("w", 1, DIM(1) DIM(1) DIM(3)) "output {name: 'y'}"));
    Finished shown = CONVCHECK(*state, "compare", model, "--to", "jax", "--format", "json");
    assert_contains(json_text_at(shown.json, "code"), "\n\n# Node: a?b = 1?\"\"\"\n");
    assert_contains(json_text_at(shown.json, "code"),
                    "begin0, end0 = same_pads(x.shape[2], 2, 3)\n");
}

// In float16, 2048 + 1 is 2048, so the conv's input is 0 where the exact one is 1. That
// is far off for a conv of exact operands, and honest here.
static void an_inner_conv_gets_the_tolerance_of_check(void **state) {
    const char *folder = temporary_folder(*state);
    write_onnx(*state, folder, "model.onnx", "ModelProto",
               MODEL("node {op_type: 'Add' input: ['x', 'c'] output: 'u'} "
                     "node {op_type: 'Sub' input: ['u', 'c'] output: 'v'} "
                     "node {op_type: 'Conv' input: ['v', 'w'] output: 'y'} "
                     "initializer {name: 'c' data_type: 10 int32_data: 26624} "
                     "initializer {name: 'w' data_type: 10 dims: [1, 1, 1] int32_data: 15360} "
                     "input " DECLARED("x", 10, DIM(1) DIM(1) DIM(3)) //
                     "output " DECLARED("y", 10, DIM(1) DIM(1) DIM(3))));
    // x = [1, 512, 1024] and y = [0, 512, 1024].
    write_npy(*state, folder, "test_data_set_0/input_0.npy", "<f2", "(1, 1, 3)",
              (uint16_t[]){0x3c00, 0x6000, 0x6400}, 6);
    write_npy(*state, folder, "test_data_set_0/output_0.npy", "<f2", "(1, 1, 3)",
              (uint16_t[]){0, 0x6000, 0x6400}, 6);
    assert_status(CONVCHECK(*state, "check", folder), 0);
    assert_contains(CONVCHECK(*state, "compare", folder).output, "expected output matches");
    assert_contains(CONVCHECK(*state, "explain", folder, "--at", "0,0,0").output, "agrees");
    assert_contains(CONVCHECK(*state, "compare", folder, "--atol", "0.5").output,
                    "expected output differs");
}

static void a_cause_of_another_node_is_turned_away(void **state) {
    const char *path = cases(*state);
    assert_contains(
        CONVCHECK(*state, "compare", path, "--case", "flipped", "--with", "softmax-axis").errors,
        "softmax-axis lies in other nodes, or between two");
    assert_contains(
        CONVCHECK(*state, "explain", path, "--case", "flipped", "--as", "input-rescaled").errors,
        "input-rescaled lies in a model's input");
}

// Flipped on the second axis only, [1,2;4,5] gives 2 + 2 + 16 + 15 = 35. The first variant, flipped
// on both, gives 23, which only a wide tolerance takes for that.
static void the_variant_that_matches_comes_first(void **state) {
    static const char ONE_AXIS[] =
        "cases:\n"
        "- {name: a, op: Conv, x: {shape: [1,1,3,3], data: [1,2,3, 4,5,6, 7,8,9]},\n"
        "   w: {shape: [1,1,2,2], data: [1,2,3,4]}, y: {shape: [1,1,2,2], data: [35,45,65,75]}}\n";
    const char *path = write_text(*state, temporary_folder(*state), "a.cases.yaml", ONE_AXIS);
    Finished shown = CONVCHECK(*state, "compare", path, "--format=json", "--with=kernel-flipped");
    require(json_number_at(shown.json, "readings.0.largest_difference") == 37 - 35);
    require(json_is_true(json_at(shown.json, "readings.0.matches_stored")));
    require(json_is_false(json_at(shown.json, "readings.0.other_variants.0.matches_stored")));
    shown =
        CONVCHECK(*state, "compare", path, "--format=json", "--with=kernel-flipped", "--atol=12");
    require(json_number_at(shown.json, "readings.0.largest_difference") == 37 - 23);
    require(json_is_true(json_at(shown.json, "readings.0.matches_stored")));
}

// The Pad gives [0,1,2,3,4]. Reflected it is [2,1,2,3,4], whose first window is 2 + 10.
static void a_pad_before_the_conv_counts_as_its_padding(void **state) {
    Workshop workshop = with_model(
        *state, MODEL(NODE("Pad", "['x', 'pads']", "u", "") NODE("Conv", "['u', 'w']", "y", "")
                          X(OPEN) Y(OPEN) WEIGHTS "initializer {name: 'pads' data_type: 7 dims: 6 "
                                                  "int64_data: [0, 0, 1, 0, 0, 0]} "));
    store(workshop, "12, 21, 32, 43", 4);
    Finished shown = CONVCHECK(*state, "compare", workshop.folder, "--format=json");
    const json_t *reflected = reading(shown.json, "pad-mode");
    require(reflected && json_is_true(json_at(reflected, "matches_stored")));
    require(json_number_at(reflected, "largest_difference") == 12 - 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(readings_stand_side_by_side),
        SCOPED_TEST(readings_that_the_data_cannot_tell_apart_are_named),
        SCOPED_TEST(each_framework_gets_its_own_spelling),
        SCOPED_TEST(an_inner_conv_gets_the_tolerance_of_check),
        SCOPED_TEST(a_cause_of_another_node_is_turned_away),
        SCOPED_TEST(a_name_stays_in_its_comment),
        SCOPED_TEST(the_variant_that_matches_comes_first),
        SCOPED_TEST(a_pad_before_the_conv_counts_as_its_padding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
