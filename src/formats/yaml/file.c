#include "formats/yaml/file.h"

#include "base/arena.h"
#include "base/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const cyaml_schema_value_t YAML_STRING = {
    CYAML_VALUE_STRING(CYAML_FLAG_POINTER, char, 0, CYAML_UNLIMITED)};

static const cyaml_schema_field_t *find_field(const cyaml_schema_field_t *fields, const char *key) {
    while (fields->key && !text_equal(fields->key, key))
        fields++;
    return fields->key ? fields : NULL;
}

static bool check_kinds(Scope *scope, const YamlPlace *place, const char *what,
                        const cyaml_schema_value_t *schema);

static bool check_entries(Scope *scope, const YamlPlace *mapping,
                          const cyaml_schema_field_t *fields) {
    for (const YamlPlace *entry = mapping->first; entry; entry = entry->next) {
        const cyaml_schema_field_t *field = find_field(fields, entry->key);
        const YamlPlace *first = field ? place_find(mapping, entry->key) : entry;
        if (first != entry)
            return fail_on_line(scope, entry->line, "'%s' is given twice, first on line %d",
                                entry->key, first->line);
        if (field && !check_kinds(scope, entry, entry->key, &field->value))
            return false;
    }
    return true;
}

// Says, with the right line, what libcyaml would stumble over. `what` is the nearest key, or NULL.
static bool check_kinds(Scope *scope, const YamlPlace *place, const char *what,
                        const cyaml_schema_value_t *schema) {
    static const char *const KINDS[] = {"empty", "a single value", "a list", "a mapping of keys"};
    YamlPlaceKind wanted = schema->type == CYAML_MAPPING    ? PLACE_MAPPING
                           : schema->type == CYAML_SEQUENCE ? PLACE_LIST
                                                            : PLACE_SCALAR;
    bool nullable = (schema->flags & CYAML_FLAG_POINTER_NULL_STR) == CYAML_FLAG_POINTER_NULL_STR;
    if (place->kind == PLACE_EMPTY && (nullable || wanted == PLACE_SCALAR))
        return true;
    if (place->kind == PLACE_LIST && wanted == PLACE_SCALAR && !place->key)
        return fail_on_line(scope, place->line, "%s holds nested lists, but must be one flat list",
                            what);
    if (place->kind != wanted)
        return fail_on_line(scope, place->line, "%s%s is %s, but must be %s",
                            place->key || !what ? "" : "an item of ", what ? what : "the file",
                            KINDS[place->kind], KINDS[wanted]);
    if (wanted == PLACE_MAPPING)
        return check_entries(scope, place, schema->mapping.fields);
    for (const YamlPlace *item = place->first; item; item = item->next)
        if (!check_kinds(scope, item, what, schema->sequence.entry))
            return false;
    return true;
}

static bool refuse_key(Scope *scope, const YamlPlace *entry, const cyaml_schema_field_t *fields) {
    Spelling spelling = {.typed = entry->key};
    Snippet known = {"; the keys here are "};
    for (const cyaml_schema_field_t *field = fields; field->key; field++) {
        spelling_offer(&spelling, field->key);
        snippet_add(&known, "%s%s", field == fields ? "" : ", ", field->key);
    }
    if (strchr(entry->key, ':'))
        return fail_on_line(scope, entry->line, "'%s' needs a space after its colon", entry->key);
    return fail_on_line(scope, entry->line, "unknown key '%s'%s", entry->key,
                        (spelling.nearest ? spelling_hint(&spelling) : known).text);
}

bool yaml_check_keys(Scope *scope, const YamlPlace *mapping, const cyaml_schema_field_t *fields) {
    for (const YamlPlace *entry = mapping->first; entry; entry = entry->next) {
        const cyaml_schema_field_t *field = find_field(fields, entry->key);
        if (!field)
            return refuse_key(scope, entry, fields);
        if (field->value.type == CYAML_MAPPING &&
            !yaml_check_keys(scope, entry, field->value.mapping.fields))
            return false;
    }
    return true;
}

// libcyaml's realloc. It grows a list one item at a time, so a block's room doubles.
static void *reallocate(void *arena, void *old, size_t size) {
    size_t room = old ? ((size_t *)old)[-1] : 0;
    if (size <= room)
        return size ? old : NULL;
    size_t larger = size > 2 * room ? size : 2 * room;
    size_t *block = arena_alloc(arena, sizeof *block + larger, 1);
    if (!block)
        return NULL;
    *block = larger;
    return room ? memcpy(block + 1, old, room) : block + 1;
}

static cyaml_config_t configuration(Arena *arena) {
    return (cyaml_config_t){.mem_fn = reallocate,
                            .mem_ctx = arena,
                            .log_level = CYAML_LOG_ERROR,
                            .flags = CYAML_CFG_IGNORE_UNKNOWN_KEYS};
}

// A failed allocation has already recorded its error.
static bool succeeded(Scope *scope, cyaml_err_t status) {
    return status == CYAML_OK ||
           (status != CYAML_ERR_OOM && fail(scope, ERROR_INPUT, "%s", cyaml_strerror(status)));
}

bool yaml_load(Scope *scope, FileBytes bytes, const cyaml_schema_value_t *schema, YamlFile *file) {
    *file = (YamlFile){.root = yaml_outline(scope, bytes)};
    if (!file->root || file->root->kind == PLACE_EMPTY)
        return file->root != NULL;
    Arena arena = {.scope = scope};
    cyaml_config_t config = configuration(&arena);
    return check_kinds(scope, file->root, NULL, schema) &&
           yaml_check_keys(scope, file->root, schema->mapping.fields) &&
           succeeded(scope,
                     cyaml_load_data(bytes.data, bytes.size, &config, schema, &file->data, NULL));
}

char *yaml_save(Scope *scope, const cyaml_schema_value_t *schema, const void *data) {
    Scope scratch = scope_open(scope->context);
    Arena arena = {.scope = &scratch};
    cyaml_config_t config = configuration(&arena);
    char *text = NULL;
    size_t length = 0;
    bool ok = succeeded(scope, cyaml_save_data(&text, &length, &config, schema, data, 0));
    text = ok ? text_format(scope, "%.*s", (int)length, text) : NULL;
    scope_close(&scratch);
    return text;
}

static bool is_word(const char *text, const char *word) {
    return strcasecmp(text + (*text == '.'), word) == 0;
}

static bool refuse_number(Scope *scope, const char *text, int line, const char *what) {
    const char *hint = strchr(text, ' ') || strchr(text, '\t') ? "; is a comma missing?" : "";
    return fail_on_line(scope, line, "'%.60s' in %s is not a number%s", text, what, hint);
}

bool yaml_number(Scope *scope, const char *text, int line, const char *what, double *number) {
    const char *digits = text + (*text == '+' || *text == '-');
    if (is_word(digits, "nan") || is_word(digits, "inf")) {
        *number = is_word(digits, "nan") ? NAN : *text == '-' ? -INFINITY : INFINITY;
        return true;
    }
    char *end = NULL;
    *number = strtod(text, &end);
    if (end == text || *end || text[strspn(text, "0123456789+-.eE")])
        return refuse_number(scope, text, line, what);
    if (*digits == '0' && isdigit((unsigned char)digits[1]) && !strpbrk(digits, ".eE"))
        return fail_on_line(
            scope, line, "'%.60s' in %s could be octal or decimal; drop the leading 0", text, what);
    return isfinite(*number) ||
           fail_on_line(scope, line, "'%.60s' in %s is too large for float64", text, what);
}

bool yaml_integer(Scope *scope, const char *text, int line, const char *what, int64_t *integer) {
    double number = 0;
    if (!yaml_number(scope, text, line, what, &number))
        return false;
    char *end = NULL;
    errno = 0;
    *integer = strtoll(text, &end, 10);
    if (!*end && !errno)
        return true;
    if (number != floor(number) || fabs(number) > 0x1p53)
        return fail_on_line(scope, line, "'%.60s' in %s is not a whole number of 64 bits", text,
                            what);
    *integer = (int64_t)number;
    return true;
}
