#include "judge/judge.h"

#include "judge/blind_spots.h"
#include "judge/diagnosis.h"
#include "judge/findings.h"
#include "judge/output_result.h"
#include "judge/pictures.h"

JudgeOptions judge_defaults(void) {
    return (JudgeOptions){.rtol = 1e-5, .atol = 1e-8, .search_seconds = 60};
}

typedef struct {
    const Case *subject;
    Inspector inspector;
    Survey survey;
    Inquiry inquiry;
    Trial trial;
    Text message;
} Hearing;

static bool observe_conv(void *state, Evaluation *evaluation, OpCall *call) {
    Inspector *inspector = state;
    return inspect_weights(inspector, call) &&
           note_cheap_blind_spots(inspector->scope, evaluation, call, inspector->result);
}

// An invalid conv's weights can say how it came about.
static bool observe_violation(void *inspector, Evaluation *evaluation) {
    Scope scratch = scope_open(evaluation->scope.context);
    OpCall call;
    bool ok = !has_flag(evaluation->schedule->nodes[evaluation->next].op, OP_CONV) ||
              (evaluation_call(evaluation, &scratch, evaluation->next, &call) &&
               inspect_weights(inspector, &call));
    scope_close(&scratch);
    return ok;
}

// Stored tensors that stood in for unsupported nodes count as inputs from here on.
static bool adopt_stand_ins(Scope *scratch, Hearing *hearing) {
    Inquiry *inquiry = &hearing->inquiry;
    Bindings given = {0};
    for (size_t i = 0; i < hearing->trial.count; i++) {
        const TrialOutput *output = &hearing->trial.outputs[i];
        if (output->computed.resumed &&
            !bindings_add(scratch, &given, output->value, output->stored))
            return false;
    }
    if (!given.count)
        return true;
    for (size_t i = 0; i < inquiry->given.count; i++)
        if (!bindings_add(scratch, &given, inquiry->given.items[i].value,
                          &inquiry->given.items[i].tensor))
            return false;
    inquiry->given = given;
    return inquiry_prepare(scratch, inquiry);
}

// Also without stored outputs, or with invalid nodes, to see the weights.
static bool evaluate(Hearing *hearing) {
    const Case *subject = hearing->subject;
    Scope *scratch = hearing->inspector.scratch;
    bool invalid = hearing->survey.violation_count > 0;
    Inquiry *inquiry = &hearing->inquiry;
    *inquiry = (Inquiry){subject->graph, &hearing->survey, hearing->inspector.options,
                         subject->inputs, .stored = invalid ? (Bindings){0} : subject->stored};
    EvaluationOptions options = {
        .resume = &inquiry->stored,
        .activity = "evaluating",
        .observer = {observe_conv, invalid ? observe_violation : NULL, &hearing->inspector}};
    Evaluation evaluation = {0};
    bool ok = schedule_make(scratch, inquiry->graph, &inquiry->given, &inquiry->stored, true,
                            &inquiry->schedule) &&
              evaluation_start(&evaluation, scratch->context, &inquiry->schedule, &inquiry->given,
                               options) &&
              trial_collect(scratch, inquiry, &evaluation, &hearing->trial);
    evaluation_close(&evaluation);
    return ok && adopt_stand_ins(scratch, hearing);
}

// Such weights over padding may or may not give NaN, and only a lone conv can be followed both
// ways.
static bool hangs_on_skipped_taps(const Hearing *hearing, const TrialOutput *output) {
    if (!hearing->inspector.non_finite_weights || output->lone_conv ||
        output->standing != STANDING_COMPARED || !output->comparison.mismatched)
        return false;
    for (size_t i = 0; i < tensor_count(output->stored); i++)
        if (output->comparison.wrong[i] && !isnan(tensor_at(&output->computed.tensor, i)))
            return false;
    return true;
}

static void describe_unjudged(Hearing *hearing, const TrialOutput *output) {
    const Graph *graph = hearing->subject->graph;
    const char *name = graph->values[output->value].name;
    Text *message = &hearing->message;
    text_add(message, "%s%s", graph->file, *graph->file ? ": " : "");
    if (output->computed.obstacle)
        text_add(message, "%s, so %s cannot be judged.", output->computed.obstacle, name);
    else if (!output->stored->data)
        text_add(message, "%s is stored as %s, which is not supported.", name,
                 dtype_name(output->stored->type));
    else if (output->standing == STANDING_UNJUDGED)
        text_add(message, "%s cannot be computed from the given inputs.", name);
    else if (hearing->inspector.non_finite_weights)
        text_add(message, "%s depends on non-finite weights, so it cannot be judged.", name);
    else
        text_add(message, "rounding alone can move %s so far that a pass would mean nothing.",
                 name);
}

static bool conclude_unchecked(Hearing *hearing) {
    CaseResult *result = hearing->inspector.result;
    size_t agreeing = 0;
    for (size_t i = 0; i < result->output_count; i++) {
        agreeing += result->outputs[i].judged;
        if (!result->outputs[i].judged && agreeing == i)
            describe_unjudged(hearing, &hearing->trial.outputs[i]);
    }
    if (agreeing)
        text_add(&hearing->message, " %zu other stored tensor%s with the reference.", agreeing,
                 agreeing == 1 ? " agrees" : "s agree");
    if (result->conv_count)
        text_add(&hearing->message, " The conv node%s valid.",
                 result->conv_count == 1 ? " is" : "s are");
    result->verdict = VERDICT_UNCHECKED;
    return true;
}

static bool enforce_catches(Hearing *hearing) {
    const Case *subject = hearing->subject;
    Scope *scope = hearing->inspector.scope;
    CaseResult *result = hearing->inspector.result;
    for (size_t i = 0; i < subject->catch_count; i++) {
        const Cause *cause = cause_find(subject->catches[i]);
        bool caught = false;
        if (cause && !trial_catches(scope->context, &hearing->trial, cause, &caught))
            return false;
        if (caught)
            continue;
        Snippet said = snippet_format(
            "%s is listed under catches, but this case could not detect it", subject->catches[i]);
        if (!result_add_finding(scope, result, "not-caught", LEVEL_ERROR, "", said.text))
            return false;
        text_add(&hearing->message, "%s%s.", result->verdict == VERDICT_FAIL ? " " : "", said.text);
        result->verdict = VERDICT_FAIL;
    }
    return true;
}

static bool note_unreached_convs(Hearing *hearing) {
    const Survey *survey = &hearing->survey;
    size_t count = 0;
    const char *first = NULL;
    for (size_t i = 0; i < survey->site_count; i++)
        if (!hearing->inquiry.schedule.nodes[survey->sites[i].node].wanted && !count++)
            first = hearing->subject->graph->nodes[survey->sites[i].node].name;
    Snippet others = snippet_format(" or on %zu more", count - 1);
    return !count || result_add_finding(hearing->inspector.scope, hearing->inspector.result,
                                        "only-validated", LEVEL_NOTE, first,
                                        snippet_format("no stored tensor depends on this conv%s",
                                                       count > 1 ? others.text : "")
                                            .text);
}

static bool conclude_pass(Hearing *hearing) {
    CaseResult *result = hearing->inspector.result;
    int64_t values = 0;
    result->verdict = VERDICT_PASS;
    if (!enforce_catches(hearing) || !note_unreached_convs(hearing) ||
        (hearing->inspector.options->blind_spots &&
         !list_blind_spots(hearing->inspector.scope, &hearing->trial, result)))
        return false;
    for (size_t i = 0; i < result->output_count; i++)
        values += result->outputs[i].count;
    if (result->verdict == VERDICT_PASS)
        text_add(&hearing->message, "%lld stored value%s with the reference.", (long long)values,
                 values == 1 ? " agrees" : "s agree");
    return true;
}

// Where an operator has two accepted readings, the stored outputs may follow either.
static bool try_other_reading(Scope *scratch, Hearing *hearing) {
    Trial *trial = &hearing->trial, other;
    size_t disputed = 0;
    while (disputed < trial->count && !(trial->outputs[disputed].computed.disputed &&
                                        output_differs(&trial->outputs[disputed]) &&
                                        trial->outputs[disputed].standing == STANDING_COMPARED))
        disputed++;
    if (disputed == trial->count)
        return true;
    Inquiry *inquiry = &hearing->inquiry;
    inquiry->other_reading = inquiry->schedule.other_reading = true;
    if (!trial_run(scratch, inquiry, NULL, replay_options(NULL), &other) ||
        !trial_judge(scratch, &other, inquiry->options->precision))
        return false;
    if (other.outputs[disputed].standing == STANDING_COMPARED &&
        !output_differs(&other.outputs[disputed]))
        *trial = other;
    else
        inquiry->other_reading = inquiry->schedule.other_reading = false;
    return true;
}

// The verdict stands, even if finding its cause would pass a limit.
static bool abandon_diagnosis(Hearing *hearing) {
    Scope *scope = hearing->inspector.scope;
    CaseResult *result = hearing->inspector.result;
    scope_close(hearing->inspector.scratch);
    result->search_cut_short = true;
    result->remark = text_format(scope, "%sThe search for a cause was cut short: %s.",
                                 result->explanation_count ? "" : "The mismatch is unexplained. ",
                                 scope_error(scope)->message);
    if (result->remark)
        text_add(&hearing->message, " %s", result->remark);
    return result->remark != NULL;
}

static bool judge_stored(Hearing *hearing) {
    Scope *scope = hearing->inspector.scope, *scratch = hearing->inspector.scratch;
    CaseResult *result = hearing->inspector.result;
    Trial *trial = &hearing->trial;
    bool differs = false;
    if (!trial_judge(scratch, trial, hearing->inspector.options->precision) ||
        !try_other_reading(scratch, hearing))
        return false;
    for (size_t i = 0; i < trial->count; i++) {
        if (hangs_on_skipped_taps(hearing, &trial->outputs[i]))
            trial->outputs[i].comparison = (Comparison){.meaningless = true};
        differs |= output_differs(&trial->outputs[i]);
    }
    if (!record_outputs(scope, trial, result))
        return false;
    if (trial_matches(trial))
        return conclude_pass(hearing);
    result->blind_spot_count = 0; // they qualify a pass
    if (!differs)
        return conclude_unchecked(hearing);
    result->verdict = VERDICT_FAIL;
    describe_mismatch(result, &hearing->message);
    return diagnose(scope, scratch, trial, &hearing->message, result) ||
           (scope_error(scope)->kind == ERROR_LIMIT && abandon_diagnosis(hearing));
}

static bool conclude_valid(Hearing *hearing) {
    CaseResult *result = hearing->inspector.result;
    result->verdict = VERDICT_VALID;
    if (!enforce_catches(hearing))
        return false;
    if (result->verdict != VERDICT_VALID)
        return true;
    text_add(&hearing->message,
             "%zu conv node%s the specification; there are no stored outputs, so "
             "no values were compared.",
             result->conv_count, result->conv_count == 1 ? " obeys" : "s obey");
    describe_untested(&hearing->survey, &hearing->message);
    if (hearing->survey.foreign_conv != ABSENT) {
        const Node *node = &hearing->subject->graph->nodes[hearing->survey.foreign_conv];
        text_add(&hearing->message, " %s is a %s, which is not checked.", node->name, node->op);
    }
    return true;
}

static bool has_known_conv(const Graph *graph, const Survey *survey) {
    for (size_t i = 0; i < survey->violation_count; i++)
        if (has_flag(operator_find(&graph->nodes[survey->violations[i].node]), OP_CONV))
            return true;
    return survey->site_count > 0;
}

static bool conclude_without_convs(Hearing *hearing) {
    const Graph *graph = hearing->subject->graph;
    int foreign = hearing->survey.foreign_conv;
    hearing->inspector.result->verdict = foreign == ABSENT ? VERDICT_SKIPPED : VERDICT_UNCHECKED;
    if (foreign == ABSENT) {
        text_add(&hearing->message, "The model has no convolution; --all checks it anyway.");
        return true;
    }
    const Node *node = &graph->nodes[foreign];
    text_add(&hearing->message, "%s: %s: %s%s%s is a kind of convolution that is not supported.",
             graph->file, node->name, node->domain, *node->domain ? "." : "", node->op);
    return true;
}

static bool conclude_invalid(Hearing *hearing) {
    size_t count = hearing->survey.violation_count;
    hearing->inspector.result->verdict = VERDICT_INVALID;
    text_add(&hearing->message, "%s", scope_error(hearing->inspector.scope)->message);
    if (count > 1)
        text_add(&hearing->message, " (and %zu more invalid node%s)", count - 1,
                 plural((int64_t)count - 1));
    return true;
}

static bool hear(Hearing *hearing) {
    const Case *subject = hearing->subject;
    const Graph *graph = subject->graph;
    const JudgeOptions *options = hearing->inspector.options;
    Scope *scope = hearing->inspector.scope;
    Survey *survey = &hearing->survey;
    if (!graph_survey(hearing->inspector.scratch, graph, &subject->inputs, survey))
        return false;
    if (!has_known_conv(graph, survey) &&
        (!options->all || (survey->foreign_conv != ABSENT && !subject->stored.count)))
        return conclude_without_convs(hearing);
    hearing->inspector.result->conv_count = survey->site_count;
    if (!inspect_survey(&hearing->inspector, survey) ||
        (options->pictures && !summarise_convs(scope, graph, survey, hearing->inspector.result)))
        return false;
    if (subject->stored.count && !survey->violation_count &&
        !survey_require_affordable(scope, graph, survey))
        return false;
    if (!evaluate(hearing) || !survey_require_valid(scope, graph, survey))
        return scope_error(scope)->kind == ERROR_INVALID && conclude_invalid(hearing);
    return subject->stored.count ? judge_stored(hearing) : conclude_valid(hearing);
}

bool judge_case(Scope *scope, const Case *subject, const JudgeOptions *options,
                CaseResult *result) {
    Scope scratch = scope_open(scope->context);
    *result = (CaseResult){.path = text_copy(scope, subject->path),
                           .name = text_copy(scope, subject->name)};
    Hearing hearing = {.subject = subject,
                       .inspector = {scope, &scratch, subject->graph, options, .result = result},
                       .message = {.scope = scope}};
    bool ok = result->path && result->name && hear(&hearing) &&
              (result->message = text_finish(&hearing.message));
    scope_close(&scratch);
    return ok;
}
