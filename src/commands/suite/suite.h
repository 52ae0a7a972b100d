// The `suite` command: writes the conformance suite as case folders.
#ifndef CONVCHECK_COMMANDS_SUITE_SUITE_H
#define CONVCHECK_COMMANDS_SUITE_SUITE_H

#include "suite/generate.h"

bool task_suite(Scope *scope, const SuiteOptions *options, const char *folder, bool force,
                Suite *written);

#endif
