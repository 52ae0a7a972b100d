#include "suite/adapter.h"

#include "formats/cases/matching.h"
#include "formats/data_file.h"
#include "formats/tensor_file.h"
#include "suite/exchange.h"
#include "suite/temporary.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static const double SECONDS_TO_EXIT = 1;
// An adapter that has let this many cases and seconds pass, and never replied, never will.
enum { SILENT_CASES = 3, SILENT_SECONDS = 30 };

struct Adapter {
    AdapterOptions options;
    const char *folder;
    Process process;
    bool starting; // the process has not replied yet
    bool has_replied, unusable;
    int hangs;
    size_t requests;
    double started_at;
    Snippet runtime;
};

// No two requests share a tensor's path, so no output can be left over from another.
typedef struct {
    const char *prefix; // of each file's path
    const char *model;
    Snippet infix; // tells a series' later requests apart
    const char *line;
    const char **outputs;
} Request;

const char *answer_name(AnswerKind kind) {
    static const char *const NAMES[] = {"outputs", "refused", "error", "crash", "hang", "garbled"};
    return NAMES[kind];
}

bool adapter_is_unusable(const Adapter *adapter) {
    return adapter->unusable;
}

const char *adapter_runtime(const Adapter *adapter) {
    return adapter->runtime.text;
}

static void stop_adapter(void *resource) {
    Adapter *adapter = resource;
    process_stop(&adapter->process, adapter->starting ? 0 : SECONDS_TO_EXIT);
}

void adapter_restart(Adapter *adapter) {
    process_stop(&adapter->process, 0);
}

static bool launch(Scope *scope, Adapter *adapter) {
    adapter->starting = true;
    adapter->unusable = !process_start(scope, adapter->options.command, &adapter->process);
    return !adapter->unusable;
}

Adapter *adapter_start(Scope *scope, const AdapterOptions *options) {
    if (options->function)
        return scope_copy(scope, &(Adapter){.options = *options}, 1, sizeof(Adapter));
    Adapter *adapter = scope_alloc(scope, 1, sizeof *adapter);
    size_t words = 1;
    while (options->command[words - 1])
        words++;
    const char *const *command = scope_copy(scope, options->command, words, sizeof *command);
    if (!adapter || !command)
        return NULL;
    *adapter = (Adapter){.options = {options->name, command, .timeout = options->timeout},
                         .folder = folder_temporary(scope),
                         .started_at = clock_seconds()};
    bool ok =
        adapter->folder && scope_defer(scope, stop_adapter, adapter) && launch(scope, adapter);
    return ok ? adapter : NULL;
}

static bool add_path(Scope *scope, Text *line, const char *before, const char *path) {
    json_t *string = json_string(path);
    char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    bool ok = quoted != NULL;
    if (ok)
        text_add(line, "%s%s", before, quoted);
    free(quoted);
    json_decref(string);
    return ok || fail(scope, ERROR_INPUT, "%s: a path for an adapter must be UTF-8", path);
}

static bool write_input(Scope *scope, const Case *test_case, size_t index, const char *path) {
    const Graph *graph = test_case->graph;
    const char *name = graph->values[graph->inputs[index]].name;
    const Tensor *tensor = bindings_find(&test_case->inputs, graph->inputs[index]);
    if (!tensor || !tensor->data)
        return fail(scope, ERROR_UNSUPPORTED, "there is no data for the input %s", name);
    return tensor_file_write(scope, path, name, tensor);
}

static const char *model_path(Scope *scope, const Graph *graph, const char *model_file,
                              const char *prefix) {
    if (model_file) { // links stay, as external data may lie beside one
        const char *parent = path_folder(scope, model_file);
        parent = parent ? path_resolve(scope, parent) : NULL;
        return parent ? path_join(scope, parent, path_name(model_file)) : NULL;
    }
    const char *path = text_format(scope, "%smodel.onnx", prefix);
    return path && onnx_write_model(scope, path, graph) ? path : NULL;
}

static bool write_request(Scope *scope, const Case *test_case, Request *request) {
    const Graph *graph = test_case->graph;
    Text line = {.scope = scope};
    const char *prefix = request->prefix, *infix = request->infix.text;
    request->outputs = scope_alloc(scope, graph->output_count, sizeof *request->outputs);
    bool ok = request->outputs && add_path(scope, &line, "{\"model\": ", request->model);
    text_add(&line, ", \"inputs\": [");
    for (size_t i = 0; ok && i < graph->input_count; i++) {
        const char *path = text_format(scope, "%s%sinput_%zu.pb", prefix, infix, i);
        ok = path && write_input(scope, test_case, i, path) &&
             add_path(scope, &line, i ? ", " : "", path);
    }
    text_add(&line, "], \"outputs\": [");
    for (size_t i = 0; ok && i < graph->output_count; i++) {
        request->outputs[i] = text_format(scope, "%s%soutput_%zu.pb", prefix, infix, i);
        ok = request->outputs[i] && add_path(scope, &line, i ? ", " : "", request->outputs[i]);
    }
    text_add(&line, "]}\n");
    request->line = text_finish(&line);
    return ok && request->line;
}

static bool fail_to_start(Scope *scope, Adapter *adapter, const Exchange *exchange,
                          const Snippet *ending) {
    const char *said =
        *exchange->last_error.text ? exchange->last_error.text : exchange->stray.text;
    adapter->unusable = true;
    return fail(scope, ERROR_INPUT, "%s cannot start: %s%s", adapter->options.name,
                *said ? "" : "it ", *said ? said : ending->text);
}

// A process that ended without reading the request was not brought down by this case.
static bool deliver(Scope *scope, Adapter *adapter, const Request *request, Exchange *exchange) {
    for (;;) {
        if (!adapter->process.keeper && !launch(scope, adapter))
            return false;
        if (!exchange_lines(scope, &adapter->process, request->line, adapter->options.timeout,
                            adapter->starting, exchange)) {
            process_stop(&adapter->process, 0);
            return false;
        }
        if (!exchange->ended || exchange->request_read)
            return true;
        Snippet ending = process_stop(&adapter->process, 0);
        if (adapter->starting)
            return fail_to_start(scope, adapter, exchange, &ending);
    }
}

// The prefix is left out of the message, which is then the same in every run.
static bool set_answer(Scope *scope, const Request *request, AnswerKind kind, const char *what,
                       const char *detail, Answer *answer) {
    Text message = {.scope = scope};
    text_add(&message, "%s%s", what, *detail ? ": " : "");
    for (const char *found; (found = strstr(detail, request->prefix));) {
        text_add(&message, "%.*s", (int)(found - detail), detail);
        detail = found + strlen(request->prefix);
    }
    text_add(&message, "%s", detail);
    *answer = (Answer){.kind = kind, .message = text_finish(&message)};
    return answer->message != NULL;
}

static bool read_outputs(Scope *scope, const Graph *graph, const Request *request, Answer *answer) {
    *answer = (Answer){.kind = ANSWER_OUTPUTS, .message = ""};
    for (size_t i = 0; i < graph->output_count; i++) {
        NamedTensor read;
        if (!tensor_file_read(scope, request->outputs[i], &read) ||
            !fit_output(scope, graph, graph->outputs[i], &read.tensor))
            return set_answer(scope, request, ANSWER_GARBLED,
                              "The adapter answered ok, but an output is unusable",
                              scope_error(scope)->message, answer);
        if (!bindings_add(scope, &answer->outputs, graph->outputs[i], &read.tensor))
            return false;
    }
    return true;
}

static bool take_reply(Scope *scope, const Graph *graph, const Request *request,
                       const Exchange *exchange, Answer *answer) {
    if (*exchange->stray.text)
        return set_answer(scope, request, ANSWER_GARBLED,
                          "The adapter printed something other than an answer",
                          exchange->stray.text, answer);
    if (exchange->reply == REPLY_OK)
        return read_outputs(scope, graph, request, answer);
    if (exchange->reply == REPLY_UNSUPPORTED)
        return set_answer(scope, request, ANSWER_REFUSED, "The runtime refused it",
                          exchange->message.text, answer);
    return set_answer(scope, request, ANSWER_ERROR, "The runtime reported an error",
                      exchange->message.text, answer);
}

static bool take_silence(Scope *scope, Adapter *adapter, const Request *request,
                         const Exchange *exchange, Answer *answer) {
    Snippet ending = process_stop(&adapter->process, 0);
    if (exchange->ended)
        return set_answer(scope, request, ANSWER_CRASH,
                          snippet_format("The adapter %s", ending.text).text,
                          exchange->last_error.text, answer);
    adapter->unusable = !adapter->has_replied && ++adapter->hangs >= SILENT_CASES &&
                        clock_seconds() - adapter->started_at > SILENT_SECONDS;
    if (adapter->unusable)
        return fail(scope, ERROR_INPUT,
                    "%s answered none of the first %d cases; an adapter must write one line of "
                    "JSON for each, and flush it",
                    adapter->options.name, adapter->hangs);
    if (*exchange->stray.text)
        return take_reply(scope, NULL, request, exchange, answer);
    Snippet said = snippet_format("No answer within %g s (--timeout)", adapter->options.timeout);
    return set_answer(scope, request, ANSWER_HANG, said.text, "", answer);
}

static bool conclude(Scope *scope, Adapter *adapter, const Graph *graph, const Request *request,
                     const Exchange *exchange, Answer *answer) {
    if (exchange->reply == REPLY_NONE)
        return take_silence(scope, adapter, request, exchange, answer);
    adapter->has_replied = true;
    adapter->starting = false;
    if (*exchange->runtime.text)
        adapter->runtime = exchange->runtime;
    if (!take_reply(scope, graph, request, exchange, answer))
        return false;
    // A reply without outputs may have been meant for another case: only a restart gets in step.
    bool in_doubt = answer->kind == ANSWER_GARBLED && !*exchange->stray.text;
    if (exchange->ended || in_doubt)
        process_stop(&adapter->process, 0);
    return true;
}

static bool call_function(Scope *scope, const AdapterOptions *options, const Case *cases,
                          size_t count, const char *model_file, Answer *answers) {
    bool ok = true;
    for (size_t i = 0; ok && i < count && (!i || answers[i - 1].kind == ANSWER_OUTPUTS); i++)
        ok = options->function(scope, options->state, &cases[i], model_file, &answers[i]);
    return ok;
}

static bool run_requests(Scope *scope, Adapter *adapter, const Case *cases, size_t count,
                         const char *model_file, Answer *answers) {
    if (adapter->options.function)
        return call_function(scope, &adapter->options, cases, count, model_file, answers);
    Scope scratch = scope_open(scope->context);
    const Graph *graph = cases->graph;
    Request request = {.prefix =
                           text_format(&scratch, "%s/%zu-", adapter->folder, ++adapter->requests)};
    bool ok =
        request.prefix && (request.model = model_path(&scratch, graph, model_file, request.prefix));
    for (size_t i = 0; ok && i < count && (!i || answers[i - 1].kind == ANSWER_OUTPUTS); i++) {
        Exchange exchange;
        request.infix = i ? snippet_format("%zu-", i + 1) : (Snippet){""};
        ok = write_request(&scratch, &cases[i], &request) &&
             deliver(scope, adapter, &request, &exchange) &&
             conclude(scope, adapter, graph, &request, &exchange, &answers[i]);
    }
    folder_empty(adapter->folder);
    scope_close(&scratch);
    return ok;
}

bool adapter_run(Scope *scope, Adapter *adapter, const Case *test_case, const char *model_file,
                 Answer *answer) {
    return run_requests(scope, adapter, test_case, 1, model_file, answer);
}

bool adapter_run_series(Scope *scope, Adapter *adapter, const Case *cases, size_t count,
                        Answer *answers) {
    return run_requests(scope, adapter, cases, count, NULL, answers);
}
