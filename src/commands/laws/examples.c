// The laws in numbers that can be followed by eye, on a small node's own input. They only
// illustrate: ones and symmetric inputs hide too much to decide anything.
#include "commands/laws/checks.h"
#include "commands/laws/geometry.h"

enum { LARGEST_SHOWN = 100 };

static bool show(Probe *probe, Law *law, const char *label, const Tensor *tensor) {
    Exhibit exhibit = {label, *tensor};
    return tensor_detach(probe->results, &exhibit.tensor) &&
           PUSH(probe->results, law->exhibits, law->exhibit_count, exhibit);
}

static bool show_output(Probe *probe, Law *law, const char *label, ConvProblem problem,
                        const Tensor *x, Tensor *y) {
    problem.x = *x;
    return conv_solve(probe->scratch, &problem, y) && show(probe, law, label, y);
}

// X2 is X1 backwards.
static bool show_affine(Probe *probe, const ConvProblem *f, Law *law) {
    static const struct {
        const char *label;
        double of_first, of_second;
    } MIXES[] = {
        {"F(X1)", 1, 0}, {"F(X2)", 0, 1}, {"F(X1+X2)", 1, 1}, {"F(2 X1)", 2, 0}, {"F(0)", 0, 0}};
    size_t count = tensor_count(&f->x);
    double second[LARGEST_SHOWN], mixed[LARGEST_SHOWN];
    for (size_t i = 0; i < count; i++)
        second[i] = tensor_at(&f->x, count - 1 - i);
    Tensor x2 = tensor_wrap(DTYPE_FLOAT64, f->x.shape, second), y;
    Tensor x = tensor_wrap(DTYPE_FLOAT64, f->x.shape, mixed);
    bool ok = show(probe, law, "X1", &f->x) && show(probe, law, "X2", &x2);
    for (size_t k = 0; ok && k < COUNT_OF(MIXES); k++) {
        for (size_t i = 0; i < count; i++)
            mixed[i] = MIXES[k].of_first * tensor_at(&f->x, i) + MIXES[k].of_second * second[i];
        ok = show_output(probe, law, MIXES[k].label, *f, &x, &y);
    }
    return ok;
}

static bool show_product(Probe *probe, Law *law, const char *label, const Tensor *a,
                         const Tensor *b) {
    double sum = 0;
    for (size_t i = 0; i < tensor_count(a); i++)
        sum += tensor_at(a, i) * tensor_at(b, i);
    Tensor number = tensor_wrap(DTYPE_FLOAT64, (Shape){0}, &sum);
    return show(probe, law, label, &number);
}

// Also the round trip, where T loses something.
static bool show_adjoint(Probe *probe, const ConvProblem *t, NodeLaws *node) {
    Law *law = &node->laws[LAW_ADJOINT], *injective = &node->laws[LAW_INJECTIVE];
    ConvProblem adjoint = *t;
    adjoint.plan = conv_adjoint(&t->plan);
    double ones[LARGEST_SHOWN];
    values_fill(ones, LARGEST_SHOWN, 1);
    Tensor y = tensor_wrap(DTYPE_FLOAT64, conv_output_shape(&t->plan), ones), of_x, of_y, back;
    return show(probe, law, "X", &t->x) && show_output(probe, law, "TX", *t, &t->x, &of_x) &&
           show(probe, law, "Y", &y) && show_output(probe, law, "T*Y", adjoint, &y, &of_y) &&
           show_product(probe, law, "<TX,Y>", &of_x, &y) &&
           show_product(probe, law, "<X,T*Y>", &t->x, &of_y) &&
           (injective->holds != HOLDS_NO ||
            (show(probe, injective, "X", &t->x) &&
             show_output(probe, injective, "T*TX", adjoint, &of_x, &back)));
}

// One position on along the last axis.
static bool show_shift(Probe *probe, ConvProblem t, const ShiftTable *table, Law *law) {
    int64_t by[MAX_SPATIAL] = {0};
    by[t.plan.rank - 1] = 1;
    Tensor moved, y;
    t.has_bias = false;
    t.border = BORDER_CONSTANT;
    if (!shift_values(probe->scratch, &t.x, by, &moved) || !show(probe, law, "X", &t.x) ||
        !show(probe, law, "shift X", &moved) || !show_output(probe, law, "TX", t, &t.x, &y) ||
        !show_output(probe, law, "T(shift X)", t, &moved, &y))
        return false;
    t.border = BORDER_EDGE;
    return !table->padded || (show_output(probe, law, "TX, repeated", t, &t.x, &y) &&
                              show_output(probe, law, "T(shift X), repeated", t, &moved, &y));
}

bool add_examples(Probe *probe, NodeLaws *node) {
    const ConvProblem *f = &probe->subject->problem;
    int64_t inputs = count_inputs(&f->plan), outputs = count_outputs(&f->plan);
    if (!inputs || !outputs || inputs > LARGEST_SHOWN || outputs > LARGEST_SHOWN)
        return true;
    ConvProblem t = *f;
    t.has_bias = false;
    return (!f->has_bias || show_affine(probe, f, &node->laws[LAW_AFFINE])) &&
           show_adjoint(probe, &t, node) &&
           show_shift(probe, probe->padded ? *probe->padded : t, &node->shifts,
                      &node->laws[LAW_SHIFT]);
}
