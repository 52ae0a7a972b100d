#include "suite/groups.h"

#include <math.h>

static const double SECONDS_FOR_ONE = 8, SECONDS_FOR_ALL = 30;

typedef struct {
    Scope *scope;
    Tester *tester;
    const TestedCases *cases;
    bool *open; // for each case: it went wrong, and is in no group yet
    Groups *groups;
    double deadline;
    Triggers found; // of the symptom in hand
} Sorter;

// Coincidences give a case several explanations, so the true cause is the one that most cases
// share. Single causes come first, then pairs, then the rest.
static bool commonest_symptom(const Sorter *sorter, Symptom *commonest) {
    enum { MOST = 256 };
    struct {
        Symptom symptom;
        double score;
    } tally[MOST];
    size_t count = 0, best = 0;
    for (size_t i = 0; i < sorter->cases->count; i++) {
        const Observation *seen = &sorter->cases->items[i].seen;
        for (size_t j = 0; sorter->open[i] && j < symptom_count(seen); j++) {
            Symptom symptom = symptom_at(seen, j);
            size_t row = 0;
            while (row < count && !symptom_equal(&tally[row].symptom, &symptom))
                row++;
            if (row == MOST)
                continue;
            if (row == count) {
                double head_start = symptom.causes[1] ? 1 : symptom.causes[0] ? 2 : 0;
                tally[count].symptom = symptom;
                tally[count++].score = head_start * 2 * (double)sorter->cases->count;
            }
            tally[row].score += 1 + 0.5 / (double)(j + 1);
            best = tally[row].score > tally[best].score ? row : best;
        }
    }
    if (count)
        *commonest = tally[best].symptom;
    return count > 0;
}

static bool is_simpler(const Tested *a, const Tested *b, const Symptom *symptom) {
    if (a->has_recipe != b->has_recipe || !a->has_recipe)
        return a->has_recipe;
    const Tested *both[] = {a, b};
    int64_t keys[2][4];
    for (int i = 0; i < 2; i++) {
        keys[i][0] = __builtin_popcount(both[i]->features >> FEATURE_FIRST_CORNER);
        keys[i][1] = __builtin_popcount(both[i]->features);
        keys[i][2] = (int64_t)symptom_position(&both[i]->seen, symptom);
        keys[i][3] = recipe_size(&both[i]->recipe);
    }
    size_t key = 0;
    while (key + 1 < COUNT_OF(keys[0]) && keys[0][key] == keys[1][key])
        key++;
    return keys[0][key] < keys[1][key];
}

static const Tested *simplest_open_case(const Sorter *sorter, const Symptom *symptom) {
    const Tested *simplest = NULL;
    for (size_t i = 0; i < sorter->cases->count; i++) {
        const Tested *tested = &sorter->cases->items[i];
        if (sorter->open[i] && tested_shows(tested, symptom) &&
            (!simplest || is_simpler(tested, simplest, symptom)))
            simplest = tested;
    }
    return simplest;
}

// Whether two triggers of one symptom are one bug. A crash, a hang or wrong values without a cause
// say too little to tell.
static bool is_same_bug(const Group *a, const Group *b) {
    AnswerKind answer = a->symptom.answer;
    if (!symptom_equal(&a->symptom, &b->symptom) || a->corner != b->corner)
        return false;
    if (a->symptom.causes[0] || a->corner)
        return true;
    return (answer == ANSWER_REFUSED || answer == ANSWER_ERROR) &&
           text_equal(a->first->seen.result.message, b->first->seen.result.message);
}

static Group *add_group(Sorter *sorter, const Group *group) {
    Groups *groups = sorter->groups;
    for (size_t i = 0; i < groups->count; i++)
        if (is_same_bug(&groups->items[i], group))
            return &groups->items[i];
    Group *added = APPEND(sorter->scope, groups->items, groups->count);
    if (added)
        *added = *group;
    return added;
}

static void take_case(Sorter *sorter, const Tested *tested, Group *group) {
    sorter->open[tested - sorter->cases->items] = false;
    group->case_count++;
}

// Shifted pads now and then equal what a particular misreading gives, and take its name. The group
// of a fitted cause that is commoner under the same trigger is the likelier home, if there is one.
static Group *group_of_coincidence(const Sorter *sorter, const Group *found, Trigger trigger) {
    const Cause *cause = found->symptom.causes[0] ? cause_find(found->symptom.causes[0]) : NULL;
    if (!cause || (cause->stage != STAGE_ATTRIBUTES && cause->stage != STAGE_PLAN))
        return NULL;
    const Symptom shifted = {.causes = {cause_find("pads-shifted")->id}};
    for (size_t i = 0; i < sorter->groups->count; i++) {
        Group *group = &sorter->groups->items[i];
        if (symptom_equal(&group->symptom, &shifted) && group->corner == found->corner &&
            trigger_count(trigger, sorter->cases, &shifted) >
                trigger_count(trigger, sorter->cases, &found->symptom))
            return group;
    }
    return NULL;
}

static bool add_trigger(Scope *scope, Triggers *triggers, Trigger trigger) {
    for (size_t i = 0; i < triggers->count; i++) {
        Trigger *known = &triggers->items[i];
        if (known->features == trigger.features)
            known->cells |= trigger.cells;
        if (!(known->features & ~trigger.features) && !(trigger.cells & ~known->cells))
            return true;
    }
    Trigger *added = APPEND(scope, triggers->items, triggers->count);
    if (added)
        *added = trigger;
    return added != NULL;
}

// The trigger is the features that the simplest case cannot lose.
static bool group_convs(Sorter *sorter, Group *found) {
    const Tested *first = found->first;
    if (!shrink_recipe(sorter->scope, sorter->tester, &first->recipe, &found->symptom,
                       &sorter->found, fmin(sorter->deadline, clock_seconds() + SECONDS_FOR_ONE),
                       &found->shrunk))
        return false;
    Trigger trigger = {first->features & recipe_features(&found->shrunk.recipe),
                       cell_of(&first->recipe)};
    Trigger taken = {trigger.features, cell_of(&found->shrunk.recipe)};
    found->corner = features_corner(trigger.features);
    Group *group = group_of_coincidence(sorter, found, trigger);
    if (!group && !(group = add_group(sorter, found)))
        return false;
    trigger = trigger_widen(trigger, sorter->cases, &found->symptom);
    for (size_t i = 0; i < sorter->cases->count; i++) {
        const Tested *tested = &sorter->cases->items[i];
        if (sorter->open[i] && trigger_matches(trigger, tested) &&
            tested_shows(tested, &found->symptom)) {
            take_case(sorter, tested, group);
            taken.cells |= cell_of(&tested->recipe);
        }
    }
    return add_trigger(sorter->scope, &group->triggers, taken) &&
           add_trigger(sorter->scope, &sorter->found, taken);
}

static bool group_model(Sorter *sorter, const Group *found) {
    Group *group = add_group(sorter, found);
    if (group)
        take_case(sorter, found->first, group);
    return group != NULL;
}

// Two bugs that each have a group are no third one where they meet.
static Group *group_of_parts(const Groups *groups, const Symptom *symptom) {
    Group *parts[2] = {NULL, NULL};
    for (size_t i = 0; symptom->causes[1] && i < groups->count; i++)
        for (int part = 0; part < 2; part++) {
            const Symptom single = {.causes = {symptom->causes[part]}};
            if (!parts[part] && symptom_equal(&groups->items[i].symptom, &single))
                parts[part] = &groups->items[i];
        }
    return parts[1] ? parts[0] : NULL;
}

static bool group_symptom(Sorter *sorter, const Symptom *symptom) {
    bool ok = true;
    sorter->found = (Triggers){0};
    for (const Tested *first; ok && (first = simplest_open_case(sorter, symptom));) {
        Group found = {*symptom, .first = first};
        Group *known = group_of_parts(sorter->groups, symptom);
        if (known)
            take_case(sorter, first, known);
        else
            ok = scope_progress(sorter->scope, "shrinking failures", sorter->groups->count,
                                sorter->groups->count + 1) &&
                 (first->has_recipe ? group_convs(sorter, &found) : group_model(sorter, &found));
    }
    return ok;
}

bool group_failures(Scope *scope, Tester *tester, const TestedCases *cases, Groups *groups) {
    Sorter sorter = {scope,  tester,
                     cases,  scope_alloc(scope, cases->count, sizeof(bool)),
                     groups, .deadline = clock_seconds() + SECONDS_FOR_ALL};
    *groups = (Groups){0};
    bool ok = sorter.open != NULL;
    for (size_t i = 0; ok && i < cases->count; i++)
        sorter.open[i] = symptom_count(&cases->items[i].seen) && !cases->items[i].seen.result.known;
    for (Symptom symptom; ok && commonest_symptom(&sorter, &symptom);)
        ok = group_symptom(&sorter, &symptom);
    return ok;
}
