// Values say nothing of a part that did not run or was not selected. So it must be written alike in
// both models, all the way back to tensors that have matched, and so must what keeps it idle.
#include "diagnose/trace/attributes.h"
#include "diagnose/trace/differences.h"
#include "diagnose/trace/model_trace.h"
#include "diagnose/trace/tracer.h"

#include <string.h>

typedef struct {
    int ours, theirs;
    const Node *reader; // of ours; NULL for an output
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

// A tensor has its match behind the nodes that round it.
static bool is_rounding_of(const Tracer *tracer, int value, int source) {
    while (value != ABSENT && (value = behind_copies(&tracer->cutter, value)) != source) {
        const Node *node = producer_of(tracer->graph, value);
        bool rounds = node && tracer->quantization_rounds && is_conversion(node);
        value = rounds ? node_input(node, 0) : ABSENT;
    }
    return value != ABSENT;
}

static bool have_matched(const Likeness *likeness, ValuePair pair) {
    const Tracer *tracer = likeness->sides->tracer;
    const Bindings *inputs = &tracer->test_case->inputs;
    for (size_t i = 0; i < inputs->count; i++) // the trace has them in the same order
        if (inputs->items[i].value == pair.ours)
            return model_trace_inputs(tracer->test_case->trace)->items[i].value == pair.theirs;
    int item = model_trace_item(tracer->test_case->trace, pair.theirs);
    if (item == ABSENT)
        return false;
    const Entry *entry = &tracer->entries[item];
    int value = (entry->original == ABSENT ? entry : &tracer->entries[entry->original])->value;
    return is_rounding_of(tracer, value, pair.ours);
}

static bool is_literal(const Graph *graph, int value) {
    return graph->values[value].initializer || graph_made_by(graph, value, "Constant") != ABSENT;
}

// One that is computed in a branch has no value that could be compared.
static bool has_fixed_value(const ModelPart *part, int value) {
    const Node *node = producer_of(part->cutter->graph, value);
    return is_literal(part->cutter->graph, value) ||
           (node && runs_once(node) && part_has_constant(part, value));
}

// A QLinearWhere holds its operands as levels, each before its scale and zero point.
static Constant operand_of(const Cutter *cutter, const Node *reader, int value) {
    for (size_t i = 1; reader && text_equal(reader->op, "QLinearWhere") && i < reader->input_count;
         i++)
        if (reader->inputs[i] == value)
            return (Constant){cutter, value, node_input(reader, i + 1), node_input(reader, i + 2),
                              .factor = ABSENT};
    return constant_at(cutter, value);
}

// `decided` says whether the values have settled it.
static bool compare_constants(Likeness *likeness, ValuePair pair, bool *decided) {
    const ModelPart *parts = likeness->sides->parts;
    Constant ours = operand_of(parts[0].cutter, pair.reader, pair.ours),
             theirs = constant_at(parts[1].cutter, pair.theirs);
    Difference difference = {DIFFERENCE_CONSTANT, pair.reader,
                             .constant = {likeness->graphs[0]->values[pair.ours].name,
                                          &parts[0].cutter->surveyed[pair.ours],
                                          .theirs = &parts[1].cutter->surveyed[pair.theirs]}};
    ConstantDifference *constant = &difference.constant;
    *decided =
        is_literal(likeness->graphs[0], pair.ours) && is_literal(likeness->graphs[1], pair.theirs);
    if (!shape_equal(&constant->ours->shape, &constant->theirs->shape))
        return !*decided || differ(likeness, difference);
    if (!constants_compare(likeness->scope, &ours, &theirs, constant))
        return false;
    *decided |= constant->compared;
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
    bool decided = false;
    if (has_fixed_value(&likeness->sides->parts[0], pair.ours) &&
        has_fixed_value(&likeness->sides->parts[1], pair.theirs) &&
        !compare_constants(likeness, pair, &decided))
        return false;
    if (decided)
        return true;
    const Node *ours = producer_of(graphs[0], pair.ours),
               *theirs = producer_of(graphs[1], pair.theirs);
    // A node stands for one of theirs only, which keeps the time linear.
    if (taken || !ours || !theirs ||
        output_position(ours, pair.ours) != output_position(theirs, pair.theirs))
        return differ(likeness, (Difference){0});
    return compare_nodes(likeness, ours, theirs);
}

// Leaves `differs` set or not. Pairs that were alike before are not compared again.
static bool compare_all(Likeness *likeness, const Node *reader, size_t count, const int *ours,
                        const int *theirs) {
    bool ok = true;
    likeness->count = likeness->next = 0;
    likeness->differs = false;
    for (size_t i = 0; ok && i < count; i++)
        ok = expect_alike(likeness, (ValuePair){ours[i], theirs[i], reader});
    while (ok && !likeness->differs && likeness->next < likeness->count)
        ok = compare_values(likeness, likeness->pairs[likeness->next++]);
    if (likeness->differs)
        memset(likeness->partners, 0, likeness->graphs[0]->value_count * sizeof(int));
    return ok;
}

// An optimiser may drop a Not, and exchange the two sides.
static int condition_of(const Cutter *cutter, const IdlePart *part) {
    int value = behind_copies(cutter, part->owner->inputs[0]);
    for (int made; (made = graph_made_by(cutter->graph, value, "Not")) != ABSENT &&
                   node_input(&cutter->graph->nodes[made], 0) != ABSENT;)
        value = behind_copies(cutter, cutter->graph->nodes[made].inputs[0]);
    return value;
}

// A condition that the data decides has shown only one of its values.
static bool compare_conditions(Likeness *likeness, const IdlePart *ours, const IdlePart *theirs) {
    const ModelPart *parts = likeness->sides->parts;
    likeness->differs = false;
    if (!is_branch(ours) && !is_operand(ours))
        return true;
    int a = condition_of(parts[0].cutter, ours), b = condition_of(parts[1].cutter, theirs);
    return (part_has_constant(&parts[0], a) && part_has_constant(&parts[1], b)) ||
           compare_all(likeness, ours->owner, 1, &a, &b);
}

static bool may_stand_for(const IdlePart *ours, const IdlePart *theirs) {
    return ours->count == theirs->count &&
           (ours->kind == theirs->kind || (is_branch(ours) && is_branch(theirs)) ||
            (is_operand(ours) && is_operand(theirs)));
}

// Where all else is alike, another constant is no other way to write the same.
static Fork fork_of(const Likeness *likeness, const IdlePart *ours, const IdlePart *theirs) {
    const Difference *difference = &likeness->difference;
    if (!is_branch(ours) || (difference->ours && difference->kind == DIFFERENCE_CONSTANT))
        return (Fork){0};
    return (Fork){true,
                  {ours->owner->inputs[0], theirs->owner->inputs[0]},
                  {ours->kind == IDLE_ELSE, theirs->kind == IDLE_ELSE}};
}

// Takes its counterpart, if it has one, out of `theirs`. Otherwise `found` gets the difference from
// the first that could have been, and best from one with the same condition.
static bool strike_out(Likeness *likeness, const IdlePart *ours, IdleParts *theirs,
                       Unexercised *found) {
    Difference best = {0};
    Fork fork = {0};
    bool paired = false;
    for (size_t i = 0; i < theirs->count; i++) {
        IdlePart *part = &theirs->items[i];
        if (!may_stand_for(ours, part))
            continue;
        if (!compare_conditions(likeness, ours, part))
            return false;
        bool decided_alike = !likeness->differs;
        if (decided_alike &&
            !compare_all(likeness, ours->owner, ours->count, ours->results, part->results))
            return false;
        if (!likeness->differs) {
            memmove(part, part + 1, (--theirs->count - i) * sizeof *part);
            return true;
        }
        if (!paired && (decided_alike || !best.ours)) {
            best = likeness->difference;
            fork = decided_alike ? fork_of(likeness, ours, part) : fork;
        }
        paired |= decided_alike;
    }
    if (!ours->dead)
        *found = (Unexercised){
            ours, likeness->graphs[0],
            best.ours ? scope_copy(likeness->scope, &best, 1, sizeof best) : NULL, fork};
    return ours->dead || !best.ours || found->difference;
}

// A size that either model fixes holds for both.
static Shape fixed_by_either(Shape shape, const Shape *other) {
    shape = shape.rank == UNKNOWN ? *other : shape;
    for (int axis = 0; shape.rank == other->rank && axis < shape.rank; axis++)
        shape.dim[axis] = max_i64(shape.dim[axis], other->dim[axis]);
    return shape;
}

static bool list_idle(Scope *scope, const Tracer *tracer, IdleParts idle[2]) {
    const Case *test_case = tracer->test_case;
    const Trace *trace = test_case->trace;
    Bindings shapes[2] = {0}, outputs = {0};
    for (size_t i = 0; i < test_case->inputs.count; i++) {
        int ours = test_case->inputs.items[i].value,
            theirs = model_trace_inputs(trace)->items[i].value;
        Tensor a = tracer->graph->values[ours].declared, b = trace->model->values[theirs].declared;
        a.shape = b.shape = fixed_by_either(a.shape, &b.shape);
        if (!bindings_add(scope, &shapes[0], ours, &a) ||
            !bindings_add(scope, &shapes[1], theirs, &b))
            return false;
    }
    return bindings_add_outputs(scope, &outputs, trace->model) &&
           idle_parts_find(scope, tracer->graph, &tracer->usage, &shapes[0], &test_case->stored,
                           &idle[0]) &&
           idle_parts_find(scope, trace->model, model_trace_usage(trace), &shapes[1], &outputs,
                           &idle[1]);
}

bool find_unexercised(Tracer *tracer, Located *located) {
    if (located->parting_count)
        return true;
    Scope *scope = tracer->scope;
    Unexercised *found = &located->unexercised;
    IdleParts idle[2] = {0};
    Sides sides;
    Likeness likeness = {scope,
                         &sides,
                         {tracer->graph, tracer->test_case->trace->model},
                         .partners = scope_alloc(scope, tracer->graph->value_count, sizeof(int))};
    bool ok = likeness.partners && list_idle(scope, tracer, idle) &&
              sides_prepare(scope, located, &sides);
    for (size_t i = 0; ok && !found->part && i < idle[0].count; i++)
        ok = strike_out(&likeness, &idle[0].items[i], &idle[1], found);
    for (size_t i = 0; ok && !found->part && i < idle[1].count; i++)
        if (!idle[1].items[i].dead)
            *found = (Unexercised){&idle[1].items[i], .graph = likeness.graphs[1]};
    return ok;
}
