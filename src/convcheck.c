#include "convcheck.h"

#include "commands/check/check.h"
#include "graph/evaluate.h"
#include "judge/runtime_wording.h"
#include "report/capture.h"
#include "report/report.h"
#include "report/status.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(CONVCHECK_MAX_RANK == MAX_RANK, "a public shape holds any of ours");

struct convcheck_result {
    Context context;
    Scope scope;
    Status status;
    const char *text, *json, *cause;
    convcheck_tensor output;
};

// The arguments of any of the three jobs.
typedef struct {
    const char *path;
    const convcheck_conv *conv;
    const convcheck_tensor *y;
} Request;

static bool import_tensor(Scope *scope, const char *name, const convcheck_tensor *given,
                          Tensor *tensor) {
    DType type = (DType)given->type;
    if (!dtype_is_float(type) || !dtype_size(type))
        return fail(scope, ERROR_INPUT, "%s: the type %d is no convcheck_type", name, (int)type);
    if (given->rank < 0 || given->rank > MAX_RANK)
        return fail(scope, ERROR_INPUT, "%s: the rank is %d, but must be from 0 to %d", name,
                    given->rank, MAX_RANK);
    Shape shape = {.rank = given->rank};
    for (int i = 0; i < shape.rank; i++) {
        shape.dim[i] = given->shape[i];
        if (shape.dim[i] < 0)
            return fail(scope, ERROR_INPUT, "%s: shape[%d] is negative", name, i);
    }
    if (!shape_check(scope, &shape))
        return fail_at(scope, "%s", name);
    if (!given->data && shape_count(&shape))
        return fail(scope, ERROR_INPUT, "%s: data is NULL", name);
    *tensor = (Tensor){type, shape, given->data ? given->data : "", .storage = type};
    return true;
}

static bool import_attributes(Scope *scope, const convcheck_conv *conv, Attribute **attributes,
                              size_t *count) {
    size_t axes = conv->x.rank > 2 ? (size_t)conv->x.rank - 2 : 0;
    const Attribute ALL[] = {
        {"auto_pad", ATTRIBUTE_STRING, 1, .strings = conv->auto_pad ? &conv->auto_pad : NULL},
        {"group", ATTRIBUTE_INT, 1, .ints = conv->group ? &conv->group : NULL},
        {"strides", ATTRIBUTE_INTS, axes, .ints = conv->strides},
        {"dilations", ATTRIBUTE_INTS, axes, .ints = conv->dilations},
        {"pads", ATTRIBUTE_INTS, 2 * axes, .ints = conv->pads},
        {"output_padding", ATTRIBUTE_INTS, axes, .ints = conv->output_padding},
        {"output_shape", ATTRIBUTE_INTS, axes, .ints = conv->output_shape}};
    *attributes = scope_alloc(scope, COUNT_OF(ALL), sizeof ALL[0]);
    for (size_t i = 0; *attributes && i < COUNT_OF(ALL); i++)
        if (ALL[i].ints || ALL[i].strings)
            (*attributes)[(*count)++] = ALL[i];
    return *attributes != NULL;
}

static bool import_case(Scope *scope, const Request *request, Case *test_case) {
    const convcheck_conv *conv = request->conv;
    if (!conv)
        return fail(scope, ERROR_INPUT, "conv is NULL");
    bool has_bias = conv->b.data || conv->b.rank;
    Tensor x, w, b, y;
    Attribute *attributes = NULL;
    size_t count = 0;
    return import_tensor(scope, "x", &conv->x, &x) && import_tensor(scope, "w", &conv->w, &w) &&
           (!has_bias || import_tensor(scope, "b", &conv->b, &b)) &&
           (!request->y || import_tensor(scope, "y", request->y, &y)) &&
           import_attributes(scope, conv, &attributes, &count) &&
           case_of_node(scope, conv->transposed ? "ConvTranspose" : "Conv", attributes, count, &x,
                        &w, has_bias ? &b : NULL, request->y ? &y : NULL, test_case);
}

static const char *render(Scope *scope, ReportFormat *format, const RunResult *run) {
    Capture *capture = capture_start(scope);
    return capture && format(scope, capture->stream, run, &(ReportOptions){0})
               ? capture_finish(scope, capture)
               : NULL;
}

static bool keep_run(convcheck_result *result, const RunResult *run) {
    result->status = run_status(run, false);
    for (size_t i = 0; !result->cause && i < run->case_count; i++)
        if (run->cases[i].explanation_count)
            result->cause = run->cases[i].explanations[0].causes[0];
    result->text = render(&result->scope, report_text, run);
    result->json = render(&result->scope, report_json, run);
    return result->text && result->json;
}

static bool check_path(convcheck_result *result, const Request *request) {
    const char *path = request->path;
    if (!path)
        return fail(&result->scope, ERROR_INPUT, "path is NULL");
    CheckTask task = {.paths = {1, &path}, .options.judge = judge_defaults()};
    RunResult run = {0};
    return task_check(&result->scope, &task, &run) && keep_run(result, &run);
}

static bool diagnose(convcheck_result *result, const Request *request) {
    Scope *scope = &result->scope;
    if (!request->y)
        return fail(scope, ERROR_INPUT, "y is NULL");
    JudgeOptions options = judge_defaults();
    Case test_case = {0};
    CaseResult judged = {0};
    if (!import_case(scope, request, &test_case))
        return false;
    test_case.path = test_case.graph->nodes[0].op;
    test_case.name = "";
    return judge_case(scope, &test_case, &options, &judged) &&
           result_name_runtime(scope, &judged) &&
           keep_run(result, &(RunResult){.case_count = 1, .cases = &judged});
}

static bool reference(convcheck_result *result, const Request *request) {
    Scope *scope = &result->scope;
    Case test_case = {0};
    if (!import_case(scope, request, &test_case))
        return false;
    Binding y = {.value = test_case.graph->outputs[0]};
    if (!graph_evaluate(scope, test_case.graph, &test_case.inputs, &(Bindings){1, &y}))
        return false;
    result->text = "";
    result->output = (convcheck_tensor){CONVCHECK_FLOAT64, y.tensor.shape.rank,
                                        .data = tensor_values(scope, &y.tensor)};
    memcpy(result->output.shape, y.tensor.shape.dim, sizeof result->output.shape);
    return result->output.data != NULL;
}

// The caller's locale may write 0.5 as 0,5; files and reports do not.
static convcheck_result *perform(bool (*job)(convcheck_result *, const Request *),
                                 Request request) {
    locale_t neutral = newlocale(LC_ALL_MASK, "C", NULL);
    if (!neutral)
        return NULL;
    locale_t callers = uselocale(neutral);
    convcheck_result *result = calloc(1, sizeof *result);
    if (result) {
        result->context = context_default();
        result->context.copy_files = true; // the caller's signals are not ours to catch
        result->scope = scope_open(&result->context);
        if (!job(result, &request)) {
            result->status = error_status(result->context.error.kind);
            result->text = result->context.error.message;
        }
    }
    uselocale(callers);
    freelocale(neutral);
    return result;
}

convcheck_result *convcheck_check_path(const char *path) {
    return perform(check_path, (Request){.path = path});
}

convcheck_result *convcheck_diagnose(const convcheck_conv *conv, const convcheck_tensor *y) {
    return perform(diagnose, (Request){.conv = conv, .y = y});
}

convcheck_result *convcheck_reference(const convcheck_conv *conv) {
    return perform(reference, (Request){.conv = conv});
}

convcheck_status convcheck_result_status(const convcheck_result *result) {
    return result ? (convcheck_status)result->status : CONVCHECK_ERROR;
}

const char *convcheck_result_text(const convcheck_result *result) {
    return result ? result->text : "out of memory";
}

const char *convcheck_result_json(const convcheck_result *result) {
    return result ? result->json : NULL;
}

const char *convcheck_result_cause(const convcheck_result *result) {
    return result ? result->cause : NULL;
}

const convcheck_tensor *convcheck_result_output(const convcheck_result *result) {
    return result && result->output.data ? &result->output : NULL;
}

void convcheck_result_free(convcheck_result *result) {
    if (result)
        scope_close(&result->scope);
    free(result);
}

const char *convcheck_version(void) {
    return CONVCHECK_VERSION;
}
