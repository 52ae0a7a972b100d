// Showing a user's bytes as text: every report format goes through this.
#ifndef CONVCHECK_REPORT_GLYPH_H
#define CONVCHECK_REPORT_GLYPH_H

#include "base/scope.h"

typedef enum {
    GLYPH_PLAIN,
    GLYPH_CONTROL, // moves the cursor, reorders the line, or is no legal character in XML
    GLYPH_INVALID, // one byte that is not UTF-8
} GlyphKind;

typedef struct {
    GlyphKind kind;
    const char *bytes;
    int length;
    char shown[8]; // the character itself, or an escape such as \x1b or \u202e
} Glyph;

// Takes one character off a string that is not empty.
Glyph glyph_take(const char **text);

// One word of a shell command, quoted where it has to be. Holds only plain characters.
char *shell_word(Scope *scope, const char *word);

#endif
