// After a selection such as TopK or NonMaxSuppression, near ties may order the rows otherwise or
// keep other ones. Rows are therefore compared with their counterparts, wherever those stand, and
// noise has to show that each difference in the order or the choice is such a tie.
#ifndef CONVCHECK_DIAGNOSE_SELECTION_H
#define CONVCHECK_DIAGNOSE_SELECTION_H

#include "diagnose/outputs.h"

// Where the stored rows mostly resemble the computed ones, puts them in that order, for now
// without asking why they differ.
bool selection_arrange(Scope *scope, Outputs *outputs);

// Whether there are selected rows, and whether any have been arranged.
bool has_selection(const Outputs *outputs);
bool is_arranged(const Outputs *outputs);

// Leaves the stored rows arranged only if near ties account for it. Rows that a tie may replace
// are then taken to agree, and their output says whether samples have had what is stored instead.
bool selection_justify(Scope *scope, Outputs *outputs, Precision precision);

// Puts a sample's rows in the computed order, leaving out those that it has replaced. It has one
// tensor for each output.
bool selection_align(Scope *scope, const Outputs *outputs, Bindings *sample);

#endif
