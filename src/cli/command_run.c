#include "cli/command.h"
#include "commands/run/run.h"

static const Option OPTIONS[] = {
    {"output", "DIR", read_text, offsetof(RunTask, folder), "where to write", .letter = 'o'},
    {"random", "SEED", read_seed, offsetof(RunTask, seed),
     .help = "make seeded inputs instead of reading them"},
    {"npy", NULL, read_flag, offsetof(RunTask, npy), .help = "write .npy instead of .pb"},
    {"float64", NULL, read_flag, offsetof(RunTask, float64),
     .help = "do not round the outputs to their declared type"},
    {"every-conv", NULL, read_flag, offsetof(RunTask, every_conv),
     .help = "also write each conv's input and output"},
    {"trace", NULL, read_flag, offsetof(RunTask, trace),
     .help = "also write every inner tensor, into DIR/trace"},
    {"force", NULL, read_flag, offsetof(RunTask, force),
     .help = "write into a folder that is not empty"},
    {0}};

static json_t *json_of_written(const WrittenTensors *written) {
    json_t *files = json_array();
    for (size_t i = 0; i < written->count; i++) {
        const WrittenTensor *file = &written->items[i];
        files =
            json_push(files, json_pack("{so so ss so}", "path", json_of_text(file->path), "name",
                                       json_of_text(file->name), "dtype", dtype_name(file->type),
                                       "shape", json_of_shape(&file->shape)));
    }
    return json_pack("{si so}", "schema", JSON_SCHEMA_VERSION, "files", files);
}

static bool run_run(Scope *scope, Invocation *invocation) {
    RunTask *task = invocation->settings;
    task->path = invocation->operands.items[0];
    task->case_name = invocation->case_name;
    task->data = invocation->data;
    task->random = option_given(invocation, "random");
    if (!task->folder)
        return fail(scope, ERROR_INPUT, "run needs -o DIR, the folder to write to");
    WrittenTensors written = {0};
    if (!task_run(scope, task, &written))
        return false;
    if (invocation->format == FORMAT_JSON)
        return console_json(scope, invocation->console, json_of_written(&written));
    Writer *output = console_output(invocation->console);
    for (size_t i = 0; i < written.count; i++) {
        const WrittenTensor *file = &written.items[i];
        writer_line(output, "%s  %s  %s %s", file->path, file->name, dtype_name(file->type),
                    shape_text(&file->shape).text);
    }
    return true;
}

const Command COMMAND_RUN = {
    .name = "run",
    .usage = "MODEL -o DIR",
    .summary = "write the outputs that the model gives",
    .description = "Evaluates a model in float64 and writes DIR/input_N.pb and DIR/output_N.pb, so "
                   "that DIR is a data set. The inputs come from the model's folder, from --input "
                   "or from --random.",
    .examples = "convcheck run model.onnx --random 1 -o test_data_set_0\n"
                "convcheck run model.onnx --input x.npy --npy --every-conv -o reference\n",
    .min_operands = 1,
    .max_operands = 1,
    .groups = GROUP_DATA | GROUP_CASE,
    .options = OPTIONS,
    .settings_size = sizeof(RunTask),
    .run = run_run,
};
