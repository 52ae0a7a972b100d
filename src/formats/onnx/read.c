#include "formats/onnx/model.h"

bool onnx_read_model_from(Scope *scope, const char *path, const FileBytes *bytes, Graph *graph) {
    ProtoFile file;
    Model model;
    *graph = (Graph){.file = text_copy(scope, path)};
    if (!graph->file ||
        !(bytes ? proto_open_bytes(scope, path, bytes, &file) : proto_open(scope, path, &file)))
        return false;
    return (onnx_parse(&file, &model) && onnx_flatten(&file.arena, &model, graph) &&
            sort_nodes(scope, graph)) ||
           fail_at(scope, "%s", path);
}

bool onnx_read_model(Scope *scope, const char *path, Graph *graph) {
    return onnx_read_model_from(scope, path, NULL, graph);
}

bool onnx_whole_bytes(Scope *scope, const Graph *graph, FileBytes *bytes) {
    ProtoFile file;
    Model model;
    if (!proto_open(scope, graph->file, &file) || !onnx_parse(&file, &model))
        return false;
    *bytes = file.bytes;
    return !file.external_count || onnx_pack_model(scope, graph, bytes);
}
