#include "commands/explain/explain.h"
#include "commands/gap.h"

// The conv's whole output, held against the expected one where the shapes allow.
typedef struct {
    MistakenConv conv;
    bool compared;
    Comparison comparison;
} Computed;

static bool compute_output(Scope *scope, const Explained *explained, const Mistake *mistake,
                           Computed *output) {
    const Subject *subject = &explained->subject;
    return mistake_evaluate(scope, mistake, &subject->problem, &output->conv) &&
           (!subject->stored || subject_compare(scope, &explained->baseline, subject, mistake,
                                                &output->compared, &output->comparison));
}

static bool holds_index(const Shape *shape, const Index *at) {
    bool inside = shape->rank == at->count;
    for (int i = 0; inside && i < at->count; i++)
        inside = at->values[i] < shape->dim[i];
    return inside;
}

static size_t offset_of(const Shape *shape, const Index *at) {
    return (size_t)shape_offset(shape, at->values);
}

// Among the positions that both have. False if they agree on all of them.
static bool find_difference(const Tensor *right, const Tensor *other, Index *at) {
    double visible = gap_visible(right, other);
    do {
        if (holds_index(&other->shape, at) &&
            distance(tensor_at(right, offset_of(&right->shape, at)),
                     tensor_at(other, offset_of(&other->shape, at))) > visible)
            return true;
    } while (index_next(right->shape.rank, right->shape.dim, at->values));
    return false;
}

static void pick_element(const Computed *right, const Computed *wrong, Explained *explained) {
    const Tensor *y = &right->conv.y, *stored = explained->subject.stored;
    Index *at = &explained->at;
    *at = (Index){.count = y->shape.rank};
    bool mismatch = right->compared && right->comparison.mismatched;
    if (!mismatch && explained->mistake.count && find_difference(y, &wrong->conv.y, at)) {
        explained->why_here = "the first element that this cause changes";
    } else if (right->compared) {
        shape_index(&y->shape, (int64_t)right->comparison.worst, at->values);
        explained->why_here =
            mismatch ? "the element where the expected output is furthest off" : NULL;
    } else if (stored && find_difference(y, stored, at)) {
        explained->why_here = "the first element where the expected output differs";
    }
}

typedef struct {
    const ConvProblem *stored, *read;
    const Provenance *provenance;
    Term *next;
    double sum;
} Recorder;

static void trace(const Tensor *offsets, const Tensor *stored, int64_t offset, int64_t *index) {
    shape_index(&stored->shape,
                offsets->data ? (int64_t)tensor_at(offsets, (size_t)offset) : offset, index);
}

static void record_places(void *state, const ConvTerm *place) {
    Recorder *recorder = state;
    Term *term = recorder->next++;
    *term = (Term){.read = *place, .in_padding = place->x_offset < 0};
    if (!term->in_padding)
        trace(&recorder->provenance->x, &recorder->stored->x, place->x_offset, term->x_index);
    trace(&recorder->provenance->w, &recorder->stored->w, place->w_offset, term->w_index);
}

static void record_values(void *state, const ConvTerm *place) {
    Recorder *recorder = state;
    Term *term = recorder->next++;
    term->x = place->x_offset < 0 ? 0 : tensor_at(&recorder->read->x, (size_t)place->x_offset);
    term->w = tensor_at(&recorder->read->w, (size_t)place->w_offset);
    term->product = term->x * term->w;
    term->sum = recorder->sum += term->product;
}

// Values come from a second visit, in which a border that is not zero is part of X.
static bool record_terms(Scope *scope, const Explained *explained, const Mistake *mistake,
                         Derivation *derivation) {
    const ConvProblem *stored = &explained->subject.problem, *read = &derivation->problem;
    ConvProblem bordered = *read;
    Provenance provenance;
    Term *terms = scope_alloc(scope, (size_t)conv_terms(&read->plan), sizeof *terms);
    if (!terms || !mistake_provenance(scope, mistake, stored, read, &provenance) ||
        !conv_spell_out_border(scope, &bordered))
        return false;
    Recorder recorder = {stored, &bordered, &provenance, terms, 0};
    conv_visit_terms(&read->plan, explained->at.values, record_places, &recorder);
    recorder.next = terms;
    conv_visit_terms(&bordered.plan, explained->at.values, record_values, &recorder);
    for (Term *term = terms; read->deformation.present && term < recorder.next; term++) {
        term->in_padding = false;
        term->moved =
            deform_tap(&read->plan, &read->deformation, term->read.x_index[0],
                       term->read.x_index[1], term->read.w_index + 2, explained->at.values + 2);
    }
    derivation->terms = terms;
    derivation->term_count = (size_t)(recorder.next - terms);
    derivation->sum = recorder.sum;
    derivation->bias = read->has_bias ? tensor_at(&read->b, (size_t)explained->at.values[1]) : 0;
    derivation->value = derivation->sum + derivation->bias;
    return true;
}

static bool derive(Scope *scope, const Explained *explained, const Mistake *mistake,
                   const Computed *output, Derivation *derivation) {
    const MistakenConv *conv = &output->conv;
    const Index *at = &explained->at;
    Shape sums = conv_output_shape(&conv->problem.plan);
    *derivation = (Derivation){.problem = conv->problem,
                               .shape = conv->y.shape,
                               .summed = holds_index(&sums, at),
                               .has_value = holds_index(&conv->y.shape, at)};
    if (derivation->summed && !record_terms(scope, explained, mistake, derivation))
        return false;
    if (!derivation->has_value)
        return true;
    size_t offset = offset_of(&conv->y.shape, at);
    const Comparison *comparison = &output->comparison;
    derivation->agrees = output->compared && !(comparison->mismatched && comparison->wrong[offset]);
    for (int i = 0; i < mistake->count; i++)
        derivation->reworked |=
            conv->reworked || (mistake->variants[i].cause->stage == STAGE_ARITHMETIC &&
                               mistake->variants[i].number == NARROW_EVERYTHING);
    if (derivation->reworked)
        derivation->value = tensor_at(&conv->y, offset);
    return true;
}

static bool choose_subject(Scope *scope, const ExplainTask *task, Explained *explained) {
    const SurveyedCase *surveyed = &explained->surveyed;
    Baseline *baseline = &explained->baseline;
    const ConvSite *site = NULL;
    Mistake causes;
    Diagnosed diagnosed;
    MistakenSubject mistaken;
    if (!require_conv_causes(scope, &task->causes) ||
        !mistake_of_ids(scope, &task->causes, &causes) ||
        !subject_open_case(scope, &task->choice, &explained->surveyed))
        return false;
    if (!subject_find_site(scope, surveyed, task->choice.node, &site))
        return false;
    if (!causes.count)
        return subject_of_site(scope, surveyed, site, false, &explained->subject) &&
               (!explained->subject.stored ||
                subject_baseline(scope, surveyed, &task->judge, baseline));
    bool expected = surveyed->test_case.stored.count > 0;
    if ((expected && !subject_baseline(scope, surveyed, &task->judge, baseline)) ||
        !subject_diagnose(scope, surveyed, expected ? baseline : NULL, &causes, task->choice.node,
                          false, &diagnosed) ||
        !subject_with_mistake(scope, surveyed, &diagnosed, &causes, &mistaken))
        return false;
    explained->subject = mistaken.subject;
    explained->with_outer_pad =
        mistake_counts_outer_pad(&mistaken.mistake) && diagnosed.site->outer_pad.node != ABSENT;
    explained->mistake = mistaken.mistake;
    explained->diagnosed = diagnosed.found && diagnosed.mistake.count == mistaken.mistake.count &&
                           diagnosed.mistake.variants[0].place.kind != AT_INPUT;
    explained->said = mistake_text(scope, &explained->mistake, &mistaken.conv);
    return explained->said != NULL;
}

static bool require_element(Scope *scope, const Explained *explained, const Shape *shape) {
    const Index *at = &explained->at;
    if (!shape_count(shape))
        error_set(scope, ERROR_INPUT, "its output %s has no elements", shape_text(shape).text);
    else if (at->count && !holds_index(shape, at))
        error_set(scope, ERROR_INPUT, "--at %s is no element of its output, which has the shape %s",
                  ints_text(at->values, (size_t)at->count).text, shape_text(shape).text);
    else
        return true;
    return fail_at_node(scope, explained->surveyed.test_case.graph, explained->subject.node);
}

bool task_explain(Scope *scope, const ExplainTask *task, Explained *explained) {
    const Subject *subject = &explained->subject;
    const Mistake *mistake = &explained->mistake;
    *explained = (Explained){.at = task->at};
    if (!choose_subject(scope, task, explained))
        return false;
    Shape shape = conv_output_shape(&subject->problem.plan);
    Computed right = {.conv = {.problem = subject->problem, .y = {.shape = shape}}}, wrong = {0};
    bool needs_output = subject->stored || mistake->count;
    if (!require_element(scope, explained, &shape) ||
        (needs_output && !(subject_require_affordable(scope, subject) &&
                           compute_output(scope, explained, &(Mistake){0}, &right))) ||
        (mistake->count && !compute_output(scope, explained, mistake, &wrong)))
        return false;
    if (!task->at.count)
        pick_element(&right, &wrong, explained);
    explained->has_stored = subject->stored && holds_index(&subject->stored->shape, &explained->at);
    if (explained->has_stored)
        explained->stored =
            tensor_at(subject->stored, offset_of(&subject->stored->shape, &explained->at));
    return derive(scope, explained, &(Mistake){0}, &right, &explained->right) &&
           (!mistake->count || derive(scope, explained, mistake, &wrong, &explained->wrong));
}
