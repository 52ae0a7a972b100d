#include "cli/command.h"
#include "commands/explain/show.h"

#include <string.h>

// Takes an index as `check` prints it, too: [0,1,0,63].
static bool read_index(Scope *scope, const Option *option, const char *text, void *field) {
    Index *index = field;
    char *copy = text_copy(scope, text), *rest = NULL;
    if (!copy)
        return false;
    *index = (Index){0};
    bool ok = !strstr(text, ",,");
    for (char *word; ok && (word = strtok_r(index->count ? NULL : copy, "[](), ", &rest));) {
        uint64_t value = 0;
        ok = index->count < MAX_RANK && parse_unsigned(word, &value) && value <= INT64_MAX;
        if (ok)
            index->values[index->count++] = (int64_t)value;
    }
    return (ok && index->count) ||
           fail(scope, ERROR_INPUT,
                "must be an index of the output, counted from 0, such as 0,0,1,1");
}

static const Option OPTIONS[] = {
    {"node", "NAME", read_text, offsetof(ExplainTask, choice.node),
     .help = "the conv, by its name or its output's (default: the first whose output is stored, "
             "else the first)"},
    {"at", "INDEX", read_index, offsetof(ExplainTask, at),
     .help = "the output element, such as 0,0,1,1 (default: the worst, else the first)"},
    {"as", "CAUSE", read_words, offsetof(ExplainTask, causes),
     .help = "put this wrong reading beside the right one; two may be joined by a comma"},
    {0}};

static bool run_explain(Scope *scope, Invocation *invocation) {
    ExplainTask *task = invocation->settings;
    task->choice = invocation_choice(invocation, task->choice.node);
    task->judge = invocation->judge;
    Explained explained;
    if (!task_explain(scope, task, &explained))
        return false;
    if (invocation->format == FORMAT_JSON)
        return console_json(scope, invocation->console, json_of_explained(&explained));
    return write_explained(scope, console_output(invocation->console), &explained,
                           task->choice.node != NULL);
}

const Command COMMAND_EXPLAIN = {
    .name = "explain",
    .usage = "CASE",
    .summary = "show one output element, term by term",
    .description =
        "Shows how one element of a conv's output comes about: the pads, the window, the kernel, "
        "each product, the bias and the expected value. CASE is a case folder, a model or a case "
        "file. Operands that it has no data for get seeded values.",
    .examples = "convcheck explain model.onnx --node /conv1/Conv --at 0,0,1,1\n"
                "convcheck explain models/unet --node /up2/ConvTranspose --as kernel-flipped\n",
    .min_operands = 1,
    .max_operands = 1,
    .groups = GROUP_DATA | GROUP_CASE | GROUP_TOLERANCE,
    .options = OPTIONS,
    .settings_size = sizeof(ExplainTask),
    .run = run_explain,
};
