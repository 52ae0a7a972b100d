#include "diagnose/precision.h"

#include "tolerance/noise.h"

#include <string.h>

const char *precision_name(Precision precision) {
    return precision_cause(precision)->id + strlen("precision-");
}

// Whether the outputs that differ were all rounded to a type narrower than their own.
static bool is_stored_as(const Outputs *outputs, DType type) {
    for (size_t i = 0; i < outputs->count; i++) {
        const Tensor *stored = outputs->items[i].stored;
        for (size_t j = 0; output_differs(&outputs->items[i]) && j < tensor_count(stored); j++)
            if (distance(dtype_round(type, tensor_at(stored, j)), tensor_at(stored, j)) != 0)
                return false;
    }
    return true;
}

// Whether the errors go the way, and at most twice as far, that really rounding each
// conv's operands moves the output.
static bool leans_like(const Pair *pair, const Tensor *rounded) {
    double product = 0, errors = 0, moves = 0;
    for (size_t i = 0; i < pair->count; i++) {
        double error = pair->stored[i] - pair->reference[i];
        double move = tensor_at(rounded, i) - pair->reference[i];
        if (isfinite(error) && isfinite(move)) {
            product += error * move;
            errors += error * error;
            moves += move * move;
        }
    }
    double beyond_chance = fmax(0.5, fmin(0.8, 4 / sqrt((double)pair->count)));
    return product > beyond_chance * sqrt(errors * moves) && errors <= 4 * moves;
}

static bool replays_rounding(Scope *scope, const Outputs *outputs, size_t output,
                             Precision precision, bool *replays) {
    const Output *differing = &outputs->items[output];
    Pair pair;
    if (!pair_make(scope, &differing->computed.tensor, differing->stored, &pair))
        return false;
    for (int variant = 0; !*replays && variant < NARROW_VARIANTS; variant++) {
        Mistake mistake = mistake_of(precision_cause(precision), variant);
        mistake.variants[0].place.kind = AT_EVERY_NODE;
        Outputs rounded;
        if (!outputs_compute(scope, outputs->setup, NULL, &mistake, &rounded))
            return false;
        *replays = rounded.items[output].state == OUTPUT_COMPARED &&
                   leans_like(&pair, &rounded.items[output].computed.tensor);
    }
    return true;
}

// Whether most elements are off by about their noise, rather than a few by a lot or all by less.
static bool carries_noise(const Pair *pair, const double *noise) {
    enum { FAINTEST = 32 };
    size_t noisy = 0, carrying = 0;
    for (size_t i = 0; i < pair->count; i++) {
        noisy += pair->reference[i] != 0;
        carrying += pair->reference[i] != 0 && pair_error(pair, i) > noise[i] / FAINTEST;
    }
    return noisy && 2 * carrying >= noisy;
}

// Being tolerated is not enough to be named: the errors must look like that rounding. The 16-bit
// types tolerate even some wrong conventions, so they have to leave a signature as well.
static bool looks_like(Scope *scope, const Outputs *outputs, const Outputs *narrow,
                       Precision precision, bool *alike) {
    bool signed_by_it = precision == PRECISION_TF32 || outputs->mistake ||
                        is_stored_as(outputs, precision_type(precision));
    *alike = true;
    for (size_t i = 0; *alike && i < outputs->count; i++) {
        const Output *output = &narrow->items[i];
        Pair pair;
        if (!output_differs(&outputs->items[i]) || !dtype_is_float(output->computed.tensor.type))
            continue;
        if (!pair_make(scope, &output->computed.tensor, output->stored, &pair) ||
            (!signed_by_it && !replays_rounding(scope, outputs, i, precision, &signed_by_it)))
            return false;
        *alike = carries_noise(&pair, output->comparison.noise);
    }
    *alike &= signed_by_it;
    return true;
}

static bool try_precision(Scope *scope, const Outputs *outputs, Precision precision,
                          PrecisionFinding *finding) {
    Outputs narrow = *outputs;
    bool alike = false;
    narrow.items = scope_copy(scope, outputs->items, outputs->count, sizeof(Output));
    for (size_t i = 0; narrow.items && i < narrow.count; i++)
        narrow.items[i].comparison = (Comparison){0};
    if (!narrow.items || !outputs_compare(scope, &narrow, precision))
        return false;
    if (!outputs_match(&narrow))
        return true;
    if (finding->tolerated == PRECISION_DECLARED)
        finding->tolerated = precision;
    if (!looks_like(scope, outputs, &narrow, precision, &alike))
        return false;
    finding->named = alike ? precision : PRECISION_DECLARED;
    finding->doubtful =
        alike && precision != PRECISION_TF32 && !is_stored_as(outputs, precision_type(precision));
    return true;
}

// Noise grows with the roundoff, so what was measured already rules out most narrow types.
static bool is_within_reach(Scope *scope, const Outputs *outputs, Precision precision,
                            bool *within) {
    *within = true;
    for (size_t i = 0; *within && i < outputs->count; i++) {
        const Output *output = &outputs->items[i];
        Pair pair;
        *within = output->state == OUTPUT_COMPARED;
        if (!*within || !output_differs(output) || !dtype_is_float(output->computed.tensor.type))
            continue;
        if (!pair_make(scope, &output->computed.tensor, output->stored, &pair))
            return false;
        double reach = finite_rms(pair.reference, pair.count) / 4;
        double growth = dtype_roundoff(precision_type(precision)) /
                        fmax(output->history.roundoff, dtype_roundoff(pair.type));
        *within = growth > 1 && pair_residual(&pair) <= reach;
    }
    return true;
}

bool find_precision(Context *context, const Outputs *outputs, PrecisionFinding *finding) {
    *finding = (PrecisionFinding){0};
    if (outputs->setup->options->fixed_tolerance && outputs->mistake)
        return true;
    JudgeOptions derived = *outputs->setup->options; // a fixed tolerance knows no precision
    Setup setup = *outputs->setup;
    Outputs subject = *outputs;
    derived.fixed_tolerance = false;
    setup.options = &derived;
    subject.setup = &setup;
    bool halves = outputs_shapes_fit(outputs) && is_stored_as(outputs, DTYPE_FLOAT16), ok = true;
    const Precision order[] = {halves ? PRECISION_FLOAT16 : PRECISION_TF32,
                               halves ? PRECISION_TF32 : PRECISION_FLOAT16, PRECISION_BFLOAT16};
    for (size_t i = 0; ok && finding->named == PRECISION_DECLARED && i < COUNT_OF(order); i++) {
        Scope scratch = scope_open(context);
        bool within = false;
        ok = is_within_reach(&scratch, &subject, order[i], &within) &&
             (!within || try_precision(&scratch, &subject, order[i], finding));
        scope_close(&scratch);
    }
    finding->also_float16 = finding->named == PRECISION_TF32 && !halves;
    return ok;
}
