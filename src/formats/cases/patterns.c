#include "formats/cases/patterns.h"

#include "formats/data_file.h"

#include <fnmatch.h>
#include <string.h>

static const char *without_dot_slash(const char *path) {
    while (path[0] == '.' && path[1] == '/')
        path += 2;
    return path;
}

bool path_matches(const char *pattern, const char *path) {
    Snippet folder = snippet_format("%s", without_dot_slash(pattern));
    size_t length = strlen(folder.text);
    bool trim = length > 1 && text_ends_with(pattern, "/") && length + 1 < sizeof folder.text;
    if (trim)
        folder.text[length - 1] = '\0';
    pattern = trim ? folder.text : without_dot_slash(pattern);
    return fnmatch(pattern, without_dot_slash(path), FNM_LEADING_DIR) == 0 ||
           fnmatch(pattern, path_name(path), 0) == 0;
}

bool path_is_excluded(const Strings *patterns, const char *path) {
    for (size_t i = 0; patterns && i < patterns->count; i++)
        if (path_matches(patterns->items[i], path))
            return true;
    return false;
}

bool path_is_within_excluded(const Strings *patterns, const char *path) {
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));)
        if (path_is_excluded(patterns, snippet_format("%.*s", (int)(slash - path), path).text))
            return true;
    return path_is_excluded(patterns, path);
}

char *path_plain(Scope *scope, const char *path) {
    path = without_dot_slash(path);
    size_t length = strlen(path);
    length -= length > 1 && path[length - 1] == '/';
    return text_format(scope, "%.*s", text_equal(path, ".") ? 0 : (int)length, path);
}
