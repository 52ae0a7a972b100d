// Which of a framework's modules a node lies in.
#ifndef CONVCHECK_API_ORIGINS_H
#define CONVCHECK_API_ORIGINS_H

#include "convcheck.h"
#include "graph/case.h"
#include "judge/result.h"

// Fills in the modules of each divergence. There is an origin for each item of the case's trace.
bool origins_name_modules(Scope *scope, const Case *test_case, const convcheck_origin *origins,
                          TraceResult *result);

// For nodes that no trace has placed, by weights called MODULE.NAME. Each warning and error then
// names its module. `first` becomes that of the first cause or invalid node, or NULL.
bool weights_name_modules(Scope *scope, const Graph *graph, const char *const *modules,
                          CaseResult *result, const char **first);

#endif
