// What a case's result must say about data that was not there, or was not used.
#ifndef CONVCHECK_COMMANDS_CHECK_OMISSIONS_H
#define CONVCHECK_COMMANDS_CHECK_OMISSIONS_H

#include "commands/check/check.h"

// Names what was not used. A valid case becomes unchecked if outputs are required, or seem to
// exist.
bool record_omissions(Scope *scope, const CaseOptions *options, const Case *test_case,
                      const UnusedFiles *unused, CaseResult *result);

#endif
