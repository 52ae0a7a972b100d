#include "support/command.h"

// The toy runtime computes 1-D convs without groups or auto_pad, and declines the rest.
static void the_example_passes_what_it_accepts(void **state) {
    Finished run =
        CONVCHECK(*state, "test", "--format=json", "--filter=conv1d", "--", EXAMPLE_ADAPTER);
    assert_status(run, 3);
    assert_int_equal(json_number_at(run.json, "summary.fail"), 0);
    assert_true(json_number_at(run.json, "summary.pass") > 20);
    assert_true(json_number_at(run.json, "summary.unchecked") > 0);
}

// The stand-in for Python records its arguments and the program that is to evaluate.
static const char *started_with(Scope *scope, const char *options) {
    const char *script = text_format(
        scope,
        "printf '#!/bin/sh\\necho \"$@ $CONVCHECK_PROGRAM\" >started; test -f \"$1\" || rm started'"
        " >python; chmod +x python; convcheck test --python ./python --filter=conv1d_plain %s;"
        " cat started",
        options);
    Finished run = run_shell(scope, temporary_folder(scope), script);
    assert_status(run, 0);
    return run.output;
}

static void each_name_starts_its_own_script(void **state) {
    static const char *const RUNTIMES[] = {"onnxruntime", "opencv",   "openvino", "ncnn", "mnn",
                                           "tract",       "tinygrad", "tvm",      "iree", "litert"};
    static const char *const CONVERTERS[] = {"onnxslim", "onnxsim", "onnxscript"};
    for (size_t i = 0; i < COUNT_OF(RUNTIMES); i++)
        assert_contains(started_with(*state, snippet_format("--runtime=%s", RUNTIMES[i]).text),
                        snippet_format("/%s_adapter.py \n", RUNTIMES[i]).text);
    for (size_t i = 0; i < COUNT_OF(CONVERTERS); i++)
        assert_contains(
            started_with(*state, snippet_format("--runtime=%s", CONVERTERS[i]).text),
            snippet_format("/converter_adapter.py --converter=%s /", CONVERTERS[i]).text);
    assert_contains(started_with(*state, "--runtime=onnx-reference"), "/onnx_reference_adapter.py");
}

static void provider_options_go_to_onnxruntime_alone(void **state) {
    assert_contains(
        started_with(*state,
                     "--runtime=onnxruntime --provider-option use_tf32=0 --provider-option a=b"),
        " --provider-option=use_tf32=0 --provider-option=a=b");
    Finished run = CONVCHECK(*state, "test", "--runtime=tract", "--provider-option=a=b");
    assert_contains(run.errors, "go with --runtime onnxruntime");
    run = CONVCHECK(*state, "test", "--runtime=onnxruntime", "--provider-option=use_tf32");
    assert_contains(run.errors, "must be KEY=VALUE");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(the_example_passes_what_it_accepts),
        SCOPED_TEST(each_name_starts_its_own_script),
        SCOPED_TEST(provider_options_go_to_onnxruntime_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
