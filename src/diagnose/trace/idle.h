// The parts of a model that its inputs keep from the outputs, so that those say nothing of them.
#ifndef CONVCHECK_DIAGNOSE_TRACE_IDLE_H
#define CONVCHECK_DIAGNOSE_TRACE_IDLE_H

#include "diagnose/trace/usage.h"

// IDLE_X and IDLE_Y are the operands of a Where.
typedef enum { IDLE_THEN, IDLE_ELSE, IDLE_X, IDLE_Y, IDLE_BODY, IDLE_EMPTY_OUTPUT } IdleKind;

typedef struct {
    IdleKind kind;
    const Node *owner; // the If, Where or loop; NULL for an output
    bool dead;         // no input of these shapes can make it count
    size_t count;
    const int *results;
} IdlePart;

typedef struct {
    size_t count;
    IdlePart *items;
} IdleParts;

static inline bool is_branch(const IdlePart *part) {
    return part->kind == IDLE_THEN || part->kind == IDLE_ELSE;
}

static inline bool is_operand(const IdlePart *part) {
    return part->kind == IDLE_X || part->kind == IDLE_Y;
}

// Lists the outermost ones that the wanted outputs depend on. `shapes` has no data, and says which
// sizes of the inputs cannot change.
bool idle_parts_find(Scope *scope, const Graph *graph, const Usage *usage, const Bindings *shapes,
                     const Bindings *wanted, IdleParts *parts);

#endif
