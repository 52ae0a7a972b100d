#include "mistakes/cause.h"
#include "support/command.h"
#include "support/files.h"

#include <string.h>

#define TEST(scope, ...) CONVCHECK(scope, "test", "--format=json", __VA_ARGS__)
#define TEST_ATTRIBUTES(scope, ...) TEST(scope, "--filter=attributes", __VA_ARGS__)

static size_t count_at(Finished run, const char *path) {
    return json_array_size(json_at(run.json, path));
}

static void assert_group(Finished run, size_t index, const char *cause, const char *features) {
    const json_t *group = json_array_get(json_at(run.json, "groups"), index);
    assert_string_equal(json_text_at(group, "cause"), cause);
    assert_string_equal(json_text_at(group, "features"), features);
}

static void a_correct_adapter_passes_everything(void **state) {
    Finished run = TEST(*state, "--strict", "--count=100", "--", MOCK_ADAPTER);
    assert_status(run, 0);
    assert_true(count_at(run, "cases") > 3000);
    assert_int_equal(json_number_at(run.json, "summary.pass"), count_at(run, "cases"));
    assert_int_equal(count_at(run, "groups"), 0);
    assert_string_equal(json_text_at(run.json, "features.0.op"), "Conv");
}

static void each_planted_cause_is_named(void **state) {
    static const char *const ELSEWHERE[][2] = {{"zero-point-ignored", "quantized,c5_m7"},
                                               {"zero-point-padding", "quantized,c5_m7"},
                                               {"per-channel-scale-ignored", "quantized,c5_m7"},
                                               {"products-saturated", "quantized,c5_m7"},
                                               {"offsets-swapped", "deformable,c4_m3"}};
    for (size_t i = 0; i < cause_count(); i++) {
        const char *id = cause_at(i)->id, *filter = "attributes";
        if (!cause_is_of_convs(cause_at(i)))
            continue;
        for (size_t j = 0; j < COUNT_OF(ELSEWHERE); j++)
            filter = text_equal(id, ELSEWHERE[j][0]) ? ELSEWHERE[j][1] : filter;
        Finished run = TEST(*state, "--filter", filter, "--", MOCK_ADAPTER, id);
        assert_status(run, 1);
        assert_string_equal(json_text_at(run.json, "groups.0.cause"), id);
        scope_close(*state);
    }
}

static void hundreds_of_failures_read_as_their_bugs(void **state) {
    Finished run =
        TEST_ATTRIBUTES(*state, "--", MOCK_ADAPTER, "kernel-flipped", "ConvTranspose", "grouped", //
                        "spoil-last-value", "Conv", "3d", "strided",                              //
                        "crash", "Conv", "wide",                                                  //
                        "refuse", "Conv", "dilated");
    assert_status(run, 1);
    assert_true(json_number_at(run.json, "summary.fail") > 150);
    assert_int_equal(count_at(run, "groups"), 4);
    assert_group(run, 0, "kernel-flipped", "ConvTranspose, group > 1");
    assert_group(run, 2, "crash", "Conv, 17 maps or more");
    assert_group(run, 1, "unexplained", "Conv, 3-D, strides");
    assert_group(run, 3, "refused", "Conv, dilations");
    // The least that is grouped and can be flipped, and the fewest maps above 16.
    assert_contains(json_text_at(run.json, "groups.0.reproducer"), "w: {shape: [2, 1, 2],");
    assert_contains(json_text_at(run.json, "groups.2.reproducer"), "w: {shape: [17, 1, 1],");
    assert_int_equal(json_number_at(run.json, "groups.3.cases"),
                     json_number_at(run.json, "summary.unchecked"));
}

// For some attributes, the shifted pads are what a rule for pads gives.
static void coincidences_get_no_group(void **state) {
    assert_int_equal(
        count_at(TEST_ATTRIBUTES(*state, "--", MOCK_ADAPTER, "pads-shifted"), "groups"), 1);
}

// Dropping an axis from the second bug's case would turn it into the first.
static void shrinking_keeps_clear_of_another_bug(void **state) {
    Finished run =
        TEST_ATTRIBUTES(*state, "--", MOCK_ADAPTER, "error", "1d", "error", "3d", "dilated");
    assert_int_equal(count_at(run, "groups"), 1); // they have one message
    assert_group(run, 0, "error", "both operators, 1-D; or both operators, 3-D, dilations");
}

static void the_other_reading_of_a_corner_stands_apart(void **state) {
    Finished run = TEST_ATTRIBUTES(*state, "--", MOCK_ADAPTER, "odd-pad-side");
    assert_status(run, 1);
    assert_int_equal(count_at(run, "groups"), 2);
    assert_true(json_is_null(json_at(run.json, "groups.0.corner")));
    assert_string_equal(json_text_at(run.json, "groups.1.corner"), "output-shape-odd-total");
}

static void reproducers_reproduce(void **state) {
    Scope *scope = *state;
    const char *folder = temporary_folder(scope);
    Finished run =
        TEST_ATTRIBUTES(scope, "--keep", folder, "--", MOCK_ADAPTER, "bias-dropped", "dilated");
    assert_contains(json_text_at(run.json, "groups.0.message"), "the runtime gives");
    const char *paths[] = {
        json_text_at(run.json, "groups.0.kept"),
        write_text(scope, folder, "bug.cases.yaml", json_text_at(run.json, "groups.0.reproducer"))};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_status(CONVCHECK(scope, "check", paths[i]), 0);
        assert_status(TEST(scope, paths[i], "--", MOCK_ADAPTER), 0);
        Finished again =
            TEST(scope, paths[i], "--keep", folder, "--", MOCK_ADAPTER, "bias-dropped");
        assert_status(again, 1);
        assert_int_equal(count_at(again, "cases"), 1);
        assert_string_not_equal(json_text_at(again.json, "groups.0.kept"), paths[0]);
    }
}

static void a_failure_that_does_not_recur_has_no_reproducer(void **state) {
    Finished run = TEST_ATTRIBUTES(*state, "--", MOCK_ADAPTER, "babble", "request=5");
    assert_int_equal(json_number_at(run.json, "summary.fail"), 1);
    assert_contains(json_text_at(run.json, "groups.0.message"), "not again");
    assert_true(json_is_null(json_at(run.json, "groups.0.reproducer")));
}

static void a_baseline_leaves_only_what_is_new(void **state) {
    Scope *scope = *state;
    Finished known =
        TEST_ATTRIBUTES(scope, "--", MOCK_ADAPTER, "spoil-last-value", "3d", "refuse", "wide");
    const char *path = write_text(scope, temporary_folder(scope), "known.json", known.output);
    assert_status(known, 1);
    assert_status(TEST_ATTRIBUTES(scope, "--baseline", path, "--", MOCK_ADAPTER, "spoil-last-value",
                                  "3d", "refuse", "wide"),
                  0);
    assert_status(TEST_ATTRIBUTES(scope, "--baseline", path, "--", MOCK_ADAPTER, "error", "3d"), 1);
}

#define TEST_KERNEL(scope, bug, ...) TEST(scope, __VA_ARGS__, "--", MOCK_ADAPTER, "kernel", bug)

static void a_limit_is_found_to_the_number(void **state) {
    static const char *const SEEDS[] = {"--seed=0", "--seed=5"};
    for (size_t i = 0; i < COUNT_OF(SEEDS); i++) {
        Finished run =
            TEST_KERNEL(*state, "channels_past_512_dropped", "--filter=blocks,_2x3", SEEDS[i]);
        assert_int_equal(count_at(run, "groups"), 1);
        assert_string_equal(json_text_at(run.json, "runtime_version"), "kernel 1.0");
        assert_string_equal(json_text_at(run.json, "groups.0.name"),
                            "unexplained_conv_channels513");
        assert_string_equal(json_text_at(run.json, "groups.0.threshold"),
                            "Fails at 513 channels, passes at 512.");
        assert_contains(json_text_at(run.json, "groups.0.features"), "513 channels");
        assert_contains(json_text_at(run.json, "groups.0.model"), "const w: float32[1,513,1]");
    }
}

// The simplest case that fails has a 3x3 kernel, and 385 is no multiple of 3.
static void a_limit_on_the_sum_is_one_bug(void **state) {
    Finished run = TEST_KERNEL(*state, "sum_block_overwrites", "--filter=blocks,n1_c*_m[23]_g1_");
    assert_int_equal(count_at(run, "groups"), 1);
    assert_contains(json_text_at(run.json, "groups.0.features"), "sums of 385 products or more");
}

// Each strikes cases that differ in what it does not need: where an addend comes from, how the pads
// are written, their symmetry, the rank, or what gives an operand many bits.
static void a_bug_has_one_group_however_its_cases_are_written(void **state) {
    static const char *const BUGS[][2] = {
        {"residual_lost_in_last_column", "--filter=fusions"},
        {"padding_not_cleared_after_shrinking", "--filter=state"},
        {"row_of_padding_without_bias", "--filter=mixtures,conv2d,pads,bias"},
        {"bias_of_16_bits", "--filter=qlinearconv"},
        {"bias_in_half", "--filter=!blocks,!kernels,!mixtures"},
        {"depthwise_sums_in_half", "--filter=depthwise"},
        {"tail_inputs_in_half", "--filter=values"},
        {"weights_in_half", "--filter=!blocks,!kernels,!mixtures"}};
    for (size_t i = 0; i < COUNT_OF(BUGS); i++) {
        Finished run = TEST_KERNEL(*state, BUGS[i][0], BUGS[i][1]);
        if (count_at(run, "groups") != 1)
            test_failed(__FILE__, __LINE__, BUGS[i][0]);
        assert_null(strstr(json_text_at(run.json, "groups.0.features"), "asymmetric"));
    }
}

static void a_trigger_has_fused_nodes_in_their_order(void **state) {
    static const char *const BUGS[][2] = {
        {"relu_after_residual", "then Relu, then Add of an input"},
        {"relu_before_residual", "then Add of an input, then Relu"},
        {"norm_folded_through_relu", "then Relu, then BatchNormalization"}};
    for (size_t i = 0; i < COUNT_OF(BUGS); i++) {
        Finished run = TEST_KERNEL(*state, BUGS[i][0], "--filter=fusions,relu");
        assert_contains(json_text_at(run.json, "groups.0.features"), BUGS[i][1]);
    }
}

static void a_model_with_open_sizes_shows_them(void **state) {
    Finished run = TEST_KERNEL(*state, "padding_not_cleared_after_shrinking", "--filter=new_sizes");
    assert_contains(
        json_text_at(run.json, "groups.0.model"),
        "input x: float32[1,1,?], run on [1,1,2], then [1,1,7], then [1,1,7], then [1,1,1]");
}

static void a_case_of_the_suite_is_annotated_on_its_adapter(void **state) {
    Finished run = CONVCHECK(*state, "test", "--format=github", "--filter=conv1d_plain", "--",
                             "env", MOCK_ADAPTER, "kernel-flipped");
    assert_contains(run.output, "/mock_adapter,title=convcheck kernel-flipped::");
}

static void equal_channels_and_maps_are_no_limit(void **state) {
    Finished run =
        TEST_KERNEL(*state, "square_weights_overwritten", "--filter=kernels,c32_m32_g1_k1x1");
    assert_contains(json_text_at(run.json, "groups.0.model"), "const w: float32[1,1,1]");
    assert_true(json_is_null(json_at(run.json, "groups.0.threshold")));
}

static void the_text_of_a_bug_stands_alone(void **state) {
    Finished run = CONVCHECK(*state, "test", "--filter=blocks,c2_m2_g1_k3x3", "--", MOCK_ADAPTER,
                             "kernel", "column_64_loses_halo");
    const char *parts[] = {"Runtime: kernel 1.0",
                           "Fails at a width of 66, passes at 65.",
                           "Where: only in the last position",
                           "y = Conv(x, w, kernel_shape=[2])",
                           "expected",
                           "[0,0,64]",
                           "FAIL suite"};
    const char *rest = run.output;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        assert_contains(rest, parts[i]);
        rest = strstr(rest, parts[i]);
    }
}

// `.actual` holds what the runtime gave for the request that went wrong.
static void stateful_and_quantized_bugs_are_kept(void **state) {
    static const struct {
        const char *bug, *filter;
    } BUGS[] = {{"weights_packed_once", "--filter=state"},
                {"requantization_truncates", "--filter=qlinearconv,!int8_w"}};
    Scope *scope = *state;
    for (size_t i = 0; i < COUNT_OF(BUGS); i++) {
        Finished run =
            TEST_KERNEL(scope, BUGS[i].bug, BUGS[i].filter, "--keep", temporary_folder(scope));
        const char *kept = json_text_at(run.json, "groups.0.kept");
        assert_int_equal(count_at(run, "groups"), 1);
        assert_true(text_ends_with(kept, json_text_at(run.json, "groups.0.name")));
        assert_status(CONVCHECK(scope, "check", "--strict", kept), 0);
        assert_status(TEST_KERNEL(scope, BUGS[i].bug, kept), 1);
        assert_status(TEST_KERNEL(scope, "winograd2", kept), 0);
        assert_status(run_shell(scope, kept, "test -s reproduce.py && convcheck compare .actual"),
                      0);
        assert_status(CONVCHECK_IN(scope, kept, "check", ".actual"), 1);
    }
}

// Which failures get a search for their cause differs between a whole run and a shard.
static void a_baseline_holds_for_failures_that_were_not_searched(void **state) {
    Scope *scope = *state;
    Finished known = TEST(scope, "--filter=state", "--", MOCK_ADAPTER, "kernel-flipped");
    const char *path = write_text(scope, temporary_folder(scope), "known.json", known.output);
    assert_int_equal(count_at(known, "groups"), 1);
    assert_status(TEST(scope, "--filter=state", "--shard=1/2", "--baseline", path, "--",
                       MOCK_ADAPTER, "kernel-flipped"),
                  0);
}

static void shards_share_out_what_a_filter_takes(void **state) {
    Finished all = TEST(*state, "--filter=opsets", "--filter=state,new_batch", "--", MOCK_ADAPTER);
    size_t shared = 0;
    for (int i = 1; i <= 3; i++) {
        Finished part = TEST(*state, "--filter=opsets", "--filter=state,new_batch", "--shard",
                             snippet_format("%d/3", i).text, "--", MOCK_ADAPTER);
        assert_true(count_at(part, "cases") < count_at(all, "cases"));
        shared += count_at(part, "cases");
    }
    assert_int_equal(shared, count_at(all, "cases"));
    // 9 opsets have 6 cases each, of which 1 is a ConvTranspose.
    assert_int_equal(
        count_at(TEST(*state, "--filter=opsets,!transpose", "--", MOCK_ADAPTER), "cases"), 45);
    assert_contains(CONVCHECK(*state, "test", "--filter=nothing", "--", MOCK_ADAPTER).errors,
                    "no case");
}

// Two convs of one shape, on an input of any length.
static const char *write_twins(Scope *scope, const char *attribute) {
    const char *text = text_format(
        scope,
        MODEL("input " DECLARED("x", 1, DIM(1) DIM(1) "dim {dim_param: 'n'}") //
              "output {name: 'y'} "
              "initializer {name: 'w' data_type: 1 dims: [1, 1, 3] float_data: [1, 2, 4]} "
              "node {name: 'first' op_type: 'Conv' input: ['x', 'w'] output: 't' %s} "
              "node {name: 'second' op_type: 'Conv' input: ['t', 'w'] output: 'y' %s}"),
        attribute, attribute);
    return write_onnx(scope, temporary_folder(scope), "twins.onnx", "ModelProto", text);
}

static void a_model_is_probed_and_then_run_whole(void **state) {
    Scope *scope = *state;
    const char *model = write_twins(scope, "attribute {name: 'pads' type: INTS ints: [1, 1]}");
    Finished run = TEST(scope, model, "--shape=x=1x1x9", "--", MOCK_ADAPTER, "kernel-flipped");
    assert_status(run, 1);
    assert_int_equal(count_at(run, "cases"), 2);
    assert_string_equal(json_text_at(run.json, "cases.0.explanations.0.nodes.0"), "first");
    assert_string_equal(json_text_at(run.json, "cases.1.name"), "whole model");
    assert_int_equal(json_number_at(run.json, "groups.0.cases"), 2);

    run = TEST(scope, model, "--", MOCK_ADAPTER);
    assert_status(run, 2);
    assert_contains(json_text_at(run.json, "cases.0.message"), "--shape");
}

static void a_fault_in_fusion_shows_in_the_whole_model(void **state) {
    const char *network = SOURCE_DIR "/testcases/networks/upsampler";
    Finished run =
        TEST(*state, network, "--search-time=0", "--", MOCK_ADAPTER, "spoil-last-value", "network");
    assert_status(run, 1);
    assert_int_equal(json_number_at(run.json, "summary.fail"), 1);
    // The first conv computes its weights, so it is the first part with several nodes.
    assert_group(run, 0, "unexplained", text_format(*state, "/0/Conv in %s", network));
}

static void an_invalid_model_never_reaches_the_runtime(void **state) {
    const char *model = write_twins(*state, "attribute {name: 'group' type: INT i: 0}");
    Finished run = TEST(*state, model, "--", MOCK_ADAPTER, "crash");
    assert_int_equal(count_at(run, "cases"), 1);
    assert_string_equal(json_text_at(run.json, "cases.0.verdict"), "invalid");
}

static void an_adapter_that_cannot_start_is_one_line(void **state) {
    Finished run = CONVCHECK(*state, "test", "--", "sh", "-c", "echo no licence >&2; exit 1");
    assert_status(run, 2);
    assert_string_equal(run.output, "");
    assert_contains(run.errors, "cannot start: no licence\n");
    assert_status(CONVCHECK(*state, "test"), 2);
    assert_status(CONVCHECK(*state, "test", "--runtime=opencv", "--", MOCK_ADAPTER), 2);
}

// SIGKILL leaves the files, but no process.
static void a_signal_ends_the_adapter_and_its_children(void **state) {
    const char *script =
        "mkdir tmp; for signal in TERM KILL; do rm -f pid; "
        "TMPDIR=tmp convcheck test -- sh -c 'setsid sleep 100 & echo $! > pid; wait' & "
        "until [ -s pid ]; do sleep 0.01; done; kill -$signal $!; wait $!; "
        "timeout 20 tail -s 0.01 --pid=$(cat pid) -f /dev/null || exit 1; "
        "[ $signal = KILL ] || [ -z \"$(ls tmp)\" ] || exit 2; done";
    assert_status(run_shell(*state, temporary_folder(*state), script), 0);
}

static void the_page_has_the_matrix_of_features(void **state) {
    Finished run = CONVCHECK(*state, "test", "--format=html", "--filter=conv1d_plain", "--",
                             MOCK_ADAPTER, "refuse");
    assert_contains(run.output,
                    "<td>Conv<td>all<td class=quiet>0<td class=quiet>0<td class=unchecked>1");
}

static void the_timeout_ends_a_hang(void **state) {
    Finished run = TEST_ATTRIBUTES(*state, "--shard=1/100", "--timeout=1", "--", MOCK_ADAPTER,
                                   "hang", "request=2");
    assert_string_equal(json_text_at(run.json, "cases.1.findings.0.id"), "runtime-hang");
    assert_contains(CONVCHECK(*state, "test", "--timeout=0", "--", MOCK_ADAPTER).errors,
                    "must be above 0");
}

// In some fused cases only the second conv has a bias.
static void a_bug_of_lone_convs_takes_in_the_second_conv_of_a_fusion(void **state) {
    Finished run = TEST_ATTRIBUTES(*state, "--filter=then_pointwise,!bias", "--", MOCK_ADAPTER,
                                   "bias-dropped");
    assert_int_equal(count_at(run, "groups"), 1);
    assert_group(run, 0, "bias-dropped", "both operators, bias");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_correct_adapter_passes_everything),
        SCOPED_TEST(hundreds_of_failures_read_as_their_bugs),
        SCOPED_TEST(coincidences_get_no_group),
        SCOPED_TEST(shrinking_keeps_clear_of_another_bug),
        SCOPED_TEST(the_other_reading_of_a_corner_stands_apart),
        SCOPED_TEST(reproducers_reproduce),
        SCOPED_TEST(a_failure_that_does_not_recur_has_no_reproducer),
        SCOPED_TEST(a_baseline_leaves_only_what_is_new),
        SCOPED_TEST(a_limit_is_found_to_the_number),
        SCOPED_TEST(a_limit_on_the_sum_is_one_bug),
        SCOPED_TEST(a_bug_has_one_group_however_its_cases_are_written),
        SCOPED_TEST(a_trigger_has_fused_nodes_in_their_order),
        SCOPED_TEST(a_model_with_open_sizes_shows_them),
        SCOPED_TEST(a_case_of_the_suite_is_annotated_on_its_adapter),
        SCOPED_TEST(equal_channels_and_maps_are_no_limit),
        SCOPED_TEST(the_text_of_a_bug_stands_alone),
        SCOPED_TEST(stateful_and_quantized_bugs_are_kept),
        SCOPED_TEST(a_baseline_holds_for_failures_that_were_not_searched),
        SCOPED_TEST(shards_share_out_what_a_filter_takes),
        SCOPED_TEST(a_model_is_probed_and_then_run_whole),
        SCOPED_TEST(a_fault_in_fusion_shows_in_the_whole_model),
        SCOPED_TEST(an_invalid_model_never_reaches_the_runtime),
        SCOPED_TEST(an_adapter_that_cannot_start_is_one_line),
        SCOPED_TEST(a_signal_ends_the_adapter_and_its_children),
        SCOPED_TEST(each_planted_cause_is_named),
        SCOPED_TEST(the_page_has_the_matrix_of_features),
        SCOPED_TEST(the_timeout_ends_a_hang),
        SCOPED_TEST(a_bug_of_lone_convs_takes_in_the_second_conv_of_a_fusion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
