// From the command line to an Invocation.
#ifndef CONVCHECK_CLI_ARGUMENTS_H
#define CONVCHECK_CLI_ARGUMENTS_H

#include "cli/command.h"

// `invocation->command` is already set, and argv[0] is not looked at.
bool arguments_parse(Scope *scope, int argc, char **argv, Invocation *invocation);

#endif
