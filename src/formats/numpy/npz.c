#include "formats/numpy/npy.h"

#include <string.h>
#include <zip.h>

// Deflate cannot do better than about 1030 to 1, so a larger claim is false.
enum { MAX_ARRAYS = 65536, MAX_DEFLATE_RATIO = 1040 };

// Holds the header of any array that ONNX can describe several times over.
enum { HEADER_ROOM = 4096 };

struct Archive {
    zip_t *zip;
    FileBytes file;
};

static bool refuse(Scope *scope, zip_error_t *error) {
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY)
        return fail(scope, ERROR_LIMIT, "out of memory");
    return fail(scope, ERROR_INPUT, "the file is truncated, damaged or not a .npz file (%s)",
                zip_error_strerror(error));
}

// Reading past the end makes libzip compare the checksum.
static bool inflate_entry(Scope *scope, const ArchivedArray *array, uint8_t *data, size_t size) {
    zip_t *zip = array->archive->zip;
    zip_file_t *entry = zip_fopen_index(zip, array->index, 0);
    if (!entry)
        return refuse(scope, zip_get_error(zip));
    uint8_t extra = 0;
    bool ok = zip_fread(entry, data, size) == (zip_int64_t)size &&
              (size < array->size || zip_fread(entry, &extra, 1) == 0);
    if (!ok && zip_error_code_zip(zip_file_get_error(entry)) == ZIP_ER_OK)
        zip_error_set(zip_file_get_error(entry), ZIP_ER_INCONS, 0);
    ok = ok || refuse(scope, zip_file_get_error(entry));
    zip_fclose(entry);
    return ok;
}

// Before anything is inflated, so that a bomb is refused at once.
static bool check_size(Scope *scope, const Archive *archive, double size) {
    double limit = (double)scope->context->max_memory;
    if (size > limit)
        return fail(scope, ERROR_LIMIT, "needs %s of memory, but the limit is %s (--max-memory)",
                    bytes_text(size).text, bytes_text(limit).text);
    return size <= (double)archive->file.size * MAX_DEFLATE_RATIO ||
           fail(scope, ERROR_INPUT, "the file is damaged: it claims to hold %s",
                bytes_text(size).text);
}

// So that reading one array after another does not leave the whole file in memory.
static void drop_pages(const Archive *archive, size_t read) {
    enum { WORTH_DROPPING = 64 << 10 };
    if (archive->file.mapped && read >= WORTH_DROPPING)
        file_drop_pages(archive->file.data, archive->file.size);
}

bool npz_load(Scope *scope, const ArchivedArray *array, Tensor *tensor) {
    uint8_t *data = check_size(scope, array->archive, (double)array->size)
                        ? scope_alloc_raw(scope, array->size, 1)
                        : NULL;
    bool ok = data && inflate_entry(scope, array, data, array->size);
    drop_pages(array->archive, array->size);
    return ok && npy_parse(scope, (FileBytes){.data = data, .size = array->size}, tensor);
}

// What is wrong with an array matters only if it is loaded, and is said then.
static bool describe(Scope *scope, ArchivedArray *array) {
    uint8_t start[HEADER_ROOM];
    size_t size = array->size < sizeof start ? array->size : sizeof start;
    array->declared = tensor_declare(DTYPE_UNKNOWN, shape_unknown(UNKNOWN));
    if (inflate_entry(scope, array, start, size))
        npy_declare(scope, (FileBytes){.data = start, .size = size}, &array->declared);
    else if (error_is_limit(scope))
        return false;
    drop_pages(array->archive, array->size);
    return true;
}

static bool list_entries(Scope *scope, const Archive *archive, ArchivedArrays *arrays) {
    size_t count = (size_t)zip_get_num_entries(archive->zip, 0);
    if (count > MAX_ARRAYS)
        return fail(scope, ERROR_LIMIT, "holds %zu arrays, past the limit of %d", count,
                    MAX_ARRAYS);
    *arrays = (ArchivedArrays){count, scope_alloc(scope, count, sizeof *arrays->items)};
    for (size_t i = 0; arrays->items && i < count; i++) {
        zip_stat_t entry;
        if (zip_stat_index(archive->zip, i, ZIP_FL_ENC_RAW, &entry) != 0)
            return refuse(scope, zip_get_error(archive->zip));
        size_t length = strlen(entry.name) - (has_extension(entry.name, ".npy") ? 4 : 0);
        const char *name = text_format(scope, "%.*s", (int)length, entry.name);
        arrays->items[i] = (ArchivedArray){name, .archive = archive, i, entry.size};
        if (!name || !describe(scope, &arrays->items[i]))
            return false;
    }
    return arrays->items != NULL;
}

static void discard(void *zip) {
    zip_discard(zip);
}

static bool open_archive(Scope *scope, FileBytes bytes, Archive *archive) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_buffer_create(bytes.data, bytes.size, 0, &error);
    *archive = (Archive){source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL, bytes};
    bool ok = archive->zip ? scope_defer(scope, discard, archive->zip) : refuse(scope, &error);
    if (!archive->zip)
        zip_source_free(source);
    zip_error_fini(&error);
    return ok;
}

bool npz_list(Scope *scope, const char *path, ArchivedArrays *arrays) {
    FileBytes bytes;
    Archive *archive = scope_alloc(scope, 1, sizeof *archive);
    return archive && data_file_read(scope, path, &bytes) &&
           ((open_archive(scope, bytes, archive) && list_entries(scope, archive, arrays)) ||
            fail_at(scope, "%s", path));
}
