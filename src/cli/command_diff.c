#include "cli/reporting.h"
#include "cli/signals.h"
#include "commands/diff/diff.h"

static const Option OPTIONS[] = {{"random", "SEED", read_seed, offsetof(DiffTask, seed),
                                  .help = "make seeded inputs instead of reading them"},
                                 {0}};

static bool run_diff(Scope *scope, Invocation *invocation) {
    DiffTask *task = invocation->settings;
    task->first = invocation->operands.items[0];
    task->second = invocation->operands.items[1];
    task->case_name = invocation->case_name;
    task->data = invocation->data;
    task->random = option_given(invocation, "random");
    task->judge = invocation->judge;
    if (task->data.expects.count)
        return fail(scope, ERROR_INPUT,
                    "diff takes no --expect: the first model gives what is expected");
    Reporting *reporting = reporting_start(scope, invocation, NULL);
    if (!reporting)
        return false;
    task->sink = reporting_sink(reporting);
    signals_outlast_lost_pages();
    RunResult run = {0};
    return reporting_finish(scope, reporting, task_diff(scope, task, &run), &run);
}

const Command COMMAND_DIFF = {
    .name = "diff",
    .usage = "A.onnx B.onnx",
    .summary = "say whether B is still the same model as A, or else where and how it changed",
    .description =
        "Evaluates both models, matches their inner tensors by value, and holds each stretch of B "
        "against A's values. The inputs come from A's folder or from --input, or are seeded. If B "
        "is narrower than A, its rounding is a pass, and the report says which layers lose most.",
    .examples = "convcheck diff model.onnx slimmed.onnx\n"
                "convcheck diff model.onnx int8.onnx --input x.npy --layers\n",
    .min_operands = 2,
    .max_operands = 2,
    .groups = GROUP_DATA | GROUP_CASE | GROUP_TOLERANCE | GROUP_JUDGING | GROUP_REPORTING,
    .options = OPTIONS,
    .settings_size = sizeof(DiffTask),
    .run = run_diff,
};
