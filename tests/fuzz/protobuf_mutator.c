// A changed byte nearly always breaks a protobuf's nested lengths, so that the model never gets
// past the reader. This changes one field and mends the lengths around it.
#include "base/context.h"
#include "base/random.h"

#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

enum { VARINT = 0, FIXED64 = 1, BYTES = 2, FIXED32 = 5, LONGEST_VARINT = 10, MAX_DEPTH = 12 };

// Offsets into the message. A varint's payload is the varint.
typedef struct {
    int wire;
    size_t start, key_end, payload, end;
} Field;

static bool get_varint(const uint8_t *data, size_t size, size_t *at, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && *at < size; shift += 7) {
        *value |= (uint64_t)(data[*at] & 0x7f) << shift;
        if (data[(*at)++] < 0x80)
            return true;
    }
    return false;
}

static size_t put_varint(uint8_t *data, uint64_t value) {
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        data[size++] = (uint8_t)(value | 0x80);
    data[size++] = (uint8_t)value;
    return size;
}

static bool get_field(const uint8_t *data, size_t size, size_t at, Field *field) {
    uint64_t key = 0, value = 0;
    field->start = at;
    if (!get_varint(data, size, &at, &key) || key < 8)
        return false;
    field->wire = (int)(key & 7);
    field->key_end = at;
    bool fixed = field->wire == FIXED32 || field->wire == FIXED64;
    if (!fixed && (field->wire > BYTES || !get_varint(data, size, &at, &value)))
        return false;
    uint64_t length = field->wire == BYTES ? value : !fixed ? 0 : field->wire == FIXED32 ? 4 : 8;
    field->payload = field->wire == BYTES ? at : field->key_end;
    field->end = at + length;
    return length <= size - at;
}

// False if the bytes are not a message. Longer fields are picked more often, but not by much.
static bool pick_field(const uint8_t *data, size_t size, Random *random, Field *picked) {
    int64_t total = 0;
    for (Field field = {0}; field.end < size;) {
        if (!get_field(data, size, field.end, &field))
            return false;
        int64_t weight = min_i64((int64_t)(field.end - field.start), 64);
        total += weight;
        if (random_between(random, 1, total) <= weight)
            *picked = field;
    }
    return total > 0;
}

// Replaces [start, end) and gives the new size; changes nothing if there is no room.
static size_t splice(uint8_t *data, size_t size, size_t room, size_t start, size_t end,
                     const uint8_t *bytes, size_t count) {
    if (size - (end - start) + count > room)
        return size;
    memmove(data + start + count, data + end, size - end);
    memmove(data + start, bytes, count);
    return size - (end - start) + count;
}

static int64_t telling_integer(Random *random) {
    if (random_between(random, 0, 2))
        return random_between(random, -3, 17);
    uint64_t near_power =
        ((uint64_t)1 << random_between(random, 4, 63)) + (uint64_t)random_between(random, -1, 1);
    return (int64_t)(random_between(random, 0, 3) ? near_power : -near_power);
}

static size_t mutate(uint8_t *data, size_t size, size_t room, Random *random, int depth) {
    Field field = {0};
    if (depth > MAX_DEPTH || !pick_field(data, size, random, &field))
        return LLVMFuzzerMutate(data, size, (size_t)min_i64((int64_t)room, (int64_t)size + 8));
    int64_t choice = random_between(random, 0, depth ? 19 : 99);
    if (choice < 2) // drop the field, or repeat it
        return choice ? splice(data, size, room, field.start, field.end, data, 0)
                      : splice(data, size, room, field.end, field.end, data + field.start,
                               field.end - field.start);
    uint8_t head[LONGEST_VARINT], inner[1 << 14];
    size_t length = field.end - field.payload;
    if (field.wire == VARINT)
        return splice(data, size, room, field.payload, field.end, head,
                      put_varint(head, (uint64_t)telling_integer(random)));
    if (field.wire != BYTES || length + LONGEST_VARINT >= sizeof inner - LONGEST_VARINT) {
        LLVMFuzzerMutate(data + field.payload, length, length);
        return size;
    }
    uint8_t *payload = memcpy(inner + LONGEST_VARINT, data + field.payload, length);
    length = mutate(payload, length, sizeof inner - LONGEST_VARINT, random, depth + 1);
    size_t head_size = put_varint(head, length);
    return splice(data, size, room, field.key_end, field.end,
                  memcpy(payload - head_size, head, head_size), head_size + length);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    Random random = {seed};
    return random_between(&random, 0, 7) ? mutate(data, size, room, &random, 0)
                                         : LLVMFuzzerMutate(data, size, room);
}
