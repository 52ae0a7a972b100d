// Traces on the command line: `run --trace`, `check --trace`, `diff`, and `test` on a model.
#include "formats/onnx/onnx.h"
#include "support/command.h"
#include "support/files.h"
#include "support/network.h"

// conv1, tanh, conv2, add, conv3. With `changed`, a weight of conv2 is another.
static void write_model(Scope *scope, const char *folder, const char *name, bool changed,
                        int64_t size) {
    Network net = network_start(scope);
    Shape shape = SHAPE(1, 3, size, 6), kernel = SHAPE(3, 3, 1, 1);
    int w[] = {network_weights(&net, "w1", DTYPE_FLOAT32, kernel),
               network_weights(&net, "w2", DTYPE_FLOAT32, kernel),
               network_weights(&net, "w3", DTYPE_FLOAT32, kernel)};
    int x = network_input(&net, "x", random_tensor(scope, &net.random, DTYPE_FLOAT32, shape));
    values_of(net.graph->values[w[1]].declared)[4] += changed;
    x = PLAIN_NODE(&net, "tanh", "Tanh",
                   INPUTS(PLAIN_NODE(&net, "conv1", "Conv", INPUTS(x, w[0]))));
    x = PLAIN_NODE(&net, "add", "Add",
                   INPUTS(PLAIN_NODE(&net, "<conv2>", "Conv", INPUTS(x, w[1])), x));
    x = PLAIN_NODE(&net, "conv3", "Conv", INPUTS(x, w[2]));
    net.graph->values[x].declared = tensor_declare(DTYPE_FLOAT32, shape);
    network_output(&net, x);
    assert_ok(scope, onnx_write_model(scope, text_format(scope, "%s/%s", folder, name), net.graph));
}

// model.onnx, and other/ with a changed model's data set and trace.
static const char *make_folder(Scope *scope) {
    const char *folder = temporary_folder(scope);
    assert_status(run_shell(scope, folder, "mkdir case other"), 0);
    write_model(scope, folder, "case/model.onnx", false, 5);
    write_model(scope, folder, "other/model.onnx", true, 5);
    assert_status(run_shell(scope, folder,
                            "convcheck run other --random 1 --npy --trace -o case/test_data_set_0"),
                  0);
    static const char *const NAMES[] = {"0004_conv3", "0001_tanh", "0003_add", "0000_conv1",
                                        "0002__conv2_"};
    Member members[COUNT_OF(NAMES) + 1] = {{0}};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        members[i] = (Member){
            NAMES[i], text_format(scope, "%s/case/test_data_set_0/trace/%s.npy", folder, NAMES[i])};
    write_npz(scope, folder, "d.npz", members);
    return folder;
}

static void assert_diverges(Finished run, const char *cases, const char *node) {
    assert_status(run, 1);
    const json_t *found = json_at(json_at(run.json, cases), "divergences");
    require(json_array_size(found) == 1);
    assert_string_equal(json_text_at(found, "0.node"), node);
}

static void a_trace_is_found_wherever_it_lies(void **state) {
    static const char *const SCRIPTS[] = {
        "convcheck case --format json",
        "cd case/test_data_set_0; mv ../../d.npz trace.npz; rm -r trace; convcheck .. --format "
        "json",
        "mv case/test_data_set_0/trace case/dump; convcheck case --trace case/dump/ --format json",
        "cd case; mv test*/* .; rmdir test*; convcheck . --format json",
        "cd case; mv test*/input_0.npy x.npy; mv test*/output_0.npy y.npy; mv ../d.npz trace.npz; "
        "rm -r test*; convcheck . --format json",
        "cd case; mv test*/trace .; mkdir -p deep/er; mv trace/*add* deep/er; mv trace/* deep; "
        "convcheck model.onnx --input test*/input_0.npy --trace deep --format json",
    };
    for (size_t i = 0; i < COUNT_OF(SCRIPTS); i++) {
        Finished run = run_shell(*state, make_folder(*state), SCRIPTS[i]);
        assert_diverges(run, "cases.0", "<conv2>");
        require(json_array_size(json_at(run.json, "cases")) == 1);
        require(json_number_at(run.json, "cases.0.trace.matched") == 5);
        require(!json_array_size(json_at(run.json, "cases.0.findings")));
    }
}

static void every_format_has_the_divergence(void **state) {
    static const char *const ROWS[][2] = {
        {"text", "diverges at <conv2>"},         {"text", "  <conv2> (0002__conv2_)  diverges"},
        {"junit", "diverges at &lt;conv2&gt;"},  {"sarif", "\"divergence\""},
        {"github", "diverges at <conv2>"},       {"html", "<title>&lt;conv2&gt;</title>"},
        {"html", "1. Diverges at &lt;conv2&gt;"}};
    const char *folder = make_folder(*state);
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_contains(
            CONVCHECK_IN(*state, folder, "case", "--layers", "--format", ROWS[i][0]).output,
            ROWS[i][1]);
}

static void bad_input_says_what_is_wrong(void **state) {
    static const char *const ROWS[][2] = {
        {"convcheck case --trace nowhere", "nowhere: No such file"},
        {"mkdir empty; convcheck case --trace empty", "empty: holds no tensor"},
        {"truncate -s 140 case/*/trace/0001*; convcheck case", "0001_tanh.npy: "},
        {"truncate -s 900 d.npz; convcheck case --trace d.npz", "damaged"},
        {"convcheck other --trace case/*/trace", "no data for the input x"},
        {"cp -r case/test_data_set_{0,1}; convcheck case --trace other", "has 2 data sets"},
        {"convcheck diff case/model.onnx wide.onnx", "the models have different inputs"},
        {"convcheck diff case/model.onnx nowhere.onnx", "nowhere.onnx: No such file"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        const char *folder = make_folder(*state);
        write_model(*state, folder, "wide.onnx", false, 7);
        Finished run = run_shell(*state, folder, ROWS[i][0]);
        assert_status(run, 2);
        assert_contains(run.output, ROWS[i][1]);
    }
}

static void expect_takes_a_folder(void **state) {
    const char *folder = make_folder(*state);
    assert_status(run_shell(*state, folder, "convcheck run other --random 1 --trace -o pb"), 0);
    assert_status(run_shell(*state, folder, "convcheck other --input pb --expect pb"), 0);
    Finished run =
        run_shell(*state, folder, "convcheck case --input pb --expect pb/trace --format json");
    assert_status(run, 1);
    require(json_array_size(json_at(run.json, "cases.0.outputs")) == 5);
}

static void diff_reports_as_check_does(void **state) {
    const char *folder = make_folder(*state);
    assert_status(CONVCHECK_IN(*state, folder, "diff", "other/model.onnx", "other/model.onnx"), 0);
    Finished run = CONVCHECK_IN(*state, folder, "diff", "case/model.onnx", "other/model.onnx",
                                "--format", "json");
    assert_diverges(run, "cases.0", "<conv2>");
    assert_contains(json_text_at(run.json, "cases.0.message"),
                    "w2 of <conv2> differs in 1 of 9 values");
}

// What enters a loop's body has another value in each round, so it is no part of a trace.
static void a_loop_is_one_stretch(void **state) {
    const char *folder = temporary_folder(*state);
    write_onnx(*state, folder, "model.onnx", "ModelProto",
               read_text_file(*state, SOURCE_DIR "/tests/data/graphs/loops.textproto"));
    assert_status(run_shell(*state, folder, "convcheck run model.onnx --random 1 --trace -o out"),
                  0);
    assert_status(run_shell(*state, folder, "ls out/trace/*_last.pb && ! ls out/trace/*_h.pb"), 0);
    assert_status(CONVCHECK_IN(*state, folder, "model.onnx", "--input", "out/input_0.pb",
                               "--expect", "out/output_0.pb", "--trace", "out/trace"),
                  0);
    assert_status(CONVCHECK_IN(*state, folder, "diff", "model.onnx", "model.onnx", "--random", "1"),
                  0);
}

// The model's one distinct conv is the first case, and the whole model the second.
static void test_locates_a_runtimes_fault(void **state) {
    static const struct {
        const char *fault, *node, *said;
        size_t nodes;
    } ROWS[] = {{"erf-for-tanh", "tanh", "unexplained", 1},
                {"fuse-wrongly", "<conv2>", "vanishes", 2},
                {"always-fuse-wrongly", "add", "only together with <conv2>", 2}};
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        const char *folder = make_folder(*state);
        Finished run = CONVCHECK_IN(*state, folder, "test", "case", "--keep", "kept", "--format",
                                    "json", "--", MOCK_ADAPTER, ROWS[i].fault);
        assert_diverges(run, "cases.1", ROWS[i].node);
        assert_contains(json_text_at(run.json, "cases.1.message"), ROWS[i].said);
        require(json_array_size(json_at(run.json, "cases.1.divergences.0.nodes")) == ROWS[i].nodes);
        const char *kept = json_text_at(run.json, "groups.0.kept");
        Graph part;
        assert_ok(
            *state,
            onnx_read_model(*state, text_format(*state, "%s/%s/model.onnx", folder, kept), &part));
        require(part.node_count == ROWS[i].nodes);
        assert_status(CONVCHECK_IN(*state, folder, "--all", kept), 0);
        assert_status(
            CONVCHECK_IN(*state, folder, "--all", text_format(*state, "%s/.actual", kept)), 1);
    }
}

static void a_sequence_output_is_no_fault_of_a_runtime(void **state) {
    const char *folder = temporary_folder(*state);
    write_onnx(*state, folder, "model.onnx", "ModelProto",
               "ir_version: 8 opset_import {version: 17} graph {name: 'g' "
               "input {name: 'x' type {tensor_type {elem_type: 1 shape {dim {dim_value: 1} "
               "dim {dim_value: 1} dim {dim_value: 3}}}}} output {name: 'y'} "
               "initializer {name: 'w' data_type: 1 dims: [1, 1, 1] float_data: [2.0]} "
               "node {op_type: 'Conv' input: ['x', 'w'] output: ['c']} "
               "node {op_type: 'SequenceConstruct' input: ['c'] output: ['y']}}");
    Finished run = CONVCHECK_IN(*state, folder, "test", "model.onnx", "--format", "json", "--",
                                MOCK_ADAPTER, "erf-for-tanh");
    assert_status(run, 3);
    assert_contains(json_text_at(run.json, "cases.1.message"), "the output y is a sequence");
}

// The output is 0 whatever the input, so it cannot show that the convs are right.
static void a_trace_of_other_inputs_is_no_divergence(void **state) {
    const char *folder = temporary_folder(*state);
    Network net = network_start(*state);
    int w = network_weights(&net, "w", DTYPE_FLOAT32, SHAPE(3, 3, 3, 3));
    int zero = network_constant(&net, "zero", FLOATS(SHAPE(1), 0));
    int x = network_input(&net, "x", tensor_declare(DTYPE_FLOAT32, SHAPE(1, 3, 12, 12)));
    x = PLAIN_NODE(&net, "conv2", "Conv",
                   INPUTS(PLAIN_NODE(&net, "conv1", "Conv", INPUTS(x, w)), w));
    network_output(&net, PLAIN_NODE(&net, "y", "Mul", INPUTS(x, zero)));
    assert_ok(*state,
              onnx_write_model(*state, text_format(*state, "%s/model.onnx", folder), net.graph));
    Finished run = run_shell(
        *state, folder,
        "convcheck run model.onnx --random 1 -o test_data_set_0 && "
        "convcheck run model.onnx --random 2 --trace -o .other && rm .other/trace/*_y.pb && "
        "convcheck . --trace .other/trace");
    assert_status(run, 3); // zeros cannot tell that from a fault in conv1
    assert_contains(run.output, "A trace of another input x, or of another size, would part");
}

static void diff_lists_inputs_that_cannot_be_paired(void **state) {
    const char *folder = make_folder(*state);
    write_onnx(*state, folder, "two.onnx", "ModelProto",
               MODEL("node {op_type: 'Conv' input: ['a', 'b'] output: 'y'} input {name: 'a'} input "
                     "{name: 'b'} output {name: 'y'}"));
    Finished run =
        CONVCHECK_IN(*state, folder, "diff", "case/model.onnx", "two.onnx", "--format=json");
    assert_contains(json_text_at(run.json, "cases.0.message"),
                    "case/model.onnx has 1 (x), and two.onnx has 2 (a, b)");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_trace_is_found_wherever_it_lies),
        SCOPED_TEST(every_format_has_the_divergence),
        SCOPED_TEST(bad_input_says_what_is_wrong),
        SCOPED_TEST(expect_takes_a_folder),
        SCOPED_TEST(diff_reports_as_check_does),
        SCOPED_TEST(a_loop_is_one_stretch),
        SCOPED_TEST(a_sequence_output_is_no_fault_of_a_runtime),
        SCOPED_TEST(test_locates_a_runtimes_fault),
        SCOPED_TEST(a_trace_of_other_inputs_is_no_divergence),
        SCOPED_TEST(diff_lists_inputs_that_cannot_be_paired),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
