// When `diff` doubts that its inputs could show a change.
#include "commands/diff/probe.h"
#include "support/application.h"

static bool is_plain(Tensor input) {
    return has_plain_input(&(Bindings){1, &(Binding){0, input}});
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

int main(void) {
    const struct CMUnitTest tests[] = {SCOPED_TEST(an_input_that_repeats_along_an_axis_is_plain)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
