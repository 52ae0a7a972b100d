#include "diagnose/selection.h"

#include "diagnose/selected_rows.h"
#include "diagnose/sorting.h"
#include "tolerance/constants.h"

// Limits on the distance between two results for one row, besides ANOTHER_ROW.
static const double SAME_ROW_MARGIN = 64;   // times what a sample does to the steadiest quarter
static const double MOST_ROUNDINGS = 65536; // even if a sample replaces every row
enum { MOST_SELECTED_ROWS = 4096 };         // pairing takes the square of this

static int open_axis(const Output *output) {
    const Shape *shape = &output->computed.tensor.shape;
    return shape_equal(shape, &stored_as_given(output)->shape)
               ? history_open_axis(&output->history, shape)
               : ABSENT;
}

// Rows pair up only within a line, so there may be many short lines.
bool has_too_many_open_rows(const Output *output) {
    double rows = (double)output->history.rows;
    return output->state == OUTPUT_COMPARED && open_axis(output) != ABSENT &&
           (double)output->history.open_lines * rows * rows >
               MOST_SELECTED_ROWS * MOST_SELECTED_ROWS;
}

// The open axis, else that on which the two sides differ, else that of the selection's size, else
// the first long one.
static int row_axis(const Output *output) {
    const Shape *ours = &output->computed.tensor.shape, *theirs = &stored_as_given(output)->shape;
    if (!output->history.selection || output->state == OUTPUT_UNJUDGED ||
        ours->rank != theirs->rank)
        return ABSENT;
    if (open_axis(output) != ABSENT)
        return has_too_many_open_rows(output) ? ABSENT : open_axis(output);
    for (int test = 0; test < 3; test++)
        for (int axis = 0; axis < ours->rank; axis++) {
            int64_t size = ours->dim[axis];
            if (test == 0 ? size != theirs->dim[axis]
                          : size > 1 && (test == 2 || size == output->history.rows))
                return shape_product(ours, 0, axis + 1) <= MOST_SELECTED_ROWS ? axis : ABSENT;
        }
    return ours->rank ? 0 : ABSENT;
}

// Without tensors.
static Rows rows_along(const Output *output, int axis) {
    const Shape *shape = &output->computed.tensor.shape;
    size_t interleaved = axis == open_axis(output) ? (size_t)output->history.interleaved : 1;
    return (Rows){.blocks = (size_t)shape_product(shape, 0, axis) * interleaved,
                  .length = (size_t)shape->dim[axis],
                  .interleaved = interleaved};
}

static bool has_rows(const Output *output, int axis, const Rows *rows) {
    if (axis == ABSENT)
        return false;
    Rows own = rows_along(output, axis);
    return own.blocks == rows->blocks && own.length == rows->length &&
           own.interleaved == rows->interleaved;
}

bool row_group_from(Scope *scope, const Outputs *outputs, size_t first, RowGroup *group) {
    int axis = row_axis(&outputs->items[first]);
    *group = (RowGroup){.roundoff = dtype_roundoff(DTYPE_FLOAT32),
                        .coarse = outputs->setup->options->precision != PRECISION_DECLARED};
    if (axis == ABSENT)
        return true;
    Rows *rows = &group->ours;
    *rows = rows_along(&outputs->items[first], axis);
    group->open = axis == open_axis(&outputs->items[first]);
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

bool row_side_pair(Scope *scope, const Outputs *outputs, const RowGroup *group,
                   const Bindings *sample, RowSide *side) {
    *side = (RowSide){group->ours.count > 0, .rows = group->ours};
    if (!side->fits)
        return true;
    if (!(side->rows.tensors = scope_alloc(scope, group->ours.count, sizeof(const Tensor *))))
        return false;
    for (size_t i = 0; side->fits && i < group->ours.count; i++) {
        size_t member = group->members[i];
        const Tensor *theirs =
            sample ? &sample->items[member].tensor : stored_as_given(&outputs->items[member]);
        Shape shape = group->ours.tensors[i]->shape;
        side->rows.tensors[i] = theirs;
        side->rows.length = i ? side->rows.length : (size_t)theirs->shape.dim[group->ours.axes[0]];
        shape.dim[group->ours.axes[i]] = (int64_t)side->rows.length;
        side->fits = theirs->data && shape_equal(&shape, &theirs->shape) &&
                     (side->rows.length == group->ours.length ||
                      height_of(&side->rows) <= 2 * (size_t)MOST_SELECTED_ROWS);
    }
    Pairing pairing = {0};
    if (side->fits &&
        !rows_pair(scope, &group->ours, &side->rows, NOISE_GAIN * group->roundoff, &pairing))
        return false;
    side->pairing = pairing;
    side->fits = pairing.partners && pairing.distances;
    return true;
}

bool row_side_drop_replaced(Scope *scope, const RowGroup *group, const RowSide *sample,
                            double *limit) {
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
        RowGroup group;
        RowSide side;
        double limit = 0;
        if (!row_group_from(scope, outputs, first, &group) ||
            !row_side_pair(scope, outputs, &group, sample, &side) ||
            (side.fits && !row_side_drop_replaced(scope, &group, &side, &limit)))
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

bool row_side_arrange(Scope *scope, Outputs *outputs, const RowGroup *group,
                      const RowSide *stored) {
    for (size_t i = 0; i < group->ours.count; i++) {
        Output *output = &outputs->items[group->members[i]];
        Tensor *arranged = scope_alloc(scope, 1, sizeof *arranged);
        if (!arranged || !rows_arrange(scope, &group->ours, &stored->rows, stored->pairing.partners,
                                       i, arranged))
            return false;
        output->unarranged = stored_as_given(output);
        output->stored = arranged;
        output->state = OUTPUT_COMPARED;
    }
    return true;
}

static bool is_worth_arranging(const RowGroup *group, const RowSide *stored) {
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
        RowGroup group;
        RowSide stored;
        ok = row_group_from(&scratch, outputs, first, &group) &&
             row_side_pair(&scratch, outputs, &group, NULL, &stored) &&
             (!stored.fits || !is_worth_arranging(&group, &stored) ||
              row_side_arrange(scope, outputs, &group, &stored));
    }
    scope_close(&scratch);
    return ok;
}

bool has_selection(const Outputs *outputs) {
    for (size_t i = 0; i < outputs->count; i++)
        if (row_axis(&outputs->items[i]) != ABSENT || has_too_many_open_rows(&outputs->items[i]))
            return true;
    return false;
}

bool is_arranged(const Outputs *outputs) {
    for (size_t i = 0; i < outputs->count; i++)
        if (outputs->items[i].unarranged)
            return true;
    return false;
}
