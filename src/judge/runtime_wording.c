#include "judge/runtime_wording.h"

#include <string.h>
#include <strings.h>

// Only the word before a noun, since the name of a node or tensor could be "expected" too.
static const char *find_adjective(const char *text) {
    static const char *const NOUNS[] = {"output", "value", "tensor", "shape", "one"};
    for (const char *at = text; (at = strstr(at, " expected ")); at++)
        for (size_t i = 0; i < COUNT_OF(NOUNS); i++)
            if (strncmp(at + strlen(" expected "), NOUNS[i], strlen(NOUNS[i])) == 0)
                return at + 1;
    return NULL;
}

static bool reword(Scope *scope, const char **message) {
    const char *rest = *message;
    Text text = {.scope = scope};
    for (const char *word; rest && (word = find_adjective(rest));
         rest = word + strlen("expected")) {
        bool definite = word - rest >= 4 && strncasecmp(word - 4, "the ", 4) == 0;
        text_add(&text, "%.*s%s", (int)(word - rest), rest, definite ? "runtime's" : "runtime");
    }
    if (rest == *message)
        return true;
    text_add(&text, "%s", rest);
    return (*message = text_finish(&text)) != NULL;
}

bool result_name_runtime(Scope *scope, CaseResult *result) {
    bool ok = reword(scope, &result->message) && reword(scope, &result->remark);
    for (size_t i = 0; ok && i < result->output_count; i++) {
        result->outputs[i].of_runtime = true;
        ok = reword(scope, &result->outputs[i].where);
    }
    for (size_t i = 0; ok && i < result->explanation_count; i++)
        ok = reword(scope, &result->explanations[i].message);
    for (size_t i = 0; ok && i < result->finding_count; i++)
        ok = reword(scope, &result->findings[i].message);
    for (size_t i = 0; ok && i < result->trace.divergence_count; i++) {
        Divergence *divergence = &result->trace.divergences[i];
        divergence->output.of_runtime = true;
        ok = reword(scope, &divergence->message) && reword(scope, &divergence->output.where);
    }
    return ok;
}
