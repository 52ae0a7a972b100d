// Data sets among the tensor files near a model that follow none of the standard layouts.
#ifndef CONVCHECK_FORMATS_CASES_LOOSE_H
#define CONVCHECK_FORMATS_CASES_LOOSE_H

#include "formats/cases/data_set.h"
#include "formats/cases/nearby.h"
#include "formats/cases/words.h"

// The tensor of a .npy or .pb file, or one array of an .npz.
typedef struct {
    const NearbyFile *file;
    const char *array; // optional: its name in the archive
    const char *place; // the folder or archive that holds it
    Tensor declared;   // of unknown type if the file cannot be read
    Role role;         // without weight if it is neither an input nor an output
    bool unmarked;     // its own name has no word for a side
    bool fits;         // on its side
    bool like_output;  // whatever its role, it may be an output
    int value;         // the input or output that it is, if its name or shape tells; or ABSENT
    bool in_order;     // its number, or its position in an archive, can tell instead
    const char *kin;   // the same for the files that hold the several inputs, or outputs, of a run
    const char *key, *exact_key, *place_key; // see words_key; the last is of `place` alone
} LooseTensor;

typedef enum { FILE_UNUSED, FILE_USED, FILE_OF_ANOTHER_MODEL } FileUse;

typedef struct {
    const Source *source;
    const IndexedModel *model;
    FileUse *uses; // of each of the source's nearby files
    size_t count;
    LooseTensor *items;
    const char *trace; // optional: the path of one that the user gave
} Loose;

// Reads the nearby files' types and shapes, and gives each tensor its role.
bool loose_describe(Scope *scope, const Source *source, const IndexedModel *model, Loose *loose);

// Whether the tensor's shape and kind of number suit one of the graph's inputs, or outputs.
bool loose_fits(const Graph *graph, Side side, const Tensor *tensor);

// Adds a data set for each output, or group of them, whose inputs are plain.
bool loose_add_sets(Scope *scope, Loose *loose, bool inputs_only, DataSets *sets);

static inline FileUse *loose_use(const Loose *loose, const NearbyFile *file) {
    return &loose->uses[file - loose->source->nearby->files];
}

// Names the files that are still unused.
bool loose_name_unused(Scope *scope, const Loose *loose, UnusedFiles *unused);

#endif
