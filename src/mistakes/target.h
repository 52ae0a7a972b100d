// A place in an evaluation as causes see it: which variants apply there, and what each changes.
#ifndef CONVCHECK_MISTAKES_TARGET_H
#define CONVCHECK_MISTAKES_TARGET_H

#include "graph/evaluation.h"
#include "mistakes/cause.h"

typedef struct {
    Place place;
    const Evaluation *at;
    const Tensor *tensor; // of an input or output
    const OpCall *call;   // of a node; NULL if it cannot be evaluated
    int conv_count;       // 0 if it is no conv, 2 if it is one with an outer Pad
    ConvProblem convs[2]; // alone, and with that Pad
} Target;

// For a node, `at` stands right before it; for an output, at the end. It must wait there while the
// target is in use. An evaluation without data gives a target for shapes only, on which the causes
// of quantized operators have no variants.
bool target_open(Scope *scope, const Evaluation *at, Place place, Target *target);

// A conv apart from any graph. It serves next_variant only.
Target target_of_conv(const ConvProblem *problem);

// NULL unless it is a conv. Without a Pad, both forms are the same.
const ConvProblem *target_conv(const Target *target, bool with_outer_pad);

// A node's operator as Place.op has it.
const char *target_operator(const Target *target);

// Whether the variant's place covers the target's.
bool variant_reaches(const Variant *variant, const Target *target);

// Goes through the variants of every cause but the precisions, in the table's order, and for a conv
// with its Pad and then without: `for (VariantCursor c = {.most = 1}; next_variant(target, &c);)`.
// Below RAREST, a variant's number means the same in every node.
typedef struct {
    int most;          // the greatest rarity wanted
    const Cause *only; // optional; this may be a precision
    bool forward;      // leave out the inverse variants
    Variant variant;
    int rarity;
    size_t next_row; // counts each cause in each direction and form of the conv
    int end;         // of the numbers in that row
} VariantCursor;

bool next_variant(const Target *target, VariantCursor *cursor);

// What a mistake does at one place.
typedef struct {
    bool possible; // false if it does not fit, or is plainly what the model does
    int value;     // the value that becomes `tensor`; ABSENT if others change too
    Tensor tensor;
    const OpCall *call;               // of a node that a rule has changed
    int64_t fitted;                   // how many values were taken from the expected output
    Snippet said[MAX_VARIANTS];       // for each variant, what differs, to follow "With"
    const char *origin[MAX_VARIANTS]; // a sentence on how that comes about, or NULL
} Change;

// Applies the variants that reach the target. Without data it is cheap, and gives only the shape.
bool target_change(Scope *scope, const Target *target, const Mistake *mistake, bool with_data,
                   Change *change);

// The fit that a variant takes: along an axis of the input, or of the conv's unrounded output.
typedef struct {
    size_t channels;
    int axis;
    bool with_scale;
} FitShape;

// False if it takes none.
bool target_fit_shape(const Target *target, const Variant *variant, FitShape *shape);

// The node, input or outputs to name as the variant's place. Gives their number.
size_t target_names(const Target *target, const Variant *variant, const char *names[2]);

#endif
