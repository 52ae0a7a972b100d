// A small part of a case that refutes most candidates. No receptive field is worked out: the inputs
// are cut, and the outputs count as far as they equal those of the whole.
#include "diagnose/view.h"

// A cut axis keeps its size modulo this, so that strides and pools divide it as they do the whole.
enum { ALIGNMENT = 64, LEAST_SIDE = 128 };
static const double LEAST_WORK = 5e8;     // below it, a window saves nothing worth having
static const double LARGEST_SHARE = 0.5;  // of the inputs
static const double LEAST_REACH = 0.25;   // the share of each cut axis that must be unaffected
static const double MARGIN = 0.75;        // a mistake may widen the receptive field
static const double LEAST_DISTANCE = 0.1; // of the whole's, or the mismatch lies elsewhere
static const double UNAFFECTED = 1e-3;    // in noises

static bool cut(Scope *scope, const Tensor *whole, const Shape *shape, Tensor *part) {
    int64_t begin[MAX_RANK] = {0}, end[MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        end[axis] = shape->dim[axis] - whole->shape.dim[axis];
    return tensor_pad(scope, whole, begin, end, BORDER_CONSTANT, 0, part);
}

static bool cut_inputs(Scope *scope, const Bindings *whole, int64_t side, Bindings *given,
                       double *share) {
    double before = 0, after = 0;
    *given = (Bindings){0};
    for (size_t i = 0; i < whole->count; i++) {
        Tensor tensor = whole->items[i].tensor;
        Shape shape = tensor.shape;
        for (int axis = 0; tensor.data && shape.rank > 1 && axis < shape.rank; axis++)
            shape.dim[axis] =
                min_i64(shape.dim[axis], axis ? side + shape.dim[axis] % ALIGNMENT : 1);
        before += (double)shape_count(&tensor.shape);
        after += (double)shape_count(&shape);
        if ((!shape_equal(&shape, &tensor.shape) && !cut(scope, &tensor, &shape, &tensor)) ||
            !bindings_add(scope, given, whole->items[i].value, &tensor))
            return false;
    }
    *share = after / before;
    return true;
}

static bool is_smaller(const Shape *part, const Shape *whole) {
    bool inside = shape_known(part) && part->rank == whole->rank;
    for (int axis = 0; inside && axis < part->rank; axis++)
        inside = part->dim[axis] <= whole->dim[axis];
    return inside && shape_count(part) > 0 && shape_count(part) < shape_count(whole);
}

// Cuts what is expected, and its weights, to the shapes that the cut inputs give.
static bool cut_outputs(Scope *scope, const View *whole, Setup *setup, double **weights,
                        bool *fits) {
    Outputs shapes;
    if (!setup_prepare(scope, setup) ||
        !outputs_compute_with(scope, setup, NULL, NULL, (Hook){0}, true, &shapes))
        return false;
    setup->stored = (Bindings){0};
    for (size_t i = 0; i < shapes.count; i++) {
        const Output *output = &whole->outputs.items[i];
        const Shape *shape = &shapes.items[i].computed.tensor.shape;
        Tensor expected,
            weight = tensor_wrap(DTYPE_FLOAT64, output->stored->shape, whole->weights[i]);
        *fits = output->state == OUTPUT_COMPARED && !shapes.items[i].computed.obstacle &&
                is_smaller(shape, &output->stored->shape);
        if (!*fits)
            return true;
        if (!cut(scope, output->stored, shape, &expected) || !cut(scope, &weight, shape, &weight) ||
            !bindings_add(scope, &setup->stored, output->value, &expected))
            return false;
        weights[i] = (double *)weight.data;
    }
    return true;
}

// How far an element lies from the corner, as a share of the axes that were cut.
static double depth_of(const int64_t *at, const Shape *part, const Shape *whole) {
    double depth = 0;
    for (int axis = 0; axis < part->rank; axis++)
        if (part->dim[axis] < whole->dim[axis])
            depth = fmax(depth, (double)at[axis] / (double)part->dim[axis]);
    return depth;
}

// Leaves out the elements that the cut affects, and gives the depth at which they begin.
static double mask_affected(const Tensor *part, const Tensor *whole, double *weights) {
    const Shape *shape = &part->shape;
    int64_t at[MAX_RANK] = {0};
    double reach = 1;
    size_t count = tensor_count(part);
    for (size_t i = 0; i < count; i++, index_next(shape->rank, shape->dim, at)) {
        double full = tensor_at(whole, (size_t)shape_offset(&whole->shape, at));
        if (distance(tensor_at(part, i), full) * weights[i] > UNAFFECTED)
            reach = fmin(reach, depth_of(at, shape, &whole->shape));
    }
    for (size_t i = 0; i < count; i++, index_next(shape->rank, shape->dim, at))
        weights[i] = depth_of(at, shape, &whole->shape) < MARGIN * reach ? weights[i] : 0;
    return reach;
}

static bool try_window(Scope *scope, const View *whole, Setup *setup, View *window, bool *usable) {
    double **weights = scope_alloc(scope, whole->outputs.count, sizeof *weights);
    if (!weights || !cut_outputs(scope, whole, setup, weights, usable) ||
        (*usable && !view_derive(whole, setup, weights, &whole->base, window)))
        return false;
    for (size_t i = 0; *usable && i < whole->outputs.count; i++) {
        const Output *output = &window->outputs.items[i];
        *usable = output->state == OUTPUT_COMPARED &&
                  mask_affected(&output->computed.tensor, &whole->outputs.items[i].computed.tensor,
                                weights[i]) >= LEAST_REACH;
    }
    if (*usable)
        window->distance = view_distance(window, &window->outputs);
    *usable = *usable && window->distance >= LEAST_DISTANCE * whole->distance;
    return true;
}

bool view_of_window(const View *whole, View *window) {
    bool ok = true, usable = false;
    double tried = 0, share = 0;
    *window = (View){0};
    // Once the side passes every size, only the batch is cut.
    for (int64_t side = LEAST_SIDE; ok && !usable && whole->work >= LEAST_WORK; side *= 2) {
        Scope scope = scope_open(whole->scope.context);
        Setup *setup = scope_copy(&scope, whole->setup, 1, sizeof *setup);
        if (setup)
            setup->survey = NULL; // its shapes are those of the whole
        ok = setup && cut_inputs(&scope, &whole->setup->given, side, &setup->given, &share);
        bool worth_trying = ok && share > tried && share <= LARGEST_SHARE;
        ok = ok && (!worth_trying || try_window(&scope, whole, setup, window, &usable));
        if (ok && usable) {
            scope_merge(&window->scope, &scope);
        } else {
            view_close(window);
            *window = (View){0};
        }
        scope_close(&scope);
        if (!worth_trying)
            break;
        tried = share;
    }
    return ok;
}
