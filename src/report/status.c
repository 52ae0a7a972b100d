#include "report/status.h"

Status case_status(const CaseResult *result, bool strict) {
    if (result->verdict == VERDICT_ERROR)
        return STATUS_ERROR;
    if (result->verdict == VERDICT_FAIL || result->verdict == VERDICT_INVALID ||
        (strict && result_first_warning(result)))
        return STATUS_FAILED;
    return result->verdict == VERDICT_UNCHECKED ? STATUS_UNCHECKED : STATUS_OK;
}

Status run_status(const RunResult *run, bool strict) {
    bool seen[STATUS_UNCHECKED + 1] = {false}, judged_any = run->may_be_empty;
    for (size_t i = 0; i < run->case_count; i++) {
        const CaseResult *result = &run->cases[i];
        judged_any |= result->verdict != VERDICT_SKIPPED;
        seen[case_status(result, strict)] |= !result->known;
    }
    if (seen[STATUS_ERROR])
        return STATUS_ERROR;
    if (seen[STATUS_FAILED])
        return STATUS_FAILED;
    return seen[STATUS_UNCHECKED] || !judged_any ? STATUS_UNCHECKED : STATUS_OK;
}

Status error_status(const Scope *scope) {
    return case_status(&(CaseResult){.verdict = error_verdict(scope)}, false);
}

bool case_needs_attention(const CaseResult *result) {
    return case_status(result, true) != STATUS_OK;
}
