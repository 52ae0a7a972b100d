// What detectors do with boxes: NonMaxSuppression and RoiAlign.
#include "graph/backward.h"
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/vector.h"

#include <inttypes.h>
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

static float area_of(const Box *box) {
    return (box->high[0] - box->low[0]) * (box->high[1] - box->low[1]);
}

static bool overlaps(const Box *a, const Box *b, float limit) {
    float shared = 1;
    for (int axis = 0; axis < 2; axis++) {
        float length = fminf(a->high[axis], b->high[axis]) - fmaxf(a->low[axis], b->low[axis]);
        if (!(length > 0))
            return false;
        shared *= length;
    }
    return shared / (area_of(a) + area_of(b) - shared) > limit;
}

static int by_score(const void *left, const void *right) {
    const Box *a = left, *b = right;
    return a->score != b->score ? (a->score < b->score ? 1 : -1)
                                : (a->index > b->index) - (a->index < b->index);
}

typedef struct {
    bool centered;
    Box *boxes; // room for one class's
    double work;
    size_t count;
    double (*rows)[3]; // image, class, box
} Suppression;

static bool suppress_class(OpCall *call, Suppression *s, int64_t image, int64_t class) {
    enum { WORK_OF_OVERLAP = 50 };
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
        size_t clear = 0;
        while (clear < kept && !overlaps(&s->boxes[clear], &s->boxes[i], limit))
            clear++;
        if ((s->work += (double)clear * WORK_OF_OVERLAP) > call->scope->context->max_work)
            return fail_past_work_limit(call->scope);
        if (clear < kept)
            continue;
        s->boxes[kept++] = s->boxes[i];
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
    bool ok = (s->boxes = scope_alloc_raw(call->scope, (size_t)scores->dim[2], sizeof(Box)));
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

typedef struct {
    int64_t bins[2], samples; // of a bin along each axis; 0 for as many as it has elements
    double scale;
    int largest, whole_pixels;
} Alignment;

static bool read_alignment(OpCall *call, Alignment *a) {
    enum { HALF_PIXEL_OPSET = 16 };
    static const char *const MODES[] = {"avg", "max", NULL};
    static const char *const TRANSFORMS[] = {"half_pixel", "output_half_pixel", NULL};
    *a = (Alignment){{1, 1}, .scale = 1, .whole_pixels = call->node->opset < HALF_PIXEL_OPSET};
    if (!READ_OPTIONS(
            call, {"output_height", .integer = &a->bins[0]},
            {"output_width", .integer = &a->bins[1]}, {"sampling_ratio", .integer = &a->samples},
            {"spatial_scale", .real = &a->scale}, {"mode", .choice = &a->largest, .choices = MODES},
            {"coordinate_transformation_mode", .choice = &a->whole_pixels, .choices = TRANSFORMS}))
        return false;
    if (a->bins[0] < 1 || a->bins[1] < 1 || a->samples < 0)
        return fail(call->scope, ERROR_INVALID,
                    "the output's sizes must be at least 1, and sampling_ratio at least 0");
    return input_check_rank(call, 0, 4, 4) && input_check_rank(call, 2, 1, 1) &&
           input_check_shape(call, 1, SHAPE(call->in[2]->shape.dim[0], 4));
}

// Where a region's bins lie along one axis.
typedef struct {
    double start, bin, samples;
} Span;

// Positions are rounded as in a runtime, because they decide how many samples there are, and which
// elements those read.
static double as_position(const Tensor *regions, double value) {
    return regions->type == DTYPE_FLOAT64 ? value : (float)value;
}

static double edge_of(const Alignment *a, const Tensor *regions, size_t index) {
    return as_position(regions, as_position(regions, tensor_at(regions, index) * a->scale) -
                                    (a->whole_pixels ? 0 : 0.5));
}

static double position_in(const Span *span, const Tensor *regions, int64_t bin, int64_t sample) {
    double start =
        as_position(regions, span->start + as_position(regions, (double)bin * span->bin));
    double offset = as_position(regions, ((double)sample + 0.5) * span->bin) / span->samples;
    return as_position(regions, start + as_position(regions, offset));
}

// A region is (x1, y1, x2, y2), and axis 0 is y.
static Span span_of(const Alignment *a, const Tensor *regions, int64_t region, int axis) {
    size_t first = (size_t)(4 * region + 1 - axis);
    double start = edge_of(a, regions, first);
    double length = as_position(regions, edge_of(a, regions, first + 2) - start);
    double bin =
        as_position(regions, (a->whole_pixels ? fmax(length, 1) : length) / (double)a->bins[axis]);
    return (Span){start, bin, a->samples ? (double)a->samples : fmax(ceil(bin), 0)};
}

static bool infer_alignment(OpCall *call) {
    const Tensor *regions = call->in[1];
    Alignment a;
    if (!read_alignment(call, &a))
        return false;
    int64_t count = max_i64(regions->shape.dim[0], call->in[2]->shape.dim[0]);
    call->out->shape = SHAPE(count, call->in[0]->shape.dim[1], a.bins[0], a.bins[1]);
    for (int64_t i = 0; regions->data && i < count; i++)
        call->terms = fmax(call->terms, 4 * fmax(span_of(&a, regions, i, 0).samples, 1) *
                                            fmax(span_of(&a, regions, i, 1).samples, 1));
    return true;
}

// The four elements of a channel that a sample reads.
typedef struct {
    int64_t offsets[4];
    double weights[4];
} Sample;

// Up to one element outside, a sample reads the edge; further out it is 0.
static Sample sample_at(const Shape *image, const double *position) {
    Sample sample = {.weights = {1, 1, 1, 1}};
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = image->dim[2 + axis];
        if (!(position[axis] >= -1 && position[axis] <= (double)size))
            return (Sample){0};
        double inside = fmin(fmax(position[axis], 0), (double)(size - 1)),
               share = inside - floor(inside);
        for (int corner = 0; corner < 4; corner++) {
            int upper = corner >> axis & 1;
            sample.offsets[corner] =
                sample.offsets[corner] * size + min_i64((int64_t)inside + upper, size - 1);
            sample.weights[corner] *= upper ? share : 1 - share;
        }
    }
    return sample;
}

typedef struct {
    const double *from;
    double *to;
    bool adjoint;
} Flow;

// ONNX's "max" is the largest weighted element, not the largest sample.
static void pool_sample(const OpCall *call, const Alignment *a, const Sample *sample,
                        const int64_t *firsts, double share, Flow flow) {
    const Shape *image = &call->in[0]->shape;
    for (int64_t channel = 0; channel < image->dim[1]; channel++)
        for (int corner = 0; corner < 4; corner++) {
            int64_t x =
                firsts[0] + channel * image->dim[2] * image->dim[3] + sample->offsets[corner];
            int64_t y = firsts[1] + channel * a->bins[0] * a->bins[1];
            double weight = sample->weights[corner];
            if (flow.adjoint)
                flow.to[x] += share * weight * flow.from[y];
            else if (a->largest)
                flow.to[y] = larger(flow.to[y], weight * flow.from[x]);
            else
                flow.to[y] += share * weight * flow.from[x];
        }
}

static bool align_region(OpCall *call, const Alignment *a, int64_t region, Flow flow) {
    const Shape *image = &call->in[0]->shape;
    int64_t index = to_int64(tensor_at(call->in[2], (size_t)region)),
            bins = a->bins[0] * a->bins[1];
    if (index < 0 || index >= image->dim[0] || !shape_count(image))
        return fail(call->scope, ERROR_INVALID,
                    "a region lies in image %" PRId64 ", but X has shape %s", index,
                    shape_text(image).text);
    Span spans[] = {span_of(a, call->in[1], region, 0), span_of(a, call->in[1], region, 1)};
    int64_t across = to_int64(spans[1].samples),
            samples = to_int64(spans[0].samples * spans[1].samples);
    int64_t size = image->dim[1] * bins;
    if (!flow.adjoint)
        values_fill(flow.to + region * size, (size_t)size, a->largest && samples ? -INFINITY : 0);
    for (int64_t bin = 0; bin < bins; bin++)
        for (int64_t i = 0; i < samples; i++) {
            const int64_t places[2][2] = {{bin / a->bins[1], i / across},
                                          {bin % a->bins[1], i % across}};
            double position[2];
            for (int axis = 0; axis < 2; axis++)
                position[axis] =
                    position_in(&spans[axis], call->in[1], places[axis][0], places[axis][1]);
            Sample sample = sample_at(image, position);
            pool_sample(call, a, &sample,
                        (int64_t[]){index * shape_product(image, 1, 4), region * size + bin},
                        1 / (double)samples, flow);
        }
    return true;
}

static bool align(OpCall *call, Flow flow) {
    Alignment a;
    bool ok = read_alignment(call, &a) && !(flow.adjoint && a.largest);
    for (int64_t region = 0; ok && region < call->out->shape.dim[0]; region++)
        ok = align_region(call, &a, region, flow);
    return ok;
}

static bool compute_alignment(OpCall *call) {
    return align(call, (Flow){call->x[0], call->y[0], false});
}

// The regions get no gradient.
static bool step_alignment(BackCall *back) {
    OpCall *call = &back->call;
    return !back->wanted[0] ||
           ((back->dx[0] = scope_alloc(call->scope, tensor_count(call->in[0]), sizeof(double))) &&
            align(call, (Flow){back->dy[0], back->dx[0], true}));
}

static const Backward BACKWARD_ALIGNMENT = {{INPUT(1) | INPUT(2)}, .step = step_alignment};

const Operator BOX_OPERATORS[] = {
    {"NonMaxSuppression", .required = 2, .flags = OP_EXACT | OP_DISCRETE | OP_SELECTS,
     .stored_inputs = ~0U, .infer = infer_suppression, .compute = compute_suppression},
    {"RoiAlign", .required = 3, .flags = OP_ACCUMULATES, .infer = infer_alignment,
     .compute = compute_alignment, .backward = &BACKWARD_ALIGNMENT},
    {0},
};
