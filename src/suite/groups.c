#include "suite/groups.h"

#include "suite/sorter.h"

#include <math.h>
#include <string.h>

static const double SECONDS_FOR_ONE = 8, SECONDS_FOR_ALL = 30;

// Values that only a kernel short of precision gets wrong.
static const Features MANY_BITS = (Features)1 << (FEATURE_OF_VALUES + VALUES_LONG) |
                                  (Features)1 << (FEATURE_OF_VALUES + VALUES_WIDE_INPUT) |
                                  (Features)1 << (FEATURE_OF_VALUES + VALUES_WIDE_WEIGHTS) |
                                  (Features)1 << (FEATURE_OF_VALUES + VALUES_WIDE_BIAS);

static bool have_same_features(const Trigger *a, const Trigger *b) {
    return a->features == b->features && !memcmp(a->steps, b->steps, sizeof a->steps);
}

// With equal features, only the sizes can tell two bugs apart.
static bool sizes_agree(const Shrunk *a, const Shrunk *b) {
    bool equal = a->edge_count && a->edge_count == b->edge_count;
    for (size_t i = 0; equal && i < a->edge_count; i++)
        equal = text_equal(a->edges[i].id, b->edges[i].id) && a->edges[i].size == b->edges[i].size;
    return equal || (a->by_chance && b->by_chance);
}

// Whether two triggers of one symptom are one bug. A crash, a hang or wrong values without a cause
// say too little to tell, unless the triggers are akin.
static bool is_same_bug(const Group *a, const Group *b) {
    AnswerKind answer = a->symptom.answer;
    if (!symptom_equal(&a->symptom, &b->symptom) || a->corner != b->corner)
        return false;
    if (a->symptom.causes[0] || a->corner ||
        ((!have_same_features(&a->own, &b->own) || sizes_agree(&a->shrunk, &b->shrunk)) &&
         features_by_kin(a->own.features) == features_by_kin(b->own.features)))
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

static bool add_trigger(Scope *scope, Triggers *triggers, const Trigger *trigger) {
    for (size_t i = 0; i < triggers->count; i++) {
        Trigger *known = &triggers->items[i];
        if (have_same_features(known, trigger) &&
            !memcmp(&known->least, &trigger->least, sizeof known->least))
            known->cells |= trigger->cells;
        if (trigger_covers(known, trigger))
            return true;
    }
    return PUSH(scope, triggers->items, triggers->count, *trigger);
}

// Shrinking could mistake these for the bug in hand.
static bool other_bugs(const Sorter *sorter, Scope *scope, const Symptom *symptom, Triggers *all) {
    bool ok = true;
    for (size_t i = 0; i < sorter->groups->count; i++) {
        const Group *group = &sorter->groups->items[i];
        bool alike = symptom_equal(&group->symptom, symptom) ||
                     (symptom_is_unexplained(symptom) && group->symptom.answer == ANSWER_OUTPUTS);
        for (size_t j = 0; ok && alike && j < group->triggers.count; j++)
            ok = add_trigger(scope, all, &group->triggers.items[j]);
    }
    return ok;
}

// The trigger is the features and the sizes that the simplest case cannot lose.
static bool find_trigger(Sorter *sorter, Group *found, Trigger *trigger) {
    const Tested *first = found->first;
    const Shrunk *shrunk = &found->shrunk;
    Triggers others = {0};
    if (!other_bugs(sorter, sorter->scope, &found->symptom, &others) ||
        !shrink_recipe(sorter->scope, sorter->tester, &first->recipe, &found->symptom, &others,
                       fmin(sorter->deadline, clock_seconds() + SECONDS_FOR_ONE), &found->shrunk))
        return false;
    scope_free(others.items);
    Features features = first->features & recipe_features(&shrunk->recipe) &
                        ~(shrunk->needless | FEATURE(MANY_CHANNELS) | FEATURE(LARGE_INPUT));
    if (shrunk->by_chance) // then only the kind of model counts
        features &= FEATURE(SIGNED_X) | ~(((Features)2 << FEATURE_OF_FORM) - 1);
    found->corner = features_corner(features);
    *trigger = found->own = trigger_of(features, &shrunk->recipe, &found->symptom);
    if (shrunk->across_groups) {
        trigger->least.of[MEASURE_ALL_MAPS] = trigger->least.of[MEASURE_MAPS];
        trigger->least.of[MEASURE_MAPS] = 0;
    }
    if (!shrunk->recurs || shrunk->cut_short || shrunk->by_chance)
        trigger->least = (Measures){{0}};
    trigger->cells |= cell_of(&first->recipe);
    *trigger = trigger_widen(*trigger, &shrunk->recipe, sorter->cases, &found->symptom);
    return true;
}

static bool matches_as(const Trigger *trigger, const Tested *tested, Recipe recipe) {
    Tested other = tested_recipe(&recipe, &tested->seen);
    return trigger_matches(trigger, &other);
}

// A bug of lone convs also strikes the second conv of a fused case, and a bug of a kernel strikes
// however the model comes to run that kernel.
static bool strikes(const Trigger *trigger, const Tested *tested, const Symptom *symptom) {
    const Recipe *recipe = &tested->recipe;
    if (!tested->has_recipe)
        return false;
    Trigger wider = *trigger;
    if (has_computed_operands(tested))
        wider.features &= ~MANY_BITS;
    return trigger_matches(&wider, tested) ||
           (symptom_is_unexplained(symptom) &&
            matches_as(trigger, tested, recipe_lowered(recipe))) ||
           (recipe_has_step(recipe, STEP_POINTWISE) &&
            matches_as(trigger, tested, recipe_second_conv(recipe)));
}

// Wrong values without a firm cause of their own go where the trigger says, unless it is that of a
// cause which seldom strikes under it. Gives the cells of the cases taken.
static unsigned take_cases(Sorter *sorter, const Trigger *trigger, Group *group) {
    enum { SELDOM = 4 };
    Share share = trigger_share(trigger, sorter->cases, &group->symptom);
    bool takes_nameless = group->symptom.answer == ANSWER_OUTPUTS &&
                          (!group->symptom.causes[0] || SELDOM * share.shown >= share.tried);
    bool of_precision = group->symptom.answer == ANSWER_OUTPUTS && trigger->features & MANY_BITS;
    unsigned cells = 0;
    for (size_t i = 0; i < sorter->cases->count; i++) {
        const Tested *tested = &sorter->cases->items[i];
        if (sorter->open[i] && strikes(trigger, tested, &group->symptom) &&
            (case_shows(sorter, i, &group->symptom) ||
             (takes_nameless && lacks_a_firm_cause(sorter, i)) ||
             (of_precision && lacks_precision(sorter, i)))) {
            take_case(sorter, tested, group);
            cells |= cell_of(&tested->recipe);
        }
    }
    return cells;
}

static void doubt_cases(Sorter *sorter, const Group *found, const Trigger *trigger) {
    for (size_t i = 0; i < sorter->cases->count; i++) {
        const Tested *tested = &sorter->cases->items[i];
        sorter->doubted[i] |=
            tested == found->first || (sorter->open[i] && trigger_matches(trigger, tested) &&
                                       case_shows(sorter, i, &found->symptom));
    }
    for (size_t i = 0; i < sorter->groups->count; i++) {
        Group *group = &sorter->groups->items[i];
        for (size_t j = 0; j < group->triggers.count; j++)
            take_cases(sorter, &group->triggers.items[j], group);
    }
}

static bool group_convs(Sorter *sorter, Group *found) {
    Trigger trigger;
    if (!find_trigger(sorter, found, &trigger))
        return false;
    if (found->symptom.causes[0] && is_coincidence(sorter, &found->symptom, &trigger)) {
        doubt_cases(sorter, found, &trigger);
        return true;
    }
    Group *group = add_group(sorter, found);
    if (!group)
        return false;
    take_case(sorter, found->first, group);
    trigger.cells = take_cases(sorter, &trigger, group) | cell_of(&found->first->recipe) |
                    cell_of(&found->shrunk.recipe);
    return add_trigger(sorter->scope, &group->triggers, &trigger);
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

// The verdict stands, whatever the runtime does this time.
static bool search_now(Sorter *sorter, Tested *tested) {
    Tester *tester = sorter->tester;
    CaseResult *result = &tested->seen.result;
    Observation again;
    tested->seen.unsearched = false;
    if (clock_seconds() > sorter->deadline)
        return true;
    if (!tester_run_recipe(sorter->scope, tester, &tested->recipe,
                           (RecipeRun){tester->seed, .search = true}, &again))
        return !tester_must_stop(sorter->scope, tester);
    if (has_wrong_values(&again)) {
        result->message = again.result.message;
        result->remark = again.result.remark;
        result->explanations = again.result.explanations;
        result->explanation_count = again.result.explanation_count;
        result->search_cut_short = again.result.search_cut_short;
    }
    return true;
}

static bool group_due_cases(Sorter *sorter) {
    bool ok = true;
    for (Tested *unsearched = NULL; ok; ok = search_now(sorter, unsearched)) {
        for (Symptom symptom; ok && commonest_symptom(sorter, &symptom);)
            ok = group_symptom(sorter, &symptom);
        if (!ok || !(unsearched = simplest_open_case(sorter, NULL)))
            break;
    }
    return ok;
}

// A bug of precision shows best in a lone conv, whose group can then take the cases around it.
bool group_failures(Scope *scope, Tester *tester, TestedCases *cases, Groups *groups) {
    Sorter sorter = {scope,
                     tester,
                     cases,
                     scope_alloc(scope, cases->count, sizeof(bool)),
                     scope_alloc(scope, cases->count, sizeof(bool)),
                     groups,
                     .deadline = clock_seconds() + SECONDS_FOR_ALL,
                     .deferring = true};
    *groups = (Groups){0};
    bool ok = sorter.open && sorter.doubted;
    for (size_t i = 0; ok && i < cases->count; i++)
        sorter.open[i] = symptom_count(&cases->items[i].seen) && !cases->items[i].seen.result.known;
    ok = ok && group_due_cases(&sorter);
    sorter.deferring = false;
    return ok && group_due_cases(&sorter);
}
