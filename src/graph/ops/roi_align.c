// RoiAlign: pools each region of an image into a fixed number of bins.
#include "base/pool.h"
#include "graph/backward.h"
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/vector.h"

#include <inttypes.h>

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

// The two elements along one axis that a sample reads.
typedef struct {
    int64_t offsets[2];
    double weights[2];
    bool inside;
} Neighbours;

// Up to one element outside, a sample reads the edge; further out it is 0.
static Neighbours neighbours_at(double position, int64_t size, int64_t stride) {
    if (!(position >= -1 && position <= (double)size))
        return (Neighbours){0};
    double inside = fmin(fmax(position, 0), (double)(size - 1)), share = inside - floor(inside);
    return (Neighbours){{(int64_t)inside * stride, min_i64((int64_t)inside + 1, size - 1) * stride},
                        {1 - share, share},
                        true};
}

typedef struct {
    int64_t image, samples[2];
    const Neighbours *along[2]; // for each sample of each bin
} Region;

typedef struct {
    Alignment a;
    const Shape *image;
    int64_t count;
    const Region *regions;
    bool adjoint;
    const double *from; // the image, or as the adjoint the result
    double *to;
} Aligning;

// ONNX's "max" is the largest weighted element, not the largest sample. As in ONNX's reference and
// the runtimes, a sample outside is 0 times the first element, so no other NaN reaches it.
static double pool_bin(const Region *r, const Neighbours *rows, const Neighbours *columns,
                       bool by_largest, const double *x) {
    double samples = (double)(r->samples[0] * r->samples[1]), sum = 0, largest = -INFINITY;
    for (const Neighbours *row = rows; row < rows + r->samples[0]; row++)
        for (const Neighbours *column = columns; column < columns + r->samples[1]; column++) {
            double terms[4];
            bool inside = row->inside && column->inside;
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++)
                terms[i] = row->weights[i / 2] * column->weights[i % 2] *
                           x[inside ? row->offsets[i / 2] + column->offsets[i % 2] : 0];
            sum += (terms[0] + terms[1]) + (terms[2] + terms[3]);
            for (int i = 0; by_largest && i < 4; i++)
                largest = larger(largest, terms[i]);
        }
    return !samples ? 0 : by_largest ? largest : sum / samples;
}

static void spread_bin(const Region *r, const Neighbours *rows, const Neighbours *columns,
                       double dy, double *dx) {
    double share = dy / (double)(r->samples[0] * r->samples[1]);
    for (const Neighbours *row = rows; row < rows + r->samples[0]; row++)
        for (const Neighbours *column = columns; column < columns + r->samples[1]; column++)
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++)
                dx[row->offsets[i / 2] + column->offsets[i % 2]] +=
                    row->weights[i / 2] * column->weights[i % 2] * share;
}

static void align_plane(const Aligning *job, int64_t region, int64_t channel) {
    const Region *r = &job->regions[region];
    const int64_t *bins = job->a.bins, *sizes = job->image->dim;
    int64_t plane = (r->image * sizes[1] + channel) * sizes[2] * sizes[3];
    int64_t bin = (region * sizes[1] + channel) * bins[0] * bins[1];
    for (int64_t down = 0; down < bins[0]; down++)
        for (int64_t across = 0; across < bins[1]; across++, bin++) {
            const Neighbours *rows = r->along[0] + down * r->samples[0];
            const Neighbours *columns = r->along[1] + across * r->samples[1];
            if (job->adjoint)
                spread_bin(r, rows, columns, job->from[bin], job->to + plane);
            else
                job->to[bin] = pool_bin(r, rows, columns, job->a.largest, job->from + plane);
        }
}

// A channel stays in the cache while all regions read it.
static void align_channels(void *argument, size_t begin, size_t end) {
    const Aligning *job = argument;
    for (size_t channel = begin; channel < end; channel++)
        for (int64_t region = 0; region < job->count; region++)
            align_plane(job, region, (int64_t)channel);
}

static bool place_samples(const OpCall *call, const Alignment *a, int64_t region, int axis,
                          Region *r) {
    const Shape *image = &call->in[0]->shape;
    Span span = span_of(a, call->in[1], region, axis);
    int64_t samples = r->samples[axis] = size_from_real(span.samples);
    int64_t count = size_product(samples, a->bins[axis]);
    Neighbours *along = scope_alloc_raw(call->scope, (size_t)count, sizeof *along);
    for (int64_t i = 0; along && i < count; i++)
        along[i] = neighbours_at(position_in(&span, call->in[1], i / samples, i % samples),
                                 image->dim[2 + axis], axis ? 1 : image->dim[3]);
    r->along[axis] = along;
    return along != NULL;
}

static bool place_region(OpCall *call, const Alignment *a, int64_t region, Region *r) {
    const Shape *image = &call->in[0]->shape;
    r->image = to_int64(tensor_at(call->in[2], (size_t)region));
    if (r->image < 0 || r->image >= image->dim[0] || !shape_count(image))
        return fail(call->scope, ERROR_INVALID,
                    "a region lies in image %" PRId64 ", but X has shape %s", r->image,
                    shape_text(image).text);
    return place_samples(call, a, region, 0, r) && place_samples(call, a, region, 1, r);
}

// The job has its direction and its data.
static bool align(OpCall *call, Aligning job) {
    job.image = &call->in[0]->shape;
    job.count = call->out->shape.dim[0];
    Region *regions = scope_alloc(call->scope, (size_t)job.count, sizeof *regions);
    bool ok = regions && read_alignment(call, &job.a) && !(job.adjoint && job.a.largest);
    for (int64_t region = 0; ok && region < job.count; region++)
        ok = place_region(call, &job.a, region, &regions[region]);
    job.regions = regions;
    size_t channels = (size_t)job.image->dim[1];
    if (ok)
        parallel_ranges(call->scope, channels, 1 + GRAIN * channels / tensor_count(call->out),
                        align_channels, &job);
    return ok;
}

static bool compute_alignment(OpCall *call) {
    return align(call, (Aligning){.from = call->x[0], .to = call->y[0]});
}

// The regions get no gradient.
static bool step_alignment(BackCall *back) {
    OpCall *call = &back->call;
    return !back->wanted[0] ||
           ((back->dx[0] = scope_alloc(call->scope, tensor_count(call->in[0]), sizeof(double))) &&
            align(call, (Aligning){.adjoint = true, .from = back->dy[0], .to = back->dx[0]}));
}

static const Backward BACKWARD_ALIGNMENT = {{INPUT(1) | INPUT(2)}, .step = step_alignment};

const Operator ROI_ALIGN_OPERATORS[] = {
    {"RoiAlign", .required = 3, .flags = OP_ACCUMULATES, .infer = infer_alignment,
     .compute = compute_alignment, .backward = &BACKWARD_ALIGNMENT},
    {0},
};
