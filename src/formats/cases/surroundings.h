// A folder's models, and which of them its data belongs to.
#ifndef CONVCHECK_FORMATS_CASES_SURROUNDINGS_H
#define CONVCHECK_FORMATS_CASES_SURROUNDINGS_H

#include "formats/cases/nearby.h"

// What the entries of one folder have in common.
typedef struct Surroundings {
    const char *path;
    Folder folder;
    bool has_data;       // in a standard layout
    bool shared_archive; // some .npz is named after no model
    const Nearby *nearby;
    const Entry *claimer; // the model that makes this a case folder, or NULL
} Surroundings;

bool look_around(Scope *scope, const char *path, const Strings *excluded, Surroundings *around);

// The one that the folder's data belongs to, or NULL.
const Entry *main_model(const Folder *folder);

// With the archive of its own name, unless the whole folder is the model's.
Source model_in(const Surroundings *around, const char *file);

#endif
