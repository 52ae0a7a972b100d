#include "diagnose/outputs.h"

#include "graph/ops/conv.h"

bool inquiry_prepare(Scope *scope, Inquiry *inquiry) {
    bool ok = schedule_make(scope, inquiry->graph, &inquiry->given, &inquiry->stored, false,
                            &inquiry->schedule);
    inquiry->schedule.other_reading = inquiry->other_reading;
    return ok;
}

static const ConvSite *lone_conv(const Inquiry *inquiry, const Evaluation *evaluation, int value) {
    int producer = inquiry->graph->values[value].producer;
    const ConvSite *site = survey_site(inquiry->survey, producer);
    if (!site || !conv_is_bare(evaluation->schedule->nodes[producer].op))
        return NULL;
    const Node *node = &inquiry->graph->nodes[producer];
    for (size_t i = 0; i < node->input_count; i++) {
        const Slot *operand =
            node->inputs[i] == ABSENT ? NULL : &evaluation->slots[node->inputs[i]];
        if (operand && (operand->roundoff > 0 || operand->quantized))
            return NULL;
    }
    return site;
}

bool trial_collect(Scope *scope, const Inquiry *inquiry, Evaluation *evaluation, Trial *trial) {
    *trial = (Trial){inquiry, evaluation->options.replay, inquiry->stored.count,
                     scope_alloc(scope, inquiry->stored.count, sizeof(TrialOutput))};
    if (!trial->outputs || !evaluation_finish(evaluation))
        return false;
    for (size_t i = 0; i < trial->count; i++) {
        const Binding *stored = &inquiry->stored.items[i];
        TrialOutput *output = &trial->outputs[i];
        *output = (TrialOutput){.value = stored->value,
                                .stored = &stored->tensor,
                                .computed = evaluation->slots[stored->value],
                                .lone_conv = lone_conv(inquiry, evaluation, stored->value)};
        Slot *computed = &output->computed;
        evaluation_take(evaluation, stored->value, scope);
        if (computed->obstacle && !(computed->obstacle = text_copy(scope, computed->obstacle)))
            return false;
        bool stands_in =
            computed->resumed || (evaluation->schedule->values[stored->value].given &&
                                  inquiry->graph->values[stored->value].producer != ABSENT);
        if (computed->tensor.data && stored->tensor.data && !stands_in)
            output->standing = shape_equal(&computed->tensor.shape, &stored->tensor.shape)
                                   ? STANDING_COMPARED
                                   : STANDING_OTHER_SHAPE;
    }
    return true;
}

bool trial_run(Scope *scope, const Inquiry *inquiry, const Evaluation *from,
               EvaluationOptions options, Trial *trial) {
    Evaluation evaluation;
    bool ok = (from ? evaluation_fork(&evaluation, from, options)
                    : evaluation_start(&evaluation, scope->context, &inquiry->schedule,
                                       &inquiry->given, options)) &&
              trial_collect(scope, inquiry, &evaluation, trial);
    evaluation_close(&evaluation);
    return ok;
}

static bool is_beside_the_point(void *state, Evaluation *evaluation) {
    (void)state;
    return !evaluation->schedule->nodes[evaluation->next].wanted;
}

EvaluationOptions replay_options(const Replay *replay) {
    return (EvaluationOptions){.replay = replay, .observer.violation = is_beside_the_point};
}

bool inquiry_visit_convs(Context *context, const Inquiry *inquiry, const Replay *replay,
                         ConvVisitor *visit, void *state) {
    Evaluation at;
    bool ok =
        evaluation_start(&at, context, &inquiry->schedule, &inquiry->given, replay_options(replay));
    for (size_t i = 0; ok && i < inquiry->survey->site_count; i++) {
        size_t node = (size_t)inquiry->survey->sites[i].node;
        Scope scratch = scope_open(context);
        if (inquiry->schedule.nodes[node].wanted)
            ok = evaluation_advance(&at, node) && visit(state, &scratch, &at);
        scope_close(&scratch);
    }
    evaluation_close(&at);
    return ok;
}

bool output_differs(const TrialOutput *output) {
    return output->standing == STANDING_OTHER_SHAPE ||
           (output->standing == STANDING_COMPARED && output->comparison.mismatched);
}

bool trial_matches(const Trial *trial) {
    for (size_t i = 0; i < trial->count; i++) {
        const TrialOutput *output = &trial->outputs[i];
        if (output->standing != STANDING_COMPARED || output->comparison.mismatched ||
            output->comparison.meaningless)
            return false;
    }
    return true;
}

bool trial_shapes_fit(const Trial *trial) {
    for (size_t i = 0; i < trial->count; i++)
        if (!shape_compatible(&trial->outputs[i].computed.tensor.shape,
                              &trial->outputs[i].stored->shape))
            return false;
    return true;
}

const Cause *precision_cause(Precision precision) {
    static const char *const IDS[] = {[PRECISION_DECLARED] = "",
                                      [PRECISION_TF32] = "precision-tf32",
                                      [PRECISION_FLOAT16] = "precision-float16",
                                      [PRECISION_BFLOAT16] = "precision-bfloat16"};
    return cause_find(IDS[precision]);
}

// TF32 has float16's digits.
DType precision_type(Precision precision) {
    return precision == PRECISION_DECLARED   ? DTYPE_UNKNOWN
           : precision == PRECISION_BFLOAT16 ? DTYPE_BFLOAT16
                                             : DTYPE_FLOAT16;
}
