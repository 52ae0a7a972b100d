#include "protobuf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VARINT = 0, FIXED64 = 1, SIZED = 2, FIXED32 = 5 };
enum { DIMS = 1, DATA_TYPE = 2, RAW_DATA = 9, FLOAT32 = 1 };

static Bytes take(Bytes *from, uint64_t size) {
    Bytes taken = {from->data, size < from->size ? size : from->size};
    *from = (Bytes){from->data + taken.size, from->size - taken.size};
    return taken;
}

static uint64_t take_varint(Bytes *from) {
    uint64_t value = 0;
    for (int shift = 0; from->size && shift < 64; shift += 7) {
        uint8_t byte = *take(from, 1).data;
        value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            break;
    }
    return value;
}

Bytes field_bytes(Bytes message, int number, int index) {
    while (message.size) {
        uint64_t key = take_varint(&message), kind = key & 7;
        Bytes value = message;
        if (kind == VARINT) {
            take_varint(&message);
            value.size -= message.size;
        } else
            value = take(&message, kind == SIZED ? take_varint(&message) : kind == FIXED64 ? 8 : 4);
        if (key >> 3 == (uint64_t)number && index-- == 0)
            return value;
    }
    return (Bytes){0};
}

int field_integers(Bytes message, int number, int64_t *values, int most) {
    int count = 0;
    Bytes run;
    for (int i = 0; (run = field_bytes(message, number, i)).data; i++)
        for (; run.size; count++) {
            uint64_t value = take_varint(&run);
            if (count < most)
                values[count] = (int64_t)value;
        }
    return count;
}

size_t tensor_count(const Tensor *tensor) {
    size_t count = 1;
    for (int i = 0; i < tensor->rank; i++)
        count *= (size_t)tensor->shape[i];
    return count;
}

bool tensor_decode(Bytes message, Tensor *tensor) {
    int64_t type = 0;
    field_integers(message, DATA_TYPE, &type, 1);
    tensor->rank = field_integers(message, DIMS, tensor->shape, MAX_RANK);
    Bytes raw = field_bytes(message, RAW_DATA, 0);
    if (type != FLOAT32 || tensor->rank > MAX_RANK || !raw.size ||
        raw.size != tensor_count(tensor) * sizeof(float) || !(tensor->data = malloc(raw.size)))
        return false;
    memcpy(tensor->data, raw.data, raw.size); // little-endian
    return true;
}

static void put_field(FILE *file, int number, int kind, uint64_t value) {
    fputc(number << 3 | kind, file);
    for (; value > 127; value >>= 7)
        fputc((int)(value & 127) | 128, file);
    fputc((int)value, file);
}

bool tensor_save(const char *path, const Tensor *tensor) {
    FILE *file = fopen(path, "wb");
    if (!file)
        return false;
    size_t size = tensor_count(tensor) * sizeof(float);
    for (int i = 0; i < tensor->rank; i++)
        put_field(file, DIMS, VARINT, (uint64_t)tensor->shape[i]);
    put_field(file, DATA_TYPE, VARINT, FLOAT32);
    put_field(file, RAW_DATA, SIZED, size);
    bool written = fwrite(tensor->data, 1, size, file) == size;
    return fclose(file) == 0 && written;
}
