// What a model's opset and declarations mean for its verdict. The rules are those of ONNX's
// schemas.
#include "support/command.h"
#include "support/files.h"

enum { F32 = 1, U8 = 2, I32 = 6, F16 = 10, F64 = 11, BF16 = 16 };

typedef struct {
    int opset;
    const char *op;
    int x, y, scale; // types
    const char *verdict, *said;
    int ir_version;
    const char *more;
} Row;

static void check_row(Scope *scope, const Row *row) {
    static const char VALUE[] = "{name: '%s' type {tensor_type {elem_type: %d shape {%s}}}}";
    static const char CUBE[] = DIM(1) DIM(1) DIM(1);
    const char *model = text_format(
        scope,
        "ir_version: %d opset_import {version: %d} graph {input %s input %s input %s input %s "
        "output %s node {op_type: '%s' input: %s output: 'y'} %s}",
        row->ir_version ? row->ir_version : 8, row->opset,
        snippet_format(VALUE, "x", row->x, CUBE).text, snippet_format(VALUE, "z", row->x, "").text,
        snippet_format(VALUE, "s", row->scale, "").text, snippet_format(VALUE, "f", F32, "").text,
        snippet_format(VALUE, "y", row->y, CUBE).text, row->op,
        row->scale ? "['x', 'f', 'z', 'x', 's', 'z', 'f', 'z']" : "['x', 'x']",
        row->more ? row->more : "");
    const char *path = write_onnx(scope, temporary_folder(scope), "m.onnx", "ModelProto", model);
    Finished run = CONVCHECK(scope, path, "--format", "json");
    assert_string_equal(json_text_at(run.json, "cases.0.verdict"), row->verdict);
    assert_contains(run.output, row->said ? row->said : "\"findings\": []");
}

#define HUGE_INFO(name) "value_info " DECLARED(name, 1, DIM(9223372036854775807) DIM(3))

static void opsets_types_and_declarations(void **state) {
    static const Row ROWS[] = {
        {21, "Conv", BF16, BF16, .verdict = "invalid", "only from opset 22"},
        {22, "Conv", BF16, BF16, .verdict = "valid"},
        {21, "ConvTranspose", BF16, BF16, .verdict = "invalid", "only from opset 22"},
        {1, "ConvTranspose", F16, F16, .verdict = "valid"},
        {9, "ConvInteger", U8, I32, .verdict = "invalid", "exists only from opset 10"},
        {10, "ConvInteger", U8, I32, .verdict = "valid"},
        {10, "ConvInteger", U8, U8, .verdict = "invalid", "declared as uint8"},
        {9, "QLinearConv", U8, U8, F32, .verdict = "invalid", "exists only from opset 10"},
        {10, "QLinearConv", U8, U8, F32, .verdict = "valid"},
        {22, "QLinearConv", U8, U8, F16, .verdict = "invalid", "must be float32"},
        {17, "Conv", F32, F64, .verdict = "invalid", "declared as float64"},
        {17, "Conv", F32, 0, .verdict = "valid"},
        {26, "Conv", F32, F32, .verdict = "valid", .ir_version = 13},
        {27, "Conv", F32, F32, .verdict = "valid", "unknown-opset"},
        {17, "Conv", F32, F32, .verdict = "valid", "unknown-opset", .ir_version = 14},
        {17, "Conv", F32, F32, .verdict = "valid", .more = HUGE_INFO("unused")},
        {17, "Conv", F32, F32, .verdict = "error", "limit", .more = HUGE_INFO("y")},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        check_row(*state, &ROWS[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {SCOPED_TEST(opsets_types_and_declarations)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
