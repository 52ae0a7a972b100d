#include "suite/trigger.h"

enum { CELL_COUNT = 2 * (MAX_SPATIAL + 1) };

Tested tested_recipe(const Recipe *recipe, const Observation *seen) {
    return (Tested){*seen, true, *recipe, recipe_features(recipe), recipe_measures(recipe)};
}

unsigned cell_of(const Recipe *recipe) {
    return 1U << (recipe->rank * 2 + recipe->transposed);
}

int64_t notable_size(const Symptom *symptom) {
    enum { NOTABLE = 3, NOTABLE_WITH_CAUSE = 7 };
    return symptom->causes[0] ? NOTABLE_WITH_CAUSE : NOTABLE;
}

Trigger trigger_of(Features features, const Recipe *recipe, const Symptom *symptom) {
    Trigger trigger = {features, .cells = cell_of(recipe)};
    for (size_t i = 0, count = 0; i < MAX_STEPS; i++)
        if (recipe->steps[i] && has_feature(features, FEATURE_OF_STEP + recipe->steps[i]))
            trigger.steps[count++] = recipe->steps[i];
    Measures measures = recipe_measures(recipe);
    for (Measure measure = 0; measure < BASIC_MEASURES; measure++)
        if (measures.of[measure] >= notable_size(symptom))
            trigger.least.of[measure] = measures.of[measure];
    return trigger;
}

static bool reaches(const Measures *measures, const Measures *least) {
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (measures->of[measure] < least->of[measure])
            return false;
    return true;
}

// Whether `steps` has the trigger's in their order, with any others between them.
static bool has_steps_of(const Trigger *trigger, const FusedStep *steps) {
    size_t found = 0;
    for (size_t i = 0; i < MAX_STEPS; i++)
        found += steps[i] && steps[i] == trigger->steps[found];
    return found == MAX_STEPS || !trigger->steps[found];
}

bool trigger_matches(const Trigger *trigger, const Tested *tested) {
    return tested->has_recipe && !(trigger->features & ~tested->features) &&
           trigger->cells & cell_of(&tested->recipe) &&
           reaches(&tested->measures, &trigger->least) &&
           has_steps_of(trigger, tested->recipe.steps);
}

bool trigger_covers(const Trigger *wide, const Trigger *narrow) {
    return !(wide->features & ~narrow->features) && !(narrow->cells & ~wide->cells) &&
           reaches(&narrow->least, &wide->least) && has_steps_of(wide, narrow->steps);
}

bool triggers_entered(const Triggers *triggers, const Recipe *from, const Recipe *to) {
    Tested before = tested_recipe(from, &(Observation){0});
    Tested after = tested_recipe(to, &(Observation){0});
    for (size_t i = 0; i < triggers->count; i++)
        if (trigger_matches(&triggers->items[i], &after) &&
            !trigger_matches(&triggers->items[i], &before))
            return true;
    return false;
}

Share trigger_share(const Trigger *trigger, const TestedCases *cases, const Symptom *symptom) {
    Share share = {0};
    for (size_t i = 0; i < cases->count; i++) {
        const Observation *seen = &cases->items[i].seen;
        if (!trigger_matches(trigger, &cases->items[i]))
            continue;
        share.tried++;
        share.shown += symptom && (symptom_position(seen, symptom) != NOT_SHOWN ||
                                   (symptom->answer == ANSWER_OUTPUTS && seen->unsearched));
    }
    return share;
}

// Whether `added` goes wrong at least half as often as `known`.
static bool is_alike(Share added, Share known) {
    return added.shown && 2 * added.shown * known.tried >= known.shown * added.tried;
}

// In the other cells, something else goes wrong. A named cause needs no more evidence than a case.
static Trigger widen_cells(Trigger trigger, const TestedCases *cases, const Symptom *symptom) {
    Share known = trigger_share(&trigger, cases, symptom);
    Trigger there = trigger;
    for (int cell = 0; cell < CELL_COUNT; cell++) {
        there.cells = 1U << cell;
        if (is_alike(trigger_share(&there, cases, symptom),
                     symptom->causes[0] ? (Share){0} : known))
            trigger.cells |= there.cells;
    }
    return trigger;
}

// A basic measure is dropped. Another takes the place of its parts, if any of them is there.
static Trigger with_measure(Trigger trigger, Measure measure, const Measures *shrunk) {
    unsigned parts = measure < BASIC_MEASURES ? 1U << measure : measure_parts(measure);
    bool replaces = false;
    for (Measure other = 0; other < MEASURE_COUNT; other++) {
        unsigned own = other < BASIC_MEASURES ? 1U << other : measure_parts(other);
        if (trigger.least.of[other] && !(own & ~parts))
            trigger.least.of[other] = 0, replaces = true;
    }
    if (replaces && measure >= BASIC_MEASURES)
        trigger.least.of[measure] = shrunk->of[measure];
    return trigger;
}

// Takes the change that brings in the most failures for the passes that come with them. A size was
// found by experiment, so it is dropped only if most of what that brings in goes wrong.
static bool widen_sizes(Trigger *trigger, const Measures *shrunk, const TestedCases *cases,
                        const Symptom *symptom) {
    Share known = trigger_share(trigger, cases, symptom);
    Trigger best = *trigger;
    double best_gain = 0;
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++) {
        Trigger wider = with_measure(*trigger, measure, shrunk);
        Share all = trigger_share(&wider, cases, symptom);
        if (all.shown <= known.shown)
            continue;
        Share added = {(size_t)max_i64((int64_t)all.tried - (int64_t)known.tried, 1),
                       all.shown - known.shown};
        double gain = (double)added.shown * (double)all.shown / (double)all.tried;
        if (is_alike(added, measure < BASIC_MEASURES ? (Share){1, 1} : known) && gain > best_gain)
            best = wider, best_gain = gain;
    }
    *trigger = best;
    return best_gain > 0;
}

Trigger trigger_widen(Trigger trigger, const Recipe *shrunk, const TestedCases *cases,
                      const Symptom *symptom) {
    Measures measures = recipe_measures(shrunk);
    do
        trigger = widen_cells(trigger, cases, symptom);
    while (widen_sizes(&trigger, &measures, cases, symptom));
    return trigger;
}

size_t trigger_features(const Trigger *trigger, Feature listed[MOST_LISTED_FEATURES]) {
    Features features = features_without_implied(trigger->features);
    size_t count = 0;
    for (Feature feature = 0; feature < FEATURE_FIRST_CORNER; feature++) {
        bool is_step = feature > FEATURE_OF_STEP && feature <= FEATURE_OF_SERIES;
        if (!is_step && has_feature(features, feature))
            listed[count++] = feature;
        for (size_t i = 0; feature == FEATURE_OF_SERIES && i < MAX_STEPS && trigger->steps[i]; i++)
            listed[count++] = FEATURE_OF_STEP + trigger->steps[i];
    }
    return count;
}

void trigger_describe(const Trigger *trigger, const TestedCases *cases, Text *text) {
    static const char *const OPERATORS[] = {"", "Conv", "ConvTranspose", "both operators"};
    const Features named_ops = (Features)1 << (FEATURE_OF_FORM + FORM_INTEGER) |
                               (Features)1 << (FEATURE_OF_FORM + FORM_QLINEAR) |
                               (Features)1 << (FEATURE_OF_FORM + FORM_DEFORM);
    unsigned operators = 0, ranks = 0, tested_ranks = 0;
    Trigger there = *trigger;
    for (int cell = 0; cell < CELL_COUNT; cell++) {
        there.cells = 1U << cell;
        if (trigger->cells & there.cells)
            operators |= 1U << cell % 2, ranks |= 1U << cell / 2;
        if (trigger_share(&there, cases, NULL).tried)
            tested_ranks |= 1U << cell / 2;
    }
    const char *op = OPERATORS[operators];
    for (Feature feature = 0; feature < FEATURE_FIRST_CORNER; feature++)
        op = has_feature(trigger->features & named_ops, feature) ? feature_text(feature) : op;
    text_add(text, "%s", op);
    for (int rank = 1; tested_ranks & ~ranks && rank <= MAX_SPATIAL; rank++)
        if (ranks >> rank & 1)
            text_add(text, "%s%d-D", ranks & ((1U << rank) - 1) ? " or " : ", ", rank);
    Feature listed[MOST_LISTED_FEATURES];
    for (size_t i = 0, count = trigger_features(trigger, listed); i < count; i++)
        if (!has_feature(named_ops, listed[i]))
            text_add(text, ", %s", feature_text(listed[i]));
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (trigger->least.of[measure] > 1)
            text_add(text, ", %s", measure_text(measure, trigger->least.of[measure]).text);
}
