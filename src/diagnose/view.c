// A view's evaluations. weighing.c has its arithmetic.
#include "diagnose/view.h"

// Each value in float64, two gradients in float32, and the tape's share.
enum { BYTES_KEPT_PER_ELEMENT = 24, TAPE_BYTES_PER_ELEMENT = 8, LEAST_TAPE_BYTES = 1 << 20 };

static double overhead(const View *view, size_t first_node) {
    const Graph *graph = view->setup->graph;
    enum { SHARE_FOR_COPYING_SLOTS = 16 };
    return WORK_OF_NODE * ((double)(graph->node_count - first_node + 1) +
                           (double)graph->value_count / SHARE_FOR_COPYING_SLOTS);
}

static bool measure_work(View *view) {
    const Setup *setup = view->setup;
    const Graph *graph = setup->graph;
    EvaluationOptions options = replay_options(setup, &view->base);
    Evaluation shapes;
    options.only_small = true;
    view->node_work = scope_alloc(&view->scope, graph->node_count, sizeof(double));
    bool ok =
        evaluation_start(&shapes, view->scope.context, &setup->schedule, &setup->given, options) &&
        view->node_work;
    view->work = overhead(view, 0);
    for (size_t node = 0; ok && node < graph->node_count; node++) {
        double before = shapes.work;
        ok = evaluation_advance(&shapes, node + 1);
        if (!setup->schedule.nodes[node].needed)
            continue;
        view->work += view->node_work[node] = shapes.work - before;
        for (size_t i = 0; i < graph->nodes[node].output_count; i++) {
            int value = graph->nodes[node].outputs[i];
            if (value != ABSENT)
                view->elements += fmax((double)shape_count(&shapes.slots[value].tensor.shape), 0);
        }
    }
    evaluation_close(&shapes);
    return ok;
}

// Behind a quantizer, an estimate would tip values.
static void measure_distance(View *view) {
    view->distance = view_distance(view, &view->outputs);
    view->coarse = !view->setup->options->fixed_tolerance;
    for (size_t i = 0; i < view->outputs.count; i++) {
        const History *history = &view->outputs.items[i].history;
        double narrowness = fmax(history->roundoff / dtype_roundoff(DTYPE_FLOAT32), 1);
        view->coarse &= !history->quantized && view->distance * narrowness >= COARSE_DISTANCE;
    }
}

static View view_start(Context *context, const Setup *setup, double *spent) {
    return (View){.scope = scope_open(context),
                  .spent = spent,
                  .setup = setup,
                  .tape_scope = scope_open(context),
                  .target_scope = scope_open(context)};
}

bool view_of_outputs(Context *context, const Outputs *outputs, double *spent, View *view) {
    *view = view_start(context, outputs->setup, spent);
    view->outputs = *outputs;
    if (!measure_work(view) || !(view->weights = weigh_outputs(&view->scope, outputs)))
        return false;
    measure_distance(view);
    return true;
}

bool view_derive(const View *parent, const Setup *setup, double **weights, const Mistake *base,
                 View *view) {
    *view = view_start(parent->scope.context, setup, parent->spent);
    view->weights = weights;
    view->base = *base;
    if (!measure_work(view) ||
        !view_replay(&view->scope, view, &(ViewReplay){.mistake = &view->base}, &view->outputs))
        return false;
    measure_distance(view);
    return true;
}

static void drop_target(View *view) {
    scope_close(&view->target_scope);
    view->target.at = NULL;
}

void view_close(View *view) {
    drop_target(view);
    scope_close(&view->tape_scope);
    scope_close(&view->scope);
    evaluation_close(&view->evaluation);
}

double view_bytes_to_keep(const View *view) {
    return view->elements * BYTES_KEPT_PER_ELEMENT + LEAST_TAPE_BYTES;
}

static bool restart(View *view, const Schedule *schedule, Hook hook) {
    EvaluationOptions options = replay_options(view->setup, &view->base);
    options.hooks[0] = hook;
    evaluation_close(&view->evaluation);
    return evaluation_start(&view->evaluation, view->scope.context, schedule, &view->setup->given,
                            options);
}

bool view_keep(View *view, double blur) {
    const Graph *graph = view->setup->graph;
    Schedule *keeping = scope_copy(&view->scope, &view->setup->schedule, 1, sizeof *keeping);
    if (!keeping || !(keeping->values = scope_copy(&view->scope, keeping->values,
                                                   graph->value_count, sizeof(ValueRole))))
        return false;
    for (size_t value = 0; value < graph->value_count; value++)
        keeping->values[value].kept = true;
    drop_target(view);
    scope_close(&view->tape_scope);
    view->tape = NULL;
    view->standing.slots = NULL;
    Tape *tape = tape_create(&view->tape_scope, keeping, BACK_TO_INPUTS,
                             (size_t)view->elements * TAPE_BYTES_PER_ELEMENT + LEAST_TAPE_BYTES);
    if (!tape)
        return false;
    tape_blur(tape, view->blur = blur);
    *view->spent += view->work + view->elements * WORK_OF_ELEMENT;
    if (!restart(view, keeping, tape_hook(tape)) ||
        !evaluation_advance(&view->evaluation, graph->node_count))
        return false;
    view->tape = tape;
    return true;
}

const Evaluation *view_stand(View *view, size_t node) {
    Evaluation *evaluation = &view->evaluation;
    Evaluation *standing = view->tape ? &view->standing : evaluation;
    if (standing->slots && standing->next == node)
        return standing;
    drop_target(view);
    if (view->tape) {
        *standing = *evaluation;
        standing->next = node;
        standing->schedule = &view->setup->schedule;
        return standing;
    }
    bool ok = (evaluation->slots && evaluation->next < node) ||
              restart(view, &view->setup->schedule, (Hook){0});
    double before = evaluation->work - WORK_OF_NODE * (double)(node - evaluation->next);
    ok = ok && evaluation_advance(evaluation, node);
    *view->spent += evaluation->work - before;
    if (!ok) {
        evaluation_close(evaluation);
        evaluation->slots = NULL;
    }
    return ok ? evaluation : NULL;
}

const Target *view_target(View *view, Place place) {
    Target *target = &view->target;
    if (target->at && target->place.kind == place.kind && target->place.index == place.index)
        return target;
    Mistake there = {1, {{.place = place}}};
    const Evaluation *at = view_stand(view, mistake_first_node(&there, view->setup->graph));
    drop_target(view);
    *view->spent += WORK_OF_NODE;
    if (at && target_open(&view->target_scope, at, place, target))
        return target;
    drop_target(view);
    return NULL;
}

static bool is_within_loop(const Node *node) {
    return node->repeats || (node->loop && !*node->domain);
}

bool view_replay(Scope *scope, View *view, ViewReplay *replay, Outputs *outputs) {
    const Setup *setup = view->setup;
    EvaluationOptions options = replay_options(setup, replay->mistake);
    options.hooks[0] = replay->hook;
    options.only_small = replay->only_shapes;
    // Without a tape there is one evaluation to start from, and only a target moves it.
    const Evaluation *from = view->tape ? view_stand(view, replay->first_node) : &view->evaluation;
    // The kept values of a loop's body are its last round's, so a replay begins with the loop.
    Evaluation rewound = *from;
    for (const Node *nodes = setup->graph->nodes; view->tape &&
                                                  rewound.next < setup->graph->node_count &&
                                                  is_within_loop(&nodes[rewound.next]);)
        rewound.next--;
    from = &rewound;
    bool forks = from->slots && from->next <= replay->first_node;
    Evaluation evaluation;
    bool ok = forks ? evaluation_fork(&evaluation, from, options)
                    : evaluation_start(&evaluation, scope->context, &setup->schedule, &setup->given,
                                       options);
    double work = evaluation.work, fixed = overhead(view, evaluation.next);
    bool estimating = scope->context->estimating = replay->rough && view->coarse;
    ok = ok && outputs_collect(scope, setup, &evaluation, outputs);
    scope->context->estimating = false;
    replay->work = (evaluation.work - work) * (estimating ? WORK_OF_ESTIMATE : 1) + fixed;
    *view->spent += replay->only_shapes ? fixed : replay->work;
    evaluation_close(&evaluation);
    outputs->mistake = replay->mistake;
    return ok;
}

double view_sweep_work(const View *view) {
    return WORK_OF_ESTIMATE * view->work + view->elements * WORK_OF_ELEMENT / 4;
}

bool view_sweep(View *view, const Bindings *seeds, GradientVisitor *visit, void *state) {
    *view->spent += view_sweep_work(view);
    return tape_sweep(view->scope.context, view->tape, seeds, visit, state);
}
