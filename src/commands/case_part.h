// The few nodes that make one value from given ones, as a case of their own. Working on each of a
// model's convs in turn then takes no time for the rest of it.
#ifndef CONVCHECK_COMMANDS_CASE_PART_H
#define CONVCHECK_COMMANDS_CASE_PART_H

#include "commands/subject.h"
#include "graph/excerpt.h"

// Must stay in place.
typedef struct {
    Cutter cutter;
    const SurveyedCase *whole;
    const Bindings *given;
} PartMaker;

bool part_maker_start(Scope *scope, const SurveyedCase *whole, PartMaker *maker);

typedef struct {
    SurveyedCase surveyed;
    const ConvSite *site; // that of the value's node, if it is a conv
    int value;
    const int *whole_values; // for each of its own values
} CasePart;

// The part also ends at the graph's inputs and at what a loop gives, without data unless `given`
// has some. Its nodes run, in whichever branch they lie.
bool part_make(Scope *scope, PartMaker *maker, const Bindings *given, int value, CasePart *part);

// The part of one conv: X comes from the case if it is an input of the graph, or such an input
// behind the conv's Pad, and otherwise has no data.
bool part_of_site(Scope *scope, PartMaker *maker, const ConvSite *site, CasePart *part);

#endif
