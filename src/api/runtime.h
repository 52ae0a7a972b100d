// A caller's function as a runtime's adapter.
#ifndef CONVCHECK_API_RUNTIME_H
#define CONVCHECK_API_RUNTIME_H

#include "convcheck.h"
#include "suite/adapter.h"

typedef struct {
    convcheck_runtime *function;
    const convcheck_request *request;
} Runtime;

// Its state is a Runtime.
AdapterFunction runtime_answer;

#endif
