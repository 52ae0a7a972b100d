// Folders that last as long as a scope.
#ifndef CONVCHECK_SUITE_TEMPORARY_H
#define CONVCHECK_SUITE_TEMPORARY_H

#include "base/scope.h"

// The absolute path of a new private folder in $TMPDIR. It is removed, with its contents, when the
// scope closes.
const char *folder_temporary(Scope *scope);

// Removes what it holds, following no link.
void folder_empty(const char *path);

#endif
