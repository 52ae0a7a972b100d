// The table of causes. A cause is one way to get a node, an input or an output wrong, with a few
// variants. target.h says which of them apply where.
#ifndef CONVCHECK_MISTAKES_CAUSE_H
#define CONVCHECK_MISTAKES_CAUSE_H

#include "conv/problem.h"

// What a cause changes in a conv. A mistake applies its causes in this order.
typedef enum {
    STAGE_WEIGHTS,    // W and B
    STAGE_INPUT,      // X
    STAGE_ATTRIBUTES, // the spec; the plan is resolved again afterwards
    STAGE_PLAN,       // the plan and the border
    STAGE_OUTPUT,     // only Y, once computed
    STAGE_ARITHMETIC, // the precision of the operands and of Y
} Stage;

typedef struct ConvEdit ConvEdit;
typedef struct Rule Rule;

// Most variants read a right node wrongly, or undo a mistake that is its own inverse. Where the
// model has lost something, inverse variants guess at what it was. Their numbers start here.
enum { FIRST_INVERSE = 64 };

// A cause's inverse variants in a conv. Its functions number them from 0.
typedef struct {
    int (*variants)(const ConvProblem *problem);
    bool (*apply)(ConvEdit *edit);
    int (*rarity)(const ConvProblem *problem, int variant);
    const char *origin;
} Inverse;

typedef enum { AT_NODE, AT_INPUT, AT_OUTPUT, AT_EVERY_NODE } PlaceKind;

typedef struct {
    const char *id;
    int rarity; // 0 is tried first in a network

    // In a conv. `variants` is NULL for a cause that no conv can have.
    Stage stage;
    bool fitted;       // takes values from the expected output, so ranks last
    bool needs_stored; // has no variant without a fit, or the node's own stored output
    bool fits_scale;   // that fit has a scale, besides the offset
    bool of_pools;     // it only moves the windows, as it may a pool's
    // How many variants to try; 0 if the cause does not apply to this node.
    int (*variants)(const ConvProblem *problem);
    bool (*apply)(ConvEdit *edit);                                // optional: changes the problem
    bool (*finish)(ConvEdit *edit);                               // optional: changes Y
    int (*extra_rarity)(const ConvProblem *problem, int variant); // optional
    const Inverse *inverse;                                       // optional

    const Rule *rules[AT_EVERY_NODE]; // in any other node, an input and an output; each optional

    const char *summary; // completes "The expected output is what you get if ..."
    const char *usually; // a sentence on how it comes about
    const char *example; // a few numbers to check by eye
} Cause;

static inline bool cause_is_of_convs(const Cause *cause) {
    return cause->variants != NULL;
}

// Without the inverse ones.
static inline int cause_variants(const Cause *cause, const ConvProblem *problem) {
    return cause->variants ? cause->variants(problem) : 0;
}

// The variants of each STAGE_ARITHMETIC cause.
enum { NARROW_OPERANDS, NARROW_EVERYTHING, NARROW_TRUNCATED, NARROW_VARIANTS };

size_t cause_count(void);
const Cause *cause_at(size_t index);
const Cause *cause_find(const char *id);

// Of two causes that give one output, the earlier is the simpler.
size_t cause_position(const Cause *cause);

// A set of causes.
typedef struct {
    size_t count;
    const Cause **items;
} Causes;

bool causes_has(const Causes *causes, const Cause *cause);
bool causes_add(Scope *scope, Causes *causes, const Cause *cause);

typedef struct {
    PlaceKind kind;
    int index; // a node, or the value that is the input or output
    // AT_EVERY_NODE: only this operator, or NULL for all. "Conv" includes its quantized and fused
    // kin.
    const char *op;
} Place;

static inline Place node_place(size_t node) {
    return (Place){.kind = AT_NODE, .index = (int)node};
}

// Channel c becomes scale[c] times itself, plus offset[c]. Either may be NULL.
typedef struct {
    size_t channels;
    const double *scale, *offset;
} Fit;

// Whether it scales some channel to nothing.
bool fit_erases_channel(const Fit *fit);

// One form of a cause, at a place. Whatever it points to must outlast it.
typedef struct {
    const Cause *cause;
    int number;
    Place place;
    bool with_outer_pad;  // a Pad before the conv, if there is one, counts as its padding
    Fit fit;              // optional, for a variant that takes one
    const Tensor *stored; // optional: the conv's own stored output, which serves without a fit
} Variant;

bool variant_is_fitted(const Variant *variant);

// Among rules that give one output, such a variant is the less likely.
bool variant_is_inverse(const Variant *variant);

enum { RAREST = 4 };
enum { MAX_VARIANTS = 4 }; // three causes and a precision

// Variants that are made together. With none, it changes nothing.
typedef struct {
    int count;
    Variant variants[MAX_VARIANTS];
} Mistake;

// There must be room.
static inline Mistake mistake_with(Mistake mistake, Variant variant) {
    mistake.variants[mistake.count++] = variant;
    return mistake;
}

static inline Mistake mistake_of(const Cause *cause, int variant) {
    return (Mistake){.count = 1, .variants = {{.cause = cause, .number = variant}}};
}

// The variants that reach that conv. `mistake` may be NULL.
Mistake mistake_in_conv(const Mistake *mistake, size_t node, const ConvProblem *problem);

bool mistake_has_cause(const Mistake *mistake, const Cause *cause);
bool mistake_counts_outer_pad(const Mistake *mistake);

// What a mistake makes of a conv.
typedef struct {
    bool possible;       // false if no output is left, or the variant does not fit this node
    ConvProblem problem; // after every stage before STAGE_OUTPUT
    Tensor y;
    bool reworked;  // Y is moved or changed after the convolution, so `problem` does not give it
    int64_t fitted; // how many values were taken from the stored output
    // For each variant, what differs: "the kernel reversed on both axes".
    Snippet said[MAX_VARIANTS];
    const char *origin[MAX_VARIANTS]; // a sentence on how that comes about, or NULL
} MistakenConv;

// Applies all the variants, whatever their places, and fills in everything but Y's data. Operands
// without data are only reshaped.
bool mistake_prepare(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                     MistakenConv *conv);

// Computes a prepared conv's Y. The caller may have replaced its operands' data.
bool mistake_finish(Scope *scope, const Mistake *mistake, MistakenConv *conv);

// Both of the above.
bool mistake_evaluate(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                      MistakenConv *conv);

#endif
