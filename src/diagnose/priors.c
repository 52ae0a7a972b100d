// Causes of one rarity are taken to be equally likely, so a variant is the less likely the more
// places its cause has.
#include "diagnose/queue.h"

// For each rarity. The rarest variants come by the thousand, and are not counted.
static const double RARITY_ODDS[RAREST + 1] = {0, -1, -4.5, -8, -20};

// Such a replay takes twice the usual work, and most such variants are much alike.
static const double EVERY_NODE_ODDS = -2;

// A replay at an output computes no node, so it goes first.
static const double OUTPUT_ODDS = 10;

enum { DIRECTIONS = 2 };

static size_t *kin_of(const Queue *queue, const Variant *variant, int rarity) {
    size_t row = cause_position(variant->cause) * RAREST + (size_t)rarity;
    return &queue->kin[(row * DIRECTIONS + variant_is_inverse(variant)) * AT_EVERY_NODE +
                       variant->place.kind];
}

bool count_kin(Queue *queue) {
    size_t kinds = cause_count() * RAREST * DIRECTIONS * AT_EVERY_NODE;
    if (!(queue->kin = scope_alloc(&queue->view->scope, kinds, sizeof *queue->kin)))
        return false;
    for (size_t i = 0; i < queue->suspect_count; i++) {
        const Target *target = view_target(queue->view, queue->suspects[i].place);
        if (!target)
            return false;
        for (VariantCursor cursor = variants_up_to(queue->search, RAREST - 1);
             next_variant(target, &cursor);)
            ++*kin_of(queue, &cursor.variant, cursor.rarity);
    }
    return true;
}

double variant_odds(const Queue *queue, const Variant *variant, int rarity) {
    PlaceKind kind = variant->place.kind;
    if (rarity == RAREST || !queue->kin)
        return RARITY_ODDS[rarity];
    if (kind == AT_EVERY_NODE)
        return RARITY_ODDS[rarity] + EVERY_NODE_ODDS;
    return RARITY_ODDS[rarity] - log((double)*kin_of(queue, variant, rarity)) +
           (kind == AT_OUTPUT ? OUTPUT_ODDS : 0);
}

double scoring_odds(const Queue *queue, const Target *target, int rarity) {
    const View *view = queue->view;
    // Scoring that tells nothing only lists the variants, before any of that rarity is replayed.
    if (!target || rarity == RAREST)
        return nextafter(RARITY_ODDS[rarity], INFINITY);
    double chance = 0, work = 0;
    for (VariantCursor cursor = variants_up_to(queue->search, rarity);
         next_variant(target, &cursor);)
        if (cursor.rarity == rarity) {
            chance += exp(variant_odds(queue, &cursor.variant, rarity));
            work += work_of_change(target, &cursor.variant) +
                    (target->call ? view->node_work[target->place.index] : 0);
        }
    return work > 0 ? log(chance * view->work / 2 / work) : INFINITY;
}
