// Operators that draw random numbers. We know their shapes, and only a trace can give their values.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"

static bool infer_random(OpCall *call) {
    const Tensor *like = op_input(call, 0);
    bool counts = node_is(call->node, "Multinomial");
    int64_t samples = 1;
    call->out->type = counts ? DTYPE_INT32 : like ? like->type : DTYPE_FLOAT32;
    IntList sizes = {0};
    if (!READ_OPTIONS(call, {"dtype", .dtype = &call->out->type},
                      {"shape", .required = !like, .list = &sizes},
                      {"sample_size", .integer = &samples}, {.name = "seed"}, {.name = "mean"},
                      {.name = "scale"}, {.name = "low"}, {.name = "high"}) ||
        (counts && !input_check_rank(call, 0, 2, 2)))
        return false;
    if (like)
        call->out->shape = counts ? SHAPE(like->shape.dim[0], samples) : like->shape;
    return like || output_from_list(call, &sizes);
}

#define RANDOM(inputs) \
    .required = (inputs), .flags = OP_EXACT | OP_SHAPE_ONLY | OP_RANDOM, .infer = infer_random

const Operator RANDOM_OPERATORS[] = {
    {"RandomNormal", RANDOM(0)},
    {"RandomUniform", RANDOM(0)},
    {"RandomNormalLike", RANDOM(1)},
    {"RandomUniformLike", RANDOM(1)},
    {"Bernoulli", RANDOM(1)},
    {"Multinomial", RANDOM(1)},
    {0},
};
