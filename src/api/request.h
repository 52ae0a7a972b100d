// From a request to a case.
#ifndef CONVCHECK_API_REQUEST_H
#define CONVCHECK_API_REQUEST_H

#include "api/settings.h"
#include "convcheck.h"

// Whether the request names a path, and leaves its inputs and outputs to be found there.
bool request_is_path(const convcheck_request *request);

bool request_has_model(const convcheck_request *request);

// The case refers to the request's memory.
bool request_load(Scope *scope, const convcheck_request *request, const Settings *settings,
                  Case *test_case);

// A path or bytes.
const Graph *model_load(Scope *scope, const convcheck_model *model);

#endif
