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
} Sorter;

// A cell is an operator at a rank.
enum { CELL_COUNT = 2 * (MAX_SPATIAL + 1) };

static int cell_of(const Tested *tested) {
    return tested->recipe.rank * 2 + tested->recipe.transposed;
}

static bool shows(const Tested *tested, const Symptom *symptom) {
    return symptom_position(&tested->seen, symptom) != NOT_SHOWN;
}

static bool matches(const Tested *tested, Features trigger) {
    return tested->has_recipe && (tested->features & trigger) == trigger;
}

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
        if (sorter->open[i] && shows(tested, symptom) &&
            (!simplest || is_simpler(tested, simplest, symptom)))
            simplest = tested;
    }
    return simplest;
}

// The cells in which the trigger brings the symptom at least half as often as in the first case's.
// In the others, something else does. A named cause needs no such evidence.
static unsigned affected_cells(const Sorter *sorter, const Group *group, Features trigger) {
    size_t tried[CELL_COUNT] = {0}, shown[CELL_COUNT] = {0};
    for (size_t i = 0; i < sorter->cases->count; i++) {
        const Tested *tested = &sorter->cases->items[i];
        if (!matches(tested, trigger))
            continue;
        tried[cell_of(tested)]++;
        shown[cell_of(tested)] += shows(tested, &group->symptom);
    }
    unsigned cells = 0;
    for (int cell = 0, own = cell_of(group->first); cell < CELL_COUNT; cell++)
        if (shown[cell] &&
            (group->symptom.causes[0] || 2 * shown[cell] * tried[own] >= shown[own] * tried[cell]))
            cells |= 1U << cell;
    return cells;
}

// Names the ranks only if others were tested.
static void describe_trigger(const Sorter *sorter, Features trigger, unsigned cells, Text *text) {
    unsigned operators = 0, ranks = 0, tested_ranks = 0;
    for (int cell = 0; cell < CELL_COUNT; cell++)
        if (cells >> cell & 1)
            operators |= 1U << cell % 2, ranks |= 1U << cell / 2;
    for (size_t i = 0; i < sorter->cases->count; i++)
        if (matches(&sorter->cases->items[i], trigger))
            tested_ranks |= 1U << sorter->cases->items[i].recipe.rank;
    static const char *const OPERATORS[] = {"", "Conv", "ConvTranspose", "Conv or ConvTranspose"};
    text_separate(text, "; or ");
    text_add(text, "%s", OPERATORS[operators]);
    for (int rank = 1; ranks != tested_ranks && rank <= MAX_SPATIAL; rank++)
        if (ranks >> rank & 1)
            text_add(text, "%s%d-D", ranks & ((1U << rank) - 1) ? " or " : ", ", rank);
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
        if (has_feature(features_without_implied(trigger), feature))
            text_add(text, ", %s", feature_text(feature));
}

static Group *find_group(const Groups *groups, const Symptom *symptom, const char *corner) {
    for (size_t i = 0; symptom->causes[0] && i < groups->count; i++)
        if (symptom_equal(&groups->items[i].symptom, symptom) && groups->items[i].corner == corner)
            return &groups->items[i];
    return NULL;
}

static Group *add_group(Sorter *sorter, const Group *group) {
    Group *added = find_group(sorter->groups, &group->symptom, group->corner);
    if (!added && (added = APPEND(sorter->scope, sorter->groups->items, sorter->groups->count)))
        *added = *group;
    return added;
}

static void take_case(Sorter *sorter, const Tested *tested, Group *group) {
    sorter->open[tested - sorter->cases->items] = false;
    group->case_count++;
}

// The trigger is the features that the simplest case cannot lose.
static bool group_convs(Sorter *sorter, Group *found) {
    const Tested *first = found->first;
    if (!shrink_recipe(sorter->scope, sorter->tester, &first->recipe, &found->symptom,
                       fmin(sorter->deadline, clock_seconds() + SECONDS_FOR_ONE), &found->shrunk))
        return false;
    Features trigger = first->features & recipe_features(&found->shrunk.recipe);
    unsigned cells = affected_cells(sorter, found, trigger);
    found->corner = features_corner(trigger);
    Group *group = add_group(sorter, found);
    if (!group)
        return false;
    describe_trigger(sorter, trigger, cells, &group->triggers);
    for (size_t i = 0; i < sorter->cases->count; i++) {
        const Tested *tested = &sorter->cases->items[i];
        if (sorter->open[i] && matches(tested, trigger) && cells >> cell_of(tested) & 1 &&
            shows(tested, &found->symptom))
            take_case(sorter, tested, group);
    }
    return true;
}

static bool group_model(Sorter *sorter, const Group *found) {
    Group *group = add_group(sorter, found);
    if (!group)
        return false;
    if (!group->case_count)
        text_add(&group->triggers, "the whole of %s", found->first->seen.result.path);
    take_case(sorter, found->first, group);
    return true;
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
        Group found = {*symptom, .triggers = {.scope = sorter->scope}, .first = first};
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
                     groups, clock_seconds() + SECONDS_FOR_ALL};
    *groups = (Groups){0};
    bool ok = sorter.open != NULL;
    for (size_t i = 0; ok && i < cases->count; i++)
        sorter.open[i] = symptom_count(&cases->items[i].seen) > 0;
    for (Symptom symptom; ok && commonest_symptom(&sorter, &symptom);)
        ok = group_symptom(&sorter, &symptom);
    return ok;
}
