#include "commands/laws/geometry.h"

// As many multiply-adds as making and comparing one element costs.
static const double WORK_OF_ELEMENT = 64;

static ConvSpec other_operator(const ConvPlan *plan) {
    ConvSpec spec = conv_spec_default(!plan->transposed, plan->rank);
    spec.group = plan->groups;
    for (int i = 0; i < plan->rank; i++) {
        spec.strides[i] = plan->axis[i].stride;
        spec.dilations[i] = plan->axis[i].dilation;
    }
    return spec;
}

ConvProblem adjoint_problem(const ConvProblem *problem) {
    const ConvPlan *plan = &problem->plan;
    ConvSpec spec = other_operator(plan);
    Tensor y = tensor_declare(problem->x.type, conv_output_shape(plan));
    ConvPlan exact = conv_adjoint(plan);
    for (int i = 0; i < plan->rank; i++) {
        const ConvAxis *axis = &plan->axis[i];
        spec.pads_begin[i] = axis->pad_begin;
        spec.pads_end[i] = max_i64(axis->pad_end, 0);
        if (spec.transposed)
            spec.output_padding[i] = spec.pads_end[i] - exact.axis[i].pad_end;
    }
    return conv_problem(&spec, &y, &problem->w, NULL);
}

static bool exchange_and_flip(Scope *scope, const ConvPlan *plan, Tensor *w) {
    Shape shape = w->shape;
    int64_t taps = shape_product(&shape, 2, shape.rank), inputs = plan->in_channels / plan->groups;
    w->shape = SHAPE(plan->groups, inputs, shape.dim[1], taps);
    if (!tensor_transpose(scope, w, (const int[]){0, 2, 1, 3}, w))
        return false;
    double *values = tensor_detach(scope, w);
    for (int64_t first = 0, count = shape_count(&shape); values && first < count; first += taps)
        for (int64_t i = first, j = first + taps - 1; i < j; i++, j--) {
            double held = values[i];
            values[i] = values[j];
            values[j] = held;
        }
    w->shape = shape;
    w->shape.dim[0] = plan->out_channels;
    w->shape.dim[1] = inputs;
    return values != NULL;
}

bool transposed_as_conv(Scope *scope, const ConvProblem *problem, ConvProblem *conv) {
    const ConvPlan *plan = &problem->plan;
    ConvSpec spec = other_operator(plan);
    Tensor w = problem->w;
    for (int i = 0; i < plan->rank; i++) {
        const ConvAxis *axis = &plan->axis[i];
        spec.pads_begin[i] = conv_span(axis) - 1 - axis->pad_begin;
        spec.pads_end[i] = conv_span(axis) - 1 - axis->pad_end;
    }
    if (!exchange_and_flip(scope, plan, &w))
        return false;
    *conv = conv_problem(&spec, &problem->x, &w, NULL);
    return true;
}

ConvProblem lengthened(const ConvProblem *problem, int axis, int64_t steps) {
    ConvProblem longer = *problem;
    longer.x.data = NULL;
    longer.x.shape.dim[axis + 2] += steps * input_step(&problem->plan, axis);
    if (longer.spec.has_output_shape)
        longer.spec.output_shape[axis] += steps * output_step(&problem->plan, axis);
    longer.plan = conv_resolve(&longer.spec, &longer.x.shape, &longer.w.shape);
    return longer;
}

double plan_work(const ConvPlan *plan) {
    double inputs = (double)plan->batch * (double)plan->in_channels;
    double outputs = (double)plan->batch * (double)plan->out_channels;
    for (int i = 0; i < plan->rank; i++) {
        inputs *= (double)plan->axis[i].in;
        outputs *= (double)plan->axis[i].out;
    }
    return outputs * (double)conv_terms(plan) + WORK_OF_ELEMENT * (inputs + outputs);
}

// How many steps can go while two whole windows stay.
static int64_t spare_steps(const ConvPlan *plan, int i) {
    const ConvAxis *axis = &plan->axis[i];
    int64_t windows = plan->transposed ? axis->in : axis->out;
    int64_t covered = plan->transposed ? axis->out : axis->in;
    return min_i64(windows - 2, floor_div(covered - conv_span(axis), axis->stride) - 1);
}

ConvProblem shortened(const ConvProblem *problem, double limit) {
    ConvProblem shorter = *problem;
    while (plan_work(&shorter.plan) > limit) {
        int longest = 0;
        for (int i = 1; i < shorter.plan.rank; i++)
            if (spare_steps(&shorter.plan, i) > spare_steps(&shorter.plan, longest))
                longest = i;
        int64_t spare = spare_steps(&shorter.plan, longest);
        if (spare < 1)
            break;
        shorter = lengthened(&shorter, longest, -ceil_div(spare, 2));
    }
    return shorter;
}

void restrict_axis(ConvPlan *plan, int axis, int64_t first, int64_t size) {
    ConvAxis *a = &plan->axis[axis];
    int64_t last = first + size - 1, reach = conv_span(a) - 1, pad = a->pad_begin;
    int64_t low =
        plan->transposed ? first * a->stride - pad : ceil_div(first + pad - reach, a->stride);
    int64_t high =
        plan->transposed ? last * a->stride - pad + reach : floor_div(last + pad, a->stride);
    low = max_i64(low, 0);
    high = min_i64(high, a->out - 1);
    a->in = size;
    conv_set_window(plan, axis,
                    plan->transposed ? pad + low - first * a->stride
                                     : pad + first - low * a->stride,
                    max_i64(high - low + 1, 0));
}

void undilate_axis(ConvPlan *plan, int axis) {
    ConvAxis *a = &plan->axis[axis];
    int64_t dilation = a->dilation;
    int64_t pad = plan->transposed ? ceil_div(a->pad_begin, dilation) : a->pad_begin / dilation;
    int64_t first = plan->transposed ? pad * dilation - a->pad_begin : a->pad_begin % dilation;
    a->in = ceil_div(a->in, dilation);
    a->dilation = 1;
    conv_set_window(plan, axis, pad, max_i64(ceil_div(a->out - first, dilation), 0));
}

ConvPlan group_plan(const ConvPlan *plan) {
    ConvPlan group = *plan;
    group.batch = group.groups = 1;
    group.in_channels /= plan->groups;
    group.out_channels /= plan->groups;
    return group;
}

int64_t count_inputs(const ConvPlan *plan) {
    Shape shape = conv_input_shape(plan);
    return shape_count(&shape);
}

int64_t count_outputs(const ConvPlan *plan) {
    Shape shape = conv_output_shape(plan);
    return shape_count(&shape);
}
