// Faults that are in no table, and that a listed cause can mimic exactly.
#include "diagnose/candidate.h"
#include "diagnose/rounding.h"
#include "graph/ops/vector.h"
#include "mistakes/conv/edit.h"
#include "mistakes/gross.h"

// Beside huge errors, a negligible share may still be many noises.
static bool is_as_near(Search *search, const Outputs *rival) {
    const Found *found = search->found;
    return view_distance(&search->whole, rival) <=
           (found->count ? FARTHER * found->matches[0].distance : 0) +
               fmin(NEGLIGIBLE * search->whole.distance, 1);
}

// A conv without weights gives its bias. So does one whose input is scaled to nothing, saturates a
// quantizer, or is missed by every window.
static bool try_lost_weights(Scope *scope, Search *search, Place place) {
    const Setup *setup = search->whole.setup;
    size_t node = place.kind == AT_NODE ? (size_t)place.index : first_product(setup);
    if (node == setup->graph->node_count || !has_flag(setup->schedule.nodes[node].op, OP_CONV))
        return true;
    ViewReplay replay = {&search->whole.base, node, .hook = lost_weights_hook(&node)};
    Outputs outputs;
    if (!view_replay(scope, &search->whole, &replay, &outputs))
        return false;
    if (is_as_near(search, &outputs)) {
        search->found->doubt = DOUBT_LOST_WEIGHTS;
        search->found->rival = node;
        search->found->count = 0;
    }
    return true;
}

static bool silence(void *node, Moment moment, const Evaluation *at, OpCall *call) {
    if (moment != MOMENT_COMPUTED || at->next != *(const size_t *)node)
        return true;
    double *values = tensor_detach(call->scope, call->out);
    if (values)
        values_fill(values, tensor_count(call->out), 0);
    return values != NULL;
}

// A mistake that leaves every unit behind a conv dead gives what any other such mistake does.
static bool try_silence(Scope *scope, Search *search, size_t node) {
    ViewReplay replay = {&search->whole.base, node, .hook = {silence, &node}};
    Outputs outputs;
    if (search->found->products < 2 || !is_product(&search->whole.setup->schedule, node))
        return true;
    if (!view_replay(scope, &search->whole, &replay, &outputs))
        return false;
    if (is_as_near(search, &outputs)) {
        search->found->doubt = DOUBT_THIN_DATA;
        search->found->rejected = search->found->matches[0].mistake;
        search->found->count = 0;
    }
    return true;
}

// A conversion to a far smaller range leaves as little of an input as not feeding it does.
static bool try_lost_input(Scope *scope, Search *search, int input) {
    Setup setup = *search->whole.setup;
    Outputs outputs;
    setup.given.items = scope_copy(scope, setup.given.items, setup.given.count, sizeof(Binding));
    for (size_t i = 0; setup.given.items && i < setup.given.count; i++) {
        Tensor *tensor = &setup.given.items[i].tensor;
        if (setup.given.items[i].value != input)
            continue;
        double *values = tensor_alloc(scope, tensor);
        if (!values)
            return false;
        values_fill(values, tensor_count(tensor), 0);
    }
    if (!setup.given.items || !outputs_compute(scope, &setup, NULL, NULL, &outputs))
        return false;
    if (is_as_near(search, &outputs)) {
        search->found->doubt = DOUBT_LOST_INPUT;
        search->found->rival = (size_t)input;
        search->found->count = 0;
    }
    return true;
}

// Does to an image what a variant of kernel-flipped or kernel-transposed does to a kernel.
static bool turn_image(Scope *scope, const Variant *variant, bool flips, Tensor *image) {
    const Shape shape = image->shape;
    int64_t side = shape.dim[shape.rank - 1];
    for (int axis = 2; flips && axis < shape.rank; axis++)
        if (!(variant->number & 1 << (axis - 2)) &&
            !pick_slices(scope, image, axis, slice_reversed, 0))
            return false;
    return flips || side != shape.dim[shape.rank - 2] ||
           change_layout(scope, image, SHAPE(shape_product(&shape, 0, shape.rank - 2), side, side),
                         (int[]){0, 2, 1}, LAYOUT_READ);
}

// Before a global pool, turning every kernel can be the same as turning the image.
static bool try_turned_input(Scope *scope, Search *search, const Variant *variant) {
    bool flips = variant->cause == cause_find("kernel-flipped");
    if (variant->place.kind != AT_EVERY_NODE ||
        (!flips && variant->cause != cause_find("kernel-transposed")))
        return true;
    Setup setup = *search->whole.setup;
    Outputs outputs;
    setup.given.items = scope_copy(scope, setup.given.items, setup.given.count, sizeof(Binding));
    for (size_t i = 0; setup.given.items && i < setup.given.count; i++) {
        Binding *input = &setup.given.items[i];
        if (input->tensor.data && input->tensor.shape.rank > 2 &&
            is_data_input(&setup, input->value) &&
            !turn_image(scope, variant, flips, &input->tensor))
            return false;
    }
    if (!setup.given.items || !outputs_compute(scope, &setup, NULL, NULL, &outputs))
        return false;
    if (!is_as_near(search, &outputs))
        return true;
    search->found->turned_input = flips ? "mirrored" : "transposed";
    // Runtimes flip all of a kernel's axes, and it is images that get mirrored on one.
    if (flips && variant->number)
        search->found->count = 0;
    return true;
}

// For one input, whatever a squeeze-excite gate or a pooled branch gives is a scale or an offset of
// channels. Another data set tells them apart.
bool fit_may_absorb(const Search *search, const Place *place, size_t unknowns, size_t node) {
    const Setup *setup = search->whole.setup;
    const OtherDataSets *others = setup->options->others;
    if (place->kind != AT_NODE || place->index == (int)node || (others && others->count) ||
        !is_product(&setup->schedule, node))
        return false;
    const Shape *shape = &setup->survey->tensors[setup->graph->nodes[node].outputs[0]].shape;
    return shape_known(shape) && (size_t)shape_count(shape) <= unknowns;
}

// A fit to a conv's own expected output is made anew in each replay, so it follows a decoy.
static bool try_absorbed(Scope *scope, Search *search, const Mistake *mistake,
                         const Variant *variant) {
    static const double SIZE = 0.1;
    if (!variant->cause->needs_stored || variant->fit.channels || !variant->stored)
        return true;
    size_t unknowns = (size_t)variant->stored->shape.dim[1] * (1 + variant->cause->fits_scale);
    for (size_t node = 0; search->found->count && node < (size_t)variant->place.index; node++) {
        Hook decoy = decoy_hook(&(Decoy){node, .size = SIZE});
        Outputs fitted, unfitted;
        if (!fit_may_absorb(search, &variant->place, unknowns, node))
            continue;
        if (!view_replay(scope, &search->whole, &(ViewReplay){mistake, .hook = decoy}, &fitted) ||
            !view_replay(scope, &search->whole, &(ViewReplay){&search->whole.base, .hook = decoy},
                         &unfitted))
            return false;
        if (is_as_near(search, &fitted) &&
            view_distance(&search->whole, &unfitted) != search->whole.distance) {
            search->found->doubt = DOUBT_ANY_FAULT;
            search->found->rejected = *mistake;
            search->found->rival = node;
            search->found->count = 0;
        }
    }
    return true;
}

// The last conv whose shape the mistake changes; without one, both shapes have no rank.
static bool find_reshaped(Scope *scope, const Setup *setup, const Mistake *mistake, Shape *own,
                          Shape *changed) {
    EvaluationOptions options = replay_options(setup, mistake);
    Evaluation shapes;
    options.only_small = true;
    bool ok = evaluation_start(&shapes, scope->context, &setup->schedule, &setup->given, options) &&
              evaluation_advance(&shapes, setup->graph->node_count);
    *own = *changed = (Shape){0};
    for (size_t node = 0; ok && node < setup->graph->node_count; node++) {
        int value = setup->graph->nodes[node].outputs[0];
        if (!is_product(&setup->schedule, node))
            continue;
        const Shape *before = &setup->survey->tensors[value].shape,
                    *after = &shapes.slots[value].tensor.shape;
        if (shape_known(before) && shape_known(after) && before->rank == after->rank &&
            !shape_equal(before, after))
            *own = *before, *changed = *after;
    }
    evaluation_close(&shapes);
    return ok;
}

// Grows or shrinks an image as the conv's output does, if it is flat on all its spatial axes.
static bool resize_flat(Scope *scope, const Shape *own, const Shape *changed, Tensor *image,
                        bool *resized) {
    const Shape shape = image->shape;
    int64_t begin[MAX_RANK] = {0}, end[MAX_RANK] = {0};
    int first = shape.dim[shape.rank - 1] < shape.dim[1] ? 1 : 2; // channels may come last
    for (int axis = 2; axis < shape.rank; axis++) {
        int64_t size = shape.dim[axis - 2 + first];
        end[axis - 2 + first] =
            (changed->dim[axis] - own->dim[axis]) * size / max_i64(own->dim[axis], 1);
        if (!tensor_is_flat_along(image, axis - 2 + first) || size + end[axis - 2 + first] < 1)
            return true;
    }
    *resized = true;
    return tensor_pad(scope, image, begin, end, BORDER_EDGE, 0, image);
}

// In a flat image, other windows can be the same as a crop or a resize of the input.
static bool try_resized_input(Scope *scope, Search *search) {
    Found *found = search->found;
    Setup setup = *search->whole.setup;
    Shape own, changed;
    Outputs outputs;
    bool resized = false;
    if (!find_reshaped(scope, &setup, &found->matches[0].mistake, &own, &changed) ||
        !(setup.given.items =
              scope_copy(scope, setup.given.items, setup.given.count, sizeof(Binding))))
        return false;
    for (size_t i = 0; own.rank > 2 && i < setup.given.count; i++) {
        Binding *input = &setup.given.items[i];
        if (input->tensor.data && input->tensor.shape.rank == own.rank &&
            is_data_input(&setup, input->value) &&
            !resize_flat(scope, &own, &changed, &input->tensor, &resized))
            return false;
    }
    if (resized && !outputs_compute(scope, &setup, NULL, NULL, &outputs))
        return false;
    if (resized && is_as_near(search, &outputs)) {
        found->doubt = DOUBT_FLAT_INPUT;
        found->rejected = found->matches[0].mistake;
        found->count = 0;
    }
    return true;
}

bool try_rivals(Search *search) {
    const Found *found = search->found;
    Scope scratch = scope_open(search->scope->context);
    bool ok = found->count || search->stopped ||
              try_lost_weights(&scratch, search, (Place){.kind = AT_INPUT});
    for (int i = 0; ok && found->count && i < found->matches[0].mistake.count; i++) {
        const Variant *variant = &found->matches[0].mistake.variants[i];
        ok = try_turned_input(&scratch, search, variant) &&
             (!found->count || try_lost_weights(&scratch, search, variant->place)) &&
             (!found->count || variant->place.kind != AT_INPUT ||
              try_lost_input(&scratch, search, variant->place.index)) &&
             (!found->count || variant->place.kind != AT_NODE ||
              try_silence(&scratch, search, (size_t)variant->place.index)) &&
             (!found->count || try_absorbed(&scratch, search, &found->matches[0].mistake, variant));
    }
    // In a lone conv, nothing stands between the stored input and the windows.
    ok = ok && (!found->count || found->products < 2 || try_resized_input(&scratch, search));
    return end_attempt(search, &scratch, ok);
}
