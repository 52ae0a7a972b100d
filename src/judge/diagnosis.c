#include "judge/diagnosis.h"

#include "judge/explanation.h"
#include "judge/pictures.h"
#include "judge/residual.h"

// Once something explains the mismatch, a better explanation is unlikely and gets little time.
static const double SECONDS_TO_DOUBT_PRECISION = 10, SECONDS_TO_DOUBT_A_MATCH = 2;

static int producer_of(const Trial *trial, const TrialOutput *output) {
    return trial->inquiry->graph->values[output->value].producer;
}

static bool has_intermediates(const Trial *trial) {
    const Graph *graph = trial->inquiry->graph;
    size_t final = 0;
    for (size_t i = 0; i < trial->count; i++)
        for (size_t j = 0; j < graph->output_count; j++)
            final += graph->outputs[j] == trial->outputs[i].value;
    if (final < trial->count)
        return true;
    for (size_t i = 0; i < trial->count; i++) { // an output that also feeds other nodes
        const TrialOutput *output = &trial->outputs[i];
        if ((int)trial->inquiry->schedule.values[output->value].last_use >
            producer_of(trial, output))
            return true;
    }
    return false;
}

// A trial of the outputs that `only` picks (NULL: all that could be judged), computed from the
// stored tensors before it.
static bool retry(Scope *scope, const Trial *whole, const TrialOutput *only, Trial *part) {
    Inquiry *inquiry = scope_copy(scope, whole->inquiry, 1, sizeof *inquiry);
    if (!inquiry)
        return false;
    const Bindings given = inquiry->given;
    inquiry->given = inquiry->stored = (Bindings){0};
    bool ok = true;
    for (size_t i = 0; ok && i < given.count; i++)
        ok = bindings_add(scope, &inquiry->given, given.items[i].value, &given.items[i].tensor);
    for (size_t i = 0; ok && i < whole->count; i++) {
        const TrialOutput *output = &whole->outputs[i];
        Tensor stored = *output->stored;
        stored.type = output->computed.tensor.type;
        if (only ? output == only : output->standing != STANDING_UNJUDGED)
            ok = bindings_add(scope, &inquiry->stored, output->value, output->stored);
        else if (only && output->standing == STANDING_COMPARED &&
                 producer_of(whole, output) < producer_of(whole, only))
            ok = bindings_add(scope, &inquiry->given, output->value, &stored);
    }
    return ok && inquiry_prepare(scope, inquiry) &&
           trial_run(scope, inquiry, NULL, replay_options(NULL), part) &&
           trial_judge(scope, part, inquiry->options->precision);
}

static const TrialOutput *next_differing(const Trial *trial, const TrialOutput *after) {
    const TrialOutput *next = NULL;
    for (size_t i = 0; i < trial->count; i++) {
        const TrialOutput *output = &trial->outputs[i];
        int node = producer_of(trial, output);
        if (output_differs(output) && (!after || node > producer_of(trial, after)) &&
            (!next || node < producer_of(trial, next)))
            next = output;
    }
    return next;
}

// The first stored tensor that differs by more than rounding, given the stored ones before it;
// failing that, the first that differs at all.
static bool find_divergence(Scope *scope, const Trial *trial, Trial *part) {
    bool found = false;
    for (const TrialOutput *output = next_differing(trial, NULL); output;
         output = next_differing(trial, output)) {
        Scope scratch = scope_open(scope->context);
        Trial candidate;
        PrecisionFinding finding = {0};
        bool ok = retry(&scratch, trial, output, &candidate);
        bool differs = ok && output_differs(&candidate.outputs[0]);
        ok = ok && (!differs || find_precision(scope->context, &candidate, &finding));
        if (ok && differs && (!found || !finding.named)) {
            *part = candidate;
            found = true;
            scope_merge(scope, &scratch);
        }
        scope_close(&scratch);
        if (!ok || (differs && !finding.named))
            return ok;
    }
    return found || retry(scope, trial, NULL, part);
}

static bool note_divergence(Scope *scope, const Trial *part, Text *message, CaseResult *result) {
    const Graph *graph = part->inquiry->graph;
    const TrialOutput *first = next_differing(part, NULL);
    if (!first || producer_of(part, first) == ABSENT)
        return true;
    const Node *node = &graph->nodes[producer_of(part, first)];
    char *note =
        text_format(scope, "%s, the output of this %s, is the first stored tensor to differ",
                    graph->values[first->value].name, node->op);
    text_add(message, " The first stored tensor to diverge is the output of %s.", node->name);
    return note &&
           result_add_finding(scope, result, "first-divergence", LEVEL_NOTE, node->name, note);
}

static bool choose_part(Scope *scope, Scope *scratch, const Trial *trial, Trial *part,
                        Text *message, CaseResult *result) {
    bool all_judged = true;
    for (size_t i = 0; i < trial->count; i++)
        all_judged &= trial->outputs[i].standing != STANDING_UNJUDGED;
    *part = *trial;
    if (has_intermediates(trial))
        return find_divergence(scratch, trial, part) &&
               note_divergence(scope, part, message, result);
    return all_judged || retry(scratch, trial, NULL, part);
}

static bool look_for_matches(Search *search, const PrecisionFinding *finding) {
    double seconds = search->baseline->inquiry->options->search_seconds, start = clock_seconds();
    bool fine_rounding = finding->named && finding->named != PRECISION_BFLOAT16;
    search->deadline =
        start + (fine_rounding ? fmin(seconds, SECONDS_TO_DOUBT_PRECISION) : seconds);
    search->precision_explains = finding->named != PRECISION_DECLARED;
    if (!search_run(search))
        return false;
    if (!has_simple_match(search) && !finding->named) {
        if (search->match_count)
            search->deadline = fmin(search->deadline, clock_seconds() + SECONDS_TO_DOUBT_A_MATCH);
        if (!search_pairs(search))
            return false;
    }
    search->cut_short &= !search->match_count;
    rank_matches(search);
    return true;
}

static bool describe_unexplained(Scope *scratch, const Trial *part, const PrecisionFinding *finding,
                                 const CaseResult *result, Text *message) {
    const TrialOutput *first = next_differing(part, NULL);
    Pair pair;
    text_add(message, "The mismatch is unexplained");
    if (first && tensor_count(first->stored) == tensor_count(&first->computed.tensor)) {
        if (!pair_make(scratch, &first->computed.tensor, first->stored, &pair))
            return false;
        text_add(message, ": %s",
                 first->standing == STANDING_COMPARED
                     ? describe_residual(&pair).text
                     : describe_reshaping(&pair, &first->stored->shape).text);
    }
    if (part->inquiry->options->search_seconds <= 0)
        text_add(message, " (the search for a cause is off)");
    text_add(message, ".");
    if (finding->tolerated)
        text_add(message,
                 " It is small enough for --precision %s, but does not look like that "
                 "rounding.",
                 precision_name(finding->tolerated));
    if (first && first->computed.quantized)
        text_add(message, " onnxruntime's default int8 kernels for AVX2 differ this much from the "
                          "graph, unless session.x64quantprecision is 1.");
    for (size_t i = 0; i < result->finding_count; i++)
        if (result->findings[i].level == LEVEL_WARNING) {
            text_add(message, " See the warning %s on %s.", result->findings[i].id,
                     result->findings[i].node);
            break;
        }
    return true;
}

static void name_first_explanation(const Explanation *explanation, Text *message) {
    text_add(message, " Cause: %s", explanation->causes[0]);
    if (explanation->cause_count > 1)
        text_add(message, " and %s", explanation->causes[1]);
    if (explanation->nodes.count == 1)
        text_add(message, " in %s.", explanation->nodes.items[0]);
    else if (explanation->nodes.count)
        text_add(message, " in %zu nodes.", explanation->nodes.count);
    else
        text_add(message, ".");
}

static bool conclude(Scope *scope, Scope *scratch, const Trial *part,
                     const PrecisionFinding *finding, Text *message, CaseResult *result) {
    Text remark = {.scope = scope};
    if (result->explanation_count)
        name_first_explanation(&result->explanations[0], message);
    else if (!describe_unexplained(scratch, part, finding, result, &remark))
        return false;
    if (result->search_cut_short) {
        text_separate(&remark, " ");
        text_add(&remark, "The search for a wrong convention was cut short%s.",
                 finding->named ? "" : "; --search-time gives it longer");
    }
    if (!(result->remark = text_finish(&remark)))
        return false;
    text_add(message, "%s%s", *result->remark ? " " : "", result->remark);
    return true;
}

bool diagnose(Scope *scope, Scope *scratch, const Trial *trial, Text *message, CaseResult *result) {
    const JudgeOptions *options = trial->inquiry->options;
    Trial part;
    PrecisionFinding finding = {0};
    Search search = {.scope = scratch, .baseline = &part};
    if (!choose_part(scope, scratch, trial, &part, message, result))
        return false;
    bool searches = options->search_seconds > 0 && next_differing(&part, NULL);
    if (searches &&
        (!find_precision(scope->context, &part, &finding) || !look_for_matches(&search, &finding)))
        return false;
    for (size_t i = 0; i < search.match_count; i++)
        if (!explain_match(scope, &part, &search.matches[i], result))
            return false;
    if (!search.match_count && finding.named &&
        (!explain_precision(scope, &part, finding.named, result) ||
         (finding.also_float16 && !explain_precision(scope, &part, PRECISION_FLOAT16, result))))
        return false;
    result->search_cut_short = search.cut_short;
    if (!conclude(scope, scratch, &part, &finding, message, result))
        return false;
    return !options->pictures || !search.match_count ||
           picture_explained(scope, scratch, &part, &search.matches[0].replay, result);
}
