#include "judge/obstacles.h"

#include "graph/ops/conv.h"

enum { TO_JUDGED = 1, TO_UNJUDGED = 2 };

// A message has room for so many; a model has only a few kinds.
enum { MOST_KINDS = 40 };

typedef struct {
    const Node *node;
    size_t count;
} Kind;

typedef struct {
    size_t kind_count, unlisted, convs, unjudged_convs;
    Kind kinds[MOST_KINDS];
    bool random;
} Obstacles;

static void note_operator(Obstacles *obstacles, const Node *node) {
    size_t at = 0;
    while (at < obstacles->kind_count &&
           !(text_equal(obstacles->kinds[at].node->op, node->op) &&
             text_equal(obstacles->kinds[at].node->domain, node->domain)))
        at++;
    if (at == MOST_KINDS) {
        obstacles->unlisted++;
        return;
    }
    obstacles->kind_count += at == obstacles->kind_count;
    obstacles->kinds[at] = (Kind){node, obstacles->kinds[at].count + 1};
}

// A stored tensor that stands in for a value ends the way back from what is judged.
static void trace_back(const Outputs *outputs, uint8_t *leads, Obstacles *obstacles) {
    const Graph *graph = outputs->setup->graph;
    const Schedule *schedule = &outputs->setup->schedule;
    for (size_t index = graph->node_count; index-- > 0;) {
        const Node *node = &graph->nodes[index];
        const Operator *op = schedule->nodes[index].op;
        unsigned own = 0;
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] != ABSENT)
                own |= leads[node->outputs[i]] &
                       (schedule->values[node->outputs[i]].given ? TO_UNJUDGED : ~0U);
        if (own & TO_UNJUDGED &&
            (op ? has_flag(op, OP_RANDOM) : !node->loop && !is_flat_if(node))) {
            note_operator(obstacles, node);
            obstacles->random |= op != NULL;
        }
        bool is_conv = op ? has_flag(op, OP_CONV) : is_named_conv(node);
        obstacles->convs += is_conv;
        obstacles->unjudged_convs += is_conv && !(own & TO_JUDGED);
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i] != ABSENT)
                leads[node->inputs[i]] |= has_flag(op, OP_SHAPE_ONLY) ? own & TO_UNJUDGED : own;
    }
}

static void list_operators(const Obstacles *obstacles, Text *message) {
    text_add(message, " In the way:");
    for (size_t i = obstacles->kind_count; i-- > 0;) {
        const Kind *kind = &obstacles->kinds[i];
        text_add(message, " %.100s%s%.100s", kind->node->domain, *kind->node->domain ? "." : "",
                 kind->node->op);
        if (kind->count > 1)
            text_add(message, " (%zu nodes)", kind->count);
        text_add(message, i ? "," : "");
    }
    if (obstacles->unlisted)
        text_add(message, " and %zu more nodes", obstacles->unlisted);
    text_add(message, ".");
}

bool describe_obstacles(Scope *scratch, const Outputs *outputs, const bool *judged, Text *message) {
    uint8_t *leads = scope_alloc(scratch, outputs->setup->graph->value_count, sizeof *leads);
    Obstacles obstacles = {0};
    bool blocked = false;
    if (!leads)
        return false;
    for (size_t i = 0; i < outputs->count; i++) {
        leads[outputs->items[i].value] |= judged[i] ? TO_JUDGED : TO_UNJUDGED;
        blocked |= outputs->items[i].computed.obstacle != NULL;
    }
    trace_back(outputs, leads, &obstacles);
    if (blocked && obstacles.kind_count &&
        (obstacles.kind_count > 1 || obstacles.kinds[0].count > 1))
        list_operators(&obstacles, message);
    if (obstacles.convs)
        text_add(message, " %zu of %zu conv%s went unjudged.", obstacles.unjudged_convs,
                 obstacles.convs, plural((int64_t)obstacles.convs));
    if (obstacles.unjudged_convs)
        text_add(message,
                 " To judge %s, give tensors from inside the same run: any dump of it with "
                 "--trace, or %s with --expect NAME=FILE.",
                 obstacles.unjudged_convs == 1 ? "it" : "them",
                 blocked ? "those before and after each obstacle" : "an earlier one");
    if (blocked && obstacles.random)
        text_add(message, " Random numbers that are multiplied by 0 are no obstacle.");
    return true;
}
