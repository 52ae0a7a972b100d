// Where in a model a runtime goes wrong.
#ifndef CONVCHECK_COMMANDS_TEST_LOCALISE_H
#define CONVCHECK_COMMANDS_TEST_LOCALISE_H

#include "suite/keep.h"

// As tester_run_case. Wrong values are then located by the runtime's inner tensors or, if asking
// for those makes the fault vanish, by bisection. The smallest part that fails is the reproducer.
bool run_and_localise(Scope *scope, Tester *tester, const Keep *keep, const Case *test_case,
                      const char *model_file, Observation *seen);

#endif
