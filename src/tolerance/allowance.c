#include "tolerance/allowance.h"

#include "base/pool.h"
#include "graph/ops/vector.h"
#include "tolerance/constants.h"
#include "tolerance/disturbance.h"
#include "tolerance/products.h"

#include <float.h>

enum { PIECE = 512 };

typedef struct {
    Allowance *allowance;
    const double *sample; // NULL at the start
    double margin;        // what is allowed for each unit that a sample moves
    double gain;          // how many noises such a move is
    Tally *tallies;       // one for each GRAIN of elements
} Job;

static double own_rounding(DType held) {
    return ONE_ROUNDING * dtype_roundoff(held) + FORMULA_ROUNDINGS * working_roundoff(held);
}

// A difference that is not finite is rare, and needs the slow rules.
WIDE static bool subtract(const double *a, const double *b, double *difference, size_t count) {
    int64_t finite = 1;
    for (size_t i = 0; i < count; i++) {
        difference[i] = a[i] - b[i];
        finite &= fabs(difference[i]) <= DBL_MAX;
    }
    return finite;
}

static void read_errors(const Pair *pair, size_t first, size_t count, double *errors) {
    if (!subtract(pair->stored + first, pair->reference + first, errors, count))
        for (size_t i = 0; i < count; i++)
            errors[i] = isfinite(errors[i]) ? errors[i] : pair_error(pair, first + i);
}

// Where noise decides whether a value is finite, the sample vouches only for its own outcome. But
// the number that replaces a NaN may be the type's lowest, which soon overflows.
static bool admits(const Allowance *allowance, size_t index, double sample) {
    double stored = allowance->pair.stored[index];
    if (isfinite(sample))
        return isfinite(stored) || isnan(allowance->pair.reference[index]);
    return allowance->history.pool_indices || distance(sample, stored) == 0;
}

static void read_moves(const Job *job, size_t first, size_t count, double *moves, Tally *tally) {
    const Pair *pair = &job->allowance->pair;
    if (subtract(job->sample + first, pair->reference + first, moves, count))
        return;
    for (size_t i = first; i < first + count; i++) {
        double sample = job->sample[i], stored = pair->stored[i];
        if (isfinite(moves[i - first]))
            continue;
        moves[i - first] = 0;
        bool lost = !job->allowance->history.pool_indices && isfinite(pair->reference[i]) &&
                    pair_error(pair, i) > 0 &&
                    (isfinite(stored) || (isinf(stored) && isnan(sample)));
        tally->lost += lost;
        tally->spoilt += lost && pair_error(pair, i) > job->allowance->allowed[i];
        if (pair_error(pair, i) != 0 && admits(job->allowance, i, sample))
            job->allowance->allowed[i] = job->allowance->noise[i] = INFINITY;
    }
}

WIDE static void start_piece(Allowance *allowance, size_t first, size_t count) {
    double relative = own_rounding(allowance->held), least = least_magnitude(allowance->held);
    for (size_t i = first; i < first + count; i++) {
        double size = fabs(allowance->pair.reference[i]);
        allowance->noise[i] = relative * (size <= DBL_MAX ? size : 0) + least / 2;
        allowance->allowed[i] = NOISE_GAIN * allowance->noise[i];
        allowance->spread[i] = 0;
    }
}

WIDE static void widen_piece(const Job *job, size_t first, size_t count, const double *moves,
                             double *new_moves) {
    double *restrict allowed = job->allowance->allowed + first, *restrict noise =
                                                                    job->allowance->noise + first;
    double *restrict spread = job->allowance->spread + first;
    double margin = job->margin, scale = 1 / (job->gain * sqrt(job->allowance->samples));
    for (size_t i = 0; i < count; i++) {
        double move = fabs(moves[i]), before = allowed[i];
        double after = margin * move > before ? margin * move : before;
        double per_unit = after >= DBL_MIN && after <= DBL_MAX ? 1 / after : 0;
        double kept = after > before ? before * per_unit : 1, added = move * per_unit;
        new_moves[i] = move > before ? move : 0;
        spread[i] = spread[i] * kept * kept + added * added;
        double measured = scale * sqrt(spread[i]) * after;
        noise[i] = measured > noise[i] ? measured : noise[i];
        allowed[i] = after;
    }
}

// Each row of `parts` gets one term of the tally for each element.
enum { OUTLIERS, GROSS, NOISY, ERRORS, MOVES, PRODUCTS, PARTS };

WIDE static void weigh_piece(const Allowance *allowance, size_t first, size_t count,
                             const double *errors, const double *moves,
                             double (*restrict parts)[PIECE]) {
    const double *allowed = allowance->allowed + first, *noise = allowance->noise + first;
    const double *spread = allowance->spread + first;
    for (size_t i = 0; i < count; i++) {
        double size = fabs(errors[i]), limit = allowed[i], typical = noise[i], moved = spread[i];
        bool usable = (size <= limit) & (typical >= DBL_MIN) & (typical <= DBL_MAX);
        double per_noise = usable ? 1 / typical : 0;
        double error = usable ? errors[i] * per_noise : 0, move = moves[i] * per_noise;
        error = error > NOISE_GAIN ? NOISE_GAIN : error < -NOISE_GAIN ? -NOISE_GAIN : error;
        parts[OUTLIERS][i] = size > limit ? size : 0;
        parts[GROSS][i] = ((size > GROSS_ERROR * limit) & (size <= DBL_MAX) & (moved > 0)) ? 1 : 0;
        parts[NOISY][i] = (usable & ((size > 0) | (moved > 0))) ? 1 : 0;
        parts[ERRORS][i] = error * error;
        parts[MOVES][i] = move * move;
        parts[PRODUCTS][i] = error * move;
    }
}

static void count_positive(const double *values, size_t count, double *how_many, double *largest) {
    if (values_sum(values, count) > 0)
        for (size_t i = 0; i < count; i++) {
            *how_many += values[i] > 0;
            *largest = values[i] > *largest ? values[i] : *largest;
        }
}

static void update_range(void *argument, size_t begin, size_t end) {
    const Job *job = argument;
    Tally *tally = &job->tallies[begin / GRAIN];
    for (size_t first = begin; first < end; first += PIECE) {
        size_t count = (size_t)min_i64(PIECE, (int64_t)(end - first));
        double errors[PIECE], moves[PIECE], parts[PARTS][PIECE];
        if (job->sample) {
            read_moves(job, first, count, moves, tally);
            widen_piece(job, first, count, moves, parts[0]);
            count_positive(parts[0], count, &tally->new_moves, &tally->largest_new_move);
        } else {
            values_fill(moves, count, 0);
            start_piece(job->allowance, first, count);
        }
        read_errors(&job->allowance->pair, first, count, errors);
        weigh_piece(job->allowance, first, count, errors, moves, parts);
        count_positive(parts[OUTLIERS], count, &tally->outliers, &tally->largest_outlier);
        tally->gross += values_sum(parts[GROSS], count);
        tally->noisy += values_sum(parts[NOISY], count);
        tally->errors += values_sum(parts[ERRORS], count);
        tally->moves += values_sum(parts[MOVES], count);
        tally->products += values_sum(parts[PRODUCTS], count);
    }
}

static bool update(Scope *scope, Job job) {
    size_t count = job.allowance->pair.count, ranges = (count + GRAIN - 1) / GRAIN;
    Tally all = {0};
    if (!(job.tallies = scope_alloc(scope, ranges, sizeof(Tally))))
        return false;
    parallel_ranges(scope, count, GRAIN, update_range, &job);
    for (const Tally *part = job.tallies; part < job.tallies + ranges; part++)
        all = (Tally){all.outliers + part->outliers,
                      fmax(all.largest_outlier, part->largest_outlier),
                      all.gross + part->gross,
                      all.new_moves + part->new_moves,
                      fmax(all.largest_new_move, part->largest_new_move),
                      all.noisy + part->noisy,
                      all.errors + part->errors,
                      all.moves + part->moves,
                      all.products + part->products,
                      all.spoilt + part->spoilt,
                      all.lost + part->lost};
    // Samples that spoil the outliers leave too few others to call an error gross.
    job.allowance->spoiling |= all.spoilt > 0;
    all.gross = job.allowance->spoiling ? 0 : all.gross;
    job.allowance->tally = all;
    scope_free(job.tallies);
    return true;
}

bool allowance_start(Scope *scope, const Pair *pair, History history, DType held,
                     Allowance *allowance) {
    *allowance = (Allowance){*pair,
                             history,
                             held,
                             scope_alloc_raw(scope, pair->count, sizeof(double)),
                             scope_alloc_raw(scope, pair->count, sizeof(double)),
                             .spread = scope_alloc_raw(scope, pair->count, sizeof(double))};
    return allowance->allowed && allowance->noise && allowance->spread &&
           update(scope, (Job){.allowance = allowance});
}

void allowance_next_series(Allowance *allowance) {
    if (allowance->samples)
        values_fill(allowance->spread, allowance->pair.count, 0);
    allowance->samples = 0;
    allowance->spoiling = false;
}

// A jump is no larger for the gain, and behind a quantizer all noise comes from jumps.
bool allowance_add(Scope *scope, Allowance *allowance, const double *sample, double gain) {
    allowance->samples++;
    return update(scope, (Job){allowance, sample, can_jump(&allowance->history) ? JUMP_MARGIN : 1,
                               .gain = allowance->history.quantized ? 1 : gain});
}

// The rms distance of the finite values from their mean. A constant has only its size to show.
static double variation_of(const double *values, size_t count) {
    double unit = fmax(values_largest_finite(values, count), DBL_MIN), per_unit = 1 / unit;
    double first = NAN, sum = 0, squares = 0, finite = 0;
    for (size_t i = 0; i < count; i++) {
        if (!(fabs(values[i]) <= DBL_MAX))
            continue;
        first = finite++ ? first : values[i] * per_unit;
        sum += values[i] * per_unit - first;
        squares += (values[i] * per_unit - first) * (values[i] * per_unit - first);
    }
    return squares > 0 ? unit * sqrt(fmax(squares / finite - sum * sum / (finite * finite), 0))
                       : unit;
}

// Whether the outliers are few, and within what some other element may be off by.
static bool outliers_are_ordinary(const Allowance *allowance) {
    const Tally *tally = &allowance->tally;
    size_t count = allowance->pair.count;
    return tally->outliers && tally->outliers <= UNSAMPLED_SHARE * (double)count &&
           tally->largest_outlier <= values_largest_finite(allowance->allowed, count);
}

// A tie may have more sides than the samples have tried. An element that may already be off by as
// much as the output varies hangs on one, and may jump as far as any other does.
static bool outliers_are_drowned(const Allowance *allowance) {
    const Pair *pair = &allowance->pair;
    if (!outliers_are_ordinary(allowance))
        return false;
    double variation = variation_of(pair->reference, pair->count);
    for (size_t i = 0; i < pair->count; i++)
        if (pair_error(pair, i) > allowance->allowed[i] && allowance->allowed[i] < variation)
            return false;
    return true;
}

// One quantizer's tie shifts the next one's input, so there is no end to the elements that can
// jump. The stored output may bring as many new jumps as one more sample would.
bool elements_agree(const Allowance *allowance, bool whole) {
    const Tally *tally = &allowance->tally;
    return !tally->outliers ||
           (whole && allowance->history.discrete && outliers_are_drowned(allowance)) ||
           (whole && allowance->history.quantized > 1 && allowance->samples > 1 &&
            tally->outliers <= UNSAMPLED_RATIO * tally->new_moves &&
            tally->outliers <= UNSAMPLED_SHARE * (double)allowance->pair.count &&
            tally->largest_outlier <= JUMP_MARGIN * tally->largest_new_move);
}

// Errors that follow the latest sample have one cause, and count as one element does.
bool rms_agrees(const Allowance *allowance) {
    const Tally *tally = &allowance->tally;
    double along = tally->moves > 0 ? tally->products * tally->products / tally->moves : 0;
    return !(tally->errors - along > NOISE_RMS_LIMIT * NOISE_RMS_LIMIT * tally->noisy);
}

// Disjoint pairs of values hold a part of the variation, and a few of them cost nothing.
static double least_variation(const double *values, size_t count) {
    enum { PAIRS = 4096 };
    double squares = 0;
    for (size_t i = 0, half = count / 2; i < half; i += half / PAIRS + 1) {
        double apart = values[i] - values[half + i];
        squares += isfinite(apart) ? apart * apart / 2 : 0;
    }
    return isfinite(squares) ? sqrt(squares / (double)count) : 0;
}

static double largest_in_range(const void *values, size_t begin, size_t end) {
    return values_largest((const double *)values + begin, end - begin);
}

// Whether most elements may be off by as much as the output varies, and some are off by a good part
// of that; or enough of them, such as the loud part of a sound, to leave the two unrelated.
static bool is_meaningless(const Scope *scope, const Allowance *allowance) {
    const Pair *pair = &allowance->pair;
    double most = parallel_largest(scope, pair->count, GRAIN, largest_in_range, allowance->noise);
    if (NOISE_GAIN * most < least_variation(pair->reference, pair->count))
        return false;
    double variation = variation_of(pair->reference, pair->count);
    size_t drowned = 0, overflowing = 0;
    for (size_t i = 0; i < pair->count; i++) {
        drowned += NOISE_GAIN * allowance->noise[i] >= variation;
        overflowing += isinf(allowance->noise[i]) != 0;
    }
    double finite = (double)(drowned - overflowing);
    bool drowns_most = 2 * drowned > pair->count;
    bool drowns_many = dtype_is_float(pair->type) &&
                       finite > fmax(UNSAMPLED_SHARE * (double)pair->count, FEW_TIES);
    return (drowns_most || drowns_many) &&
           pair_residual(pair) > (drowns_most ? CLOSE_AGREEMENT : 1) * variation;
}

bool allowance_conclude(Scope *scope, Allowance *allowance, bool agreed, Comparison *comparison) {
    const Pair *pair = &allowance->pair;
    double *allowed = allowance->allowed;
    scope_free(allowance->spread);
    // Where noise decides most of an output, the samples cannot have met every outcome.
    bool excusable = allowance->history.discrete ? outliers_are_ordinary(allowance)
                                                 : outliers_are_drowned(allowance);
    agreed = agreed || (excusable && is_meaningless(scope, allowance));
    for (size_t i = 0; agreed && allowance->tally.outliers && i < pair->count; i++)
        allowed[i] = fmax(allowed[i], pair_error(pair, i)); // jumps that no sample has made
    for (size_t i = 0; !agreed && !allowance->tally.outliers && i < pair->count; i++)
        allowed[i] =
            fmin(allowed[i], NOISE_RMS_LIMIT * allowance->noise[i]); // the rms is too large
    if (!compare_within(scope, pair, allowed, comparison))
        return false;
    comparison->noise = allowance->noise;
    comparison->meaningless = !comparison->mismatched && is_meaningless(scope, allowance);
    return true;
}
