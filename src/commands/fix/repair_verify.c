#include "commands/fix/repair.h"

#include "formats/onnx/onnx.h"
#include "graph/evaluate.h"
#include "mistakes/replay.h"
#include "tolerance/comparison.h"

typedef struct {
    Scope *scope;
    const Repair *repair;
    const Graph *old;
    Graph fixed;
    Text checked;
} Verifier;

// Subgraphs may repeat a name, but the order of values stays. ABSENT if the edit removed it.
static int counterpart(const Verifier *verifier, int value) {
    const char *name = verifier->old->values[value].name;
    int earlier = 0;
    for (int i = 0; i < value; i++)
        earlier += text_equal(verifier->old->values[i].name, name);
    for (size_t i = 0; i < verifier->fixed.value_count; i++)
        if (text_equal(verifier->fixed.values[i].name, name) && !earlier--)
            return (int)i;
    return ABSENT;
}

static bool rebind(Scope *scope, const Verifier *verifier, const Bindings *old, Bindings *moved) {
    *moved = (Bindings){0};
    for (size_t i = 0; i < old->count; i++) {
        int value = counterpart(verifier, old->items[i].value);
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

// That the old model cannot be evaluated is no fault of the new one.
static bool is_excused(const Scope *scope) {
    return scope_error(scope)->kind != ERROR_CANCELLED;
}

static bool are_alike(const Tensor *before, const Tensor *after) {
    bool alike = shape_equal(&before->shape, &after->shape);
    double allowed = 1e-10 * finite_rms(tensor_doubles(before), tensor_count(before));
    for (size_t i = 0; alike && i < tensor_count(before); i++)
        alike = distance(tensor_at(before, i), tensor_at(after, i)) <= allowed;
    return alike;
}

// Reaches nodes that an evaluation of the whole model does not, such as those in a Loop.
static bool verify_node(Scope *scratch, const Verifier *verifier, const NodeChange *change,
                        size_t *count) {
    const SurveyedCase *basis = repair_basis(verifier->repair);
    const ConvSite *site = survey_site(&basis->survey, change->site->node);
    Subject subject;
    Bindings given, before = {0}, given_again, after;
    if (!subject_operands(scratch, basis, site, &subject, &given) ||
        !bindings_add(scratch, &before, subject.node->outputs[0], &(Tensor){0}) ||
        !evaluate(scratch, basis->test_case.graph, &given, NULL, &before))
        return is_excused(scratch);
    if (!before.count)
        return true;
    if (!rebind(scratch, verifier, &given, &given_again) ||
        !rebind(scratch, verifier, &before, &after) ||
        !evaluate(scratch, &verifier->fixed, &given_again, NULL, &after))
        return false;
    ++*count;
    return (after.count && are_alike(&before.items[0].tensor, &after.items[0].tensor)) ||
           fail(scratch, ERROR_INPUT, "%.300s would give another output", change->node);
}

static bool verify_nodes(Verifier *verifier) {
    const Repair *repair = verifier->repair;
    size_t rewritten = 0, verified = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < repair->change_count; i++) {
        Scope scratch = scope_open(verifier->scope->context);
        rewritten += repair->changes[i].rewritten;
        ok = !repair->changes[i].rewritten ||
             verify_node(&scratch, verifier, &repair->changes[i], &verified);
        scope_close(&scratch);
    }
    if (verified < rewritten)
        text_add(&verifier->checked, "%zu of the %zu rewritten nodes could not be evaluated. ",
                 rewritten - verified, rewritten);
    if (verified)
        text_add(&verifier->checked, "%s gives the same output as before on seeded values. ",
                 verified < rewritten ? "Each other one" : "Each rewritten node");
    return ok;
}

static bool judge_new(Verifier *verifier, const Bindings *inputs, const Bindings *expected,
                      CaseResult *result) {
    JudgeOptions options = verifier->repair->judge;
    Case rebound = {.path = "", .name = "", .graph = &verifier->fixed};
    options.all = options.no_coverage = true;
    options.search_seconds = 0;
    return rebind(verifier->scope, verifier, inputs, &rebound.inputs) &&
           rebind(verifier->scope, verifier, expected, &rebound.stored) &&
           judge_case(verifier->scope, &rebound, &options, result);
}

static bool verify_against_stored(Verifier *verifier) {
    const Case *test_case = &verifier->repair->stored.test_case;
    CaseResult result;
    if (!judge_new(verifier, &test_case->inputs, &test_case->stored, &result))
        return false;
    text_add(&verifier->checked, "The new model matches the stored outputs%s%s.",
             *test_case->name ? " of " : "", test_case->name);
    if (result.verdict == VERDICT_FAIL)
        return fail(verifier->scope, ERROR_INPUT,
                    "with %s in %.300s%s, it would still not match the stored outputs; `convcheck "
                    "check` names the causes that do",
                    mistake_ids_text(&verifier->repair->mistake).text,
                    verifier->repair->change_count ? verifier->repair->changes[0].node : "no node",
                    verifier->repair->change_count > 1 ? " and others" : " alone");
    return result.verdict == VERDICT_PASS ||
           fail(verifier->scope, ERROR_INPUT, "%s", result.message);
}

// The stored inputs, unless they are missing or --shape asks for other sizes.
static bool has_fitting_inputs(const Repair *repair) {
    const Bindings *stored = &repair->stored.test_case.inputs;
    const Graph *graph = repair->stored.test_case.graph;
    for (size_t i = 0; i < graph->input_count; i++) {
        const Tensor *given = bindings_find(stored, graph->inputs[i]);
        const Tensor *shaped = bindings_find(&repair->shaped.test_case.inputs, graph->inputs[i]);
        if (!given || !given->data || (shaped && !shape_equal(&shaped->shape, &given->shape)))
            return false;
    }
    return true;
}

static bool evaluate_old(Verifier *verifier, bool stored, Bindings *inputs, Bindings *outputs) {
    const Repair *repair = verifier->repair;
    const SurveyedCase *from = stored ? &repair->stored : &repair->shaped;
    const Graph *graph = from->test_case.graph;
    Scope *scope = verifier->scope;
    *inputs = from->test_case.inputs;
    bool ok = survey_require_affordable(scope, graph, &from->survey) &&
              (stored || graph_random_inputs(scope, graph, 1, inputs));
    for (size_t i = 0; ok && i < graph->output_count; i++)
        ok = bindings_find(outputs, graph->outputs[i]) ||
             bindings_add(scope, outputs, graph->outputs[i], &(Tensor){0});
    return ok && evaluate(scope, graph, inputs, &repair->mistake, outputs) &&
           (outputs->count ||
            fail(scope, ERROR_UNSUPPORTED, "none of its outputs can be computed"));
}

static bool verify_against_old(Verifier *verifier) {
    bool stored = has_fitting_inputs(verifier->repair);
    bool mistaken = verifier->repair->mistake.count > 0;
    Bindings inputs = {0}, outputs = {0};
    CaseResult result;
    if (!evaluate_old(verifier, stored, &inputs, &outputs)) {
        text_add(&verifier->checked, "The model as a whole was not evaluated: %s.",
                 scope_error(verifier->scope)->message);
        return !mistaken && is_excused(verifier->scope);
    }
    if (!judge_new(verifier, &inputs, &outputs, &result))
        return false;
    if (result.verdict == VERDICT_PASS)
        text_add(&verifier->checked, "On %s inputs, the new model gives %s.",
                 stored ? "the stored" : "seeded",
                 mistaken ? "what the old one does under that reading" : "the same outputs");
    else
        text_add(&verifier->checked, "The model as a whole could not be compared.");
    return result.verdict == VERDICT_PASS || (result.verdict == VERDICT_UNCHECKED && !mistaken) ||
           fail(verifier->scope, ERROR_INPUT, "%s", result.message);
}

bool repair_verify(Scope *scope, const Repair *repair, const char *path, const char **checked) {
    const Case *test_case = &repair->stored.test_case;
    Verifier verifier = {scope, repair, test_case->graph, .checked = {.scope = scope}};
    bool mistaken = repair->mistake.count > 0;
    Survey survey;
    if (!onnx_read_model(scope, path, &verifier.fixed))
        return false;
    verifier.fixed.file = "";
    return graph_survey(scope, &verifier.fixed, &(Bindings){0}, &survey) &&
           survey_require_valid(scope, &verifier.fixed, &survey) &&
           (mistaken || verify_nodes(&verifier)) &&
           (mistaken && test_case->stored.count ? verify_against_stored(&verifier)
                                                : verify_against_old(&verifier)) &&
           (*checked = text_finish(&verifier.checked));
}
