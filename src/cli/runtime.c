#include "cli/runtime.h"

#include "cli/installed.h"

#define FIELD(name) offsetof(Invocation, runtime.name)

enum { DEFAULT_TIMEOUT = 60 };

// In the order of the choices of --runtime.
enum { ONNXRUNTIME, ONNX_REFERENCE, OPENCV };
static const struct {
    const char *name, *script;
} SHIPPED[] = {[ONNXRUNTIME] = {"onnxruntime", "adapters/onnxruntime_adapter.py"},
               [ONNX_REFERENCE] = {"onnx-reference", "adapters/onnx_reference_adapter.py"},
               [OPENCV] = {"opencv", "adapters/opencv_adapter.py"}};

static bool read_level(Scope *scope, const Option *option, const char *text, void *field) {
    int position;
    return read_choice(scope, option, text, &position) && read_text(scope, option, text, field);
}

static bool read_timeout(Scope *scope, const Option *option, const char *text, void *field) {
    return read_number(scope, option, text, field) &&
           (*(double *)field > 0 || fail(scope, ERROR_INPUT, "must be above 0"));
}

const Option RUNTIME_OPTIONS[] = {
    {"runtime", "onnxruntime|onnx-reference|opencv", read_choice, FIELD(shipped),
     .help = "the runtime to test; for any other, end the line with -- and its adapter's command"},
    {"python", "EXE", read_text, FIELD(python),
     .help = "the interpreter that has the runtime (default python3)"},
    {"provider", "NAME", read_text, FIELD(provider),
     .help = "onnxruntime's execution provider (default CPUExecutionProvider)"},
    {"optimization", "none|basic|extended|all", read_level, FIELD(optimization),
     .help = "onnxruntime's level of graph optimization (default all)"},
    {"timeout", "SECONDS", read_timeout, FIELD(timeout),
     .help = "how long the runtime may take over one case (default 60)"},
    {0}};

bool runtime_requested(const Invocation *invocation) {
    for (const Option *option = RUNTIME_OPTIONS; option->name; option++)
        if (option_given(invocation, option->name))
            return true;
    return invocation->program.count > 0;
}

static bool add_option(Scope *scope, Strings *command, const char *name, const char *value) {
    const char *word = value ? text_format(scope, "--%s=%s", name, value) : NULL;
    return !value || (word && strings_add(scope, command, word));
}

static bool choose_shipped(Scope *scope, const RuntimeChoice *choice, AdapterOptions *options) {
    const char *script = installed_path(scope, SHIPPED[choice->shipped].script);
    const char *loop = script ? installed_path(scope, "adapters/adapter_loop.py") : NULL;
    Strings command = {0};
    bool ok = loop && strings_add(scope, &options->scripts, script) &&
              strings_add(scope, &options->scripts, loop) &&
              strings_add(scope, &command, choice->python ? choice->python : "python3") &&
              strings_add(scope, &command, script) &&
              add_option(scope, &command, "provider", choice->provider) &&
              add_option(scope, &command, "optimization", choice->optimization) &&
              APPEND(scope, command.items, command.count);
    options->name = SHIPPED[choice->shipped].name;
    options->command = command.items;
    return ok;
}

bool runtime_choose(Scope *scope, const Invocation *invocation, AdapterOptions *options) {
    const RuntimeChoice *choice = &invocation->runtime;
    const Strings *program = &invocation->program;
    bool shipped = option_given(invocation, "runtime");
    if (shipped == (program->count > 0))
        return fail(scope, ERROR_INPUT,
                    "name one runtime: either --runtime %s, or -- and an adapter's command",
                    RUNTIME_OPTIONS[0].value);
    if (choice->python && !shipped)
        return fail(scope, ERROR_INPUT, "--python goes with --runtime");
    if ((choice->provider || choice->optimization) && (!shipped || choice->shipped != ONNXRUNTIME))
        return fail(scope, ERROR_INPUT,
                    "--provider and --optimization go with --runtime onnxruntime");
    options->timeout = choice->timeout > 0 ? choice->timeout : DEFAULT_TIMEOUT;
    if (shipped)
        return choose_shipped(scope, choice, options);
    Text name = {.scope = scope};
    for (size_t i = 0; i < program->count; i++)
        text_add(&name, "%s%s", i ? " " : "", program->items[i]);
    options->command = program->items;
    options->name = text_finish(&name);
    return options->name != NULL;
}
