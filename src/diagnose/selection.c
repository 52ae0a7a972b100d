#include "diagnose/selection.h"

#include "diagnose/sorting.h"
#include "graph/evaluate.h"
#include "tolerance/constants.h"
#include "tolerance/rows.h"

#include <stdlib.h>

// Rows are apart by the largest difference in a column, over that column's size.
static const double ANOTHER_ROW = 0.25;     // rows this far apart are never one row, however coarse
static const double SAME_ROW_MARGIN = 64;   // times what a sample does to the steadiest quarter
static const double MOST_ROUNDINGS = 65536; // nor are these, even if a sample replaces every row
enum { MOST_SELECTED_ROWS = 4096 };         // pairing takes the square of this
enum { MOST_SAMPLES = 48 };

// The outputs that have the same rows.
typedef struct {
    size_t *members;
    Rows ours;
    double roundoff;
    bool coarse; // its noise is not that of its type
} Group;

static const Tensor *as_given(const Output *output) {
    return output->unarranged ? output->unarranged : output->stored;
}

// The axis on which the two sides differ, else that of the selection's size, else the first long
// one.
static int row_axis(const Output *output) {
    const Shape *ours = &output->computed.tensor.shape, *theirs = &as_given(output)->shape;
    if (!output->history.selection || output->state == OUTPUT_UNJUDGED ||
        ours->rank != theirs->rank)
        return ABSENT;
    for (int test = 0; test < 3; test++)
        for (int axis = 0; axis < ours->rank; axis++) {
            int64_t size = ours->dim[axis];
            if (test == 0 ? size != theirs->dim[axis]
                          : size > 1 && (test == 2 || size == output->history.rows))
                return shape_product(ours, 0, axis + 1) <= MOST_SELECTED_ROWS ? axis : ABSENT;
        }
    return ours->rank ? 0 : ABSENT;
}

static bool has_rows(const Output *output, int axis, const Rows *rows) {
    const Shape *shape = &output->computed.tensor.shape;
    return axis != ABSENT && (size_t)shape_product(shape, 0, axis) == rows->blocks &&
           (size_t)shape->dim[axis] == rows->length;
}

// Leaves the group empty unless that output is the first of one.
static bool group_from(Scope *scope, const Outputs *outputs, size_t first, Group *group) {
    const Shape *shape = &outputs->items[first].computed.tensor.shape;
    int axis = row_axis(&outputs->items[first]);
    *group = (Group){.roundoff = dtype_roundoff(DTYPE_FLOAT32),
                     .coarse = outputs->setup->options->precision != PRECISION_DECLARED};
    if (axis == ABSENT)
        return true;
    Rows *rows = &group->ours;
    *rows =
        (Rows){.blocks = (size_t)shape_product(shape, 0, axis), .length = (size_t)shape->dim[axis]};
    for (size_t i = 0; i < first; i++)
        if (has_rows(&outputs->items[i], row_axis(&outputs->items[i]), rows))
            return true;
    int *axes = scope_alloc(scope, outputs->count, sizeof *axes);
    rows->axes = axes;
    rows->tensors = scope_alloc(scope, outputs->count, sizeof(const Tensor *));
    group->members = scope_alloc(scope, outputs->count, sizeof(size_t));
    if (!axes || !rows->tensors || !group->members)
        return false;
    for (size_t i = first; i < outputs->count; i++) {
        const Output *output = &outputs->items[i];
        if (!has_rows(output, axes[rows->count] = row_axis(output), rows))
            continue;
        group->roundoff = fmax(group->roundoff, output->history.roundoff);
        group->coarse |= output->history.quantized > 0;
        group->members[rows->count] = i;
        rows->tensors[rows->count++] = &output->computed.tensor;
    }
    return true;
}

// The other side of a group: the stored tensors, or a sample's.
typedef struct {
    bool fits; // only the number of rows differs, and alike in each tensor
    Rows rows;
    Pairing pairing;
} Side;

static bool pair_side(Scope *scope, const Outputs *outputs, const Group *group,
                      const Bindings *sample, Side *side) {
    *side = (Side){group->ours.count > 0, .rows = group->ours};
    if (!side->fits)
        return true;
    if (!(side->rows.tensors = scope_alloc(scope, group->ours.count, sizeof(const Tensor *))))
        return false;
    for (size_t i = 0; side->fits && i < group->ours.count; i++) {
        size_t member = group->members[i];
        const Tensor *theirs =
            sample ? &sample->items[member].tensor : as_given(&outputs->items[member]);
        Shape shape = group->ours.tensors[i]->shape;
        side->rows.tensors[i] = theirs;
        side->rows.length = i ? side->rows.length : (size_t)theirs->shape.dim[group->ours.axes[0]];
        shape.dim[group->ours.axes[i]] = (int64_t)side->rows.length;
        side->fits = theirs->data && shape_equal(&shape, &theirs->shape) &&
                     side->rows.blocks * side->rows.length <= 2 * (size_t)MOST_SELECTED_ROWS;
    }
    Pairing pairing = {0};
    if (side->fits &&
        !rows_pair(scope, &group->ours, &side->rows, NOISE_GAIN * group->roundoff, &pairing))
        return false;
    side->pairing = pairing;
    side->fits = pairing.partners && pairing.distances;
    return true;
}

static size_t height_of(const Rows *rows) {
    return rows->blocks * rows->length;
}

// Unpairs the rows that a sample has replaced, which lie far beyond what it does to most.
static bool drop_replaced(Scope *scope, const Group *group, const Side *sample, double *limit) {
    size_t height = height_of(&group->ours);
    double *sorted = scope_copy(scope, sample->pairing.distances, height, sizeof *sorted);
    if (!sorted)
        return false;
    sort_doubles(sorted, height);
    double usual = height && sorted[height / 4] < ANOTHER_ROW ? sorted[height / 4] : 0;
    *limit = fmin(SAME_ROW_MARGIN * fmax(usual, NOISE_GAIN * group->roundoff), ANOTHER_ROW);
    *limit = group->coarse ? *limit : fmin(*limit, MOST_ROUNDINGS * group->roundoff);
    for (size_t row = 0; row < height; row++)
        if (sample->pairing.distances[row] > *limit)
            sample->pairing.partners[row] = ABSENT;
    return true;
}

bool selection_align(Scope *scope, const Outputs *outputs, Bindings *sample) {
    for (size_t first = 0; first < outputs->count; first++) {
        Group group;
        Side side;
        double limit = 0;
        if (!group_from(scope, outputs, first, &group) ||
            !pair_side(scope, outputs, &group, sample, &side) ||
            (side.fits && !drop_replaced(scope, &group, &side, &limit)))
            return false;
        for (size_t i = 0; side.fits && i < group.ours.count; i++) {
            Tensor aligned;
            if (!rows_arrange(scope, &group.ours, &side.rows, side.pairing.partners, i, &aligned))
                return false;
            sample->items[group.members[i]].tensor = aligned;
        }
    }
    return true;
}

static bool arrange_stored(Scope *scope, Outputs *outputs, const Group *group, const Side *stored) {
    for (size_t i = 0; i < group->ours.count; i++) {
        Output *output = &outputs->items[group->members[i]];
        Tensor *arranged = scope_alloc(scope, 1, sizeof *arranged);
        if (!arranged || !rows_arrange(scope, &group->ours, &stored->rows, stored->pairing.partners,
                                       i, arranged))
            return false;
        output->unarranged = as_given(output);
        output->stored = arranged;
        output->state = OUTPUT_COMPARED;
    }
    return true;
}

static bool is_worth_arranging(const Group *group, const Side *stored) {
    size_t height = height_of(&group->ours), alike = 0;
    bool moved = stored->rows.length != group->ours.length;
    for (size_t row = 0; row < height; row++) {
        alike += stored->pairing.distances[row] < ANOTHER_ROW;
        moved |= stored->pairing.partners[row] != (int)row;
    }
    return moved && 2 * alike > height && 2 * alike > height_of(&stored->rows);
}

bool selection_arrange(Scope *scope, Outputs *outputs) {
    Scope scratch = scope_open(scope->context);
    bool ok = true;
    for (size_t first = 0; ok && first < outputs->count; first++) {
        Group group;
        Side stored;
        ok = group_from(&scratch, outputs, first, &group) &&
             pair_side(&scratch, outputs, &group, NULL, &stored) &&
             (!stored.fits || !is_worth_arranging(&group, &stored) ||
              arrange_stored(scope, outputs, &group, &stored));
    }
    scope_close(&scratch);
    return ok;
}

bool has_selection(const Outputs *outputs) {
    for (size_t i = 0; i < outputs->count; i++)
        if (row_axis(&outputs->items[i]) != ABSENT)
            return true;
    return false;
}

bool is_arranged(const Outputs *outputs) {
    for (size_t i = 0; i < outputs->count; i++)
        if (outputs->items[i].unarranged)
            return true;
    return false;
}

// What the samples so far have done to a group's rows.
typedef struct {
    const Group *group;
    const Side *stored;
    bool *unsettled;    // for each row: some sample has lost it
    bool *loose;        // and: some sample has put a later row before an earlier one across its end
    size_t most_new;    // rows in one sample
    double limit;       // of the distance between two results for one row
    double least_limit; // that any sample has given
    bool *seen;         // for each stored row: some sample has had it in place of one of ours
    bool fewer, more;   // some sample has had that many rows
} Ties;

typedef struct {
    size_t alike;
    size_t unaccounted; // differences where no sample has found a tie
    size_t unseen;      // and where one has, but with another outcome
} Account;

// Counts the ends of rows that the side's order crosses and that are not loose; `learn` makes them
// so. Samples seldom keep two unsettled rows together, so they say little about their order.
static Account cross(const Ties *ties, const Side *side, bool learn) {
    size_t height = height_of(&ties->group->ours);
    Account crossed = {0};
    for (size_t row = 0, latest = 0; row + 1 < height; row++) {
        bool paired =
            side->pairing.distances[row] <= ties->limit && side->pairing.partners[row] != ABSENT;
        latest = paired ? (size_t)max_i64((int64_t)latest, side->pairing.partners[row]) : latest;
        bool overtaken = false;
        for (size_t later = row + 1; later < height && !overtaken && !ties->loose[row]; later++)
            overtaken = side->pairing.distances[later] <= ties->limit &&
                        side->pairing.partners[later] != ABSENT &&
                        (size_t)side->pairing.partners[later] < latest;
        *(ties->unsettled[row] && ties->unsettled[row + 1] ? &crossed.unseen
                                                           : &crossed.unaccounted) += overtaken;
        ties->loose[row] |= learn && overtaken;
    }
    return crossed;
}

static bool see_new_rows(Scope *scratch, const Side *sample, double limit, Ties *ties) {
    const Rows *ours = &ties->group->ours, *stored = &ties->stored->rows;
    bool *old = scope_alloc(scratch, height_of(&sample->rows), sizeof *old);
    Pairing pairing;
    if (!old ||
        !rows_pair(scratch, stored, &sample->rows, NOISE_GAIN * ties->group->roundoff, &pairing))
        return false;
    for (size_t row = 0; row < height_of(ours); row++)
        if (sample->pairing.partners[row] != ABSENT)
            old[sample->pairing.partners[row]] = true;
    for (size_t row = 0; row < height_of(stored); row++)
        ties->seen[row] |= pairing.distances[row] <= limit && !old[pairing.partners[row]];
    ties->fewer |= sample->rows.length < ours->length;
    ties->more |= sample->rows.length > ours->length;
    return true;
}

static bool learn_from_sample(Scope *scratch, const Outputs *outputs, const Noise *noise,
                              Ties *ties) {
    const Setup *setup = outputs->setup;
    EvaluationOptions options = replay_options(setup, outputs->mistake);
    Bindings sample = {0};
    Side side;
    double limit = 0;
    options.hooks[0] = noise_hook(noise);
    for (size_t i = 0; i < outputs->count; i++)
        if (!bindings_add(scratch, &sample, outputs->items[i].value, &(Tensor){0}))
            return false;
    if (!graph_evaluate_some(scratch, setup->graph, &setup->given, options, &sample) ||
        !pair_side(scratch, outputs, ties->group, &sample, &side) ||
        (side.fits && !drop_replaced(scratch, ties->group, &side, &limit)))
        return false;
    if (!side.fits)
        return true;
    size_t added = height_of(&side.rows);
    for (size_t row = 0; row < height_of(&ties->group->ours); row++) {
        ties->unsettled[row] |= side.pairing.partners[row] == ABSENT;
        added -= side.pairing.partners[row] != ABSENT;
    }
    ties->most_new = (size_t)max_i64((int64_t)ties->most_new, (int64_t)added);
    ties->limit = fmax(ties->limit, limit);
    ties->least_limit = fmin(ties->least_limit, limit);
    cross(ties, &side, true);
    // A row that can fall behind one that a sample has lost can be lost too.
    for (size_t row = height_of(&ties->group->ours); row-- > 1;)
        ties->unsettled[row - 1] |= ties->unsettled[row] && ties->loose[row - 1];
    return see_new_rows(scratch, &side, limit, ties);
}

// The stored side may have a new row for each of ours that it lacks, and as many more as a sample
// had.
static Account account_for_stored(const Ties *ties) {
    Account account = cross(ties, ties->stored, false);
    size_t height = height_of(&ties->group->ours), theirs = height_of(&ties->stored->rows);
    for (size_t row = 0; row < theirs; row++)
        account.unseen += !ties->seen[row];
    account.unseen += (theirs < height && !ties->fewer) || (theirs > height && !ties->more);
    for (size_t row = 0; row < height; row++) {
        // Nothing else compares an unsettled row.
        bool alike = ties->stored->pairing.distances[row] <=
                     (ties->unsettled[row] ? ties->least_limit : ties->limit);
        account.alike += alike;
        account.unseen -= alike && !ties->seen[ties->stored->pairing.partners[row]];
        account.unaccounted += !alike && !ties->unsettled[row];
    }
    account.unaccounted += theirs > height + ties->most_new;
    return account;
}

// Without a doubt, it still takes a few samples to learn which rows have no noise of their own.
static bool sample_ties(Context *context, const Outputs *outputs, Precision precision, Ties *ties,
                        Account *account) {
    Noise noise = {.gain = NOISE_GAIN, .precision = precision};
    *account = (Account){.unaccounted = SIZE_MAX};
    for (int idle = 0; idle < IDLE_SAMPLES && noise.sample < MOST_SAMPLES; noise.sample++) {
        Scope scratch = scope_open(context);
        bool ok = learn_from_sample(&scratch, outputs, &noise, ties);
        scope_close(&scratch);
        if (!ok)
            return false;
        Account before = *account;
        *account = account_for_stored(ties);
        idle = account->unaccounted < before.unaccounted ||
                       (!account->unaccounted && account->unseen < before.unseen)
                   ? 0
                   : idle + 1;
        if (account->unaccounted ? !account->alike && idle
                                 : !account->unseen && noise.sample + 1 >= THOROUGH_SAMPLES)
            break;
    }
    return true;
}

static bool justify_group(Scope *scope, Scope *scratch, Outputs *outputs, Precision precision,
                          const Group *group) {
    size_t height = height_of(&group->ours);
    Side stored;
    Account account;
    Ties ties = {group, &stored, scope_alloc(scratch, height, sizeof(bool)),
                 .loose = scope_alloc(scratch, height, sizeof(bool)), .least_limit = ANOTHER_ROW};
    if (!ties.unsettled || !ties.loose || !pair_side(scratch, outputs, group, NULL, &stored))
        return false;
    if (!stored.fits)
        return true;
    if (!(ties.seen = scope_alloc(scratch, height_of(&stored.rows), sizeof(bool))) ||
        !sample_ties(scope->context, outputs, precision, &ties, &account))
        return false;
    size_t most = (size_t)max_i64((int64_t)height, (int64_t)height_of(&stored.rows));
    for (size_t i = 0; i < group->ours.count; i++) {
        Output *output = &outputs->items[group->members[i]];
        output->stored = as_given(output);
        output->unarranged = NULL;
        output->state =
            stored.rows.length == group->ours.length ? OUTPUT_COMPARED : OUTPUT_OTHER_SHAPE;
        output->tied_rows = account.unaccounted ? 0 : most - account.alike;
        output->mostly_tied = 2 * output->tied_rows > most;
        output->unseen_outcome = !account.unaccounted && account.unseen;
    }
    for (size_t row = 0; row < height; row++)
        stored.pairing.partners[row] = ties.unsettled[row] ? ABSENT : stored.pairing.partners[row];
    return account.unaccounted || arrange_stored(scope, outputs, group, &stored);
}

bool selection_justify(Scope *scope, Outputs *outputs, Precision precision) {
    Scope scratch = scope_open(scope->context);
    bool ok = true;
    for (size_t first = 0; ok && first < outputs->count; first++) {
        Group group;
        ok = group_from(&scratch, outputs, first, &group) &&
             justify_group(scope, &scratch, outputs, precision, &group);
    }
    scope_close(&scratch);
    return ok;
}
