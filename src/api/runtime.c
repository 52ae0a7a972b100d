#include "api/runtime.h"

#include "api/arrays.h"
#include "formats/cases/matching.h"

struct convcheck_reply {
    Scope *scope;
    const Graph *graph;
    Answer *answer;
    size_t output_count;
    bool starved; // we failed, and not the runtime
};

// The first word on a model stands.
static void settle(convcheck_reply *reply, AnswerKind kind, const char *what, const char *detail) {
    if (reply->answer->kind != ANSWER_OUTPUTS)
        return;
    const char *message =
        detail && *detail ? text_format(reply->scope, "%s: %s", what, detail) : what;
    *reply->answer = (Answer){.kind = kind, .message = message};
    reply->starved |= !message;
}

static bool take_output(convcheck_reply *reply, const convcheck_array *array, size_t position) {
    Scope *scope = reply->scope;
    int value = reply->graph->outputs[position];
    Tensor tensor;
    return (array || fail(scope, ERROR_INPUT, "it is NULL")) &&
           array_import(scope, reply->graph->values[value].name, array, &tensor) &&
           (tensor.data =
                scope_copy(scope, tensor.data, tensor_count(&tensor), dtype_size(tensor.type))) &&
           fit_output(scope, reply->graph, value, &tensor) &&
           bindings_add(scope, &reply->answer->outputs, value, &tensor);
}

void convcheck_reply_output(convcheck_reply *reply, const convcheck_array *next) {
    size_t position = reply->output_count++;
    if (reply->answer->kind == ANSWER_OUTPUTS && position < reply->graph->output_count &&
        !take_output(reply, next, position))
        settle(reply, ANSWER_GARBLED, "An output of the runtime is unusable",
               scope_error(reply->scope)->message);
}

void convcheck_reply_refuse(convcheck_reply *reply, const char *why) {
    settle(reply, ANSWER_REFUSED, "The runtime refused it", why);
}

void convcheck_reply_fail(convcheck_reply *reply, const char *why) {
    settle(reply, ANSWER_ERROR, "The runtime reported an error", why);
}

static bool export_inputs(Scope *scope, const Case *test_case, convcheck_arrays *inputs) {
    const Graph *graph = test_case->graph;
    convcheck_array *items = scope_alloc(scope, graph->input_count, sizeof *items);
    for (size_t i = 0; items && i < graph->input_count; i++) {
        const char *name = graph->values[graph->inputs[i]].name;
        const Tensor *tensor = bindings_find(&test_case->inputs, graph->inputs[i]);
        if (!tensor || !tensor->data)
            return fail(scope, ERROR_UNSUPPORTED, "there is no data for the input %s", name);
        if (!array_export(scope, name, tensor, &items[i]))
            return false;
    }
    *inputs = (convcheck_arrays){graph->input_count, .items = items};
    return items != NULL;
}

static bool model_bytes(Scope *scope, const convcheck_model *given, const Graph *graph,
                        const char *model_file, FileBytes *bytes) {
    if (!model_file || given->conv)
        return onnx_pack_model(scope, graph, bytes);
    *bytes = (FileBytes){.data = given->bytes, .size = given->size};
    return given->bytes || onnx_whole_bytes(scope, graph, bytes);
}

bool runtime_answer(Scope *scope, const void *state, const Case *test_case, const char *model_file,
                    Answer *answer) {
    const Runtime *runtime = state;
    Scope scratch = scope_open(scope->context);
    convcheck_reply reply = {scope, test_case->graph, .answer = answer};
    convcheck_arrays inputs;
    FileBytes model;
    *answer = (Answer){.kind = ANSWER_OUTPUTS, .message = ""};
    bool ok = export_inputs(&scratch, test_case, &inputs) &&
              model_bytes(&scratch, &runtime->request->model, test_case->graph, model_file, &model);
    if (ok)
        runtime->function(runtime->request->user, model.data, model.size, &inputs, &reply);
    scope_close(&scratch);
    size_t wanted = test_case->graph->output_count;
    if (ok && reply.output_count != wanted)
        settle(&reply, ANSWER_GARBLED, "The runtime gave a wrong number of outputs",
               snippet_format("%zu instead of %zu", reply.output_count, wanted).text);
    const atomic_bool *cancel = scope->context->cancel;
    if (cancel && atomic_load(cancel))
        return fail(scope, ERROR_CANCELLED, "interrupted");
    return ok && !reply.starved;
}
