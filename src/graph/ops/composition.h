// Operators that are a few others in a row. Such a row's `detail` is a Composer, whose one function
// serves for its shapes, its values, its noise and its backward step.
#ifndef CONVCHECK_GRAPH_OPS_COMPOSITION_H
#define CONVCHECK_GRAPH_OPS_COMPOSITION_H

#include "graph/backward.h"

// A tensor in a composition. 0 is none, and is what everything gives once something has failed.
typedef int Part;

enum { MOST_STEP_INPUTS = 4, MOST_STEP_ATTRIBUTES = 3, MOST_RESULTS = 4 };

// One of ONNX's operators at its newest opset; not a view. Its outputs are consecutive parts.
typedef struct {
    const char *op;
    Part in[MOST_STEP_INPUTS];
    Attribute attributes[MOST_STEP_ATTRIBUTES];
    size_t outputs; // 0 means 1
} Step;

typedef struct {
    Node node; // without `op`, the step only reshapes
    Part in[MOST_STEP_INPUTS], out;
} TakenStep;

// Sees each step's computed call, and may change its outputs.
typedef bool StepVisitor(void *state, OpCall *step);

typedef struct {
    OpCall *call;
    bool with_data, failed;
    StepVisitor *visit; // optional
    void *state;
    size_t part_count, step_count;
    Tensor *parts;
    TakenStep *steps;
    double work;
    Part results[MOST_RESULTS]; // the call's outputs
} Composition;

typedef struct {
    // Takes the steps and names the results. Without data, any size may be UNKNOWN.
    bool (*compose)(Composition *c);
} Composer;

#define STEP(c, ...) part_step(c, &(Step){.op = __VA_ARGS__})
Part part_step(Composition *c, const Step *step);

Part part_input(const Composition *c, size_t position);
Part part_scalar(Composition *c, DType type, double value);

// Room for a constant's values, which the caller fills; NULL without data.
double *part_table(Composition *c, DType type, Shape shape, Part *part);

Part part_view(Composition *c, Part x, Shape shape);

// Each of these gives `x` itself where it would change nothing.
Part part_transposed(Composition *c, Part x, const int64_t *order);
Part part_plus(Composition *c, Part x, Part optional);
Part part_times(Composition *c, Part x, double factor);

Part part_slice(Composition *c, Part x, int axis, int64_t start, int64_t end, int64_t step);

static inline Shape part_shape(const Composition *c, Part part) {
    return c->parts[part].shape;
}

// clang-format off
#define INT_ATTRIBUTE(name, value) {name, ATTRIBUTE_INT, 1, .ints = (const int64_t[]){value}}
#define FLOAT_ATTRIBUTE(name, value) {name, ATTRIBUTE_FLOAT, 1, .floats = (const double[]){value}}
// clang-format on

bool infer_composed(OpCall *call);
bool compute_composed(OpCall *call);
bool compute_composed_visiting(OpCall *call, StepVisitor *visit, void *state);

// Takes the call's steps. `c` has its call and its settings.
bool composition_run(Composition *c);

// Sets up a step's call, and infers it.
bool composition_call(const Composition *c, const TakenStep *step, OpCall *call);

extern const Backward BACKWARD_COMPOSED;

#define COMPOSED(function, more_flags)                                                         \
    .flags = OP_COMPOSED | (more_flags), .stored_inputs = ~0U, .infer = infer_composed,        \
    .compute = compute_composed, .backward = &BACKWARD_COMPOSED, .detail = &(const Composer) { \
        function                                                                               \
    }

#endif
