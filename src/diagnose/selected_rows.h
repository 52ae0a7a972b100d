// The rows that a selection gives, as selection.c pairs them and selection_ties.c accounts for
// them.
#ifndef CONVCHECK_DIAGNOSE_SELECTED_ROWS_H
#define CONVCHECK_DIAGNOSE_SELECTED_ROWS_H

#include "diagnose/outputs.h"
#include "tolerance/rows.h"

// Rows are apart by the largest difference in a column, over that column's size. This far apart,
// they are never one row, however coarse.
static const double ANOTHER_ROW = 0.25;

// The outputs that have the same rows.
typedef struct {
    size_t *members;
    Rows ours;
    double roundoff;
    bool coarse; // its noise is not that of its type
    bool open;   // it has the lines of a selection that leaves their order open
} RowGroup;

// The other side of a group: the stored tensors, or a sample's.
typedef struct {
    bool fits; // only the number of rows differs, and alike in each tensor
    Rows rows;
    Pairing pairing;
} RowSide;

static inline const Tensor *stored_as_given(const Output *output) {
    return output->unarranged ? output->unarranged : output->stored;
}

static inline size_t height_of(const Rows *rows) {
    return rows->blocks * rows->length;
}

// Whether the output's order is open, and its rows are too many to pair.
bool has_too_many_open_rows(const Output *output);

// Leaves the group empty unless that output is the first of one.
bool row_group_from(Scope *scope, const Outputs *outputs, size_t first, RowGroup *group);

// Without a sample, the other side is what is stored.
bool row_side_pair(Scope *scope, const Outputs *outputs, const RowGroup *group,
                   const Bindings *sample, RowSide *side);

// Unpairs the rows that a sample has replaced, which lie far beyond what it does to most.
bool row_side_drop_replaced(Scope *scope, const RowGroup *group, const RowSide *sample,
                            double *limit);

// Puts the stored rows in the order of their partners.
bool row_side_arrange(Scope *scope, Outputs *outputs, const RowGroup *group, const RowSide *stored);

#endif
