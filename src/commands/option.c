#include "commands/option.h"

#include "base/shard.h"

#include "base/text.h"
#include <limits.h>

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool parse_unsigned(const char *text, uint64_t *value) {
    char *end = NULL;
    errno = 0;
    *value = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

// Gives what follows a finite decimal number that has no sign, or NULL.
static const char *parse_decimal(const char *text, double *value) {
    char *end = NULL;
    *value = strtod(text, &end);
    bool decimal = (isdigit((unsigned char)*text) || *text == '.') && !strpbrk(text, "xX");
    return decimal && end > text && isfinite(*value) ? end : NULL;
}

bool read_flag(Scope *scope, const Option *option, const char *text, void *field) {
    *(bool *)field = true;
    return true;
}

bool read_text(Scope *scope, const Option *option, const char *text, void *field) {
    *(const char **)field = text;
    return *text || fail(scope, ERROR_INPUT, "must not be empty");
}

bool read_list(Scope *scope, const Option *option, const char *text, void *field) {
    return read_text(scope, option, text, &text) && strings_add(scope, field, text);
}

bool read_words(Scope *scope, const Option *option, const char *text, void *field) {
    char *rest = text_copy(scope, text);
    if (!rest)
        return false;
    while (rest) {
        const char *word = strsep(&rest, ",");
        if (!read_list(scope, option, word + strspn(word, " "), field))
            return false;
    }
    return true;
}

bool read_choice(Scope *scope, const Option *option, const char *text, void *field) {
    const char *choice = option->value;
    for (int position = 0; *choice; position++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(text) && strncasecmp(choice, text, length) == 0) {
            *(int *)field = position;
            return true;
        }
        choice += length + (choice[length] == '|');
    }
    return fail(scope, ERROR_INPUT, "must be one of %s", option->value);
}

bool read_integer(Scope *scope, const Option *option, const char *text, void *field) {
    uint64_t value = 0;
    if (!parse_unsigned(text, &value) || value < (uint64_t)option->low ||
        value > (uint64_t)option->high)
        return fail(scope, ERROR_INPUT, "must be a whole number from %" PRId64 " to %" PRId64,
                    option->low, option->high);
    *(int64_t *)field = (int64_t)value;
    return true;
}

bool read_seed(Scope *scope, const Option *option, const char *text, void *field) {
    return parse_unsigned(text, field) ||
           fail(scope, ERROR_INPUT, "must be a whole number from 0 to %" PRIu64, UINT64_MAX);
}

bool read_number(Scope *scope, const Option *option, const char *text, void *field) {
    const char *rest = parse_decimal(text, field);
    return (rest && !*rest) ||
           fail(scope, ERROR_INPUT, "must be a number of at least 0, such as 0.5 or 1e-3");
}

bool read_bytes(Scope *scope, const Option *option, const char *text, void *field) {
    static const char PREFIXES[] = "KMGT";
    double bytes = 0;
    const char *unit = parse_decimal(text, &bytes);
    const char *prefix = unit && *unit ? strchr(PREFIXES, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        bytes = ldexp(bytes, 10 * (int)(prefix - PREFIXES + 1));
        unit += 1 + (unit[1] == 'i');
    }
    if (!unit || (*unit && strcasecmp(unit, "B") != 0) || bytes < 1 || bytes >= (double)PTRDIFF_MAX)
        return fail(scope, ERROR_INPUT, "must be a size such as 512M or 4G");
    *(size_t *)field = (size_t)bytes;
    return true;
}

bool read_shard(Scope *scope, const Option *option, const char *text, void *field) {
    char *second = text_copy(scope, text);
    if (!second)
        return false;
    const char *first = strsep(&second, "/");
    uint64_t index = 0, count = 0;
    if (!second || !parse_unsigned(first, &index) || !parse_unsigned(second, &count) || index < 1 ||
        index > count || count > INT_MAX)
        return fail(scope, ERROR_INPUT, "must be I/N with I from 1 to N, such as 2/8");
    *(Shard *)field = (Shard){(int)index, (int)count};
    return true;
}

bool read_dtype(Scope *scope, const Option *option, const char *text, void *field) {
    int position;
    *(DType *)field = dtype_from_name(text);
    return read_choice(scope, option, text, &position);
}
