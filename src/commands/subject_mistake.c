#include "commands/subject_mistake.h"

#include "base/spelling.h"
#include "mistakes/effect.h"

#include <math.h>

static const Cause *cause_require(Scope *scope, const char *id) {
    const Cause *cause = cause_find(id);
    Spelling spelling = {.typed = id};
    for (size_t i = 0; !cause && i < cause_count(); i++)
        spelling_offer(&spelling, cause_at(i)->id);
    if (!cause)
        error_set(scope, ERROR_INPUT, "'%.100s' is no cause (`convcheck help causes` lists them)%s",
                  id, spelling_hint(&spelling).text);
    return cause;
}

bool require_conv_causes(Scope *scope, const Strings *ids) {
    for (size_t i = 0; i < ids->count; i++) {
        const Cause *cause = cause_require(scope, ids->items[i]);
        if (!cause)
            return false;
        if (!cause_is_of_convs(cause))
            return fail(scope, ERROR_INPUT,
                        "%s lies in %s, and this command shows the inside of a conv; `convcheck "
                        "check` tells "
                        "where it applies, and `convcheck help %s` has an example",
                        cause->id,
                        cause->rules[AT_INPUT]    ? "a model's input"
                        : cause->rules[AT_OUTPUT] ? "a model's outputs"
                                                  : "other nodes, or between two",
                        cause->id);
    }
    return true;
}

bool mistake_of_ids(Scope *scope, const Strings *ids, Mistake *mistake) {
    *mistake = (Mistake){0};
    for (size_t i = 0; i < ids->count; i++) {
        const Cause *cause = cause_require(scope, ids->items[i]);
        if (!cause)
            return false;
        if (mistake_has_cause(mistake, cause))
            continue;
        if (mistake->count == MAX_VARIANTS)
            return fail(scope, ERROR_INPUT, "at most %d causes can be combined", MAX_VARIANTS);
        *mistake = mistake_with(*mistake, (Variant){.cause = cause});
    }
    return true;
}

Snippet mistake_ids_text(const Mistake *mistake) {
    Snippet text = {""};
    Mistake listed = {0};
    for (int i = 0; i < mistake->count; i++) {
        if (!mistake_has_cause(&listed, mistake->variants[i].cause))
            snippet_add(&text, "%s%s", i ? "," : "", mistake->variants[i].cause->id);
        listed = mistake_with(listed, mistake->variants[i]);
    }
    return text;
}

char *mistake_text(Scope *scope, const Mistake *mistake, const MistakenConv *conv) {
    Text text = {.scope = scope};
    for (int i = 0; i < mistake->count; i++)
        text_add(&text, "%s%s", i ? ", and " : "", conv->said[i].text);
    return text_finish(&text);
}

typedef enum { EFFECT_NONE, EFFECT_IDLE, EFFECT_CHANGES } Effect;

static bool choose_variant(Context *context, const Subject *subject, Variant *variant,
                           Effect *effect) {
    Target target = target_of_conv(&subject->problem);
    VariantCursor cursor = {RAREST - 1, variant->cause, .forward = true};
    *effect = EFFECT_NONE;
    while (next_variant(&target, &cursor)) {
        int number = cursor.variant.number;
        Scope scratch = scope_open(context);
        Mistake mistake = mistake_of(variant->cause, number);
        MistakenConv conv;
        bool changes = false;
        mistake.variants[0].stored = subject->stored;
        bool ok = mistake_changes_output(&scratch, &mistake, &subject->problem, &conv, &changes);
        scope_close(&scratch);
        if (!ok)
            return false;
        if (changes || (conv.possible && *effect == EFFECT_NONE)) {
            variant->number = number;
            *effect = changes ? EFFECT_CHANGES : EFFECT_IDLE;
        }
        if (changes)
            break;
    }
    return true;
}

// Loads the subject as the mistake says, and picks its variants. `effect` is that of the worst.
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
    const ConvSite *site = diagnosed->site;
    *mistake = mistake_in_conv(&diagnosed->mistake, (size_t)site->node, &site->problem);
    if (!(mistake->count ? subject_of_site(scope, surveyed, site, mistake_counts_outer_pad(mistake),
                                           &mistaken->subject)
                         : guess_mistake(scope, surveyed, site, causes, mistaken)))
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

// The same variants, applied to operands that hold their own offsets.
bool mistake_provenance(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                        const ConvProblem *read, Provenance *provenance) {
    ConvProblem numbered = *problem;
    Mistake moves = {0};
    MistakenConv conv;
    *provenance = (Provenance){0};
    numbered.quantization = (ConvQuantization){0};
    for (int i = 0; i < mistake->count; i++) {
        const Variant *variant = &mistake->variants[i];
        if (variant->cause->stage <= STAGE_INPUT && cause_variants(variant->cause, &numbered))
            moves.variants[moves.count++] = *variant;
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
