#include "diagnose/readings.h"

#include <string.h>

// Each try is an evaluation. A runtime reads all nodes alike, so few are left to try one by one.
enum { MOST_SINGLE_PLACES = 16 };

// Far more than an output of the right shape is off by, relative to its size.
static const double OF_ANOTHER_SHAPE = 1e3;

bool disputes_note(Scope *scope, const Evaluation *at, const OpCall *call, DisputedPlaces *places) {
    for (unsigned left = call->disputes; left; left &= left - 1) {
        if (!PUSH(scope, places->items, places->count,
                  (DisputedPlace){at->next, (Dispute)(left & -left)}))
            return false;
    }
    return true;
}

typedef struct {
    Scope *scope;
    Setup *setup;
    unsigned *tried, *best;
    double distance; // of the best
} Choice;

// Each output counts by its own size.
static bool distance_of(Scope *scope, const Outputs *outputs, double *distance) {
    *distance = 0;
    for (size_t i = 0; i < outputs->count; i++) {
        const Output *output = &outputs->items[i];
        Pair pair;
        if (output->state != OUTPUT_COMPARED) {
            *distance += output->stored->data ? OF_ANOTHER_SHAPE : 0;
            continue;
        }
        if (!pair_make(scope, &output->computed.tensor, output->stored, &pair))
            return false;
        double size = finite_rms(pair.stored, pair.count);
        *distance += pair_residual(&pair) / (size > 0 ? size : 1);
    }
    return true;
}

static bool try_readings(Choice *choice) {
    Scope scratch = scope_open(choice->scope->context);
    Outputs outputs;
    double distance = 0;
    bool ok = outputs_compute(&scratch, choice->setup, NULL, NULL, &outputs) &&
              distance_of(&scratch, &outputs, &distance);
    scope_close(&scratch);
    bool better = ok && distance < choice->distance;
    choice->distance = better ? distance : choice->distance;
    memcpy(better ? choice->best : choice->tried, better ? choice->tried : choice->best,
           choice->setup->graph->node_count * sizeof(unsigned));
    return ok;
}

// Every combination of the disputes, each read alike in all nodes; then each place by itself.
static bool try_all(Choice *choice, const DisputedPlaces *places) {
    unsigned present = 0;
    for (size_t i = 0; i < places->count; i++)
        present |= places->items[i].dispute;
    for (unsigned taken = present; taken; taken = (taken - 1) & present) {
        for (size_t i = 0; i < places->count; i++)
            choice->tried[places->items[i].node] = taken;
        if (!try_readings(choice))
            return false;
    }
    bool repeated = places->count > (size_t)__builtin_popcount(present);
    for (size_t i = 0; repeated && i < places->count && i < MOST_SINGLE_PLACES; i++) {
        choice->tried[places->items[i].node] ^= places->items[i].dispute;
        if (!try_readings(choice))
            return false;
    }
    return true;
}

bool readings_choose(Scope *scope, const DisputedPlaces *places, Setup *setup, Outputs *outputs) {
    size_t nodes = setup->graph->node_count;
    if (!places->count)
        return true;
    Choice choice = {scope, setup, scope_alloc(scope, nodes, sizeof(unsigned)),
                     .best = scope_alloc(scope, nodes, sizeof(unsigned))};
    if (!choice.tried || !choice.best || !distance_of(scope, outputs, &choice.distance))
        return false;
    double usual = choice.distance;
    setup->other_readings = choice.tried;
    return try_all(&choice, places) &&
           (choice.distance == usual ||
            (outputs_compute(scope, setup, NULL, NULL, outputs) &&
             outputs_compare(scope, outputs, setup->options->precision)));
}
