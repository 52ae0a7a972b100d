// A depth-first topological sort, with a stack of its own since chains can be long.
#include "formats/onnx/model.h"

#include <string.h>

typedef enum { WAITING, ON_STACK, PLACED } Mark;

typedef struct {
    int node;
    size_t next_input;
    int next_branch; // a node also needs the conditions of the branches around it
} Visit;

typedef struct {
    const Graph *graph;
    Mark *marks;
    Visit *stack;
    size_t placed_count;
    Node *placed;
} Sorter;

// The producer of the next value that the node needs, or ABSENT after the last.
static int next_producer(const Graph *graph, Visit *visit) {
    const Node *node = &graph->nodes[visit->node];
    while (visit->next_input < node->input_count || visit->next_branch != ABSENT) {
        int value = ABSENT;
        if (visit->next_input < node->input_count) {
            value = node->inputs[visit->next_input++];
        } else {
            value = graph->branches[visit->next_branch].condition;
            visit->next_branch = graph->branches[visit->next_branch].parent;
        }
        if (value != ABSENT && graph->values[value].producer != ABSENT)
            return graph->values[value].producer;
    }
    return ABSENT;
}

static Visit visit_of(const Graph *graph, int node) {
    return (Visit){.node = node, .next_branch = graph->nodes[node].branch};
}

static bool already_sorted(const Graph *graph) {
    for (int node = 0; node < (int)graph->node_count; node++) {
        Visit visit = visit_of(graph, node);
        for (int needed; (needed = next_producer(graph, &visit)) != ABSENT;)
            if (needed >= node)
                return false;
    }
    return true;
}

static bool place(Scope *scope, Sorter *sorter, int first) {
    const Graph *graph = sorter->graph;
    size_t depth = 0;
    sorter->stack[depth++] = visit_of(graph, first);
    sorter->marks[first] = ON_STACK;
    while (depth) {
        Visit *visit = &sorter->stack[depth - 1];
        int needed = next_producer(graph, visit);
        if (needed == ABSENT) {
            sorter->marks[visit->node] = PLACED;
            sorter->placed[sorter->placed_count++] = graph->nodes[visit->node];
            depth--;
        } else if (sorter->marks[needed] == ON_STACK) {
            return fail(scope, ERROR_INPUT, "%s: the node depends on its own output, in a cycle",
                        graph->nodes[needed].name);
        } else if (sorter->marks[needed] == WAITING) {
            sorter->marks[needed] = ON_STACK;
            sorter->stack[depth++] = visit_of(graph, needed);
        }
    }
    return true;
}

static bool sort_in(Scope *scratch, Graph *graph) {
    size_t count = graph->node_count;
    Sorter sorter = {.graph = graph,
                     .marks = scope_alloc(scratch, count, sizeof(Mark)),
                     .stack = scope_alloc_raw(scratch, count, sizeof(Visit)),
                     .placed = scope_alloc_raw(scratch, count, sizeof(Node))};
    if (!sorter.marks || !sorter.stack || !sorter.placed)
        return false;
    for (int node = 0; node < (int)count; node++)
        if (sorter.marks[node] == WAITING && !place(scratch, &sorter, node))
            return false;
    memcpy(graph->nodes, sorter.placed, count * sizeof(Node));
    for (size_t node = 0; node < count; node++)
        for (size_t i = 0; i < graph->nodes[node].output_count; i++)
            if (graph->nodes[node].outputs[i] != ABSENT)
                graph->values[graph->nodes[node].outputs[i]].producer = (int)node;
    return true;
}

bool sort_nodes(Scope *scope, Graph *graph) {
    Scope scratch = scope_open(scope->context);
    bool ok = already_sorted(graph) || sort_in(&scratch, graph);
    scope_close(&scratch);
    return ok;
}
