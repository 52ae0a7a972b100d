// Tensors whose bytes lie in a file beside the model.
#include "formats/onnx/tensor.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const char *onnx_external_entry(const TensorProto *proto, const char *key) {
    const char *value = NULL;
    for (size_t i = 0; i < proto->n_external_data; i++)
        if (text_equal(or_empty(proto->external_data[i]->key), key))
            value = or_empty(proto->external_data[i]->value);
    return value;
}

// Leaves `value` alone if there is no such entry.
static bool read_number(Scope *scope, const TensorProto *proto, const char *key, uint64_t *value) {
    const char *text = onnx_external_entry(proto, key);
    char *end = NULL;
    if (!text)
        return true;
    *value = strtoull(text, &end, 10);
    return (isdigit((unsigned char)*text) && !*end) ||
           fail(scope, ERROR_INPUT, "its external data's %s is '%s', not a number of bytes", key,
                text);
}

// Both paths are resolved.
static bool lies_within(const char *path, const char *folder) {
    size_t length = text_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/';
}

static bool refuse_outside(Scope *scope, const char *location) {
    return fail(scope, ERROR_INPUT,
                "its external data '%s' lies outside the model's folder, so it is not read",
                location);
}

// A model cache links the model and its data to files that lie side by side elsewhere.
static bool read_beside(Scope *scope, const char *model, const char *location, FileBytes *bytes) {
    if (*location == '/')
        return refuse_outside(scope, location);
    const char *folder = path_folder(scope, model);
    const char *home = folder ? path_resolve(scope, folder) : NULL;
    const char *target = home ? path_resolve(scope, model) : NULL;
    const char *target_home = target ? path_folder(scope, target) : NULL;
    const char *by_target = target_home ? path_join(scope, target_home, location) : NULL;
    const char *path = by_target ? path_join(scope, folder, location) : NULL;
    if (!path)
        return false;
    if (!path_exists(path) && path_exists(by_target))
        path = by_target;
    const char *resolved = path_resolve(scope, path);
    if (!resolved)
        return fail_at(scope, "external data");
    if (!lies_within(resolved, home) && !lies_within(resolved, target_home))
        return refuse_outside(scope, location);
    return data_file_read(scope, path, bytes) || fail_at(scope, "external data");
}

static const FileBytes *external_file(ProtoFile *file, const char *location) {
    int index = name_map_get(&file->external_locations, location);
    if (index != ABSENT)
        return &file->external_files[index];
    index = (int)file->external_count;
    FileBytes *bytes = APPEND(file->scope, file->external_files, file->external_count);
    bool ok = bytes && read_beside(file->scope, file->path, location, bytes) &&
              name_map_put(file->scope, &file->external_locations, location, index);
    return ok ? bytes : NULL;
}

bool onnx_external_bytes(ProtoFile *file, const TensorProto *proto, size_t size, FileBytes *bytes) {
    Scope *scope = file->scope;
    const char *location = or_empty(onnx_external_entry(proto, "location"));
    uint64_t offset = 0, length = size;
    if (!*location)
        return fail(scope, ERROR_INPUT, "its data is external, but it names no file");
    if (file->in_memory)
        return fail(scope, ERROR_INPUT,
                    "its data is in the file '%s', which a model in memory has no folder for; give "
                    "the model's path",
                    location);
    if (!read_number(scope, proto, "offset", &offset) ||
        !read_number(scope, proto, "length", &length))
        return false;
    if (length != size)
        return fail(scope, ERROR_INPUT,
                    "its external data is %s bytes long, but its type and shape need %zu",
                    onnx_external_entry(proto, "length"), size);
    const FileBytes *whole = external_file(file, location);
    if (!whole)
        return false;
    if (offset > whole->size || size > whole->size - offset)
        return fail(
            scope, ERROR_INPUT,
            "needs %zu bytes at offset %zu of '%s', which has only %zu; it may be truncated", size,
            (size_t)offset, location, whole->size);
    *bytes = (FileBytes){whole->data + offset, size, whole->mapped};
    return true;
}
