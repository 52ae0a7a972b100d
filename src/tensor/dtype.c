#include "tensor/dtype.h"

#include "base/loops.h"
#include "base/text.h"

#include <float.h>
#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ONNX's data is read in place");

typedef struct {
    const char *name;
    size_t size;
    int bits; // significant bits of a float
    double tiniest, lowest, highest;
} TypeFacts;

static const TypeFacts TYPES[] = {
    [DTYPE_UNKNOWN] = {.name = "unknown"},
    [DTYPE_FLOAT32] = {"float32", 4, 24, 0x1p-149, -FLT_MAX, FLT_MAX},
    [DTYPE_UINT8] = {"uint8", 1, 0, 0, 0, UINT8_MAX},
    [DTYPE_INT8] = {"int8", 1, 0, 0, INT8_MIN, INT8_MAX},
    [DTYPE_UINT16] = {"uint16", 2, 0, 0, 0, UINT16_MAX},
    [DTYPE_INT16] = {"int16", 2, 0, 0, INT16_MIN, INT16_MAX},
    [DTYPE_INT32] = {"int32", 4, 0, 0, INT32_MIN, INT32_MAX},
    [DTYPE_INT64] = {"int64", 8, 0, 0, -0x1p63, 0x1p63},
    [8] = {.name = "string"},
    [DTYPE_BOOL] = {"bool", 1, 0, 0, 0, 1},
    [DTYPE_FLOAT16] = {"float16", 2, 11, 0x1p-24, -65504, 65504},
    [DTYPE_FLOAT64] = {"float64", 8, 53, 0x1p-1074, -DBL_MAX, DBL_MAX},
    [DTYPE_UINT32] = {"uint32", 4, 0, 0, 0, UINT32_MAX},
    [DTYPE_UINT64] = {"uint64", 8, 0, 0, 0, 0x1p64},
    [14] = {.name = "complex64"},
    [15] = {.name = "complex128"},
    [DTYPE_BFLOAT16] = {"bfloat16", 2, 8, 0x1p-133, -0x1.fep127, 0x1.fep127},
    [17] = {.name = "float8e4m3fn"},
    [18] = {.name = "float8e4m3fnuz"},
    [19] = {.name = "float8e5m2"},
    [20] = {.name = "float8e5m2fnuz"},
    [21] = {.name = "uint4"},
    [22] = {.name = "int4"},
    [23] = {.name = "float4e2m1"},
    [24] = {.name = "float8e8m0"},
    [25] = {.name = "uint2"},
    [26] = {.name = "int2"},
};

static const TypeFacts *facts(DType type) {
    return &TYPES[(size_t)type < COUNT_OF(TYPES) ? type : DTYPE_UNKNOWN];
}

const char *dtype_name(DType type) {
    return type == DTYPE_SEQUENCE       ? "sequence"
           : type == DTYPE_NOT_A_TENSOR ? "sequence, map or optional"
                                        : facts(type)->name;
}

DType dtype_from_name(const char *name) {
    for (size_t type = 0; type < COUNT_OF(TYPES); type++)
        if (text_equal(TYPES[type].name, name))
            return (DType)type;
    return DTYPE_UNKNOWN;
}

size_t dtype_size(DType type) {
    return facts(type)->size;
}

bool dtype_is_float(DType type) {
    return facts(type)->bits != 0;
}

double dtype_roundoff(DType type) {
    return dtype_is_float(type) ? 1 / (double)((int64_t)1 << facts(type)->bits) : 0;
}

double dtype_tiniest(DType type) {
    return facts(type)->tiniest;
}

double dtype_lowest(DType type) {
    return facts(type)->lowest;
}

double dtype_highest(DType type) {
    return facts(type)->highest;
}

double round_to_bits(double value, int bits) {
    if (!isfinite(value) || bits >= DBL_MANT_DIG)
        return value;
    uint64_t pattern = 0, unit = (uint64_t)1 << (DBL_MANT_DIG - bits);
    memcpy(&pattern, &value, sizeof value);
    pattern = (pattern + unit / 2 - !(pattern & unit)) & ~(unit - 1);
    memcpy(&value, &pattern, sizeof value);
    return value;
}

static double round_float(const TypeFacts *type, double value) {
    if (fabs(value) < type->tiniest * (double)((int64_t)1 << type->bits)) // evenly spaced here
        return nearbyint(value / type->tiniest) * type->tiniest;
    value = round_to_bits(value, type->bits);
    return fabs(value) > type->highest ? copysign(INFINITY, value) : value;
}

static double round_integer(const TypeFacts *type, double value) {
    if (!isfinite(value))
        return 0;
    // The cast is trunc() without a call, and no integer is -0.
    value = fabs(value) < 0x1p62 ? (double)(int64_t)value : value;
    if (value >= type->lowest && value <= type->highest)
        return value;
    double period = ldexp(1, 8 * (int)type->size);
    value = fmod(value, period);
    return value + (value < type->lowest ? period : value > type->highest ? -period : 0);
}

double dtype_round(DType type, double value) {
    if (type == DTYPE_BOOL)
        return value != 0;
    if (type == DTYPE_FLOAT32 && fabs(value) <= FLT_MAX)
        return (float)value;
    if (type == DTYPE_FLOAT64 || !dtype_size(type))
        return value;
    return (dtype_is_float(type) ? round_float : round_integer)(facts(type), value);
}

static float float_from_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint32_t float_bits(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float from_float16(uint16_t half) {
    uint32_t magnitude = half & 0x7fffU;
    uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00U ? 224U << 23 : 112U << 23);
    uint32_t subnormal = float_bits((float)(int32_t)magnitude * 0x1p-24F);
    return float_from_bits((magnitude < 0x400U ? subnormal : normal) | (half & 0x8000U) << 16);
}

static uint16_t to_float16(double rounded) {
    uint32_t sign = signbit(rounded) ? 0x8000U : 0;
    if (!isfinite(rounded))
        return (uint16_t)(sign | (isnan(rounded) ? 0x7e00U : 0x7c00U));
    if (fabs(rounded) < 0x1p-14)
        return (uint16_t)(sign | (uint32_t)(fabs(rounded) * 0x1p24));
    return (uint16_t)(sign | (float_bits((float)fabs(rounded)) - (112U << 23)) >> 13);
}

#define DECODE(Element, expression)                                                  \
    for (size_t i = 0; i < count; i++) {                                             \
        Element element;                                                             \
        memcpy(&element, (const char *)packed + i * sizeof element, sizeof element); \
        values[i] = (double)(expression);                                            \
    }                                                                                \
    break

WIDE void dtype_decode(DType type, const void *restrict packed, size_t count,
                       double *restrict values) {
    switch (type) {
    case DTYPE_FLOAT32: DECODE(float, element);
    case DTYPE_FLOAT64: DECODE(double, element);
    case DTYPE_FLOAT16: DECODE(uint16_t, from_float16(element));
    case DTYPE_BFLOAT16: DECODE(uint16_t, float_from_bits((uint32_t)element << 16));
    case DTYPE_BOOL: DECODE(uint8_t, element != 0);
    case DTYPE_UINT8: DECODE(uint8_t, element);
    case DTYPE_INT8: DECODE(int8_t, element);
    case DTYPE_UINT16: DECODE(uint16_t, element);
    case DTYPE_INT16: DECODE(int16_t, element);
    case DTYPE_UINT32: DECODE(uint32_t, element);
    case DTYPE_INT32: DECODE(int32_t, element);
    case DTYPE_UINT64: DECODE(uint64_t, element);
    case DTYPE_INT64: DECODE(int64_t, element);
    default: break;
    }
}

// The element's bytes are the low ones of the result.
static uint64_t encode_one(DType type, double value) {
    uint64_t bits = 0;
    value = dtype_round(type, value);
    switch (type) {
    case DTYPE_FLOAT64: memcpy(&bits, &value, sizeof bits); return bits;
    case DTYPE_FLOAT32: return float_bits((float)value);
    case DTYPE_BFLOAT16: return float_bits((float)value) >> 16;
    case DTYPE_FLOAT16: return to_float16(value);
    case DTYPE_UINT64: return value >= 0x1p64 ? UINT64_MAX : (uint64_t)value;
    default: return value >= 0x1p63 ? INT64_MAX : (uint64_t)(int64_t)value;
    }
}

void dtype_encode(DType type, const double *values, size_t count, void *packed) {
    size_t size = dtype_size(type);
    for (size_t i = 0; size && i < count; i++) {
        uint64_t bits = encode_one(type, values[i]);
        if (size == sizeof(float)) // the common size, which this way needs no call
            memcpy((char *)packed + i * size, &bits, sizeof(float));
        else
            memcpy((char *)packed + i * size, &bits, size);
    }
}
