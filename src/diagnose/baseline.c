#include "diagnose/baseline.h"

typedef struct {
    Scope *scope;
    DisputedPlaces *places;
} DisputeNotes;

static bool note_disputes(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    const DisputeNotes *notes = state;
    return moment != MOMENT_COMPUTED || disputes_note(notes->scope, at, call, notes->places);
}

// Stored tensors that stood in for unsupported nodes count as inputs from here on.
static bool adopt_stand_ins(Scope *scope, Baseline *baseline) {
    Setup *setup = &baseline->setup;
    Bindings given = {0};
    for (size_t i = 0; i < baseline->outputs.count; i++) {
        const Output *output = &baseline->outputs.items[i];
        if (output->computed.resumed && !bindings_add(scope, &given, output->value, output->stored))
            return false;
    }
    if (!given.count)
        return true;
    for (size_t i = 0; i < setup->given.count; i++)
        if (!bindings_add(scope, &given, setup->given.items[i].value,
                          &setup->given.items[i].tensor))
            return false;
    setup->given = given;
    return setup_prepare(scope, setup);
}

bool baseline_prepare(Scope *scope, const Case *test_case, const Survey *survey,
                      const JudgeOptions *options, Baseline *baseline) {
    *baseline = (Baseline){
        .setup = {test_case->graph, survey, options, test_case->inputs,
                  .stored = survey->violation_count ? (Bindings){0} : test_case->stored}};
    return setup_prepare_with_weights(scope, &baseline->setup);
}

bool baseline_evaluate(Scope *scope, Hook first, Hook second, Baseline *baseline) {
    Setup *setup = &baseline->setup;
    DisputeNotes notes = {scope, &baseline->disputes};
    EvaluationOptions how = {.resume = &setup->stored,
                             .repeated = setup->stored.count > 0,
                             .activity = "evaluating",
                             .past_invalid = setup->survey->violation_count > 0,
                             .hooks = {first, second, {note_disputes, &notes}}};
    Evaluation evaluation = {0};
    bool ok = evaluation_start(&evaluation, scope->context, &setup->schedule, &setup->given, how) &&
              outputs_collect(scope, setup, &evaluation, &baseline->outputs);
    evaluation_close(&evaluation);
    return ok && adopt_stand_ins(scope, baseline);
}

bool baseline_compare(Scope *scope, Baseline *baseline) {
    Outputs *outputs = &baseline->outputs;
    return outputs_compare(scope, outputs, baseline->setup.options->precision) &&
           (!any_output_differs(outputs) ||
            readings_choose(scope, &baseline->disputes, &baseline->setup, outputs));
}
