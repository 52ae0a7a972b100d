#include "commands/compare/port/module.h"

static void write_operands(Module *module) {
    module_line(module, "dtype = x.dtype");
    module_line(module, "x, w = x.astype(np.float64), w.astype(np.float64)");
    if (module->dilated) {
        module_line(module, "# SciPy has no dilations, so put zeros between the taps.");
        module_spread(module, "w", module->spec->dilations);
    }
}

static void write_return(Module *module) {
    module_add_bias(module, "b");
    module_line(module, "return y.astype(dtype)");
}

static void write_conv(Module *module) {
    const ConvSpec *spec = module->spec;
    write_operands(module);
    module_line(
        module,
        "# mode=\"same\" would pad as ONNX's SAME_LOWER does at stride 1, whatever the pads are.");
    if (module->pads)
        module_line(module, "x = np.pad(x, [(0, 0), (0, 0), %s])",
                    pairs_text(&module->begin, &module->end).text);
    module_line(module, "channels, maps = w.shape[1], len(w) // %" PRId64 "  # in each group\n",
                spec->group);
    module_line(module, "def plane(item, m):");
    module_line(module,
                "    # ONNX's Conv is signal.correlate; signal.convolve would flip the kernel.");
    module_line(module, "    first = m // maps * channels");
    module_line(module, "    pairs = zip(item[first : first + channels], w[m])");
    module_line(
        module,
        "    return sum(signal.correlate(xc, wc, \"valid\", \"direct\") for xc, wc in pairs)\n");
    module_line(module, "y = np.array([[plane(item, m) for m in range(len(w))] for item in x])");
    if (module->strided)
        module_line(module, "y = y[:, :, %s]", steps_text(spec->strides, spec->rank).text);
    write_return(module);
}

static void write_transposed(Module *module) {
    const ConvSpec *spec = module->spec;
    write_operands(module);
    if (module->strided) {
        module_line(module, "# The stride puts zeros between the inputs.");
        module_spread(module, "x", spec->strides);
    }
    module_line(module, "channels, maps = len(w) // %" PRId64 ", w.shape[1]  # in each group\n",
                spec->group);
    module_line(module, "def plane(item, m):");
    module_line(
        module,
        "    # ONNX's ConvTranspose is signal.convolve; signal.correlate would flip the kernel.");
    module_line(module, "    group = slice(m // maps * channels, (m // maps + 1) * channels)");
    module_line(module, "    pairs = zip(item[group], w[group, m %% maps])");
    module_line(
        module,
        "    return sum(signal.convolve(xc, wc, \"full\", \"direct\") for xc, wc in pairs)\n");
    module_line(module,
                "y = np.array([[plane(item, m) for m in range(%" PRId64 " * maps)] for item in x])",
                spec->group);
    if (module->grows)
        module_line(module, "y = np.pad(y, [(0, 0), (0, 0), %s])",
                    pairs_text(NULL, &module->growth).text);
    if (module->pads)
        module_line(module, "y = y[:, :, %s]", crop_text(module).text);
    write_return(module);
}

const Porter SCIPY_PORTER = {"SciPy", MAX_SPATIAL, "import numpy as np\nfrom scipy import signal\n",
                             write_conv, write_transposed};
