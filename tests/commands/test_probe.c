// When `diff` doubts that its inputs could show a change, and what it tries instead.
#include "commands/diff/probe.h"
#include "support/network.h"

static bool is_plain(Tensor input) {
    return !is_one_varied_signal(&(Bindings){1, &(Binding){0, input}});
}

// A grey image repeats along its channels; an axis of one position repeats nothing.
static void an_input_that_repeats_along_an_axis_is_plain(void **state) {
    enum { PIXELS = 64 };
    Tensor image = counting_tensor(*state, SHAPE(1, 2, PIXELS));
    double *values = tensor_detach(*state, &image);
    require(values && !is_plain(image));
    memcpy(values + PIXELS, values, PIXELS * sizeof *values);
    require(is_plain(image));
    values[2 * PIXELS - 1]++;
    require(!is_plain(image));
}

static void integers_keep_to_their_own_values(void **state) {
    Tensor ids = FLOATS(SHAPE(1, 9), 1, 2, 3, 4, 5, 6, 7, 8, 9);
    Tensor sizes = FLOATS(SHAPE(4), 1, 3, 8, 8);
    Tensor types = FLOATS(SHAPE(9), 0, 0, 0, 0, 0, 0, 0, 0, 0);
    ids.type = types.type = sizes.type = DTYPE_INT64;
    Binding given[] = {{0, ids}, {1, types}, {2, sizes}};
    Bindings probe;
    assert_ok(*state,
              probe_inputs(*state, &(Bindings){3, given}, (Probe){.cautious = true}, &probe));
    assert_tensor(probe.items[0].tensor, FLOATS(SHAPE(1, 9), 9, 8, 7, 6, 5, 4, 0, 0, 0), 0);
    assert_tensor(probe.items[1].tensor, FLOATS(SHAPE(9), 0, 0, 0, 0, 0, 0, 1, 1, 1), 0);
    assert_tensor(probe.items[2].tensor, sizes, 0);
    // The factors are 47/64 to the powers 1.75, 1.5, 1.25 and 1: 0.58, 0.63, 0.68 and 0.73.
    assert_ok(*state, probe_inputs(*state, &(Bindings){3, given}, (Probe){.size = 1}, &probe));
    assert_tensor(probe.items[2].tensor, FLOATS(SHAPE(4), 1, 1, 5, 5), 0);
}

// x is [3,8], with 3 lengths and a mask. All sizes are open.
static void lengths_follow_the_batch_and_masks_stay_masks(void **state) {
    Network net = network_start(*state);
    Tensor lengths = FLOATS(SHAPE(3), 8, 6, 5), mask = FLOATS(SHAPE(1, 4), 1, 1, 1, 0);
    lengths.type = DTYPE_INT64;
    network_input(&net, "x", counting_tensor(*state, SHAPE(3, 8)));
    network_input(&net, "lengths", lengths);
    network_input(&net, "mask", mask);
    for (size_t i = 0; i < net.graph->input_count; i++) {
        Shape *shape = &net.graph->values[net.graph->inputs[i]].declared.shape;
        shape->dim[i < 2 ? 0 : 1] = UNKNOWN;
    }
    Resized resized;
    assert_ok(*state, probe_sizes(*state, &net.test_case, net.graph, SIZES_AWKWARD, &resized));
    assert_tensor(resized.inputs.items[1].tensor, FLOATS(SHAPE(1), 8), 0);
    assert_tensor(resized.inputs.items[2].tensor, FLOATS(SHAPE(1, 9), 1, 1, 1, 1, 1, 1, 1, 0, 0),
                  0);
}

int main(void) {
    const struct CMUnitTest tests[] = {SCOPED_TEST(an_input_that_repeats_along_an_axis_is_plain),
                                       SCOPED_TEST(lengths_follow_the_batch_and_masks_stay_masks),
                                       SCOPED_TEST(integers_keep_to_their_own_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
