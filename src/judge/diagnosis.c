#include "judge/diagnosis.h"

#include "judge/explanation.h"
#include "judge/pictures.h"
#include "judge/residual.h"

// Once something explains the mismatch, a better explanation is unlikely and gets little time.
static const double SECONDS_TO_DOUBT_PRECISION = 10, SECONDS_TO_DOUBT_A_MATCH = 2;

static int producer_of(const Outputs *outputs, const Output *output) {
    return outputs->setup->graph->values[output->value].producer;
}

static bool has_intermediates(const Outputs *outputs) {
    const Graph *graph = outputs->setup->graph;
    size_t final = 0;
    for (size_t i = 0; i < outputs->count; i++)
        for (size_t j = 0; j < graph->output_count; j++)
            final += graph->outputs[j] == outputs->items[i].value;
    if (final < outputs->count)
        return true;
    for (size_t i = 0; i < outputs->count; i++) { // an output that also feeds other nodes
        const Output *output = &outputs->items[i];
        if ((int)outputs->setup->schedule.values[output->value].last_use >
            producer_of(outputs, output))
            return true;
    }
    return false;
}

// A trial of the outputs that `only` picks (NULL: all that could be judged), computed from the
// stored tensors before it.
static bool retry(Scope *scope, const Outputs *whole, const Output *only, Outputs *part) {
    Setup *setup = scope_copy(scope, whole->setup, 1, sizeof *setup);
    if (!setup)
        return false;
    const Bindings given = setup->given;
    setup->given = setup->stored = (Bindings){0};
    bool ok = true;
    for (size_t i = 0; ok && i < given.count; i++)
        ok = bindings_add(scope, &setup->given, given.items[i].value, &given.items[i].tensor);
    for (size_t i = 0; ok && i < whole->count; i++) {
        const Output *output = &whole->items[i];
        Tensor stored = *output->stored;
        stored.type = output->computed.tensor.type;
        if (only ? output == only : output->state != OUTPUT_UNJUDGED)
            ok = bindings_add(scope, &setup->stored, output->value, output->stored);
        else if (only && output->state == OUTPUT_COMPARED &&
                 producer_of(whole, output) < producer_of(whole, only))
            ok = bindings_add(scope, &setup->given, output->value, &stored);
    }
    return ok && setup_prepare(scope, setup) && outputs_compute(scope, setup, NULL, NULL, part) &&
           outputs_compare(scope, part, setup->options->precision);
}

static const Output *next_differing(const Outputs *outputs, const Output *after) {
    const Output *next = NULL;
    for (size_t i = 0; i < outputs->count; i++) {
        const Output *output = &outputs->items[i];
        int node = producer_of(outputs, output);
        if (output_differs(output) && (!after || node > producer_of(outputs, after)) &&
            (!next || node < producer_of(outputs, next)))
            next = output;
    }
    return next;
}

// The first stored tensor that differs by more than rounding, given the stored ones before it;
// failing that, the first that differs at all.
static bool find_divergence(Scope *scope, const Outputs *outputs, Outputs *part) {
    bool found = false;
    for (const Output *output = next_differing(outputs, NULL); output;
         output = next_differing(outputs, output)) {
        Scope scratch = scope_open(scope->context);
        Outputs candidate;
        PrecisionFinding finding = {0};
        bool ok = retry(&scratch, outputs, output, &candidate);
        bool differs = ok && output_differs(&candidate.items[0]);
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
    return found || retry(scope, outputs, NULL, part);
}

static bool note_divergence(Scope *scope, const Outputs *part, Text *message, CaseResult *result) {
    const Graph *graph = part->setup->graph;
    const Output *first = next_differing(part, NULL);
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

static bool choose_part(Scope *scope, Scope *scratch, const Outputs *outputs, Outputs *part,
                        Text *message, CaseResult *result) {
    bool all_judged = true;
    for (size_t i = 0; i < outputs->count; i++)
        all_judged &= outputs->items[i].state != OUTPUT_UNJUDGED;
    *part = *outputs;
    if (has_intermediates(outputs))
        return find_divergence(scratch, outputs, part) &&
               note_divergence(scope, part, message, result);
    return all_judged || retry(scratch, outputs, NULL, part);
}

static bool look_for_matches(Search *search, const PrecisionFinding *finding) {
    double seconds = search->baseline->setup->options->search_seconds, start = clock_seconds();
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

static bool describe_unexplained(Scope *scratch, const Outputs *part,
                                 const PrecisionFinding *finding, const CaseResult *result,
                                 Text *message) {
    const Output *first = next_differing(part, NULL);
    Pair pair;
    text_add(message, "The mismatch is unexplained");
    if (first && tensor_count(first->stored) == tensor_count(&first->computed.tensor)) {
        if (!pair_make(scratch, &first->computed.tensor, first->stored, &pair))
            return false;
        text_add(message, ": %s",
                 first->state == OUTPUT_COMPARED
                     ? describe_residual(&pair).text
                     : describe_reshaping(&pair, &first->stored->shape).text);
    }
    if (part->setup->options->search_seconds <= 0)
        text_add(message, " (the search for a cause is off)");
    text_add(message, ".");
    if (finding->tolerated)
        text_add(message,
                 " It is small enough for --precision %s, but does not look like that "
                 "rounding.",
                 precision_name(finding->tolerated));
    if (first && first->history.quantized)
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

static bool conclude(Scope *scope, Scope *scratch, const Outputs *part,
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

bool diagnose(Scope *scope, Scope *scratch, const Outputs *outputs, Text *message,
              CaseResult *result) {
    const JudgeOptions *options = outputs->setup->options;
    Outputs part;
    PrecisionFinding finding = {0};
    Search search = {.scope = scratch, .baseline = &part};
    if (!choose_part(scope, scratch, outputs, &part, message, result))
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
           picture_explained(scope, scratch, &part, &search.matches[0].mistake, result);
}
