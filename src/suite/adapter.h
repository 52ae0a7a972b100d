// Running cases through a runtime, by way of its adapter: a program that reads one JSON line for
// each case, writes the outputs and answers with one line (docs/testing.md).
#ifndef CONVCHECK_SUITE_ADAPTER_H
#define CONVCHECK_SUITE_ADAPTER_H

#include "formats/cases/source.h"

typedef enum {
    ANSWER_OUTPUTS,
    ANSWER_REFUSED, // the runtime says that it does not support the model
    ANSWER_ERROR,   // it says that it failed
    ANSWER_CRASH,
    ANSWER_HANG,
    ANSWER_GARBLED, // stray output, or an output file that is missing or unreadable
} AnswerKind;

typedef struct {
    AnswerKind kind;
    const char *message; // what happened, unless there are outputs
    Bindings outputs;    // one for each of the graph's, in order; their shapes may be wrong
} Answer;

// A runtime in this process; otherwise as adapter_run.
typedef bool AdapterFunction(Scope *scope, const void *state, const Case *test_case,
                             const char *model_file, Answer *answer);

typedef struct {
    const char *name;           // for messages
    const char *const *command; // ends with NULL
    double timeout;             // seconds for one case
    // For a shipped adapter: the script that follows the interpreter in the command, and then the
    // files that it imports.
    Strings scripts;
    AdapterFunction *function; // optional: stands in for the command, and has no timeout
    const void *state;
} AdapterOptions;

// For one thread at a time.
typedef struct Adapter Adapter;

// Its processes and temporary files last until the scope closes.
Adapter *adapter_start(Scope *scope, const AdapterOptions *options);

// Hands over `model_file` or, if that is NULL, the case's graph, with the data of its inputs.
// Whatever the runtime does with the case is an answer, and the adapter is restarted as needed.
// Fails if the files cannot be written, the run is cancelled, or the adapter is unusable.
bool adapter_run(Scope *scope, Adapter *adapter, const Case *test_case, const char *model_file,
                 Answer *answer);

// Hands over cases of one graph under one path, so that the runtime can keep the model loaded.
// Stops after an answer without outputs.
bool adapter_run_series(Scope *scope, Adapter *adapter, const Case *cases, size_t count,
                        Answer *answers);

// The runtime's name and version, as a reply last gave them; else "".
const char *adapter_runtime(const Adapter *adapter);

// The next case gets a new process.
void adapter_restart(Adapter *adapter);

// Whether the failure of adapter_run would be that of every case, so that the run should end.
bool adapter_is_unusable(const Adapter *adapter);

// "refused", "error", "crash", "hang" or "garbled".
const char *answer_name(AnswerKind kind);

#endif
