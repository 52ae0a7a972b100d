#include "support/application.h"

static void constants_come_from_attributes_and_shapes(void **state) {
    Scope *scope = *state;
    Tensor x = counting_tensor(scope, SHAPE(2, 3, 4));
    assert_gives(scope, INDICES(4, -5), "Constant", .attributes = {WITH_INTS("value_ints", 4, -5)});
    assert_gives(scope, FLOATS(SHAPE(1, 2), 0, 0), "ConstantOfShape", {INDICES(1, 2)});
    assert_gives(scope, INDICES(3, 4), "Shape", {x}, {WITH_INT("start", -2), WITH_INT("end", 9)});
    assert_gives(scope, SCALAR(DTYPE_INT64, 24), "Size", {x});
    assert_gives(scope, INDICES(10, 7, 4), "Range", {INDICES(10), INDICES(3), INDICES(-3)});
    assert_refuses(scope, ERROR_INVALID, "no end", "Range", {INDICES(0), INDICES(3), INDICES(0)});
    assert_refuses(scope, ERROR_INVALID, "negative", "ConstantOfShape", {INDICES(-1)});
    assert_refuses(scope, ERROR_LIMIT, "", "ConstantOfShape", {INDICES(1e9, 1e9, 1e9)});
}

static void reshape_copies_and_finds_sizes(void **state) {
    Scope *scope = *state;
    Tensor x = counting_tensor(scope, SHAPE(2, 3));
    assert_gives(scope, counting_tensor(scope, SHAPE(2, 1, 3)), "Reshape", {x, INDICES(0, 1, -1)});
    assert_infers(scope, "[?,12]", "Reshape", {WITHOUT_DATA(-1, 3, 4), INDICES(0, -1)});
    assert_infers(scope, "[?,?,?]", "Reshape", {x, WITHOUT_DATA(3)});
    assert_infers(scope, "[4,0]", "Reshape", {WITHOUT_DATA(0, 3), INDICES(4, 0)},
                  {WITH_INT("allowzero", 1)});
    assert_refuses(scope, ERROR_INVALID, "[2,3] cannot become [4,-1]", "Reshape",
                   {x, INDICES(4, -1)});
    assert_refuses(scope, ERROR_INVALID, "cannot become", "Reshape", {x, INDICES(-1, -1)});
    assert_refuses(scope, ERROR_LIMIT, "rank 13", "Reshape",
                   {x, INDICES(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 6)});
}

static void axes_are_added_and_removed(void **state) {
    Scope *scope = *state;
    Tensor x = counting_tensor(scope, SHAPE(1, 3, 1));
    assert_infers(scope, "[3]", "Squeeze", {x});
    assert_infers(scope, "[1,3]", "Squeeze", {x}, {WITH_INTS("axes", -1)}, .opset = 11);
    assert_infers(scope, "any", "Squeeze", {WITHOUT_DATA(-1, 3)});
    assert_infers(scope, "[1,?,3,1]", "Unsqueeze", {WITHOUT_DATA(-1, 3), INDICES(-1, 0)});
    assert_infers(scope, "[?,12]", "Flatten", {WITHOUT_DATA(-1, 3, 4)});
    assert_refuses(scope, ERROR_INVALID, "size 3", "Squeeze", {x, INDICES(1)});
    assert_refuses(scope, ERROR_INVALID, "twice", "Unsqueeze", {x, INDICES(4, -1)});
}

static void dropout_is_the_identity_unless_it_trains(void **state) {
    Scope *scope = *state;
    Tensor x = VECTOR(1, 2);
    const Tensor *outputs = APPLY(scope, "Dropout", {x}, .outputs = 2);
    assert_tensor(outputs[0], x, 0);
    assert_tensor(outputs[1], VECTOR(1, 1), 0);
    assert_refuses(scope, ERROR_UNSUPPORTED, "training", "Dropout",
                   {x, NO_INPUT, SCALAR(DTYPE_BOOL, 1)});
}

static void elements_are_reordered_and_repeated(void **state) {
    Scope *scope = *state;
    Tensor x = counting_tensor(scope, SHAPE(2, 1, 3));
    assert_gives(scope, FLOATS(SHAPE(3, 2, 1), 0, 3, 1, 4, 2, 5), "Transpose", {x},
                 {WITH_INTS("perm", 2, 0, 1)});
    assert_gives(scope, FLOATS(SHAPE(2, 2, 3), 0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5), "Expand",
                 {x, INDICES(2, 1)});
    assert_gives(scope, FLOATS(SHAPE(2, 1, 6), 0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5), "Tile",
                 {x, INDICES(1, 1, 2)});
    assert_gives(scope, FLOATS(SHAPE(3, 2), 4, 3, 2, 1, 0, 5), "ReverseSequence",
                 {counting_tensor(scope, SHAPE(3, 2)), INDICES(3, 2)});
    assert_refuses(scope, ERROR_INVALID, "perm has 2", "Transpose", {x}, {WITH_INTS("perm", 1, 0)});
}

// With 2 output channels, DCR takes channel 2 * position + c, and CRD takes 4 * c + position.
static void depth_moves_to_space_and_back(void **state) {
    Scope *scope = *state;
    Tensor deep = counting_tensor(scope, SHAPE(1, 8, 1, 1));
    Tensor wide = FLOATS(SHAPE(1, 2, 2, 2), 0, 2, 4, 6, 1, 3, 5, 7);
    assert_gives(scope, wide, "DepthToSpace", {deep}, {WITH_INT("blocksize", 2)});
    assert_gives(scope, deep, "SpaceToDepth", {wide}, {WITH_INT("blocksize", 2)});
    assert_gives(scope, counting_tensor(scope, SHAPE(1, 2, 2, 2)), "DepthToSpace", {deep},
                 {WITH_INT("blocksize", 2), WITH_STRING("mode", "CRD")});
    assert_refuses(scope, ERROR_INVALID, "multiple of 9", "DepthToSpace", {deep},
                   {WITH_INT("blocksize", 3)});
}

static void slices_clamp_and_step(void **state) {
    Scope *scope = *state;
    Tensor x = counting_tensor(scope, SHAPE(2, 5));
    assert_gives(scope, FLOATS(SHAPE(2, 3), 4, 2, 0, 9, 7, 5), "Slice",
                 {x, INDICES(-1), INDICES(-0x1p63), INDICES(1), INDICES(-2)});
    assert_gives(scope, FLOATS(SHAPE(1, 2), 6, 7), "Slice", {x},
                 {WITH_INTS("starts", 1, 1), WITH_INTS("ends", INT64_MAX, -2)}, .opset = 9);
    assert_infers(scope, "[0,5]", "Slice", {x, INDICES(2), INDICES(1)});
    assert_infers(scope, "[2,?]", "Slice", {x, WITHOUT_DATA(1), INDICES(1), INDICES(1)});
    assert_refuses(scope, ERROR_INVALID, "must not be 0", "Slice",
                   {x, INDICES(0), INDICES(1), NO_INPUT, INDICES(0)});
}

static void concat_undoes_split(void **state) {
    Scope *scope = *state;
    Tensor x = counting_tensor(scope, SHAPE(2, 3));
    const Tensor *parts = APPLY(scope, "Split", {x},
                                {WITH_INT("axis", -1), WITH_INT("num_outputs", 2)}, .outputs = 2);
    assert_tensor(parts[0], FLOATS(SHAPE(2, 2), 0, 1, 3, 4), 0);
    assert_tensor(parts[1], FLOATS(SHAPE(2, 1), 2, 5), 0);
    assert_gives(scope, x, "Concat", {parts[0], counting_tensor(scope, SHAPE(2, 0)), parts[1]},
                 {WITH_INT("axis", 1)});
    assert_infers(scope, "[2,7]", "Concat", {WITHOUT_DATA(-1, 4), x}, {WITH_INT("axis", 1)});
    assert_refuses(scope, ERROR_INVALID, "cannot be joined", "Concat", {x, parts[0]},
                   {WITH_INT("axis", 0)});
    assert_refuses(scope, ERROR_INVALID, "adds up to 3", "Split", {x, INDICES(1, 2)}, .outputs = 2);
}

static void pad_fills_each_kind_of_border(void **state) {
    Scope *scope = *state;
    Tensor x = VECTOR(1, 2, 3);
    Tensor pads = INDICES(2, 1);
    assert_gives(scope, VECTOR(3, 2, 1, 2, 3, 2), "Pad", {x, pads},
                 {WITH_STRING("mode", "reflect")});
    assert_gives(scope, VECTOR(1, 1, 1, 2, 3, 3), "Pad", {x, pads}, {WITH_STRING("mode", "edge")});
    assert_gives(scope, VECTOR(2, 3, 1, 2, 3, 1), "Pad", {x, pads}, {WITH_STRING("mode", "wrap")});
    assert_gives(scope, VECTOR(2, 3, 9), "Pad", {x},
                 {WITH_INTS("pads", -1, 1), WITH_FLOAT("value", 9)}, .opset = 2);
    assert_gives(scope, FLOATS(SHAPE(2, 2), 9, 1, 9, 2), "Pad",
                 {FLOATS(SHAPE(2, 1), 1, 2), INDICES(1, 0), VECTOR(9), INDICES(-1)});
    assert_infers(scope, "[?,6]", "Pad",
                  {WITHOUT_DATA(-1, 3), INDICES(1, 1, 0, 2), WITHOUT_DATA(1)});
    assert_refuses(scope, ERROR_INVALID, "remove more", "Pad", {x, INDICES(-2, -2)});
    assert_refuses(scope, ERROR_UNSUPPORTED, "negative pad", "Pad", {x, INDICES(-1, 1)},
                   {WITH_STRING("mode", "wrap")});
}

static void indices_gather(void **state) {
    Scope *scope = *state;
    Tensor x = counting_tensor(scope, SHAPE(2, 3));
    Tensor column = TYPED(DTYPE_INT64, SHAPE(2, 1), 2, 0);
    assert_gives(scope, VECTOR(3, 4, 5), "Gather", {x, SCALAR(DTYPE_INT64, -1)});
    assert_gives(scope, FLOATS(SHAPE(2, 2, 1), 2, 0, 5, 3), "Gather", {x, column},
                 {WITH_INT("axis", 1)});
    assert_gives(scope, FLOATS(SHAPE(2, 1), 2, 3), "GatherElements", {x, column},
                 {WITH_INT("axis", 1)});
    assert_gives(scope, VECTOR(2, 3), "GatherND", {x, column}, {WITH_INT("batch_dims", 1)});
    assert_gives(scope, SCALAR(DTYPE_FLOAT32, 5), "GatherND", {x, INDICES(1, -1)});
    assert_gives(scope, FLOATS(SHAPE(2, 3), 0, 1, 2, 0, 0, 5), "Trilu", {x, INDICES(1)});
    assert_refuses(scope, ERROR_INVALID, "index 2 is outside", "Gather", {x, column});
    assert_refuses(scope, ERROR_INVALID, "do not fit", "GatherND", {x, INDICES(0, 0, 0)});
}

static void indices_scatter(void **state) {
    Scope *scope = *state;
    Tensor x = counting_tensor(scope, SHAPE(2, 2));
    Tensor twice = TYPED(DTYPE_INT64, SHAPE(1, 2), 1, 1);
    assert_gives(scope, FLOATS(SHAPE(2, 2), 0, 1, 8, 9), "ScatterND",
                 {x, INDICES(1), VECTOR(8, 9)});
    assert_gives(scope, FLOATS(SHAPE(2, 2), 0, 1 + 10 + 20, 2, 3), "ScatterElements",
                 {x, twice, FLOATS(SHAPE(1, 2), 10, 20)},
                 {WITH_INT("axis", 1), WITH_STRING("reduction", "add")});
    assert_refuses(scope, ERROR_INVALID, "must be [2]", "ScatterND", {x, INDICES(1), VECTOR(8)});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(constants_come_from_attributes_and_shapes),
        SCOPED_TEST(reshape_copies_and_finds_sizes),
        SCOPED_TEST(axes_are_added_and_removed),
        SCOPED_TEST(dropout_is_the_identity_unless_it_trains),
        SCOPED_TEST(elements_are_reordered_and_repeated),
        SCOPED_TEST(depth_moves_to_space_and_back),
        SCOPED_TEST(slices_clamp_and_step),
        SCOPED_TEST(concat_undoes_split),
        SCOPED_TEST(pad_fills_each_kind_of_border),
        SCOPED_TEST(indices_gather),
        SCOPED_TEST(indices_scatter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
