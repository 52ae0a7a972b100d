#include "formats/yaml/case_file.h"

#include "support/files.h"

#include <math.h>

#define HEAD "cases:\n  - name: a\n    op: Conv\n"
#define W "    w: {shape: [1, 1, 1], data: [2]}\n"
#define X(data) "    x: {shape: [1, 1, 2], data: " data "}\n"
#define PLAIN HEAD X("[1, 2]") W

static bool load(Scope *scope, const char *text, size_t index, Case *out) {
    Strings names;
    const char *path = write_text(scope, temporary_folder(scope), "t.cases.yaml", text);
    const CaseFile *file = case_file_open(scope, path, &names);
    return file && case_file_load(scope, file, index, out);
}

static Case loaded(Scope *scope, const char *text, size_t index) {
    Case test_case;
    assert_ok(scope, load(scope, text, index, &test_case));
    return test_case;
}

static void a_whole_case(void **state) {
    Case test_case =
        loaded(*state,
               "cases:\n- {name: all, note: hi, op: convTRANSPOSE, dtype: float16,\n"
               "   attributes: {group: 2, auto_pad: VALID, pads: [1, -2], strides: []},\n"
               "   x: {shape: [2], data: [2049, 1]}, w: {shape: [], data: [3]},\n"
               "   b: {shape: [0], data: []}, y: {shape: [1], data: [4]},\n"
               "   catches: [kernel-flipped]}\n",
               0);
    const Node *node = test_case.graph->nodes;
    require(text_equal(test_case.name, "all") && node_is(node, "ConvTranspose"));
    require(node_attribute(node, "group")->ints[0] == 2 &&
            node_attribute(node, "pads")->ints[1] == -2);
    require(node_attribute(node, "strides")->count == 0 && node->input_count == 3);
    assert_string_equal(node_attribute(node, "auto_pad")->strings[0], "VALID");
    assert_tensor(test_case.inputs.items[0].tensor, FLOATS(SHAPE(2), 2048, 1), 0); // 11 bits
    assert_tensor(test_case.stored.items[0].tensor, FLOATS(SHAPE(1), 4), 0);
    require(test_case.catch_count == 1 && text_equal(test_case.catches[0], "kernel-flipped"));
}

static void as_people_type_it(void **state) {
    static const struct {
        const char *text;
        double first, second;
    } ROWS[] = {
        {HEAD X("[+1., 1e3]") W, 1, 1000},
        {HEAD X("['-.5', \"2\",]") W, -0.5, 2},
        {HEAD X("[.inf, -.Inf]") W, INFINITY, -INFINITY},
        {HEAD X("[.NaN, nan]") W, NAN, NAN},
        {"\xef\xbb\xbf# note\r\ncases:\r\n  - op: conv # too\r" X("[1, 2]") W, 1, 2},
        {"---\n" PLAIN "    attributes:\n    b: null\n---\n", 1, 2},
        {HEAD W "    x:\n      shape: [1, 1, 2.0]\n      data:\n        - 1\n        - 2\n", 1, 2},
        {HEAD "    w: &same {shape: [1, 1, 2], data: [&one 1, *one]}\n    x: *same\n", 1, 1},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_tensor(loaded(*state, ROWS[i].text, 0).inputs.items[0].tensor,
                      FLOATS(SHAPE(1, 1, 2), ROWS[i].first, ROWS[i].second), 0);
}

static void mistakes_are_refused_with_their_line(void **state) {
    static const char *const ROWS[][2] = {
        {HEAD X("[1 2]") W, "line 4: '1 2' in x is not a number; is a comma missing?"},
        {HEAD X("[1,\n      3abc]") W, "line 5: '3abc'"},
        {HEAD X("[1, 010]") W, "line 4: '010' in x could be octal"},
        {HEAD X("[1, 0x10]") W, "line 4: '0x10'"},
        {HEAD X("[1, '']") W, "line 4: '' in x is not a number"},
        {HEAD X("[1, \"2\\0 3\"]") W, "line 4: a value holds a zero byte"},
        {HEAD X("[1, 1e39]") W, "line 4: '1e39' in x is too large for float32"},
        {HEAD X("[[1, 2]]") W, "line 4: data holds nested lists"},
        {HEAD X("[1, 2, 3]") W, "line 4: x has 3 values, but its shape [1,1,2] needs 2"},
        {HEAD X("[1, 2") W, "line 4: "},
        {HEAD W, "line 2: the case has no 'x'"},
        {PLAIN "    y: {shape: [1]}\n", "line 6: y has no 'data'"},
        {PLAIN "    y: {shape: [-1], data: []}\n", "line 6: the shape [-1]"},
        {PLAIN "    Y: {shape: [1], data: [1]}\n", "line 6: unknown key 'Y'; did you mean 'y'?"},
        {PLAIN "    attributes: {stride: [2]}\n",
         "line 6: unknown key 'stride'; did you mean 'strides'?"},
        {PLAIN "    attributes: {group:2}\n", "line 6: 'group:2' needs a space"},
        {PLAIN "    attributes: {strides: 2}\n",
         "line 6: strides is a single value, but must be a list"},
        {PLAIN "    attributes: {strides: [2.9]}\n",
         "line 6: '2.9' in strides is not a whole number"},
        {PLAIN W, "line 6: 'w' is given twice, first on line 5"},
        {PLAIN "    dtype: int8\n", "line 6: dtype is 'int8'"},
        {PLAIN "    catches: [kernel-fliped]\n", "did you mean 'kernel-flipped'?"},
        {PLAIN "\ty: 1\n", "line 6: "},
        {PLAIN "    note: caf\xe9 au lait\n", "line 6: "},
        {"```yaml\n" PLAIN "```\n", "remove the Markdown fence"},
        {PLAIN "    note:\xc2\xa0text\n    dtype: float32\n", "a no-break space"},
        {PLAIN "---\n" PLAIN, "line 6: a second document"},
        {PLAIN "y: 1\n", "line 6: unknown key 'y'"},
        {"cases:\n  - op: Gemm\n", "line 2: op is 'Gemm'"},
        {"cases: &a [*a]\n", "line 1: *a refers to no earlier value"},
        {"- name: a\n", "line 1: the file is a list"},
        {"# nothing\n", "no cases"},
        {"cases: []\n", "no cases"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        Case test_case;
        assert_fails(*state, load(*state, ROWS[i][0], 0, &test_case), ERROR_INPUT, ROWS[i][1]);
        assert_contains(scope_error(*state)->message, "t.cases.yaml: ");
    }
}

static void a_bad_case_leaves_the_others(void **state) {
    const char *text = HEAD X("[1]") W "    extra: {a: [[1]]}\n"
                                       "  - name: b\n    op: Conv\n" X("[1, 2]") W
        "  - name: b\n    op: Conv\n" X("[1, 2]") W;
    Case test_case;
    assert_fails(*state, load(*state, text, 0, &test_case), ERROR_INPUT, "line 6");
    assert_string_equal(loaded(*state, text, 1).name, "b");
    assert_fails(*state, load(*state, text, 2, &test_case), ERROR_INPUT,
                 "line 11: the case on line 7 has the same name");
}

static void aliases_and_nesting_are_bounded(void **state) {
    Text bomb = {.scope = *state};
    text_add(&bomb, "cases:\n- a0: &a0 [1, 1]\n");
    for (int i = 1; i < 40; i++)
        text_add(&bomb, "  a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    Case test_case;
    assert_fails(*state, load(*state, text_finish(&bomb), 0, &test_case), ERROR_LIMIT, "aliases");
    assert_fails(*state, load(*state, "cases: [[[[[[[[[[[[[[[[[[[[", 0, &test_case), ERROR_LIMIT,
                 "nest");
}

static void written_cases_read_back(void **state) {
    Scope *scope = *state;
    Attribute pads = {
        .name = "pads", .type = ATTRIBUTE_INTS, .count = 2, .ints = (int64_t[]){3, 4}};
    Tensor x = FLOATS(SHAPE(1, 1, 3), 0.1F, -INFINITY, 100), empty = FLOATS(SHAPE(0), 0);
    Tensor w = random_tensor(scope, &(Random){1}, DTYPE_FLOAT32, SHAPE(2, 1, 50));
    Case test_case;
    assert_ok(scope, case_of_node(scope, "Conv", &pads, 1, &x, &w, NULL, &empty, &test_case));
    test_case.name = "a\n    op: \x1b[31m' \" # \xc3\xa9";
    const char *text = case_file_text(scope, &test_case, "not UTF-8: \xff");
    assert_contains(text, "x: {shape: [1, 1, 3], data: [0.1, -.inf, 100]}");
    assert_contains(text, "attributes: {pads: [3, 4]}");
    Case read = loaded(scope, text, 0);
    assert_string_equal(read.name, test_case.name);
    assert_tensor(read.inputs.items[1].tensor, w, 0);
    assert_tensor(read.stored.items[0].tensor, empty, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_whole_case),
        SCOPED_TEST(as_people_type_it),
        SCOPED_TEST(mistakes_are_refused_with_their_line),
        SCOPED_TEST(a_bad_case_leaves_the_others),
        SCOPED_TEST(aliases_and_nesting_are_bounded),
        SCOPED_TEST(written_cases_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
