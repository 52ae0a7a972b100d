// Steps for operators that only copy elements. Each element carries its position in the last bits
// of its float64, which a float32 leaves free, and the operator's own code shows where it goes.
#include "base/pool.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

#include <float.h>

// A tag of 0 marks what comes from no input, such as padding.
enum { TAG_MASK = (1 << (DBL_MANT_DIG - FLT_MANT_DIG)) - 1 };

static inline double with_tag(double value, uint64_t tag) {
    // A tagged zero would be subnormal, and a tagged infinity NaN.
    value = fabs(value) < FLT_MIN ? FLT_MIN : value;
    value = (float)(fabs(value) <= FLT_MAX ? value : copysign(FLT_MAX, value));
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits |= tag;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

static inline uint32_t tag_of(double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits & TAG_MASK;
}

typedef struct {
    const double *x; // NULL for tags alone
    uint64_t first_tag;
    double *tagged;
    uint32_t *tags;
} Tagging;

WIDE static void tag_range(void *job, size_t begin, size_t end) {
    const Tagging tagging = *(const Tagging *)job;
    for (size_t i = begin; tagging.x && i < end; i++)
        tagging.tagged[i] = with_tag(tagging.x[i], tagging.first_tag + i);
    for (size_t i = begin; !tagging.x && i < end; i++)
        tagging.tagged[i] = with_tag(1, tagging.first_tag + i);
}

WIDE static void read_tags(void *job, size_t begin, size_t end) {
    const Tagging tagging = *(const Tagging *)job;
    for (size_t i = begin; i < end; i++)
        tagging.tags[i] = tag_of(tagging.tagged[i]);
}

// Computes the call on tagged copies of the inputs in `mask`, or on tags alone.
static bool compute_tagged(OpCall *call, unsigned mask, bool with_values) {
    Tensor *inputs = operator_own_inputs(call);
    uint64_t next_tag = 1;
    for (size_t i = 0; inputs && i < call->input_count; i++) {
        if (!call->in[i] || !among_inputs(mask, i))
            continue;
        size_t count = tensor_count(&inputs[i]);
        if (next_tag + count > TAG_MASK)
            return fail(call->scope, ERROR_LIMIT, "too many elements to follow");
        const double *x = with_values ? tensor_values(call->scope, &inputs[i]) : NULL;
        double *tagged = x || !with_values ? tensor_alloc(call->scope, &inputs[i]) : NULL;
        if (!tagged)
            return false;
        parallel_ranges(call->scope, count, GRAIN, tag_range,
                        &(Tagging){x, next_tag, .tagged = tagged});
        next_tag += count;
    }
    return inputs && operator_compute(call);
}

// The gradients of all inputs in `mask`, one after the other, and then a place for the tag 0.
static double *start_sums(const BackCall *back, unsigned mask, size_t *total) {
    *total = 0;
    for (size_t i = 0; i < back->call.input_count; i++)
        *total += back->call.in[i] && among_inputs(mask, i) ? tensor_count(back->call.in[i]) : 0;
    return zeroed_values(back->call.scope, *total + 1);
}

static inline size_t place_of(uint32_t tag, size_t total) {
    return tag && tag <= total ? tag - 1 : total;
}

// The first of those inputs takes the sums themselves.
static bool share_sums(BackCall *back, unsigned mask, double *sums) {
    double *next = sums;
    bool taken = false;
    for (size_t i = 0; i < back->call.input_count; i++) {
        if (!back->call.in[i] || !among_inputs(mask, i))
            continue;
        size_t count = tensor_count(back->call.in[i]);
        if (back->wanted[i] &&
            !(back->dx[i] = taken ? scope_copy(back->call.scope, next, count, sizeof *next) : sums))
            return false;
        next += count;
        taken = true;
    }
    return true;
}

static bool step_moved(BackCall *back) {
    OpCall *call = &back->call;
    unsigned mask = call->op->backward->moved;
    const Attribute *reduction = node_attribute(call->node, "reduction");
    if (reduction && !text_equal(reduction->strings[0], "none"))
        return true;
    if (!compute_tagged(call, mask, false))
        return false;
    for (size_t i = 0; i < call->input_count; i++)
        if (call->in[i] && among_inputs(mask, i))
            scope_free(call->in[i]->data);
    size_t total = 0;
    double *sums = start_sums(back, mask, &total);
    for (size_t out = 0; sums && out < call->output_count; out++) {
        const double *dy = back->dy[out], *y = call->y[out];
        for (size_t i = 0, count = dy ? tensor_count(&call->out[out]) : 0; i < count; i++)
            sums[place_of(tag_of(y[i]), total)] += dy[i];
        scope_free(y);
    }
    return sums && share_sums(back, mask, sums);
}

static unsigned compared_inputs(const OpCall *call) {
    return call->op->backward == &BACKWARD_SELECTED ? INPUT(0) : ALL_INPUTS;
}

static bool keep_sources(OpCall *call, Scope *tape, const void **kept) {
    size_t count = tensor_count(call->out);
    if (!compute_tagged(call, compared_inputs(call), true))
        return false;
    uint32_t *sources = scope_alloc_raw(tape, count, sizeof *sources);
    if (sources)
        parallel_ranges(call->scope, count, GRAIN, read_tags,
                        &(Tagging){.tagged = call->y[0], .tags = sources});
    *kept = sources;
    return sources != NULL;
}

static bool step_selected(BackCall *back) {
    const uint32_t *sources = back->kept;
    unsigned mask = compared_inputs(&back->call);
    size_t total = 0;
    double *sums = start_sums(back, mask, &total);
    for (size_t i = 0, count = tensor_count(back->call.out); sums && i < count; i++)
        sums[place_of(sources[i], total)] += back->dy[0][i];
    return sums && share_sums(back, mask, sums);
}

// A cast to integers is a decision.
static bool step_unchanged(BackCall *back) {
    const OpCall *call = &back->call;
    if (dtype_is_float(call->out->type) || !dtype_is_float(call->in[0]->type))
        back->dx[0] = back->dy[0];
    return true;
}

#define MOVING(mask) \
    { {~(mask), ~(mask)}, (mask), .step = step_moved }

const Backward BACKWARD_UNCHANGED = {.step = step_unchanged};
const Backward BACKWARD_MOVED = MOVING(INPUT(0));
const Backward BACKWARD_CHOSEN = MOVING(INPUT(1) | INPUT(2));
const Backward BACKWARD_SCATTERED = MOVING(INPUT(0) | INPUT(2));
const Backward BACKWARD_SELECTED = {.keep = keep_sources, .step = step_selected};
const Backward BACKWARD_SELECTED_AMONG_ALL = {.keep = keep_sources, .step = step_selected};

bool step_by_slopes(BackCall *back) {
    slopes_apply(back->call.scope, back->kept, back->dy[0], tensor_count(back->call.out));
    back->dx[0] = back->dy[0];
    return true;
}
