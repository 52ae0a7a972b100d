#include "cli/command.h"
#include "commands/fix/show.h"

static const Option OPTIONS[] = {
    {"output", "FILE", read_text, offsetof(FixTask, output), "the new model", .letter = 'o'},
    {"cause", "CAUSE", read_words, offsetof(FixTask, causes),
     .help = "apply this diagnosed cause instead; two may be joined by a comma"},
    {"node", "NAME", read_text, offsetof(FixTask, choice.node), .help = "change only this node"},
    {"all-nodes", NULL, read_flag, offsetof(FixTask, all_nodes),
     .help = "make every conv's pads explicit, not only those on a corner"},
    {0}};

static bool run_fix(Scope *scope, Invocation *invocation) {
    FixTask *task = invocation->settings;
    task->choice = invocation_choice(invocation, task->choice.node);
    task->judge = invocation->judge;
    if (!task->output)
        return fail(scope, ERROR_INPUT, "fix needs -o NEW, the model to write");
    Fixed fixed;
    if (!task_fix(scope, task, &fixed))
        return false;
    if (invocation->format == FORMAT_JSON)
        return console_json(scope, invocation->console, json_of_fixed(&fixed));
    write_fixed(console_output(invocation->console), &fixed);
    return true;
}

const Command COMMAND_FIX = {
    .name = "fix",
    .usage = "MODEL -o NEW",
    .summary = "rewrite hazardous or wrong nodes into a new model",
    .description =
        "Writes a new model in which each conv that has a corner warning says the same in explicit "
        "attributes, which runtimes agree on. With --cause, it applies a cause that the data "
        "establishes instead, so that the model matches its expected outputs. The result is "
        "checked on every data set before it is written, and the original stays untouched.",
    .examples = "convcheck fix model.onnx -o explicit.onnx\n"
                "convcheck fix model.onnx --shape image=1x3x224x224 -o explicit.onnx\n"
                "convcheck fix models/unet --cause kernel-flipped -o repaired.onnx\n",
    .min_operands = 1,
    .max_operands = 1,
    .groups = GROUP_DATA | GROUP_CASE | GROUP_TOLERANCE,
    .options = OPTIONS,
    .settings_size = sizeof(FixTask),
    .run = run_fix,
};
