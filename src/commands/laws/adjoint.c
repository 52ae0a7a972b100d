// The law `adjoint`.
#include "commands/laws/checks.h"
#include "commands/laws/geometry.h"

#include <float.h>
#include <math.h>

// Errors of independent signs add up to more than this many times the root of the sum of their
// bounds' squares with a probability below 1e-13 (Hoeffding's inequality).
static const long double DEVIATIONS = 8;

// The inner product of an image and an input. Sums of squares need long double's range.
typedef struct {
    long double value, squares;
    long double allowed, allowed_squares;
} InnerProduct;

static InnerProduct inner_product(const Image *image, const Tensor *input) {
    const double *values = input->data;
    InnerProduct product = {0};
    for (size_t i = 0; i < image->count; i++) {
        long double term = (long double)image->values[i] * values[i];
        long double allowed = image->allowed ? image->allowed[i] * fabsl(values[i]) : 0;
        product.value += term;
        product.squares += term * term;
        product.allowed += allowed;
        product.allowed_squares += allowed * allowed;
    }
    return product;
}

typedef struct {
    ConvProblem adjoint;
    Tensor x, y;
    Image of_x, of_y; // TX, and T*Y with whatever excess it has
} Duality;

static bool compare_products(Probe *probe, Duality *duality, bool independent, Law *law) {
    Image back;
    if (!probe_apply(probe, &duality->adjoint, &duality->y, &duality->of_y) ||
        !image_crop(probe->scratch, &duality->of_y, (const int64_t[MAX_RANK]){0}, &duality->x.shape,
                    &back))
        return false;
    InnerProduct left = inner_product(&duality->of_x, &duality->y);
    InnerProduct right = inner_product(&back, &duality->x);
    long double error = fabsl(left.value - right.value);
    long double scale = fmaxl(fmaxl(fabsl(left.value), sqrtl(left.squares + right.squares)),
                              fmaxl((long double)probe->typical * probe->unit, DBL_MIN));
    long double allowed = probe->runtime ? left.allowed + right.allowed : SUM_TOLERANCE * scale;
    if (probe->runtime && independent)
        allowed = fminl(allowed, DEVIATIONS * sqrtl(left.allowed_squares + right.allowed_squares));
    law->residual = fmax(law->residual, isfinite(error) ? (double)(error / scale) : INFINITY);
    if (isfinite(error) && error <= allowed)
        return true;
    Snippet said = snippet_format("<TX,Y> is %.9Lg but <X,T*Y> is %.9Lg, where rounding explains "
                                  "%.2Lg; Y is %s",
                                  left.value, right.value, allowed,
                                  independent ? "seeded" : "a multiple of TX");
    return law_break(probe, law, &duality->x, said.text);
}

// With Y along TX every product is positive, so no fault of T* can cancel out by chance.
static bool align_with_image(Probe *probe, Duality *duality) {
    const Image *image = &duality->of_x;
    double largest = values_largest_finite(image->values, image->count);
    double *values = tensor_alloc(probe->scratch, &duality->y);
    for (size_t i = 0; values && i < image->count; i++)
        values[i] = largest > 0
                        ? dtype_round(duality->y.type, image->values[i] / largest * probe->unit)
                        : 0;
    return values != NULL;
}

static bool has_unit_strides(const ConvPlan *plan) {
    for (int i = 0; i < plan->rank; i++)
        if (plan->axis[i].stride != 1)
            return false;
    return true;
}

static bool has_negative_pads(const ConvSpec *spec) {
    for (int i = 0; i < spec->rank; i++)
        if (spec->pads_begin[i] < 0 || spec->pads_end[i] < 0)
            return true;
    return false;
}

// Whichever of T and T* is the ConvTranspose must equal its flipped Conv.
static bool compare_with_flipped(Probe *probe, const Duality *duality, Law *law, Snippet *said) {
    bool own = probe->sample.plan.transposed;
    const Tensor *input = own ? &duality->x : &duality->y;
    ConvProblem conv;
    Image flipped;
    if (!transposed_as_conv(probe->scratch, own ? &probe->sample : &duality->adjoint, &conv))
        return false;
    if (probe->runtime && has_negative_pads(&conv.spec))
        return true; // no model can say that
    if (!probe_apply(probe, &conv, input, &flipped))
        return false;
    const Summand summands[] = {{1, own ? &duality->of_x : &duality->of_y}, {-1, &flipped}};
    Balance balance = probe_balance(probe, summands, COUNT_OF(summands), SUM_TOLERANCE);
    Snippet form = snippet_format("the Conv with channels exchanged, kernel flipped and pads=%s",
                                  conv_pads_text(&conv.plan).text);
    law->residual = fmax(law->residual, balance.residual);
    snippet_add(said, "; %s is also %s", own ? "T" : "T*", form.text);
    return balance.holds || law_break(probe, law, input,
                                      snippet_format("%s differs from %s %s", own ? "T" : "T*",
                                                     form.text, balance.worst.text)
                                          .text);
}

bool check_adjoint(Probe *probe, NodeLaws *node) {
    Law *law = &node->laws[LAW_ADJOINT];
    Duality duality = {.adjoint = adjoint_problem(&probe->sample), .x = probe->sample.x};
    duality.y = duality.adjoint.x;
    Snippet attributes = conv_spec_text(&duality.adjoint.spec);
    Snippet said = snippet_format("<TX,Y> = <X,T*Y>, where T* is the %s with the same weights%s%s",
                                  duality.adjoint.plan.transposed ? "ConvTranspose" : "Conv",
                                  *attributes.text ? " and " : "", attributes.text);
    if (!probe_seed(probe, &duality.x) || !probe_seed(probe, &duality.y) ||
        !probe_apply(probe, &probe->sample, &duality.x, &duality.of_x) ||
        !compare_products(probe, &duality, true, law))
        return false;
    if (!law->broken && has_unit_strides(&probe->sample.plan) &&
        !compare_with_flipped(probe, &duality, law, &said))
        return false;
    if (!law->broken && probe->runtime &&
        !(align_with_image(probe, &duality) && compare_products(probe, &duality, false, law)))
        return false;
    return law->broken || law_conclude(probe, law, HOLDS_YES, said.text);
}
