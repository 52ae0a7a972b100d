#include "formats/numpy/npy.h"

#include "formats/packed.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof MAGIC - 1, VERSION_SIZE = 2, HEADER_ALIGNMENT = 64 };
enum { LONGEST_HEADER = 10000 }; // numpy itself reads no more
enum { ONNX_STRING = 8, ONNX_COMPLEX64 = 14, ONNX_COMPLEX128 = 15 };

// 'V2' is how the ml_dtypes package saves bfloat16.
static const struct {
    const char *code;
    int type;
} CODES[] = {
    {"f2", DTYPE_FLOAT16},  {"f4", DTYPE_FLOAT32},  {"f8", DTYPE_FLOAT64},    {"i1", DTYPE_INT8},
    {"i2", DTYPE_INT16},    {"i4", DTYPE_INT32},    {"i8", DTYPE_INT64},      {"u1", DTYPE_UINT8},
    {"u2", DTYPE_UINT16},   {"u4", DTYPE_UINT32},   {"u8", DTYPE_UINT64},     {"b1", DTYPE_BOOL},
    {"V2", DTYPE_BFLOAT16}, {"c8", ONNX_COMPLEX64}, {"c16", ONNX_COMPLEX128},
};

typedef struct {
    Tensor tensor;
    bool big_endian, fortran_order, long_double;
} Header;

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t\r\n");
}

// The header is a Python dictionary. Gives the start of a key's value, or "".
static const char *find_value(const char *header, const char *key) {
    const char *found = strstr(header, key);
    const char *colon = found ? strchr(found, ':') : NULL;
    return colon ? skip_spaces(colon + 1) : "";
}

static bool refuse_header(Scope *scope, const char *key) {
    return fail(scope, ERROR_INPUT, "the .npy header is damaged: it has no readable %s", key);
}

static bool parse_type(Scope *scope, const char *text, Header *header) {
    char code[16];
    if (*text == '[')
        return fail(scope, ERROR_INPUT, "holds a structured array; save each field on its own");
    if (sscanf(text, "%*1['\"]%15[^'\"]", code) != 1)
        return refuse_header(scope, "type");
    const char *kind = code + (strchr("<>|=", *code) != NULL);
    header->big_endian = *code == '>';
    header->long_double = text_equal(code, "<f16") && sizeof(long double) == 16;
    if (*kind == 'O')
        return fail(scope, ERROR_INPUT,
                    "holds pickled Python objects, which are never loaded; save a numeric array");
    int type = header->long_double ? DTYPE_FLOAT64 : *kind == 'U' || *kind == 'S' ? ONNX_STRING : 0;
    for (size_t i = 0; i < COUNT_OF(CODES); i++)
        if (text_equal(kind, CODES[i].code))
            type = CODES[i].type;
    header->tensor.type = header->tensor.storage = (DType)type;
    return type || fail(scope, ERROR_INPUT, "holds elements of type '%s', which ONNX lacks", code);
}

static bool parse_shape(Scope *scope, const char *text, Shape *shape) {
    if (*text != '(')
        return refuse_header(scope, "shape");
    size_t rank = 0;
    for (text = skip_spaces(text + 1); isdigit((unsigned char)*text); rank++) {
        char *end = NULL;
        int64_t size = strtoll(text, &end, 10);
        if (rank < MAX_RANK)
            shape->dim[rank] = size;
        text = skip_spaces(end + (*end == 'L')); // Python 2 wrote 3L
        if (*text != ',' && *text != ')')
            break;
        text = skip_spaces(text + (*text == ','));
        if (!isdigit((unsigned char)*text) && *text != ')')
            break;
    }
    if (*text != ')')
        return refuse_header(scope, "shape");
    shape->rank = (int)rank;
    return rank_check(scope, rank) && shape_check(scope, shape);
}

// Leaves `bytes` at the data.
static bool parse_header(Scope *scope, FileBytes *bytes, Header *header) {
    size_t start = MAGIC_SIZE + VERSION_SIZE;
    if (bytes->size < start + sizeof(uint32_t) || memcmp(bytes->data, MAGIC, MAGIC_SIZE) != 0)
        return fail(scope, ERROR_INPUT, "the file is truncated or is not a .npy file");
    int version = bytes->data[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return fail(scope, ERROR_INPUT, "version %d of the .npy format is unknown", version);
    uint32_t length = 0;
    size_t length_size = version == 1 ? 2 : 4;
    memcpy(&length, bytes->data + start, length_size);
    start += length_size;
    if (length > bytes->size - start)
        return fail(scope, ERROR_INPUT, "the file is truncated within its header");
    char text[LONGEST_HEADER];
    (void)snprintf(text, sizeof text, "%.*s", (int)min_i64(length, sizeof text - 1),
                   bytes->data + start);
    bytes->data += start + length;
    bytes->size -= start + length;
    const char *order = find_value(text, "fortran_order");
    header->fortran_order = strncmp(order, "True", 4) == 0;
    return parse_type(scope, find_value(text, "descr"), header) &&
           parse_shape(scope, find_value(text, "shape"), &header->tensor.shape) &&
           (header->fortran_order || strncmp(order, "False", 5) == 0 ||
            refuse_header(scope, "order"));
}

void npy_declare(Scope *scope, FileBytes start, Tensor *declared) {
    Header header = {0};
    if (parse_header(scope, &start, &header))
        *declared = header.tensor;
}

static void replace_data(Tensor *tensor, const void *data) {
    tensor->data = data;
    tensor->mapped = false;
}

static bool narrow_long_doubles(Scope *scope, Tensor *tensor, size_t size) {
    size_t count = tensor_count(tensor);
    if (size != count * sizeof(long double))
        return fail(scope, ERROR_INPUT, "holds %zu bytes of data, which is not %zu long doubles",
                    size, count);
    double *values = scope_alloc_raw(scope, count, sizeof *values);
    for (size_t i = 0; values && i < count; i++) {
        long double value = 0;
        memcpy(&value, (const char *)tensor->data + i * sizeof value, sizeof value);
        values[i] = (double)value;
    }
    replace_data(tensor, values);
    return values != NULL;
}

static bool swap_bytes(Scope *scope, Tensor *tensor) {
    size_t count = tensor_count(tensor), size = dtype_size(tensor->type);
    const uint8_t *from = tensor->data;
    uint8_t *to = scope_alloc_raw(scope, count, size);
    for (size_t i = 0; to && i < count * size; i++)
        to[i] = from[i ^ (size - 1)]; // sizes are powers of two
    replace_data(tensor, to);
    return to != NULL;
}

// Fortran order is the row-major order of the transposed array.
static bool reorder(Scope *scope, Tensor *tensor) {
    Tensor transposed = *tensor;
    int order[MAX_RANK];
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        order[axis] = tensor->shape.rank - 1 - axis;
        transposed.shape.dim[axis] = tensor->shape.dim[order[axis]];
    }
    return tensor_transpose(scope, &transposed, order, tensor);
}

bool npy_parse(Scope *scope, FileBytes bytes, Tensor *tensor) {
    Header header = {0};
    if (!parse_header(scope, &bytes, &header))
        return false;
    *tensor = header.tensor;
    if (!dtype_size(tensor->type))
        return true;
    tensor->data = bytes.data;
    tensor->mapped = bytes.mapped;
    return (header.long_double ? narrow_long_doubles(scope, tensor, bytes.size)
                               : packed_size_check(scope, tensor, bytes.size)) &&
           (!header.big_endian || swap_bytes(scope, tensor)) &&
           (!header.fortran_order || reorder(scope, tensor));
}

static const char *header_text(Scope *scope, DType type, const Shape *shape) {
    const char *code = "";
    for (size_t i = 0; i < COUNT_OF(CODES); i++)
        if (CODES[i].type == type)
            code = CODES[i].code;
    Text text = {.scope = scope};
    text_add(&text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
             dtype_size(type) == 1 ? '|' : '<', code);
    for (int i = 0; i < shape->rank; i++)
        text_add(&text, "%s%" PRId64, i ? ", " : "", shape->dim[i]);
    text_add(&text, "%s), }", shape->rank == 1 ? "," : "");
    size_t end = MAGIC_SIZE + VERSION_SIZE + sizeof(uint16_t) + text.length + 1;
    text_add(&text, "%*s\n", (int)(-end % HEADER_ALIGNMENT), "");
    return text_finish(&text);
}

bool npy_write(Scope *scope, const char *path, const Tensor *tensor) {
    Tensor rounded = *tensor;
    rounded.storage = tensor->type;
    rounded.data = packed_values(scope, tensor, tensor->type);
    DType type = tensor->type == DTYPE_BFLOAT16 ? DTYPE_FLOAT32 : tensor->type;
    const void *data = rounded.data ? packed_values(scope, &rounded, type) : NULL;
    const char *header = data ? header_text(scope, type, &tensor->shape) : NULL;
    NewFile *file = header ? file_create(scope, path) : NULL;
    if (!file)
        return false;
    int length = (int)strlen(header);
    (void)fprintf(file->stream, "%s%c%c%c%c%s", MAGIC, 1, 0, length % 256, length / 256, header);
    (void)fwrite(data, dtype_size(type), tensor_count(tensor), file->stream);
    return file_commit(scope, file); // which notices a failed write
}
