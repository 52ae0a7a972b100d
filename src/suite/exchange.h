// One line to an adapter's process, and one line back.
#ifndef CONVCHECK_SUITE_EXCHANGE_H
#define CONVCHECK_SUITE_EXCHANGE_H

#include "suite/process.h"

typedef enum {
    REPLY_NONE,
    REPLY_OK,
    REPLY_UNSUPPORTED,
    REPLY_ERROR,
    REPLY_GARBLED, // meant as a reply, but not of the protocol's form
} Reply;

typedef struct {
    Reply reply;
    Snippet message;    // the reply's, on one line
    Snippet runtime;    // its name and version, if the reply gives them
    bool ended;         // the process is gone
    bool request_read;  // by the process
    Snippet stray;      // the first line of output that is no reply; "" if there is none
    Snippet last_error; // the last line on its standard error
} Exchange;

// Waits for a reply, the end of the process or the timeout. For a process that is `starting`, the
// clock starts once it has read the request. Fails only if the run is cancelled.
bool exchange_lines(Scope *scope, const Process *process, const char *request, double timeout,
                    bool starting, Exchange *exchange);

#endif
