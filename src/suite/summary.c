#include "suite/summary.h"

#include "formats/cases/data_file.h"
#include "formats/yaml/case_file.h"
#include "suite/case_folder.h"

#include <ctype.h>

enum { MOST_VALUES_IN_TEXT = 400 };

static char *describe(Scope *scope, const Group *group) {
    const Shrunk *shrunk = &group->shrunk;
    const CaseResult *first = &group->first->seen.result;
    const CaseResult *result = shrunk->recurs ? &shrunk->result : first;
    Text text = {.scope = scope};
    const char *said = result->message;
    for (size_t i = 0; i < result->explanation_count; i++) {
        Symptom symptom = symptom_at(&(Observation){.result = *result}, i);
        if (said == result->message && symptom_equal(&symptom, &group->symptom))
            said = result->explanations[i].message;
    }
    text_add(&text, "%s%s", said, text_ends_with(said, ".") ? "" : ".");
    const OutputResult *output = result->output_count ? result->outputs : NULL;
    if (output && output->mismatched && output->has_worst)
        text_add(&text, " At %s the runtime gives %.8g, but should give %.8g.",
                 ints_text(output->worst.index, (size_t)output->shape.rank).text,
                 output->worst.stored, output->worst.reference);
    text_add(&text, " Seen in %s", *first->name ? first->name : first->path);
    if (shrunk->cut_short)
        text_add(&text, "; there was no time to shrink it fully");
    else if (group->first->has_recipe && !shrunk->recurs)
        text_add(&text,
                 ", but not again with seeded values: it depends on the data, on chance or on "
                 "an earlier case");
    text_add(&text, ".");
    return text_finish(&text);
}

static char *reproducer_text(Scope *scope, const Recipe *recipe, uint64_t seed, const char *name) {
    Scope scratch = scope_open(scope->context);
    const char *note = recipe->weights_as_inputs ? "w and b must be inputs of the graph" : NULL;
    Case test_case;
    bool ok = recipe_case(&scratch, recipe, seed, &test_case);
    test_case.name = name;
    char *text = ok ? case_file_text(scope, &test_case, note) : NULL;
    scope_close(&scratch);
    return text;
}

// An earlier run's reproducer may be what this run is reading, so none is replaced.
static char *unused_folder(Scope *scope, const char *keep, Snippet name) {
    for (char *at = name.text; *at; at++)
        *at = isalnum((unsigned char)*at) || *at == '-' ? *at : '_';
    const char *stem = path_join(scope, keep, name.text);
    char *folder = stem ? text_copy(scope, stem) : NULL;
    for (int number = 2; folder && path_exists(folder); number++)
        folder = text_format(scope, "%s-%d", stem, number);
    return folder;
}

static bool add_reproducer(Scope *scope, const Group *group, uint64_t seed, const char *keep,
                           FailureGroup *out) {
    const Recipe *recipe = &group->shrunk.recipe;
    Snippet name = symptom_text(&group->symptom);
    if (group->corner)
        snippet_add(&name, " on %s", group->corner);
    if (recipe_size(recipe) <= MOST_VALUES_IN_TEXT &&
        !(out->reproducer = reproducer_text(scope, recipe, seed, name.text)))
        return false;
    out->kept = keep ? unused_folder(scope, keep, name) : NULL;
    return !keep || (out->kept && recipe_write_folder(scope, recipe, seed, out->kept));
}

static char *describe_triggers(Scope *scope, const Group *group, const TestedCases *cases) {
    Text text = {.scope = scope};
    for (size_t i = 0; i < group->triggers.count; i++) {
        text_separate(&text, "; or ");
        trigger_describe(group->triggers.items[i], cases, &text);
    }
    if (!group->triggers.count)
        text_add(&text, "the whole of %s", group->first->seen.result.path);
    return text_finish(&text);
}

static bool summarise_group(Scope *scope, const Group *group, const TestedCases *cases,
                            uint64_t seed, const char *keep, FailureGroup *out) {
    *out = (FailureGroup){.verdict = group->first->seen.result.verdict,
                          .cause = text_copy(scope, symptom_text(&group->symptom).text),
                          .features = describe_triggers(scope, group, cases),
                          .corner = group->corner,
                          .message = describe(scope, group),
                          .case_count = group->case_count};
    return out->cause && out->features && out->message &&
           (!(group->shrunk.recurs || group->shrunk.cut_short) ||
            add_reproducer(scope, group, seed, keep, out));
}

enum { BREACH, OTHER_READING, REFUSAL, GRAVITY_COUNT };

static int gravity_of(const Group *group) {
    if (group->symptom.answer == ANSWER_REFUSED)
        return REFUSAL;
    return group->corner ? OTHER_READING : BREACH;
}

bool summarise_groups(Scope *scope, const Groups *groups, const TestedCases *cases, uint64_t seed,
                      const char *keep, RunResult *run) {
    run->groups = scope_alloc(scope, groups->count, sizeof *run->groups);
    bool ok = run->groups != NULL;
    for (int gravity = 0; gravity < GRAVITY_COUNT; gravity++)
        for (size_t i = 0; ok && i < groups->count; i++)
            if (gravity_of(&groups->items[i]) == gravity)
                ok = summarise_group(scope, &groups->items[i], cases, seed, keep,
                                     &run->groups[run->group_count++]);
    return ok;
}

// Counts the operator's cases that have the features and, unless it is 0, the rank.
static bool add_tally(Scope *scope, const TestedCases *cases, bool transposed, int rank,
                      Features features, const char *label, RunResult *run) {
    FeatureTally tally = {transposed ? "ConvTranspose" : "Conv", .feature = label};
    bool any = false;
    for (size_t i = 0; i < cases->count; i++) {
        const Tested *tested = &cases->items[i];
        if (tested->has_recipe && tested->recipe.transposed == transposed &&
            (!rank || tested->recipe.rank == rank) && (tested->features & features) == features) {
            tally.counts[tested->seen.result.verdict]++;
            any = true;
        }
    }
    FeatureTally *added = any ? APPEND(scope, run->tallies, run->tally_count) : NULL;
    if (added)
        *added = tally;
    return added || !any;
}

bool summarise_features(Scope *scope, const TestedCases *cases, RunResult *run) {
    static const char *const RANKS[] = {"all", "1-D", "2-D", "3-D"};
    bool ok = true;
    for (int transposed = 0; transposed <= 1; transposed++) {
        for (int rank = 0; ok && rank < (int)COUNT_OF(RANKS); rank++)
            ok = add_tally(scope, cases, transposed, rank, 0, RANKS[rank], run);
        for (Feature feature = 0; ok && feature < FEATURE_COUNT; feature++)
            ok = add_tally(scope, cases, transposed, 0, (Features)1 << feature,
                           feature_text(feature), run);
    }
    return ok;
}
