// BatchNormalization, by stored statistics or, in training, by the batch's own.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/normalize.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

bool batch_norm_is_training(const Node *node) {
    if (!node_is(node, "BatchNormalization")) {
        return false;
    }
    const Attribute *mode = node_attribute(node, "training_mode");
    bool training = mode && mode->type == ATTRIBUTE_INT && mode->count && mode->ints[0];
    for (size_t i = 1; i < node->output_count; i++) {
        training |= node->outputs[i] != ABSENT;
    }
    return training;
}

// The parameters have one value per channel, or with spatial=0 one per element of a sample.
static bool read_batch_norm(OpCall *call, double *epsilon, Shape *parameters) {
    const Shape *in = &call->in[0]->shape;
    bool training = false;
    bool spatial = true;
    *epsilon = DEFAULT_EPSILON;
    if (!READ_OPTIONS(call, {"epsilon", .real = epsilon}, {"training_mode", .flag = &training},
                      {"spatial", .flag = &spatial}, {.name = "momentum"}, {.name = "is_test"}) ||
        !input_check_rank(call, 0, 1, MAX_RANK)) {
        return false;
    }
    if (batch_norm_is_training(call->node) && (!training || !spatial || call->output_count > 3)) {
        return fail(call->scope, ERROR_UNSUPPORTED,
                    "the training mode of opsets before 14 is not supported");
    }
    *parameters = SHAPE(in->rank > 1 ? in->dim[1] : 1);
    for (int axis = 2; !spatial && call->in[1]->shape.rank > 1 && axis < in->rank; axis++) {
        parameters->dim[parameters->rank++] = in->dim[axis];
    }
    return true;
}

static bool infer_batch_norm(OpCall *call) {
    double epsilon = 0;
    Shape parameters;
    call->out->shape = call->in[0]->shape;
    for (int i = 1; i < call->op->max_outputs; i++) {
        call->out[i].shape = SHAPE(0);
    }
    bool ok = read_batch_norm(call, &epsilon, &parameters);
    for (size_t i = 1; ok && i < 5; i++) {
        ok = input_check_shape(call, i, parameters);
    }
    return ok;
}

static void affine_run(const void *settings, const Run *in, double *y, size_t count) {
    (void)settings;
    norm_affine(in[0].at, 0, 1, in[1], in[2], y, count);
}

static bool compute_batch_norm(OpCall *call) {
    double epsilon = 0;
    Shape parameters;
    size_t count = tensor_count(call->in[1]);
    double *slopes = scope_alloc_raw(call->scope, 2 * count, sizeof *slopes);
    if (!slopes || !read_batch_norm(call, &epsilon, &parameters)) {
        return false;
    }
    double *offsets = slopes + count;
    for (size_t i = 0; i < count; i++) {
        slopes[i] = call->x[1][i] / sqrt(call->x[4][i] + epsilon);
        offsets[i] = call->x[2][i] - call->x[3][i] * slopes[i];
    }
    const Shape *shape = &call->out->shape;
    parameters = shape_placed(parameters, 1, shape->rank);
    Walk walk = walk_over(shape);
    walk_add(&walk, call->x[0], shape);
    walk_add(&walk, slopes, &parameters);
    walk_add(&walk, offsets, &parameters);
    walk_apply(call->scope, &walk, affine_run, NULL, call->y[0]);
    return true;
}

void batch_statistics(const double *x, const Shape *shape, double *means, double *variances) {
    size_t items = (size_t)shape->dim[0], channels = (size_t)shape->dim[1];
    size_t plane = (size_t)shape_product(shape, 2, shape->rank);
    for (size_t channel = 0; channel < channels; channel++) {
        double sum = 0, spread = 0;
        for (size_t item = 0; item < items; item++) {
            sum += values_sum(x + (item * channels + channel) * plane, plane);
        }
        means[channel] = sum / (double)(items * plane);
        for (size_t item = 0; item < items; item++) {
            spread += values_spread(x + (item * channels + channel) * plane, plane, means[channel]);
        }
        variances[channel] = spread / (double)(items * plane);
    }
}

static bool infer_training_norm(OpCall *call) {
    if (!infer_batch_norm(call) || !input_check_rank(call, 0, 2, MAX_RANK)) {
        return false;
    }
    call->out[1] = call->out[2] =
        tensor_declare(call->in[3]->type, SHAPE(call->in[0]->shape.dim[1]));
    return true;
}

// Outputs 1 and 2 hold the batch's statistics first, and then the running ones.
static bool compute_training_norm(OpCall *call) {
    const Attribute *given = node_attribute(call->node, "momentum");
    double momentum =
        given && given->type == ATTRIBUTE_FLOAT && given->count ? given->floats[0] : 0.9F;
    OpCall inference = *call;
    inference.x = (const double *[]){call->x[0], call->x[1], call->x[2], call->y[1], call->y[2]};
    batch_statistics(call->x[0], &call->in[0]->shape, call->y[1], call->y[2]);
    if (!compute_batch_norm(&inference)) {
        return false;
    }
    for (size_t output = 1; output <= 2; output++) {
        for (size_t i = 0; i < tensor_count(&call->out[output]); i++) {
            call->y[output][i] += momentum * (call->x[2 + output][i] - call->y[output][i]);
        }
    }
    return true;
}

static bool step_batch_norm(BackCall *back) {
    OpCall *call = &back->call;
    const Shape *shape = &call->out->shape;
    Tensor scale = *call->in[1];
    double epsilon = 0;
    Shape parameters;
    if (!back->wanted[0] || batch_norm_is_training(call->node)) {
        return true;
    }
    double *slopes = tensor_detach(call->scope, &scale);
    if (!slopes || !read_batch_norm(call, &epsilon, &parameters)) {
        return false;
    }
    for (size_t i = 0; i < tensor_count(&scale); i++) {
        slopes[i] /= sqrt(tensor_at(call->in[4], i) + epsilon);
    }
    parameters = shape_placed(parameters, 1, shape->rank);
    multiply_values(call->scope, back->dy[0], shape, slopes, &parameters);
    back->dx[0] = back->dy[0];
    return true;
}

static const Backward BACKWARD_BATCH_NORM = {{INPUT(1) | INPUT(4)}, .step = step_batch_norm};

const Operator TRAINING_BATCH_NORM = {"BatchNormalization",
                                      .required = 5,
                                      .max_outputs = 5,
                                      .flags = NORMALIZES,
                                      .infer = infer_training_norm,
                                      .compute = compute_training_norm};

const Operator BATCH_NORM_OPERATORS[] = {
    {"BatchNormalization", .required = 5, .max_outputs = 5, .flags = NORMALIZES,
     .infer = infer_batch_norm, .compute = compute_batch_norm, .backward = &BACKWARD_BATCH_NORM},
    {0},
};
