#include "formats/onnx/protobuf.h"

#include <string.h>

// protobuf-c copies every `bytes` field. So a message is split first: its bulk stays where it is,
// protobuf-c unpacks the rest, and the result is then pointed at the bulk.

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };
enum { MAX_FIELDS = 16 }; // of a message in proto/

// Real models unpack to a few times their size, and crafted ones to well over a hundred.
enum { BUDGET_BASE = 64 << 20, BUDGET_PER_BYTE = 32 };

typedef struct {
    Span whole, payload;
    int wire;
    int index; // among the type's fields, or ABSENT
} Field;

// What a message holds of one of its type's fields.
typedef struct {
    size_t count, bytes;
    Field last;
    bool borrowed;
} Usage;

static bool skip(Span *rest, uint64_t count) {
    if (count > rest->len)
        return false;
    rest->data += count;
    rest->len -= count;
    return true;
}

static bool take_varint(Span *rest, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && rest->len; shift += 7) {
        uint8_t byte = *rest->data;
        skip(rest, 1);
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static int field_index(const ProtobufCMessageDescriptor *type, uint64_t number) {
    for (unsigned i = 0; i < type->n_fields; i++)
        if (type->fields[i].id == number)
            return (int)i;
    return ABSENT;
}

static bool take_field(const ProtobufCMessageDescriptor *type, Span *rest, Field *field) {
    uint64_t key = 0, size = 0, ignored = 0;
    uint8_t *start = rest->data;
    if (!take_varint(rest, &key) || key >> 3 == 0)
        return false;
    int wire = (int)(key & 7);
    if (wire == WIRE_FIXED32 || wire == WIRE_FIXED64)
        size = wire == WIRE_FIXED32 ? 4 : 8;
    else if ((wire != WIRE_BYTES && wire != WIRE_VARINT) ||
             !take_varint(rest, wire == WIRE_BYTES ? &size : &ignored))
        return false;
    *field = (Field){.whole = {(size_t)(rest->data - start) + size, start},
                     .payload = {size, rest->data},
                     .wire = wire,
                     .index = field_index(type, key >> 3)};
    return skip(rest, size);
}

// Bytes per element of a packed list that needs no decoding, else 0.
static size_t packed_width(const ProtobufCFieldDescriptor *field) {
    if (!(field->flags & PROTOBUF_C_FIELD_FLAG_PACKED))
        return 0;
    return field->type == PROTOBUF_C_TYPE_FLOAT ? 4 : field->type == PROTOBUF_C_TYPE_DOUBLE ? 8 : 0;
}

// Decides what to borrow, and counts the bytes that are left.
static bool measure(const ProtobufCMessageDescriptor *type, Span span, Usage *usage, size_t *left) {
    *left = span.len;
    for (Field field; span.len;) {
        if (!take_field(type, &span, &field))
            return false;
        if (field.index == ABSENT)
            continue;
        if (type->fields[field.index].type == PROTOBUF_C_TYPE_BYTES && field.wire != WIRE_BYTES)
            return false;
        Usage *use = &usage[field.index];
        *use =
            (Usage){.count = use->count + 1, .bytes = use->bytes + field.whole.len, .last = field};
    }
    for (unsigned i = 0; i < type->n_fields; i++) {
        Usage *use = &usage[i];
        size_t width = packed_width(&type->fields[i]);
        bool bytes = type->fields[i].type == PROTOBUF_C_TYPE_BYTES;
        if (bytes && use->count > 1 && type->fields[i].label != PROTOBUF_C_LABEL_REPEATED)
            return false; // two halves of one message, which we would not merge
        use->borrowed = bytes ? use->count > 0
                              : width && use->count == 1 && use->last.wire == WIRE_BYTES &&
                                    use->last.payload.len % width == 0;
        *left -= use->borrowed ? use->bytes : 0;
    }
    return true;
}

static void *allocate(void *proto_file, size_t size) {
    ProtoFile *file = proto_file;
    size_t budget = BUDGET_BASE + BUDGET_PER_BYTE * file->bytes.size;
    if (size > budget || file->arena.used > budget - size) {
        error_set(file->scope, ERROR_LIMIT, "unpacks to more than the limit for its size, %s",
                  bytes_text((double)budget).text);
        return NULL;
    }
    return arena_alloc(&file->arena, size, 1);
}

// Tells a failed allocation, which has recorded its error, from a message that does not parse.
typedef struct {
    ProtoFile *file;
    bool starved;
} Supply;

static void *supply(void *state, size_t size) {
    Supply *from = state;
    void *piece = allocate(from->file, size);
    from->starved |= !piece;
    return piece;
}

static void keep(void *state, void *piece) {
    (void)state, (void)piece;
}

static void *refuse(ProtoFile *file, const ProtobufCMessageDescriptor *type) {
    error_set(file->scope, ERROR_INPUT,
              "the file is truncated, damaged or of another format: it holds no readable ONNX %s",
              type->short_name);
    return NULL;
}

static char *unpack_rest(ProtoFile *file, const ProtobufCMessageDescriptor *type, Span span,
                         const Usage *usage, size_t left) {
    uint8_t small[256] = {0};
    uint8_t *rest = left <= sizeof small ? small : scope_alloc_raw(file->scope, left, 1);
    if (!rest)
        return NULL;
    size_t size = 0;
    for (Field field; size < left && take_field(type, &span, &field);)
        if (field.index == ABSENT || !usage[field.index].borrowed) {
            memcpy(rest + size, field.whole.data, field.whole.len);
            size += field.whole.len;
        }
    Supply state = {.file = file};
    ProtobufCAllocator allocator = {supply, keep, &state};
    void *message = protobuf_c_message_unpack(type, &allocator, size, rest);
    if (rest != small)
        scope_free(rest);
    return message || state.starved ? message : refuse(file, type);
}

static Span *gather(ProtoFile *file, const ProtobufCMessageDescriptor *type, Span span, int index,
                    size_t count) {
    Span *spans = allocate(file, count * sizeof *spans);
    size_t found = 0;
    for (Field field; spans && found < count && take_field(type, &span, &field);)
        if (field.index == index)
            spans[found++] = field.payload;
    return spans;
}

static bool borrow(ProtoFile *file, const ProtobufCMessageDescriptor *type, Span span, int index,
                   const Usage *use, char *message) {
    const ProtobufCFieldDescriptor *field = &type->fields[index];
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        protobuf_c_boolean present = true;
        memcpy(message + field->quantifier_offset, &present, sizeof present);
        memcpy(message + field->offset, &use->last.payload, sizeof(Span));
        return true;
    }
    size_t width = packed_width(field), count = width ? use->last.payload.len / width : use->count;
    void *items = width ? (void *)use->last.payload.data : gather(file, type, span, index, count);
    memcpy(message + field->quantifier_offset, &count, sizeof count);
    memcpy(message + field->offset, &items, sizeof items);
    return items != NULL;
}

void *proto_unpack(ProtoFile *file, const ProtobufCMessageDescriptor *type, Span span) {
    Usage usage[MAX_FIELDS] = {0};
    size_t left = 0;
    if (type->n_fields > MAX_FIELDS || !measure(type, span, usage, &left))
        return refuse(file, type);
    char *message = unpack_rest(file, type, span, usage, left);
    for (unsigned i = 0; message && i < type->n_fields; i++)
        if (usage[i].borrowed && !borrow(file, type, span, (int)i, &usage[i], message))
            return NULL;
    return message;
}

static bool within_format(Scope *scope, const char *path, size_t size) {
    return size <= INT32_MAX ||
           fail(scope, ERROR_LIMIT,
                "%s: %s is past the 2 GiB limit of a protobuf file; a larger model keeps its "
                "weights as external data, and a larger tensor goes in a .npy file",
                path, bytes_text((double)size).text);
}

bool proto_open_bytes(Scope *scope, const char *name, const FileBytes *bytes, ProtoFile *file) {
    *file = (ProtoFile){scope,
                        name,
                        .in_memory = true,
                        .bytes = *bytes,
                        .whole = {bytes->size, (uint8_t *)bytes->data},
                        .arena = {.scope = scope}};
    return within_format(scope, name, bytes->size);
}

bool proto_open(Scope *scope, const char *path, ProtoFile *file) {
    FileBytes bytes;
    bool ok = data_file_read(scope, path, &bytes) && proto_open_bytes(scope, path, &bytes, file);
    file->in_memory = false;
    return ok;
}

bool spans_add(Scope *scope, Spans *spans, Span span) {
    return PUSH(scope, spans->items, spans->count, span);
}

bool proto_pack(Scope *scope, const ProtobufCMessage *message, Span *span) {
    span->data = scope_alloc_raw(scope, protobuf_c_message_get_packed_size(message), 1);
    span->len = span->data ? protobuf_c_message_pack(message, span->data) : 0;
    return span->data != NULL;
}

typedef struct {
    ProtobufCBuffer base;
    FILE *stream;
} StreamBuffer;

// file_commit notices a failed write.
static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes) {
    if (size)
        (void)fwrite(bytes, 1, size, ((StreamBuffer *)buffer)->stream);
}

bool proto_write(Scope *scope, const char *path, const ProtobufCMessage *message) {
    if (!within_format(scope, path, protobuf_c_message_get_packed_size(message)))
        return false;
    NewFile *file = file_create(scope, path);
    if (!file)
        return false;
    StreamBuffer buffer = {{append}, file->stream};
    protobuf_c_message_pack_to_buffer(message, &buffer.base);
    return file_commit(scope, file);
}
