#include "cli/command.h"
#include "commands/compare/port/port.h"
#include "commands/compare/show.h"

typedef struct {
    CompareTask task;
    Framework framework;
} CompareSettings;

static const Option OPTIONS[] = {
    {"node", "NAME", read_text, offsetof(CompareSettings, task.choice.node),
     .help = "the conv, by its name or its output's (default: the first whose output is stored, "
             "else the first)"},
    {"with", "CAUSE", read_words, offsetof(CompareSettings, task.causes),
     .help = "show only these causes, in all their variants; separate several by commas"},
    {"to", FRAMEWORK_NAMES, read_choice, offsetof(CompareSettings, framework),
     .help = "print a Python module that computes the node in this framework"},
    {0}};

static bool print_module(Scope *scope, Invocation *invocation, const CompareSettings *settings) {
    SubjectChoice choice = settings->task.choice;
    SurveyedCase surveyed;
    const ConvSite *site = NULL;
    if (settings->task.causes.count)
        return fail(scope, ERROR_INPUT, "--to prints the right reading, so it takes no --with");
    choice.data.inputs_only = true;
    if (!subject_open_case(scope, &choice, &surveyed) ||
        !subject_find_site(scope, &surveyed, choice.node, &site))
        return false;
    const Graph *graph = surveyed.test_case.graph;
    const char *code = port_module(scope, graph, site, settings->framework);
    if (!code)
        return false;
    if (invocation->format == FORMAT_JSON)
        return console_json(scope, invocation->console,
                            json_pack("{si so ss}", "schema", JSON_SCHEMA_VERSION, "node",
                                      json_of_text(graph->nodes[site->node].name), "code", code));
    if (!choice.node && surveyed.survey.site_count > 1)
        writer_line(console_errors(invocation->console),
                    "This is the first of %zu convs; --node picks another.",
                    surveyed.survey.site_count);
    writer_block(console_output(invocation->console), 0, code);
    return true;
}

static bool run_compare(Scope *scope, Invocation *invocation) {
    CompareSettings *settings = invocation->settings;
    CompareTask *task = &settings->task;
    task->choice = invocation_choice(invocation, task->choice.node);
    task->judge = invocation->judge;
    if (option_given(invocation, "to"))
        return print_module(scope, invocation, settings);
    Compared compared;
    if (!task_compare(scope, task, &compared))
        return false;
    if (invocation->format == FORMAT_JSON)
        return console_json(scope, invocation->console, json_of_compared(&compared));
    return write_compared(scope, console_output(invocation->console), task, &compared);
}

const Command COMMAND_COMPARE = {
    .name = "compare",
    .usage = "CASE",
    .summary = "show a conv under other conventions, or as code for another framework",
    .description =
        "Shows a conv's output under each wrong reading that changes it, and says which readings "
        "this data cannot tell apart. With --to, it prints a Python module instead, whose "
        "conv(x, w, b) computes the node in that framework on numpy arrays in ONNX's layout.",
    .examples = "convcheck compare model.onnx --node /conv1/Conv\n"
                "convcheck compare model.onnx --with kernel-flipped,pads-order\n"
                "convcheck compare model.onnx --node /up2/ConvTranspose --to tensorflow\n",
    .min_operands = 1,
    .max_operands = 1,
    .groups = GROUP_DATA | GROUP_CASE | GROUP_TOLERANCE,
    .options = OPTIONS,
    .settings_size = sizeof(CompareSettings),
    .run = run_compare,
};
