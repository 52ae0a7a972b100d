// Shell patterns for paths.
#ifndef CONVCHECK_FORMATS_CASES_PATTERNS_H
#define CONVCHECK_FORMATS_CASES_PATTERNS_H

#include "base/text.h"

// Whether a shell pattern matches the whole path, a folder that leads to it, or its last part.
bool path_matches(const char *pattern, const char *path);

// Whether any of the patterns does. Accepts NULL.
bool path_is_excluded(const Strings *patterns, const char *path);

// The same for the path, or for any folder on the way to it.
bool path_is_within_excluded(const Strings *patterns, const char *path);

// "./models/" and "models" are one path, and "." is "".
char *path_plain(Scope *scope, const char *path);

#endif
