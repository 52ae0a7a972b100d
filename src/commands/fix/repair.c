// Which nodes to rewrite, and into what.
#include "commands/fix/repair.h"

#include "commands/case_choice.h"
#include "conv/warnings.h"
#include "mistakes/effect.h"
#include "mistakes/replay.h"

static const unsigned SPELLING_CORNERS =
    1U << WARNING_EMPTY_AUTO_PAD | 1U << WARNING_OUTPUT_SHAPE_WITH_BATCH;

static bool survey_case(Scope *scope, SurveyedCase *surveyed) {
    const Case *test_case = &surveyed->test_case;
    return graph_survey(scope, test_case->graph, &test_case->inputs, &surveyed->survey) &&
           survey_require_valid(scope, test_case->graph, &surveyed->survey);
}

// Without a cause, --shape need not be the stored data's.
static bool open_cases(Scope *scope, const FixTask *task, Repair *repair) {
    SubjectChoice choice = task->choice;
    DataOptions shapes = {.shapes = choice.data.shapes};
    choice.data.inputs_only = !task->causes.count;
    if (!task->causes.count)
        choice.data.shapes = (Strings){0};
    if (!subject_open_case(scope, &choice, &repair->stored) ||
        !case_choose_without_folder(scope, repair->stored.test_case.graph->file, NULL, &shapes,
                                    &repair->shaped.test_case))
        return false;
    repair->declared.test_case = repair->shaped.test_case;
    repair->declared.test_case.inputs = (Bindings){0};
    return survey_case(scope, &repair->declared) && survey_case(scope, &repair->shaped);
}

static bool add_reason(Scope *scope, NodeChange *change, const char *id) {
    const char **added = APPEND(scope, change->reasons.items, change->reasons.count);
    if (added)
        *added = id;
    return added != NULL;
}

static NodeChange *begin_change(Scope *scope, Repair *repair, const ConvSite *site) {
    Rewrite *rewrite = APPEND(scope, repair->rewrites, repair->rewrite_count);
    NodeChange *change = rewrite ? APPEND(scope, repair->changes, repair->change_count) : NULL;
    if (!change)
        return NULL;
    *rewrite = rewrite_start(&repair->rewriter, site);
    *change = (NodeChange){.site = site, .node = rewrite->node->name, .rewritten = true};
    return change;
}

// What a model cannot say is no error: the node stays, and the recorded error tells why.
static bool leave_node(Scope *scope, NodeChange *change) {
    if (scope_error(scope)->kind != ERROR_UNSUPPORTED)
        return false;
    change->rewritten = false;
    change->message = text_copy(scope, scope_error(scope)->message);
    return change->message != NULL;
}

// Tries the sizes that the model declares, then those of --shape. A goal without a problem takes
// the site's.
static bool choose_spec(Scope *scope, Repair *repair, int node, GeometryGoal goal, ConvSpec *spec) {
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

static bool make_explicit(Scope *scope, Repair *repair, const ConvSite *site) {
    unsigned corners = site->corners;
    corners |= survey_site(&repair->declared.survey, site->node)->corners;
    corners |= survey_site(&repair->stored.survey, site->node)->corners;
    NodeChange *change = corners ? begin_change(scope, repair, site) : NULL;
    if (!change)
        return !corners;
    for (WarningId id = 0; id < CORNER_COUNT; id++)
        if (corners >> id & 1 && !add_reason(scope, change, warning_at(id)->id))
            return false;
    GeometryGoal goal = {.mistake = &(Mistake){0},
                         .may_compute_pads = !(corners & ~SPELLING_CORNERS)};
    ConvSpec spec;
    return (choose_spec(scope, repair, site->node, goal, &spec) &&
            rewrite_geometry(&repair->rewrites[repair->change_count - 1], &spec, &site->problem)) ||
           leave_node(scope, change);
}

static bool plan_explicit(Scope *scope, const FixTask *task, Repair *repair) {
    const Survey *survey = &repair->shaped.survey;
    const ConvSite *named = NULL;
    if (task->choice.node)
        return subject_find_site(scope, &repair->shaped, task->choice.node, &named) &&
               make_explicit(scope, repair, named);
    for (size_t i = 0; i < survey->site_count; i++)
        if (!make_explicit(scope, repair, &survey->sites[i]))
            return false;
    return true;
}

// A node whose windows stay is still made explicit if it stands on a corner, as far as its sizes
// allow: runtimes would otherwise not agree with the stored outputs.
static bool place_windows(Scope *scope, Repair *repair, Rewrite *rewrite,
                          const MistakenSubject *mistaken) {
    const ConvProblem *stored = &mistaken->subject.problem, *read = &mistaken->conv.problem;
    bool moved = !conv_plan_equal(&stored->plan, &read->plan) || stored->border != read->border ||
                 stored->border_value != read->border_value;
    GeometryGoal goal = {stored, .mistake = moved ? &mistaken->mistake : &(Mistake){0},
                         .may_compute_pads = moved};
    ConvSpec spec;
    if (!moved && !rewrite->site->corners)
        return true;
    if (!choose_spec(scope, repair, rewrite->site->node, goal, &spec))
        return !moved && scope_error(scope)->kind == ERROR_UNSUPPORTED;
    if (mistake_counts_outer_pad(&mistaken->mistake) && rewrite->site->outer_pad.node != ABSENT)
        rewrite_without_outer_pad(rewrite);
    return rewrite_geometry(rewrite, &spec, read);
}

static bool apply_mistake(Scope *scope, Repair *repair, const MistakenSubject *mistaken) {
    const Mistake *mistake = &mistaken->mistake;
    NodeChange *change = begin_change(scope, repair, mistaken->subject.site);
    if (!change)
        return false;
    for (int i = 0; i < mistake->count; i++)
        if (!add_reason(scope, change, mistake->variants[i].cause->id))
            return false;
    Rewrite *rewrite = &repair->rewrites[repair->change_count - 1];
    change->message = mistake_text(scope, mistake, &mistaken->conv);
    return change->message && ((rewrite_operands(rewrite, mistaken) &&
                                place_windows(scope, repair, rewrite, mistaken) &&
                                rewrite_output(rewrite, mistaken)) ||
                               leave_node(scope, change));
}

// What a rule does to a node does not depend on its input's values, so those are seeded.
static bool apply_everywhere(Scope *scope, Repair *repair) {
    SurveyedCase bare = repair->stored;
    const Mistake *mistake = &repair->mistake;
    bool ok = true;
    bare.test_case.inputs = bare.test_case.stored = (Bindings){0};
    for (size_t i = 0; ok && i < bare.survey.site_count; i++) {
        const ConvSite *site = &bare.survey.sites[i];
        Scope scratch = scope_open(scope->context);
        MistakenSubject mistaken = {.mistake = *mistake};
        const ConvProblem *problem = &mistaken.subject.problem;
        if (!mistake_in_conv(mistake, (size_t)site->node, &site->problem).count)
            continue;
        ok = subject_of_site(&scratch, &bare, site, mistake_counts_outer_pad(mistake),
                             &mistaken.subject) &&
             mistake_prepare(&scratch, mistake, problem, &mistaken.conv) &&
             (!mistaken.conv.possible || conv_is_unchanged(&mistaken.conv, problem) ||
              apply_mistake(scope, repair, &mistaken));
        scope_close(&scratch);
    }
    return ok;
}

static bool refuse_undiagnosed(Scope *scope, const Repair *repair, const Mistake *causes,
                               const CaseResult *result) {
    const char *path = repair->stored.test_case.path;
    Snippet ids = mistake_ids_text(causes);
    if (result->verdict == VERDICT_PASS)
        return fail(scope, ERROR_INPUT,
                    "%s: already matches its stored outputs, so %s is not applied", path, ids.text);
    if (!result->explanation_count)
        return fail(scope, ERROR_INPUT,
                    "%s: no diagnosis says where %s lies; name the conv with --node", path,
                    ids.text);
    const Explanation *first = &result->explanations[0];
    return fail(scope, ERROR_INPUT, "%s: %s does not explain the stored outputs, but %s%s%s does",
                path, ids.text, first->causes[0], first->cause_count > 1 ? "," : "",
                first->cause_count > 1 ? first->causes[1] : "");
}

static bool read_causes(Scope *scope, const FixTask *task, Mistake *causes) {
    if (!mistake_of_ids(scope, &task->causes, causes))
        return false;
    for (int i = 0; i < causes->count; i++)
        if (causes->variants[i].cause->stage == STAGE_ARITHMETIC)
            return fail(scope, ERROR_INPUT,
                        "a model cannot express %s: that is a runtime's arithmetic, which `check "
                        "--precision` accepts",
                        causes->variants[i].cause->id);
    return true;
}

static bool plan_cause(Scope *scope, const FixTask *task, const Mistake *causes, Repair *repair) {
    const SurveyedCase *stored = &repair->stored;
    const char *node = task->choice.node;
    Diagnosed diagnosed;
    MistakenSubject mistaken;
    if (!subject_diagnose(scope, stored, &task->judge, causes, node, &diagnosed))
        return false;
    bool passes = stored->test_case.stored.count && diagnosed.result.verdict == VERDICT_PASS;
    if (passes || (!diagnosed.found && !node && stored->survey.site_count > 1))
        return refuse_undiagnosed(scope, repair, causes, &diagnosed.result);
    repair->judge.precision = diagnosed.precision;
    if (!subject_with_mistake(scope, stored, &diagnosed, causes, &mistaken))
        return false;
    repair->mistake = mistaken.mistake;
    if (mistaken.mistake.variants[0].place.kind != AT_NODE && !node)
        return apply_everywhere(scope, repair);
    for (int i = 0; i < repair->mistake.count; i++)
        repair->mistake.variants[i].place = node_place((size_t)diagnosed.site->node);
    return apply_mistake(scope, repair, &mistaken);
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
        return leave_node(scope, change);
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
    *repair = (Repair){.judge = task->judge};
    if (!read_causes(scope, task, &causes) || !open_cases(scope, task, repair) ||
        !rewriter_start(scope, &repair->stored.test_case, &repair->rewriter) ||
        !(causes.count ? plan_cause(scope, task, &causes, repair)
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
