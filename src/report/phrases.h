// Wording that several report formats share. NULL means that memory ran out.
#ifndef CONVCHECK_REPORT_PHRASES_H
#define CONVCHECK_REPORT_PHRASES_H

#include "report/report.h"

// "8101 of 8192 values differ; worst at [0,1,0,63]: expected 0.41, the model gives -1.2, ..."
char *phrase_mismatch(Scope *scope, const OutputResult *output);

// "a, b and 12 more"
char *phrase_nodes(Scope *scope, const Strings *nodes, size_t at_most);

// "kernel-flipped + bias-dropped in /up2/ConvTranspose"
char *phrase_explanation(Scope *scope, const Explanation *explanation);

// The `explain` command that shows the explanation; "" if it has nothing to show.
char *phrase_explain_command(Scope *scope, const CaseResult *result, const Explanation *explanation,
                             const DataOptions *data);

// The case's message, or "" where its outputs, explanations and findings already say all of it.
const char *phrase_remark(const CaseResult *result);

// "vouches for 18 of 22 convs"; "" unless the case is a pass with convs.
Snippet phrase_coverage(const CaseResult *result);

// "12 cases: 10 pass, 2 fail (1 known)"
Snippet phrase_summary(const RunResult *run);

static inline bool result_differs(const OutputResult *output) {
    return output->judged &&
           (output->mismatched || !shape_equal(&output->shape, &output->stored_shape));
}

#endif
