// A case file as libcyaml loads and saves it.
#ifndef CONVCHECK_FORMATS_YAML_CASE_SCHEMA_H
#define CONVCHECK_FORMATS_YAML_CASE_SCHEMA_H

#include "formats/yaml/file.h"

typedef struct {
    YamlList shape, data;
} TensorEntry;

typedef struct {
    const char *auto_pad, *group, *offset_group;
    YamlList kernel_shape, strides, dilations, pads, output_padding, output_shape;
} AttributesEntry;

typedef struct {
    const char *name, *note, *op, *dtype;
    AttributesEntry *attributes;
    TensorEntry *x, *w, *b, *offset, *mask, *y;
    YamlList catches;
} CaseEntry;

typedef struct {
    CaseEntry *cases;
    unsigned cases_count;
} CaseEntries;

extern const cyaml_schema_field_t CASE_FIELDS[];
extern const cyaml_schema_value_t CASE_FILE_SCHEMA;

// The list attribute of that name, or NULL if there is none.
YamlList *attribute_list(const AttributesEntry *entry, const char *name);

#endif
