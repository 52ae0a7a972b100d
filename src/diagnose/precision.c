#include "diagnose/precision.h"

#include "diagnose/least_squares.h"
#include "diagnose/rounding.h"

#include <string.h>

enum { HALF_BITS = 11, BFLOAT16_BITS = 8, MOST_ROWS = 4096 };

// A network passes a few directions on far more strongly than the rest, and any two errors agree
// in those. The first decoys take them out, if there are enough values; the others measure chance.
enum { CLEARING_DECOYS = 4, MEASURING_DECOYS = 4, LEAST_ROWS_TO_CLEAR = 24 };

static const double LARGEST_ERROR = 0.25; // of the outputs: beyond any rounding
static const double LEAST_COSINE = 0.35;  // the weights make at least an eighth of the variance
static const double LEAST_LIKENESS = 0.1;
static const double LEAST_TRUNCATED = 0.65; // any loss of signal is somewhat like truncation
static const double LEAST_SIGMAS = 4;       // by which that cosine must be beyond chance
static const double SIGMAS_IF_SHRUNK = 1;
static const double SLOPE_RANGE = 2.5;    // the errors hold the weights' errors once, within this
static const double SIZE_RANGE = 4;       // and are at most this many times as large
static const double TRUNCATION_GAIN = 16; // its errors all have one sign, so they add up
static const double REPRODUCED = 1e-2;    // the share of the errors that an exact replay leaves

const char *precision_name(Precision precision) {
    return precision_cause(precision)->id + strlen("precision-");
}

static int bits_of(Precision precision) {
    return precision == PRECISION_BFLOAT16 ? BFLOAT16_BITS : HALF_BITS;
}

// Whether the expected values were all rounded to that type, though their own is wider.
static bool is_stored_as(const Outputs *outputs, DType type) {
    bool any = false;
    for (size_t i = 0; i < outputs->count; i++) {
        const Tensor *stored = outputs->items[i].stored;
        if (!dtype_is_float(stored->type) || dtype_roundoff(stored->type) >= dtype_roundoff(type))
            continue;
        for (size_t j = 0, count = tensor_count(stored); j < count; j++, any = true)
            if (distance(dtype_round(type, tensor_at(stored, j)), tensor_at(stored, j)) != 0)
                return false;
    }
    return any;
}

typedef struct {
    Scope *scope;
    View *view;
    size_t rows;
    double *errors;
} Errors;

static bool sketch_errors(Scope *scope, View *view, Errors *errors) {
    size_t rows = (size_t)min_i64(max_i64((int64_t)view_value_count(view), 1), MOST_ROWS);
    *errors = (Errors){scope, view, rows, scope_alloc(scope, rows, sizeof(double))};
    if (errors->errors)
        view_sketch(view, NULL, rows, errors->errors);
    return errors->errors != NULL;
}

static double *move_of(const Errors *errors, Rounding rounding) {
    View *view = errors->view;
    Scope scratch = scope_open(errors->scope->context);
    ViewReplay replay = {&view->base, .hook = rounding_hook(&rounding)};
    Outputs outputs;
    double *move = scope_alloc(errors->scope, errors->rows, sizeof *move);
    bool ok = move && view_replay(&scratch, view, &replay, &outputs);
    if (ok)
        view_sketch(view, &outputs, errors->rows, move);
    *view->spent += replay.work; // for the rounding
    scope_close(&scratch);
    return ok ? move : NULL;
}

static bool follows(const double *errors, const double *move, size_t rows) {
    double slope = dot(errors, move, rows) / dot(move, move, rows);
    return cosine(errors, move, rows) >= LEAST_COSINE && slope >= 1 / SLOPE_RANGE &&
           slope <= SLOPE_RANGE;
}

// Truncation shrinks every value, by an amount that chance would hardly meet.
static bool shrinks_alike(const Errors *errors, Rounding rounding, const double *move) {
    static const double LEAST_AGREEMENT = 0.95, CLOSENESS = 0.15;
    size_t rows = errors->rows;
    return rounding.form >= TRUNCATE_FACTORS && rows >= LEAST_ROWS_TO_CLEAR &&
           cosine(errors->errors, move, rows) >= LEAST_AGREEMENT &&
           fabs(dot(errors->errors, move, rows) / dot(move, move, rows) - 1) <= CLOSENESS;
}

static bool is_beyond_chance(const Errors *errors, Rounding rounding, double *move, bool *beyond) {
    enum { DECOYS = CLEARING_DECOYS + MEASURING_DECOYS, VECTORS = DECOYS + 2 };
    size_t rows = errors->rows, cleared = rows < LEAST_ROWS_TO_CLEAR ? 0 : CLEARING_DECOYS;
    double *vectors[VECTORS] = {[DECOYS] = move,
                                scope_copy(errors->scope, errors->errors, rows, sizeof(double))};
    bool shrinks = shrinks_alike(errors, rounding, move);
    for (size_t i = 0; i < DECOYS; i++) {
        rounding.decoy = i + 1;
        if (!vectors[DECOYS + 1] || !(vectors[i] = move_of(errors, rounding)))
            return false;
    }
    for (size_t i = 0; i < cleared; i++)
        for (size_t j = i + 1; j < VECTORS; j++)
            remove_direction(vectors[j], vectors[i], rows);
    double squares = 0, pairs = 0;
    for (size_t i = cleared; i < DECOYS; i++)
        for (size_t j = i + 1; j < VECTORS; j++) {
            squares += pow(cosine(vectors[i], vectors[j], rows), 2);
            pairs++;
        }
    // Chance gives a cosine whose atanh is about normal.
    double chance = atanh(sqrt(fmax(squares / pairs, 1 / (double)(rows - cleared))));
    double sigmas = atanh(fmin(cosine(vectors[DECOYS + 1], move, rows), 1)) / chance;
    *beyond = shrinks ? sigmas > SIGMAS_IF_SHRUNK
                      : sigmas > LEAST_SIGMAS && follows(vectors[DECOYS + 1], move, rows);
    return true;
}

// The share of the errors that the move leaves.
static double left_by(const Errors *errors, const double *move) {
    double left = 0;
    for (size_t i = 0; i < errors->rows; i++)
        left += pow(errors->errors[i] - move[i], 2);
    return sqrt(left / dot(errors->errors, errors->errors, errors->rows));
}

// Each form but the first of its kind only adds to that one, which must show some likeness.
static bool is_worth_replaying(const Errors *errors, RoundingForm form, double size,
                               double likeness) {
    const Graph *graph = errors->view->setup->graph;
    if (form < TRUNCATE_FACTORS && size > 2 * SIZE_RANGE && isfinite(size))
        return false;
    for (size_t node = 0; form == ROUND_FOLDED && node < graph->node_count; node++)
        if (node_is(&graph->nodes[node], "BatchNormalization"))
            return true;
    if (form == ROUND_FACTORS || form == TRUNCATE_FACTORS)
        return true;
    return form != ROUND_FOLDED &&
           (isinf(size) ||
            likeness >= (form < TRUNCATE_FACTORS ? LEAST_LIKENESS : LEAST_TRUNCATED));
}

// `size` is that of the errors, in those of the first form. Only the nearest form meets the decoys.
static bool bears_signature(const Errors *errors, int bits, double size, double *first_move,
                            bool *bears) {
    Rounding best = {0};
    double *best_move = NULL, least = INFINITY, likeness = 0;
    for (RoundingForm form = 0; form < ROUNDING_FORMS; form++) {
        Rounding rounding = {bits, .form = form};
        if (!is_worth_replaying(errors, form, size, likeness))
            continue;
        double *move = form == ROUND_FACTORS && first_move ? first_move : move_of(errors, rounding);
        if (!move)
            return false;
        double agreement = cosine(errors->errors, move, errors->rows), left = left_by(errors, move);
        likeness = form == ROUND_FACTORS || form == TRUNCATE_FACTORS ? agreement : likeness;
        if ((*bears = errors->rows > 1 && left < REPRODUCED))
            return true;
        if (left < least && follows(errors->errors, move, errors->rows) &&
            (form < TRUNCATE_FACTORS || agreement >= LEAST_TRUNCATED)) {
            best = rounding, best_move = move, least = left;
        }
    }
    return !best_move || is_beyond_chance(errors, best, best_move, bears);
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
    static const Precision WIDTHS[] = {PRECISION_TF32, PRECISION_BFLOAT16};
    double roundoff = 1, *move = NULL;
    bool within = false, bears = false;
    Errors errors;
    if (!is_within_reach(scope, &view->outputs, &roundoff, &within))
        return false;
    if (!within || roundoff >= ldexp(1, -BFLOAT16_BITS))
        return true;
    // A float16 model's weights lose nothing in 11 bits.
    size_t first = roundoff >= ldexp(1, -HALF_BITS);
    if (!sketch_errors(scope, view, &errors))
        return false;
    if (are_few_steps(&errors))
        return true;
    if (!(move = move_of(&errors, (Rounding){.bits = bits_of(WIDTHS[first])})))
        return false;
    double size =
        sqrt(dot(errors.errors, errors.errors, errors.rows) / dot(move, move, errors.rows));
    for (size_t i = first; !bears && i < COUNT_OF(WIDTHS); i++) {
        Precision precision = WIDTHS[i];
        if (precision == PRECISION_TF32 && is_stored_as(&view->outputs, DTYPE_FLOAT16))
            precision = PRECISION_FLOAT16;
        if (size >= 1 / SLOPE_RANGE && size <= SIZE_RANGE && !signature->sized_as)
            signature->sized_as = precision;
        if (size >= 1 / SIZE_RANGE && (size <= SIZE_RANGE * TRUNCATION_GAIN || isinf(size)) &&
            !bears_signature(&errors, bits_of(precision), size, i == first ? move : NULL, &bears))
            return false;
        signature->signed_by = bears ? precision : PRECISION_DECLARED;
        size /= 1 << (HALF_BITS - BFLOAT16_BITS);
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
    Scope scratch = scope_open(view->scope.context);
    Errors errors;
    const double *move = NULL;
    *likely = is_stored_as(&view->outputs, precision_type(precision));
    bool ok = *likely || (sketch_errors(&scratch, view, &errors) &&
                          (move = move_of(&errors, (Rounding){.bits = bits_of(precision)})));
    if (move)
        *likely = errors.rows >= LEAST_ROWS_TO_CLEAR && follows(errors.errors, move, errors.rows);
    scope_close(&scratch);
    return ok;
}
