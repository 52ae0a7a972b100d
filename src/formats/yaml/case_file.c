#include "formats/yaml/case_file.h"

#include "base/name_map.h"
#include "base/spelling.h"
#include "formats/packed.h"
#include "formats/yaml/case_schema.h"
#include "mistakes/cause.h"

#include <math.h>
#include <strings.h>

typedef struct {
    const CaseEntry *entry;
    const YamlPlace *place;
    const YamlPlace *namesake; // an earlier case of the same name, or NULL
} Listed;

struct CaseFile {
    const char *path;
    Listed *cases;
    const char **names;
};

static bool list_cases(Scope *scope, const CaseEntries *entries, const YamlPlace *list,
                       CaseFile *file) {
    NameMap seen = {0};
    file->cases = scope_alloc(scope, entries->cases_count, sizeof *file->cases);
    file->names = scope_alloc(scope, entries->cases_count, sizeof *file->names);
    if (!file->cases || !file->names)
        return false;
    int index = 0;
    for (const YamlPlace *place = list->first; place; place = place->next, index++) {
        const CaseEntry *entry = &entries->cases[index];
        const char *name =
            entry->name && *entry->name ? entry->name : text_format(scope, "case %d", index + 1);
        if (!name)
            return false;
        int earlier = name_map_get(&seen, name);
        file->names[index] = name;
        file->cases[index] =
            (Listed){entry, place, earlier == ABSENT ? NULL : file->cases[earlier].place};
        if (earlier == ABSENT && !name_map_put(scope, &seen, name, index))
            return false;
    }
    return true;
}

static bool read_file(Scope *scope, FileBytes bytes, CaseFile *file, Strings *names) {
    YamlFile yaml;
    if (!yaml_load(scope, bytes, &CASE_FILE_SCHEMA, &yaml))
        return false;
    const CaseEntries *entries = yaml.data;
    if (!entries || !entries->cases_count)
        return fail(scope, ERROR_INPUT, "the file lists no cases under 'cases'");
    if (!list_cases(scope, entries, place_find(yaml.root, "cases"), file))
        return false;
    *names = (Strings){entries->cases_count, file->names};
    return true;
}

const CaseFile *case_file_open(Scope *scope, const char *path, Strings *names) {
    FileBytes bytes;
    CaseFile *file = scope_alloc(scope, 1, sizeof *file);
    if (!file || !data_file_read(scope, path, &bytes))
        return NULL;
    file->path = path;
    return read_file(scope, bytes, file, names) || fail_at(scope, "%s", path) ? file : NULL;
}

static int64_t *read_integers(Scope *scope, const YamlList *list, const YamlPlace *place) {
    int64_t *integers = scope_alloc(scope, list->count, sizeof *integers);
    const YamlPlace *item = place->first;
    for (size_t i = 0; integers && i < list->count; i++, item = item->next)
        if (!yaml_integer(scope, list->items[i], item->line, place->key, &integers[i]))
            return NULL;
    return integers;
}

static bool read_shape(Scope *scope, const YamlList *list, const YamlPlace *place, Shape *shape) {
    const int64_t *sizes = read_integers(scope, list, place);
    if (!sizes)
        return false;
    if (!rank_check(scope, list->count))
        return fail_at(scope, "line %d: shape", place->line);
    *shape = (Shape){.rank = (int)list->count};
    for (int i = 0; i < shape->rank; i++) {
        if (sizes[i] < 0)
            return fail_on_line(scope, place->line, "the shape %s has a negative size",
                                ints_text(sizes, list->count).text);
        shape->dim[i] = sizes[i];
    }
    return shape_check(scope, shape) || fail_at(scope, "line %d", place->line);
}

static bool read_data(Scope *scope, const YamlList *list, const YamlPlace *place, const char *name,
                      Tensor *tensor) {
    double *values = scope_alloc_raw(scope, list->count, sizeof *values);
    const YamlPlace *item = place->first;
    for (size_t i = 0; values && i < list->count; i++, item = item->next) {
        double typed = 0;
        if (!yaml_number(scope, list->items[i], item->line, name, &typed))
            return false;
        values[i] = dtype_round(tensor->type, typed);
        if (isfinite(typed) && !isfinite(values[i]))
            return fail_on_line(scope, item->line, "'%.60s' in %s is too large for %s",
                                list->items[i], name, dtype_name(tensor->type));
    }
    if (values && list->count != tensor_count(tensor))
        return fail_on_line(scope, place->line, "%s has %u value%s, but its shape %s needs %zu",
                            name, list->count, plural(list->count), shape_text(&tensor->shape).text,
                            tensor_count(tensor));
    *tensor = tensor_wrap(tensor->type, tensor->shape, values);
    return values != NULL;
}

static bool read_tensor(Scope *scope, const TensorEntry *entry, const YamlPlace *within,
                        const char *name, DType type, Tensor *tensor) {
    if (!entry)
        return fail_on_line(scope, within->line, "the case has no '%s'", name);
    const YamlPlace *place = place_find(within, name);
    const YamlPlace *shape = place_find(place, "shape"), *data = place_find(place, "data");
    if (!shape || !data)
        return fail_on_line(scope, place->line, "%s has no '%s'", name, shape ? "data" : "shape");
    tensor->type = type;
    return read_shape(scope, &entry->shape, shape, &tensor->shape) &&
           read_data(scope, &entry->data, data, name, tensor);
}

static bool read_attribute(Scope *scope, const AttributesEntry *entry, const YamlPlace *place,
                           Attribute *out) {
    *out = (Attribute){.name = place->key, .type = ATTRIBUTE_STRING, .count = 1};
    if (text_equal(place->key, "auto_pad")) {
        out->strings = &entry->auto_pad;
        return true;
    }
    bool is_group = text_equal(place->key, "group");
    if (is_group || text_equal(place->key, "offset_group")) {
        int64_t *group = scope_alloc(scope, 1, sizeof *group);
        out->type = ATTRIBUTE_INT;
        out->ints = group;
        return group && yaml_integer(scope, is_group ? entry->group : entry->offset_group,
                                     place->line, place->key, group);
    }
    const YamlList *list = attribute_list(entry, place->key);
    out->type = ATTRIBUTE_INTS;
    out->count = list->count;
    out->ints = read_integers(scope, list, place);
    return out->ints != NULL;
}

static bool read_attributes(Scope *scope, const Listed *listed, Attribute **attributes,
                            size_t *count) {
    if (!listed->entry->attributes)
        return true;
    for (const YamlPlace *place = place_find(listed->place, "attributes")->first; place;
         place = place->next) {
        Attribute *attribute = APPEND(scope, *attributes, *count);
        if (!attribute || !read_attribute(scope, listed->entry->attributes, place, attribute))
            return false;
    }
    return true;
}

static bool read_op(Scope *scope, const Listed *listed, const char **op) {
    const char *typed = listed->entry->op;
    if (!typed)
        return fail_on_line(scope, listed->place->line, "the case has no 'op'");
    *op = strcasecmp(typed, "Conv") == 0         ? "Conv"
          : strcasecmp(typed, "DeformConv") == 0 ? "DeformConv"
                                                 : "ConvTranspose";
    return strcasecmp(typed, *op) == 0 ||
           fail_on_line(scope, place_find(listed->place, "op")->line,
                        "op is '%s', but must be Conv, ConvTranspose or DeformConv", typed);
}

static bool read_type(Scope *scope, const Listed *listed, DType *type) {
    static const DType TYPES[] = {DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_FLOAT16, DTYPE_BFLOAT16};
    const char *typed = listed->entry->dtype;
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        *type = TYPES[i];
        if (!typed || strcasecmp(typed, dtype_name(*type)) == 0)
            return true;
    }
    return fail_on_line(scope, place_find(listed->place, "dtype")->line,
                        "dtype is '%s', but must be float32, float64, float16 or bfloat16", typed);
}

static bool check_catches(Scope *scope, const Listed *listed) {
    const YamlList *catches = &listed->entry->catches;
    const YamlPlace *item = catches->count ? place_find(listed->place, "catches")->first : NULL;
    for (size_t i = 0; item; i++, item = item->next) {
        if (cause_find(catches->items[i]))
            continue;
        Spelling spelling = {.typed = catches->items[i]};
        for (size_t cause = 0; cause < cause_count(); cause++)
            spelling_offer(&spelling, cause_at(cause)->id);
        return fail_on_line(scope, item->line, "'%s' in catches is not a cause%s", spelling.typed,
                            spelling_hint(&spelling).text);
    }
    return true;
}

static bool read_deformation(Scope *scope, const Listed *listed, const char *op, DType type,
                             Tensor *offset, Tensor *mask) {
    const CaseEntry *entry = listed->entry;
    if (text_equal(op, "DeformConv"))
        return read_tensor(scope, entry->offset, listed->place, "offset", type, offset) &&
               (!entry->mask || read_tensor(scope, entry->mask, listed->place, "mask", type, mask));
    const char *key = entry->offset ? "offset" : entry->mask ? "mask" : NULL;
    return !key || fail_on_line(scope, place_find(listed->place, key)->line,
                                "only a DeformConv has '%s'", key);
}

static bool read_case(Scope *scope, const Listed *listed, Case *out) {
    const CaseEntry *entry = listed->entry;
    const YamlPlace *place = listed->place;
    if (listed->namesake)
        return fail_on_line(scope, place->line, "the case on line %d has the same name",
                            listed->namesake->line);
    const char *op = NULL;
    DType type = DTYPE_UNKNOWN;
    Attribute *attributes = NULL;
    size_t count = 0;
    Tensor x, w, b, offset, mask, y;
    const Tensor *operands[] = {&x, &w, &offset, entry->b ? &b : NULL, entry->mask ? &mask : NULL};
    return yaml_check_keys(scope, place, CASE_FIELDS) && read_op(scope, listed, &op) &&
           read_type(scope, listed, &type) && read_attributes(scope, listed, &attributes, &count) &&
           read_tensor(scope, entry->x, place, "x", type, &x) &&
           read_tensor(scope, entry->w, place, "w", type, &w) &&
           (!entry->b || read_tensor(scope, entry->b, place, "b", type, &b)) &&
           (!entry->y || read_tensor(scope, entry->y, place, "y", type, &y)) &&
           check_catches(scope, listed) &&
           read_deformation(scope, listed, op, type, &offset, &mask) &&
           (entry->offset
                ? case_of_deform_conv(scope, attributes, count, operands, entry->y ? &y : NULL, out)
                : case_of_node(scope, op, attributes, count, &x, &w, entry->b ? &b : NULL,
                               entry->y ? &y : NULL, out));
}

bool case_file_load(Scope *scope, const CaseFile *file, size_t index, Case *out) {
    const Listed *listed = &file->cases[index];
    if (!read_case(scope, listed, out))
        return fail_at(scope, "%s", file->path);
    ((Graph *)out->graph)->file = file->path; // the graph is this case's own
    out->name = file->names[index];
    out->worked = true;
    out->catch_count = listed->entry->catches.count;
    out->catches = listed->entry->catches.items;
    return true;
}
