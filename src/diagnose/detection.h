// Whether a change inside a passing case would have made it fail, as a replay settles it.
#ifndef CONVCHECK_DIAGNOSE_DETECTION_H
#define CONVCHECK_DIAGNOSE_DETECTION_H

#include "diagnose/yardstick.h"

// Work for replays. Any replay may spend `small`, which is enough for all of a small model's.
typedef struct {
    double small, reserved;
} ReplayBudget;

// Reserves that many evaluations for replays that are worth it.
ReplayBudget replay_budget(const Setup *setup, double passes);

// Pays for a replay from a point with `done` work before it, if the budget can.
bool replay_reserve(ReplayBudget *budget, const Setup *setup, double done, bool worth_it);

typedef enum { DETECTION_UNSETTLED, DETECTION_MISSED, DETECTION_CAUGHT } Detection;

typedef struct {
    const Yardstick *yardstick;
    const Evaluation *at; // where the change begins
    const Mistake *mistake;
    Hook hook;            // another way to make the change
    ReplayBudget *budget; // NULL for no limit
    bool worth_it;
} Replay;

// Unsettled if the budget or the memory does not reach.
bool replay_detect(Context *context, const Replay *replay, Detection *detection);

#endif
