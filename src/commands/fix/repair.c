// Which nodes to rewrite, and into what.
#include "commands/fix/repair.h"

#include "commands/case_choice.h"
#include "commands/option.h"
#include "conv/warnings.h"

static const unsigned SPELLING_CORNERS =
    1U << WARNING_EMPTY_AUTO_PAD | 1U << WARNING_OUTPUT_SHAPE_WITH_BATCH;

// A mistake may show on one data set only, as ceil_mode does on some sizes.
static bool load_data_set(Scope *scope, const FixTask *task, Repair *repair) {
    CasePosition *at = &repair->data_set;
    for (;; at->index++) {
        if (!source_load_case(scope, at->source, at->index, &repair->stored.test_case) ||
            !case_survey(scope, &repair->stored))
            return false;
        if (!task->causes.count || !repair->stored.test_case.stored.count)
            return true;
        if (!subject_baseline(scope, &repair->stored, &repair->judge, &repair->baseline))
            return false;
        if (task->choice.case_name || any_output_differs(&repair->baseline.outputs) ||
            at->index == repair->others.count)
            return true;
    }
}

// Without a cause, --shape need not be the stored data's.
static bool open_cases(Scope *scope, const FixTask *task, Repair *repair) {
    const SubjectChoice *choice = &task->choice;
    DataOptions shapes = {.shapes = choice->data.shapes};
    DataOptions *data = scope_copy(scope, &choice->data, 1, sizeof *data);
    if (!data)
        return false;
    data->inputs_only = !task->causes.count;
    data->shapes = task->causes.count ? data->shapes : (Strings){0};
    if (!case_find(scope, choice->path, choice->case_name, data, &repair->data_set))
        return false;
    repair->others = other_data_sets(&repair->data_set);
    repair->judge.others = &repair->others;
    if (!load_data_set(scope, task, repair) ||
        !case_choose_without_folder(scope, repair->stored.test_case.graph->file, NULL, &shapes,
                                    &repair->shaped.test_case))
        return false;
    repair->declared.test_case = repair->shaped.test_case;
    repair->declared.test_case.inputs = (Bindings){0};
    return case_survey(scope, &repair->declared) && case_survey(scope, &repair->shaped);
}

Rewrite *repair_add_rewrite(Scope *scope, Repair *repair, int node, const ConvSite *site) {
    Rewrite *rewrite = APPEND(scope, repair->rewrites, repair->rewrite_count);
    if (rewrite)
        *rewrite = rewrite_start(&repair->rewriter, node, site);
    return rewrite;
}

bool repair_choose_spec(Scope *scope, Repair *repair, int node, GeometryGoal goal, ConvSpec *spec,
                        Snippet *obstacle) {
    const SurveyedCase *bases[] = {&repair->declared, &repair->shaped};
    const ConvProblem *given = goal.problem;
    bool found = false;
    Shape input = shape_unknown(UNKNOWN);
    for (size_t i = 0; i < COUNT_OF(bases) && !found; i++) {
        const ConvProblem *own = &survey_site(&bases[i]->survey, node)->problem;
        goal.problem = given ? given : own;
        goal.declared = &own->plan;
        input = own->x.shape;
        if (!shape_known(&goal.problem->w.shape))
            continue;
        if (!geometry_choose(scope, &goal, spec, &found))
            return false;
        repair->needs_shape |= found && i > 0;
    }
    // Fitted pads are no rule that could say otherwise at another size.
    for (int i = 0; i < goal.mistake->count; i++)
        found |= goal.mistake->variants[i].cause->fitted;
    const Shape *w = &goal.problem->w.shape;
    *obstacle = found ? (Snippet){""}
                : !shape_known(w)
                    ? snippet_format("its weights have the open shape %s; --shape fixes it",
                                     shape_text(w).text)
                    : snippet_format("its pads depend on the size of its input, which is dynamic "
                                     "(%s); --shape fixes it",
                                     shape_text(&input).text);
    return true;
}

static bool has_explicit_pads(const Repair *repair, const ConvSite *site) {
    return site->problem.spec.auto_pad == AUTO_PAD_NOTSET && !site->problem.spec.has_output_shape &&
           node_attribute(&repair->rewriter.graph->nodes[site->node], "pads");
}

static bool make_explicit(Scope *scope, Repair *repair, const ConvSite *site, bool all_nodes) {
    unsigned corners = site->corners;
    corners |= survey_site(&repair->declared.survey, site->node)->corners;
    corners |= survey_site(&repair->stored.survey, site->node)->corners;
    if (!corners && (!all_nodes || has_explicit_pads(repair, site)))
        return true;
    Rewrite *rewrite = repair_add_rewrite(scope, repair, site->node, site);
    if (!rewrite || (!corners && !strings_add(scope, &rewrite->change.reasons, "all-nodes")))
        return false;
    for (WarningId id = 0; id < CORNER_COUNT; id++)
        if (corners >> id & 1 && !strings_add(scope, &rewrite->change.reasons, warning_at(id)->id))
            return false;
    GeometryGoal goal = {.mistake = &(Mistake){0},
                         .may_compute_pads = !all_nodes && !(corners & ~SPELLING_CORNERS)};
    ConvSpec spec;
    Snippet obstacle;
    if (!repair_choose_spec(scope, repair, site->node, goal, &spec, &obstacle))
        return false;
    return (*obstacle.text ? rewrite_refuse(rewrite, "%s", obstacle.text)
                           : rewrite_geometry(rewrite, &spec, &site->problem)) ||
           rewrite_refused(rewrite);
}

static bool plan_explicit(Scope *scope, const FixTask *task, Repair *repair) {
    const Survey *survey = &repair->shaped.survey;
    const ConvSite *named = NULL;
    if (task->choice.node)
        return subject_find_site(scope, &repair->shaped, task->choice.node, &named) &&
               make_explicit(scope, repair, named, task->all_nodes);
    for (size_t i = 0; i < survey->site_count; i++)
        if (!make_explicit(scope, repair, &survey->sites[i], task->all_nodes))
            return false;
    return true;
}

static const char *said_by(const Rewrite *rewrite) {
    return rewrite->said.length ? rewrite->said.data : "";
}

// A function's node can only change if all of its calls want the same. `first` tells whether no
// earlier change stands for it.
static bool calls_agree(const Repair *repair, size_t index, bool *first) {
    const Rewrite *own = &repair->rewrites[index];
    size_t agreeing = 0;
    *first = true;
    for (size_t i = 0; i < repair->rewrite_count; i++)
        if (repair->rewrites[i].edit.origin == own->edit.origin &&
            !rewrite_refused(&repair->rewrites[i]) &&
            text_equal(said_by(&repair->rewrites[i]), said_by(own))) {
            agreeing++;
            *first &= i >= index;
        }
    return agreeing == rewrite_instances(own);
}

static bool settle_change(Scope *scope, Repair *repair, size_t index) {
    Rewrite *rewrite = &repair->rewrites[index];
    NodeChange *change = &rewrite->change;
    ModelEdit *edit = &repair->rewriter.edit;
    bool first = false;
    if (rewrite->said.failed)
        return false;
    if (!change->rewritten || !*said_by(rewrite)) // then only an initializer changes
        return true;
    if (!calls_agree(repair, index, &first))
        return rewrite_refuse(rewrite, "it lies in a function whose calls need different nodes") ||
               rewrite_refused(rewrite);
    change->message = change->message
                          ? text_format(scope, "%s: %s", change->message, said_by(rewrite))
                          : said_by(rewrite);
    return change->message && (!first || PUSH(scope, edit->nodes, edit->node_count, rewrite->edit));
}

bool repair_plan(Scope *scope, const FixTask *task, Repair *repair) {
    Mistake causes;
    *repair = (Repair){.judge = task->judge};
    if (task->all_nodes && task->causes.count)
        return fail(scope, ERROR_INPUT,
                    "--all-nodes and --cause are two jobs; run fix once for each");
    if (!repair_read_causes(scope, task, &causes) || !open_cases(scope, task, repair) ||
        !rewriter_start(scope, &repair->stored.test_case, &repair->rewriter) ||
        !(causes.count ? repair_plan_cause(scope, task, &causes, repair)
                       : plan_explicit(scope, task, repair)))
        return false;
    for (size_t i = 0; i < repair->rewrite_count; i++) {
        const NodeChange *change = &repair->rewrites[i].change;
        if (!settle_change(scope, repair, i))
            return false;
        if (causes.count && !change->rewritten)
            return fail(scope, ERROR_INPUT, "%s: %.300s: the model cannot express %s: %s",
                        repair->rewriter.graph->file, change->node, mistake_ids_text(&causes).text,
                        change->message);
    }
    return true;
}
