// Einsum, as matrix products of one operand after the other.
#include "graph/ops/arguments.h"
#include "graph/ops/composition.h"
#include "graph/ops/families.h"

#include <string.h>

// A label is a letter's code, or below MAX_RANK for an axis that "..." stands for.
enum { LABEL_COUNT = 'z' + 1 };

typedef struct {
    int count;
    int labels[MAX_RANK];
} Axes;

typedef struct {
    Axes *operands, result;
    int64_t sizes[LABEL_COUNT];
    int uses[LABEL_COUNT];
    int dotted; // the most axes that any "..." stands for
} Equation;

static int position_of(const Axes *axes, int label) {
    for (int i = 0; i < axes->count; i++)
        if (axes->labels[i] == label)
            return i;
    return ABSENT;
}

static bool append_label(Axes *axes, int label) {
    if (axes->count == MAX_RANK)
        return false;
    axes->labels[axes->count++] = label;
    return true;
}

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Reads up to the next comma, arrow or end. "..." stands for the last `dotted` of its labels.
static bool read_axes(const char **text, int dotted, Axes *axes) {
    bool has_dots = false;
    for (; **text && !strchr(",-", **text); ++*text) {
        if (!has_dots && strncmp(*text, "...", 3) == 0) {
            has_dots = true;
            *text += 2;
            for (int label = MAX_RANK - dotted; label < MAX_RANK; label++)
                if (!append_label(axes, label))
                    return false;
        } else if (**text != ' ' && !(is_letter(**text) && append_label(axes, **text))) {
            return false;
        }
    }
    return true;
}

static bool read_operand(const char **text, const Shape *shape, Equation *equation, Axes *axes) {
    const char *start = *text;
    Axes letters = {0};
    if (!read_axes(&start, 0, &letters) || letters.count > shape->rank ||
        !read_axes(text, shape->rank - letters.count, axes) || axes->count != shape->rank)
        return false;
    equation->dotted = (int)max_i64(equation->dotted, shape->rank - letters.count);
    for (int i = 0; i < axes->count; i++) {
        int label = axes->labels[i];
        int64_t *size = &equation->sizes[label];
        if (!equation->uses[label]++ || *size == 1)
            *size = shape->dim[i];
        else if (shape->dim[i] != 1 && !size_merge(size, shape->dim[i]))
            return false;
    }
    return true;
}

// Without an arrow, the result has what "..." stands for, and then each letter that occurs once.
static bool read_result(const char *text, Equation *equation) {
    Axes *result = &equation->result;
    for (int label = 0; !*text && label < LABEL_COUNT; label++)
        if ((label < MAX_RANK ? equation->uses[label] > 0 : equation->uses[label] == 1) &&
            !append_label(result, label))
            return false;
    if (!*text)
        return true;
    if (strncmp(text, "->", 2) != 0)
        return false;
    text += 2;
    bool ok = read_axes(&text, equation->dotted, result) && !*text;
    for (int i = 0; i < result->count; i++)
        ok &= equation->uses[result->labels[i]] && position_of(result, result->labels[i]) == i;
    return ok;
}

static bool read_equation(OpCall *call, Equation *equation) {
    const Attribute *attribute = NULL;
    *equation = (Equation){.operands = scope_alloc(call->scope, call->input_count, sizeof(Axes))};
    if (!equation->operands || !inputs_check_present(call) ||
        !READ_OPTIONS(call, {"equation", .required = true, .attribute = &attribute,
                             .type = ATTRIBUTE_STRING}))
        return false;
    const char *text = attribute->strings[0];
    bool ok = true;
    for (size_t i = 0; ok && i < call->input_count; i++)
        ok = (i == 0 || *text++ == ',') &&
             read_operand(&text, &call->in[i]->shape, equation, &equation->operands[i]);
    return (ok && read_result(text, equation)) ||
           fail(call->scope, ERROR_INVALID, "the equation \"%.100s\" does not fit the inputs",
                attribute->strings[0]);
}

static Shape shape_of(const Equation *equation, const Axes *axes) {
    Shape shape = {.rank = axes->count};
    for (int i = 0; i < axes->count; i++)
        shape.dim[i] = equation->sizes[axes->labels[i]];
    return shape;
}

typedef struct {
    Part part;
    Axes axes; // each label once, and none of size 1
} Factor;

// An axis of size 1 only broadcasts, and a repeated label takes the diagonal.
static Factor factor_of(Composition *c, const Equation *equation, size_t position) {
    const Axes *given = &equation->operands[position];
    const Shape *shape = &c->call->in[position]->shape;
    Factor factor = {.part = part_input(c, position)};
    int64_t strides[MAX_RANK], steps[MAX_RANK] = {0}, at[MAX_RANK] = {0};
    shape_strides(shape, strides);
    for (int i = 0; i < given->count; i++) {
        if (shape->dim[i] == 1)
            continue;
        if (position_of(&factor.axes, given->labels[i]) == ABSENT)
            append_label(&factor.axes, given->labels[i]);
        steps[position_of(&factor.axes, given->labels[i])] += strides[i];
    }
    Shape kept = shape_of(equation, &factor.axes);
    if (shape_count(&kept) == shape_count(shape))
        return (Factor){part_view(c, factor.part, kept), factor.axes};
    Part offsets = 0;
    double *values = part_table(c, DTYPE_INT64, kept, &offsets);
    for (int64_t i = 0; values && i < shape_count(&kept);
         i++, index_next(kept.rank, kept.dim, at)) {
        values[i] = 0;
        for (int axis = 0; axis < kept.rank; axis++)
            values[i] += (double)(at[axis] * steps[axis]);
    }
    factor.part =
        STEP(c, "Gather", {part_view(c, factor.part, SHAPE(shape_count(shape))), offsets});
    return factor;
}

// Sorts a factor's axes into groups, and makes one axis of each group.
static Part grouped(Composition *c, const Equation *equation, const Factor *factor,
                    const Axes *const *groups, int count) {
    int64_t order[MAX_RANK] = {0};
    Shape shape = {.rank = count};
    for (int group = 0, next = 0; group < count; group++) {
        shape.dim[group] = 1;
        for (int i = 0; i < groups[group]->count; i++) {
            int label = groups[group]->labels[i], position = position_of(&factor->axes, label);
            if (position == ABSENT)
                continue;
            order[next++] = position;
            shape.dim[group] *= equation->sizes[label];
        }
    }
    return part_view(c, part_transposed(c, factor->part, order), shape);
}

// Sums over the axes that neither `other` nor anything later has.
static Factor reduced(Composition *c, const Equation *equation, Factor factor, const Axes *other,
                      const bool *later) {
    Axes kept = {0}, summed = {0};
    for (int i = 0; i < factor.axes.count; i++) {
        int label = factor.axes.labels[i];
        append_label(later[label] || position_of(other, label) != ABSENT ? &kept : &summed, label);
    }
    if (!summed.count)
        return factor;
    Part rows = grouped(c, equation, &factor, (const Axes *[]){&kept, &summed}, 2);
    Part sums = STEP(c, "ReduceSum", {rows, part_scalar(c, DTYPE_INT64, 1)});
    return (Factor){part_view(c, sums, shape_of(equation, &kept)), kept};
}

static bool multiply_factors(Composition *c, const Equation *equation, Factor *left, Factor right,
                             const bool *later) {
    Axes batch = {0}, rows = {0}, depth = {0}, columns = {0};
    *left = reduced(c, equation, *left, &right.axes, later);
    right = reduced(c, equation, right, &left->axes, later);
    for (int i = 0; i < left->axes.count; i++) {
        int label = left->axes.labels[i];
        bool shared = position_of(&right.axes, label) != ABSENT;
        append_label(!shared ? &rows : later[label] ? &batch : &depth, label);
    }
    for (int i = 0; i < right.axes.count; i++)
        if (position_of(&left->axes, right.axes.labels[i]) == ABSENT)
            append_label(&columns, right.axes.labels[i]);
    if (batch.count + rows.count + columns.count > MAX_RANK)
        return fail(c->call->scope, ERROR_LIMIT, "a product has more than %d axes", MAX_RANK);
    Part a = grouped(c, equation, left, (const Axes *[]){&batch, &rows, &depth}, 3);
    Part b = grouped(c, equation, &right, (const Axes *[]){&batch, &depth, &columns}, 3);
    left->axes = batch;
    for (int i = 0; i < rows.count + columns.count; i++)
        append_label(&left->axes, i < rows.count ? rows.labels[i] : columns.labels[i - rows.count]);
    left->part = part_view(c, STEP(c, "MatMul", {a, b}), shape_of(equation, &left->axes));
    return true;
}

static bool compose_einsum(Composition *c) {
    OpCall *call = c->call;
    Equation equation;
    if (!read_equation(call, &equation))
        return false;
    Shape shape = shape_of(&equation, &equation.result);
    for (size_t i = 0; i < call->input_count; i++)
        if (!shape_known(&call->in[i]->shape)) {
            part_table(c, call->out->type, shape, &c->results[0]);
            return true;
        }
    Factor product = {0};
    bool later[LABEL_COUNT];
    for (size_t i = 0; i < call->input_count; i++) {
        for (int axis = 0; axis < equation.operands[i].count; axis++)
            equation.uses[equation.operands[i].labels[axis]]--;
        for (int label = 0; label < LABEL_COUNT; label++)
            later[label] = equation.uses[label] || position_of(&equation.result, label) != ABSENT;
        Factor factor = factor_of(c, &equation, i);
        if (i == 0)
            product = reduced(c, &equation, factor, &(Axes){0}, later);
        else if (!multiply_factors(c, &equation, &product, factor, later))
            return false;
    }
    c->results[0] =
        part_view(c, grouped(c, &equation, &product, (const Axes *[]){&equation.result}, 1), shape);
    return true;
}

const Operator EINSUM_OPERATORS[] = {
    {"Einsum", .required = 1, COMPOSED(compose_einsum, OP_MULTIPLIES)},
    {0},
};
