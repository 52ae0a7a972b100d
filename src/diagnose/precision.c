#include "diagnose/precision.h"

#include "diagnose/least_squares.h"
#include "diagnose/signatures.h"

#include <string.h>

static const double LARGEST_ERROR = 0.25; // of the outputs: beyond any rounding

const char *precision_name(Precision precision) {
    return precision_cause(precision)->id + strlen("precision-");
}

// How the expected values stand to a type that is narrower than their own.
typedef enum {
    OFF_GRID,
    ON_GRID,
    ROUNDED_TO_GRID, // some are fractions that the model does not give in so few digits
    ONLY_ROUNDED,    // and each is the model's own value, rounded
} Grid;

static Grid grid_of(const Outputs *outputs, DType type) {
    enum { LEAST_ROUNDED = 3 };       // each is on float16's grid once in 2¹³
    static const double NOISE = 1e-5; // of float32, in the output's rms
    size_t rounded = 0, seen = 0, moved = 0;
    for (const Output *output = outputs->items; output < outputs->items + outputs->count;
         output++) {
        const Tensor *stored = output->stored;
        const Tensor *computed = &output->computed.tensor;
        if (output->state != OUTPUT_COMPARED || !dtype_is_float(computed->type) ||
            dtype_roundoff(computed->type) >= dtype_roundoff(type))
            continue;
        const double *values = tensor_doubles(computed);
        double noise = values ? NOISE * finite_rms(values, tensor_count(computed)) : 0;
        for (size_t i = 0, count = tensor_count(stored); i < count; i++, seen++) {
            double value = tensor_at(stored, i), own = tensor_at(computed, i);
            if (distance(dtype_round(type, value), value) != 0)
                return OFF_GRID;
            rounded += value != rint(value) && dtype_round(type, own) != own;
            moved += distance(value, own) > dtype_roundoff(type) * fabs(own) + noise;
        }
    }
    if (rounded < LEAST_ROUNDED)
        return seen ? ON_GRID : OFF_GRID;
    return moved ? ROUNDED_TO_GRID : ONLY_ROUNDED;
}

// Whether the outputs have their shapes, and errors small enough for any rounding.
static bool is_within_reach(Scope *scope, const Outputs *outputs, double *roundoff, bool *within) {
    *within = true;
    for (size_t i = 0; *within && i < outputs->count; i++) {
        const Output *output = &outputs->items[i];
        Pair pair;
        *within = output->state == OUTPUT_COMPARED;
        if (!*within || !dtype_is_float(output->computed.tensor.type))
            continue;
        if (!pair_make(scope, &output->computed.tensor, output->stored, &pair))
            return false;
        *roundoff = fmin(*roundoff, fmax(output->history.roundoff, dtype_roundoff(pair.type)));
        *within = pair_residual(&pair) <= LARGEST_ERROR * finite_rms(pair.reference, pair.count);
    }
    return true;
}

// Any small fault tips the few values that lie nearest to a quantizer's step, just as rounding
// does.
static bool are_few_steps(const Errors *errors) {
    enum { LEAST_STEPS = 10 };
    double squares = dot(errors->errors, errors->errors, errors->rows), fourths = 0;
    bool quantized = false;
    for (size_t i = 0; i < errors->view->outputs.count; i++)
        quantized |= errors->view->outputs.items[i].history.quantized;
    for (size_t i = 0; quantized && i < errors->rows; i++)
        fourths += pow(errors->errors[i], 4);
    return squares * squares < LEAST_STEPS * fourths; // n equal steps have the ratio n
}

static bool find_signature(Scope *scope, View *view, Signature *signature) {
    double roundoff = 1;
    bool within = false;
    Errors errors;
    if (!is_within_reach(scope, &view->outputs, &roundoff, &within) ||
        (within && !errors_sketch(scope, view, &errors)))
        return false;
    if (!within || are_few_steps(&errors))
        return true;
    const Grid grids[] = {grid_of(&view->outputs, DTYPE_FLOAT16),
                          grid_of(&view->outputs, DTYPE_BFLOAT16)};
    const Precision tried[] = {grids[0] ? PRECISION_FLOAT16 : PRECISION_TF32, PRECISION_BFLOAT16};
    double size = 1; // of the errors, as the finer precision foretells it for the coarser
    for (size_t i = grids[1] >= ROUNDED_TO_GRID; i < COUNT_OF(tried) && !signature->signed_by;
         i++) {
        int bits = precision_bits(tried[i]);
        Signs signs = {.borne = true};
        // A float16 model's weights lose nothing in 11 bits.
        if (roundoff >= ldexp(1, -bits) || !is_size_of_rounding(size))
            continue;
        if (grids[i] != ONLY_ROUNDED &&
            !find_signs(&errors, tried[i], grids[i] == ROUNDED_TO_GRID, &signs))
            return false;
        signature->signed_by = signs.borne ? tried[i] : PRECISION_DECLARED;
        if (signs.sized && !signature->sized_as)
            signature->sized_as = tried[i];
        size = ldexp(signs.size, precision_bits(PRECISION_BFLOAT16) - bits);
    }
    return true;
}

bool precision_signature(View *view, Signature *signature) {
    Scope scratch = scope_open(view->scope.context);
    *signature = (Signature){0};
    bool ok = find_signature(&scratch, view, signature);
    scope_close(&scratch);
    return ok;
}

bool precision_is_likely(View *view, Precision precision, bool *likely) {
    Signature signature = {0};
    bool rounded = grid_of(&view->outputs, precision_type(precision)) >= ROUNDED_TO_GRID;
    bool ok = rounded || precision_signature(view, &signature);
    *likely = rounded || signature.signed_by;
    return ok;
}
