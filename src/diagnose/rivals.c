// Faults that are in no table, and that a listed cause can mimic exactly.
#include "diagnose/candidate.h"
#include "mistakes/conv/edit.h"
#include "mistakes/gross.h"

static bool is_as_near(Search *search, const Outputs *rival) {
    const Found *found = search->found;
    return view_distance(&search->whole, rival) <=
           (found->count ? FARTHER * found->matches[0].distance : 0) +
               NEGLIGIBLE * search->whole.distance;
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
        search->found->weightless = node;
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

bool try_rivals(Search *search) {
    const Found *found = search->found;
    Scope scratch = scope_open(search->scope->context);
    bool ok = found->count || search->stopped ||
              try_lost_weights(&scratch, search, (Place){.kind = AT_INPUT});
    for (int i = 0; ok && found->count && i < found->matches[0].mistake.count; i++) {
        const Variant *variant = &found->matches[0].mistake.variants[i];
        ok = try_turned_input(&scratch, search, variant) &&
             (!found->count || try_lost_weights(&scratch, search, variant->place));
    }
    return end_attempt(search, &scratch, ok);
}
