#include "suite/summary.h"

#include "formats/yaml/case_file.h"
#include "suite/evidence.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_VALUES_IN_TEXT = 400 };

// What the reproducer shows, or else the first case.
static void describe_result(const Group *group, Text *text) {
    const Observation *seen = group->shrunk.recurs ? &group->shrunk.seen : &group->first->seen;
    const CaseResult *result = &seen->result;
    size_t position =
        group->symptom.causes[0] ? symptom_position(seen, &group->symptom) : NOT_SHOWN;
    const char *said =
        position == NOT_SHOWN ? result->message : result->explanations[position].message;
    int length = (int)strlen(said);
    if (seen->unsearched)
        length -= (int)strlen(result->remark) + 1;
    text_add(text, "%.*s%s", length, said, length && said[length - 1] == '.' ? "" : ".");
    const OutputResult *output = differing_output(result);
    if (output && output->has_worst)
        text_add(text, " At %s the runtime gives %.9g, but should give %.9g.",
                 ints_text(output->worst.index, (size_t)output->shape.rank).text,
                 output->worst.stored, output->worst.reference);
}

static char *describe(Scope *scope, const Group *group) {
    const Shrunk *shrunk = &group->shrunk;
    const CaseResult *first = &group->first->seen.result;
    Text text = {.scope = scope};
    describe_result(group, &text);
    text_add(&text, " Seen in %s", *first->name ? first->name : first->path);
    if (shrunk->cut_short)
        text_add(&text, "; there was no time to shrink it fully");
    else if (shrunk->by_chance)
        text_add(&text, "; it depends on the values, so a smaller case may fail too");
    else if (group->first->has_recipe && !shrunk->recurs)
        text_add(&text,
                 ", but not again with seeded values: it depends on the data, on chance or on "
                 "an earlier case");
    text_add(&text, ".");
    return text_finish(&text);
}

// A cause, or a corner, has one group. Any other group is told by its reproducer.
static Snippet name_of(const Group *group) {
    const Shrunk *shrunk = &group->shrunk;
    Snippet name = symptom_text(&group->symptom);
    if (group->corner)
        snippet_add(&name, " on %s", group->corner);
    if (!group->corner && !group->symptom.causes[0] && group->first->has_recipe) {
        snippet_add(&name, " %s", shrunk->recipe.transposed ? "convtranspose" : "conv");
        Feature listed[MOST_LISTED_FEATURES];
        for (size_t i = 0, count = trigger_features(&group->own, listed); i < count; i++)
            snippet_add(&name, " %s", feature_id(listed[i]));
        for (size_t i = 0; i < shrunk->edge_count; i++)
            snippet_add(&name, " %s%" PRId64, shrunk->edges[i].id, shrunk->edges[i].size);
    }
    for (char *at = name.text; *at; at++)
        *at = isalnum((unsigned char)*at) || *at == '-' ? *at : '_';
    return name;
}

static const char *unique_name(Scope *scope, const Group *group, const RunResult *run) {
    Snippet stem = name_of(group), name = stem;
    for (size_t i = 0, number = 1; i < run->group_count; i++)
        if (text_equal(run->groups[i].name, name.text))
            name = snippet_format("%s-%zu", stem.text, ++number);
    return text_copy(scope, name.text);
}

static char *describe_edges(Scope *scope, const Shrunk *shrunk) {
    Text text = {.scope = scope};
    for (const Edge *edge = shrunk->edges; edge < shrunk->edges + shrunk->edge_count; edge++)
        text_add(&text, "%sails at %s%" PRId64 "%s, passes at %" PRId64, text.length ? "; f" : "F",
                 edge->before, edge->size, edge->after, edge->size - 1);
    text_add(&text, ".");
    return text_finish(&text);
}

static bool add_evidence(Scope *scope, const Shrunk *shrunk, Requests *requests,
                         FailureGroup *out) {
    Case *request = &requests->items[shrunk->seen.request];
    const Recipe *recipe = &shrunk->recipe;
    const OutputResult *output = differing_output(&shrunk->seen.result);
    const char *note = recipe->weights_as_inputs ? "w and b must be inputs of the graph" : NULL;
    bool fits =
        recipe_is_lone(recipe) && !recipe->opset && recipe_size(recipe) <= MOST_VALUES_IN_TEXT;
    request->name = out->name;
    out->where = output ? output->where : NULL;
    return (out->model = model_text(scope, requests->items, shrunk->seen.request + 1)) &&
           (!shrunk->edge_count || (out->threshold = describe_edges(scope, shrunk))) &&
           (!output || !output->has_worst ||
            (out->values = values_text(scope, request, &shrunk->seen))) &&
           (!fits || (out->reproducer = case_file_text(scope, request, note)));
}

static bool add_reproducer(Scope *scope, const Shrunk *shrunk, const Keep *keep,
                           FailureGroup *out) {
    Scope scratch = scope_open(scope->context);
    Requests requests;
    bool ok = recipe_requests(&scratch, &shrunk->recipe, shrunk->seed, &requests) &&
              case_store_outputs(&scratch, &requests.items[shrunk->seen.request]) &&
              add_evidence(scope, shrunk, &requests, out) &&
              (!keep->folder || (out->kept = keep_reproducer(scope, keep, out->name, shrunk)));
    scope_close(&scratch);
    return ok;
}

static char *describe_triggers(Scope *scope, const Group *group, const TestedCases *cases) {
    Text text = {.scope = scope};
    for (size_t i = 0; i < group->triggers.count; i++) {
        text_separate(&text, "; or ");
        trigger_describe(&group->triggers.items[i], cases, &text);
    }
    const CaseResult *first = &group->first->seen.result;
    if (!group->triggers.count && first->trace.divergence_count)
        text_add(&text, "%s in %s", first->trace.divergences->node, first->path);
    else if (!group->triggers.count)
        text_add(&text, "the whole of %s", first->path);
    return text_finish(&text);
}

static bool summarise_group(Scope *scope, const Group *group, const TestedCases *cases,
                            const Keep *keep, RunResult *run) {
    FailureGroup *out = &run->groups[run->group_count];
    *out = (FailureGroup){.verdict = group->first->seen.result.verdict,
                          .name = unique_name(scope, group, run),
                          .cause = text_copy(scope, symptom_text(&group->symptom).text),
                          .features = describe_triggers(scope, group, cases),
                          .corner = group->corner,
                          .message = describe(scope, group),
                          .case_count = group->case_count,
                          .model = group->first->seen.model,
                          .kept = group->first->seen.kept};
    run->group_count++;
    return out->name && out->cause && out->features && out->message &&
           (!(group->shrunk.recurs || group->shrunk.cut_short) ||
            add_reproducer(scope, &group->shrunk, keep, out));
}

enum { BREACH, OTHER_READING, REFUSAL, GRAVITY_COUNT };

static int gravity_of(const Group *group) {
    if (group->symptom.answer == ANSWER_REFUSED)
        return REFUSAL;
    return group->corner ? OTHER_READING : BREACH;
}

bool summarise_groups(Scope *scope, const Groups *groups, const TestedCases *cases,
                      const Keep *keep, RunResult *run) {
    run->groups = scope_alloc(scope, groups->count, sizeof *run->groups);
    bool ok = run->groups != NULL;
    for (int gravity = 0; gravity < GRAVITY_COUNT; gravity++)
        for (size_t i = 0; ok && i < groups->count; i++)
            if (gravity_of(&groups->items[i]) == gravity)
                ok = summarise_group(scope, &groups->items[i], cases, keep, run);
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
    return !any || PUSH(scope, run->tallies, run->tally_count, tally);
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
