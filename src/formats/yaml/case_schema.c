#include "formats/yaml/case_schema.h"

#include "base/text.h"

#define INLINE_MAPPING (CYAML_FLAG_POINTER_NULL_STR | CYAML_FLAG_OPTIONAL | CYAML_FLAG_FLOW)

static const cyaml_schema_field_t TENSOR_FIELDS[] = {
    YAML_LIST_FIELD("shape", TensorEntry, shape),
    YAML_LIST_FIELD("data", TensorEntry, data),
    CYAML_FIELD_END,
};

static const cyaml_schema_field_t ATTRIBUTE_FIELDS[] = {
    YAML_FIELD("auto_pad", AttributesEntry, auto_pad),
    YAML_FIELD("group", AttributesEntry, group),
    YAML_FIELD("offset_group", AttributesEntry, offset_group),
    YAML_LIST_FIELD("kernel_shape", AttributesEntry, kernel_shape),
    YAML_LIST_FIELD("strides", AttributesEntry, strides),
    YAML_LIST_FIELD("dilations", AttributesEntry, dilations),
    YAML_LIST_FIELD("pads", AttributesEntry, pads),
    YAML_LIST_FIELD("output_padding", AttributesEntry, output_padding),
    YAML_LIST_FIELD("output_shape", AttributesEntry, output_shape),
    CYAML_FIELD_END,
};

const cyaml_schema_field_t CASE_FIELDS[] = {
    YAML_FIELD("name", CaseEntry, name),
    YAML_FIELD("note", CaseEntry, note),
    YAML_FIELD("op", CaseEntry, op),
    YAML_FIELD("dtype", CaseEntry, dtype),
    CYAML_FIELD_MAPPING_PTR("attributes", INLINE_MAPPING, CaseEntry, attributes, ATTRIBUTE_FIELDS),
    CYAML_FIELD_MAPPING_PTR("x", INLINE_MAPPING, CaseEntry, x, TENSOR_FIELDS),
    CYAML_FIELD_MAPPING_PTR("w", INLINE_MAPPING, CaseEntry, w, TENSOR_FIELDS),
    CYAML_FIELD_MAPPING_PTR("b", INLINE_MAPPING, CaseEntry, b, TENSOR_FIELDS),
    CYAML_FIELD_MAPPING_PTR("offset", INLINE_MAPPING, CaseEntry, offset, TENSOR_FIELDS),
    CYAML_FIELD_MAPPING_PTR("mask", INLINE_MAPPING, CaseEntry, mask, TENSOR_FIELDS),
    CYAML_FIELD_MAPPING_PTR("y", INLINE_MAPPING, CaseEntry, y, TENSOR_FIELDS),
    YAML_LIST_FIELD("catches", CaseEntry, catches),
    CYAML_FIELD_END,
};

static const cyaml_schema_value_t CASE_SCHEMA = {
    CYAML_VALUE_MAPPING(CYAML_FLAG_DEFAULT, CaseEntry, CASE_FIELDS)};

static const cyaml_schema_field_t FILE_FIELDS[] = {
    CYAML_FIELD_SEQUENCE("cases", CYAML_FLAG_POINTER | CYAML_FLAG_OPTIONAL, CaseEntries, cases,
                         &CASE_SCHEMA, 0, CYAML_UNLIMITED),
    CYAML_FIELD_END,
};

const cyaml_schema_value_t CASE_FILE_SCHEMA = {
    CYAML_VALUE_MAPPING(CYAML_FLAG_POINTER, CaseEntries, FILE_FIELDS)};

YamlList *attribute_list(const AttributesEntry *entry, const char *name) {
    for (const cyaml_schema_field_t *field = ATTRIBUTE_FIELDS; field->key; field++)
        if (field->value.type == CYAML_SEQUENCE && text_equal(field->key, name))
            return (YamlList *)((const char *)entry + field->data_offset);
    return NULL;
}
