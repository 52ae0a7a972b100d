#include "commands/check/omissions.h"

#include "judge/findings.h"

static bool note_unused(Scope *scope, const char *list, CaseResult *result) {
    return !list ||
           result_add_finding(scope, result, "unused-data", LEVEL_NOTE, "",
                              snippet_format("not used as input or output: %s", list).text);
}

bool record_omissions(Scope *scope, const CaseOptions *options, const Case *test_case,
                      const UnusedFiles *unused, CaseResult *result) {
    if (result->verdict == VERDICT_SKIPPED)
        return true;
    Findings findings = {scope, .options = &options->judge, .result = result};
    size_t before = result->finding_count;
    if (unused->outputs &&
        !warn(&findings, WARNING_UNUSED_OUTPUTS, &(Node){.name = ""}, unused->outputs))
        return false;
    bool warned = result->finding_count > before;
    if (result->verdict == VERDICT_VALID && (warned || options->require_outputs)) {
        result->verdict = VERDICT_UNCHECKED;
        result->message =
            warned ? "No values were compared, though files nearby may be outputs. The nodes are "
                     "valid."
                   : "There are no expected outputs, and they are required. The nodes are valid.";
    }
    if (result->verdict == VERDICT_PASS && warned && unused->orphan) {
        result->verdict = VERDICT_UNCHECKED;
        result->message = "The expected values agree with the model, but other outputs lie nearby "
                          "that could not be compared.";
    }
    result->tolerance_configured = options->tolerance_configured && result->output_count;
    return note_unused(scope, unused->others, result) &&
           note_unused(scope, test_case->unused, result);
}
