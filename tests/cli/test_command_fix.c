#include "base/file.h"
#include "formats/cases/source.h"
#include "formats/onnx/onnx.h"
#include "formats/tensor_file.h"
#include "support/workshop.h"

#include <string.h>

#define DILATED(input, output) \
    NODE("Conv", "['" input "', 'w']", output, SAME INTS("dilations", "2"))
#define STRIDED(input, output) \
    NODE("Conv", "['" input "', 'w']", output, SAME INTS("dilations", "2") INTS("strides", "2"))

static void all_else_survives(void **state) {
    Workshop workshop = with_model(
        *state, "doc_string: 'about' metadata_props {key: 'k' value: 'v'} " MODEL(NODE(
                    "Conv", "['x', 'w']", "y",
                    "doc_string: 'mine' " SAME INTS("dilations", "2")) X(OPEN) Y(OPEN) WEIGHTS));
    store(workshop, "20, 31, 42, 3", 4);
    // Field 1000 of the model, which no schema has.
    shell(workshop, "printf '\\xc0\\x3e\\x07' >>case/model.onnx; convcheck fix case -o new.onnx",
          0);
    const char *text = decoded(workshop);
    const char *const PARTS[] = {"\"about\"",        "key: \"k\"", "\"mine\"",
                                 "dim_param: \"n\"", "1000: 7",    "name: \"pads\" ints: 1 ints: 1",
                                 "float_data: 10"};
    for (size_t i = 0; i < COUNT_OF(PARTS); i++)
        assert_contains(text, PARTS[i]);
    require(!strstr(text, "auto_pad"));
    assert_passes(workshop);
    Finished again =
        shell(workshop, "convcheck fix new.onnx -o same.onnx && cmp new.onnx same.onnx", 0);
    assert_contains(again.output, "No conv needed rewriting.");
}

// The windows give [1,10, 2,20, 3,30, 4,40]. The output_shape adds three, and all get the bias 5.
// The file declares the natural size, and uses a name that fix might have made.
static void inserted_nodes_follow_the_opset(void **state) {
    const struct {
        int ir, opset;
        const char *has;
    } VERSIONS[] = {{3, 6, "name: \"broadcast\""},
                    {5, 10, "op_type: \"Unsqueeze\" attribute { name: \"axes\""},
                    {7, 13, "op_type: \"Unsqueeze\" }"}};
    for (size_t i = 0; i < COUNT_OF(VERSIONS); i++) {
        Workshop workshop = with_model(
            *state, text_format(*state, "ir_version: %d opset_import {version: %d} graph {%s}",
                                VERSIONS[i].ir, VERSIONS[i].opset,
                                NODE("ConvTranspose", "['x', 'w', 'b']", "convcheck_0",
                                     INTS("output_shape", "11") INTS("strides", "2"))
                                    NODE("Relu", "'convcheck_0'", "y", "") X(DIM(4)) Y(DIM(8))
                                        WEIGHTS BIAS));
        store(workshop, "6,15, 7,25, 8,35, 9,45, 5,5,5", 11);
        shell(workshop, "convcheck fix case -o new.onnx", 0);
        const char *text = decoded(workshop);
        assert_contains(text, VERSIONS[i].has);
        assert_contains(text, "dim_value: 11");
        require(!strstr(text, "/convcheck_"));
        assert_passes(workshop);
    }
}

static void a_dynamic_size_needs_a_shape(void **state) {
    Workshop workshop = with_model(*state, MODEL(STRIDED("x", "y") X(OPEN) Y(OPEN) WEIGHTS));
    store(workshop, "31, 3", 2);
    Finished fixed = shell(workshop, "convcheck fix case -o new.onnx --format json", 0);
    require(json_is_false(json_at(fixed.json, "nodes.0.rewritten")));
    assert_contains(json_text_at(fixed.json, "nodes.0.message"), "dynamic");
    assert_contains(decoded(workshop), "SAME_UPPER");
    shell(workshop, "convcheck fix case -o new.onnx --shape x=1x1x5", 0);
    assert_contains(decoded(workshop), "name: \"pads\" ints: 1 ints: 1");
    assert_contains(decoded(workshop), "dim { dim_value: 5 } } } } } output");
}

#define BRANCH(name, nodes) \
    "attribute {name: '" name "' type: GRAPH g {" nodes "output {name: 't'}}} "
#define FUNCTION(nodes)                                                                         \
    "opset_import {domain: 'f' version: 1} functions {name: 'F' domain: 'f' input: ['x', 'w'] " \
    "output: 'y' opset_import {version: 17} " nodes "} "
#define CALL(input, output) NODE("F", "['" input "', 'w']", output, "domain: 'f'")

static void subgraphs_and_functions_are_rewritten(void **state) {
    Workshop workshop = with_model(
        *state, FUNCTION(DILATED("x", "y")) MODEL(
                    "node {op_type: 'If' input: 'c' output: 'y' " //
                    BRANCH("then_branch", DILATED("x", "t"))
                        BRANCH("else_branch",
                               CALL("x", "u") CALL("u", "t")) "} " //
                                                              "input " DECLARED("c", 9, ) X(DIM(4))
                                                                  Y(DIM(4)) WEIGHTS));
    Finished fixed =
        shell(workshop, "convcheck fix case -o new.onnx && convcheck --strict new.onnx", 0);
    assert_contains(fixed.output, "Each rewritten node gives the same output");
    require(!strstr(decoded(workshop), "auto_pad"));
}

// The first call has 6 inputs and pads [0,1]; the second has 3 and pads [1,1].
static void a_function_whose_calls_differ_is_left(void **state) {
    Workshop workshop =
        with_model(*state, FUNCTION(STRIDED("x", "y"))
                               MODEL(CALL("x", "u") CALL("u", "y") X(DIM(6)) Y(DIM(2)) WEIGHTS));
    assert_contains(shell(workshop, "convcheck fix case -o new.onnx", 0).output,
                    "calls need different nodes");
    assert_contains(decoded(workshop), "SAME_UPPER");
}

// The first conv, flipped, gives [12,23,34,40,2,21,15]; the second makes 144 + 5290, 529 + 11560
// and so on of its squares.
static void shared_weights_are_left_alone(void **state) {
    Workshop workshop = with_model(
        *state, MODEL(NODE("Conv", "['x', 'w']", "u", "") NODE("Mul", "['u', 'u']", "v", "")
                          NODE("Conv", "['v', 'w']", "y", "") X(OPEN) Y("dim {}") WEIGHTS));
    store(workshop, "5434, 12089", 2); // which a flip in either conv gives
    assert_contains(
        shell(workshop, "convcheck fix case -o new.onnx --cause kernel-flipped", 2).errors,
        "the data does not establish kernel-flipped");
    store_set(workshop, 0, "dims: 8 float_data: [1, 2, 3, 4, 0, 2, 1, 5]",
              "dims: 6 float_data: [5434, 12089, 17156, 1640, 4414, 2691]");
    shell(workshop, "convcheck fix case -o new.onnx --cause kernel-flipped", 0);
    assert_contains(decoded(workshop), "float_data: 1 float_data: 10 name: \"w\"");
    assert_contains(decoded(workshop), "input: \"v\" input: \"w\"");
    assert_passes(workshop);
}

static void weights_that_are_an_input_stay_one(void **state) {
    Workshop workshop =
        with_model(*state, MODEL(NODE("Conv", "['x', 'w']", "y", "") X(DIM(4)) "input " DECLARED(
                               "w", 1, DIM(1) DIM(1) DIM(2)) Y(DIM(3))));
    store(workshop, "12, 23, 34", 3);
    write_npy(*state, workshop.folder, "w.npy", "<f4", "(1, 1, 2)", (float[]){1, 10}, 8);
    write_npy(*state, workshop.folder, "flipped.npy", "<f4", "(1, 1, 2)", (float[]){10, 1}, 8);
    shell(
        workshop,
        "data='--input case/*/input_0.pb --expect case/*/output_0.pb'; "
        "convcheck fix case/model.onnx $data --input w=w.npy -o new.onnx --cause kernel-flipped && "
        "convcheck new.onnx $data --input w=w.npy && "
        "! convcheck new.onnx $data --input w=flipped.npy",
        0);
}

// Padded at the end, [21,32,43,4]; the model pads the beginning, in a node of its own.
static void a_pad_before_the_conv_gives_way(void **state) {
    Workshop workshop = with_model(
        *state, MODEL(NODE("Pad", "['x', 'p']", "u", "") NODE("Conv", "['u', 'w']", "y", "") X(OPEN)
                          Y(OPEN) WEIGHTS
                      "initializer {name: 'p' data_type: 7 dims: 6 int64_data: [0,0,1,0,0,0]}"));
    store(workshop, "21, 32, 43, 4", 4);
    Finished fixed = shell(workshop, "convcheck fix case -o new.onnx --cause pads-ends-swapped", 0);
    assert_contains(fixed.output, "one size only");
    assert_contains(decoded(workshop), "name: \"pads\" ints: 0 ints: 1");
    require(!strstr(decoded(workshop), "\"Pad\""));
    assert_passes(workshop);
}

// The case as a model whose W and B are initializers, with its data in files.
static void export_case(Workshop workshop, const Case *test_case) {
    Scope *scope = workshop.scope;
    Graph graph = *test_case->graph;
    graph.nodes[0].opset = 19;
    graph.input_count = 1;
    for (size_t i = 1; i < test_case->inputs.count; i++) {
        Value *value = &graph.values[test_case->inputs.items[i].value];
        value->declared = test_case->inputs.items[i].tensor;
        value->initializer = true;
    }
    const char *data = path_join(scope, workshop.folder, "case/test_data_set_0");
    assert_ok(scope, folder_prepare(scope, data, true) &&
                         onnx_write_model(scope, path_join(scope, data, "../model.onnx"), &graph) &&
                         tensor_file_write(scope, path_join(scope, data, "input_0.pb"), "x",
                                           &test_case->inputs.items[0].tensor) &&
                         tensor_file_write(scope, path_join(scope, data, "output_0.pb"), "y",
                                           &test_case->stored.items[0].tensor));
}

static void each_cause_is_applied_or_refused(void **state) {
    static const char REFUSED[] =
        "input-channels-last output-channels-last output-padding-zeroed overlap-overwritten";
    Sources sources = {0};
    OpenSource open = {0};
    assert_ok(*state,
              sources_find(*state, SOURCE_DIR "/tests/data/causes.cases.yaml", NULL, &sources) &&
                  source_open(*state, sources.items, &(DataOptions){0}, &open));
    require(open.names.count > 30);
    for (size_t i = 0; i < open.names.count; i++) {
        Workshop workshop = {*state, temporary_folder(*state)};
        Case test_case;
        assert_ok(*state, source_load_case(*state, &open, i, &test_case));
        export_case(workshop, &test_case);
        bool refused = strstr(REFUSED, test_case.name) != NULL;
        Finished fixed =
            shell(workshop,
                  text_format(*state, "convcheck fix case -o new.onnx --cause %s", test_case.name),
                  refused ? 2 : 0);
        if (refused)
            assert_contains(fixed.errors, "cannot express");
        else
            assert_passes(workshop);
    }
}

// The conv gives [21,32,43,54,65,76,-73], whose last value only ceil_mode pools. Of [21,32], both
// ways give [32].
#define POOLED(attributes)                                                                 \
    NODE("Conv", "['x', 'w']", "u", "")                                                    \
    NODE("MaxPool", "'u'", "y", attributes INTS("kernel_shape", "2") INTS("strides", "2")) \
    X(OPEN) Y("dim {dim_param: 'm'} ") WEIGHTS

static void an_attribute_is_repaired_for_every_data_set(void **state) {
    static const char FIX[] = "convcheck fix case -o new.onnx --cause pool-ceil-mode";
    static const char LONG[] = "dims: 8 float_data: [1, 2, 3, 4, 5, 6, 7, -8]";
    Workshop workshop = with_model(*state, MODEL(POOLED("")));
    store_set(workshop, 0, "dims: 3 float_data: [1, 2, 3]", "dims: 1 float_data: 32");
    store_set(workshop, 1, LONG, "dims: 4 float_data: [32, 54, 76, -73]");
    assert_contains(shell(workshop, FIX, 0).output, "expected outputs of 2 data sets");
    assert_contains(decoded(workshop), "name: \"ceil_mode\" i: 1");
    store_set(workshop, 2, LONG, "dims: 3 float_data: [32, 54, 76]");
    assert_contains(shell(workshop, FIX, 2).errors, "every data set");
    workshop = with_model(*state, "ir_version: 4 opset_import {version: 9} graph {" POOLED("") "}");
    store_set(workshop, 0, LONG, "dims: 4 float_data: [32, 54, 76, -73]");
    assert_contains(shell(workshop, FIX, 2).errors, "opset 9 has no ceil_mode");
}

// The conv gives [21,32,43], and 5 / [21,32,43] is expected.
static void operands_are_exchanged(void **state) {
    Workshop workshop = with_model(*state, MODEL(NODE("Conv", "['x', 'w']", "u", "")
                                                     NODE("Div", "['u', 'b']", "y", "") X(DIM(4))
                                                         Y(DIM(3)) WEIGHTS BIAS));
    store(workshop, "0.238095238, 0.15625, 0.11627907", 3);
    shell(workshop, "convcheck fix case -o new.onnx --cause operands-swapped", 0);
    assert_contains(decoded(workshop), "input: \"b\" input: \"u\"");
    assert_passes(workshop);
}

static void an_old_pad_gets_floats(void **state) {
    Workshop workshop =
        with_model(*state, "ir_version: 5 opset_import {version: 10} graph {" NODE(
                               "ConvInteger", "['x', 'w']", "y", INTS("pads", "[1, 0]")) //
                   "input " DECLARED("x", 2, DIM(1) DIM(1) DIM(4)) "output " DECLARED(
                       "y", 6, DIM(1) DIM(1) DIM(4)) //
                   "initializer {name: 'w' data_type: 2 dims: [1, 1, 2] int32_data: [1, 10]}}");
    shell(workshop, "convcheck fix case -o new.onnx --cause pad-mode", 0);
    assert_contains(decoded(workshop), "op_type: \"Cast\" attribute { name: \"to\" i: 1");
    assert_contains(decoded(workshop), "op_type: \"Cast\" attribute { name: \"to\" i: 2");
}

static void all_nodes_get_their_pads(void **state) {
    Workshop workshop =
        with_model(*state, MODEL(NODE("Conv", "['x', 'w']", "y", SAME) X(OPEN) Y(OPEN) WEIGHTS));
    store(workshop, "21, 32, 43, 4", 4);
    assert_contains(shell(workshop, "convcheck fix case -o new.onnx", 0).output, "No conv needed");
    shell(workshop, "convcheck fix case -o new.onnx --all-nodes", 0);
    assert_contains(decoded(workshop), "name: \"pads\" ints: 0 ints: 1");
    require(!strstr(decoded(workshop), "auto_pad"));
    assert_passes(workshop);
}

static Workshop with_external_weights(Scope *scope) {
    Workshop workshop = with_model(
        scope, MODEL(NODE("Conv", "['x', 'w', 'b']", "y", "") X(DIM(4)) Y(DIM(3)) //
                     "initializer {name: 'w' data_type: 1 dims: [1, 1, 2] data_location: EXTERNAL "
                     "  external_data {key: 'location' value: 'w.onnx.data'} "
                     "  external_data {key: 'offset' value: '4'}} "
                     "initializer {name: 'b' data_type: 1 dims: 1 data_location: EXTERNAL "
                     "  external_data {key: 'location' value: 'b.bin'}}"));
    write_file(scope, workshop.folder, "case/w.onnx.data", (float[]){0, 1, 10}, 12);
    write_file(scope, workshop.folder, "case/b.bin", (float[]){5}, 4);
    store(workshop, "17, 28, 39", 3);
    return workshop;
}

static void external_data_goes_to_one_new_file(void **state) {
    Workshop workshop = with_external_weights(*state);
    shell(workshop,
          "cp -r case copy && convcheck fix case -o new.onnx --cause kernel-flipped && "
          "diff -r case copy && rm case/w.onnx.data case/b.bin",
          0);
    assert_contains(decoded(workshop), "value: \"new.onnx.data\"");
    assert_passes(workshop);
}

static void a_refusal_leaves_everything_as_it_was(void **state) {
    static const char *const TRIES[][2] = {
        {"-o case/model.onnx", "is an input"},
        {"-o link.onnx", "is an input"},
        {"-o case/b.bin", "is an input"},
        {"-o case/w.onnx", "w.onnx.data: is an input"},
        {"-o case/test_data_set_0/output_0.pb", "is an input"},
        {"-o case", "not a regular file"},
        {"-o case/new.onnx --cause bias-dropped", "but kernel-flipped does"},
        {"-o case/new.onnx --cause input-rescaled", "how the model's input is prepared"},
        {"-o case/new.onnx --cause kernel-flipped --all-nodes", "two jobs"},
        {"-o case/new.onnx --cause precision-tf32", "cannot express"},
    };
    Workshop workshop = with_external_weights(*state);
    shell(workshop, "cp -r case copy && ln -s case/model.onnx link.onnx", 0);
    for (size_t i = 0; i < COUNT_OF(TRIES); i++) {
        Finished fixed =
            shell(workshop, text_format(*state, "convcheck fix case %s", TRIES[i][0]), 2);
        assert_contains(fixed.errors, TRIES[i][1]);
        shell(workshop, "diff -r case copy", 0);
    }
}

// Before IR 4 an initializer must be an input too, and before opset 9 a Constant holds only floats.
// W is an input here, so flipping it takes a Gather, with indices. x = [1,2,3,4] and w = [1,10].
static void an_old_file_gets_its_constants_from_nodes(void **state) {
    Workshop workshop = with_model(
        *state,
        "ir_version: 3 opset_import {version: 7} graph {" NODE("Conv", "['x', 'w']", "y", "")
            X(DIM(4)) "input " SIGNAL("w", DIM(2)) Y(DIM(3)) "}");
    store(workshop, "12, 23, 34", 3);
    write_onnx(*state, workshop.folder, "case/test_data_set_0/input_1.pb", "TensorProto",
               "data_type: 1 dims: [1, 1, 2] float_data: [1, 10]");
    shell(workshop,
          "convcheck fix case --cause kernel-flipped -o new.onnx && mv new.onnx case/model.onnx && "
          "convcheck case && cp case/model.onnx new.onnx",
          0);
    const char *text = decoded(workshop);
    assert_contains(text, "op_type: \"Constant\"");
    assert_contains(text, "op_type: \"Cast\"");
    require(!strstr(text, "initializer"));
}

// The integers [2,20] at a scale of 0.5 are [1,10]; the second map's are three times that.
static void a_kernel_with_its_own_scale_is_flipped_as_integers(void **state) {
    Workshop workshop = with_model(
        *state,
        MODEL(
            NODE("DequantizeLinear", "['q', 's']", "w", "attribute {name: 'axis' type: INT i: 0}")
                NODE("Conv", "['x', 'w']", "y", "") X(DIM(4)) "output " DECLARED(
                    "y", 1,
                    DIM(1) DIM(2) DIM(
                        3)) "initializer {name: 'q' data_type: 3 dims: [2, 1, 2] int32_data: [2, "
                            "20, 1, 10]} "
                            "initializer {name: 's' data_type: 1 dims: 2 float_data: [0.5, 3]} "));
    store(workshop, "0", 1);
    write_onnx(*state, workshop.folder, "case/test_data_set_0/output_0.pb", "TensorProto",
               "data_type: 1 dims: [1, 2, 3] float_data: [12, 23, 34, 36, 69, 102]");
    shell(workshop, "convcheck fix case --cause kernel-flipped -o new.onnx", 0);
    assert_contains(decoded(workshop), "raw_data: \"\\024\\002\\n\\001\""); // 20, 2, 10, 1
    assert_passes(workshop);
}

// The values of W, 1 and 10, lie in a file of their own, which must move with the model.
static void the_external_data_of_a_sparse_tensor_moves_too(void **state) {
    Workshop workshop = with_model(
        *state, MODEL(DILATED("x", "y") X(DIM(4))
                          Y(DIM(4)) "sparse_initializer {dims: [1, 1, 2] indices {data_type: 7 "
                                    "dims: 2 int64_data: [0, 1]} "
                                    "values {name: 'w' data_type: 1 dims: 2 data_location: "
                                    "EXTERNAL external_data {key: 'location' value: 'w.bin'}}} "));
    write_file(*state, workshop.folder, "case/w.bin", (const float[]){1, 10}, 2 * sizeof(float));
    store(workshop, "20, 31, 42, 3", 4);
    shell(workshop, "convcheck fix case -o new.onnx && cmp case/w.bin new.onnx.data", 0);
    assert_passes(workshop);
}

// Each expected value is x[i] + 10 x[i+1], without a bias that bfloat16's tolerance would cover.
static void a_cause_within_a_precision_is_repaired(void **state) {
    Workshop workshop = with_model(
        *state,
        MODEL(NODE("Conv", "['x', 'w', 'b']", "y", "") X(OPEN) Y("dim {dim_param: 'm'} ") WEIGHTS
              "initializer {name: 'b' data_type: 1 dims: 1 float_data: 0.015625}"));
    store_set(workshop, 0, "dims: 4 float_data: [1.25, 2.0009765625, 3.5, 4.75]",
              "dims: 3 float_data: [21.259765625, 37.0009765625, 51]");
    shell(workshop, "convcheck fix case -o new.onnx --cause bias-dropped --precision bfloat16", 0);
    assert_passes(workshop);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_cause_within_a_precision_is_repaired),
        SCOPED_TEST(all_else_survives),
        SCOPED_TEST(inserted_nodes_follow_the_opset),
        SCOPED_TEST(a_dynamic_size_needs_a_shape),
        SCOPED_TEST(subgraphs_and_functions_are_rewritten),
        SCOPED_TEST(a_function_whose_calls_differ_is_left),
        SCOPED_TEST(shared_weights_are_left_alone),
        SCOPED_TEST(weights_that_are_an_input_stay_one),
        SCOPED_TEST(a_pad_before_the_conv_gives_way),
        SCOPED_TEST(each_cause_is_applied_or_refused),
        SCOPED_TEST(an_attribute_is_repaired_for_every_data_set),
        SCOPED_TEST(operands_are_exchanged),
        SCOPED_TEST(an_old_pad_gets_floats),
        SCOPED_TEST(all_nodes_get_their_pads),
        SCOPED_TEST(external_data_goes_to_one_new_file),
        SCOPED_TEST(a_refusal_leaves_everything_as_it_was),
        SCOPED_TEST(an_old_file_gets_its_constants_from_nodes),
        SCOPED_TEST(a_kernel_with_its_own_scale_is_flipped_as_integers),
        SCOPED_TEST(the_external_data_of_a_sparse_tensor_moves_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
