// XML and HTML in which a user's text stays text.
#ifndef CONVCHECK_REPORT_MARKUP_H
#define CONVCHECK_REPORT_MARKUP_H

#include "base/context.h"

#include <stdio.h>

typedef struct {
    FILE *stream;
    size_t longest_text; // in bytes; a longer one ends in "…"
    size_t size;         // bytes written so far
} Markup;

// The pattern is written as it is, but for %s, which is escaped for an element or a quoted
// attribute, and %zu. It knows no other conversion.
void markup_add(Markup *markup, const char *pattern, ...) PRINTF_LIKE(2, 3);

// Our own markup, as it is.
void markup_literal(Markup *markup, const char *text);

#endif
