// The public API, through the shared library.
#include "base/file.h"
#include "convcheck.h"
#include "formats/onnx/onnx.h"
#include "graph/case.h"
#include "support/command.h"
#include "support/testing.h"

static const float X[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, W[] = {1, 2, 3, 4}, B[] = {2};
static const convcheck_conv CONV = {.x = {CONVCHECK_FLOAT32, 4, {1, 1, 3, 3}, X},
                                    .w = {CONVCHECK_FLOAT32, 4, {1, 1, 2, 2}, W},
                                    .b = {CONVCHECK_FLOAT32, 1, {1}, B}};

static void release(void *result) {
    convcheck_result_free(result);
}

static const convcheck_result *kept(Scope *scope, convcheck_result *result) {
    assert_ok(scope, scope_defer(scope, release, result));
    return result;
}

static void the_reference_takes_attributes(void **state) {
    convcheck_conv conv = {.transposed = true,
                           .x = {CONVCHECK_FLOAT32, 3, {1, 1, 2}, X},
                           .w = {CONVCHECK_FLOAT32, 3, {1, 1, 3}, W},
                           .strides = (const int64_t[]){2},
                           .pads = (const int64_t[]){1, 0},
                           .output_padding = (const int64_t[]){1}};
    const convcheck_tensor *y = convcheck_result_output(kept(*state, convcheck_reference(&conv)));
    require(y && y->type == CONVCHECK_FLOAT64 && y->rank == 3 && y->shape[2] == 5);
    // 1*[1,2,3] at 0 plus 2*[1,2,3] at 2 is [1,2,5,4,6]; one is cropped, and a 0 is added.
    const double expected[] = {2, 5, 4, 6, 0};
    assert_memory_equal(y->data, expected, sizeof expected);
}

static void a_wrong_output_is_diagnosed(void **state) {
    // 1*1 + 2*2 + 4*3 + 5*4 + 2 = 39; flipped, 1*4 + 2*3 + 4*2 + 5*1 + 2 = 25.
    convcheck_tensor y = {CONVCHECK_FLOAT32, 4, {1, 1, 2, 2}, (const float[]){39, 49, 69, 79}};
    const convcheck_result *result = kept(*state, convcheck_diagnose(&CONV, &y));
    assert_int_equal(convcheck_result_status(result), CONVCHECK_OK);
    assert_null(convcheck_result_cause(result));

    y.data = (const float[]){25, 35, 55, 65};
    result = kept(*state, convcheck_diagnose(&CONV, &y));
    assert_int_equal(convcheck_result_status(result), CONVCHECK_FAILED);
    assert_string_equal(convcheck_result_cause(result), "kernel-flipped");
    assert_contains(convcheck_result_text(result), "4 of 4 values differ");
    assert_contains(convcheck_result_json(result), "\"verdict\": \"fail\"");
}

static void assert_refused(Scope *scope, convcheck_conv conv, convcheck_status status,
                           const char *part) {
    const convcheck_result *result = kept(scope, convcheck_reference(&conv));
    assert_int_equal(convcheck_result_status(result), status);
    assert_contains(convcheck_result_text(result), part);
    assert_null(convcheck_result_output(result));
}

static void bad_arguments_are_named(void **state) {
    convcheck_conv bad[] = {CONV, CONV, CONV, CONV, CONV};
    bad[0].strides = (const int64_t[]){1, 0};
    bad[1].w.data = NULL;
    bad[2].x.rank = CONVCHECK_MAX_RANK + 1;
    bad[3].x.shape[1] = -1;
    bad[4].b.type = 0;
    assert_refused(*state, bad[0], CONVCHECK_FAILED, "strides[1]");
    assert_refused(*state, bad[1], CONVCHECK_ERROR, "w: data is NULL");
    assert_refused(*state, bad[2], CONVCHECK_ERROR, "x: the rank is 13");
    assert_refused(*state, bad[3], CONVCHECK_ERROR, "x: shape[1]");
    assert_refused(*state, bad[4], CONVCHECK_ERROR, "b: the type");
    assert_int_equal(convcheck_result_status(kept(*state, convcheck_diagnose(&CONV, NULL))),
                     CONVCHECK_ERROR);
    assert_int_equal(convcheck_result_status(NULL), CONVCHECK_ERROR);
}

static void a_path_is_checked(void **state) {
    const convcheck_result *result = kept(*state, convcheck_check_path(SOURCE_DIR "/testcases"));
    assert_int_equal(convcheck_result_status(result), CONVCHECK_OK);
    result = kept(*state, convcheck_check_path("no such folder"));
    assert_int_equal(convcheck_result_status(result), CONVCHECK_ERROR);
    assert_contains(convcheck_result_text(result), "no such folder");
}

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define ONE(...) ((convcheck_arrays){1, .items = &(convcheck_array){__VA_ARGS__}})
#define SQUARE(side, ...)                                           \
    {                                                               \
        CONVCHECK_FLOAT32, 4, {1, 1, side, side}, (const float[]) { \
            __VA_ARGS__                                             \
        }                                                           \
    }

// CONV without its bias, and with the weights inside.
static convcheck_model model_with(Scope *scope, const double *weights) {
    Tensor x = tensor_declare(DTYPE_FLOAT32, SHAPE(1, 1, 3, 3));
    Tensor w = tensor_wrap(DTYPE_FLOAT32, SHAPE(1, 1, 2, 2), weights);
    Case node;
    FileBytes bytes = {0};
    assert_ok(scope, case_of_node(scope, "Conv", NULL, 0, &x, &w, NULL, NULL, &node));
    Graph graph = *node.graph;
    graph.values[graph.inputs[--graph.input_count]] = (Value){"w", w, true, .producer = ABSENT};
    assert_ok(scope, onnx_pack_model(scope, &graph, &bytes));
    return (convcheck_model){"mine", bytes.data, .size = bytes.size};
}

static const double WEIGHTS[] = {1, 2, 3, 4}, FLIPPED_WEIGHTS[] = {4, 3, 2, 1};

static void a_model_and_tensors_come_from_memory(void **state) {
    // X's transpose, as bytes, read through strides.
    const int8_t transposed[] = {1, 4, 7, 2, 5, 8, 3, 6, 9};
    convcheck_request request = {.model = model_with(*state, WEIGHTS),
                                 .inputs = ONE({CONVCHECK_INT8, 4, {1, 1, 3, 3}, transposed}, "x",
                                               (const int64_t[]){0, 0, 1, 3})};
    const convcheck_tensor *y = convcheck_result_output(kept(*state, convcheck_run(&request)));
    const double expected[] = {37, 47, 67, 77};
    require(y);
    assert_memory_equal(y->data, expected, sizeof expected);

    const convcheck_result *result = kept(*state, convcheck_check(&request));
    assert_string_equal(convcheck_result_verdict(result), "valid");
    assert_false(convcheck_result_passed(result));

    request.outputs = ONE(.tensor = SQUARE(2, 37, 47, 68, 77));
    result = kept(*state, convcheck_check(&request));
    const convcheck_mismatch *mismatch = convcheck_result_mismatch(result);
    require(mismatch && mismatch->count == 4 && mismatch->mismatched == 1 && mismatch->rank == 4);
    assert_true(mismatch->index[2] == 1 && mismatch->index[3] == 0);
    assert_true(mismatch->given == 68 && mismatch->reference == 67);
    assert_null(convcheck_result_html(result));

    request.options = OPTIONS("atol=1.5", "html");
    result = kept(*state, convcheck_check(&request));
    assert_true(convcheck_result_passed(result));
    assert_null(convcheck_result_mismatch(result));
    assert_contains(convcheck_result_html(result), "1 pass");
}

static void assert_error(Scope *scope, convcheck_result *result, const char *part) {
    assert_int_equal(convcheck_result_status(kept(scope, result)), CONVCHECK_ERROR);
    assert_contains(convcheck_result_error(result), part);
    assert_null(convcheck_result_verdict(result));
}

static void bad_requests_are_named(void **state) {
    static const char *const BAD[][2] = {
        {"rtoll=1", "no option 'rtoll'"}, {"count=3", "no option 'count'"},
        {"rtol", "needs a value"},        {"strict=no", "takes no value"},
        {"threads=0", "from 1 to"},       {"ignore=nothing", "no warning"},
        {"max-memory=1", "of memory"}};
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        convcheck_request request = {.model.conv = &CONV, .options = OPTIONS(BAD[i][0])};
        assert_error(*state, convcheck_check(&request), BAD[i][1]);
    }
    assert_error(*state, convcheck_check(NULL), "request is NULL");
    assert_error(*state, convcheck_check(&(convcheck_request){0}), "neither a path nor bytes");
    assert_error(*state, convcheck_run(&(convcheck_request){.inputs.count = 1}), "items is NULL");
    assert_error(*state, convcheck_test(&(convcheck_request){0}, NULL), "runtime is NULL");
}

static void diff_names_the_node(void **state) {
    convcheck_request request = {model_with(*state, WEIGHTS), .inputs = ONE(.tensor = CONV.x)};
    convcheck_model flipped = model_with(*state, FLIPPED_WEIGHTS);
    assert_true(convcheck_result_passed(kept(*state, convcheck_diff(&request, &request.model))));
    const convcheck_result *result = kept(*state, convcheck_diff(&request, &flipped));
    assert_string_equal(convcheck_result_cause(result), "kernel-flipped");
    assert_string_equal(convcheck_result_node(result), "y");
}

static void origins_name_the_conv_among_folded_modules(void **state) {
    // The framework computed half of the flipped conv, and then doubled it.
    const convcheck_array trace[] = {{CONV.x, .name = "input"},
                                     {SQUARE(2, 11.5F, 16.5F, 26.5F, 31.5F), .name = "half"},
                                     {SQUARE(2, 23, 33, 53, 63), .name = "whole"}};
    const convcheck_origin origins[] = {{"net", false, -1}, {"conv", true, 0}, {"norm", false, 1}};
    convcheck_request request = {model_with(*state, WEIGHTS),
                                 ONE(.tensor = CONV.x),
                                 ONE(.tensor = trace[2].tensor),
                                 {3, .items = trace},
                                 .origins = origins};
    const convcheck_result *result = kept(*state, convcheck_check(&request));
    assert_contains(convcheck_result_module(result), "conv");
    assert_contains(convcheck_result_json(result), "\"modules\": [\"conv\", \"norm\"]");
}

static void cancel_at_once(void *user, const char *activity, size_t done, size_t total) {
    (void)activity, (void)done, (void)total;
    convcheck_cancel(user);
}

static void progress_can_cancel(void **state) {
    convcheck_switch cancel = {0};
    convcheck_request request = {.model.path = SOURCE_DIR "/testcases",
                                 .cancel = &cancel,
                                 .progress = cancel_at_once,
                                 .user = &cancel};
    assert_error(*state, convcheck_check(&request), "interrupted");
}

// Answers with the reference's outputs, as often as `user` says. Never is a refusal.
static void repeating_runtime(void *user, const void *model, size_t size,
                              const convcheck_arrays *inputs, convcheck_reply *reply) {
    int times = *(const int *)user;
    convcheck_result *result =
        convcheck_run(&(convcheck_request){{.bytes = model, .size = size}, .inputs = *inputs});
    for (int i = 0; i < times; i++)
        convcheck_reply_output(reply, convcheck_result_outputs(result)->items);
    if (!times)
        convcheck_reply_refuse(reply, "not today");
    convcheck_result_free(result);
}

static void a_function_is_a_runtime(void **state) {
    static const char *const VERDICTS[] = {"unchecked", "pass", "fail"};
    static const char *const SAID[] = {"not today", "agree", "2 instead of 1"};
    for (int times = 0; times < 3; times++) {
        convcheck_request suite = {.options = OPTIONS("filter=attributes", "shard=1/100"),
                                   .user = &times};
        convcheck_request model = {model_with(*state, WEIGHTS), .user = &times};
        for (int i = 0; i < 2; i++) {
            const convcheck_result *result =
                kept(*state, convcheck_test(i ? &model : &suite, repeating_runtime));
            assert_contains(convcheck_result_verdict(result), VERDICTS[times]);
            assert_contains(convcheck_result_json(result), SAID[times]);
        }
    }
}

static void failing_runtime(void *user, const void *model, size_t size,
                            const convcheck_arrays *inputs, convcheck_reply *reply) {
    (void)model, (void)inputs;
    size_t *largest = user;
    *largest = size > *largest ? size : *largest;
    convcheck_reply_fail(reply, "no device");
}

static void a_runtime_gets_a_models_file_as_it_is(void **state) {
    const char *path = SOURCE_DIR "/examples/flipped/model.onnx";
    FileBytes file;
    size_t size = 0;
    assert_ok(*state, file_read(*state, path, &file));
    const convcheck_result *result =
        kept(*state, convcheck_test(&(convcheck_request){.model.path = path, .user = &size},
                                    failing_runtime));
    assert_int_equal(convcheck_result_status(result), CONVCHECK_FAILED);
    assert_contains(convcheck_result_json(result), "The runtime reported an error: no device");
    assert_int_equal(size, file.size);
}

static void a_report_is_written_but_not_over_the_model(void **state) {
    const char *path = path_join(*state, temporary_folder(*state), "report.json");
    convcheck_request request = {model_with(*state, WEIGHTS),
                                 .options = OPTIONS(text_format(*state, "report=%s", path))};
    const convcheck_result *result = kept(*state, convcheck_check(&request));
    assert_string_equal(read_text_file(*state, path), convcheck_result_json(result));
    request.model.path = path;
    assert_error(*state, convcheck_check(&request), "would replace");
}

static void the_names_of_weights_place_a_node_in_a_module(void **state) {
    static const char *const MODULES[] = {"u", "head", "up", NULL};
    convcheck_request request = {.model.path = SOURCE_DIR "/examples/flipped",
                                 .options = OPTIONS("case=test_data_set_0"),
                                 .modules = MODULES};
    assert_string_equal(convcheck_result_module(kept(*state, convcheck_check(&request))), "up");
}

static void the_version_is_the_projects(void **state) {
    (void)state;
    assert_string_equal(convcheck_version(), CONVCHECK_VERSION);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(the_reference_takes_attributes),
        SCOPED_TEST(a_wrong_output_is_diagnosed),
        SCOPED_TEST(bad_arguments_are_named),
        SCOPED_TEST(a_path_is_checked),
        SCOPED_TEST(a_model_and_tensors_come_from_memory),
        SCOPED_TEST(bad_requests_are_named),
        SCOPED_TEST(diff_names_the_node),
        SCOPED_TEST(origins_name_the_conv_among_folded_modules),
        SCOPED_TEST(progress_can_cancel),
        SCOPED_TEST(a_function_is_a_runtime),
        SCOPED_TEST(a_runtime_gets_a_models_file_as_it_is),
        SCOPED_TEST(a_report_is_written_but_not_over_the_model),
        SCOPED_TEST(the_names_of_weights_place_a_node_in_a_module),
        SCOPED_TEST(the_version_is_the_projects),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
