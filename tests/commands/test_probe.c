// When `diff` doubts that its inputs could show a change, and what it tries instead.
#include "commands/diff/probe.h"
#include "support/application.h"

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
    assert_ok(*state, probe_inputs(*state, &(Bindings){3, given}, 0, 1, &probe));
    assert_tensor(probe.items[0].tensor, FLOATS(SHAPE(1, 9), 9, 8, 7, 6, 5, 4, 0, 0, 0), 0);
    assert_tensor(probe.items[1].tensor, FLOATS(SHAPE(9), 0, 0, 0, 0, 0, 0, 1, 1, 1), 0);
    assert_tensor(probe.items[2].tensor, sizes, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {SCOPED_TEST(an_input_that_repeats_along_an_axis_is_plain),
                                       SCOPED_TEST(integers_keep_to_their_own_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
