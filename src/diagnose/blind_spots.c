#include "diagnose/blind_spots.h"

#include "base/random.h"
#include "graph/ops/conv.h"
#include "graph/steps/arithmetic.h"
#include "mistakes/effect.h"

// Trying even the cheap causes copies the weights several times, which every pass would pay for.
enum { MOST_CHEAP_WEIGHTS = 1 << 22 };

// One sweep gives an effect times a normal number. Beyond these multiples of the threshold, the
// effect is above it or far below it but for a chance of 1e-4.
static const double SURELY_SEEN = 4, SURELY_UNSEEN = 1e-6;

// Evaluations' worth of replays: about what trying the causes in each conv costs. The
// budget for a small model grows alike, since each conv has about that many causes.
static const double REPLAY_PASSES = 32;

static bool add_place(Scope *scope, BlindPlaces *places, const Cause *cause, size_t node) {
    return PUSH(scope, places->items, places->count, (BlindPlace){cause, node});
}

static bool randomise(Scope *scope, Random *random, Tensor *tensor) {
    if (!tensor->data)
        return true;
    double *values = tensor_alloc(scope, tensor);
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++)
        values[i] = random_unit(random) - 0.5;
    return values != NULL;
}

// A conv with its output, which is computed on first need.
typedef struct {
    ConvProblem problem;
    Tensor y;
    Fingerprint fingerprint;
} Solved;

// A conv with its data, and with values that hide nothing.
typedef struct {
    Scope *scope;
    size_t node;
    Solved actual, generic;
    bool has_generic;
    const float *gradient; // optional
} Subject;

static bool make_generic(Subject *subject) {
    if (subject->has_generic)
        return true;
    Random random = {0};
    ConvProblem *generic = &subject->generic.problem;
    *generic = subject->actual.problem;
    subject->has_generic = true;
    return randomise(subject->scope, &random, &generic->x) &&
           randomise(subject->scope, &random, &generic->w) &&
           randomise(subject->scope, &random, &generic->b);
}

typedef enum { DOES_NOT_APPLY, HIDDEN_BY_DATA, CHANGES_VALUES, CHANGES_SHAPE } EffectKind;

typedef struct {
    EffectKind kind;
    double seen; // CHANGES_VALUES: the change's product with the gradient
} Effect;

static bool solve(Scope *scope, Solved *solved) {
    if (solved->y.data)
        return true;
    if (!conv_solve(scope, &solved->problem, &solved->y))
        return false;
    solved->fingerprint = fingerprint_of(&solved->y);
    return true;
}

static bool try_mistake(Scope *scratch, const Subject *subject, const Mistake *mistake,
                        Solved *solved, Effect *effect) {
    Shape shape = conv_output_shape(&solved->problem.plan);
    MistakenConv wrong;
    *effect = (Effect){DOES_NOT_APPLY, 0};
    if (!mistake_prepare(scratch, mistake, &solved->problem, &wrong))
        return false;
    if (!wrong.possible || conv_is_unchanged(&wrong, &solved->problem))
        return true;
    effect->kind = CHANGES_SHAPE;
    if (!shape_equal(&shape, &wrong.y.shape))
        return true;
    if (!solve(subject->scope, solved) || !mistake_finish(scratch, mistake, &wrong))
        return false;
    Fingerprint changed = fingerprint_of(&wrong.y);
    effect->kind =
        fingerprints_agree(&solved->fingerprint, &changed) ? DOES_NOT_APPLY : CHANGES_VALUES;
    const double *before = tensor_doubles(&solved->y), *after = tensor_doubles(&wrong.y);
    for (size_t i = 0, count = subject->gradient ? tensor_count(&solved->y) : 0; i < count; i++)
        effect->seen += subject->gradient[i] * (after[i] - before[i]);
    return true;
}

static bool find_effect(Subject *subject, const Cause *cause, Mistake *mistake, Effect *effect) {
    int variants = cause_variants(cause, &subject->actual.problem);
    bool ok = true;
    *effect = (Effect){DOES_NOT_APPLY, 0};
    for (int variant = 0; ok && effect->kind == DOES_NOT_APPLY && variant < variants; variant++) {
        Scope scratch = scope_open(subject->scope->context);
        *mistake =
            (Mistake){1, {{cause, variant, node_place(subject->node), .with_outer_pad = true}}};
        ok = try_mistake(&scratch, subject, mistake, &subject->actual, effect);
        if (ok && effect->kind == DOES_NOT_APPLY) {
            ok = make_generic(subject) &&
                 try_mistake(&scratch, subject, mistake, &subject->generic, effect);
            effect->kind = effect->kind == DOES_NOT_APPLY ? DOES_NOT_APPLY : HIDDEN_BY_DATA;
        }
        scope_close(&scratch);
    }
    return ok;
}

// Stops at the first tap that differs, which in trained weights is the first one.
static bool has_symmetric_kernels(const Tensor *w) {
    size_t taps = (size_t)shape_product(&w->shape, 2, w->shape.rank);
    for (size_t i = 0, count = tensor_count(w); taps > 1 && i < count; i++)
        if (tensor_at(w, i) != tensor_at(w, i - i % taps + taps - 1 - i % taps))
            return false;
    return taps > 1;
}

bool blind_spots_note(Scope *scope, const Evaluation *at, const OpCall *call, BlindPlaces *places) {
    static const char *const CHEAP[] = {"kernel-flipped", "kernel-transposed",
                                        "input-channels-last", "input-channels-reversed"};
    const ConvProblem *problem = &call->conv->problem;
    if (!problem->x.data || !problem->w.data || !at->schedule->nodes[at->next].wanted ||
        tensor_count(&problem->w) > MOST_CHEAP_WEIGHTS)
        return true;
    bool constant = tensor_count(&problem->x) > 1 && tensor_is_constant(&problem->x);
    size_t count = constant ? COUNT_OF(CHEAP) : has_symmetric_kernels(&problem->w) ? 2 : 0;
    if (!count)
        return true;
    Subject subject = {call->scope, .node = at->next};
    bool present = false;
    if (!evaluation_next_conv(at, call->scope, false, &subject.actual.problem, &present))
        return false;
    for (size_t i = 0; present && i < count; i++) {
        const Cause *cause = cause_find(CHEAP[i]);
        Mistake mistake;
        Effect effect;
        if (!find_effect(&subject, cause, &mistake, &effect) ||
            (effect.kind == HIDDEN_BY_DATA && !add_place(scope, places, cause, at->next)))
            return false;
    }
    return true;
}

static bool find_subject(Scope *scratch, const Evaluation *at, Subject *subject, bool *present) {
    ConvProblem *problem = &subject->actual.problem;
    *subject = (Subject){scratch, .node = at->next};
    return evaluation_next_conv(at, scratch, true, problem, present) &&
           (*present || evaluation_next_conv(at, scratch, false, problem, present));
}

typedef struct {
    Scope *scope;
    const Coverage *coverage;
    BlindPlaces *places;
    Scope gradients_scope;
    const float **gradients; // for each site; NULL where it did not fit
    Yardstick yardstick;
    double deadline;
    ReplayBudget budget;
} Lister;

// Half of the memory that is left stays free for the walk through the convs.
static bool keep_gradient(void *state, const Gradient *gradient) {
    Lister *lister = state;
    const Survey *survey = lister->coverage->setup->survey;
    const Context *context = lister->scope->context;
    const ConvSite *site = gradient->at_sum ? survey_site(survey, gradient->node) : NULL;
    size_t count = (size_t)shape_count(gradient->shape);
    if (!site)
        return true;
    if (context->used_memory + count * sizeof(float) > context->max_memory / 2) {
        context_give_up(context);
        return true;
    }
    lister->gradients[site - survey->sites] =
        narrowed_values(&lister->gradients_scope, gradient->at_sum, count);
    return true;
}

// Where no replay can be paid for, another shape is taken to show wherever a gross mistake does.
static bool detect(Lister *lister, const Evaluation *at, const ConvCoverage *conv,
                   const Subject *subject, const Mistake *mistake, Effect effect,
                   Detection *detection) {
    bool linear = effect.kind == CHANGES_VALUES && (subject->gradient || !conv->effects.moves);
    double seen = fabs(effect.seen) / lister->yardstick.threshold;
    bool unseen = linear && !conv->partial && seen < SURELY_UNSEEN;
    *detection = DETECTION_CAUGHT;
    if (linear && seen > SURELY_SEEN && isfinite(seen) && is_covered(conv->cover))
        return true;
    Replay replay = {&lister->yardstick,
                     at,
                     mistake,
                     {0},
                     &lister->budget,
                     .worth_it =
                         effect.kind == CHANGES_VALUES && !unseen && is_covered(conv->cover)};
    if (!replay_detect(lister->scope->context, &replay, detection))
        return false;
    bool hides_all = !is_covered(conv->cover) && conv->cover < UNCOVERED_FEW_LABELS &&
                     conv->cover != UNCOVERED_AVERAGED;
    if (*detection == DETECTION_UNSETTLED &&
        (unseen || (hides_all && effect.kind == CHANGES_VALUES)))
        *detection = DETECTION_MISSED;
    else if (*detection == DETECTION_UNSETTLED && effect.kind == CHANGES_SHAPE &&
             is_covered(conv->cover))
        *detection = DETECTION_CAUGHT;
    return true;
}

static bool list_in_conv(void *state, Scope *scratch, const Evaluation *at) {
    Lister *lister = state;
    const Survey *survey = lister->coverage->setup->survey;
    size_t index = (size_t)(survey_site(survey, (int)at->next) - survey->sites);
    Subject subject;
    bool present = false;
    if (!find_subject(scratch, at, &subject, &present))
        return false;
    subject.gradient = lister->gradients[index];
    for (size_t i = 0; present && i < cause_count(); i++) {
        const Cause *cause = cause_at(i);
        Detection detection = DETECTION_MISSED;
        Mistake mistake;
        Effect effect;
        lister->places->out_of_time |= clock_seconds() > lister->deadline;
        if (lister->places->out_of_time || cause->stage == STAGE_ARITHMETIC)
            continue;
        if (!scope_progress(scratch, "looking for blind spots", at->next, at->graph->node_count) ||
            !find_effect(&subject, cause, &mistake, &effect) ||
            (effect.kind >= CHANGES_VALUES && !detect(lister, at, &lister->coverage->convs[index],
                                                      &subject, &mistake, effect, &detection)))
            return false;
        lister->places->out_of_work |= detection == DETECTION_UNSETTLED;
        if (effect.kind != DOES_NOT_APPLY && detection == DETECTION_MISSED &&
            !add_place(lister->scope, lister->places, cause, at->next))
            return false;
    }
    return true;
}

bool blind_spots_find(Scope *scope, const Coverage *coverage, BlindPlaces *places) {
    const Setup *setup = coverage->setup;
    Lister lister = {scope,
                     coverage,
                     places,
                     scope_open(scope->context),
                     .yardstick = coverage->yardstick,
                     .deadline = clock_seconds() + setup->options->search_seconds,
                     .budget = replay_budget(setup, REPLAY_PASSES)};
    lister.budget.small *= REPLAY_PASSES;
    *places = (BlindPlaces){0};
    lister.gradients =
        scope_alloc(&lister.gradients_scope, setup->survey->site_count, sizeof(float *));
    bool ok = lister.gradients &&
              yardstick_sweep(scope->context, coverage->tape, &lister.yardstick, keep_gradient,
                              &lister) &&
              setup_visit_convs(scope->context, setup, NULL, list_in_conv, &lister);
    scope_close(&lister.gradients_scope);
    return ok;
}

typedef struct {
    Yardstick yardstick;
    const Cause *cause;
    bool caught;
} Catch;

static bool catch_in_conv(void *state, Scope *scratch, const Evaluation *at) {
    Catch *catching = state;
    Subject subject;
    Mistake mistake;
    Effect effect = {DOES_NOT_APPLY, 0};
    Detection detection = DETECTION_MISSED;
    bool present = false;
    bool ok =
        catching->caught ||
        (find_subject(scratch, at, &subject, &present) &&
         (!present || find_effect(&subject, catching->cause, &mistake, &effect)) &&
         (effect.kind < CHANGES_VALUES ||
          replay_detect(scratch->context, &(Replay){&catching->yardstick, at, .mistake = &mistake},
                        &detection)));
    catching->caught |= detection == DETECTION_CAUGHT;
    return ok && detection != DETECTION_UNSETTLED; // only for lack of memory
}

bool outputs_catch(Context *context, const Outputs *outputs, const Cause *cause, bool *catches) {
    // Any stored value shows an offset or a scale, whatever the data.
    Catch catching = {{*outputs, .threshold = INFINITY},
                      cause,
                      cause->needs_stored && outputs->count &&
                          tensor_count(outputs->items[0].stored)};
    bool ok = catching.caught ||
              setup_visit_convs(context, outputs->setup, NULL, catch_in_conv, &catching);
    *catches = catching.caught;
    return ok;
}
