#include "commands/diff/one_run.h"

#include "commands/diff/ends.h"
#include "commands/diff/forks.h"
#include "commands/diff/order.h"
#include "diagnose/trace/locate.h"
#include "diagnose/trace/model_trace.h"
#include "graph/evaluate.h"

#include <math.h>

// Where more of the tensors than this are constant, seeded inputs leave much of a model idle.
static const double IDLE_SHARE = 0.05;

static bool require_outputs(Scope *scope, const Graph *graph) {
    return graph->output_count ||
           fail(scope, ERROR_INPUT, "%s: has no outputs, so there is nothing to compare",
                graph->file);
}

static bool survey_first(Scope *scope, const Case *first, Survey *survey) {
    return graph_survey(scope, first->graph, &first->inputs, survey) &&
           survey_require_valid(scope, first->graph, survey) &&
           survey_require_affordable(scope, first->graph, survey);
}

// Inputs that break a rule of the first model show nothing.
static bool require_numbers(Scope *scope, const Bindings *outputs) {
    for (const Binding *output = outputs->items; output < outputs->items + outputs->count; output++)
        for (size_t i = 0; dtype_is_float(output->tensor.type) && i < tensor_count(&output->tensor);
             i++)
            if (isnan(tensor_at(&output->tensor, i)))
                return fail(scope, ERROR_INPUT, "the first model gives NaN for made-up inputs");
    return true;
}

static bool store_outputs(Scope *scope, const int *paired, Case *second) {
    const Graph *graph = second->trace->model;
    Bindings outputs = {0};
    bool ok = bindings_add_outputs(scope, &outputs, graph) &&
              model_trace_evaluate(scope, second->trace, &outputs);
    for (size_t i = 0; ok && i < graph->output_count; i++)
        ok = bindings_find(&second->stored, paired[i]) ||
             bindings_add(scope, &second->stored, paired[i],
                          bindings_find(&outputs, graph->outputs[i]));
    return ok;
}

bool add_to_summary(Scope *scope, const char *sentence, CaseResult *result) {
    return !result->trace.summary ||
           (result->trace.summary = text_format(scope, "%s %s", result->trace.summary, sentence));
}

static bool note_seeded(Scope *scope, CaseResult *result) {
    const TraceResult *trace = &result->trace;
    Snippet message = {"the inputs are seeded random values"};
    if ((double)trace->constant_count > IDLE_SHARE * (double)trace->tensor_count)
        snippet_add(&message, ", which exercise little: %zu of the %zu tensors are constant",
                    trace->constant_count, trace->tensor_count);
    else if (trace->narrower)
        snippet_add(&message, ", and real ones may have other ranges and lose more or less");
    else
        return add_to_summary(scope, "The inputs are seeded.", result);
    snippet_add(&message, "; give real ones with --input");
    return result_add_finding(scope, result, "seeded-inputs", LEVEL_NOTE, "", message.text);
}

static bool has_half_weights(const Graph *graph) {
    for (size_t i = 0; i < graph->value_count; i++)
        if (graph->values[i].initializer && is_half(graph->values[i].declared.type))
            return true;
    return false;
}

// Only the judged side's rounding can be told from a fault, so that is the narrower one.
static bool is_narrower(const Graph *graph, const Graph *than) {
    return !is_quantized(than) &&
           (is_quantized(graph) || (has_half_weights(graph) && !has_half_weights(than)));
}

static bool note_exchange(Scope *scope, const Graph *first, CaseResult *result) {
    result->trace.summary = text_format(
        scope, "The first model, %s, is the narrower, so it was held against the second. %s",
        first->file, result->trace.summary ? result->trace.summary : "");
    return result->trace.summary != NULL;
}

bool diff_once(Scope *scope, const Case *first, const Graph *second, uint64_t seed,
               const JudgeOptions *options, CaseResult *result) {
    Scope scratch = scope_open(scope->context);
    Case expected = *first, judged = {second->file, first->name, .graph = second};
    JudgeOptions any_model = *options;
    Survey survey;
    const int *paired = NULL;
    any_model.all = true;
    bool exchanged =
        is_narrower(first->graph, second) && first->graph->output_count == second->output_count;
    // Surveyed once before inputs are made up, which could take long, and once with their shapes.
    bool ok = require_outputs(scope, first->graph) && require_outputs(scope, second) &&
              survey_first(&scratch, &expected, &survey) &&
              share_inputs(&scratch, seed, &expected, &judged, &judged.seeded);
    judged.seeded |= first->seeded;
    if (exchanged) {
        Bindings inputs = judged.inputs;
        judged.graph = expected.graph;
        judged.inputs = expected.inputs;
        expected.graph = second;
        expected.inputs = inputs;
    }
    ok = ok && (judged.graph = graph_with_late_weights(&scratch, judged.graph)) &&
         (paired = pair_outputs(&scratch, expected.graph, judged.graph)) &&
         survey_first(&scratch, &expected, &survey) &&
         (judged.trace = trace_of_model(&scratch, expected.graph, &survey, &expected.inputs)) &&
         store_outputs(&scratch, paired, &judged) &&
         (!first->seeded || require_numbers(&scratch, &judged.stored)) &&
         judge_case(scope, &judged, &any_model, result) &&
         (!exchanged || note_exchange(scope, first->graph, result)) &&
         (!judged.seeded || note_seeded(scope, result));
    if (ok && !exchanged)
        fork_exchange_sides(&result->trace.fork);
    scope_close(&scratch);
    return ok;
}
