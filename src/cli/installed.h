// The files that come with the program.
#ifndef CONVCHECK_CLI_INSTALLED_H
#define CONVCHECK_CLI_INSTALLED_H

#include "base/scope.h"

// The absolute path of "adapters", "testcases" or a file in one, found from where the program
// itself lies: under any install prefix, or in the build tree.
char *installed_path(Scope *scope, const char *name);

#endif
