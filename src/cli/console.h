// Standard output, standard error, and the progress line between them.
#ifndef CONVCHECK_CLI_CONSOLE_H
#define CONVCHECK_CLI_CONSOLE_H

#include "report/json_value.h"
#include "report/writer.h"

typedef struct {
    Writer output, errors;
    double next_progress; // when the progress line may next be drawn
    bool progress_shown;
    bool json_printed; // so an error must not add a second document
    int write_error;   // the errno of the first failed write to standard output
} Console;

Console console_open(void);

// For a Context. Shows nothing unless standard error is a terminal, and nothing in the first
// second.
Progress console_progress(Console *console);

// Both take the progress line away first, so ask again after any work.
Writer *console_output(Console *console);
Writer *console_errors(Console *console);

// Prints the document and releases it. NULL counts as lack of memory.
bool console_json(Scope *scope, Console *console, json_t *document);

// Fails if anything could not be written to standard output.
bool console_flush(Scope *scope, Console *console);

#endif
