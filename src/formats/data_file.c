#include "formats/data_file.h"

#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

bool data_file_read(Scope *scope, const char *path, FileBytes *bytes) {
    static const char POINTER[] = "version https://git-lfs";
    if (!file_read(scope, path, bytes))
        return false;
    if (!bytes->size)
        return fail(scope, ERROR_INPUT, "%s: the file is empty", path);
    if (bytes->size >= sizeof POINTER && memcmp(bytes->data, POINTER, sizeof POINTER - 1) == 0)
        return fail(scope, ERROR_INPUT,
                    "%s: this is a Git LFS pointer, not the file itself; `git lfs pull` fetches it",
                    path);
    return true;
}

bool has_extension(const char *path, const char *extension) {
    size_t length = strlen(path), tail = strlen(extension);
    return length >= tail && strcasecmp(path + length - tail, extension) == 0;
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(Scope *scope, const char *path) {
    int length = (int)(path_name(path) - path);
    if (!length)
        return text_copy(scope, ".");
    return text_format(scope, "%.*s", length > 1 ? length - 1 : 1, path);
}

char *path_resolve(Scope *scope, const char *path) {
    char resolved[PATH_MAX];
    if (realpath(path, resolved))
        return text_copy(scope, resolved);
    error_from_errno(scope, path);
    return NULL;
}

bool path_exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}
