// How likely each variant is, going by its effect to first order.
#include "diagnose/queue.h"
#include "graph/ops/conv.h"
#include "graph/ops/vector.h"

// Past these, a forward variant's number means different things in different nodes.
enum { SHARED_VARIANTS = 32 };

// What can be foreseen of a variant, or of several together.
typedef struct {
    Effect effect;
    bool unknown;  // it has no gradient, or another shape
    double growth; // of the changed values' counts
} Forecast;

struct Shared {
    Variant variant;
    int rarity;
    size_t nodes;
    const char *first_op;
    bool mixed; // the nodes have different operators
    Forecast forecast;
};

static double odds_of(const Queue *queue, const Forecast *forecast) {
    if (queue->ranking.along && forecast->growth != 1)
        return reshaping_odds(&queue->ranking, forecast->growth);
    return forecast->unknown ? 0 : effect_odds(&queue->ranking, forecast->effect);
}

static bool same_op(const char *a, const char *b) {
    return a && b ? text_equal(a, b) : a == b;
}

// `op` is the node's, and `only` that too or NULL.
static bool share(Queue *queue, const Entry *entry, const char *op, const char *only,
                  const Forecast *forecast) {
    Variant variant = entry->variant;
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
        *shared = (Shared){variant, entry->rarity, .first_op = op, .forecast.growth = 1};
    }
    shared->nodes++;
    shared->mixed |= !same_op(shared->first_op, op);
    shared->forecast.unknown |= forecast->unknown;
    shared->forecast.growth *= forecast->growth;
    shared->forecast.effect.along += forecast->effect.along;
    shared->forecast.effect.squares += forecast->effect.squares;
    return true;
}

// Counting Pads is worth a try even if only one conv has one.
bool score_shared(Queue *queue, int rarity) {
    for (size_t i = 0; i < queue->shared_count; i++) {
        Shared *shared = &queue->shared[i];
        bool several = shared->nodes > 1 ||
                       (shared->variant.with_outer_pad && queue->search->found->products > 1);
        if (shared->rarity > rarity || !(shared->variant.place.op ? several : shared->mixed))
            continue;
        double odds = odds_of(queue, &shared->forecast);
        if (!queue_variant(queue, (Entry){shared->variant, .rarity = shared->rarity, odds}))
            return false;
        shared->rarity = RAREST + 1;
    }
    return true;
}

// A third of a conv's variants change only its bias, which takes no convolution to work out.
static bool shift_by_bias(Scope *scope, const View *view, const Target *target,
                          const Mistake *mistake, Change *change) {
    const Variant *variant = mistake->variants;
    if (mistake->count > 1 || !target->conv_count || !cause_is_of_convs(variant->cause) ||
        variant->cause->stage != STAGE_WEIGHTS || !conv_is_bare(target->call->op) ||
        !target->convs->has_bias || target->convs->quantization.present)
        return true;
    ConvProblem problem = problem_without_data(target->convs);
    MistakenConv conv;
    problem.b = target->convs->b;
    if (!mistake_prepare(scope, mistake, &problem, &conv))
        return false;
    const ConvProblem *read = &conv.problem;
    if (!conv.possible || conv.reworked || !problem.b.data ||
        (read->has_bias && (!read->b.data || tensor_equal(&read->b, &problem.b))))
        return true;
    change->tensor = view->evaluation.slots[change->value].tensor;
    double *y = tensor_detach(scope, &change->tensor);
    size_t run = (size_t)shape_product(&change->tensor.shape, 2, change->tensor.shape.rank);
    for (size_t first = 0, count = tensor_count(&change->tensor); y && first < count;
         first += run) {
        size_t channel = first / run % (size_t)problem.plan.out_channels;
        double shift =
            (read->has_bias ? tensor_at(&read->b, channel) : 0) - tensor_at(&problem.b, channel);
        for (size_t i = first; i < first + run; i++)
            y[i] += shift;
    }
    return y != NULL;
}

static bool change_value(Scope *scope, Queue *queue, const Target *target, const Mistake *mistake,
                         Change *change) {
    change->tensor.data = NULL;
    if (!shift_by_bias(scope, queue->view, target, mistake, change))
        return false;
    if (change->tensor.data)
        return true;
    const View *view = queue->view;
    double work = target->call ? view->node_work[target->place.index] : 0;
    queue->search->spent += work_of_change(target, &mistake->variants[mistake->count - 1]) +
                            work * (view->coarse ? WORK_OF_ESTIMATE : 1);
    scope->context->estimating = view->coarse;
    bool ok = target_change(scope, target, mistake, true, change);
    scope->context->estimating = false;
    return ok;
}

// A mistake and its opposite point to the same place, so the sign does not count for the suspicion.
static bool find_effect(Scope *scope, Queue *queue, Suspect *suspect, Binding changed,
                        Effect *effect) {
    if (!carry_onward(scope, &queue->ranking, queue->view, &changed))
        return false;
    *effect = ranking_effect(&queue->ranking, queue->view, changed.value, &changed.tensor);
    suspect->suspicion = fmax(suspect->suspicion, fabs(effect_cosine(*effect)));
    return true;
}

static double growth_of(const Target *target, const Change *change) {
    const Tensor *own = target->call ? target->call->out : NULL;
    if (!own || !shape_known(&own->shape) || !shape_known(&change->tensor.shape))
        return 1;
    return (double)tensor_count(&change->tensor) / fmax((double)tensor_count(own), 1);
}

static bool score_variant(Scope *scope, Queue *queue, const Target *target, Entry entry) {
    const Variant *variant = &entry.variant;
    Mistake mistake = mistake_with(queue->view->base, *variant);
    Change change;
    queue->search->spent += WORK_OF_NODE;
    if (!target_change(scope, target, &mistake, false, &change))
        return false;
    bool known = change.possible && variant->place.kind != AT_OUTPUT &&
                 ranking_covers(&queue->ranking, queue->view, change.value, &change.tensor.shape);
    if (known && !change_value(scope, queue, target, &mistake, &change))
        return false;
    if (!change.possible)
        return true;
    Forecast forecast = {.unknown = !known || !change.tensor.data,
                         .growth = growth_of(target, &change)};
    if (!forecast.unknown && !find_effect(scope, queue, entry.suspect,
                                          (Binding){change.value, change.tensor}, &forecast.effect))
        return false;
    entry.odds = odds_of(queue, &forecast);
    if (variant->place.kind == AT_NODE && !variant->cause->needs_stored && entry.rarity < RAREST &&
        !mistake_held_value(&(Mistake){1, {*variant}}, queue->view->setup->graph) &&
        (variant->number < SHARED_VARIANTS || variant_is_inverse(variant))) {
        const char *op = target_operator(target);
        if (!share(queue, &entry, op, op, &forecast) || !share(queue, &entry, op, NULL, &forecast))
            return false;
    }
    return queue_variant(queue, entry);
}

// Every gross mistake in a conv loses what it should have given, whatever it gives instead.
static bool score_loss(Scope *scope, Queue *queue, Suspect *suspect, const Target *target) {
    if (!target->conv_count ||
        !ranking_covers(&queue->ranking, queue->view, target->call->node->outputs[0],
                        &target->call->out->shape))
        return true;
    Binding lost = {target->call->node->outputs[0], *target->call->out};
    const double *own = tensor_values(scope, &queue->view->evaluation.slots[lost.value].tensor);
    double *means = own ? tensor_alloc(scope, &lost.tensor) : NULL;
    size_t run = (size_t)shape_product(&lost.tensor.shape, 2, lost.tensor.shape.rank);
    for (size_t first = 0, count = tensor_count(&lost.tensor); means && first < count; first += run)
        values_fill(means + first, run, run > 1 ? values_sum(own + first, run) / (double)run : 0);
    Effect effect;
    return means && find_effect(scope, queue, suspect, lost, &effect);
}

static bool is_wanted(const Queue *queue, const Target *target, const Variant *variant) {
    const Mistake *base = &queue->view->base;
    for (int i = 0; i < base->count; i++)
        if (base->variants[i].cause == variant->cause &&
            variant_reaches(&base->variants[i], target))
            return false;
    Variant anywhere = *variant;
    anywhere.place.kind = variant->place.kind == AT_NODE ? AT_EVERY_NODE : variant->place.kind;
    return is_in_focus(queue->search, &anywhere) &&
           (variant->stored || !variant->cause->needs_stored);
}

bool score_suspect(Queue *queue, Suspect *suspect, int rarity) {
    Search *search = queue->search;
    Scope scratch = scope_open(search->scope->context);
    const Target *target = view_target(queue->view, suspect->place);
    if (!end_attempt(search, &scratch,
                     target && (rarity || score_loss(&scratch, queue, suspect, target))))
        return false;
    // Only the rarest variants are so many that one place may pass the limit by much.
    for (VariantCursor cursor = variants_up_to(search, rarity);
         target && next_variant(target, &cursor) && (rarity < RAREST || search_goes_on(search));) {
        Entry entry = {cursor.variant, suspect, .rarity = rarity};
        entry.variant.stored = suspect->stored;
        if (cursor.rarity == rarity && is_wanted(queue, target, &entry.variant) &&
            !end_attempt(search, &scratch, score_variant(&scratch, queue, target, entry)))
            return false;
    }
    return search_progress(search);
}
