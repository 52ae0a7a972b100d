#include "report/json.h"

#include "report/omissions.h"
#include "report/report.h"
#include "report/trace.h"

static json_t *json_of_nodes(const Strings *nodes) {
    return json_of_texts(nodes->items, nodes->count);
}

static json_t *json_of_worst(const OutputResult *output) {
    if (!output->has_worst)
        return json_null();
    const Worst *worst = &output->worst;
    return json_pack("{so so so so}", "index",
                     json_of_ints(worst->index, (size_t)output->shape.rank), "stored",
                     json_of_number(worst->stored), "reference", json_of_number(worst->reference),
                     "allowed", json_of_number(worst->allowed));
}

static json_t *json_of_output(const OutputResult *output) {
    json_t *object = json_object();
    object = json_put(object, "name", json_of_text(output->name));
    object = json_put(object, "judged", json_boolean(output->judged));
    object = json_put(object, "shape", json_of_shape(&output->shape));
    object = json_put(object, "stored_shape", json_of_shape(&output->stored_shape));
    object = json_put(object, "mismatched", json_integer(output->mismatched));
    object = json_put(object, "worst", json_of_worst(output));
    return output->where ? json_put(object, "where", json_of_text(output->where)) : object;
}

static json_t *json_of_explanation(const Explanation *explanation) {
    return json_pack("{so so so}", "causes",
                     json_of_texts(explanation->causes, (size_t)explanation->cause_count), "nodes",
                     json_of_nodes(&explanation->nodes), "message",
                     json_of_text(explanation->message));
}

static json_t *json_of_finding(const Finding *finding) {
    return json_pack("{ss ss so so}", "id", finding->id, "level", level_name(finding->level),
                     "node", json_of_text(finding->node), "message",
                     json_of_text(finding->message));
}

static json_t *json_of_blind_spot(const BlindSpot *spot) {
    return json_pack("{ss so}", "cause", spot->cause, "nodes", json_of_nodes(&spot->nodes));
}

static json_t *json_of_coverage(const CaseResult *result) {
    const CoverageResult *coverage = &result->coverage;
    return json_pack("{sI sI}", "convs", (json_int_t)result->conv_count, "vouched",
                     (json_int_t)coverage->vouched);
}

json_t *json_of_case(const CaseResult *result) {
    json_t *outputs = json_array(), *explanations = json_array();
    json_t *findings = json_array(), *blind_spots = json_array();
    for (size_t i = 0; i < result->output_count; i++)
        outputs = json_push(outputs, json_of_output(&result->outputs[i]));
    for (size_t i = 0; i < result->explanation_count; i++)
        explanations = json_push(explanations, json_of_explanation(&result->explanations[i]));
    for (size_t i = 0; i < result->finding_count; i++)
        findings = json_push(findings, json_of_finding(&result->findings[i]));
    for (size_t i = 0; i < result->blind_spot_count; i++)
        blind_spots = json_push(blind_spots, json_of_blind_spot(&result->blind_spots[i]));

    json_t *object = json_object();
    object = json_put(object, "path", json_of_text(result->path));
    object = json_put(object, "name", json_of_text(result->name));
    object = json_put(object, "verdict", json_string(verdict_name(result->verdict)));
    object = json_put(object, "message", json_of_text(result->message));
    object = json_put(object, "outputs", outputs);
    object = json_put(object, "explanations", explanations);
    object = json_put(object, "findings", findings);
    object = json_put(object, "blind_spots", blind_spots);
    if (result->trace.summary)
        object = json_with_trace(object, &result->trace);
    if (result->tolerance_configured)
        object = json_put(object, "tolerance_overridden", json_true());
    if (result->coverage.measured)
        object = json_put(object, "coverage", json_of_coverage(result));
    if (result->coverage.precedent)
        object = json_put(object, "vouched_by", json_of_text(result->coverage.precedent));
    if (result->coverage.unvouched.count)
        object = json_put(object, "unvouched", json_of_nodes(&result->coverage.unvouched));
    if (result->coverage.hidden_error > 0)
        object = json_put(object, "hidden_error", json_real(result->coverage.hidden_error));
    if (result->search_cut_short)
        object = json_put(object, "search_cut_short", json_true());
    return result->known ? json_put(object, "known", json_true()) : object;
}

static json_t *json_of_counts(const size_t counts[VERDICT_COUNT]) {
    json_t *object = json_object();
    for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        object = json_put(object, verdict_name(verdict), json_integer((json_int_t)counts[verdict]));
    return object;
}

static json_t *json_of_group(const FailureGroup *group) {
    json_t *object = json_object();
    object = json_put(object, "verdict", json_string(verdict_name(group->verdict)));
    object = json_put(object, "name", json_of_text(group->name));
    object = json_put(object, "cause", json_of_text(group->cause));
    object = json_put(object, "features", json_of_text(group->features));
    object = json_put(object, "corner", json_of_text(group->corner));
    object = json_put(object, "message", json_of_text(group->message));
    object = json_put(object, "cases", json_integer((json_int_t)group->case_count));
    object = json_put(object, "threshold", json_of_text(group->threshold));
    object = json_put(object, "where", json_of_text(group->where));
    object = json_put(object, "model", json_of_text(group->model));
    object = json_put(object, "values", json_of_text(group->values));
    object = json_put(object, "reproducer", json_of_text(group->reproducer));
    return json_put(object, "kept", json_of_text(group->kept));
}

static json_t *with_runtime(json_t *report, const RunResult *run) {
    json_t *groups = json_array(), *features = json_array();
    for (size_t i = 0; i < run->group_count; i++)
        groups = json_push(groups, json_of_group(&run->groups[i]));
    for (size_t i = 0; i < run->tally_count; i++) {
        const FeatureTally *tally = &run->tallies[i];
        features =
            json_push(features, json_pack("{ss ss so}", "op", tally->op, "feature", tally->feature,
                                          "summary", json_of_counts(tally->counts)));
    }
    report = json_put(report, "runtime", json_of_text(run->runtime));
    report = json_put(report, "runtime_version", json_of_text(run->runtime_version));
    return json_put(json_put(report, "groups", groups), "features", features);
}

static json_t *case_at(const void *run, size_t index) {
    return json_of_case(&((const RunResult *)run)->cases[index]);
}

bool report_json(Scope *scope, FILE *stream, const RunResult *run, const ReportOptions *options) {
    (void)options;
    size_t counts[VERDICT_COUNT];
    run_summary(run, counts);
    json_t *summary = json_of_counts(counts);
    Omissions omissions = run_omissions(run);
    for (size_t i = 0; i < COUNT_OF(omissions.items); i++)
        if (omissions.items[i].count)
            summary = json_put(summary, omissions.items[i].field,
                               json_integer((json_int_t)omissions.items[i].count));
    json_t *report = json_pack("{si so}", "schema", JSON_SCHEMA_VERSION, "summary", summary);
    return json_write_with(scope, stream, run->runtime ? with_runtime(report, run) : report,
                           "cases", &(JsonList){run->case_count, case_at, run});
}
