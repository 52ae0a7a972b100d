// What a fix is going to change.
#ifndef CONVCHECK_COMMANDS_FIX_REPAIR_H
#define CONVCHECK_COMMANDS_FIX_REPAIR_H

#include "commands/case_choice.h"
#include "commands/fix/rewrite.h"

typedef struct {
    // The same model three times: as it declares itself, under --shape, and with its data.
    SurveyedCase declared, shaped, stored;
    CasePosition data_set; // the one in `stored`
    OtherDataSets others;
    JudgeOptions judge;
    Baseline baseline; // with a cause, if `stored` has expected outputs

    Rewriter rewriter;
    Mistake mistake;  // what the new model computes; no variants if that is what the old one does
    bool needs_shape; // some edit holds only under --shape
    size_t rewrite_count;
    Rewrite *rewrites;
} Repair;

// Must stay in place afterwards.
bool repair_plan(Scope *scope, const FixTask *task, Repair *repair);

bool repair_plan_explicit(Scope *scope, const FixTask *task, Repair *repair);

// In repair_cause.c. The first refuses the causes that lie in no node.
bool repair_read_causes(Scope *scope, const FixTask *task, Mistake *causes);
bool repair_plan_cause(Scope *scope, const FixTask *task, const Mistake *causes, Repair *repair);

// `site` is NULL unless the node is a conv.
Rewrite *repair_add_rewrite(Scope *scope, Repair *repair, int node, const ConvSite *site);

// Tries the sizes that the model declares, then those of --shape. A goal without a problem takes
// the site's. `obstacle` says why no spec will do, or is empty.
bool repair_choose_spec(Scope *scope, Repair *repair, int node, GeometryGoal goal, ConvSpec *spec,
                        Snippet *obstacle);

// Adds edits for the declared shapes that the rewritten nodes make stale, and for the inputs whose
// shapes they rely on.
bool repair_shapes(Scope *scope, Repair *repair);

// Holds the new model against the old one, or against the expected outputs, on every data set.
// Fails if they differ; `checked` says what was compared.
bool repair_verify(Scope *scope, const Repair *repair, const char *path, const char **checked);

static inline const SurveyedCase *repair_basis(const Repair *repair) {
    return repair->needs_shape ? &repair->shaped : &repair->declared;
}

#endif
