// Enough of protobuf's wire format for ONNX's float32 tensors. The field numbers are onnx.proto's.
#ifndef PROTOBUF_H
#define PROTOBUF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_RANK = 8 };

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

typedef struct {
    int rank;
    int64_t shape[MAX_RANK];
    float *data;
} Tensor;

// The field's occurrence of that index, as a string or message. Its data is NULL if there is none.
Bytes field_bytes(Bytes message, int number, int index);

// Stores up to `most` of the field's integers, packed or not, and returns how many it has.
int field_integers(Bytes message, int number, int64_t *values, int most);

size_t tensor_count(const Tensor *tensor);

// Allocates the data. False unless it is float32 in raw_data, which is how convcheck writes it.
bool tensor_decode(Bytes message, Tensor *tensor);

bool tensor_save(const char *path, const Tensor *tensor);

#endif
