// SARIF 2.1.0, for code scanning.
#include "conv/warnings.h"
#include "mistakes/cause.h"
#include "report/annotation.h"
#include "report/glossary.h"
#include "report/json_value.h"

#include "base/random.h"
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static const char SCHEMA[] =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

static json_t *json_of_uri(Scope *scope, const char *path) {
    Text uri = {.scope = scope};
    if (*path == '/')
        text_add(&uri, "file://");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        text_add(&uri, (*at < 0x80 && isalnum(*at)) || strchr("-._~/", *at) ? "%c" : "%%%02X", *at);
    return json_string(text_finish(&uri));
}

// In a SARIF message, single braces mark a placeholder.
static json_t *json_of_message(Scope *scope, const char *message) {
    Text text = {.scope = scope};
    while (*message) {
        int plain = (int)strcspn(message, "{}");
        bool brace = message[plain] != '\0';
        text_add(&text, "%.*s%.*s", plain + brace, message, brace, message + plain);
        message += plain + brace;
    }
    const char *escaped = text_finish(&text);
    return escaped ? json_pack("{so}", "text", json_of_text(escaped)) : NULL;
}

static json_t *json_of_sentences(Scope *scope, const char *const *parts, size_t count) {
    Text text = {.scope = scope};
    text_join(&text, parts, count, " ");
    return json_pack("{ss}", "text", text_finish(&text));
}

// GitHub requires all three texts.
static json_t *json_of_rule(Scope *scope, const char *id) {
    const GlossaryEntry *entry = glossary_find(id);
    const Cause *cause = cause_find(id);
    const Warning *warning = warning_find(id);
    const char *meaning =
        cause     ? text_format(scope, "The two sides differ as they would if %s.", cause->summary)
        : warning ? warning->situation
        : entry   ? entry->meaning
                  : id;
    const char *parts[] = {meaning,
                           cause     ? cause->usually
                           : warning ? warning->ruling
                           : entry   ? entry->advice
                                     : id,
                           text_format(scope, "`convcheck help %s` tells more.", id)};
    if (!meaning || !parts[2])
        return NULL;
    return json_pack("{ss so so so}", "id", id, "shortDescription",
                     json_of_sentences(scope, parts, 1), "fullDescription",
                     json_of_sentences(scope, parts, 2), "help",
                     json_of_sentences(scope, parts + 1, 2));
}

static json_t *json_of_location(Scope *scope, const Annotation *annotation) {
    json_t *nodes = json_array();
    for (size_t i = 0; i < annotation->nodes.count; i++) // the index keeps like-named nodes apart
        nodes = json_push(nodes, json_pack("{so ss s{sI}}", "name",
                                           json_of_text(annotation->nodes.items[i]), "kind",
                                           "element", "properties", "position", (json_int_t)i));
    return json_pack("{s{s{so} s{si si si si}} so}", "physicalLocation", "artifactLocation", "uri",
                     json_of_uri(scope, annotation->file), "region", "startLine", 1, "startColumn",
                     1, "endLine", 1, "endColumn", 1, "logicalLocations", nodes);
}

// Every result lies at its file's start, so GitHub could not tell two of one rule apart by their
// lines. This stays the same when the model's bytes, or the values in the message, change.
static Snippet fingerprint(const Annotation *annotation) {
    const char *parts[] = {annotation->result->path, annotation->result->name,
                           annotation->nodes.count ? annotation->nodes.items[0] : ""};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = hash_bytes(hash, parts[i], strlen(parts[i]) + 1);
    return snippet_format("%016" PRIx64 ":1", hash);
}

static json_t *json_of_result(Scope *scope, const Annotation *annotation) {
    Scope scratch = scope_open(scope->context);
    json_t *result = json_pack("{ss ss so s[o] s{ss}}", "ruleId", annotation->rule, "level",
                               level_name(annotation->level), "message",
                               json_of_message(&scratch, annotation->message), "locations",
                               json_of_location(&scratch, annotation), "partialFingerprints",
                               "primaryLocationLineHash", fingerprint(annotation).text);
    scope_close(&scratch);
    return result;
}

static bool has_rule(const json_t *rules, const char *id) {
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (text_equal(id, json_string_value(json_object_get(json_array_get(rules, i), "id"))))
            return true;
    return false;
}

bool report_sarif(Scope *scope, FILE *stream, const RunResult *run, const ReportOptions *options) {
    Annotations annotations = {0};
    if (!annotations_of(scope, run, options, &annotations))
        return false;
    json_t *rules = json_array(), *results = json_array();
    for (size_t i = 0; i < annotations.count; i++) {
        const Annotation *annotation = &annotations.items[i];
        if (!has_rule(rules, annotation->rule))
            rules = json_push(rules, json_of_rule(scope, annotation->rule));
        results = json_push(results, json_of_result(scope, annotation));
    }
    json_t *tool = json_pack("{s{ss ss so}}", "driver", "name", "convcheck", "version",
                             CONVCHECK_VERSION, "rules", rules);
    return json_write(scope, stream,
                      json_pack("{ss ss s[{so so}]}", "$schema", SCHEMA, "version", "2.1.0", "runs",
                                "tool", tool, "results", results));
}
