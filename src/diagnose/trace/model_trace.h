// A model's values as a trace. They are computed as they are asked for, and only the latest kept.
#ifndef CONVCHECK_DIAGNOSE_TRACE_MODEL_TRACE_H
#define CONVCHECK_DIAGNOSE_TRACE_MODEL_TRACE_H

#include "graph/survey.h"
#include "graph/trace.h"

// Has each value that depends on the inputs. The arguments must outlast it.
const Trace *trace_of_model(Scope *scope, const Graph *graph, const Survey *survey,
                            const Bindings *inputs);

#endif
