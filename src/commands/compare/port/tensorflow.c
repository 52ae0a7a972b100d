// TensorFlow's CPU kernels lack groups and dilations in several places, so neither is left to them.
#include "commands/compare/port/module.h"

static void write_layouts(Module *module, const char *kernel_layout) {
    module_line(module, "# TensorFlow is channels-last, and does not flip the kernel.");
    module_line(module, "x = np.moveaxis(x, 1, -1)");
    module_line(module, "w = np.moveaxis(w, (0, 1), (-1, -2))  # %s", kernel_layout);
}

// In both operators, the weights' last axis is the one that runs through the groups.
static void write_call(Module *module, const char *function, const char *arguments) {
    int64_t groups = module->spec->group;
    if (groups == 1) {
        module_line(module, "y = tf.nn.%s(x, w, %s)", function, arguments);
        return;
    }
    module_line(module, "# Not every CPU kernel knows groups, so each is computed apart.");
    module_line(module, "groups = zip(tf.split(x, %" PRId64 ", -1), tf.split(w, %" PRId64 ", -1))",
                groups, groups);
    module_line(module, "parts = [tf.nn.%s(xg, wg, %s) for xg, wg in groups]", function, arguments);
    module_line(module, "y = tf.concat(parts, -1)");
}

static void write_return(Module *module) {
    module_line(module, "if b is not None:");
    module_line(module, "    y = y + b");
    module_line(module, "return np.moveaxis(y.numpy(), -1, 1)");
}

static void write_conv(Module *module) {
    const ConvSpec *spec = module->spec;
    write_layouts(module, "[k..., C/group, M]");
    module_line(module,
                "# padding=\"SAME\" is ONNX's SAME_UPPER. It is not padding=k//2: an odd pad goes");
    module_line(module, "# to the end, and with strides the total depends on the input's size.");
    if (module->pads)
        module_line(module, "x = tf.pad(x, [(0, 0), %s, (0, 0)])",
                    pairs_text(&module->begin, &module->end).text);
    Snippet arguments =
        module->dilated ? snippet_format("padding=\"VALID\", dilations=%s", module->dilations.text)
                        : snippet_format("strides=%s, padding=\"VALID\"", module->strides.text);
    write_call(module, "convolution", arguments.text);
    if (module->dilated && module->strided)
        module_line(module, "y = y[:, %s]  # it refuses strides together with dilations",
                    steps_text(spec->strides, spec->rank).text);
    write_return(module);
}

static void write_transposed(Module *module) {
    if (module->dilated) {
        module_line(module,
                    "# dilations= does not run on every CPU, so put zeros between the taps.");
        module_spread(module, "w", module->spec->dilations);
    }
    module_line(module, "full = [s * (n - 1) + k for s, n, k in zip(%s, x.shape[2:], w.shape[2:])]",
                module->strides.text);
    module_line(module, "shape = [len(x), *full, w.shape[1]]");
    write_layouts(module, "[k..., M/group, C]");
    module_line(module,
                "# padding=\"SAME\" would crop as ONNX's SAME_UPPER does, whatever the pads are.");
    write_call(module, "conv_transpose",
               snippet_format("shape, %s, \"VALID\"", module->strides.text).text);
    if (module->grows)
        module_line(module, "y = tf.pad(y, [(0, 0), %s, (0, 0)])",
                    pairs_text(NULL, &module->growth).text);
    if (module->pads)
        module_line(module, "y = y[:, %s]", crop_text(module).text);
    write_return(module);
}

const Porter TENSORFLOW_PORTER = {"TensorFlow", 3, "import numpy as np\nimport tensorflow as tf\n",
                                  write_conv, write_transposed};
