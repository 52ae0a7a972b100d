// Spelling out the convs that stand on a corner.
#include "commands/fix/repair.h"

#include "conv/warnings.h"

static const unsigned SPELLING_CORNERS =
    1U << WARNING_EMPTY_AUTO_PAD | 1U << WARNING_OUTPUT_SHAPE_WITH_BATCH;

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

bool repair_plan_explicit(Scope *scope, const FixTask *task, Repair *repair) {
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
