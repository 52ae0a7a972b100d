#include "commands/compare/port/module.h"

static void write_tensors(Module *module) {
    module_line(module, "# PyTorch has ONNX's layouts, and does not flip the kernel either.");
    module_line(module, "x, w = torch.from_numpy(x.copy()), torch.from_numpy(w.copy())");
    module_line(module, "b = None if b is None else torch.from_numpy(b.copy())");
}

static void write_pad(Module *module, const char *name, const PerAxis *begin, const PerAxis *end) {
    Snippet list = {""};
    for (int i = end->count; i-- > 0;)
        snippet_add(&list, "%s, %s%s", begin ? begin->items[i].text : "0", end->items[i].text,
                    i ? ", " : "");
    module_line(module, "%s = F.pad(%s, (%s))  # (begin, end) pairs, from the last axis", name,
                name, list.text);
}

static void write_call(Module *module, const char *bias, const char *padding) {
    const ConvSpec *spec = module->spec;
    module_line(module, "y = F.conv%s%dd(x, w, %s, stride=%s%s, dilation=%s, groups=%" PRId64 ")",
                spec->transposed ? "_transpose" : "", spec->rank, bias, module->strides.text,
                padding, module->dilations.text, spec->group);
}

static void write_conv(Module *module) {
    const ConvPlan *plan = module->plan;
    int64_t pads[MAX_SPATIAL] = {0};
    bool symmetric = !module->sized;
    for (int i = 0; i < plan->rank; i++) {
        pads[i] = plan->axis[i].pad_begin;
        symmetric &= pads[i] == plan->axis[i].pad_end;
    }
    write_tensors(module);
    if (conv_is_same(module->spec))
        module_line(module, "# padding=\"same\" refuses strides, and puts an odd pad at the end.");
    if (!symmetric) {
        module_line(module,
                    "# padding= pads both ends alike, so padding=k//2 would give something else.");
        write_pad(module, "x", &module->begin, &module->end);
    }
    Snippet padding = snippet_format(", padding=%s", tuple_text(pads, plan->rank).text);
    write_call(module, "b", symmetric ? padding.text : "");
    module_line(module, "return y.numpy()");
}

static void write_transposed(Module *module) {
    const ConvPlan *plan = module->plan;
    int64_t pads[MAX_SPATIAL] = {0}, extra[MAX_SPATIAL] = {0};
    bool direct = !module->sized;
    for (int i = 0; i < plan->rank; i++) {
        pads[i] = plan->axis[i].pad_begin;
        extra[i] = pads[i] - plan->axis[i].pad_end;
        direct &= extra[i] >= 0 && extra[i] < plan->axis[i].stride;
    }
    write_tensors(module);
    if (direct) {
        module_line(module, "# padding= crops both ends; output_padding= crops less at the end.");
        write_call(module, "b",
                   snippet_format(", padding=%s, output_padding=%s",
                                  tuple_text(pads, plan->rank).text,
                                  tuple_text(extra, plan->rank).text)
                       .text);
    } else {
        module_line(module,
                    "# padding= would crop both ends alike, so crop the full output instead.");
        write_call(module, "None", "");
        if (module->grows)
            write_pad(module, "y", NULL, &module->growth);
        module_line(module, "y = y[:, :, %s]", crop_text(module).text);
        module_add_bias(module, "b");
    }
    module_line(module, "return y.numpy()");
}

const Porter PYTORCH_PORTER = {"PyTorch", 3, "import torch\nimport torch.nn.functional as F\n",
                               write_conv, write_transposed};
