// Which nodes to rewrite, and into what.
#include "commands/fix/repair.h"

#include "commands/case_choice.h"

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
                       : repair_plan_explicit(scope, task, repair)))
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
