// What a search for cases met, and made no case of.
#ifndef CONVCHECK_FORMATS_CASES_LEFT_OUT_H
#define CONVCHECK_FORMATS_CASES_LEFT_OUT_H

#include <stddef.h>

typedef struct {
    size_t excluded;      // models, case files and further data sets that a pattern matched
    size_t broken_links;  // which may have led to cases
    size_t variants;      // models that lie beside a model.onnx with data
    size_t stray_tensors; // tensor files with no model near
} LeftOut;

#endif
