#include "cli/installed.h"
#include "cli/reporting.h"
#include "cli/runtime.h"
#include "cli/suite_options.h"
#include "commands/test/test.h"

typedef struct {
    SuiteOptions suite;
    Strings shapes;
    const char *keep;
} TestSettings;

static const Option OPTIONS[] = {
    {"keep", "DIR", read_text, offsetof(TestSettings, keep),
     .help = "write each group's shrunk reproducer there, with the runtime's output and a script"},
    {"shape", "NAME=SHAPE", read_list, offsetof(TestSettings, shapes),
     .help = "fix a model's dynamic input, as in image=1x3x224x224; repeatable"},
    SUITE_OPTION_ROWS,
    {0}};

static bool run_test(Scope *scope, Invocation *invocation) {
    const TestSettings *settings = invocation->settings;
    TestTask task = {.paths = invocation->operands,
                     .shapes = settings->shapes,
                     .suite = settings->suite,
                     .judge = invocation->judge,
                     .keep = settings->keep};
    static const char *const FOR_THE_SUITE[] = {"count", "dtype", "large", "filter"};
    for (size_t i = 0; task.paths.count && i < COUNT_OF(FOR_THE_SUITE); i++)
        if (option_given(invocation, FOR_THE_SUITE[i]))
            return fail(scope, ERROR_INPUT, "--%s is for the suite, not for a PATH",
                        FOR_THE_SUITE[i]);
    if (!task.paths.count && task.shapes.count)
        return fail(scope, ERROR_INPUT, "--shape is for a model, and none is named");
    if (!runtime_choose(scope, invocation, &task.adapter) ||
        (task.keep && !(task.script = installed_path(scope, "adapters/reproduce.py"))))
        return false;
    Reporting *reporting = reporting_start(scope, invocation, &task.adapter);
    if (!reporting)
        return false;
    task.sink = reporting_sink(reporting);
    RunResult run;
    return reporting_finish(scope, reporting, task_test(scope, &task, &run), &run);
}

const Command COMMAND_TEST = {
    .name = "test",
    .usage = "--runtime NAME [PATH...] | [PATH...] -- COMMAND...",
    .summary = "run the suite, or a model's convs, through a runtime",
    .description =
        "Without a PATH, runs the conformance suite through a runtime. With a model, probes each "
        "distinct conv with that node's shapes and attributes, then runs the whole model on its "
        "stored inputs or a seeded one. Failures are grouped by cause and by what triggers them, "
        "and each group is shrunk to a small reproducer. COMMAND starts an adapter for any other "
        "runtime.",
    .examples = "convcheck test --runtime onnxruntime --keep reproducers\n"
                "convcheck test --runtime onnxruntime --filter quantized --shard 1/4\n"
                "convcheck test --runtime opencv model.onnx --shape image=1x3x224x224\n"
                "convcheck test --baseline known.json -- ./my-adapter --gpu\n",
    .max_operands = ANY_NUMBER,
    .takes_program = true,
    .groups = GROUP_TOLERANCE | GROUP_JUDGING | GROUP_REPORTING | GROUP_RUNTIME,
    .options = OPTIONS,
    .defaults = &(const TestSettings){.suite.type = DTYPE_FLOAT32},
    .settings_size = sizeof(TestSettings),
    .run = run_test,
};
