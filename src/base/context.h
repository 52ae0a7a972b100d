// What one thread of work may use, and what went wrong in it.
#ifndef CONVCHECK_BASE_CONTEXT_H
#define CONVCHECK_BASE_CONTEXT_H

#include "base/integer.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef enum {
    ERROR_NONE,
    ERROR_INPUT,       // a file is unreadable, or its data does not fit
    ERROR_LIMIT,       // past a stated limit, or out of memory
    ERROR_INVALID,     // a node breaks the specification
    ERROR_UNSUPPORTED, // legal ONNX that we cannot evaluate
    ERROR_CANCELLED,
} ErrorKind;

enum { ERROR_MESSAGE_SIZE = 2048 };

typedef struct {
    ErrorKind kind;
    char message[ERROR_MESSAGE_SIZE];
} Error;

typedef struct Pool Pool;

typedef struct {
    void (*show)(void *display, const char *activity, size_t done, size_t total);
    void *display;
} Progress;

// Never shared between threads: work that runs beside other work gets a context of its own.
typedef struct {
    size_t max_memory;   // bytes held at once
    double max_work;     // multiply-adds in one evaluation of a graph
    bool plain;          // convolve with the definition instead of the fast path
    bool estimating;     // every product is only an estimate, as conv/compute.h has them
    bool copy_files;     // never map one: where nobody catches SIGBUS, it may not shrink
    Pool *pool;          // NULL: the calling thread does everything
    Progress progress;   // optional
    atomic_bool *cancel; // optional; set by a signal handler or another thread
    // Optional, for a trial under lower limits than the user's. It is set once a limit is met, even
    // by work that can do without, since the result might then differ; and it cancels the trial.
    atomic_bool *gave_up;
    size_t used_memory;
    Error error;
} Context;

// One thread, the default work limit, and half the memory of the machine or its cgroup.
Context context_default(void);

// The parent's limits and flags, for another thread: no pool, progress or error.
Context context_for_worker(const Context *parent);

// Ends the context's trial, if it is in one.
void context_give_up(const Context *context);

// Seconds on a monotonic clock.
double clock_seconds(void);

#endif
