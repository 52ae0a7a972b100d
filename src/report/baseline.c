#include "report/baseline.h"

#include "base/file.h"
#include "report/json.h"
#include "report/status.h"

#include <string.h>

struct Baseline {
    json_t *cases; // by case_key
};

static const char *text_member(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

// "./models/" and "models" are one path.
static char *case_key(Scope *scope, const json_t *entry) {
    const char *path = text_member(entry, "path");
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    int length = (int)strlen(path) - text_ends_with(path, "/");
    return text_format(scope, "%s %d %.*s%s", text_member(entry, "verdict"), length, length, path,
                       text_member(entry, "name"));
}

static json_t *load_report(Scope *scope, const char *path) {
    FileBytes bytes;
    if (!file_read(scope, path, &bytes))
        return NULL;
    size_t mark = bytes.size >= 3 && memcmp(bytes.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t error;
    json_t *report = json_loadb((const char *)bytes.data + mark, bytes.size - mark, 0, &error);
    if (!report)
        error_set(scope, ERROR_INPUT, "%s:%d: a baseline is a JSON report in UTF-8: %s", path,
                  error.line, error.text);
    return report && json_keep(scope, report) ? report : NULL;
}

static bool index_cases(Scope *scope, const json_t *report, Baseline *baseline) {
    const json_t *cases = json_object_get(report, "cases");
    if (!json_is_array(cases) ||
        json_integer_value(json_object_get(report, "schema")) != JSON_SCHEMA_VERSION)
        return fail(scope, ERROR_INPUT, "a baseline is a report with \"schema\": %d and \"cases\"",
                    JSON_SCHEMA_VERSION);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        json_t *entry = json_array_get(cases, i);
        if (!text_member(entry, "path") || !text_member(entry, "name") ||
            !text_member(entry, "verdict"))
            return fail(scope, ERROR_INPUT, "cases[%zu] lacks its path, name or verdict", i);
        const char *key = case_key(scope, entry);
        if (!key || json_object_set(baseline->cases, key, entry) != 0)
            return fail(scope, ERROR_LIMIT, "out of memory");
        scope_free(key);
    }
    return true;
}

Baseline *baseline_read(Scope *scope, const char *path) {
    const json_t *report = load_report(scope, path);
    Baseline *baseline = report ? scope_alloc(scope, 1, sizeof *baseline) : NULL;
    if (!baseline)
        return NULL;
    baseline->cases = json_object();
    if (json_keep(scope, baseline->cases) && index_cases(scope, report, baseline))
        return baseline;
    error_locate(scope, "%s", path);
    return NULL;
}

// Whether an object in the list agrees with `item` on both members.
static bool has_like(const json_t *list, const json_t *item, const char *what, const char *where) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *other = json_array_get(list, i);
        if (json_equal(json_object_get(other, what), json_object_get(item, what)) &&
            json_equal(json_object_get(other, where), json_object_get(item, where)))
            return true;
    }
    return false;
}

// Explanations are alternatives, so one in common is the same fault. A search that ran out of
// time says nothing either way.
static bool same_cause(const json_t *before, const json_t *now) {
    const json_t *earlier = json_object_get(before, "explanations");
    const json_t *current = json_object_get(now, "explanations");
    if (!json_array_size(current))
        return !json_array_size(earlier) || json_object_get(now, "search_cut_short");
    if (!json_array_size(earlier))
        return json_object_get(before, "search_cut_short");
    for (size_t i = 0; i < json_array_size(current); i++)
        if (has_like(earlier, json_array_get(current, i), "causes", "nodes"))
            return true;
    return false;
}

static bool no_new_finding(const json_t *before, const json_t *now) {
    const json_t *findings = json_object_get(now, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        if (!text_equal(text_member(finding, "level"), level_name(LEVEL_NOTE)) &&
            !has_like(json_object_get(before, "findings"), finding, "id", "node"))
            return false;
    }
    return true;
}

bool baseline_mark(Scope *scope, const Baseline *baseline, CaseResult *result) {
    if (!case_needs_attention(result))
        return true;
    Scope scratch = scope_open(scope->context);
    json_t *now = json_of_case(result);
    const char *key = json_keep(&scratch, now) ? case_key(&scratch, now) : NULL;
    const json_t *before = key ? json_object_get(baseline->cases, key) : NULL;
    result->known = before && same_cause(before, now) && no_new_finding(before, now);
    scope_close(&scratch);
    return key != NULL;
}
