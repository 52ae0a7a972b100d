#include "conv/plan.h"

#include <inttypes.h>
#include <string.h>

ConvSpec conv_spec_default(bool transposed, int rank) {
    ConvSpec spec = {.transposed = transposed, .rank = rank, .group = 1};
    for (int i = 0; i < MAX_SPATIAL; i++)
        spec.strides[i] = spec.dilations[i] = 1;
    return spec;
}

const char *auto_pad_name(AutoPad auto_pad) {
    static const char *const NAMES[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
    return NAMES[auto_pad];
}

static void add_list(SpecLists *lists, const char *name, const int64_t *values, int count,
                     int64_t usual) {
    for (int i = 0; i < count; i++)
        if (values[i] != usual) {
            SpecList *list = &lists->items[lists->count++];
            *list = (SpecList){name, .count = (size_t)count};
            memcpy(list->values, values, list->count * sizeof *values);
            return;
        }
}

SpecLists conv_spec_lists(const ConvSpec *spec) {
    SpecLists lists = {0};
    int64_t pads[2 * MAX_SPATIAL] = {0};
    for (int i = 0; i < spec->rank; i++) {
        pads[i] = spec->pads_begin[i];
        pads[spec->rank + i] = spec->pads_end[i];
    }
    add_list(&lists, "strides", spec->strides, spec->rank, 1);
    add_list(&lists, "dilations", spec->dilations, spec->rank, 1);
    add_list(&lists, "pads", pads, 2 * spec->rank, 0);
    add_list(&lists, "output_padding", spec->output_padding, spec->rank, 0);
    if (spec->has_output_shape)
        add_list(&lists, "output_shape", spec->output_shape, spec->rank, UNKNOWN);
    return lists;
}

Snippet conv_spec_text(const ConvSpec *spec) {
    Snippet text = {""};
    SpecLists lists = conv_spec_lists(spec);
    if (spec->auto_pad != AUTO_PAD_NOTSET)
        snippet_add(&text, "auto_pad=%s", auto_pad_name(spec->auto_pad));
    if (spec->group != 1)
        snippet_add(&text, "%sgroup=%" PRId64, *text.text ? " " : "", spec->group);
    for (const SpecList *list = lists.items; list < lists.items + lists.count; list++)
        snippet_add(&text, "%s%s=%s", *text.text ? " " : "", list->name,
                    ints_text(list->values, list->count).text);
    return text;
}

bool conv_pads_computed(const ConvSpec *spec) {
    return spec->has_output_shape || conv_is_same(spec);
}

// A ConvTranspose's size before any cropping or output_padding.
static int64_t scattered_size(const ConvAxis *axis) {
    return axis->stride * (axis->in - 1) + conv_span(axis);
}

// The size that SAME_* or output_shape asks for.
static int64_t asked_size(const ConvSpec *spec, const ConvAxis *axis, int i) {
    if (spec->has_output_shape)
        return spec->output_shape[i];
    if (axis->in == UNKNOWN)
        return UNKNOWN;
    return spec->transposed ? axis->in * axis->stride : ceil_div(axis->in, axis->stride);
}

int64_t conv_computed_total(const ConvSpec *spec, const ConvPlan *plan, int axis) {
    const ConvAxis *a = &plan->axis[axis];
    int64_t out = asked_size(spec, a, axis);
    if (spec->transposed)
        return scattered_size(a) + spec->output_padding[axis] - out;
    return conv_overhang(a, out);
}

int64_t conv_begin_of_total(const ConvSpec *spec, int64_t total) {
    total = max_i64(total, 0);
    return spec->auto_pad == AUTO_PAD_SAME_UPPER ? total / 2 : total - total / 2;
}

void conv_set_pads(ConvPlan *plan, int axis, int64_t begin, int64_t end) {
    ConvAxis *a = &plan->axis[axis];
    a->pad_begin = begin;
    a->pad_end = end;
    a->out = plan->transposed ? scattered_size(a) - begin - end
                              : floor_div(a->in + begin + end - conv_span(a), a->stride) + 1;
}

void conv_set_window(ConvPlan *plan, int axis, int64_t begin, int64_t out) {
    ConvAxis *a = &plan->axis[axis];
    if (plan->transposed) {
        conv_set_pads(plan, axis, begin, scattered_size(a) - begin - out);
        return;
    }
    // Any end from here up to a stride more gives this size; take the one nearest to 0.
    int64_t end = conv_overhang(a, out) - begin;
    conv_set_pads(plan, axis, begin, end < 0 ? min_i64(end + a->stride - 1, 0) : end);
}

static void resolve_axis(const ConvSpec *spec, ConvPlan *plan, int i) {
    ConvAxis *axis = &plan->axis[i];
    if (axis->in == UNKNOWN || axis->kernel == UNKNOWN) {
        axis->pad_begin = spec->pads_begin[i];
        axis->pad_end = spec->pads_end[i] - spec->output_padding[i];
        axis->out = conv_pads_computed(spec) ? asked_size(spec, axis, i) : UNKNOWN;
    } else if (conv_pads_computed(spec)) {
        int64_t begin = conv_begin_of_total(spec, conv_computed_total(spec, plan, i));
        conv_set_window(plan, i, begin, asked_size(spec, axis, i));
    } else {
        conv_set_pads(plan, i, spec->pads_begin[i], spec->pads_end[i] - spec->output_padding[i]);
    }
}

static int64_t size_at(const Shape *shape, int axis) {
    return axis < shape->rank ? shape->dim[axis] : UNKNOWN;
}

ConvPlan conv_resolve(const ConvSpec *spec, const Shape *x, const Shape *w) {
    int64_t per_group = size_at(w, 1);
    int64_t grouped = per_group == UNKNOWN ? UNKNOWN : per_group * spec->group;
    ConvPlan plan = {.transposed = spec->transposed,
                     .rank = spec->rank,
                     .batch = size_at(x, 0),
                     .in_channels = spec->transposed ? size_at(w, 0) : grouped,
                     .out_channels = spec->transposed ? grouped : size_at(w, 0),
                     .groups = spec->group};
    for (int i = 0; i < spec->rank; i++) {
        plan.axis[i] = (ConvAxis){.in = size_at(x, i + 2),
                                  .kernel = size_at(w, i + 2),
                                  .stride = spec->strides[i],
                                  .dilation = spec->dilations[i]};
        resolve_axis(spec, &plan, i);
    }
    return plan;
}

static Shape plan_shape(const ConvPlan *plan, int64_t first, int64_t second, size_t field) {
    if (plan->rank == UNKNOWN)
        return shape_unknown(UNKNOWN);
    Shape shape = {plan->rank + 2, {first, second}};
    for (int i = 0; i < plan->rank; i++)
        memcpy(&shape.dim[i + 2], (const char *)&plan->axis[i] + field, sizeof shape.dim[0]);
    return shape;
}

Shape conv_input_shape(const ConvPlan *plan) {
    return plan_shape(plan, plan->batch, plan->in_channels, offsetof(ConvAxis, in));
}

Shape conv_weight_shape(const ConvPlan *plan) {
    int64_t whole = plan->transposed ? plan->in_channels : plan->out_channels;
    int64_t grouped = plan->transposed ? plan->out_channels : plan->in_channels;
    return plan_shape(plan, whole, floor_div(grouped, plan->groups), offsetof(ConvAxis, kernel));
}

Shape conv_output_shape(const ConvPlan *plan) {
    return plan_shape(plan, plan->batch, plan->out_channels, offsetof(ConvAxis, out));
}

int64_t conv_terms(const ConvPlan *plan) {
    int64_t terms = plan->in_channels / plan->groups;
    for (int i = 0; i < plan->rank; i++) {
        const ConvAxis *axis = &plan->axis[i];
        // Of a ConvTranspose's taps, only every period-th lands on a given output.
        int64_t period = plan->transposed
                             ? axis->stride / greatest_common_divisor(axis->stride, axis->dilation)
                             : 1;
        terms *= ceil_div(axis->kernel, period);
    }
    return terms;
}

ConvPlan conv_adjoint(const ConvPlan *plan) {
    ConvPlan adjoint = *plan;
    adjoint.transposed = !plan->transposed;
    adjoint.in_channels = plan->out_channels;
    adjoint.out_channels = plan->in_channels;
    for (int i = 0; i < plan->rank; i++) {
        adjoint.axis[i].in = plan->axis[i].out;
        conv_set_window(&adjoint, i, plan->axis[i].pad_begin, plan->axis[i].in);
    }
    return adjoint;
}

bool conv_plan_equal(const ConvPlan *a, const ConvPlan *b) {
    return a->transposed == b->transposed && a->rank == b->rank && a->batch == b->batch &&
           a->in_channels == b->in_channels && a->out_channels == b->out_channels &&
           a->groups == b->groups &&
           memcmp(a->axis, b->axis, (size_t)max_i64(a->rank, 0) * sizeof a->axis[0]) == 0;
}

Snippet conv_pads_text(const ConvPlan *plan) {
    int64_t pads[2 * MAX_SPATIAL] = {0};
    for (int i = 0; i < plan->rank; i++) {
        pads[i] = plan->axis[i].pad_begin;
        pads[plan->rank + i] = plan->axis[i].pad_end;
    }
    return ints_text(pads, 2 * (size_t)plan->rank);
}
