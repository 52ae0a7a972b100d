#include "judge/residual.h"

#include <inttypes.h>

enum { LEAST_TO_FIT = 8 }; // a line through fewer values says nothing

static const double LINE_LEAVES = 1.0 / 20; // of the error, if it describes the expected values
static const double UNRELATED = 0.2;        // a correlation
// Shares of the rms.
static const double CLOSE = 1e-3, FAR = 1e-2;
static const double SAME_MOMENTS = 1e-5; // float32's rounding moves a mean or a mean square less

static void describe_stored_values(Text *text, const Pair *pair, const bool *wrong) {
    size_t differing = 0, zeros = 0, non_finite = 0, constant = 0;
    for (size_t i = 0; i < pair->count; i++) {
        differing += wrong[i];
        zeros += wrong[i] && pair->stored[i] == 0;
        non_finite += wrong[i] && !isfinite(pair->stored[i]);
        constant += pair->stored[i] == pair->stored[0];
    }
    if (constant == pair->count && pair->count > 1 && pair->stored[0] == 0)
        text_add(text, "the expected values are all zeros");
    else if (constant == pair->count && pair->count > 1)
        text_add(text, "the expected values are all %g", pair->stored[0]);
    else if (zeros == differing)
        text_add(text, "the expected values that differ are zeros");
    else if (non_finite)
        text_add(text, "%zu expected value%s NaN or infinite", non_finite,
                 non_finite == 1 ? " is" : "s are");
}

static Snippet position_name(const Shape *shape, int axis) {
    static const char *const FROM_THE_END[] = {"column", "row", "plane"};
    int from_end = shape->rank - 1 - axis;
    if (shape->rank > 1 && axis < 2)
        return snippet_format("%s", axis ? "channel" : "batch item");
    if (shape->rank > 3 && (size_t)from_end < COUNT_OF(FROM_THE_END))
        return snippet_format("%s", FROM_THE_END[from_end]);
    return snippet_format(shape->rank > 3 ? "axis-%d position" : "position", axis);
}

static Snippet edge_text(const char *which, int64_t count, const char *name) {
    return count == 1 ? snippet_format("the %s %s", which, name)
                      : snippet_format("the %s %" PRId64 " %ss", which, count, name);
}

// Whether it said anything: it does not if the mismatches lie all along the axis.
static bool describe_axis(Text *text, const Shape *shape, int axis, const bool *hit) {
    enum { LISTED = 6 };
    int64_t size = shape->dim[axis], count = 0, leading = 0, trailing = 0, listed[LISTED] = {0};
    for (int64_t i = 0; i < size; i++)
        if (hit[i] && count++ < LISTED)
            listed[count - 1] = i;
    if (count == size)
        return false;
    while (hit[leading])
        leading++;
    while (hit[size - 1 - trailing])
        trailing++;
    Snippet name = position_name(shape, axis);
    bool at_ends = leading + trailing == count && (axis >= 2 || count > LISTED);
    if ((!at_ends || (leading && trailing)) && count > LISTED && 2 * count > size)
        return false;
    text_separate(text, "; ");
    if (at_ends)
        text_add(text, "only in %s%s%s", leading ? edge_text("first", leading, name.text).text : "",
                 leading && trailing ? " and " : "",
                 trailing ? edge_text("last", trailing, name.text).text : "");
    else if (count > LISTED)
        text_add(text, "only in %" PRId64 " of %" PRId64 " %ss", count, size, name.text);
    else if (count == 1)
        text_add(text, "only in %s %" PRId64, name.text, listed[0]);
    else
        text_add(text, "only in %ss %s", name.text, ints_text(listed, (size_t)count).text);
    return true;
}

// Mismatches in a frame, or in part of one, touch every row and every column.
static void describe_frame(Text *text, const Pair *pair, const bool *wrong) {
    const Shape *shape = &pair->shape;
    int64_t at[MAX_RANK] = {0}, depth[2] = {0, 0}, width = 0, narrowest = INT64_MAX;
    for (size_t i = 0; i < pair->count; i++, index_next(shape->rank, shape->dim, at)) {
        int64_t inside[2] = {INT64_MAX, INT64_MAX};
        for (int axis = 2; wrong[i] && axis < shape->rank; axis++) {
            if (shape->dim[axis] == 1)
                continue;
            inside[0] = min_i64(inside[0], at[axis]);
            inside[1] = min_i64(inside[1], shape->dim[axis] - 1 - at[axis]);
            narrowest = min_i64(narrowest, shape->dim[axis]);
        }
        if (!wrong[i] || narrowest == INT64_MAX)
            continue;
        depth[0] = max_i64(depth[0], inside[0] + 1);
        depth[1] = max_i64(depth[1], inside[1] + 1);
        width = max_i64(width, min_i64(inside[0], inside[1]) + 1);
    }
    if (!width || 2 * width >= narrowest)
        return;
    text_separate(text, "; ");
    text_add(text, "only at the border%s, %" PRId64 " deep",
             depth[0] == width   ? " where the axes begin"
             : depth[1] == width ? " where the axes end"
                                 : "",
             width);
}

char *describe_places(Scope *scope, const Pair *pair, const bool *wrong) {
    const Shape *shape = &pair->shape;
    Text text = {.scope = scope};
    bool placed = false;
    describe_stored_values(&text, pair, wrong);
    for (int axis = 0; axis < shape->rank; axis++) {
        size_t size = (size_t)shape->dim[axis];
        size_t run = (size_t)shape_product(shape, axis + 1, shape->rank);
        bool *hit = scope_alloc(scope, size, sizeof *hit);
        if (!hit)
            return NULL;
        for (size_t first = 0; first < pair->count; first += size * run)
            for (size_t position = 0; position < size; position++)
                for (size_t i = 0; i < run && !hit[position]; i++)
                    hit[position] = wrong[first + position * run + i];
        placed |= describe_axis(&text, shape, axis, hit) && axis >= 2;
        scope_free(hit);
    }
    if (!placed)
        describe_frame(&text, pair, wrong);
    return text_finish(&text);
}

Snippet describe_residual(const Pair *pair) {
    double rms = finite_rms(pair->reference, pair->count), residual = pair_residual(pair);
    for (size_t i = 0; i < pair->count; i++)
        if (isinf(pair_error(pair, i)))
            return snippet_format("%s NaN or an infinity where the other side does not",
                                  isfinite(pair->stored[i]) ? "the model gives"
                                                            : "the expected tensor holds");
    if (rms == 0)
        return snippet_format("the model gives zeros, and the rms error is %.3g", residual);
    double n = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
    for (size_t i = 0; i < pair->count; i++) {
        double reference = pair->reference[i] / rms, stored = pair->stored[i] / rms;
        if (!isfinite(reference) || !isfinite(stored))
            continue;
        n++, x += reference, y += stored;
        xx += reference * reference, xy += reference * stored, yy += stored * stored;
    }
    double spread_x = xx - x * x / n, spread_y = yy - y * y / n, joint = xy - x * y / n;
    double correlation = joint / sqrt(spread_x * spread_y);
    double unfitted = sqrt(fmax(spread_y - joint * joint / spread_x, 0) / n) * rms;
    Snippet text = snippet_format("the rms error is %.3g%% of the rms that the model gives",
                                  100 * residual / rms);
    if (n < LEAST_TO_FIT || !isfinite(correlation) || (size_t)n != pair->count)
        return text;
    if (unfitted < LINE_LEAVES * residual)
        snippet_add(&text,
                    ", and the expected values are close to %.6g times the model's, plus %.3g",
                    joint / spread_x, (y - x * joint / spread_x) / n * rms);
    else if (residual > FAR * rms && fmax(fabs(x - y), fabs(xx - yy)) < SAME_MOMENTS * n)
        snippet_add(&text, ", and the expected values look like the model's in another order");
    else if (fabs(correlation) < UNRELATED)
        snippet_add(&text,
                    ", and the two are unrelated, as if the output was computed for another input "
                    "or other weights");
    return text;
}

Snippet describe_reshaping(const Pair *flat, const Shape *stored) {
    const Shape *own = &flat->shape;
    if (pair_residual(flat) > CLOSE * finite_rms(flat->reference, flat->count))
        return snippet_format(
            "the number of values is the same, but the values or their order differ too");
    bool unbatched = stored->rank == own->rank - 1 && own->dim[0] == 1;
    return snippet_format("the values are close, but %s",
                          unbatched ? "the expected tensor lacks the batch axis"
                                    : "have another shape");
}
