// The edits that a fix makes, gathered node by node.
#ifndef CONVCHECK_COMMANDS_FIX_REWRITE_H
#define CONVCHECK_COMMANDS_FIX_REWRITE_H

#include "commands/fix/fix.h"
#include "commands/fix/links.h"
#include "commands/subject_mistake.h"

// What is known of the whole model.
typedef struct {
    Scope *scope;
    const Graph *graph;
    Schedule schedule; // tells which values depend on the model's inputs
    size_t *uses;      // for each value
    ModelEdit edit;
} Rewriter;

// One node's edit in the making.
typedef struct {
    Rewriter *rewriter;
    const ConvSite *site; // NULL unless it is a conv
    const Node *node;
    NodeChange change;
    NodeEdit edit;
    Text said; // all that `edit` does, so two edits that say the same are the same
} Rewrite;

enum { EDIT_X, EDIT_W, EDIT_OFFSETS, EDIT_B }; // of NodeEdit.inputs

bool rewriter_start(Scope *scope, const Case *test_case, Rewriter *rewriter);
Rewrite rewrite_start(Rewriter *rewriter, int index, const ConvSite *site);

// How many nodes of the graph this one message of the file stands for: one for each call of its
// function.
size_t rewrite_instances(const Rewrite *rewrite);

// Leaves the node as it is, for a reason that is no error, and gives false.
bool rewrite_refuse(Rewrite *rewrite, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool rewrite_refused(const Rewrite *rewrite) {
    return !rewrite->change.rewritten;
}

// Adds a clause to `said`.
void rewrite_say(Rewrite *rewrite, const char *format, ...) PRINTF_LIKE(2, 3);

// Where to insert nodes. Refuses if the conv is of another domain, whose opset says nothing of
// ours.
bool rewrite_linker(Rewrite *rewrite, Chain *chain, Linker *linker);

// The functions below refuse what a model cannot say.

// Gives the node this spec, with the kernel and the border of `read`.
bool rewrite_geometry(Rewrite *rewrite, const ConvSpec *spec, const ConvProblem *read);

// Makes the Pad before the node give way: its pads are part of the node's new geometry.
void rewrite_without_outer_pad(Rewrite *rewrite);

// Gives the node the operands that the mistake has. Comes before the geometry.
bool rewrite_operands(Rewrite *rewrite, const MistakenSubject *mistaken);

// Moves the output's channels as the mistake does. Comes last.
bool rewrite_output(Rewrite *rewrite, const MistakenSubject *mistaken);

// Turns a node that is no conv from one call into the other, whose attributes must last.
bool rewrite_node(Rewrite *rewrite, const OpCall *before, const OpCall *after);

#endif
