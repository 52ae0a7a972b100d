// A stream that writes into memory.
#ifndef CONVCHECK_REPORT_CAPTURE_H
#define CONVCHECK_REPORT_CAPTURE_H

#include "base/scope.h"

#include <stdio.h>

typedef struct {
    FILE *stream;
    char *text;
    size_t size;
} Capture;

// The stream and its text last until the scope closes.
Capture *capture_start(Scope *scope);

// Closes the stream and gives all that was written.
char *capture_finish(Scope *scope, Capture *capture);

#endif
