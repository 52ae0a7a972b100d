// Gathering a model's external data in one new file.
#include "formats/onnx/editor.h"

#include <stdlib.h>

typedef Subset__StringStringEntryProto Entry;

enum { PAGE = 4096, SMALL_ALIGNMENT = 64, CHUNK = 8 << 20 };

// Of a type that we cannot hold, only the entry tells it.
static bool measure(Scope *scope, const TensorProto *proto, size_t *size) {
    const char *length = onnx_external_entry(proto, "length");
    *size = dtype_size((DType)proto->data_type);
    for (size_t i = 0; i < proto->n_dims; i++)
        *size *= (size_t)proto->dims[i];
    if (length)
        *size = strtoull(length, NULL, 10);
    return length || dtype_size((DType)proto->data_type) ||
           fail(scope, ERROR_UNSUPPORTED, "is of the type %s, and its external data has no length",
                dtype_name((DType)proto->data_type));
}

// It lies beside the model, or beside the file that the model links to.
static bool note_original(Editor *editor, const char *location) {
    Scope *scope = editor->scope;
    ExternalData *external = &editor->external;
    if (name_map_get(&external->locations, location) != ABSENT)
        return true;
    const char *models[] = {editor->file.path, path_resolve(scope, editor->file.path)};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        const char *folder = models[i] ? path_folder(scope, models[i]) : NULL;
        if (!folder ||
            !strings_add(scope, &external->originals, path_join(scope, folder, location)))
            return false;
    }
    return name_map_put(scope, &external->locations, location, 0);
}

// Runtimes map large tensors, which must then start on a page.
static size_t append(ExternalData *external, const FileBytes *bytes) {
    size_t alignment = bytes->size >= PAGE ? PAGE : SMALL_ALIGNMENT;
    for (; external->size % alignment; external->size++)
        fputc(0, external->file->stream);
    for (size_t done = 0; done < bytes->size; done += CHUNK) {
        size_t size = bytes->size - done < CHUNK ? bytes->size - done : CHUNK;
        fwrite(bytes->data + done, 1, size, external->file->stream);
        if (bytes->mapped)
            file_drop_pages(bytes->data + done, size);
    }
    external->size += bytes->size;
    return external->size - bytes->size;
}

// The old file's checksum goes, and any other entry stays.
static bool point_at(Editor *editor, TensorProto *proto, size_t offset, size_t length) {
    static const char *const KEYS[] = {"location", "offset", "length", "checksum"};
    Scope *scope = editor->scope;
    const char *values[] = {path_name(editor->external.path), text_format(scope, "%zu", offset),
                            text_format(scope, "%zu", length)};
    size_t count = COUNT_OF(values);
    Entry *fresh = scope_alloc(scope, count, sizeof *fresh);
    Entry **entries = scope_alloc(scope, count + proto->n_external_data, sizeof(Entry *));
    if (!fresh || !entries || !values[1] || !values[2])
        return false;
    for (size_t i = 0; i < count; i++) {
        subset__string_string_entry_proto__init(&fresh[i]);
        fresh[i].key = (char *)KEYS[i];
        fresh[i].value = (char *)values[i];
        entries[i] = &fresh[i];
    }
    for (size_t i = 0; i < proto->n_external_data; i++) {
        bool known = false;
        for (size_t j = 0; j < COUNT_OF(KEYS); j++)
            known |= text_equal(or_empty(proto->external_data[i]->key), KEYS[j]);
        if (!known)
            entries[count++] = proto->external_data[i];
    }
    proto->n_external_data = count;
    proto->external_data = entries;
    return true;
}

bool move_external(Editor *editor, TensorProto *proto, const Span *replacement) {
    ExternalData *external = &editor->external;
    FileBytes bytes;
    size_t size = 0;
    if (!measure(editor->scope, proto, &size) ||
        !onnx_external_bytes(&editor->file, proto, size, &bytes))
        return fail_at(editor->scope, "tensor '%s'", or_empty(proto->name));
    if (replacement)
        bytes = (FileBytes){replacement->data, replacement->len, false};
    if (!external->file)
        external->file = file_create(editor->scope, external->path);
    return external->file && note_original(editor, onnx_external_entry(proto, "location")) &&
           point_at(editor, proto, append(external, &bytes), bytes.size);
}
