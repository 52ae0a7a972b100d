// Sequences of tensors. A sequence is one vector that holds each tensor in turn: its type, rank and
// sizes, and then its values. So it is owned, copied and freed like any other value, and without
// data nothing is known of it.
#include "graph/ops/sequence.h"

#include "graph/backward.h"
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"

#include <inttypes.h>
#include <string.h>

enum { TYPE_AND_RANK = 2 };

// Each change copies the sequence, so in a loop the time grows with the square of its length.
enum { MOST_REBUILT_IN_A_LOOP = 4096 };

static bool add_item(Scope *scope, Sequence *sequence, Tensor tensor) {
    return PUSH(scope, sequence->items, sequence->count, tensor);
}

bool sequence_read(Scope *scope, const Tensor *vector, Sequence *sequence) {
    const double *at = tensor_doubles(vector), *end = at + tensor_count(vector);
    while (at < end) {
        Shape shape = {.rank = (int)at[1]};
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dim[axis] = (int64_t)at[TYPE_AND_RANK + axis];
        const double *values = at + TYPE_AND_RANK + shape.rank;
        if (!add_item(scope, sequence, tensor_wrap((DType)at[0], shape, values)))
            return false;
        at = values + shape_count(&shape);
    }
    return true;
}

// Sizes the output or, once it has room, fills it.
static bool give_sequence(OpCall *call, const Sequence *sequence) {
    int64_t size = 0;
    for (size_t i = 0; i < sequence->count; i++) {
        const Shape *shape = &sequence->items[i].shape;
        size = size_sum(size, TYPE_AND_RANK + shape->rank + shape_count(shape));
    }
    if (!call->y) {
        *call->out = tensor_declare(DTYPE_SEQUENCE, SHAPE(size));
        return true;
    }
    if (!output_check_settled(call, size, call->out->shape.dim[0]))
        return false;
    double *at = call->y[0];
    for (size_t place = 0; place < sequence->count; place++) {
        const Tensor *item = &sequence->items[place];
        *at++ = item->type;
        *at++ = item->shape.rank;
        for (int axis = 0; axis < item->shape.rank; axis++)
            *at++ = (double)item->shape.dim[axis];
        tensor_read(item, 0, tensor_count(item), at);
        at += tensor_count(item);
    }
    return true;
}

static bool give_tensor(OpCall *call, const Tensor *tensor) {
    if (!call->y) {
        *call->out = tensor_declare(tensor->type, tensor->shape);
        return true;
    }
    if (!output_check_settled(call, shape_count(&tensor->shape), shape_count(&call->out->shape)))
        return false;
    tensor_read(tensor, 0, tensor_count(tensor), call->y[0]);
    return true;
}

// `places` is how many positions there are. Without that input, it is the last of them.
static bool read_position(OpCall *call, size_t input, const Sequence *sequence, size_t places,
                          size_t *position) {
    if (!no_options(call) || !input_check_scalar(call, input))
        return false;
    int64_t given = to_int64(input_scalar(call, input, (double)places - 1));
    int64_t index = given < 0 ? given + (int64_t)sequence->count : given;
    *position = (size_t)index;
    return (index >= 0 && index < (int64_t)places) ||
           fail(call->scope, ERROR_INVALID, "a sequence of %zu has no position %" PRId64,
                sequence->count, given);
}

static bool construct(OpCall *call, Sequence *sequence) {
    if (!READ_OPTIONS(call, {.name = "dtype"}) || !inputs_check_present(call))
        return false;
    for (size_t i = 0; i < call->input_count; i++)
        if (!add_item(call->scope, sequence, *call->in[i]))
            return false;
    return give_sequence(call, sequence);
}

static bool insert(OpCall *call, Sequence *sequence) {
    size_t at = 0;
    if (!read_position(call, 2, sequence, sequence->count + 1, &at) ||
        !add_item(call->scope, sequence, *call->in[1]))
        return false;
    memmove(sequence->items + at + 1, sequence->items + at,
            (sequence->count - 1 - at) * sizeof(Tensor));
    sequence->items[at] = *call->in[1];
    return give_sequence(call, sequence);
}

static bool erase(OpCall *call, Sequence *sequence) {
    size_t at = 0;
    if (!read_position(call, 1, sequence, sequence->count, &at))
        return false;
    memmove(sequence->items + at, sequence->items + at + 1,
            (--sequence->count - at) * sizeof(Tensor));
    return give_sequence(call, sequence);
}

static bool pick(OpCall *call, Sequence *sequence) {
    size_t at = 0;
    return read_position(call, 1, sequence, sequence->count, &at) &&
           give_tensor(call, &sequence->items[at]);
}

static bool measure(OpCall *call, Sequence *sequence) {
    double count = (double)sequence->count;
    Tensor length = tensor_wrap(DTYPE_INT64, (Shape){0}, &count);
    return no_options(call) && give_tensor(call, &length);
}

static bool split(OpCall *call, Sequence *sequence) {
    const Tensor *x = call->in[0], *given = op_input(call, 1);
    int64_t axis = 0;
    bool keeps_axis = true, listed = given && given->shape.rank > 0;
    if (!READ_OPTIONS(call, {"axis", .integer = &axis}, {"keepdims", .flag = &keeps_axis}) ||
        !axis_resolve(call, &axis, x->shape.rank))
        return false;
    int64_t size = x->shape.dim[axis], start = 0;
    for (size_t i = 0; listed ? i < tensor_count(given) : start < size; i++) {
        int64_t length = given ? to_int64(tensor_at(given, listed ? i : 0)) : 1;
        length = listed ? length : min_i64(length, size - start);
        if (length < !listed || length > size - start)
            break;
        Tensor piece = *x;
        piece.shape.dim[axis] = length;
        if (call->y && !tensor_slice(call->scope, x, (int)axis, start, length, &piece))
            return false;
        if (!given && !keeps_axis)
            piece.shape = shape_without(piece.shape, (int)axis);
        if (!add_item(call->scope, sequence, piece))
            return false;
        start += length;
    }
    if (start != size || (listed && sequence->count != tensor_count(given)))
        return fail(call->scope, ERROR_INVALID, "the lengths do not add up to the axis's %" PRId64,
                    size);
    return give_sequence(call, sequence);
}

static bool concatenate(OpCall *call, Sequence *sequence) {
    Attribute axis = {"axis", ATTRIBUTE_INT, .count = 1};
    int64_t along = 0;
    bool stacks = false;
    if (!READ_OPTIONS(call, {"axis", .required = true, .integer = &along},
                      {"new_axis", .flag = &stacks}))
        return false;
    if (!sequence->count)
        return fail(call->scope, ERROR_INVALID, "the sequence is empty");
    const Tensor **in = scope_alloc(call->scope, sequence->count, sizeof(const Tensor *));
    for (size_t i = 0; in && i < sequence->count; i++) {
        Shape *shape = &sequence->items[i].shape;
        int64_t added = along;
        if (stacks && !(shape->rank < MAX_RANK ? axis_resolve(call, &added, shape->rank + 1)
                                               : output_rank(call, MAX_RANK + 1)))
            return false;
        *shape = stacks ? shape_with(*shape, (int)added, 1) : *shape;
        in[i] = &sequence->items[i];
    }
    axis.ints = &along;
    Node node = *call->node;
    node.op = "Concat";
    node.input_count = sequence->count;
    node.attribute_count = 1;
    node.attributes = &axis;
    OpCall joining;
    return in && operator_start_call(call->scope, operator_find(&node), &node, in, &joining) &&
           joining.op->infer(&joining) && (!call->y || operator_compute(&joining)) &&
           give_tensor(call, joining.out);
}

typedef struct {
    bool (*apply)(OpCall *call, Sequence *sequence);
    unsigned moved; // the inputs that hold elements, not positions or lengths
    bool takes_sequence, gives_sequence;
} SequenceOperator;

// Serves as infer, and as compute once the call has room for its output.
static bool apply(OpCall *call) {
    const SequenceOperator *own = call->op->detail;
    Sequence sequence = {0};
    if (!call->y)
        *call->out = own->gives_sequence ? tensor_declare(DTYPE_SEQUENCE, shape_unknown(1))
                                         : tensor_declare(DTYPE_UNKNOWN, shape_unknown(UNKNOWN));
    for (size_t i = 0; i < call->input_count; i++) {
        if (call->in[i] && !call->in[i]->data)
            return true;
        if (call->in[i] && (call->in[i]->type == DTYPE_SEQUENCE) != (i == 0 && own->takes_sequence))
            return fail(call->scope, ERROR_INVALID, "input %zu must %sbe a sequence", i,
                        i == 0 && own->takes_sequence ? "" : "not ");
    }
    if (own->takes_sequence && !sequence_read(call->scope, call->in[0], &sequence))
        return false;
    if (call->node->repeats && own->gives_sequence && sequence.count > MOST_REBUILT_IN_A_LOOP)
        return fail(call->scope, ERROR_LIMIT,
                    "a loop that does more than append to a sequence is limited to %d tensors",
                    MOST_REBUILT_IN_A_LOOP);
    if (!own->apply(call, &sequence))
        return false;
    call->terms = 1 + (double)sequence.count / (double)max_i64(shape_count(&call->out->shape), 1);
    return true;
}

// The tensors that a value holds: those of a sequence, or just itself.
static bool items_of(Scope *scope, const Tensor *value, Sequence *items) {
    *items = (Sequence){0};
    return value->type == DTYPE_SEQUENCE ? sequence_read(scope, value, items)
                                         : add_item(scope, items, *value);
}

// Replaces each element by a number: its offset in the value, plus `first`.
static bool number_elements(Scope *scope, Tensor *value, size_t first) {
    double *values = tensor_detach(scope, value);
    Sequence items;
    if (!values || !items_of(scope, value, &items))
        return false;
    for (size_t place = 0; place < items.count; place++) {
        const Tensor *item = &items.items[place];
        size_t start = (size_t)((const double *)item->data - values), count = tensor_count(item);
        for (size_t i = start; i < start + count; i++)
            values[i] = (double)(first + i);
    }
    return true;
}

// A sequence's gradient is laid out as the sequence is. The operator itself shows where each
// element goes.
static bool step_sequence(BackCall *back) {
    OpCall *call = &back->call;
    unsigned moved = ((const SequenceOperator *)call->op->detail)->moved;
    Tensor *inputs = operator_own_inputs(call);
    size_t total = 0;
    for (size_t i = 0; inputs && i < call->input_count && among_inputs(moved, i); i++) {
        if (!number_elements(call->scope, &inputs[i], total))
            return false;
        total += tensor_count(&inputs[i]);
    }
    double *sums = inputs ? scope_alloc(call->scope, total, sizeof *sums) : NULL;
    Sequence items;
    if (!sums || !operator_compute(call) || !items_of(call->scope, call->out, &items))
        return false;
    for (size_t place = 0; place < items.count; place++) {
        const Tensor *item = &items.items[place];
        const double *numbers = item->data, *dy = back->dy[0] + (numbers - call->y[0]);
        for (size_t i = 0, count = tensor_count(item); i < count; i++)
            sums[(size_t)numbers[i]] += dy[i];
    }
    for (size_t i = 0; i < call->input_count && among_inputs(moved, i); i++) {
        back->dx[i] = scope_copy(call->scope, sums, tensor_count(&inputs[i]), sizeof *sums);
        sums += tensor_count(&inputs[i]);
    }
    return true;
}

static const Backward BACKWARD_SEQUENCE = {{ALL_INPUTS, ALL_INPUTS}, .step = step_sequence};

#define SEQUENCE(inputs, function, moved, ...)                                           \
    .required = (inputs), .flags = OP_EXACT | OP_SEQUENCES, .stored_inputs = ALL_INPUTS, \
    .infer = apply, .compute = apply, .backward = (moved) ? &BACKWARD_SEQUENCE : NULL,   \
    .detail = &(const SequenceOperator) {                                                \
        function, moved, __VA_ARGS__                                                     \
    }

const Operator SEQUENCE_OPERATORS[] = {
    {"SequenceEmpty", SEQUENCE(0, construct, 0, .gives_sequence = true)},
    {"SequenceConstruct", SEQUENCE(1, construct, ALL_INPUTS, .gives_sequence = true)},
    {"SplitToSequence", SEQUENCE(1, split, INPUT(0), .gives_sequence = true)},
    {"SequenceInsert",
     SEQUENCE(2, insert, INPUT(0) | INPUT(1), .takes_sequence = true, .gives_sequence = true)},
    {"SequenceErase", SEQUENCE(1, erase, INPUT(0), .takes_sequence = true, .gives_sequence = true)},
    {"SequenceAt", SEQUENCE(2, pick, INPUT(0), .takes_sequence = true)},
    {"SequenceLength", SEQUENCE(1, measure, 0, .takes_sequence = true)},
    {"ConcatFromSequence", SEQUENCE(1, concatenate, INPUT(0), .takes_sequence = true)},
    {0},
};
