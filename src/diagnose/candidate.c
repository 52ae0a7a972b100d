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

static bool measure_improvement(Scope *scope, const Outputs *baseline, const Outputs *outputs,
                                Improvement *improvement) {
    *improvement = (Improvement){0};
    for (size_t i = 0; i < outputs->count && improvement->ratio < PROMISING_RATIO; i++) {
        const Output *output = &outputs->items[i], *old = &baseline->items[i];
        Pair pair, before;
        if (output->state != OUTPUT_COMPARED ||
            (output_differs(old) && is_all_zeros(output->stored))) {
            improvement->ratio = INFINITY;
        } else if (output_differs(old)) {
            bool comparable = old->state == OUTPUT_COMPARED;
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

static bool is_convincing(const Improvement *improvement, const Mistake *mistake, int64_t fitted,
                          bool narrow) {
    double bits = improvement->bits;
    if (fitted)
        bits *= 1 - (double)fitted / fmax(improvement->telling, 1);
    return bits >= BITS_FOR_A_CAUSE * mistake->count + (narrow ? BITS_FOR_NARROW : 0);
}

static bool judge_replay(Scope *scope, const Search *search, const Evaluation *from, int64_t fitted,
                         Candidate *candidate) {
    const Setup *setup = search->baseline->setup;
    Match *match = &candidate->match;
    const Mistake *mistake = &match->mistake;
    Outputs outputs;
    Improvement improvement;
    if (!outputs_compute(scope, setup, from, &match->mistake, &outputs))
        return false;
    if (!measure_improvement(scope, search->baseline, &outputs, &improvement))
        return false;
    candidate->resemblance = improvement.resemblance;
    if (improvement.ratio >= PROMISING_RATIO ||
        !is_convincing(&improvement, mistake, fitted, false))
        return true;
    if (!outputs_compare(scope, &outputs, setup->options->precision))
        return false;
    match->residual = improvement.residual;
    candidate->matched = outputs_match(&outputs);
    bool fits_noise =
        search->precision_explains && mistake->variants[mistake->count - 1].cause->fitted;
    if (candidate->matched || improvement.ratio > PROMISING_RATIO / 2 || fits_noise ||
        !is_convincing(&improvement, mistake, fitted, true))
        return true;
    PrecisionFinding finding;
    if (!find_precision(scope->context, &outputs, &finding))
        return false;
    match->precision = finding.named;
    match->doubtful = finding.doubtful;
    candidate->matched = finding.named != PRECISION_DECLARED;
    return true;
}

static bool shapes_fit(Scope *scope, const Search *search, const Evaluation *from,
                       const Mistake *mistake, bool *fit) {
    Outputs outputs;
    bool ok = outputs_compute_with(scope, search->baseline->setup, from, mistake, (Hook){0}, true,
                                   &outputs);
    *fit = ok && outputs_shapes_fit(&outputs);
    return ok;
}

static bool output_shape_fits(Scope *scope, Search *search, Suspect *suspect, const Evaluation *at,
                              const Mistake *mistake, const Shape *shape, bool *fits) {
    if (suspect->stored) {
        *fits = shape_equal(shape, &suspect->stored->shape);
        return true;
    }
    for (size_t i = 0; i < suspect->shape_count; i++)
        if (shape_equal(&suspect->shapes[i].shape, shape)) {
            *fits = suspect->shapes[i].fits;
            return true;
        }
    if (!shapes_fit(scope, search, at, mistake, fits))
        return false;
    ShapeAttempt *candidate = APPEND(search->scope, suspect->shapes, suspect->shape_count);
    if (candidate)
        *candidate = (ShapeAttempt){*shape, *fits};
    return candidate != NULL;
}

// Computes a few elements by the definition: almost every wrong candidate ends here.
static bool survives_probe(Scope *scope, const MistakenConv *conv, const Tensor *stored,
                           bool *survives) {
    enum { PROBES = 8 };
    ConvProblem problem = conv->problem;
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
                           const Mistake *mistake, const MistakenConv *conv) {
    Candidate candidate = {.fingerprint = fingerprint_of(&conv->y), .match.mistake = *mistake};
    for (size_t i = 0; i < suspect->candidate_count; i++) {
        Candidate earlier = suspect->candidates[i];
        if (!fingerprints_agree(&earlier.fingerprint, &candidate.fingerprint))
            continue;
        earlier.match.mistake = *mistake;
        return !earlier.matched || keep_match(search, &earlier.match);
    }
    if (suspect->settled)
        return true;
    if (!judge_replay(scope, search, at, conv->fitted, &candidate))
        return false;
    suspect->settled = candidate.matched && candidate.match.residual < SHARP_RESIDUAL &&
                       search->baseline->setup->survey->work > COSTLY_WORK && !suspect->stored;
    suspect->resemblance = fmax(suspect->resemblance, candidate.resemblance);
    // With its own output stored, an attempt is too cheap to be worth remembering.
    Candidate *kept = suspect->stored
                          ? &candidate
                          : APPEND(search->scope, suspect->candidates, suspect->candidate_count);
    if (kept)
        *kept = candidate;
    return kept && (!candidate.matched || keep_match(search, &candidate.match));
}

static bool try_in_node(Scope *scope, Search *search, Suspect *suspect, const Evaluation *at,
                        const ConvProblem *problem, const Mistake *mistake) {
    ConvProblem bare = problem_without_data(problem);
    MistakenConv conv;
    bool alive = false;
    if (!mistake_prepare(scope, mistake, &bare, &conv) ||
        (conv.possible &&
         !output_shape_fits(scope, search, suspect, at, mistake, &conv.y.shape, &alive)))
        return false;
    if (!alive)
        return true;
    if (!mistake_prepare(scope, mistake, problem, &conv))
        return false;
    if (!conv.possible || conv_is_unchanged(&conv, problem))
        return true;
    if (suspect->stored && !conv.reworked && !survives_probe(scope, &conv, suspect->stored, &alive))
        return false;
    return !alive || (mistake_finish(scope, mistake, &conv) &&
                      attempt_output(scope, search, suspect, at, mistake, &conv));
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
                        const ConvProblem *problem, const Mistake *mistake) {
    Scope scratch = scope_open(search->scope->context);
    return end_attempt(search, &scratch,
                       try_in_node(&scratch, search, suspect, at, problem, mistake));
}

bool search_try_everywhere(Search *search, const Mistake *mistake) {
    Scope scratch = scope_open(search->scope->context);
    Candidate candidate = {.match.mistake = *mistake};
    bool fit = false;
    bool ok = shapes_fit(&scratch, search, NULL, mistake, &fit) &&
              (!fit || judge_replay(&scratch, search, NULL, 0, &candidate)) &&
              (!candidate.matched || keep_match(search, &candidate.match));
    return end_attempt(search, &scratch, ok);
}
