// Giving a model what a diagnosed mistake makes of it.
#include "commands/fix/repair.h"

#include "commands/option.h"
#include "mistakes/effect.h"
#include "mistakes/replay.h"

// A node whose windows stay is still made explicit if it stands on a corner, as far as its sizes
// allow: runtimes would otherwise not agree with the expected outputs.
static bool place_windows(Scope *scope, Repair *repair, Rewrite *rewrite,
                          const MistakenSubject *mistaken) {
    const ConvProblem *stored = &mistaken->subject.problem, *read = &mistaken->conv.problem;
    bool moved = !conv_plan_equal(&stored->plan, &read->plan) || stored->border != read->border ||
                 stored->border_value != read->border_value;
    GeometryGoal goal = {stored, .mistake = moved ? &mistaken->mistake : &(Mistake){0},
                         .may_compute_pads = moved};
    ConvSpec spec;
    Snippet obstacle;
    if (!moved && !rewrite->site->corners)
        return true;
    if (!repair_choose_spec(scope, repair, rewrite->site->node, goal, &spec, &obstacle))
        return false;
    if (*obstacle.text)
        return !moved || rewrite_refuse(rewrite, "%s", obstacle.text);
    if (mistake_counts_outer_pad(&mistaken->mistake) && rewrite->site->outer_pad.node != ABSENT)
        rewrite_without_outer_pad(rewrite);
    return rewrite_geometry(rewrite, &spec, read);
}

static bool apply_to_conv(Scope *scope, Repair *repair, const MistakenSubject *mistaken) {
    const Mistake *mistake = &mistaken->mistake;
    const ConvSite *site = mistaken->subject.site;
    Rewrite *rewrite = repair_add_rewrite(scope, repair, site->node, site);
    if (!rewrite)
        return false;
    for (int i = 0; i < mistake->count; i++)
        if (!strings_add(scope, &rewrite->change.reasons, mistake->variants[i].cause->id))
            return false;

    rewrite->change.message = mistake_text(scope, mistake, &mistaken->conv);
    return rewrite->change.message && ((rewrite_operands(rewrite, mistaken) &&
                                        place_windows(scope, repair, rewrite, mistaken) &&
                                        rewrite_output(rewrite, mistaken)) ||
                                       rewrite_refused(rewrite));
}

// What a rule does to a node does not depend on its input's values, so where many are to change,
// those are seeded.
static bool repair_conv(Scope *scope, Repair *repair, const ConvSite *site, Mistake part) {
    SurveyedCase surveyed = repair->stored;
    bool one_of_many = part.variants[0].place.kind == AT_EVERY_NODE;
    Scope scratch = scope_open(scope->context);
    MistakenSubject mistaken = {.mistake = part};
    const ConvProblem *problem = &mistaken.subject.problem;
    if (one_of_many)
        surveyed.test_case.inputs = surveyed.test_case.stored = (Bindings){0};
    bool ok =
        subject_of_site(&scratch, &surveyed, site, mistake_counts_outer_pad(&part),
                        &mistaken.subject) &&
        mistake_prepare(&scratch, &part, problem, &mistaken.conv) &&
        (!mistaken.conv.possible || (one_of_many && conv_is_unchanged(&mistaken.conv, problem)) ||
         apply_to_conv(scope, repair, &mistaken));
    scope_close(&scratch);
    return ok;
}

// A size, a scale nudged to give one, and pads in the place of a strided SAME are right for one
// size of input only.
static bool holds_at_one_size(const OpCall *before, const OpCall *after) {
    const Attribute *strides = node_attribute(before->node, "strides");
    const Attribute *auto_pad = node_attribute(before->node, "auto_pad");
    const Attribute *pads = node_attribute(after->node, "pads");
    for (size_t i = 0; i < after->input_count; i++)
        if (in_mask(before->op->shape_inputs, i) && after->in[i] != op_input(before, i))
            return true;
    bool same = auto_pad && auto_pad->count && auto_pad->strings[0][0] == 'S';
    for (size_t i = 0; same && pads && strides && i < strides->count; i++)
        if (strides->ints[i] > 1 && pads->ints[i] != pads->ints[strides->count + i])
            return true;
    return false;
}

static bool require_fixed_size(Repair *repair, Rewrite *rewrite) {
    const SurveyedCase *bases[] = {&repair->declared, &repair->shaped};
    const Shape *shape = NULL;
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        shape = &bases[i]->survey.tensors[rewrite->node->inputs[0]].shape;
        bool fixed = shape->rank != UNKNOWN;
        for (int axis = 2; axis < shape->rank; axis++)
            fixed &= shape->dim[axis] != UNKNOWN;
        if (fixed) {
            repair->needs_shape |= i > 0;
            return true;
        }
    }
    return rewrite_refuse(
        rewrite, "that depends on the size of its input, which is dynamic (%s); --shape fixes it",
        shape_text(shape).text);
}

static bool repair_other_node(Scope *scope, Repair *repair, const Target *target) {
    const Mistake *mistake = &repair->mistake;
    Change local;
    if (!target_change(scope, target, mistake, false, &local))
        return false;
    if (!local.possible)
        return true;
    Rewrite *rewrite = repair_add_rewrite(scope, repair, target->place.index, NULL);
    Text said = {.scope = scope};
    for (int i = 0; rewrite && i < mistake->count; i++) {
        if (!*local.said[i].text)
            continue;
        if (!strings_add(scope, &rewrite->change.reasons, mistake->variants[i].cause->id))
            return false;
        text_separate(&said, ", and ");
        text_add(&said, "%s", local.said[i].text);
    }
    if (!rewrite || !(rewrite->change.message = text_finish(&said)))
        return false;

    return (rewrite_node(rewrite, target->call, local.call) &&
            (!holds_at_one_size(target->call, local.call) ||
             require_fixed_size(repair, rewrite))) ||
           rewrite_refused(rewrite);
}

static bool repair_next_node(Scope *scope, Repair *repair, const Evaluation *at) {
    const ConvSite *site = survey_site(&repair->stored.survey, (int)at->next);
    Mistake part =
        site ? mistake_in_conv(&repair->mistake, at->next, &site->problem) : (Mistake){0};
    Target target;
    if (part.count)
        return repair_conv(scope, repair, site, part);
    return target_open(scope, at, node_place(at->next), &target) &&
           repair_other_node(scope, repair, &target);
}

// Goes through the shapes of the model as it will be.
static bool repair_nodes(Scope *scope, Repair *repair) {
    const Case *test_case = &repair->stored.test_case;
    EvaluationOptions options = {
        .only_small = true, .past_invalid = true, .hooks = {mistake_hook(&repair->mistake)}};
    Evaluation at;
    bool ok = evaluation_start(&at, scope->context, &repair->rewriter.schedule, &test_case->inputs,
                               options);
    for (size_t node = 0; ok && node < test_case->graph->node_count; node++)
        ok = evaluation_advance(&at, node) && repair_next_node(scope, repair, &at);
    evaluation_close(&at);
    return ok;
}

bool repair_read_causes(Scope *scope, const FixTask *task, Mistake *causes) {
    if (!mistake_of_ids(scope, &task->causes, causes))
        return false;
    for (int i = 0; i < causes->count; i++) {
        const Cause *cause = causes->variants[i].cause;
        if (cause->stage == STAGE_ARITHMETIC)
            return fail(scope, ERROR_INPUT,
                        "a model cannot express %s: that is a runtime's arithmetic, which `check "
                        "--precision` accepts",
                        cause->id);
        if (cause->rules[AT_OUTPUT] || (cause->rules[AT_INPUT] && !cause_is_of_convs(cause)))
            return fail(scope, ERROR_INPUT,
                        "fix cannot express %s: that lies in how the model's %s, so change that "
                        "code on one side",
                        cause->id,
                        cause->rules[AT_INPUT] ? "input is prepared" : "outputs are read");
    }
    return true;
}

static bool refuse_unestablished(Scope *scope, const Repair *repair, const Mistake *causes,
                                 const Diagnosed *diagnosed) {
    const char *path = repair->stored.test_case.path;
    Snippet ids = mistake_ids_text(causes);
    if (!diagnosed->differs)
        return fail(scope, ERROR_INPUT,
                    "%s: does not differ from its expected outputs, so %s is not applied", path,
                    ids.text);
    if (diagnosed->doubt)
        return fail(scope, ERROR_INPUT, "%s: the data does not establish %s: %s", path, ids.text,
                    diagnosed->doubt);

    Snippet other = snippet_format(", but %s does", mistake_ids_text(&diagnosed->other).text);
    return fail(scope, ERROR_INPUT, "%s: %s does not explain the expected outputs%s%s", path,
                ids.text, diagnosed->node == ABSENT ? "" : " in that node",
                diagnosed->other.count ? other.text : "");
}

// With nothing to hold it against, the user's word and the usual variant must do.
static bool assume_cause(Scope *scope, const FixTask *task, const Mistake *causes, Repair *repair) {
    const SurveyedCase *stored = &repair->stored;
    Diagnosed none = {0};
    MistakenSubject mistaken;
    for (int i = 0; i < causes->count; i++)
        if (!cause_is_of_convs(causes->variants[i].cause))
            return fail(scope, ERROR_INPUT, "%s: has no expected outputs, which %s needs",
                        stored->test_case.path, causes->variants[i].cause->id);
    if (!task->choice.node && stored->survey.site_count > 1)
        return fail(scope, ERROR_INPUT,
                    "%s: no diagnosis says where %s lies; name the conv with --node",
                    stored->test_case.path, mistake_ids_text(causes).text);
    if (!subject_find_site(scope, stored, task->choice.node, &none.site) ||
        !subject_with_mistake(scope, stored, &none, causes, &mistaken))
        return false;
    repair->mistake = mistaken.mistake;
    return true;
}

bool repair_plan_cause(Scope *scope, const FixTask *task, const Mistake *causes, Repair *repair) {
    const SurveyedCase *stored = &repair->stored;
    Diagnosed diagnosed;
    if (!stored->test_case.stored.count)
        return assume_cause(scope, task, causes, repair) && repair_nodes(scope, repair);
    if (!subject_diagnose(scope, stored, &repair->baseline, causes, task->choice.node, true,
                          &diagnosed))
        return false;
    if (!diagnosed.found || diagnosed.doubt)
        return refuse_unestablished(scope, repair, causes, &diagnosed);
    repair->judge.precision = diagnosed.precision;
    repair->mistake = diagnosed.mistake;
    for (int i = 0; i < repair->mistake.count; i++) {
        Variant *variant = &repair->mistake.variants[i];
        if (variant->place.kind == AT_INPUT)
            return fail(
                scope, ERROR_INPUT,
                "%s: fix cannot express this %s: it lies in how the input %.200s is prepared",
                stored->test_case.path, variant->cause->id,
                stored->test_case.graph->values[variant->place.index].name);
        if (variant->place.kind == AT_EVERY_NODE && diagnosed.node != ABSENT)
            variant->place = node_place((size_t)diagnosed.node);
    }
    return repair_nodes(scope, repair);
}
