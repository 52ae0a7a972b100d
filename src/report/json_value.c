#include "report/json_value.h"

#include "report/glyph.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

json_t *json_of_text(const char *text) {
    if (!text)
        return json_null();
    char *valid = malloc(strlen(text) * strlen("\\xff") + 1), *end = valid;
    if (!valid)
        return NULL;
    while (*text) {
        Glyph glyph = glyph_take(&text);
        end = glyph.kind == GLYPH_INVALID ? stpcpy(end, glyph.shown)
                                          : mempcpy(end, glyph.bytes, (size_t)glyph.length);
    }
    json_t *value = json_stringn_nocheck(valid, (size_t)(end - valid));
    free(valid);
    return value;
}

json_t *json_of_texts(const char *const *texts, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = json_push(list, json_of_text(texts[i]));
    return list;
}

json_t *json_of_number(double value) {
    if (isnan(value))
        return json_string("nan");
    if (isinf(value))
        return json_string(value > 0 ? "inf" : "-inf");
    return json_real(value);
}

json_t *json_of_ints(const int64_t *values, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = json_push(list, json_integer(values[i]));
    return list;
}

json_t *json_of_shape(const Shape *shape) {
    if (shape->rank == UNKNOWN)
        return json_null();
    json_t *list = json_array();
    for (int i = 0; i < shape->rank; i++)
        list = json_push(list, shape->dim[i] < 0 ? json_null() : json_integer(shape->dim[i]));
    return list;
}

json_t *json_of_error(const Error *error) {
    static const char *const KINDS[] = {
        [ERROR_NONE] = "input",      [ERROR_INPUT] = "input",
        [ERROR_LIMIT] = "limit",     [ERROR_UNSUPPORTED] = "unsupported",
        [ERROR_INVALID] = "invalid", [ERROR_CANCELLED] = "cancelled"};
    return json_pack("{si s{ss so}}", "schema", JSON_SCHEMA_VERSION, "error", "kind",
                     KINDS[error->kind], "message", json_of_text(error->message));
}

json_t *json_push(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *json_put(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

// ASCII, so that no control or direction character reaches a terminal.
static bool write_on_one_line(FILE *stream, const json_t *value) {
    char *text = json_dumps(value, JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    if (!text)
        return false;
    const char *rest = text;
    for (const char *mark; (mark = strstr(rest, "##")); rest = mark + 1) // see writer.c
        fprintf(stream, "%.*s\\u0023", (int)(mark - rest), rest);
    fputs(rest, stream);
    free(text);
    return true;
}

static bool write_list(FILE *stream, const JsonList *list) {
    bool ok = true;
    fputs("[", stream);
    for (size_t i = 0; ok && i < list->count; i++) {
        json_t *item = list->item(list->source, i);
        fputs(i ? ",\n  " : "\n  ", stream);
        ok = write_on_one_line(stream, item);
        json_decref(item);
    }
    fputs("]", stream);
    return ok;
}

static json_t *array_item(const void *array, size_t index) {
    return json_incref(json_array_get(array, index));
}

static bool write_member(FILE *stream, const json_t *value) {
    if (json_is_object(json_array_get(value, 0)))
        return write_list(stream, &(JsonList){json_array_size(value), array_item, value});
    return write_on_one_line(stream, value);
}

bool json_write_with(Scope *scope, FILE *stream, json_t *document, const char *key,
                     const JsonList *list) {
    bool ok = document != NULL;
    const char *before = "{";
    for (void *at = json_object_iter(document); ok && at;
         at = json_object_iter_next(document, at)) {
        fprintf(stream, "%s\"%s\": ", before, json_object_iter_key(at));
        ok = write_member(stream, json_object_iter_value(at));
        before = ",\n ";
    }
    if (ok && list) {
        fprintf(stream, "%s\"%s\": ", before, key);
        ok = write_list(stream, list);
    }
    if (ok)
        fputs("}\n", stream);
    json_decref(document);
    return ok || fail(scope, ERROR_LIMIT, "out of memory");
}

bool json_write(Scope *scope, FILE *stream, json_t *document) {
    return json_write_with(scope, stream, document, NULL, NULL);
}

static void release(void *value) {
    json_decref(value);
}

bool json_keep(Scope *scope, json_t *value) {
    return value ? scope_defer(scope, release, value) : fail(scope, ERROR_LIMIT, "out of memory");
}
