#include "judge/findings.h"

#include "graph/ops/conv_types.h"
#include "graph/ops/normalize.h"

bool warn(Findings *findings, WarningId id, const Node *node, const char *message) {
    const char *name = warning_at(id)->id;
    for (size_t i = 0; i < findings->options->ignored_count; i++)
        if (text_equal(findings->options->ignored[i], name))
            return message != NULL;
    return message && result_add_finding(findings->scope, findings->result, name, LEVEL_WARNING,
                                         node->name, message);
}

static bool inspect_site(Findings *findings, const ConvSite *site) {
    const Node *node = &findings->graph->nodes[site->node];
    const ConvProblem *problem = &site->problem;
    for (WarningId id = 0; id < CORNER_COUNT; id++)
        if (site->corners >> id & 1 &&
            !warn(findings, id, node,
                  conv_corner_message(findings->scratch, id, &problem->spec, &problem->plan)))
            return false;
    if (!site->declared_shape_differs)
        return true;
    Shape computed = conv_output_shape(&problem->plan);
    const Shape *declared = &findings->graph->values[node->outputs[0]].declared.shape;
    return warn(findings, WARNING_DECLARED_SHAPE, node,
                text_format(findings->scratch,
                            "the output is declared as %s, but on this corner the ruling gives %s",
                            shape_text(declared).text, shape_text(&computed).text));
}

static bool inspect_versions(Findings *findings) {
    const Graph *graph = findings->graph;
    int opset = 0;
    for (size_t i = 0; i < graph->node_count; i++)
        if (!*graph->nodes[i].domain && graph->nodes[i].opset > opset)
            opset = graph->nodes[i].opset;
    return (opset <= NEWEST_OPSET && graph->ir_version <= NEWEST_IR_VERSION) ||
           warn(findings, WARNING_UNKNOWN_OPSET, &(Node){.name = ""},
                text_format(findings->scratch,
                            "the model has opset %d and IR version %lld, but is judged by the "
                            "rules up to opset %d and IR version %d, the newest that are known",
                            opset, (long long)graph->ir_version, NEWEST_OPSET, NEWEST_IR_VERSION));
}

bool inspect_survey(Findings *findings, const Survey *survey) {
    if (!inspect_versions(findings))
        return false;
    for (size_t i = 0; i < survey->violation_count; i++) {
        const Violation *violation = &survey->violations[i];
        if (!result_add_finding(findings->scope, findings->result, "invalid-node", LEVEL_ERROR,
                                findings->graph->nodes[violation->node].name, violation->message))
            return false;
    }
    for (size_t i = 0; i < survey->site_count; i++)
        if (!inspect_site(findings, &survey->sites[i]))
            return false;
    return true;
}

static bool drops_at_random(const OpCall *call) {
    const Tensor *ratio = op_input(call, 1), *mode = op_input(call, 2);
    return node_is(call->node, "Dropout") && mode && mode->data && tensor_count(mode) == 1 &&
           tensor_at(mode, 0) != 0 &&
           !(ratio && ratio->data && tensor_count(ratio) == 1 && tensor_at(ratio, 0) == 0);
}

bool inspect_mode(Findings *findings, Moment moment, const Evaluation *at, const OpCall *call) {
    if (moment != MOMENT_READ || findings->training_mode || evaluation_skips(at, call->node))
        return true;
    bool random = drops_at_random(call);
    findings->training_mode = random || batch_norm_is_training(call->node);
    return !findings->training_mode ||
           warn(findings, WARNING_TRAINING_MODE, call->node,
                text_format(findings->scratch, "this %s is in training mode, so %s; %s",
                            call->node->op,
                            random ? "its output is random" : "it takes the batch's own statistics",
                            warning_at(WARNING_TRAINING_MODE)->elsewhere));
}

void describe_untested(const Survey *survey, Text *text) {
    const char *lead = " Unknown sizes left untested:";
    for (ConvRule rule = RULE_RANKS; rule <= RULE_SIZE; rule *= 2) {
        size_t count = 0;
        for (size_t i = 0; i < survey->site_count; i++)
            count += (survey->sites[i].untested & rule) != 0;
        if (!count)
            continue;
        text_add(text, "%s %s (%zu node%s)", lead, conv_rule_text(rule), count,
                 plural((int64_t)count));
        lead = ";";
    }
    if (*lead == ';')
        text_add(text, ". --shape fixes a dynamic input's sizes.");
}
