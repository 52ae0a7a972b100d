// What the writers of the four frameworks' modules share.
#ifndef CONVCHECK_COMMANDS_COMPARE_PORT_MODULE_H
#define CONVCHECK_COMMANDS_COMPARE_PORT_MODULE_H

#include "conv/plan.h"

#include <inttypes.h>

// A Python expression for each spatial axis.
typedef struct {
    int count;
    Snippet items[MAX_SPATIAL];
} PerAxis;

typedef struct {
    Text code;
    const ConvSpec *spec;
    const ConvPlan *plan; // its pads hold for every input size, unless `sized`
    bool sized;           // the pads follow from the input's size, so they are variables
    bool pads, grows;     // some pad may be non-zero; some end may be negative
    bool strided, dilated;
    PerAxis begin, end; // a ConvTranspose's end is net of its output_padding
    PerAxis growth;     // what a negative end adds
    Snippet strides, dilations;
} Module;

typedef struct {
    const char *name;
    int highest_rank;
    const char *preamble; // imports and settings
    void (*write_conv)(Module *module);
    void (*write_transposed)(Module *module);
} Porter;

extern const Porter PYTORCH_PORTER, TENSORFLOW_PORTER, JAX_PORTER, SCIPY_PORTER;

// One line of the function's body.
void module_line(Module *module, const char *format, ...) PRINTF_LIKE(2, 3);

// "(2,)" or "(2, 1)"
Snippet tuple_text(const int64_t *values, int count);

// "(0, 1), (2, 3)"; a missing `first` stands for zeros.
Snippet pairs_text(const PerAxis *first, const PerAxis *second);

// "::2, ::1"
Snippet steps_text(const int64_t *steps, int count);

// "1:-1, :": what a ConvTranspose keeps of its full output, once that has grown.
Snippet crop_text(const Module *module);

// The statement that adds b along y's second axis.
void module_add_bias(Module *module, const char *bias);

// Replaces the numpy array `name`, whose last axes are spatial, by one with zeros between its
// elements.
void module_spread(Module *module, const char *name, const int64_t *steps);

#endif
