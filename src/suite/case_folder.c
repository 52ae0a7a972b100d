#include "suite/case_folder.h"

#include "base/file.h"
#include "formats/onnx/onnx.h"
#include "formats/tensor_file.h"

static bool write_tensors(Scope *scope, const Graph *graph, const Bindings *tensors,
                          const char *data_set, const char *kind) {
    bool ok = true;
    for (size_t i = 0; ok && i < tensors->count; i++) {
        const Binding *binding = &tensors->items[i];
        const char *path = text_format(scope, "%s/%s_%zu.pb", data_set, kind, i);
        ok = path &&
             tensor_file_write(scope, path, graph->values[binding->value].name, &binding->tensor);
    }
    return ok;
}

static bool write_data_set(Scope *scope, const Case *request, const char *folder, size_t number) {
    const char *data_set = text_format(scope, "%s/test_data_set_%zu", folder, number);
    return data_set && folder_prepare(scope, data_set, true) &&
           write_tensors(scope, request->graph, &request->inputs, data_set, "input") &&
           write_tensors(scope, request->graph, &request->stored, data_set, "output");
}

bool cases_write_folder(Scope *scope, const Case *cases, size_t count, const char *folder) {
    const char *model = path_join(scope, folder, "model.onnx");
    bool ok = model != NULL;
    for (size_t i = 0; ok && i < count; i++)
        ok = write_data_set(scope, &cases[i], folder, i);
    return ok && onnx_write_model(scope, model, cases->graph);
}

bool recipe_write_folder(Scope *scope, const Recipe *recipe, uint64_t seed, const char *folder) {
    Scope scratch = scope_open(scope->context);
    Requests requests;
    bool ok = recipe_requests(&scratch, recipe, seed, &requests);
    for (size_t i = 0; ok && i < requests.count; i++)
        ok = case_store_outputs(&scratch, &requests.items[i]);
    ok = ok && cases_write_folder(&scratch, requests.items, requests.count, folder);
    scope_close(&scratch);
    return ok;
}
