#include "formats/tensor_file.h"
#include "support/workshop.h"

#define WORKED SOURCE_DIR "/testcases/laws.cases.yaml"
#define NUMBERS(...) (const double[]){__VA_ARGS__}, COUNT_OF(((const double[]){__VA_ARGS__}))

static const char *const LAWS[] = {"linear", "affine", "adjoint", "injective", "shift"};

static const json_t *law_in(Finished finished, const char *law) {
    for (size_t i = 0; i < COUNT_OF(LAWS); i++) {
        const json_t *entry = json_array_get(json_at(finished.json, "cases.0.laws"), i);
        if (text_equal(json_text_at(entry, "law"), law))
            return entry;
    }
    test_failed(__FILE__, __LINE__, law);
}

static const json_t *worked(Scope *scope, const char *name, const char *law) {
    Finished finished = CONVCHECK(scope, "laws", (WORKED), "--case", name, "--format", "json");
    assert_status(finished, 0);
    return law_in(finished, law);
}

static void assert_numbers(const json_t *root, const char *path, const double *expected,
                           size_t count) {
    const json_t *list = json_at(root, path);
    assert_int_equal(json_array_size(list), count);
    for (size_t i = 0; i < count; i++)
        require(json_number_value(json_array_get(list, i)) == expected[i]);
}

static void the_worked_values_of_affine(void **state) {
    const json_t *law = worked(*state, "affine, first input", "affine");
    require(json_is_true(json_at(law, "holds")));
    assert_numbers(law, "example.X2.data", NUMBERS(0, 0, 0, 1));
    assert_numbers(law, "example.F(X1).data", NUMBERS(3));
    assert_numbers(law, "example.F(X2).data", NUMBERS(2));
    assert_numbers(law, "example.F(X1+X2).data", NUMBERS(3));
    assert_numbers(law, "example.F(2 X1).data", NUMBERS(4));
    assert_numbers(law, "example.F(0).data", NUMBERS(2));
    require(json_is_true(json_at(worked(*state, "affine, first input", "linear"), "holds")));
}

static void the_worked_values_of_adjoint(void **state) {
    const json_t *law = worked(*state, "adjoint, forwards", "adjoint");
    require(json_is_true(json_at(law, "holds")) && json_number_at(law, "residual") < 1e-10);
    assert_numbers(law, "example.T*Y.data", NUMBERS(1, 3, 3, 2, 4, 10, 10, 6, 3, 7, 7, 4));
    assert_numbers(law, "example.<TX,Y>.data", NUMBERS(60));
    assert_numbers(law, "example.<X,T*Y>.data", NUMBERS(60));
    assert_contains(json_text_at(law, "message"), "kernel flipped and pads=[1,1,1,1]");
}

static void the_worked_values_of_injective(void **state) {
    const json_t *law =
        worked(*state, "injective, a non-zero input with a zero output", "injective");
    require(json_is_false(json_at(law, "holds")) && json_is_false(json_at(law, "broken")));
    assert_numbers(law, "witness.data", NUMBERS(0, 0, 1, 0, 0, 1, 1, 1, 1));
    assert_numbers(law, "witness.offsets", NUMBERS(2, 5, 6, 7, 8));
    assert_numbers(law, "unseen.axes.0", NUMBERS(2));
    assert_numbers(law, "unseen.axes.1", NUMBERS(2));
    assert_numbers(law, "example.T*TX.data", NUMBERS(0, 0, 0, 0, 0, 0, 0, 0, 0));
}

static void the_worked_values_of_shift(void **state) {
    const json_t *law = worked(*state, "shift, an impulse on the stride grid", "shift");
    require(json_is_true(json_at(law, "holds")));
    assert_numbers(law, "example.TX.data", NUMBERS(1, 0, 0, 0));
    assert_numbers(law, "example.T(shift X).data", NUMBERS(0, 0, 0, 0));
    assert_numbers(law, "shifts.5.input", NUMBERS(0, 1));
    require(json_is_false(json_at(law, "shifts.5.preserved")));
    require(json_number_at(law, "shifts.5.zero") == 1);
    assert_numbers(law, "shifts.9.input", NUMBERS(2, 2));
    assert_numbers(law, "shifts.9.output", NUMBERS(1, 1));
    require(json_number_at(law, "shifts.9.zero") == 0);

    law = worked(*state, "shift, a border of one", "shift");
    const double repeated[25] = {[3] = 1, [4] = 1, [8] = 1, [9] = 1}, erased[25] = {0};
    assert_numbers(law, "example.TX, repeated.data", repeated, 25);
    assert_numbers(law, "example.T(shift X), repeated.data", erased, 25);
    require(json_number_at(law, "shifts.5.zero") == 0);
    require(json_number_at(law, "shifts.5.repeated") == 1);
}

#define CASE(name, rest) "  - {name: " name ", op: Conv, " rest "}\n"
#define X3 "x: {shape: [1, 1, 3], data: [1, 2, 3]}, "
#define W2 "w: {shape: [1, 1, 2], data: [1, 2]}"
#define GOOD CASE("good", X3 W2)
#define INFINITE CASE("infinite", X3 "w: {shape: [1, 1, 2], data: [1, .inf]}")
#define INVALID CASE("invalid", "attributes: {strides: [0]}, " X3 W2)

static const char *write_cases(Scope *scope, const char *cases) {
    return write_text(scope, temporary_folder(scope), "some.cases.yaml",
                      text_format(scope, "cases:\n%s", cases));
}

static void bad_cases_set_the_status_and_stop_nothing(void **state) {
    Scope *scope = *state;
    Finished finished =
        CONVCHECK(scope, "laws", write_cases(scope, INFINITE GOOD), "--format=json");
    assert_status(finished, 3);
    for (size_t i = 0; i < COUNT_OF(LAWS); i++)
        require(json_is_null(json_at(law_in(finished, LAWS[i]), "holds")));
    const char *mixed = write_cases(scope, INVALID INFINITE GOOD);
    assert_status(CONVCHECK(scope, "laws", mixed), 1);
    finished = CONVCHECK(scope, "laws", "no-such-path", mixed, "--format=json");
    assert_status(finished, 2);
    assert_string_equal(json_text_at(finished.json, "cases.0.verdict"), "error");
    assert_string_equal(json_text_at(finished.json, "cases.1.verdict"), "invalid");
    assert_string_equal(json_text_at(finished.json, "cases.3.verdict"), "pass");
    assert_status(CONVCHECK(scope, "laws", mixed, "--case", "absent"), 2);
    assert_status(CONVCHECK(scope, "laws", temporary_folder(scope)), 3);
}

static void an_empty_batch_is_tried_on_one_item(void **state) {
    const char *path = write_cases(*state, CASE("empty", "x: {shape: [0, 1, 3], data: []}, " W2));
    Finished finished = CONVCHECK(*state, "laws", path);
    assert_status(finished, 0);
    assert_contains(finished.output, "the batch is empty");
    assert_contains(finished.output, "3 inputs give only 2 outputs");
}

static void the_matrix_is_outputs_by_inputs(void **state) {
    Scope *scope = *state;
    const char *folder = temporary_folder(scope);
    const char *path =
        write_cases(scope, INVALID CASE("padded", "attributes: {pads: [1, 0]}, "
                                                  "b: {shape: [1], data: [9]}, " X3 W2));
    assert_status(CONVCHECK_IN(scope, folder, "laws", path, "--matrix", "t.npy"), 2);
    assert_status(CONVCHECK_IN(scope, folder, "laws", path, "--case=padded", "--matrix=t.npy"), 0);
    NamedTensor read;
    assert_ok(scope, tensor_file_read(scope, text_format(scope, "%s/t.npy", folder), &read));
    assert_tensor(read.tensor, FLOATS(SHAPE(3, 3), 2, 0, 0, 1, 2, 0, 0, 1, 2), 0);
}

static void the_matrix_has_a_limit_and_spares_inputs(void **state) {
    Scope *scope = *state;
    const char *folder = temporary_folder(scope);
    write_onnx(scope, folder, "model.onnx", "ModelProto",
               MODEL("node {op_type: 'Conv' input: ['x', 'w'] output: 'y'} "
                     "initializer {name: 'w' data_type: 1 dims: [1, 1, 1] float_data: 2} "
                     "input " DECLARED("x", 1, DIM(1) DIM(1) "dim {dim_param: 'n'}") //
                     "output {name: 'y'}"));
    Finished finished =
        CONVCHECK_IN(scope, folder, "laws", "model.onnx", "--shape=x=1x1x4097", "--matrix=t.npy");
    assert_status(finished, 2);
    assert_contains(finished.errors, "4097 x 4097 entries, but the limit is 16777216");
    const float x[] = {1, 2};
    const char *stored =
        write_npy(scope, folder, "test_data_set_0/input_0.npy", "<f4", "(1, 1, 2)", x, sizeof x);
    const char *given = write_npy(scope, folder, "x.npy", "<f4", "(1, 1, 2)", x, sizeof x);
    assert_contains(CONVCHECK(scope, "laws", folder, "--matrix", stored).errors, "not replaced");
    finished =
        CONVCHECK_IN(scope, folder, "laws", "model.onnx", "--input", given, "--matrix", given);
    assert_contains(finished.errors, "would replace");
}

static void a_correct_runtime_breaks_no_law(void **state) {
    static const char ALL_BUT_DEFORMABLE[] = "convcheck laws testcases/[!d]* -- '" MOCK_ADAPTER "'";
    assert_status(run_shell(*state, SOURCE_DIR, ALL_BUT_DEFORMABLE), 0);
    assert_contains(run_shell(*state, SOURCE_DIR, "convcheck laws testcases/deformable.*").output,
                    "the laws do not apply");
    const char *near_overflow = write_cases(
        *state, CASE("large", "dtype: float16, b: {shape: [2], data: [65504, 65504]}, " X3
                              "w: {shape: [2, 1, 1], data: [60000, -60000]}"));
    assert_status(CONVCHECK(*state, "laws", near_overflow, "--", MOCK_ADAPTER), 0);
}

#define SIX "data: [1, -2, 3, 5, -7, 4]}"
#define X6 "x: {shape: [1, 1, 6], " SIX ", "
#define W3 "w: {shape: [1, 1, 3], data: [1.5, -2, 3]}"

static void each_law_fails_on_a_runtime_that_breaks_it(void **state) {
    const struct {
        const char *law, *node, *fault, *condition;
        bool alone; // no other law notices
    } RUNS[] = {
        {"linear", X6 W3, "relu", NULL, false},
        {"affine", X6 W3 ", b: {shape: [1], data: [2]}", "bias-repeated", NULL, true},
        {"adjoint", X6 W3, "kernel-flipped", "ConvTranspose", true},
        {"injective", X6 W3, "kernel-flipped", NULL, true}, // the witness no longer gives zero
        {"injective",                                       // the second channel is lost
         "attributes: {group: 2}, x: {shape: [1, 2, 3], " SIX
         ", w: {shape: [2, 1, 1], data: [1, 2]}",
         "group-offset-lost", NULL, false},
        {"shift", "attributes: {pads: [1, 1]}, " X6 W3, "halve-first-value", NULL, false},
    };
    for (size_t i = 0; i < COUNT_OF(RUNS); i++) {
        const char *path = write_cases(*state, text_format(*state, CASE("n", "%s"), RUNS[i].node));
        Finished finished = CONVCHECK(*state, "laws", path, "--format=json", "--", MOCK_ADAPTER,
                                      RUNS[i].fault, RUNS[i].condition);
        assert_status(finished, 1);
        const json_t *law = law_in(finished, RUNS[i].law);
        require(json_is_true(json_at(law, "broken")) && json_is_false(json_at(law, "holds")));
        require(json_is_object(json_at(law, "witness")));
        for (size_t k = 0; RUNS[i].alone && k < COUNT_OF(LAWS); k++)
            require(text_equal(LAWS[k], RUNS[i].law) ||
                    json_is_false(json_at(law_in(finished, LAWS[k]), "broken")));
    }
}

static void a_refusal_is_unchecked_and_a_crash_a_failure(void **state) {
    const char *path = write_cases(*state, GOOD);
    Finished finished = CONVCHECK(*state, "laws", path, "--format=json", "--", MOCK_ADAPTER,
                                  "refuse", "ConvTranspose");
    assert_status(finished, 3);
    require(json_is_true(json_at(law_in(finished, "linear"), "holds")));
    require(json_is_null(json_at(law_in(finished, "adjoint"), "holds")));
    assert_status(CONVCHECK(*state, "laws", path, "--", MOCK_ADAPTER, "crash", "ConvTranspose"), 1);
    assert_status(CONVCHECK(*state, "laws", path, "--", "no-such-adapter"), 2);
}

static Finished laws_of_model(Scope *scope, const char *model) {
    return CONVCHECK(scope, "laws",
                     write_onnx(scope, temporary_folder(scope), "model.onnx", "ModelProto", model));
}

// Neither what X nor what its zero point comes from is evaluated.
static void a_conv_is_taken_apart_from_what_lies_before_it(void **state) {
    Finished run = laws_of_model(
        *state,
        MODEL("node {op_type: 'DynamicQuantizeLinear' input: 'x' output: ['q', 'scale', "
              "'zero']} " NODE("ConvInteger", "['q', 'w', 'zero']", "y", "") X(DIM(
                  40)) "output {name: 'y'} "
                       "initializer {name: 'w' data_type: 2 dims: [1, 1, 2] int32_data: [1, 1]}"));
    assert_status(run, 0);
    assert_contains(run.output, "its 40 inputs give only 39 outputs");
    assert_contains(run.output, "The witness is zero but for X[0,0,0] = ");
}

static void a_model_without_convs_is_skipped(void **state) {
    Finished run = laws_of_model(*state, MODEL(NODE("Relu", "'x'", "y", "") X(DIM(4)) Y(DIM(4))));
    assert_status(run, 3);
    assert_contains(run.output, "1 skipped");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(the_worked_values_of_affine),
        SCOPED_TEST(the_worked_values_of_adjoint),
        SCOPED_TEST(the_worked_values_of_injective),
        SCOPED_TEST(the_worked_values_of_shift),
        SCOPED_TEST(bad_cases_set_the_status_and_stop_nothing),
        SCOPED_TEST(an_empty_batch_is_tried_on_one_item),
        SCOPED_TEST(the_matrix_is_outputs_by_inputs),
        SCOPED_TEST(the_matrix_has_a_limit_and_spares_inputs),
        SCOPED_TEST(a_correct_runtime_breaks_no_law),
        SCOPED_TEST(each_law_fails_on_a_runtime_that_breaks_it),
        SCOPED_TEST(a_refusal_is_unchecked_and_a_crash_a_failure),
        SCOPED_TEST(a_conv_is_taken_apart_from_what_lies_before_it),
        SCOPED_TEST(a_model_without_convs_is_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
