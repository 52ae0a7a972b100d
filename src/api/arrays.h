// Between the caller's arrays and our tensors.
#ifndef CONVCHECK_API_ARRAYS_H
#define CONVCHECK_API_ARRAYS_H

#include "convcheck.h"
#include "graph/graph.h"

// A view of the caller's data where that is dense, else a copy. Errors begin with `place`.
bool array_import(Scope *scope, const char *place, const convcheck_array *array, Tensor *tensor);

// A dense copy in the tensor's own type, with a copy of the name.
bool array_export(Scope *scope, const char *name, const Tensor *tensor, convcheck_array *array);

// Fails if the list has a count and no items.
bool arrays_check(Scope *scope, const char *list, const convcheck_arrays *arrays);

// "inputs[0]" or "inputs['x']"
char *array_place(Scope *scope, const char *list, const convcheck_arrays *arrays, size_t index);

#endif
