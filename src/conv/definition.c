#include "conv/definition.h"

#include "base/pool.h"

#include <math.h>

typedef enum { TAP_INSIDE, TAP_IN_PADDING, TAP_ABSENT } Tap;

// The input position that tap j joins to output position o.
static Tap locate_tap(bool transposed, const ConvAxis *axis, int64_t o, int64_t j, int64_t *i) {
    if (!transposed) {
        *i = o * axis->stride + j * axis->dilation - axis->pad_begin;
        return *i >= 0 && *i < axis->in ? TAP_INSIDE : TAP_IN_PADDING;
    }
    int64_t scaled = o + axis->pad_begin - j * axis->dilation; // o = i * s + j * d - p
    *i = scaled / axis->stride;
    return scaled % axis->stride == 0 && *i >= 0 && *i < axis->in ? TAP_INSIDE : TAP_ABSENT;
}

void conv_visit_terms(const ConvPlan *plan, const int64_t *at, TermVisitor *visit, void *state) {
    Shape x = conv_input_shape(plan), w = conv_weight_shape(plan);
    int64_t group_inputs = plan->in_channels / plan->groups;
    int64_t group_outputs = plan->out_channels / plan->groups;
    int64_t map = at[1], first_channel = map / group_outputs * group_inputs;
    for (int64_t c = 0; c < group_inputs; c++) {
        ConvTerm term = {.x_index = {at[0], first_channel + c}};
        term.w_index[0] = plan->transposed ? first_channel + c : map;
        term.w_index[1] = plan->transposed ? map % group_outputs : c;
        do {
            Tap tap = TAP_INSIDE;
            for (int i = 0; i < plan->rank; i++) {
                Tap on_axis = locate_tap(plan->transposed, &plan->axis[i], at[i + 2],
                                         term.w_index[i + 2], &term.x_index[i + 2]);
                tap = on_axis > tap ? on_axis : tap;
            }
            if (tap != TAP_ABSENT) {
                term.x_offset = tap == TAP_INSIDE ? shape_offset(&x, term.x_index) : -1;
                term.w_offset = shape_offset(&w, term.w_index);
                visit(state, &term);
            }
        } while (index_next(plan->rank, w.dim + 2, term.w_index + 2));
    }
}

typedef struct {
    const Tensor *x, *w;
    double sum;
} Sum;

static void add_product(void *state, const ConvTerm *term) {
    Sum *sum = state;
    double x = term->x_offset < 0 ? 0 : tensor_at(sum->x, (size_t)term->x_offset);
    sum->sum += x * tensor_at(sum->w, (size_t)term->w_offset);
}

double conv_element(const ConvPlan *plan, const Tensor *x, const Tensor *w, const Tensor *b,
                    const int64_t *at) {
    Sum sum = {x, w, 0};
    conv_visit_terms(plan, at, add_product, &sum);
    return b && b->data ? sum.sum + tensor_at(b, (size_t)at[1]) : sum.sum;
}

typedef struct {
    const ConvPlan *plan;
    const Tensor *x, *w, *b;
    double *y;
    size_t first;
} Elements;

static void compute_elements(void *job, size_t begin, size_t end) {
    const Elements *elements = job;
    Shape shape = conv_output_shape(elements->plan);
    int64_t at[MAX_RANK];
    shape_index(&shape, (int64_t)(elements->first + begin), at);
    for (size_t i = elements->first + begin; i < elements->first + end; i++) {
        elements->y[i] = conv_element(elements->plan, elements->x, elements->w, elements->b, at);
        index_next(shape.rank, shape.dim, at);
    }
}

bool conv_definition(Scope *scope, const ConvPlan *plan, const Tensor *x, const Tensor *w,
                     const Tensor *b, double *y) {
    enum { TERMS_PER_TASK = 1 << 16, TASKS_PER_REPORT = 256 };
    Shape shape = conv_output_shape(plan);
    Elements elements = {plan, x, w, b, .first = 0};
    int64_t count = shape_count(&shape), grain = TERMS_PER_TASK / (conv_terms(plan) + 1) + 1;
    elements.y = y;
    for (int64_t first = 0; first < count; first += grain * TASKS_PER_REPORT) {
        if (first && !scope_progress(scope, "convolving", (size_t)first, (size_t)count))
            return false;
        elements.first = (size_t)first;
        parallel_ranges(scope, (size_t)min_i64(count - first, grain * TASKS_PER_REPORT),
                        (size_t)grain, compute_elements, &elements);
    }
    return true;
}

static void add_unless_padding(void *state, const ConvTerm *term) {
    if (term->x_offset >= 0)
        add_product(state, term);
}

static bool meets_padding(const ConvPlan *plan, const int64_t *at) {
    for (int i = 0; i < plan->rank; i++) {
        int64_t first = at[i + 2] * plan->axis[i].stride - plan->axis[i].pad_begin;
        if (first < 0 || first + conv_span(&plan->axis[i]) > plan->axis[i].in)
            return true;
    }
    return false;
}

void conv_skip_padding(const ConvPlan *plan, const Tensor *x, const Tensor *w, const Tensor *b,
                       double *y) {
    Shape shape = conv_output_shape(plan);
    int64_t at[MAX_RANK] = {0};
    for (int64_t i = 0, count = shape_count(&shape); i < count; i++) {
        if (isnan(y[i]) && meets_padding(plan, at)) {
            Sum sum = {x, w, b ? tensor_at(b, (size_t)at[1]) : 0};
            conv_visit_terms(plan, at, add_unless_padding, &sum);
            y[i] = sum.sum;
        }
        index_next(shape.rank, shape.dim, at);
    }
}
