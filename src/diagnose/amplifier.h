// Where rounding errors become large, when they drown an output.
#ifndef CONVCHECK_DIAGNOSE_AMPLIFIER_H
#define CONVCHECK_DIAGNOSE_AMPLIFIER_H

#include "diagnose/outputs.h"

typedef struct {
    int node;             // ABSENT if the errors only grow bit by bit
    int input;            // the value whose errors it magnifies
    double before, after; // the errors there and in its result, as shares of how those vary
} Amplifier;

// Follows one sample's largest errors back from the value, to the first node that magnifies them.
bool amplifier_find(Scope *scratch, const Setup *setup, int value, Amplifier *amplifier);

#endif
