// Every validity rule and corner, on nodes without data.
#include "support/network.h"

typedef struct {
    const char *op;
    Shape x, w, b;
    Attribute attributes[4];
    const char *expected; // a part of the message, or a warning's id
} Example;

static CaseResult judge_example(Scope *scope, const Example *example) {
    Network network = network_start(scope);
    int x = network_input(&network, "x", tensor_declare(DTYPE_FLOAT32, example->x));
    int w = network_input(&network, "w", tensor_declare(DTYPE_FLOAT32, example->w));
    int b = example->b.rank
                ? network_input(&network, "b", tensor_declare(DTYPE_FLOAT32, example->b))
                : ABSENT;
    network_node(&network, "conv", example->op, INPUTS(x, w, b), example->attributes);
    return network_judge(&network, NULL);
}

#define CONV .op = "Conv", .x = SHAPE(1, 4, 5), .w = SHAPE(6, 4, 3)
#define TRANSPOSED .op = "ConvTranspose", .x = SHAPE(1, 4, 5), .w = SHAPE(4, 6, 3)

static void each_broken_rule_is_named_with_its_value(void **state) {
    const Example examples[] = {
        {CONV, .attributes = {WITH_STRING("auto_pad", "VALID"), WITH_INTS("pads", 0, 0)},
         "only one of them"},
        {CONV, .attributes = {WITH_STRING("auto_pad", "same_upper")}, "auto_pad is \"same_upper\""},
        {CONV, .attributes = {WITH_INTS("kernel_shape", 2)},
         "kernel_shape is [2], but must match W"},
        {CONV, .attributes = {WITH_INTS("pads", 0, -1)}, "pads[1] is -1, but must not be negative"},
        {CONV, .attributes = {WITH_INTS("strides", 0)}, "strides[0] is 0, but must be at least 1"},
        {CONV, .attributes = {WITH_INTS("dilations", -2)}, "dilations[0] is -2"},
        {CONV, .attributes = {WITH_INT("group", 0)}, "group is 0"},
        {CONV, .attributes = {WITH_INTS("pads", 1)}, "pads is [1], but must have 2 values"},
        {CONV, .attributes = {WITH_INTS("strides", 1, 1)},
         "strides is [1,1], but must have 1 value"},
        {CONV, .attributes = {WITH_INT("group", 2)}, "X has 4 channels"},
        {CONV, .attributes = {WITH_INTS("dilations", 3)}, "span of 7"},
        {CONV, .attributes = {WITH_INTS("output_padding", 0)}, "\"output_padding\" is unknown"},
        {CONV, .attributes = {WITH_INT("strides", 1)}, "strides is an integer, but must be a list"},
        {CONV, .attributes = {WITH_INT("group", 1), WITH_INT("group", 1)}, "group is given twice"},
        {CONV, .b = SHAPE(4), .expected = "B has shape [4], but must be [6]"},
        {CONV, .b = SHAPE(1, 6), .expected = "B has shape [1,6]"},
        {"Conv", SHAPE(1, 4, 5), SHAPE(3, 2, 3), .attributes = {WITH_INT("group", 2)},
         "must divide"},
        {"Conv", SHAPE(1, 4, 5, 5), SHAPE(6, 4, 3), .expected = "ranks must be equal"},
        {"Conv", SHAPE(1, 4), SHAPE(6, 4), .expected = "a spatial one"},
        {"Conv", SHAPE(1, 4, 5), SHAPE(6, 4, 0), .expected = "needs a tap"},
        {"Conv", SHAPE(UNKNOWN, 3, UNKNOWN), SHAPE(6, 4, 3), .expected = "X has 3 channels"},
        {"ConvTranspose", SHAPE(1, 4, 5), SHAPE(6, 4, 3), .expected = "[C, M/group, k...]"},
        {TRANSPOSED, .attributes = {WITH_INTS("strides", 2), WITH_INTS("output_padding", 2)},
         "output_padding[0] is 2, but must be below the stride (2) or the dilation (1)"},
        {TRANSPOSED, .attributes = {WITH_INTS("pads", 4, 3)}, "output size of 0"}, // 4 + 3 - 7
        {TRANSPOSED, .attributes = {WITH_INTS("output_shape", 0)}, "output_shape[0] is 0"},
        {TRANSPOSED, .attributes = {WITH_INTS("output_shape", 1, 4, 7)}, "must be [1,6]"},
        {TRANSPOSED, .b = SHAPE(6), .attributes = {WITH_INT("group", 2)}, "must be [12]"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        CaseResult result = judge_example(*state, &examples[i]);
        assert_contains(result.message, examples[i].expected);
        assert_contains(result.message, "model.onnx: conv: ");
        assert_verdict(result, VERDICT_INVALID);
    }
}

static void each_corner_warns_and_nothing_else_does(void **state) {
    const Example examples[] = {
        {CONV, .attributes = {WITH_STRING("auto_pad", "SAME_LOWER"), WITH_INTS("dilations", 2)},
         "same-with-dilation"},
        // One window of 3 over 5 inputs: the total is -2.
        {CONV, .attributes = {WITH_STRING("auto_pad", "SAME_UPPER"), WITH_INTS("strides", 5)},
         "same-negative-total"},
        {CONV, .attributes = {WITH_STRING("auto_pad", "")}, "empty-auto-pad"},
        {CONV, .attributes = {WITH_STRING("auto_pad", "SAME_UPPER"), WITH_INTS("strides", 4)}},
        {CONV, .attributes = {WITH_STRING("auto_pad", "NOTSET"), WITH_INTS("pads", 9, 0)}},
        {TRANSPOSED, .attributes = {WITH_STRING("auto_pad", "SAME_UPPER"), WITH_INTS("strides", 4)},
         "same-short-kernel"},
        {TRANSPOSED,
         .attributes = {WITH_STRING("auto_pad", "SAME_UPPER"), WITH_INTS("strides", 3)}},
        {TRANSPOSED,
         .attributes = {WITH_STRING("auto_pad", "SAME_UPPER"), WITH_INTS("strides", 2),
                        WITH_INTS("output_padding", 1)},
         "same-with-output-padding"},
        // At stride 2 the natural size is 2 * 4 + 3 = 11.
        {TRANSPOSED, .attributes = {WITH_INTS("strides", 2), WITH_INTS("output_shape", 10)},
         "output-shape-odd-total"},
        {TRANSPOSED, .attributes = {WITH_INTS("strides", 2), WITH_INTS("output_shape", 9)}},
        {TRANSPOSED, .attributes = {WITH_INTS("strides", 2), WITH_INTS("output_shape", 12)}},
        {TRANSPOSED, .attributes = {WITH_INTS("strides", 2), WITH_INTS("output_shape", 13)},
         "output-shape-too-large"},
        {TRANSPOSED, .attributes = {WITH_INTS("output_shape", 1, 6, 7)}, "output-shape-with-batch"},
        {TRANSPOSED, .attributes = {WITH_INTS("dilations", 2), WITH_INTS("output_padding", 1)},
         "output-padding-over-stride"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        CaseResult result = judge_example(*state, &examples[i]);
        assert_verdict(result, VERDICT_VALID);
        assert_int_equal(result.finding_count, examples[i].expected != NULL);
        require(!examples[i].expected || find_finding(&result, examples[i].expected));
    }
}

static void operands_must_share_a_float_type(void **state) {
    const DType types[][2] = {{DTYPE_FLOAT32, DTYPE_FLOAT16}, {DTYPE_INT32, DTYPE_INT32}};
    const char *expected[] = {"X is float32 and W is float16", "X is int32, but must be a float"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        Network network = network_start(*state);
        int x = network_input(&network, "x", tensor_declare(types[i][0], SHAPE(1, 1, 3)));
        int w = network_input(&network, "w", tensor_declare(types[i][1], SHAPE(1, 1, 3)));
        PLAIN_NODE(&network, "conv", "Conv", INPUTS(x, w));
        CaseResult result = network_judge(&network, NULL);
        assert_verdict(result, VERDICT_INVALID);
        assert_contains(result.message, expected[i]);
    }
}

static CaseResult judge_declared_as_five(Scope *scope, const char *auto_pad, int64_t stride) {
    Network network = network_start(scope);
    int x = network_input(&network, "x", tensor_declare(DTYPE_FLOAT32, SHAPE(1, 1, 2)));
    int w = network_weights(&network, "w", DTYPE_FLOAT32, SHAPE(1, 1, 2));
    int y = NODE(&network, "conv", "ConvTranspose", INPUTS(x, w), WITH_STRING("auto_pad", auto_pad),
                 WITH_INTS("strides", stride));
    network.graph->values[y].declared.shape = SHAPE(1, 1, 5);
    return network_judge(&network, NULL);
}

static void a_wrong_declared_shape_is_invalid_except_on_a_corner(void **state) {
    CaseResult plain = judge_declared_as_five(*state, "VALID", 2);
    assert_verdict(plain, VERDICT_INVALID);
    assert_contains(plain.message,
                    "declared as [1,1,5], but the inputs and attributes give [1,1,4]");
    CaseResult corner = judge_declared_as_five(*state, "SAME_UPPER", 3);
    assert_verdict(corner, VERDICT_VALID);
    require(find_finding(&corner, "declared-shape"));
}

static void says_which_rules_unknown_sizes_left_untested(void **state) {
    CaseResult result = judge_example(
        *state, &(Example){.op = "Conv", .x = SHAPE(UNKNOWN, 4, UNKNOWN), .w = SHAPE(6, 4, 3)});
    assert_verdict(result, VERDICT_VALID);
    assert_contains(result.message, "untested: that the padded input holds the kernel");
}

static void without_shapes_the_lists_must_agree_with_each_other(void **state) {
    Example example = {"Conv", shape_unknown(UNKNOWN), shape_unknown(UNKNOWN),
                       .attributes = {WITH_INTS("strides", 1, 1), WITH_INTS("pads", 0, 0)}};
    CaseResult result = judge_example(*state, &example);
    assert_verdict(result, VERDICT_INVALID);
    assert_contains(result.message, "pads is [0,0], but must have 4 values");
    example.attributes[1] = (Attribute)WITH_INTS("pads", 0, 0, 0, 0);
    result = judge_example(*state, &example);
    assert_verdict(result, VERDICT_VALID);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(each_broken_rule_is_named_with_its_value),
        SCOPED_TEST(each_corner_warns_and_nothing_else_does),
        SCOPED_TEST(operands_must_share_a_float_type),
        SCOPED_TEST(a_wrong_declared_shape_is_invalid_except_on_a_corner),
        SCOPED_TEST(says_which_rules_unknown_sizes_left_untested),
        SCOPED_TEST(without_shapes_the_lists_must_agree_with_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
