// Reading a node and its neighbours, and giving its call another node.
#ifndef CONVCHECK_MISTAKES_NODES_NODE_H
#define CONVCHECK_MISTAKES_NODES_NODE_H

#include "mistakes/rule.h"

#include <inttypes.h>

// Each gives the fallback unless the node has such an attribute.
int64_t node_int(const Node *node, const char *name, int64_t fallback);
double node_real(const Node *node, const char *name, double fallback);
const char *node_string(const Node *node, const char *name, const char *fallback);

extern const char *const NORMS[]; // the operators that have an epsilon

// Whether the target's output holds floats that depend on the graph's inputs.
bool computes_data(const Target *target);

// The first node after `after` that reads the value, or NULL. `after` may be NULL.
const Node *next_reader(const Evaluation *at, int value, const Node *after);

// Whether the value is one constant, which it then gives.
bool constant_value(const Evaluation *at, int value, double *constant);

// The position of the node's operand that is one constant, and its value; or ABSENT.
int constant_operand(const Evaluation *at, const Node *node, double *constant);

// Points the call at a copy of its node, which the caller may then change.
Node *own_node(Edit *edit);

// Each replaces or adds an attribute. The name and the string must outlast the call.
bool set_int(Edit *edit, const char *name, int64_t value);
bool set_ints(Edit *edit, const char *name, const int64_t *values, size_t count);
bool set_real(Edit *edit, const char *name, double value);
bool set_string(Edit *edit, const char *name, const char *value);
bool drop_attribute(Edit *edit, const char *name);

// Gives the call that operand, with absent ones before it as needed. NULL takes it away.
bool set_operand(Edit *edit, size_t position, const Tensor *tensor);

// Makes the output a copy of that tensor, broadcast to its shape.
bool copy_to_output(Edit *edit, const Tensor *operand);

// The padding causes on a pool, which apply to the conv with the same windows.
int pool_variants(const Cause *cause, const Target *target, bool inverse);
int pool_rarity(const Variant *variant, const Target *target);
bool move_pool_windows(Edit *edit);

// The graph's output that holds nothing but the target's values, perhaps rearranged; or ABSENT.
int output_fed_by(const Target *target);

#endif
