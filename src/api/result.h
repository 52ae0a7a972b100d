// What a call hands back.
#ifndef CONVCHECK_API_RESULT_H
#define CONVCHECK_API_RESULT_H

#include "api/settings.h"
#include "convcheck.h"
#include "report/status.h"

// Its scope holds copies only: a call works in another, which is closed when it returns.
struct convcheck_result {
    Context context;
    Scope scope;
    Status status;
    bool passed;
    const char *verdict, *error, *text, *json, *html, *cause, *node, *module;
    convcheck_mismatch mismatch;
    convcheck_arrays outputs;
};

// Renders the run, and keeps what the accessors give.
bool result_keep_run(convcheck_result *result, const RunResult *run, const Settings *settings);

bool result_keep_outputs(convcheck_result *result, const Graph *graph, const Bindings *outputs);

// Replaces all that the result says with the error in its context.
void result_keep_error(convcheck_result *result);

#endif
