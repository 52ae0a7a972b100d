#include "commands/diff/diff.h"

#include "base/file.h"
#include "commands/case_choice.h"
#include "commands/diff/ends.h"
#include "commands/diff/forks.h"
#include "commands/diff/one_run.h"
#include "commands/diff/probe.h"
#include "diagnose/trace/locate.h"
#include "formats/onnx/onnx.h"

// Large probes are this many times normal ones. That takes most values past a Relu6's limit, and
// leaves float16 room for a gain of 100.
static const double LARGE_PROBE = 128;

// Each costs two more comparisons. This allows for all the ways through three Ifs in a row.
enum { MOST_FORKS = 7 };

static bool shows_change(const CaseResult *result) {
    for (size_t i = 0; i < result->trace.divergence_count; i++)
        if (!result->trace.divergences[i].of_range)
            return true;
    return false;
}

static bool replace_result(Scope *scope, const CaseResult *probed, const char *inputs,
                           CaseResult *result) {
    Snippet said = snippet_format("The first inputs hid that; it shows on %s.", inputs);
    *result = *probed;
    return (result->message = text_format(scope, "%s %s", probed->message, said.text)) &&
           (result->trace.summary = text_format(
                scope, "%s %s", said.text, probed->trace.summary ? probed->trace.summary : ""));
}

static bool is_decided(const CaseResult *probed) {
    return probed->verdict == VERDICT_PASS || shows_change(probed);
}

static bool settle_idle_part(Scope *scope, const CaseResult *probed, CaseResult *result) {
    *result = *probed;
    return add_to_summary(scope, "These are other inputs, as the first left a part idle.", result);
}

// Replaces the result if seeded values of that size part the models, or exercise what was left
// open. A model may refuse them.
static bool diff_on_probe(Scope *scope, const Case *first, const Graph *second, uint64_t seed,
                          double size, const JudgeOptions *options, CaseResult *result) {
    Scope scratch = scope_open(scope->context);
    Case probe = *first, unused = {.graph = second};
    CaseResult probed = {0};
    bool seeded = false;
    bool ok = share_inputs(&scratch, seed, &probe, &unused, &seeded);
    Bindings inputs = probe.inputs;
    probe.seeded = true;
    bool ran = false;
    for (int cautious = 0; ok && cautious < 2 && !(ran && is_decided(&probed)); cautious++) {
        probed = (CaseResult){0};
        ok = probe_inputs(&scratch, &inputs, (Probe){{seed}, size, cautious}, &probe.inputs);
        ran = ok && diff_once(scope, &probe, second, seed, options, &probed);
        ok = ok && (ran || !error_is_cancellation(scope));
    }
    scope_close(&scratch);
    if (!ran)
        return ok || !error_is_cancellation(scope);
    if (result->trace.unexercised && probed.verdict == VERDICT_PASS)
        return settle_idle_part(scope, &probed, result);
    if (!shows_change(&probed))
        return true;
    return replace_result(scope, &probed,
                          size == LARGE_PROBE ? snippet_format("normal values times %g", size).text
                                              : "seeded ones",
                          result);
}

static bool shows_no_fault(const CaseResult *result) {
    return result->verdict == VERDICT_PASS || result->verdict == VERDICT_UNCHECKED;
}

// Only values can tell a change from another way to write the same. A quantized model is made for
// small ones alone. A branch that is `forced` may be meant for large ones.
static bool diff_and_probe(Scope *scope, const Case *first, const Graph *second, uint64_t seed,
                           const JudgeOptions *options, bool forced, CaseResult *result) {
    if (!diff_once(scope, first, second, seed, options, result))
        return false;
    if (!shows_no_fault(result))
        return true;
    int rewrites = result->trace.rewrites;
    bool given = false, quantized = is_quantized(first->graph) != is_quantized(second);
    for (size_t i = 0; i < first->inputs.count; i++)
        given |= first->inputs.items[i].tensor.data != NULL;
    bool doubted = given && (rewrites & REWRITE_OPERATORS || !is_one_varied_signal(&first->inputs));
    bool limited = !quantized && (rewrites & REWRITE_LIMITS || (forced && rewrites));
    return (!doubted || diff_on_probe(scope, first, second, seed, quantized ? SUITED_SIZE : 1,
                                      options, result)) &&
           (!shows_no_fault(result) || !limited ||
            diff_on_probe(scope, first, second, seed, LARGE_PROBE, options, result));
}

typedef struct {
    uint64_t seed;
    const JudgeOptions *options;
    int forks_left;
} Comparer;

// Replaces a result that a rewritten branch leaves open, if the models pass with that If forced
// either way. A difference there proves nothing: the branch may be right for what really takes it.
static bool diff_each_way(Scope *scope, const Case *first, const Graph *second, bool forced,
                          Comparer *comparer, CaseResult *result) {
    if (!diff_and_probe(scope, first, second, comparer->seed, comparer->options, forced, result))
        return false;
    Fork fork = result->trace.fork;
    if (result->verdict != VERDICT_UNCHECKED || !fork.found || comparer->forks_left-- <= 0)
        return true;
    CaseResult way = {.verdict = VERDICT_PASS};
    bool ok = true;
    for (int other = 1; ok && other >= 0 && way.verdict == VERDICT_PASS; other--) {
        Scope scratch = scope_open(scope->context);
        Case fixed = *first;
        const Graph *theirs =
            graph_with_decision(&scratch, second, fork.conditions[1], fork.held[1] != other);
        fixed.graph =
            graph_with_decision(&scratch, first->graph, fork.conditions[0], fork.held[0] != other);
        way = (CaseResult){0};
        ok = theirs && fixed.graph &&
             diff_each_way(scope, &fixed, theirs, forced || other, comparer, &way);
        scope_close(&scratch);
    }
    if (ok && way.verdict == VERDICT_PASS)
        *result = way;
    return ok || !error_is_cancellation(scope);
}

static bool has_open_input(const Graph *graph) {
    for (size_t i = 0; i < graph->input_count; i++)
        if (!shape_known(&graph->values[graph->inputs[i]].declared.shape))
            return true;
    return false;
}

// `ran` says whether the first model takes those sizes.
static bool diff_on_sizes(Scope *scope, const Case *first, const Graph *second, uint64_t seed,
                          Sizes sizes, const JudgeOptions *options, Resized *resized,
                          CaseResult *probed, bool *ran) {
    Scope scratch = scope_open(scope->context);
    Case probe = *first, unused = {.graph = second};
    bool seeded = false;
    bool ok = share_inputs(&scratch, seed, &probe, &unused, &seeded) &&
              probe_sizes(&scratch, &probe, second, sizes, resized);
    probe.seeded = true;
    probe.inputs = ok ? resized->inputs : (Bindings){0};
    *ran = ok && *resized->said.text && diff_once(scope, &probe, second, seed, options, probed);
    scope_close(&scratch);
    return ok && (*ran || !*resized->said.text || !error_is_cancellation(scope));
}

// An export may have taken a size for a constant.
static bool diff_resized(Scope *scope, const Case *first, const Graph *second, uint64_t seed,
                         const JudgeOptions *options, CaseResult *result) {
    CaseResult probed = {0};
    Resized resized;
    bool ran = false;
    for (Sizes sizes = SIZES_AWKWARD; !ran && sizes <= SIZES_SCALED; sizes++)
        if (!diff_on_sizes(scope, first, second, seed, sizes, options, &resized, &probed, &ran))
            return false;
    if (ran && (shows_change(&probed) || probed.verdict == VERDICT_INVALID))
        return replace_result(scope, &probed, resized.said.text, result);
    Snippet outcome =
        ran && probed.verdict == VERDICT_PASS
            ? snippet_format("They also agree on %s.", resized.said.text)
            : snippet_format("They could not be compared on %s, %s.", resized.said.text,
                             ran ? "as the seeded values decide nothing"
                                 : "which the first model or a limit refuses");
    if (*resized.said.text && !add_to_summary(scope, outcome.text, result))
        return false;
    return !resized.fixed ||
           add_to_summary(scope,
                          snippet_format("The second model takes %.300s only as %s.",
                                         resized.fixed->name,
                                         shape_text(&resized.fixed->declared.shape).text)
                              .text,
                          result);
}

bool diff_models(Scope *scope, const Case *first, const Graph *second, uint64_t seed,
                 const JudgeOptions *options, CaseResult *result) {
    Scope scratch = scope_open(scope->context);
    Case shared = *first;
    Comparer comparer = {seed, options, MOST_FORKS};
    bool ok =
        share_defaults(&scratch, &shared, &second) &&
        diff_each_way(scope, &shared, second, false, &comparer, result) &&
        (comparer.forks_left == MOST_FORKS || result->verdict != VERDICT_PASS ||
         add_to_summary(scope, "Each If with a rewritten branch was forced both ways.", result)) &&
        (!shows_no_fault(result) || !has_open_input(shared.graph) ||
         diff_resized(scope, &shared, second, seed, options, result));
    scope_close(&scratch);
    return ok;
}

static bool diff_files(Scope *scope, const DiffTask *task, CaseResult *result) {
    Scope scratch = scope_open(scope->context);
    DataOptions data = task->data;
    Case first;
    Graph second;
    MappedFiles files = {0};
    data.inputs_only = true;
    data.no_guesses = !task->case_name;
    bool ok =
        (task->random ? case_choose_without_folder : case_choose)(&scratch, task->first,
                                                                  task->case_name, &data, &first) &&
        onnx_read_model(&scratch, task->second, &second) &&
        diff_models(scope, &first, &second, task->seed, &task->judge, result) &&
        (!*first.name ||
         add_to_summary(scope, snippet_format("The inputs are those of %.300s.", first.name).text,
                        result));
    ok &= files_list_mapped(&scratch, &files) && files_unchanged(&scratch, &files);
    scope_close(&scratch);
    return ok;
}

bool task_diff(Scope *scope, const DiffTask *task, RunResult *run) {
    CaseResult *result = scope_alloc(scope, 1, sizeof *result);
    if (!result)
        return false;
    if (!diff_files(scope, task, result) && !result_from_error(scope, result))
        return false;
    result->path = result->file = task->second;
    *run = (RunResult){.case_count = 1, .cases = result};
    return !task->sink.accept || task->sink.accept(task->sink.listener, result, false);
}
