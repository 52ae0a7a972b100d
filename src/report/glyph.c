#include "report/glyph.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

// The length of the UTF-8 sequence at `bytes`, or 0 if there is none.
static int decode(const uint8_t *bytes, uint32_t *code) {
    static const uint32_t SMALLEST[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    if (*code < 0xc0 || *code > 0xf4)
        return 0;
    int length = 2 + (*code >= 0xe0) + (*code >= 0xf0);
    *code &= 0x7FU >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3FU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < SMALLEST[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_control(uint32_t code) {
    static const uint32_t RANGES[][2] = {
        {0x00, 0x1f},     {0x7f, 0x9f},     // terminal controls
        {0x061c, 0x061c}, {0x200e, 0x200f}, // direction marks
        {0x2028, 0x202e}, {0x2066, 0x2069}, // line separators, embeddings and isolates
        {0xfffe, 0xffff},                   // not characters
    };
    for (size_t i = 0; i < COUNT_OF(RANGES) && code >= RANGES[i][0]; i++)
        if (code <= RANGES[i][1])
            return true;
    return false;
}

Glyph glyph_take(const char **text) {
    uint32_t code = 0;
    Glyph glyph = {.bytes = *text, .length = decode((const uint8_t *)*text, &code)};
    if (!glyph.length) {
        glyph.kind = GLYPH_INVALID;
        glyph.length = 1;
        snprintf(glyph.shown, sizeof glyph.shown, "\\x%02x", (uint8_t)glyph.bytes[0]);
    } else if (is_control(code)) {
        glyph.kind = GLYPH_CONTROL;
        snprintf(glyph.shown, sizeof glyph.shown, code < 0x80 ? "\\x%02x" : "\\u%04x",
                 (uint16_t)code);
    } else {
        memcpy(glyph.shown, glyph.bytes, (size_t)glyph.length);
    }
    *text += glyph.length;
    return glyph;
}

static bool needs_escapes(const char *word) {
    if (strstr(word, "##")) // the text writer would otherwise change it
        return true;
    while (*word)
        if (glyph_take(&word).kind != GLYPH_PLAIN)
            return true;
    return false;
}

char *shell_word(Scope *scope, const char *word) {
    static const char BARE[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    if (*word && *word != '=' && !word[strspn(word, BARE)])
        return text_copy(scope, word);
    bool escapes = needs_escapes(word);
    Text text = {.scope = scope};
    text_add(&text, escapes ? "$'" : "'");
    for (; *word; word++) {
        if (escapes && !strchr(BARE, *word))
            text_add(&text, "\\%03o", (uint8_t)*word);
        else
            text_add(&text, *word == '\'' ? "'\\%c'" : "%c", *word);
    }
    text_add(&text, "'");
    return text_finish(&text);
}
