// Matching stored tensors to a model. Each test tensor is filled with one number, its mark.
#include "formats/cases/source.h"

#include "support/command.h"
#include "support/files.h"

#include <stdio.h>
#include <unistd.h>

// a and b have the same shape, so only names and positions tell them apart.
static const char TWINS[] =
    MODEL("input " DECLARED("a", 1, DIM(1)) "input {name: 'k'} input " DECLARED(
        "b", 1, DIM(1)) "output {name: 'y'} output {name: 'z'} "
                        "initializer {name: 'k' dims: 1 data_type: 1 float_data: 0} "
                        "initializer {name: 'fixed' dims: 1 data_type: 1 float_data: 0} "
                        "node {op_type: 'Split' input: 'a' output: ['y', 'z', 'inner']}");

static const char IMAGE[] = MODEL(
    "input " DECLARED("x", 1, "dim {} " DIM(3) DIM(2) DIM(4)) "input " DECLARED("v", 1, DIM(5)));

static void leave_folder(void *unused) {
    (void)unused;
    require(chdir("/") == 0);
}

// Moves into a new case folder.
static void start(Scope *scope, const char *model) {
    require(chdir(temporary_folder(scope)) == 0 && scope_defer(scope, leave_folder, NULL));
    write_onnx(scope, ".", "model.onnx", "ModelProto", model);
}

static const char *npy(Scope *scope, const char *name, float mark) {
    return write_npy(scope, ".", name, "<f4", "(1,)", &mark, sizeof mark);
}

static void pb(Scope *scope, const char *file, const char *name, int mark) {
    write_onnx(scope, "test_data_set_0", file, "TensorProto",
               text_format(scope, "name: '%s' dims: 1 data_type: 1 float_data: %d", name, mark));
}

// `keys` ends with NULL; the marks count up from `first`.
static void npz(Scope *scope, const char *file, int first, const char *const *keys) {
    Member members[8] = {0};
    for (int i = 0; keys[i]; i++)
        members[i] =
            (Member){keys[i], npy(scope, text_format(scope, ".%d", i), (float)(first + i))};
    write_npz(scope, ".", file, members);
}

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define OPTIONS(...)                                                  \
    {                                                                 \
        COUNT_OF(((const char *[]){__VA_ARGS__})), (const char *[]) { \
            __VA_ARGS__                                               \
        }                                                             \
    }

static bool open_here(Scope *scope, DataOptions options, OpenSource *open) {
    Sources sources = {0};
    assert_ok(scope, sources_find(scope, ".", NULL, &sources));
    require(sources.count == 1);
    return source_open(scope, sources.items, &options, open);
}

// "a=1 b=2 y=3", or the error.
static const char *outcome(Scope *scope, DataOptions options) {
    OpenSource open;
    Case test_case;
    if (!open_here(scope, options, &open) || !source_load_case(scope, &open, 0, &test_case))
        return text_format(scope, "error: %s", scope_error(scope)->message);
    Text text = {.scope = scope};
    const Bindings *sides[] = {&test_case.inputs, &test_case.stored};
    for (size_t side = 0; side < COUNT_OF(sides); side++)
        for (size_t i = 0; i < sides[side]->count; i++) {
            const Binding *bound = &sides[side]->items[i];
            text_separate(&text, " ");
            text_add(&text, "%s=", test_case.graph->values[bound->value].name);
            if (bound->tensor.data)
                text_add(&text, "%.9g", tensor_at(&bound->tensor, 0));
            else
                text_add(&text, "%s", shape_text(&bound->tensor.shape).text);
        }
    return text_finish(&text);
}

static const char *stored(Scope *scope) {
    return outcome(scope, (DataOptions){0});
}

static void pb_files_go_by_name_else_by_position(void **state) {
    static const char *const ROWS[][5] = {
        {"", "", "", "", "a=1 b=2 y=3 z=4"},
        {"b", "a", "z", "y", "b=1 a=2 z=3 y=4"},
        {"", "a", "", "y", "b=1 a=2 z=3 y=4"},
        {"in0", "in1", "out0", "out1", "a=1 b=2 y=3 z=4"},
    };
    static const char *const FILES[] = {"input_0.pb", "input_1.pb", "output_0.pb", "output_1.pb"};
    start(*state, TWINS);
    npy(*state, "test_data_set_0/conv_0_output.npy", 9);
    for (size_t row = 0; row < COUNT_OF(ROWS); row++) {
        for (int i = 0; i < 4; i++)
            pb(*state, FILES[i], ROWS[row][i], i + 1);
        assert_string_equal(stored(*state), ROWS[row][4]);
    }
}

static void nothing_stored_is_dropped(void **state) {
    Scope *scope = *state;
    start(scope, TWINS);
    pb(scope, "input_0.pb", "b", 1);
    assert_contains(stored(scope), "error: ./test_data_set_0: the input 'a' is missing");
    pb(scope, "input_1.pb", "", 2);
    assert_contains(stored(scope), "the output 'y' is missing");
    assert_string_equal(outcome(scope, (DataOptions){.inputs_only = true}), "b=1 a=2");
    pb(scope, "output_0.pb", "", 3);
    assert_contains(stored(scope), "the output 'z' is missing");
    pb(scope, "output_1.pb", "", 4);
    pb(scope, "output_10.pb", "inner", 5);
    assert_string_equal(stored(scope), "b=1 a=2 y=3 z=4 inner=5");
    pb(scope, "output_10.pb", "", 5);
    assert_contains(stored(scope), "output_10.pb: no output is left");
    npy(scope, "test_data_set_0/output_1.npy", 4);
    assert_contains(stored(scope), "output_1.npy and output_1.pb stand for the same");
    require(unlink("test_data_set_0/output_1.npy") == 0);
    pb(scope, "output_last.pb", "", 5);
    assert_contains(stored(scope), "output_last.pb: an expected output must be named");
}

static void a_pair_of_archives(void **state) {
    Scope *scope = *state;
    start(scope, TWINS);
    npz(scope, "inputs.npz", 1, KEYS("arr_0", "arr_1", "arr_2"));
    npz(scope, "outputs.npz", 4, KEYS("z", "y"));
    assert_string_equal(stored(scope), "a=1 b=2 z=4 y=5");
    npz(scope, "inputs.npz", 1, KEYS("b", "c")); // one key fits by chance
    npz(scope, "outputs.npz", 4, KEYS("inner", "out"));
    assert_string_equal(stored(scope), "a=1 b=2 y=4 z=5");
    npz(scope, "inputs.npz", 1, KEYS("fixed", "k", "b", "a")); // only k is listed as an input
    assert_string_equal(stored(scope), "k=2 b=3 a=4 y=4 z=5");
    npz(scope, "outputs.npz", 4, KEYS("y", "z", "more"));
    assert_string_equal(stored(scope), "k=2 b=3 a=4 y=4 z=5");
    npz(scope, "outputs.npz", 4, KEYS("one", "two", "more")); // any two could be the outputs
    assert_contains(stored(scope), "outputs.npz: array 'more': no output is left");
}

static void an_entry_is_read_only_if_it_is_used(void **state) {
    Scope *scope = *state;
    start(scope, TWINS);
    const char *pickle = write_npy(scope, ".", ".p", "|O", "()", "pickle", 6);
    const char *one = npy(scope, ".1", 1);
    write_npz(scope, ".", "inputs.npz",
              (Member[]){{"config", pickle}, {"i", one}, {"j", one}, {0}});
    write_npz(scope, ".", "outputs.npz",
              (Member[]){{"p", one}, {"q", one}, {"notes", pickle}, {0}});
    assert_string_equal(stored(scope), "a=1 b=1 y=1 z=1");
    write_npz(scope, ".", "inputs.npz", (Member[]){{"a", pickle}, {"b", one}, {0}});
    assert_contains(stored(scope), "inputs.npz: array 'a': holds pickled");
    write_npz(scope, ".", "inputs.npz", (Member[]){{"both", pickle}, {0}});
    assert_contains(stored(scope), "inputs.npz: array 'both': holds pickled");
}

static void one_archive_with_both(void **state) {
    Scope *scope = *state;
    start(scope, TWINS);
    npz(scope, "data.npz", 1, KEYS("z", "a", "inner", "b", "y"));
    assert_string_equal(stored(scope), "a=2 b=4 z=1 inner=3 y=5");
    DataOptions twice = {.inputs = OPTIONS("data.npz"), .expects = OPTIONS("data.npz")};
    assert_string_equal(outcome(scope, twice), "a=2 b=4 z=1 inner=3 y=5");
    npz(scope, "data.npz", 1, KEYS("arr_0", "arr_1", "arr_2", "arr_3"));
    assert_contains(stored(scope), "data.npz: the input 'a' is missing");
    assert_contains(stored(scope), "these are 'arr_0', 'arr_1'");
}

static void an_unrelated_archive_is_no_data_set(void **state) {
    start(*state, IMAGE);
    npz(*state, "statistics.npz", 1, KEYS("mean"));
    assert_string_equal(stored(*state), "");
}

static void an_archive_among_several_models_needs_a_claim(void **state) {
    Scope *scope = *state;
    start(scope, TWINS);
    npz(scope, "data.npz", 1, KEYS("a", "b", "y", "z"));
    assert_status(run_shell(scope, NULL, "mv model.onnx a.onnx && cp a.onnx b.onnx"), 0);
    Sources sources = {0};
    assert_ok(scope, sources_find(scope, ".", NULL, &sources) &&
                         sources_find(scope, "a.onnx", NULL, &sources));
    OpenSource open;
    assert_fails(scope, source_open(scope, &sources.items[0], &(DataOptions){0}, &open),
                 ERROR_INPUT, "data.npz: no model claims");
    assert_ok(scope, source_open(scope, &sources.items[2], &(DataOptions){0}, &open));
    assert_string_equal(open.names.items[0], "data.npz");
    require(rename("data.npz", "b.npz") == 0);
    sources = (Sources){0};
    assert_ok(scope, sources_find(scope, ".", NULL, &sources) &&
                         source_open(scope, &sources.items[1], &(DataOptions){0}, &open));
    require(!sources.items[0].folder && text_equal(open.names.items[0], "b.npz"));
}

static void data_sets_come_in_the_order_of_their_numbers(void **state) {
    start(*state, TWINS);
    assert_status(run_shell(*state, NULL, "mkdir test_data_set_{10,2}"), 0);
    npz(*state, "statistics.npz", 1, KEYS("mean"));
    OpenSource open;
    assert_ok(*state, open_here(*state, (DataOptions){0}, &open));
    assert_int_equal(open.names.count, 2);
    assert_string_equal(open.names.items[0], "test_data_set_2");
}

static void options_replace_the_folder(void **state) {
    const struct {
        DataOptions options;
        const char *expected;
    } ROWS[] = {
        {{.inputs = OPTIONS("1.npy", "a=2.npy"), .expects = OPTIONS("inner=lr=3.npy")},
         "b=1 a=2 inner=3"},
        {{.inputs = OPTIONS("lr=3.npy", "k=1.npy")}, "a=3 k=1"},
        {{.inputs = OPTIONS("b=pair.npz")}, "b=8"},
        {{.inputs = OPTIONS("1.npy"), .expects = OPTIONS("2.npy")}, "the input 'b' is missing"},
        {{.inputs = OPTIONS("1.npy", "1.npy", "2.npy")}, "2.npy: no input is left"},
        {{.inputs = OPTIONS("a=1.npy", "a=2.npy")}, "'a' is given twice"},
        {{.inputs = OPTIONS("fixed=1.npy")}, "there is no input 'fixed'"},
        {{.inputs = OPTIONS("pair.npz"), .expects = OPTIONS("iner=1.npy")},
         "did you mean 'inner'?"},
        {{.inputs = OPTIONS("a=lost.npy")}, "error: lost.npy: No such file"},
        {{.inputs = OPTIONS("pipe.npy")}, "not a regular file"},
    };
    start(*state, TWINS);
    pb(*state, "input_0.pb", "", 9);
    npy(*state, "1.npy", 1);
    npy(*state, "2.npy", 2);
    npy(*state, "lr=3.npy", 3);
    npz(*state, "pair.npz", 7, KEYS("a", "b"));
    assert_status(run_shell(*state, NULL, "mkfifo pipe.npy"), 0);
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_contains(outcome(*state, ROWS[i].options), ROWS[i].expected);
}

static void inputs_are_converted_only_without_loss(void **state) {
    Scope *scope = *state;
    DataOptions options = {.inputs = OPTIONS("x.npy")};
    start(scope, TWINS);
    write_npy(scope, ".", "x.npy", "<i8", "(1,)", &(int64_t){-16777216}, 8);
    assert_string_equal(outcome(scope, options), "a=-16777216");
    write_npy(scope, ".", "x.npy", "<i8", "(1,)", &(int64_t){16777217}, 8); // 2^24 + 1
    assert_contains(outcome(scope, options), "cannot hold element 0 (16777217) exactly");
    write_npy(scope, ".", "x.npy", "<f8", "(1,)", &(double){0.1}, 8);
    assert_contains(outcome(scope, options), "the data is float64, but the input 'a' is float32");
    npy(scope, "1.npy", 1);
    DataOptions wide = {.inputs = OPTIONS("1.npy", "1.npy"), .expects = OPTIONS("x.npy")};
    assert_string_equal(outcome(scope, wide), "a=1 b=1 y=0.1"); // not 0.100000001
    write_npy(scope, ".", "x.npy", "<U1", "(1,)", "a\0\0", 4);
    assert_contains(outcome(scope, options), "the data is string");
}

static void bfloat16_bits_and_sequences(void **state) {
    start(*state,
          MODEL("input " DECLARED("a", 16, DIM(1)) "input {name: 's' type {sequence_type {}}} "
                                                   "output {name: 's'}"));
    write_npy(*state, "test_data_set_0", "input_0.npy", "<u2", "(1,)", &(uint16_t){0x3fc0}, 2);
    write_text(*state, "test_data_set_0", "input_1.pb", "no tensor");
    write_text(*state, "test_data_set_0", "output_0.pb", "no tensor");
    const char *unknown = text_copy(*state, shape_text(&(Shape){.rank = UNKNOWN}).text);
    assert_string_equal(stored(*state), text_format(*state, "a=1.5 s=%s s=%s", unknown, unknown));
}

static void a_misfit_names_its_likely_reason(void **state) {
    static const struct {
        const char *shape;
        size_t count;
        const char *reason;
    } ROWS[] = {{"(1, 2, 4, 3)", 24, "channels-last (NHWC)"},
                {"(3, 2, 4)", 24, "the batch axis is missing"},
                {"(2, 4, 3)", 24, "the batch axis is missing, and it looks channels-last"},
                {"(1, 1, 3, 2, 4)", 24, "one leading axis too many"},
                {"(5,)", 5, "it would fit 'v', so the inputs may be swapped"},
                {"(7,)", 7, "x.npy: the shape [7] does not fit the input 'x', which is [?,3,2,4]"}};
    const float zeros[24] = {0};
    start(*state, IMAGE);
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        write_npy(*state, ".", "x.npy", "<f4", ROWS[i].shape, zeros, ROWS[i].count * sizeof *zeros);
        assert_contains(outcome(*state, (DataOptions){.inputs = OPTIONS("x.npy")}), ROWS[i].reason);
    }
}

static void shapes_fix_dynamic_inputs(void **state) {
    static const char *const ROWS[][2] = {{"x=8x3x2x4", "x=[8,3,2,4]"},
                                          {"x=8x4x2x4", "does not fit"},
                                          {"x=8x3x", "is not a shape"},
                                          {"x=-1x3x2x4", "is not a shape"},
                                          {"q=1", "there is no input 'q'"},
                                          {"5", "needs NAME="},
                                          {"x=99999999999999999999x3x2x4", "limit"}};
    start(*state, IMAGE);
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_contains(outcome(*state, (DataOptions){.shapes = OPTIONS(ROWS[i][0])}), ROWS[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(pb_files_go_by_name_else_by_position),
        SCOPED_TEST(nothing_stored_is_dropped),
        SCOPED_TEST(a_pair_of_archives),
        SCOPED_TEST(an_entry_is_read_only_if_it_is_used),
        SCOPED_TEST(one_archive_with_both),
        SCOPED_TEST(an_unrelated_archive_is_no_data_set),
        SCOPED_TEST(an_archive_among_several_models_needs_a_claim),
        SCOPED_TEST(data_sets_come_in_the_order_of_their_numbers),
        SCOPED_TEST(options_replace_the_folder),
        SCOPED_TEST(inputs_are_converted_only_without_loss),
        SCOPED_TEST(bfloat16_bits_and_sequences),
        SCOPED_TEST(a_misfit_names_its_likely_reason),
        SCOPED_TEST(shapes_fix_dynamic_inputs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
