// What `diff` may say of parts that its inputs leave idle, and which inputs it takes.
#include "support/command.h"
#include "support/files.h"

#include <string.h>

#define NODE(op, in, out, rest) \
    "node {op_type: '" op "' input: [" in "] output: '" out "' " rest "} "
#define NAMED(role, name) role " {name: '" name "'} "
#define CONSTANT(name, type, data) "initializer {name: '" name "' data_type: " #type " " data "} "
#define GRAPH(name, graph) "attribute {name: '" name "' type: GRAPH g {" graph "}} "
#define OPEN "dim {dim_param: 'n'} "
#define ENDS(batch) "input " DECLARED("x", 1, batch DIM(1) DIM(8)) NAMED("output", "y")
#define H CONSTANT("w", 1, "dims: [1, 1, 2] float_data: [1, 10]") NODE("Conv", "'x', 'w'", "h", "")
#define IF(then, otherwise)                              \
    NODE("If", "'c'", "y",                               \
         GRAPH("then_branch", then NAMED("output", "t")) \
             GRAPH("else_branch", otherwise NAMED("output", "e")))
#define RELU(out) NODE("Relu", "'h'", out, "")
// No seeded value reaches 100, but another input could.
#define BELOW_100                           \
    CONSTANT("limit", 1, "float_data: 100") \
    NODE("ReduceMax", "'x'", "most", "") NODE("Less", "'most', 'limit'", "c", "")
#define SIZE_IS_1(axis)                       \
    CONSTANT("axis", 7, "int64_data: " #axis) \
    CONSTANT("one", 7, "int64_data: 1")       \
    NODE("Shape", "'x'", "shape", "")         \
    NODE("Gather", "'shape', 'axis'", "size", "") NODE("Equal", "'size', 'one'", "c", "")
#define ELSE(nodes) ENDS(DIM(1)) H BELOW_100 IF(RELU("t"), nodes)
#define ALPHA(value) "attribute {name: 'alpha' type: FLOAT f: " #value "} "
#define PLAIN ENDS(DIM(1)) H RELU("y")

static const char *write_models(Scope *scope, const char *first, const char *second) {
    const char *folder = temporary_folder(scope);
    write_onnx(scope, folder, "a.onnx", "ModelProto", text_format(scope, MODEL("%s"), first));
    write_onnx(scope, folder, "b.onnx", "ModelProto", text_format(scope, MODEL("%s"), second));
    return folder;
}

static void assert_diff_in(Scope *scope, const char *folder, const char *verdict,
                           const char *part) {
    Finished run = CONVCHECK_IN(scope, folder, "diff", "a.onnx", "b.onnx", "--format", "json");
    assert_contains(run.output, part);
    assert_string_equal(json_text_at(run.json, "cases.0.verdict"), verdict);
}

static void assert_diff(Scope *scope, const char *first, const char *second, const char *verdict,
                        const char *part) {
    assert_diff_in(scope, write_models(scope, first, second), verdict, part);
}

static void a_branch_that_is_not_taken_must_be_written_alike(void **state) {
    static const struct {
        const char *first, *second, *part; // NULL for a pass
    } ROWS[] = {
        {ELSE(NODE("Tanh", "'h'", "e", "")), ELSE(NODE("Tanh", "'h'", "e", "")), NULL},
        {ELSE(NODE("Tanh", "'h'", "e", "")),
         ELSE(NODE("Tanh", "'h'", "u", "") NODE("Identity", "'u'", "e", "")), NULL},
        {ELSE(NODE("Tanh", "'h'", "e", "")), ELSE(NODE("Sigmoid", "'h'", "e", "")),
         "The Sigmoid e stands in place of the Tanh e"},
        {ELSE(NODE("Elu", "'h'", "e", "")), ELSE(NODE("Elu", "'h'", "e", ALPHA(1))), NULL},
        {ELSE(NODE("Elu", "'h'", "e", "")), ELSE(NODE("Elu", "'h'", "e", ALPHA(2))),
         "The attribute alpha of e"},
        {ELSE(CONSTANT("k", 1, "float_data: 2") NODE("Mul", "'h', 'k'", "e", "")),
         ELSE(CONSTANT("k", 1, "float_data: 2.001") NODE("Mul", "'h', 'k'", "e", "")),
         "The constant k of e differs"},
        {ELSE(NODE("Sub", "'h', 'most'", "e", "")), ELSE(NODE("Sub", "'most', 'h'", "e", "")),
         "else_branch of y in b.onnx is not taken"},
        // A node outside, which only the branch reads.
        {NODE("Tanh", "'h'", "u", "") ELSE(NODE("Neg", "'u'", "e", "")),
         NODE("Sigmoid", "'h'", "u", "") ELSE(NODE("Neg", "'u'", "e", "")), "The Sigmoid u"},
        {ELSE(NODE("Tanh", "'h'", "e", "")), PLAIN, "else_branch of y in a.onnx"},
        {PLAIN, ELSE(NODE("Tanh", "'h'", "e", "")), "else_branch of y in b.onnx"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_diff(*state, ROWS[i].first, ROWS[i].second, ROWS[i].part ? "unchecked" : "pass",
                    ROWS[i].part ? ROWS[i].part : "");
}

#define ON_SIZE(batch, axis) \
    ENDS(batch) H SIZE_IS_1(axis) IF(RELU("t"), NODE("Neg", "'h'", "e", ""))

static void a_branch_that_no_input_takes_may_go(void **state) {
    assert_diff(*state, ON_SIZE(DIM(1), 0), PLAIN, "pass", "");
    assert_diff(*state, ON_SIZE(OPEN, 0), PLAIN, "pass", "");
    assert_diff(*state, ON_SIZE(OPEN, 1), ENDS(OPEN) H RELU("y"), "pass", "");
    assert_diff(*state, ON_SIZE(OPEN, 0), ENDS(OPEN) H RELU("y"), "unchecked", "is not taken");
}

#define LOOP(condition, op)                                                                   \
    ENDS(DIM(1))                                                                              \
    H BELOW_100 CONSTANT("n", 7, "int64_data: 2") NODE("Not", "'c'", "above", "")             \
        NODE("Loop", "'n', '" condition "', 'h'", "y",                                        \
             GRAPH("body", NAMED("input", "i") NAMED("input", "go") NAMED("input", "s") NODE( \
                               op, "'s'", "o", "") NAMED("output", "go") NAMED("output", "o")))

static void so_must_a_body_that_never_runs(void **state) {
    assert_diff(*state, LOOP("above", "Tanh"), LOOP("above", "Tanh"), "pass", "");
    assert_diff(*state, LOOP("above", "Tanh"), LOOP("above", "Relu"), "unchecked",
                "The body of y in b.onnx never runs");
    assert_diff(*state, LOOP("c", "Tanh"), LOOP("c", "Relu"), "fail", "");
}

static void nothing_to_compare_is_no_pass(void **state) {
    assert_diff(*state, "name: 'g'", "name: 'g'", "error", "a.onnx: has no outputs");
    assert_diff(*state, PLAIN, "input " DECLARED("x", 1, DIM(1) DIM(1) DIM(8)) H, "error",
                "b.onnx: has no outputs");
    assert_diff(*state, ENDS(DIM(0)) NODE("Relu", "'x'", "y", ""),
                ENDS(DIM(0)) NODE("Tanh", "'x'", "y", ""), "unchecked",
                "The output y in b.onnx is empty");
}

// Zeros vouch for no conv, so the verdict shows whether they were taken.
static void only_a_data_set_gives_the_inputs(void **state) {
    static const float ZEROS[8] = {0};
    static const struct {
        const char *archive, *array, *verdict, *said;
    } ROWS[] = {{"other.npz", "x", "pass", "The inputs are seeded."},
                {"other.npz", "arr_0", "pass", "The inputs are seeded."},
                {"a.npz", "x", "unchecked", "The inputs are those of a.npz."}};
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        const char *folder = write_models(*state, PLAIN, PLAIN);
        const char *x = write_npy(*state, temporary_folder(*state), "x.npy", "<f4", "(1, 1, 8)",
                                  ZEROS, sizeof ZEROS);
        write_npz(*state, folder, ROWS[i].archive, (Member[]){{ROWS[i].array, x}, {0}});
        assert_diff_in(*state, folder, ROWS[i].verdict, ROWS[i].said);
    }
}

#define GAIN(value) CONSTANT("gain", 1, "float_data: " #value)
#define GAIN_INPUT "input " DECLARED("gain", 1, "")
#define SCALED(op, gain) ENDS(DIM(1)) H gain NODE(op, "'h', 'gain'", "y", "")

// 1h = h/1, but 3h is not h/3.
static void a_given_initializer_is_replaced_in_both_models(void **state) {
    static const struct {
        const char *second;
        float gain;
        const char *verdict;
    } ROWS[] = {{SCALED("Div", GAIN(1) GAIN_INPUT), 3, "fail"},
                {SCALED("Div", GAIN(1) GAIN_INPUT), 1, "pass"},
                {SCALED("Mul", GAIN(1) GAIN_INPUT), 3, "pass"},
                {SCALED("Mul", GAIN(2) GAIN_INPUT), 3, "pass"},
                {SCALED("Mul", GAIN(1)), 3, "error"},
                {PLAIN, 3, "error"},
                {SCALED("Mul", GAIN(1)), 1, "pass"}};
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        const char *folder =
            write_models(*state, SCALED("Mul", GAIN(1) GAIN_INPUT), ROWS[i].second);
        write_npy(*state, folder, "g.npy", "<f4", "()", &ROWS[i].gain, sizeof(float));
        Finished run = CONVCHECK_IN(*state, folder, "diff", "a.onnx", "b.onnx", "--input",
                                    "gain=g.npy", "--format", "json");
        assert_string_equal(json_text_at(run.json, "cases.0.verdict"), ROWS[i].verdict);
    }
}

#define SWITCH_INPUT "input " DECLARED("c", 9, "")
#define SWITCHED(input, op) \
    ENDS(DIM(1)) input H CONSTANT("c", 9, "int32_data: 1") IF(RELU("t"), NODE(op, "'h'", "e", ""))

static void a_replaceable_condition_is_no_constant(void **state) {
    assert_diff(*state, SWITCHED("", "Tanh"), SWITCHED("", "Neg"), "pass", "");
    assert_diff(*state, SWITCHED(SWITCH_INPUT, "Tanh"), SWITCHED(SWITCH_INPUT, "Tanh"), "pass", "");
    assert_diff(*state, SWITCHED(SWITCH_INPUT, "Tanh"), SWITCHED(SWITCH_INPUT, "Neg"), "unchecked",
                "is not taken");
}

#define CHOICE(read)                                 \
    ENDS(DIM(1))                                     \
    H BELOW_100 NODE("Abs", "'h'", "size", "")       \
        IF(NODE("Conv", "'" read "', 'w'", "t", ""), \
           NODE("Conv", "'h', 'w'", "unused", "") NODE("Neg", "'unused'", "e", ""))

// The then_branch runs, and h has negative values, so its conv is not that of |h|.
static void a_node_that_did_not_run_is_not_blamed(void **state) {
    static const char *const FIRSTS[] = {CHOICE("h"),
                                         ENDS(DIM(1)) H NODE("Conv", "'h', 'w'", "y", "")};
    for (size_t i = 0; i < COUNT_OF(FIRSTS); i++) {
        const char *folder = write_models(*state, FIRSTS[i], CHOICE("size"));
        Finished run = CONVCHECK_IN(*state, folder, "diff", "a.onnx", "b.onnx");
        assert_contains(run.output, "diverges at");
        assert_null(strstr(run.output, "unused"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_branch_that_is_not_taken_must_be_written_alike),
        SCOPED_TEST(a_branch_that_no_input_takes_may_go),
        SCOPED_TEST(so_must_a_body_that_never_runs),
        SCOPED_TEST(nothing_to_compare_is_no_pass),
        SCOPED_TEST(only_a_data_set_gives_the_inputs),
        SCOPED_TEST(a_given_initializer_is_replaced_in_both_models),
        SCOPED_TEST(a_replaceable_condition_is_no_constant),
        SCOPED_TEST(a_node_that_did_not_run_is_not_blamed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
