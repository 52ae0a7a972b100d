#include "kernel/layer.h"

#include <string.h>

const char *bug_name(Bug bug) {
    static const char *const NAMES[] = {
        "none",
#define BUG(name, ...) #name,
#include "kernel/bugs.inc"
#undef BUG
    };
    return NAMES[bug];
}

Bug bug_find(const char *name) {
    Bug bug = BUG_COUNT - 1;
    while (bug != BUG_NONE && !text_equal(bug_name(bug), name))
        bug--;
    return bug;
}

// A stray read stays within the tensor.
static double x_at(const Layer *l, int64_t offset) {
    return l->x[(offset % l->x_count + l->x_count) % l->x_count] - l->x_zero;
}

static double w_at(const Layer *l, int64_t offset) {
    return l->weights[(offset % l->w_count + l->w_count) % l->w_count];
}

static bool in_tail(int64_t index, int64_t size, int64_t block) {
    return index >= size - size % block;
}

static bool filter_is_zero(const Layer *l, int64_t map) {
    int64_t i = 0;
    while (i < l->terms && w_at(l, map * l->terms + i) == 0)
        i++;
    return i == l->terms;
}

static double level(const Layer *l, double steps) {
    return saturate(l->type, steps + l->y_zero);
}

// As x86's vpmaddubsw does, on the stored integers.
static void saturate_pair(const Layer *l, Term *t) {
    double product = (t->x + l->x_zero) * (t->w + l->w_zero[t->map]), pair = t->pending + product;
    t->pending = t->k % 2 ? 0 : product;
    t->sum += t->k % 2 ? saturate(DTYPE_INT16, pair) - pair : 0;
}

static bool is(const Element *e, const char *op) {
    return node_is(e->call->node, op);
}

static bool follows(const Element *e, const char *op) {
    return text_equal(e->before, op);
}

static bool feeds(const Element *e, const char *op) {
    return text_equal(e->after, op);
}

// NaN if the node lacks that input.
static double operand(const Element *e, size_t position, int64_t index) {
    const Tensor *tensor = op_input(e->call, position);
    return tensor ? tensor_at(tensor, (size_t)index % tensor_count(tensor)) : NAN;
}

static double number(const Element *e, const char *name, double absent) {
    const Attribute *attribute = node_attribute(e->call->node, name);
    return attribute ? attribute->floats[0] : absent;
}

static bool has_mode(const Element *e, const char *mode) {
    const Attribute *given = node_attribute(e->call->node, "mode");
    return is(e, "Pad") && text_equal(given ? given->strings[0] : "constant", mode);
}

static bool in_added_column(const Element *e) {
    const Attribute *pads = node_attribute(e->call->node, "pads");
    int last = e->call->out->shape.rank - 1;
    int64_t begin = pads ? pads->ints[last] : (int64_t)operand(e, 1, last);
    return e->column < begin || e->column >= begin + e->call->in[0]->shape.dim[last];
}

static double normalised(const Element *e, double deviation) {
    return (e->a - operand(e, 3, e->channel)) / deviation * operand(e, 1, e->channel) +
           operand(e, 2, e->channel);
}

// Each function below expands the list, keeping the rows of its own stages.
#define KEEP(...) __VA_ARGS__
#define DROP(...)
#define BUG(name, stage, when, ...) IN_##stage(ROW(BUG_##name, when, __VA_ARGS__))

#define ROW(bug, when, ...) met[bug] = (when);
#define IN_SETUP KEEP
#define IN_TERM KEEP
#define IN_SUM KEEP
#define IN_OUTPUT KEEP
#define IN_NODE DROP

static bool note_reached(Kernel *kernel, const bool *met) {
    for (Bug bug = 0; bug < BUG_COUNT; bug++)
        kernel->reached[bug] |= met[bug];
    return met[kernel->bug];
}

bool bug_strikes_layer(Kernel *kernel, const Layer *l) {
    bool met[BUG_COUNT] = {false};
#include "kernel/bugs.inc"
    return note_reached(kernel, met);
}

#undef IN_SETUP
#undef IN_TERM
#undef IN_SUM
#undef IN_OUTPUT
#undef IN_NODE
#define IN_SETUP DROP
#define IN_TERM DROP
#define IN_SUM DROP
#define IN_OUTPUT DROP
#define IN_NODE KEEP

bool bug_strikes_node(Kernel *kernel, const Element *e) {
    bool met[BUG_COUNT] = {false};
#include "kernel/bugs.inc"
    return note_reached(kernel, met);
}

#undef ROW
#define ROW(id, when, ...) \
    if (bug == (id)) {     \
        __VA_ARGS__;       \
    }

void bug_in_node(Bug bug, Element *e) {
#include "kernel/bugs.inc"
}

#undef IN_NODE
#undef IN_SETUP
#define IN_NODE DROP
#define IN_SETUP KEEP

void bug_in_setup(Bug bug, Layer *l) {
#include "kernel/bugs.inc"
}

#undef IN_SETUP
#undef IN_TERM
#define IN_SETUP DROP
#define IN_TERM KEEP

void bug_in_term(Bug bug, const Layer *l, Term *t) {
#include "kernel/bugs.inc"
}

#undef IN_TERM
#undef IN_SUM
#define IN_TERM DROP
#define IN_SUM KEEP

void bug_in_sum(Bug bug, const Layer *l, Term *t) {
#include "kernel/bugs.inc"
}

#undef IN_SUM
#undef IN_OUTPUT
#define IN_SUM DROP
#define IN_OUTPUT KEEP

void bug_in_output(Bug bug, const Layer *l, Term *t) {
#include "kernel/bugs.inc"
}
