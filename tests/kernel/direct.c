#include "kernel/layer.h"

// The input position that a tap brings to an output. Between a ConvTranspose's strides lies none.
static int64_t source(const Layer *l, const ConvAxis *axis, int64_t out, int64_t tap) {
    if (!l->transposed)
        return out * axis->stride + tap * axis->dilation - axis->pad_begin;
    int64_t spread = out + axis->pad_begin - tap * axis->dilation;
    return spread % axis->stride ? -1 : spread / axis->stride;
}

static bool within(const ConvAxis *axis, int64_t position) {
    return position >= 0 && position < axis->in;
}

static void add_term(Bug bug, const Layer *l, Term *t) {
    int64_t channel = t->g * l->channels + t->c, taps = l->d.kernel * l->h.kernel * l->w.kernel;
    int64_t filter = l->transposed ? channel * l->maps + t->m : t->map * l->channels + t->c;
    int64_t plane = (t->n * l->groups * l->channels + channel) * l->d.in + t->iz;
    t->inside = within(&l->d, t->iz) && within(&l->h, t->iy) && within(&l->w, t->ix);
    t->x_at = (plane * l->h.in + t->iy) * l->w.in + t->ix;
    t->w_at = filter * taps + t->k - t->c * taps;
    t->x = t->inside && t->x_at < l->x_count ? l->x[t->x_at] - l->x_zero : 0;
    t->w = l->weights[t->w_at] - l->w_zero[t->map];
    if (bug)
        bug_in_term(bug, l, t);
    t->sum += t->x * t->w;
    if (!l->quantized && l->type != DTYPE_FLOAT64)
        t->sum = (float)t->sum;
    if (bug)
        bug_in_sum(bug, l, t);
    t->k++;
}

static double one_output(Bug bug, const Layer *l, Term t) {
    for (t.c = 0; t.c < l->channels; t.c++)
        for (t.kz = 0; t.kz < l->d.kernel; t.kz++) {
            t.iz = source(l, &l->d, t.z, t.kz);
            for (t.ky = 0; t.ky < l->h.kernel; t.ky++) {
                t.iy = source(l, &l->h, t.row, t.ky);
                for (t.kx = 0; t.kx < l->w.kernel; t.kx++) {
                    t.ix = source(l, &l->w, t.column, t.kx);
                    add_term(bug, l, &t);
                }
            }
        }
    t.bias = l->bias ? l->bias[t.map] : 0;
    t.y = t.sum + t.bias;
    t.scaled = (float)t.y * (float)l->multiplier[t.map];
    if (l->requantized)
        t.y = saturate(l->type, rint(t.scaled) + l->y_zero);
    if (bug)
        bug_in_output(bug, l, &t);
    return t.y;
}

void direct_conv(Bug bug, const Layer *l, double *y) {
    const int64_t sizes[] = {l->batch, l->groups, l->maps, l->d.out, l->h.out, l->w.out};
    int64_t at[COUNT_OF(sizes)] = {0};
    for (int64_t i = 0; i < l->y_count; i++, index_next(COUNT_OF(sizes), sizes, at))
        y[i] = one_output(bug, l,
                          (Term){at[0], at[1], at[2], at[1] * l->maps + at[2], at[3], at[4], at[5],
                                 i % l->pixels, .y_at = i});
}
