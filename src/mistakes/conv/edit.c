#include "mistakes/conv/edit.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool say(ConvEdit *edit, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(edit->said->text, sizeof edit->said->text, format, arguments);
    va_end(arguments);
    return true;
}

bool impossible(ConvEdit *edit) {
    edit->conv->possible = false;
    return true;
}

int later_variants_are_rarer(const ConvProblem *problem, int variant) {
    (void)problem;
    return variant > 0;
}

int later_pairs_are_rarer(const ConvProblem *problem, int variant) {
    (void)problem;
    return variant > 1;
}

int uncommon(const ConvProblem *problem, int variant) {
    (void)problem, (void)variant;
    return 1;
}

bool change_layout(Scope *scope, Tensor *tensor, Shape view, const int *order,
                   LayoutChange change) {
    Shape shape = tensor->shape;
    int inverse[MAX_RANK];
    tensor->shape = view;
    for (int axis = 0; change == LAYOUT_READ && axis < view.rank; axis++) {
        tensor->shape.dim[axis] = view.dim[order[axis]];
        inverse[order[axis]] = axis;
    }
    bool ok = tensor_transpose(scope, tensor, change == LAYOUT_READ ? inverse : order, tensor);
    tensor->shape = shape;
    return ok;
}

bool pick_slices(Scope *scope, Tensor *tensor, int axis, SliceSource *source, int64_t parameter) {
    if (!tensor->data)
        return true;
    Tensor from = *tensor;
    const double *old = tensor_values(scope, &from);
    double *to = old ? tensor_alloc(scope, tensor) : NULL;
    if (!to)
        return false;
    int64_t outer = shape_product(&from.shape, 0, axis), size = from.shape.dim[axis];
    int64_t inner = shape_product(&from.shape, axis + 1, from.shape.rank);
    for (int64_t i = 0; inner && i < size; i++) {
        int64_t picked = source(i, size, parameter);
        for (int64_t block = 0; block < outer; block++)
            memcpy(to + (block * size + i) * inner, old + (block * size + picked) * inner,
                   (size_t)inner * sizeof *to);
    }
    return true;
}

int64_t slice_reversed(int64_t index, int64_t size, int64_t parameter) {
    (void)parameter;
    return size - 1 - index;
}

int64_t slice_modulo(int64_t index, int64_t size, int64_t parameter) {
    (void)size;
    return index % parameter;
}

bool change_weights_by_channel(ConvEdit *edit, const double *scale, const double *shift) {
    ConvProblem *problem = edit->problem;
    const ConvPlan *plan = &problem->plan;
    const Shape *shape = &problem->w.shape;
    double *w = tensor_detach(edit->scope, &problem->w);
    int64_t taps = shape_product(shape, 2, shape->rank);
    for (int64_t row = 0; w && row < shape->dim[0]; row++)
        for (int64_t column = 0; column < shape->dim[1]; column++) {
            int64_t group = row / (shape->dim[0] / plan->groups);
            int64_t map = plan->transposed ? group * shape->dim[1] + column : row;
            double *kernel = w + (row * shape->dim[1] + column) * taps;
            for (int64_t tap = 0; tap < taps; tap++)
                kernel[tap] = kernel[tap] * (scale ? scale[map] : 1) + (shift ? shift[map] : 0);
        }
    return w != NULL;
}

double *detach_bias(ConvEdit *edit) {
    ConvProblem *problem = edit->problem;
    if (problem->has_bias)
        return tensor_detach(edit->scope, &problem->b);
    int64_t maps = problem->plan.out_channels;
    double *zeros = scope_alloc(edit->scope, (size_t)maps, sizeof *zeros);
    problem->b = tensor_wrap(problem->w.type, SHAPE(maps), zeros);
    problem->has_bias = true;
    return zeros;
}

Pads problem_pads(const ConvProblem *problem) {
    Pads pads = {{0}, {0}};
    for (int i = 0; i < problem->plan.rank; i++) {
        pads.begin[i] = problem->plan.axis[i].pad_begin;
        pads.end[i] = problem->plan.axis[i].pad_end + problem->spec.output_padding[i];
    }
    return pads;
}

bool pads_are_symmetric(const Pads *pads, int rank) {
    return !memcmp(pads->begin, pads->end, (size_t)rank * sizeof *pads->begin);
}

bool plan_has_pads(const ConvPlan *plan) {
    for (int i = 0; i < plan->rank; i++)
        if (plan->axis[i].pad_begin > 0 || plan->axis[i].pad_end > 0)
            return true;
    return false;
}

// The plan with a ConvTranspose's end pads not net of output_padding.
static ConvPlan gross_plan(const ConvProblem *problem) {
    ConvPlan gross = problem->plan;
    for (int i = 0; i < gross.rank; i++)
        gross.axis[i].pad_end += problem->spec.output_padding[i];
    return gross;
}

bool problem_has_pads(const ConvProblem *problem) {
    ConvPlan gross = gross_plan(problem);
    return plan_has_pads(&gross);
}

ConvPlan plan_under(const ConvProblem *problem, AutoPad auto_pad) {
    ConvSpec spec = problem->spec;
    spec.auto_pad = auto_pad;
    spec.has_output_shape = false;
    return conv_resolve(&spec, &problem->x.shape, &problem->w.shape);
}

bool stored_has_node_shape(const ConvEdit *edit) {
    const ConvPlan *plan = &edit->problem->plan;
    const Shape *shape = edit->stored ? &edit->stored->shape : NULL;
    return shape && shape->rank == plan->rank + 2 && shape->dim[0] == plan->batch &&
           shape->dim[1] == plan->out_channels;
}

double parameter_for(const Tensor *parameter, int64_t map, double absent) {
    if (!parameter->data)
        return absent;
    return tensor_at(parameter, tensor_count(parameter) == 1 ? 0 : (size_t)map);
}

static Snippet pads_text(const ConvProblem *problem) {
    ConvPlan gross = gross_plan(problem);
    return conv_pads_text(&gross);
}

bool use_pads(ConvEdit *edit, const Pads *pads, bool keep_size, const char *how) {
    ConvProblem *problem = edit->problem;
    ConvPlan *plan = &problem->plan;
    Snippet before = pads_text(problem);
    bool size_differs = false;
    for (int i = 0; i < plan->rank; i++) {
        int64_t out = plan->axis[i].out;
        conv_set_pads(plan, i, pads->begin[i], pads->end[i] - problem->spec.output_padding[i]);
        if (keep_size && plan->axis[i].out != out) {
            size_differs = true;
            conv_set_window(plan, i, pads->begin[i], out);
        }
    }
    return say(edit, "pads=%s (%s%s; the model %s %s)", pads_text(problem).text, how,
               size_differs ? ", at the same output size" : "",
               conv_pads_computed(&problem->spec) ? "resolves to" : "has", before.text);
}
