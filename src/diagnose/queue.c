#include "diagnose/queue.h"

#include <stdlib.h>

// Scores are cosines, less penalties. These stand in where the first order says little or nothing.
static const double COMMON_SCORE = 0.3;   // an input, or every node, however far from linear
static const double UNKNOWN_SCORE = 0.25;  // another shape, or no gradient
static const double RARITY_PENALTY = 0.03; // for each step
static const double STANDING_OUT = 0.7;  // is replayed at once

static const double REPLAY_SHARE = 0.5; // of the work of scoring

// Past these, a variant's number means different things in different nodes.
enum { SHARED_VARIANTS = 32 };

struct Entry {
    Variant variant;
    Suspect *suspect; // NULL for every node
    double score;
    size_t number; // breaks ties
    Effect effect;
};

struct Shared {
    Variant variant;
    size_t nodes;
    const char *first_op;
    bool mixed;   // the nodes have different operators
    bool unknown; // the effect of one of them is
    bool queued;
    Effect effect;
};

static bool goes_before(const Entry *a, const Entry *b) {
    return a->score != b->score ? a->score > b->score : a->number < b->number;
}

static bool push(Queue *queue, Entry entry) {
    if (queue->waiting == queue->entry_count &&
        !APPEND(&queue->view->scope, queue->entries, queue->entry_count))
        return false;
    size_t at = queue->waiting++;
    entry.number = queue->scored++;
    entry.score -= RARITY_PENALTY * queue->rarity;
    for (; at > 0 && goes_before(&entry, &queue->entries[(at - 1) / 2]); at = (at - 1) / 2)
        queue->entries[at] = queue->entries[(at - 1) / 2];
    queue->entries[at] = entry;
    return true;
}

static Entry pop(Queue *queue) {
    Entry *entries = queue->entries, first = entries[0], last = entries[--queue->waiting];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < queue->waiting; at = child) {
        child += child + 1 < queue->waiting && goes_before(&entries[child + 1], &entries[child]);
        if (!goes_before(&entries[child], &last))
            break;
        entries[at] = entries[child];
    }
    entries[at] = last;
    return first;
}

static bool same_op(const char *a, const char *b) {
    return a && b ? text_equal(a, b) : a == b;
}

// `effect` is NULL if it is unknown. `op` is the node's, and `only` that too or NULL.
static bool share(Queue *queue, Variant variant, const char *op, const char *only,
                  const Effect *effect) {
    Shared *shared = NULL;
    for (size_t i = 0; !shared && i < queue->shared_count; i++) {
        const Variant *known = &queue->shared[i].variant;
        if (known->cause == variant.cause && known->number == variant.number &&
            known->with_outer_pad == variant.with_outer_pad && same_op(known->place.op, only))
            shared = &queue->shared[i];
    }
    if (!shared) {
        if (!(shared = APPEND(&queue->view->scope, queue->shared, queue->shared_count)))
            return false;
        variant.place = (Place){AT_EVERY_NODE, .op = only};
        variant.stored = NULL;
        *shared = (Shared){variant, .first_op = op};
    }
    shared->nodes++;
    shared->mixed |= !text_equal(shared->first_op, op);
    shared->unknown |= !effect;
    shared->effect.along += effect ? effect->along : 0;
    shared->effect.squares += effect ? effect->squares : 0;
    return true;
}

static double common_score(const Queue *queue, Effect effect) {
    return fmax(effect_direction(effect), COMMON_SCORE) - effect_penalty(&queue->ranking, effect);
}

// Counting Pads is worth a try even if only one conv has one.
static bool queue_shared(Queue *queue) {
    for (size_t i = 0; i < queue->shared_count; i++) {
        Shared *shared = &queue->shared[i];
        bool several = shared->nodes > 1 ||
                       (shared->variant.with_outer_pad && queue->search->found->products > 1);
        if (shared->queued || !(shared->variant.place.op ? several : shared->mixed))
            continue;
        shared->queued = true;
        double score = shared->unknown ? COMMON_SCORE : common_score(queue, shared->effect);
        if (!push(queue, (Entry){shared->variant, .score = score, .effect = shared->effect}))
            return false;
    }
    return true;
}

static bool score_variant(Scope *scope, Queue *queue, Suspect *suspect, const Variant *variant) {
    View *view = queue->view;
    const Target *target = view_target(view, suspect->place);
    Mistake mistake = mistake_with(view->base, *variant);
    Change change;
    queue->search->spent += WORK_OF_NODE;
    if (!target || !target_change(scope, target, &mistake, false, &change))
        return false;
    Entry entry = {*variant, suspect, .score = suspect->place.kind == AT_NODE ? UNKNOWN_SCORE : COMMON_SCORE};
    bool known = change.possible && suspect->place.kind != AT_OUTPUT &&
                 ranking_covers(&queue->ranking, view, change.value, &change.tensor.shape);
    if (known) {
        queue->search->spent += work_of_change(target, variant);
        if (!target_change(scope, target, &mistake, true, &change))
            return false;
        known = change.possible && change.tensor.data;
    }
    if (!change.possible)
        return true;
    if (known) {
        Binding onward = {change.value, change.tensor};
        if (!carry_onward(scope, &queue->ranking, view, &onward))
            return false;
        entry.effect = ranking_effect(&queue->ranking, view, onward.value, &onward.tensor);
        entry.score = effect_direction(entry.effect) - effect_penalty(&queue->ranking, entry.effect);
        suspect->suspicion = fmax(suspect->suspicion, entry.score);
        if (suspect->place.kind == AT_NODE)
            queue->search->spent += view->node_work[suspect->place.index];
        else
            entry.score = common_score(queue, entry.effect);
    } else if (suspect->place.kind == AT_OUTPUT) {
        entry.score = 1; // its replay computes no node
    }
    bool shares = suspect->place.kind == AT_NODE && !variant->cause->needs_stored &&
                  (variant->number < SHARED_VARIANTS || variant_is_inverse(variant)) && queue->rarity < RAREST;
    const char *op = shares ? target_operator(target) : NULL;
    const Effect *effect = known ? &entry.effect : NULL;
    return (!shares || (share(queue, *variant, op, op, effect) &&
                        share(queue, *variant, op, NULL, effect))) &&
           (!is_in_focus(queue->search, variant) || push(queue, entry));
}

static bool is_wanted(const Queue *queue, const Variant *variant) {
    const Mistake *base = &queue->view->base;
    for (int i = 0; i < base->count; i++)
        if (base->variants[i].cause == variant->cause &&
            variant_reaches(&base->variants[i], &queue->view->target))
            return false;
    Variant anywhere = *variant;
    anywhere.place.kind = variant->place.kind == AT_NODE ? AT_EVERY_NODE : variant->place.kind;
    return is_in_focus(queue->search, &anywhere) && (variant->stored || !variant->cause->needs_stored);
}

static bool score_suspect(Queue *queue, Suspect *suspect) {
    Search *search = queue->search;
    for (VariantCursor cursor = variants_up_to(search, queue->rarity);;) {
        Scope scratch = scope_open(search->scope->context);
        const Target *target = view_target(queue->view, suspect->place);
        if (!target)
            return end_attempt(search, &scratch, false);
        // Only the rarest variants are so many that one place may pass the limit by much.
        if (!next_variant(target, &cursor) || (queue->rarity == RAREST && !search_goes_on(search)))
            return scope_progress(search->scope, "looking for the cause",
                                  (size_t)(search->spent / 1e6),
                                  (size_t)(fmax(search->budget, search->spent) / 1e6));
        Variant variant = cursor.variant;
        variant.stored = suspect->stored;
        if (cursor.rarity == queue->rarity && is_wanted(queue, &variant) &&
            !end_attempt(search, &scratch, score_variant(&scratch, queue, suspect, &variant)))
            return false;
    }
}

// Different mistakes in one place move the outputs in similar ways.
static int compare_suspicion(const void *a, const void *b) {
    const Suspect *first = *(Suspect *const *)a, *second = *(Suspect *const *)b;
    bool first_ends = first->place.kind != AT_NODE, second_ends = second->place.kind != AT_NODE;
    if (first_ends != second_ends)
        return first_ends ? -1 : 1;
    if (first->suspicion != second->suspicion)
        return first->suspicion < second->suspicion ? 1 : -1;
    return first < second ? -1 : 1;
}

static bool score_next(Queue *queue) {
    if (queue->next < queue->suspect_count && !score_suspect(queue, queue->order[queue->next++]))
        return false;
    if (queue->next < queue->suspect_count)
        return true;
    bool ok = queue_shared(queue);
    qsort(queue->order, queue->suspect_count, sizeof(Suspect *), compare_suspicion);
    queue->next = 0;
    queue->rarity++;
    return ok;
}

static bool replay_next(Queue *queue) {
    Entry entry = pop(queue);
    return !is_in_focus(queue->search, &entry.variant) ||
           try_candidate(queue->search, queue->view, entry.suspect, &(Mistake){1, {entry.variant}});
}

// Without a ranking, scoring tells nothing, so each rarity is replayed before the next is listed.
static bool is_turn_to_replay(const Queue *queue) {
    if (!queue->waiting || queue->rarity > RAREST)
        return queue->waiting;
    if (!queue->ranking.along)
        return queue->next == 0;
    return queue->entries[0].score >= STANDING_OUT ||
           (queue->rarity > 0 && queue->replaying < REPLAY_SHARE * queue->scoring);
}

bool queue_is_empty(const Queue *queue) {
    return !queue->waiting && queue->rarity > RAREST;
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
    queue->order = ok ? scope_alloc(&queue->view->scope, queue->suspect_count, sizeof(Suspect *)) : NULL;
    for (size_t i = 0; queue->order && i < queue->suspect_count; i++)
        queue->order[i] = &queue->suspects[i];
    return queue->order != NULL;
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
    bool comparable = true;
    for (size_t i = 0; i < view->outputs.count; i++)
        comparable &= view->outputs.items[i].state == OUTPUT_COMPARED;
    return view_keep(view) && (!comparable || ranking_make(view, search->found->products, &queue->ranking));
}
