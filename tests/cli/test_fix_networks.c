// Causes that `fix` applies in small networks, on a signal long enough to establish them.
#include "support/workshop.h"

#include <math.h>
#include <string.h>

enum { LENGTH = 41 };

#define FIX "convcheck fix case -o new.onnx --cause "
#define SCALAR(name, value) "initializer {name: '" name "' data_type: 1 float_data: " value "} "
#define FIRST_CONV NODE("Conv", "['x', 'w']", "u", "")
#define ANY_Y Y("dim {dim_param: 'm'} ")

typedef struct {
    int count;
    double values[LENGTH];
} Signal;

static Signal input(double scale) {
    Signal x = {.count = LENGTH};
    for (int i = 0; i < LENGTH; i++)
        x.values[i] = scale * (i * i * 7 % 43 - 21);
    return x;
}

static Signal convolved(Signal x, double first, double second) {
    Signal y = {.count = x.count - 1};
    for (int i = 0; i < y.count; i++)
        y.values[i] = first * x.values[i] + second * x.values[i + 1];
    return y;
}

static const char *tensor_text(Scope *scope, Signal signal) {
    Text text = {.scope = scope};
    text_add(&text, "dims: %d", signal.count);
    for (int i = 0; i < signal.count; i++)
        text_add(&text, " float_data: %.9g", signal.values[i]);
    return text_finish(&text);
}

static Workshop with_case(Scope *scope, const char *model, Signal x, Signal y) {
    Workshop workshop = with_model(scope, model);
    store_set(workshop, 0, tensor_text(scope, x), tensor_text(scope, y));
    return workshop;
}

static void quantized_weights_move_within_their_kernel(void **state) {
    Workshop workshop = with_case(
        *state,
        MODEL(NODE("DequantizeLinear", "['q', 'scale']", "w", "")
                  NODE("Conv", "['x', 'w']", "y", "") X(DIM(41)) ANY_Y
              "initializer {name: 'q' data_type: 3 dims: [1, 1, 2] raw_data: 'AP'} " SCALAR("scale",
                                                                                            "0.5")),
        input(1), convolved(input(1), 'P' / 2.0, 'A' / 2.0));
    shell(workshop, FIX "kernel-flipped", 0);
    assert_contains(decoded(workshop), "raw_data: \"PA\"");
    require(!strstr(decoded(workshop), "Gather"));
}

static void every_conv_is_repaired_unless_one_is_named(void **state) {
    Signal u = convolved(input(1), 10, 1);
    for (int i = 0; i < u.count; i++)
        u.values[i] = fmax(u.values[i], 0);
    Workshop workshop = with_case(
        *state,
        MODEL(FIRST_CONV NODE("Relu", "'u'", "r", "") NODE("Conv", "['r', 'v']", "y", "") X(DIM(41))
                  ANY_Y WEIGHTS
              "initializer {name: 'v' data_type: 1 dims: [1, 1, 2] float_data: [3, -1]} "),
        input(1), convolved(u, -1, 3));
    assert_contains(shell(workshop, FIX "kernel-flipped --node u", 2).errors, "would not match");
    const char *said = shell(workshop, FIX "kernel-flipped", 0).output;
    assert_contains(said, "rewrote u");
    assert_contains(said, "rewrote y");
    assert_passes(workshop);
}

// 40 * 0.665 is 26.6: the model makes 26 of it, and the other side 27.
static void a_size_is_repaired_only_for_a_fixed_input(void **state) {
    Signal u = convolved(input(1), 1, 10), y = {.count = 27};
    for (int i = 0; i < y.count; i++)
        y.values[i] = u.values[i * u.count / y.count];
    Workshop workshop = with_case(
        *state,
        MODEL(FIRST_CONV NODE("Resize", "['u', '', 'scales']", "y",
                              STRING("coordinate_transformation_mode", "asymmetric")
                                  STRING("nearest_mode", "floor")) X(OPEN) ANY_Y WEIGHTS
              "initializer {name: 'scales' data_type: 1 dims: 3 float_data: [1, 1, 0.665]} "),
        input(1), y);
    assert_contains(shell(workshop, FIX "resize-coordinates", 2).errors, "--shape fixes it");
    shell(workshop, FIX "resize-coordinates --node y --shape x=1x1x41", 0);
    assert_passes(workshop);
}

static void an_epsilon_that_is_spelled_out_gets_a_new_constant(void **state) {
    Signal y = convolved(input(0x1p-12), 1, 10);
    double squares = 0;
    for (int i = 0; i < y.count; i++)
        squares += y.values[i] * y.values[i];
    for (int i = 0; i < y.count; i++)
        y.values[i] /= sqrt(squares / y.count + 1e-3);
    Workshop workshop = with_case(
        *state,
        MODEL(FIRST_CONV NODE("Mul", "['u', 'u']", "p", "") NODE("ReduceMean", "'p'", "m", "")
                  NODE("Add", "['m', 'epsilon']", "a", "") NODE("Sqrt", "'a'", "s", "")
                      NODE("Div", "['u', 's']", "y", "") X(DIM(41))
                          ANY_Y WEIGHTS SCALAR("epsilon", "1e-5")),
        input(0x1p-12), y);
    assert_contains(shell(workshop, FIX "norm-epsilon", 0).output, "input 1 replaced");
    assert_passes(workshop);
}

static void only_the_named_node_is_made_explicit(void **state) {
    Workshop workshop =
        with_model(*state, MODEL(NODE("Conv", "['x', 'w']", "u", SAME)
                                     NODE("Conv", "['u', 'w']", "y", SAME) X(OPEN) ANY_Y WEIGHTS));
    const char *said =
        shell(workshop, "convcheck fix case -o new.onnx --all-nodes --node y", 0).output;
    assert_contains(said, "rewrote y");
    require(!strstr(said, "rewrote u"));
    assert_contains(shell(workshop, FIX "kernel-flipped", 2).errors, "name the conv with --node");
    assert_contains(shell(workshop, FIX "softmax-axis", 2).errors, "has no expected outputs");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(quantized_weights_move_within_their_kernel),
        SCOPED_TEST(every_conv_is_repaired_unless_one_is_named),
        SCOPED_TEST(a_size_is_repaired_only_for_a_fixed_input),
        SCOPED_TEST(an_epsilon_that_is_spelled_out_gets_a_new_constant),
        SCOPED_TEST(only_the_named_node_is_made_explicit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
