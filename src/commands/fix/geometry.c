#include "commands/fix/geometry.h"

#include "mistakes/effect.h"

// Computed pads change from one size to the next, if they change at all.
enum { SIZES_TRIED = 8 };

// The mistake's problem, where `open`'s unknown sizes are `step` above a roomy multiple of the
// stride.
static bool read_at_size(Scope *scope, const GeometryGoal *goal, const ConvPlan *open, int step,
                         ConvProblem *read) {
    const ConvSpec *spec = &goal->problem->spec;
    MistakenConv conv;
    *read = problem_without_data(goal->problem);
    read->x.shape = conv_input_shape(&read->plan);
    for (int i = 0; i < spec->rank; i++) {
        const ConvAxis *axis = &read->plan.axis[i];
        int64_t room = 2 * conv_span(axis) + spec->pads_begin[i] + spec->pads_end[i];
        if (open->axis[i].in == UNKNOWN)
            read->x.shape.dim[i + 2] = ceil_div(room, axis->stride) * axis->stride + step;
    }
    read->plan = conv_resolve(spec, &read->x.shape, &read->w.shape);
    if (!mistake_prepare(scope, goal->mistake, read, &conv))
        return false;
    if (conv.possible)
        *read = conv.problem;
    return true;
}

static bool gives_windows(const ConvSpec *spec, const ConvProblem *read) {
    ConvPlan plan = conv_resolve(spec, &read->x.shape, &read->w.shape);
    for (int i = 0; i < plan.rank; i++) {
        const ConvAxis *given = &plan.axis[i], *wanted = &read->plan.axis[i];
        if (given->out != wanted->out || given->pad_begin != wanted->pad_begin)
            return false;
    }
    return true;
}

static ConvSpec explicit_spec(const ConvProblem *read) {
    ConvPlan plan = read->plan;
    ConvSpec spec = conv_spec_default(plan.transposed, plan.rank);
    spec.group = plan.groups;
    for (int i = 0; i < plan.rank; i++) {
        const ConvAxis *axis = &plan.axis[i];
        if (axis->pad_end < 0)
            conv_set_window(&plan, i, axis->pad_begin, axis->out); // a Conv may need no crop
        spec.strides[i] = axis->stride;
        spec.dilations[i] = axis->dilation;
        spec.pads_begin[i] = axis->pad_begin;
        spec.pads_end[i] = axis->pad_end;
    }
    return spec;
}

static ConvSpec same_spec(const ConvSpec *steps, AutoPad auto_pad) {
    ConvSpec spec = *steps;
    spec.auto_pad = auto_pad;
    for (int i = 0; i < spec.rank; i++)
        spec.pads_begin[i] = spec.pads_end[i] = 0;
    return spec;
}

bool geometry_choose(Scope *scope, const GeometryGoal *goal, ConvSpec *spec, bool *found) {
    ConvProblem own, other;
    if (!read_at_size(scope, goal, &goal->problem->plan, 0, &own))
        return false;
    *spec = explicit_spec(&own);
    ConvSpec candidates[] = {*spec, own.spec, same_spec(spec, AUTO_PAD_SAME_UPPER),
                             same_spec(spec, AUTO_PAD_SAME_LOWER)};
    bool zero_border = own.border == BORDER_CONSTANT && own.border_value == 0;
    size_t count = goal->may_compute_pads && zero_border ? COUNT_OF(candidates) : 1;
    *found = false;
    for (size_t i = 0; i < count && !*found; i++) {
        *found = gives_windows(&candidates[i], &own);
        for (int step = 0; *found && step < SIZES_TRIED; step++) {
            if (!read_at_size(scope, goal, goal->declared, step, &other))
                return false;
            *found = gives_windows(&candidates[i], &other);
        }
        if (*found)
            *spec = candidates[i];
    }
    return true;
}

// Moves the pads' parts of one sign into the margins.
static void take_margins(ConvSpec *spec, int i, int sign, Margins *margins) {
    margins->begin[i] = max_i64(sign * spec->pads_begin[i], 0);
    margins->end[i] = max_i64(sign * spec->pads_end[i], 0);
    margins->any |= margins->begin[i] || margins->end[i];
    spec->pads_begin[i] -= sign * margins->begin[i];
    spec->pads_end[i] -= sign * margins->end[i];
}

static void spell_out_transposed(Geometry *geometry, const ConvProblem *read, int i) {
    ConvSpec *spec = &geometry->spec;
    int64_t stride = spec->strides[i], end = spec->pads_end[i] - spec->output_padding[i];
    int64_t own = read->spec.output_padding[i];
    int64_t extra =
        own < stride && end + own >= 0 && !conv_pads_computed(&read->spec) ? own : max_i64(-end, 0);
    spec->output_padding[i] = extra < stride ? extra : 0;
    spec->pads_end[i] = end + spec->output_padding[i];
    take_margins(spec, i, -1, &geometry->added);
    // Cropping before the margins are added might leave nothing.
    if ((geometry->added.begin[i] || geometry->added.end[i]) &&
        spec->pads_begin[i] + spec->pads_end[i] >= conv_span(&read->plan.axis[i]))
        take_margins(spec, i, 1, &geometry->cut);
}

Geometry geometry_spell_out(const ConvSpec *spec, const ConvProblem *read) {
    Geometry geometry = {.spec = *spec};
    for (int i = 0; i < spec->rank && !conv_pads_computed(spec); i++) {
        if (spec->transposed) {
            spell_out_transposed(&geometry, read, i);
            continue;
        }
        if (read->border != BORDER_CONSTANT || read->border_value != 0)
            take_margins(&geometry.spec, i, 1, &geometry.added);
        take_margins(&geometry.spec, i, -1, &geometry.cut);
    }
    return geometry;
}
