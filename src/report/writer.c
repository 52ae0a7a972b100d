#include "report/writer.h"

#include "report/glyph.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_WIDTH = 100 };

// GitHub obeys "::" after leading space and "##[" anywhere; Azure obeys "##vso[".
static bool starts_runner_command(const Writer *writer, const char *text) {
    if (text[0] == ':')
        return !writer->line_started && (text[1] == ':' || !text[1]);
    return text[0] == '#' && (strncmp(text, "##[", 3) == 0 || strncmp(text, "##vso[", 6) == 0);
}

static void put_escaped(Writer *writer, const char *text) {
    flockfile(writer->stream);
    while (*text) {
        bool command = starts_runner_command(writer, text);
        Glyph glyph = glyph_take(&text);
        if (command)
            fprintf(writer->stream, "\\x%02x", glyph.bytes[0]);
        else
            fputs_unlocked(glyph.shown, writer->stream);
        writer->line_started |= glyph.shown[0] > ' ' && (uint8_t)glyph.shown[0] < 0x80;
    }
    funlockfile(writer->stream);
}

PRINTF_LIKE(2, 0) static void add_list(Writer *writer, const char *format, va_list arguments) {
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0) {
        writer->failed = true;
        return;
    }
    put_escaped(writer, text);
    free(text);
}

void writer_add(Writer *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_list(writer, format, arguments);
    va_end(arguments);
}

void writer_styled(Writer *writer, Style style, const char *format, ...) {
    static const char *const CODES[] = {
        [STYLE_PLAIN] = "0", [STYLE_BOLD] = "1",  [STYLE_DIM] = "2",
        [STYLE_GOOD] = "32", [STYLE_WARN] = "33", [STYLE_BAD] = "1;31"};
    if (writer->colour)
        fprintf(writer->stream, "\033[%sm", CODES[style]);
    va_list arguments;
    va_start(arguments, format);
    add_list(writer, format, arguments);
    va_end(arguments);
    if (writer->colour)
        fputs("\033[0m", writer->stream);
}

void writer_end_line(Writer *writer) {
    fputc('\n', writer->stream);
    writer->line_started = false;
}

void writer_line(Writer *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_list(writer, format, arguments);
    va_end(arguments);
    writer_end_line(writer);
}

void writer_block(Writer *writer, int indent, const char *text) {
    while (*text) {
        int length = (int)strcspn(text, "\n");
        writer_line(writer, "%*s%.*s", length ? indent : 0, "", length, text);
        text += length + (text[length] == '\n');
    }
}

void writer_wrapped(Writer *writer, int indent, const char *text) {
    for (int column = indent; *text; text += strspn(text, " ")) {
        int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > LINE_WIDTH) {
            writer_end_line(writer);
            writer_add(writer, "%*s", indent, "");
            column = indent;
        }
        writer_add(writer, "%s%.*s", column > indent ? " " : "", length, text);
        column += length + (column > indent);
        text += length;
    }
    writer_end_line(writer);
}

void writer_paragraph(Writer *writer, int indent, const char *text) {
    writer_add(writer, "%*s", indent, "");
    writer_wrapped(writer, indent, text);
}

bool writer_check(Scope *scope, const Writer *writer) {
    return !writer->failed || fail(scope, ERROR_LIMIT, "out of memory");
}
