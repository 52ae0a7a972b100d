#include "diagnose/trace/differences.h"

#include "diagnose/trace/tracer.h"
#include "graph/evaluate.h"

#include <math.h>

// Folding rounds a constant a few times.
static const double CONSTANT_ROUNDINGS = 4;

// How far ahead a node's counterpart is looked for.
enum { LOOKAHEAD = 8 };

// One model's part.
typedef struct {
    const Cutter *cutter;
    const Schedule *schedule;
    const bool *constant; // optional: for each value, whether it came out so
    Indices nodes;
} Part;

static bool is_one_of(const Node *node, const char *const *ops) {
    while (*ops && !text_equal(node->op, *ops))
        ops++;
    return *ops != NULL;
}

// Leaves out the nodes that conversions add and remove freely.
static bool list_nodes(Scope *scope, const Indices *all, Part *part) {
    static const char *const PLUMBING[] = {
        "Cast", "CastLike", "Identity", "Dropout", "QuantizeLinear", "DequantizeLinear", NULL};
    part->nodes = (Indices){0};
    for (size_t i = 0; i < all->count; i++) {
        const Node *node = &part->cutter->graph->nodes[all->items[i]];
        if (node->outputs[0] != ABSENT && part->schedule->values[node->outputs[0]].from_data &&
            !is_one_of(node, PLUMBING) && !(part->constant && part->constant[node->outputs[0]]) &&
            !indices_add(scope, &part->nodes, all->items[i]))
            return false;
    }
    return true;
}

static const Node *node_at(const Part *part, size_t position) {
    return position < part->nodes.count ? &part->cutter->graph->nodes[part->nodes.items[position]]
                                        : NULL;
}

// QLinearConv and FusedConv are a Conv too.
static bool correspond(const Node *ours, const Node *theirs) {
    return ours && theirs &&
           (text_equal(ours->op, theirs->op) ||
            ((*ours->domain || has_flag(operator_find(ours), OP_QUANTIZES)) &&
             text_ends_with(ours->op, theirs->op)));
}

static bool add(Scope *scope, Differences *differences, Difference difference) {
    Difference *added = APPEND(scope, differences->items, differences->count);
    if (added)
        *added = difference;
    return added != NULL;
}

// Whether leaving the attribute out surely says the same. Where that is not known, it may not.
static bool is_default(const Attribute *attribute) {
    const char *name = attribute->name;
    int64_t usual =
        text_equal(name, "strides") || text_equal(name, "dilations") || text_equal(name, "group");
    if (attribute->type == ATTRIBUTE_STRING)
        return text_equal(attribute->strings[0], "NOTSET");
    bool same = attribute->type == ATTRIBUTE_INT || attribute->type == ATTRIBUTE_INTS;
    for (size_t i = 0; same && i < attribute->count; i++)
        same = attribute->ints[i] == usual;
    return same || text_equal(name, "kernel_shape");
}

static bool attributes_equal(const Attribute *a, const Attribute *b) {
    if (!a || !b)
        return is_default(a ? a : b);
    bool same = a->type == b->type && a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = a->ints      ? a->ints[i] == b->ints[i]
               : a->floats  ? a->floats[i] == b->floats[i]
               : a->strings ? text_equal(a->strings[i], b->strings[i])
                            : true;
    return same;
}

static bool compare_attributes(Scope *scope, const Node *ours, const Node *theirs,
                               Differences *differences) {
    bool alike = text_equal(ours->op, theirs->op), ok = true;
    for (size_t i = 0; ok && i < ours->attribute_count + theirs->attribute_count; i++) {
        bool is_ours = i < ours->attribute_count;
        const char *name =
            (is_ours ? ours->attributes[i] : theirs->attributes[i - ours->attribute_count]).name;
        const Attribute *a = node_attribute(ours, name), *b = node_attribute(theirs, name);
        if ((is_ours || !a) && (alike || b) && !attributes_equal(a, b))
            ok = add(scope, differences,
                     (Difference){DIFFERENCE_ATTRIBUTE, ours, theirs, a, .their_attribute = b});
    }
    return ok;
}

// Leaves the tensor without data if the value is no constant, or is rounded to levels.
static bool read_constant(Scope *scope, const Part *part, int value, Tensor *tensor) {
    const Graph *graph = part->cutter->graph;
    Excerpt excerpt;
    *tensor = (Tensor){0};
    if (value == ABSENT || part->schedule->values[value].from_data ||
        graph_made_by(graph, value, "DequantizeLinear") != ABSENT)
        return true;
    if (!excerpt_cut(scope, part->cutter, &(Indices){1, &value}, &excerpt) ||
        !graph_evaluate_some(scope, &excerpt.graph, &(Bindings){0}, (EvaluationOptions){0},
                             &excerpt.ends))
        return false;
    *tensor = excerpt.ends.items->tensor;
    return true;
}

static void compare_values(const Tensor *ours, const Tensor *theirs,
                           ConstantDifference *difference) {
    DType narrower =
        dtype_roundoff(ours->type) > dtype_roundoff(theirs->type) ? ours->type : theirs->type;
    double worst = -1;
    for (size_t i = 0, count = tensor_count(ours); i < count; i++) {
        double a = tensor_at(ours, i), b = tensor_at(theirs, i), error = distance(a, b);
        if (error <= CONSTANT_ROUNDINGS *
                         (dtype_roundoff(narrower) * fabs(a) + dtype_tiniest(narrower)) &&
            isfinite(error))
            continue;
        bool clamped =
            fabs(b) > fabs(a) && (!difference->differing || fabs(a) == difference->clamp);
        difference->clamp = clamped ? fabs(a) : 0;
        difference->differing++;
        if (error > worst) {
            worst = error;
            difference->our_worst = a;
            difference->their_worst = b;
        }
    }
}

static bool compare_constant(Scope *scope, const Part parts[2], Difference difference,
                             size_t position, Differences *differences) {
    int ours = node_input(difference.ours, position),
        theirs = node_input(difference.theirs, position);
    Scope scratch = scope_open(scope->context);
    Tensor a, b;
    ConstantDifference *constant = &difference.constant;
    *constant = (ConstantDifference){
        ours == ABSENT ? NULL : parts[0].cutter->graph->values[ours].name,
        ours == ABSENT ? NULL : &parts[0].cutter->surveyed[ours],
        .theirs = theirs == ABSENT ? NULL : &parts[1].cutter->surveyed[theirs]};
    bool ok = read_constant(&scratch, &parts[0], ours, &a) &&
              read_constant(&scratch, &parts[1], theirs, &b);
    bool differs = ok && ((a.data && theirs == ABSENT) || (b.data && ours == ABSENT));
    if (ok && a.data && b.data) {
        differs = tensor_count(&a) != tensor_count(&b);
        if (!differs)
            compare_values(&a, &b, constant);
    }
    scope_close(&scratch);
    return ok && (!(differs || constant->differing) || add(scope, differences, difference));
}

// Appends the nodes without a counterpart to `lone`, and the pairs to `pairs`.
static bool align(Scope *scope, const Part parts[2], Differences *pairs, Differences *lone) {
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
static bool compare_parts(Scope *scope, const Part parts[2], Differences *differences) {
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
        size_t inputs =
            (size_t)max_i64((int64_t)pair.ours->input_count, (int64_t)pair.theirs->input_count);
        pair.kind = DIFFERENCE_CONSTANT;
        ok = compare_attributes(scope, pair.ours, pair.theirs, differences);
        for (size_t j = 0;
             ok && !folded && text_equal(pair.ours->op, pair.theirs->op) && j < inputs; j++)
            ok = compare_constant(scope, parts, pair, j, differences);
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

Differences *differences_find(Scope *scope, const Located *located) {
    const Tracer *tracer = located->tracer;
    const Trace *trace = tracer->test_case->trace;
    const Graph *other = trace->model;
    Differences *differences = scope_alloc(scope, located->parting_count, sizeof *differences);
    bool *matched = scope_alloc(scope, other->value_count, sizeof *matched);
    bool *constant = scope_alloc(scope, other->value_count, sizeof *constant);
    Cutter cutter = {other, trace->surveyed, is_marked, .state = matched};
    Schedule schedule;
    Part parts[] = {{&tracer->cutter, .schedule = &tracer->schedule},
                    {&cutter, &schedule, .constant = constant}};
    bool ok = differences && matched && constant && cutter_prepare(scope, &cutter) &&
              schedule_make(scope, other, &(Bindings){0}, &(Bindings){0}, false, &schedule);
    for (size_t i = 0; ok && i < trace->count; i++)
        constant[trace->items[i].value] =
            tracer->entries[i].constant && tracer->entries[i].sketch.count > 1;
    for (size_t i = 0; ok && i < located->layer_count; i++)
        matched[trace->items[located->layers[i].item].value] |=
            tracer->entries[located->layers[i].item].original == ABSENT;
    for (size_t i = 0; ok && i < located->parting_count; i++) {
        int item = item_at(located, &located->partings[i]);
        Excerpt excerpt;
        ok = item == ABSENT || located->partings[i].layer.loss.kind ||
             (excerpt_cut(scope, &cutter, &(Indices){1, &trace->items[item].value}, &excerpt) &&
              list_nodes(scope, &located->partings[i].nodes, &parts[0]) &&
              list_nodes(scope, &excerpt.nodes, &parts[1]) &&
              compare_parts(scope, parts, &differences[i]));
    }
    return ok ? differences : NULL;
}
