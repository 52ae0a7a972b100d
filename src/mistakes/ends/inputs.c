// Mistakes in how an image is prepared for a model.
#include "mistakes/conv/edit.h"
#include "mistakes/nodes/node.h"

#include <math.h>

enum { COLOURS = 3 };

// A pixel p from 0 to 255 is given as (p / range - mean) / deviation.
typedef struct {
    const char *name;
    double range, mean[COLOURS], deviation[COLOURS];
    bool reversed; // after the channels are reversed
} Encoding;

#define ALIKE(value) \
    { value, value, value }
#define IMAGENET_MEAN \
    { 0.485, 0.456, 0.406 }
#define IMAGENET_DEVIATION \
    { 0.229, 0.224, 0.225 }
#define CLIP_MEAN \
    { 0.48145466, 0.4578275, 0.40821073 }
#define CLIP_DEVIATION \
    { 0.26862954, 0.26130258, 0.27577711 }
#define CAFFE_MEAN \
    { 103.939, 116.779, 123.68 }

enum { UNIT, BYTES, IMAGENET, SIGNED, USUAL, CLIP = USUAL, CAFFE_RGB, CAFFE_BGR };

static const Encoding ENCODINGS[] = {
    [UNIT] = {"the range 0 to 1", 255, ALIKE(0), ALIKE(1), false},
    [BYTES] = {"the range 0 to 255", 1, ALIKE(0), ALIKE(1), false},
    [IMAGENET] = {"ImageNet's normalisation", 255, IMAGENET_MEAN, IMAGENET_DEVIATION, false},
    [SIGNED] = {"the range -1 to 1", 255, ALIKE(0.5), ALIKE(0.5), false},
    [CLIP] = {"CLIP's normalisation", 255, CLIP_MEAN, CLIP_DEVIATION, false},
    [CAFFE_RGB] =
        {"0 to 255 less Caffe's mean for RGB", 1, {123.68, 116.779, 103.939}, ALIKE(1), false},
    [CAFFE_BGR] = {"0 to 255 less Caffe's mean for BGR", 1, CAFFE_MEAN, ALIKE(1), false},
    {"Caffe's form, BGR from 0 to 255 less its mean", 1, CAFFE_MEAN, ALIKE(1), true},
    {"pixels divided by 256", 256, ALIKE(0), ALIKE(1), false},
    {"(x - 128) / 128", 1, ALIKE(128), ALIKE(128), false},
    {"(x - 127.5) / 128", 1, ALIKE(127.5), ALIKE(128), false},
    {"the range -0.5 to 0.5", 255, ALIKE(0.5), ALIKE(1), false},
    {"ImageNet's normalisation of 0 to 255", 1, IMAGENET_MEAN, IMAGENET_DEVIATION, false},
    {"ImageNet's normalisation after dividing by 255 twice", 255 * 255, IMAGENET_MEAN,
     IMAGENET_DEVIATION, false},
    {"ImageNet's mean without its deviation", 255, IMAGENET_MEAN, ALIKE(1), false},
    {"ImageNet's normalisation for BGR", 255, {0.406, 0.456, 0.485}, {0.225, 0.224, 0.229}, false},
    {"MNIST's normalisation", 255, ALIKE(0.1307), ALIKE(0.3081), false},
    {"the range 1 to 0", 255, ALIKE(1), ALIKE(-1), false},
    {"16-bit samples", 255.0 / 32768, ALIKE(0), ALIKE(1), false},
    {"16-bit samples up to 32767", 255.0 / 32767, ALIKE(0), ALIKE(1), false},
    {"the range 0 to 65535", 255.0 / 65535, ALIKE(0), ALIKE(1), false},
};
enum { ENCODING_COUNT = COUNT_OF(ENCODINGS) };

// The channels lie first or last, and an image has few.
static int channel_axis(const Shape *shape) {
    enum { MOST_IN_AN_IMAGE = 4 };
    int first = shape->rank > 1 &&
                !(shape->rank == 3 && shape->dim[0] == COLOURS && shape->dim[1] > MOST_IN_AN_IMAGE);
    bool last =
        shape->dim[first] > MOST_IN_AN_IMAGE && shape->dim[shape->rank - 1] <= MOST_IN_AN_IMAGE;
    return last ? shape->rank - 1 : first;
}

static int64_t channel_count(const Tensor *tensor) {
    bool numeric = dtype_is_float(tensor->type) || tensor->type == DTYPE_UINT8;
    return numeric && tensor->shape.rank > 0 && tensor_count(tensor)
               ? tensor->shape.dim[channel_axis(&tensor->shape)]
               : 0;
}

// The channel of each element is its offset divided by this, modulo their count.
static size_t channel_step(const Shape *shape) {
    return (size_t)shape_product(shape, channel_axis(shape) + 1, shape->rank);
}

static bool apply_fit(Scope *scope, const Fit *fit, Tensor *tensor) {
    if (!tensor->data)
        return true;
    double *values = tensor_detach(scope, tensor);
    size_t step = channel_step(&tensor->shape);
    for (size_t plane = 0; values && plane < tensor_count(tensor) / step; plane++)
        for (size_t i = plane * step; i < (plane + 1) * step; i++)
            values[i] = fit_value(fit, plane % fit->channels, values[i]);
    return values != NULL;
}

static bool reverse(Scope *scope, Tensor *tensor) {
    return pick_slices(scope, tensor, channel_axis(&tensor->shape), slice_reversed, 0);
}

static bool is_grey(const Encoding *encoding) {
    return encoding->mean[0] == encoding->mean[1];
}

// Whether the values look like an image in that encoding: within its range, and using some of it.
static bool looks_like(const Tensor *tensor, const Encoding *encoding) {
    enum { SAMPLES = 2003, SLACK = 2, LEAST_SPREAD = 32 };
    double low = INFINITY, high = -INFINITY;
    size_t count = tensor->data ? tensor_count(tensor) : 0, step = channel_step(&tensor->shape);
    for (size_t i = 0; i < count; i += count / SAMPLES + 1) {
        size_t channel = i / step % COLOURS;
        double pixel = encoding->range * (tensor_at(tensor, i) * encoding->deviation[channel] +
                                          encoding->mean[channel]);
        low = fmin(low, pixel);
        high = fmax(high, pixel);
    }
    return low >= -SLACK && high <= UINT8_MAX + SLACK && high - low >= LEAST_SPREAD;
}

static void tell_if_only_scaled(Edit *edit, const Fit *fit) {
    for (size_t i = 0; fit->offset && i < fit->channels; i++)
        if (fit->offset[i] != 0)
            return;
    edit->origin = "The two sides prepare the input differently, or the first layer's weights are "
                   "scaled, which gives the same outputs.";
}

// Decodes the tensor, reverses its channels or not, and encodes it again.
static bool convert(Edit *edit, const Encoding *from, const Encoding *to, bool reversed,
                    Snippet *said) {
    double scale[COLOURS], offset[COLOURS];
    Fit fit = {is_grey(from) && is_grey(to) ? 1 : COLOURS, scale, offset};
    for (size_t c = 0; c < COLOURS; c++) {
        size_t source = reversed ? COLOURS - 1 - c : c;
        double ratio = from->range / to->range;
        scale[c] = from->deviation[source] * ratio / to->deviation[c];
        offset[c] = (from->mean[source] * ratio - to->mean[c]) / to->deviation[c];
    }
    fit.offset = offset[0] != 0 ? offset : NULL;
    *said = fit_text(&fit);
    if (!reversed && edit->origin == edit->variant->cause->usually)
        tell_if_only_scaled(edit, &fit);
    return (!reversed || reverse(edit->scope, edit->tensor)) &&
           apply_fit(edit->scope, &fit, edit->tensor);
}

// Each encoding is paired with each usual one, both ways. One more variant takes a fit.
enum { FITTED = 2 * USUAL * ENCODING_COUNT };

typedef struct {
    int from, to;
    bool repeated;
} Conversion;

static Conversion conversion_of(int variant) {
    int usual = variant / 2 % USUAL, other = variant / 2 / USUAL;
    return (Conversion){variant % 2 ? other : usual, variant % 2 ? usual : other, usual >= other};
}

// Some conversion gives any likely change of a single value.
static int rescaled_variants(const Target *target) {
    return channel_count(target->tensor) && tensor_count(target->tensor) > 1 ? FITTED + 1 : 0;
}

// Random test data is in no encoding, so the commonest conversions are tried on anything.
static int rescaled_rarity(const Target *target, int variant) {
    Conversion conversion = conversion_of(variant);
    if (variant == FITTED)
        return 1;
    bool rare = conversion.from >= USUAL || conversion.to >= USUAL;
    bool common = !rare && (conversion.from == UNIT || conversion.to == UNIT);
    return common ? 0 : rare + !looks_like(target->tensor, &ENCODINGS[conversion.from]);
}

static bool rescaled_fit_shape(const Target *target, int variant, FitShape *shape) {
    if (variant != FITTED)
        return false;
    *shape = (FitShape){(size_t)channel_count(target->tensor), channel_axis(&target->tensor->shape),
                        true};
    return true;
}

static bool rescale(Edit *edit) {
    const Fit *fit = &edit->variant->fit;
    int64_t channels = channel_count(edit->tensor);
    if (edit->variant->number == FITTED) {
        if (fit->channels != (size_t)channels)
            return decline(edit);
        tell_if_only_scaled(edit, fit);
        return tell(edit, "the input's channels %s", fit_text(fit).text) &&
               apply_fit(edit->scope, fit, edit->tensor);
    }
    Conversion conversion = conversion_of(edit->variant->number);
    const Encoding *from = &ENCODINGS[conversion.from], *to = &ENCODINGS[conversion.to];
    if (conversion.repeated || (channels != COLOURS && !(is_grey(from) && is_grey(to))))
        return decline(edit);
    if (conversion.from < USUAL && !looks_like(edit->target->tensor, from) &&
        looks_like(edit->target->tensor, to))
        edit->origin = "The input looks converted already, so the other side may do it twice, or "
                       "have the step inside its model.";
    Snippet how;
    return convert(edit, from, to, from->reversed != to->reversed, &how) &&
           tell(edit, "the input converted from %s to %s (%s)", from->name, to->name, how.text);
}

// After these two come the encodings under which the channels may have been reversed.
enum { PLAINLY, ALSO_OUTPUTS, BEFORE_NORMALISING };
static const int NORMALISATIONS[] = {IMAGENET, CLIP, CAFFE_RGB, CAFFE_BGR};

static int reversed_variants(const Target *target) {
    return channel_count(target->tensor) == COLOURS
               ? BEFORE_NORMALISING + (int)COUNT_OF(NORMALISATIONS)
               : 0;
}

static int reversed_rarity(const Target *target, int variant) {
    return variant > BEFORE_NORMALISING &&
           !looks_like(target->tensor, &ENCODINGS[NORMALISATIONS[variant - BEFORE_NORMALISING]]);
}

static bool is_image(const Tensor *tensor) {
    return shape_known(&tensor->shape) && tensor->shape.rank > 2 &&
           channel_count(tensor) == COLOURS;
}

static bool reverse_input(Edit *edit) {
    int variant = edit->variant->number;
    const Evaluation *at = edit->target->at;
    if (variant >= BEFORE_NORMALISING) {
        const Encoding *encoding = &ENCODINGS[NORMALISATIONS[variant - BEFORE_NORMALISING]];
        Snippet how;
        return convert(edit, encoding, encoding, true, &how) &&
               tell(edit, "the input's 3 channels in reverse order before %s", encoding->name);
    }
    bool may_give_image = false;
    for (size_t i = 0; i < at->graph->output_count; i++) {
        const Tensor *declared = &at->graph->values[at->graph->outputs[i]].declared;
        may_give_image |= declared->shape.rank == UNKNOWN || declared->shape.rank > 2;
    }
    edit->widespread = variant == ALSO_OUTPUTS;
    if (edit->widespread && !may_give_image)
        return decline(edit);
    return tell(edit, "the input's 3 channels in reverse order%s",
                edit->widespread ? ", and the output's too" : "") &&
           reverse(edit->scope, edit->tensor);
}

static bool reverse_outputs(Edit *edit) {
    const Graph *graph = edit->target->at->graph;
    for (size_t i = 0; edit->variant->number == ALSO_OUTPUTS && i < graph->output_count; i++)
        if (is_image(&edit->outputs[i]) && !reverse(edit->scope, &edit->outputs[i]))
            return false;
    return true;
}

// These causes are a conv's too, so they go by the conv's name where it alone reads the input.
static size_t name_reader(const Target *target, int variant, const char *names[2]) {
    (void)variant;
    const Evaluation *at = target->at;
    const Node *reader = next_reader(at, target->place.index, NULL);
    if (reader && has_flag(at->schedule->nodes[reader - at->graph->nodes].op, OP_CONV) &&
        !next_reader(at, target->place.index, reader))
        names[0] = reader->name;
    return 1;
}

static size_t name_if_plain(const Target *target, int variant, const char *names[2]) {
    return variant == PLAINLY ? name_reader(target, variant, names) : 1;
}

const Rule REVERSED_INPUT_RULE = {.variants = reversed_variants,
                                  .extra_rarity = reversed_rarity,
                                  .apply = reverse_input,
                                  .finish = reverse_outputs,
                                  .names = name_if_plain};

static int layout_variants(const Target *target) {
    return target->tensor->shape.rank > 2 && channel_count(target->tensor) > 1 ? 2 : 0;
}

static bool change_input_layout(Edit *edit) {
    Shape view = edit->tensor->shape;
    int axis = channel_axis(&view);
    bool last = axis == view.rank - 1;
    LayoutChange change = (LayoutChange)edit->variant->number;
    tell(edit, "the bytes of the input %s %s channels-%s order", shape_text(&view).text,
         change == LAYOUT_READ ? "read in" : "rearranged into",
         last ? "first (NCHW)" : "last (NHWC)");
    int split = last ? axis : axis + 1, first = last ? view.rank > 3 : axis;
    view = SHAPE(shape_product(&view, 0, first), shape_product(&view, first, split),
                 shape_product(&view, split, view.rank));
    return change_layout(edit->scope, edit->tensor, view, (int[]){0, 2, 1}, change);
}

const Rule INPUT_LAYOUT_RULE = {
    .variants = layout_variants, .apply = change_input_layout, .names = name_reader};

static const Cause ROWS[] = {
    {.id = "input-rescaled",
     .rules[AT_INPUT] = &(const Rule){.variants = rescaled_variants,
                                      .extra_rarity = rescaled_rarity,
                                      .apply = rescale,
                                      .fit_shape = rescaled_fit_shape},
     .summary =
         "an input is scaled and offset per channel: by 255 or 256, to -1..1, by ImageNet's, "
         "CLIP's or Caffe's constants, or by fitted ones",
     .usually = "The two sides prepare the input differently, or only one has the step inside its "
                "model.",
     .example = "The red value 0.714 is 182.07 from 0 to 255, and (0.714-0.485)/0.229 = 1 under "
                "ImageNet's normalisation."},
};

const CauseFamily INPUT_CAUSES = {ROWS, COUNT_OF(ROWS)};
