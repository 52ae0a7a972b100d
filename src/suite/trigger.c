#include "suite/trigger.h"

enum { CELL_COUNT = 2 * (MAX_SPATIAL + 1) };

unsigned cell_of(const Recipe *recipe) {
    return 1U << (recipe->rank * 2 + recipe->transposed);
}

bool tested_shows(const Tested *tested, const Symptom *symptom) {
    return symptom_position(&tested->seen, symptom) != NOT_SHOWN;
}

bool trigger_matches(Trigger trigger, const Tested *tested) {
    return tested->has_recipe && (tested->features & trigger.features) == trigger.features &&
           trigger.cells & cell_of(&tested->recipe);
}

bool triggers_cover(const Triggers *triggers, const Recipe *recipe) {
    Tested tested = {.has_recipe = true, *recipe, recipe_features(recipe)};
    for (size_t i = 0; i < triggers->count; i++)
        if (trigger_matches(triggers->items[i], &tested))
            return true;
    return false;
}

size_t trigger_count(Trigger trigger, const TestedCases *cases, const Symptom *symptom) {
    size_t count = 0;
    for (size_t i = 0; i < cases->count; i++)
        count += trigger_matches(trigger, &cases->items[i]) &&
                 (!symptom || tested_shows(&cases->items[i], symptom));
    return count;
}

Trigger trigger_widen(Trigger trigger, const TestedCases *cases, const Symptom *symptom) {
    size_t tried = trigger_count(trigger, cases, NULL);
    size_t shown = trigger_count(trigger, cases, symptom);
    for (int cell = 0; cell < CELL_COUNT; cell++) {
        Trigger there = {trigger.features, 1U << cell};
        if (symptom->causes[0] || 2 * trigger_count(there, cases, symptom) * tried >=
                                      shown * trigger_count(there, cases, NULL))
            trigger.cells |= there.cells;
    }
    return trigger;
}

void trigger_describe(Trigger trigger, const TestedCases *cases, Text *text) {
    static const char *const OPERATORS[] = {"", "Conv", "ConvTranspose", "both operators"};
    unsigned operators = 0, ranks = 0, tested_ranks = 0;
    for (int cell = 0; cell < CELL_COUNT; cell++) {
        if (trigger.cells >> cell & 1)
            operators |= 1U << cell % 2, ranks |= 1U << cell / 2;
        if (trigger_count((Trigger){trigger.features, 1U << cell}, cases, NULL))
            tested_ranks |= 1U << cell / 2;
    }
    text_add(text, "%s", OPERATORS[operators]);
    for (int rank = 1; tested_ranks & ~ranks && rank <= MAX_SPATIAL; rank++)
        if (ranks >> rank & 1)
            text_add(text, "%s%d-D", ranks & ((1U << rank) - 1) ? " or " : ", ", rank);
    for (Feature feature = 0; feature < FEATURE_FIRST_CORNER; feature++)
        if (has_feature(features_without_implied(trigger.features), feature))
            text_add(text, ", %s", feature_text(feature));
}
