// An adapter in C: `convcheck test -- ./example_adapter`. docs/testing.md has the protocol.
#include "runtime.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

static Bytes read_file(const json_t *path) {
    FILE *file = fopen(json_string_value(path), "rb");
    if (!file)
        return (Bytes){0};
    long size = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
    uint8_t *data = size > 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc((size_t)size) : NULL;
    Bytes bytes = {data, data ? fread(data, 1, (size_t)size, file) : 0};
    fclose(file);
    return bytes;
}

static json_t *answer(const char *status, const char *message) {
    return json_pack("{ss ss ss ss}", "status", status, "message", message, "runtime", "example",
                     "version", "1.0");
}

static json_t *serve(const json_t *request) {
    const json_t *inputs = json_object_get(request, "inputs");
    const json_t *outputs = json_object_get(request, "outputs");
    if (json_array_size(inputs) != 1 || json_array_size(outputs) != 1)
        return answer("unsupported", "only one input and one output");
    Bytes model = read_file(json_object_get(request, "model"));
    Bytes input = read_file(json_array_get(inputs, 0));
    Tensor x = {0}, y = {0};
    json_t *result;
    if (model.data && input.data) {
        const char *refusal =
            tensor_decode(input, &x) ? runtime_run(model, &x, &y) : "only float32";
        if (refusal)
            result = answer("unsupported", refusal);
        else if (tensor_save(json_string_value(json_array_get(outputs, 0)), &y))
            result = answer("ok", "");
        else
            result = answer("error", "the adapter cannot write the output");
    } else
        result = answer("error", "the adapter cannot read the request's files");
    free((void *)model.data);
    free((void *)input.data);
    free(x.data);
    free(y.data);
    return result;
}

int main(void) {
    json_t *request;
    while ((request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL))) {
        json_t *result = serve(request);
        json_dumpf(result, stdout, 0);
        putchar('\n');
        fflush(stdout); // or convcheck waits for ever
        json_decref(result);
        json_decref(request);
    }
    return 0;
}
