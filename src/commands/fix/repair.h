// What a fix is going to change.
#ifndef CONVCHECK_COMMANDS_FIX_REPAIR_H
#define CONVCHECK_COMMANDS_FIX_REPAIR_H

#include "commands/fix/rewrite.h"

typedef struct {
    // The same model three times: as it declares itself, under --shape, and with its data.
    SurveyedCase declared, shaped, stored;
    OpenSource source; // has every data set
    size_t data_set;   // the one in `stored`
    OtherDataSets others;
    JudgeOptions judge;
    Baseline baseline; // with a cause, if `stored` has expected outputs
    bool named;        // by --node
    Rewriter rewriter;
    Mistake mistake;  // what the new model computes; no variants if that is what the old one does
    bool needs_shape; // some edit holds only under --shape
    size_t change_count, rewrite_count;
    NodeChange *changes;
    Rewrite *rewrites; // one for each change
} Repair;

// Must stay in place afterwards.
bool repair_plan(Scope *scope, const FixTask *task, Repair *repair);

// In repair_cause.c. The first refuses the causes that lie in no node.
bool repair_read_causes(Scope *scope, const FixTask *task, Mistake *causes);
bool repair_plan_cause(Scope *scope, const FixTask *task, const Mistake *causes, Repair *repair);

// Adds a change and its rewrite. `site` is NULL unless the node is a conv.
NodeChange *repair_begin_change(Scope *scope, Repair *repair, int node, const ConvSite *site);
bool change_add_reason(Scope *scope, NodeChange *change, const char *id);

// What a model cannot say is no error: the node stays, and the recorded error tells why.
bool change_leave_node(Scope *scope, NodeChange *change);

// Tries the sizes that the model declares, then those of --shape. A goal without a problem takes
// the site's.
bool repair_choose_spec(Scope *scope, Repair *repair, int node, GeometryGoal goal, ConvSpec *spec);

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
