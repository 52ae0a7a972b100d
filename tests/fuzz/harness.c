#include "harness.h"

#include "base/file.h"
#include "formats/data_file.h"
#include "formats/onnx/onnx.h"

#include <stdlib.h>

enum { MAX_CASES = 4 };

// scripts/fuzz makes the folder and removes it.
static const char *scratch_folder(void) {
    const char *folder = getenv("CONVCHECK_FUZZ_SCRATCH");
    if (folder)
        return folder;
    fputs("CONVCHECK_FUZZ_SCRATCH must name an empty folder\n", stderr);
    exit(2);
}

int fuzz_file(const char *name, const uint8_t *data, size_t size, FileUse *use) {
    Context context = {.max_memory = 8 << 20, .max_work = 1e6};
    Scope scope = scope_open(&context);
    const char *path = path_join(&scope, scratch_folder(), name);
    NewFile *file = path ? file_create(&scope, path) : NULL;
    if (!file || fwrite(data, 1, size, file->stream) != size || !file_commit(&scope, file))
        abort();
    use(&scope, path);
    scope_close(&scope);
    if (context.used_memory)
        abort();
    return 0;
}

void each_case(Scope *scope, const char *path, const DataOptions *options, CaseUse *use) {
    Source source = {.kind = has_extension(path, ".yaml") ? SOURCE_CASE_FILE : SOURCE_MODEL,
                     .path = path,
                     .file = path};
    OpenSource open;
    if (!source_open(scope, &source, options, &open))
        return;
    for (size_t i = 0; i < open.names.count && i < MAX_CASES; i++) {
        Case test_case;
        if (source_load_case(scope, &open, i, &test_case))
            use(scope, &test_case);
    }
}

JudgeOptions fuzz_options(void) {
    JudgeOptions options = judge_defaults();
    options.all = options.pictures = true;
    options.search_seconds = 0.005;
    return options;
}

void judge(Scope *scope, Case *test_case) {
    JudgeOptions options = fuzz_options();
    CaseResult result = {0};
    (void)judge_case(scope, test_case, &options, &result);
}

// One 1x1 Conv whose input may have any shape.
static bool write_model(Scope *scope, const char *path) {
    const double weight = 2;
    Tensor w = tensor_wrap(DTYPE_FLOAT32, SHAPE(1, 1, 1), &weight);
    Tensor x = tensor_declare(DTYPE_FLOAT32, shape_unknown(UNKNOWN));
    Case test_case;
    return case_of_node(scope, "Conv", NULL, 0, &x, &w, NULL, NULL, &test_case) &&
           case_embed_weights(scope, &test_case) && onnx_write_model(scope, path, test_case.graph);
}

void check_tensor_file(Scope *scope, const char *path) {
    const char *model = path_join(scope, scratch_folder(), "conv.onnx");
    if (!model || (!path_exists(model) && !write_model(scope, model)))
        abort();
    DataOptions options = {.inputs = {1, &path}, .expects = {1, &path}};
    each_case(scope, model, &options, judge);
    options.with_trace = true;
    options.trace = path;
    each_case(scope, model, &options, judge);
}
