#include "commands/diff/diff.h"

#include "base/file.h"
#include "commands/case_choice.h"
#include "commands/diff/ends.h"
#include "commands/diff/forks.h"
#include "commands/diff/order.h"
#include "commands/diff/probe.h"
#include "diagnose/trace/locate.h"
#include "diagnose/trace/model_trace.h"
#include "formats/onnx/onnx.h"
#include "graph/evaluate.h"

// Where more of the tensors than this are constant, seeded inputs leave much of a model idle.
static const double IDLE_SHARE = 0.05;

// Large probes are this many times normal ones. That takes most values past a Relu6's limit, and
// leaves float16 room for a gain of 100.
static const double LARGE_PROBE = 128;

// Each costs two more comparisons. This allows for all the ways through three Ifs in a row.
enum { MOST_FORKS = 7 };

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

static bool add_to_summary(Scope *scope, const char *sentence, CaseResult *result) {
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

static bool diff_once(Scope *scope, const Case *first, const Graph *second, uint64_t seed,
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
         judge_case(scope, &judged, &any_model, result) &&
         (!exchanged || note_exchange(scope, first->graph, result)) &&
         (!judged.seeded || note_seeded(scope, result));
    if (ok && !exchanged)
        fork_exchange_sides(&result->trace.fork);
    scope_close(&scratch);
    return ok;
}

static bool shows_change(const CaseResult *result) {
    for (size_t i = 0; i < result->trace.divergence_count; i++)
        if (!result->trace.divergences[i].of_range)
            return true;
    return false;
}

static bool replace_result(Scope *scope, const CaseResult *probed, const char *inputs,
                           CaseResult *result) {
    Snippet said = snippet_format("The first inputs hid that; it shows on %s.", inputs);
    *result = *probed;
    return (result->message = text_format(scope, "%s %s", probed->message, said.text)) &&
           (result->trace.summary = text_format(
                scope, "%s %s", said.text, probed->trace.summary ? probed->trace.summary : ""));
}

// Replaces the result if seeded values of that size part the models. A model may refuse them.
static bool diff_on_probe(Scope *scope, const Case *first, const Graph *second, uint64_t seed,
                          double size, const JudgeOptions *options, CaseResult *result) {
    Scope scratch = scope_open(scope->context);
    Case probe = *first, unused = {.graph = second};
    CaseResult probed = {0};
    bool seeded = false;
    bool ok = share_inputs(&scratch, seed, &probe, &unused, &seeded);
    Bindings inputs = probe.inputs;
    ok = ok && probe_inputs(&scratch, &inputs, seed, size, &probe.inputs) &&
         diff_once(scope, &probe, second, seed, options, &probed);
    scope_close(&scratch);
    if (!ok || !shows_change(&probed))
        return ok || !error_is_cancellation(scope);
    return replace_result(scope, &probed,
                          size == SUITED_SIZE ? "seeded ones"
                                              : snippet_format("normal values times %g", size).text,
                          result);
}

static bool shows_no_fault(const CaseResult *result) {
    return result->verdict == VERDICT_PASS || result->verdict == VERDICT_UNCHECKED;
}

// Only values can tell a change from another way to write the same. A quantized model is made for
// small ones alone. A branch that is `forced` may be meant for large ones.
static bool diff_and_probe(Scope *scope, const Case *first, const Graph *second, uint64_t seed,
                           const JudgeOptions *options, bool forced, CaseResult *result) {
    if (!diff_once(scope, first, second, seed, options, result))
        return false;
    if (!shows_no_fault(result))
        return true;
    int rewrites = result->trace.rewrites;
    bool given = false, quantized = is_quantized(first->graph) != is_quantized(second);
    for (size_t i = 0; i < first->inputs.count; i++)
        given |= first->inputs.items[i].tensor.data != NULL;
    bool doubted =
        (given && rewrites & REWRITE_OPERATORS) || (rewrites && has_plain_input(&first->inputs));
    bool limited = !quantized && (rewrites & REWRITE_LIMITS || (forced && rewrites));
    return (!doubted || diff_on_probe(scope, first, second, seed, quantized ? SUITED_SIZE : 1,
                                      options, result)) &&
           (!shows_no_fault(result) || !limited ||
            diff_on_probe(scope, first, second, seed, LARGE_PROBE, options, result));
}

typedef struct {
    uint64_t seed;
    const JudgeOptions *options;
    int forks_left;
} Comparer;

// Replaces a result that a rewritten branch leaves open, if the models pass with that If forced
// either way. A difference there proves nothing: the branch may be right for what really takes it.
static bool diff_each_way(Scope *scope, const Case *first, const Graph *second, bool forced,
                          Comparer *comparer, CaseResult *result) {
    if (!diff_and_probe(scope, first, second, comparer->seed, comparer->options, forced, result))
        return false;
    Fork fork = result->trace.fork;
    if (result->verdict != VERDICT_UNCHECKED || !fork.found || comparer->forks_left-- <= 0)
        return true;
    CaseResult way = {.verdict = VERDICT_PASS};
    bool ok = true;
    for (int other = 1; ok && other >= 0 && way.verdict == VERDICT_PASS; other--) {
        Scope scratch = scope_open(scope->context);
        Case fixed = *first;
        const Graph *theirs =
            graph_with_decision(&scratch, second, fork.conditions[1], fork.held[1] != other);
        fixed.graph =
            graph_with_decision(&scratch, first->graph, fork.conditions[0], fork.held[0] != other);
        way = (CaseResult){0};
        ok = theirs && fixed.graph &&
             diff_each_way(scope, &fixed, theirs, forced || other, comparer, &way);
        scope_close(&scratch);
    }
    if (ok && way.verdict == VERDICT_PASS)
        *result = way;
    return ok || !error_is_cancellation(scope);
}

static bool has_open_input(const Graph *graph) {
    for (size_t i = 0; i < graph->input_count; i++)
        if (!shape_known(&graph->values[graph->inputs[i]].declared.shape))
            return true;
    return false;
}

// An export may have taken a size for a constant. The first model may refuse the other size.
static bool diff_resized(Scope *scope, const Case *first, const Graph *second, uint64_t seed,
                         const JudgeOptions *options, CaseResult *result) {
    Scope scratch = scope_open(scope->context);
    Case probe = *first, unused = {.graph = second};
    CaseResult probed = {0};
    Resized resized;
    bool seeded = false;
    bool ok = share_inputs(&scratch, seed, &probe, &unused, &seeded) &&
              resize_open_axes(&scratch, &probe, second, &resized);
    probe.inputs = ok ? resized.inputs : (Bindings){0};
    bool ran = ok && *resized.said.text && diff_once(scope, &probe, second, seed, options, &probed);
    scope_close(&scratch);
    if (!ok || (!ran && *resized.said.text && error_is_cancellation(scope)))
        return false;
    if (ran && (shows_change(&probed) || probed.verdict == VERDICT_INVALID))
        return replace_result(scope, &probed, resized.said.text, result);
    if (*resized.said.text &&
        !add_to_summary(scope,
                        snippet_format(ran && probed.verdict == VERDICT_PASS
                                           ? "They also agree on %s."
                                           : "They could not be compared on %s.",
                                       resized.said.text)
                            .text,
                        result))
        return false;
    return !resized.fixed ||
           add_to_summary(scope,
                          snippet_format("The second model takes %.300s only as %s.",
                                         resized.fixed->name,
                                         shape_text(&resized.fixed->declared.shape).text)
                              .text,
                          result);
}

bool diff_models(Scope *scope, const Case *first, const Graph *second, uint64_t seed,
                 const JudgeOptions *options, CaseResult *result) {
    Scope scratch = scope_open(scope->context);
    Case shared = *first;
    Comparer comparer = {seed, options, MOST_FORKS};
    bool ok =
        share_defaults(&scratch, &shared, &second) &&
        diff_each_way(scope, &shared, second, false, &comparer, result) &&
        (comparer.forks_left == MOST_FORKS || result->verdict != VERDICT_PASS ||
         add_to_summary(scope, "Each If with a rewritten branch was forced both ways.", result)) &&
        (!shows_no_fault(result) || !has_open_input(shared.graph) ||
         diff_resized(scope, &shared, second, seed, options, result));
    scope_close(&scratch);
    return ok;
}

static bool diff_files(Scope *scope, const DiffTask *task, CaseResult *result) {
    Scope scratch = scope_open(scope->context);
    DataOptions data = task->data;
    Case first;
    Graph second;
    MappedFiles files = {0};
    data.inputs_only = true;
    data.no_guesses = !task->case_name;
    bool ok =
        (task->random ? case_choose_without_folder : case_choose)(&scratch, task->first,
                                                                  task->case_name, &data, &first) &&
        onnx_read_model(&scratch, task->second, &second) &&
        diff_models(scope, &first, &second, task->seed, &task->judge, result) &&
        (!*first.name ||
         add_to_summary(scope, snippet_format("The inputs are those of %.300s.", first.name).text,
                        result));
    ok &= files_list_mapped(&scratch, &files) && files_unchanged(&scratch, &files);
    scope_close(&scratch);
    return ok;
}

bool task_diff(Scope *scope, const DiffTask *task, RunResult *run) {
    CaseResult *result = scope_alloc(scope, 1, sizeof *result);
    if (!result)
        return false;
    if (!diff_files(scope, task, result) && !result_from_error(scope, result))
        return false;
    result->path = result->file = task->second;
    *run = (RunResult){.case_count = 1, .cases = result};
    return !task->sink.accept || task->sink.accept(task->sink.listener, result, false);
}
