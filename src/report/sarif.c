// SARIF 2.1.0, for code scanning.
#include "conv/warnings.h"
#include "mistakes/cause.h"
#include "report/annotation.h"
#include "report/glossary.h"
#include "report/json_value.h"

#include <ctype.h>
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

static json_t *json_of_rule(const char *id) {
    const GlossaryEntry *entry = glossary_find(id);
    const Cause *cause = cause_find(id);
    const Warning *warning = warning_find(id);
    Snippet description = snippet_format("%s", warning ? warning->situation
                                               : entry ? entry->meaning
                                                       : id);
    if (cause)
        description = snippet_format("The two sides differ as they would if %s.", cause->summary);
    json_t *rule = json_pack("{ss s{so}}", "id", id, "shortDescription", "text",
                             json_of_text(description.text));
    const char *help = cause     ? cause->usually
                       : warning ? warning->ruling
                       : entry   ? entry->advice
                                 : NULL;
    return help ? json_put(rule, "help", json_pack("{ss}", "text", help)) : rule;
}

static json_t *json_of_location(Scope *scope, const Annotation *annotation) {
    json_t *nodes = json_array();
    for (size_t i = 0; i < annotation->nodes.count; i++) // the index keeps like-named nodes apart
        nodes = json_push(nodes, json_pack("{so ss s{sI}}", "name",
                                           json_of_text(annotation->nodes.items[i]), "kind",
                                           "element", "properties", "position", (json_int_t)i));
    return json_pack("{s{s{so} s{si}} so}", "physicalLocation", "artifactLocation", "uri",
                     json_of_uri(scope, annotation->file), "region", "startLine", 1,
                     "logicalLocations", nodes);
}

static json_t *json_of_result(Scope *scope, const Annotation *annotation) {
    Scope scratch = scope_open(scope->context);
    json_t *result = json_pack("{ss ss so s[o]}", "ruleId", annotation->rule, "level",
                               level_name(annotation->level), "message",
                               json_of_message(&scratch, annotation->message), "locations",
                               json_of_location(&scratch, annotation));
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
            rules = json_push(rules, json_of_rule(annotation->rule));
        results = json_push(results, json_of_result(scope, annotation));
    }
    json_t *tool = json_pack("{s{ss ss so}}", "driver", "name", "convcheck", "version",
                             CONVCHECK_VERSION, "rules", rules);
    return json_write(scope, stream,
                      json_pack("{ss ss s[{so so}]}", "$schema", SCHEMA, "version", "2.1.0", "runs",
                                "tool", tool, "results", results));
}
