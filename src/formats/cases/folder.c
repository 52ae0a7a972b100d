#include "formats/cases/folder.h"

#include "formats/data_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static bool starts_with(const char *name, const char *prefix) {
    return strncasecmp(name, prefix, strlen(prefix)) == 0;
}

// For "input": input_3.pb, input_3.npy or inputs.npz.
static bool names_tensors(const char *name, const char *role) {
    if (!starts_with(name, role))
        return false;
    const char *rest = name + strlen(role);
    size_t digits = *rest == '_' ? strspn(rest + 1, "0123456789") : 0;
    if (!digits)
        return strcasecmp(rest, "s.npz") == 0;
    return strcasecmp(rest + 1 + digits, ".pb") == 0 || strcasecmp(rest + 1 + digits, ".npy") == 0;
}

// ENTRY_KIND_COUNT for a file of no interest.
static EntryKind file_kind(const char *name) {
    if (has_extension(name, ".onnx"))
        return ENTRY_MODEL;
    if (has_extension(name, ".cases.yaml") || has_extension(name, ".cases.yml"))
        return ENTRY_CASE_FILE;
    if (names_tensors(name, "input"))
        return ENTRY_INPUTS;
    if (names_tensors(name, "output"))
        return ENTRY_OUTPUTS;
    if (has_extension(name, ".npz"))
        return ENTRY_ARCHIVE;
    if (has_extension(name, ".pb") || has_extension(name, ".npy"))
        return starts_with(name, "output") ? ENTRY_MISNAMED : ENTRY_TENSOR;
    return ENTRY_KIND_COUNT;
}

bool is_data_set_name(const char *name) {
    return starts_with(name, "test_data_set_");
}

// A broken link keeps the kind that its name suggests, so that reading it reports the cause.
static EntryKind entry_kind(DIR *folder, const struct dirent *entry) {
    bool is_folder = entry->d_type == DT_DIR, broken = false;
    if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) {
        struct stat status;
        broken = fstatat(dirfd(folder), entry->d_name, &status, 0) != 0;
        is_folder = !broken && S_ISDIR(status.st_mode);
    }
    if ((is_folder || broken) && is_data_set_name(entry->d_name))
        return ENTRY_DATA_SET;
    EntryKind kind = is_folder ? ENTRY_FOLDER : file_kind(entry->d_name);
    return broken && kind == ENTRY_KIND_COUNT ? ENTRY_BROKEN_LINK : kind;
}

static bool is_numbered(const Entry *entry) {
    return entry->kind == ENTRY_DATA_SET || entry->kind == ENTRY_INPUTS ||
           entry->kind == ENTRY_OUTPUTS;
}

static int compare_entries(const void *first, const void *second) {
    const Entry *a = first, *b = second;
    if (is_numbered(a) != is_numbered(b))
        return is_numbered(a) ? -1 : 1;
    return (is_numbered(a) ? strverscmp : strcmp)(a->name, b->name);
}

static bool read_entries(Scope *scope, const char *path, DIR *stream, Folder *folder) {
    for (const struct dirent *found; (found = readdir(stream));) {
        EntryKind kind = *found->d_name == '.' ? ENTRY_KIND_COUNT : entry_kind(stream, found);
        if (kind == ENTRY_KIND_COUNT)
            continue;
        const char *joined = path_join(scope, path, found->d_name);
        if (!joined ||
            !PUSH(scope, folder->entries, folder->count, (Entry){kind, path_name(joined), joined}))
            return false;
        folder->counts[kind]++;
    }
    return true;
}

bool folder_list(Scope *scope, const char *path, Folder *folder) {
    *folder = (Folder){0};
    DIR *stream = opendir(path);
    if (!stream)
        return fail_with_errno(scope, path);
    bool ok = read_entries(scope, path, stream, folder);
    closedir(stream);
    if (ok && folder->count)
        qsort(folder->entries, folder->count, sizeof *folder->entries, compare_entries);
    return ok;
}

const Entry *folder_find(const Folder *folder, EntryKind kind, const char *name) {
    if (name && folder->counts[kind]) {
        const Entry *found = bsearch(&(Entry){.kind = kind, .name = name}, folder->entries,
                                     folder->count, sizeof *folder->entries, compare_entries);
        return found && found->kind == kind ? found : NULL;
    }
    for (size_t i = 0; folder->counts[kind] && i < folder->count; i++)
        if (folder->entries[i].kind == kind)
            return &folder->entries[i];
    return NULL;
}

static const Entry *namesake(const Folder *folder, const char *name, EntryKind kind,
                             const char *extension) {
    const char *dot = strrchr(name, '.');
    return dot ? folder_find(folder, kind,
                             snippet_format("%.*s%s", (int)(dot - name), name, extension).text)
               : NULL;
}

const Entry *folder_archive_of(const Folder *folder, const char *model) {
    return namesake(folder, path_name(model), ENTRY_ARCHIVE, ".npz");
}

const Entry *folder_owner_of(const Folder *folder, const Entry *archive) {
    return folder->counts[ENTRY_MODEL] > 1 ? namesake(folder, archive->name, ENTRY_MODEL, ".onnx")
                                           : NULL;
}
