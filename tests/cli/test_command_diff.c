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
#define BELOW(limit)                            \
    CONSTANT("limit", 1, "float_data: " #limit) \
    NODE("ReduceMax", "'x'", "most", "") NODE("Less", "'most', 'limit'", "c", "")
#define BELOW_100 BELOW(100)
#define SIZE_IS_1(axis)                       \
    CONSTANT("axis", 7, "int64_data: " #axis) \
    CONSTANT("one", 7, "int64_data: 1")       \
    NODE("Shape", "'x'", "shape", "")         \
    NODE("Gather", "'shape', 'axis'", "size", "") NODE("Equal", "'size', 'one'", "c", "")
#define ELSE(nodes) ENDS(DIM(1)) H BELOW_100 IF(RELU("t"), nodes)
#define ALPHA(value) "attribute {name: 'alpha' type: FLOAT f: " #value "} "
#define TIMES(k, out) CONSTANT("k", 1, "float_data: " #k) NODE("Mul", "'h', 'k'", out, "")
#define CONV_BY(weight) \
    CONSTANT("v", 1, "dims: [1, 1, 1] float_data: " #weight) NODE("Conv", "'h', 'v'", "e", "")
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
        {ELSE(TIMES(2, "e")), ELSE(TIMES(3, "e")), "The constant k of e differs"},
        {ELSE(CONV_BY(10)), ELSE(CONV_BY(20)), "The constant v of e differs"},
        {ELSE(NODE("Tanh", "'h'", "e", "")), PLAIN, "else_branch of y in a.onnx"},
        {PLAIN, ELSE(NODE("Tanh", "'h'", "e", "")), "else_branch of y in b.onnx"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_diff(*state, ROWS[i].first, ROWS[i].second, ROWS[i].part ? "unchecked" : "pass",
                    ROWS[i].part ? ROWS[i].part : "");
    assert_diff(*state, ELSE(NODE("Tanh", "'h'", "e", "")),
                ENDS(DIM(1)) H BELOW(200) IF(RELU("t"), NODE("Tanh", "'h'", "e", "")), "fail",
                "The constant limit of c differs");
}

#define TWICE(out) NODE("Add", "'h', 'h'", out, "")
#define HALF CONSTANT("half", 1, "float_data: 0.5")
#define OVER_HALF(out) HALF NODE("Div", "'h', 'half'", out, "")
#define EITHER(then, otherwise) ENDS(DIM(1)) H BELOW_100 IF(then, otherwise)
#define CAPPED CONSTANT("cap", 1, "float_data: 150") TWICE("u") NODE("Min", "'u', 'cap'", "e", "")

// 2h = h + h = h / 0.5. The weights are 1 and 10, so normal values leave 2h below 150.
static void a_rewritten_branch_is_forced(void **state) {
    assert_diff(*state, EITHER(TIMES(2, "t"), TWICE("e")), EITHER(TWICE("t"), OVER_HALF("e")),
                "pass", "forced both ways");
    assert_diff(*state, EITHER(TIMES(2, "t"), TWICE("e")), EITHER(TWICE("t"), TIMES(3, "e")),
                "unchecked", "is not taken");
    assert_diff(*state, EITHER(TIMES(3, "t"), TWICE("e")), EITHER(TWICE("t"), OVER_HALF("e")),
                "fail", "");
    assert_diff(*state, ELSE(TWICE("e")), ELSE(CAPPED), "unchecked", "is not taken");
}

// Each If has its own condition, and doubles h in the branch that is not taken.
static const char *ifs_in_a_row(Scope *scope, int count, const char *doubling) {
    Text text = {.scope = scope};
    text_add(&text, "input %s %s", DECLARED("x", 1, DIM(1) DIM(1) DIM(8)), H HALF BELOW_100);
    for (int i = 0; i < count; i++)
        text_add(&text,
                 NODE("Identity", "'c'", "c%d", "")
                     NODE("If", "'c%d'", "y%d",
                          GRAPH("then_branch", RELU("t") NAMED("output", "t"))
                              GRAPH("else_branch", "%s" NAMED("output", "e")))
                         NAMED("output", "y%d"),
                 i, i, i, doubling, i);
    return text_finish(&text);
}

static void three_ifs_in_a_row_are_forced_but_not_four(void **state) {
    for (int count = 3; count <= 4; count++)
        assert_diff(*state, ifs_in_a_row(*state, count, TWICE("e")),
                    ifs_in_a_row(*state, count, NODE("Div", "'h', 'half'", "e", "")),
                    count == 3 ? "pass" : "unchecked", "");
}

#define WHERE(condition, nodes) \
    ENDS(DIM(1)) H condition nodes NODE("Where", "'c', 'h', 'e'", "y", "")
#define FILL(value) CONSTANT("e", 1, "float_data: " #value)
#define ALWAYS CONSTANT("c", 9, "int32_data: 1")

static void an_operand_that_is_never_selected_must_be_alike(void **state) {
    static const struct {
        const char *first, *second, *verdict, *part;
    } ROWS[] = {
        {WHERE(BELOW_100, TWICE("e")), WHERE(BELOW_100, OVER_HALF("e")), "pass", ""},
        {WHERE(BELOW_100, NODE("Neg", "'h'", "e", "")),
         WHERE(BELOW_100, NODE("Sin", "'h'", "e", "")), "unchecked",
         "The operand Y of y in b.onnx is never selected"},
        {WHERE(BELOW_100, FILL(1)), WHERE(BELOW_100, FILL(1)), "pass", ""},
        {WHERE(BELOW_100, FILL(1)), WHERE(BELOW(200), FILL(1)), "unchecked", "The constant limit"},
        {WHERE(BELOW_100, CONSTANT("k", 1, "float_data: 2") NODE("Neg", "'k'", "e", "")),
         WHERE(BELOW_100, FILL(-2)), "pass", ""},
        {WHERE(BELOW_100, CONSTANT("k", 1, "float_data: 2") NODE("Neg", "'k'", "e", "")),
         WHERE(BELOW_100, FILL(-2.001)), "unchecked", "The constant e of y differs"},
        {WHERE(BELOW_100, FILL(1)),
         ENDS(DIM(1)) H BELOW_100 FILL(1) NODE("Not", "'c'", "d", "")
             NODE("Where", "'d', 'e', 'h'", "y", ""),
         "pass", ""},
        {WHERE(BELOW_100, FILL(1)), ENDS(DIM(1)) H NODE("Identity", "'h'", "y", ""), "unchecked",
         "The operand Y of y in a.onnx"},
        {WHERE(ALWAYS, FILL(1)), ENDS(DIM(1)) H NODE("Identity", "'h'", "y", ""), "pass", ""},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_diff(*state, ROWS[i].first, ROWS[i].second, ROWS[i].verdict, ROWS[i].part);
}

#define ON_SIZE(batch, axis) \
    ENDS(batch) H SIZE_IS_1(axis) IF(RELU("t"), NODE("Neg", "'h'", "e", ""))

static void a_branch_that_no_input_takes_may_go(void **state) {
    assert_diff(*state, ON_SIZE(DIM(1), 0), PLAIN, "pass", "");
    assert_diff(*state, ON_SIZE(OPEN, 0), PLAIN, "pass", "");
    assert_diff(*state, ON_SIZE(OPEN, 1), ENDS(OPEN) H RELU("y"), "pass", "");
    assert_diff(*state, ON_SIZE(OPEN, 0), ENDS(OPEN) H RELU("y"), "fail", "of the shape [2,1,8]");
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

#define SIZED_BY(input, nodes)                                                           \
    ENDS(DIM(1))                                                                         \
    input H CONSTANT("s", 7, "dims: 2 int64_data: [1, 8]")                               \
        nodes CONSTANT("two", 7, "int64_data: 2") NODE("Less", "'size', 'two'", "c", "") \
            IF(RELU("t"), NODE("Neg", "'h'", "e", ""))
#define ROWS_OF_RESHAPED                 \
    CONSTANT("axis", 7, "int64_data: 0") \
    NODE("Reshape", "'x', 's'", "r", "") \
    NODE("Shape", "'r'", "shape", "") NODE("Gather", "'shape', 'axis'", "size", "")
#define LENGTH_LESS_1                   \
    CONSTANT("one", 7, "int64_data: 1") \
    NODE("Size", "'s'", "n", "") NODE("Sub", "'n', 'one'", "size", "")

static void nor_is_a_size_that_it_can_change(void **state) {
    assert_diff(*state, SIZED_BY("", ROWS_OF_RESHAPED), PLAIN, "pass", "");
    assert_diff(*state, SIZED_BY("input " DECLARED("s", 7, DIM(2)), ROWS_OF_RESHAPED), PLAIN,
                "unchecked", "is not taken");
    assert_diff(*state, SIZED_BY("input " DECLARED("s", 7, DIM(2)), LENGTH_LESS_1), PLAIN, "pass",
                "");
    assert_diff(*state, SIZED_BY("input " DECLARED("s", 7, OPEN), LENGTH_LESS_1), PLAIN,
                "unchecked", "is not taken");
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
        SCOPED_TEST(a_rewritten_branch_is_forced),
        SCOPED_TEST(three_ifs_in_a_row_are_forced_but_not_four),
        SCOPED_TEST(an_operand_that_is_never_selected_must_be_alike),
        SCOPED_TEST(a_branch_that_no_input_takes_may_go),
        SCOPED_TEST(so_must_a_body_that_never_runs),
        SCOPED_TEST(nothing_to_compare_is_no_pass),
        SCOPED_TEST(only_a_data_set_gives_the_inputs),
        SCOPED_TEST(a_given_initializer_is_replaced_in_both_models),
        SCOPED_TEST(a_replaceable_condition_is_no_constant),
        SCOPED_TEST(nor_is_a_size_that_it_can_change),
        SCOPED_TEST(a_node_that_did_not_run_is_not_blamed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
