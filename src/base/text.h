// Building strings.
#ifndef CONVCHECK_BASE_TEXT_H
#define CONVCHECK_BASE_TEXT_H

#include "base/scope.h"
#include "base/snippet.h"
#include <stdarg.h>
#include <string.h>

char *text_format(Scope *scope, const char *format, ...) PRINTF_LIKE(2, 3);
char *text_copy(Scope *scope, const char *string);

// Most names that are compared differ at once, which saves the call.
static inline bool text_equal(const char *a, const char *b) {
    return *a == *b && strcmp(a, b) == 0;
}

bool text_ends_with(const char *string, const char *suffix);

typedef struct {
    size_t count;
    const char **items;
} Strings;

// The first fails on NULL, so that it can take a string that could not be made.
bool strings_add(Scope *scope, Strings *strings, const char *string);
bool strings_add_copy(Scope *scope, Strings *strings, const char *string);

// A growing string: `Text text = {.scope = scope}`. A failure sticks until text_finish.
typedef struct {
    Scope *scope;
    char *data;
    size_t length, capacity;
    bool failed;
} Text;

void text_add(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);

// Adds a space first, unless the text is still empty.
void text_sentence(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);

// Adds the words with `separator` between them.
void text_join(Text *text, const char *const *words, size_t count, const char *separator);

// Adds `separator` unless the text is still empty.
void text_separate(Text *text, const char *separator);

// The string ("" if nothing was added), or NULL if any step failed.
char *text_finish(Text *text);

#endif
