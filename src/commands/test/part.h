// A range of a model's nodes as a model of its own, which a runtime can be given.
#ifndef CONVCHECK_COMMANDS_TEST_PART_H
#define CONVCHECK_COMMANDS_TEST_PART_H

#include "graph/case.h"
#include "graph/excerpt.h"
#include "graph/survey.h"

// It must stay in place.
typedef struct {
    const Graph *graph;
    const Bindings *inputs;
    Survey survey;
    Schedule schedule;
    Cutter cutter;
    const Trace *values; // the reference's
    size_t first;        // node of the part that is being cut
} Whole;

// For a graph without branches.
bool whole_prepare(Scope *scope, const Case *test_case, Whole *whole);

// It must stay in place.
typedef struct {
    Excerpt excerpt;
    Case test_case; // its inputs are the reference's values, rounded to their types
} Part;

// The values that the nodes from `first` to before `end` hand on. With `all`, each that they make.
bool range_outputs(Scope *scope, const Whole *whole, size_t first, size_t end, bool all,
                   Indices *outputs);

// The nodes from `first` on that make the outputs. `usable` is false if it lacks a value or a type.
bool part_cut(Scope *scope, Whole *whole, size_t first, const Indices *outputs, Part *part,
              bool *usable);

#endif
