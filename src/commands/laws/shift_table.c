// The table of e(v) = max |T(shift X) - shift(TX)| for zero, reflected and repeated borders.
#include "commands/laws/checks.h"
#include "commands/laws/geometry.h"

#include "commands/gap.h"
#include "mistakes/rule.h"
#include <math.h>

// For each shift and border. A larger node is cut down, and gets no table if that does not help.
static const double TABLE_WORK = 1 << 16, OWN_INPUT_WORK = 1 << 21, EXTENDED_WORK = 1 << 25;
enum { CHANNELS_KEPT = 2, MOST_AXES_COMBINED = 3 };

bool shift_values(Scope *scope, const Tensor *in, const int64_t *by, Tensor *out) {
    int64_t begin[MAX_RANK] = {0}, end[MAX_RANK] = {0};
    for (int i = 2; i < in->shape.rank; i++) {
        begin[i] = by[i - 2];
        end[i] = -by[i - 2];
    }
    return tensor_pad(scope, in, begin, end, BORDER_CONSTANT, 0, out);
}

// Keeps the elements that have a partner at `sign * by` from them.
static bool keep_overlap(Scope *scope, Tensor *y, const int64_t *by, int sign) {
    int64_t begin[MAX_RANK] = {0}, end[MAX_RANK] = {0};
    for (int i = 2; i < y->shape.rank; i++) {
        begin[i] = min_i64(sign * by[i - 2], 0);
        end[i] = min_i64(-sign * by[i - 2], 0);
    }
    return tensor_pad(scope, y, begin, end, BORDER_CONSTANT, 0, y);
}

bool framed_shift_error(Scope *scope, const ConvProblem *problem, const ShiftRow *row,
                        double *error) {
    Scope scratch = scope_open(scope->context);
    ConvProblem shifted = *problem;
    Tensor before, after;
    bool ok = shift_values(&scratch, &problem->x, row->input, &shifted.x) &&
              conv_solve(&scratch, problem, &before) && conv_solve(&scratch, &shifted, &after) &&
              keep_overlap(&scratch, &before, row->output, 1) &&
              keep_overlap(&scratch, &after, row->output, -1);
    *error = 0;
    if (ok)
        *error = gaps_between(&before, &after, 0).largest;
    scope_close(&scratch);
    return ok;
}

// Zeros around X so that no shift loses anything, and outputs wherever X can reach, and a shift
// beyond. X has no data unless the problem's has.
static bool extend_with_zeros(Scope *scope, const ConvProblem *problem, ConvProblem *extended) {
    int64_t margin[MAX_RANK] = {0};
    *extended = *problem;
    extended->border = BORDER_CONSTANT;
    ConvPlan *plan = &extended->plan;
    for (int i = 0; i < plan->rank; i++) {
        ConvAxis *axis = &plan->axis[i];
        int64_t windows = ceil_div(conv_span(axis), axis->stride);
        int64_t steps = plan->transposed ? 1 : windows + 1;
        margin[i + 2] = steps * input_step(plan, i);
        axis->in += 2 * margin[i + 2];
        conv_set_pads(plan, i, plan->transposed ? 0 : axis->pad_begin,
                      plan->transposed ? 0 : axis->pad_end);
    }
    if (plan_work(plan) > EXTENDED_WORK)
        extended->x.data = NULL;
    return !extended->x.data ||
           tensor_pad(scope, &problem->x, margin, margin, BORDER_CONSTANT, 0, &extended->x);
}

static bool add_row(Probe *probe, const ConvPlan *plan, const int64_t *shift, ShiftTable *table) {
    ShiftRow *row = APPEND(probe->results, table->rows, table->count);
    if (!row)
        return false;
    row->preserved = true;
    for (int i = 0; i < plan->rank; i++) {
        bool whole_steps = shift[i] % input_step(plan, i) == 0;
        row->input[i] = shift[i];
        row->output[i] = whole_steps ? shift[i] / input_step(plan, i) * output_step(plan, i)
                                     : shift[i]; // no shift of the output would be right
        row->preserved &= whole_steps;
    }
    return true;
}

// Every v in {-1,0,1} on each axis (with many axes, on one at a time), then the strides.
static bool list_shifts(Probe *probe, const ConvPlan *plan, ShiftTable *table) {
    int64_t sizes[MAX_SPATIAL], index[MAX_SPATIAL] = {0}, shift[MAX_SPATIAL] = {0};
    bool strided = false;
    for (int i = 0; i < plan->rank; i++)
        sizes[i] = 3;
    do {
        int moved = 0;
        for (int i = 0; i < plan->rank; i++) {
            shift[i] = index[i] - 1;
            moved += shift[i] != 0;
        }
        if ((plan->rank <= MOST_AXES_COMBINED || moved <= 1) && !add_row(probe, plan, shift, table))
            return false;
    } while (index_next(plan->rank, sizes, index));
    for (int i = 0; i < plan->rank; i++) {
        shift[i] = input_step(plan, i);
        strided |= shift[i] > 1;
    }
    return !strided || add_row(probe, plan, shift, table);
}

// The first few channels of the first group, on a few windows.
static bool cut_down(Probe *probe, ConvProblem *problem) {
    ConvSpec spec = problem->spec;
    int64_t none[MAX_RANK] = {0}, cut[MAX_RANK] = {0};
    const Shape *shape = &problem->w.shape;
    cut[0] = min_i64(shape->dim[0] / spec.group, CHANNELS_KEPT) - shape->dim[0];
    cut[1] = min_i64(shape->dim[1], CHANNELS_KEPT) - shape->dim[1];
    Tensor x = tensor_declare(DTYPE_FLOAT64, problem->x.shape), w;
    if (!tensor_pad(probe->scratch, &problem->w, none, cut, BORDER_CONSTANT, 0, &w))
        return false;
    spec.group = 1;
    x.shape.dim[0] = 1;
    x.shape.dim[1] = w.shape.dim[spec.transposed ? 0 : 1];
    ConvProblem narrow = conv_problem(&spec, &x, &w, NULL);
    *problem = shortened(&narrow, TABLE_WORK);
    return true;
}

static bool choose_input(Probe *probe, ConvProblem *problem, ShiftTable *table) {
    *problem = probe->padded ? *probe->padded : probe->subject->problem;
    problem->has_bias = false;
    bool own = !probe->subject->seeded_x;
    table->input = own ? "the case's own X" : "a seeded X";
    if (problem->plan.batch && plan_work(&problem->plan) <= (own ? OWN_INPUT_WORK : TABLE_WORK) &&
        tensor_is_finite(probe->scratch, &problem->x))
        return true;
    table->input = "a small seeded X, with the first channels of W";
    return cut_down(probe, problem) && probe_seed(probe, &problem->x);
}

bool tabulate_shifts(Probe *probe, NodeLaws *node) {
    ShiftTable *table = &node->shifts;
    ConvProblem problem, extended;
    if (!choose_input(probe, &problem, table) ||
        !extend_with_zeros(probe->scratch, &problem, &extended))
        return false;
    if (!extended.x.data)
        return true;
    if (!list_shifts(probe, &problem.plan, table))
        return false;
    table->padded = !problem.plan.transposed && plan_has_pads(&problem.plan);
    for (size_t i = 0; i < table->count; i++) {
        ShiftRow *row = &table->rows[i];
        for (int border = 0; border < BORDER_COUNT; border++) {
            problem.border = (Border)border;
            row->error[border] = row->error[BORDER_CONSTANT];
            if ((border == BORDER_CONSTANT || table->padded) &&
                !framed_shift_error(probe->scratch,
                                    border == BORDER_CONSTANT ? &extended : &problem, row,
                                    &row->error[border]))
                return false;
        }
    }
    return true;
}
