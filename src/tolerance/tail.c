#include "tolerance/tail.h"

#include "tolerance/products.h"

#include <limits.h>

// The last product usually suffices; else a head of two or three does.
static const int DEPTHS[TAIL_COUNT] = {1, 3};

// A conv that may use Winograd's algorithm has several times the noise, and the cost, of another.
// A tail cannot start inside a loop, whose values change from round to round.
static int thickness_of(const Schedule *schedule, const Survey *survey, size_t index) {
    const ConvSite *site = survey ? survey_site(survey, (int)index) : NULL;
    if (!has_flag(schedule->nodes[index].op, OP_MULTIPLIES) ||
        schedule->graph->nodes[index].repeats)
        return 0;
    return site && admits_winograd(&site->problem.plan) ? 2 : 1;
}

static int node_depth(const Node *node, const int *of_value) {
    int depth = INT_MAX;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] != ABSENT)
            depth = (int)min_i64(depth, of_value[node->outputs[i]]);
    return depth;
}

// A value's depth is that of its shallowest reader, and the thickness of that.
static void find_depths(const Schedule *schedule, const Survey *survey, int *of_value,
                        int *of_reader) {
    for (size_t index = schedule->graph->node_count; index-- > 0;) {
        const Node *node = &schedule->graph->nodes[index];
        const NodeRole *role = &schedule->nodes[index];
        int depth = node_depth(node, of_value);
        if (!role->wanted || depth == INT_MAX || has_flag(role->op, OP_SHAPE_ONLY))
            continue;
        int thickness = thickness_of(schedule, survey, index);
        for (size_t i = 0; i < node->input_count; i++) {
            int value = node->inputs[i];
            if (value == ABSENT)
                continue;
            of_reader[value] = (int)min_i64(of_reader[value], depth);
            of_value[value] = (int)min_i64(of_value[value], depth + thickness);
        }
    }
}

static bool list_entries(Scope *scope, const Schedule *schedule, const Survey *survey,
                         const Bindings *wanted, Tails *tails) {
    const Graph *graph = schedule->graph;
    int *of_value = scope_alloc_raw(scope, 2 * graph->value_count, sizeof(int));
    if (!of_value)
        return false;
    int *of_reader = of_value + graph->value_count;
    for (size_t i = 0; i < 2 * graph->value_count; i++)
        of_value[i] = INT_MAX;
    for (size_t i = 0; i < wanted->count; i++)
        of_value[wanted->items[i].value] = 0;
    find_depths(schedule, survey, of_value, of_reader);
    *tails = (Tails){0};
    for (size_t value = 0; value < graph->value_count; value++) {
        const ValueRole *role = &schedule->values[value];
        int producer = graph->values[value].producer;
        if (producer == ABSENT || !role->from_data || role->given)
            continue;
        int depth = node_depth(&graph->nodes[producer], of_value);
        for (size_t tail = 0; tail < TAIL_COUNT; tail++) {
            if (of_reader[value] >= DEPTHS[tail] || depth < DEPTHS[tail])
                continue;
            if (!bindings_add(scope, &tails->entries[tail], (int)value, &(Tensor){0}))
                return false;
        }
    }
    scope_free(of_value);
    return true;
}

// Each series of samples widens the tolerance a little. So thick convs may shorten the last tail,
// but must not make one where it would have been the whole graph.
bool tails_find(Scope *scope, Schedule *schedule, const Survey *survey, const Bindings *wanted,
                Tails *tails) {
    if (!list_entries(scope, schedule, NULL, wanted, tails) ||
        (tails->entries[TAIL_COUNT - 1].count &&
         !list_entries(scope, schedule, survey, wanted, tails)))
        return false;
    for (const Bindings *entries = tails->entries; entries < tails->entries + TAIL_COUNT; entries++)
        for (size_t i = 0; i < entries->count; i++)
            schedule->values[entries->items[i].value].kept = true;
    return true;
}
