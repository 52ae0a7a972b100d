#include "conv/validate.h"

#include <inttypes.h>
#include <string.h>

// Keeps every product of two sizes or attributes, and sums of those, inside int64.
enum { MAX_EXTENT = 1 << 30 };

#define invalid(scope, ...) fail(scope, ERROR_INVALID, __VA_ARGS__)

static bool within_extent(Scope *scope, const char *name, const int64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i] > MAX_EXTENT)
            return fail(scope, ERROR_LIMIT, "%s holds %" PRId64 ", past the limit of 2^30", name,
                        values[i]);
    return true;
}

static bool check_operand(Scope *scope, const char *name, const Shape *shape) {
    if (shape->rank == UNKNOWN)
        return true;
    if (shape->rank < 3)
        return invalid(scope, "%s has shape %s, but needs two leading axes and a spatial one", name,
                       shape_text(shape).text);
    return within_extent(scope, snippet_format("%s's shape", name).text, shape->dim,
                         (size_t)shape->rank);
}

// Without a shape to go by, the first list says how many spatial axes the others must have.
static int64_t rank_from_lists(const ConvAttributes *attributes) {
    const AxisList *lists[] = {&attributes->kernel_shape, &attributes->strides,
                               &attributes->dilations, &attributes->output_padding};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (lists[i]->given)
            return max_i64((int64_t)lists[i]->count, 1);
    return attributes->pads.given ? max_i64((int64_t)attributes->pads.count / 2, 1) : UNKNOWN;
}

static bool find_rank(Scope *scope, const ConvAttributes *attributes, const Shape *x,
                      const Shape *w, int *rank) {
    if (x->rank != UNKNOWN && w->rank != UNKNOWN && x->rank != w->rank)
        return invalid(scope, "X has shape %s and W has shape %s, but their ranks must be equal",
                       shape_text(x).text, shape_text(w).text);
    if (!check_operand(scope, "X", x) || !check_operand(scope, "W", w))
        return false;
    int64_t known = max_i64(x->rank, w->rank);
    int64_t spatial = known != UNKNOWN ? known - 2 : rank_from_lists(attributes);
    if (spatial > MAX_SPATIAL)
        return fail(scope, ERROR_LIMIT, "%" PRId64 " spatial axes are past the limit of %d",
                    spatial, MAX_SPATIAL);
    *rank = (int)spatial;
    return true;
}

static bool read_list(Scope *scope, const char *name, const AxisList *list, int length,
                      int64_t least, int64_t *values) {
    if (!list->given)
        return true;
    if (list->count != (size_t)length)
        return invalid(scope, "%s is %s, but must have %d value%s, %s each spatial axis", name,
                       ints_text(list->values, list->count).text, length, plural(length),
                       text_equal(name, "pads") ? "a begin and an end for" : "one for");
    for (int i = 0; i < length; i++) {
        if (list->values[i] < least)
            return invalid(scope, "%s[%d] is %" PRId64 ", but must %s", name, i, list->values[i],
                           least ? "be at least 1" : "not be negative");
        values[i] = list->values[i];
    }
    return within_extent(scope, name, list->values, list->count);
}

static bool read_auto_pad(Scope *scope, const ConvAttributes *attributes, ConvSpec *spec) {
    const char *name = attributes->auto_pad;
    if (!name || !*name)
        return true;
    while (!text_equal(name, auto_pad_name(spec->auto_pad)))
        if (spec->auto_pad++ == AUTO_PAD_SAME_LOWER)
            return invalid(scope,
                           "auto_pad is \"%.80s\", but must be NOTSET, VALID, SAME_UPPER or "
                           "SAME_LOWER, in capitals",
                           name);
    if (spec->auto_pad != AUTO_PAD_NOTSET && attributes->pads.given)
        return invalid(scope, "pads is %s and auto_pad is %s, but only one of them may be given",
                       ints_text(attributes->pads.values, attributes->pads.count).text, name);
    return true;
}

static bool read_group(Scope *scope, const ConvAttributes *attributes, ConvSpec *spec) {
    spec->group = attributes->group;
    if (spec->group < 1)
        return invalid(scope, "group is %" PRId64 ", but must be at least 1", spec->group);
    return within_extent(scope, "group", &spec->group, 1);
}

static bool check_kernel(Scope *scope, const ConvAttributes *attributes, int rank, Shape *w) {
    int64_t kernel[MAX_SPATIAL];
    if (!read_list(scope, "kernel_shape", &attributes->kernel_shape, rank, 1, kernel))
        return false;
    Shape as_given = *w;
    for (int i = 0; i < rank; i++) {
        int64_t *size = &w->dim[i + 2];
        if (*size == 0)
            return invalid(scope, "W has shape %s, but a kernel needs a tap on each axis",
                           shape_text(w).text);
        if (!attributes->kernel_shape.given)
            continue;
        if (*size != UNKNOWN && *size != kernel[i])
            return invalid(scope, "kernel_shape is %s, but must match W, whose shape is %s",
                           ints_text(kernel, (size_t)rank).text, shape_text(&as_given).text);
        *size = kernel[i];
    }
    return true;
}

static bool read_output_padding(Scope *scope, const ConvAttributes *attributes, ConvSpec *spec) {
    if (!read_list(scope, "output_padding", &attributes->output_padding, spec->rank, 0,
                   spec->output_padding))
        return false;
    for (int i = 0; i < spec->rank; i++)
        if (spec->output_padding[i] >= max_i64(spec->strides[i], spec->dilations[i]))
            return invalid(scope,
                           "output_padding[%d] is %" PRId64 ", but must be below the stride "
                           "(%" PRId64 ") or the dilation (%" PRId64 ")",
                           i, spec->output_padding[i], spec->strides[i], spec->dilations[i]);
    return true;
}

static bool lists_batch(const AxisList *output_shape, int rank) {
    return output_shape->given && output_shape->count == (size_t)rank + 2;
}

static bool read_lists(Scope *scope, const ConvAttributes *attributes, ConvSpec *spec) {
    int rank = spec->rank;
    int64_t pads[2 * MAX_SPATIAL] = {0};
    AxisList spatial = attributes->output_shape;
    if (lists_batch(&spatial, rank))
        spatial = (AxisList){true, (size_t)rank, spatial.values + 2};
    spec->has_output_shape = spatial.given;
    if (!read_list(scope, "strides", &attributes->strides, rank, 1, spec->strides) ||
        !read_list(scope, "dilations", &attributes->dilations, rank, 1, spec->dilations) ||
        !read_list(scope, "pads", &attributes->pads, 2 * rank, 0, pads) ||
        !read_list(scope, "output_shape", &spatial, rank, 1, spec->output_shape))
        return false;
    memcpy(spec->pads_begin, pads, (size_t)rank * sizeof *pads);
    memcpy(spec->pads_end, pads + rank, (size_t)rank * sizeof *pads);
    return read_output_padding(scope, attributes, spec);
}

static bool differ(int64_t a, int64_t b) {
    return a != UNKNOWN && b != UNKNOWN && a != b;
}

static bool check_channels(Scope *scope, const ConvPlan *plan, const Shape *x, const Shape *w) {
    const char *layout = plan->transposed ? "[C, M/group, k...]" : "[M, C/group, k...]";
    int64_t channels = x->dim[1];
    if (differ(channels, plan->in_channels))
        return invalid(scope,
                       "X has %" PRId64 " channel%s, but W, which is %s, has shape %s and so, "
                       "with group %" PRId64 ", takes %" PRId64,
                       channels, plural(channels), layout, shape_text(w).text, plan->groups,
                       plan->in_channels);
    if (channels != UNKNOWN && channels % plan->groups)
        return invalid(scope,
                       "X has %" PRId64 " channel%s, but group (%" PRId64 ") must divide that",
                       channels, plural(channels), plan->groups);
    if (w->dim[0] != UNKNOWN && w->dim[0] % plan->groups)
        return invalid(scope,
                       "W, which is %s, has shape %s, but group (%" PRId64 ") must divide its "
                       "first size",
                       layout, shape_text(w).text, plan->groups);
    return true;
}

static bool check_bias(Scope *scope, const ConvPlan *plan, const Shape *b) {
    Shape expected = SHAPE(plan->out_channels);
    if (!b || shape_compatible(b, &expected))
        return true;
    return invalid(scope, "the bias B has shape %s, but must be %s, one value per output channel",
                   shape_text(b).text, shape_text(&expected).text);
}

static bool check_listed_batch(Scope *scope, const AxisList *list, const ConvPlan *plan) {
    if (!lists_batch(list, plan->rank))
        return true;
    Shape leading = SHAPE(plan->batch, plan->out_channels);
    if (list->values[0] >= 0 && list->values[1] >= 0 && !differ(list->values[0], plan->batch) &&
        !differ(list->values[1], plan->out_channels))
        return true;
    return invalid(scope, "output_shape is %s, but the batch and channels that it lists must be %s",
                   ints_text(list->values, list->count).text, shape_text(&leading).text);
}

static bool check_sizes(Scope *scope, const ConvPlan *plan) {
    for (int i = 0; i < plan->rank; i++) {
        const ConvAxis *axis = &plan->axis[i];
        if (axis->in == UNKNOWN || axis->kernel == UNKNOWN || axis->out >= 1)
            continue;
        if (plan->transposed)
            return invalid(scope,
                           "on spatial axis %d the input size %" PRId64 " and pads %s give an "
                           "output size of %" PRId64 ", but some output must be left",
                           i, axis->in, conv_pads_text(plan).text, axis->out);
        return invalid(scope,
                       "on spatial axis %d the input is %" PRId64 " long, %" PRId64 " with pads, "
                       "but must hold the dilated kernel's span of %" PRId64,
                       i, axis->in, axis->in + axis->pad_begin + axis->pad_end, conv_span(axis));
    }
    return true;
}

bool conv_validate(Scope *scope, const ConvAttributes *attributes, const Shape *x, const Shape *w,
                   const Shape *b, ConvSpec *spec) {
    *spec = conv_spec_default(attributes->transposed, UNKNOWN);
    if (!read_auto_pad(scope, attributes, spec) || !read_group(scope, attributes, spec) ||
        !find_rank(scope, attributes, x, w, &spec->rank))
        return false;
    if (spec->rank == UNKNOWN)
        return check_bias(scope, &(ConvPlan){.out_channels = UNKNOWN}, b);
    Shape input = x->rank == UNKNOWN ? shape_unknown(spec->rank + 2) : *x;
    Shape weights = w->rank == UNKNOWN ? shape_unknown(spec->rank + 2) : *w;
    if (!check_kernel(scope, attributes, spec->rank, &weights) ||
        !read_lists(scope, attributes, spec))
        return false;
    ConvPlan plan = conv_resolve(spec, &input, &weights);
    Shape output = conv_output_shape(&plan);
    return check_channels(scope, &plan, &input, &weights) && check_bias(scope, &plan, b) &&
           check_listed_batch(scope, &attributes->output_shape, &plan) &&
           check_sizes(scope, &plan) && shape_check(scope, &output);
}

unsigned conv_untested_rules(const Shape *x, const Shape *w) {
    unsigned rules = 0;
    if (x->rank == UNKNOWN || w->rank == UNKNOWN)
        rules |= RULE_RANKS | RULE_CHANNELS | RULE_SIZE;
    else if (x->dim[1] == UNKNOWN || shape_product(w, 0, 2) == UNKNOWN)
        rules |= RULE_CHANNELS;
    if (w->rank == UNKNOWN || shape_product(w, 2, w->rank) == UNKNOWN)
        rules |= RULE_KERNEL | RULE_SIZE;
    if (shape_product(x, 2, x->rank) == UNKNOWN)
        rules |= RULE_SIZE;
    return rules;
}

const char *conv_rule_text(ConvRule rule) {
    switch (rule) {
    case RULE_RANKS: return "that X and W have one rank";
    case RULE_CHANNELS: return "that the channels fit W and the group count";
    case RULE_KERNEL: return "that kernel_shape matches W";
    default: return "that the padded input holds the kernel and leaves an output";
    }
}
