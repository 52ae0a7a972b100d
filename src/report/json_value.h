// JSON values from ours. Each gives NULL when memory runs out, which json_pack's "o", json_push
// and json_put pass on, so that only the finished document needs checking.
#ifndef CONVCHECK_REPORT_JSON_VALUE_H
#define CONVCHECK_REPORT_JSON_VALUE_H

#include "tensor/shape.h"

#include <jansson.h>
#include <stdio.h>

enum { JSON_SCHEMA_VERSION = 1 };

// Bytes that are not UTF-8 become the text \xNN. NULL becomes null.
json_t *json_of_text(const char *text);
json_t *json_of_texts(const char *const *texts, size_t count);

// What is not finite becomes "nan", "inf" or "-inf".
json_t *json_of_number(double value);

json_t *json_of_ints(const int64_t *values, size_t count);

// An unknown rank or size is null.
json_t *json_of_shape(const Shape *shape);

// The document for a command that failed: {"schema": 1, "error": {"kind", "message"}}.
json_t *json_of_error(const Error *error);

// Both take over their arguments and give the container back: `list = json_push(list, item)`.
json_t *json_push(json_t *array, json_t *item);
json_t *json_put(json_t *object, const char *key, json_t *value);

// Writes the document and releases it. A list of objects in the top object gets a line for each.
bool json_write(Scope *scope, FILE *stream, json_t *document);

// A list whose items are made one at a time, so that a long one takes no memory.
typedef struct {
    size_t count;
    json_t *(*item)(const void *source, size_t index);
    const void *source;
} JsonList;

// The same, with that list as the last member.
bool json_write_with(Scope *scope, FILE *stream, json_t *document, const char *key,
                     const JsonList *list);

// Releases the value when the scope closes. Fails on NULL.
bool json_keep(Scope *scope, json_t *value);

#endif
