#include "formats/cases/source.h"

#include "support/command.h"

#include <unistd.h>

// Finding reads no file, so empty ones serve. Each source is "path", "path(file)" where those
// differ, with "+" if it has a folder of data, or "!path" if it is broken.
static const char *found(Scope *scope, const char *files, const char *path, const char *excluded) {
    const char *root = temporary_folder(scope);
    const char *script = text_format(
        scope, "add() { for f; do mkdir -p \"$(dirname \"$f\")\"; touch \"$f\"; done; }; add %s",
        files);
    assert_status(run_shell(scope, root, script), 0);
    require(chdir(root) == 0);
    Sources sources = {0};
    assert_ok(scope,
              sources_find(scope, path, excluded ? &(Strings){1, &excluded} : NULL, &sources));
    require(chdir("/") == 0);
    Text text = {.scope = scope};
    for (size_t i = 0; i < sources.count; i++) {
        const Source *source = &sources.items[i];
        text_separate(&text, " ");
        text_add(&text, "%s%s", source->kind == SOURCE_BROKEN ? "!" : "", source->path);
        if (!text_equal(source->path, source->file))
            text_add(&text, "(%s)", source->file);
        text_add(&text, "%s", source->folder ? "+" : "");
    }
    return text_finish(&text);
}

static void what_each_path_holds(void **state) {
    static const char *const ROWS[][3] = {
        {"t/b.onnx t/a/x.cases.yaml t/a/other.yaml t/.git/c.onnx t/._b.onnx t/Z.ONNX", "t/",
         "t/Z.ONNX t/a/x.cases.yaml t/b.onnx"},
        {"t/net.onnx t/test_data_set_0/input_0.pb", "t", "t(t/net.onnx)+"},
        {"t/net.onnx t/test_data_set_0/input_0.pb", "t/net.onnx", "t/net.onnx+"},
        {"t/net.onnx t/test_data_set_0/input_0.pb", "t/test_data_set_0",
         "t/test_data_set_0(t/net.onnx)+"},
        {"net.onnx out/output_0.npy", "out", "out(./net.onnx)+"},
        {"t/{model,other}.onnx t/{in,out}puts.npz t/sub/c.onnx", "t",
         "t(t/model.onnx)+ t/sub/c.onnx"},
        {"t/{a,b}.onnx t/test_data_set_0/input_0.pb", "t", "!t/test_data_set_0 t/a.onnx t/b.onnx"},
        {"t/{a,b,c}.onnx t/{a,b}.npz", "t", "t/a.onnx+ t/b.onnx+ t/c.onnx"},
        {"t/{a,b}.onnx t/data.npz", "t", "t/a.onnx+ t/b.onnx+"},
        {"t/test_data_set_0/input_0.pb t/u/outputs.npz t/v/weights.npz", "t",
         "!t/test_data_set_0 !t/u"},
        {"'é b/a b.onnx'", "é b", "é b/a b.onnx"},
        {"x.yml", "x.yml", "x.yml"},
        {"x.npy", "x.npy", "!x.npy"},
        {"x", "lost", "!lost"},
        {"t/a/m.onnx; ln -s .. t/a/up; ln -s a t/b; ln -s loop t/loop", "t", "t/a/m.onnx"},
        {"x; ln -s loop loop", "loop", "!loop"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_string_equal(found(*state, ROWS[i][0], ROWS[i][1], NULL), ROWS[i][2]);
}

static void exclusions(void **state) {
    static const char *const ROWS[][2] = {
        {"old", "./t/a.onnx ./t/new/a_int8.onnx"},
        {"t/old/", "./t/a.onnx ./t/new/a_int8.onnx"},
        {"*_int8.onnx", "./t/a.onnx ./t/old/b.onnx"},
        {"./t/*/*", "./t/a.onnx"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_string_equal(
            found(*state, "t/a.onnx t/old/b.onnx t/new/a_int8.onnx", ".", ROWS[i][0]), ROWS[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {SCOPED_TEST(what_each_path_holds), SCOPED_TEST(exclusions)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
