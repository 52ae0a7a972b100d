// What a fix is going to change.
#ifndef CONVCHECK_COMMANDS_FIX_REPAIR_H
#define CONVCHECK_COMMANDS_FIX_REPAIR_H

#include "commands/fix/rewrite.h"

typedef struct {
    // The same model three times: as it declares itself, under --shape, and with its data.
    SurveyedCase declared, shaped, stored;
    JudgeOptions judge;
    Rewriter rewriter;
    Mistake mistake;  // what the new model computes; no steps if that is what the old one does
    bool needs_shape; // some edit holds only under --shape
    size_t change_count, rewrite_count;
    NodeChange *changes;
    Rewrite *rewrites; // one for each change
} Repair;

// Must stay in place afterwards.
bool repair_plan(Scope *scope, const FixTask *task, Repair *repair);

// Adds edits for the declared shapes that the rewritten nodes make stale, and for the inputs whose
// shapes they rely on.
bool repair_shapes(Scope *scope, Repair *repair);

// Holds the new model against the old one, or against the stored outputs. Fails if they differ;
// `checked` says what was compared.
bool repair_verify(Scope *scope, const Repair *repair, const char *path, const char **checked);

static inline const SurveyedCase *repair_basis(const Repair *repair) {
    return repair->needs_shape ? &repair->shaped : &repair->declared;
}

#endif
