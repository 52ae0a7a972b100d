// Loading a YAML file by a libcyaml schema whose scalars are all strings, and converting those.
#ifndef CONVCHECK_FORMATS_YAML_FILE_H
#define CONVCHECK_FORMATS_YAML_FILE_H

#include "formats/yaml/outline.h"

#include <cyaml/cyaml.h>

typedef struct {
    const char **items; // NULL if the list is empty or left out
    unsigned count;
} YamlList;

extern const cyaml_schema_value_t YAML_STRING;

// Every field is optional, so that its reader can name the line where one is missing.
#define YAML_FIELD(key, Type, member)                                                      \
    CYAML_FIELD_STRING_PTR(key, CYAML_FLAG_POINTER | CYAML_FLAG_OPTIONAL, Type, member, 0, \
                           CYAML_UNLIMITED)
// NOLINTBEGIN(bugprone-macro-parentheses): a member cannot be parenthesised
#define YAML_LIST_FIELD(key, Type, member)                                                      \
    CYAML_FIELD_SEQUENCE_COUNT(key, CYAML_FLAG_POINTER | CYAML_FLAG_OPTIONAL | CYAML_FLAG_FLOW, \
                               Type, member.items, member.count, &YAML_STRING, 0, CYAML_UNLIMITED)
// NOLINTEND(bugprone-macro-parentheses)

typedef struct {
    void *data; // as the schema lays it out; NULL if the file says nothing
    const YamlPlace *root;
} YamlFile;

// Unknown keys within lists are left to yaml_check_keys. Errors give the line, but not the file.
bool yaml_load(Scope *scope, FileBytes bytes, const cyaml_schema_value_t *schema, YamlFile *file);

// Fails on an unknown key in the mapping or in those beneath it, but does not enter lists.
bool yaml_check_keys(Scope *scope, const YamlPlace *mapping, const cyaml_schema_field_t *fields);

// The YAML text of `data`.
char *yaml_save(Scope *scope, const cyaml_schema_value_t *schema, const void *data);

// Strict: the whole text must be one decimal number. Errors give the line and `what`.
bool yaml_number(Scope *scope, const char *text, int line, const char *what, double *number);
bool yaml_integer(Scope *scope, const char *text, int line, const char *what, int64_t *integer);

#endif
