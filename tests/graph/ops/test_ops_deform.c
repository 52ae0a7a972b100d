// What testcases/deformable.cases.yaml leaves out: other ranks, the rules, and the noise.
#include "support/network.h"

#define ONE(...) FLOATS(SHAPE(__VA_ARGS__), 1)

static void any_number_of_axes_is_interpolated(void **state) {
    Scope *scope = *state;
    Shape line = SHAPE(1, 1, 3);
    // x(0.25) = 0.75*4 + 0.25*8, x(-0.5) = 0.5*4, and infinity lies off the array.
    assert_gives(scope, FLOATS(line, 5, 2, 0), "DeformConv",
                 {FLOATS(line, 4, 8, 16), ONE(1, 1, 1), FLOATS(line, 0.25, -1.5, INFINITY)});
    // x is 4z + 2y + x, so x(0.5, 0.25, 1) = 3.5.
    assert_gives(scope, FLOATS(SHAPE(1, 1, 1, 1, 1), 3.5), "DeformConv",
                 {counting_tensor(scope, SHAPE(1, 1, 2, 2, 2)), ONE(1, 1, 1, 1, 1),
                  FLOATS(SHAPE(1, 3, 1, 1, 1), 0.5, 0.25, 1)},
                 {WITH_INTS("strides", 2, 2, 2)});
}

static void offsets_and_masks_must_fit(void **state) {
    Scope *scope = *state;
    Tensor x = WITHOUT_DATA(1, 4, 5, 6), w = WITHOUT_DATA(2, 4, 3, 2),
           offsets = WITHOUT_DATA(1, 12, 3, 5);
    assert_infers(scope, "[1,2,3,5]", "DeformConv", {x, w, offsets});
    assert_refuses(scope, ERROR_INVALID, "must be [1,24,3,5]", "DeformConv", {x, w, offsets},
                   {WITH_INT("offset_group", 2)});
    assert_refuses(scope, ERROR_INVALID, "offset_group (3) must divide", "DeformConv",
                   {x, w, offsets}, {WITH_INT("offset_group", 3)});
    assert_refuses(scope, ERROR_INVALID, "at least 1", "DeformConv", {x, w, offsets},
                   {WITH_INT("offset_group", 0)});
    assert_refuses(scope, ERROR_INVALID, "mask has shape [1,12,3,5], but must be [1,6,3,5]",
                   "DeformConv", {x, w, offsets, NO_INPUT, offsets});
    assert_refuses(scope, ERROR_INVALID, "\"auto_pad\" is unknown", "DeformConv", {x, w, offsets},
                   {WITH_STRING("auto_pad", "VALID")});
    offsets.type = DTYPE_FLOAT16;
    assert_refuses(scope, ERROR_INVALID, "one type", "DeformConv", {x, w, offsets});
}

// X rises by 1 from each even place to the next. Far along it, float32 holds only some positions.
static void a_position_may_be_rounded_but_not_moved(void **state) {
    enum { LENGTH = 4096 };
    for (int moved = 0; moved < 2; moved++) {
        Network network = network_start(*state);
        Tensor x = counting_tensor(*state, SHAPE(1, 1, LENGTH)),
               offsets = counting_tensor(*state, SHAPE(1, 1, LENGTH / 2));
        Tensor stored = counting_tensor(*state, offsets.shape);
        for (int i = 0; i < LENGTH; i++) {
            values_of(x)[i] = i % 2;
            values_of(offsets)[i / 2] = 0.3F;
            values_of(stored)[i / 2] =
                (float)((float)(i - i % 2) + (moved ? 0.31F : 0.3F)) - (float)(i - i % 2);
        }
        int y = NODE(&network, "y", "DeformConv",
                     INPUTS(network_input(&network, "x", x),
                            network_constant(&network, "w", ONE(1, 1, 1)),
                            network_input(&network, "offset", offsets)),
                     WITH_INTS("strides", 2));
        network.graph->nodes[0].opset = 19;
        network_store(&network, y, stored);
        CaseResult result = network_judge(&network, NULL);
        assert_verdict(result, moved ? VERDICT_FAIL : VERDICT_PASS);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(any_number_of_axes_is_interpolated),
        SCOPED_TEST(offsets_and_masks_must_fit),
        SCOPED_TEST(a_position_may_be_rounded_but_not_moved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
