// From a case to its verdict.
#ifndef CONVCHECK_JUDGE_JUDGE_H
#define CONVCHECK_JUDGE_JUDGE_H

#include "diagnose/options.h"
#include "graph/case.h"
#include "judge/result.h"

// numpy's rtol and atol (not in force), and a search of 60 s.
JudgeOptions judge_defaults(void);

// Everything in the result lives in `scope`, none of it in the case. Fails only on a limit, lack
// of memory or cancellation; see result_from_error.
bool judge_case(Scope *scope, const Case *test_case, const JudgeOptions *options,
                CaseResult *result);

// The same, but shows a failure before the search for its cause.
bool judge_case_showing(Scope *scope, const Case *test_case, const JudgeOptions *options,
                        FailureListener on_failure, CaseResult *result);

#endif
