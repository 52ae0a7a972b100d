// The runtime that the options of GROUP_RUNTIME, or the words after "--", name.
#ifndef CONVCHECK_CLI_RUNTIME_H
#define CONVCHECK_CLI_RUNTIME_H

#include "cli/command.h"
#include "suite/adapter.h"

extern const Option RUNTIME_OPTIONS[];

// Whether the command line says anything about a runtime.
bool runtime_requested(const Invocation *invocation);

// Fails unless it names exactly one.
bool runtime_choose(Scope *scope, const Invocation *invocation, AdapterOptions *options);

#endif
