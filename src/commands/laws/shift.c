// The law `shift`, and the checkerboard note.
#include "commands/laws/checks.h"
#include "commands/laws/geometry.h"
#include "conv/compute.h"

#include <inttypes.h>
#include <math.h>

// One step may add this many positions to an axis, beyond doubling it.
enum { MOST_ADDED = 1 << 12 };

// Puts X first and then last in an input one step longer, so that nothing is shifted out.
static bool check_axis(Probe *probe, int axis, Law *law) {
    Scope *scope = probe->scratch;
    const ConvProblem *t = &probe->sample;
    const ConvAxis *sizes = &t->plan.axis[axis];
    if (sizes->stride > MOST_ADDED + max_i64(sizes->in, sizes->out))
        return law_end(
            probe, false,
            text_format(scope, "a stride of %" PRId64 " is too long to shift by", sizes->stride));
    ConvProblem longer = lengthened(t, axis, 1);
    int64_t none[MAX_RANK] = {0}, in[MAX_RANK] = {0}, out[MAX_RANK] = {0};
    in[axis + 2] = input_step(&t->plan, axis);
    out[axis + 2] = output_step(&t->plan, axis);
    Shape shape = conv_output_shape(&t->plan);
    Tensor x = t->x, first, last;
    Image before, after;
    if (!probe_seed(probe, &x) || !tensor_pad(scope, &x, none, in, BORDER_CONSTANT, 0, &first) ||
        !tensor_pad(scope, &x, in, none, BORDER_CONSTANT, 0, &last) ||
        !probe_apply(probe, &longer, &first, &before) ||
        !probe_apply(probe, &longer, &last, &after) ||
        !image_crop(scope, &before, none, &shape, &before) ||
        !image_crop(scope, &after, out, &shape, &after))
        return false;
    const Summand summands[] = {{1, &after}, {-1, &before}};
    Balance balance = probe_balance(probe, summands, COUNT_OF(summands), ELEMENT_TOLERANCE);
    law->residual = fmax(law->residual, balance.residual);
    Snippet said = snippet_format("with the input shifted by %s, the shifted output differs %s",
                                  ints_text(in + 2, (size_t)t->plan.rank).text, balance.worst.text);
    return balance.holds || law_break(probe, law, &first, said.text);
}

static ShiftRow least_preserved(const ConvPlan *plan) {
    ShiftRow row = {.preserved = true};
    for (int i = 0; i < plan->rank; i++) {
        row.input[i] = input_step(plan, i);
        row.output[i] = output_step(plan, i);
    }
    return row;
}

// A border made from X stays where it is when X moves.
static bool check_outer_border(Probe *probe, Law *law) {
    static const char *const VERBS[] = {
        [BORDER_REFLECT] = "reflects", [BORDER_EDGE] = "repeats", [BORDER_WRAP] = "wraps"};
    ConvProblem padded = *probe->padded;
    padded.x.type = DTYPE_FLOAT64;
    padded.x.shape.dim[0] = padded.plan.batch = 1;
    padded.has_bias = false;
    ShiftRow row = least_preserved(&padded.plan);
    double error = 0;
    if (!probe_seed(probe, &padded.x) || !framed_shift_error(probe->scratch, &padded, &row, &error))
        return false;
    if (error <= ELEMENT_TOLERANCE * probe->typical)
        return true;
    law->residual = error / probe->typical;
    Snippet said =
        snippet_format("the Pad before it %s the border, so near the edges a shift of %s "
                       "changes the output; the Conv alone obeys the law",
                       VERBS[padded.border], ints_text(row.input, (size_t)padded.plan.rank).text);
    return law_conclude(probe, law, HOLDS_NO, said.text) &&
           (tensor_count(&padded.x) > LARGEST_KEPT || law_set_witness(probe, law, &padded.x));
}

bool check_shift(Probe *probe, NodeLaws *node) {
    Law *law = &node->laws[LAW_SHIFT];
    const ConvPlan *plan = &probe->sample.plan;
    bool every_shift = true;
    for (int axis = 0; axis < plan->rank; axis++) {
        every_shift &= input_step(plan, axis) == 1;
        if (!check_axis(probe, axis, law))
            return false;
        if (law->broken)
            return true;
    }
    ShiftRow row = least_preserved(plan);
    Snippet said =
        snippet_format("shifting the input by %s shifts the output by %s; %s preserved",
                       ints_text(row.input, (size_t)plan->rank).text,
                       ints_text(row.output, (size_t)plan->rank).text,
                       every_shift ? "every shift is" : "only multiples of the strides are");
    bool has_border = !probe->runtime && probe->padded && probe->padded->border != BORDER_CONSTANT;
    return law_conclude(probe, law, HOLDS_YES, said.text) &&
           (!has_border || check_outer_border(probe, law));
}

// How many taps land on each of a stride's worth of outputs, far from the edges.
static bool count_overlaps(Scope *scope, const ConvAxis *axis, double *fewest, double *most) {
    ConvPlan plan = {true, 1, 1, 1, 1, 1, {*axis}};
    plan.axis[0].dilation = (axis->dilation - 1) % axis->stride + 1; // only the phases count
    int64_t span = conv_span(&plan.axis[0]);
    plan.axis[0].in = ceil_div(span, axis->stride) + 1;
    conv_set_window(&plan, 0, span - 1, min_i64(axis->stride, axis->out));
    size_t count = (size_t)max_i64(plan.axis[0].in, axis->kernel), out = (size_t)plan.axis[0].out;
    double *ones = scope_alloc_raw(scope, count, sizeof *ones);
    double *taps = scope_alloc_raw(scope, out, sizeof *taps);
    for (size_t i = 0; ones && i < count; i++)
        ones[i] = 1;
    Tensor x = tensor_wrap(DTYPE_FLOAT64, conv_input_shape(&plan), ones);
    Tensor w = tensor_wrap(DTYPE_FLOAT64, conv_weight_shape(&plan), ones);
    if (!ones || !taps || !conv_compute(scope, &plan, &x, &w, NULL, taps))
        return false;
    *fewest = *most = taps[0];
    for (size_t i = 1; i < out; i++) {
        *fewest = fmin(*fewest, taps[i]);
        *most = fmax(*most, taps[i]);
    }
    return true;
}

bool note_checkerboard(Probe *probe, NodeLaws *node) {
    const ConvPlan *plan = &probe->whole.plan;
    double fewest = 1, most = 1;
    for (int i = 0; plan->transposed && i < plan->rank; i++) {
        double low = 0, high = 0;
        if (plan->axis[i].in < 2)
            continue;
        if (!count_overlaps(probe->scratch, &plan->axis[i], &low, &high))
            return false;
        fewest *= low;
        most *= high;
    }
    if (fewest == most)
        return true;
    node->checkerboard = text_format(
        probe->results,
        "the windows overlap unevenly: an output sums from %g to %g taps of each input channel, so "
        "a constant input comes out as a checkerboard. Kernel sizes that the strides divide, "
        "without dilation, overlap evenly",
        fewest, most);
    return node->checkerboard != NULL;
}
