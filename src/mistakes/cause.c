#include "mistakes/conv/edit.h"

// Among readings that give one output, the earlier is the simpler explanation, so a family of
// specific causes comes before the general ones that it can coincide with.
static const CauseFamily *const FAMILIES[] = {
    &KERNEL_CAUSES,  &SAME_CAUSES, &TRANSPOSED_CAUSES, &PADDING_CAUSES, &STEP_CAUSES,
    &CHANNEL_CAUSES, &BIAS_CAUSES, &QUANTIZED_CAUSES,  &FITTED_CAUSES,  &PRECISION_CAUSES,
};

size_t cause_count(void) {
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        count += FAMILIES[i]->count;
    return count;
}

const Cause *cause_at(size_t index) {
    size_t family = 0;
    while (family + 1 < COUNT_OF(FAMILIES) && index >= FAMILIES[family]->count)
        index -= FAMILIES[family++]->count;
    return &FAMILIES[family]->rows[index];
}

const Cause *cause_find(const char *id) {
    for (size_t i = 0, count = cause_count(); i < count; i++)
        if (text_equal(cause_at(i)->id, id))
            return cause_at(i);
    return NULL;
}

int variant_rarity(Variant step, const ConvProblem *problem) {
    const Cause *cause = step.cause;
    return cause->rarity + (cause->extra_rarity ? cause->extra_rarity(problem, step.number) : 0);
}

bool next_variant(const ConvProblem *problem, VariantCursor *cursor) {
    cursor->step.number++;
    while (cursor->step.number >= cursor->variants) {
        if (cursor->next_cause == cause_count())
            return false;
        const Cause *cause = cause_at(cursor->next_cause++);
        cursor->step = (Variant){cause, 0};
        cursor->variants = cause->stage == STAGE_ARITHMETIC ? 0 : cause->variants(problem);
    }
    return true;
}
