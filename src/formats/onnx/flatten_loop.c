// A Loop or Scan as two nodes around its body; graph.h has the layout.
#include "formats/onnx/flattener.h"

#include <stdlib.h>
#include <string.h>

// Before opset 9, Scan has a batch axis and lengths.
bool is_runnable_loop(const Node *node) {
    return node_is(node, "Loop") || (node_is(node, "Scan") && node->opset >= 9);
}

// An old file lists the body's initializers among its inputs, after the others.
static bool count_values(Scope *scope, const Node *node, const Body *body, Loop *loop) {
    const Attribute *scanned = node_attribute(node, "num_scan_inputs");
    *loop = (Loop){node_is(node, "Scan"), node->input_count,
                   .result_count = body ? body->outputs.count : 0};
    size_t first = loop_first_carried(loop);
    int64_t others = !loop->scans                                ? (int64_t)first
                     : scanned && scanned->type == ATTRIBUTE_INT ? scanned->ints[0]
                                                                 : 0;
    loop->formal_count = (size_t)max_i64((int64_t)node->input_count, (int64_t)first);
    loop->carried = loop->formal_count - (size_t)others;
    bool fits = body && others >= 1 && (size_t)others <= loop->formal_count &&
                body->inputs.count >= loop->formal_count &&
                loop->result_count >= !loop->scans + (size_t)max_i64((int64_t)loop->carried,
                                                                     (int64_t)node->output_count);
    for (size_t i = first; i < node->input_count; i++)
        fits &= node->inputs[i] != ABSENT;
    return fits || fail(scope, ERROR_INPUT,
                        "its body must be a graph whose inputs and outputs go with its own");
}

static int compare_values(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

typedef struct {
    size_t count;
    int *items;
} Values;

static bool add_values(Scope *scope, Values *list, const int *values, size_t count, int below) {
    for (size_t i = 0; i < count; i++) {
        if (values[i] == ABSENT || values[i] >= below)
            continue;
        if (!PUSH(scope, list->items, list->count, values[i]))
            return false;
    }
    return true;
}

// Values are numbered as they are defined, so those from outside come before the body's own.
static bool list_captured(Scope *scratch, const Graph *graph, size_t start, int begun,
                          const int *results, size_t result_count, Values *captured) {
    for (size_t i = start + 1; i < graph->node_count; i++)
        if (!add_values(scratch, captured, graph->nodes[i].inputs, graph->nodes[i].input_count,
                        begun))
            return false;
    if (!add_values(scratch, captured, results, result_count, begun))
        return false;
    if (captured->count)
        qsort(captured->items, captured->count, sizeof(int), compare_values);
    size_t distinct = 0;
    for (size_t i = 0; i < captured->count; i++)
        if (!distinct || captured->items[i] != captured->items[distinct - 1])
            captured->items[distinct++] = captured->items[i];
    captured->count = distinct;
    return true;
}

// Whether `result` is `formal` with tensors added at its end, and nothing else reads either.
// `uses` starts at the value `begun`.
static bool only_appends(const Graph *graph, const size_t *uses, int begun, int formal,
                         int result) {
    for (int value = result; value > begun && uses[value - begun] == 1;) {
        int producer = graph_made_by(graph, value, "SequenceInsert");
        if (producer == ABSENT || node_input(&graph->nodes[producer], 2) != ABSENT)
            return value == formal && value != result;
        value = node_input(&graph->nodes[producer], 0);
    }
    return false;
}

static bool find_appends(Flattener *flat, Scope *scratch, size_t start, const int *made,
                         const int *results, Loop *loop) {
    const Graph *graph = flat->graph;
    size_t *uses = scope_alloc(scratch, graph->value_count - (size_t)made[0], sizeof *uses);
    bool *appends = arena_alloc(flat->arena, loop->carried, sizeof *appends);
    if (!uses || !appends)
        return false;
    for (size_t index = start + 1; index <= graph->node_count; index++) {
        bool ended = index == graph->node_count;
        const int *read = ended ? results : graph->nodes[index].inputs;
        for (size_t i = ended ? loop->result_count : graph->nodes[index].input_count; i-- > 0;)
            if (read[i] >= made[0])
                uses[read[i] - made[0]]++;
    }
    for (size_t i = 0; i < loop->carried; i++)
        appends[i] = only_appends(graph, uses, made[0], made[1 + loop_first_carried(loop) + i],
                                  results[!loop->scans + i]);
    loop->appends = appends;
    return true;
}

static bool link_ends(Flattener *flat, Scope *scratch, size_t start, const int *made,
                      const int *results, Node end) {
    Graph *graph = flat->graph;
    const Loop *loop = end.loop;
    size_t outputs = 1 + loop->formal_count, before = outputs + loop->result_count;
    Values captured = {0};
    if (!list_captured(scratch, graph, start, made[0], results, loop->result_count, &captured))
        return false;
    size_t read = loop->argument_count + captured.count;
    int *all = arena_alloc(flat->arena, before + read, sizeof *all);
    if (!all)
        return false;
    memcpy(all, made, outputs * sizeof *all);
    memcpy(all + outputs, results, loop->result_count * sizeof *all);
    for (size_t i = 0; i < read; i++)
        all[before + i] =
            i < loop->argument_count ? end.inputs[i] : captured.items[i - loop->argument_count];
    for (size_t i = 0; i < outputs; i++) {
        if (graph->values[made[i]].initializer)
            return fail(flat->scope, ERROR_INPUT, "an input of its body is an initializer too");
        graph->values[made[i]].producer = (int)start;
    }
    for (size_t i = start + 1; i < graph->node_count; i++)
        graph->nodes[i].repeats = true;
    Node *first = &graph->nodes[start];
    first->inputs = all + before;
    first->input_count = read;
    first->outputs = all;
    first->output_count = outputs;
    end.inputs = all;
    end.input_count = before + read;
    return graph_add_node(flat->scope, graph, &end);
}

bool loop_open(Flattener *flat, Scope *scratch, const Node *node, const Body *body,
               OpenLoop *open) {
    Graph *graph = flat->graph;
    *open =
        (OpenLoop){*node, arena_alloc(flat->arena, 1, sizeof(Loop)), .start = graph->node_count};
    open->end.loop = open->loop;
    if (!open->loop || !count_values(flat->scope, node, body, open->loop))
        return false;
    open->made = scope_alloc(scratch, 1 + body->inputs.count, sizeof(int));
    open->results = scope_alloc(scratch, body->outputs.count, sizeof(int));
    if (!open->made || !open->results ||
        (open->made[0] = graph_add_value(flat->scope, graph, node->name)) == ABSENT)
        return false;
    graph->values[open->made[0]].inlined = true;
    Node first = open->end;
    first.domain = OWN_DOMAIN;
    first.origin = ABSENT;
    first.output_count = 0;
    return graph_add_node(flat->scope, graph, &first);
}

bool loop_close(Flattener *flat, Scope *scratch, const OpenLoop *open) {
    return find_appends(flat, scratch, open->start, open->made, open->results, open->loop) &&
           link_ends(flat, scratch, open->start, open->made, open->results, open->end);
}
