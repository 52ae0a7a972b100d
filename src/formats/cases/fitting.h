// Holding a stored tensor against what the model declares.
#ifndef CONVCHECK_FORMATS_CASES_FITTING_H
#define CONVCHECK_FORMATS_CASES_FITTING_H

#include "formats/cases/indexed_model.h"

// Gives the tensor the input's type where nothing is lost by that. Errors name the likely reason.
bool fit_input(Scope *scope, const Graph *graph, int value, Tensor *tensor);

// Keeps a stored output's own type and shape: comparing them is the judge's job.
bool fit_output(Scope *scope, const Graph *graph, int value, Tensor *tensor);

// Reads 1x3x224x224.
bool shape_parse(Scope *scope, const char *text, Shape *shape);

// Applies one NAME=1x3x224x224.
bool fix_shape(Scope *scope, const IndexedModel *model, const char *option, Bindings *inputs);

#endif
