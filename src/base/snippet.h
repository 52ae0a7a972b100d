// Short strings that need no allocation.
#ifndef CONVCHECK_BASE_SNIPPET_H
#define CONVCHECK_BASE_SNIPPET_H

#include "base/context.h"

#include <stdarg.h>

// A short string returned by value, for use as an argument: printf("%s", ints_text(...).text).
typedef struct {
    char text[384];
} Snippet;

Snippet snippet_format(const char *format, ...) PRINTF_LIKE(1, 2);
Snippet snippet_of_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
void snippet_add(Snippet *snippet, const char *format, ...) PRINTF_LIKE(2, 3);

// "[1,2,3]", ending in "...]" when too long.
Snippet ints_text(const int64_t *values, size_t count);

// "1.5 GiB"
Snippet bytes_text(double bytes);

// "s" unless count is 1.
const char *plural(int64_t count);

#endif
