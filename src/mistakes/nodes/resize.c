// Mistakes in a Resize or an Upsample.
#include "mistakes/nodes/node.h"

#include <math.h>

typedef struct {
    const char *transform, *rounding;
} Placing;

typedef struct {
    const char *mode;
    double cubic_a;
    bool antialias, exclude_outside;
} Filtering;

enum { SCALES = 2, SIZES = 3, FIRST_WITH_ATTRIBUTES = 11, FIRST_WITH_ANTIALIAS = 18 };

// The first four are PyTorch's "nearest" and "nearest-exact", TensorFlow 1's align_corners and
// ONNX's default. Only nearest has a rounding, so other modes take each transform's first row.
static const Placing PLACINGS[] = {
    {"asymmetric", "floor"},
    {"half_pixel", "round_prefer_ceil"},
    {"align_corners", "round_prefer_ceil"},
    {"half_pixel", "round_prefer_floor"},
    {"half_pixel", "floor"},
    {"half_pixel", "ceil"},
    {"asymmetric", "round_prefer_floor"},
    {"asymmetric", "round_prefer_ceil"},
    {"asymmetric", "ceil"},
    {"align_corners", "floor"},
    {"align_corners", "round_prefer_floor"},
    {"align_corners", "ceil"},
    {"pytorch_half_pixel", "round_prefer_floor"},
    {"half_pixel_symmetric", "round_prefer_floor"},
    {"tf_half_pixel_for_nn", "floor"},
};
enum { USUAL_PLACINGS = 4, PLACING_COUNT = COUNT_OF(PLACINGS) };

// Pillow, TensorFlow 2 and PyTorch's antialiasing leave out what lies beyond the border.
static const Filtering FILTERINGS[] = {
    {"nearest", 0, false, false},  {"linear", 0, false, false},  {"cubic", -0.75, false, false},
    {"linear", 0, true, true},     {"cubic", -0.5, false, true}, {"cubic", -0.5, true, true},
    {"cubic", -0.5, false, false}, {"linear", 0, true, false},   {"cubic", -0.75, true, false},
    {"cubic", -0.75, false, true}, {"cubic", -0.5, true, false}, {"cubic", -0.75, true, true},
};
enum { USUAL_FILTERINGS = 3 };

static bool is_resize(const Target *target) {
    const Node *node = target->call->node;
    return (node_is(node, "Resize") || node_is(node, "Upsample")) &&
           target->at->schedule->values[node->inputs[0]].from_data &&
           !node_attribute(node, "height_scale") &&
           !text_equal(node_string(node, "coordinate_transformation_mode", ""),
                       "tf_crop_and_resize");
}

static bool is_old(const OpCall *call) {
    return node_is(call->node, "Upsample") ||
           (call->node->opset < FIRST_WITH_ATTRIBUTES && call->input_count <= SCALES);
}

static Placing placing_of(const OpCall *call) {
    if (is_old(call))
        return PLACINGS[0];
    return (Placing){node_string(call->node, "coordinate_transformation_mode", "half_pixel"),
                     node_string(call->node, "nearest_mode", "round_prefer_floor")};
}

static Filtering filtering_of(const Node *node) {
    const char *mode = node_string(node, "mode", "nearest");
    if (text_equal(mode, "nearest"))
        return FILTERINGS[0];
    bool cubic = text_equal(mode, "cubic"), antialias = node_int(node, "antialias", 0) != 0;
    return (Filtering){cubic ? "cubic" : "linear",
                       cubic ? node_real(node, "cubic_coeff_a", -0.75) : 0, antialias,
                       (cubic || antialias) && node_int(node, "exclude_outside", 0)};
}

static bool is_nearest(Filtering filtering) {
    return text_equal(filtering.mode, "nearest");
}

static bool placings_agree(Placing a, Placing b, bool nearest) {
    return text_equal(a.transform, b.transform) && (!nearest || text_equal(a.rounding, b.rounding));
}

static Snippet placing_text(Placing placing, bool nearest) {
    return snippet_format("%s coordinates%s%s", placing.transform,
                          nearest ? " and nearest_mode=" : "", nearest ? placing.rounding : "");
}

static Snippet filtering_text(Filtering filtering) {
    Snippet text = snippet_format("mode=%s", filtering.mode);
    if (filtering.cubic_a != 0)
        snippet_add(&text, " cubic_coeff_a=%g", filtering.cubic_a);
    snippet_add(&text, "%s%s", filtering.antialias ? " antialias=1" : "",
                filtering.exclude_outside ? " exclude_outside=1" : "");
    return text;
}

// An old node has no attributes for any of this, so it becomes a new one.
static bool modernise(Edit *edit) {
    OpCall *call = edit->call;
    if (!is_old(call))
        return true;
    const Attribute *listed = node_attribute(call->node, "scales");
    const Tensor *given = op_input(call, 1);
    Tensor scales = given ? *given : tensor_declare(DTYPE_FLOAT32, SHAPE(0));
    if (listed && listed->type == ATTRIBUTE_FLOATS)
        scales = tensor_wrap(DTYPE_FLOAT32, SHAPE((int64_t)listed->count), listed->floats);
    Node *node = own_node(edit);
    if (!node)
        return false;
    node->op = "Resize";
    node->opset = FIRST_WITH_ANTIALIAS;
    call->op = operator_find(node);
    return set_string(edit, "mode", filtering_of(node).mode) && drop_attribute(edit, "scales") &&
           set_string(edit, "coordinate_transformation_mode", PLACINGS[0].transform) &&
           set_string(edit, "nearest_mode", PLACINGS[0].rounding) &&
           set_operand(edit, SCALES, &scales) && set_operand(edit, 1, NULL);
}

static bool set_placing(Edit *edit, Placing placing, bool nearest) {
    return placings_agree(placing, placing_of(edit->call), nearest) ||
           (modernise(edit) &&
            set_string(edit, "coordinate_transformation_mode", placing.transform) &&
            (!nearest || set_string(edit, "nearest_mode", placing.rounding)));
}

static bool place_otherwise(Edit *edit, int row) {
    Placing before = placing_of(edit->call);
    bool nearest = is_nearest(filtering_of(edit->call->node));
    bool repeated = placings_agree(PLACINGS[row], before, nearest);
    for (int i = 0; i < row; i++)
        repeated |= placings_agree(PLACINGS[row], PLACINGS[i], nearest);
    if (repeated)
        return decline(edit);
    tell(edit, "%s (the model has %s)", placing_text(PLACINGS[row], nearest).text,
         placing_text(before, nearest).text);
    return set_placing(edit, PLACINGS[row], nearest);
}

// How a size comes from a scale. All but the first then take the scale from the two sizes.
enum { IN_FLOAT64, RECOMPUTED, ROUNDED, ROUNDED_UP, SIZINGS };

static double float32_length(int64_t in, double scale) {
    return (float)((double)in * scale);
}

// The float32 scale nearest to the model's under which the size is what its decimal gives.
static double scale_as_in_float64(int64_t in, double scale) {
    static const double DIGITS = 1e6;
    enum { MOST_STEPS = 4 };
    double decimal = round(scale * DIGITS) / DIGITS;
    double size = floor((double)in * decimal);
    if ((float)decimal != scale)
        return scale;
    for (int step = 0; step < MOST_STEPS && floor(float32_length(in, scale)) != size; step++)
        scale = nextafterf((float)scale, float32_length(in, scale) < size ? INFINITY : 0);
    return scale;
}

static bool size_otherwise(Edit *edit, int sizing) {
    static const char *const HOW[] = {"worked out in float64, as PyTorch does",
                                      "rounded down, and the scales taken from it",
                                      "rounded to the nearest, and the scales taken from it",
                                      "rounded up, and the scales taken from it"};
    const Shape *in = &edit->call->in[0]->shape;
    const Tensor *scales = op_input(edit->call, is_old(edit->call) ? 1 : SCALES);
    if (!scales || !scales->data || tensor_count(scales) != (size_t)in->rank || !shape_known(in) ||
        node_attribute(edit->call->node, "axes"))
        return decline(edit);
    Tensor given =
        tensor_declare(sizing == IN_FLOAT64 ? DTYPE_FLOAT32 : DTYPE_INT64, scales->shape);
    double *values = tensor_alloc(edit->scope, &given);
    Shape out = *in;
    bool changed = false;
    for (int i = 0; values && i < in->rank; i++) {
        double scale = tensor_at(scales, (size_t)i), length = float32_length(in->dim[i], scale);
        double size = sizing == ROUNDED      ? round(length)
                      : sizing == ROUNDED_UP ? ceil(length)
                                             : floor(length);
        values[i] = sizing == IN_FLOAT64 ? scale_as_in_float64(in->dim[i], scale) : size;
        size = sizing == IN_FLOAT64 ? floor(float32_length(in->dim[i], values[i])) : size;
        changed |= size != (sizing == RECOMPUTED ? length : floor(length));
        out.dim[i] = to_int64(size);
    }
    if (!values || !changed)
        return values && decline(edit);
    tell(edit, "the size %s (%s)", shape_text(&out).text, HOW[sizing]);
    edit->origin = "Libraries round a scaled size differently; a node with sizes leaves no doubt.";
    if (sizing == IN_FLOAT64)
        return set_operand(edit, is_old(edit->call) ? 1 : SCALES, &given);
    return modernise(edit) && set_operand(edit, SIZES, &given) && set_operand(edit, SCALES, NULL);
}

static int coordinate_variants(const Target *target) {
    return is_resize(target) ? PLACING_COUNT + SIZINGS : 0;
}

static int coordinate_rarity(const Target *target, int variant) {
    (void)target;
    return variant >= USUAL_PLACINGS && variant < PLACING_COUNT;
}

static bool change_coordinates(Edit *edit) {
    int variant = edit->variant->number;
    return variant < PLACING_COUNT ? place_otherwise(edit, variant)
                                   : size_otherwise(edit, variant - PLACING_COUNT);
}

// Another mode often comes with its own coordinates: variant 0 of each keeps the model's.
enum { PLACINGS_OF_A_MODE = 1 + USUAL_PLACINGS };

static int mode_variants(const Target *target) {
    return is_resize(target) ? (int)COUNT_OF(FILTERINGS) * PLACINGS_OF_A_MODE : 0;
}

static int mode_rarity(const Target *target, int variant) {
    (void)target;
    return variant / PLACINGS_OF_A_MODE >= USUAL_FILTERINGS;
}

static bool set_flag(Edit *edit, const char *name, bool flag) {
    return flag ? modernise(edit) && set_int(edit, name, 1) : drop_attribute(edit, name);
}

static bool change_mode(Edit *edit) {
    Filtering before = filtering_of(edit->call->node);
    Filtering after = FILTERINGS[edit->variant->number / PLACINGS_OF_A_MODE];
    int row = edit->variant->number % PLACINGS_OF_A_MODE - 1;
    bool nearest = is_nearest(after), repeated = false;
    Placing own = placing_of(edit->call), placing = row < 0 ? own : PLACINGS[row];
    for (int i = -1; i < row; i++)
        repeated |= placings_agree(placing, i < 0 ? own : PLACINGS[i], nearest);
    if (repeated || text_equal(filtering_text(before).text, filtering_text(after).text))
        return decline(edit);
    tell(edit, "%s and %s (the model has %s and %s)", filtering_text(after).text,
         placing_text(placing, nearest).text, filtering_text(before).text,
         placing_text(own, is_nearest(before)).text);
    return set_placing(edit, placing, nearest) && set_flag(edit, "antialias", after.antialias) &&
           set_flag(edit, "exclude_outside", after.exclude_outside) &&
           (after.cubic_a == 0 ||
            (modernise(edit) && set_real(edit, "cubic_coeff_a", after.cubic_a))) &&
           set_string(edit, "mode", after.mode);
}

// The DequantizeLinear before a linear Resize, if it has one scale; or NULL.
static const Node *dequantizer_of(const Target *target) {
    const Graph *graph = target->at->graph;
    if (!is_resize(target) || !text_equal(filtering_of(target->call->node).mode, "linear"))
        return NULL;
    int maker = graph_made_by(graph, target->call->node->inputs[0], "DequantizeLinear");
    double scale;
    return maker != ABSENT &&
                   constant_value(target->at, node_input(&graph->nodes[maker], 1), &scale) &&
                   scale > 0
               ? &graph->nodes[maker]
               : NULL;
}

// Signed levels are cut towards 0, unless the runtime has made them unsigned.
enum { ROUNDED_DOWN, TOWARDS_LEVEL_0, TRUNCATIONS };

static int truncation_variants(const Target *target) {
    return dequantizer_of(target) ? TRUNCATIONS : 0;
}

static bool describe_truncation(Edit *edit) {
    return tell(edit, "the 8-bit levels interpolated and then %s",
                edit->variant->number == ROUNDED_DOWN ? "rounded down" : "cut towards 0");
}

static bool truncate_levels(Edit *edit) {
    static const double WHOLE = 1e-4; // dequantizing in float32 moves a level by less
    const Node *dequantizer = dequantizer_of(edit->target);
    OpCall *call = edit->call;
    double scale = 1, zero = 0;
    constant_value(edit->target->at, node_input(dequantizer, 1), &scale);
    constant_value(edit->target->at, node_input(dequantizer, 2), &zero);
    double *y =
        call->out->data || operator_compute(call) ? tensor_detach(edit->scope, call->out) : NULL;
    for (size_t i = 0, count = tensor_count(call->out); y && i < count; i++) {
        double level = y[i] / scale + zero;
        bool up = edit->variant->number == TOWARDS_LEVEL_0 && level < 0;
        y[i] = ((up ? ceil(level - WHOLE) : floor(level + WHOLE)) - zero) * scale;
    }
    return y != NULL;
}

static const Cause ROWS[] = {
    {.id = "resize-coordinates",
     .rules[AT_NODE] = &(const Rule){.variants = coordinate_variants,
                                     .extra_rarity = coordinate_rarity,
                                     .apply = change_coordinates},
     .summary = "a Resize places its samples otherwise (half_pixel, align_corners, asymmetric, the "
                "rounding of nearest or of the size)",
     .usually =
         "Libraries differ in where a pixel's centre lies, and align_corners is easily lost.",
     .example = "Linear from [0,12] to 4 values gives [0,3,9,12] with half_pixel, [0,4,8,12] with "
                "align_corners and [0,6,12,12] with asymmetric."},
    {.id = "resize-mode",
     .rules[AT_NODE] = &(
         const Rule){.variants = mode_variants, .extra_rarity = mode_rarity, .apply = change_mode},
     .summary = "a Resize interpolates otherwise (nearest, linear, cubic and its coefficient, "
                "antialias)",
     .usually = "A converter or runtime that lacks one kind of interpolation puts in another.",
     .example = "From [0,12] to 4 values, linear gives [0,3,9,12] and nearest [0,0,12,12]."},
    {.id = "resize-truncated",
     .rules[AT_NODE] = &(const Rule){.variants = truncation_variants,
                                     .apply = describe_truncation,
                                     .finish = truncate_levels},
     .summary =
         "a linear Resize of quantized values works on their levels, and drops the fractions",
     .usually = "onnxruntime's optimiser runs such a Resize on integers; switch it off, or leave "
                "the Resize unquantized.",
     .example = "Linear from the levels [0,1] to 4 values gives [0,0,1,1] when rounded, and "
                "[0,0,0,1] when truncated."},
};

const CauseFamily RESIZE_CAUSES = {ROWS, COUNT_OF(ROWS)};
