#include "cli/reporting.h"
#include "cli/runtime.h"
#include "commands/laws/show.h"
#include "report/phrases.h"

typedef struct {
    const char *node, *matrix;
    bool brief;
} LawsSettings;

static const Option OPTIONS[] = {
    {"node", "NAME", read_text, offsetof(LawsSettings, node),
     .help = "only this conv, with the reasons, the witness and the table of shifts"},
    {"brief", NULL, read_flag, offsetof(LawsSettings, brief),
     .help = "one line for each conv, also where a case has only one"},
    {"matrix", "FILE", read_text, offsetof(LawsSettings, matrix),
     .help = "instead, write one conv's matrix, outputs by inputs, to a .npy file"},
    {0}};

static bool report_matrix(Scope *scope, Invocation *invocation, const char *file,
                          const WrittenMatrix *matrix) {
    if (invocation->format == FORMAT_JSON)
        return console_json(scope, invocation->console,
                            json_pack("{si s{so so so so so sb}}", "schema", JSON_SCHEMA_VERSION,
                                      "matrix", "path", json_of_text(file), "node",
                                      json_of_text(matrix->node), "shape",
                                      json_of_shape(&matrix->shape), "x", json_of_shape(&matrix->x),
                                      "y", json_of_shape(&matrix->y), "seeded", matrix->seeded));
    writer_line(console_output(invocation->console),
                "%s: float64 %s, the matrix of %s from X %s to Y %s, without the bias%s", file,
                shape_text(&matrix->shape).text, matrix->node, shape_text(&matrix->x).text,
                shape_text(&matrix->y).text, matrix->seeded ? ", with seeded weights" : "");
    return true;
}

static bool write_matrix(Scope *scope, Invocation *invocation) {
    const LawsSettings *settings = invocation->settings;
    const char *file = settings->matrix;
    if (invocation->operands.count > 1 || runtime_requested(invocation))
        return fail(scope, ERROR_INPUT, "--matrix takes one PATH, and no runtime");
    if (invocation_reads(invocation, file))
        return fail(scope, ERROR_INPUT, "--matrix %s would replace a file that this run reads",
                    file);
    if (!text_ends_with(file, ".npy"))
        return fail(scope, ERROR_INPUT, "--matrix %s: the name must end in .npy", file);
    SubjectChoice choice = invocation_choice(invocation, settings->node);
    WrittenMatrix matrix;
    return task_laws_matrix(scope, &choice, file, &matrix) &&
           report_matrix(scope, invocation, file, &matrix);
}

typedef struct {
    Invocation *invocation;
    json_t *cases; // NULL for text
} Listener;

static bool accept_case(Scope *scope, void *state, const CaseLaws *laws) {
    Listener *listener = state;
    Console *console = listener->invocation->console;

    if (listener->cases)
        return json_array_append_new(listener->cases, json_of_case_laws(scope, laws)) == 0 ||
               fail(scope, ERROR_LIMIT, "out of memory");
    return write_case_laws(scope, console_output(console), laws) && console_flush(scope, console);
}

static bool run_laws(Scope *scope, Invocation *invocation) {
    const LawsSettings *settings = invocation->settings;
    if (settings->matrix)
        return write_matrix(scope, invocation);
    Listener listener = {invocation, NULL};
    LawsTask task = {invocation->operands, invocation->case_name, settings->node,
                     invocation->data,     .accept = accept_case, .listener = &listener};
    task.detail = invocation->format == FORMAT_JSON ? DETAIL_ALWAYS
                  : settings->brief                 ? DETAIL_NEVER
                                                    : DETAIL_IF_ALONE;
    AdapterOptions runtime = {0};
    if (runtime_requested(invocation) && !(runtime_choose(scope, invocation, &runtime) &&
                                           (task.runtime = adapter_start(scope, &runtime))))
        return false;
    RunResult run;
    if ((invocation->format == FORMAT_JSON && !json_keep(scope, listener.cases = json_array())) ||
        !task_laws(scope, &task, &run))
        return false;
    invocation->status = run_status(&run, false);
    if (listener.cases)
        return console_json(scope, invocation->console,
                            json_pack("{si so sO}", "schema", JSON_SCHEMA_VERSION, "runtime",
                                      json_of_text(runtime.name), "cases", listener.cases));
    writer_line(console_output(invocation->console), "%s%s%s", phrase_summary(&run).text,
                runtime.name ? ", on " : "", runtime.name ? runtime.name : "");
    return true;
}

const Command COMMAND_LAWS = {
    .name = "laws",
    .usage = "PATH... [-- COMMAND...]",
    .summary = "check linearity, the adjoint, the null space and shifts",
    .description =
        "Checks five laws for each conv: linear, affine, adjoint, injective and shift. T is the "
        "node without its bias, and T* the other operator with the same weights. Most convs lose "
        "information, so injective usually fails, and that leaves the status 0. With a runtime, "
        "the laws test it instead of the reference, and one that it breaks gives the status 1.",
    .examples = "convcheck laws model.onnx\n"
                "convcheck laws model.onnx --node /stem/Conv\n"
                "convcheck laws model.onnx --node /stem/Conv --matrix stem.npy\n"
                "convcheck laws model.onnx --runtime onnxruntime\n",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .takes_program = true,
    .groups = GROUP_DATA | GROUP_CASE | GROUP_RUNTIME,
    .options = OPTIONS,
    .settings_size = sizeof(LawsSettings),
    .run = run_laws,
};
