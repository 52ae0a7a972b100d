// The single mistakes of a view, likeliest first. Scoring a variant takes one node and replaying it
// half a network, so the queue does both by turns.
#ifndef CONVCHECK_DIAGNOSE_QUEUE_H
#define CONVCHECK_DIAGNOSE_QUEUE_H

#include "diagnose/candidate.h"
#include "diagnose/ranking.h"

// A variant to replay or, without a cause, a suspect whose variants of that rarity are to be
// scored.
typedef struct {
    Variant variant;
    Suspect *suspect; // NULL for every node
    int rarity;
    double score;
    int misses;    // the suspect's, as far as the score has them
    size_t number; // breaks ties
} Entry;

typedef struct {
    size_t count, room, pushed;
    Entry *entries;
} Heap;

typedef struct Shared Shared;

typedef struct {
    Search *search;
    View *view;
    Ranking ranking; // empty where there is too little to rank
    size_t suspect_count, shared_count;
    Suspect *suspects;
    Shared *shared; // variants that several nodes have
    Heap to_score, to_replay;
    size_t unscored[RAREST + 1]; // suspects
    int rarity;                  // that was scored last
    double scoring, replaying;   // work
} Queue;

// It lives as long as the view.
bool queue_open(Search *search, View *view, Queue *queue);

// Goes on until the search's limit, and can be called again.
bool queue_run(Queue *queue);

static inline bool queue_is_empty(const Queue *queue) {
    return !queue->to_score.count && !queue->to_replay.count;
}

bool queue_variant(Queue *queue, Entry entry);

// In scoring.c: queues a suspect's variants of one rarity, and updates its suspicion.
bool score_suspect(Queue *queue, Suspect *suspect, int rarity);

// Queues the variants of that rarity that several nodes share, once all nodes are scored.
bool score_shared(Queue *queue, int rarity);

#endif
