// Evaluating a graph node by node. Every node's shapes are inferred; those that the schedule
// needs are computed, if their inputs have data. Each value is freed after its last use.
#ifndef CONVCHECK_GRAPH_EVALUATION_H
#define CONVCHECK_GRAPH_EVALUATION_H

#include "graph/noise.h"
#include "graph/schedule.h"
#include "mistakes/cause.h"

typedef struct {
    Tensor tensor;
    bool owned;           // by this evaluation
    const char *obstacle; // why there is no data, if something unsupported is the reason
    bool resumed;         // a stored tensor stands in for it
    // What lies upstream, which decides the tolerance.
    double roundoff; // the largest of any step that rounds floats; 0 if the value is exact
    bool discrete;   // a step that a tiny change can flip
    bool disputed;   // a step with two accepted readings
    bool quantized;  // rounding to integers
    double step;     // the distance between its values, if it is a quantized tensor; else 0
} Slot;

typedef struct Evaluation Evaluation;

// Optional callbacks.
typedef struct {
    // Sees each valid conv before it is computed. Its operands may lack data.
    bool (*conv)(void *state, Evaluation *evaluation, OpCall *call);
    // Sees each invalid node, whose error is recorded but not yet located; the evaluation goes on.
    bool (*violation)(void *state, Evaluation *evaluation);
    void *state;
} Observer;

typedef struct {
    bool only_small;    // compute only the small values that shapes depend on
    const Noise *noise; // optional, as are the rest
    const Mistake *mistake;
    const Bindings *resume; // stand-ins for values that something unsupported keeps from us
    const char *activity;   // for the progress line
    Observer observer;
} EvaluationOptions;

struct Evaluation {
    Scope scope;
    const Graph *graph;
    const Schedule *schedule;
    EvaluationOptions options;
    Slot *slots; // one for each value
    size_t next; // the node that the next step handles
    double work;
    double spare_work; // the part of it that no wanted value needs
};

// An evaluation must stay in place, and be closed even if starting it failed.
bool evaluation_start(Evaluation *evaluation, Context *context, const Schedule *schedule,
                      const Bindings *given, EvaluationOptions options);

// Goes on from where `parent` stands, borrowing its values: the parent must wait meanwhile.
bool evaluation_fork(Evaluation *evaluation, const Evaluation *parent, EvaluationOptions options);

// Handles the nodes before `end`.
bool evaluation_advance(Evaluation *evaluation, size_t end);
bool evaluation_finish(Evaluation *evaluation);

void evaluation_close(Evaluation *evaluation);

// Moves a kept value's data into `scope`, unless it is only borrowed.
Tensor evaluation_take(Evaluation *evaluation, int value, Scope *scope);

// Whether the node lies in a branch that is known not to run.
bool evaluation_skips(const Evaluation *evaluation, const Node *node);

// Sets up the call of any node from the values at hand, without running anything.
bool evaluation_call(const Evaluation *evaluation, Scope *scratch, size_t node, OpCall *call);

// Names the node's place in the recorded error, and gives false.
bool fail_at_node(Scope *scope, const Graph *graph, const Node *node);

#endif
