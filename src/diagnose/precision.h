// Telling narrow arithmetic from a wrong convention.
#ifndef CONVCHECK_DIAGNOSE_PRECISION_H
#define CONVCHECK_DIAGNOSE_PRECISION_H

#include "diagnose/outputs.h"

typedef struct {
    Precision named;     // the arithmetic that explains the mismatch, or PRECISION_DECLARED
    bool doubtful;       // named a 16-bit type, though the stored values are finer
    bool also_float16;   // named TF32, and float16 operands would look the same
    Precision tolerated; // the finest one under which it would pass, explained or not
} PrecisionFinding;

// For a judged trial that does not match. Leaves the trial as it is.
bool find_precision(Context *context, const Outputs *outputs, PrecisionFinding *finding);

// "tf32", as --precision spells it.
const char *precision_name(Precision precision);

#endif
