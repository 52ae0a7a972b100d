#include "diagnose/signatures.h"

#include "diagnose/sorting.h"

// The size of the errors, in that of rounding the given factors.
static const double LEAST_SIZE = 0.25, LARGEST_SIZE = 8;
static const double LEAST_TF32_SIZE = 1.0 / 16;  // cuDNN uses it in some layers only
static const double LARGEST_TRUNCATED_SIZE = 64; // its errors all have one sign, so they add up

// In that of the whole arithmetic. Real runs reach this where they round a BatchNorm's statistics.
static const double LARGEST_EXCESS = 2;

static const double REPRODUCED = 2e-3; // of the errors: what float32 leaves after an exact replay
enum { LEAST_REPRODUCED = 3 }; // values: two probabilities are one number, which chance can meet
static const double SLOPE_RANGE = 2.5; // the errors hold a move once, within this factor

// Cosines of the errors with a move.
static const double LIKE = 0.1;            // enough to try rounding more
static const double WORTH_DECOYS = 0.2;    // cuDNN's layers in TF32 may be a few of all
static const double LIKE_TRUNCATED = 0.65; // any loss of signal is somewhat like truncation

// Beyond chance, whose tail is longer than a normal one: 2 in 500 unlisted faults reach 4.4.
static const double LEAST_SIGMAS = 5;
static const double SIGMAS_TO_DOUBT = 1.5; // a wrong doubt only leaves a precision unnamed

enum {
    FACTORS = GIVEN_FACTORS | COMPUTED_FACTORS,
    EVERYTHING = FACTORS | GIVEN_OPERANDS | RESULTS
};

// The factors that both sides may share: the data of the first few products, and the last weights.
enum { EARLY_FACTORS = 4 };

typedef struct {
    const Errors *errors;
    Precision precision;
    Errors cleared; // without rows until they are needed
    size_t product_count, early_count;
    int early[EARLY_FACTORS], last_weights;
    bool has_levels; // the inputs have
} Signer;

typedef struct {
    Rounding rounding;
    double *move;
    Likeness likeness;
} Replayed;

int precision_bits(Precision precision) {
    return -ilogb(dtype_roundoff(precision_type(precision)));
}

static void note_factor(const Schedule *schedule, int value, Signer *signer) {
    if (!schedule->values[value].from_data) {
        signer->last_weights = value;
        return;
    }
    for (size_t i = 0; i < signer->early_count; i++)
        if (signer->early[i] == value)
            return;
    if (signer->early_count < EARLY_FACTORS)
        signer->early[signer->early_count++] = value;
}

// Evenly spaced levels, such as k/255, can round in a smooth pattern that no decoy has, and that
// is like a fault in their scale.
static bool has_levels(const Tensor *tensor) {
    enum { SAMPLED = 255, LEAST_REPEATED = 4 }; // an 8-bit image repeats 40 or more, and noise none
    double values[SAMPLED];
    size_t count = tensor_count(tensor), taken = 0, repeated = 0;
    for (size_t i = 0; i < count && taken < SAMPLED; i += (count / SAMPLED) | 1)
        if (!isnan(tensor_at(tensor, i)))
            values[taken++] = tensor_at(tensor, i);
    sort_doubles(values, taken);
    for (size_t i = 1; i < taken; i++)
        repeated += values[i] == values[i - 1] && (i < 2 || values[i] != values[i - 2]);
    return repeated >= LEAST_REPEATED;
}

static Signer signer_start(const Errors *errors, Precision precision) {
    const Setup *setup = errors->view->setup;
    Signer signer = {errors, precision, .last_weights = ABSENT};
    for (size_t node = 0; node < setup->graph->node_count; node++) {
        const NodeRole *role = &setup->schedule.nodes[node];
        if (!role->wanted || !has_flag(role->op, OP_MULTIPLIES))
            continue;
        signer.product_count++;
        for (size_t i = 0; i < 2; i++)
            if (node_input(&setup->graph->nodes[node], i) != ABSENT)
                note_factor(&setup->schedule, setup->graph->nodes[node].inputs[i], &signer);
    }
    for (size_t i = 0; signer.early_count && i < setup->given.count; i++) {
        const Tensor *input = &setup->given.items[i].tensor;
        signer.has_levels |= input->data && dtype_size(input->type) && has_levels(input);
    }
    return signer;
}

static bool replay_rounding(const Errors *errors, Rounding rounding, Replayed *replayed) {
    *replayed = (Replayed){rounding, .move = move_of(errors, rounding)};
    if (replayed->move)
        replayed->likeness = likeness_of(errors, replayed->move);
    return replayed->move != NULL;
}

static bool replay_parts(const Signer *signer, unsigned parts, Replayed *replayed) {
    Rounding rounding = {precision_bits(signer->precision),
                         parts | (signer->has_levels ? ONE_REAL : 0), .value = signer->early[0]};
    return replay_rounding(signer->errors, rounding, replayed);
}

static bool replay_value(const Signer *signer, int value, Replayed *replayed) {
    Rounding rounding = {precision_bits(signer->precision), .value = value};
    return replay_rounding(&signer->cleared, rounding, replayed);
}

static bool clear_errors(Signer *signer) {
    Rounding whole = {precision_bits(signer->precision),
                      .parts = signer->precision == PRECISION_TF32 ? FACTORS : EVERYTHING};
    return signer->cleared.rows || errors_clear(signer->errors, whole, &signer->cleared);
}

static bool holds_once(Likeness likeness) {
    return likeness.slope >= 1 / SLOPE_RANGE && likeness.slope <= SLOPE_RANGE;
}

static bool has_norms(const Graph *graph) {
    for (size_t node = 0; node < graph->node_count; node++)
        if (node_is(&graph->nodes[node], "BatchNormalization"))
            return true;
    return false;
}

// `cosine` is that of the given factors alone, cut in the same way.
static bool is_worth_replaying(const Signer *signer, unsigned parts, double size, double cosine) {
    if (parts & FOLDED && !has_norms(signer->errors->view->setup->graph))
        return false;
    return isinf(size) || (size >= LEAST_SIZE &&
                           size <= (parts & TRUNCATED ? LARGEST_TRUNCATED_SIZE : LARGEST_SIZE) &&
                           (!(parts & (COMPUTED_FACTORS | GIVEN_OPERANDS)) ||
                            cosine >= (parts & TRUNCATED ? LIKE_TRUNCATED : LIKE)));
}

// A network may round only some of its products, and its errors then hold less of the move.
static bool is_worth_decoys(const Signer *signer, const Replayed *replayed) {
    Likeness likeness = replayed->likeness;
    if (replayed->rounding.parts & TRUNCATED)
        return likeness.cosine >= LIKE_TRUNCATED && holds_once(likeness);
    return likeness.cosine >= WORTH_DECOYS &&
           (holds_once(likeness) || (signer->product_count > 1 && likeness.slope < 1));
}

// Truncation mostly shrinks the values, as a wrong epsilon does. Its decoys shrink them too, so
// that only the digits which it drops are left to count.
static bool meet_decoys(Signer *signer, const Replayed *best, Signs *signs) {
    bool truncates = best->rounding.parts & TRUNCATED;
    Errors own, *cleared = truncates ? &own : &signer->cleared;
    if (truncates ? !errors_clear(signer->errors, best->rounding, &own) : !clear_errors(signer))
        return false;
    clear_move(cleared, best->move);
    signs->sized = truncates && own.excess <= LARGEST_EXCESS;
    return fmin(cleared->excess, best->likeness.size) > LARGEST_EXCESS ||
           is_beyond_chance(cleared, best->rounding, best->move, LEAST_SIGMAS, &signs->borne);
}

// The first signature: every runtime rounds the weights alike. Only the likest form meets decoys.
static bool rounds_weights(Signer *signer, const Replayed *given, Signs *signs) {
    static const unsigned FORMS[] = {GIVEN_FACTORS,
                                     GIVEN_FACTORS | GIVEN_OPERANDS,
                                     GIVEN_FACTORS | FOLDED,
                                     FACTORS,
                                     EVERYTHING,
                                     TRUNCATED | GIVEN_FACTORS,
                                     TRUNCATED | FACTORS,
                                     TRUNCATED | FACTORS | FOLDED};
    Replayed best = {0}, next = *given;
    double cosine = 0;
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        if (!is_worth_replaying(signer, FORMS[i], given->likeness.size, cosine))
            continue;
        if (i && !replay_parts(signer, FORMS[i], &next))
            return false;
        if ((signs->borne =
                 signer->errors->rows >= LEAST_REPRODUCED && next.likeness.left < REPRODUCED))
            return true;
        if ((FORMS[i] | TRUNCATED) == (GIVEN_FACTORS | TRUNCATED))
            cosine = next.likeness.cosine;
        if (next.likeness.cosine > best.likeness.cosine && is_worth_decoys(signer, &next))
            best = next;
    }
    return !best.move || meet_decoys(signer, &best, signs);
}

// The second: where an exporter has folded BatchNorms into the weights, the other side rounded
// other numbers. But both sides have the same data up to the first product that rounds it, and the
// last product seldom has a norm.
static bool rounds_shared_factor(Signer *signer, bool *borne) {
    Replayed best = {0}, next;
    for (size_t i = signer->has_levels; i <= signer->early_count; i++) {
        int value = i < signer->early_count ? signer->early[i] : signer->last_weights;
        if (value == ABSENT)
            continue;
        if (!replay_value(signer, value, &next))
            return false;
        if (next.likeness.cosine > best.likeness.cosine && holds_once(next.likeness))
            best = next;
    }
    // Even independent values would not make a smaller cosine stand out.
    return best.likeness.cosine * sqrt((double)signer->errors->rows) <= LEAST_SIGMAS ||
           is_beyond_chance(&signer->cleared, best.rounding, best.move, LEAST_SIGMAS, borne);
}

// Whether the errors show that the other side did not round the value.
static bool lacks_rounding(const Signer *signer, int value, bool *lacks) {
    Replayed own;
    if (value == ABSENT || *lacks)
        return true;
    if (!replay_value(signer, value, &own))
        return false;
    if (!(own.likeness.slope < 1 / SLOPE_RANGE))
        return true;
    Errors lack = signer->cleared;
    if (!(lack.errors = scope_alloc_raw(lack.scope, lack.rows, sizeof(double))))
        return false;
    for (size_t i = 0; i < lack.rows; i++)
        lack.errors[i] = own.move[i] - signer->cleared.errors[i];
    return is_beyond_chance(&lack, own.rounding, own.move, SIGMAS_TO_DOUBT, lacks);
}

// The third is that the outputs lie on a 16-bit type's grid. That does not count if the input or
// the last weights seem not to have been rounded: then only the outputs may have been.
static bool rounds_throughout(Signer *signer, bool *borne) {
    bool lacks = false;
    if (!lacks_rounding(signer, signer->last_weights, &lacks) ||
        !lacks_rounding(signer, signer->early_count ? signer->early[0] : ABSENT, &lacks))
        return false;
    *borne = !lacks;
    return *borne || rounds_shared_factor(signer, borne);
}

bool is_size_of_rounding(double size) {
    return size >= LEAST_SIZE && (size <= LARGEST_TRUNCATED_SIZE || isinf(size));
}

bool find_signs(const Errors *errors, Precision precision, bool on_grid, Signs *signs) {
    Signer signer = signer_start(errors, precision);
    Replayed given;
    if (!replay_parts(&signer, GIVEN_FACTORS, &given))
        return false;
    *signs = (Signs){.size = given.likeness.size};
    if (!rounds_weights(&signer, &given, signs))
        return false;
    bool near = signs->size <= LARGEST_SIZE &&
                signs->size >= (precision == PRECISION_TF32 ? LEAST_TF32_SIZE : LEAST_SIZE);
    if (signs->borne || !(on_grid || near))
        return true;
    if (!clear_errors(&signer))
        return false;
    bool sized = signer.cleared.excess <= LARGEST_EXCESS;
    signs->sized |= sized;
    return !sized || (on_grid ? rounds_throughout : rounds_shared_factor)(&signer, &signs->borne);
}
