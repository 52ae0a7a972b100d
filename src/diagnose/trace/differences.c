#include "diagnose/trace/differences.h"

#include "diagnose/trace/attributes.h"
#include "diagnose/trace/model_trace.h"
#include "diagnose/trace/tracer.h"

// How far ahead a node's counterpart is looked for.
enum { LOOKAHEAD = 8 };

// Counts from the end, where two stretches meet; they may start in other places.
static const Node *node_at(const ModelPart *part, size_t position) {
    size_t count = part->nodes.count;
    return position < count ? &part->cutter->graph->nodes[part->nodes.items[count - 1 - position]]
                            : NULL;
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
    if (node_is(ours, "MatMulInteger")) // which has no attributes: its weights hold a Gemm's
        return true;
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

static bool compare_constant(Scope *scope, const ModelPart parts[2], Difference difference,
                             Constant ours, Constant theirs, Differences *differences) {
    ConstantDifference *constant = &difference.constant;
    if (ours.value != ABSENT)
        *constant = (ConstantDifference){ours.cutter->graph->values[ours.value].name,
                                         .ours = &ours.cutter->surveyed[ours.value]};
    constant->theirs = theirs.value == ABSENT ? NULL : &theirs.cutter->surveyed[theirs.value];
    bool a = part_has_constant(&parts[0], ours.value),
         b = part_has_constant(&parts[1], theirs.value);
    bool differs =
        (a && !constant->theirs) || (b && !constant->ours) ||
        (a && b && shape_count(&constant->ours->shape) != shape_count(&constant->theirs->shape));
    bool compares = b && (a ? !differs : difference.is_bias && ours.value == ABSENT);
    return (!compares || constants_compare(scope, &ours, &theirs, constant)) &&
           (!(differs || constant->differing) || add(scope, differences, difference));
}

// Of an operator under another name, only the operands that it is known to share are compared.
static bool compare_constants(Scope *scope, const ModelPart parts[2], Difference pair,
                              Differences *differences) {
    const Node *ours = pair.ours, *theirs = pair.theirs;
    bool ok = true, alike = text_equal(ours->op, theirs->op);
    size_t count = alike ? (size_t)max_i64((int64_t)ours->input_count, (int64_t)theirs->input_count)
                         : shared_operands(&parts[0], ours);
    for (size_t i = 0; ok && i < count; i++) {
        Constant a = alike ? constant_at(parts[0].cutter, node_input(ours, i))
                           : ordinary_operand(&parts[0], ours, i),
                 b = alike ? constant_at(parts[1].cutter, node_input(theirs, i))
                           : ordinary_operand(&parts[1], theirs, i);
        b.transposed = i == 1 && lacks_transpose(ours, theirs);
        // An integer product's bias is a node of its own, which may lie in the next stretch.
        pair.is_bias = i == BIAS && is_product(theirs) && b.value != ABSENT &&
                       (a.value != ABSENT || !is_integer_product(ours));
        differences->bias_count += pair.is_bias;
        ok = compare_constant(scope, parts, pair, a, b, differences);
    }
    return ok;
}

// Appends the nodes without a counterpart to `lone`, and the pairs to `pairs`, the last first.
static bool align(Scope *scope, const ModelPart parts[2], Differences *pairs, Differences *lone) {
    bool ok = true;
    for (size_t i = 0, j = 0; ok && (i < parts[0].nodes.count || j < parts[1].nodes.count);) {
        Difference difference = {DIFFERENCE_NODE, node_at(&parts[0], i),
                                 .theirs = node_at(&parts[1], j)};
        bool same = nodes_correspond(difference.ours, difference.theirs);
        for (size_t skip = 1; !same && difference.ours && difference.theirs && skip < LOOKAHEAD;
             skip++)
            if (nodes_correspond(difference.ours, node_at(&parts[1], j + skip)))
                difference.ours = NULL;
            else if (nodes_correspond(node_at(&parts[0], i + skip), difference.theirs))
                difference.theirs = NULL;
        i += difference.ours != NULL;
        j += difference.theirs != NULL;
        ok = add(scope, same ? pairs : lone, difference);
    }
    return ok;
}

// The node of that side with the same name and operator, or NULL.
static const Node *namesake(const Sides *sides, int side, const Node *node) {
    int index = node ? name_map_get(&sides->names[side], node->name) : ABSENT;
    const Node *found = index == ABSENT ? NULL : &sides->parts[side].cutter->graph->nodes[index];
    return found && text_equal(found->op, node->op) ? found : NULL;
}

static bool is_elsewhere(const Sides *sides, const Node *ours, const Node *theirs) {
    const Node *of_ours = namesake(sides, 1, ours), *of_theirs = namesake(sides, 0, theirs);
    return (!ours || (of_ours && of_ours != theirs)) &&
           (!theirs || (of_theirs && of_theirs != ours));
}

// What stands in place of a node that is only elsewhere is new, and the reverse.
static Difference weigh_lone(const Sides *sides, Difference lone) {
    lone.elsewhere = is_elsewhere(sides, lone.ours, lone.theirs);
    if (!lone.elsewhere && lone.ours && is_elsewhere(sides, lone.ours, NULL))
        lone.ours = NULL;
    if (!lone.elsewhere && lone.theirs && is_elsewhere(sides, NULL, lone.theirs))
        lone.theirs = NULL;
    return lone;
}

// One shape can be written in many ways.
static bool reshape_alike(const ModelPart parts[2], const Difference *pair) {
    return node_is(pair->ours, "Reshape") &&
           shape_equal(&parts[0].cutter->surveyed[pair->ours->outputs[0]].shape,
                       &parts[1].cutter->surveyed[pair->theirs->outputs[0]].shape);
}

// A node that is gone may have been folded or fused into another, whose constants then differ.
static bool compare_parts(Scope *scope, const Sides *sides, Differences *differences) {
    static const char *const FOLDED[] = {
        "BatchNormalization", "Mul", "Add", "Sub", "Div", "Pad", NULL};
    const ModelPart *parts = sides->parts;
    Differences pairs = {0}, lone = {0};
    bool ok = align(scope, parts, &pairs, &lone), folded = false;
    for (size_t i = 0; i < lone.count; i++) {
        lone.items[i] = weigh_lone(sides, lone.items[i]);
        lone.items[i].foldable =
            node_is_any(lone.items[i].theirs ? lone.items[i].theirs : lone.items[i].ours, FOLDED);
        folded |= lone.items[i].foldable && !lone.items[i].elsewhere;
    }
    for (size_t i = pairs.count; ok && i-- > 0;) {
        Difference pair = pairs.items[i];
        pair.kind = DIFFERENCE_CONSTANT;
        if (reshape_alike(parts, &pair) ||
            (lone.count && is_elsewhere(sides, pair.ours, pair.theirs)))
            continue;
        ok = compare_attributes(scope, pair.ours, pair.theirs, differences) &&
             (folded || compare_constants(scope, parts, pair, differences));
    }
    for (size_t i = lone.count; ok && i-- > 0;)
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
    for (int side = 0; side < 2; side++) {
        const Graph *graph = side ? other : tracer->graph;
        for (size_t i = 0; i < graph->node_count; i++)
            if (!name_map_put(scope, &sides->names[side], graph->nodes[i].name, (int)i))
                return false;
    }
    return matched && cutter_prepare(scope, &sides->cutter) &&
           schedule_make(scope, other, &(Bindings){0}, &(Bindings){0}, false, &sides->schedule);
}

bool sides_compare(Scope *scope, Sides *sides, const Indices *nodes, int item,
                   Differences *differences) {
    Excerpt excerpt;
    const Trace *trace = sides->tracer->test_case->trace;
    if (!excerpt_cut(scope, &sides->cutter, &(Indices){1, &trace->items[item].value}, &excerpt))
        return false;
    drop_idle_nodes(trace->model, model_trace_usage(trace), &excerpt.nodes);
    return part_list_nodes(scope, nodes, false, &sides->parts[0]) &&
           part_list_nodes(scope, &excerpt.nodes, sides->parts[0].bias != ABSENT,
                           &sides->parts[1]) &&
           compare_parts(scope, sides, differences);
}

static void keep_proved(const Tracer *tracer, Differences *differences) {
    size_t kept = 0;
    for (size_t i = 0; i < differences->count; i++) {
        Difference difference = differences->items[i];
        difference.foldable |= tracer->quantization_rounds && is_absorbed(&difference);
        if (!difference.elsewhere)
            differences->items[kept++] = difference;
    }
    differences->count = kept;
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
            tracer->entries[i].sketch.constant && tracer->entries[i].sketch.count > 1;
    for (size_t i = 0; ok && i < located->parting_count; i++) {
        const Parting *parting = &located->partings[i];
        int item = item_at(located, parting);
        ok = parting->unseen
                 ? add(scope, &differences[i], *parting->unseen)
                 : item == ABSENT || parting->layer.loss.kind ||
                       sides_compare(scope, &sides, &parting->nodes, item, &differences[i]);
        keep_proved(tracer, &differences[i]);
    }
    return ok ? differences : NULL;
}
