#include "commands/laws/show.h"

#include <math.h>

// A larger witness is given by its non-zero elements only.
enum { LARGEST_DENSE = 1 << 14 };

static json_t *json_of_numbers(const double *values, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = json_push(list, json_of_number(values[i]));
    return list;
}

static json_t *json_of_witness(Scope *scope, const Witness *witness) {
    if (!witness->present)
        return json_null();
    json_t *object = json_pack("{so so so}", "shape", json_of_shape(&witness->shape), "offsets",
                               json_of_ints(witness->offsets, witness->count), "values",
                               json_of_numbers(witness->values, witness->count));
    if (shape_count(&witness->shape) > LARGEST_DENSE)
        return object;
    Tensor dense;
    bool ok = witness_tensor(scope, witness, &dense);
    return json_put(object, "data", ok ? json_of_numbers(dense.data, tensor_count(&dense)) : NULL);
}

static json_t *json_of_example(const Law *law) {
    json_t *object = json_object();
    for (size_t i = 0; i < law->exhibit_count; i++) {
        const Tensor *tensor = &law->exhibits[i].tensor;
        object = json_put(object, law->exhibits[i].label,
                          json_pack("{so so}", "shape", json_of_shape(&tensor->shape), "data",
                                    json_of_numbers(tensor->data, tensor_count(tensor))));
    }
    return object;
}

static json_t *json_of_unseen(const NodeLaws *node) {
    const UnseenIndices *along = node->unseen.along;
    json_t *axes = json_array();
    for (int axis = 2; axis < node->x.rank; axis++)
        axes = json_push(axes, json_of_ints(along[axis].items, along[axis].count));
    return json_pack("{sI so so}", "count", (json_int_t)node->unseen.count, "channels",
                     json_of_ints(along[1].items, along[1].count), "axes", axes);
}

static json_t *json_of_shifts(const NodeLaws *node) {
    json_t *rows = json_array();
    size_t rank = (size_t)node->spec.rank;
    for (size_t i = 0; i < node->shifts.count; i++) {
        const ShiftRow *row = &node->shifts.rows[i];
        rows = json_push(
            rows, json_pack("{so so sb so so so}", "input", json_of_ints(row->input, rank),
                            "output", json_of_ints(row->output, rank), "preserved", row->preserved,
                            "zero", json_of_number(row->error[BORDER_CONSTANT]), "reflected",
                            json_of_number(row->error[BORDER_REFLECT]), "repeated",
                            json_of_number(row->error[BORDER_EDGE])));
    }
    return rows;
}

static json_t *json_of_law(Scope *scope, const NodeLaws *node, LawId id) {
    const Law *law = &node->laws[id];
    json_t *object = json_pack(
        "{so ss so so so sb so}", "node", json_of_text(node->name), "law", law_name(id), "holds",
        law->holds == HOLDS_UNDECIDED ? json_null() : json_boolean(law->holds == HOLDS_YES),
        "residual", isnan(law->residual) ? json_null() : json_of_number(law->residual), "witness",
        json_of_witness(scope, &law->witness), "broken", law->broken, "message",
        json_of_text(law->message));
    if (law->exhibit_count)
        object = json_put(object, "example", json_of_example(law));
    if (id == LAW_INJECTIVE && !law->unchecked)
        object = json_put(object, "unseen", json_of_unseen(node));
    if (id == LAW_SHIFT && node->shifts.count)
        object = json_put(object, "shifts", json_of_shifts(node));
    return object;
}

static json_t *json_of_node(const NodeLaws *node) {
    return json_pack("{so so so so so so so}", "node", json_of_text(node->name), "op",
                     json_of_text(node->op), "x", json_of_shape(&node->x), "w",
                     json_of_shape(&node->w), "y", json_of_shape(&node->y), "checkerboard",
                     json_of_text(node->checkerboard), "notes",
                     json_of_texts(node->notes.items, node->notes.count));
}

json_t *json_of_case_laws(Scope *scope, const CaseLaws *laws) {
    const CaseResult *result = &laws->result;
    json_t *entries = json_array(), *nodes = json_array();
    for (size_t i = 0; i < laws->node_count; i++) {
        nodes = json_push(nodes, json_of_node(&laws->nodes[i]));
        for (int id = 0; id < LAW_COUNT; id++)
            entries = json_push(entries, json_of_law(scope, &laws->nodes[i], (LawId)id));
    }
    return json_pack("{so so ss so so so}", "path", json_of_text(result->path), "name",
                     json_of_text(result->name), "verdict", verdict_name(result->verdict),
                     "message", json_of_text(result->message), "laws", entries, "nodes", nodes);
}
