// The single mistakes of a view, likeliest first. Scoring a variant takes one node and replaying it
// half a network, so one queue holds both kinds of work, by their odds of finding the mistake.
#ifndef CONVCHECK_DIAGNOSE_QUEUE_H
#define CONVCHECK_DIAGNOSE_QUEUE_H

#include "diagnose/candidate.h"
#include "diagnose/ranking.h"

// A variant to replay or, without a cause, a suspect whose variants of that rarity are to be
// scored. Odds are natural logarithms, and 0 is a common cause that has only one place.
typedef struct {
    Variant variant;
    Suspect *suspect; // NULL for every node
    int rarity;
    double odds;
    int misses;    // the suspect's, as far as the odds have them
    size_t number; // breaks ties
} Entry;

typedef struct Shared Shared;

typedef struct {
    Search *search;
    View *view;
    Ranking ranking; // empty where there is too little to rank
    size_t *kin;     // optional: how many share a cause, a rarity, a direction and a kind of place
    size_t suspect_count, shared_count;
    Suspect *suspects;
    Shared *shared; // variants that several nodes have
    size_t count, room, pushed;
    Entry *entries;              // a heap
    size_t unscored[RAREST + 1]; // suspects
} Queue;

// It lives as long as the view.
bool queue_open(Search *search, View *view, Queue *queue);

// Goes on until the search's limit, or until nothing has matched and nothing has those odds. It can
// be called again.
bool queue_run(Queue *queue, double least_odds);

// The entry's odds are those of its effect.
bool queue_variant(Queue *queue, Entry entry);

// priors.c: the odds before any effect is known.

bool count_kin(Queue *queue);
double variant_odds(const Queue *queue, const Variant *variant, int rarity);

// Of scoring the target's variants of that rarity, for as much work as a replay takes.
double scoring_odds(const Queue *queue, const Target *target, int rarity);

// scoring.c

// Queues a suspect's variants of one rarity, and updates its suspicion.
bool score_suspect(Queue *queue, Suspect *suspect, int rarity);

// Queues the variants of that rarity that several nodes share, once all nodes are scored.
bool score_shared(Queue *queue, int rarity);

#endif
