#include "commands/fix/links.h"

#include "graph/ops/pad.h"

// The opsets from which an operator takes its settings as inputs, or behaves as it does today.
enum {
    PAD_NAMES_PADS = 2,
    RESHAPE_TAKES_INPUTS = 5,
    ADD_BROADCASTS = 7,
    SLICE_TAKES_INPUTS = 10,
    PAD_TAKES_INPUTS = 11,
    UNSQUEEZE_TAKES_INPUTS = 13,

};

static Link *add_link(Linker linker, const char *op) {
    Link *link = APPEND(linker.scope, linker.chain->links, linker.chain->count);
    if (link)
        link->op = op;
    return link;
}

static bool add_attribute(Scope *scope, Link *link, const char *name, AttributeType type,
                          const int64_t *values, int count) {
    const int64_t *kept = scope_copy(scope, values, (size_t)count, sizeof *values);
    link->attributes[link->attribute_count++] =
        (Attribute){name, type, (size_t)count, .ints = kept};
    return kept != NULL;
}

// As an input from the opset `since`, and as an attribute before.
static bool add_list(Linker linker, Link *link, int since, const char *name, const int64_t *values,
                     int count) {
    if (linker.opset < since)
        return add_attribute(linker.scope, link, name, ATTRIBUTE_INTS, values, count);
    const int64_t *kept = scope_copy(linker.scope, values, (size_t)count, sizeof *values);
    link->constants[link->constant_count++] =
        (Tensor){.type = DTYPE_INT64, .shape = SHAPE(count), .data = kept, .storage = DTYPE_INT64};
    return kept != NULL;
}

static bool link_cast(Linker linker, int64_t type) {
    Link *link = add_link(linker, "Cast");
    return link && add_attribute(linker.scope, link, "to", ATTRIBUTE_INT, &type, 1);
}

bool link_pad(Linker linker, int rank, const Margins *margins, Border border, double value,
              DType type) {
    if (linker.opset < PAD_TAKES_INPUTS && !dtype_is_float(type)) // such a Pad takes only floats
        return link_cast(linker, DTYPE_FLOAT32) &&
               link_pad(linker, rank, margins, border, value, DTYPE_FLOAT32) &&
               link_cast(linker, type);
    int64_t pads[2 * MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) {
        pads[i + 2] = margins->begin[i];
        pads[rank + 2 + i + 2] = margins->end[i];
    }
    Link *link = add_link(linker, "Pad");
    const double *constant = link ? scope_copy(linker.scope, &value, 1, sizeof value) : NULL;
    if (!constant ||
        !add_list(linker, link, PAD_TAKES_INPUTS,
                  linker.opset < PAD_NAMES_PADS ? "paddings" : "pads", pads, 2 * (rank + 2)))
        return false;
    link->attributes[link->attribute_count++] =
        (Attribute){"mode", ATTRIBUTE_STRING, 1, .strings = &PAD_MODES[border]};
    if (value != 0 && linker.opset < PAD_TAKES_INPUTS)
        link->attributes[link->attribute_count++] =
            (Attribute){"value", ATTRIBUTE_FLOAT, 1, .floats = constant};
    else if (value != 0)
        link->constants[link->constant_count++] = tensor_wrap(type, (Shape){0}, constant);
    return true;
}

bool link_slice(Linker linker, int rank, const Margins *margins) {
    int64_t ends[MAX_SPATIAL] = {0}, axes[MAX_SPATIAL] = {0};
    for (int i = 0; i < rank; i++) {
        ends[i] = margins->end[i] ? -margins->end[i] : INT32_MAX;
        axes[i] = i + 2;
    }
    Link *link = add_link(linker, "Slice");
    return link && add_list(linker, link, SLICE_TAKES_INPUTS, "starts", margins->begin, rank) &&
           add_list(linker, link, SLICE_TAKES_INPUTS, "ends", ends, rank) &&
           add_list(linker, link, SLICE_TAKES_INPUTS, "axes", axes, rank);
}

bool link_bias(Linker linker, int rank, Chain *bias) {
    static const int64_t COUNTING[MAX_SPATIAL] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    Link *add = add_link(linker, "Add");
    if (!add)
        return false;
    add->takes_handed_on = true;
    if (linker.opset < ADD_BROADCASTS)
        return add_attribute(linker.scope, add, "broadcast", ATTRIBUTE_INT, COUNTING, 1) &&
               add_attribute(linker.scope, add, "axis", ATTRIBUTE_INT, COUNTING, 1);
    linker.chain = bias;
    Link *unsqueeze = add_link(linker, "Unsqueeze");
    return unsqueeze && add_list(linker, unsqueeze, UNSQUEEZE_TAKES_INPUTS, "axes", COUNTING, rank);
}

bool link_gather(Linker linker, int64_t axis, const Tensor *indices) {
    Link *link = add_link(linker, "Gather");
    if (!link)
        return false;
    link->constants[link->constant_count] = *indices;
    link->constants[link->constant_count++].type = DTYPE_INT64;
    return add_attribute(linker.scope, link, "axis", ATTRIBUTE_INT, &axis, 1);
}

bool link_rearrangement(Linker linker, const Tensor *offsets) {
    Link *flatten = add_link(linker, "Reshape");
    return flatten && add_list(linker, flatten, RESHAPE_TAKES_INPUTS, "shape", &(int64_t){-1}, 1) &&
           link_gather(linker, 0, offsets);
}
