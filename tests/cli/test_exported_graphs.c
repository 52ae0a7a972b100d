// What only a model file can say: loops, sequences, other layouts and types of weights.
#include "support/command.h"
#include "support/files.h"

#define NODE(op, in, out, rest) \
    "node {op_type: '" op "' input: [" in "] output: [" out "] " rest "} "
#define NAMED(role, name) role " {name: '" name "'} "
#define SCALAR(name, type, data) "initializer {name: '" name "' data_type: " #type " " data "} "
#define INT(name, value) "attribute {name: '" name "' type: INT i: " #value "} "
#define BODY(graph) "attribute {name: 'body' type: GRAPH g {" graph "}} "
#define X "input " DECLARED("x", 1, DIM(1) DIM(1) DIM(3)) NAMED("output", "y")
#define W "initializer {name: 'w' data_type: 1 dims: [1, 1, 2] float_data: [1, 10]} "
#define PADDED "attribute {name: 'pads' type: INTS ints: [0, 1]} "
#define CONV(in, out) NODE("Conv", "'" in "', 'w'", "'" out "'", "name: 'conv' " PADDED)
#define ROUND NAMED("input", "i") NAMED("input", "c") NAMED("input", "h") NAMED("output", "c")
#define LOOP(rounds, outputs, body) \
    SCALAR("n", 7, "int64_data: " rounds) NODE("Loop", "'n', '', 'x'", outputs, BODY(ROUND body))

// x is [1, 2, 3], which the conv turns into [21, 32, 3], and that into [341, 62, 3].
static const char *write_case(Scope *scope, const char *graph, const char *y) {
    const char *folder = temporary_folder(scope);
    write_onnx(scope, folder, "model.onnx", "ModelProto", text_format(scope, MODEL("%s"), graph));
    write_onnx(scope, folder, "test_data_set_0/input_0.pb", "TensorProto",
               "data_type: 1 dims: [1, 1, 3] float_data: [1, 2, 3]");
    write_onnx(scope, folder, "test_data_set_0/output_0.pb", "TensorProto",
               text_format(scope, "data_type: 1 %s", y));
    return folder;
}

static Finished judge(Scope *scope, const char *graph, const char *y, const char *verdict) {
    Finished run = CONVCHECK(scope, write_case(scope, graph, y), "--all", "--format", "json");
    assert_contains(run.output, snippet_format("\"verdict\": \"%s\"", verdict).text);
    return run;
}

#define ROW(values) "dims: [1, 1, 3] float_data: [" values "]"

static void a_conv_in_a_loop_is_judged_like_any_other(void **state) {
    static const char TWICE[] = X W LOOP("2", "'y'", CONV("h", "o") NAMED("output", "o"));
    Finished run = judge(*state, TWICE, ROW("341, 62, 3"), "pass");
    assert_int_equal(json_number_at(run.json, "cases.0.coverage.vouched"), 1);
    // Flipped, the rounds give [12, 23, 30] and [143, 260, 300].
    run = judge(*state, TWICE, ROW("143, 260, 300"), "fail");
    assert_string_equal(json_text_at(run.json, "cases.0.explanations.0.causes.0"),
                        "kernel-flipped");
    judge(
        *state,
        X W LOOP("0", "'y'", NODE("Conv", "'x', 'w'", "'o'", INT("group", 2)) NAMED("output", "o")),
        ROW("1, 2, 3"), "invalid");
}

static void assert_flip_is_named(Scope *scope, const char *graph, const char *y) {
    Finished run = judge(scope, graph, y, "fail");
    assert_string_equal(json_text_at(run.json, "cases.0.explanations.0.causes.0"),
                        "kernel-flipped");
}

#define BRANCH(name, graph) "attribute {name: '" name "_branch' type: GRAPH g {" graph "}} "

static void every_round_counts(void **state) {
    // Only the second of three rounds convolves.
    static const char ONCE[] = X W SCALAR("one", 7, "int64_data: 1")
        LOOP("3", "'y'",
             NODE("Equal", "'i', 'one'", "'now'", "")
                 NODE("If", "'now'", "'o'",
                      BRANCH("then", CONV("h", "a") NAMED("output", "a"))
                          BRANCH("else", NAMED("output", "h"))) NAMED("output", "o"));
    judge(*state, ONCE, ROW("21, 32, 3"), "pass");
    assert_flip_is_named(*state, ONCE, ROW("12, 23, 30"));
    // The conv reads zeros, then x; and x is added to what it gives.
    assert_flip_is_named(*state,
                         X W SCALAR("n", 7, "int64_data: 2") NODE("Sub", "'x', 'x'", "'zero'", "")
                             NODE("Loop", "'n', '', 'zero'", "'y'",
                                  BODY(ROUND CONV("h", "a") NODE("Add", "'a', 'x'", "'o'", "")
                                           NAMED("output", "o"))),
                         ROW("13, 25, 33"));
}

// The conv's outputs above 10 are kept, and a flip makes it [12, 23, 30].
static void a_shape_may_rest_on_a_conv(void **state) {
    static const char KEPT[] =
        X W SCALAR("least", 1, "float_data: 10") SCALAR("flat", 7, "dims: 1 int64_data: -1")
            CONV("x", "a") NODE("Reshape", "'a', 'flat'", "'b'", "")
                NODE("Greater", "'b', 'least'", "'k'", "") NODE("Compress", "'b', 'k'", "'y'", "");
    judge(*state, KEPT, "dims: 2 float_data: [21, 32]", "pass");
    assert_flip_is_named(*state, KEPT, "dims: 3 float_data: [12, 23, 30]");
}

static void a_loop_collects_stops_and_has_a_limit(void **state) {
    judge(*state,
          X W LOOP("3", "'last', 'y'", CONV("h", "o") NAMED("output", "o") NAMED("output", "h")),
          "dims: [3, 1, 1, 3] float_data: [1, 2, 3, 21, 32, 3, 341, 62, 3]", "pass");
    judge(*state, X LOOP("0", "'y'", NODE("Neg", "'h'", "'o'", "") NAMED("output", "o")),
          ROW("1, 2, 3"), "pass");
    // It doubles h while h's sum, which starts at 6, is below 20.
    judge(*state,
          X SCALAR("go", 9, "int32_data: 1") SCALAR("most", 1, "float_data: 20")
              NODE("Loop", "'', 'go', 'x'", "'y'",
                   BODY(NAMED("input", "i") NAMED("input", "c") NAMED("input", "h")
                            NODE("Add", "'h', 'h'", "'o'", "") NODE("ReduceSum", "'o'", "'s'", "")
                                NODE("Less", "'s', 'most'", "'d'", "") NAMED("output", "d")
                                    NAMED("output", "o"))),
          ROW("4, 8, 12"), "pass");
    Finished run =
        judge(*state, X LOOP("999999999999", "'y'", NAMED("output", "h")), ROW("1, 2, 3"), "error");
    assert_contains(run.output, "loops repeat more than the limit");
}

static void a_scan_runs_along_its_axis_in_its_direction(void **state) {
    judge(*state,
          X SCALAR("zero", 1, "dims: [1, 1] float_data: 0")
              NODE("Scan", "'zero', 'x'", "'total', 'y'",
                   INT("num_scan_inputs",
                       1) "attribute {name: 'scan_input_axes' ints: -1} attribute {name: "
                          "'scan_output_axes' ints: 2} attribute {name: 'scan_input_directions' "
                          "ints: 1} " BODY(NAMED("input", "s") NAMED("input", "e")
                                               NODE("Add", "'s', 'e'", "'o'", "")
                                                   NAMED("output", "o") NAMED("output", "o"))),
          ROW("3, 5, 6"), "pass");
}

static void a_sequence_is_split_changed_and_joined(void **state) {
    judge(*state,
          X SCALAR("first", 7, "int64_data: 0")
              NODE("SplitToSequence", "'x'", "'s'", INT("axis", 2))
                  NODE("SequenceAt", "'s', 'first'", "'e'", "")
                      NODE("SequenceErase", "'s', 'first'", "'t'", "")
                          NODE("SequenceInsert", "'t', 'e'", "'u'", "")
                              NODE("ConcatFromSequence", "'u'", "'y'", INT("axis", -1)),
          ROW("2, 3, 1"), "pass");
}

#define GROWN(rounds, inserted, y)                                                              \
    X W SCALAR("n", 7, "int64_data: " rounds) SCALAR("first", 7, "int64_data: 0")               \
        NODE("SequenceConstruct", "'x'", "'s'", "")                                             \
            NODE("Loop", "'n', '', 'x', 's'", "'last', 'all'",                                  \
                 BODY(ROUND NAMED("input", "list") CONV("h", "o")                               \
                          NODE("SequenceInsert", inserted, "'longer'", "") NAMED("output", "o") \
                              NAMED("output", "longer"))) y
#define JOINED NODE("ConcatFromSequence", "'all'", "'y'", INT("axis", 2))

static void a_loop_may_grow_a_sequence(void **state) {
    assert_contains(
        judge(*state, GROWN("0", "'list', 'o'", JOINED), ROW("1, 2, 3"), "unchecked").output,
        "The expected values agree");
    judge(*state, GROWN("2", "'list', 'o'", JOINED),
          "dims: [1, 1, 9] float_data: [1, 2, 3, 21, 32, 3, 341, 62, 3]", "pass");
    judge(*state, GROWN("2", "'list', 'o', 'first'", JOINED),
          "dims: [1, 1, 9] float_data: [341, 62, 3, 21, 32, 3, 1, 2, 3]", "pass");
#define COUNTED \
    NODE("SequenceLength", "'all'", "'count'", "") NODE("Cast", "'count'", "'y'", INT("to", 1))
    assert_contains(
        judge(*state, GROWN("5000", "'list', 'x'", COUNTED), "float_data: 5001", "unchecked")
            .output,
        "The expected values agree");
    Finished run =
        judge(*state, GROWN("5000", "'list', 'x', 'first'", COUNTED), "float_data: 5001", "error");
    assert_contains(run.output, "limited to 4096 tensors");
}

// The conv gives [21, 32, 3].
static void an_unsorted_top_k_may_come_in_any_order(void **state) {
    static const char BEST[] = X W SCALAR("k", 7, "dims: 1 int64_data: 2") CONV("x", "a")
        NODE("TopK", "'a', 'k'", "'y', 'i'", INT("sorted", 0));
    judge(*state, BEST, "dims: [1, 1, 2] float_data: [32, 21]", "pass");
    judge(*state, BEST, "dims: [1, 1, 2] float_data: [21, 32]", "pass");
    judge(*state, BEST, "dims: [1, 1, 2] float_data: [32, 3]", "fail");
}

// The last two queries see one key each, and the first none.
static void a_wholly_masked_row_may_follow_any_runtime(void **state) {
    static const char ATTENTION[] =
        X SCALAR("mask", 9, "dims: [3, 3] int32_data: [0, 0, 0, 1, 0, 0, 0, 0, 1]")
            NODE("Transpose", "'x'", "'t'", "attribute {name: 'perm' ints: [0, 2, 1]}")
                NODE("Attention", "'t', 't', 't', 'mask'", "'y'",
                     INT("q_num_heads", 1) INT("kv_num_heads", 1));
    judge(*state, ATTENTION, "dims: [1, 3, 1] float_data: [0, 1, 3]", "pass");
    judge(*state, ATTENTION, "dims: [1, 3, 1] float_data: [2, 1, 3]", "pass");
    judge(*state, ATTENTION, "dims: [1, 3, 1] float_data: [nan, 1, 3]", "pass");
    judge(*state, ATTENTION, "dims: [1, 3, 1] float_data: [1, 1, 3]", "fail");
}

// With `axis`, the second operand does not broadcast as numpy's would, so it cannot go on alone.
static void an_old_add_may_place_its_operand(void **state) {
    judge(*state,
          X SCALAR("a", 1, "dims: [2, 3] float_data: [0, 0, 0, 0, 0, 0]")
              SCALAR("b", 1, "dims: 2 float_data: [1, 2]") NODE("Mul", "'x', 'a'", "'wide'", "")
                  NODE("Flatten", "'wide'", "'rows'", INT("axis", 2))
                      NODE("ReduceSum", "'x'", "'sum'", INT("keepdims", 0))
                          NODE("Mul", "'sum', 'b'", "'column'", "")
                              NODE("Add", "'rows', 'column'", "'y'", INT("axis", 0)),
          "dims: [2, 3] float_data: [6, 6, 6, 12, 12, 13]", "fail");
}

#define DEQUANTIZED(type, bytes)                                                                 \
    X SCALAR("q", type, "dims: [1, 1, 2] raw_data: '" bytes "'") SCALAR("s", 1, "float_data: 2") \
        NODE("DequantizeLinear", "'q', 's'", "'w'", "") CONV("x", "y")

// Each holds the weights -1 and 5, which are then doubled.
static void weights_may_be_tiny_sparse_or_channels_last(void **state) {
    judge(*state, DEQUANTIZED(22, "\\x5f"), ROW("18, 26, -6"), "pass");
    judge(*state, DEQUANTIZED(17, "\\xb8\\x4a"), ROW("18, 26, -6"),
          "pass"); // 1 0111 000, 0 1001 010
    judge(*state, DEQUANTIZED(19, "\\xbc\\x45"), ROW("18, 26, -6"),
          "pass"); // 1 01111 00, 0 10001 01
    judge(*state,
          X NODE("Constant", "", "'w'",
                 "attribute {name: 'sparse_value' sparse_tensor {dims: [1, 1, 2] "
                 "values {data_type: 1 dims: 1 float_data: 10} indices {data_type: 7 dims: 1 "
                 "int64_data: 1}}}") CONV("x", "y"),
          ROW("20, 30, 0"), "pass");
    // One position of three channels.
    judge(*state,
          X SCALAR("w", 1, "dims: [2, 1, 3] float_data: [1, 10, 100, 0, 1, 0]")
              NODE("NhwcConv", "'x', 'w'", "'y'", "domain: 'com.microsoft'"),
          "dims: [1, 1, 2] float_data: [321, 2]", "pass");
}

static void unchecked_names_every_obstacle_and_the_way_round(void **state) {
    Finished run =
        judge(*state,
              X W CONV("x", "a") NODE("Det", "'a'", "'b'", "")
                  NODE("Odd", "'b'", "'c'", "domain: 'my'") NODE("Det", "'c'", "'y'", ""),
              ROW("1, 2, 3"), "unchecked");
    assert_contains(run.output, "Det (2 nodes)");
    assert_contains(run.output, "my.Odd");
    assert_contains(run.output, "1 of 1 conv went unjudged");
    assert_contains(run.output, "--trace");
}

// The conv's outputs are multiplied by a million, where float32 has steps of 2.
static void unchecked_names_the_node_that_magnifies_rounding(void **state) {
    Finished run =
        judge(*state,
              X W SCALAR("much", 1, "float_data: 1000003") CONV("x", "a")
                  NODE("Mul", "'a', 'much'", "'angle'", "")
                      NODE("Sin", "'angle'", "'s'", "name: 'wave'") NODE("Neg", "'s'", "'y'", ""),
              ROW("0.5, -0.5, 0.1"), "unchecked");
    assert_contains(run.output, "Most of that arises in wave (Sin)");
    assert_contains(run.output, "of angle");
}

#define NOISY(scale)                                                                        \
    X W SCALAR("scale", 1, "float_data: " scale) NODE("RandomNormalLike", "'x'", "'r'", "") \
        NODE("Mul", "'r', 'scale'", "'e'", "") NODE("Add", "'x', 'e'", "'z'", "") CONV("z", "y")

static void random_numbers_come_from_a_trace_or_are_silenced(void **state) {
    Scope *scope = *state;
    judge(scope, NOISY("0"), ROW("21, 32, 3"), "pass");
    judge(scope, NOISY("1e-30"), ROW("21, 32, 3"), "unchecked");
    judge(scope, NOISY("[0, 0, 1] dims: 3"), ROW("21, 32, 3"), "unchecked");
    // The logarithm of a negative draw is NaN, and stays so.
    for (int logarithm = 0; logarithm < 2; logarithm++)
        judge(scope,
              text_format(scope,
                          X W SCALAR("zero", 1, "float_data: 0")
                              NODE("RandomNormalLike", "'x'", "'r'", "")
                                  NODE("%s", "'r'", "'l'", "") NODE("Mul", "'l', 'zero'", "'e'", "")
                                      CONV("x", "a") NODE("Add", "'a', 'e'", "'y'", ""),
                          logarithm ? "Log" : "Neg"),
              ROW("21, nan, 3"), logarithm ? "unchecked" : "fail");
    // The factor is computed from the first conv. Flipped, the second gives [242, 323, 30].
    assert_flip_is_named(scope,
                         X W CONV("x", "a") NODE("RandomNormalLike", "'a'", "'r'", "")
                             NODE("Sub", "'a', 'a'", "'b'", "") NODE("Mul", "'r', 'b'", "'e'", "")
                                 NODE("Add", "'a', 'e'", "'z'", "")
                                     NODE("Conv", "'z', 'w'", "'y'", PADDED),
                         ROW("242, 323, 30"));
    judge(scope,
          X W SCALAR("zero", 1, "float_data: 0") NODE("RandomNormalLike", "'x'", "'r'", "")
              CONV("x", "a") NODE("Mul", "'a', 'zero'", "'b'", "")
                  NODE("Mul", "'r', 'b'", "'e'", "") NODE("Add", "'a', 'e'", "'y'", ""),
          ROW("21, 32, 3"), "pass");
    // The draw is [1, -2, 0.5], so z is [3, -2, 4].
    static const char *const OUTPUTS[] = {ROW("-17, 38, 4"), ROW("28, -16, 40")};
    for (int flipped = 0; flipped < 2; flipped++) {
        const char *folder = write_case(scope, NOISY("2"), OUTPUTS[flipped]);
        write_npy(scope, folder, "test_data_set_0/trace/one.npy", "<f4", "(1, 1, 3)",
                  (float[]){2, -4, 1}, 3 * sizeof(float));
        write_npy(scope, folder, "test_data_set_0/trace/two.npy", "<f4", "(1, 1, 3)",
                  (float[]){1, -2, 0.5F}, 3 * sizeof(float));
        Finished run = CONVCHECK(scope, folder);
        assert_contains(run.output, flipped ? "kernel-flipped" : "vouches for 1 of 1");
        assert_status(run, flipped);
    }
}

static void run_writes_a_sequence(void **state) {
    const char *folder = write_case(*state,
                                    X W "output {name: 's' type {sequence_type {}}} " CONV("x", "y")
                                        NODE("SequenceConstruct", "'y', 'x'", "'s'", ""),
                                    ROW("21, 32, 3"));
    assert_status(CONVCHECK_IN(*state, folder, "run", ".", "--trace", "--npy", "-o", "out"), 0);
    // Field 2 says that it holds tensors, and each field 3 is one.
    Finished shown = run_shell(
        *state, folder, "ls out/trace; protoc --decode_raw < out/output_1.pb | tr -d ' \\n'");
    assert_contains(shown.output, "0000_y.npy");
    assert_contains(shown.output, "1:\"s\"2:13{");
    // 21, 32 and 3 are 0x41a80000, 0x42000000 and 0x40400000; 1 and 2 are 0x3f800000 and
    // 0x40000000.
    assert_contains(shown.output, "\\000\\000\\250A\\000\\000\\000B\\000\\000@@\"}3{");
    assert_contains(shown.output, "\\000\\000\\200?\\000\\000\\000@\\000\\000@@\"}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_conv_in_a_loop_is_judged_like_any_other),
        SCOPED_TEST(every_round_counts),
        SCOPED_TEST(a_shape_may_rest_on_a_conv),
        SCOPED_TEST(a_loop_collects_stops_and_has_a_limit),
        SCOPED_TEST(a_scan_runs_along_its_axis_in_its_direction),
        SCOPED_TEST(a_sequence_is_split_changed_and_joined),
        SCOPED_TEST(a_loop_may_grow_a_sequence),
        SCOPED_TEST(an_unsorted_top_k_may_come_in_any_order),
        SCOPED_TEST(a_wholly_masked_row_may_follow_any_runtime),
        SCOPED_TEST(an_old_add_may_place_its_operand),
        SCOPED_TEST(weights_may_be_tiny_sparse_or_channels_last),
        SCOPED_TEST(unchecked_names_every_obstacle_and_the_way_round),
        SCOPED_TEST(unchecked_names_the_node_that_magnifies_rounding),
        SCOPED_TEST(random_numbers_come_from_a_trace_or_are_silenced),
        SCOPED_TEST(run_writes_a_sequence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
