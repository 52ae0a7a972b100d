#include "conv/warnings.h"

static const Warning WARNINGS[WARNING_COUNT] = {
    [WARNING_SAME_WITH_DILATION] =
        {"same-with-dilation", "SAME_UPPER or SAME_LOWER with a dilation above 1",
         "the total padding comes from the dilated kernel's span",
         "onnxruntime refuses such a Conv",
         "x=[1,2,3,4], w=[1,10], dilation 2, SAME_UPPER: the span is 3, so pads=[1,1] and "
         "y=[20,31,42,3]."},
    [WARNING_SAME_NEGATIVE_TOTAL] =
        {"same-negative-total", "a Conv whose SAME padding would be negative",
         "a negative total counts as 0", "onnxruntime crops the input",
         "x=[1..8], w=[10], stride 4, SAME_UPPER: the total is -3, so pads=[0,0] and y=[10,50]."},
    [WARNING_SAME_SHORT_KERNEL] =
        {"same-short-kernel", "a SAME ConvTranspose whose kernel spans less than the stride",
         "the size is input times stride, and the added end holds the bias",
         "onnxruntime, OpenVINO and OpenCV return a shorter output",
         "x=[1,2], w=[1,10], b=100, stride 3, SAME_UPPER: y=[101,110,100,102,120,100]."},
    [WARNING_SAME_WITH_OUTPUT_PADDING] =
        {"same-with-output-padding", "a SAME ConvTranspose with output_padding",
         "the size is input times stride, and output_padding counts in the total padding",
         "runtimes differ",
         "x=[1,2], w=[1,10,100], stride 2, output_padding 1, SAME_UPPER: the total is 2, so "
         "y=[10,102,20,200]."},
    [WARNING_OUTPUT_SHAPE_ODD_TOTAL] =
        {"output-shape-odd-total", "an output_shape that leaves an odd total padding",
         "the extra element is cropped at the end for SAME_UPPER, and otherwise at the beginning",
         "the text of opset 1 has the opposite split",
         "x=[1,2], w=[1,10,100], stride 2, output_shape [4]: [1,10,102,20,200] is cropped to "
         "y=[10,102,20,200]."},
    [WARNING_OUTPUT_SHAPE_TOO_LARGE] =
        {"output-shape-too-large", "an output_shape a stride or more above the natural size",
         "the output starts at 0, and the added end holds the bias",
         "onnxruntime scrambles the values and OpenVINO crashes",
         "x=[1,2], w=[1,10], b=100, stride 2, output_shape [7]: y=[101,110,102,120,100,100,100]."},
    [WARNING_OUTPUT_SHAPE_WITH_BATCH] =
        {"output-shape-with-batch", "an output_shape that also lists the batch and the channels",
         "they are accepted when they are right",
         "older exporters write it, but the specification lists only spatial sizes",
         "On a 1-D node with one item and one output channel, [1,1,3] means [3]."},
    [WARNING_OUTPUT_PADDING_OVER_STRIDE] =
        {"output-padding-over-stride", "an output_padding from the stride up, below the dilation",
         "this is valid", "onnxruntime is silently wrong in 2-D",
         "x=[1,2], w=[1,10], dilation 2, output_padding 1: y=[1,2,10,20,0]."},
    [WARNING_EMPTY_AUTO_PAD] = {"empty-auto-pad", "an auto_pad that is the empty string",
                                "it means NOTSET", "the specification does not list it",
                                "x=[1,2,3], w=[1,10], auto_pad \"\": y=[21,32]."},
    [WARNING_DECLARED_SHAPE] =
        {"declared-shape", "a declared output shape unlike the computed one, on an unclear corner",
         "the computed shape is right; off the corners, this makes the node invalid",
         "ONNX's own shape inference gives the declared shape there",
         "A SAME ConvTranspose of 2 values with kernel 2 and stride 3 gives 6, declared as 5."},
    [WARNING_SHARED_BIAS] =
        {"shared-bias", "convs with different weights that use one non-uniform bias",
         "this is valid, but trained layers do not share a bias",
         "PyTorch's exporter with onnxscript 0.5.6 does this when it folds BatchNorm into two "
         "convs that share an input; export with optimize=False",
         "In ResNet-50, a block's first conv and its downsampling conv end up with one bias."},
    [WARNING_NON_FINITE_WEIGHTS] =
        {"non-finite-weights", "weights or a bias that hold NaN or an infinity",
         "padding is multiplied too and gives NaN, but a runtime that skips it also passes",
         "training diverged, or a conversion to float16 overflowed",
         "The float32 weight 70000 is infinite in float16."},
    [WARNING_OVERFLOW] = {"overflow", "a value leaves the range of its declared type",
                          "outputs pass with that overflow, and without it",
                          "a runtime that computes the node in its declared type gives an "
                          "infinity, and one that uses a wider type does not",
                          "300 squared is 90000, which is infinite in float16."},
    [WARNING_NOT_EXERCISED] =
        {"not-exercised", "a conv in which a gross mistake could pass",
         "the pass does not vouch for it, and with no conv vouched for the verdict is unchecked",
         "a branch is not taken, a unit is dead or saturated, or a scale is tiny",
         "x + 0.000001 * conv(x) is x to six digits, whatever the conv does."},
    [WARNING_SCALE_TOO_COARSE] =
        {"scale-too-coarse",
         "a quantizer erases a channel, one input of a Concat, or the scores of a Softmax",
         "an output that is erased in part does not pass",
         "a detector's boxes and scores are joined before they are quantized",
         "Boxes up to 640 need a scale of 2.5, which rounds every score to 0."},
    [WARNING_ZERO_WEIGHTS] = {"zero-weights", "weights that are all zero",
                              "this is valid, but the output then ignores the input",
                              "a checkpoint was not loaded, or external data was left unwritten",
                              "w=[0,0] and b=5 give y=[5,5] for every x."},
    [WARNING_UNKNOWN_OPSET] = {"unknown-opset",
                               "an opset or IR version newer than any that convcheck knows",
                               "the model is judged by the newest rules that it knows",
                               "a later release of ONNX may have changed an operator",
                               "A Conv of opset 99 is read as today's Conv."},
    [WARNING_UNUSED_OUTPUTS] =
        {"unused-outputs", "files near a model that look like its outputs, but do not plainly fit",
         "they are not compared, so the case is unchecked if one fits an output, or there are no "
         "others",
         "name them with --input and --expect, or leave them out with --exclude",
         "output.npy lies beside model.onnx, and there is no input."},
    [WARNING_TRAINING_MODE] = {"training-mode",
                               "a Dropout or a BatchNormalization in training mode",
                               "this is valid, but Dropout is then random, and BatchNormalization "
                               "takes the batch's own statistics",
                               "the model was exported without eval(), or for training",
                               "With the stored mean 0 and variance 1, [1,3] stays [1,3]; in "
                               "training mode it becomes [-1,1]."},
};

const Warning *warning_at(WarningId id) {
    return &WARNINGS[id];
}

const Warning *warning_find(const char *id) {
    for (size_t i = 0; i < WARNING_COUNT; i++)
        if (text_equal(WARNINGS[i].id, id))
            return &WARNINGS[i];
    return NULL;
}

static unsigned bit_if(bool condition, WarningId id) {
    return (unsigned)condition << id;
}

static unsigned axis_corners(const ConvSpec *spec, const ConvPlan *plan, int i) {
    const ConvAxis *axis = &plan->axis[i];
    bool same = conv_is_same(spec), same_size = same && !spec->has_output_shape;
    bool sized = axis->in != UNKNOWN && axis->kernel != UNKNOWN;
    int64_t total = sized && conv_pads_computed(spec) ? conv_computed_total(spec, plan, i) : 0;
    int64_t extra = spec->output_padding[i];
    bool short_kernel = axis->kernel != UNKNOWN && conv_span(axis) < axis->stride;
    return bit_if(same && axis->dilation > 1, WARNING_SAME_WITH_DILATION) |
           bit_if(same && !spec->transposed && total < 0, WARNING_SAME_NEGATIVE_TOTAL) |
           bit_if(same_size && spec->transposed && short_kernel, WARNING_SAME_SHORT_KERNEL) |
           bit_if(same_size && extra > 0, WARNING_SAME_WITH_OUTPUT_PADDING) |
           bit_if(spec->has_output_shape && total % 2 == 1, WARNING_OUTPUT_SHAPE_ODD_TOTAL) |
           bit_if(spec->has_output_shape && total < 0 && extra - total >= axis->stride,
                  WARNING_OUTPUT_SHAPE_TOO_LARGE) |
           bit_if(extra >= axis->stride, WARNING_OUTPUT_PADDING_OVER_STRIDE);
}

unsigned conv_corners(const ConvAttributes *attributes, const ConvSpec *spec,
                      const ConvPlan *plan) {
    unsigned corners = 0;
    for (int i = 0; i < spec->rank; i++)
        corners |= axis_corners(spec, plan, i);
    if (!attributes)
        return corners;
    bool with_batch = spec->has_output_shape && attributes->output_shape.count > (size_t)spec->rank;
    return corners | bit_if(with_batch, WARNING_OUTPUT_SHAPE_WITH_BATCH) |
           bit_if(attributes->auto_pad && !*attributes->auto_pad, WARNING_EMPTY_AUTO_PAD);
}

char *conv_corner_message(Scope *scope, WarningId id, const ConvSpec *spec, const ConvPlan *plan) {
    const Warning *warning = &WARNINGS[id];
    Shape input = conv_input_shape(plan), weights = conv_weight_shape(plan);
    Shape output = conv_output_shape(plan);
    Snippet attributes = conv_spec_text(spec);
    if (id == WARNING_OUTPUT_SHAPE_WITH_BATCH) // the spec holds only the spatial sizes
        attributes = snippet_format("output_shape=%s", shape_text(&output).text);
    bool elsewhere = id != WARNING_SAME_WITH_DILATION || !spec->transposed;
    return text_format(scope, "%s (%s%sX %s, W %s, Y %s): %s%s%s", warning->situation,
                       attributes.text, *attributes.text ? ", " : "", shape_text(&input).text,
                       shape_text(&weights).text, shape_text(&output).text, warning->ruling,
                       elsewhere ? "; " : "", elsewhere ? warning->elsewhere : "");
}
