#include "api/result.h"

#include "api/arrays.h"
#include "report/capture.h"
#include "report/phrases.h"

#include <stdlib.h>
#include <string.h>

static const char *render(Scope *scope, ReportFormat *format, const RunResult *run,
                          const Settings *settings) {
    Capture *capture = capture_start(scope);
    return capture && format(scope, capture->stream, run, &settings->report)
               ? capture_finish(scope, capture)
               : NULL;
}

// `text` may be NULL.
static bool keep_text(convcheck_result *result, const char **field, const char *text) {
    return !text || (*field = text_copy(&result->scope, text)) != NULL;
}

static bool keep_cause(convcheck_result *result, const CaseResult *judged) {
    const Explanation *explanation = judged->explanations;
    const char *node = NULL, *module = NULL;
    if (judged->explanation_count) {
        result->cause = explanation->causes[0];
        node = explanation->nodes.count ? explanation->nodes.items[0] : NULL;
    }
    for (size_t i = 0; i < judged->trace.divergence_count; i++) {
        const Divergence *divergence = &judged->trace.divergences[i];
        if (divergence->explanation_count || !judged->explanation_count) {
            node = node ? node : divergence->node;
            module = divergence->module;
            break;
        }
    }
    return keep_text(result, &result->node, node) && keep_text(result, &result->module, module);
}

static bool keep_mismatch(convcheck_result *result, const OutputResult *output) {
    convcheck_mismatch *mismatch = &result->mismatch;
    *mismatch = (convcheck_mismatch){.count = output->count, output->mismatched, .rank = -1};
    if (output->has_worst) {
        mismatch->rank = output->shape.rank;
        memcpy(mismatch->index, output->worst.index, (size_t)mismatch->rank * sizeof(int64_t));
        mismatch->given = output->worst.stored;
        mismatch->reference = output->worst.reference;
        mismatch->allowed = output->worst.allowed;
    }
    return keep_text(result, &mismatch->output, output->name);
}

static bool keep_firsts(convcheck_result *result, const RunResult *run) {
    const CaseResult *explained = NULL, *diverged = NULL;
    const OutputResult *differing = NULL;
    for (size_t i = 0; i < run->case_count; i++) {
        const CaseResult *judged = &run->cases[i];
        explained = !explained && judged->explanation_count ? judged : explained;
        diverged = !diverged && judged->trace.divergence_count ? judged : diverged;
        for (size_t j = 0; !differing && j < judged->output_count; j++)
            differing = result_differs(&judged->outputs[j]) ? &judged->outputs[j] : NULL;
    }
    const CaseResult *first = explained ? explained : diverged;
    return (!first || keep_cause(result, first)) &&
           (!differing || keep_mismatch(result, differing));
}

bool result_keep_run(convcheck_result *result, const RunResult *run, const Settings *settings) {
    static const Verdict WORST_FIRST[] = {VERDICT_ERROR,     VERDICT_FAIL,  VERDICT_INVALID,
                                          VERDICT_UNCHECKED, VERDICT_VALID, VERDICT_PASS,
                                          VERDICT_SKIPPED};
    Scope *scope = &result->scope;
    size_t counts[VERDICT_COUNT], worst = 0;
    run_summary(run, counts);
    while (worst < COUNT_OF(WORST_FIRST) && !counts[WORST_FIRST[worst]])
        worst++;
    result->verdict = verdict_name(run->case_count ? WORST_FIRST[worst] : VERDICT_UNCHECKED);
    result->status = run_status(run, settings->report.strict);
    result->passed = result->status == STATUS_OK && counts[VERDICT_PASS] && !counts[VERDICT_VALID];
    bool all_errors = run->case_count && counts[VERDICT_ERROR] == run->case_count;
    return (!all_errors || keep_text(result, &result->error, run->cases->message)) &&
           keep_firsts(result, run) && (result->text = render(scope, report_text, run, settings)) &&
           (result->json = render(scope, report_json, run, settings)) &&
           (!settings->html || (result->html = render(scope, report_html, run, settings)));
}

bool result_keep_outputs(convcheck_result *result, const Graph *graph, const Bindings *outputs) {
    convcheck_array *items = scope_alloc(&result->scope, graph->output_count, sizeof *items);
    for (size_t i = 0; items && i < graph->output_count; i++) {
        Tensor tensor = *bindings_find(outputs, graph->outputs[i]);
        tensor.type = dtype_is_float(tensor.type) ? DTYPE_FLOAT64 : tensor.type;
        if (!array_export(&result->scope, graph->values[graph->outputs[i]].name, &tensor,
                          &items[i]))
            return false;
    }
    result->outputs = (convcheck_arrays){graph->output_count, .items = items};
    result->text = "";
    return items != NULL;
}

void result_keep_error(convcheck_result *result) {
    scope_close(&result->scope);
    *result =
        (convcheck_result){result->context, result->scope, .status = error_status(&result->scope)};
    result->text = result->error = result->context.error.message;
}

convcheck_status convcheck_result_status(const convcheck_result *result) {
    return result ? (convcheck_status)result->status : CONVCHECK_ERROR;
}

bool convcheck_result_passed(const convcheck_result *result) {
    return result && result->passed;
}

const char *convcheck_result_verdict(const convcheck_result *result) {
    return result ? result->verdict : NULL;
}

const char *convcheck_result_error(const convcheck_result *result) {
    return result ? result->error : convcheck_result_text(NULL);
}

const char *convcheck_result_text(const convcheck_result *result) {
    return result ? result->text : "out of memory";
}

const char *convcheck_result_json(const convcheck_result *result) {
    return result ? result->json : NULL;
}

const char *convcheck_result_html(const convcheck_result *result) {
    return result ? result->html : NULL;
}

const char *convcheck_result_cause(const convcheck_result *result) {
    return result ? result->cause : NULL;
}

const char *convcheck_result_node(const convcheck_result *result) {
    return result ? result->node : NULL;
}

const char *convcheck_result_module(const convcheck_result *result) {
    return result ? result->module : NULL;
}

const convcheck_mismatch *convcheck_result_mismatch(const convcheck_result *result) {
    return result && result->mismatch.output ? &result->mismatch : NULL;
}

const convcheck_arrays *convcheck_result_outputs(const convcheck_result *result) {
    return result && result->outputs.items ? &result->outputs : NULL;
}

const convcheck_tensor *convcheck_result_output(const convcheck_result *result) {
    return result && result->outputs.count ? &result->outputs.items->tensor : NULL;
}

void convcheck_result_free(convcheck_result *result) {
    if (result)
        scope_close(&result->scope);
    free(result);
}
