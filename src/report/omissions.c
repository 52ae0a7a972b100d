#include "report/omissions.h"

Omissions run_omissions(const RunResult *run) {
    const LeftOut *left_out = &run->left_out;
    size_t configured = 0;
    for (size_t i = 0; i < run->case_count; i++)
        configured += run->cases[i].tolerance_configured;
    return (Omissions){{
        {"excluded", "case", " excluded", left_out->excluded},
        {"broken_links", "broken link", "", left_out->broken_links},
        {"variants", "variant", " of a model.onnx not checked", left_out->variants},
        {"stray_tensors", "tensor file", " with no model near", left_out->stray_tensors},
        {"tolerance_overridden", "tolerance", " overridden by the configuration", configured},
    }};
}
