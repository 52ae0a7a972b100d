// Evaluating a graph node by node. Every node's shapes are inferred; those that the schedule
// needs are computed, if their inputs have data. Each value is freed after its last use.
#ifndef CONVCHECK_GRAPH_EVALUATION_H
#define CONVCHECK_GRAPH_EVALUATION_H

#include "graph/schedule.h"

typedef struct {
    Tensor tensor;
    bool owned;           // by this evaluation
    const char *obstacle; // why there is no data, if something unsupported is the reason
    bool resumed;         // a stored tensor stands in for it
    bool random;          // nothing but random numbers is that reason, and they are finite
} Slot;

typedef struct Evaluation Evaluation;

// When a hook sees a node, and what it may do to the call. Whatever it puts there lives in the
// call's scope. An If has no call.
typedef enum {
    MOMENT_READ,     // replace `node` with one of other attributes, or `in` with other operands
    MOMENT_INFERRED, // reshape the outputs. Operands may lack data
    MOMENT_READY,    // replace `in`, or give the outputs data, which then stands for computing them
    MOMENT_COMPUTED, // change the outputs. A view has no data of its own yet
    MOMENT_INVALID,  // the node's error is recorded, but does not name the node yet
    MOMENT_FINISHED, // after the last node: change the graph's outputs, which are the call's
} Moment;

// The one way into an evaluation. It sees a node in a loop once in each round. Failing with
// ERROR_INVALID or ERROR_UNSUPPORTED counts as the operator's own failure.
typedef struct {
    bool (*see)(void *state, Moment moment, const Evaluation *at, OpCall *call);
    void *state;
} Hook;

enum { MAX_HOOKS = 4 };

// What one term or element of an ordinary operator costs, in the fast path's multiply-adds.
static const double WORK_OF_PLAIN_TERM = 50;

typedef struct {
    bool only_small;        // compute only the small values that shapes depend on
    bool past_invalid;      // an invalid node holds up only what depends on it
    bool repeated;          // more evaluations follow, so mapped weights stay in memory
    const Bindings *resume; // optional: stand-ins for values that something unsupported holds up
    const Value *held;      // optional: a hook reads it after its last use, so it is not freed
    const char *activity;   // optional: for the progress line
    Hook hooks[MAX_HOOKS];  // called in this order; any may be empty
} EvaluationOptions;

struct Evaluation {
    Scope scope;
    const Graph *graph;
    const Schedule *schedule;
    EvaluationOptions options;
    Slot *slots;    // one for each value
    size_t next;    // the node that the next step handles
    bool finished;  // the hooks have seen MOMENT_FINISHED
    size_t reached; // the first node that no step has handled; past `next` when a loop repeats
    size_t repeats; // how many steps loops have gone back in all
    double work;
    double spare_work; // the part of it that no wanted value needs
};

// An evaluation must stay in place, and be closed even if starting it failed.
bool evaluation_start(Evaluation *evaluation, Context *context, const Schedule *schedule,
                      const Bindings *given, EvaluationOptions options);

// The same, under a schedule of its own for the wanted values.
bool evaluation_start_for(Evaluation *evaluation, Context *context, const Graph *graph,
                          const Bindings *given, const Bindings *wanted, EvaluationOptions options);

// Goes on from where `parent` stands, borrowing its values: the parent must wait meanwhile.
bool evaluation_fork(Evaluation *evaluation, const Evaluation *parent, EvaluationOptions options);

void evaluation_close(Evaluation *evaluation);

// Moves a kept value's data into `scope`, unless it is only borrowed.
Tensor evaluation_take(Evaluation *evaluation, int value, Scope *scope);

// Frees the value if the node `next` is the last to read it.
void evaluation_release(Evaluation *evaluation, int value);

static inline bool is_last_use(const Evaluation *evaluation, int value) {
    const ValueRole *role = &evaluation->schedule->values[value];
    return !role->kept && role->last_use == evaluation->next &&
           evaluation->options.held != &evaluation->graph->values[value];
}

static inline bool is_later_round(const Evaluation *evaluation) {
    return evaluation->next < evaluation->reached;
}

// 1 or 0 as a condition holds or not, or UNKNOWN.
int evaluation_decision(const Evaluation *evaluation, int condition);

// Whether the node lies in a branch that is known not to run.
bool evaluation_skips(const Evaluation *evaluation, const Node *node);

// Sets up the call of any node from the values at hand, without running anything.
bool evaluation_call(const Evaluation *evaluation, Scope *scratch, size_t node, OpCall *call);

// Names the node's place in the recorded error, and gives false.
bool fail_at_node(Scope *scope, const Graph *graph, const Node *node);

// In step.c: handles the nodes before `end`, or all that are left.
bool evaluation_advance(Evaluation *evaluation, size_t end);
bool evaluation_finish(Evaluation *evaluation);

#endif
