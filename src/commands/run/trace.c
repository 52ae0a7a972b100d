#include "commands/run/trace.h"

#include "base/file.h"
#include "diagnose/trace/model_trace.h"
#include "formats/tensor_file.h"

#include <ctype.h>

static Snippet file_name(size_t index, const char *name, bool npy) {
    Snippet stem = snippet_format("%04zu_%.100s", index, name);
    for (char *at = stem.text; *at; at++)
        *at = isalnum((unsigned char)*at) || *at == '.' || *at == '-' ? *at : '_';
    snippet_add(&stem, npy ? ".npy" : ".pb");
    return stem;
}

static bool write_item(Scope *scope, const RunTask *task, const Trace *trace, size_t index,
                       const char *folder, WrittenTensors *written) {
    Scope scratch = scope_open(scope->context);
    const char *name = trace->items[index].name;
    const char *path = path_join(scope, folder, file_name(index, name, task->npy).text);
    Tensor tensor = {0};
    bool ok = path && trace_load(&scratch, trace, index, &tensor);
    if (task->float64 && dtype_is_float(tensor.type))
        tensor.type = DTYPE_FLOAT64;
    if (ok && tensor.data && run_reads(task, trace->model, path))
        ok = fail(scope, ERROR_INPUT, "%s: is an input of this run, so it is not replaced", path);
    ok = ok && (!tensor.data || tensor_file_write(&scratch, path, name, &tensor));
    scope_close(&scratch);
    WrittenTensor *added = ok && tensor.data ? APPEND(scope, written->items, written->count) : NULL;
    if (added)
        *added = (WrittenTensor){path, name, tensor.type, tensor.shape};
    return ok && (added || !tensor.data);
}

bool write_trace(Scope *scope, const RunTask *task, const Case *test_case, const Survey *survey,
                 WrittenTensors *written) {
    const char *folder = path_join(scope, task->folder, "trace");
    const Trace *trace = trace_of_model(scope, test_case->graph, survey, &test_case->inputs);
    bool ok = folder && trace && folder_prepare(scope, folder, true);
    for (size_t i = 0; ok && i < trace->count; i++)
        ok = scope_progress(scope, "writing the trace", i, trace->count) &&
             write_item(scope, task, trace, i, folder, written);
    return ok;
}
