// Writes one conv as a case file.
#include "formats/yaml/case_file.h"

#include "formats/yaml/case_schema.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <yaml.h>

// YAML cannot hold invalid UTF-8, so such a text keeps only its ASCII.
static const char *printable(Scope *scope, const char *text) {
    yaml_event_t event;
    if (yaml_scalar_event_initialize(&event, NULL, NULL, (yaml_char_t *)text, -1, 1, 1,
                                     YAML_ANY_SCALAR_STYLE)) {
        yaml_event_delete(&event);
        return text;
    }
    char *ascii = text_copy(scope, text);
    for (char *at = ascii; at && *at; at++)
        if ((unsigned char)*at > 127)
            *at = '?';
    return ascii;
}

// The fewest digits that read back as the same value of the type.
static const char *number_text(Scope *scope, DType type, double value) {
    enum { ALL_DIGITS = 17 };
    if (!isfinite(value))
        return isnan(value) ? ".nan" : value < 0 ? "-.inf" : ".inf";
    if (value == floor(value) && fabs(value) < 1e15)
        return text_format(scope, "%.0f", value);
    int digits = 1;
    while (digits < ALL_DIGITS &&
           dtype_round(type, strtod(snippet_format("%.*g", digits, value).text, NULL)) != value)
        digits++;
    return text_format(scope, "%.*g", digits, value);
}

static bool list_integers(Scope *scope, const int64_t *values, size_t count, YamlList *list) {
    *list = (YamlList){scope_alloc(scope, count, sizeof *list->items), (unsigned)count};
    bool ok = list->items != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        list->items[i] = text_format(scope, "%" PRId64, values[i]);
        ok = list->items[i] != NULL;
    }
    return ok;
}

// Leaves the entry NULL if there is no tensor.
static bool enter_tensor(Scope *scope, const Tensor *tensor, DType type, TensorEntry **entry) {
    if (!tensor)
        return true;
    if (!tensor->data)
        return fail(scope, ERROR_UNSUPPORTED, "a case file needs the values of every operand");
    size_t count = tensor_count(tensor);
    *entry = scope_alloc(scope, 1, sizeof **entry);
    const char **items = *entry ? scope_alloc(scope, count, sizeof *items) : NULL;
    if (!items)
        return false;
    for (size_t i = 0; i < count; i++) {
        items[i] = number_text(scope, type, dtype_round(type, tensor_at(tensor, i)));
        if (!items[i])
            return false;
    }
    (*entry)->data = (YamlList){items, (unsigned)count};
    return list_integers(scope, tensor->shape.dim, (size_t)tensor->shape.rank, &(*entry)->shape);
}

static bool enter_attribute(Scope *scope, const Attribute *attribute, AttributesEntry *entry) {
    YamlList *list = attribute_list(entry, attribute->name);
    if (attribute->type == ATTRIBUTE_INTS && list)
        return list_integers(scope, attribute->ints, attribute->count, list);
    if (attribute->type == ATTRIBUTE_STRING && text_equal(attribute->name, "auto_pad")) {
        entry->auto_pad = printable(scope, attribute->strings[0]);
        return entry->auto_pad != NULL;
    }
    if (attribute->type == ATTRIBUTE_INT && text_equal(attribute->name, "group")) {
        entry->group = text_format(scope, "%" PRId64, attribute->ints[0]);
        return entry->group != NULL;
    }
    return fail(scope, ERROR_UNSUPPORTED, "a case file cannot hold the attribute %s",
                attribute->name);
}

static const Tensor *operand(const Case *test_case, size_t position) {
    int value = node_input(test_case->graph->nodes, position);
    if (value == ABSENT)
        return NULL;
    const Tensor *bound = bindings_find(&test_case->inputs, value);
    return bound ? bound : &test_case->graph->values[value].declared;
}

static bool enter_case(Scope *scope, const Case *test_case, const char *note, CaseEntry *entry) {
    const Node *node = test_case->graph->nodes;
    const Tensor *x = test_case->graph->node_count == 1 ? operand(test_case, 0) : NULL;
    if (!x || !node->output_count || !(node_is(node, "Conv") || node_is(node, "ConvTranspose")))
        return fail(scope, ERROR_UNSUPPORTED,
                    "a case file holds single Conv or ConvTranspose nodes");
    DType type = x->type;
    entry->name = printable(scope, test_case->name);
    entry->note = note ? printable(scope, note) : NULL;
    entry->op = node->op;
    entry->dtype = type == DTYPE_FLOAT32 ? NULL : dtype_name(type);
    entry->catches =
        (YamlList){(const char **)test_case->catches, (unsigned)test_case->catch_count};
    bool ok = entry->name && (entry->note || !note);
    for (size_t i = 0; ok && i < node->attribute_count; i++)
        ok = enter_attribute(scope, &node->attributes[i], entry->attributes);
    return ok && enter_tensor(scope, x, type, &entry->x) &&
           enter_tensor(scope, operand(test_case, 1), type, &entry->w) &&
           enter_tensor(scope, operand(test_case, 2), type, &entry->b) &&
           enter_tensor(scope, bindings_find(&test_case->stored, node->outputs[0]), type,
                        &entry->y);
}

char *case_file_text(Scope *scope, const Case *test_case, const char *note) {
    Scope scratch = scope_open(scope->context);
    AttributesEntry attributes = {0};
    CaseEntry entry = {.attributes = &attributes};
    bool ok = enter_case(&scratch, test_case, note, &entry);
    if (ok && !test_case->graph->nodes->attribute_count)
        entry.attributes = NULL;
    if (!entry.catches.count)
        entry.catches.items = NULL;
    char *text = ok ? yaml_save(scope, &CASE_FILE_SCHEMA, &(CaseEntries){&entry, 1}) : NULL;
    scope_close(&scratch);
    return text;
}
