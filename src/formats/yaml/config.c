#include "formats/yaml/config.h"

#include "base/spelling.h"
#include "conv/warnings.h"
#include "formats/cases/matching.h"
#include "formats/cases/patterns.h"
#include "formats/yaml/file.h"

#include <math.h>
#include <string.h>
#include <strings.h>

// The file and each override are both one of these, each with its own keys.
typedef struct SettingsEntry {
    const char *path, *rtol, *atol, *precision, *require_outputs;
    YamlList shapes, ignore, paths, exclude;
    struct SettingsEntry *overrides;
    unsigned overrides_count;
} SettingsEntry;

#define SETTINGS_FIELDS                                                                        \
    YAML_LIST_FIELD("shapes", SettingsEntry, shapes), YAML_FIELD("rtol", SettingsEntry, rtol), \
        YAML_FIELD("atol", SettingsEntry, atol),                                               \
        YAML_FIELD("precision", SettingsEntry, precision),                                     \
        YAML_FIELD("require_outputs", SettingsEntry, require_outputs),                         \
        YAML_LIST_FIELD("ignore", SettingsEntry, ignore)

static const cyaml_schema_field_t OVERRIDE_FIELDS[] = {
    YAML_FIELD("path", SettingsEntry, path),
    SETTINGS_FIELDS,
    CYAML_FIELD_END,
};

static const cyaml_schema_value_t OVERRIDE_SCHEMA = {
    CYAML_VALUE_MAPPING(CYAML_FLAG_DEFAULT, SettingsEntry, OVERRIDE_FIELDS)};

static const cyaml_schema_field_t FILE_FIELDS[] = {
    YAML_LIST_FIELD("paths", SettingsEntry, paths),
    YAML_LIST_FIELD("exclude", SettingsEntry, exclude),
    SETTINGS_FIELDS,
    CYAML_FIELD_SEQUENCE("overrides", CYAML_FLAG_POINTER | CYAML_FLAG_OPTIONAL, SettingsEntry,
                         overrides, &OVERRIDE_SCHEMA, 0, CYAML_UNLIMITED),
    CYAML_FIELD_END,
};

static const cyaml_schema_value_t FILE_SCHEMA = {
    CYAML_VALUE_MAPPING(CYAML_FLAG_POINTER, SettingsEntry, FILE_FIELDS)};

typedef bool ItemCheck(Scope *scope, const char *item);

static bool check_path(Scope *scope, const char *item) {
    return *item || fail(scope, ERROR_INPUT, "a path is empty");
}

static bool check_shape(Scope *scope, const char *item) {
    const char *equals = strrchr(item, '=');
    Shape shape;
    return shape_parse(scope, equals ? equals + 1 : item, &shape);
}

static bool check_warning(Scope *scope, const char *item) {
    Spelling spelling = {.typed = item};
    for (int id = 0; id < WARNING_COUNT; id++)
        spelling_offer(&spelling, warning_at((WarningId)id)->id);
    return warning_find(item) ||
           fail(scope, ERROR_INPUT, "'%s' is not a warning%s", item, spelling_hint(&spelling).text);
}

static bool read_list(Scope *scope, const YamlList *list, const YamlPlace *within, const char *key,
                      ItemCheck *check, Strings *out) {
    const YamlPlace *item = list->count ? place_find(within, key)->first : NULL;
    for (size_t i = 0; item; i++, item = item->next)
        if (!check(scope, list->items[i]))
            return fail_at(scope, "line %d: %s", item->line, key);
    *out = (Strings){list->count, list->items};
    return true;
}

static bool read_tolerance(Scope *scope, const char *text, const YamlPlace *within, const char *key,
                           double *tolerance) {
    if (!text)
        return true;
    int line = place_find(within, key)->line;
    return yaml_number(scope, text, line, key, tolerance) &&
           ((isfinite(*tolerance) && *tolerance >= 0) ||
            fail_on_line(scope, line, "%s is %s, but must be finite and at least 0", key, text));
}

static bool check_precision(Scope *scope, const char *text, const YamlPlace *within) {
    return !text || text_equal(text, "tf32") || text_equal(text, "bfloat16") ||
           text_equal(text, "float16") ||
           fail_on_line(scope, place_find(within, "precision")->line,
                        "precision is '%s', but must be tf32, bfloat16 or float16", text);
}

// YAML 1.1's other spellings are common in configuration files.
static bool read_flag(Scope *scope, const char *text, const YamlPlace *within, const char *key,
                      bool *flag) {
    static const char *const WORDS[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; text && i < COUNT_OF(WORDS); i++)
        if (strcasecmp(text, WORDS[i]) == 0) {
            *flag = i % 2;
            return true;
        }
    return !text || fail_on_line(scope, place_find(within, key)->line,
                                 "%s is '%s', but must be true or false", key, text);
}

static bool read_settings(Scope *scope, const SettingsEntry *entry, const YamlPlace *place,
                          Config *config) {
    PathSettings *out = APPEND(scope, config->settings, config->settings_count);
    if (!out)
        return false;
    *out = (PathSettings){.pattern = entry->path,
                          .has_rtol = entry->rtol != NULL,
                          .has_atol = entry->atol != NULL,
                          .precision = entry->precision,
                          .has_require_outputs = entry->require_outputs != NULL};
    return read_list(scope, &entry->shapes, place, "shapes", check_shape, &out->shapes) &&
           read_list(scope, &entry->ignore, place, "ignore", check_warning, &out->ignored) &&
           read_tolerance(scope, entry->rtol, place, "rtol", &out->rtol) &&
           read_tolerance(scope, entry->atol, place, "atol", &out->atol) &&
           read_flag(scope, entry->require_outputs, place, "require_outputs",
                     &out->require_outputs) &&
           check_precision(scope, entry->precision, place);
}

static bool read_file(Scope *scope, FileBytes bytes, Config *config) {
    YamlFile yaml;
    if (!yaml_load(scope, bytes, &FILE_SCHEMA, &yaml))
        return false;
    const SettingsEntry *top = yaml.data;
    if (!top)
        return true;
    bool ok =
        read_list(scope, &top->paths, yaml.root, "paths", check_path, &config->paths) &&
        read_list(scope, &top->exclude, yaml.root, "exclude", check_path, &config->excluded) &&
        read_settings(scope, top, yaml.root, config);
    const YamlPlace *place =
        top->overrides_count ? place_find(yaml.root, "overrides")->first : NULL;
    for (const SettingsEntry *entry = top->overrides; ok && place; entry++, place = place->next)
        ok = yaml_check_keys(scope, place, OVERRIDE_FIELDS) &&
             ((entry->path && *entry->path) ||
              fail_on_line(scope, place->line, "an override needs a 'path'")) &&
             read_settings(scope, entry, place, config);
    return ok;
}

bool config_read(Scope *scope, const char *path, Config *config) {
    FileBytes bytes;
    *config = (Config){0};
    return file_read(scope, path, &bytes) &&
           (read_file(scope, bytes, config) || fail_at(scope, "%s", path));
}

bool settings_apply_to(const PathSettings *settings, const Source *source) {
    return !settings->pattern || path_matches(settings->pattern, source->path) ||
           path_matches(settings->pattern, source->file);
}
