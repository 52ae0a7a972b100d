#include "report/markup.h"

#include "base/text.h"
#include "report/glyph.h"

#include <stdarg.h>
#include <string.h>

void markup_literal(Markup *markup, const char *text) {
    markup->size += fwrite(text, 1, strlen(text), markup->stream);
}

static const char *entity_for(const char *text) {
    switch (*text) {
    case '&': return "&amp;";
    case '<': return "&lt;";
    case '>': return "&gt;";
    case '"': return "&quot;";
    case '\'': return "&#39;";
    // These two keep a CI runner from finding a command in a report on standard output.
    case '\n': return "&#10;";
    case '#': return text[1] == '#' ? "&#35;" : NULL;
    default: return NULL;
    }
}

static void add_escaped(Markup *markup, const char *text) {
    for (const char *start = text; *text;) {
        if ((size_t)(text - start) >= markup->longest_text) {
            markup_literal(markup, "…");
            return;
        }
        const char *entity = entity_for(text);
        Glyph glyph = glyph_take(&text);
        markup_literal(markup, entity ? entity : glyph.shown);
    }
}

void markup_add(Markup *markup, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    while (*pattern) {
        size_t plain = strcspn(pattern, "%");
        markup->size += fwrite(pattern, 1, plain, markup->stream);
        pattern += plain;
        if (!*pattern)
            break;
        bool is_text = pattern[1] == 's';
        if (is_text)
            add_escaped(markup, va_arg(arguments, const char *));
        else
            markup_literal(markup, snippet_format("%zu", va_arg(arguments, size_t)).text);
        pattern += strlen(is_text ? "%s" : "%zu");
    }
    va_end(arguments);
}
