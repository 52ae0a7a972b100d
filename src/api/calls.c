// The public calls: each reads its request, and hands it to the code of a command.
#include "api/origins.h"
#include "api/request.h"
#include "api/result.h"
#include "api/runtime.h"
#include "base/file.h"
#include "base/pool.h"
#include "commands/check/omissions.h"
#include "commands/diff/diff.h"
#include "commands/run/run.h"
#include "commands/test/test.h"
#include "graph/evaluate.h"
#include "judge/findings.h"
#include "judge/runtime_wording.h"
#include "report/baseline.h"
#include "report/report_file.h"

#include <locale.h>
#include <stdlib.h>

_Static_assert(sizeof(convcheck_switch) == sizeof(atomic_bool) && ATOMIC_BOOL_LOCK_FREE == 2,
               "a switch is a context's cancel flag");

typedef struct {
    CallKind kind;
    const convcheck_request *request;
    const char *missing; // optional: an argument that is NULL
    const convcheck_model *other;
    convcheck_runtime *runtime;
    Settings settings;
    const Baseline *baseline; // optional
    const char *module;       // optional: the one at fault, by the names of its weights
} Call;

static const char *const ONE_THREAD[] = {"threads=1", NULL};

static bool warn_of_training(Scope *scope, const Settings *settings, CaseResult *result) {
    Findings findings = {scope, .options = &settings->check.judge, .result = result};
    return !settings->training ||
           warn(&findings, WARNING_TRAINING_MODE, &(Node){.name = ""},
                text_format(scope,
                            "%s is in training mode, in which dropout is random and batch "
                            "normalization takes the batch's own statistics; call eval() first",
                            settings->training));
}

static bool check_case(Scope *scope, Call *call, const Case *test_case, CaseResult *result) {
    const convcheck_request *request = call->request;
    const CaseOptions *options = &call->settings.check;
    return judge_case(scope, test_case, &options->judge, result) &&
           record_omissions(scope, options, test_case, &(UnusedFiles){0}, result) &&
           warn_of_training(scope, &call->settings, result) &&
           (!request->model.conv || result_name_runtime(scope, result)) &&
           (!request->modules || weights_name_modules(scope, test_case->graph, request->modules,
                                                      result, &call->module)) &&
           (!request->origins || !request->trace.count ||
            origins_name_modules(scope, test_case, request->origins, &result->trace));
}

static bool diff_case(Scope *scope, Call *call, const Case *first, CaseResult *result) {
    const Graph *second = model_load(scope, call->other);
    return second && diff_models(scope, first, second, call->settings.suite.seed,
                                 &call->settings.check.judge, result);
}

// An invalid or unsupported model has a verdict. Bad input has none.
static bool judge_one(Scope *scope, Call *call, RunResult *run) {
    CaseResult *result = scope_alloc(scope, 1, sizeof *result);
    Case test_case;
    *run = (RunResult){.case_count = 1, .cases = result};
    if (!result)
        return false;
    if (request_load(scope, call->request, &call->settings, &test_case) &&
        (call->kind == CALL_DIFF ? diff_case : check_case)(scope, call, &test_case, result))
        return true;
    *result = (CaseResult){.path = call->request->model.path};
    return error_blames_node(scope) && result_from_error(scope, result);
}

static bool check(Scope *scope, Call *call, RunResult *run) {
    const Settings *settings = &call->settings;
    const char *path = call->request->model.path;
    if (!request_is_path(call->request) || call->request->trace.count || settings->case_name)
        return judge_one(scope, call, run);
    CheckTask task = {
        {1, &path}, settings->excluded, settings->check, .shard = settings->suite.shard};
    if (call->baseline)
        task.awaited = baseline_compared(call->baseline);
    bool ok = task_check(scope, &task, run);
    run->may_be_empty = settings->allow_empty;
    return ok;
}

static bool test(Scope *scope, Call *call, RunResult *run) {
    const convcheck_request *request = call->request;
    const Settings *settings = &call->settings;
    const char *path = request->model.path;
    Runtime runtime = {call->runtime, request};
    Case given;
    TestTask task = {
        .adapter = {settings->runtime_name, .function = runtime_answer, .state = &runtime},
        .shapes = settings->check.data.shapes,
        .suite = settings->suite,
        .judge = settings->check.judge,
        .keep = settings->keep};
    if (!request_has_model(request) && (request->inputs.count || task.shapes.count))
        return fail(scope, ERROR_INPUT, "inputs and shapes are for a model, and there is none");
    if (request_has_model(request) && settings->suite_option)
        return fail(scope, ERROR_INPUT, "the option %s is for the suite, not for a model",
                    settings->suite_option);
    if (request_is_path(request))
        task.paths = (Strings){1, &path};
    else if (request_has_model(request) && !request_load(scope, request, settings, &given))
        return false;
    else if (request_has_model(request))
        task.given = &given;
    return task_test(scope, &task, run);
}

static bool evaluate(Scope *scope, const Call *call, convcheck_result *result) {
    const Settings *settings = &call->settings;
    Case test_case;
    Survey survey;
    Bindings outputs = {0};
    if (!request_load(scope, call->request, settings, &test_case) ||
        !run_prepare(scope, settings->random ? &settings->suite.seed : NULL, &test_case, &survey))
        return false;
    const Graph *graph = test_case.graph;
    return bindings_add_outputs(scope, &outputs, graph) &&
           graph_evaluate(scope, graph, &test_case.inputs, &outputs) &&
           result_keep_outputs(result, graph, &outputs);
}

static bool write_report(Scope *scope, const Call *call, const char *path, const RunResult *run) {
    const char *read[] = {call->request->model.path, call->other ? call->other->path : NULL,
                          call->settings.baseline, call->settings.check.data.trace};
    for (size_t i = 0; i < COUNT_OF(read); i++)
        if (read[i] && file_same(read[i], path))
            return report_file_refuse(scope, path);
    return report_file_write(scope, path, run, &call->settings.report);
}

static bool judge(Scope *scope, Call *call, convcheck_result *result) {
    const Settings *settings = &call->settings;
    RunResult run = {0};
    bool ok =
        (!settings->baseline || (call->baseline = baseline_read(scope, settings->baseline))) &&
        (call->kind == CALL_CHECK  ? check
         : call->kind == CALL_TEST ? test
                                   : judge_one)(scope, call, &run);
    for (size_t i = 0; ok && call->baseline && i < run.case_count; i++)
        ok = baseline_mark(scope, call->baseline, &run.cases[i]);
    for (size_t i = 0; ok && i < settings->reports.count; i++)
        ok = write_report(scope, call, settings->reports.items[i], &run);
    return ok && result_keep_run(result, &run, settings) &&
           (result->module || !call->module ||
            (result->module = text_copy(&result->scope, call->module)));
}

static bool work(Scope *scope, Call *call, convcheck_result *result) {
    const convcheck_request *request = call->request;
    Context *context = scope->context;
    if (!request || call->missing)
        return fail(scope, ERROR_INPUT, "%s is NULL", request ? call->missing : "request");
    if (!settings_read(scope, call->kind, request->options, &call->settings))
        return false;
    context->max_memory = call->settings.max_memory;
    context->max_work = call->settings.max_work;
    context->plain = call->settings.reference != 0;
    context->copy_files = true; // the caller's signals are not ours to catch
    context->cancel = (atomic_bool *)request->cancel;
    context->progress = (Progress){request->progress, request->user};
    return pool_start(scope, (int)call->settings.threads) &&
           (call->kind == CALL_RUN ? evaluate(scope, call, result) : judge(scope, call, result));
}

// The caller's locale may write 0.5 as 0,5; files and reports do not.
static convcheck_result *perform(Call call) {
    locale_t neutral = newlocale(LC_ALL_MASK, "C", NULL);
    if (!neutral)
        return NULL;
    locale_t callers = uselocale(neutral);
    convcheck_result *result = calloc(1, sizeof *result);
    if (result) {
        result->context = context_default();
        Scope scratch = result->scope = scope_open(&result->context);
        if (!work(&scratch, &call, result))
            result_keep_error(result);
        scope_close(&scratch);
    }
    uselocale(callers);
    freelocale(neutral);
    return result;
}

convcheck_result *convcheck_check(const convcheck_request *request) {
    return perform((Call){CALL_CHECK, .request = request});
}

convcheck_result *convcheck_diff(const convcheck_request *request, const convcheck_model *other) {
    return perform((Call){CALL_DIFF, request, other ? NULL : "other", .other = other});
}

convcheck_result *convcheck_run(const convcheck_request *request) {
    return perform((Call){CALL_RUN, .request = request});
}

convcheck_result *convcheck_test(const convcheck_request *request, convcheck_runtime *runtime) {
    return perform((Call){CALL_TEST, request, runtime ? NULL : "runtime", .runtime = runtime});
}

convcheck_result *convcheck_check_path(const char *path) {
    convcheck_request request = {.model.path = path, .options = ONE_THREAD};
    return perform((Call){CALL_CHECK, &request, .missing = path ? NULL : "path"});
}

convcheck_result *convcheck_diagnose(const convcheck_conv *conv, const convcheck_tensor *y) {
    convcheck_array output = {.tensor = y ? *y : (convcheck_tensor){0}};
    convcheck_request request = {
        .model.conv = conv, .outputs = {1, .items = &output}, .options = ONE_THREAD};
    return perform((Call){CALL_CHECK, &request, .missing = !y ? "y" : !conv ? "conv" : NULL});
}

convcheck_result *convcheck_reference(const convcheck_conv *conv) {
    convcheck_request request = {.model.conv = conv, .options = ONE_THREAD};
    return perform((Call){CALL_RUN, &request, .missing = conv ? NULL : "conv"});
}

void convcheck_cancel(convcheck_switch *cancel) {
    atomic_store((atomic_bool *)cancel, true);
}

const char *convcheck_version(void) {
    return CONVCHECK_VERSION;
}
