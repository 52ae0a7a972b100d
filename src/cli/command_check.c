#include "cli/configure.h"
#include "cli/reporting.h"
#include "cli/signals.h"

typedef struct {
    bool all, require_outputs, allow_empty;
    Shard shard;
    Strings excluded;
    const char *config, *trace;
} CheckSettings;

static const Option OPTIONS[] = {
    {"trace", "DUMP", read_text, offsetof(CheckSettings, trace),
     .help = "inner tensors of the other side's run, under any names: an .npz or a folder"},
    {"all", NULL, read_flag, offsetof(CheckSettings, all),
     .help = "also check models that have no convolution"},
    {"require-outputs", NULL, read_flag, offsetof(CheckSettings, require_outputs),
     .help = "a model without expected outputs is unchecked, not valid"},
    {"allow-empty", NULL, read_flag, offsetof(CheckSettings, allow_empty),
     .help = "succeed also if every case is excluded or skipped"},
    {"shard", "I/N", read_shard, offsetof(CheckSettings, shard),
     .help = "take the Ith of N stable shares of the cases"},
    {"exclude", "PATTERN", read_list, offsetof(CheckSettings, excluded),
     .help = "leave out paths that match a shell pattern; repeatable"},
    {"config", "FILE", read_text, offsetof(CheckSettings, config),
     .help = "settings to use instead of ./.convcheck.yaml"},
    {0}};

static bool run_check(Scope *scope, Invocation *invocation) {
    const CheckSettings *settings = invocation->settings;
    CheckTask task = {.paths = invocation->operands,
                      .excluded = settings->excluded,
                      .options = {invocation->data, invocation->judge,
                                  .require_outputs = settings->require_outputs},
                      .shard = settings->shard};
    task.options.judge.all = settings->all;
    task.options.data.with_trace = true;
    task.options.data.trace = invocation->data.trace = settings->trace;
    if (!configure_check(scope, settings->config, invocation, &task))
        return false;
    if (!task.paths.count)
        return fail(scope, ERROR_INPUT,
                    "name a model, a case file or a folder to check (see `convcheck --help`)");
    Reporting *reporting = reporting_start(scope, invocation, NULL);
    if (!reporting)
        return false;
    task.sink = reporting_sink(reporting);
    task.awaited = reporting_awaited(reporting);
    signals_outlast_lost_pages();
    RunResult run = {0};
    bool completed = task_check(scope, &task, &run);
    run.may_be_empty = settings->allow_empty;
    return reporting_finish(scope, reporting, completed, &run);
}

const Command COMMAND_CHECK = {
    .name = "check",
    .usage = "PATH...",
    .summary =
        "validate each conv, compare with expected outputs, and name the cause of a mismatch",
    .description =
        "Validates each conv node, evaluates the model, compares with the expected outputs and "
        "names the cause of a mismatch. A PATH is a case folder (a model with test_data_set_* "
        "folders or tensor files), a model, a YAML case file, or a folder to search for those. "
        "Without expected outputs, only the nodes are checked.",
    .examples = "convcheck models/\n"
                "convcheck model.onnx --input x.npy --expect y.npy\n"
                "convcheck models/ --quiet --report report.html\n",
    .max_operands = ANY_NUMBER,
    .groups = GROUP_DATA | GROUP_TOLERANCE | GROUP_JUDGING | GROUP_REPORTING,
    .options = OPTIONS,
    .settings_size = sizeof(CheckSettings),
    .run = run_check,
};
