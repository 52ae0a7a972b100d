// A trace on disk, whose tensors are read as they are needed.
#ifndef CONVCHECK_FORMATS_CASES_TRACE_FILE_H
#define CONVCHECK_FORMATS_CASES_TRACE_FILE_H

#include "graph/trace.h"

// An .npz, .npy or .pb file, or a folder with such files at any depth. Errors name the file.
const Trace *trace_open(Scope *scope, const char *path);

// The folder's trace.npz or trace/. Leaves `trace` alone if it has neither.
bool trace_open_beside(Scope *scope, const char *folder, const Trace **trace);

// Whether a file is, or lies in, trace.npz, trace/ or the trace that is `given` (may be NULL).
// `name` is the end of its path that counts.
bool is_a_traces_file(const char *path, const char *name, const char *given);

#endif
