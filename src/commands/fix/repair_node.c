// What both kinds of repair do for one node.
#include "commands/fix/repair.h"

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
