#include "base/file.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Below this, mapping and unmapping cost more than a copy.
enum { MAPPED_FROM = 256 << 10 };

typedef struct Mapping {
    FileBytes bytes;
    struct stat status; // when it was mapped
    char path[];
} Mapping;

static void unmap(void *resource) {
    const Mapping *mapping = resource;
    munmap((void *)mapping->bytes.data, mapping->bytes.size);
}

static bool map_whole(Scope *scope, const char *path, int file, const struct stat *status,
                      FileBytes *bytes) {
    size_t path_size = strlen(path) + 1;
    Mapping *mapping = scope_alloc(scope, 1, sizeof *mapping + path_size);
    if (!mapping)
        return false;
    bytes->data = mmap(NULL, bytes->size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes->data == MAP_FAILED)
        return fail_with_errno(scope, path);
    bytes->mapped = true;
    mapping->bytes = *bytes;
    mapping->status = *status;
    memcpy(mapping->path, path, path_size);
    return scope_defer(scope, unmap, mapping);
}

static bool refuse_changed(Scope *scope, const char *path) {
    return fail(scope, ERROR_INPUT, "%s: the file changed while it was being read", path);
}

static bool copy_whole(Scope *scope, const char *path, int file, FileBytes *bytes) {
    uint8_t *data = scope_alloc_raw(scope, bytes->size, 1);
    if (!data)
        return false;
    for (size_t done = 0; done < bytes->size;) {
        ssize_t size = read(file, data + done, bytes->size - done);
        if (size <= 0)
            return size ? fail_with_errno(scope, path) : refuse_changed(scope, path);
        done += (size_t)size;
    }
    bytes->data = data;
    return true;
}

static bool read_open_file(Scope *scope, const char *path, int file, FileBytes *bytes) {
    struct stat status;
    if (fstat(file, &status) != 0)
        return fail_with_errno(scope, path);
    if (!S_ISREG(status.st_mode))
        return fail(scope, ERROR_INPUT, "%s: is %s", path,
                    S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
    *bytes = (FileBytes){.size = (size_t)status.st_size};
    return bytes->size >= MAPPED_FROM && !scope->context->copy_files
               ? map_whole(scope, path, file, &status, bytes)
               : copy_whole(scope, path, file, bytes);
}

typedef struct {
    Scope *scope;
    MappedFiles *files;
} Lister;

static bool list_mapping(void *state, const void *mapping) {
    const Lister *lister = state;
    const Mapping **added =
        scope_append(lister->scope, &lister->files->items, &lister->files->count, sizeof(void *));
    if (added)
        *added = mapping;
    return added != NULL;
}

bool files_list_mapped(Scope *scope, MappedFiles *files) {
    return scope_each_deferred(scope, unmap, list_mapping, &(Lister){scope, files});
}

static bool is_unchanged(Scope *scope, const Mapping *mapping) {
    const struct stat *then = &mapping->status;
    struct stat now;
    return (stat(mapping->path, &now) == 0 && now.st_ino == then->st_ino &&
            now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
            now.st_mtim.tv_nsec == then->st_mtim.tv_nsec) ||
           refuse_changed(scope, mapping->path);
}

bool files_unchanged(Scope *scope, const MappedFiles *files) {
    for (size_t i = 0; i < files->count; i++)
        if (!is_unchanged(scope, files->items[i]))
            return false;
    return true;
}

bool file_read(Scope *scope, const char *path, FileBytes *bytes) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a FIFO must not block us
    if (file < 0)
        return fail_with_errno(scope, path);
    bool ok = read_open_file(scope, path, file, bytes);
    close(file);
    return ok;
}

void file_drop_pages(const void *data, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), before = -(uintptr_t)data % page;
    if (size >= MAPPED_FROM)
        madvise((char *)data + before, (size - before) / page * page, MADV_DONTNEED);
}

bool file_same(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static void discard(void *resource) {
    NewFile *file = resource;
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
}

NewFile *file_create(Scope *scope, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(scope, ERROR_INPUT, "%s: exists and is not a regular file", path);
        return NULL;
    }
    NewFile *file = scope_alloc(scope, 1, sizeof *file);
    char *temporary = text_format(scope, "%s.%ld.partial", path, (long)getpid());
    if (!file || !temporary || !(file->path = text_copy(scope, path)))
        return NULL;
    file->stream = fopen(temporary, "wbxe");
    if (!file->stream) {
        error_from_errno(scope, path);
        return NULL;
    }
    file->temporary = temporary;
    return scope_defer(scope, discard, file) ? file : NULL;
}

bool file_commit(Scope *scope, NewFile *file) {
    if (scope->context->cancel && atomic_load(scope->context->cancel))
        return fail(scope, ERROR_CANCELLED, "interrupted");
    bool written = !ferror(file->stream);
    written &= fclose(file->stream) == 0;
    file->stream = NULL;
    if (!written || rename(file->temporary, file->path) != 0)
        return fail_with_errno(scope, file->path);
    file->temporary = NULL;
    return true;
}

static bool make_folders(Scope *scope, const char *path) {
    char *partial = text_format(scope, "%s/", path);
    if (!partial)
        return false;
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, 0777) != 0 && errno != EEXIST)
            return fail_with_errno(scope, partial);
        *slash = '/';
    }
    scope_free(partial);
    return true;
}

bool folder_prepare(Scope *scope, const char *path, bool force) {
    if (!make_folders(scope, path))
        return false;
    DIR *folder = opendir(path);
    if (!folder)
        return fail_with_errno(scope, path);
    bool empty = true;
    for (const struct dirent *entry; empty && (entry = readdir(folder));)
        empty = text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..");
    closedir(folder);
    return empty || force ||
           fail(scope, ERROR_INPUT, "%s: the folder is not empty; --force writes into it anyway",
                path);
}

char *path_join(Scope *scope, const char *folder, const char *name) {
    bool joined = !*folder || text_ends_with(folder, "/");
    return text_format(scope, "%s%s%s", folder, joined ? "" : "/", name);
}
