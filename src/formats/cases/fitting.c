#include "formats/cases/fitting.h"

#include "formats/packed.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static Shape move_axis(Shape shape, int from, int to) {
    int64_t size = shape.dim[from];
    for (int step = from < to ? 1 : -1; from != to; from += step)
        shape.dim[from] = shape.dim[from + step];
    shape.dim[to] = size;
    return shape;
}

static bool fits_moved(const Shape *given, const Shape *wanted, int from, int to) {
    if (given->rank < 3)
        return false;
    Shape moved = move_axis(*given, from, to);
    return shape_compatible(&moved, wanted);
}

// NULL if no other order or number of axes would fit.
static const char *layout_hint(const Shape *given, const Shape *wanted) {
    int last = given->rank - 1;
    if (fits_moved(given, wanted, last, 1))
        return "it looks channels-last (NHWC), and the model takes channels first (NCHW)";
    if (fits_moved(given, wanted, 1, last))
        return "it looks channels-first (NCHW), and the model takes channels last (NHWC)";
    if (given->rank + 1 == wanted->rank) {
        Shape batched = *given;
        batched.dim[batched.rank++] = 1;
        batched = move_axis(batched, given->rank, 0);
        if (shape_compatible(&batched, wanted))
            return "the batch axis is missing";
        if (fits_moved(&batched, wanted, given->rank, 1))
            return "the batch axis is missing, and it looks channels-last (NHWC) instead of NCHW";
    }
    if (given->rank == wanted->rank + 1 && given->dim[0] == 1) {
        Shape inner = move_axis(*given, 0, last);
        inner.rank--;
        if (shape_compatible(&inner, wanted))
            return "it has one leading axis too many";
    }
    return NULL;
}

static Snippet misfit_hint(const Graph *graph, int value, const Shape *given) {
    const Shape *wanted = &graph->values[value].declared.shape;
    const char *layout = layout_hint(given, wanted);
    for (size_t i = 0; i < graph->input_count; i++) {
        const Value *other = &graph->values[graph->inputs[i]];
        const Shape *its = &other->declared.shape;
        if (its->rank != UNKNOWN && (layout ? shape_equal : shape_compatible)(given, its))
            return snippet_format("; it would fit '%s', so the inputs may be swapped", other->name);
    }
    if (layout)
        return snippet_format("; %s", layout);
    if (shape_count(given) == shape_count(wanted))
        return (Snippet){"; the number of values is right, so it may need a reshape"};
    return (Snippet){""};
}

static bool check_shape(Scope *scope, const Graph *graph, int value, const Shape *given) {
    const Value *input = &graph->values[value];
    return shape_compatible(given, &input->declared.shape) ||
           fail(scope, ERROR_INPUT, "the shape %s does not fit the input '%s', which is %s%s",
                shape_text(given).text, input->name, shape_text(&input->declared.shape).text,
                misfit_hint(graph, value, given).text);
}

static bool holds_exactly(DType from, DType to, double value) {
    bool was_rounded = (from == DTYPE_INT64 || from == DTYPE_UINT64) && fabs(value) >= 0x1p53;
    if (!isfinite(value))
        return dtype_is_float(to);
    return !was_rounded && value >= dtype_lowest(to) && value <= dtype_highest(to) &&
           dtype_round(to, value) == value;
}

// Rounding would be a guess at what the runtime was given, so it is left to the user.
static bool convert(Scope *scope, const Value *input, Tensor *tensor) {
    DType type = input->declared.type;
    for (size_t i = 0, count = tensor_count(tensor); i < count; i++) {
        double value = tensor_at(tensor, i);
        if (!holds_exactly(tensor->type, type, value))
            return fail(scope, ERROR_INPUT,
                        "the data is %s, but the input '%s' is %s, which cannot hold element %zu "
                        "(%.16g) exactly; save the data as %s, as the runtime got it",
                        dtype_name(tensor->type), input->name, dtype_name(type), i, value,
                        dtype_name(type));
    }
    tensor->type = type;
    return true;
}

// What inputs and outputs have in common.
static bool fit_kind(Scope *scope, const Value *value, Tensor *tensor) {
    DType type = value->declared.type;
    if (type == DTYPE_BFLOAT16 && tensor->type == DTYPE_UINT16) // numpy has only its bits
        tensor->type = tensor->storage = DTYPE_BFLOAT16;
    if (type != DTYPE_UNKNOWN && !dtype_size(type))
        *tensor = tensor_declare(type, tensor->shape);
    return tensor->data || !dtype_size(type) ||
           fail(scope, ERROR_INPUT, "the data is %s, but '%s' is %s", dtype_name(tensor->type),
                value->name, dtype_name(type));
}

bool fit_input(Scope *scope, const Graph *graph, int value, Tensor *tensor) {
    const Value *input = &graph->values[value];
    if (!fit_kind(scope, input, tensor) || !check_shape(scope, graph, value, &tensor->shape))
        return false;
    return input->declared.type == DTYPE_UNKNOWN || input->declared.type == tensor->type ||
           convert(scope, input, tensor);
}

bool fit_output(Scope *scope, const Graph *graph, int value, Tensor *tensor) {
    return fit_kind(scope, &graph->values[value], tensor);
}

bool shape_parse(Scope *scope, const char *text, Shape *shape) {
    *shape = (Shape){0};
    for (const char *at = text; isdigit((unsigned char)*at);) {
        char *end = NULL;
        if (!rank_check(scope, (size_t)shape->rank + 1))
            return false;
        shape->dim[shape->rank++] = strtoll(at, &end, 10);
        if (!*end)
            return shape_check(scope, shape);
        if (!strchr("xX,", *end))
            break;
        at = end + 1;
    }
    return fail(scope, ERROR_INPUT, "'%s' is not a shape such as 1x3x224x224", text);
}

static bool find_shaped_input(Scope *scope, const IndexedModel *model, const char *option,
                              const char *equals, int *value) {
    if (equals) {
        const char *name = text_format(scope, "%.*s", (int)(equals - option), option);
        return name && model_require(scope, model, SIDE_INPUTS, name, value);
    }
    if (model->graph.input_count != 1)
        return fail(scope, ERROR_INPUT, "%s has %zu inputs, so the shape needs NAME= before it",
                    model->graph.file, model->graph.input_count);
    *value = model->graph.inputs[0];
    return true;
}

bool fix_shape(Scope *scope, const IndexedModel *model, const char *option, Bindings *inputs) {
    const Graph *graph = &model->graph;
    const char *equals = strrchr(option, '=');
    int value = ABSENT;
    Shape shape;
    if (!find_shaped_input(scope, model, option, equals, &value) ||
        !shape_parse(scope, equals ? equals + 1 : option, &shape))
        return fail_at(scope, "--shape %s", option);
    if (!check_shape(scope, graph, value, &shape))
        return fail_at(scope, "--shape %s: %s", option, graph->file);
    const Tensor *given = bindings_find(inputs, value);
    if (given && !shape_equal(&given->shape, &shape))
        return fail(scope, ERROR_INPUT, "--shape %s: %s: the input '%s' is already given as %s",
                    option, graph->file, graph->values[value].name, shape_text(&given->shape).text);
    Tensor declared = tensor_declare(graph->values[value].declared.type, shape);
    return given || graph->values[value].initializer ||
           bindings_add(scope, inputs, value, &declared);
}
