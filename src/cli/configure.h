// Applying .convcheck.yaml to a check. What the command line says comes first.
#ifndef CONVCHECK_CLI_CONFIGURE_H
#define CONVCHECK_CLI_CONFIGURE_H

#include "cli/command.h"
#include "commands/check/check.h"

// Reads `path` or, if that is NULL, the working directory's file if there is one.
bool configure_check(Scope *scope, const char *path, Invocation *invocation, CheckTask *task);

#endif
