// The tensor files near a folder's models, whatever they are called. Finding them reads no file.
#ifndef CONVCHECK_FORMATS_CASES_NEARBY_H
#define CONVCHECK_FORMATS_CASES_NEARBY_H

#include "formats/cases/folder.h"

// Folders below the model's that are looked into: enough for test_data/case_1/.
enum { NEARBY_DEPTH = 2 };

typedef struct {
    const char *path;
    const char *name;  // from the models' folder on
    const char *owner; // optional: among several models, the one whose name is in this one's
    size_t position;   // among its folder's tensor files
    bool standard;     // input_N, output_N, inputs.npz or outputs.npz, beside the models
} NearbyFile;

typedef struct Nearby {
    Strings models; // paths
    size_t count;
    NearbyFile *files; // in the order of their names and numbers
} Nearby;

// Leaves out test_data_set_* beside the models, and folders with models of their own. `nearby`
// becomes NULL if there are no models, or no files but standard ones.
bool nearby_gather(Scope *scope, const Folder *folder, const Strings *excluded,
                   const Nearby **nearby);

// conv_N_input.pb and the like, which `run --every-conv` writes, are passed over.
bool is_a_convs_tensor(const char *name);

// Whether some file is named after the model. Accepts NULL.
bool nearby_has_files_of(const Nearby *nearby, const char *model);

#endif
