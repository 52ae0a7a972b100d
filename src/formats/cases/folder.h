// What a folder holds, sorted into the kinds that we care about.
#ifndef CONVCHECK_FORMATS_CASES_FOLDER_H
#define CONVCHECK_FORMATS_CASES_FOLDER_H

#include "formats/cases/source.h"

// Among several models, the one that a folder's data belongs to.
#define MAIN_MODEL "model.onnx"

typedef enum {
    ENTRY_MODEL,       // *.onnx
    ENTRY_CASE_FILE,   // *.cases.yaml
    ENTRY_DATA_SET,    // test_data_set_*/
    ENTRY_FOLDER,      // any other
    ENTRY_INPUTS,      // input_N.pb, input_N.npy, inputs.npz
    ENTRY_OUTPUTS,     // likewise
    ENTRY_ARCHIVE,     // any other *.npz
    ENTRY_MISNAMED,    // a tensor file that starts with "output", but has no number
    ENTRY_TENSOR,      // any other *.npy or *.pb
    ENTRY_BROKEN_LINK, // whose name suggests none of these
    ENTRY_KIND_COUNT,
} EntryKind;

typedef struct {
    EntryKind kind;
    const char *name, *path;
} Entry;

static inline bool entry_holds_tensors(const Entry *entry) {
    return entry->kind >= ENTRY_INPUTS && entry->kind <= ENTRY_TENSOR;
}

// Without names that start with a dot, and other files.
typedef struct Folder {
    size_t count;
    Entry *entries;
    size_t counts[ENTRY_KIND_COUNT];
} Folder;

// Sorted bytewise, but data sets and tensor files by their numbers. Errors name the path.
bool folder_list(Scope *scope, const char *path, Folder *folder);

// The first entry of that kind, with that name unless it is NULL; NULL if there is none.
const Entry *folder_find(const Folder *folder, EntryKind kind, const char *name);

bool is_data_set_name(const char *name);

// Whether the folder itself is a data set.
static inline bool folder_has_tensors(const Folder *folder) {
    return folder->counts[ENTRY_INPUTS] || folder->counts[ENTRY_OUTPUTS];
}

// NAME.npz for NAME.onnx, or NULL.
const Entry *folder_archive_of(const Folder *folder, const char *model);

// Among several models, the one that the archive is named after, or NULL.
const Entry *folder_owner_of(const Folder *folder, const Entry *archive);

#endif
