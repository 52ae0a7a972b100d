#include "graph/ops/pad.h"

#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/steps/steps.h"

#include <inttypes.h>

static bool lacks_data(const OpCall *call, size_t position) {
    const Tensor *input = op_input(call, position);
    return input && !input->data && shape_count(&input->shape) != 0;
}

static bool spread_pads(OpCall *call, const IntList *pads, const IntList *listed,
                        PadSettings *settings) {
    int rank = call->in[0]->shape.rank;
    int axes[MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) {
        axes[axis] = axis;
    }
    int64_t count = listed->given ? listed->count : rank;
    if (!axes_resolve(call, listed, rank, axes) ||
        !list_check_length(call, pads, "pads", 2 * count)) {
        return false;
    }
    for (int64_t i = 0; i < 2 * count; i++) {
        int64_t pad = pads->values[i];
        if (pad < -MAX_ELEMENTS || pad > MAX_ELEMENTS) {
            return fail(call->scope, ERROR_LIMIT, "a pad of %" PRId64 " is past the size limit",
                        pad);
        }
        (i < count ? settings->begin : settings->end)[axes[i % count]] = pad;
    }
    return true;
}

const char *const PAD_MODES[] = {[BORDER_CONSTANT] = "constant",
                                 [BORDER_REFLECT] = "reflect",
                                 [BORDER_EDGE] = "edge",
                                 [BORDER_WRAP] = "wrap",
                                 NULL};

bool pad_read(OpCall *call, PadSettings *settings) {
    *settings = (PadSettings){0};
    IntList pads = {0};
    IntList axes = {0};
    int mode = BORDER_CONSTANT;
    if (!READ_OPTIONS(call, {"mode", .choice = &mode, .choices = PAD_MODES},
                      {"value", .real = &settings->constant}, {"pads", .list = &pads},
                      {"paddings", .list = &pads}) ||
        !list_from_input(call, 1, &pads) || !list_from_input(call, 3, &axes)) {
        return false;
    }
    if (!pads.given) {
        return fail(call->scope, ERROR_INVALID, "pads is missing");
    }
    settings->border = (Border)mode;
    const Tensor *constant = op_input(call, 2);
    if (constant && constant->data && tensor_count(constant) > 0) {
        if (!input_check_scalar(call, 2)) {
            return false;
        }
        settings->constant = tensor_at(constant, 0);
    }
    settings->known = !pads.pending && !axes.pending && !lacks_data(call, 2);
    return pads.pending || axes.pending || spread_pads(call, &pads, &axes, settings);
}

// ONNX does not say whether a border is taken from the axis before or after cropping it.
static bool border_meets_crop(Border border, int64_t size, int64_t begin, int64_t end) {
    int64_t added = max_i64(begin, end);
    int64_t kept = size + min_i64(begin, end);
    if (border == BORDER_CONSTANT || added <= 0 || kept >= size) {
        return false;
    }
    return border == BORDER_WRAP || kept <= (border == BORDER_REFLECT ? added : 0);
}

static bool pad_axis(OpCall *call, const PadSettings *settings, int axis) {
    int64_t size = call->in[0]->shape.dim[axis];
    if (size == UNKNOWN) {
        return true;
    }
    int64_t padded = size + settings->begin[axis] + settings->end[axis];
    if (padded < 0) {
        return fail(call->scope, ERROR_INVALID, "pads remove more than the %" PRId64 " of axis %d",
                    size, axis);
    }
    if (size == 0 && padded > 0 && settings->border != BORDER_CONSTANT) {
        return fail(call->scope, ERROR_INVALID, "axis %d is empty, so it has no border", axis);
    }
    if (border_meets_crop(settings->border, size, settings->begin[axis], settings->end[axis])) {
        return fail(call->scope, ERROR_UNSUPPORTED,
                    "the border of axis %d would repeat what a negative pad removes", axis);
    }
    call->out->shape.dim[axis] = padded;
    return true;
}

static bool infer_pad(OpCall *call) {
    PadSettings settings;
    if (!pad_read(call, &settings)) {
        return false;
    }
    call->out->shape = shape_unknown(call->in[0]->shape.rank);
    if (lacks_data(call, 1) || lacks_data(call, 3)) {
        return true;
    }
    for (int axis = 0; axis < call->out->shape.rank; axis++) {
        if (!pad_axis(call, &settings, axis)) {
            return false;
        }
    }
    return true;
}

static bool compute_pad(OpCall *call) {
    PadSettings settings;
    if (!pad_read(call, &settings)) {
        return false;
    }
    pad_values(call->scope, call->x[0], &call->in[0]->shape, &call->out->shape, settings.begin,
               settings.border, settings.constant, call->y[0]);
    return true;
}

const Operator PAD_OPERATORS[] = {
    {"Pad", .required = 1, .flags = OP_EXACT, .shape_inputs = INPUT(1) | INPUT(2) | INPUT(3),
     .infer = infer_pad, .compute = compute_pad, .backward = &BACKWARD_MOVED},
    {0},
};
