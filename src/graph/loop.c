// Loop and Scan. The evaluation goes through the body once for each round, so that hooks see its
// nodes as they see any other. graph.h has the layout.
#include "graph/slots.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    Evaluation *at;
    Scope *scratch;
    const Node *start, *end; // the latter only when the evaluation stands at it
    const Loop *loop;
    int64_t round;
} Rounds;

static const Slot *argument(const Rounds *rounds, size_t position) {
    int value = position < rounds->loop->argument_count ? rounds->start->inputs[position] : ABSENT;
    return value == ABSENT ? NULL : &rounds->at->slots[value];
}

static int result(const Rounds *rounds, size_t position) {
    return loop_result(rounds->end, position);
}

static void empty_slot(Slot *slot) {
    if (!slot->owned)
        return;
    scope_free(slot->tensor.data);
    slot->tensor.data = NULL;
    slot->owned = false;
}

static bool copy_slot(Evaluation *at, int value, Slot *copy) {
    *copy = at->slots[value];
    copy->resumed = false;
    return pass_on(at, value, false, copy);
}

static bool scalar_slot(Evaluation *at, DType type, double value, Slot *slot) {
    const double *data = scope_copy(&at->scope, &value, 1, sizeof value);
    *slot = (Slot){tensor_wrap(type, (Shape){0}, data), .owned = true};
    return data != NULL;
}

// One of Scan's lists, whose entries are 0 by default.
static int64_t listed(const Rounds *rounds, const char *name, size_t position) {
    const Attribute *list = node_attribute(rounds->start, name);
    return list && list->type == ATTRIBUTE_INTS && position < list->count ? list->ints[position]
                                                                          : 0;
}

static bool scan_axis(const Rounds *rounds, const char *name, size_t position, int rank,
                      int *axis) {
    int64_t given = listed(rounds, name, position);
    if (given < -rank || given >= rank)
        return fail(rounds->scratch, ERROR_INVALID, "%s holds %" PRId64 ", but the rank is %d",
                    name, given, rank);
    *axis = (int)(given < 0 ? given + rank : given);
    return true;
}

// The length that all of a Scan's inputs have, or UNKNOWN.
static bool scan_length(const Rounds *rounds, int64_t *length) {
    size_t carried = rounds->loop->carried;
    bool known = true;
    *length = UNKNOWN;
    for (size_t i = carried; i < rounds->loop->argument_count; i++) {
        const Shape *shape = &argument(rounds, i)->tensor.shape;
        int axis = 0;
        if (shape->rank != UNKNOWN &&
            !scan_axis(rounds, "scan_input_axes", i - carried, shape->rank, &axis))
            return false;
        known &= shape_known(shape);
        if (known && *length != UNKNOWN && *length != shape->dim[axis])
            return fail(rounds->scratch, ERROR_INVALID, "the scanned inputs differ in length");
        *length = known ? shape->dim[axis] : UNKNOWN;
    }
    return true;
}

// Whether the round takes place: 1, 0 or UNKNOWN. `condition` is a Loop's value for that.
static bool decide(const Rounds *rounds, int condition, int *goes_on) {
    int64_t limit = INT64_MAX;
    const Slot *count = rounds->loop->scans ? NULL : argument(rounds, 0);
    if (rounds->loop->scans && !scan_length(rounds, &limit))
        return false;
    if (count)
        limit = count->tensor.data && tensor_count(&count->tensor) == 1
                    ? max_i64(to_int64(tensor_at(&count->tensor, 0)), 0)
                    : UNKNOWN;
    int holds = condition == ABSENT ? 1 : evaluation_decision(rounds->at, condition);
    bool over = limit != UNKNOWN && rounds->round >= limit;
    *goes_on = over || !holds ? 0 : limit == UNKNOWN ? UNKNOWN : holds;
    return over || holds || argument(rounds, 1) ||
           fail(rounds->scratch, ERROR_UNSUPPORTED,
                "it has no condition, yet its body ends it, which only some runtimes heed");
}

static bool scanned_element(const Rounds *rounds, size_t position, bool runs, Slot *slot) {
    const Slot *whole = argument(rounds, position);
    size_t index = position - rounds->loop->carried;
    int axis = 0;
    *slot = (Slot){tensor_declare(whole->tensor.type, whole->tensor.shape),
                   .obstacle = whole->obstacle};
    if (whole->tensor.shape.rank == UNKNOWN)
        return true;
    if (!scan_axis(rounds, "scan_input_axes", index, whole->tensor.shape.rank, &axis))
        return false;
    bool backwards = listed(rounds, "scan_input_directions", index);
    int64_t place = backwards ? whole->tensor.shape.dim[axis] - 1 - rounds->round : rounds->round;
    slot->owned = runs && whole->tensor.data && dtype_size(whole->tensor.type);
    if (slot->owned &&
        !tensor_slice(&rounds->at->scope, &whole->tensor, axis, place, 1, &slot->tensor))
        return false;
    slot->tensor.shape = shape_without(whole->tensor.shape, axis);
    return true;
}

// A sequence that the body only adds to starts each round empty, and the output gathers what was
// added. To carry it would take time with the square of the rounds.
static bool is_gathered(const Rounds *rounds, size_t carried) {
    const Tensor *first = &argument(rounds, loop_first_carried(rounds->loop) + carried)->tensor;
    return rounds->loop->appends[carried] && first->type == DTYPE_SEQUENCE && first->data;
}

// What the body's input at that position is in this round.
static bool formal_slot(const Rounds *rounds, size_t position, bool runs, Slot *slot) {
    const Loop *loop = rounds->loop;
    size_t first = loop_first_carried(loop);
    if (position < first)
        return position ? scalar_slot(rounds->at, DTYPE_BOOL, 1, slot)
                        : scalar_slot(rounds->at, DTYPE_INT64, (double)rounds->round, slot);
    if (position >= first + loop->carried)
        return scanned_element(rounds, position, runs, slot);
    if (is_gathered(rounds, position - first)) {
        static const double NO_TENSORS = 0;
        *slot = (Slot){.tensor = tensor_wrap(DTYPE_SEQUENCE, SHAPE(0), &NO_TENSORS)};
        return true;
    }
    return copy_slot(rounds->at,
                     rounds->round ? result(rounds, position - !loop->scans)
                                   : rounds->start->inputs[position],
                     slot);
}

// Frees what the last round left in the body.
static void clear_body(const Rounds *rounds) {
    for (const Node *node = rounds->start; rounds->end && node < rounds->end; node++)
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] != ABSENT)
                empty_slot(&rounds->at->slots[node->outputs[i]]);
}

// A body that is not sure to run gets shapes alone, so that it is still validated.
static bool begin_round(const Rounds *rounds, int goes_on) {
    Evaluation *at = rounds->at;
    size_t count = rounds->start->output_count;
    Slot *slots = scope_alloc(rounds->scratch, count, sizeof *slots);
    if (!slots || !scalar_slot(at, DTYPE_INT64, goes_on ? (double)rounds->round + 1 : 0, slots))
        return false;
    for (size_t i = 1; i < count; i++)
        if (!formal_slot(rounds, i - 1, goes_on == 1, &slots[i]))
            return false;
    const char *obstacle = goes_on == UNKNOWN ? obstacle_upstream(at) : NULL;
    clear_body(rounds);
    for (size_t i = 0; i < count; i++) {
        int value = rounds->start->outputs[i];
        if (goes_on == UNKNOWN || (i && !goes_on) || at->schedule->values[value].given) {
            empty_slot(&slots[i]);
            slots[i] = (Slot){tensor_declare(slots[i].tensor.type, slots[i].tensor.shape),
                              .obstacle = obstacle};
        }
        if (!at->schedule->values[value].given)
            at->slots[value] = slots[i];
    }
    return true;
}

// An output's room is a power of two, so it seldom has to move.
static size_t room_for(size_t count) {
    size_t room = 1;
    while (room < count)
        room *= 2;
    return room;
}

// Puts a round's values behind those of `all`, if it has any yet, under the shape of `grown`.
static bool extend(Evaluation *at, const Slot *added, bool continues, Tensor grown, Slot *all) {
    Slot extended = {grown,
                     .obstacle = continues && all->obstacle ? all->obstacle : added->obstacle};
    if (added->tensor.data && (!continues || all->tensor.data)) {
        size_t before = continues ? tensor_count(&all->tensor) : 0;
        size_t size = tensor_count(&added->tensor), room = room_for(before + size);
        bool fits = continues && all->owned && room == room_for(before);
        double *values =
            fits ? (double *)all->tensor.data : scope_alloc_raw(&at->scope, room, sizeof *values);
        if (!values)
            return false;
        if (!fits && before)
            memcpy(values, all->tensor.data, before * sizeof *values);
        tensor_read(&added->tensor, 0, size, values + before);
        all->owned &= !fits;
        extended = (Slot){tensor_wrap(grown.type, grown.shape, values), .owned = true};
    }
    empty_slot(all);
    *all = extended;
    return true;
}

// Stacks this round's element on an output.
static bool collect(const Rounds *rounds, const Slot *element, Slot *all) {
    const Tensor *added = &element->tensor;
    int64_t before = rounds->round - 1;
    if (added->shape.rank == MAX_RANK || added->type == DTYPE_SEQUENCE)
        return fail(rounds->scratch, ERROR_UNSUPPORTED, "an output's elements cannot be stacked");
    Shape shape = added->shape.rank == UNKNOWN ? added->shape : shape_with(added->shape, 0, before);
    if (before && !shape_compatible(&shape, &all->tensor.shape))
        return fail(rounds->scratch, ERROR_INVALID,
                    "an output's shape changes from round to round");
    shape.dim[0] = rounds->round;
    return extend(rounds->at, element, before > 0, tensor_declare(added->type, shape), all);
}

// Two sequences are joined as their vectors are.
static bool gather(const Rounds *rounds, size_t carried, const Slot *added, Slot *all) {
    if (rounds->round == 1) {
        empty_slot(all);
        *all =
            (Slot){.tensor = argument(rounds, loop_first_carried(rounds->loop) + carried)->tensor};
    }
    int64_t size = all->tensor.data && added->tensor.data
                       ? (int64_t)(tensor_count(&all->tensor) + tensor_count(&added->tensor))
                       : UNKNOWN;
    return extend(rounds->at, added, true, tensor_declare(DTYPE_SEQUENCE, SHAPE(size)), all);
}

// Gives a collected output the direction and the axis that a Scan asks for.
static bool arrange(const Rounds *rounds, size_t index, Slot *slot) {
    Tensor tensor = slot->tensor;
    int axis = 0, order[MAX_RANK];
    if (tensor.shape.rank == UNKNOWN)
        return true;
    if (!scan_axis(rounds, "scan_output_axes", index, tensor.shape.rank, &axis))
        return false;
    size_t size = tensor.data ? (size_t)shape_product(&tensor.shape, 1, tensor.shape.rank) : 0;
    double *first = (double *)tensor.data;
    for (int64_t i = 0; listed(rounds, "scan_output_directions", index) && i < rounds->round / 2;
         i++)
        for (size_t j = 0; j < size; j++) {
            double *a = first + (size_t)i * size + j,
                   *b = first + (size_t)(rounds->round - 1 - i) * size + j, kept = *a;
            *a = *b;
            *b = kept;
        }
    for (int i = 0; i < tensor.shape.rank; i++)
        order[i] = i == axis ? 0 : i + (i < axis);
    if (!axis)
        return true;
    if (!tensor_transpose(&rounds->at->scope, &slot->tensor, order, &tensor))
        return false;
    if (tensor.data != slot->tensor.data)
        empty_slot(slot);
    slot->tensor = tensor;
    slot->owned = tensor.data != NULL;
    return true;
}

// Without a round, the carried values are as they came, and nothing is collected.
static bool finish_output(const Rounds *rounds, size_t position, Slot *slot) {
    const Loop *loop = rounds->loop;
    int last = result(rounds, !loop->scans + position);
    if (position < loop->carried && rounds->round && is_gathered(rounds, position))
        return true;
    if (position < loop->carried)
        return copy_slot(rounds->at,
                         rounds->round ? last
                                       : rounds->start->inputs[loop_first_carried(loop) + position],
                         slot);
    if (!rounds->round) {
        const Tensor *element = &rounds->at->slots[last].tensor;
        if (!shape_known(&element->shape) || element->shape.rank == MAX_RANK)
            return fail(rounds->scratch, ERROR_UNSUPPORTED,
                        "it has no round, which leaves an output's shape open");
        *slot =
            (Slot){tensor_declare(element->type, shape_with(element->shape, 0, 0)), .owned = true};
        if (!tensor_alloc(&rounds->at->scope, &slot->tensor))
            return false;
    }
    return arrange(rounds, position - loop->carried, slot);
}

// An evaluation that can do without the outputs gives up on them instead of failing.
static bool check_limits(const Rounds *rounds) {
    Evaluation *at = rounds->at;
    bool optional = at->options.only_small || !at->schedule->nodes[at->next].wanted;
    at->repeats += (size_t)(rounds->end - rounds->start);
    for (size_t i = 0; i < rounds->loop->result_count; i++) {
        const Tensor *copied = &at->slots[result(rounds, i)].tensor;
        at->work += copied->data ? WORK_OF_PLAIN_TERM * (double)tensor_count(copied) : 0;
    }
    if (at->repeats > MAX_NODES)
        return fail(rounds->scratch, optional ? ERROR_UNSUPPORTED : ERROR_LIMIT,
                    "loops repeat more than the limit of %d nodes", MAX_NODES);
    if (at->work <= at->scope.context->max_work)
        return true;
    return optional ? fail(rounds->scratch, ERROR_UNSUPPORTED, "it is past the work limit")
                    : fail_past_work_limit(rounds->scratch);
}

static bool end_round(const Rounds *rounds) {
    Evaluation *at = rounds->at;
    const Loop *loop = rounds->loop;
    int goes_on = 0;
    for (size_t i = 0; rounds->round && i < rounds->end->output_count; i++) {
        Slot *all = output_slot(at, i);
        const Slot *added = &at->slots[result(rounds, !loop->scans + i)];
        if (all && (i < loop->carried ? is_gathered(rounds, i) && !gather(rounds, i, added, all)
                                      : !collect(rounds, added, all)))
            return false;
    }
    if (rounds->round && !decide(rounds, loop->scans ? ABSENT : result(rounds, 0), &goes_on))
        return false;
    if (goes_on == UNKNOWN)
        return leave_unknown(at, obstacle_upstream(at));
    if (goes_on) {
        if (!check_limits(rounds) || !begin_round(rounds, goes_on))
            return false;
        at->next = (size_t)(rounds->start - at->graph->nodes);
        return true;
    }
    for (size_t i = 0; i < rounds->end->output_count; i++) {
        Slot *slot = output_slot(at, i);
        if (slot && !(finish_output(rounds, i, slot) && settle(at, i, slot)))
            return false;
    }
    return true;
}

static bool step_either(Evaluation *at, Scope *scratch) {
    const Node *node = current_node(at);
    const Loop *loop = node->loop;
    bool starts = *node->domain;
    int first = starts ? (int)at->next : at->graph->values[node->inputs[0]].producer;
    int goes_on = UNKNOWN;
    if (first == ABSENT)
        return leave_unknown(at, NULL);
    Rounds rounds = {at, scratch, &at->graph->nodes[first], .loop = loop};
    if (starts)
        return (evaluation_skips(at, node) ||
                decide(&rounds, loop->scans || !argument(&rounds, 1) ? ABSENT : node->inputs[1],
                       &goes_on)) &&
               begin_round(&rounds, goes_on);
    const Tensor *begun = &at->slots[node->inputs[0]].tensor;
    if (!begun->data)
        return leave_unknown(at, obstacle_upstream(at));
    rounds.end = node;
    rounds.round = to_int64(tensor_at(begun, 0));
    return end_round(&rounds);
}

// What is wrong with a loop itself only holds up what depends on it.
bool step_loop(Evaluation *evaluation, Scope *scratch) {
    if (step_either(evaluation, scratch))
        return true;
    const char *obstacle = error_blames_node(scratch) ? obstacle_here(evaluation) : NULL;
    return obstacle && leave_unknown(evaluation, obstacle);
}
