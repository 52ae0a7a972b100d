// Telling narrow arithmetic from a fault. A narrow type's tolerance covers every small fault, so
// the errors must also bear one of its signatures.
#ifndef CONVCHECK_DIAGNOSE_PRECISION_H
#define CONVCHECK_DIAGNOSE_PRECISION_H

#include "diagnose/view.h"

typedef struct {
    Precision signed_by; // TF32 stands for float16's digits too, unless the outputs are halves
    Precision sized_as;  // one whose errors are about as large, with or without its signature
} Signature;

// Of the view's errors.
bool precision_signature(View *view, Signature *signature);

// Whether narrow arithmetic has plainly had a part, so that no cause can be exact without it.
bool precision_is_likely(View *view, Precision precision, bool *likely);

// "tf32", as --precision spells it.
const char *precision_name(Precision precision);

#endif
