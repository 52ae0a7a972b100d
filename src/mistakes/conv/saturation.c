// x86's PMADDUBSW multiplies unsigned by signed bytes, and saturates the sum of each two
// neighbouring products to 16 bits. Kernels for AVX2, and for AVX-512 without VNNI, are built on
// it.
#include "conv/definition.h"
#include "mistakes/conv/edit.h"

#include <math.h>

// Which products are neighbours: onnxruntime's QLinearConv runs through the channels of each tap.
enum { ALONG_CHANNELS, ALONG_TAPS };

// Signed activations are moved to unsigned ones first.
enum { SIGNED_TO_UNSIGNED = 128 };

static int64_t taps_of(const ConvProblem *problem) {
    return shape_product(&problem->w.shape, 2, problem->w.shape.rank);
}

int saturated_variants(const ConvProblem *problem) {
    const ConvQuantization *quantization = &problem->quantization;
    if (problem->plan.transposed || quantization->w_type != DTYPE_INT8 ||
        dtype_size(quantization->x_type) != 1 || !(quantization->x_scale > 0))
        return 0;
    return taps_of(problem) > 1 ? 2 : 1;
}

typedef struct {
    const ConvProblem *problem;
    int64_t channels, taps, in, out;
    double *levels;   // X as unsigned integers
    double padding;   // and its border
    int64_t *sources; // for each tap and output position, the input position, or -1
    int64_t position;
} Products;

static void note_source(void *state, const ConvTerm *term) {
    Products *products = state;
    products->sources[term->w_offset * products->out + products->position] = term->x_offset;
}

static bool products_start(Scope *scope, const ConvProblem *problem, Products *products) {
    const ConvQuantization *quantization = &problem->quantization;
    Shape y = conv_output_shape(&problem->plan);
    Tensor x = problem->x;
    double shift = quantization->x_type == DTYPE_INT8 ? SIGNED_TO_UNSIGNED : 0;
    *products =
        (Products){problem,
                   problem->w.shape.dim[1],
                   taps_of(problem),
                   shape_product(&x.shape, 2, y.rank),
                   shape_product(&y, 2, y.rank),
                   .padding = nearbyint(quantization->x_offset / quantization->x_scale) + shift};
    products->levels = tensor_detach(scope, &x);
    products->sources =
        scope_alloc(scope, (size_t)products->taps, (size_t)products->out * sizeof(int64_t));
    if (!products->levels || !products->sources)
        return false;
    for (size_t i = 0, count = tensor_count(&x); i < count; i++)
        products->levels[i] =
            nearbyint(products->levels[i] / quantization->x_scale) + products->padding;
    ConvPlan one_channel = plan_of_one_channel(&problem->plan);
    int64_t at[MAX_RANK] = {0};
    for (; products->position < products->out; products->position++, index_next(y.rank, y.dim, at))
        conv_visit_terms(&one_channel, at, note_source, products);
    return true;
}

// Adds what saturation takes from one pair of an output channel's terms, in each item of the batch.
static void saturate_pair(const Products *products, int64_t map, const int64_t terms[2],
                          double *y) {
    const ConvProblem *problem = products->problem;
    const ConvPlan *plan = &problem->plan;
    const ConvQuantization *quantization = &problem->quantization;
    double scale = parameter_for(&quantization->w_scale, map, 1), w[2];
    for (int i = 0; i < 2; i++) {
        size_t offset = (size_t)(map * products->channels * products->taps + terms[i]);
        w[i] = nearbyint(tensor_at(&problem->w, offset) / scale) +
               parameter_for(&quantization->w_zero, map, 0);
    }
    if (!(fabs(w[0] + w[1]) * UINT8_MAX > INT16_MAX)) // as for nearly all trained weights
        return;
    int64_t first = map / (plan->out_channels / plan->groups) * products->channels;
    for (int64_t item = 0; item < plan->batch; item++)
        for (int64_t position = 0; position < products->out; position++) {
            double sum = 0;
            for (int i = 0; i < 2; i++) {
                int64_t plane = item * plan->in_channels + first + terms[i] / products->taps;
                int64_t source =
                    products->sources[terms[i] % products->taps * products->out + position];
                sum += w[i] * (source < 0 ? products->padding
                                          : products->levels[plane * products->in + source]);
            }
            y[(item * plan->out_channels + map) * products->out + position] +=
                (fmax(fmin(sum, INT16_MAX), INT16_MIN) - sum) * scale * quantization->x_scale;
        }
}

bool add_saturation(Scope *scope, const ConvProblem *problem, bool along_channels, double *y) {
    Products products;
    if (!products_start(scope, problem, &products))
        return false;
    for (int64_t map = 0; map < problem->plan.out_channels; map++)
        for (int64_t pair = 0; pair < products.channels * products.taps / 2; pair++) {
            int64_t terms[] = {2 * pair, 2 * pair + 1};
            for (int i = 0; along_channels && i < 2; i++)
                terms[i] =
                    terms[i] % products.channels * products.taps + terms[i] / products.channels;
            saturate_pair(&products, map, terms, y);
        }
    return true;
}

static bool saturate(ConvEdit *m) {
    const ConvProblem *problem = m->problem;
    say(m, "each pair of 8-bit products, along the %s, saturated at 16 bits",
        m->variant == ALONG_CHANNELS ? "channels" : "taps");
    // onnxruntime's depthwise kernels widen before they multiply.
    if (m->variant == ALONG_CHANNELS && problem->w.shape.dim[1] == 1 &&
        problem->plan.groups == problem->plan.out_channels)
        return true;
    m->conv->reworked = true;
    if (!m->conv->y.data || !tensor_count(&m->conv->y))
        return true;
    double *y = tensor_detach(m->scope, &m->conv->y);
    return y && add_saturation(m->scope, problem, m->variant == ALONG_CHANNELS, y);
}

static const Cause ROWS[] = {
    {.id = "products-saturated",
     .stage = STAGE_OUTPUT,
     .variants = saturated_variants,
     .finish = saturate,
     .rules[AT_NODE] = &SATURATED_PRODUCT_RULE,
     .summary = "the sum of each two 8-bit products saturates at 16 bits",
     .usually = "Kernels for x86 without VNNI do this with signed weights; quantize with "
                "reduce_range, or with unsigned weights.",
     .example = "x=(255,255) with w=(127,127) gives 64770; saturated, 32767."},
};

const CauseFamily SATURATION_CAUSES = {ROWS, COUNT_OF(ROWS)};
