#include "cli/runtime.h"

#include "cli/installed.h"
#include "formats/data_file.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define FIELD(name) offsetof(Invocation, runtime.name)

enum { DEFAULT_TIMEOUT = 60 };

// These share one script; each other runtime has one of its name.
#define CONVERTER_NAMES "onnxslim|onnxsim|onnxscript"

// Keeps the choice as its name, in lower case.
static bool read_name(Scope *scope, const Option *option, const char *text, void *field) {
    int position;
    char *name = read_choice(scope, option, text, &position) ? text_copy(scope, text) : NULL;
    for (char *at = name; at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    *(const char **)field = name;
    return name != NULL;
}

static bool read_pair(Scope *scope, const Option *option, const char *text, void *field) {
    const char *sign = strchr(text, '=');
    return sign && sign > text ? read_list(scope, option, text, field)
                               : fail(scope, ERROR_INPUT, "must be KEY=VALUE");
}

static bool read_timeout(Scope *scope, const Option *option, const char *text, void *field) {
    return read_number(scope, option, text, field) &&
           (*(double *)field > 0 || fail(scope, ERROR_INPUT, "must be above 0"));
}

const Option RUNTIME_OPTIONS[] = {
    {"runtime",
     "onnxruntime|onnx-reference|opencv|openvino|ncnn|mnn|tract|tinygrad|tvm|iree|"
     "litert|" CONVERTER_NAMES,
     read_name, FIELD(shipped),
     .help = "the runtime to test; for any other, end the line with -- and its adapter's command"},
    {"python", "EXE", read_text, FIELD(python),
     .help = "the interpreter that has the runtime (default python3)"},
    {"provider", "NAME", read_text, FIELD(provider),
     .help = "onnxruntime's execution provider (default CPUExecutionProvider)"},
    {"provider-option", "KEY=VALUE", read_pair, FIELD(provider_options),
     .help = "an option of that provider, as in use_tf32=0; repeatable"},
    {"optimization", "none|basic|extended|all", read_name, FIELD(optimization),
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
    return !value || strings_add(scope, command, text_format(scope, "--%s=%s", name, value));
}

static bool add_script(Scope *scope, Strings *scripts, const char *stem) {
    return strings_add(scope, scripts,
                       installed_path(scope, snippet_format("adapters/%s.py", stem).text));
}

// This program evaluates what the converter writes. It is named in the environment, not in the
// command, so that a kept reproducer runs without it.
static bool add_converter(Scope *scope, Strings *command, const char *name) {
    const char *self = path_resolve(scope, "/proc/self/exe");
    return self && add_option(scope, command, "converter", name) &&
           (setenv("CONVCHECK_PROGRAM", self, true) == 0 ||
            fail(scope, ERROR_INPUT, "cannot set CONVCHECK_PROGRAM"));
}

static bool choose_shipped(Scope *scope, const RuntimeChoice *choice, AdapterOptions *options) {
    const char *name = choice->shipped;
    bool converts = strstr(CONVERTER_NAMES, name) != NULL;
    Snippet script = snippet_format("%s_adapter", converts ? "converter" : name);
    for (char *dash; (dash = strchr(script.text, '-'));)
        *dash = '_';
    Strings command = {0}, *scripts = &options->scripts;
    bool ok = add_script(scope, scripts, script.text) &&
              add_script(scope, scripts, "adapter_loop") &&
              add_script(scope, scripts, "translation") &&
              strings_add(scope, &command, choice->python ? choice->python : "python3") &&
              strings_add(scope, &command, scripts->items[0]) &&
              (!converts || add_converter(scope, &command, name)) &&
              add_option(scope, &command, "provider", choice->provider) &&
              add_option(scope, &command, "optimization", choice->optimization);
    for (size_t i = 0; ok && i < choice->provider_options.count; i++)
        ok = add_option(scope, &command, "provider-option", choice->provider_options.items[i]);
    ok = ok && APPEND(scope, command.items, command.count);
    options->name = name;
    options->command = command.items;
    return ok;
}

bool runtime_choose(Scope *scope, const Invocation *invocation, AdapterOptions *options) {
    const RuntimeChoice *choice = &invocation->runtime;
    const Strings *program = &invocation->program;
    bool shipped = choice->shipped != NULL;
    if (shipped == (program->count > 0))
        return fail(scope, ERROR_INPUT,
                    "name one runtime: either --runtime %s, or -- and an adapter's command",
                    RUNTIME_OPTIONS[0].value);
    if (choice->python && !shipped)
        return fail(scope, ERROR_INPUT, "--python goes with --runtime");
    if ((choice->provider || choice->provider_options.count || choice->optimization) &&
        (!shipped || !text_equal(choice->shipped, "onnxruntime")))
        return fail(
            scope, ERROR_INPUT,
            "--provider, --provider-option and --optimization go with --runtime onnxruntime");
    options->timeout = choice->timeout > 0 ? choice->timeout : DEFAULT_TIMEOUT;
    if (shipped)
        return choose_shipped(scope, choice, options);
    Text name = {.scope = scope};
    text_join(&name, program->items, program->count, " ");
    options->command = program->items;
    options->name = text_finish(&name);
    return options->name != NULL;
}
