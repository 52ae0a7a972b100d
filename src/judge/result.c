#include "judge/result.h"

const char *verdict_name(Verdict verdict) {
    static const char *const NAMES[] = {"pass",    "valid", "skipped",  "fail",
                                        "invalid", "error", "unchecked"};
    return NAMES[verdict];
}

const char *level_name(Level level) {
    static const char *const NAMES[] = {"note", "warning", "error"};
    return NAMES[level];
}

void run_summary(const RunResult *run, size_t counts[VERDICT_COUNT]) {
    for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
        counts[verdict] = 0;
    for (size_t i = 0; i < run->case_count; i++)
        counts[run->cases[i].verdict]++;
}

const Finding *result_first_warning(const CaseResult *result) {
    for (size_t i = 0; i < result->finding_count; i++)
        if (result->findings[i].level == LEVEL_WARNING)
            return &result->findings[i];
    return NULL;
}

bool result_add_finding(Scope *scope, CaseResult *result, const char *id, Level level,
                        const char *node, const char *message) {
    Finding finding = {id, level, text_copy(scope, node), text_copy(scope, message)};
    if (!finding.node || !finding.message)
        return false;
    return PUSH(scope, result->findings, result->finding_count, finding);
}

Verdict error_verdict(const Scope *scope) {
    ErrorKind kind = scope_error(scope)->kind;
    return kind == ERROR_INVALID       ? VERDICT_INVALID
           : kind == ERROR_UNSUPPORTED ? VERDICT_UNCHECKED
                                       : VERDICT_ERROR;
}

bool result_from_error(Scope *scope, CaseResult *result) {
    if (error_is_cancellation(scope))
        return false;
    Verdict verdict = error_verdict(scope);
    const char *message = text_copy(scope, scope_error(scope)->message);
    // Whatever else the result holds may be half made.
    *result = (CaseResult){.path = result->path ? result->path : "",
                           .name = result->name ? result->name : "",
                           .file = result->file,
                           .verdict = message ? verdict : VERDICT_ERROR,
                           .message = message ? message : "out of memory"};
    return true;
}
