// Values say nothing of a part that did not run. So it must be written alike in both models, all
// the way back to tensors that have matched.
#include "diagnose/trace/attributes.h"
#include "diagnose/trace/differences.h"
#include "diagnose/trace/model_trace.h"
#include "diagnose/trace/tracer.h"

#include <string.h>

typedef struct {
    int ours, theirs;
    const Node *reader; // of ours; NULL for a part's result
} ValuePair;

typedef struct {
    Scope *scope;
    const Sides *sides;
    const Graph *graphs[2];
    int *
        partners; // for each of our values: 1 more than the last of theirs that it was held against
    size_t count, next;
    ValuePair *pairs;
    bool differs;
    Difference difference; // without nodes if only the wiring differs
} Likeness;

static bool expect_alike(Likeness *likeness, ValuePair pair) {
    return PUSH(likeness->scope, likeness->pairs, likeness->count, pair);
}

static bool differ(Likeness *likeness, Difference difference) {
    likeness->differs = true;
    likeness->difference = difference;
    return true;
}

static const Node *producer_of(const Graph *graph, int value) {
    int producer = graph->values[value].producer;
    return producer == ABSENT ? NULL : &graph->nodes[producer];
}

// A conversion to 16 bits puts Casts everywhere.
static int behind_copies(const Cutter *cutter, int value) {
    for (const Node *node = NULL; (node = producer_of(cutter->graph, value));) {
        int input = node_input(node, 0);
        if (input == ABSENT ||
            !(node_is(node, "Identity") ||
              (node_is(node, "Cast") && dtype_is_float(cutter->surveyed[value].type) &&
               dtype_is_float(cutter->surveyed[input].type))))
            break;
        value = input;
    }
    return value;
}

static int input_position(const Graph *graph, int value) {
    for (size_t i = 0; i < graph->input_count; i++)
        if (graph->inputs[i] == value)
            return (int)i;
    return ABSENT;
}

static int input_called(const Graph *graph, const char *name) {
    for (size_t i = 0; i < graph->input_count; i++)
        if (text_equal(graph->values[graph->inputs[i]].name, name))
            return graph->inputs[i];
    return ABSENT;
}

// By name if all are there, else by position.
static int paired_input(const Graph *ours, const Graph *theirs, size_t position) {
    for (size_t i = 0; i < ours->input_count; i++)
        if (input_called(theirs, ours->values[ours->inputs[i]].name) == ABSENT)
            return position < theirs->input_count ? theirs->inputs[position] : ABSENT;
    return input_called(theirs, ours->values[ours->inputs[position]].name);
}

static bool have_matched(const Likeness *likeness, ValuePair pair) {
    const Tracer *tracer = likeness->sides->tracer;
    int position = input_position(tracer->graph, pair.ours);
    if (position != ABSENT)
        return paired_input(tracer->graph, likeness->graphs[1], (size_t)position) == pair.theirs;
    int item = model_trace_item(tracer->test_case->trace, pair.theirs);
    if (item == ABSENT)
        return false;
    const Entry *entry = &tracer->entries[item];
    int value = (entry->original == ABSENT ? entry : &tracer->entries[entry->original])->value;
    return value != ABSENT && behind_copies(&tracer->cutter, value) == pair.ours;
}

static bool is_literal(const Graph *graph, int value) {
    return graph->values[value].initializer || graph_made_by(graph, value, "Constant") != ABSENT;
}

static bool compare_literals(Likeness *likeness, ValuePair pair) {
    const ModelPart *parts = likeness->sides->parts;
    Constant ours = constant_at(parts[0].cutter, pair.ours),
             theirs = constant_at(parts[1].cutter, pair.theirs);
    Difference difference = {DIFFERENCE_CONSTANT, pair.reader,
                             .constant = {likeness->graphs[0]->values[pair.ours].name,
                                          &parts[0].cutter->surveyed[pair.ours],
                                          .theirs = &parts[1].cutter->surveyed[pair.theirs]}};
    ConstantDifference *constant = &difference.constant;
    if (!shape_equal(&constant->ours->shape, &constant->theirs->shape))
        return differ(likeness, difference);
    if (!constants_compare(likeness->scope, &ours, &theirs, constant))
        return false;
    bool converted = is_half(constant->ours->type) != is_half(constant->theirs->type);
    return !(converted ? constant->marked : constant->differing) || differ(likeness, difference);
}

// The subgraphs of other operators than these are not among their inputs.
static bool says_the_same(const Node *node, const Attribute *a, const Attribute *b) {
    if (a && b && a->tensor && b->tensor)
        return a->tensor->data && b->tensor->data && tensor_count(a->tensor) == 1 &&
               tensor_count(b->tensor) == 1 && tensor_at(a->tensor, 0) == tensor_at(b->tensor, 0);
    if (a && a->type == ATTRIBUTE_GRAPH)
        return node->loop || is_flat_if(node);
    return attributes_equal(node->op, a, b) ||
           (node_is(node, "Cast") && a && b && a->ints && b->ints &&
            dtype_is_float((DType)*a->ints) && dtype_is_float((DType)*b->ints));
}

// A loop's nodes go on to list what its body reads, in any order.
static size_t operand_count(const Node *node) {
    return !node->loop           ? node->input_count
           : is_loop_start(node) ? node->loop->argument_count
                                 : 1 + node->loop->formal_count + node->loop->result_count;
}

static size_t output_position(const Node *node, int value) {
    size_t position = 0;
    while (node->outputs[position] != value)
        position++;
    return position;
}

static bool compare_nodes(Likeness *likeness, const Node *ours, const Node *theirs) {
    if (!text_equal(ours->op, theirs->op) || !text_equal(ours->domain, theirs->domain))
        return differ(likeness, (Difference){DIFFERENCE_NODE, ours, .theirs = theirs});
    if (ours->opset != theirs->opset || operand_count(ours) != operand_count(theirs))
        return differ(likeness, (Difference){0});
    for (size_t i = 0; i < ours->attribute_count + theirs->attribute_count; i++) {
        const char *name =
            (i < ours->attribute_count ? ours->attributes[i]
                                       : theirs->attributes[i - ours->attribute_count])
                .name;
        const Attribute *a = node_attribute(ours, name), *b = node_attribute(theirs, name);
        if (!says_the_same(ours, a, b))
            return differ(likeness, (Difference){DIFFERENCE_ATTRIBUTE, ours, theirs, a,
                                                 .their_attribute = b});
    }
    for (size_t i = 0; i < operand_count(ours); i++)
        if (!expect_alike(likeness, (ValuePair){ours->inputs[i], theirs->inputs[i], ours}))
            return false;
    return true;
}

static bool compare_values(Likeness *likeness, ValuePair pair) {
    const Graph *const *graphs = likeness->graphs;
    if (pair.ours == ABSENT || pair.theirs == ABSENT)
        return pair.ours == pair.theirs || differ(likeness, (Difference){0});
    pair.ours = behind_copies(likeness->sides->parts[0].cutter, pair.ours);
    pair.theirs = behind_copies(likeness->sides->parts[1].cutter, pair.theirs);
    if (likeness->partners[pair.ours] == pair.theirs + 1 || have_matched(likeness, pair))
        return true;
    bool taken = likeness->partners[pair.ours];
    likeness->partners[pair.ours] = pair.theirs + 1;
    if (is_literal(graphs[0], pair.ours) && is_literal(graphs[1], pair.theirs))
        return compare_literals(likeness, pair);
    const Node *ours = producer_of(graphs[0], pair.ours),
               *theirs = producer_of(graphs[1], pair.theirs);
    // A node stands for one of theirs only, which keeps the time linear.
    if (taken || !ours || !theirs ||
        output_position(ours, pair.ours) != output_position(theirs, pair.theirs))
        return differ(likeness, (Difference){0});
    return compare_nodes(likeness, ours, theirs);
}

// Leaves `differs` set or not. Pairs that were alike for an earlier part are not compared again.
static bool compare_parts(Likeness *likeness, const IdlePart *ours, const IdlePart *theirs) {
    bool ok = true;
    likeness->count = likeness->next = 0;
    likeness->differs = false;
    for (size_t i = 0; ok && i < ours->count; i++)
        ok = expect_alike(likeness, (ValuePair){ours->results[i], .theirs = theirs->results[i]});
    while (ok && !likeness->differs && likeness->next < likeness->count)
        ok = compare_values(likeness, likeness->pairs[likeness->next++]);
    if (likeness->differs)
        memset(likeness->partners, 0, likeness->graphs[0]->value_count * sizeof(int));
    return ok;
}

static bool may_stand_for(const IdlePart *ours, const IdlePart *theirs) {
    bool branches = ours->kind <= IDLE_ELSE && theirs->kind <= IDLE_ELSE;
    return (branches || ours->kind == theirs->kind) && ours->count == theirs->count;
}

// Takes its counterpart, if it has one, out of `theirs`. Otherwise `found` gets the difference from
// the first that could have been.
static bool strike_out(Likeness *likeness, const IdlePart *ours, IdleParts *theirs,
                       Unexercised *found) {
    Difference first = {0};
    for (size_t i = 0; i < theirs->count; i++) {
        IdlePart *part = &theirs->items[i];
        if (!may_stand_for(ours, part))
            continue;
        if (!compare_parts(likeness, ours, part))
            return false;
        if (!likeness->differs) {
            memmove(part, part + 1, (--theirs->count - i) * sizeof *part);
            return true;
        }
        first = first.ours ? first : likeness->difference;
    }
    if (!ours->dead)
        *found =
            (Unexercised){ours, likeness->graphs[0],
                          first.ours ? scope_copy(likeness->scope, &first, 1, sizeof first) : NULL};
    return ours->dead || !first.ours || found->difference;
}

// A size that either model fixes holds for both.
static bool fixed_shapes(Scope *scope, const Graph *graph, const Graph *other, Bindings *shapes) {
    for (size_t i = 0; i < graph->input_count; i++) {
        Tensor tensor = graph->values[graph->inputs[i]].declared;
        int paired = paired_input(graph, other, i);
        const Shape *theirs =
            paired == ABSENT ? &tensor.shape : &other->values[paired].declared.shape;
        tensor.shape = tensor.shape.rank == UNKNOWN ? *theirs : tensor.shape;
        for (int axis = 0; tensor.shape.rank == theirs->rank && axis < theirs->rank; axis++)
            tensor.shape.dim[axis] = max_i64(tensor.shape.dim[axis], theirs->dim[axis]);
        if (!bindings_add(scope, shapes, graph->inputs[i], &tensor))
            return false;
    }
    return true;
}

static bool may_have_idle_parts(const Case *test_case) {
    bool any = test_case->graph->branch_count || test_case->trace->model->branch_count;
    for (size_t i = 0; i < test_case->stored.count; i++)
        any |= shape_count(&test_case->stored.items[i].tensor.shape) == 0;
    return any;
}

static bool list_idle(Scope *scope, const Case *test_case, IdleParts idle[2]) {
    const Graph *ours = test_case->graph, *theirs = test_case->trace->model;
    Bindings shapes[2] = {0}, outputs = {0};
    return fixed_shapes(scope, ours, theirs, &shapes[0]) &&
           fixed_shapes(scope, theirs, ours, &shapes[1]) &&
           bindings_add_outputs(scope, &outputs, theirs) &&
           idle_parts_find(scope, ours, &test_case->inputs, &shapes[0], &test_case->stored,
                           &idle[0]) &&
           idle_parts_find(scope, theirs, model_trace_inputs(test_case->trace), &shapes[1],
                           &outputs, &idle[1]);
}

bool find_unexercised(Tracer *tracer, Located *located) {
    if (located->parting_count || !may_have_idle_parts(tracer->test_case))
        return true;
    Scope *scope = tracer->scope;
    Unexercised *found = &located->unexercised;
    IdleParts idle[2] = {0};
    Sides sides;
    Likeness likeness = {scope,
                         &sides,
                         {tracer->graph, tracer->test_case->trace->model},
                         .partners = scope_alloc(scope, tracer->graph->value_count, sizeof(int))};
    bool ok = likeness.partners && list_idle(scope, tracer->test_case, idle) &&
              sides_prepare(scope, located, &sides);
    for (size_t i = 0; ok && !found->part && i < idle[0].count; i++)
        ok = strike_out(&likeness, &idle[0].items[i], &idle[1], found);
    for (size_t i = 0; ok && !found->part && i < idle[1].count; i++)
        if (!idle[1].items[i].dead)
            *found = (Unexercised){&idle[1].items[i], .graph = likeness.graphs[1]};
    return ok;
}
