#include "commands/compare/port/module.h"

static void write_call(Module *module, const char *strides, const char *padding) {
    module_line(module, "y = lax.conv_general_dilated(");
    module_line(module, "    x,");
    module_line(module, "    w,");
    module_line(module, "    window_strides=%s,", strides);
    module_line(module, "    padding=[%s],", padding);
    if (module->spec->transposed)
        module_line(module, "    lhs_dilation=%s,", module->strides.text);
    module_line(module, "    rhs_dilation=%s,", module->dilations.text);
    module_line(module, "    feature_group_count=%" PRId64 ",", module->spec->group);
    module_line(module,
                "    precision=lax.Precision.HIGHEST,  # the default is narrower on GPUs and TPUs");
    module_line(module, ")");
}

static void write_return(Module *module) {
    module_add_bias(module, "b");
    module_line(module, "return np.asarray(y)");
}

static void write_conv(Module *module) {
    module_line(
        module,
        "# The default layouts are ONNX's, and the kernel is not flipped; jax.numpy.convolve");
    module_line(
        module,
        "# would flip it. padding lists (begin, end) pairs; \"SAME\" is ONNX's SAME_UPPER.");
    write_call(module, module->strides.text, pairs_text(&module->begin, &module->end).text);
    write_return(module);
}

// The equivalent Conv's padding. XLA gets negative padding wrong on some CPUs, so where that could
// occur, this gives false and the padding for the full output.
static bool conv_padding(const Module *module, PerAxis *begin, PerAxis *end) {
    const ConvPlan *plan = module->plan;
    bool crops = !module->sized;
    for (int i = 0; i < plan->rank; i++)
        crops &=
            max_i64(plan->axis[i].pad_begin, plan->axis[i].pad_end) < conv_span(&plan->axis[i]);
    begin->count = end->count = plan->rank;
    for (int i = 0; i < plan->rank; i++) {
        const ConvAxis *axis = &plan->axis[i];
        int64_t full = conv_span(axis) - 1;
        begin->items[i] = snippet_format("%" PRId64, full - (crops ? axis->pad_begin : 0));
        end->items[i] =
            module->sized ? snippet_format("%" PRId64 " + %s", full, module->growth.items[i].text)
                          : snippet_format("%" PRId64, full - (crops ? axis->pad_end
                                                                     : min_i64(axis->pad_end, 0)));
    }
    return crops;
}

static void write_transposed(Module *module) {
    const ConvPlan *plan = module->plan;
    int64_t axes[MAX_SPATIAL] = {0}, ones[MAX_SPATIAL] = {0};
    PerAxis begin, end;
    bool cropped = conv_padding(module, &begin, &end);
    for (int i = 0; i < plan->rank; i++) {
        axes[i] = i + 2;
        ones[i] = 1;
    }
    module_line(
        module,
        "# This is a Conv over the input spread out by the stride, with the channels exchanged,");
    module_line(
        module,
        "# the kernel flipped and pads of span - 1 - p. lax.conv_transpose would not flip,");
    module_line(module,
                "# unless transpose_kernel=True, and its padding is that Conv's, not ONNX's p.");
    if (plan->groups == 1)
        module_line(module, "w = w.swapaxes(0, 1)");
    else
        module_line(module,
                    "w = np.concatenate([part.swapaxes(0, 1) for part in np.split(w, %" PRId64
                    ")])",
                    plan->groups);
    module_line(module, "w = np.flip(w, %s)", tuple_text(axes, plan->rank).text);
    write_call(module, tuple_text(ones, plan->rank).text, pairs_text(&begin, &end).text);
    if (!cropped)
        module_line(module, "y = y[:, :, %s]  # safer than negative padding",
                    crop_text(module).text);
    write_return(module);
}

const Porter JAX_PORTER = {
    "JAX", MAX_SPATIAL,
    "import jax\nimport numpy as np\nfrom jax import lax\n\n"
    "jax.config.update(\"jax_enable_x64\", True)  # or float64 would silently become float32\n",
    write_conv, write_transposed};
