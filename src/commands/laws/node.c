#include "commands/laws/node.h"

#include "commands/laws/checks.h"
#include "graph/ops/conv.h"

#include <math.h>

static const struct {
    const char *name;
    LawCheck *check;
} LAWS[LAW_COUNT] = {[LAW_LINEAR] = {"linear", check_linear},
                     [LAW_AFFINE] = {"affine", check_affine},
                     [LAW_ADJOINT] = {"adjoint", check_adjoint},
                     [LAW_INJECTIVE] = {"injective", check_injective},
                     [LAW_SHIFT] = {"shift", check_shift}};

const char *law_name(LawId law) {
    return LAWS[law].name;
}

static bool is_computed(const Graph *graph, int value) {
    return graph->values[value].producer != ABSENT;
}

bool gather_subject(Scope *scope, const SurveyedCase *surveyed, const ConvSite *site,
                    bool with_outer_pad, Subject *subject) {
    static const double ZERO = 0;
    SurveyedCase cut = *surveyed;
    const Graph *graph = cut.test_case.graph;
    const Tensor *tensors = cut.survey.tensors;
    const Node *node = &graph->nodes[site->node];
    Bindings *given = &cut.test_case.inputs;
    *given = cut.test_case.stored = (Bindings){0};
    bool ok = true;
    for (size_t i = 0; ok && i < surveyed->test_case.inputs.count; i++)
        ok = bindings_add(scope, given, surveyed->test_case.inputs.items[i].value,
                          &surveyed->test_case.inputs.items[i].tensor);
    // A binding without data stops the evaluation there.
    int pad = site->outer_pad.node;
    if (ok && is_computed(graph, pad == ABSENT ? site->x : graph->nodes[pad].inputs[0]))
        ok = bindings_add(scope, given, site->x, &tensors[site->x]);
    // Dynamic quantization takes X's zero point from the activations; T does not depend on it.
    int zero_point = node_is(node, "ConvInteger") ? node_input(node, 2) : ABSENT;
    if (ok && zero_point != ABSENT && is_computed(graph, zero_point)) {
        Tensor zero = tensor_wrap(tensors[zero_point].type, (Shape){0}, &ZERO);
        ok = bindings_add(scope, given, zero_point, &zero);
    }
    return ok && subject_of_site(scope, &cut, site, with_outer_pad, subject);
}

// Turns the recorded error into the law's outcome, unless it must end the case.
static bool settle_error(Probe *probe, Law *law) {
    const Error *error = scope_error(probe->scratch);
    bool broken = error->kind == ERROR_INVALID;
    if ((!broken && error->kind != ERROR_UNSUPPORTED) ||
        (probe->runtime && adapter_is_unusable(probe->runtime)))
        return false;
    *law = (Law){.broken = broken, .unchecked = !broken, .residual = NAN};
    return law_conclude(probe, law, broken ? HOLDS_NO : HOLDS_UNDECIDED, error->message);
}

static bool leave_unchecked(Probe *probe, NodeLaws *node, const char *reason) {
    for (int id = 0; id < LAW_COUNT; id++) {
        node->laws[id] = (Law){.unchecked = true, .residual = NAN};
        if (!law_conclude(probe, &node->laws[id], HOLDS_UNDECIDED, reason))
            return false;
    }
    return true;
}

// Frees what one step used before the next begins.
static bool run_step(Probe *probe, LawCheck *step, NodeLaws *node) {
    Scope *outer = probe->scratch, scratch = scope_open(outer->context);
    probe->scratch = &scratch;
    bool ok = step(probe, node);
    scope_close(&scratch);
    probe->scratch = outer;
    return ok;
}

static bool run_laws(Probe *probe, NodeLaws *node) {
    for (int id = 0; id < LAW_COUNT; id++) {
        Law *law = &node->laws[id];
        law->residual = NAN;
        if (!run_step(probe, LAWS[id].check, node) && !settle_error(probe, law))
            return false;
        law->witness.shape.dim[0] = max_i64(node->x.dim[0], 1); // the other items are zero
    }
    return run_step(probe, note_checkerboard, node) &&
           (probe->runtime ||
            (run_step(probe, tabulate_shifts, node) && run_step(probe, add_examples, node)));
}

static bool add_note(Scope *scope, NodeLaws *node, bool applies, const char *text) {
    if (!applies)
        return true;
    const char *copy = text_copy(scope, text);
    const char **added = copy ? APPEND(scope, node->notes.items, node->notes.count) : NULL;
    if (added)
        *added = copy;
    return added != NULL;
}

static bool add_notes(const Probe *probe, NodeLaws *node) {
    Scope *scope = probe->results;
    const Subject *subject = probe->subject;
    const Shape *tried = &probe->sample.x.shape;
    bool is_integer = !dtype_is_float(subject->problem.x.type);
    return add_note(scope, node, subject->seeded_w, "W holds seeded values: the case gives none") &&
           add_note(scope, node, subject->seeded_b && !subject->seeded_w,
                    "the bias holds seeded values: the case gives none") &&
           add_note(
               scope, node, subject->sizes_chosen,
               "the model leaves X's size open, so a small one was taken (--shape fixes it)") &&
           add_note(scope, node, !node->x.dim[0],
                    "the batch is empty, so the laws were tried on a batch of one") &&
           add_note(scope, node, is_integer,
                    probe->runtime ? "the runtime was given the dequantized node, in float32"
                                   : "T is the dequantized convolution, before any rounding") &&
           add_note(scope, node, !is_integer && !conv_is_bare(operator_find(subject->node)),
                    "T is the convolution alone, without what is fused after it") &&
           add_note(scope, node, !shape_equal(tried, &probe->whole.x.shape),
                    snippet_format("linear, affine, adjoint and shift were tried on X %s, with "
                                   "all of W and the same pads",
                                   shape_text(tried).text)
                        .text);
}

static void describe(const ConvProblem *problem, NodeLaws *node) {
    node->spec = problem->spec;
    node->x = problem->x.shape;
    node->w = problem->w.shape;
    node->y = conv_output_shape(&problem->plan);
}

static bool examine(Probe *probe, const SurveyedCase *surveyed, const ConvSite *site,
                    Subject subjects[2], NodeLaws *node) {
    Scope *scratch = probe->scratch;
    if (!shape_known(&site->problem.w.shape))
        return leave_unchecked(probe, node, "the shape of W is not known");
    if (site->problem.deformation.present)
        return leave_unchecked(probe, node,
                               "its taps move with the offsets, so the laws do not apply");
    bool padded = site->outer_pad.node != ABSENT;
    if (!gather_subject(scratch, surveyed, site, false, &subjects[0]) ||
        (padded && !gather_subject(scratch, surveyed, site, true, &subjects[1])))
        return scope_error(scratch)->kind == ERROR_UNSUPPORTED &&
               leave_unchecked(probe, node, scope_error(scratch)->message);
    probe->subject = &subjects[0];
    probe->padded = padded ? &subjects[1].problem : NULL;
    describe(&subjects[0].problem, node);
    if (!tensor_is_finite(scratch, &subjects[0].problem.w))
        return leave_unchecked(probe, node, "a weight is not finite, so T is no linear map");
    return (probe_prepare(probe) && add_notes(probe, node) && run_laws(probe, node)) ||
           fail_at_node(scratch, surveyed->test_case.graph, probe->subject->node);
}

bool examine_node(Scope *scope, const SurveyedCase *surveyed, const ConvSite *site,
                  Adapter *runtime, NodeLaws *node) {
    const Node *test_case = &surveyed->test_case.graph->nodes[site->node];
    Scope scratch = scope_open(scope->context);
    Probe probe = {.scratch = &scratch, .results = scope, .runtime = runtime, .random = {1}};
    Subject subjects[2];
    *node = (NodeLaws){.name = test_case->name, .op = test_case->op};
    describe(&site->problem, node);
    bool ok = examine(&probe, surveyed, site, subjects, node);
    scope_close(&scratch);
    return ok;
}
