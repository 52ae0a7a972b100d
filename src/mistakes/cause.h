// The table of causes. A cause is one way to get a node wrong, with a few variants.
#ifndef CONVCHECK_MISTAKES_CAUSE_H
#define CONVCHECK_MISTAKES_CAUSE_H

#include "conv/problem.h"

// What a cause changes. A mistake applies its causes in this order.
typedef enum {
    STAGE_WEIGHTS,    // W and B
    STAGE_INPUT,      // X
    STAGE_ATTRIBUTES, // the spec; the plan is resolved again afterwards
    STAGE_PLAN,       // the plan and the border
    STAGE_OUTPUT,     // only Y, once computed
    STAGE_ARITHMETIC, // the precision of the operands and of Y
} Stage;

typedef struct ConvEdit ConvEdit;

typedef struct {
    const char *id;
    Stage stage;
    bool fitted;       // takes values from the stored output, so ranks last
    bool needs_stored; // has no variant unless the node's own output is stored
    int rarity;        // 0 is tried first in a network
    bool scout; // its first variant is tried in every node, to find which one to examine first
    // How many variants to try; 0 if the cause does not apply to this node.
    int (*variants)(const ConvProblem *problem);
    bool (*apply)(ConvEdit *edit);                                // optional: changes the problem
    bool (*finish)(ConvEdit *edit);                               // optional: changes Y
    int (*extra_rarity)(const ConvProblem *problem, int variant); // optional
    const char *summary; // completes "The stored output is what you get if ..."
    const char *usually; // a sentence on how it comes about
    const char *example; // a few numbers to check by eye
} Cause;

// The variants of each STAGE_ARITHMETIC cause.
enum { NARROW_OPERANDS, NARROW_EVERYTHING, NARROW_TRUNCATED, NARROW_VARIANTS };

size_t cause_count(void);
const Cause *cause_at(size_t index);
const Cause *cause_find(const char *id);

typedef struct {
    const Cause *cause;
    int number;
} Variant;

enum { RAREST = 4 };
int variant_rarity(Variant step, const ConvProblem *problem);

// Goes through the variants of every cause but the precisions, in the table's order:
// `for (StepCursor cursor = {0}; next_convention(problem, &cursor);)`
typedef struct {
    Variant step;
    size_t next_cause;
    int variants;
} VariantCursor;

bool next_variant(const ConvProblem *problem, VariantCursor *cursor);

enum { MAX_VARIANTS = 3 }; // two causes and a precision

typedef enum { IN_ONE_NODE, IN_EVERY_NODE, IN_EVERY_CONV, IN_EVERY_TRANSPOSED } Reach;

// Variants at a node, or at many. With none, it changes nothing.
typedef struct {
    int count;
    Variant variants[MAX_VARIANTS];
    Reach reach;
    size_t node;          // for IN_ONE_NODE
    bool with_outer_pad;  // a Pad before the conv counts as its padding
    const Tensor *stored; // the node's own stored output, which fitted causes use; may be NULL
} Mistake;

static inline Mistake mistake_of(const Cause *cause, int variant) {
    return (Mistake){.count = 1, .variants = {{cause, variant}}};
}

// What a mistake makes of a node.
typedef struct {
    bool possible;       // false if no output is left, or the variant does not fit this node
    ConvProblem problem; // after every stage before STAGE_OUTPUT
    Tensor y;
    bool reworked;  // Y is moved or changed after the convolution, so `problem` does not give it
    int64_t fitted; // how many values were taken from the stored output
    // For each variant, what differs: "the kernel reversed on both axes".
    Snippet said[MAX_VARIANTS];
} MistakenConv;

// Fills in everything but Y's data. Operands without data are only reshaped.
bool mistake_prepare(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                     MistakenConv *conv);

// Computes a prepared conv's Y. The caller may have replaced its operands' data.
bool mistake_finish(Scope *scope, const Mistake *mistake, MistakenConv *conv);

// Both of the above.
bool mistake_evaluate(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                      MistakenConv *conv);

#endif
