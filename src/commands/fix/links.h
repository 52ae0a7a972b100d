// The nodes that `fix` inserts, each written as the model's opset wants it.
#ifndef CONVCHECK_COMMANDS_FIX_LINKS_H
#define CONVCHECK_COMMANDS_FIX_LINKS_H

#include "commands/fix/geometry.h"
#include "formats/onnx/edit.h"

typedef struct {
    Scope *scope;
    int opset;
    Chain *chain;
} Linker;

enum { PAD_WRAPS = 19 }; // the first opset whose Pad does

// `type` is the padded tensor's.
bool link_pad(Linker linker, int rank, const Margins *margins, Border border, double value,
              DType type);

bool link_slice(Linker linker, int rank, const Margins *margins);

// Adds the handed-on bias along axis 1. `bias` is the chain that leads it there.
bool link_bias(Linker linker, int rank, Chain *bias);

bool link_gather(Linker linker, int64_t axis, const Tensor *indices);

// Gives each element the value at its offset in the original.
bool link_rearrangement(Linker linker, const Tensor *offsets);

#endif
