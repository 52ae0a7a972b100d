// Testing one candidate reading, with the cheapest ways to refute it first.
#include "base/random.h"
#include "conv/definition.h"
#include "diagnose/search.h"

// How many bits of agreement a match must show. Thousands of readings are tried, so one with
// more freedom must show more before chance is ruled out.
enum { BITS_FOR_A_CAUSE = 10, BITS_FOR_NARROW = 8, MOST_BITS_IN_A_VALUE = 24 };

bool search_goes_on(Search *search) {
    search->cut_short |= clock_seconds() > search->deadline;
    return !search->cut_short;
}

// How a replay's outputs compare with the right reading's, short of judging them.
typedef struct {
    double residual; // relative to the stored values
    double ratio;    // the worst output's residual over the right reading's
    double bits;     // by which the elements came closer
    double telling;  // elements that came closer and are not zero
    double resemblance;
} Improvement;

static void weigh_elements(const Pair *pair, const Pair *before, double rms,
                           Improvement *improvement) {
    for (size_t i = 0; i < pair->count; i++) {
        double was = before ? pair_error(before, i) : rms, is = pair_error(pair, i);
        if (!(was > 2 * is) && (before || is != 0))
            continue;
        improvement->bits +=
            is == 0 ? MOST_BITS_IN_A_VALUE : fmin(log2(was / is), MOST_BITS_IN_A_VALUE);
        improvement->telling += pair->stored[i] != 0;
    }
}

// The cosine between the change that a replay makes and the change that is wanted.
static double cosine(const Pair *pair, const Pair *before) {
    double product = 0, made_squares = 0, wanted_squares = 0;
    for (size_t i = 0; i < pair->count; i++) {
        double made = pair->reference[i] - before->reference[i];
        double wanted = pair->stored[i] - before->reference[i];
        product += made * wanted;
        made_squares += made * made;
        wanted_squares += wanted * wanted;
    }
    return product / sqrt(made_squares * wanted_squares);
}

// Any reading whose windows miss the input gives zeros, so zeros alone point to none.
static bool is_all_zeros(const Tensor *stored) {
    return tensor_count(stored) && tensor_at(stored, 0) == 0 && tensor_is_constant(stored);
}

static const double PROMISING_RATIO = 0.6;

static bool measure_improvement(Scope *scope, const Trial *baseline, const Trial *trial,
                                Improvement *improvement) {
    *improvement = (Improvement){0};
    for (size_t i = 0; i < trial->count && improvement->ratio < PROMISING_RATIO; i++) {
        const TrialOutput *output = &trial->outputs[i], *old = &baseline->outputs[i];
        Pair pair, before;
        if (output->standing != STANDING_COMPARED ||
            (output_differs(old) && is_all_zeros(output->stored))) {
            improvement->ratio = INFINITY;
        } else if (output_differs(old)) {
            bool comparable = old->standing == STANDING_COMPARED;
            if (!pair_make(scope, &output->computed.tensor, output->stored, &pair) ||
                (comparable && !pair_make(scope, &old->computed.tensor, old->stored, &before)))
                return false;
            double rms = finite_rms(pair.stored, pair.count), residual = pair_residual(&pair);
            double was = comparable ? pair_residual(&before) : rms / 2;
            improvement->ratio = fmax(improvement->ratio, residual ? residual / was : 0);
            improvement->residual = fmax(improvement->residual, rms ? residual / rms : residual);
            if (comparable)
                improvement->resemblance =
                    fmax(improvement->resemblance, fabs(cosine(&pair, &before)));
            if (improvement->ratio < PROMISING_RATIO)
                weigh_elements(&pair, comparable ? &before : NULL, rms, improvement);
        }
    }
    return true;
}

static bool is_convincing(const Improvement *improvement, const Reading *reading, int64_t fitted,
                          bool narrow) {
    double bits = improvement->bits;
    if (fitted)
        bits *= 1 - (double)fitted / fmax(improvement->telling, 1);
    return bits >= BITS_FOR_A_CAUSE * reading->count + (narrow ? BITS_FOR_NARROW : 0);
}

static bool judge_replay(Scope *scope, const Search *search, const Evaluation *from, int64_t fitted,
                         Attempt *attempt) {
    const Inquiry *inquiry = search->baseline->inquiry;
    Match *match = &attempt->match;
    const Reading *reading = &match->replay.reading;
    Trial trial;
    Improvement improvement;
    if (!trial_run(scope, inquiry, from, replay_options(&match->replay), &trial))
        return scope_error(scope)->kind == ERROR_INVALID; // the rest of the graph refuses it
    if (!measure_improvement(scope, search->baseline, &trial, &improvement))
        return false;
    attempt->resemblance = improvement.resemblance;
    if (improvement.ratio >= PROMISING_RATIO ||
        !is_convincing(&improvement, reading, fitted, false))
        return true;
    if (!trial_judge(scope, &trial, inquiry->options->precision))
        return false;
    match->residual = improvement.residual;
    attempt->matched = trial_matches(&trial);
    bool fits_noise =
        search->precision_explains && reading->steps[reading->count - 1].cause->fitted;
    if (attempt->matched || improvement.ratio > PROMISING_RATIO / 2 || fits_noise ||
        !is_convincing(&improvement, reading, fitted, true))
        return true;
    PrecisionFinding finding;
    if (!find_precision(scope->context, &trial, &finding))
        return false;
    match->precision = finding.named;
    match->doubtful = finding.doubtful;
    attempt->matched = finding.named != PRECISION_DECLARED;
    return true;
}

static bool shapes_fit(Scope *scope, const Search *search, const Evaluation *from,
                       const Replay *replay, bool *fit) {
    EvaluationOptions options = replay_options(replay);
    Trial trial;
    options.only_small = true;
    bool ran = trial_run(scope, search->baseline->inquiry, from, options, &trial);
    *fit = ran && trial_shapes_fit(&trial);
    return ran || scope_error(scope)->kind == ERROR_INVALID;
}

static bool output_shape_fits(Scope *scope, Search *search, Suspect *suspect, const Evaluation *at,
                              const Replay *replay, const Shape *shape, bool *fits) {
    if (suspect->stored) {
        *fits = shape_equal(shape, &suspect->stored->shape);
        return true;
    }
    for (size_t i = 0; i < suspect->shape_count; i++)
        if (shape_equal(&suspect->shapes[i].shape, shape)) {
            *fits = suspect->shapes[i].fits;
            return true;
        }
    if (!shapes_fit(scope, search, at, replay, fits))
        return false;
    ShapeAttempt *attempt = APPEND(search->scope, suspect->shapes, suspect->shape_count);
    if (attempt)
        *attempt = (ShapeAttempt){*shape, *fits};
    return attempt != NULL;
}

// Computes a few elements by the definition: almost every wrong candidate ends here.
static bool survives_probe(Scope *scope, const Outcome *outcome, const Tensor *stored,
                           bool *survives) {
    enum { PROBES = 8 };
    ConvProblem problem = outcome->problem;
    size_t count = tensor_count(stored), offsets[PROBES];
    Random random = {0};
    double scale = 0;
    if (!conv_spell_out_border(scope, &problem))
        return false;
    for (size_t i = 0; count && i < PROBES; i++) {
        offsets[i] = random_bits(&random) % count;
        scale = fmax(scale, fabs(tensor_at(stored, offsets[i])));
    }
    *survives = true;
    for (size_t i = 0; count > PROBES && *survives && i < PROBES; i++) {
        int64_t at[MAX_RANK];
        shape_index(&stored->shape, (int64_t)offsets[i], at);
        double value = conv_element(&problem.plan, &problem.x, &problem.w, &problem.b, at);
        *survives = scale == 0 || !(fabs(value - tensor_at(stored, offsets[i])) > scale / 8);
    }
    return true;
}

static bool keep_match(Search *search, const Match *match) {
    Match *kept = APPEND(search->scope, search->matches, search->match_count);
    if (kept)
        *kept = *match;
    search->solved |= kept && !match->doubtful;
    return kept != NULL;
}

// After so sharp a match in so large a network, no reading with another output is worth a replay.
static const double SHARP_RESIDUAL = 2e-5, COSTLY_WORK = 3e8;

static bool attempt_output(Scope *scope, Search *search, Suspect *suspect, const Evaluation *at,
                           const Replay *replay, const Outcome *outcome) {
    Attempt attempt = {.fingerprint = fingerprint_of(&outcome->y), .match.replay = *replay};
    for (size_t i = 0; i < suspect->attempt_count; i++) {
        Attempt earlier = suspect->attempts[i];
        if (!fingerprints_agree(&earlier.fingerprint, &attempt.fingerprint))
            continue;
        earlier.match.replay = *replay;
        return !earlier.matched || keep_match(search, &earlier.match);
    }
    if (suspect->settled)
        return true;
    if (!judge_replay(scope, search, at, outcome->fitted, &attempt))
        return false;
    suspect->settled = attempt.matched && attempt.match.residual < SHARP_RESIDUAL &&
                       search->baseline->inquiry->survey->work > COSTLY_WORK && !suspect->stored;
    suspect->resemblance = fmax(suspect->resemblance, attempt.resemblance);
    // With its own output stored, an attempt is too cheap to be worth remembering.
    Attempt *kept = suspect->stored
                        ? &attempt
                        : APPEND(search->scope, suspect->attempts, suspect->attempt_count);
    if (kept)
        *kept = attempt;
    return kept && (!attempt.matched || keep_match(search, &attempt.match));
}

static bool try_in_node(Scope *scope, Search *search, Suspect *suspect, const Evaluation *at,
                        const ConvProblem *problem, const Replay *replay) {
    ConvProblem bare = problem_without_data(problem);
    Outcome outcome;
    bool alive = false;
    if (!reading_prepare(scope, &replay->reading, &bare, &outcome) ||
        (outcome.possible &&
         !output_shape_fits(scope, search, suspect, at, replay, &outcome.y.shape, &alive)))
        return false;
    if (!alive)
        return true;
    if (!reading_prepare(scope, &replay->reading, problem, &outcome))
        return false;
    if (!outcome.possible || outcome_is_unchanged(&outcome, problem))
        return true;
    if (suspect->stored && !outcome.reworked &&
        !survives_probe(scope, &outcome, suspect->stored, &alive))
        return false;
    return !alive || (reading_finish(scope, &replay->reading, &outcome) &&
                      attempt_output(scope, search, suspect, at, replay, &outcome));
}

// A wrong reading may need more than the limits allow; the search then ends, but the verdict
// stands.
static bool end_attempt(Search *search, Scope *scratch, bool ok) {
    scope_close(scratch);
    bool past_limit = !ok && scope_error(search->scope)->kind == ERROR_LIMIT;
    search->cut_short |= past_limit;
    return ok || past_limit;
}

bool search_try_in_node(Search *search, Suspect *suspect, const Evaluation *at,
                        const ConvProblem *problem, const Replay *replay) {
    Scope scratch = scope_open(search->scope->context);
    return end_attempt(search, &scratch,
                       try_in_node(&scratch, search, suspect, at, problem, replay));
}

bool search_try_everywhere(Search *search, const Replay *replay) {
    Scope scratch = scope_open(search->scope->context);
    Attempt attempt = {.match.replay = *replay};
    bool fit = false;
    bool ok = shapes_fit(&scratch, search, NULL, replay, &fit) &&
              (!fit || judge_replay(&scratch, search, NULL, 0, &attempt)) &&
              (!attempt.matched || keep_match(search, &attempt.match));
    return end_attempt(search, &scratch, ok);
}
