#include "graph/ops/fourier.h"

#include "graph/ops/arguments.h"
#include "graph/ops/composition.h"
#include "graph/ops/families.h"
#include "graph/ops/vector.h"

#include <complex.h>
#include <inttypes.h>

typedef double complex Complex;

static int64_t smallest_factor(int64_t n) {
    for (int64_t factor = 2; factor * factor <= n; factor++)
        if (n % factor == 0)
            return factor;
    return n;
}

typedef struct {
    int64_t length;
    Complex *roots; // of unity, in the transform's direction
    Complex *in, *out, *spare;
} Transformer;

// Splits the n terms by their position modulo n's smallest factor, and joins those transforms.
static void transform(const Transformer *t, const Complex *x, int64_t n, Complex *y) {
    int64_t radix = smallest_factor(n), part = n / radix, stride = t->length / n;
    for (int64_t r = 0; r < radix; r++)
        if (part == 1)
            y[r] = x[r * stride];
        else
            transform(t, x + r * stride, part, y + r * part);
    for (int64_t k = 0; k < part; k++) {
        for (int64_t r = 0; r < radix; r++)
            t->spare[r] = y[r * part + k];
        for (int64_t bin = k; bin < n; bin += part) {
            Complex sum = t->spare[0];
            for (int64_t r = 1, power = bin; r < radix;
                 r++, power += bin - (power + bin >= n ? n : 0))
                sum += t->spare[r] * t->roots[power * stride];
            y[bin] = sum;
        }
    }
}

static bool transformer_start(Scope *scope, int64_t length, bool inverse, Transformer *t) {
    enum { ARRAYS = 4 };
    Complex *all = scope_alloc(scope, (size_t)length, ARRAYS * sizeof *all);
    if (!all)
        return false;
    *t = (Transformer){length, all, all + length, all + 2 * length, all + 3 * length};
    for (int64_t k = 0; k < length; k++) {
        // Quarter turns are exact, so that a real signal's first and middle bins are real.
        static const Complex QUARTERS[] = {1, I, -1, -I};
        double rest = M_PI_2 * (double)(4 * k % length) / (double)length;
        Complex root = QUARTERS[4 * k / length] * (cos(rest) + I * sin(rest));
        t->roots[k] = inverse ? root : conj(root);
    }
    return true;
}

// One side of the transform: [outer, length, inner, 1 or 2].
typedef struct {
    int64_t length, inner, parts;
    bool mirrored; // it holds half of a real signal's spectrum, and stands for all of it
} Side;

typedef struct {
    int64_t axis, length, lines;
    bool inverse;
    Side x, y;
} Fourier;

static bool read_fourier(OpCall *call, Fourier *f) {
    enum { AXIS_AS_INPUT = 20 };
    const Shape *in = &call->in[0]->shape;
    const Tensor *length = op_input(call, 1), *axis = op_input(call, 2);
    bool half = false;
    *f = (Fourier){.axis = call->node->opset < AXIS_AS_INPUT ? 1 : -2};
    call->out->shape = shape_unknown(in->rank);
    if (!READ_OPTIONS(call, {"axis", .integer = &f->axis}, {"inverse", .flag = &f->inverse},
                      {"onesided", .flag = &half}) ||
        !input_check_rank(call, 0, 2, MAX_RANK) || !input_check_scalar(call, 1) ||
        !input_check_scalar(call, 2))
        return false;
    if ((axis && !axis->data) || (length && !length->data))
        return true;
    f->axis = axis ? to_int64(tensor_at(axis, 0)) : f->axis;
    if (!axis_resolve(call, &f->axis, in->rank))
        return false;
    f->x = (Side){in->dim[f->axis], shape_product(in, (int)f->axis + 1, in->rank - 1),
                  in->dim[in->rank - 1], half && f->inverse};
    if (f->axis == in->rank - 1 || f->x.parts == 0 || f->x.parts > 2)
        return fail(
            call->scope, ERROR_INVALID,
            "the last axis must hold real values or complex pairs, and cannot be transformed");
    if (!length && f->x.length == UNKNOWN)
        return true;
    f->length = length          ? size_from_real(tensor_at(length, 0))
                : f->x.mirrored ? 2 * (f->x.length - 1)
                                : f->x.length;
    if (f->length < 1)
        return fail(call->scope, ERROR_INVALID, "the length is %" PRId64 ", but must be at least 1",
                    f->length);
    f->y = (Side){half && !f->inverse ? f->length / 2 + 1 : f->length, f->x.inner,
                  f->x.mirrored ? 1 : 2, false};
    f->lines = size_product(shape_product(in, 0, (int)f->axis), f->x.inner);
    call->out->shape = *in;
    call->out->shape.dim[f->axis] = f->y.length;
    call->out->shape.dim[in->rank - 1] = f->y.parts;
    return true;
}

static bool infer_fourier(OpCall *call) {
    Fourier f;
    if (!read_fourier(call, &f) || !shape_check(call->scope, &call->out->shape))
        return false;
    for (int64_t n = f.length; n > 1; n /= smallest_factor(n))
        call->terms += (double)smallest_factor(n);
    return true;
}

static size_t place_of(const Side *side, int64_t line, int64_t k) {
    return (size_t)(((line / side->inner * side->length + k) * side->inner + line % side->inner) *
                    side->parts);
}

// Only the real part of the result is kept, so a bin's mirror image just counts it twice.
static double weight_of(const Side *side, int64_t k, int64_t length) {
    if (k >= min_i64(side->length, length))
        return 0;
    return !side->mirrored || k == 0 || 2 * k == length ? 1 : 2 * k < length ? 2 : 0;
}

static void load_line(const Side *side, const double *values, int64_t line, const Transformer *t) {
    for (int64_t k = 0; k < t->length; k++) {
        double weight = weight_of(side, k, t->length);
        const double *at = weight ? values + place_of(side, line, k) : NULL;
        t->in[k] = at ? weight * (at[0] + (side->parts == 2 ? at[1] * I : 0)) : 0;
    }
}

// With the sides exchanged and the direction reversed, this is its own adjoint.
static bool transform_lines(Scope *scope, const Fourier *f, bool adjoint, const double *from,
                            double *to) {
    const Side *source = adjoint ? &f->y : &f->x, *target = adjoint ? &f->x : &f->y;
    Transformer t;
    if (!transformer_start(scope, f->length, f->inverse != adjoint, &t))
        return false;
    for (int64_t line = 0; line < f->lines; line++) {
        load_line(source, from, line, &t);
        transform(&t, t.in, t.length, t.out);
        for (int64_t k = 0; k < target->length; k++) {
            double weight = weight_of(target, k, t.length) / (f->inverse ? (double)t.length : 1);
            Complex value = weight ? weight * t.out[k] : 0;
            to[place_of(target, line, k)] = creal(value);
            if (target->parts == 2)
                to[place_of(target, line, k) + 1] = cimag(value);
        }
    }
    return true;
}

static bool compute_fourier(OpCall *call) {
    Fourier f;
    return read_fourier(call, &f) &&
           transform_lines(call->scope, &f, false, call->x[0], call->y[0]);
}

static bool step_fourier(BackCall *back) {
    OpCall *call = &back->call;
    Fourier f;
    return read_fourier(call, &f) &&
           (back->dx[0] =
                scope_alloc_raw(call->scope, tensor_count(call->in[0]), sizeof(double))) &&
           transform_lines(call->scope, &f, true, back->dy[0], back->dx[0]);
}

bool fourier_line_sizes(OpCall *call, double *sizes, int64_t *length) {
    Fourier f;
    Transformer t;
    if (!read_fourier(call, &f) || !transformer_start(call->scope, f.length, false, &t))
        return false;
    *length = f.length;
    for (int64_t line = 0; line < f.lines; line++) {
        load_line(&f.x, call->x[0], line, &t);
        double size = sqrt(values_spread((const double *)t.in, 2 * (size_t)t.length, 0));
        for (int64_t k = 0; k < f.y.length; k++)
            values_fill(sizes + place_of(&f.y, line, k), (size_t)f.y.parts,
                        size / (f.inverse ? (double)t.length : 1));
    }
    return true;
}

// The DFT of each windowed frame.
static bool compose_short_time(Composition *c) {
    OpCall *call = c->call;
    const Shape *signal = &call->in[0]->shape;
    const Tensor *step = call->in[1], *window = op_input(call, 2), *given = op_input(call, 3);
    int64_t half = 1;
    if (!READ_OPTIONS(call, {"onesided", .integer = &half}) || !input_check_rank(call, 0, 2, 3) ||
        !input_check_scalar(call, 1) || !input_check_rank(call, 2, 1, 1) ||
        !input_check_scalar(call, 3))
        return false;
    int64_t length = given && given->data ? size_from_real(tensor_at(given, 0))
                     : window             ? window->shape.dim[0]
                                          : UNKNOWN;
    int64_t hop = step->data ? size_from_real(tensor_at(step, 0)) : 1, samples = signal->dim[1];
    bool known = step->data && (given ? given->data != NULL : !window || length != UNKNOWN) &&
                 samples != UNKNOWN;
    length = given || window ? length : samples;
    if (known && (hop < 1 || length < 1 || length > samples))
        return fail(call->scope, ERROR_INVALID,
                    "frames of %" PRId64 " in steps of %" PRId64 " do not fit a signal of %" PRId64,
                    length, hop, samples);
    Shape frames = known ? SHAPE((samples - length) / hop + 1, length) : shape_unknown(2);
    Part places = 0;
    double *values = part_table(c, DTYPE_INT64, frames, &places);
    for (int64_t frame = 0; values && frame < frames.dim[0]; frame++)
        for (int64_t i = 0; i < length; i++)
            *values++ = (double)(frame * hop + i);
    Part x = part_view(c, part_input(c, 0),
                       SHAPE(signal->dim[0], samples, signal->rank == 3 ? signal->dim[2] : 1));
    x = STEP(c, "Gather", {x, places}, {INT_ATTRIBUTE("axis", 1)});
    if (window)
        x = STEP(c, "Mul", {x, part_view(c, part_input(c, 2), SHAPE(frames.dim[1], 1))});
    c->results[0] = STEP(c, "DFT", {x}, {INT_ATTRIBUTE("onesided", half)});
    return true;
}

static bool infer_window(OpCall *call) {
    IntList size = {0};
    call->out->type = DTYPE_FLOAT32;
    if (!READ_OPTIONS(call, {"periodic", .type = ATTRIBUTE_INT},
                      {"output_datatype", .dtype = &call->out->type}) ||
        !input_check_scalar(call, 0) || !list_from_input(call, 0, &size))
        return false;
    size.count = 1;
    return (dtype_is_float(call->out->type) ||
            fail(call->scope, ERROR_UNSUPPORTED, "a window of integers is not supported")) &&
           output_from_list(call, &size);
}

// The detail holds the weights of 1, cos(a) and cos(2a).
static bool compute_window(OpCall *call) {
    const double *weights = call->op->detail;
    const Attribute *periodic = node_attribute(call->node, "periodic");
    int64_t size = call->out->shape.dim[0], period = size - (periodic && !periodic->ints[0]);
    for (int64_t i = 0; i < size; i++) {
        double angle = 2 * M_PI * (double)i / (double)period;
        call->y[0][i] = weights[0] + weights[1] * cos(angle) + weights[2] * cos(2 * angle);
    }
    return true;
}

static const Backward BACKWARD_FOURIER = {.step = step_fourier};

#define WINDOW(...)                                                                           \
    .required = 1, .flags = OP_APPROXIMATED, .shape_inputs = INPUT(0), .infer = infer_window, \
    .compute = compute_window, .detail = (const double[3]) {                                  \
        __VA_ARGS__                                                                           \
    }

const Operator FOURIER_OPERATORS[] = {
    {"DFT", .required = 1, .shape_inputs = INPUT(1) | INPUT(2), .infer = infer_fourier,
     .compute = compute_fourier, .backward = &BACKWARD_FOURIER},
    {"STFT", .required = 2, .shape_inputs = INPUT(1) | INPUT(3), COMPOSED(compose_short_time, 0)},
    {"HannWindow", WINDOW(0.5, -0.5)},
    {"HammingWindow", WINDOW(25.0 / 46, -21.0 / 46)},
    {"BlackmanWindow", WINDOW(0.42, -0.5, 0.08)},
    {0},
};
