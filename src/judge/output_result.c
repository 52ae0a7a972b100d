#include "judge/output_result.h"

#include "judge/pictures.h"
#include "judge/residual.h"

#include <inttypes.h>

static bool locate_mismatches(Scope *scope, const Output *output, OutputResult *result) {
    Scope scratch = scope_open(scope->context);
    Pair pair;
    const char *places = pair_make(&scratch, &output->computed.tensor, output->stored, &pair)
                             ? describe_places(&scratch, &pair, output->comparison.wrong)
                             : NULL;
    bool ok = places && (!*places || (result->where = text_copy(scope, places)));
    scope_close(&scratch);
    return ok;
}

static bool record_output(Scope *scope, const Setup *setup, const Output *output,
                          OutputResult *result) {
    const Tensor *reference = &output->computed.tensor;
    const Comparison *comparison = &output->comparison;
    *result = (OutputResult){.name = text_copy(scope, setup->graph->values[output->value].name),
                             .judged = output->state != OUTPUT_UNJUDGED && !comparison->meaningless,
                             .shape = reference->shape,
                             .stored_shape = output->stored->shape,
                             .count = max_i64(shape_count(&output->stored->shape), 0),
                             .mismatched = comparison->mismatched};
    if (output->state == OUTPUT_OTHER_SHAPE)
        result->mismatched = max_i64(result->count, 1);
    result->has_worst = output->state == OUTPUT_COMPARED && result->count;
    if (result->has_worst) {
        result->worst = (Worst){.stored = tensor_at(output->stored, comparison->worst),
                                .reference = tensor_at(reference, comparison->worst),
                                .allowed = comparison->worst_allowed};
        shape_index(&reference->shape, (int64_t)comparison->worst, result->worst.index);
    }
    return result->name && (!comparison->mismatched || locate_mismatches(scope, output, result)) &&
           (!result->mismatched || !setup->options->pictures ||
            picture_output(scope, output, result));
}

bool record_outputs(Scope *scope, const Outputs *outputs, CaseResult *result) {
    result->outputs = scope_alloc(scope, outputs->count, sizeof(OutputResult));
    for (; result->outputs && result->output_count < outputs->count; result->output_count++)
        if (!record_output(scope, outputs->setup, &outputs->items[result->output_count],
                           &result->outputs[result->output_count]))
            return false;
    return result->outputs != NULL;
}

void describe_mismatch(const CaseResult *result, Text *message) {
    size_t differing = 0;
    for (size_t i = 0; i < result->output_count; i++) {
        const OutputResult *output = &result->outputs[i];
        if (!output->mismatched || differing++)
            continue;
        if (shape_equal(&output->shape, &output->stored_shape))
            text_add(message, "%s: %" PRId64 " of %" PRId64 " value%s differ%s", output->name,
                     output->mismatched, output->count, plural(output->count),
                     output->mismatched == 1 ? "s" : "");
        else
            text_add(message, "%s: the expected shape is %s, but the model gives %s", output->name,
                     shape_text(&output->stored_shape).text, shape_text(&output->shape).text);
    }
    if (differing > 1)
        text_add(message, "; %zu more expected tensor%s", differing - 1,
                 differing == 2 ? " differs" : "s differ");
    text_add(message, ".");
}
