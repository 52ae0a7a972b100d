#include "formats/tensor_file.h"

#include "base/file.h"
#include "formats/numpy/npy.h"
#include "support/files.h"

#include <math.h>
#include <string.h>

#define NUMPY_FILES SOURCE_DIR "/tests/data/numpy/"

static bool read_any(Scope *scope, const char *path, NamedTensors *tensors) {
    ArchivedArrays arrays;
    if (!text_ends_with(path, ".npz"))
        return APPEND(scope, tensors->items, tensors->count) &&
               tensor_file_read(scope, path, tensors->items);
    bool ok = npz_list(scope, path, &arrays);
    for (size_t i = 0; ok && i < arrays.count; i++)
        ok = PUSH(scope, tensors->items, tensors->count,
                  (NamedTensor){.name = arrays.items[i].name}) &&
             (npz_load(scope, &arrays.items[i], &tensors->items[i].tensor) ||
              fail_at(scope, "%s", path));
    return ok;
}

static NamedTensors read_all(Scope *scope, const char *path) {
    NamedTensors tensors = {0};
    assert_ok(scope, read_any(scope, path, &tensors));
    require(tensors.count > 0);
    return tensors;
}

static const char *pb(Scope *scope, const char *text) {
    return write_onnx(scope, temporary_folder(scope), "t.pb", "TensorProto", text);
}

static void assert_refused(Scope *scope, const char *path, ErrorKind kind, const char *cause) {
    NamedTensors tensors = {0};
    assert_fails(scope, read_any(scope, path, &tensors), kind, cause);
    assert_contains(scope_error(scope)->message, path);
}

static void typed_fields_of_every_type(void **state) {
    static const struct {
        DType type;
        const char *values;
        double first, second;
    } ROWS[] = {
        {DTYPE_FLOAT32, "float_data: [1.5, -2]", 1.5, -2},
        {DTYPE_FLOAT64, "double_data: [0.1, -2]", 0.1, -2},
        {DTYPE_FLOAT16, "int32_data: [0x3e00, 0xc000]", 1.5, -2},
        {DTYPE_BFLOAT16, "int32_data: [0x3fc0, 0xc000]", 1.5, -2},
        {DTYPE_INT8, "int32_data: [-128, 127]", -128, 127},
        {DTYPE_UINT8, "int32_data: [255, 1]", 255, 1},
        {DTYPE_INT16, "int32_data: [-300, 2]", -300, 2},
        {DTYPE_UINT16, "int32_data: [65535, 2]", 65535, 2},
        {DTYPE_INT32, "int32_data: [-70000, 2]", -70000, 2},
        {DTYPE_BOOL, "int32_data: [1, 0]", 1, 0},
        {DTYPE_INT64, "int64_data: [-5000000000, 2]", -5e9, 2},
        {DTYPE_UINT32, "uint64_data: [4000000000, 2]", 4e9, 2},
        {DTYPE_UINT64, "uint64_data: [5000000000, 2]", 5e9, 2},
        {DTYPE_INT16, "raw_data: '\\x01\\x02\\xff\\xff'", 0x0201, -1},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        Snippet text =
            snippet_format("name: 'a' dims: 2 data_type: %d %s", ROWS[i].type, ROWS[i].values);
        NamedTensor read = read_all(*state, pb(*state, text.text)).items[0];
        assert_string_equal(read.name, "a");
        assert_int_equal(read.tensor.type, ROWS[i].type);
        assert_tensor(read.tensor, FLOATS(SHAPE(2), ROWS[i].first, ROWS[i].second), 0);
    }
}

static void floats_may_come_one_by_one(void **state) {
    // dims: 3, data_type: 1, an unpacked 1.0, then a packed [2.0, 3.0].
    static const char BYTES[] = "\x08\x03\x10\x01\x25\0\0\x80\x3f\x22\x08\0\0\0\x40\0\0\x40\x40";
    const char *path =
        write_file(*state, temporary_folder(*state), "t.pb", BYTES, sizeof BYTES - 1);
    assert_tensor(read_all(*state, path).items[0].tensor, FLOATS(SHAPE(3), 1, 2, 3), 0);
}

static void empty_tensors_have_data_and_strings_have_none(void **state) {
    assert_non_null(read_all(*state, pb(*state, "dims: [0, 3] data_type: 1")).items[0].tensor.data);
    assert_null(
        read_all(*state, pb(*state, "dims: 1 data_type: 8 string_data: 'a'")).items[0].tensor.data);
}

static void bad_pb_files(void **state) {
    Scope *scope = *state;
    const char *folder = temporary_folder(scope);
    assert_refused(scope, pb(scope, "dims: 3 data_type: 1 float_data: [1, 2]"), ERROR_INPUT,
                   "holds 2 values, but float32 [3] needs 3");
    assert_refused(scope, pb(scope, "dims: 1 data_type: 1 raw_data: 'abcde'"), ERROR_INPUT,
                   "holds 5 bytes");
    assert_refused(scope, pb(scope, "dims: -1 data_type: 1"), ERROR_INPUT, "negative");
    assert_refused(scope, pb(scope, "dims: [4294967296, 4294967296] data_type: 1"), ERROR_LIMIT,
                   "");
    assert_refused(scope, pb(scope, "dims: [1,1,1,1,1,1,1,1,1,1,1,1,1] data_type: 1"), ERROR_LIMIT,
                   "13 axes");
    assert_refused(scope, pb(scope, "dims: 1"), ERROR_INPUT, "no element type");
    assert_refused(scope, write_text(scope, folder, "a.pb", ""), ERROR_INPUT, "empty");
    assert_refused(scope, write_text(scope, folder, "a.pb", "\x10\x01\x4a\x08xx"), ERROR_INPUT,
                   "truncated");
    assert_refused(
        scope, write_text(scope, folder, "a.npy", "version https://git-lfs.github.com/spec/v1\n"),
        ERROR_INPUT, "Git LFS");
    assert_refused(scope, write_text(scope, folder, "a.csv", "1"), ERROR_INPUT,
                   ".pb, .npy or .npz");
}

// Each holds numpy.arange(24).reshape(2, 3, 4).
static void every_type_byte_order_and_layout(void **state) {
    NamedTensors arrays = read_all(*state, NUMPY_FILES "every_layout.npz");
    assert_int_equal(arrays.count, 11 * 2 * 2);
    double counting[24];
    for (int i = 0; i < 24; i++)
        counting[i] = i;
    for (size_t i = 0; i < arrays.count; i++) {
        assert_string_equal(arrays.items[i].name, snippet_format("arr_%zu", i).text);
        assert_tensor(arrays.items[i].tensor, tensor_wrap(DTYPE_FLOAT64, SHAPE(2, 3, 4), counting),
                      0);
    }
    assert_int_equal(arrays.items[3].tensor.type, DTYPE_FLOAT16);
}

static void odd_arrays(void **state) {
    NamedTensors arrays = read_all(*state, NUMPY_FILES "odd_arrays.npz");
    assert_tensor(arrays.items[0].tensor, FLOATS((Shape){0}, 2.5), 0);
    assert_tensor(arrays.items[1].tensor, FLOATS(SHAPE(0, 3), 0), 0);
    assert_tensor(arrays.items[2].tensor, FLOATS(SHAPE(2), 1, 0), 0);
    assert_null(arrays.items[3].tensor.data);
}

static void bad_npy_files(void **state) {
    static const char *const ROWS[][3] = {
        {"|O", "(1,)", "pickled"}, {"<f4", "(3,)", "truncated"}, {"<f4", "(1,)", "holds 8 bytes"},
        {"<f4", "(-2,)", "shape"}, {"<f4", "(1 2)", "shape"},    {"<M8[s]", "(1,)", "type"},
    };
    const char *folder = temporary_folder(*state);
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_refused(*state,
                       write_npy(*state, folder, "a.npy", ROWS[i][0], ROWS[i][1], "12345678", 8),
                       ERROR_INPUT, ROWS[i][2]);
    assert_refused(*state,
                   write_npy(*state, folder, "a.npy", "<f4", "(99999999999999999999,)", "", 0),
                   ERROR_LIMIT, "");
}

static void damaged_archives(void **state) {
    Scope *scope = *state;
    const char *folder = temporary_folder(scope);
    FileBytes bytes;
    assert_ok(scope, file_read(scope, NUMPY_FILES "odd_arrays.npz", &bytes));
    assert_refused(scope, write_file(scope, folder, "cut.npz", bytes.data, bytes.size / 2),
                   ERROR_INPUT, "truncated");
    uint8_t *changed = scope_copy(scope, bytes.data, bytes.size, 1);
    uint8_t *scalar = memmem(changed, bytes.size, "\n\0\0\x20\x40", 5); // 2.5 after its header
    require(scalar);
    scalar[1] ^= 1;
    assert_refused(scope, write_file(scope, folder, "changed.npz", changed, bytes.size),
                   ERROR_INPUT, "CRC");
}

static void an_archive_cannot_inflate_past_the_memory_limit(void **state) {
    Scope *scope = *state;
    const char *folder = temporary_folder(scope);
    void *zeros = scope_alloc(scope, 4 << 20, 1);
    const char *large = write_npy(scope, folder, "a.npy", "<f4", "(1048576,)", zeros, 4 << 20);
    const char *path = write_npz(scope, folder, "a.npz", (Member[]){{"a", large}, {0}});
    scope_free(zeros);
    scope->context->max_memory = 1 << 20;
    assert_refused(scope, path, ERROR_LIMIT, "--max-memory");
}

static void assert_same_bytes(Scope *scope, const char *path, const char *expected_path) {
    FileBytes written, expected;
    assert_ok(scope,
              file_read(scope, path, &written) && file_read(scope, expected_path, &expected));
    assert_int_equal(written.size, expected.size);
    assert_memory_equal(written.data, expected.data, written.size);
}

static void writes_the_bytes_that_numpy_and_protobuf_write(void **state) {
    Scope *scope = *state;
    const char *folder = temporary_folder(scope);
    const char *npy = path_join(scope, folder, "a.npy"), *proto = path_join(scope, folder, "a.pb");
    Tensor counting = read_all(scope, NUMPY_FILES "float32.npy").items[0].tensor;
    assert_ok(scope,
              tensor_detach(scope, &counting) && tensor_file_write(scope, npy, "", &counting));
    assert_same_bytes(scope, npy, NUMPY_FILES "float32.npy");
    Tensor tenth = FLOATS(SHAPE(1), 0.1); // as float32, 0x3dcccccd
    assert_ok(scope, tensor_file_write(scope, proto, "a", &tenth));
    assert_same_bytes(scope, proto,
                      pb(scope, "dims: 1 data_type: 1 name: 'a' raw_data: '\\xcd\\xcc\\xcc\\x3d'"));
}

static void bfloat16_goes_into_npy_as_rounded_float32(void **state) {
    const char *path = path_join(*state, temporary_folder(*state), "a.npy");
    Tensor tensor = tensor_wrap(DTYPE_BFLOAT16, SHAPE(2), (const double[]){257, NAN});
    assert_ok(*state, tensor_file_write(*state, path, "", &tensor));
    Tensor read = read_all(*state, path).items[0].tensor;
    assert_int_equal(read.type, DTYPE_FLOAT32);
    assert_tensor(read, FLOATS(SHAPE(2), 256, NAN), 0); // 8 bits, ties to even
}

static void long_doubles_are_narrowed(void **state) {
    static const long double VALUES[] = {0.1L, -3};
    const char *folder = temporary_folder(*state);
    const char *path = write_npy(*state, folder, "a.npy", "<f16", "(2,)", VALUES, sizeof VALUES);
    assert_tensor(read_all(*state, path).items[0].tensor, FLOATS(SHAPE(2), 0.1, -3), 0);
    assert_refused(*state,
                   write_npy(*state, folder, "a.npy", "<f16", "(3,)", VALUES, sizeof VALUES),
                   ERROR_INPUT, "not 3 long doubles");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(typed_fields_of_every_type),
        SCOPED_TEST(floats_may_come_one_by_one),
        SCOPED_TEST(empty_tensors_have_data_and_strings_have_none),
        SCOPED_TEST(bad_pb_files),
        SCOPED_TEST(every_type_byte_order_and_layout),
        SCOPED_TEST(odd_arrays),
        SCOPED_TEST(bad_npy_files),
        SCOPED_TEST(damaged_archives),
        SCOPED_TEST(an_archive_cannot_inflate_past_the_memory_limit),
        SCOPED_TEST(writes_the_bytes_that_numpy_and_protobuf_write),
        SCOPED_TEST(bfloat16_goes_into_npy_as_rounded_float32),
        SCOPED_TEST(long_doubles_are_narrowed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
