// A reproducer's folder: the case, what the runtime made of it, and a script that runs it again.
#ifndef CONVCHECK_SUITE_KEEP_H
#define CONVCHECK_SUITE_KEEP_H

#include "suite/groups.h"

typedef struct {
    const char *folder; // NULL to keep nothing
    const char *script; // the path of reproduce.py
    const AdapterOptions *adapter;
    const char *runtime; // optional: its name and version
} Keep;

// Gives the new folder's path.
const char *keep_reproducer(Scope *scope, const Keep *keep, const char *name, const Shrunk *shrunk);

// The same for a part of a model, with its right outputs and what the runtime made of it.
const char *keep_part(Scope *scope, const Keep *keep, const Case *part, const Observation *seen);

#endif
