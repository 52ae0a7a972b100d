// No command writes over a file that it reads.
#ifndef CONVCHECK_COMMANDS_OVERWRITE_H
#define CONVCHECK_COMMANDS_OVERWRITE_H

#include "formats/cases/source.h"

// Whether one of the words, each FILE or NAME=FILE, leads to that file.
bool words_name_file(const Strings *words, const char *path);

// Each fails if `target` is the input, or one of the options' files.
bool spare_file(Scope *scope, const char *target, const char *input);
bool spare_data(Scope *scope, const char *target, const DataOptions *data);

#endif
