#include "support/workshop.h"

#include <stdlib.h>

static const char CAUSES[] = SOURCE_DIR "/tests/data/causes.cases.yaml";

// The window [1,2;4,5] with the kernel [1,2;3,4] gives 1 + 4 + 12 + 20 = 37; flipped, 4 + 6 + 8
// + 5.
static const char CASES[] =
    "cases:\n"
    "- {name: window, op: Conv, x: {shape: [1,1,3,3], data: [1,2,3, 4,5,6, 7,8,9]},\n"
    "   w: {shape: [1,1,2,2], data: [1,2,3,4]}, b: {shape: [1], data: [2]},\n"
    "   y: {shape: [1,1,2,2], data: [39,49,69,79]}}\n"
    "- {name: one wrong, op: Conv, x: {shape: [1,1,4], data: [1,2,3,4]},\n"
    "   w: {shape: [1,1,2], data: [1,10]}, y: {shape: [1,1,3], data: [21,32,50]}}\n"
    "- {name: padded groups, op: Conv, attributes: {group: 2, auto_pad: SAME_LOWER},\n"
    "   x: {shape: [1,2,2], data: [1,2, 3,4]}, w: {shape: [2,1,2], data: [1,10, 100,1000]}}\n"
    "- {name: overlap, op: ConvTranspose, attributes: {strides: [2]},\n"
    "   x: {shape: [1,1,2], data: [1,2]}, w: {shape: [1,1,3], data: [1,10,100]}}\n";

static const char *cases(Scope *scope) {
    return write_text(scope, temporary_folder(scope), "a.cases.yaml", CASES);
}

static void assert_json(Scope *scope, const json_t *root, const char *path, const char *expected) {
    char *text = json_dumps(json_at(root, path), JSON_COMPACT | JSON_ENCODE_ANY);
    require(text && scope_defer(scope, free, text));
    assert_string_equal(text, expected);
}

static void the_worked_window_reads_at_a_glance(void **state) {
    Finished shown =
        CONVCHECK(*state, "explain", cases(*state), "--case", "window", "--as", "kernel-flipped");
    assert_status(shown, 0);
    assert_contains(shown.output, "  1 2     ×  1 2     =   1  4     →   1  5 ");
    assert_contains(shown.output, " 1 2     ×  4 3     =  4 6       →   4 10\n");
    assert_contains(shown.output, "37 + bias 2 = 39");
    assert_contains(shown.output, "23 + bias 2 = 25");
}

static void a_wrong_reading_keeps_the_stored_indices(void **state) {
    Finished shown = CONVCHECK(*state, "explain", cases(*state), "--case", "window", "--at",
                               "[0,0,1,1]", "--as", "kernel-flipped", "--format", "json");
    assert_json(*state, shown.json, "terms.1",
                "{\"x_index\":[0,0,1,2],\"w_index\":[0,0,0,1],\"x\":6.0,\"w\":2.0,\"product\":12.0,"
                "\"sum\":17.0}");
    assert_json(*state, shown.json, "as.terms.1.w_index", "[0,0,1,0]");
    require(json_number_at(shown.json, "value") == 79 &&
            json_number_at(shown.json, "stored") == 79);
    require(json_number_at(shown.json, "as.value") == 5 * 4 + 6 * 3 + 8 * 2 + 9 * 1 + 2);
}

static void the_default_is_the_worst_element(void **state) {
    Finished shown =
        CONVCHECK(*state, "explain", cases(*state), "--case", "one wrong", "--format", "json");
    assert_json(*state, shown.json, "at", "[0,0,2]");
    require(json_number_at(shown.json, "value") == 43 &&
            json_number_at(shown.json, "stored") == 50);
}

static void padding_and_groups_are_shown(void **state) {
    const char *path = cases(*state);
    Finished shown = CONVCHECK(*state, "explain", path, "--case", "padded groups", "--at", "0,1,0",
                               "--format", "json");
    assert_json(*state, shown.json, "terms.0.x_index", "null");
    assert_json(*state, shown.json, "terms.1.x_index", "[0,1,0]");
    assert_json(*state, shown.json, "stored", "null");
    require(json_number_at(shown.json, "value") == 3000);
    shown = CONVCHECK(*state, "explain", path, "--case", "padded groups", "--at", "0,1,0", "--as",
                      "pad-mode");
    assert_contains(shown.output, "a total of 1, the odd one at the beginning");
    assert_contains(shown.output, "Group 1 of 2 joins input channel 1 to output channel 1.");
    assert_contains(shown.output, "(0) 3");
    assert_contains(shown.output, "(4) 3");
}

static void a_transposed_element_lists_its_overlapping_windows(void **state) {
    Finished shown =
        CONVCHECK(*state, "explain", cases(*state), "--case", "overlap", "--at", "0,0,2");
    assert_contains(shown.output, "2 windows overlap here:\n"
                                  "  x[0,0,1] × w[0,0,0]  2 ×   1 =   2  sum   2\n"
                                  "  x[0,0,0] × w[0,0,2]  1 × 100 = 100  sum 102\n");
}

// Each case there is named after its cause, and its numbers are small integers.
static void every_cause_shows_the_variant_that_gives_the_stored_value(void **state) {
    Finished checked = CONVCHECK(*state, "check", CAUSES, "--format", "json");
    const json_t *all = json_at(checked.json, "cases");
    require(json_array_size(all) > 30);
    for (size_t i = 0; i < json_array_size(all); i++) {
        const char *name = json_text_at(json_array_get(all, i), "name");
        Finished shown =
            CONVCHECK(*state, "explain", CAUSES, "--case", name, "--as", name, "--format", "json");
        assert_status(shown, 0);
        require(json_is_true(json_at(shown.json, "as.matches_stored")));
        assert_float_equal(json_number_at(shown.json, "as.value"),
                           json_number_at(shown.json, "stored"), 1e-4);
    }
}

static void the_command_that_check_prints_works(void **state) {
    Finished shown = run_shell(
        *state, SOURCE_DIR,
        "eval \"$(convcheck examples/flipped | sed -n 's/.*See it: //p') --format json\"");
    assert_status(shown, 0);
    assert_string_equal(json_text_at(shown.json, "as.causes.0"), "kernel-flipped");
    require(json_is_true(json_at(shown.json, "as.matches_stored")));
}

static void a_model_without_data_gets_seeded_values(void **state) {
    const char *model =
        write_onnx(*state, temporary_folder(*state), "m.onnx", "ModelProto",
                   MODEL("node {op_type: 'Unheard' input: 'x' output: 'h'} "
                         "node {op_type: 'Conv' name: 'c' input: ['h', 'w'] output: 'y'} "
                         "input " DECLARED("x", 1, DIM(1) DIM(40) "dim {dim_param: 'n'}") //
                         "input " DECLARED("w", 1, DIM(2) DIM(40) DIM(3)) "output {name: 'y'}"));
    Finished shown = CONVCHECK(*state, "explain", model);
    assert_status(shown, 0);
    assert_contains(shown.output, "X and W hold seeded values");
    assert_contains(shown.output, "and 117 more terms");
    shown = CONVCHECK(*state, "explain", model, "--node", "y", "--format", "json");
    assert_int_equal(json_array_size(json_at(shown.json, "terms")), 40 * 3);
    require(json_number_at(shown.json, "terms.0.w") != json_number_at(shown.json, "terms.2.w"));
}

static void a_name_that_two_convs_share_chooses_neither(void **state) {
    const char *model =
        write_onnx(*state, temporary_folder(*state), "m.onnx", "ModelProto",
                   MODEL("node {op_type: 'Conv' name: 'c' input: ['x', 'w'] output: 'h'} "
                         "node {op_type: 'Conv' name: 'c' input: ['h', 'w'] output: 'y'} "
                         "input " DECLARED("x", 1, DIM(1) DIM(1) DIM(9)) //
                         "input " DECLARED("w", 1, DIM(1) DIM(1) DIM(3)) "output {name: 'y'}"));
    Finished shown = CONVCHECK(*state, "explain", model, "--node", "c");
    assert_status(shown, 2);
    assert_contains(shown.errors, "such as h or y");
    assert_status(CONVCHECK(*state, "explain", model, "--node", "y"), 0);
}

static void mistakes_are_named(void **state) {
    const char *path = cases(*state);
    const char *const TRIES[][3] = {
        {"--at", "0,0,2,0", "has the shape [1,1,2,2]"},
        {"--at", "0,0", "is no element"},
        {"--at", "0,-1", "counted from 0"},
        {"--node", "z", "no conv called \"z\"; it has y"},
        {"--as", "kernel-fliped", "did you mean 'kernel-flipped'"},
        {"--as", "stride-ignored", "does not apply to this Conv"},
    };
    for (size_t i = 0; i < COUNT_OF(TRIES); i++) {
        Finished shown =
            CONVCHECK(*state, "explain", path, "--case", "window", TRIES[i][0], TRIES[i][1]);
        assert_status(shown, 2);
        assert_contains(shown.errors, TRIES[i][2]);
    }
}

// The Pad gives [0,1,2,3], so the first element is 10; reflected, it is 2 + 10.
static void a_pad_before_the_conv_counts_where_the_cause_needs_it(void **state) {
    const char *path = write_onnx(
        *state, temporary_folder(*state), "model.onnx", "ModelProto",
        MODEL(NODE("Pad", "['x', 'pads']", "u", "") NODE("Conv", "['u', 'w']", "y", "") Y(OPEN)
                  WEIGHTS
              "initializer {name: 'x' data_type: 1 dims: [1, 1, 3] float_data: [1, 2, 3]} "
              "initializer {name: 'pads' data_type: 7 dims: 6 int64_data: [0, 0, 1, 0, 0, 0]} "));
    const char *shown = CONVCHECK(*state, "explain", path, "--as", "pad-mode").output;
    assert_contains(shown, "The node u before it counts as its padding.");
    assert_contains(shown, "the model gives  10\n  as pad-mode      12\n");
}

// The offsets are (0,1) for channel 0 and (1,0) for channel 1, and the mask is 0.5 and 2.
static void a_deformable_term_shows_where_it_reads(void **state) {
    Finished run = CONVCHECK_IN(*state, SOURCE_DIR, "explain", "testcases/deformable.cases.yaml",
                                "--case", "deformable, a mask and two offset groups");
    assert_contains(run.output, "0.5 × x[0,0,0,1]");
    assert_contains(run.output, "2 × x[0,1,1,0]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(the_worked_window_reads_at_a_glance),
        SCOPED_TEST(a_wrong_reading_keeps_the_stored_indices),
        SCOPED_TEST(the_default_is_the_worst_element),
        SCOPED_TEST(padding_and_groups_are_shown),
        SCOPED_TEST(a_transposed_element_lists_its_overlapping_windows),
        SCOPED_TEST(every_cause_shows_the_variant_that_gives_the_stored_value),
        SCOPED_TEST(the_command_that_check_prints_works),
        SCOPED_TEST(a_model_without_data_gets_seeded_values),
        SCOPED_TEST(a_name_that_two_convs_share_chooses_neither),
        SCOPED_TEST(mistakes_are_named),
        SCOPED_TEST(a_pad_before_the_conv_counts_where_the_cause_needs_it),
        SCOPED_TEST(a_deformable_term_shows_where_it_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
