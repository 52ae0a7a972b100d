// Single convs written out in YAML.
#ifndef CONVCHECK_FORMATS_YAML_CASE_FILE_H
#define CONVCHECK_FORMATS_YAML_CASE_FILE_H

#include "formats/cases/source.h"

typedef struct CaseFile CaseFile;

// Fails if the file as a whole is unreadable. A mistake within one case shows when that is loaded.
const CaseFile *case_file_open(Scope *scope, const char *path, Strings *names);

// Leaves the case's path to the caller. Errors name the file and the line.
bool case_file_load(Scope *scope, const CaseFile *file, size_t index, Case *out);

// The text of a case file that holds `subject`, whose graph must be one Conv or ConvTranspose
// with data for each operand. `note` may be NULL.
char *case_file_text(Scope *scope, const Case *test_case, const char *note);

#endif
