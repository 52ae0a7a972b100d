#include "commands/fix/repair.h"

#include "formats/onnx/onnx.h"
#include "graph/evaluate.h"
#include "mistakes/replay.h"

#include "base/name_map.h"
#include "commands/case_part.h"
#include "commands/gap.h"
#include <string.h>

typedef struct {
    Scope *scope;
    const Repair *repair;
    const Graph *old;
    Graph fixed;
    int *counterparts; // for each old value, the new one; ABSENT if the edit removed it
    Text checked;
    size_t left_out; // comparisons that could not be made
} Verifier;

// Subgraphs may repeat a name, but the order of values stays.
static bool find_counterparts(Verifier *verifier) {
    Scope *scope = verifier->scope;
    const Graph *old = verifier->old, *fixed = &verifier->fixed;
    NameMap first = {0};
    int *next = scope_alloc(scope, fixed->value_count, sizeof *next); // of the same name
    verifier->counterparts = scope_alloc(scope, old->value_count, sizeof(int));
    bool ok = next && verifier->counterparts;
    for (int i = (int)fixed->value_count; ok && i-- > 0;) {
        next[i] = name_map_get(&first, fixed->values[i].name);
        ok = name_map_put(scope, &first, fixed->values[i].name, i);
    }
    for (size_t i = 0; ok && i < old->value_count; i++) {
        int found = verifier->counterparts[i] = name_map_get(&first, old->values[i].name);
        ok = found == ABSENT || name_map_put(scope, &first, old->values[i].name, next[found]);
    }
    return ok;
}

static bool rebind(Scope *scope, const Verifier *verifier, const Bindings *old, Bindings *moved) {
    *moved = (Bindings){0};
    for (size_t i = 0; i < old->count; i++) {
        int value = verifier->counterparts[old->items[i].value];
        if (value != ABSENT && !bindings_add(scope, moved, value, &old->items[i].tensor))
            return false;
    }
    return true;
}

// Evaluates no further than it must, and keeps those of the wanted values that can be computed.
static bool evaluate(Scope *scope, const Graph *graph, const Bindings *given,
                     const Mistake *mistake, Bindings *wanted) {
    EvaluationOptions options = {.activity = "checking the result",
                                 .hooks = {mistake_hook(mistake)}};
    size_t kept = 0;
    if (!graph_evaluate_some(scope, graph, given, options, wanted))
        return false;
    for (size_t i = 0; i < wanted->count; i++)
        if (wanted->items[i].tensor.data)
            wanted->items[kept++] = wanted->items[i];
    wanted->count = kept;
    return true;
}

// Has no data if the value cannot be computed.
static bool evaluate_part(Scope *scope, const CasePart *part, const Bindings *given,
                          Tensor *value) {
    Binding wanted = {.value = part->value};
    bool ok = graph_evaluate_some(scope, part->surveyed.test_case.graph, given,
                                  (EvaluationOptions){0}, &(Bindings){1, &wanted});
    *value = wanted.tensor;
    return ok;
}

// Also reaches a node that the whole model hides, or that this input does not run.
static bool verify_node(Scope *scratch, const Verifier *verifier, PartMaker *old, PartMaker *fixed,
                        const NodeChange *change, size_t *count) {
    CasePart part;
    Subject subject;
    Bindings given, given_again;
    Tensor before, after = {0};
    if (!part_of_site(scratch, old, survey_site(&old->whole->survey, change->index), &part) ||
        !subject_operands(scratch, &part.surveyed, part.site, &subject, &given) ||
        !evaluate_part(scratch, &part, &given, &before))
        return !error_is_cancellation(scratch); // it is no fault of the new model
    if (!before.data)
        return true;
    for (size_t i = 0; i < given.count; i++)
        given.items[i].value = part.whole_values[given.items[i].value];
    int output = verifier->counterparts[part.whole_values[part.value]];
    if (!rebind(scratch, verifier, &given, &given_again) ||
        !part_make(scratch, fixed, &given_again, output, &part) ||
        !evaluate_part(scratch, &part, &part.surveyed.test_case.inputs, &after))
        return false;
    ++*count;
    return (after.data && shape_equal(&before.shape, &after.shape) &&
            !gaps_between(&before, &after, gap_negligible(&before)).count) ||
           fail(scratch, ERROR_INPUT, "%.300s would give another output", change->node);
}

static bool verify_nodes(Verifier *verifier, const SurveyedCase *surveyed) {
    const Repair *repair = verifier->repair;
    size_t rewritten = 0, verified = 0;
    PartMaker old, fixed;
    bool ok = part_maker_start(verifier->scope, repair_basis(repair), &old) &&
              part_maker_start(verifier->scope, surveyed, &fixed);
    for (size_t i = 0; ok && i < repair->rewrite_count; i++) {
        Scope scratch = scope_open(verifier->scope->context);
        const NodeChange *change = &repair->rewrites[i].change;
        rewritten += change->rewritten;
        ok = !change->rewritten || verify_node(&scratch, verifier, &old, &fixed, change, &verified);
        scope_close(&scratch);
    }
    if (verified < rewritten)
        text_sentence(&verifier->checked, "%zu of the %zu rewritten nodes could not be evaluated.",
                      rewritten - verified, rewritten);
    if (verified)
        text_sentence(&verifier->checked, "%s gives the same output as before on seeded values.",
                      verified < rewritten ? "Each other one" : "Each rewritten node");
    return ok;
}

static bool judge_new(Scope *scope, const Verifier *verifier, const Bindings *inputs,
                      const Bindings *expected, CaseResult *result) {
    JudgeOptions options = verifier->repair->judge;
    Case rebound = {.path = "", .name = "", .graph = &verifier->fixed};
    options.all = options.no_coverage = true;
    options.search_seconds = 0;
    return rebind(scope, verifier, inputs, &rebound.inputs) &&
           rebind(scope, verifier, expected, &rebound.stored) &&
           judge_case(scope, &rebound, &options, result);
}

static bool verify_against_expected(Scope *scope, const Verifier *verifier, const Case *test_case) {
    const Repair *repair = verifier->repair;
    CaseResult result;
    if (!judge_new(scope, verifier, &test_case->inputs, &test_case->stored, &result))
        return false;
    if (result.verdict == VERDICT_FAIL)
        return fail(scope, ERROR_INPUT,
                    "with %s in %.300s%s, it would not match the expected outputs%s%s",
                    mistake_ids_text(&repair->mistake).text,
                    repair->rewrite_count ? repair->rewrites[0].change.node : "no node",
                    repair->rewrite_count > 1 ? " and others" : " alone",
                    *test_case->name ? " of " : "", test_case->name);
    return result.verdict == VERDICT_PASS || fail(scope, ERROR_INPUT, "%s", result.message);
}

// Whether the case has all inputs, in the sizes that --shape asks for.
static bool has_fitting_inputs(const Repair *repair, const Case *test_case) {
    const Graph *graph = test_case->graph;
    for (size_t i = 0; i < graph->input_count; i++) {
        const Tensor *given = bindings_find(&test_case->inputs, graph->inputs[i]);
        const Tensor *shaped = bindings_find(&repair->shaped.test_case.inputs, graph->inputs[i]);
        if (!given || !given->data || (shaped && !shape_equal(&shaped->shape, &given->shape)))
            return false;
    }
    return true;
}

// Seeds the inputs that have no data.
static bool evaluate_old(Scope *scope, const Verifier *verifier, Bindings *inputs,
                         Bindings *outputs) {
    const Graph *graph = verifier->old;
    Survey survey;
    bool ok = graph_survey(scope, graph, inputs, &survey) &&
              survey_require_affordable(scope, graph, &survey) &&
              graph_random_inputs(scope, graph, 1, inputs);
    return ok && bindings_add_outputs(scope, outputs, graph) &&
           evaluate(scope, graph, inputs, &verifier->repair->mistake, outputs) &&
           (outputs->count ||
            fail(scope, ERROR_UNSUPPORTED, "none of its outputs can be computed"));
}

// `passed` counts the comparisons that were made. The first that cannot be made is reported.
static bool verify_against_old(Scope *scope, Verifier *verifier, Bindings inputs, size_t *passed) {
    bool mistaken = verifier->repair->mistake.count > 0;
    Bindings outputs = {0};
    CaseResult result;
    if (!evaluate_old(scope, verifier, &inputs, &outputs)) {
        if (!verifier->left_out++)
            text_sentence(&verifier->checked, "The model as a whole was not evaluated: %s.",
                          scope_error(scope)->message);
        return !mistaken && !error_is_cancellation(scope);
    }
    if (!judge_new(scope, verifier, &inputs, &outputs, &result))
        return false;
    *passed += result.verdict == VERDICT_PASS;
    if (result.verdict != VERDICT_PASS && !verifier->left_out++)
        text_sentence(&verifier->checked, "The model as a whole could not be compared.");
    return result.verdict == VERDICT_PASS || (result.verdict == VERDICT_UNCHECKED && !mistaken) ||
           fail(scope, ERROR_INPUT, "%s", result.message);
}

// Pads that agree at one size may differ at another.
static bool moves_windows_of_any_size(const Verifier *verifier) {
    const Graph *graph = verifier->old;
    const Mistake *mistake = &verifier->repair->mistake;
    bool moves = false, open = false;
    for (int i = 0; i < mistake->count; i++)
        moves |= mistake->variants[i].cause->of_pools;
    for (size_t i = 0; i < graph->input_count; i++) {
        const Shape *shape = &graph->values[graph->inputs[i]].declared.shape;
        for (int axis = 2; axis < shape->rank; axis++)
            open |= shape->dim[axis] == UNKNOWN;
    }
    return moves && open;
}

static bool fits_scales(const Mistake *mistake) {
    bool fits = false;
    for (int i = 0; i < mistake->count; i++)
        fits |= mistake->variants[i].cause->fits_scale;
    return fits;
}

static bool verify_data_sets(Verifier *verifier) {
    const Repair *repair = verifier->repair;
    const Strings *names = &repair->data_set.source->names;
    const char *same =
        repair->mistake.count ? "what the old one does under that cause" : "the same outputs";
    size_t matched = 0, alike = 0, seeded = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < names->count; i++) {
        Scope scratch = scope_open(verifier->scope->context);
        Case test_case;
        ok = source_load_case(&scratch, repair->data_set.source, i, &test_case);
        if (ok && repair->mistake.count && test_case.stored.count)
            matched += ok = verify_against_expected(&scratch, verifier, &test_case);
        else if (ok && has_fitting_inputs(repair, &test_case))
            ok = verify_against_old(&scratch, verifier, test_case.inputs, &alike);
        scope_close(&scratch);
    }
    if (ok && !matched && !alike && !verifier->left_out)
        ok =
            verify_against_old(verifier->scope, verifier, repair->shaped.test_case.inputs, &seeded);
    if (matched && names->count == 1)
        text_sentence(&verifier->checked, "The new model matches the expected outputs%s%s.",
                      *names->items[0] ? " of " : "", names->items[0]);
    else if (matched)
        text_sentence(&verifier->checked,
                      "The new model matches the expected outputs of %zu data set%s.", matched,
                      plural((int64_t)matched));
    if (matched == 1 && moves_windows_of_any_size(verifier))
        text_sentence(&verifier->checked,
                      "That shows one size only, and other pads may agree there; to be sure of the "
                      "others, add a data set that is one element larger.");
    if (matched == 1 && fits_scales(&repair->mistake))
        text_sentence(&verifier->checked,
                      "The scales were fitted to it, and a lost gate or norm would give others for "
                      "another input; check the new model on a second data set.");
    if (alike)
        text_sentence(&verifier->checked,
                      "On the inputs of %zu data set%s, the new model gives %s.", alike,
                      plural((int64_t)alike), same);
    if (seeded)
        text_sentence(&verifier->checked, "On seeded inputs, the new model gives %s.", same);
    return ok;
}

bool repair_verify(Scope *scope, const Repair *repair, const char *path, const char **checked) {
    const Case *test_case = &repair->stored.test_case;
    Verifier verifier = {scope, repair, test_case->graph, .checked = {.scope = scope}};
    SurveyedCase fixed = {.test_case = {"", "", .graph = &verifier.fixed}};
    if (!onnx_read_model(scope, path, &verifier.fixed))
        return false;
    verifier.fixed.file = "";
    if (!case_survey(scope, &fixed) || !find_counterparts(&verifier) ||
        (!repair->mistake.count && !verify_nodes(&verifier, &fixed)) ||
        !verify_data_sets(&verifier))
        return false;
    return (*checked = text_finish(&verifier.checked)) != NULL;
}
