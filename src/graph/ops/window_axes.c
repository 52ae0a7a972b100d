#include "graph/ops/window_axes.h"

bool window_axes_read(OpCall *call, const WindowLists *lists, int rank, ConvAxis *axes) {
    ConvSpec spec = conv_spec_default(false, rank);
    int64_t kernel[MAX_SPATIAL] = {0}, pads[2 * MAX_SPATIAL] = {0};
    if (!list_check_length(call, &lists->kernel, "kernel_shape", rank) ||
        !list_read_bounded(call, &lists->kernel, "kernel_shape", rank, 1, kernel) ||
        !list_read_bounded(call, &lists->strides, "strides", rank, 1, spec.strides) ||
        !list_read_bounded(call, &lists->dilations, "dilations", rank, 1, spec.dilations) ||
        !list_read_bounded(call, &lists->pads, "pads", 2 * rank, 0, pads))
        return false;
    for (int i = 0; i < rank; i++)
        axes[i] = (ConvAxis){
            0, 0, kernel[i], spec.strides[i], spec.dilations[i], pads[i], pads[rank + i]};
    return true;
}
