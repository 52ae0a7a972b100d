#include "commands/diff/probe.h"

#include "base/random.h"
#include "diagnose/trace/sketch.h"

static bool holds_signal(const Tensor *input) {
    return input->data && dtype_is_float(input->type) && tensor_count(input) >= FEW;
}

bool has_plain_input(const Bindings *inputs) {
    for (const Binding *input = inputs->items; input < inputs->items + inputs->count; input++)
        for (int axis = 0; holds_signal(&input->tensor) && axis < input->tensor.shape.rank; axis++)
            if (input->tensor.shape.dim[axis] > 1 && tensor_is_flat_along(&input->tensor, axis))
                return true;
    return false;
}

bool probe_inputs(Scope *scope, const Bindings *inputs, uint64_t seed, double size,
                  Bindings *probe) {
    Random random = {seed};
    *probe = (Bindings){0};
    for (const Binding *input = inputs->items; input < inputs->items + inputs->count; input++) {
        Tensor tensor = input->tensor;
        if (holds_signal(&tensor) && size == SUITED_SIZE) {
            tensor = tensor_declare(tensor.type, tensor.shape);
        } else if (holds_signal(&tensor)) {
            double *values = tensor_detach(scope, &tensor);
            if (!values)
                return false;
            for (size_t i = 0, count = tensor_count(&tensor); i < count; i++)
                values[i] = dtype_round(tensor.type, size * random_normal(&random));
        }
        if (!bindings_add(scope, probe, input->value, &tensor))
            return false;
    }
    return true;
}
