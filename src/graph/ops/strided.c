#include "graph/ops/strided.h"

#include "base/pool.h"
#include "graph/ops/arguments.h"
#include "graph/ops/vector.h"

typedef struct {
    Walk walk;
    RunKernel *kernel;
    const void *settings;
    double *y;
} WalkJob;

Walk walk_over(const Shape *shape) {
    Walk walk = {.rank = shape->rank};
    memcpy(walk.size, shape->dim, sizeof shape->dim);
    return walk;
}

void walk_add(Walk *walk, const double *data, const Shape *shape) {
    int64_t *strides = walk->stride[walk->operand_count];
    walk->data[walk->operand_count++] = data;
    int64_t stride = 1;
    for (int back = 1; back <= shape->rank; back++) {
        int64_t size = shape->dim[shape->rank - back];
        strides[walk->rank - back] = size == 1 ? 0 : stride;
        stride *= size;
    }
}

// Drops axes of size 1 and joins those that every operand reads as one, for the longest runs.
static Walk collapse(const Walk *walk) {
    Walk joined = {.operand_count = walk->operand_count, .size = {1}};
    memcpy(joined.data, walk->data, sizeof walk->data);
    for (int axis = 0; axis < walk->rank; axis++) {
        int64_t size = walk->size[axis];
        if (size == 1) {
            continue;
        }
        bool joins = joined.rank > 0;
        for (int i = 0; joins && i < walk->operand_count; i++) {
            joins = joined.stride[i][joined.rank - 1] == walk->stride[i][axis] * size;
        }
        int last = joins ? joined.rank - 1 : joined.rank++;
        joined.size[last] = joins ? joined.size[last] * size : size;
        for (int i = 0; i < walk->operand_count; i++) {
            joined.stride[i][last] = walk->stride[i][axis];
        }
    }
    joined.rank = joined.rank > 0 ? joined.rank : 1;
    return joined;
}

// Moves to the start of the next run.
static void next_run(const Walk *walk, int64_t *index, int64_t *offsets) {
    for (int axis = walk->rank - 2; axis >= 0; axis--) {
        bool wraps = index[axis] + 1 == walk->size[axis];
        int64_t move = wraps ? -index[axis] : 1;
        index[axis] += move;
        for (int i = 0; i < MAX_OPERANDS; i++) {
            offsets[i] += move * walk->stride[i][axis];
        }
        if (!wraps) {
            return;
        }
    }
}

static void walk_range(void *argument, size_t begin, size_t end) {
    const WalkJob *job = argument;
    const Walk *walk = &job->walk;
    int last = walk->rank - 1;
    int64_t index[MAX_WALK_RANK] = {0};
    int64_t offsets[MAX_OPERANDS] = {0};
    int64_t skipped = (int64_t)begin % walk->size[last];
    int64_t rest = (int64_t)begin / walk->size[last];
    for (int axis = last - 1; axis >= 0; axis--) {
        index[axis] = rest % walk->size[axis];
        rest /= walk->size[axis];
        for (int i = 0; i < MAX_OPERANDS; i++) {
            offsets[i] += index[axis] * walk->stride[i][axis];
        }
    }
    while (begin < end) {
        Run runs[MAX_OPERANDS];
        for (int i = 0; i < walk->operand_count; i++) {
            int64_t step = walk->stride[i][last];
            runs[i] = (Run){walk->data[i] + offsets[i] + skipped * step, step};
        }
        size_t count = (size_t)min_i64(walk->size[last] - skipped, (int64_t)(end - begin));
        job->kernel(job->settings, runs, job->y + begin, count);
        begin += count;
        skipped = 0;
        next_run(walk, index, offsets);
    }
}

void walk_apply(const Scope *scope, const Walk *walk, RunKernel *kernel, const void *settings,
                double *y) {
    size_t count = 1;
    for (int axis = 0; axis < walk->rank; axis++) {
        count *= (size_t)walk->size[axis];
    }
    if (count > 0) {
        WalkJob job = {.walk = collapse(walk), .kernel = kernel, .settings = settings};
        job.y = y;
        parallel_ranges(scope, count, GRAIN, walk_range, &job);
    }
}

static void copy_run(const void *settings, const Run *in, double *y, size_t count) {
    (void)settings;
    const double *x = in->at;
    int64_t step = in->step;
    if (step == 1) {
        memmove(y, x, count * sizeof *y);
        return;
    }
    for (int64_t i = 0; i < (int64_t)count; i++) {
        y[i] = x[i * step];
    }
}

void walk_copy(const Scope *scope, const Walk *walk, double *y) {
    walk_apply(scope, walk, copy_run, NULL, y);
}

void copy_broadcast(const Scope *scope, const double *x, const Shape *from, const Shape *to,
                    double *y) {
    Walk walk = walk_over(to);
    walk_add(&walk, x, from);
    walk_copy(scope, &walk, y);
}

static int64_t size_from_end(const Shape *shape, int back) {
    return back <= shape->rank ? shape->dim[shape->rank - back] : 1;
}

bool broadcast_with(Scope *scope, Shape *shape, const Shape *other) {
    Shape both = {.rank = shape->rank > other->rank ? shape->rank : other->rank};
    for (int back = 1; back <= both.rank; back++) {
        int64_t size = size_from_end(shape, back);
        int64_t other_size = size_from_end(other, back);
        if (size == 1) {
            size = other_size;
        } else if (other_size != 1 && !size_merge(&size, other_size)) {
            return fail(scope, ERROR_INVALID, "shapes %s and %s do not broadcast",
                        shape_text(shape).text, shape_text(other).text);
        }
        both.dim[both.rank - back] = size;
    }
    *shape = both;
    return true;
}

bool broadcast_check(Scope *scope, const Shape *from, const Shape *to) {
    bool fits = from->rank <= to->rank;
    for (int back = 1; fits && back <= from->rank; back++) {
        int64_t size = size_from_end(from, back);
        fits = size == 1 || size_merge(&size, size_from_end(to, back));
    }
    return fits || fail(scope, ERROR_INVALID, "shape %s does not broadcast to %s",
                        shape_text(from).text, shape_text(to).text);
}

Shape shape_placed(Shape shape, int axis, int rank) {
    while (axis + shape.rank < rank) {
        shape.dim[shape.rank++] = 1;
    }
    return shape;
}
