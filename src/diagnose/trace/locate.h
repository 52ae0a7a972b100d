// Where a model and a trace part. Tensors are matched by their values, and the model goes on from
// each match, so that the stretch of nodes between matches is judged alone.
#ifndef CONVCHECK_DIAGNOSE_TRACE_LOCATE_H
#define CONVCHECK_DIAGNOSE_TRACE_LOCATE_H

#include "diagnose/coverage.h"
#include "diagnose/trace/idle.h"
#include "graph/case.h"
#include "graph/excerpt.h"
#include "graph/survey.h"
#include "graph/trace.h"

typedef struct Tracer Tracer;

// What a stretch does wrong to a model that is narrower than the other side.
typedef enum {
    LOSS_NONE,
    LOSS_CLIPPED,
    LOSS_ERASED,
    LOSS_OVERFLOW,
    LOSS_VANISHED,  // each stretch agrees, but their rounding has left one value of an output
    LOSS_SATURATED, // by an amount that is unknown. Only seeded inputs get this excuse
} LossKind;

typedef struct {
    LossKind kind;
    double low, high, step;     // of the last quantizer's levels
    double least, most, spread; // of the other side's values; the spread is their rms deviation
    int node;                   // LOSS_SATURATED; and LOSS_OVERFLOW, where `most` is above `high`
} Loss;

// One matched tensor. Errors are rms ones, over the rms of the other side's tensor.
typedef struct {
    int value;
    int main_node; // of its stretch: the last conv or product, else the last that is no cast or
                   // quantizer
    const char *tensor;      // the other side's name for it
    double local_error;      // given the matches before it
    double error;            // of the model by itself
    double allowed;          // for the local error
    size_t rows, rows_moved; // for an output of class scores: in how many the top class moved
    Loss loss;
    bool confined; // most channels agree, and the others are far off
    int item;      // of the trace, or ABSENT for a stored tensor
} Matched;

typedef struct {
    Matched layer;
    Indices nodes;  // the shortest stretch that must hold the fault, in order
    int origin;     // the conv in which the error's pattern must have begun, or ABSENT
    Indices hidden; // the products of later stretches that differ too, but share one of `nodes`
    const struct Difference *unseen; // optional: the values agree, but this is written differently
    int doubted_input; // one that it reads and that the trace may have had otherwise, or ABSENT
    // Optional: the trace's name for a tensor that it starts from, which differs too, and from
    // which nothing that agrees follows.
    const char *doubted_start;
} Parting;

// A part that did not count, and is not written alike in the other model.
typedef struct {
    const IdlePart *part;                // NULL if there is none
    const Graph *graph;                  // that has it
    const struct Difference *difference; // optional
    Fork fork;
} Unexercised;

// What two models write differently where their values agree, though other inputs might not.
enum { REWRITE_FOLDS = 1 << 0, REWRITE_OPERATORS = 1 << 1, REWRITE_LIMITS = 1 << 2 };

typedef struct {
    Tracer *tracer;
    size_t layer_count, parting_count;
    Matched *layers;   // one for each of the trace's tensors that has a place, in the graph's order
    Parting *partings; // likewise
    bool quantization_rounds; // the other side is a model that is not quantized, and this one is
    bool narrower;            // that, or this one has 16-bit floats and the other none
    bool covers_all;          // the stretches that agree vouch for every conv
    bool stored_agree;        // each stored tensor does, given the matches before it
    int rewrites;             // REWRITE_ flags
    double search_seconds;    // from the options
    size_t constant_count;    // the trace's tensors that hold one value
    int unconfirmed; // a value that nothing vouches for, though a tensor is left that could be it
    int open_output; // one that has no match, not even in another shape; or ABSENT
    Unexercised unexercised;
    const Parting *doubted; // optional: in place of partings that other inputs would explain
    Matched
        out_of_range; // the first layer whose levels do not suit seeded inputs, if it has a loss
} Located;

static inline bool is_half(DType type) {
    return type == DTYPE_FLOAT16 || type == DTYPE_BFLOAT16;
}

static inline bool is_product(const Node *node) {
    return has_flag(operator_find(node), OP_MULTIPLIES);
}

static inline bool is_integer_product(const Node *node) {
    return node_is(node, "ConvInteger") || node_is(node, "MatMulInteger");
}

static inline bool is_conversion(const Node *node) {
    return node_is(node, "Cast") || text_ends_with(node->op, "uantizeLinear");
}

// The outputs of any other node have no one value in a run.
static inline bool runs_once(const Node *node) {
    return node->branch == ABSENT && !is_loop_start(node);
}

bool is_quantized(const Graph *graph);

// For a case with a trace. Fails with ERROR_INPUT, saying why, if no tensor has a place.
bool trace_locate(Scope *scope, const Case *test_case, const Survey *survey,
                  const JudgeOptions *options, Located *located);

// Adds the convs that a stretch vouches for to a coverage, which is all zero unless it was
// measured.
bool trace_raise_coverage(Scope *scope, const Located *located, const Setup *setup,
                          Coverage *coverage);

// The nodes that make a matched value from the matches before it, as a case of their own.
// It must stay in place.
typedef struct {
    Excerpt excerpt;
    Case test_case;
    JudgeOptions options; // which allow for the types of the trace
    bool widened;         // to be judged without rounding to 16 bits
} Stretch;

bool stretch_cut(Scope *scope, const Tracer *tracer, int value, Stretch *stretch);

// Makes what the trace holds of the random nodes' values further inputs of the case, which it
// replaces by a copy and surveys again.
bool trace_supply_draws(Scope *scope, const JudgeOptions *options, const Case **test_case,
                        Survey *survey);

#endif
