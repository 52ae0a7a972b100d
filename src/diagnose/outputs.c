#include "diagnose/outputs.h"

#include "diagnose/selection.h"

static bool prepare(Scope *scope, Setup *setup, bool conv_weights) {
    return schedule_make(scope, setup->graph, &setup->given, &setup->stored, conv_weights,
                         &setup->schedule) &&
           tails_find(scope, &setup->schedule, setup->survey, &setup->stored, &setup->tails);
}

bool setup_prepare(Scope *scope, Setup *setup) {
    return prepare(scope, setup, false);
}

bool setup_prepare_with_weights(Scope *scope, Setup *setup) {
    return prepare(scope, setup, true);
}

static void close_tails(void *tails) {
    scope_close(&((TailValues *)tails)->scope);
}

static bool take_tails(Scope *scope, const Setup *setup, Evaluation *evaluation, Outputs *outputs) {
    TailValues *values = outputs->tails = scope_alloc(scope, 1, sizeof *values);
    if (!values)
        return false;
    values->scope = scope_open(scope->context);
    if (!scope_defer(scope, close_tails, values))
        return false;
    for (size_t tail = 0; tail < TAIL_COUNT; tail++) {
        const Bindings *entries = &setup->tails.entries[tail];
        for (size_t i = 0; i < entries->count; i++) {
            Tensor tensor = evaluation_take(evaluation, entries->items[i].value, &values->scope);
            values->elements += tensor.data ? tensor_count(&tensor) : 0;
            if (tensor.data && !bindings_add(&values->scope, &values->tails.entries[tail],
                                             entries->items[i].value, &tensor))
                return false;
        }
    }
    return true;
}

void outputs_release_tails(const Outputs *outputs) {
    enum { SMALL_TAILS = 1 << 20 }; // elements; so few are not in the way
    if (!outputs->tails || outputs->tails->elements <= SMALL_TAILS)
        return;
    close_tails(outputs->tails);
    outputs->tails->tails = (Tails){0};
}

bool outputs_collect(Scope *scope, const Setup *setup, Evaluation *evaluation, Outputs *outputs) {
    *outputs = (Outputs){setup, NULL, setup->stored.count,
                         .items = scope_alloc(scope, setup->stored.count, sizeof(Output))};
    if (!outputs->items || !evaluation_finish(evaluation))
        return false;
    const History *histories = histories_of(scope, evaluation);
    if (!histories)
        return false;
    for (size_t i = 0; i < outputs->count; i++) {
        const Binding *stored = &setup->stored.items[i];
        Output *output = &outputs->items[i];
        *output = (Output){.value = stored->value,
                           .stored = &stored->tensor,
                           .computed = evaluation->slots[stored->value],
                           .history = histories[stored->value]};
        Slot *computed = &output->computed;
        evaluation_take(evaluation, stored->value, scope);
        if (computed->obstacle && !(computed->obstacle = text_copy(scope, computed->obstacle)))
            return false;
        bool stands_in =
            computed->resumed || (evaluation->schedule->values[stored->value].given &&
                                  setup->graph->values[stored->value].producer != ABSENT);
        if (computed->tensor.data && stored->tensor.data && !stands_in)
            output->state = shape_equal(&computed->tensor.shape, &stored->tensor.shape)
                                ? OUTPUT_COMPARED
                                : OUTPUT_OTHER_SHAPE;
    }
    scope_free(histories);
    return selection_arrange(scope, outputs) && take_tails(scope, setup, evaluation, outputs);
}

static bool take_other_reading(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    if (moment == MOMENT_READ)
        call->other_readings = ((const unsigned *)state)[at->next];
    return true;
}

EvaluationOptions replay_options(const Setup *setup, const Mistake *mistake) {
    return (EvaluationOptions){.past_invalid = true,
                               .repeated = true,
                               .held = mistake_held_value(mistake, setup->graph),
                               .hooks = {{0},
                                         {setup->other_readings ? take_other_reading : NULL,
                                          (void *)setup->other_readings},
                                         mistake_hook(mistake)}};
}

bool outputs_compute_with(Scope *scope, const Setup *setup, const Evaluation *from,
                          const Mistake *mistake, Hook hook, bool only_small, Outputs *outputs) {
    EvaluationOptions options = replay_options(setup, mistake);
    Evaluation evaluation;
    options.hooks[0] = hook;
    options.only_small = only_small;
    bool ok = (from ? evaluation_fork(&evaluation, from, options)
                    : evaluation_start(&evaluation, scope->context, &setup->schedule, &setup->given,
                                       options)) &&
              outputs_collect(scope, setup, &evaluation, outputs);
    evaluation_close(&evaluation);
    outputs->mistake = mistake;
    return ok;
}

bool outputs_compute(Scope *scope, const Setup *setup, const Evaluation *from,
                     const Mistake *mistake, Outputs *outputs) {
    return outputs_compute_with(scope, setup, from, mistake, (Hook){0}, false, outputs);
}

bool setup_visit_convs(Context *context, const Setup *setup, const Mistake *mistake,
                       ConvVisitor *visit, void *state) {
    Evaluation at;
    bool ok = evaluation_start(&at, context, &setup->schedule, &setup->given,
                               replay_options(setup, mistake));
    for (size_t i = 0; ok && i < setup->survey->site_count; i++) {
        size_t node = (size_t)setup->survey->sites[i].node;
        Scope scratch = scope_open(context);
        if (setup->schedule.nodes[node].wanted)
            ok = evaluation_advance(&at, node) && visit(state, &scratch, &at);
        scope_close(&scratch);
    }
    evaluation_close(&at);
    return ok;
}

bool output_differs(const Output *output) {
    return output->state == OUTPUT_OTHER_SHAPE ||
           (output->state == OUTPUT_COMPARED && output->comparison.mismatched);
}

bool any_output_differs(const Outputs *outputs) {
    for (size_t i = 0; i < outputs->count; i++)
        if (output_differs(&outputs->items[i]))
            return true;
    return false;
}

bool outputs_match(const Outputs *outputs) {
    for (size_t i = 0; i < outputs->count; i++) {
        const Output *output = &outputs->items[i];
        if (output->state != OUTPUT_COMPARED || output->comparison.mismatched ||
            output->comparison.meaningless)
            return false;
    }
    return true;
}

bool outputs_shapes_fit(const Outputs *outputs) {
    for (size_t i = 0; i < outputs->count; i++)
        if (outputs->items[i].computed.obstacle ||
            !shape_compatible(&outputs->items[i].computed.tensor.shape,
                              &outputs->items[i].stored->shape))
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
