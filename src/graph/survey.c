#include "graph/survey.h"

#include "conv/warnings.h"
#include "graph/ops/conv.h"
#include "graph/ops/conv_types.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    Scope *scope;
    Survey *survey;
} Surveyor;

static bool note_violation(const Surveyor *surveyor, const Evaluation *evaluation) {
    Survey *survey = surveyor->survey;
    const char *message = text_copy(surveyor->scope, scope_error(&evaluation->scope)->message);
    return message && PUSH(surveyor->scope, survey->violations, survey->violation_count,
                           (Violation){(int)evaluation->next, message});
}

// On a corner, ONNX's own shape inference may disagree with the ruling.
static bool check_declared_shape(const Evaluation *evaluation, const OpCall *call, ConvSite *site) {
    const Shape *computed = &call->out[0].shape;
    const Shape *declared = &evaluation->graph->values[call->node->outputs[0]].declared.shape;
    site->declared_shape_differs = !shape_compatible(computed, declared);
    if (!site->declared_shape_differs || site->corners)
        return true;
    return fail(call->scope, ERROR_INVALID,
                "the output is declared as %s, but the inputs and attributes give %s",
                shape_text(declared).text, shape_text(computed).text);
}

static bool note_site(const Surveyor *surveyor, const Evaluation *evaluation, OpCall *call) {
    Survey *survey = surveyor->survey;
    ConvInputs positions = conv_inputs(call->op);
    const ConvProblem *problem = &call->conv->problem;
    ConvSite site = {
        .node = (int)evaluation->next,
        .x = node_input(call->node, positions.x),
        .w = node_input(call->node, positions.w),
        .b = node_input(call->node, positions.b),
        .problem = *problem,
        .corners = conv_corners(&call->conv->attributes, &problem->spec, &problem->plan),
        .untested = conv_untested_rules(&problem->x.shape, &call->in[positions.w]->shape)};
    site.problem.x.data = site.problem.w.data = site.problem.b.data = NULL;
    site.problem.deformation.offsets.data = site.problem.deformation.mask.data = NULL;
    if (!conv_check_schema(call, evaluation->graph->values[call->node->outputs[0]].declared.type) ||
        !check_declared_shape(evaluation, call, &site) ||
        !conv_outer_pad(evaluation, call, &site.outer_pad))
        return false;
    return PUSH(surveyor->scope, survey->sites, survey->site_count, site);
}

static bool see_node(void *surveyor, Moment moment, const Evaluation *at, OpCall *call) {
    if (is_later_round(at))
        return true;
    if (moment == MOMENT_INVALID)
        return note_violation(surveyor, at);
    return moment != MOMENT_INFERRED || !call->conv || note_site(surveyor, at, call);
}

// Computed values are float64, and live from their node to their last use.
static bool measure_peak(const Evaluation *evaluation, Scope *scratch, double *peak) {
    const Graph *graph = evaluation->graph;
    double *freed = scope_alloc(scratch, graph->node_count, sizeof *freed), live = 0;
    for (size_t index = 0; freed && index < graph->node_count; index++) {
        const Node *node = &graph->nodes[index];
        const Operator *op = evaluation->schedule->nodes[index].op;
        double added = 0;
        for (size_t i = 0; op && i < node->output_count; i++) {
            if (node->outputs[i] == ABSENT || evaluation_skips(evaluation, node))
                continue;
            const Tensor *tensor = &evaluation->slots[node->outputs[i]].tensor;
            double bytes = tensor->data ? 0 : 8 * fmax((double)shape_count(&tensor->shape), 0);
            freed[evaluation->schedule->values[node->outputs[i]].last_use] += bytes;
            added += bytes;
        }
        bool reuses = has_flag(op, OP_VIEW | OP_IN_PLACE);
        *peak = fmax(*peak, reuses ? fmax(live, added) : live + added);
        live += added - freed[index];
    }
    return freed != NULL;
}

static bool summarise(Scope *scope, Evaluation *evaluation, Survey *survey) {
    const Graph *graph = evaluation->graph;
    survey->work = evaluation->work;
    survey->tensors = scope_alloc_raw(scope, graph->value_count, sizeof(Tensor));
    for (size_t value = 0; survey->tensors && value < graph->value_count; value++) {
        const Tensor *tensor = &evaluation->slots[value].tensor;
        survey->tensors[value] = tensor_declare(tensor->type, tensor->shape);
    }
    for (size_t node = graph->node_count; node-- > 0;)
        if (!evaluation->schedule->nodes[node].op && is_named_conv(&graph->nodes[node]))
            survey->foreign_conv = (int)node;
    return survey->tensors && measure_peak(evaluation, &evaluation->scope, &survey->peak_bytes);
}

bool graph_survey(Scope *scope, const Graph *graph, const Bindings *inputs, Survey *survey) {
    *survey = (Survey){.foreign_conv = ABSENT};
    Surveyor surveyor = {scope, survey};
    EvaluationOptions options = {
        .only_small = true, .past_invalid = true, .hooks = {{see_node, &surveyor}}};
    Evaluation evaluation = {0};
    bool ok =
        evaluation_start_for(&evaluation, scope->context, graph, inputs, &(Bindings){0}, options) &&
        evaluation_finish(&evaluation) && summarise(scope, &evaluation, survey);
    evaluation_close(&evaluation);
    return ok;
}

static int compare_with_site(const void *node, const void *site) {
    return *(const int *)node - ((const ConvSite *)site)->node;
}

const ConvSite *survey_site(const Survey *survey, int node) {
    if (!survey->site_count)
        return NULL;
    return bsearch(&node, survey->sites, survey->site_count, sizeof(ConvSite), compare_with_site);
}

bool survey_require_valid(Scope *scope, const Graph *graph, const Survey *survey) {
    if (!survey->violation_count)
        return true;
    error_set(scope, ERROR_INVALID, "%s", survey->violations[0].message);
    return fail_at_node(scope, graph, &graph->nodes[survey->violations[0].node]);
}

bool survey_require_affordable(Scope *scope, const Graph *graph, const Survey *survey) {
    const Context *context = scope->context;
    const char *colon = *graph->file ? ": " : "";
    if (survey->peak_bytes > (double)context->max_memory)
        return fail(scope, ERROR_LIMIT,
                    "%s%sevaluating it needs %s of memory, but the limit is %s (--max-memory)",
                    graph->file, colon, bytes_text(survey->peak_bytes).text,
                    bytes_text((double)context->max_memory).text);
    if (survey->work > context->max_work)
        return fail(scope, ERROR_LIMIT,
                    "%s%sevaluating it needs the arithmetic of %.3g multiply-adds, but the limit "
                    "is %.3g (--max-work)",
                    graph->file, colon, survey->work, context->max_work);
    return true;
}
