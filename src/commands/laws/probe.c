#include "commands/laws/probe.h"

#include "commands/laws/geometry.h"
#include "suite/model.h"
#include "tolerance/comparison.h"
#include "tolerance/products.h"

#include <float.h>
#include <math.h>

// The identities do not depend on the size of X, so the reference shows them on this much work.
// A runtime picks its algorithm by size, and gets the node's own.
static const double SAMPLE_WORK = 1 << 24;

// The identities add and multiply inputs up to this many times their size, which must stay exact
// and in range.
enum { HEADROOM = 8 };

static bool convert(Scope *scope, Tensor *tensor, DType type, bool rounded) {
    tensor->type = type;
    return rounded ? tensor_round(scope, tensor)
                   : tensor_doubles(tensor) || tensor_detach(scope, tensor);
}

// Both T and T* must take three times the unit, and leave room for the bias.
static void choose_unit(Probe *probe) {
    const ConvProblem *whole = &probe->whole;
    ConvPlan adjoint = conv_adjoint(&whole->plan);
    double terms = (double)max_i64(conv_terms(&whole->plan), 1);
    double weight = values_largest_finite(whole->w.data, tensor_count(&whole->w));
    double bias = whole->b.data ? values_largest_finite(whole->b.data, tensor_count(&whole->b)) : 0;
    double highest = dtype_highest(whole->x.type);
    double room = fmax(highest - bias, highest * dtype_roundoff(whole->x.type)) / HEADROOM /
                  fmax(terms, (double)conv_terms(&adjoint));
    probe->unit = weight > room ? ldexp(1, ilogb(room / weight)) : 1;
    probe->typical = weight * probe->unit * sqrt(terms);
}

bool probe_prepare(Probe *probe) {
    const ConvProblem *given = &probe->subject->problem;
    bool is_float = dtype_is_float(given->x.type), rounded = probe->runtime != NULL;
    DType type = !probe->runtime ? DTYPE_FLOAT64 : is_float ? given->x.type : DTYPE_FLOAT32;
    Tensor x = tensor_declare(type, given->x.shape), w = given->w, b = given->b;
    x.shape.dim[0] = 1;
    if (!convert(probe->scratch, &w, type, rounded) ||
        (given->has_bias && !convert(probe->scratch, &b, type, rounded)))
        return false;
    probe->whole = conv_problem(&given->spec, &x, &w, NULL);
    probe->whole.b = b; // for the one law that adds it
    double work = plan_work(&probe->whole.plan), limit = probe->scratch->context->max_work;
    if (work > limit)
        return fail(
            probe->scratch, ERROR_LIMIT,
            "needs the arithmetic of %.3g multiply-adds, but the limit is %.3g (--max-work)", work,
            limit);
    probe->sample = probe->runtime ? probe->whole : shortened(&probe->whole, SAMPLE_WORK);
    choose_unit(probe);
    return true;
}

double *probe_seed(Probe *probe, Tensor *x) {
    int64_t steps = (int64_t)(1 / dtype_roundoff(x->type)) / HEADROOM;
    double step = probe->unit / (double)steps, *values = tensor_alloc(probe->scratch, x);
    for (size_t i = 0, count = tensor_count(x); values && i < count; i++) {
        uint64_t bits = random_bits(&probe->random);
        double size = (double)(int64_t)((bits & (uint64_t)(steps - 1)) + 1) * step; // never zero
        values[i] = bits >> 63 ? -size : size;
    }
    return values;
}

static bool run_on_runtime(Probe *probe, const ConvProblem *problem, Tensor *y) {
    Scope *scope = probe->scratch;
    Attribute *attributes = NULL;
    size_t count = 0;
    Case node;
    Answer answer;
    const char *op = problem->plan.transposed ? "ConvTranspose" : "Conv";
    if (!spec_attributes(scope, &problem->spec, &attributes, &count) ||
        !case_of_node(scope, op, attributes, count, &problem->x, &problem->w,
                      problem->has_bias ? &problem->b : NULL, NULL, &node) ||
        !case_embed_weights(scope, &node) ||
        !adapter_run(scope, probe->runtime, &node, NULL, &answer))
        return false;
    bool declined = answer.kind == ANSWER_REFUSED || answer.kind == ANSWER_ERROR;
    if (answer.kind != ANSWER_OUTPUTS)
        return law_end(probe, !declined,
                       text_format(scope, "the runtime gave no output for a %s (%s): %s", op,
                                   answer_name(answer.kind), answer.message));
    *y = answer.outputs.items[0].tensor;
    Shape shape = conv_output_shape(&problem->plan);
    if (!y->data || !shape_equal(&y->shape, &shape))
        return law_end(probe, true,
                       text_format(scope, "the runtime's %s gave %s %s instead of %s %s", op,
                                   dtype_name(y->type), shape_text(&y->shape).text,
                                   dtype_name(problem->x.type), shape_text(&shape).text));
    return true;
}

static bool ask_runtime(Probe *probe, const ConvProblem *problem, Image *image) {
    Scope *scope = probe->scratch;
    if (!run_on_runtime(probe, problem, &image->tensor))
        return false;
    image->tensor.type = problem->x.type;
    image->allowed = conv_allowance(scope, problem, &image->tensor, false);
    return image->allowed != NULL;
}

bool probe_apply(Probe *probe, const ConvProblem *problem, const Tensor *x, Image *image) {
    ConvProblem posed = *problem;
    posed.x = *x;
    posed.plan.batch = x->shape.dim[0];
    *image = (Image){0};
    if (!(probe->runtime ? ask_runtime(probe, &posed, image)
                         : conv_solve(probe->scratch, &posed, &image->tensor)))
        return false;
    image->count = tensor_count(&image->tensor);
    image->values = tensor_values(probe->scratch, &image->tensor);
    return image->values != NULL;
}

static const double *crop_values(Scope *scope, const double *values, const Shape *from,
                                 const int64_t *begin, const Shape *to) {
    int64_t added[MAX_RANK] = {0};
    for (int i = 0; i < to->rank; i++)
        added[i] = -begin[i];
    double *part = scope_alloc_raw(scope, (size_t)shape_count(to), sizeof *part);
    if (part)
        pad_values(scope, values, from, to, added, BORDER_CONSTANT, 0, part);
    return part;
}

bool image_crop(Scope *scope, const Image *image, const int64_t *begin, const Shape *shape,
                Image *part) {
    const Shape *from = &image->tensor.shape;
    const double *values = crop_values(scope, image->values, from, begin, shape);
    const double *allowed =
        image->allowed ? crop_values(scope, image->allowed, from, begin, shape) : NULL;
    bool ok = values && (allowed || !image->allowed);
    *part = (Image){tensor_wrap(image->tensor.type, *shape, values), (size_t)shape_count(shape),
                    values, allowed};
    return ok;
}

static double error_at(const Summand *summands, size_t count, size_t i) {
    double sum = 0;
    for (size_t k = 0; k < count; k++)
        sum += summands[k].factor * summands[k].image->values[i];
    return isfinite(sum) ? fabs(sum) : INFINITY;
}

static double allowed_at(const Summand *summands, size_t count, size_t i) {
    double sum = 0;
    for (size_t k = 0; k < count; k++)
        if (summands[k].image->allowed)
            sum += fabs(summands[k].factor) * summands[k].image->allowed[i];
    return isfinite(sum) ? sum : 0;
}

Balance probe_balance(const Probe *probe, const Summand *summands, size_t count, double tolerance) {
    const Image *first = summands[0].image;
    // Below the least normal number, errors are absolute.
    double scale = fmax(probe->typical, DBL_MIN), largest = 0, worst_excess = 0;
    for (size_t k = 0; k < count; k++)
        scale = fmax(scale, values_largest_finite(summands[k].image->values, first->count));
    size_t worst = 0;
    for (size_t i = 0; i < first->count; i++) {
        double error = error_at(summands, count, i);
        double allowed = probe->runtime ? allowed_at(summands, count, i) : tolerance * scale;
        largest = error > largest ? error : largest;
        if (error - allowed > worst_excess) {
            worst_excess = error - allowed;
            worst = i;
        }
    }
    Balance balance = {.residual = largest / scale, .holds = worst_excess == 0};
    if (!balance.holds) {
        int64_t at[MAX_RANK];
        shape_index(&first->tensor.shape, (int64_t)worst, at);
        double error = error_at(summands, count, worst);
        balance.worst =
            snippet_format("by %.3g at %s, where rounding explains %.2g", error,
                           ints_text(at, (size_t)first->tensor.shape.rank).text,
                           probe->runtime ? allowed_at(summands, count, worst) : tolerance * scale);
    }
    return balance;
}

bool law_conclude(Probe *probe, Law *law, Holds holds, const char *message) {
    law->holds = holds;
    law->message = text_copy(probe->results, message);
    return law->message != NULL;
}

bool law_break(Probe *probe, Law *law, const Tensor *x, const char *message) {
    law->broken = true;
    return (!x || tensor_count(x) > LARGEST_KEPT || law_set_witness(probe, law, x)) &&
           law_conclude(probe, law, HOLDS_NO, message);
}

bool law_end(Probe *probe, bool broken, const char *message) {
    *probe->law = (Law){.broken = broken, .unchecked = !broken, .residual = NAN};
    probe->ended =
        message && law_conclude(probe, probe->law, broken ? HOLDS_NO : HOLDS_UNDECIDED, message);
    return false;
}

bool law_set_witness(Probe *probe, Law *law, const Tensor *x) {
    const double *values = tensor_doubles(x);
    size_t size = tensor_count(x), count = 0;
    for (size_t i = 0; i < size; i++)
        count += values[i] != 0;
    Witness witness = {true, x->shape, 0, scope_alloc(probe->results, count, sizeof(int64_t)),
                       scope_alloc(probe->results, count, sizeof(double))};
    if (!witness.offsets || !witness.values)
        return false;
    for (size_t i = 0; i < size; i++)
        if (values[i] != 0) {
            witness.offsets[witness.count] = (int64_t)i;
            witness.values[witness.count++] = values[i];
        }
    law->witness = witness;
    return true;
}

bool witness_tensor(Scope *scope, const Witness *witness, Tensor *dense) {
    double *values = scope_alloc(scope, (size_t)shape_count(&witness->shape), sizeof *values);
    for (size_t i = 0; values && i < witness->count; i++)
        values[witness->offsets[i]] = witness->values[i];
    *dense = tensor_wrap(DTYPE_FLOAT64, witness->shape, values);
    return values != NULL;
}
