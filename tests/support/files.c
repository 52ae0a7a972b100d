#include "support/files.h"

#include "formats/data_file.h"
#include "support/command.h"

#include <string.h>
#include <zip.h>

// Debian's schema may be older than these fields.
static const char ADD_NEWER_FIELDS[] =
    "cp " OFFICIAL_SCHEMA " onnx.proto; grep -q 'string overload' onnx.proto || sed -i "
    "-e '/^message NodeProto/a optional string overload = 8;' "
    "-e '/^message FunctionProto/a optional string overload = 13;' onnx.proto; "
    "grep -q 'attribute_proto =' onnx.proto || sed -i "
    "'/^message FunctionProto/a repeated AttributeProto attribute_proto = 11;' onnx.proto";

static const char *prepare(Scope *scope, const char *folder, const char *name) {
    const char *path = path_join(scope, folder, name);
    const char *above = path ? path_folder(scope, path) : NULL;
    assert_ok(scope, above && folder_prepare(scope, above, true));
    return path;
}

const char *write_text(Scope *scope, const char *folder, const char *name, const char *text) {
    prepare(scope, folder, name);
    return write_file(scope, folder, name, text, strlen(text));
}

const char *write_onnx(Scope *scope, const char *folder, const char *name, const char *message,
                       const char *text) {
    const char *work = temporary_folder(scope);
    write_text(scope, work, "text", text);
    const char *script = text_format(scope, "%s; protoc-c --encode=onnx.%s onnx.proto <text >bytes",
                                     ADD_NEWER_FIELDS, message);
    assert_status(run_shell(scope, work, script), 0);
    FileBytes bytes;
    assert_ok(scope, file_read(scope, path_join(scope, work, "bytes"), &bytes));
    prepare(scope, folder, name);
    return write_file(scope, folder, name, bytes.data, bytes.size);
}

const char *write_npy(Scope *scope, const char *folder, const char *name, const char *code,
                      const char *shape, const void *data, size_t size) {
    NewFile *file = file_create(scope, prepare(scope, folder, name));
    assert_ok(scope, file);
    Snippet header =
        snippet_format("{'descr': '%s', 'fortran_order': False, 'shape': %s, }", code, shape);
    fprintf(file->stream, "\x93NUMPY%c%c%c%c%-117s\n", 1, 0, 118, 0, header.text);
    require(fwrite(data, 1, size, file->stream) == size);
    assert_ok(scope, file_commit(scope, file));
    return file->path;
}

const char *write_npz(Scope *scope, const char *folder, const char *name, const Member *members) {
    const char *path = prepare(scope, folder, name);
    zip_t *zip = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    require(zip);
    for (; members->key; members++)
        require(zip_file_add(zip, snippet_format("%s.npy", members->key).text,
                             zip_source_file(zip, members->path, 0, 0), 0) >= 0);
    require(zip_close(zip) == 0);
    return path;
}
