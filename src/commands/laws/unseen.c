#include "commands/laws/unseen.h"

#include "commands/laws/geometry.h"
#include "conv/compute.h"
#include "graph/ops/vector.h"

// For each input channel, 1 at the taps where any output channel has a weight: the weights of the
// same node with one output channel in each group.
static bool mark_taps(Scope *scope, const ConvProblem *problem, const ConvPlan *narrow,
                      Tensor *marks) {
    const ConvPlan *plan = &problem->plan;
    const Shape *shape = &problem->w.shape;
    const double *w = problem->w.data;
    int64_t taps = shape_product(shape, 2, shape->rank);
    int64_t inputs = plan->in_channels / plan->groups, maps = plan->out_channels / plan->groups;
    double *values = scope_alloc(scope, (size_t)(plan->in_channels * taps), sizeof *values);
    for (int64_t row = 0; values && row < shape->dim[0]; row++)
        for (int64_t column = 0; column < shape->dim[1]; column++) {
            double *marked =
                values + (plan->transposed ? row : row / maps * inputs + column) * taps;
            for (int64_t tap = 0; tap < taps; tap++, w++)
                marked[tap] = *w != 0 ? 1 : marked[tap];
        }
    *marks = tensor_wrap(DTYPE_FLOAT64, conv_weight_shape(narrow), values);
    return values != NULL;
}

// T* of all ones counts the products that each input takes part in.
double *count_sightings(Scope *scope, const ConvProblem *problem) {
    ConvPlan narrow = problem->plan;
    narrow.out_channels = narrow.groups;
    ConvPlan back = conv_adjoint(&narrow);
    Tensor marks, ones = tensor_declare(DTYPE_FLOAT64, conv_input_shape(&back));
    double *values = tensor_alloc(scope, &ones);
    double *counts = scope_alloc_raw(scope, (size_t)count_outputs(&back), sizeof *counts);
    if (values)
        values_fill(values, tensor_count(&ones), 1);
    bool ok = values && counts && mark_taps(scope, problem, &narrow, &marks) &&
              conv_compute(scope, &back, &ones, &marks, NULL, counts);
    return ok ? counts : NULL;
}

static bool list_unseen(Scope *scope, const double *sightings, const Shape *shape, int axis,
                        UnseenIndices *indices) {
    int64_t outer = shape_product(shape, 0, axis), size = shape->dim[axis];
    int64_t inner = shape_product(shape, axis + 1, shape->rank);
    for (int64_t index = 0; index < size; index++) {
        bool seen = false;
        for (int64_t block = 0; !seen && block < outer; block++)
            for (int64_t i = 0; !seen && i < inner; i++)
                seen = sightings[(block * size + index) * inner + i] != 0;
        if (seen)
            continue;
        if (!PUSH(scope, indices->items, indices->count, index))
            return false;
    }
    return true;
}

bool describe_unseen(Scope *scope, const double *sightings, const Shape *shape, Unseen *unseen) {
    *unseen = (Unseen){0};
    for (int64_t i = 0, count = shape_count(shape); i < count; i++)
        unseen->count += sightings[i] == 0;
    for (int axis = 1; unseen->count && axis < shape->rank; axis++)
        if (!list_unseen(scope, sightings, shape, axis, &unseen->along[axis]))
            return false;
    return true;
}
