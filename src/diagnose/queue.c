#include "diagnose/queue.h"

// Effects at one place err alike, so each replay there that came no nearer counts against the rest.
static const double MISS_ODDS = -0.25;

// The share of a suspect's best odds that speaks for its unscored variants.
static const double SUSPICION_SHARE = 0.5;

static bool goes_before(const Entry *a, const Entry *b) {
    return a->odds != b->odds ? a->odds > b->odds : a->number < b->number;
}

static bool push(Queue *queue, Entry entry) {
    if (queue->count == queue->room && !APPEND(&queue->view->scope, queue->entries, queue->room))
        return false;
    size_t at = queue->count++;
    entry.number = queue->pushed++;
    for (; at > 0 && goes_before(&entry, &queue->entries[(at - 1) / 2]); at = (at - 1) / 2)
        queue->entries[at] = queue->entries[(at - 1) / 2];
    queue->entries[at] = entry;
    return true;
}

static Entry pop(Queue *queue) {
    Entry *entries = queue->entries, first = entries[0], last = entries[--queue->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < queue->count; at = child) {
        child += child + 1 < queue->count && goes_before(&entries[child + 1], &entries[child]);
        if (!goes_before(&entries[child], &last))
            break;
        entries[at] = entries[child];
    }
    entries[at] = last;
    return first;
}

bool queue_variant(Queue *queue, Entry entry) {
    entry.odds += variant_odds(queue, &entry.variant, entry.rarity);
    return !is_in_focus(queue->search, &entry.variant) || push(queue, entry);
}

// Different mistakes in one place move the outputs in similar ways, so the commonest variants of
// every suspect show where to look for the rarer ones.
static bool queue_suspect(Queue *queue, Suspect *suspect, int rarity) {
    const Target *target = NULL;
    if (rarity > RAREST)
        return true;
    if (queue->ranking.along && !(target = view_target(queue->view, suspect->place)))
        return false;
    double odds = scoring_odds(queue, target, rarity) +
                  SUSPICION_SHARE * fmax(cosine_odds(suspect->suspicion), 0);
    return push(queue, (Entry){.suspect = suspect, rarity, odds});
}

static bool score_entry(Queue *queue, Entry entry) {
    return score_suspect(queue, entry.suspect, entry.rarity) &&
           queue_suspect(queue, entry.suspect, entry.rarity + 1) &&
           (--queue->unscored[entry.rarity] || score_shared(queue, entry.rarity));
}

static bool replay_entry(Queue *queue, Entry entry) {
    Suspect *suspect = entry.suspect;
    if (suspect && queue->ranking.along && entry.misses < suspect->misses) {
        entry.odds += MISS_ODDS * (suspect->misses - entry.misses);
        entry.misses = suspect->misses;
        return push(queue, entry);
    }
    return !is_in_focus(queue->search, &entry.variant) ||
           try_candidate(queue->search, queue->view, suspect, &(Mistake){1, {entry.variant}});
}

bool queue_run(Queue *queue, double least_odds) {
    while (queue->count && (queue->entries[0].odds >= least_odds || queue->search->found->count) &&
           search_goes_on(queue->search)) {
        Entry entry = pop(queue);
        if (!(entry.variant.cause ? replay_entry(queue, entry) : score_entry(queue, entry)))
            return false;
    }
    return true;
}

static bool add_suspect(Queue *queue, Place place) {
    Suspect *suspect = APPEND(&queue->view->scope, queue->suspects, queue->suspect_count);
    if (suspect)
        *suspect = suspect_at(queue->view, place);
    return suspect != NULL;
}

static bool list_suspects(Queue *queue) {
    const Setup *setup = queue->view->setup;
    const Graph *graph = setup->graph;
    bool ok = true;
    for (size_t i = 0; ok && i < graph->output_count; i++)
        if (bindings_find(&setup->stored, graph->outputs[i]))
            ok = add_suspect(queue, (Place){AT_OUTPUT, .index = graph->outputs[i]});
    for (size_t i = 0; ok && i < graph->input_count; i++)
        if (is_data_input(setup, graph->inputs[i]))
            ok = add_suspect(queue, (Place){AT_INPUT, .index = graph->inputs[i]});
    for (size_t node = 0; ok && node < graph->node_count; node++)
        if (setup->schedule.nodes[node].wanted)
            ok = add_suspect(queue, node_place(node));
    return ok;
}

// The tape ends before a mistake at an output, so its gradients would mislead.
static bool has_gradients(const View *view) {
    for (int i = 0; i < view->base.count; i++)
        if (view->base.variants[i].place.kind == AT_OUTPUT)
            return false;
    return view_is_comparable(view);
}

static bool rank_if_possible(Queue *queue) {
    Search *search = queue->search;
    View *view = queue->view;
    const Context *context = search->scope->context;
    // With its node and its causes given, a mistake has too few variants to be worth ranking.
    if (search->found->products < 2 || (search->focus.node != ABSENT && search->focus.causes))
        return true;
    if (view_bytes_to_keep(view) > (double)(context->max_memory - context->used_memory)) {
        search->found->cut_short = true;
        context_give_up(context);
        return true;
    }
    return (has_gradients(view) ? ranking_make(view, search->found->products, &queue->ranking)
                                : view_keep(view, 0)) &&
           count_kin(queue);
}

bool queue_open(Search *search, View *view, Queue *queue) {
    *queue = (Queue){.search = search, .view = view};
    bool ok = list_suspects(queue) && rank_if_possible(queue);
    for (int rarity = 0; rarity <= RAREST; rarity++)
        queue->unscored[rarity] = queue->suspect_count;
    for (size_t i = 0; ok && i < queue->suspect_count; i++)
        ok = queue_suspect(queue, &queue->suspects[i], 0);
    return ok;
}
