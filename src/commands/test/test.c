#include "commands/test/test.h"

#include "base/file.h"
#include "commands/test/localise.h"
#include "graph/evaluate.h"
#include "suite/summary.h"

typedef struct {
    Scope *scope;
    const TestTask *task;
    Tester tester;
    TestedCases cases;
    const Source *source; // in hand; NULL for the suite
} TestJob;

static const char WHOLE_MODEL[] = "whole model";

// The suite stands on corners on purpose, so they are worth a warning only where they matter.
static void soften_warnings(CaseResult *result) {
    for (size_t i = 0; result->verdict == VERDICT_PASS && i < result->finding_count; i++)
        result->findings[i].level = LEVEL_NOTE;
}

// `done` is false if the case ended in the error that the scope holds. `recipe` may be NULL.
static bool record(TestJob *run, const char *name, const Recipe *recipe, bool done,
                   Observation *seen) {
    Scope *scope = run->scope;
    if (!done) {
        *seen = (Observation){.answer = ANSWER_OUTPUTS};
        if (tester_must_stop(scope, &run->tester) || !result_from_error(scope, &seen->result))
            return false;
    }
    if (!run->source)
        soften_warnings(&seen->result);
    seen->result.path = run->source ? run->source->path : "suite";
    seen->result.file = run->source ? run->source->file : NULL;
    seen->result.name = text_copy(scope, name);
    Tested *tested = seen->result.name ? APPEND(scope, run->cases.items, run->cases.count) : NULL;
    if (!tested)
        return false;
    *tested = recipe ? tested_recipe(recipe, seen) : (Tested){.seen = *seen};
    const ResultSink *sink = &run->task->sink;
    return !sink->accept || sink->accept(sink->listener, &tested->seen.result, false);
}

static bool record_error(TestJob *run, const char *name) {
    Observation seen;
    return record(run, name, NULL, false, &seen);
}

// A search takes far longer than a verdict, and a bug may fail every case. Where a family is
// not about causes, it is kept for the first small failures, and those that grouping cannot place.
static bool test_suite(TestJob *run) {
    enum { SEARCHES_IN_A_FAMILY = 12, SMALL_CASE = 1000 };
    Suite suite;
    bool ok = suite_generate(run->scope, &run->task->suite, &suite);
    for (size_t i = 0, failures = 0; ok && i < suite.count; i++) {
        const SuiteCase *made = &suite.cases[i];
        failures = i && made->family == made[-1].family ? failures : 0;
        bool search = made->searched ||
                      (failures < SEARCHES_IN_A_FAMILY && recipe_size(&made->recipe) < SMALL_CASE);
        Observation seen;
        bool done = scope_progress(run->scope, "testing", i, suite.count) &&
                    tester_run_recipe(run->scope, &run->tester, &made->recipe,
                                      (RecipeRun){run->tester.seed, .search = search}, &seen);
        failures += done && search && has_wrong_values(&seen);
        ok = record(run, made->name, &made->recipe, done, &seen);
    }
    return ok;
}

// A probe's result speaks of the node that it stands for.
static void name_probed_node(CaseResult *result, const char *node) {
    for (size_t i = 0; i < result->explanation_count; i++)
        for (size_t j = 0; j < result->explanations[i].nodes.count; j++)
            result->explanations[i].nodes.items[j] = node;
    for (size_t i = 0; i < result->finding_count; i++)
        result->findings[i].node = node;
}

static bool was_probed(const TestJob *run, size_t from, const Recipe *recipe) {
    for (size_t i = from; i < run->cases.count; i++)
        if (run->cases.items[i].has_recipe &&
            recipe_hash(&run->cases.items[i].recipe) == recipe_hash(recipe))
            return true;
    return false;
}

// `from` is where the model's cases begin.
static bool probe_conv(TestJob *run, const Graph *graph, const ConvSite *site, size_t from) {
    const char *node = text_copy(run->scope, graph->nodes[site->node].name);
    Recipe recipe;
    Observation seen;
    if (!node)
        return false;
    if (!recipe_of_site(graph, site, &recipe)) {
        error_set(run->scope, ERROR_UNSUPPORTED,
                  "%s: %s cannot be probed, as its sizes are unknown: X is %s and W is %s",
                  graph->file, node, shape_text(&site->problem.x.shape).text,
                  shape_text(&site->problem.w.shape).text);
        return record_error(run, node);
    }
    if (was_probed(run, from, &recipe))
        return true;
    bool done = scope_progress(run->scope, "probing", (size_t)site->node, graph->node_count) &&
                tester_run_recipe(run->scope, &run->tester, &recipe,
                                  (RecipeRun){run->tester.seed, .search = true}, &seen);
    if (done)
        name_probed_node(&seen.result, node);
    return record(run, node, &recipe, done, &seen);
}

// An adapter gets the graph's inputs and no others, so data for an initializer is left out.
static bool complete_inputs(Scope *scope, uint64_t seed, Case *test_case, bool *had_data) {
    const Graph *graph = test_case->graph;
    Bindings inputs = {0};
    *had_data = false;
    for (size_t i = 0; i < graph->input_count; i++) {
        const Tensor *given = bindings_find(&test_case->inputs, graph->inputs[i]);
        *had_data |= given && given->data;
        if (given && !bindings_add(scope, &inputs, graph->inputs[i], given))
            return false;
    }
    test_case->inputs = inputs;
    return graph_random_inputs(scope, graph, seed, &test_case->inputs);
}

// No runtime can be faulted over an invalid model, or one without a conv: `check`'s verdict stands.
static bool judge_nodes(TestJob *run, const Case *test_case, const char *name) {
    Observation seen = {.answer = ANSWER_OUTPUTS};
    bool done = judge_case(run->scope, test_case, &run->tester.judge, &seen.result);
    return record(run, name, NULL, done, &seen);
}

static Keep keep_of(const TestJob *run) {
    const char *runtime = adapter_runtime(run->tester.adapter);
    return (Keep){run->task->keep, run->task->script, &run->task->adapter,
                  *runtime ? runtime : NULL};
}

static bool require_tensor_outputs(Scope *scope, const Graph *graph, const Survey *survey) {
    for (size_t i = 0; i < graph->output_count; i++)
        if (survey->tensors[graph->outputs[i]].type == DTYPE_SEQUENCE)
            return fail(scope, ERROR_UNSUPPORTED,
                        "%s: the output %s is a sequence, and an adapter gives only tensors",
                        graph->file, graph->values[graph->outputs[i]].name);
    return true;
}

// `model_file` is as for adapter_run.
static bool test_loaded(Scope *scratch, TestJob *run, Case test_case, const char *model_file,
                        const char *name, size_t from) {
    Survey survey;
    bool had_data;
    test_case.stored = (Bindings){0};
    test_case.catch_count = 0;
    if (!graph_survey(scratch, test_case.graph, &test_case.inputs, &survey))
        return record_error(run, name);
    if (survey.violation_count || !survey.site_count)
        return judge_nodes(run, &test_case, name);
    const Graph *graph = test_case.graph;
    if (!complete_inputs(scratch, run->tester.seed, &test_case, &had_data) ||
        !graph_survey(scratch, graph, &test_case.inputs, &survey) ||
        !survey_require_valid(scratch, graph, &survey) ||
        !survey_require_affordable(scratch, graph, &survey))
        return record_error(run, name);
    // A lone conv with its own data is a probe already.
    Recipe recipe;
    bool lone = graph->node_count == 1 && recipe_of_site(graph, survey.sites, &recipe);
    for (size_t i = 0; !(lone && had_data) && i < survey.site_count; i++)
        if (!probe_conv(run, graph, &survey.sites[i], from))
            return false;
    Observation seen;
    Keep keep = keep_of(run);
    bool done = require_tensor_outputs(scratch, graph, &survey) &&
                run_and_localise(run->scope, &run->tester, &keep, &test_case, model_file, &seen);
    return record(run, name, lone ? &recipe : NULL, done, &seen);
}

static bool test_case(Scope *scratch, TestJob *run, const OpenSource *open, size_t index,
                      size_t from) {
    const char *name = *open->names.items[index] ? open->names.items[index] : WHOLE_MODEL;
    Case loaded;
    if (!source_load_case(scratch, open, index, &loaded) ||
        (!open->graph && !case_embed_weights(scratch, &loaded)))
        return record_error(run, name);
    return test_loaded(scratch, run, loaded, open->graph ? run->source->file : NULL, name, from);
}

static bool test_given(TestJob *run) {
    const Case *given = run->task->given;
    Source source = {.path = given->path};
    run->source = &source;
    bool ok = test_loaded(run->scope, run, *given, given->graph->file, WHOLE_MODEL, 0);
    run->source = NULL;
    return ok;
}

static bool test_source(Scope *scope, TestJob *run) {
    DataOptions options = {.shapes = run->task->shapes, .inputs_only = true};
    OpenSource open;
    if (!source_open(scope, run->source, &options, &open))
        return record_error(run, "");
    bool ok = true;
    for (size_t i = 0, from = run->cases.count; ok && i < open.names.count; i++) {
        Scope scratch = scope_open(scope->context);
        ok = test_case(&scratch, run, &open, i, from);
        scope_close(&scratch);
    }
    return ok;
}

static bool test_paths(TestJob *run) {
    Sources sources = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < run->task->paths.count; i++)
        ok = sources_find(run->scope, run->task->paths.items[i], NULL, &sources);
    for (size_t i = 0; ok && i < sources.count; i++) {
        Scope scratch = scope_open(run->scope->context);
        run->source = &sources.items[i];
        ok = !shard_holds(run->task->suite.shard, run->source->path, "") ||
             test_source(&scratch, run);
        scope_close(&scratch);
    }
    return ok;
}

bool task_test(Scope *scope, const TestTask *task, RunResult *result) {
    Scope adapter_life = scope_open(scope->context);
    TestJob run = {scope, task,
                   .tester = {.scope = scope,
                              .timeout = task->adapter.timeout,
                              .judge = task->judge,
                              .seed = task->suite.seed}};
    Groups groups;
    *result = (RunResult){.runtime = task->adapter.name};
    bool ok = (!task->keep || folder_prepare(scope, task->keep, true)) &&
              (run.tester.adapter = adapter_start(&adapter_life, &task->adapter)) &&
              (task->paths.count ? test_paths(&run)
               : task->given     ? test_given(&run)
                                 : test_suite(&run)) &&
              group_failures(scope, &run.tester, &run.cases, &groups);
    if (ok && *adapter_runtime(run.tester.adapter))
        ok = (result->runtime_version = text_copy(scope, adapter_runtime(run.tester.adapter)));
    scope_close(&adapter_life);
    result->cases = ok ? scope_alloc(scope, run.cases.count, sizeof *result->cases) : NULL;
    for (; result->cases && result->case_count < run.cases.count; result->case_count++)
        result->cases[result->case_count] = run.cases.items[result->case_count].seen.result;
    Keep keep = {task->keep, task->script, &task->adapter, result->runtime_version};
    return result->cases && summarise_groups(scope, &groups, &run.cases, &keep, result) &&
           summarise_features(scope, &run.cases, result);
}
