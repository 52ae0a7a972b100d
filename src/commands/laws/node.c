#include "commands/laws/node.h"

#include "commands/laws/checks.h"
#include "graph/ops/conv.h"

#include "commands/option.h"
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

static bool run_laws(Probe *probe, bool with_figures, NodeLaws *node) {
    for (int id = 0; id < LAW_COUNT; id++) {
        Law *law = &node->laws[id];
        law->residual = NAN;
        probe->law = law;
        probe->ended = false;
        if (!run_step(probe, LAWS[id].check, node) && !probe->ended)
            return false;
        law->witness.shape.dim[0] = max_i64(node->x.dim[0], 1); // the other items are zero
    }
    return run_step(probe, note_checkerboard, node) &&
           (probe->runtime || !with_figures ||
            (run_step(probe, tabulate_shifts, node) && run_step(probe, add_examples, node)));
}

static bool add_note(Scope *scope, NodeLaws *node, bool applies, const char *text) {
    return !applies || strings_add_copy(scope, &node->notes, text);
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

// The conv, and then the same with its Pad.
static bool load_subjects(Scope *scope, PartMaker *maker, const ConvSite *site, Probe *probe) {
    CasePart part;
    Subject *subjects = scope_alloc(scope, 2, sizeof *subjects);
    if (!subjects || !part_of_site(scope, maker, site, &part))
        return false;
    bool padded = part.site->outer_pad.node != ABSENT;
    probe->subject = &subjects[0];
    probe->padded = padded ? &subjects[1].problem : NULL;
    return subject_of_site(scope, &part.surveyed, part.site, false, &subjects[0]) &&
           (!padded || subject_of_site(scope, &part.surveyed, part.site, true, &subjects[1]));
}

static bool examine(Probe *probe, PartMaker *maker, const ConvSite *site, bool with_figures,
                    NodeLaws *node) {
    Scope *scratch = probe->scratch;
    if (!shape_known(&site->problem.w.shape))
        return leave_unchecked(probe, node, "the shape of W is not known");
    if (site->problem.deformation.present)
        return leave_unchecked(probe, node,
                               "its taps move with the offsets, so the laws do not apply");
    if (!load_subjects(scratch, maker, site, probe)) // as in `check`, what we lack is unchecked
        return error_verdict(scratch) == VERDICT_UNCHECKED &&
               leave_unchecked(probe, node, scope_error(scratch)->message);
    describe(&probe->subject->problem, node);
    if (!tensor_is_finite(scratch, &probe->subject->problem.w))
        return leave_unchecked(probe, node, "a weight is not finite, so T is no linear map");
    return (probe_prepare(probe) && add_notes(probe, node) &&
            run_laws(probe, with_figures, node)) ||
           fail_at_node(scratch, maker->cutter.graph, probe->subject->node);
}

bool examine_node(Scope *scope, PartMaker *maker, const ConvSite *site, Adapter *runtime,
                  bool with_figures, NodeLaws *node) {
    const Node *conv = &maker->cutter.graph->nodes[site->node];
    Scope scratch = scope_open(scope->context);
    Probe probe = {.scratch = &scratch, .results = scope, .runtime = runtime, .random = {1}};
    *node = (NodeLaws){.name = conv->name, .op = conv->op};
    describe(&site->problem, node);
    bool ok = examine(&probe, maker, site, with_figures, node);
    scope_close(&scratch);
    return ok;
}
