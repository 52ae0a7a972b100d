// What the two directions of node-skipped share.
#ifndef CONVCHECK_MISTAKES_NODES_SKIPPED_H
#define CONVCHECK_MISTAKES_NODES_SKIPPED_H

#include "mistakes/nodes/node.h"

extern const char *const ACTIVATIONS[];

// Whether the value is present, and no initializer or Constant.
bool is_computed(const Graph *graph, int value);

// In lacked.c: the functions of a Rule, for the inverse variants.
int lacked_variants(const Target *target);
int lacked_rarity(const Target *target, int variant);
bool describe_lack(Edit *edit);
bool restore_lacked(Edit *edit);
int shortcut_source(const Graph *graph, int node, int variant);

#endif
