#include "diagnose/queue.h"

// Scores and suspicions are about cosines.
static const double STANDING_OUT = 0.7;    // such a score is replayed at once
static const double RARITY_PENALTY = 0.02; // of a variant, times the square of its rarity
static const double FIT_PENALTY = 0.1;     // there are many of them, and they are much alike
static const double MISS_PENALTY = 0.02;   // for each replay at the same place that came no nearer

// The work of replays, for each of scoring: while common variants are left to score, and then.
static const double EARLY_REPLAYS = 0.6, LATE_REPLAYS = 3;

static bool goes_before(const Entry *a, const Entry *b) {
    return a->score != b->score ? a->score > b->score : a->number < b->number;
}

static bool push(Scope *scope, Heap *heap, Entry entry) {
    if (heap->count == heap->room && !APPEND(scope, heap->entries, heap->room))
        return false;
    size_t at = heap->count++;
    entry.number = heap->pushed++;
    for (; at > 0 && goes_before(&entry, &heap->entries[(at - 1) / 2]); at = (at - 1) / 2)
        heap->entries[at] = heap->entries[(at - 1) / 2];
    heap->entries[at] = entry;
    return true;
}

static Entry pop(Heap *heap) {
    Entry *entries = heap->entries, first = entries[0], last = entries[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && goes_before(&entries[child + 1], &entries[child]);
        if (!goes_before(&entries[child], &last))
            break;
        entries[at] = entries[child];
    }
    entries[at] = last;
    return first;
}

bool queue_variant(Queue *queue, Entry entry) {
    entry.score -= RARITY_PENALTY * entry.rarity * entry.rarity +
                   (variant_is_fitted(&entry.variant) && entry.rarity ? FIT_PENALTY : 0);
    return !is_in_focus(queue->search, &entry.variant) ||
           push(&queue->view->scope, &queue->to_replay, entry);
}

// Different mistakes in one place move the outputs in similar ways, so the commonest variants of
// every suspect show where to look for the rarer ones.
static bool queue_suspect(Queue *queue, Suspect *suspect, int rarity) {
    bool cheap = suspect->place.kind != AT_NODE && queue->ranking.along && rarity < RAREST;
    double score = cheap ? 2 : rarity ? suspect->suspicion - 2 * rarity : 1;
    return rarity > RAREST ||
           push(&queue->view->scope, &queue->to_score, (Entry){.suspect = suspect, rarity, score});
}

static bool score_next(Queue *queue) {
    Entry entry = pop(&queue->to_score);
    queue->rarity = entry.rarity;
    return score_suspect(queue, entry.suspect, entry.rarity) &&
           queue_suspect(queue, entry.suspect, entry.rarity + 1) &&
           (--queue->unscored[entry.rarity] || score_shared(queue, entry.rarity));
}

// Effects at one place err alike, so a miss lowers the scores of the others there.
static bool replay_next(Queue *queue) {
    Entry entry = pop(&queue->to_replay);
    Suspect *suspect = entry.suspect;
    if (suspect && queue->ranking.along && entry.misses < suspect->misses) {
        entry.score -= MISS_PENALTY * (suspect->misses - entry.misses);
        entry.misses = suspect->misses;
        return push(&queue->view->scope, &queue->to_replay, entry);
    }
    return !is_in_focus(queue->search, &entry.variant) ||
           try_candidate(queue->search, queue->view, suspect, &(Mistake){1, {entry.variant}});
}

// Without a ranking, scoring tells nothing, so each rarity is replayed before the next is listed.
static bool is_turn_to_replay(const Queue *queue) {
    if (!queue->to_replay.count || !queue->to_score.count)
        return queue->to_replay.count;
    if (!queue->ranking.along)
        return queue->to_score.entries[0].rarity > queue->rarity;
    double share = queue->unscored[0] ? 0 : queue->unscored[1] ? EARLY_REPLAYS : LATE_REPLAYS;
    return queue->to_replay.entries[0].score >= STANDING_OUT ||
           queue->replaying < share * queue->scoring;
}

bool queue_run(Queue *queue) {
    Search *search = queue->search;
    while (!queue_is_empty(queue) && search_goes_on(search)) {
        double before = search->spent;
        bool replays = is_turn_to_replay(queue);
        if (!(replays ? replay_next(queue) : score_next(queue)))
            return false;
        *(replays ? &queue->replaying : &queue->scoring) += search->spent - before;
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
    for (size_t i = 0; ok && i < queue->suspect_count; i++)
        ok = queue_suspect(queue, &queue->suspects[i], 0);
    for (int rarity = 0; rarity <= RAREST; rarity++)
        queue->unscored[rarity] = queue->suspect_count;
    return ok;
}

bool queue_open(Search *search, View *view, Queue *queue) {
    const Context *context = search->scope->context;
    *queue = (Queue){.search = search, .view = view};
    if (!list_suspects(queue))
        return false;
    if (search->found->products < 2)
        return true;
    if (view_bytes_to_keep(view) > (double)(context->max_memory - context->used_memory)) {
        search->found->cut_short = true;
        search->stopped |= view->setup->options->hurried;
        return true;
    }
    return view_keep(view) && (!view_is_comparable(view) ||
                               ranking_make(view, search->found->products, &queue->ranking));
}
