// Element types, numbered as in ONNX.
#ifndef CONVCHECK_TENSOR_DTYPE_H
#define CONVCHECK_TENSOR_DTYPE_H

#include <stdbool.h>
#include <stddef.h>

// Any other ONNX number may occur too; such a type has a name but no size.
typedef enum {
    DTYPE_SEQUENCE = -2,     // one that an evaluation has made
    DTYPE_NOT_A_TENSOR = -1, // as a file declares it: a sequence, map, optional or sparse tensor
    DTYPE_UNKNOWN = 0,
    DTYPE_FLOAT32 = 1,
    DTYPE_UINT8 = 2,
    DTYPE_INT8 = 3,
    DTYPE_UINT16 = 4,
    DTYPE_INT16 = 5,
    DTYPE_INT32 = 6,
    DTYPE_INT64 = 7,
    DTYPE_BOOL = 9,
    DTYPE_FLOAT16 = 10,
    DTYPE_FLOAT64 = 11,
    DTYPE_UINT32 = 12,
    DTYPE_UINT64 = 13,
    DTYPE_BFLOAT16 = 16,
} DType;

const char *dtype_name(DType type);

// DTYPE_UNKNOWN if no type has this name.
DType dtype_from_name(const char *name);

// Bytes per element; 0 for a type whose values we cannot hold.
size_t dtype_size(DType type);

bool dtype_is_float(DType type);

// Half the gap between 1 and the next value; 0 for integers.
double dtype_roundoff(DType type);

// The smallest positive value (a subnormal); 0 for integers.
double dtype_tiniest(DType type);

// The range of finite values.
double dtype_lowest(DType type);
double dtype_highest(DType type);

// The value as the type would hold it. Floats round to nearest even and overflow to infinity;
// integers truncate and wrap; bool is 0 or 1.
double dtype_round(DType type, double value);

// To nearest even on `bits` significant bits, with no bound on the exponent.
double round_to_bits(double value, int bits);

// Convert between packed little-endian elements, at any alignment, and doubles.
void dtype_decode(DType type, const void *packed, size_t count, double *values);
void dtype_encode(DType type, const double *values, size_t count, void *packed);

#endif
