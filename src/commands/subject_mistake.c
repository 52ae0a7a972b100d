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

static bool has_cause(const Mistake *mistake, const Cause *cause) {
    for (int i = 0; i < mistake->count; i++)
        if (mistake->variants[i].cause == cause)
            return true;
    return false;
}

bool mistake_of_ids(Scope *scope, const Strings *ids, Mistake *mistake) {
    *mistake = (Mistake){0};
    for (size_t i = 0; i < ids->count; i++) {
        const Cause *cause = cause_require(scope, ids->items[i]);
        if (!cause)
            return false;
        if (has_cause(mistake, cause))
            continue;
        if (mistake->count == MAX_VARIANTS)
            return fail(scope, ERROR_INPUT, "at most %d causes can be combined", MAX_VARIANTS);
        mistake->variants[mistake->count++] = (Variant){.cause = cause};
    }
    return true;
}

Snippet mistake_ids_text(const Mistake *mistake) {
    Snippet text = {""};
    for (int i = 0; i < mistake->count; i++)
        snippet_add(&text, "%s%s", i ? "," : "", mistake->variants[i].cause->id);
    return text;
}

char *mistake_text(Scope *scope, const Mistake *mistake, const MistakenConv *conv) {
    Text text = {.scope = scope};
    for (int i = 0; i < mistake->count; i++)
        text_add(&text, "%s%s", i ? ", and " : "", conv->said[i].text);
    return text_finish(&text);
}

typedef enum { EFFECT_NONE, EFFECT_IDLE, EFFECT_CHANGES } Effect;

static bool choose_variant(Context *context, const Subject *subject, Variant *step, Effect *effect) {
    enum { MOST_TRIED = 64 };
    int variants = cause_variants(step->cause, &subject->problem);
    *effect = EFFECT_NONE;
    for (int variant = 0; variant < variants && variant < MOST_TRIED; variant++) {
        Scope scratch = scope_open(context);
        Mistake mistake = mistake_of(step->cause, variant);
        MistakenConv conv;
        bool changes = false;
        mistake.variants[0].stored = subject->stored;
        bool ok = mistake_changes_output(&scratch, &mistake, &subject->problem, &conv, &changes);
        scope_close(&scratch);
        if (!ok)
            return false;
        if (changes || (conv.possible && *effect == EFFECT_NONE)) {
            step->number = variant;
            *effect = changes ? EFFECT_CHANGES : EFFECT_IDLE;
        }
        if (changes)
            break;
    }
    return true;
}

// Loads the subject as the replay says, and picks its variants. `effect` is that of the worst.
static bool choose_variants(Scope *scope, const SurveyedCase *surveyed, const ConvSite *site,
                            MistakenSubject *mistaken, Effect *worst) {
    Mistake *mistake = &mistaken->mistake;
    *worst = EFFECT_CHANGES;
    if (!subject_of_site(scope, surveyed, site, mistake_counts_outer_pad(mistake),
                         &mistaken->subject))
        return false;
    for (int i = 0; i < mistake->count; i++) {
        Effect effect = EFFECT_NONE;
        if (!choose_variant(scope->context, &mistaken->subject, &mistake->variants[i], &effect))
            return false;
        *worst = effect < *worst ? effect : *worst;
    }
    return true;
}

static bool guess_mistake(Scope *scope, const SurveyedCase *surveyed, const ConvSite *site,
                          const Mistake *causes, MistakenSubject *mistaken) {
    Effect effect = EFFECT_NONE;
    mistaken->mistake = *causes;
    for (int i = 0; i < causes->count; i++)
        mistaken->mistake.variants[i].place = node_place((size_t)site->node);
    if (!choose_variants(scope, surveyed, site, mistaken, &effect))
        return false;
    if (effect == EFFECT_CHANGES || site->outer_pad.node == ABSENT)
        return true;
    for (int i = 0; i < causes->count; i++)
        mistaken->mistake.variants[i].with_outer_pad = true;
    return choose_variants(scope, surveyed, site, mistaken, &effect);
}

static bool explains(const Explanation *explanation, const Mistake *causes, const char *node) {
    const Mistake *found = &explanation->mistake;
    bool fits = found->count == causes->count, named = !node;
    for (int i = 0; fits && i < found->count; i++)
        fits = has_cause(causes, found->variants[i].cause);
    for (size_t i = 0; node && i < explanation->nodes.count; i++)
        named |= text_equal(explanation->nodes.items[i], node);
    return fits && named && explanation->nodes.count;
}

// In a network, trying the named conv's likeliest variant is far quicker than a search.
static bool try_guess(Scope *scope, const SurveyedCase *surveyed, const JudgeOptions *options,
                      const Mistake *causes, Diagnosed *diagnosed) {
    const Case *test_case = &surveyed->test_case;
    Scope scratch = scope_open(scope->context);
    Setup setup = {test_case->graph, &surveyed->survey, options, test_case->inputs,
                   .stored = test_case->stored};
    MistakenSubject guess;
    Outputs outputs;
    bool ran = guess_mistake(&scratch, surveyed, diagnosed->site, causes, &guess) &&
               setup_prepare(&scratch, &setup) &&
               outputs_compute(&scratch, &setup, NULL, &guess.mistake, &outputs) &&
               outputs_compare(&scratch, &outputs, options->precision);
    diagnosed->found = ran && outputs_match(&outputs);
    if (diagnosed->found)
        diagnosed->mistake = guess.mistake;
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
                   const Mistake *causes, bool named, Diagnosed *diagnosed) {
    const char *node = named ? surveyed->test_case.graph->nodes[diagnosed->site->node].name : NULL;
    const CaseResult *result = &diagnosed->result;
    if (!judge_case(scope, &surveyed->test_case, options, &diagnosed->result))
        return false;
    for (size_t i = 0; i < result->explanation_count; i++) {
        const Explanation *explanation = &result->explanations[i];
        if (!explains(explanation, causes, node))
            continue;
        diagnosed->found = true;
        diagnosed->mistake = explanation->mistake;
        diagnosed->precision = precision_of(explanation, options->precision);
        if (explanation->mistake.variants[0].place.kind != AT_NODE)
            return named || subject_find_site(scope, surveyed, explanation->nodes.items[0],
                                              &diagnosed->site);
        diagnosed->site =
            survey_site(&surveyed->survey, explanation->mistake.variants[0].place.index);
        break;
    }
    return true;
}

bool subject_diagnose(Scope *scope, const SurveyedCase *surveyed, const JudgeOptions *options,
                      const Mistake *causes, const char *node, Diagnosed *diagnosed) {
    JudgeOptions unsearching = *options;
    unsearching.search_seconds = 0;
    *diagnosed = (Diagnosed){.precision = options->precision};
    if (!subject_find_site(scope, surveyed, node, &diagnosed->site))
        return false;
    if (!surveyed->test_case.stored.count)
        return true;
    if (node && surveyed->survey.site_count > 1) {
        if (!judge_case(scope, &surveyed->test_case, &unsearching, &diagnosed->result))
            return false;
        if (diagnosed->result.verdict != VERDICT_FAIL)
            return true;
        if (!try_guess(scope, surveyed, options, causes, diagnosed))
            return false;
    }
    return diagnosed->found || search(scope, surveyed, options, causes, node != NULL, diagnosed);
}

static bool refuse_mistake(Scope *scope, const Graph *graph, const MistakenSubject *mistaken) {
    const Mistake *mistake = &mistaken->mistake;
    const Cause *cause = mistake->variants[0].cause;
    Snippet attributes = conv_spec_text(&mistaken->subject.problem.spec);
    if (mistake->count > 1)
        error_set(scope, ERROR_INPUT, "%s do not apply to this node together",
                  mistake_ids_text(mistake).text);
    else if (cause->fitted && !mistake->variants[0].stored)
        error_set(scope, ERROR_INPUT, "%s is fitted to the node's own output, which is not stored",
                  cause->id);
    else
        error_set(scope, ERROR_INPUT, "%s (%s) does not apply to this %s, which has W %s and %s",
                  cause->id, cause->summary, mistaken->subject.node->op,
                  shape_text(&mistaken->subject.problem.w.shape).text,
                  *attributes.text ? attributes.text : "default attributes");
    return fail_at_node(scope, graph, mistaken->subject.node);
}

bool subject_with_mistake(Scope *scope, const SurveyedCase *surveyed, const Diagnosed *diagnosed,
                          const Mistake *causes, MistakenSubject *mistaken) {
    Mistake *mistake = &mistaken->mistake;
    if (diagnosed->found)
        *mistake = diagnosed->mistake;
    if (!(diagnosed->found ? subject_of_site(scope, surveyed, diagnosed->site,
                                             mistake_counts_outer_pad(mistake), &mistaken->subject)
                           : guess_mistake(scope, surveyed, diagnosed->site, causes, mistaken)))
        return false;
    for (int i = 0; i < mistake->count; i++)
        if (mistake->variants[i].place.kind == AT_NODE)
            mistake->variants[i].stored = mistaken->subject.stored;
    if (!mistake_prepare(scope, mistake, &mistaken->subject.problem, &mistaken->conv))
        return false;
    return mistaken->conv.possible || refuse_mistake(scope, surveyed->test_case.graph, mistaken);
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
bool mistake_provenance(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                        const ConvProblem *read, Provenance *provenance) {
    ConvProblem numbered = *problem;
    Mistake moves = {0};
    MistakenConv conv;
    *provenance = (Provenance){0};
    numbered.quantization = (ConvQuantization){0};
    for (int i = 0; i < mistake->count; i++) {
        const Variant *step = &mistake->variants[i];
        if (step->cause->stage <= STAGE_INPUT && cause_variants(step->cause, &numbered))
            moves.variants[moves.count++] = *step;
    }
    if (!moves.count)
        return true;
    if (!fill_with_offsets(scope, &numbered.x) || !fill_with_offsets(scope, &numbered.w) ||
        !fill_with_offsets(scope, &numbered.b) || !mistake_prepare(scope, &moves, &numbered, &conv))
        return false;
    *provenance = (Provenance){offsets_if_moved(conv.problem.x, &problem->x, &read->x),
                               offsets_if_moved(conv.problem.w, &problem->w, &read->w),
                               offsets_if_moved(conv.problem.b, &problem->b, &read->b)};
    return true;
}
