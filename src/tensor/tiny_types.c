#include "tensor/tiny_types.h"

#include <math.h>

// Which codes are no numbers.
typedef enum { ALL_FINITE, LAST_IS_NAN, MINUS_ZERO_IS_NAN, AS_IN_IEEE } Specials;

typedef struct {
    int type, bits;
    bool is_signed;
    int exponent_bits, bias; // of a float
    Specials specials;
} TinyType;

static const TinyType TYPES[] = {
    {17, 8, true, 4, 7, LAST_IS_NAN},        // float8e4m3fn
    {18, 8, true, 4, 8, MINUS_ZERO_IS_NAN},  // float8e4m3fnuz
    {19, 8, true, 5, 15, AS_IN_IEEE},        // float8e5m2
    {20, 8, true, 5, 16, MINUS_ZERO_IS_NAN}, // float8e5m2fnuz
    {21, 4, .is_signed = false},             // uint4
    {22, 4, .is_signed = true},              // int4
    {23, 4, true, 2, 1, ALL_FINITE},         // float4e2m1
    {24, 8, false, 8, 127, LAST_IS_NAN},     // float8e8m0
    {25, 2, .is_signed = false},             // uint2
    {26, 2, .is_signed = true},              // int2
};

static const TinyType *find(DType type) {
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (TYPES[i].type == type)
            return &TYPES[i];
    return NULL;
}

int tiny_type_bits(DType type) {
    return find(type) ? find(type)->bits : 0;
}

bool tiny_type_is_integer(DType type) {
    return find(type) && !find(type)->exponent_bits;
}

double tiny_type_spacing(DType type, double value) {
    const TinyType *tiny = find(type);
    if (!tiny || !tiny->exponent_bits || !tiny->is_signed)
        return 0;
    double exponent = fmax(logb(value), 1 - tiny->bias);
    return exp2(exponent - (tiny->bits - 1 - tiny->exponent_bits));
}

static double value_of(const TinyType *type, int code) {
    int range = 1 << (type->bits - type->is_signed), magnitude = code % range;
    bool negative = code >= range;
    if (!type->exponent_bits)
        return magnitude - (negative ? range : 0);
    int steps = range >> type->exponent_bits, exponent = magnitude / steps,
        fraction = magnitude % steps;
    if ((type->specials == LAST_IS_NAN && magnitude == range - 1) ||
        (type->specials == MINUS_ZERO_IS_NAN && code == range))
        return NAN;
    bool subnormal = !exponent && steps > 1;
    double value = ldexp(!subnormal + (double)fraction / steps, exponent + subnormal - type->bias);
    if (type->specials == AS_IN_IEEE && magnitude >= range - steps)
        value = fraction ? NAN : INFINITY;
    return negative ? -value : value;
}

// bfloat16 holds each value of every one of these types.
bool tiny_type_widen(Scope *scope, const uint8_t *packed, Tensor *tensor) {
    const TinyType *type = find(tensor->type);
    uint16_t codes[UINT8_MAX + 1] = {0};
    for (int code = 0; code < 1 << type->bits; code++)
        dtype_encode(DTYPE_BFLOAT16, &(double){value_of(type, code)}, 1, &codes[code]);
    size_t count = tensor_count(tensor), bits = (size_t)type->bits;
    uint16_t *wide = scope_alloc_raw(scope, count, sizeof *wide);
    for (size_t i = 0; wide && i < count; i++)
        wide[i] = codes[packed[i * bits / 8] >> i * bits % 8 & ((1U << bits) - 1)];
    tensor->data = wide;
    tensor->storage = DTYPE_BFLOAT16;
    return wide != NULL;
}
