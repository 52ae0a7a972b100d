#include "diagnose/trace/constants.h"

#include "base/file.h"
#include "diagnose/trace/tracer.h"
#include "graph/evaluate.h"
#include "graph/ops/vector.h"
#include "tolerance/comparison.h"

#include <float.h>
#include <math.h>
#include <string.h>

// Folding rounds a constant a few times, and a quantizer that makes up for its errors moves a
// weight by a few levels.
static const double CONSTANT_ROUNDINGS = 4;

// A marked change is more than this share of the constant's largest value, and more than float16
// converters add to keep a value from vanishing.
static const double MARKED_SHARE = 0.01, MARKED_LEAST = 1e-6;

// From here on a magnitude stands for "no limit". Converters clamp to it, or to more.
static const double BOUNDLESS = 1e4;

// The share of two vectors' squared difference that one factor must explain. Of FEW independent
// differences, it does so less than once in a million times.
static const double SCALED_SHARE = 0.99;

enum { PIECE = 512 };

typedef struct {
    Tensor values, scale, zero, factor; // all but the first may lack data
    size_t run;                         // of values that share a scale
} Loaded;

Constant constant_at(const Cutter *cutter, int value) {
    const Graph *graph = cutter->graph;
    int made = value == ABSENT ? ABSENT : graph->values[value].producer;
    const Node *node = made == ABSENT ? NULL : &graph->nodes[made];
    if (!node || !text_equal(node->op, "DequantizeLinear"))
        return (Constant){cutter, value, ABSENT, ABSENT, .factor = ABSENT};
    const Attribute *axis = node_attribute(node, "axis");
    return (Constant){cutter,
                      node_input(node, 0),
                      node_input(node, 1),
                      node_input(node, 2),
                      axis && axis->ints ? *axis->ints : 1,
                      .factor = ABSENT};
}

// Levels that are made from a constant can be allowed for, but not what is computed from levels.
static bool follows_from_levels(const Graph *graph) {
    for (size_t i = 0; i < graph->node_count; i++)
        if (reads_levels(&graph->nodes[i]) || is_integer_product(&graph->nodes[i]))
            return true;
    return false;
}

// Leaves the tensor without data if it was rounded to unknown levels.
static bool read_value(Scope *scope, const Cutter *cutter, int value, Tensor *tensor) {
    Excerpt excerpt;
    *tensor = value == ABSENT ? (Tensor){0} : cutter->graph->values[value].declared;
    if (value == ABSENT || cutter->graph->values[value].producer == ABSENT)
        return true;
    *tensor = (Tensor){0};
    if (!excerpt_cut(scope, cutter, &(Indices){1, &value}, &excerpt))
        return false;
    if (excerpt.given.count || follows_from_levels(&excerpt.graph))
        return true;
    if (!graph_evaluate_some(scope, &excerpt.graph, &(Bindings){0}, (EvaluationOptions){0},
                             &excerpt.ends))
        return false;
    *tensor = excerpt.ends.items->tensor;
    return true;
}

// Of levels, only those with a scale for each channel, or one for all, are read.
static bool load(Scope *scope, const Constant *constant, Loaded *loaded) {
    *loaded = (Loaded){.run = SIZE_MAX / 2};
    if (!read_value(scope, constant->cutter, constant->value, &loaded->values) ||
        !read_value(scope, constant->cutter, constant->scale, &loaded->scale) ||
        !read_value(scope, constant->cutter, constant->zero, &loaded->zero) ||
        !read_value(scope, constant->cutter, constant->factor, &loaded->factor))
        return false;
    if (constant->transposed && loaded->values.data && loaded->values.shape.rank == 2 &&
        constant->scale == ABSENT)
        return tensor_transpose(scope, &loaded->values, (int[]){1, 0}, &loaded->values);
    if (constant->scale == ABSENT || !loaded->values.data)
        return true;
    const Shape *shape = &loaded->values.shape;
    int64_t axis = constant->axis + (constant->axis < 0 ? shape->rank : 0);
    size_t scales = loaded->scale.data ? tensor_count(&loaded->scale) : 0;
    bool by_channel = axis >= 0 && axis < shape->rank && scales && loaded->scale.shape.rank == 1 &&
                      (size_t)shape->dim[axis] == scales;
    if (by_channel && scales > 1)
        loaded->run = (size_t)shape_product(shape, (int)axis + 1, shape->rank);
    if ((scales != 1 && !by_channel) || constant->transposed ||
        !(holds_levels(loaded->values.type) || loaded->values.type == DTYPE_INT32) ||
        (constant->factor != ABSENT &&
         !(loaded->factor.data && tensor_count(&loaded->factor) == 1)) ||
        (constant->zero != ABSENT && !(loaded->zero.data && tensor_count(&loaded->zero))))
        loaded->values.data = NULL;
    return true;
}

static bool same_bytes(const Tensor *a, const Tensor *b) {
    return a->storage == b->storage && dtype_is_float(a->storage) && dtype_size(a->storage) > 1 &&
           memcmp(a->data, b->data, tensor_count(a) * dtype_size(a->storage)) == 0;
}

typedef struct {
    double value, rounding;
    bool saturated; // it is a last level, to which larger weights are clipped
} Element;

typedef struct {
    double size, zero;
} Levels;

static Levels levels_at(const Loaded *loaded, size_t offset) {
    size_t channel = offset / loaded->run;
    return (Levels){
        tensor_at(&loaded->scale, channel % tensor_count(&loaded->scale)) *
            (loaded->factor.data ? tensor_at(&loaded->factor, 0) : 1),
        loaded->zero.data ? tensor_at(&loaded->zero, channel % tensor_count(&loaded->zero)) : 0};
}

static Element element_at(const Loaded *loaded, size_t offset) {
    DType type = loaded->values.type;
    double value = tensor_at(&loaded->values, offset);
    if (!loaded->scale.data)
        return (Element){value,
                         .rounding = dtype_roundoff(type) * fabs(value) + dtype_tiniest(type)};
    Levels levels = levels_at(loaded, offset);
    double step = levels.size, zero = levels.zero;
    return (Element){(value - zero) * step,
                     fabs(step) * (1 + dtype_roundoff(loaded->scale.type) * fabs(value - zero)),
                     dtype_size(type) &&
                         (value <= dtype_lowest(type) + 1 || value == dtype_highest(type))};
}

static bool is_clipped(Element level, Element other) {
    return level.saturated && other.value / level.value > 1;
}

bool is_marked_change(double ours, double theirs, double largest) {
    bool boundless = fmin(ours, theirs) >= BOUNDLESS || fmax(ours, theirs) <= -BOUNDLESS;
    return !boundless &&
           distance(ours, theirs) > fmax(MARKED_SHARE * fmin(largest, BOUNDLESS), MARKED_LEAST);
}

WIDE static void apply_step(double *values, size_t count, double zero, double step) {
    for (size_t i = 0; i < count; i++)
        values[i] = (values[i] - zero) * step;
}

// Gives a rounding that is at most that of any of the elements, beside their own share.
static double read_piece(const Loaded *loaded, size_t first, size_t count, double *values) {
    double least = INFINITY;
    tensor_read(&loaded->values, first, count, values);
    for (size_t done = 0, length = 0; loaded->scale.data && done < count; done += length) {
        Levels levels = levels_at(loaded, first + done);
        length = (size_t)min_i64((int64_t)(count - done),
                                 (int64_t)(loaded->run - (first + done) % loaded->run));
        apply_step(values + done, length, levels.zero, levels.size);
        least = fabs(levels.size) < least ? fabs(levels.size) : least;
    }
    return loaded->scale.data ? least : dtype_tiniest(loaded->values.type);
}

WIDE static size_t count_apart(const double *a, const double *b, size_t count, double least,
                               double share) {
    size_t apart = 0;
    for (size_t i = 0; i < count; i++)
        apart += !(fabs(a[i] - b[i]) <= least + share * fabs(b[i])) | (fabs(b[i]) > DBL_MAX);
    return apart;
}

// A quick look, which most pieces pass. It adds their values to `largest`.
static bool piece_agrees(const Loaded *ours, const Loaded *theirs, size_t first, size_t count,
                         double *largest) {
    double a[PIECE], b[PIECE];
    double least = fmax(read_piece(ours, first, count, a), read_piece(theirs, first, count, b));
    double share = fmax(dtype_roundoff(ours->values.type), dtype_roundoff(theirs->values.type));
    *largest = fmax(*largest, values_largest_finite(b, count));
    return !count_apart(a, b, count, CONSTANT_ROUNDINGS / 2 * least, share);
}

static void compare_values(const Loaded *ours, const Loaded *theirs,
                           ConstantDifference *difference) {
    double worst = -1, largest = 0, least_of_theirs = INFINITY;
    for (size_t i = 0, count = tensor_count(&ours->values); i < count; i++) {
        size_t left = count - i < PIECE ? count - i : PIECE;
        if (i % PIECE == 0 && piece_agrees(ours, theirs, i, left, &largest)) {
            i += left - 1;
            continue;
        }
        Element a = element_at(ours, i), b = element_at(theirs, i);
        double error = distance(a.value, b.value);
        largest = fabs(b.value) > largest ? fabs(b.value) : largest;
        if (error == 0 || is_clipped(a, b) || is_clipped(b, a) ||
            (error <= CONSTANT_ROUNDINGS * fmax(a.rounding, b.rounding) && isfinite(error)))
            continue;
        bool alike = !difference->differing || fabs(a.value) == difference->clamp;
        difference->clamp = alike ? fabs(a.value) : 0;
        least_of_theirs = fmin(least_of_theirs, fabs(b.value));
        difference->differing++;
        if (error > worst) {
            worst = error;
            difference->our_worst = a.value;
            difference->their_worst = b.value;
        }
    }
    // A lone value that is smaller shows no clamp, unless it lies where converters put one.
    bool clamped = least_of_theirs > difference->clamp &&
                   (tensor_count(&ours->values) > 1 || difference->clamp >= BOUNDLESS);
    for (size_t i = 0; clamped && difference->clamp && i < tensor_count(&ours->values); i++)
        clamped = fabs(element_at(ours, i).value) <= difference->clamp;
    difference->clamp = clamped ? difference->clamp : 0;
    difference->marked = difference->differing &&
                         (dtype_is_float(ours->values.type) || ours->scale.data) &&
                         is_marked_change(difference->our_worst, difference->their_worst, largest);
}

static bool is_scaled(const Loaded *ours, const Loaded *theirs) {
    size_t count = tensor_count(&ours->values);
    double squares = 0, products = 0, errors = 0;
    for (size_t i = 0; i < count; i++) {
        double value = element_at(theirs, i).value, error = element_at(ours, i).value - value;
        squares += value * value;
        products += value * error;
        errors += error * error;
    }
    return count >= FEW && products * products > SCALED_SHARE * squares * errors;
}

static void drop_pages(const Tensor *tensor) {
    if (tensor->mapped && tensor->data)
        file_drop_pages(tensor->data, tensor_count(tensor) * dtype_size(tensor->storage));
}

bool constants_compare(Scope *scope, const Constant *ours, const Constant *theirs,
                       ConstantDifference *difference) {
    Scope scratch = scope_open(scope->context);
    Loaded a = {0}, b = {0};
    bool ok = load(&scratch, ours, &a) && load(&scratch, theirs, &b);
    if (ok && ours->value == ABSENT && b.values.data) {
        a.values = tensor_declare(DTYPE_FLOAT64, b.values.shape);
        double *zeros = tensor_alloc(&scratch, &a.values);
        if ((ok = zeros != NULL))
            values_fill(zeros, tensor_count(&a.values), 0);
    }
    difference->compared =
        ok && a.values.data && b.values.data && tensor_count(&a.values) == tensor_count(&b.values);
    if (difference->compared && (a.scale.data || b.scale.data || !same_bytes(&a.values, &b.values)))
        compare_values(&a, &b, difference);
    difference->scaled = difference->marked && b.values.shape.rank == 1 &&
                         (ours->value == ABSENT || is_scaled(&a, &b));
    drop_pages(&a.values);
    drop_pages(&b.values);
    scope_close(&scratch);
    return ok;
}

bool constant_is_bound(Scope *scope, const Constant *constant, bool *bounds) {
    Loaded loaded;
    if (!load(scope, constant, &loaded))
        return false;
    *bounds = loaded.values.data && tensor_count(&loaded.values) == 1 &&
              fabs(element_at(&loaded, 0).value) < BOUNDLESS;
    return true;
}
