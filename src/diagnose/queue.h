// The single mistakes of a view, likeliest first. Scoring a variant takes one node and replaying it
// half a network, so the queue does both by turns, from the common variants to the rare.
#ifndef CONVCHECK_DIAGNOSE_QUEUE_H
#define CONVCHECK_DIAGNOSE_QUEUE_H

#include "diagnose/candidate.h"
#include "diagnose/ranking.h"

typedef struct Entry Entry;
typedef struct Shared Shared;

typedef struct {
    Search *search;
    View *view;
    Ranking ranking; // empty where there is too little to rank, or no gradient
    size_t suspect_count, entry_count, waiting, shared_count, scored;
    Suspect *suspects;
    Suspect **order;      // in which the current rarity is scored
    Entry *entries;       // a heap of `waiting`
    Shared *shared;       // variants that several nodes have
    int rarity;           // being scored
    size_t next;          // in `order`
    double scoring, replaying; // work
} Queue;

// It lives as long as the view.
bool queue_open(Search *search, View *view, Queue *queue);

// Goes on until the search's limit, and can be called again.
bool queue_run(Queue *queue);

bool queue_is_empty(const Queue *queue);

#endif
