#include "formats/numpy/npy.h"

#include <string.h>
#include <zip.h>

// Deflate cannot do better than about 1030 to 1, so a larger claim is false.
enum { MAX_ARRAYS = 65536, MAX_DEFLATE_RATIO = 1040 };

typedef struct {
    Scope *scope;
    zip_t *zip;
    size_t file_size;
    size_t entry_count;
} Archive;

static bool refuse(Scope *scope, zip_error_t *error) {
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY)
        return fail(scope, ERROR_LIMIT, "out of memory");
    return fail(scope, ERROR_INPUT, "the file is truncated, damaged or not a .npz file (%s)",
                zip_error_strerror(error));
}

// Reading past the end makes libzip compare the checksum.
static bool inflate_entry(Archive *archive, size_t index, uint8_t *data, size_t size) {
    zip_file_t *entry = zip_fopen_index(archive->zip, index, 0);
    if (!entry)
        return refuse(archive->scope, zip_get_error(archive->zip));
    uint8_t extra = 0;
    bool ok = zip_fread(entry, data, size) == (zip_int64_t)size && zip_fread(entry, &extra, 1) == 0;
    if (!ok && zip_error_code_zip(zip_file_get_error(entry)) == ZIP_ER_OK)
        zip_error_set(zip_file_get_error(entry), ZIP_ER_INCONS, 0);
    ok = ok || refuse(archive->scope, zip_file_get_error(entry));
    zip_fclose(entry);
    return ok;
}

static bool read_array(Archive *archive, const zip_stat_t *entry, Tensor *tensor) {
    uint8_t *data = scope_alloc_raw(archive->scope, entry->size, 1);
    return data && inflate_entry(archive, entry->index, data, entry->size) &&
           npy_parse(archive->scope, (FileBytes){.data = data, .size = entry->size}, tensor);
}

// Before anything is inflated, so that a bomb is refused at once.
static bool check_sizes(Archive *archive) {
    double total = 0;
    if (archive->entry_count > MAX_ARRAYS)
        return fail(archive->scope, ERROR_LIMIT, "holds %zu arrays, past the limit of %d",
                    archive->entry_count, MAX_ARRAYS);
    for (size_t i = 0; i < archive->entry_count; i++) {
        zip_stat_t entry;
        total += zip_stat_index(archive->zip, i, 0, &entry) == 0 ? (double)entry.size : 0;
    }
    double limit = (double)archive->scope->context->max_memory;
    if (total > limit)
        return fail(archive->scope, ERROR_LIMIT,
                    "its arrays need %s of memory, but the limit is %s (--max-memory)",
                    bytes_text(total).text, bytes_text(limit).text);
    return total <= (double)archive->file_size * MAX_DEFLATE_RATIO ||
           fail(archive->scope, ERROR_INPUT, "the file is damaged: it claims to hold %s",
                bytes_text(total).text);
}

static bool read_entries(Archive *archive, bool names_only, NamedTensors *tensors) {
    Scope *scope = archive->scope;
    for (size_t i = 0; i < archive->entry_count; i++) {
        zip_stat_t entry;
        if (zip_stat_index(archive->zip, i, ZIP_FL_ENC_RAW, &entry) != 0)
            return refuse(scope, zip_get_error(archive->zip));
        size_t length = strlen(entry.name) - (has_extension(entry.name, ".npy") ? 4 : 0);
        const char *name = text_format(scope, "%.*s", (int)length, entry.name);
        NamedTensor *array = name ? APPEND(scope, tensors->items, tensors->count) : NULL;
        if (!array)
            return false;
        array->name = name;
        if (!names_only && !read_array(archive, &entry, &array->tensor))
            return fail_at(scope, "array '%s'", name);
    }
    return true;
}

static bool read_archive(Scope *scope, FileBytes bytes, bool names_only, NamedTensors *tensors) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_buffer_create(bytes.data, bytes.size, 0, &error);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    bool ok = zip || refuse(scope, &error);
    if (zip) {
        Archive archive = {scope, zip, bytes.size, (size_t)zip_get_num_entries(zip, 0)};
        ok = (names_only || check_sizes(&archive)) && read_entries(&archive, names_only, tensors);
        zip_discard(zip);
    } else {
        zip_source_free(source);
    }
    zip_error_fini(&error);
    return ok;
}

bool npz_read(Scope *scope, const char *path, bool names_only, NamedTensors *tensors) {
    Scope scratch = scope_open(scope->context);
    FileBytes bytes;
    bool ok = data_file_read(&scratch, path, &bytes) &&
              (read_archive(scope, bytes, names_only, tensors) || fail_at(scope, "%s", path));
    scope_close(&scratch);
    return ok;
}
