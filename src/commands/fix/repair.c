// Which nodes to rewrite, and into what.
#include "commands/fix/repair.h"

#include "commands/case_choice.h"
#include "conv/warnings.h"

static const unsigned SPELLING_CORNERS =
    1U << WARNING_EMPTY_AUTO_PAD | 1U << WARNING_OUTPUT_SHAPE_WITH_BATCH;

static bool load_other(Scope *scope, const void *state, size_t index, Case *other) {
    const Repair *repair = state;
    return source_load_case(scope, &repair->source, index + (index >= repair->data_set), other);
}

static bool open_data_sets(Scope *scope, const SubjectChoice *choice, Repair *repair) {
    Sources sources = {0};
    const DataOptions *options = scope_copy(scope, &choice->data, 1, sizeof *options);
    if (!options || !sources_find(scope, choice->path, NULL, &sources) ||
        !source_open(scope, sources.items, options, &repair->source))
        return false;
    repair->others = (OtherDataSets){repair->source.names.count - 1, load_other, repair};
    repair->judge.others = &repair->others;
    while (repair->data_set < repair->others.count &&
           !text_equal(repair->source.names.items[repair->data_set], repair->stored.test_case.name))
        repair->data_set++;
    return true;
}

// A mistake may show on one data set only, as ceil_mode does on some sizes.
static bool choose_failing_data_set(Scope *scope, Repair *repair, bool any) {
    for (;;) {
        if (!subject_baseline(scope, &repair->stored, &repair->judge, &repair->baseline))
            return false;
        if (!any || any_output_differs(&repair->baseline.outputs) ||
            repair->data_set == repair->others.count)
            return true;
        if (!source_load_case(scope, &repair->source, ++repair->data_set,
                              &repair->stored.test_case) ||
            !case_survey(scope, &repair->stored))
            return false;
    }
}

// Without a cause, --shape need not be the stored data's.
static bool open_cases(Scope *scope, const FixTask *task, Repair *repair) {
    SubjectChoice choice = task->choice;
    DataOptions shapes = {.shapes = choice.data.shapes};
    choice.data.inputs_only = !task->causes.count;
    if (!task->causes.count)
        choice.data.shapes = (Strings){0};
    if (!subject_open_case(scope, &choice, &repair->stored) ||
        !open_data_sets(scope, &choice, repair) ||
        (task->causes.count && repair->stored.test_case.stored.count &&
         !choose_failing_data_set(scope, repair, !choice.case_name)) ||
        !case_choose_without_folder(scope, repair->stored.test_case.graph->file, NULL, &shapes,
                                    &repair->shaped.test_case))
        return false;
    repair->declared.test_case = repair->shaped.test_case;
    repair->declared.test_case.inputs = (Bindings){0};
    return case_survey(scope, &repair->declared) && case_survey(scope, &repair->shaped);
}

bool change_add_reason(Scope *scope, NodeChange *change, const char *id) {
    const char **added = APPEND(scope, change->reasons.items, change->reasons.count);
    if (added)
        *added = id;
    return added != NULL;
}

NodeChange *repair_begin_change(Scope *scope, Repair *repair, int node, const ConvSite *site) {
    Rewrite *rewrite = APPEND(scope, repair->rewrites, repair->rewrite_count);
    NodeChange *change = rewrite ? APPEND(scope, repair->changes, repair->change_count) : NULL;
    if (!change)
        return NULL;
    *rewrite = rewrite_start(&repair->rewriter, node, site);
    *change = (NodeChange){.index = node, .node = rewrite->node->name, .rewritten = true};
    return change;
}

bool change_leave_node(Scope *scope, NodeChange *change) {
    if (scope_error(scope)->kind != ERROR_UNSUPPORTED)
        return false;
    change->rewritten = false;
    change->message = text_copy(scope, scope_error(scope)->message);
    return change->message != NULL;
}

bool repair_choose_spec(Scope *scope, Repair *repair, int node, GeometryGoal goal, ConvSpec *spec) {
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
    if (!found && !shape_known(&goal.problem->w.shape))
        return fail(scope, ERROR_UNSUPPORTED,
                    "its weights have the open shape %s; --shape fixes it",
                    shape_text(&goal.problem->w.shape).text);
    return found ||
           fail(scope, ERROR_UNSUPPORTED,
                "its pads depend on the size of its input, which is dynamic (%s); --shape fixes it",
                shape_text(&input).text);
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
    NodeChange *change = repair_begin_change(scope, repair, site->node, site);
    if (!change || (!corners && !change_add_reason(scope, change, "all-nodes")))
        return false;
    for (WarningId id = 0; id < CORNER_COUNT; id++)
        if (corners >> id & 1 && !change_add_reason(scope, change, warning_at(id)->id))
            return false;
    GeometryGoal goal = {.mistake = &(Mistake){0},
                         .may_compute_pads = !all_nodes && !(corners & ~SPELLING_CORNERS)};
    ConvSpec spec;
    return (repair_choose_spec(scope, repair, site->node, goal, &spec) &&
            rewrite_geometry(&repair->rewrites[repair->change_count - 1], &spec, &site->problem)) ||
           change_leave_node(scope, change);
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
    for (size_t i = 0; i < repair->change_count; i++)
        if (repair->rewrites[i].edit.origin == own->edit.origin && repair->changes[i].rewritten &&
            text_equal(said_by(&repair->rewrites[i]), said_by(own))) {
            agreeing++;
            *first &= i >= index;
        }
    return agreeing == rewrite_instances(own);
}

static bool settle_change(Scope *scope, Repair *repair, size_t index) {
    NodeChange *change = &repair->changes[index];
    const Rewrite *rewrite = &repair->rewrites[index];
    ModelEdit *edit = &repair->rewriter.edit;
    bool first = false;
    if (rewrite->said.failed)
        return false;
    if (!change->rewritten || !*said_by(rewrite)) // then only an initializer changes
        return true;
    if (!calls_agree(repair, index, &first)) {
        error_set(scope, ERROR_UNSUPPORTED,
                  "it lies in a function whose calls need different nodes");
        return change_leave_node(scope, change);
    }
    change->message = change->message
                          ? text_format(scope, "%s: %s", change->message, said_by(rewrite))
                          : said_by(rewrite);
    NodeEdit *added = first ? APPEND(scope, edit->nodes, edit->node_count) : NULL;
    if (added)
        *added = rewrite->edit;
    return change->message && (added || !first);
}

bool repair_plan(Scope *scope, const FixTask *task, Repair *repair) {
    Mistake causes;
    *repair = (Repair){.judge = task->judge, .named = task->choice.node != NULL};
    if (task->all_nodes && task->causes.count)
        return fail(scope, ERROR_INPUT,
                    "--all-nodes and --cause are two jobs; run fix once for each");
    if (!repair_read_causes(scope, task, &causes) || !open_cases(scope, task, repair) ||
        !rewriter_start(scope, &repair->stored.test_case, &repair->rewriter) ||
        !(causes.count ? repair_plan_cause(scope, task, &causes, repair)
                       : plan_explicit(scope, task, repair)))
        return false;
    for (size_t i = 0; i < repair->change_count; i++) {
        const NodeChange *change = &repair->changes[i];
        if (!settle_change(scope, repair, i))
            return false;
        if (causes.count && !change->rewritten)
            return fail(scope, ERROR_INPUT, "%s: %.300s: the model cannot express %s: %s",
                        repair->rewriter.graph->file, change->node, mistake_ids_text(&causes).text,
                        change->message);
    }
    return true;
}
