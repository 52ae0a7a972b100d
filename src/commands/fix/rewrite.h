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
    NodeEdit edit;
    Text said; // all that `edit` does, so two edits that say the same are the same
} Rewrite;

enum { EDIT_X, EDIT_W, EDIT_OFFSETS, EDIT_B }; // of NodeEdit.inputs

bool rewriter_start(Scope *scope, const Case *test_case, Rewriter *rewriter);
Rewrite rewrite_start(Rewriter *rewriter, int index, const ConvSite *site);

// How many nodes of the graph this one message of the file stands for: one for each call of its
// function.
size_t rewrite_instances(const Rewrite *rewrite);

// Where to insert nodes. Fails if the conv is of another domain, whose opset says nothing of ours.
bool rewrite_linker(Rewrite *rewrite, Chain *chain, Linker *linker);

// The functions below fail with ERROR_UNSUPPORTED if a model cannot say what they are asked for.

// Gives the node this spec, with the kernel and the border of `read`.
bool rewrite_geometry(Rewrite *rewrite, const ConvSpec *spec, const ConvProblem *read);

// Makes the Pad before the node give way: its pads are part of the node's new geometry.
void rewrite_without_outer_pad(Rewrite *rewrite);

// Gives the node the operands that the reading has. Comes before the geometry.
bool rewrite_operands(Rewrite *rewrite, const MistakenSubject *mistaken);

// Moves the output's channels as the reading does. Comes last.
bool rewrite_output(Rewrite *rewrite, const MistakenSubject *mistaken);

// Turns a node that is no conv from one call into the other, whose attributes must last.
bool rewrite_node(Rewrite *rewrite, const OpCall *before, const OpCall *after);

#endif
