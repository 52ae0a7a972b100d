#include "formats/onnx/model.h"

bool onnx_read_model_with_defaults(Scope *scope, const char *path, Graph *graph,
                                   DefaultInputs *defaults) {
    ProtoFile file;
    Model model;
    *graph = (Graph){.file = text_copy(scope, path)};
    *defaults = (DefaultInputs){0};
    if (!graph->file || !proto_open(scope, path, &file))
        return false;
    return (onnx_parse(&file, &model) && onnx_flatten(&file.arena, &model, graph, defaults) &&
            sort_nodes(scope, graph)) ||
           fail_at(scope, "%s", path);
}

bool onnx_read_model(Scope *scope, const char *path, Graph *graph) {
    DefaultInputs defaults;
    return onnx_read_model_with_defaults(scope, path, graph, &defaults);
}
