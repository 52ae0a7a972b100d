// Text for a terminal or a CI log. Whatever is written through it stays text: control characters
// (line ends too), invalid UTF-8 and a CI runner's commands come out as escapes.
#ifndef CONVCHECK_REPORT_WRITER_H
#define CONVCHECK_REPORT_WRITER_H

#include "base/scope.h"

#include <stdio.h>

typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_GOOD, STYLE_WARN, STYLE_BAD } Style;

// `Writer writer = {.stream = stream}`. Write errors stay in the stream, for ferror.
typedef struct {
    FILE *stream;
    bool colour;
    bool line_started; // something visible stands on the current line
    bool failed;       // ran out of memory
} Writer;

void writer_add(Writer *writer, const char *format, ...) PRINTF_LIKE(2, 3);
void writer_styled(Writer *writer, Style style, const char *format, ...) PRINTF_LIKE(3, 4);
void writer_end_line(Writer *writer);

// writer_add, then writer_end_line.
void writer_line(Writer *writer, const char *format, ...) PRINTF_LIKE(2, 3);

// Text of several lines, each indented.
void writer_block(Writer *writer, int indent, const char *text);

// Continues a line that is `indent` wide, breaking at spaces and indenting what follows.
void writer_wrapped(Writer *writer, int indent, const char *text);

// The same on a line of its own.
void writer_paragraph(Writer *writer, int indent, const char *text);

// Fails if a line was lost for lack of memory.
bool writer_check(Scope *scope, const Writer *writer);

#endif
