// The laws `linear` and `affine`.
#include "commands/laws/checks.h"

#include <math.h>

// Negative, and no power of two: those would hide a ReLU, or a rounding of the input.
static const double ALPHA = -3;

static bool combine(Probe *probe, const Tensor *a, double factor, const Tensor *b, Tensor *sum) {
    *sum = tensor_declare(a->type, a->shape);
    const double *first = a->data, *second = b ? b->data : NULL;
    double *values = tensor_alloc(probe->scratch, sum);
    for (size_t i = 0, count = tensor_count(sum); values && i < count; i++)
        values[i] = factor * first[i] + (second ? second[i] : 0);
    return values != NULL;
}

bool check_linear(Probe *probe, NodeLaws *node) {
    Law *law = &node->laws[LAW_LINEAR];
    const ConvProblem *t = &probe->sample;
    Tensor x1 = t->x, x2 = t->x, sum, multiple;
    Image of_x1, of_x2, of_sum, of_multiple;
    if (!probe_seed(probe, &x1) || !probe_seed(probe, &x2) || !combine(probe, &x1, 1, &x2, &sum) ||
        !combine(probe, &x1, ALPHA, NULL, &multiple) || !probe_apply(probe, t, &x1, &of_x1) ||
        !probe_apply(probe, t, &x2, &of_x2) || !probe_apply(probe, t, &sum, &of_sum) ||
        !probe_apply(probe, t, &multiple, &of_multiple))
        return false;
    const Summand sums[] = {{1, &of_sum}, {-1, &of_x1}, {-1, &of_x2}};
    const Summand multiples[] = {{1, &of_multiple}, {-ALPHA, &of_x1}};
    Balance additive = probe_balance(probe, sums, COUNT_OF(sums), ELEMENT_TOLERANCE);
    Balance scaling = probe_balance(probe, multiples, COUNT_OF(multiples), ELEMENT_TOLERANCE);
    law->residual = fmax(additive.residual, scaling.residual);
    if (!scaling.holds)
        return law_break(
            probe, law, &x1,
            snippet_format("T(%gX) differs from %gTX %s", ALPHA, ALPHA, scaling.worst.text).text);
    if (!additive.holds)
        return law_break(
            probe, law, &sum,
            snippet_format("T(X1+X2) differs from TX1 + TX2 %s", additive.worst.text).text);
    return law_conclude(probe, law, HOLDS_YES,
                        "without the bias, T(X1+X2) = TX1 + TX2 and T(aX) = aTX");
}

// The bias of each element of an output; zero if the node has none.
static bool spread_bias(Probe *probe, const ConvProblem *node, const Image *like, Image *bias) {
    const Shape *shape = &like->tensor.shape;
    size_t plane = (size_t)shape_product(shape, 2, shape->rank);
    double *values = scope_alloc(probe->scratch, like->count, sizeof *values);
    for (size_t map = 0; values && node->has_bias && map < (size_t)shape->dim[1]; map++) {
        double value = tensor_at(&node->b, map);
        for (size_t i = 0; i < plane; i++)
            values[map * plane + i] = value;
    }
    *bias = (Image){tensor_wrap(like->tensor.type, *shape, values), like->count, values, NULL};
    return values != NULL;
}

// With any input, the bias is all that the node adds to T.
static bool check_offset(Probe *probe, const ConvProblem *f, const Image *bias, Law *law) {
    Tensor x = f->x;
    Image with, without;
    if (!probe_seed(probe, &x) || !probe_apply(probe, f, &x, &with) ||
        !probe_apply(probe, &probe->sample, &x, &without))
        return false;
    const Summand summands[] = {{1, &with}, {-1, &without}, {-1, bias}};
    Balance offset = probe_balance(probe, summands, COUNT_OF(summands), ELEMENT_TOLERANCE);
    law->residual = fmax(law->residual, offset.residual);
    if (!offset.holds)
        return law_break(
            probe, law, &x,
            snippet_format("the output differs from TX + bias %s", offset.worst.text).text);
    return law_conclude(
        probe, law, HOLDS_YES,
        "zero maps to the bias, so the whole node, F(X) = TX + bias, is not linear");
}

bool check_affine(Probe *probe, NodeLaws *node) {
    Law *law = &node->laws[LAW_AFFINE];
    ConvProblem f = probe->sample;
    f.has_bias = probe->subject->problem.has_bias;
    if (f.has_bias && !tensor_is_finite(probe->scratch, &f.b))
        return law_end(probe, false, "the bias is not finite");
    const double *zeros = scope_alloc(probe->scratch, tensor_count(&f.x), sizeof *zeros);
    Tensor zero = tensor_wrap(f.x.type, f.x.shape, zeros);
    Image of_zero, bias;
    if (!zeros || !probe_apply(probe, &f, &zero, &of_zero) ||
        !spread_bias(probe, &f, &of_zero, &bias))
        return false;
    const Summand summands[] = {{1, &of_zero}, {-1, &bias}};
    Balance origin = probe_balance(probe, summands, COUNT_OF(summands), ELEMENT_TOLERANCE);
    law->residual = origin.residual;
    if (!origin.holds)
        return law_break(probe, law, &zero,
                         snippet_format("the output for zero differs from %s %s",
                                        f.has_bias ? "the bias" : "zero", origin.worst.text)
                             .text);
    if (values_largest_finite(bias.values, bias.count) > 0)
        return check_offset(probe, &f, &bias, law);
    return law_conclude(probe, law, HOLDS_YES,
                        f.has_bias ? "the bias is zero, so zero maps to zero"
                                   : "there is no bias, so zero maps to zero");
}
