// Where each key and value of a YAML file stands. libcyaml keeps no positions, reads only the
// first document and expands aliases without bound, so this pass with libyaml goes ahead of it.
#ifndef CONVCHECK_FORMATS_YAML_OUTLINE_H
#define CONVCHECK_FORMATS_YAML_OUTLINE_H

#include "formats/data_file.h"

enum { MAX_YAML_BYTES = 64 << 20 };

typedef enum { PLACE_EMPTY, PLACE_SCALAR, PLACE_LIST, PLACE_MAPPING } YamlPlaceKind;

typedef struct YamlPlace {
    YamlPlaceKind kind;
    int line;        // from 1; that of its key, if it has one
    const char *key; // within a mapping
    struct YamlPlace *first, *next;
} YamlPlace;

// A file of nothing but comments is PLACE_EMPTY. Errors give the line, but not the file.
YamlPlace *yaml_outline(Scope *scope, FileBytes bytes);

// The value of a mapping's key, or NULL.
const YamlPlace *place_find(const YamlPlace *mapping, const char *key);

// Records an ERROR_INPUT as "line N: ..." and gives false.
#define fail_on_line(scope, line, ...) \
    (error_set(scope, ERROR_INPUT, __VA_ARGS__), fail_at(scope, "line %d", line))

#endif
