// The one case that a command such as `run` or `explain` works on.
#ifndef CONVCHECK_COMMANDS_CASE_CHOICE_H
#define CONVCHECK_COMMANDS_CASE_CHOICE_H

#include "formats/cases/source.h"

// Loads the case called `name` under `path`. Without a name: the only case, or a lone model's
// first data set; where there are more, the error lists them and points to --case.
bool case_choose(Scope *scope, const char *path, const char *name, const DataOptions *options,
                 Case *chosen);

// The same, but leaving aside the data that lies in a model's folder.
bool case_choose_without_folder(Scope *scope, const char *path, const char *name,
                                const DataOptions *options, Case *chosen);

#endif
