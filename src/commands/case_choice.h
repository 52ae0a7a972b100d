// The one case that a command such as `run` or `explain` works on.
#ifndef CONVCHECK_COMMANDS_CASE_CHOICE_H
#define CONVCHECK_COMMANDS_CASE_CHOICE_H

#include "diagnose/options.h"
#include "formats/cases/source.h"

// One case of a source.
typedef struct {
    const OpenSource *source;
    size_t index;
} CasePosition;

// Those after it come first. The position must outlast them.
OtherDataSets other_data_sets(const CasePosition *position);

// Loads the case called `name` under `path`. Without a name: the only case, or a lone model's
// first data set; where there are more, the error lists them and points to --case.
bool case_choose(Scope *scope, const char *path, const char *name, const DataOptions *options,
                 Case *chosen);

// The same without loading it.
bool case_find(Scope *scope, const char *path, const char *name, const DataOptions *options,
               CasePosition *position);

// As case_choose, but leaving aside the data that lies in a model's folder.
bool case_choose_without_folder(Scope *scope, const char *path, const char *name,
                                const DataOptions *options, Case *chosen);

#endif
