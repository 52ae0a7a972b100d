#include "judge/judge.h"

#include "diagnose/baseline.h"
#include "judge/coverage_findings.h"
#include "judge/diagnosis.h"
#include "judge/findings.h"
#include "judge/obstacles.h"
#include "judge/output_result.h"
#include "judge/pictures.h"
#include "judge/trace_result.h"
#include "judge/unjudged.h"

JudgeOptions judge_defaults(void) {
    return (JudgeOptions){.rtol = 1e-5, .atol = 1e-8, .search_seconds = 60};
}

typedef struct {
    const Case *test_case;
    Findings findings;
    Survey survey;
    Baseline baseline;
    Text message;
    FailureListener on_failure;
    Scope recorded; // what only a pass needs
    Coverage coverage;
    bool has_precedent;
    BlindPlaces blind_places;
    Located located; // all zero without a trace
} CaseState;

// An invalid conv's weights can say how it came about.
static bool observe(void *argument, Moment moment, const Evaluation *at, OpCall *call) {
    CaseState *state = argument;
    Findings *findings = &state->findings;
    if (!inspect_range(findings, moment, at, call) || !inspect_mode(findings, moment, at, call) ||
        (moment == MOMENT_READY &&
         !inspect_scale(findings, &state->baseline.setup.stored, at, call)))
        return false;
    if (!call->conv || (moment != MOMENT_INFERRED && moment != MOMENT_INVALID))
        return true;
    return (is_later_round(at) || inspect_weights(findings, call)) &&
           (moment == MOMENT_INVALID ||
            blind_spots_note(&state->recorded, at, call, &state->blind_places));
}

// Also without stored outputs, or with invalid nodes, to see the weights.
static bool evaluate(CaseState *state) {
    Scope *scratch = state->findings.scratch;
    const Setup *setup = &state->baseline.setup;
    if (!baseline_prepare(scratch, state->test_case, &state->survey, state->findings.options,
                          &state->baseline))
        return false;
    state->has_precedent = !setup->options->blind_spots && !state->test_case->trace &&
                           precedent_covers(setup->options->precedent, state->test_case);
    bool covers = !state->has_precedent && setup->stored.count && state->survey.site_count &&
                  !setup->options->no_coverage && !state->located.covers_all &&
                  !state->located.parting_count && !state->located.quantization_rounds;
    return (!covers || coverage_start(&state->recorded, setup, &state->coverage)) &&
           baseline_evaluate(scratch, (Hook){observe, state},
                             covers ? coverage_hook(&state->coverage) : (Hook){0},
                             &state->baseline);
}

// The message so far says why an output was left out.
static bool adopt_rest(CaseState *state, const CaseResult *rest) {
    CaseResult *result = state->findings.result, whole = *result;
    const char *reason = text_finish(&state->message);
    *result = *rest;
    result->outputs = whole.outputs;
    result->output_count = whole.output_count;
    state->message = (Text){.scope = state->findings.scope};
    text_add(&state->message, "%s", rest->message);
    return reason && result_add_finding(state->findings.scope, result, "output-left-out",
                                        LEVEL_NOTE, "", reason);
}

static bool conclude_unchecked(CaseState *state) {
    CaseResult *result = state->findings.result;
    bool *judged = scope_alloc(state->findings.scratch, result->output_count, sizeof *judged);
    size_t agreeing = 0;
    for (size_t i = 0; judged && i < result->output_count; i++) {
        agreeing += judged[i] = result->outputs[i].judged;
        if (!result->outputs[i].judged && agreeing == i &&
            !describe_unjudged(&state->findings, &state->baseline.setup,
                               &state->baseline.outputs.items[i], &state->message))
            return false;
    }
    CaseResult rest;
    if (!judged ||
        !judge_without_drowned(&state->findings, state->test_case, &state->baseline.outputs, &rest))
        return false;
    if (vouches_for_all(&rest))
        return adopt_rest(state, &rest);
    if (agreeing)
        text_add(&state->message, " %zu other expected tensor%s with the model.", agreeing,
                 agreeing == 1 ? " agrees" : "s agree");
    result->verdict = VERDICT_UNCHECKED;
    if (rest.coverage.unvouched.count) {
        describe_unvouched(&rest, &state->message);
        return true;
    }
    return describe_obstacles(state->findings.scratch, &state->baseline.outputs, judged,
                              &state->message);
}

static bool enforce_catches(CaseState *state) {
    const Case *test_case = state->test_case;
    Scope *scope = state->findings.scope;
    CaseResult *result = state->findings.result;
    for (size_t i = 0; i < test_case->catch_count; i++) {
        const Cause *cause = cause_find(test_case->catches[i]);
        bool caught = false;
        if (cause && !outputs_catch(scope->context, &state->baseline.outputs, cause, &caught))
            return false;
        if (caught)
            continue;
        Snippet said = snippet_format(
            "%s is listed under catches, but this case could not detect it", test_case->catches[i]);
        if (!result_add_finding(scope, result, "not-caught", LEVEL_ERROR, "", said.text))
            return false;
        text_add(&state->message, "%s%s.", result->verdict == VERDICT_FAIL ? " " : "", said.text);
        result->verdict = VERDICT_FAIL;
    }
    return true;
}

static bool set_precedent(const CaseState *state) {
    Precedent *precedent = state->findings.options->precedent;
    return !precedent || state->test_case->trace || !coverage_is_plain(&state->coverage) ||
           precedent_set(precedent, state->test_case);
}

static bool measure_coverage(CaseState *state) {
    Coverage *coverage = &state->coverage;
    if (state->has_precedent)
        return report_precedent(&state->findings);
    state->findings.result->coverage.measured = !state->findings.options->no_coverage;
    if ((coverage->setup && !coverage_measure(coverage, &state->baseline.outputs)) ||
        !trace_raise_coverage(&state->recorded, &state->located, &state->baseline.setup, coverage))
        return false;
    return !coverage->setup ||
           (report_coverage(&state->findings, coverage, state->test_case->worked) &&
            set_precedent(state) &&
            (!state->findings.options->blind_spots || !coverage->tape ||
             blind_spots_find(&state->recorded, coverage, &state->blind_places)));
}

// The stored outputs match, which is a pass if it proves anything.
static bool conclude_match(CaseState *state) {
    CaseResult *result = state->findings.result;
    const Node *eraser = state->findings.erased_output;
    int64_t values = 0;
    result->verdict = VERDICT_PASS;
    if (!enforce_catches(state) || !measure_coverage(state) ||
        !report_blind_spots(&state->findings, &state->blind_places))
        return false;
    if (result->verdict != VERDICT_PASS)
        return true;
    if (eraser && !state->test_case->worked && !state->findings.options->no_coverage) {
        result->verdict = VERDICT_UNCHECKED;
        text_add(&state->message,
                 "The expected values agree with the model, but %.300s has erased a part of them.",
                 eraser->name);
        return true;
    }
    if (state->coverage.proves_nothing && !state->test_case->worked) {
        result->verdict = VERDICT_UNCHECKED;
        describe_uncovered(&state->coverage, &state->message);
        return true;
    }
    if (!result->output_count) {
        conclude_from_trace(state->test_case->graph, &state->located, &state->message, result);
        return true;
    }
    size_t tied = 0;
    for (size_t i = 0; i < result->output_count; i++) {
        values += result->outputs[i].count;
        tied = (size_t)max_i64((int64_t)tied, (int64_t)state->baseline.outputs.items[i].tied_rows);
    }
    text_add(&state->message, "%lld expected value%s with the model.", (long long)values,
             values == 1 ? " agrees" : "s agree");
    if (tied)
        text_add(&state->message, " That leaves out %zu row%s which near ties decide.", tied,
                 plural((int64_t)tied));
    return true;
}

// The verdict stands, even if finding its cause would pass a limit.
static bool abandon_diagnosis(CaseState *state) {
    Scope *scope = state->findings.scope;
    CaseResult *result = state->findings.result;
    scope_close(state->findings.scratch);
    result->search_cut_short = true;
    result->remark = text_format(scope, "%sThe search for a cause was cut short: %s.",
                                 result->explanation_count ? "" : "The mismatch is unexplained. ",
                                 scope_error(scope)->message);
    if (result->remark)
        text_add(&state->message, " %s", result->remark);
    return result->remark != NULL;
}

static bool judge_stored(CaseState *state) {
    Scope *scope = state->findings.scope, *scratch = state->findings.scratch;
    CaseResult *result = state->findings.result;
    Outputs *outputs = &state->baseline.outputs;
    if (!state->located.quantization_rounds && !baseline_compare(scratch, &state->baseline))
        return false;
    discount_nans(&state->findings, outputs);
    Found found = {0};
    if (!state->test_case->trace && outputs_match(outputs) &&
        !search_behind_precision(scratch, outputs, &found) && !error_is_limit(scope))
        return false;
    result->search_cut_short = found.cut_short;
    if ((state->test_case->trace &&
         !(trace_reconcile(scope, state->test_case, &state->located, outputs) &&
           record_trace(scope, state->test_case, &state->located, result))) ||
        !record_outputs(scope, outputs, result))
        return false;
    if (result->trace.divergence_count) {
        conclude_from_trace(state->test_case->graph, &state->located, &state->message, result);
        return true;
    }
    if (!any_output_differs(outputs) &&
        conclude_left_open(state->test_case->graph, &state->located, &state->message, result))
        return true;
    if (outputs_match(outputs))
        return conclude_match(state);
    scope_close(&state->recorded);
    if (!any_output_differs(outputs))
        return conclude_unchecked(state);
    result->verdict = VERDICT_FAIL;
    describe_mismatch(result, &state->message);
    if (state->on_failure.show)
        state->on_failure.show(state->on_failure.listener, result);
    return ((found.count || search_causes(scratch, outputs, NULL, &found)) &&
            describe_found(scope, scratch, &found, &state->message, result)) ||
           (error_is_limit(scope) && abandon_diagnosis(state));
}

static bool conclude_valid(CaseState *state) {
    CaseResult *result = state->findings.result;
    result->verdict = VERDICT_VALID;
    if (!enforce_catches(state))
        return false;
    if (result->verdict != VERDICT_VALID)
        return true;
    text_add(&state->message,
             "%zu conv node%s the specification; there are no expected outputs, so "
             "no values were compared.",
             result->conv_count, result->conv_count == 1 ? " obeys" : "s obey");
    describe_untested(&state->survey, &state->message);
    if (state->survey.foreign_conv != ABSENT) {
        const Node *node = &state->test_case->graph->nodes[state->survey.foreign_conv];
        text_add(&state->message, " %s is a %s, which is not checked.", node->name, node->op);
    }
    return true;
}

static bool has_known_conv(const Graph *graph, const Survey *survey) {
    for (size_t i = 0; i < survey->violation_count; i++)
        if (has_flag(operator_find(&graph->nodes[survey->violations[i].node]), OP_CONV))
            return true;
    return survey->site_count > 0;
}

static bool conclude_without_convs(CaseState *state) {
    const Graph *graph = state->test_case->graph;
    int foreign = state->survey.foreign_conv;
    state->findings.result->verdict = foreign == ABSENT ? VERDICT_SKIPPED : VERDICT_UNCHECKED;
    if (foreign == ABSENT) {
        text_add(&state->message, "The model has no convolution; check --all takes it anyway.");
        return true;
    }
    const Node *node = &graph->nodes[foreign];
    text_add(&state->message, "%s: %s: %s%s%s is a kind of convolution that is not supported.",
             graph->file, node->name, node->domain, *node->domain ? "." : "", node->op);
    return true;
}

static bool conclude_invalid(CaseState *state) {
    size_t count = state->survey.violation_count;
    state->findings.result->verdict = VERDICT_INVALID;
    text_add(&state->message, "%s", scope_error(state->findings.scope)->message);
    if (count > 1)
        text_add(&state->message, " (and %zu more invalid node%s)", count - 1,
                 plural((int64_t)count - 1));
    return true;
}

static bool judge(CaseState *state) {
    const Case *test_case = state->test_case;
    const Graph *graph = test_case->graph;
    const JudgeOptions *options = state->findings.options;
    Scope *scope = state->findings.scope;
    Survey *survey = &state->survey;
    if (!graph_survey(state->findings.scratch, graph, &test_case->inputs, survey))
        return false;
    if (test_case->trace && !survey->violation_count &&
        !trace_supply_draws(state->findings.scratch, options, &state->test_case, survey))
        return false;
    test_case = state->test_case;
    if (!has_known_conv(graph, survey) &&
        (!options->all || (survey->foreign_conv != ABSENT && !test_case->stored.count)))
        return conclude_without_convs(state);
    state->findings.result->conv_count = survey->site_count;
    if (!inspect_survey(&state->findings, survey) ||
        (options->pictures && !summarise_convs(scope, graph, survey, state->findings.result)))
        return false;
    bool compares = test_case->stored.count || test_case->trace;
    if (compares && !survey->violation_count &&
        (!survey_require_affordable(scope, graph, survey) ||
         (test_case->trace &&
          !trace_locate(state->findings.scratch, test_case, survey, options, &state->located))))
        return false;
    if (!evaluate(state) || !survey_require_valid(scope, graph, survey))
        return error_verdict(scope) == VERDICT_INVALID && conclude_invalid(state);
    return compares ? judge_stored(state) : conclude_valid(state);
}

bool judge_case(Scope *scope, const Case *test_case, const JudgeOptions *options,
                CaseResult *result) {
    return judge_case_showing(scope, test_case, options, (FailureListener){0}, result);
}

bool judge_case_showing(Scope *scope, const Case *test_case, const JudgeOptions *options,
                        FailureListener on_failure, CaseResult *result) {
    Scope scratch = scope_open(scope->context);
    *result = (CaseResult){.path = text_copy(scope, test_case->path),
                           .name = text_copy(scope, test_case->name)};
    CaseState state = {.test_case = test_case,
                       .findings = {scope, &scratch, test_case->graph, options, .result = result},
                       .message = {.scope = scope},
                       .recorded = scope_open(scope->context),
                       .on_failure = on_failure};
    bool ok = result->path && result->name && judge(&state) &&
              (result->message = text_finish(&state.message));
    scope_close(&state.recorded);
    scope_close(&scratch);
    return ok;
}
