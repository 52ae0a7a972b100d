// A model's values as a trace. They are computed as they are asked for, and only the latest kept.
#ifndef CONVCHECK_DIAGNOSE_TRACE_MODEL_TRACE_H
#define CONVCHECK_DIAGNOSE_TRACE_MODEL_TRACE_H

#include "diagnose/trace/usage.h"
#include "graph/survey.h"
#include "graph/trace.h"

// Has each value that depends on the inputs; a sequence loads without data. The arguments must
// outlast it. A case that it is held against must list its own inputs in the same order.
const Trace *trace_of_model(Scope *scope, const Graph *graph, const Survey *survey,
                            const Bindings *inputs);

const Bindings *model_trace_inputs(const Trace *trace);

// The value's place in such a trace, or ABSENT.
int model_trace_item(const Trace *trace, int value);

// As graph_evaluate on its model. That sketches the items on the way, which saves a pass over them.
bool model_trace_evaluate(Scope *scope, const Trace *trace, Bindings *wanted);

// Of that evaluation.
const Usage *model_trace_usage(const Trace *trace);

#endif
