#include "report/baseline.h"

#include "base/file.h"
#include "formats/cases/patterns.h"
#include "report/json.h"
#include "report/status.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

// A known failure may grow or shrink by less than this factor.
static const double ORDER_OF_MAGNITUDE = 10;

struct Baseline {
    json_t *cases;    // by case_key
    json_t *compared; // by plain_path, then by name: the cases that had stored outputs
    CaseNames names;  // of the same
};

static const char *text_member(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static char *path_of(Scope *scope, const json_t *entry) {
    return path_plain(scope, text_member(entry, "path"));
}

static char *case_key(Scope *scope, const char *path, const json_t *entry) {
    return path ? text_format(scope, "%s %zu %s%s", text_member(entry, "verdict"), strlen(path),
                              path, text_member(entry, "name"))
                : NULL;
}

static size_t size_of(const json_t *object, const char *key) {
    return json_array_size(json_object_get(object, key));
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

static bool note_compared(Scope *scope, Baseline *baseline, const char *path, json_t *entry) {
    if (json_object_get(json_object_get(baseline->compared, path), text_member(entry, "name")))
        return true;
    if (!PUSH(scope, baseline->names.items, baseline->names.count,
              (CaseName){path, text_member(entry, "name")}))
        return false;
    return (json_object_get(baseline->compared, path) ||
            json_object_set_new(baseline->compared, path, json_object()) == 0) &&
           json_object_set(json_object_get(baseline->compared, path), text_member(entry, "name"),
                           entry) == 0;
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
        const char *path = path_of(scope, entry), *key = case_key(scope, path, entry);
        if (!key || json_object_set(baseline->cases, key, entry) != 0 ||
            (size_of(entry, "outputs") && !note_compared(scope, baseline, path, entry)))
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
    if (json_keep(scope, baseline->cases) && json_keep(scope, baseline->compared = json_object()) &&
        index_cases(scope, report, baseline))
        return baseline;
    error_locate(scope, "%s", path);
    return NULL;
}

CaseNames baseline_compared(const Baseline *baseline) {
    return baseline->names;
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

static bool agree_on(const json_t *a, const json_t *b, const char *key) {
    const json_t *first = json_object_get(a, key), *second = json_object_get(b, key);
    return first == second || json_equal(first, second);
}

static double mismatched(const json_t *output) {
    return json_number_value(json_object_get(output, "mismatched"));
}

// A value that is not finite is a string, and is like only itself.
static bool similar_errors(const json_t *before, const json_t *now) {
    static const char *const SIDES[] = {"stored", "reference"};
    double earlier = 0, current = 0;
    bool finite = true;
    for (size_t i = 0; i < COUNT_OF(SIDES); i++) {
        const json_t *a = json_object_get(before, SIDES[i]), *b = json_object_get(now, SIDES[i]);
        finite &= json_is_number(a) && json_is_number(b);
        if (!(json_is_number(a) && json_is_number(b)) && !agree_on(before, now, SIDES[i]))
            return false;
        earlier = json_number_value(a) - earlier;
        current = json_number_value(b) - current;
    }
    return !finite || fmax(fabs(earlier), fabs(current)) <=
                          ORDER_OF_MAGNITUDE * fmin(fabs(earlier), fabs(current));
}

// With `to_the_digit`, the worst element must hold the same value as before.
static bool same_output(const json_t *before, const json_t *now, bool to_the_digit) {
    if (!mismatched(now))
        return json_is_true(json_object_get(now, "judged")) || agree_on(before, now, "judged");
    const json_t *earlier = json_object_get(before, "worst"),
                 *current = json_object_get(now, "worst");
    return agree_on(before, now, "shape") && agree_on(before, now, "stored_shape") &&
           mismatched(now) <= ORDER_OF_MAGNITUDE * mismatched(before) &&
           similar_errors(earlier, current) &&
           (!to_the_digit ||
            (agree_on(earlier, current, "index") && agree_on(earlier, current, "stored")));
}

// None may have come or gone.
static bool same_outputs(const json_t *before, const json_t *now, bool to_the_digit) {
    const json_t *earlier = json_object_get(before, "outputs"),
                 *current = json_object_get(now, "outputs");
    for (size_t i = 0; i < json_array_size(current); i++) {
        const json_t *output = json_array_get(current, i);
        size_t at = agree_on(json_array_get(earlier, i), output, "name") ? i : 0;
        while (at < json_array_size(earlier) &&
               !agree_on(json_array_get(earlier, at), output, "name"))
            at++;
        if (at == json_array_size(earlier) ||
            !same_output(json_array_get(earlier, at), output, to_the_digit))
            return false;
    }
    return json_array_size(current) == json_array_size(earlier);
}

// Explanations are alternatives, so one in common is the same fault. A search that was cut short
// cannot show that a cause is still the same. Where there was none to compare, the values must be.
static bool same_fault(const json_t *before, const json_t *now) {
    const json_t *earlier = json_object_get(before, "explanations");
    const json_t *current = json_object_get(now, "explanations");
    bool cut_short = json_object_get(now, "search_cut_short");
    if (!json_array_size(earlier) && cut_short && !json_object_get(before, "search_cut_short"))
        return false;
    if (!json_array_size(earlier))
        return same_outputs(before, now, cut_short || json_array_size(current));
    for (size_t i = 0; i < json_array_size(current); i++)
        if (has_like(earlier, json_array_get(current, i), "causes", "nodes"))
            return same_outputs(before, now, false);
    return false;
}

static const char *next_letter(const char *text) {
    while (*text && !isalpha((unsigned char)*text))
        text++;
    return text;
}

// Only its message tells one error from another. Limits, and so the numbers, vary by machine.
static bool same_words(const char *a, const char *b) {
    while (a && *(a = next_letter(a)) && *a == *(b = next_letter(b)))
        a++, b++;
    return a && !*a && !*next_letter(b);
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

// For a case without outputs that the baseline does not have as such. Without its data, a case
// folder goes by its model's path, and a model's case has no name.
static bool notice_lost_data(Scope *scope, const Baseline *baseline, const char *path,
                             const char *name, CaseResult *result) {
    const char *slash = strrchr(path, '/');
    const char *folder = text_format(scope, "%.*s", slash ? (int)(slash - path) : 0, path);
    if (!folder)
        return false;
    const json_t *here = json_object_get(baseline->compared, path);
    if (!here && !*name)
        here = json_object_get(baseline->compared, folder);
    if (*name ? json_object_get(here, name) != NULL : json_object_size(here) > 0) {
        result->message =
            result->verdict == VERDICT_SKIPPED
                ? "The baseline has expected outputs for this case, and now the model has no "
                  "convolution."
                : "The baseline has expected outputs for this case, and now there are none.";
        result->verdict = VERDICT_UNCHECKED;
    }
    return true;
}

// Outputs are counted, since an exporter may rename them.
static bool notice_lost_outputs(Scope *scope, const Baseline *baseline, CaseResult *result) {
    const char *path = path_plain(scope, result->path);
    if (!path)
        return false;
    const json_t *before = json_object_get(json_object_get(baseline->compared, path), result->name);
    if (result->output_count < size_of(before, "outputs")) {
        result->verdict = VERDICT_UNCHECKED;
        result->message = "The expected outputs agree, but the baseline has more of them.";
    }
    scope_free(path);
    return true;
}

bool baseline_mark(Scope *scope, const Baseline *baseline, CaseResult *result) {
    bool compares_nothing = result->verdict == VERDICT_VALID || result->verdict == VERDICT_SKIPPED;
    if (result->verdict == VERDICT_PASS && !notice_lost_outputs(scope, baseline, result))
        return false;
    if (!case_needs_attention(result) && !compares_nothing)
        return true;
    Scope scratch = scope_open(scope->context);
    json_t *now = json_of_case(result);
    const char *path = json_keep(&scratch, now) ? path_of(&scratch, now) : NULL;
    const char *key = case_key(&scratch, path, now);
    const json_t *before = key ? json_object_get(baseline->cases, key) : NULL;
    result->known = before && case_needs_attention(result) && same_fault(before, now) &&
                    no_new_finding(before, now) &&
                    (result->verdict != VERDICT_ERROR ||
                     same_words(text_member(before, "message"), text_member(now, "message")));
    bool ok = key && (before || !compares_nothing ||
                      notice_lost_data(&scratch, baseline, path, text_member(now, "name"), result));
    scope_close(&scratch);
    return ok;
}
