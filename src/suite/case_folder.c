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

bool recipe_write_folder(Scope *scope, const Recipe *recipe, uint64_t seed, const char *folder) {
    Scope scratch = scope_open(scope->context);
    const char *data_set = path_join(&scratch, folder, "test_data_set_0");
    const char *model = path_join(&scratch, folder, "model.onnx");
    Case test_case;
    bool ok = data_set && model && recipe_case(&scratch, recipe, seed, &test_case) &&
              folder_prepare(&scratch, data_set, true) &&
              write_tensors(&scratch, test_case.graph, &test_case.inputs, data_set, "input") &&
              write_tensors(&scratch, test_case.graph, &test_case.stored, data_set, "output") &&
              onnx_write_model(&scratch, model, test_case.graph);
    scope_close(&scratch);
    return ok;
}
