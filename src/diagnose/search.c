// The order in which a network's convs are examined.
#include "diagnose/search.h"
#include "graph/ops/conv.h"

#include <stdlib.h>

enum {
    COMMON = 1,    // readings up to this rarity are tried everywhere before any rarer one
    PLAUSIBLE = 2, // those up to this one are tried in a node as soon as it stands out
    STANDING_OUT = 3,
};

typedef struct {
    Search *search;
    size_t count;
    Suspect *suspects; // in the graph's order
    Suspect **ranked;
    // The right evaluation, standing before some suspect. Replays branch off it, so only the
    // values alive at one place are ever held.
    Evaluation at;
} Round;

// One node can only explain outputs that all depend on it.
static bool mark_common_ancestors(Scope *scope, const Outputs *baseline, bool *common) {
    const Setup *setup = baseline->setup;
    for (size_t node = 0; node < setup->graph->node_count; node++)
        common[node] = true;
    for (size_t i = 0; i < baseline->count; i++) {
        Schedule schedule;
        if (!output_differs(&baseline->items[i]))
            continue;
        if (!schedule_make(scope, setup->graph, &setup->given,
                           &(Bindings){1, &setup->stored.items[i]}, false, &schedule))
            return false;
        for (size_t node = 0; node < setup->graph->node_count; node++)
            common[node] &= schedule.nodes[node].wanted;
        scope_free(schedule.nodes);
        scope_free(schedule.values);
    }
    return true;
}

static bool find_suspects(Round *round) {
    Scope *scope = round->search->scope;
    const Setup *setup = round->search->baseline->setup;
    bool *common = scope_alloc(scope, setup->graph->node_count, sizeof *common);
    if (!common || !mark_common_ancestors(scope, round->search->baseline, common))
        return false;
    for (size_t i = 0; i < setup->survey->site_count; i++) {
        size_t node = (size_t)setup->survey->sites[i].node;
        Suspect *suspect = common[node] ? APPEND(scope, round->suspects, round->count) : NULL;
        if (common[node] && !suspect)
            return false;
        if (suspect && conv_is_bare(setup->schedule.nodes[node].op))
            suspect->stored = bindings_find(&setup->stored, setup->graph->nodes[node].outputs[0]);
        if (suspect)
            suspect->node = node;
    }
    return true;
}

static bool examine(Round *round, Suspect *suspect, Selection selection) {
    const Setup *setup = round->search->baseline->setup;
    if (!round->at.slots || round->at.next > suspect->node) {
        evaluation_close(&round->at);
        if (!evaluation_start(&round->at, round->search->scope->context, &setup->schedule,
                              &setup->given, replay_options(setup, NULL)))
            return false;
    }
    return evaluation_advance(&round->at, suspect->node) &&
           search_examine(round->search, suspect, &round->at, selection);
}

static bool examine_up_to(Round *round, Suspect *suspect, int rarity) {
    Selection selection = {.least = suspect->next_rarity, .most = rarity};
    if (selection.least > rarity)
        return true;
    suspect->next_rarity = rarity + 1;
    round->search->done += (size_t)(rarity + 1 - selection.least);
    return examine(round, suspect, selection);
}

static bool is_open(Round *round) {
    return !round->search->solved && search_goes_on(round->search);
}

// The suspect has a match, and perhaps others that are as good.
static bool find_alternatives(Round *round, Suspect *suspect) {
    const Search *search = round->search;
    if (!examine_up_to(round, suspect, PLAUSIBLE))
        return false;
    // A mistake in laying out one conv's output may as well lie in reading the next one's input.
    Stage stage = search->matches[search->match_count - 1].mistake.variants[0].cause->stage;
    size_t index = (size_t)(suspect - round->suspects);
    size_t neighbour = stage == STAGE_OUTPUT ? index + 1 : index - 1;
    bool of_layout = stage == STAGE_OUTPUT || stage == STAGE_INPUT;
    return !of_layout || neighbour >= round->count ||
           examine(round, &round->suspects[neighbour], (Selection){.kind = LAYOUTS});
}

static int compare_resemblance(const void *a, const void *b) {
    const Suspect *first = *(Suspect *const *)a, *second = *(Suspect *const *)b;
    if (first->resemblance != second->resemblance)
        return first->resemblance < second->resemblance ? 1 : -1;
    return first->node < second->node ? -1 : 1;
}

// Different mistakes in one node move the output in similar ways, so a few readings in each
// show where to look first.
static bool scout(Round *round) {
    Search *search = round->search;
    round->ranked = scope_alloc(search->scope, round->count, sizeof(Suspect *));
    if (!round->ranked)
        return false;
    for (size_t i = 0; i < round->count; i++)
        round->ranked[i] = &round->suspects[i];
    for (size_t i = 0; round->count > 1 && i < round->count && is_open(round); i++, search->done++)
        if (!examine(round, &round->suspects[i], (Selection){.kind = SCOUTS}) ||
            (search->solved && !find_alternatives(round, &round->suspects[i])))
            return false;
    return true;
}

static bool examine_ranked(Round *round, size_t count, int rarity) {
    Search *search = round->search;
    qsort(round->ranked, round->count, sizeof(Suspect *), compare_resemblance);
    for (size_t i = 0; i < count && i < round->count && is_open(round); i++)
        if (!examine_up_to(round, round->ranked[i], rarity) ||
            (search->solved && !find_alternatives(round, round->ranked[i])))
            return false;
    return true;
}

static size_t wanted_convs(const Setup *setup) {
    size_t count = 0;
    for (size_t i = 0; i < setup->survey->site_count; i++)
        count += setup->schedule.nodes[setup->survey->sites[i].node].wanted;
    return count;
}

bool search_run(Search *search) {
    Round round = {.search = search};
    Census census = {0};
    bool ok = find_suspects(&round) &&
              (wanted_convs(search->baseline->setup) < 2 || search_take_census(search, &census));
    search->total = round.count * (2 + RAREST);
    // One node is the simpler explanation, but trying all at once costs only one evaluation.
    ok = ok && search_everywhere(search, &census, 0) && scout(&round) &&
         examine_ranked(&round, STANDING_OUT + round.count / 5, COMMON) &&
         examine_ranked(&round, 1, PLAUSIBLE);
    for (int rarity = COMMON; ok && rarity <= RAREST && is_open(&round); rarity++)
        ok = search_everywhere(search, &census, rarity) &&
             examine_ranked(&round, round.count, rarity) &&
             examine_ranked(&round, STANDING_OUT, PLAUSIBLE);
    evaluation_close(&round.at);
    return ok;
}

bool search_pairs(Search *search) {
    Round round = {.search = search};
    bool ok = wanted_convs(search->baseline->setup) != 1 ||
              (find_suspects(&round) &&
               (!round.count || examine(&round, round.suspects, (Selection){.kind = PAIRS})));
    evaluation_close(&round.at);
    return ok;
}
