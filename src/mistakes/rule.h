// How a cause acts on anything but the inside of a conv, and what the parts of the table share.
#ifndef CONVCHECK_MISTAKES_RULE_H
#define CONVCHECK_MISTAKES_RULE_H

#include "mistakes/target.h"

// One variant being applied.
typedef struct {
    Scope *scope;
    const Target *target;
    const Variant *variant;
    OpCall *call;    // at a node
    Tensor *tensor;  // at an input or output; without data, only its shape changes
    Tensor *outputs; // all of the graph's: at an output, and in an input's `finish`
    bool with_data;
    bool possible;   // starts true. An edit that clears it must change nothing
    bool widespread; // more than the place's own value changes
    int64_t fitted;
    Snippet said;
    const char *origin; // starts as the cause's `usually`
} Edit;

struct Rule {
    int (*variants)(const Target *target);
    int (*inverse_variants)(const Target *target);          // optional
    int (*extra_rarity)(const Target *target, int variant); // optional
    // Changes a node's attributes or operands before it is inferred, or else the tensor.
    bool (*apply)(Edit *edit);
    // Optional: gives a node's output instead of computing it; for an input, changes the outputs.
    bool (*finish)(Edit *edit);
    bool (*fit_shape)(const Target *target, int variant, FitShape *shape);    // optional
    size_t (*names)(const Target *target, int variant, const char *names[2]); // optional
    // Optional: a value that the variant reads besides the node's operands, or ABSENT.
    int (*earlier_value)(const Graph *graph, int node, int variant);
};

typedef struct {
    const Cause *rows;
    size_t count;
} CauseFamily;

extern const CauseFamily POOL_CAUSES, RESIZE_CAUSES, ORDER_CAUSES, NORM_CAUSES, GELU_CAUSES,
    SKIPPED_CAUSES, INPUT_CAUSES, OUTPUT_CAUSES;
extern const Rule POOL_BORDER_RULE, SATURATED_PRODUCT_RULE, REVERSED_INPUT_RULE, INPUT_LAYOUT_RULE,
    OUTPUT_ACTIVATION_RULE;

// The variant's position among those of its direction.
static inline int variant_index(const Variant *variant) {
    return variant->number - (variant_is_inverse(variant) ? FIRST_INVERSE : 0);
}

// How far the last window stops short of the padded input's end.
static inline int64_t conv_left_over(const ConvAxis *axis) {
    return (axis->in + axis->pad_begin + axis->pad_end - conv_span(axis)) % axis->stride;
}

bool plan_has_pads(const ConvPlan *plan);

// "reflected"
const char *border_name(Border border);

// Records what differs, to follow "With", and gives true.
bool tell(Edit *edit, const char *format, ...) PRINTF_LIKE(2, 3);

// Marks the variant as not fitting this place, and gives true: that is no error.
bool decline(Edit *edit);

// Applies the variant's rule, if it has one here; otherwise the edit is not possible.
typedef enum { RULE_APPLY, RULE_FINISH } RuleStep;
bool rule_run(Edit *edit, RuleStep step);

// How many variants, or inverse ones, a cause has in a conv and by its rule; and their extra
// rarity.
int conv_variants(const Cause *cause, const ConvProblem *problem, bool inverse);
int conv_rarity(const Variant *variant, const ConvProblem *problem);
int rule_variants(const Cause *cause, const Target *target, bool inverse);
int rule_rarity(const Variant *variant, const Target *target);

bool has_all_data(const OpCall *call);
const char *conv_operator(const ConvProblem *problem);
bool place_covers_node(const Place *place, size_t node, const char *op);

static inline double fit_value(const Fit *fit, size_t channel, double value) {
    return value * (fit->scale ? fit->scale[channel] : 1) +
           (fit->offset ? fit->offset[channel] : 0);
}

// "scaled by [2, 3] and offset by [0, 1]", with " in channels [4,7] only" if it leaves the others.
Snippet fit_text(const Fit *fit);

#endif
