#include "graph/ops/composition.h"

#include "graph/ops/arguments.h"
#include "graph/ops/conv_types.h"

#include <math.h>

static Part give_up(Composition *c) {
    c->failed = true;
    return 0;
}

static Part part_constant(Composition *c, Tensor tensor) {
    Tensor *added = c->failed ? NULL : APPEND(c->call->scope, c->parts, c->part_count);
    if (!added)
        return give_up(c);
    *added = tensor;
    return (Part)c->part_count - 1;
}

Part part_input(const Composition *c, size_t position) {
    return !c->failed && op_input(c->call, position) ? (Part)position + 1 : 0;
}

Part part_scalar(Composition *c, DType type, double value) {
    const double *kept = scope_copy(c->call->scope, &value, 1, sizeof value);
    return kept ? part_constant(c, tensor_wrap(type, (Shape){0}, kept)) : give_up(c);
}

double *part_table(Composition *c, DType type, Shape shape, Part *part) {
    Tensor table = tensor_declare(type, shape);
    double *values = NULL;
    if (!c->failed && (!shape_check(c->call->scope, &shape) ||
                       (c->with_data && !(values = tensor_alloc(c->call->scope, &table)))))
        give_up(c);
    *part = part_constant(c, table);
    return values;
}

bool composition_call(const Composition *c, const TakenStep *step, OpCall *call) {
    Scope *scope = c->call->scope;
    const Tensor **in = scope_alloc(scope, MOST_STEP_INPUTS, sizeof(const Tensor *));
    for (size_t i = 0; in && i < MOST_STEP_INPUTS; i++)
        in[i] = step->in[i] ? &c->parts[step->in[i]] : NULL;
    if (!in || !operator_start_call(scope, operator_find(&step->node), &step->node, in, call))
        return false;
    call->slip = c->call->slip;
    call->other_readings = c->call->other_readings;
    return call->op->infer(call) && shape_check(scope, &call->out->shape);
}

// A node must outlast the caller's compound literals, which the backward step reads again.
static bool spell_node(Scope *scope, const Step *step, Node *node) {
    static const int PRESENT[MOST_STEP_INPUTS] = {0};
    Attribute *attributes =
        scope_copy(scope, step->attributes, MOST_STEP_ATTRIBUTES, sizeof *attributes);
    *node = (Node){step->op,
                   step->op,
                   "",
                   NEWEST_OPSET,
                   .output_count = step->outputs ? step->outputs : 1,
                   .inputs = PRESENT,
                   .outputs = PRESENT,
                   .attributes = attributes};
    for (size_t i = 0; i < MOST_STEP_INPUTS; i++)
        node->input_count = step->in[i] ? i + 1 : node->input_count;
    for (size_t i = 0; attributes && i < MOST_STEP_ATTRIBUTES && attributes[i].name; i++) {
        Attribute *own = &attributes[node->attribute_count++];
        if ((own->ints &&
             !(own->ints = scope_copy(scope, own->ints, own->count, sizeof(int64_t)))) ||
            (own->floats &&
             !(own->floats = scope_copy(scope, own->floats, own->count, sizeof(double)))))
            return false;
    }
    return attributes != NULL;
}

Part part_step(Composition *c, const Step *step) {
    Scope *scope = c->call->scope;
    TakenStep *taken = c->failed ? NULL : APPEND(scope, c->steps, c->step_count);
    OpCall call;
    if (!taken)
        return give_up(c);
    for (size_t i = 0; i < MOST_STEP_INPUTS; i++)
        taken->in[i] = step->in[i];
    if (!spell_node(scope, step, &taken->node) || !composition_call(c, taken, &call) ||
        (c->with_data && (!operator_compute(&call) || (c->visit && !c->visit(c->state, &call)))))
        return give_up(c);
    c->call->disputes |= call.disputes;
    c->work += fmax((double)shape_count(&call.out->shape), 0) * call.terms;
    taken->out = (Part)c->part_count;
    for (size_t i = 0; i < call.output_count; i++)
        part_constant(c, call.out[i]);
    return c->failed ? 0 : taken->out;
}

Part part_view(Composition *c, Part x, Shape shape) {
    Scope *scope = c->call->scope;
    if (c->failed || !shape_check(scope, &shape))
        return give_up(c);
    Tensor tensor = c->parts[x];
    int64_t count = shape_count(&tensor.shape);
    if (!size_merge(&count, shape_count(&shape))) {
        error_set(scope, ERROR_INVALID, "the shape %s cannot be taken as %s",
                  shape_text(&tensor.shape).text, shape_text(&shape).text);
        return give_up(c);
    }
    TakenStep *taken = APPEND(scope, c->steps, c->step_count);
    if (!taken)
        return give_up(c);
    tensor.shape = shape;
    *taken = (TakenStep){.in = {x}, .out = part_constant(c, tensor)};
    return taken->out;
}

Part part_transposed(Composition *c, Part x, const int64_t *order) {
    int rank = part_shape(c, x).rank;
    for (int axis = 0; axis < rank; axis++)
        if (order[axis] != axis)
            return STEP(c, "Transpose", .in = {x},
                        .attributes = {{"perm", ATTRIBUTE_INTS, (size_t)rank, .ints = order}});
    return x;
}

Part part_plus(Composition *c, Part x, Part optional) {
    return optional ? STEP(c, "Add", .in = {x, optional}) : x;
}

Part part_times(Composition *c, Part x, double factor) {
    Part scalar = factor == 1 ? 0 : part_scalar(c, c->parts[x].type, factor);
    return scalar ? STEP(c, "Mul", .in = {x, scalar}) : x;
}

Part part_slice(Composition *c, Part x, int axis, int64_t start, int64_t end, int64_t step) {
    Part indices = 0;
    double *values = part_table(c, DTYPE_INT64, SHAPE(ceil_div(end - start, step)), &indices);
    for (int64_t i = start; values && i < end; i += step)
        *values++ = (double)i;
    return STEP(c, "Gather", .in = {x, indices}, .attributes = {INT_ATTRIBUTE("axis", axis)});
}

bool composition_run(Composition *c) {
    OpCall *call = c->call;
    part_constant(c, (Tensor){0});
    for (size_t i = 0; i < call->input_count; i++)
        part_constant(c, call->in[i] ? *call->in[i] : (Tensor){0});
    const Composer *composer = call->op->detail;
    return !c->failed && composer->compose(c) && !c->failed;
}

bool infer_composed(OpCall *call) {
    Composition c = {.call = call};
    if (!composition_run(&c))
        return false;
    for (size_t i = 0; i < call->output_count && i < MOST_RESULTS; i++) {
        const Tensor *result = &c.parts[c.results[i]];
        call->out[i] = c.results[i] ? tensor_declare(result->type, result->shape)
                                    : tensor_declare(call->out->type, SHAPE(0));
    }
    call->terms = fmax(c.work / fmax((double)shape_count(&call->out->shape), 1), 1);
    return true;
}

bool compute_composed_visiting(OpCall *call, StepVisitor *visit, void *state) {
    Composition c = {call, .with_data = true, .visit = visit, .state = state};
    if (!composition_run(&c))
        return false;
    for (size_t i = 0; i < call->output_count && i < MOST_RESULTS; i++)
        if (c.results[i])
            tensor_read(&c.parts[c.results[i]], 0, tensor_count(&call->out[i]),
                        (double *)call->out[i].data);
    return true;
}

bool compute_composed(OpCall *call) {
    return compute_composed_visiting(call, NULL, NULL);
}
