// What the evaluator asks of an operator. Each is one row in its family's table under ops/.
#ifndef CONVCHECK_GRAPH_OPERATOR_H
#define CONVCHECK_GRAPH_OPERATOR_H

#include "graph/graph.h"

typedef struct Operator Operator;
typedef struct ConvCall ConvCall;
typedef struct Backward Backward;

// Places where ONNX, onnxruntime and PyTorch do not all agree, so that two readings are right.
typedef enum {
    DISPUTE_POOL_OVERHANG = 1 << 0,
    DISPUTE_RESIZE_CORNERS = 1 << 1,
    DISPUTE_RESIZE_SAME_SIZE = 1 << 2,
    DISPUTE_NEAREST_TIE = 1 << 3,
    DISPUTE_PRODUCT_WRAPS = 1 << 4,
    DISPUTE_SKIPPED_TAPS = 1 << 5,
    DISPUTE_POOL_CROPS = 1 << 6,
    DISPUTE_CLIP_INFINITY = 1 << 7,
    DISPUTE_QUANTIZE_PRECISION = 1 << 8,
    DISPUTE_SLICE_END = 1 << 9,
    DISPUTE_CAP_BEFORE_MASK = 1 << 10,
    DISPUTE_UNPOOL_INDICES = 1 << 11,
    DISPUTE_QUANTIZE_TRUNCATES = 1 << 12,
    DISPUTE_CAST_SATURATES = 1 << 13,
    DISPUTE_RESIZE_SAME_AXIS = 1 << 14,
    DISPUTE_RESIZE_TO_ONE = 1 << 15,
    DISPUTE_LONE_QUERY = 1 << 16,
    DISPUTE_NO_KEY_AVERAGES = 1 << 17,
    DISPUTE_NO_KEY_IS_NAN = 1 << 18,
    DISPUTE_ABSORBED_SCORES = 1 << 19,
    DISPUTE_EMPTY_MEAN = 1 << 20,
} Dispute;

enum { FIRST_WITH_ONE_COUNT = 19 }; // the opset from which DISPUTE_POOL_OVERHANG is settled

// One application of an operator. Errors need not name the node: the evaluator adds that.
typedef struct {
    Scope *scope; // for scratch; closed after the node
    const Operator *op;
    const Node *node;
    size_t input_count, output_count;
    const Tensor *const *in; // NULL where absent; use op_input past `required` inputs
    Tensor *out;             // start with the first input's type and an unknown rank
    double terms;            // infer sets this if each output element sums more than 1 term
    double slowness;         // and this, above 1, if such a term takes longer than usual
    const double *const *x;  // compute: each input as float64, but NULL for `stored_inputs`
    double *const *y;        // compute: room for each output, also one that the node leaves out
    double *spare;           // optional: input 0's data, if nothing reads it afterwards
    // A hook may set the next two. `slip` is a relative error in what is worked out on the side:
    // Resize's positions, a cell's gates, and a quantizer's levels before they are rounded. Above
    // 0, it also makes a selection take the last of equal values, not the first. Unless 0, it
    // shuffles an open order.
    double slip;
    uint64_t slip_seed;      // for an operator whose slips go in many directions
    unsigned other_readings; // a bit for each Dispute in which to take the less common reading
    unsigned disputes;       // compute: a bit for each Dispute that this call stands on
    double blur;             // while a tape keeps the call: see tape_blur
    ConvCall *conv;          // OP_CONV only
} OpCall;

// The first five say how an operator rounds.
typedef enum {
    OP_EXACT = 1 << 0,        // only moves or selects values, so it never rounds
    OP_DISCRETE = 1 << 1,     // a tiny change in a float input can flip the result
    OP_ACCUMULATES = 1 << 2,  // sums terms that may cancel
    OP_APPROXIMATED = 1 << 3, // runtimes' formulas have an absolute error, as for Sigmoid
    OP_QUANTIZES = 1 << 4,    // rounds its first output to integers
    OP_VIEW = 1 << 5,         // output 0 is input 0's data under a new shape; compute may be NULL
    OP_IN_PLACE = 1 << 6,     // y[0] may be x[0] itself when their counts agree
    OP_SHAPE_ONLY = 1 << 7,   // computes from known input shapes, without their data
    OP_MULTIPLIES = 1 << 8,   // its terms run on the fast path, so they cost little
    OP_CONV = 1 << 9,
    OP_COMPOSED = 1 << 10,  // of other operators: see ops/composition.h
    OP_SELECTS = 1 << 11,   // its operands' values decide which rows it gives, and maybe how many
    OP_SEQUENCES = 1 << 12, // takes or gives a sequence, of which nothing is known without data
    OP_RANDOM = 1 << 13,    // has no compute
} OpFlag;

#define INPUT(position) (1U << (position))

struct Operator {
    const char *name;
    const char *domain; // NULL for ONNX's own
    int required;       // this many first inputs are present, or the node is invalid
    int max_outputs;    // 0 means 1; `out` and `y` have room for at least this many
    unsigned flags;
    unsigned shape_inputs;  // inputs whose values infer reads; they are never disturbed
    unsigned stored_inputs; // inputs that compute reads in their stored type, such as weights
    unsigned type_inputs;   // inputs of which only the type counts, so they need no data

    // Validates the node and sets each output's type and shape. Every input's rank is known, but
    // any size may be UNKNOWN and any data NULL: say as much as can be said. With all sizes and
    // `shape_inputs` known, every output size must be; OP_SELECTS and OP_SEQUENCES may need all
    // data. It may give an output data that outlives the evaluation, such as an attribute's tensor.
    // Fails with ERROR_INVALID or, for what ONNX allows and we do not implement, ERROR_UNSUPPORTED.
    bool (*infer)(OpCall *call);

    // Fills `y`, after infer, with all data present. Floats stay unrounded float64; the evaluator
    // wraps integer results into their type. Not called when every output is empty.
    bool (*compute)(OpCall *call);

    const Backward *backward; // optional

    const void *detail; // for families whose rows share infer and compute
};

// NULL if unsupported.
const Operator *operator_find(const Node *node);

// The input, or NULL if it is absent.
static inline const Tensor *op_input(const OpCall *call, size_t position) {
    return position < call->input_count ? call->in[position] : NULL;
}

// Notes that the call stands on the dispute, and says which way to go.
static inline bool takes_other_reading(OpCall *call, Dispute dispute) {
    call->disputes |= dispute;
    return call->other_readings & dispute;
}

static inline bool has_flag(const Operator *op, OpFlag flag) {
    return op && op->flags & flag;
}

// Whether an input's position is in one of an operator's masks.
static inline bool in_mask(unsigned mask, size_t position) {
    return position < 32 && mask >> position & 1;
}

// Whether the node's results may come in any order.
bool leaves_order_open(const Node *node);

// Sets up a call that is ready for infer. `in` has room for at least one input.
bool operator_start_call(Scope *scope, const Operator *op, const Node *node,
                         const Tensor *const *in, OpCall *call);

// Computes a call whose infer has passed and whose inputs have data; not a view. The outputs' data
// is allocated in the call's scope, or is `spare`.
bool operator_compute(OpCall *call);

// The first half of that: fills in `x` and `y`.
bool operator_prepare(OpCall *call);

// Records that the context's work limit is passed, and gives false.
bool fail_past_work_limit(Scope *scope);

// Points the call at copies of its input tensors, which the caller may then change, and gives them.
Tensor *operator_own_inputs(OpCall *call);

// The rows for Conv, ConvTranspose and their quantized and fused kin; ends with an empty row.
extern const Operator CONV_OPERATORS[];

#endif
