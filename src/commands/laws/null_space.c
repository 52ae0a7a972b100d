#include "commands/laws/null_space.h"

#include "commands/laws/geometry.h"
#include "commands/laws/rank.h"

#include <inttypes.h>
#include <math.h>

// Enough for a full matrix of 1024 columns.
static const double RANK_WORK = 4.5e8;

enum { LONGEST_BOX = 64, MOST_BOXES = 1 << 16, MOST_PHASES = 64, LONGEST_TILE = 8 };

typedef struct {
    Scope *scope;
    const ConvProblem *problem;
    ConvPlan group;
    double budget;
    NullSpace *found;
} NullSearch;

// Some positions of one group's input, and the outputs that they reach.
typedef struct {
    ConvPlan plan;
    int64_t first[MAX_SPATIAL];
    int64_t skipped[MAX_SPATIAL]; // positions of X between two of the plan's
} Box;

static void narrow(Box *box, int axis, int64_t first, int64_t size) {
    box->first[axis] = first;
    restrict_axis(&box->plan, axis, first, size);
}

// An input that is zero outside the box goes to zero if it does so within the box.
static bool make_witness(NullSearch *search, const Box *box, int64_t group, int64_t column) {
    const ConvProblem *problem = search->problem;
    const double *w = problem->w.data;
    w += (int64_t)tensor_count(&problem->w) / problem->plan.groups * group;
    Tensor part, *witness = &search->found->witness;
    if (!null_vector(search->scope, &box->plan, w, column, &part))
        return false;
    if (!part.data)
        return true;
    double *values = scope_alloc(search->scope, tensor_count(witness), sizeof *values);
    int64_t index[MAX_RANK] = {0}, at[MAX_RANK] = {0};
    for (size_t k = 0; values && k < tensor_count(&part); k++) {
        at[1] = group * box->plan.in_channels + index[1];
        for (int i = 0; i < box->plan.rank; i++)
            at[i + 2] = (box->first[i] + index[i + 2]) * (box->skipped[i] + 1);
        values[shape_offset(&witness->shape, at)] = tensor_at(&part, k);
        index_next(part.shape.rank, part.shape.dim, index);
    }
    *witness = tensor_wrap(DTYPE_FLOAT64, witness->shape, values);
    return values != NULL;
}

typedef struct {
    int64_t first, outputs;
} QuietRun;

// Where `size` adjacent positions reach the fewest outputs: in some phase, or at the far end.
static QuietRun quietest_run(const ConvPlan *plan, int axis, int64_t size) {
    QuietRun best = {0, INT64_MAX};
    int64_t last = plan->axis[axis].in - size;
    for (int64_t i = 0; i <= min_i64(input_step(plan, axis), MOST_PHASES); i++) {
        int64_t ends[] = {min_i64(i, last), max_i64(last - i, 0)};
        for (size_t k = 0; k < COUNT_OF(ends); k++) {
            ConvPlan part = *plan;
            restrict_axis(&part, axis, ends[k], size);
            if (part.axis[axis].out < best.outputs)
                best = (QuietRun){ends[k], part.axis[axis].out};
        }
    }
    return best;
}

// The sizes to try along an axis are 1, 2, ... and, last, all of it.
static int64_t size_tried(const ConvPlan *plan, int axis, int64_t choice, int64_t choices) {
    return choice == choices - 1 ? plan->axis[axis].in : choice + 1;
}

// The box with the fewest outputs among those that have more inputs than outputs.
static bool find_crowded_box(const Box *within, Box *box) {
    const ConvPlan *plan = &within->plan;
    int64_t most = min_i64(LONGEST_BOX, (int64_t)pow(MOST_BOXES, 1.0 / plan->rank));
    int64_t choices[MAX_SPATIAL], choice[MAX_SPATIAL] = {0}, fewest = INT64_MAX;
    QuietRun runs[MAX_SPATIAL][LONGEST_BOX] = {0};
    for (int i = 0; i < plan->rank; i++) {
        choices[i] = min_i64(plan->axis[i].in, most);
        for (int64_t k = 0; k < choices[i]; k++)
            runs[i][k] = quietest_run(plan, i, size_tried(plan, i, k, choices[i]));
    }
    do {
        int64_t inputs = plan->in_channels, outputs = plan->out_channels;
        for (int i = 0; i < plan->rank; i++) {
            inputs *= size_tried(plan, i, choice[i], choices[i]);
            outputs *= runs[i][choice[i]].outputs;
        }
        if (outputs >= inputs || outputs >= fewest)
            continue;
        fewest = outputs;
        *box = *within;
        for (int i = 0; i < plan->rank; i++)
            narrow(box, i, runs[i][choice[i]].first, size_tried(plan, i, choice[i], choices[i]));
    } while (index_next(plan->rank, choices, choice));
    return fewest < INT64_MAX;
}

// Far smaller boxes do where the gaps between dilated taps are left out.
static Box without_gaps(const ConvPlan *plan) {
    Box box = {.plan = *plan};
    for (int i = 0; i < plan->rank; i++)
        if (plan->axis[i].stride == 1) {
            box.skipped[i] = plan->axis[i].dilation - 1;
            undilate_axis(&box.plan, i);
        }
    return box;
}

static bool try_counting(NullSearch *search) {
    const ConvPlan *plan = &search->problem->plan;
    NullSpace *found = search->found;
    Box box, all = {.plan = search->group}, lattice = without_gaps(&search->group);
    if (!find_crowded_box(&lattice, &box) && !find_crowded_box(&all, &box))
        return true;
    found->injective = HOLDS_NO;
    found->by_counting = true;
    bool overall = count_outputs(plan) < count_inputs(plan);
    const ConvPlan *counted = overall ? plan : &box.plan;
    found->reason = snippet_format("%s%" PRId64 " inputs %s only %" PRId64 " output%s",
                                   overall ? "its " : "some ", count_inputs(counted),
                                   overall ? "give" : "reach", count_outputs(counted),
                                   plural(count_outputs(counted)));
    // Any more columns than rows are dependent.
    return make_witness(search, &box, 0, count_outputs(&box.plan));
}

static bool rank_of(NullSearch *search, const ConvPlan *plan, Rank *rank) {
    return exact_rank(search->scope, plan, search->problem->w.data, search->problem->plan.groups,
                      &search->budget, rank);
}

// Decides only against: `*full` says whether the box is known to lose nothing.
static bool try_box(NullSearch *search, const Box *box, bool *full) {
    Rank rank;
    if (!rank_of(search, &box->plan, &rank))
        return false;
    *full = rank.kind == RANK_FULL;
    if (rank.kind != RANK_DEFICIENT)
        return true;
    search->found->injective = HOLDS_NO;
    search->found->reason = snippet_format("the columns of its matrix are linearly dependent");
    return make_witness(search, box, rank.group, rank.column);
}

// Where windows do not overlap, an axis falls apart into blocks that share no output. All are
// alike but the first and the last, which the pads cut. Elsewhere the axis is one block.
static int64_t list_blocks(const ConvPlan *plan, int i, int64_t *firsts, int64_t *sizes) {
    const ConvAxis *axis = &plan->axis[i];
    bool apart = conv_span(axis) <= axis->stride;
    int64_t step = input_step(plan, i), phase = axis->pad_begin % step, count = 0;
    int64_t last = (axis->in - 1 + phase) / step;
    const int64_t blocks[] = {0, axis->pad_begin ? 1 : 0, axis->pad_end > 0 ? last : 0};
    for (size_t k = 0; k < COUNT_OF(blocks); k++) {
        int64_t first = apart ? max_i64(blocks[k] * step - phase, 0) : 0;
        int64_t end = apart ? min_i64((blocks[k] + 1) * step - phase, axis->in) : axis->in;
        if (first < end && (!count || first > firsts[count - 1])) {
            firsts[count] = first;
            sizes[count++] = end - first;
        }
    }
    return count;
}

static bool try_whole_matrix(NullSearch *search) {
    const ConvPlan *plan = &search->group;
    int64_t firsts[MAX_SPATIAL][3] = {0}, sizes[MAX_SPATIAL][3] = {0};
    int64_t counts[MAX_SPATIAL], index[MAX_SPATIAL] = {0};
    for (int i = 0; i < plan->rank; i++)
        counts[i] = list_blocks(plan, i, firsts[i], sizes[i]);
    bool full = true;
    do {
        Box box = {.plan = *plan};
        for (int i = 0; i < plan->rank; i++)
            narrow(&box, i, firsts[i][index[i]], sizes[i][index[i]]);
        if (!try_box(search, &box, &full))
            return false;
    } while (full && index_next(plan->rank, counts, index));
    if (full) {
        search->found->injective = HOLDS_YES;
        search->found->reason = snippet_format("its matrix has full rank, %" PRId64,
                                               count_inputs(&search->problem->plan));
    }
    return true;
}

// Decides only in favour, if the tile has full rank.
static bool try_tile(NullSearch *search, const ConvPlan *tile, const char *reason) {
    Rank rank = {RANK_UNKNOWN, 0, 0};
    if (count_outputs(tile) >= count_inputs(tile) && !rank_of(search, tile, &rank))
        return false;
    if (rank.kind == RANK_FULL) {
        search->found->injective = HOLDS_YES;
        search->found->reason = snippet_format("%s", reason);
    }
    return true;
}

// If each position has outputs that depend on no later position, the matrix is block triangular,
// and every block on its diagonal is the same. Causal Convs and most ConvTransposes are so.
static bool try_triangular(NullSearch *search) {
    ConvPlan tile = search->group;
    for (int i = 0; i < tile.rank; i++) {
        ConvAxis *axis = &tile.axis[i];
        int64_t reach = conv_span(axis) - 1, stride = axis->stride;
        int64_t outputs =
            tile.transposed ? min_i64(stride - axis->pad_begin, axis->out - (axis->in - 1) * stride)
                            : stride == 1 && axis->pad_begin >= reach;
        if (outputs < 1)
            return true;
        axis->in = 1;
        conv_set_window(&tile, i, tile.transposed ? axis->pad_begin : reach, outputs);
    }
    return try_tile(search, &tile,
                    "each input position follows from the outputs and the positions "
                    "before it (its matrix is block triangular)");
}

// If a few adjacent windows determine all that they cover, they do so wherever they stand.
static bool try_windows(NullSearch *search) {
    for (int64_t windows = 1; !search->group.transposed && windows <= LONGEST_TILE &&
                              search->found->injective == HOLDS_UNDECIDED;
         windows++) {
        ConvPlan tile = search->group;
        double inputs = (double)tile.in_channels;
        for (int i = 0; i < tile.rank; i++) {
            ConvAxis *axis = &tile.axis[i];
            axis->in = (min_i64(windows, axis->out) - 1) * axis->stride + conv_span(axis);
            conv_set_pads(&tile, i, 0, 0);
            inputs *= (double)axis->in;
        }
        if (inputs < RANK_WORK &&
            !try_tile(search, &tile, "every few adjacent windows determine the inputs under them"))
            return false;
    }
    return true;
}

// Dependent channels show in a single position.
static bool try_one_position(NullSearch *search) {
    Box box = {.plan = search->group};
    for (int i = 0; i < box.plan.rank; i++)
        narrow(&box, i, box.plan.axis[i].in / 2, 1);
    bool full = false;
    return try_box(search, &box, &full);
}

bool find_null_space(Scope *scope, const ConvProblem *problem, NullSpace *found) {
    static bool (*const METHODS[])(NullSearch *) = {try_counting, try_whole_matrix, try_triangular,
                                                    try_windows, try_one_position};
    *found = (NullSpace){.witness = tensor_declare(DTYPE_FLOAT64, problem->x.shape),
                         .reason = snippet_format("too large for an exact rank, and its structure "
                                                  "does not settle it")};
    for (size_t i = 0; i < COUNT_OF(METHODS) && found->injective == HOLDS_UNDECIDED; i++)
        if (!METHODS[i](
                &(NullSearch){scope, problem, group_plan(&problem->plan), RANK_WORK, found}))
            return false;
    return true;
}
