// The stored tensors of one case of a model.
#ifndef CONVCHECK_FORMATS_CASES_DATA_SET_H
#define CONVCHECK_FORMATS_CASES_DATA_SET_H

#include "formats/cases/matching.h"
#include "formats/cases/source.h"

typedef enum {
    DATA_IN_OPTIONS, // which may give none
    DATA_IN_FOLDER,  // input_N and output_N files, or inputs.npz and outputs.npz
    DATA_IN_ARCHIVE, // one .npz with both
    DATA_IN_PIECES,  // files of any name
} DataKind;

typedef struct {
    Side side;
    const char *file, *array; // the latter for an archive
    int value;                // or ABSENT, if the order decides
} Piece;

typedef struct {
    DataKind kind;
    const char *name, *path;
    size_t piece_count;
    Piece *pieces;
} DataSet;

typedef struct {
    size_t count;
    DataSet *items;
    UnusedFiles unused;
} DataSets;

// At least one.
bool data_sets_find(Scope *scope, const Source *source, const IndexedModel *model,
                    const DataOptions *options, DataSets *sets);

// Fills in the case's inputs and stored tensors.
bool data_set_load(Scope *scope, const DataSet *set, const IndexedModel *model,
                   const DataOptions *options, Case *out);

#endif
