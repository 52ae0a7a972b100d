#include "base/text.h"

#include <stdio.h>
#include <string.h>

static bool reserve(Text *text, size_t capacity) {
    char *larger = scope_alloc_raw(text->scope, capacity, 1);
    if (!larger)
        return false;
    if (text->data)
        memcpy(larger, text->data, text->length);
    scope_free(text->data);
    text->data = larger;
    text->capacity = capacity;
    return true;
}

PRINTF_LIKE(2, 0) static void add_list(Text *text, const char *format, va_list arguments) {
    if (text->failed)
        return;
    va_list again;
    va_copy(again, arguments);
    size_t room = text->capacity - text->length;
    int length = vsnprintf(text->data ? text->data + text->length : NULL, room, format, arguments);
    if (length < 0) {
        error_set(text->scope, ERROR_LIMIT, "a text is too long");
        text->failed = true;
    } else if ((size_t)length >= room) {
        text->failed = !reserve(text, 2 * text->length + (size_t)length + 1);
        if (!text->failed)
            vsnprintf(text->data + text->length, (size_t)length + 1, format, again);
    }
    va_end(again);
    if (!text->failed)
        text->length += (size_t)length;
}

void text_add(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_list(text, format, arguments);
    va_end(arguments);
}

void text_separate(Text *text, const char *separator) {
    if (text->length)
        text_add(text, "%s", separator);
}

void text_sentence(Text *text, const char *format, ...) {
    text_separate(text, " ");
    va_list arguments;
    va_start(arguments, format);
    add_list(text, format, arguments);
    va_end(arguments);
}

void text_join(Text *text, const char *const *words, size_t count, const char *separator) {
    for (size_t i = 0; i < count; i++)
        text_add(text, "%s%s", i ? separator : "", words[i]);
}

char *text_finish(Text *text) {
    if (text->failed)
        return NULL;
    return text->data ? text->data : text_copy(text->scope, "");
}

char *text_format(Scope *scope, const char *format, ...) {
    Text text = {.scope = scope};
    va_list arguments;
    va_start(arguments, format);
    add_list(&text, format, arguments);
    va_end(arguments);
    return text_finish(&text);
}

char *text_copy(Scope *scope, const char *string) {
    return scope_copy(scope, string, strlen(string) + 1, 1);
}

bool text_ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string), suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(string + length - suffix_length, suffix);
}

bool strings_add(Scope *scope, Strings *strings, const char *string) {
    return string && PUSH(scope, strings->items, strings->count, string);
}

bool strings_add_copy(Scope *scope, Strings *strings, const char *string) {
    return strings_add(scope, strings, text_copy(scope, string));
}
