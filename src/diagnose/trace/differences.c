#include "diagnose/trace/differences.h"

#include "diagnose/trace/attributes.h"
#include "diagnose/trace/tracer.h"

// How far ahead a node's counterpart is looked for.
enum { LOOKAHEAD = 8 };

static bool is_one_of(const Node *node, const char *const *ops) {
    while (*ops && !text_equal(node->op, *ops))
        ops++;
    return *ops != NULL;
}

// The constant by which a dynamic quantizer's scale is multiplied there, or ABSENT.
static int weight_scale(const ModelPart *part, const Node *node) {
    const Graph *graph = part->cutter->graph;
    int first = node_input(node, 0), second = node_input(node, 1);
    return node_is(node, "Mul") && first != ABSENT && second != ABSENT &&
                   graph_made_by(graph, first, "DynamicQuantizeLinear") != ABSENT &&
                   !part->schedule->values[second].from_data
               ? second
               : ABSENT;
}

// Whether the node helps to turn an integer product back into floats: it joins the scales, applies
// them, or adds the bias.
static bool rescales(const ModelPart *part, const Node *node) {
    const Graph *graph = part->cutter->graph;
    int first = node_input(node, 0), second = node_input(node, 1);
    if (first == ABSENT || second == ABSENT)
        return false;
    bool adds = node_is(node, "Add") && !part->schedule->values[second].from_data;
    int before = graph_made_by(graph, adds ? first : second, "Mul");
    if (adds)
        return before != ABSENT && rescales(part, &graph->nodes[before]);
    return weight_scale(part, node) != ABSENT ||
           (node_is(node, "Mul") && before != ABSENT &&
            weight_scale(part, &graph->nodes[before]) != ABSENT);
}

// Leaves out the nodes that conversions add and remove freely.
static bool list_nodes(Scope *scope, const Indices *all, ModelPart *part) {
    static const char *const PLUMBING[] = {"Cast",
                                           "CastLike",
                                           "Identity",
                                           "Dropout",
                                           "QuantizeLinear",
                                           "DequantizeLinear",
                                           "DynamicQuantizeLinear",
                                           NULL};
    size_t scales = 0;
    part->nodes = (Indices){0};
    part->scale = ABSENT;
    for (size_t i = 0; i < all->count; i++) {
        const Node *node = &part->cutter->graph->nodes[all->items[i]];
        if (weight_scale(part, node) != ABSENT)
            part->scale = scales++ ? ABSENT : weight_scale(part, node);
        if (node->outputs[0] != ABSENT && part->schedule->values[node->outputs[0]].from_data &&
            !is_one_of(node, PLUMBING) && !rescales(part, node) &&
            !(part->constant && part->constant[node->outputs[0]]) &&
            !indices_add(scope, &part->nodes, all->items[i]))
            return false;
    }
    return true;
}

static const Node *node_at(const ModelPart *part, size_t position) {
    return position < part->nodes.count ? &part->cutter->graph->nodes[part->nodes.items[position]]
                                        : NULL;
}

// QLinearConv, ConvInteger and FusedConv are a Conv too.
static bool correspond(const Node *ours, const Node *theirs) {
    return ours && theirs &&
           (text_equal(ours->op, theirs->op) ||
            (node_is(ours, "ConvInteger") && node_is(theirs, "Conv")) ||
            (node_is(ours, "MatMulInteger") && node_is(theirs, "MatMul")) ||
            ((*ours->domain || has_flag(operator_find(ours), OP_QUANTIZES)) &&
             text_ends_with(ours->op, theirs->op)));
}

static bool add(Scope *scope, Differences *differences, Difference difference) {
    Difference *added = APPEND(scope, differences->items, differences->count);
    if (added)
        *added = difference;
    return added != NULL;
}

static bool compare_attributes(Scope *scope, const Node *ours, const Node *theirs,
                               Differences *differences) {
    bool alike = text_equal(ours->op, theirs->op), ok = true;
    for (size_t i = 0; ok && i < ours->attribute_count + theirs->attribute_count; i++) {
        bool is_ours = i < ours->attribute_count;
        const char *name =
            (is_ours ? ours->attributes[i] : theirs->attributes[i - ours->attribute_count]).name;
        const Attribute *a = node_attribute(ours, name), *b = node_attribute(theirs, name);
        if ((is_ours || !a) && (alike || b) && !attributes_equal(theirs->op, a, b))
            ok = add(scope, differences,
                     (Difference){DIFFERENCE_ATTRIBUTE, ours, theirs, a, .their_attribute = b});
    }
    return ok;
}

static bool is_constant(const ModelPart *part, int value) {
    return value != ABSENT && !part->schedule->values[value].from_data;
}

static bool compare_constant(Scope *scope, const ModelPart parts[2], Difference difference,
                             Constant ours, Constant theirs, Differences *differences) {
    ConstantDifference *constant = &difference.constant;
    if (ours.value != ABSENT)
        *constant = (ConstantDifference){ours.cutter->graph->values[ours.value].name,
                                         .ours = &ours.cutter->surveyed[ours.value]};
    constant->theirs = theirs.value == ABSENT ? NULL : &theirs.cutter->surveyed[theirs.value];
    bool a = is_constant(&parts[0], ours.value), b = is_constant(&parts[1], theirs.value);
    bool differs =
        (a && !constant->theirs) || (b && !constant->ours) ||
        (a && b && shape_count(&constant->ours->shape) != shape_count(&constant->theirs->shape));
    return (differs || !a || !b || constants_compare(scope, &ours, &theirs, constant)) &&
           (!(differs || constant->differing) || add(scope, differences, difference));
}

// Of a conv under another name, only the weights are compared, and only where their scale is known.
static bool compare_constants(Scope *scope, const ModelPart parts[2], Difference pair,
                              Differences *differences) {
    const Node *ours = pair.ours, *theirs = pair.theirs;
    bool ok = true, alike = text_equal(ours->op, theirs->op);
    for (size_t i = 0; ok && alike && (i < ours->input_count || i < theirs->input_count); i++)
        ok = compare_constant(scope, parts, pair, constant_at(parts[0].cutter, node_input(ours, i)),
                              constant_at(parts[1].cutter, node_input(theirs, i)), differences);
    if (alike || !node_is(theirs, "Conv"))
        return ok;
    Constant weights = constant_at(parts[0].cutter, node_input(ours, 1));
    if (node_is(ours, "QLinearConv"))
        weights = (Constant){parts[0].cutter, node_input(ours, 3), node_input(ours, 4),
                             .zero = node_input(ours, 5)};
    else if (node_is(ours, "ConvInteger") && parts[0].scale != ABSENT)
        weights = (Constant){parts[0].cutter, node_input(ours, 1), parts[0].scale,
                             .zero = node_input(ours, 3)};
    else if (!text_equal(ours->op, "FusedConv"))
        return true;
    return compare_constant(scope, parts, pair, weights,
                            constant_at(parts[1].cutter, node_input(theirs, 1)), differences);
}

// Appends the nodes without a counterpart to `lone`, and the pairs to `pairs`.
static bool align(Scope *scope, const ModelPart parts[2], Differences *pairs, Differences *lone) {
    bool ok = true;
    for (size_t i = 0, j = 0; ok && (i < parts[0].nodes.count || j < parts[1].nodes.count);) {
        Difference difference = {DIFFERENCE_NODE, node_at(&parts[0], i),
                                 .theirs = node_at(&parts[1], j)};
        bool same = correspond(difference.ours, difference.theirs);
        for (size_t skip = 1; !same && difference.ours && difference.theirs && skip < LOOKAHEAD;
             skip++)
            if (correspond(difference.ours, node_at(&parts[1], j + skip)))
                difference.ours = NULL;
            else if (correspond(node_at(&parts[0], i + skip), difference.theirs))
                difference.theirs = NULL;
        i += difference.ours != NULL;
        j += difference.theirs != NULL;
        ok = add(scope, same ? pairs : lone, difference);
    }
    return ok;
}

// A node that is gone may have been folded or fused into another, whose constants then differ.
static bool compare_parts(Scope *scope, const ModelPart parts[2], Differences *differences) {
    static const char *const FOLDED[] = {
        "BatchNormalization", "Mul", "Add", "Sub", "Div", "Pad", NULL};
    Differences pairs = {0}, lone = {0};
    bool ok = align(scope, parts, &pairs, &lone), folded = false;
    for (size_t i = 0; i < lone.count; i++) {
        lone.items[i].foldable =
            is_one_of(lone.items[i].theirs ? lone.items[i].theirs : lone.items[i].ours, FOLDED);
        folded |= lone.items[i].foldable;
    }
    for (size_t i = 0; ok && i < pairs.count; i++) {
        Difference pair = pairs.items[i];
        pair.kind = DIFFERENCE_CONSTANT;
        ok = compare_attributes(scope, pair.ours, pair.theirs, differences) &&
             (folded || compare_constants(scope, parts, pair, differences));
    }
    for (size_t i = 0; ok && i < lone.count; i++)
        ok = add(scope, differences, lone.items[i]);
    return ok;
}

static bool is_marked(const void *marks, int value) {
    return ((const bool *)marks)[value];
}

static int item_at(const Located *located, const Parting *parting) {
    for (size_t i = 0; parting->layer.item == ABSENT && i < located->layer_count; i++)
        if (located->layers[i].value == parting->layer.value)
            return located->layers[i].item;
    return parting->layer.item;
}

bool sides_prepare(Scope *scope, const Located *located, Sides *sides) {
    const Tracer *tracer = located->tracer;
    const Trace *trace = tracer->test_case->trace;
    const Graph *other = trace->model;
    bool *matched = scope_alloc(scope, other->value_count, sizeof *matched);
    *sides = (Sides){tracer,
                     {other, trace->surveyed, is_marked, .state = matched},
                     .parts = {{&tracer->cutter, .schedule = &tracer->schedule},
                               {&sides->cutter, .schedule = &sides->schedule}}};
    for (size_t i = 0; matched && i < located->layer_count; i++)
        matched[trace->items[located->layers[i].item].value] |=
            tracer->entries[located->layers[i].item].original == ABSENT;
    return matched && cutter_prepare(scope, &sides->cutter) &&
           schedule_make(scope, other, &(Bindings){0}, &(Bindings){0}, false, &sides->schedule);
}

bool sides_compare(Scope *scope, Sides *sides, const Indices *nodes, int item,
                   Differences *differences) {
    Excerpt excerpt;
    return excerpt_cut(scope, &sides->cutter,
                       &(Indices){1, &sides->tracer->test_case->trace->items[item].value},
                       &excerpt) &&
           list_nodes(scope, nodes, &sides->parts[0]) &&
           list_nodes(scope, &excerpt.nodes, &sides->parts[1]) &&
           compare_parts(scope, sides->parts, differences);
}

Differences *differences_find(Scope *scope, const Located *located) {
    const Tracer *tracer = located->tracer;
    const Trace *trace = tracer->test_case->trace;
    Differences *differences = scope_alloc(scope, located->parting_count, sizeof *differences);
    bool *constant = scope_alloc(scope, trace->model->value_count, sizeof *constant);
    Sides sides;
    bool ok = differences && constant && sides_prepare(scope, located, &sides);
    sides.parts[1].constant = constant;
    for (size_t i = 0; ok && i < trace->count; i++)
        constant[trace->items[i].value] =
            tracer->entries[i].constant && tracer->entries[i].sketch.count > 1;
    for (size_t i = 0; ok && i < located->parting_count; i++) {
        const Parting *parting = &located->partings[i];
        int item = item_at(located, parting);
        ok = parting->unseen
                 ? add(scope, &differences[i], *parting->unseen)
                 : item == ABSENT || parting->layer.loss.kind ||
                       sides_compare(scope, &sides, &parting->nodes, item, &differences[i]);
    }
    return ok ? differences : NULL;
}
