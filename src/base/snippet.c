#include "base/snippet.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

Snippet snippet_of_list(const char *format, va_list arguments) {
    Snippet snippet;
    vsnprintf(snippet.text, sizeof snippet.text, format, arguments);
    return snippet;
}

Snippet snippet_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Snippet snippet = snippet_of_list(format, arguments);
    va_end(arguments);
    return snippet;
}

void snippet_add(Snippet *snippet, const char *format, ...) {
    size_t length = strlen(snippet->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(snippet->text + length, sizeof snippet->text - length, format, arguments);
    va_end(arguments);
}

Snippet ints_text(const int64_t *values, size_t count) {
    enum { ROOM_FOR_ONE_MORE = 32 };
    Snippet snippet = {"["};
    size_t shown = 0;
    for (; shown < count && strlen(snippet.text) < sizeof snippet.text - ROOM_FOR_ONE_MORE; shown++)
        snippet_add(&snippet, "%s%" PRId64, shown ? "," : "", values[shown]);
    snippet_add(&snippet, "%s]", shown < count ? ",..." : "");
    return snippet;
}

Snippet bytes_text(double bytes) {
    static const char *const UNITS[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(UNITS); unit++)
        bytes /= 1024;
    return snippet_format("%.*f %s", unit && bytes < 100 ? 1 : 0, bytes, UNITS[unit]);
}

const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}
