// A toy runtime: one 1-D Conv without groups or auto_pad, whose W and B are the initializers.
#include "runtime.h"

#include <stdlib.h>
#include <string.h>

enum { MODEL_GRAPH = 7, GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, NODE_OP = 4, NODE_ATTRIBUTE = 5 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_INTS = 8 };

typedef struct {
    int64_t stride, dilation, pads[2];
    Tensor w, b;
} Conv;

static bool equals(Bytes text, const char *word) {
    return text.size == strlen(word) && memcmp(text.data, word, text.size) == 0;
}

static const char *read_conv(Bytes graph, Conv *conv) {
    Bytes node = field_bytes(graph, GRAPH_NODE, 0), attribute;
    if (!equals(field_bytes(node, NODE_OP, 0), "Conv") || field_bytes(graph, GRAPH_NODE, 1).data)
        return "only a lone Conv";
    for (int i = 0; (attribute = field_bytes(node, NODE_ATTRIBUTE, i)).data; i++) {
        Bytes name = field_bytes(attribute, ATTRIBUTE_NAME, 0);
        if (equals(name, "strides"))
            field_integers(attribute, ATTRIBUTE_INTS, &conv->stride, 1);
        else if (equals(name, "dilations"))
            field_integers(attribute, ATTRIBUTE_INTS, &conv->dilation, 1);
        else if (equals(name, "pads"))
            field_integers(attribute, ATTRIBUTE_INTS, conv->pads, 2);
        else if (!equals(name, "kernel_shape"))
            return "only strides, dilations and pads";
    }
    Bytes bias = field_bytes(graph, GRAPH_INITIALIZER, 1);
    if (!tensor_decode(field_bytes(graph, GRAPH_INITIALIZER, 0), &conv->w) ||
        (bias.data && !tensor_decode(bias, &conv->b)))
        return "only float32 initializers";
    return conv->w.rank == 3 ? NULL : "only 1-D";
}

static const char *convolve(const Conv *conv, const Tensor *x, Tensor *y) {
    int64_t maps = conv->w.shape[0], channels = x->shape[1], taps = conv->w.shape[2];
    int64_t in = x->shape[2], span = (taps - 1) * conv->dilation + 1;
    int64_t out = (in + conv->pads[0] + conv->pads[1] - span) / conv->stride + 1;
    *y = (Tensor){3, {x->shape[0], maps, out}, NULL};
    if (!(y->data = calloc(tensor_count(y), sizeof(float))))
        return "out of memory";
    for (int64_t i = 0; i < (int64_t)tensor_count(y); i++) {
        int64_t n = i / out / maps, m = i / out % maps;
        float sum = conv->b.data ? conv->b.data[m] : 0;
        for (int64_t c = 0; c < channels; c++)
            for (int64_t k = 0; k < taps; k++) {
                int64_t at = i % out * conv->stride + k * conv->dilation - conv->pads[0];
                if (at >= 0 && at < in)
                    sum += x->data[(n * channels + c) * in + at] *
                           conv->w.data[(m * channels + c) * taps + k];
            }
        y->data[i] = sum;
    }
    return NULL;
}

const char *runtime_run(Bytes model, const Tensor *x, Tensor *y) {
    Conv conv = {.stride = 1, .dilation = 1};
    const char *refusal = read_conv(field_bytes(model, MODEL_GRAPH, 0), &conv);
    if (!refusal)
        refusal = convolve(&conv, x, y);
    free(conv.w.data);
    free(conv.b.data);
    return refusal;
}
