// Going through the cases under some paths.
#include "commands/laws/node.h"
#include "graph/ops/conv.h"

typedef struct {
    Scope *scope;
    const LawsTask *task;
    RunResult *run;
    DataOptions data;
} Job;

static bool conclude(Scope *scope, CaseLaws *laws) {
    size_t broken = 0, unchecked = 0;
    for (size_t i = 0; i < laws->node_count; i++)
        for (int id = 0; id < LAW_COUNT; id++) {
            broken += laws->nodes[i].laws[id].broken;
            unchecked += laws->nodes[i].laws[id].unchecked;
        }
    size_t count = broken ? broken : unchecked;
    CaseResult *result = &laws->result;
    result->verdict = broken ? VERDICT_FAIL : unchecked ? VERDICT_UNCHECKED : VERDICT_PASS;
    result->message =
        !count ? "Nothing contradicts the theory."
               : text_format(scope, "%zu of %zu laws %s.", count, laws->node_count * LAW_COUNT,
                             !broken      ? "could not be tried"
                             : count == 1 ? "is broken"
                                          : "are broken");
    return result->message != NULL;
}

static bool conclude_without_convs(Scope *scope, const SurveyedCase *surveyed, CaseLaws *laws) {
    const Graph *graph = surveyed->test_case.graph;
    if (may_have_conv(graph) && surveyed->survey.foreign_conv != ABSENT) {
        const Node *node = &graph->nodes[surveyed->survey.foreign_conv];
        error_set(scope, ERROR_UNSUPPORTED, "%s is a kind of convolution that is not supported",
                  node->op);
        return fail_at_node(scope, graph, node);
    }
    laws->result.verdict = VERDICT_SKIPPED;
    laws->result.message = "The model has no convolution.";
    return true;
}

static bool examine_case(Scope *scope, const LawsTask *task, SurveyedCase *surveyed,
                         CaseLaws *laws) {
    const Case *test_case = &surveyed->test_case;
    const Survey *survey = &surveyed->survey;
    if (may_have_conv(test_case->graph) && !case_survey(scope, surveyed))
        return false;
    if (!survey->site_count)
        return conclude_without_convs(scope, surveyed, laws);
    const ConvSite *sites = survey->sites;
    if (task->node && !subject_find_site(scope, surveyed, task->node, &sites))
        return false;
    laws->node_count = task->node ? 1 : survey->site_count;
    laws->nodes = scope_alloc(scope, laws->node_count, sizeof *laws->nodes);
    laws->in_full =
        task->detail == DETAIL_ALWAYS || (task->detail == DETAIL_IF_ALONE && laws->node_count == 1);
    PartMaker maker;
    bool ok = laws->nodes && part_maker_start(scope, surveyed, &maker);
    for (size_t i = 0; ok && i < laws->node_count; i++)
        ok = scope_progress(scope, "trying the laws", i, laws->node_count) &&
             examine_node(scope, &maker, &sites[i], task->runtime, laws->in_full, &laws->nodes[i]);
    return ok && conclude(scope, laws);
}

// `examined` is false if the case ended in the error that the scope holds.
static bool deliver(Job *job, Scope *holder, bool examined, CaseLaws *laws) {
    const LawsTask *task = job->task;
    if (!examined) {
        laws->node_count = 0;
        if ((task->runtime && adapter_is_unusable(task->runtime)) ||
            !result_from_error(holder, &laws->result))
            return false;
    }
    return PUSH(job->scope, job->run->cases, job->run->case_count,
                (CaseResult){.verdict = laws->result.verdict}) &&
           task->accept(holder, task->listener, laws);
}

static bool visit_case(Job *job, const OpenSource *open, size_t index) {
    Scope holder = scope_open(job->scope->context);
    CaseLaws laws = {.result = {.path = open->source->path, .name = open->names.items[index]}};
    SurveyedCase surveyed = {.test_case = {.graph = open->graph}};
    bool needs_data = !open->graph || may_have_conv(open->graph);
    bool examined = (!needs_data || source_load_case(&holder, open, index, &surveyed.test_case)) &&
                    examine_case(&holder, job->task, &surveyed, &laws);
    bool ok = deliver(job, &holder, examined, &laws);
    scope_close(&holder);
    return ok;
}

static bool visit_source(Job *job, const Source *source) {
    const char *wanted = job->task->case_name;
    Scope holder = scope_open(job->scope->context);
    OpenSource open = {0};
    bool opened = source_open(&holder, source, &job->data, &open);
    bool ok = opened || deliver(job, &holder, false,
                                &(CaseLaws){.result = {.path = source->path, .name = ""}});
    for (size_t i = 0; ok && opened && i < open.names.count; i++)
        if (!wanted || text_equal(open.names.items[i], wanted) || text_equal(source->path, wanted))
            ok = visit_case(job, &open, i);
    scope_close(&holder);
    return ok;
}

bool task_laws(Scope *scope, const LawsTask *task, RunResult *run) {
    Job job = {scope, task, run, task->data};
    Sources sources = {0};
    job.data.inputs_only = true;
    *run = (RunResult){0};
    for (size_t i = 0; i < task->paths.count; i++)
        if (!sources_find(scope, task->paths.items[i], NULL, &sources))
            return false;
    for (size_t i = 0; i < sources.count; i++)
        if (!visit_source(&job, &sources.items[i]))
            return false;
    return run->case_count || !task->case_name ||
           fail(scope, ERROR_INPUT, "%s: has no case called \"%s\"", task->paths.items[0],
                task->case_name);
}
