// The cases that are still to be grouped, and which of their symptoms to believe.
#ifndef CONVCHECK_SUITE_SORTER_H
#define CONVCHECK_SUITE_SORTER_H

#include "suite/groups.h"

typedef struct {
    Scope *scope;
    Tester *tester;
    TestedCases *cases;
    bool *open;    // for each case: it went wrong, and is in no group yet
    bool *doubted; // for each case: its causes were coincidences
    Groups *groups;
    double deadline;
    bool deferring; // cases with computed operands start no group yet
} Sorter;

// The conv is in floats, and the graph computes its operands, which gives them many bits.
bool has_computed_operands(const Tested *tested);

// Whether its likeliest cause is one of precision.
bool lacks_precision(const Sorter *sorter, size_t index);

// Here and below, a NULL symptom stands for not having been searched.
bool case_shows(const Sorter *sorter, size_t index, const Symptom *symptom);

// NULL if no open case shows it.
Tested *simplest_open_case(const Sorter *sorter, const Symptom *symptom);

// False if no open case has been searched.
bool commonest_symptom(const Sorter *sorter, Symptom *commonest);

// Whether the case has wrong values, and at most a fitted cause.
bool lacks_a_firm_cause(const Sorter *sorter, size_t index);

// For a symptom with a cause.
bool is_coincidence(const Sorter *sorter, const Symptom *symptom, const Trigger *trigger);

#endif
