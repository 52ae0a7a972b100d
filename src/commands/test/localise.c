#include "commands/test/localise.h"

#include "commands/test/part.h"
#include "graph/evaluate.h"
#include "judge/output_result.h"
#include "judge/runtime_wording.h"
#include "suite/evidence.h"

#include <math.h>

// The inner tensors may take this share of the memory limit; beyond it, only some are asked for.
static const double EXPOSED_SHARE = 0.25;

// A larger reproducer is not printed.
enum { MOST_NODES_SHOWN = 12 };

typedef struct {
    Scope *scope;
    Tester *tester;
    const Case *test_case;
    Whole whole;
    size_t first, end; // the smallest range of nodes that is known to fail by itself
    bool vanishes;     // the fault, when the inner tensors are asked for
    int output;        // and a value of it that is wrong, or ABSENT
} Localiser;

// Leaves `answer` without outputs if the runtime gives none.
static bool ask(Scope *scope, Localiser *job, size_t first, const Indices *outputs, Part *part,
                Answer *answer) {
    bool usable = false;
    *answer = (Answer){0};
    if (!part_cut(scope, &job->whole, first, outputs, part, &usable) ||
        (usable && !adapter_run(scope, job->tester->adapter, &part->test_case, NULL, answer)))
        return false;
    if (answer->kind != ANSWER_OUTPUTS)
        answer->outputs.count = 0;
    part->test_case.stored = answer->outputs;
    return true;
}

static bool judge_part(Scope *scope, const Localiser *job, const Part *part, bool search,
                       CaseResult *result) {
    JudgeOptions options = job->tester->judge;
    options.all = options.no_coverage = true;
    options.blind_spots = false;
    options.pictures &= search;
    options.search_seconds = search ? options.search_seconds : 0;
    *result = (CaseResult){0};
    return !part->test_case.stored.count ||
           (judge_case(scope, &part->test_case, &options, result) &&
            result_name_runtime(scope, result));
}

// Makes the range the job's if the runtime gets it wrong. `only` is an output, or ABSENT for all.
static bool try_range(Localiser *job, size_t first, size_t end, int only, bool *fails) {
    Scope scratch = scope_open(job->scope->context);
    Indices outputs = only == ABSENT ? (Indices){0} : (Indices){1, &only};
    Part part;
    Answer answer;
    CaseResult result = {0};
    bool ok =
        scope_progress(&scratch, "bisecting the model",
                       job->whole.graph->node_count - (end - first),
                       job->whole.graph->node_count) &&
        (outputs.count || range_outputs(&scratch, &job->whole, first, end, false, &outputs)) &&
        ask(&scratch, job, first, &outputs, &part, &answer) &&
        judge_part(&scratch, job, &part, false, &result);
    const OutputResult *wrong =
        ok && result.verdict == VERDICT_FAIL ? differing_output(&result) : NULL;
    if (wrong) {
        job->first = first;
        job->end = end;
        job->output = outputs.items[wrong - result.outputs];
    }
    *fails = wrong != NULL;
    scope_close(&scratch);
    return ok;
}

// The shortest beginning that fails, and then the shortest end of that.
static bool bisect(Localiser *job) {
    bool ok = true, fails = false;
    for (size_t passes = job->first; ok && job->end - passes > 1;) {
        size_t middle = (passes + job->end) / 2;
        ok = try_range(job, job->first, middle, ABSENT, &fails);
        passes = fails ? passes : middle;
    }
    for (size_t passes = job->end; ok && passes - job->first > 1;) {
        size_t middle = (job->first + passes) / 2;
        ok = try_range(job, middle, job->end, ABSENT, &fails);
        passes = fails ? passes : middle;
    }
    return ok;
}

static void thin_out(const Localiser *job, Indices *values) {
    const Whole *whole = &job->whole;
    double bytes = 0;
    for (size_t i = 0; i < values->count; i++) {
        const Tensor *tensor = &whole->survey.tensors[values->items[i]];
        bytes += fmax((double)shape_count(&tensor->shape), 0) * (double)dtype_size(tensor->type);
    }
    size_t step = 1 + (size_t)(bytes / (EXPOSED_SHARE * (double)job->scope->context->max_memory)),
           kept = 0;
    for (size_t i = 0; i < values->count; i++)
        if (i % step == 0 || whole->schedule.values[values->items[i]].kept)
            values->items[kept++] = values->items[i];
    values->count = kept;
}

// Runs the model with its inner tensors as outputs, and judges those as a trace.
static bool trace_runtime(Scope *scratch, Localiser *job, CaseResult *result) {
    const Graph *graph = job->whole.graph;
    Indices values = {0};
    Part part;
    Answer answer;
    Trace trace = {.origin = "the runtime"};
    Case traced = {job->test_case->path, job->test_case->name, graph, job->test_case->inputs,
                   .trace = &trace};
    JudgeOptions options = job->tester->judge;
    options.no_coverage = true;
    *result = (CaseResult){0};
    if (!range_outputs(scratch, &job->whole, 0, graph->node_count, true, &values))
        return false;
    thin_out(job, &values);
    bool ok = ask(scratch, job, 0, &values, &part, &answer) &&
              (trace.items = scope_alloc(scratch, values.count, sizeof *trace.items));
    for (size_t i = 0; ok && i < answer.outputs.count; i++) {
        const Tensor *tensor = &answer.outputs.items[i].tensor;
        trace.items[trace.count++] =
            (TraceItem){graph->values[values.items[i]].name, *tensor, .value = values.items[i]};
        for (size_t j = 0; ok && j < graph->output_count; j++)
            if (graph->outputs[j] == values.items[i] &&
                !bindings_find(&traced.stored, values.items[i]))
                ok = bindings_add(scratch, &traced.stored, values.items[i], tensor);
    }
    trace.placed = true;
    return ok && (!trace.count || (judge_case(job->scope, &traced, &options, result) &&
                                   result_name_runtime(job->scope, result)));
}

static bool name_nodes(const Localiser *job, const Part *part, Divergence *divergence) {
    divergence->nodes = (Strings){0};
    for (size_t i = 0; i < part->excerpt.nodes.count; i++) {
        const Node *node = &job->whole.graph->nodes[part->excerpt.nodes.items[i]];
        if ((node->outputs[0] == ABSENT ||
             job->whole.schedule.values[node->outputs[0]].from_data) &&
            !strings_add_copy(job->scope, &divergence->nodes, node->name))
            return false;
    }
    return true;
}

// For a divergence whose stretch the runtime gets right by itself.
static bool widen_divergence(const Localiser *job, const Part *part, CaseResult *result) {
    Divergence *divergence = result->trace.divergences;
    if (!name_nodes(job, part, divergence))
        return false;
    Snippet said = snippet_format(
        "It goes wrong only together with %s, so the runtime probably fuses them wrongly.",
        *divergence->nodes.items);
    const char *before = divergence->message;
    return (divergence->message =
                text_format(job->scope, "%s%s%s", before, *before ? " " : "", said.text)) &&
           (result->message = text_format(job->scope, "%s %s", result->message, said.text));
}

// The part's nodes are the one divergence.
static bool adopt_part(Localiser *job, const Part *part, const CaseResult *judged,
                       CaseResult *result) {
    Scope *scope = job->scope;
    const OutputResult *wrong = differing_output(judged);
    Divergence *divergence = scope_alloc(scope, 1, sizeof *divergence);
    if (!divergence)
        return false;
    *divergence = (Divergence){.tensor = wrong->name,
                               .error = NAN,
                               .output = *wrong,
                               .explanation_count = judged->explanation_count};
    divergence->message = job->vanishes
                              ? "The fault vanishes when the tensors between these nodes are asked "
                                "for, so the runtime probably fuses them wrongly."
                              : "The runtime gets these nodes wrong by themselves.";
    if (!name_nodes(job, part, divergence))
        return false;
    const Graph *graph = &part->excerpt.graph;
    // A part that reads only constants names no node.
    const char *node = divergence->nodes.count ? *divergence->nodes.items : graph->nodes->name;
    for (size_t i = 0; i < graph->node_count; i++)
        node = has_flag(operator_find(&graph->nodes[i]), OP_CONV) ? graph->nodes[i].name : node;
    result->trace = (TraceResult){"Found by running parts of the model.", .divergence_count = 1,
                                  .divergences = divergence};
    result->explanations = judged->explanations;
    result->explanation_count = judged->explanation_count;
    return (divergence->node = text_copy(scope, node)) &&
           (result->message =
                text_format(scope, "The runtime goes wrong at %s. %s", node, divergence->message));
}

// Runs the failing range once more, to describe it and keep it.
static bool conclude(Scope *scratch, Localiser *job, const Keep *keep, bool widens,
                     Observation *seen) {
    Scope *scope = job->scope;
    bool located = seen->result.trace.divergence_count > 0, fails = false;
    Indices outputs = {0};
    Part part;
    Answer answer;
    Observation shown = {.answer = ANSWER_OUTPUTS};
    if (!try_range(job, job->first, job->end, job->output, &fails) ||
        !(fails ? indices_add(scratch, &outputs, job->output)
                : range_outputs(scratch, &job->whole, job->first, job->end, false, &outputs)) ||
        !ask(scratch, job, job->first, &outputs, &part, &answer) ||
        !judge_part(scope, job, &part, !located, &shown.result))
        return false;
    if (shown.result.verdict != VERDICT_FAIL)
        return true;
    if (located ? widens && !widen_divergence(job, &part, &seen->result)
                : !adopt_part(job, &part, &shown.result, &seen->result))
        return false;
    Case *right = &part.test_case;
    shown.outputs = answer.outputs;
    right->stored = (Bindings){0};
    return case_store_outputs(scratch, right) &&
           (right->graph->node_count > MOST_NODES_SHOWN ||
            (seen->model = model_text(scope, right, 1))) &&
           (!keep->folder || (seen->kept = keep_part(scope, keep, right, &shown)));
}

static bool localise(Scope *scratch, Localiser *job, const Keep *keep, Observation *seen) {
    const Graph *graph = job->test_case->graph;
    CaseResult traced, *result = &seen->result;
    Scope exposed = scope_open(scratch->context);
    bool fails = false;
    bool ok = whole_prepare(scratch, job->test_case, &job->whole) &&
              trace_runtime(&exposed, job, &traced);
    scope_close(&exposed);
    size_t first = 0, end = graph->node_count;
    job->vanishes = ok && traced.verdict == VERDICT_PASS && traced.trace.summary;
    if (ok && traced.trace.divergence_count) {
        const Strings *nodes = &traced.trace.divergences->nodes;
        *result = traced;
        first = (size_t)graph_node_called(graph, nodes->items[0]);
        end = (size_t)graph_node_called(graph, nodes->items[nodes->count - 1]) + 1;
        ok = try_range(job, first, end, ABSENT, &fails);
    }
    if (ok && !fails)
        ok = try_range(job, 0, end, ABSENT, &fails) && (!fails || bisect(job));
    bool widens = job->first < first && job->end == end;
    return ok && (!fails || conclude(scratch, job, keep, widens, seen));
}

bool run_and_localise(Scope *scope, Tester *tester, const Keep *keep, const Case *test_case,
                      const char *model_file, Observation *seen) {
    const Graph *graph = test_case->graph;
    if (graph->node_count < 2 || graph->branch_count)
        return tester_run_case(scope, tester, test_case, model_file, seen);
    Tester quick = *tester;
    quick.judge.search_seconds = 0;
    if (!tester_run_case(scope, &quick, test_case, model_file, seen))
        return false;
    if (!has_wrong_values(seen))
        return true;
    Scope scratch = scope_open(scope->context);
    Localiser job = {scope, tester, test_case, .output = ABSENT};
    bool ok = localise(&scratch, &job, keep, seen);
    scope_close(&scratch);
    // The verdict stands, whatever becomes of the search.
    Observation again;
    if (ok && seen->result.trace.divergence_count)
        return true;
    if ((!ok && tester_must_stop(scope, tester)) ||
        !tester_run_case(scope, tester, test_case, model_file, &again))
        return !tester_must_stop(scope, tester);
    *seen = has_wrong_values(&again) ? again : *seen;
    return true;
}
