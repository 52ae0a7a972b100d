// Whole files: read without copying, and written completely or not at all.
#ifndef CONVCHECK_BASE_FILE_H
#define CONVCHECK_BASE_FILE_H

#include "base/scope.h"

#include <stdio.h>

typedef struct {
    const uint8_t *data;
    size_t size;
    bool mapped; // backed by the file, so its pages can be dropped and read again
} FileBytes;

// Regular files only. The bytes last until the scope closes. Errors name the path.
bool file_read(Scope *scope, const char *path, FileBytes *bytes);

typedef struct {
    size_t count;
    const struct Mapping **items;
} MappedFiles;

// Adds those that the scope has mapped so far.
bool files_list_mapped(Scope *scope, MappedFiles *files);

// Fails, naming the file, if one has changed since it was mapped: whatever was computed from it is
// void. The lost pages of a file that shrank raise SIGBUS, which a program must catch.
bool files_unchanged(Scope *scope, const MappedFiles *files);

// Lets the kernel take back the pages of a part of a mapped file.
void file_drop_pages(const void *data, size_t size);

// Whether both paths exist and lead to one file.
bool file_same(const char *a, const char *b);

// Writes go to a temporary file beside `path`, which replaces it on commit. A file that was not
// committed is removed when the scope closes.
typedef struct {
    FILE *stream;
    const char *path;
    char *temporary;
} NewFile;

NewFile *file_create(Scope *scope, const char *path);
bool file_commit(Scope *scope, NewFile *file);

// Creates the folder and its parents. One that holds anything is refused unless `force` is set.
bool folder_prepare(Scope *scope, const char *path, bool force);

char *path_join(Scope *scope, const char *folder, const char *name);

#endif
