#include "suite/sorter.h"

#include <string.h>

static const Symptom UNEXPLAINED = {.answer = ANSWER_OUTPUTS};

// A fitted cause matches a part of many a bug.
static bool is_firm(const Symptom *symptom) {
    return symptom->causes[1] || (symptom->causes[0] && !cause_find(symptom->causes[0])->fitted);
}

bool has_computed_operands(const Tested *tested) {
    return tested->has_recipe &&
           (tested->recipe.form == FORM_QDQ || tested->recipe.lead == LEAD_NORM);
}

static bool is_due(const Sorter *sorter, size_t index) {
    return sorter->open[index] &&
           !(sorter->deferring && has_computed_operands(&sorter->cases->items[index]));
}

static size_t symptoms_of(const Sorter *sorter, size_t index) {
    const Observation *seen = &sorter->cases->items[index].seen;
    return seen->unsearched ? 0 : sorter->doubted[index] ? 1 : symptom_count(seen);
}

static Symptom symptom_of(const Sorter *sorter, size_t index, size_t position) {
    return sorter->doubted[index] ? UNEXPLAINED
                                  : symptom_at(&sorter->cases->items[index].seen, position);
}

bool case_shows(const Sorter *sorter, size_t index, const Symptom *symptom) {
    for (size_t i = 0; symptom && i < symptoms_of(sorter, index); i++) {
        Symptom own = symptom_of(sorter, index, i);
        if (symptom_equal(&own, symptom))
            return true;
    }
    return !symptom && sorter->cases->items[index].seen.unsearched;
}

// Coincidences give a case several explanations, so the true cause is the one that most cases
// share. Pairs come last, when their parts have groups.
bool commonest_symptom(const Sorter *sorter, Symptom *commonest) {
    static const double FIRST_PLACE = 0.5; // counts for less than another case
    enum { MOST = 256 };
    struct {
        Symptom symptom;
        double score;
    } tally[MOST];
    size_t count = 0, best = 0;
    for (size_t i = 0; i < sorter->cases->count; i++) {
        for (size_t j = 0; is_due(sorter, i) && j < symptoms_of(sorter, i); j++) {
            Symptom symptom = symptom_of(sorter, i, j);
            size_t row = 0;
            while (row < count && !symptom_equal(&tally[row].symptom, &symptom))
                row++;
            if (row == MOST)
                continue;
            if (row == count) {
                // More than all the cases together can add.
                double head_start = (1 + FIRST_PLACE) * (double)(sorter->cases->count + 1);
                tally[count].symptom = symptom;
                tally[count++].score = symptom.causes[1] ? 0 : head_start;
            }
            tally[row].score += 1 + FIRST_PLACE / (double)(j + 1);
            best = tally[row].score > tally[best].score ? row : best;
        }
    }
    if (count)
        *commonest = tally[best].symptom;
    return count > 0;
}

static bool is_lowered(const Recipe *recipe) {
    Recipe lowered = recipe_lowered(recipe);
    return lowered.auto_pad == recipe->auto_pad &&
           !memcmp(lowered.steps, recipe->steps, sizeof lowered.steps);
}

// Without a cause, the trigger of a lowered case also takes in the other ways to write it.
static bool is_simpler(const Tested *a, const Tested *b, const Symptom *symptom) {
    if (a->has_recipe != b->has_recipe || !a->has_recipe)
        return a->has_recipe;
    const Tested *both[] = {a, b};
    int64_t keys[2][6];
    for (int i = 0; i < 2; i++) {
        keys[i][0] = feature_count(both[i]->features >> FEATURE_FIRST_CORNER);
        keys[i][1] = (!symptom || symptom_is_unexplained(symptom)) && !is_lowered(&both[i]->recipe);
        keys[i][2] = feature_count(both[i]->features);
        keys[i][3] =
            symptom && symptom->causes[0] ? (int64_t)symptom_position(&both[i]->seen, symptom) : 0;
        keys[i][4] = both[i]->recipe.transposed;
        keys[i][5] = recipe_size(&both[i]->recipe);
    }
    size_t key = 0;
    while (key + 1 < COUNT_OF(keys[0]) && keys[0][key] == keys[1][key])
        key++;
    return keys[0][key] < keys[1][key];
}

Tested *simplest_open_case(const Sorter *sorter, const Symptom *symptom) {
    Tested *simplest = NULL;
    for (size_t i = 0; i < sorter->cases->count; i++) {
        Tested *tested = &sorter->cases->items[i];
        if (is_due(sorter, i) && case_shows(sorter, i, symptom) &&
            (!simplest || is_simpler(tested, simplest, symptom)))
            simplest = tested;
    }
    return simplest;
}

// The size of the largest group with a fitted cause that strikes wherever the trigger does.
static size_t fitted_cases_around(const Groups *groups, const Trigger *trigger) {
    size_t most = 0;
    for (size_t index = 0; index < groups->count; index++) {
        const Group *group = &groups->items[index];
        for (size_t i = 0; i < group->triggers.count; i++)
            if (group->symptom.causes[0] && !is_firm(&group->symptom) && group->case_count > most &&
                trigger_covers(&group->triggers.items[i], trigger))
                most = group->case_count;
    }
    return most;
}

// A small wrong output now and then equals what some misreading gives. The cause is a coincidence
// if most wrong cases under its trigger lack it, and have no firmer one, or if a commoner fitted
// cause surrounds it: shifted pads often equal a rule for pads.
bool is_coincidence(const Sorter *sorter, const Symptom *symptom, const Trigger *trigger) {
    size_t with = 0, without = 0;
    for (size_t i = 0; i < sorter->cases->count; i++) {
        const Tested *tested = &sorter->cases->items[i];
        if (!has_wrong_values(&tested->seen) || tested->seen.unsearched ||
            !trigger_matches(trigger, tested))
            continue;
        Symptom likeliest = symptom_of(sorter, i, 0);
        if (case_shows(sorter, i, symptom))
            with++;
        else
            without += !is_firm(symptom) || !is_firm(&likeliest);
    }
    return with < without || with < fitted_cases_around(sorter->groups, trigger);
}

bool lacks_precision(const Sorter *sorter, size_t index) {
    Symptom likeliest = symptom_of(sorter, index, 0);
    return likeliest.causes[0] && !likeliest.causes[1] &&
           cause_find(likeliest.causes[0])->stage == STAGE_ARITHMETIC;
}

bool lacks_a_firm_cause(const Sorter *sorter, size_t index) {
    Symptom likeliest = symptom_of(sorter, index, 0);
    return has_wrong_values(&sorter->cases->items[index].seen) && !is_firm(&likeliest);
}
