#include "formats/onnx/onnx.h"

#include "base/file.h"
#include "graph/case.h"
#include "support/command.h"
#include "support/files.h"

#include <string.h>

#define X "input " DECLARED("x", 1, DIM(1) DIM(1) DIM(3))
#define Y "output {name: 'y'} "
#define NODE(op, in, out) "node {op_type: '" op "' input: " in " output: " out "} "
#define CALL(op, rest) "node {domain: 'local' op_type: '" op "' " rest "} "
#define FUNCTION(name, rest) "functions {domain: 'local' name: '" name "' " rest "} "

static const char *model_file(Scope *scope, const char *text) {
    return write_onnx(scope, temporary_folder(scope), "m.onnx", "ModelProto", text);
}

static Graph read_path(Scope *scope, const char *path) {
    Graph graph;
    assert_ok(scope, onnx_read_model(scope, path, &graph));
    return graph;
}

static Graph read_model(Scope *scope, const char *text) {
    return read_path(scope, model_file(scope, text));
}

static void assert_refused(Scope *scope, const char *path, ErrorKind kind, const char *cause) {
    Graph graph;
    assert_fails(scope, onnx_read_model(scope, path, &graph), kind, cause);
    assert_contains(scope_error(scope)->message, path);
}

static void list_values(Text *text, const Graph *graph, const int *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        text_add(text, "%s%s", i ? "," : "",
                 values[i] == ABSENT ? "-" : graph->values[values[i]].name);
}

// "y=Relu(x)@0; ...", with the branch after the @.
static const char *listing(Scope *scope, const Graph *graph) {
    Text text = {.scope = scope};
    for (size_t i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        text_separate(&text, "; ");
        list_values(&text, graph, node->outputs, node->output_count);
        text_add(&text, "=%s(", node->op);
        list_values(&text, graph, node->inputs, node->input_count);
        text_add(&text, ")");
        if (node->branch != ABSENT)
            text_add(&text, "@%d", node->branch);
        require(graph->values[node->outputs[0]].producer == (int)i);
    }
    return text_finish(&text);
}

static void nodes_attributes_and_declarations(void **state) {
    Graph graph = read_model(
        *state,
        MODEL("input " DECLARED(
            "x", 1,
            "dim {dim_param: 'n'} " DIM(-1) "dim {} " DIM(
                3)) "input {name: 'w'} input {name: 's' type {sequence_type {}}} "
                    "output " DECLARED(
                        "y", 10,
                        DIM(2)) "initializer {name: 'w' dims: 1 data_type: 1 float_data: 7} "
                                "node {op_type: 'Conv' domain: 'ai.onnx' input: ['x', 'w', ''] "
                                "output: 'y' "
                                "attribute {name: 'pads' ints: [1, 2]} attribute {name: 'group' "
                                "type: INT} "
                                "attribute {name: 'auto_pad' s: 'VALID\\0x'} attribute {name: "
                                "'alpha' f: 0.5}}"));
    assert_string_equal(listing(*state, &graph), "y=Conv(x,w,-)");
    const Node *node = graph.nodes;
    require(node_is(node, "Conv") && node->opset == 17 && text_equal(node->name, "y"));
    const Attribute *pads = node_attribute(node, "pads");
    require(pads->type == ATTRIBUTE_INTS && pads->count == 2 && pads->ints[1] == 2);
    require(node_attribute(node, "group")->ints[0] == 0);
    require(node_attribute(node, "alpha")->floats[0] == 0.5);
    assert_string_equal(node_attribute(node, "auto_pad")->strings[0], "VALID?x");
    assert_int_equal(graph.input_count, 2);
    assert_string_equal(shape_text(&graph.values[graph.inputs[0]].declared.shape).text,
                        "[?,?,?,3]");
    require(graph.values[graph.inputs[1]].declared.type == DTYPE_NOT_A_TENSOR);
    require(graph.values[graph.outputs[0]].declared.type == DTYPE_FLOAT16);
    assert_tensor(graph.values[node->inputs[1]].declared, FLOATS(SHAPE(1), 7), 0);
}

static void nodes_are_sorted(void **state) {
    Graph graph = read_model(*state, MODEL(X Y NODE("Add", "['b', 'a']", "'y'") NODE(
                                         "Neg", "'a'", "'b'") NODE("Relu", "'x'", "'a'")));
    assert_string_equal(listing(*state, &graph), "a=Relu(x); b=Neg(a); y=Add(b,a)");
    require(graph.nodes[0].origin > graph.nodes[1].origin);
}

static void broken_graphs(void **state) {
    static const char *const ROWS[][2] = {
        {MODEL(X Y NODE("Neg", "'a'", "'y'") NODE("Neg", "'y'", "'a'")), "cycle"},
        {MODEL(X Y NODE("Neg", "'z'", "'y'")), "'z' is used, but"},
        {MODEL(X Y), "'y' is used, but"},
        {MODEL(X Y NODE("Neg", "'x'", "'y'") NODE("Abs", "'x'", "'y'")), "'y' is defined twice"},
        {MODEL(X Y NODE("If", "'x'", "'y'")), "then_branch"},
        {MODEL(X Y NODE("", "'x'", "'y'")), "names no operator"},
        {"ir_version: 8", "no graph"},
        {"ir_version: 8 graph {" X Y NODE("Neg", "'x'", "'y'") "}", "no opset"},
        {MODEL(X Y CALL("F", "output: 'y'")) FUNCTION("F", "output: 'o' " CALL("F", "output: 'o'")),
         "calls itself"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_refused(*state, model_file(*state, ROWS[i][0]), ERROR_INPUT, ROWS[i][1]);
}

static void every_truncation_is_refused(void **state) {
    Scope *scope = *state;
    const char *folder = temporary_folder(scope);
    FileBytes bytes;
    assert_ok(scope,
              file_read(scope, model_file(scope, MODEL(X Y NODE("Neg", "'x'", "'y'"))), &bytes));
    for (size_t size = 1; size < bytes.size; size++)
        assert_refused(scope, write_file(scope, folder, "cut.onnx", bytes.data, size), ERROR_INPUT,
                       "truncated");
}

static void branches_come_before_their_if(void **state) {
    Graph graph =
        read_model(*state, MODEL(X Y "node {op_type: 'If' input: 'c' output: 'y' "
                                     "attribute {name: 'else_branch' g {output {name: 'x'}}} "
                                     "attribute {name: 'then_branch' g {output {name: 't'} " NODE(
                                         "Neg", "'x'", "'t'") "}}} " NODE("IsNaN", "'x'", "'c'")));
    assert_string_equal(listing(*state, &graph), "c=IsNaN(x); t=Neg(x)@0; y=If(c,t,x)");
    require(graph.branches[0].when && graph.branches[0].condition == graph.nodes[0].outputs[0]);
    require(graph.values[graph.nodes[1].outputs[0]].inlined);
}

static void another_body_is_a_branch_that_never_runs(void **state) {
    Graph graph = read_model(
        *state,
        MODEL(X Y "node {op_type: 'Map' output: 'y' attribute {name: 'body' g {input " DECLARED(
            "i", 1, DIM(5)) NODE("Conv", "['i', 'x']", "'o'") "}}}"));
    assert_string_equal(listing(*state, &graph), "o=Conv(i,x)@0; y=Map()");
    require(graph.branches[0].condition == ABSENT);
    require(graph.values[graph.nodes[0].inputs[0]].declared.shape.dim[0] == 5);
}

static void functions_are_inlined_with_their_arguments(void **state) {
    Graph graph = read_model(
        *state,
        MODEL(X Y CALL("F", "name: 'one' input: 'x' output: 'a' attribute {name: 'g' i: 3}")
                  CALL("F", "name: 'two' input: ['a', 'x'] output: ['b', 'same']")
                      CALL("F", "overload: 'other' input: 'b' output: 'y'"))
            FUNCTION("F", "opset_import {version: 11} input: ['p', 'q'] output: ['r', 'p'] "
                          "attribute_proto {name: 'g' i: 2} "
                          "node {name: 'c' op_type: 'Conv' input: ['p', 'p', 'q'] output: 't' "
                          "attribute {name: 'group' ref_attr_name: 'g' type: INT} "
                          "attribute {name: 'pads' ref_attr_name: 'unset' type: INTS}} " NODE(
                              "Neg", "'t'", "'r'"))
                FUNCTION("F",
                         "overload: 'other' input: 'p' output: 'r' " NODE("Abs", "'p'", "'r'")));
    assert_string_equal(listing(*state, &graph),
                        "one/t=Conv(x,x,-); a=Neg(one/t); two/t=Conv(a,a,x); b=Neg(two/t); "
                        "same=Identity(a); y=Abs(b)");
    assert_string_equal(graph.nodes[0].name, "one/c");
    require(graph.nodes[0].opset == 11 && graph.nodes[0].attribute_count == 1);
    require(node_attribute(&graph.nodes[0], "group")->ints[0] == 3);
    require(node_attribute(&graph.nodes[2], "group")->ints[0] == 2);
}

static void an_uncalled_function_keeps_what_its_caller_cannot_change(void **state) {
    Graph graph = read_model(
        *state, MODEL(X Y NODE("Neg", "'x'", "'y'"))
                    FUNCTION("F", "input: 'p' output: 'r' node {op_type: 'Conv' input: ['p', 'p'] "
                                  "output: 't' attribute {name: 'group' ref_attr_name: 'g'}} " NODE(
                                      "Conv", "['t', 'p']", "'r'")));
    assert_string_equal(listing(*state, &graph), "y=Neg(x); F/r=Conv(F/t,F/p)@0");
    require(graph.branches[0].condition == ABSENT);
}

// F0 calls F1 `calls` times, and so on.
static const char *chain_of_functions(Scope *scope, int length, int calls) {
    Text text = {.scope = scope};
    text_add(&text, MODEL(CALL("F0", "")));
    for (int i = 0; i < length; i++) {
        text_add(&text, "functions {domain: 'local' name: 'F%d' ", i);
        for (int call = 0; call < calls; call++)
            text_add(&text, CALL("F%d", ""), i + 1);
        text_add(&text, "} ");
    }
    return model_file(scope, text_finish(&text));
}

static void inlining_is_bounded(void **state) {
    assert_int_equal(read_path(*state, chain_of_functions(*state, 10, 2)).node_count, 1024);
    assert_int_equal(read_path(*state, chain_of_functions(*state, MAX_NESTING, 1)).node_count, 1);
    assert_refused(*state, chain_of_functions(*state, 30, 8), ERROR_LIMIT, "nodes, past the limit");
    assert_refused(*state, chain_of_functions(*state, MAX_NESTING + 1, 1), ERROR_LIMIT, "nest");
}

static void subgraphs_nest_to_a_limit(void **state) {
    const char *graph = "";
    for (int i = 0; i <= MAX_NESTING; i++)
        graph =
            text_format(*state, "node {op_type: 'Loop' attribute {name: 'body' g {%s}}}", graph);
    assert_refused(*state, model_file(*state, text_format(*state, MODEL("%s"), graph)), ERROR_LIMIT,
                   "nest");
}

static void sparse_initializers_become_dense(void **state) {
#define SPARSE(indices)                                                              \
    MODEL("sparse_initializer {dims: [2, 3] values {name: 'w' dims: 2 data_type: 1 " \
          "float_data: [5, 6]} indices {data_type: 7 " indices "}}")
    Tensor dense = FLOATS(SHAPE(2, 3), 0, 5, 0, 0, 0, 6);
    assert_tensor(read_model(*state, SPARSE("dims: 2 int64_data: [1, 5]")).values->declared, dense,
                  0);
    assert_tensor(
        read_model(*state, SPARSE("dims: [2, 2] int64_data: [0, 1, 1, 2]")).values->declared, dense,
        0);
    assert_refused(*state, model_file(*state, SPARSE("dims: 2 int64_data: [1, 6]")), ERROR_INPUT,
                   "outside");
}

// Two bytes of uint8 at `offset`.
static const char *external_model(Scope *scope, const char *folder, const char *name,
                                  const char *location, const char *offset) {
    return write_onnx(
        scope, folder, name, "ModelProto",
        text_format(scope,
                    MODEL("initializer {name: 'w' dims: 2 data_type: 2 data_location: "
                          "EXTERNAL external_data {key: 'location' value: '%s'} "
                          "external_data {key: 'offset' value: '%s'}}"),
                    location, offset));
}

static void external_data_stays_within_the_folder(void **state) {
    Scope *scope = *state;
    const char *root = temporary_folder(scope);
    const char *outside = write_text(scope, root, "model.bin", "abcd");
    write_text(scope, root, "model/data/w", "abcd");
    assert_status(run_shell(scope, root, "ln -s ../model.bin model/link"), 0);
    Graph graph = read_path(scope, external_model(scope, root, "model/m.onnx", "data/w", "1"));
    assert_tensor(graph.values->declared, FLOATS(SHAPE(2), 'b', 'c'), 0);
    const char *const ROWS[][3] = {
        {"../model.bin", "0", "outside"}, {outside, "0", "outside"},
        {"link", "0", "outside"},         {"lost", "0", "No such file"},
        {"data/w", "3", "truncated"},     {"data/w", "-1", "offset"},
        {"data", "0", "folder"},          {"data/w", "18446744073709551615", "truncated"}};
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_refused(scope, external_model(scope, root, "model/m.onnx", ROWS[i][0], ROWS[i][1]),
                       ERROR_INPUT, ROWS[i][2]);
}

static void a_model_cache_links_the_model_and_its_data(void **state) {
    Scope *scope = *state;
    const char *root = temporary_folder(scope);
    external_model(scope, root, "blobs/1", "w.bin", "0");
    write_text(scope, root, "blobs/2", "ab");
    assert_status(
        run_shell(scope, root, "mkdir s && ln -s ../blobs/1 s/m.onnx && ln -s ../blobs/2 s/w.bin"),
        0);
    assert_tensor(read_path(scope, path_join(scope, root, "s/m.onnx")).values->declared,
                  FLOATS(SHAPE(2), 'a', 'b'), 0);
}

static void a_written_model_is_read_by_protobuf(void **state) {
    Scope *scope = *state;
    const char *folder = temporary_folder(scope);
    Attribute pads = {
        .name = "pads", .type = ATTRIBUTE_INTS, .count = 2, .ints = (int64_t[]){3, 4}};
    Tensor x = FLOATS(SHAPE(1, 1, 2), 1, 2);
    Case test_case;
    assert_ok(scope, case_of_node(scope, "Conv", &pads, 1, &x, &x, NULL, NULL, &test_case) &&
                         onnx_write_model(scope, path_join(scope, folder, "m"), test_case.graph));
    Finished decoded = run_shell(scope, folder,
                                 "protoc-c --decode=onnx.ModelProto -I/usr/include/onnx onnx.proto "
                                 "<m | tr -s ' \\n' ' '");
    assert_status(decoded, 0);
    assert_contains(decoded.output, "ir_version: 7"); // the one that came with opset 13
    assert_contains(decoded.output,
                    "op_type: \"Conv\" attribute { name: \"pads\" ints: 3 ints: 4 type: INTS }");
    assert_contains(decoded.output, "elem_type: 1 shape { dim { } dim { } dim { } }");
    assert_contains(decoded.output, "version: 13");
}

static void large_weights_are_not_copied(void **state) {
    Scope *scope = *state;
    const char *path = path_join(scope, temporary_folder(scope), "m.onnx");
    Tensor weights = random_tensor(scope, &(Random){1}, DTYPE_FLOAT32, SHAPE(1 << 18));
    Value value = {.name = "w", .declared = weights, .initializer = true, .producer = ABSENT};
    assert_ok(scope, onnx_write_model(scope, path, &(Graph){.value_count = 1, .values = &value}));
    size_t before = scope->context->used_memory;
    Graph graph = read_path(scope, path);
    require(graph.values->declared.mapped && scope->context->used_memory - before < 1 << 16);
    assert_tensor(graph.values->declared, weights, 0);
}

// Each two-byte input of this graph would unpack to over sixty bytes.
static void unpacking_has_a_budget(void **state) {
    enum { SIZE = 1 << 23 };
    uint8_t *bytes = scope_alloc(*state, SIZE + 5, 1);
    require(bytes);
    memcpy(bytes, (uint8_t[]){0x3a, 0x80, 0x80, 0x80, 0x04}, 5); // a graph of 2^23 bytes
    for (size_t i = 0; i < SIZE; i += 2)
        bytes[5 + i] = 0x5a;
    assert_refused(*state, write_file(*state, temporary_folder(*state), "m.onnx", bytes, SIZE + 5),
                   ERROR_LIMIT, "limit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(nodes_attributes_and_declarations),
        SCOPED_TEST(nodes_are_sorted),
        SCOPED_TEST(broken_graphs),
        SCOPED_TEST(every_truncation_is_refused),
        SCOPED_TEST(branches_come_before_their_if),
        SCOPED_TEST(another_body_is_a_branch_that_never_runs),
        SCOPED_TEST(functions_are_inlined_with_their_arguments),
        SCOPED_TEST(an_uncalled_function_keeps_what_its_caller_cannot_change),
        SCOPED_TEST(inlining_is_bounded),
        SCOPED_TEST(subgraphs_nest_to_a_limit),
        SCOPED_TEST(sparse_initializers_become_dense),
        SCOPED_TEST(external_data_stays_within_the_folder),
        SCOPED_TEST(a_model_cache_links_the_model_and_its_data),
        SCOPED_TEST(a_written_model_is_read_by_protobuf),
        SCOPED_TEST(large_weights_are_not_copied),
        SCOPED_TEST(unpacking_has_a_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
