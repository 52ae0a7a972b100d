// NonMaxSuppression: the best boxes that do not overlap.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/vector.h"

#include <stdlib.h>

// Runtimes decide in float32.
typedef struct {
    float low[2], high[2], score;
    int64_t index;
} Box;

static Box read_box(const Tensor *boxes, size_t first, bool centered) {
    Box box = {0};
    for (size_t axis = 0; axis < 2; axis++) {
        float a = (float)tensor_at(boxes, first + axis),
              b = (float)tensor_at(boxes, first + 2 + axis);
        box.low[axis] = centered ? a - b / 2 : fminf(a, b);
        box.high[axis] = centered ? a + b / 2 : fmaxf(a, b);
    }
    return box;
}

// The boxes kept so far, edge by edge, so that many are tried at once.
typedef struct {
    float *low[2], *high[2];
} Kept;

static inline float shared_length(float low, float high, float other_low, float other_high) {
    return (high < other_high ? high : other_high) - (low > other_low ? low : other_low);
}

// `count` if the box overlaps no kept one by more than the limit; else about how many were tried.
WIDE static size_t count_clear(const Kept *kept, size_t count, const Box *box, float limit) {
    enum { AT_ONCE = 64 };
    float area = (box->high[0] - box->low[0]) * (box->high[1] - box->low[1]);
    for (size_t first = 0; first < count; first += AT_ONCE) {
        int overlaps = 0;
        for (size_t i = first, end = first + AT_ONCE < count ? first + AT_ONCE : count; i < end;
             i++) {
            float top = kept->low[0][i], bottom = kept->high[0][i];
            float left = kept->low[1][i], right = kept->high[1][i];
            float height = shared_length(top, bottom, box->low[0], box->high[0]);
            float width = shared_length(left, right, box->low[1], box->high[1]);
            float either = (bottom - top) * (right - left) + area - height * width;
            overlaps |= (height > 0) & (width > 0) & (height * width / either > limit);
        }
        if (overlaps)
            return first;
    }
    return count;
}

static int by_score(const void *left, const void *right) {
    const Box *a = left, *b = right;
    return a->score != b->score ? (a->score < b->score ? 1 : -1)
                                : (a->index > b->index) - (a->index < b->index);
}

typedef struct {
    bool centered;
    Box *boxes; // room for one class's
    Kept kept;
    double work;
    size_t count;
    double (*rows)[3]; // image, class, box
} Suppression;

static bool suppress_class(OpCall *call, Suppression *s, int64_t image, int64_t class) {
    enum { WORK_OF_OVERLAP = 50 }; // as any term that is off the fast path
    const Shape *shape = &call->in[1]->shape;
    double most = input_scalar(call, 2, 0);
    float limit = (float)input_scalar(call, 3, 0), least = (float)input_scalar(call, 4, 0);
    size_t count = 0, kept = 0;
    for (int64_t i = 0; i < shape->dim[2]; i++) {
        float score = (float)tensor_at(
            call->in[1], (size_t)((image * shape->dim[1] + class) * shape->dim[2] + i));
        if (op_input(call, 4) && !(score > least))
            continue;
        if (isnan(score))
            return fail(call->scope, ERROR_UNSUPPORTED, "ONNX does not say how a NaN score ranks");
        s->boxes[count] =
            read_box(call->in[0], (size_t)(4 * (image * shape->dim[2] + i)), s->centered);
        s->boxes[count].score = score;
        s->boxes[count++].index = i;
    }
    qsort(s->boxes, count, sizeof(Box), by_score);
    for (size_t i = 0; i < count && (double)kept < most; i++) {
        size_t clear = count_clear(&s->kept, kept, &s->boxes[i], limit);
        if ((s->work += (double)clear * WORK_OF_OVERLAP) > call->scope->context->max_work)
            return fail_past_work_limit(call->scope);
        if (clear < kept)
            continue;
        for (int axis = 0; axis < 2; axis++) {
            s->kept.low[axis][kept] = s->boxes[i].low[axis];
            s->kept.high[axis][kept] = s->boxes[i].high[axis];
        }
        kept++;
        double *row = APPEND(call->scope, s->rows, s->count);
        if (!row)
            return false;
        memcpy(row, (double[]){(double)image, (double)class, (double)s->boxes[i].index},
               sizeof *s->rows);
    }
    return true;
}

// `count` is UNKNOWN without data.
static bool suppress(OpCall *call, Suppression *s, int64_t *count) {
    const Shape *scores = &call->in[1]->shape;
    *s = (Suppression){0};
    *count = UNKNOWN;
    if (!READ_OPTIONS(call, {"center_point_box", .flag = &s->centered}) ||
        !input_check_rank(call, 1, 3, 3) ||
        !input_check_shape(call, 0, SHAPE(scores->dim[0], scores->dim[2], 4)) ||
        !input_check_scalar(call, 2) || !input_check_scalar(call, 3) ||
        !input_check_scalar(call, 4))
        return false;
    for (size_t i = 0; i < call->input_count; i++)
        if (call->in[i] && !call->in[i]->data)
            return true;
    size_t room = (size_t)scores->dim[2];
    float *edges = scope_alloc_raw(call->scope, room, 4 * sizeof *edges);
    if (!edges || !(s->boxes = scope_alloc_raw(call->scope, room, sizeof(Box))))
        return false;
    s->kept = (Kept){{edges, edges + room}, {edges + 2 * room, edges + 3 * room}};
    bool ok = true;
    for (int64_t i = 0; ok && scores->dim[2] && i < scores->dim[0] * scores->dim[1]; i++)
        ok = suppress_class(call, s, i / scores->dim[1], i % scores->dim[1]);
    *count = (int64_t)s->count;
    return ok;
}

static bool infer_suppression(OpCall *call) {
    Suppression suppression;
    *call->out = tensor_declare(DTYPE_INT64, SHAPE(UNKNOWN, 3));
    return suppress(call, &suppression, &call->out->shape.dim[0]);
}

static bool compute_suppression(OpCall *call) {
    Suppression suppression;
    int64_t count = 0;
    if (!suppress(call, &suppression, &count) ||
        !output_check_settled(call, count, call->out->shape.dim[0]))
        return false;
    memcpy(call->y[0], suppression.rows, suppression.count * sizeof *suppression.rows);
    return true;
}

const Operator SUPPRESSION_OPERATORS[] = {
    {"NonMaxSuppression", .required = 2, .flags = OP_EXACT | OP_DISCRETE | OP_SELECTS,
     .stored_inputs = ~0U, .infer = infer_suppression, .compute = compute_suppression},
    {0},
};
