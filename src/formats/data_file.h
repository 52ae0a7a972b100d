// What the readers of all formats ask of a file and its path.
#ifndef CONVCHECK_FORMATS_DATA_FILE_H
#define CONVCHECK_FORMATS_DATA_FILE_H

#include "base/file.h"

// As file_read, but refuses an empty file and a Git LFS pointer.
bool data_file_read(Scope *scope, const char *path, FileBytes *bytes);

// In any letter case.
bool has_extension(const char *path, const char *extension);

// What follows the last slash.
const char *path_name(const char *path);

// What comes before the last slash; "." if there is none.
char *path_folder(Scope *scope, const char *path);

// The absolute path, without links. Errors name the path.
char *path_resolve(Scope *scope, const char *path);

// Whether there is an entry of that name, be it a broken link.
bool path_exists(const char *path);

bool path_is_folder(const char *path);

#endif
