#include "support/workshop.h"

Workshop with_model(Scope *scope, const char *text) {
    Workshop workshop = {scope, temporary_folder(scope)};
    write_onnx(scope, workshop.folder, "case/model.onnx", "ModelProto", text);
    return workshop;
}

void store_set(Workshop workshop, int set, const char *x, const char *y) {
    const char *tensors[][2] = {{"input", x}, {"output", y}};
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        write_onnx(workshop.scope, workshop.folder,
                   snippet_format("case/test_data_set_%d/%s_0.pb", set, tensors[i][0]).text,
                   "TensorProto",
                   text_format(workshop.scope, "data_type: 1 dims: [1, 1] %s", tensors[i][1]));
}

void store(Workshop workshop, const char *values, int count) {
    store_set(workshop, 0, "dims: 4 float_data: [1, 2, 3, 4]",
              snippet_format("dims: %d float_data: [%s]", count, values).text);
}

Finished shell(Workshop workshop, const char *script, int status) {
    Finished finished = run_shell(workshop.scope, workshop.folder, script);
    assert_status(finished, status);
    return finished;
}

const char *decoded(Workshop workshop) {
    return shell(workshop,
                 "protoc --decode=onnx.ModelProto -I/usr/include " OFFICIAL_SCHEMA
                 " <new.onnx | tr -s ' \\n' ' '",
                 0)
        .output;
}

void assert_passes(Workshop workshop) {
    shell(workshop,
          "convcheck new.onnx --strict --ignore not-exercised --input case/*/input_0.pb --expect "
          "case/*/output_0.pb",
          0);
}
