#include "graph/ops/arguments.h"

#include <inttypes.h>
#include <string.h>

static AttributeType expected_type(const Option *option) {
    if (option->integer || option->flag || option->dtype) {
        return ATTRIBUTE_INT;
    }
    if (option->real) {
        return ATTRIBUTE_FLOAT;
    }
    if (option->list) {
        return ATTRIBUTE_INTS;
    }
    return option->choice ? ATTRIBUTE_STRING : option->type;
}

static bool read_choice(OpCall *call, const Option *option, const char *value) {
    for (int i = 0; option->choices[i]; i++) {
        if (text_equal(option->choices[i], value)) {
            *option->choice = i;
            return true;
        }
    }
    return fail(call->scope, ERROR_UNSUPPORTED, "%s \"%s\" is not supported", option->name, value);
}

// 0 leaves the type as it is.
static bool read_dtype(OpCall *call, const Option *option, int64_t value) {
    if (value < option->required || value > INT8_MAX)
        return fail(call->scope, ERROR_INVALID, "%s is %" PRId64 ", which is not a type",
                    option->name, value);
    *option->dtype = value ? (DType)value : *option->dtype;
    return true;
}

static bool read_option(OpCall *call, const Option *option, const Attribute *attribute) {
    AttributeType type = expected_type(option);
    if (type && attribute->type != type) {
        return fail(call->scope, ERROR_INVALID, "attribute %s must be %s", option->name,
                    attribute_type_text(type));
    }
    if (option->integer) {
        *option->integer = attribute->ints[0];
    } else if (option->flag) {
        *option->flag = attribute->ints[0] != 0;
    } else if (option->dtype) {
        return read_dtype(call, option, attribute->ints[0]);
    } else if (option->real) {
        *option->real = attribute->floats[0];
    } else if (option->list) {
        *option->list =
            (IntList){.given = true, .count = (int64_t)attribute->count, .values = attribute->ints};
    } else if (option->choice) {
        return read_choice(call, option, attribute->strings[0]);
    } else if (option->attribute) {
        *option->attribute = attribute;
    }
    return true;
}

// ONNX reserves names that begin with two underscores for tools' own notes.
static bool is_annotation(const char *name) {
    return strncmp(name, "__", 2) == 0 || text_equal(name, "consumed_inputs");
}

bool options_read(OpCall *call, const Option *options, size_t count) {
    for (size_t i = 0; i < call->node->attribute_count; i++) {
        const Attribute *attribute = &call->node->attributes[i];
        size_t at = 0;
        while (at < count && !text_equal(options[at].name, attribute->name)) {
            at++;
        }
        if (at == count && !is_annotation(attribute->name)) {
            return fail(call->scope, ERROR_UNSUPPORTED, "attribute %s is not supported",
                        attribute->name);
        }
        if (at < count && !read_option(call, &options[at], attribute)) {
            return false;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (options[i].required && !node_attribute(call->node, options[i].name)) {
            return fail(call->scope, ERROR_INVALID, "attribute %s is missing", options[i].name);
        }
    }
    return true;
}

bool list_from_input(OpCall *call, size_t position, IntList *list) {
    const Tensor *input = op_input(call, position);
    if (!input) {
        return true;
    }
    *list = (IntList){.given = true, .count = shape_count(&input->shape)};
    list->pending = !input->data && list->count != 0;
    if (list->pending) {
        return true;
    }
    int64_t *values = scope_alloc_raw(call->scope, (size_t)list->count, sizeof *values);
    for (int64_t i = 0; values && i < list->count; i++) {
        values[i] = to_int64(tensor_at(input, (size_t)i));
    }
    list->values = values;
    return values != NULL;
}

bool list_check_length(OpCall *call, const IntList *list, const char *name, int64_t length) {
    if (list->given && !size_merge(&length, list->count)) {
        return fail(call->scope, ERROR_INVALID,
                    "%s has %" PRId64 " value%s, but must have %" PRId64, name, list->count,
                    plural(list->count), length);
    }
    return true;
}

bool list_read_bounded(OpCall *call, const IntList *list, const char *name, int length,
                       int64_t lowest, int64_t *values) {
    if (list->count > 0 && !list_check_length(call, list, name, length)) {
        return false;
    }
    for (int i = 0; i < list->count; i++) {
        values[i] = list->values[i];
        if (values[i] < lowest || values[i] > INT32_MAX) {
            return fail(call->scope, values[i] < lowest ? ERROR_INVALID : ERROR_LIMIT,
                        "%s[%d] is %" PRId64 ", but must be from %" PRId64 " to %d", name, i,
                        values[i], lowest, INT32_MAX);
        }
    }
    return true;
}

bool axis_resolve(OpCall *call, int64_t *axis, int rank) {
    if (*axis < -rank || *axis >= rank) {
        return fail(call->scope, ERROR_INVALID, "axis %" PRId64 " does not exist at rank %d", *axis,
                    rank);
    }
    *axis += *axis < 0 ? rank : 0;
    return true;
}

bool axes_resolve(OpCall *call, const IntList *list, int rank, int *axes) {
    unsigned seen = 0;
    for (int64_t i = 0; i < list->count; i++) {
        int64_t axis = list->values[i];
        if (!axis_resolve(call, &axis, rank)) {
            return false;
        }
        if (seen & (1U << axis)) {
            return fail(call->scope, ERROR_INVALID, "axis %" PRId64 " is listed twice", axis);
        }
        seen |= 1U << axis;
        axes[i] = (int)axis;
    }
    return true;
}

bool axes_mask(OpCall *call, const IntList *list, int rank, unsigned *mask) {
    *mask = 0;
    for (int64_t i = 0; i < list->count; i++) {
        int64_t axis = list->values[i];
        if (!axis_resolve(call, &axis, rank)) {
            return false;
        }
        *mask |= 1U << axis;
    }
    return true;
}

bool output_check_settled(OpCall *call, int64_t size, int64_t inferred) {
    return size == inferred ||
           fail(call->scope, ERROR_UNSUPPORTED, "its operands changed after its size was settled");
}

bool output_rank(OpCall *call, int64_t rank) {
    if (rank > MAX_RANK) {
        return fail(call->scope, ERROR_LIMIT, "the output has rank %" PRId64 "; the limit is %d",
                    rank, MAX_RANK);
    }
    call->out->shape = shape_unknown((int)rank);
    return true;
}

bool output_from_list(OpCall *call, const IntList *sizes) {
    if (!output_rank(call, sizes->count)) {
        return false;
    }
    for (int axis = 0; !sizes->pending && axis < sizes->count; axis++) {
        if (sizes->values[axis] < 0) {
            return fail(call->scope, ERROR_INVALID, "shape %s has a negative size",
                        ints_text(sizes->values, (size_t)sizes->count).text);
        }
        call->out->shape.dim[axis] = sizes->values[axis];
    }
    return true;
}

bool input_check_rank(OpCall *call, size_t position, int lowest, int highest) {
    const Tensor *input = op_input(call, position);
    if (!input || (input->shape.rank >= lowest && input->shape.rank <= highest)) {
        return true;
    }
    bool low = input->shape.rank < lowest;
    return fail(call->scope, ERROR_INVALID, "input %zu has shape %s, but its rank must be at %s %d",
                position, shape_text(&input->shape).text, low ? "least" : "most",
                low ? lowest : highest);
}

bool input_check_shape(OpCall *call, size_t position, Shape shape) {
    const Tensor *input = op_input(call, position);
    if (input && !shape_compatible(&input->shape, &shape)) {
        return fail(call->scope, ERROR_INVALID, "input %zu has shape %s, but must be %s", position,
                    shape_text(&input->shape).text, shape_text(&shape).text);
    }
    return true;
}

bool input_check_scalar(OpCall *call, size_t position) {
    const Tensor *input = op_input(call, position);
    int64_t one = 1;
    if (input && !size_merge(&one, shape_count(&input->shape))) {
        return fail(call->scope, ERROR_INVALID, "input %zu has shape %s, but must be one value",
                    position, shape_text(&input->shape).text);
    }
    return true;
}

bool inputs_check_present(OpCall *call) {
    for (size_t i = 0; i < call->input_count; i++) {
        if (!call->in[i]) {
            return fail(call->scope, ERROR_INVALID, "input %zu is missing", i);
        }
    }
    return true;
}

double input_scalar(const OpCall *call, size_t position, double fallback) {
    const Tensor *input = op_input(call, position);
    return input ? tensor_at(input, 0) : fallback;
}

bool input_read_integer(OpCall *call, size_t position, int64_t *value) {
    const Tensor *input = op_input(call, position);
    if (!input_check_scalar(call, position))
        return false;
    if (input && input->data)
        *value = to_int64(tensor_at(input, 0));
    return true;
}

bool output_wanted(const OpCall *call, size_t position) {
    return position < call->node->output_count && call->node->outputs[position] != ABSENT;
}

int64_t size_from_real(double value) {
    return min_i64(to_int64(value), MAX_ELEMENTS + 1);
}

int64_t size_sum(int64_t a, int64_t b) {
    return a == UNKNOWN || b == UNKNOWN ? UNKNOWN : size_from_real((double)a + (double)b);
}

int64_t size_product(int64_t a, int64_t b) {
    return a == UNKNOWN || b == UNKNOWN ? UNKNOWN : size_from_real((double)a * (double)b);
}

bool size_merge(int64_t *size, int64_t other) {
    if (*size == UNKNOWN) {
        *size = other;
    }
    return other == UNKNOWN || *size == other;
}
