#include "commands/subject_mistake.h"

#include "base/spelling.h"
#include "diagnose/outputs.h"
#include "mistakes/effect.h"

#include <math.h>

const Cause *cause_require(Scope *scope, const char *id) {
    const Cause *cause = cause_find(id);
    Spelling spelling = {.typed = id};
    for (size_t i = 0; !cause && i < cause_count(); i++)
        spelling_offer(&spelling, cause_at(i)->id);
    if (!cause)
        error_set(scope, ERROR_INPUT, "'%.100s' is no cause (`convcheck help causes` lists them)%s",
                  id, spelling_hint(&spelling).text);
    return cause;
}

static bool has_cause(const Reading *reading, const Cause *cause) {
    for (int i = 0; i < reading->count; i++)
        if (reading->steps[i].cause == cause)
            return true;
    return false;
}

bool reading_of_ids(Scope *scope, const Strings *ids, Reading *reading) {
    *reading = (Reading){0};
    for (size_t i = 0; i < ids->count; i++) {
        const Cause *cause = cause_require(scope, ids->items[i]);
        if (!cause)
            return false;
        if (has_cause(reading, cause))
            continue;
        if (reading->count == MAX_STEPS)
            return fail(scope, ERROR_INPUT, "at most %d causes can be combined", MAX_STEPS);
        reading->steps[reading->count++] = (Step){cause, 0};
    }
    return true;
}

Snippet reading_ids_text(const Reading *reading) {
    Snippet text = {""};
    for (int i = 0; i < reading->count; i++)
        snippet_add(&text, "%s%s", i ? "," : "", reading->steps[i].cause->id);
    return text;
}

char *outcome_text(Scope *scope, const Reading *reading, const Outcome *outcome) {
    Text text = {.scope = scope};
    for (int i = 0; i < reading->count; i++)
        text_add(&text, "%s%s", i ? ", and " : "", outcome->said[i].text);
    return text_finish(&text);
}

typedef enum { FIT_NONE, FIT_IDLE, FIT_CHANGES } Fit;

static bool choose_variant(Context *context, const Subject *subject, Step *step, Fit *fit) {
    enum { MOST_TRIED = 64 };
    int variants = step->cause->variants(&subject->problem);
    *fit = FIT_NONE;
    for (int variant = 0; variant < variants && variant < MOST_TRIED; variant++) {
        Scope scratch = scope_open(context);
        Reading reading = reading_of(step->cause, variant);
        Outcome outcome;
        bool changes = false;
        reading.stored = subject->stored;
        bool ok = reading_changes_output(&scratch, &reading, &subject->problem, &outcome, &changes);
        scope_close(&scratch);
        if (!ok)
            return false;
        if (changes || (outcome.possible && *fit == FIT_NONE)) {
            step->variant = variant;
            *fit = changes ? FIT_CHANGES : FIT_IDLE;
        }
        if (changes)
            break;
    }
    return true;
}

// Loads the subject as the replay says, and picks its variants. `fit` is that of the worst.
static bool choose_variants(Scope *scope, const SurveyedCase *surveyed, const ConvSite *site,
                            Misread *misread, Fit *worst) {
    Reading *reading = &misread->replay.reading;
    *worst = FIT_CHANGES;
    if (!subject_of_site(scope, surveyed, site, misread->replay.with_outer_pad, &misread->subject))
        return false;
    for (int i = 0; i < reading->count; i++) {
        Fit fit = FIT_NONE;
        if (!choose_variant(scope->context, &misread->subject, &reading->steps[i], &fit))
            return false;
        *worst = fit < *worst ? fit : *worst;
    }
    return true;
}

static bool guess_replay(Scope *scope, const SurveyedCase *surveyed, const ConvSite *site,
                         const Reading *causes, Misread *misread) {
    Fit fit = FIT_NONE;
    misread->replay = (Replay){.reading = *causes, .node = (size_t)site->node};
    if (!choose_variants(scope, surveyed, site, misread, &fit))
        return false;
    misread->replay.with_outer_pad = fit != FIT_CHANGES && site->outer_pad.node != ABSENT;
    return !misread->replay.with_outer_pad || choose_variants(scope, surveyed, site, misread, &fit);
}

static bool explains(const Explanation *explanation, const Reading *causes, const char *node) {
    const Reading *found = &explanation->replay.reading;
    bool fits = found->count == causes->count, named = !node;
    for (int i = 0; fits && i < found->count; i++)
        fits = has_cause(causes, found->steps[i].cause);
    for (size_t i = 0; node && i < explanation->nodes.count; i++)
        named |= text_equal(explanation->nodes.items[i], node);
    return fits && named && explanation->nodes.count;
}

// In a network, trying the named conv's likeliest variant is far quicker than a search.
static bool try_guess(Scope *scope, const SurveyedCase *surveyed, const JudgeOptions *options,
                      const Reading *causes, Diagnosed *diagnosed) {
    const Case *source = &surveyed->source;
    Scope scratch = scope_open(scope->context);
    Inquiry inquiry = {source->graph, &surveyed->survey, options, source->inputs,
                       .stored = source->stored};
    Misread guess;
    Trial trial;
    bool ran = guess_replay(&scratch, surveyed, diagnosed->site, causes, &guess) &&
               inquiry_prepare(&scratch, &inquiry) &&
               trial_run(&scratch, &inquiry, NULL, replay_options(&guess.replay), &trial) &&
               trial_judge(&scratch, &trial, options->precision);
    diagnosed->found = ran && trial_matches(&trial);
    if (diagnosed->found)
        diagnosed->replay = guess.replay;
    scope_close(&scratch);
    return ran || scope_error(scope)->kind != ERROR_CANCELLED; // the search will tell
}

// The stored outputs may be narrow as well as wrong.
static Precision precision_of(const Explanation *explanation, Precision usual) {
    const char *last = explanation->causes[explanation->cause_count - 1];
    for (Precision precision = PRECISION_TF32; precision <= PRECISION_BFLOAT16; precision++)
        if (text_equal(precision_cause(precision)->id, last))
            return precision;
    return usual;
}

static bool search(Scope *scope, const SurveyedCase *surveyed, const JudgeOptions *options,
                   const Reading *causes, bool named, Diagnosed *diagnosed) {
    const char *node = named ? surveyed->source.graph->nodes[diagnosed->site->node].name : NULL;
    const CaseResult *result = &diagnosed->result;
    if (!judge_case(scope, &surveyed->source, options, &diagnosed->result))
        return false;
    for (size_t i = 0; i < result->explanation_count; i++) {
        const Explanation *explanation = &result->explanations[i];
        if (!explains(explanation, causes, node))
            continue;
        diagnosed->found = true;
        diagnosed->replay = explanation->replay;
        diagnosed->precision = precision_of(explanation, options->precision);
        if (explanation->replay.reach != IN_ONE_NODE)
            return named || subject_find_site(scope, surveyed, explanation->nodes.items[0],
                                              &diagnosed->site);
        diagnosed->site = survey_site(&surveyed->survey, (int)explanation->replay.node);
        break;
    }
    return true;
}

bool subject_diagnose(Scope *scope, const SurveyedCase *surveyed, const JudgeOptions *options,
                      const Reading *causes, const char *node, Diagnosed *diagnosed) {
    JudgeOptions unsearching = *options;
    unsearching.search_seconds = 0;
    *diagnosed = (Diagnosed){.precision = options->precision};
    if (!subject_find_site(scope, surveyed, node, &diagnosed->site))
        return false;
    if (!surveyed->source.stored.count)
        return true;
    if (node && surveyed->survey.site_count > 1) {
        if (!judge_case(scope, &surveyed->source, &unsearching, &diagnosed->result))
            return false;
        if (diagnosed->result.verdict != VERDICT_FAIL)
            return true;
        if (!try_guess(scope, surveyed, options, causes, diagnosed))
            return false;
    }
    return diagnosed->found || search(scope, surveyed, options, causes, node != NULL, diagnosed);
}

static bool refuse_reading(Scope *scope, const Graph *graph, const Misread *misread) {
    const Reading *reading = &misread->replay.reading;
    const Cause *cause = reading->steps[0].cause;
    Snippet attributes = conv_spec_text(&misread->subject.problem.spec);
    if (reading->count > 1)
        error_set(scope, ERROR_INPUT, "%s do not apply to this node together",
                  reading_ids_text(reading).text);
    else if (cause->fitted && !reading->stored)
        error_set(scope, ERROR_INPUT, "%s is fitted to the node's own output, which is not stored",
                  cause->id);
    else
        error_set(scope, ERROR_INPUT, "%s (%s) does not apply to this %s, which has W %s and %s",
                  cause->id, cause->summary, misread->subject.node->op,
                  shape_text(&misread->subject.problem.w.shape).text,
                  *attributes.text ? attributes.text : "default attributes");
    return fail_at_node(scope, graph, misread->subject.node);
}

bool subject_misread(Scope *scope, const SurveyedCase *surveyed, const Diagnosed *diagnosed,
                     const Reading *causes, Misread *misread) {
    Replay *replay = &misread->replay;
    if (diagnosed->found)
        *replay = diagnosed->replay;
    if (!(diagnosed->found ? subject_of_site(scope, surveyed, diagnosed->site,
                                             replay->with_outer_pad, &misread->subject)
                           : guess_replay(scope, surveyed, diagnosed->site, causes, misread)))
        return false;
    replay->reading.stored = replay->reach == IN_ONE_NODE ? misread->subject.stored : NULL;
    if (!reading_prepare(scope, &replay->reading, &misread->subject.problem, &misread->outcome))
        return false;
    return misread->outcome.possible || refuse_reading(scope, surveyed->source.graph, misread);
}

static bool fill_with_offsets(Scope *scope, Tensor *tensor) {
    if (!tensor->data)
        return true;
    double *offsets = tensor_alloc(scope, tensor);
    for (size_t i = 0, count = tensor_count(tensor); offsets && i < count; i++)
        offsets[i] = (double)i;
    return offsets != NULL;
}

static Tensor offsets_if_moved(Tensor offsets, const Tensor *stored, const Tensor *read) {
    bool moved = false, faithful = offsets.data && read->data;
    for (size_t i = 0; faithful && i < tensor_count(read); i++) {
        double offset = tensor_at(&offsets, i), value = tensor_at(read, i);
        faithful = offset >= 0 && offset < (double)tensor_count(stored) &&
                   offset == (double)(size_t)offset &&
                   (tensor_at(stored, (size_t)offset) == value || isnan(value));
        moved |= offset != (double)i;
    }
    return faithful && (moved || !shape_equal(&stored->shape, &read->shape)) ? offsets
                                                                             : (Tensor){0};
}

// The same steps, applied to operands that hold their own offsets.
bool reading_provenance(Scope *scope, const Reading *reading, const ConvProblem *problem,
                        const ConvProblem *read, Provenance *provenance) {
    ConvProblem numbered = *problem;
    Reading moves = {0};
    Outcome outcome;
    *provenance = (Provenance){0};
    numbered.quantization = (ConvQuantization){0};
    for (int i = 0; i < reading->count; i++) {
        const Step *step = &reading->steps[i];
        if (step->cause->stage <= STAGE_INPUT && step->cause->variants(&numbered))
            moves.steps[moves.count++] = *step;
    }
    if (!moves.count)
        return true;
    if (!fill_with_offsets(scope, &numbered.x) || !fill_with_offsets(scope, &numbered.w) ||
        !fill_with_offsets(scope, &numbered.b) ||
        !reading_prepare(scope, &moves, &numbered, &outcome))
        return false;
    *provenance = (Provenance){offsets_if_moved(outcome.problem.x, &problem->x, &read->x),
                               offsets_if_moved(outcome.problem.w, &problem->w, &read->w),
                               offsets_if_moved(outcome.problem.b, &problem->b, &read->b)};
    return true;
}
