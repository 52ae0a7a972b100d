#include "conv/fast/layer.h"

static Source source_of(const Tensor *tensor, size_t first) {
    size_t size = dtype_size(tensor->storage);
    const char *bytes = tensor->data;
    return (Source){first > 0 ? bytes + first * size : bytes, tensor->storage, (int64_t)size};
}

// An axis along which each output reads just the input at its own position.
static Axis pointwise_axis(int64_t size, int64_t x_pitch, int64_t y_pitch) {
    return (Axis){.in = size,
                  .out = size,
                  .kernel = 1,
                  .dilation = 1,
                  .grid = size,
                  .read_step = 1,
                  .write_step = 1,
                  .phases = 1,
                  .period = 1,
                  .shift = 1,
                  .x_pitch = x_pitch,
                  .y_pitch = y_pitch};
}

static bool is_pointwise(const Axis *axis) {
    return axis->kernel == 1 && axis->pad == 0 && axis->in == axis->out && axis->read_step == 1 &&
           axis->write_step == 1;
}

static Axis spatial_axis(const ConvAxis *given, bool transposed, int64_t x_pitch, int64_t y_pitch) {
    // A stride that is never taken can be chosen freely: these choices waste no products.
    int64_t stride = given->stride;
    if (transposed && given->in == 1)
        stride = conv_span(given);
    else if (!transposed && given->out == 1)
        stride = 1;
    int64_t common = greatest_common_divisor(stride, given->dilation);
    return (Axis){.in = given->in,
                  .out = given->out,
                  .kernel = given->kernel,
                  .dilation = given->dilation,
                  .pad = given->pad_begin,
                  .grid = transposed ? ceil_div(given->out, stride) : given->out,
                  .read_step = transposed ? 1 : stride,
                  .write_step = transposed ? stride : 1,
                  .phases = transposed ? min_i64(given->kernel, stride / common) : 1,
                  .period = stride / common,
                  .shift = given->dilation / common,
                  .x_pitch = x_pitch,
                  .y_pitch = y_pitch,
                  .transposed = transposed};
}

// Adds an axis inside the others. Fewer axes make longer runs, so pointwise ones are joined.
static void add_axis(Layer *layer, Axis axis) {
    layer->taps *= axis.kernel;
    layer->phases *= axis.phases;
    Axis *outer = &layer->axis[layer->rank - 1];
    if (is_pointwise(&axis) && axis.in == 1)
        return;
    if (is_pointwise(outer) && outer->in == 1)
        *outer = axis;
    else if (is_pointwise(outer) && is_pointwise(&axis) &&
             outer->x_pitch == axis.in * axis.x_pitch && outer->y_pitch == axis.in * axis.y_pitch)
        *outer = pointwise_axis(outer->in * axis.in, axis.x_pitch, axis.y_pitch);
    else
        layer->axis[layer->rank++] = axis;
}

static void layer_begin(Layer *layer, Axis outermost, double *y) {
    layer->rank = 1;
    layer->axis[0] = outermost;
    layer->groups = layer->taps = layer->phases = 1;
    layer->bias = (Source){0};
    layer->x_factor = layer->w_factor = 0;
    layer->y = y;
}

void layer_from_conv(Layer *layer, const ConvPlan *plan, const Tensor *x, const Tensor *w,
                     const Tensor *b, double *y) {
    int64_t x_pitch[MAX_AXES];
    int64_t y_pitch[MAX_AXES];
    x_pitch[plan->rank] = y_pitch[plan->rank] = 1;
    for (int a = plan->rank - 1; a >= 0; a--) {
        x_pitch[a] = x_pitch[a + 1] * plan->axis[a].in;
        y_pitch[a] = y_pitch[a + 1] * plan->axis[a].out;
    }
    Axis batch = pointwise_axis(plan->batch, plan->in_channels * x_pitch[0],
                                plan->out_channels * y_pitch[0]);
    layer_begin(layer, batch, y);
    for (int a = 0; a < plan->rank; a++) {
        add_axis(layer,
                 spatial_axis(&plan->axis[a], plan->transposed, x_pitch[a + 1], y_pitch[a + 1]));
    }
    layer->groups = plan->groups;
    layer->channels = plan->in_channels / plan->groups;
    layer->maps = plan->out_channels / plan->groups;
    layer->x_channel_pitch = x_pitch[0];
    layer->y_map_pitch = y_pitch[0];
    layer->channel_major = plan->transposed;
    layer->x = source_of(x, 0);
    layer->w = source_of(w, 0);
    if (b)
        layer->bias = source_of(b, 0);
}

// Either matrix can play the weights. The choice lets `b`, often the large one, be read in order.
void layer_from_matrices(Layer *layer, int64_t rows, int64_t depth, int64_t columns, Matrix a,
                         Matrix b, Squaring squaring, double *c) {
    if (b.transposed || columns == 1) {
        layer_begin(layer, pointwise_axis(rows, a.transposed ? 1 : depth, columns), c);
        layer->maps = columns;
        layer->x_channel_pitch = a.transposed ? rows : 1;
        layer->y_map_pitch = 1;
        layer->channel_major = false;
        layer->x = source_of(a.tensor, a.first);
        layer->w = source_of(b.tensor, b.first);
        layer->x_factor = squaring.first;
        layer->w_factor = squaring.second;
    } else {
        layer_begin(layer, pointwise_axis(columns, 1, 1), c);
        layer->maps = rows;
        layer->x_channel_pitch = layer->y_map_pitch = columns;
        layer->channel_major = a.transposed;
        layer->x = source_of(b.tensor, b.first);
        layer->w = source_of(a.tensor, a.first);
        layer->x_factor = squaring.second;
        layer->w_factor = squaring.first;
    }
    layer->channels = depth;
}

double layer_products(const Layer *layer) {
    double products =
        (double)(layer->groups * layer->maps) * (double)(layer->channels * layer->taps);
    for (int a = 0; a < layer->rank; a++)
        products *= (double)layer->axis[a].grid;
    return products;
}

bool layer_skips_outputs(const Layer *layer) {
    for (int a = 0; a < layer->rank; a++)
        if (layer->axis[a].phases < layer->axis[a].write_step)
            return true;
    return false;
}
