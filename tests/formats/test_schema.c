// Holds proto/onnx_subset.proto against ONNX's own schema. ONNX_PROTO may name a newer copy.
#include "formats/onnx/protobuf.h"
#include "support/command.h"
#include "support/files.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    char message[64], label[16], type[64], name[64];
    unsigned number;
    bool packed;
} OfficialField;

typedef struct {
    const char *text;
    size_t count;
    OfficialField *fields;
} Official;

// From onnx.proto at IR version 10; used only if the copy at hand is older.
static const OfficialField NEWER[] = {
    {"NodeProto", "optional", "string", "overload", 8, false},
    {"FunctionProto", "repeated", "AttributeProto", "attribute_proto", 11, false},
    {"FunctionProto", "optional", "string", "overload", 13, false},
};

static bool parse_field(const char *line, OfficialField *field) {
    char number[16];
    if (sscanf(line, " %15s %63s %63[a-z0-9_] = %15[0-9]", field->label, field->type, field->name,
               number) != 4) {
        snprintf(field->label, sizeof field->label, "optional"); // a member of a oneof has none
        if (sscanf(line, " %63s %63[a-z0-9_] = %15[0-9]", field->type, field->name, number) != 3)
            return false;
    }
    field->number = (unsigned)strtoul(number, NULL, 10);
    field->packed = strstr(line, "packed = true") != NULL;
    return true;
}

static Official read_official(Scope *scope) {
    const char *path = getenv("ONNX_PROTO");
    Official official = {.text = read_text_file(scope, path ? path : OFFICIAL_SCHEMA)};
    char messages[8][64] = {""}, *rest = text_copy(scope, official.text);
    size_t depth = 0;
    for (char *line; (line = strsep(&rest, "\n"));) {
        line[strcspn(line, "/")] = '\0';
        OfficialField field = {0};
        if (strchr(line, '{')) {
            require(++depth < COUNT_OF(messages));
            if (sscanf(line, " message %63s", messages[depth]) != 1)
                memcpy(messages[depth], messages[depth - 1], sizeof messages[0]);
        } else if (strchr(line, '}')) {
            require(depth-- > 0);
        } else if (parse_field(line, &field)) {
            memcpy(field.message, messages[depth], sizeof field.message);
            *(OfficialField *)APPEND(scope, official.fields, official.count) = field;
        }
    }
    return official;
}

static const OfficialField *find(const OfficialField *fields, size_t count, const char *message,
                                 const char *name) {
    for (size_t i = 0; i < count; i++)
        if (text_equal(fields[i].message, message) && text_equal(fields[i].name, name))
            return &fields[i];
    return NULL;
}

static bool declares(const Official *official, const char *kind, const char *name) {
    return strstr(official->text, snippet_format("%s %s {", kind, name).text) != NULL;
}

static bool same_type(const Official *official, const ProtobufCFieldDescriptor *ours,
                      const char *type) {
    switch (ours->type) {
    case PROTOBUF_C_TYPE_INT32:
        return text_equal(type, "int32") || declares(official, "enum", type);
    case PROTOBUF_C_TYPE_BYTES:
        return text_equal(type, "bytes") || declares(official, "message", type);
    case PROTOBUF_C_TYPE_MESSAGE:
        return text_equal(type, ((const ProtobufCMessageDescriptor *)ours->descriptor)->short_name);
    case PROTOBUF_C_TYPE_INT64: return text_equal(type, "int64");
    case PROTOBUF_C_TYPE_UINT64: return text_equal(type, "uint64");
    case PROTOBUF_C_TYPE_FLOAT: return text_equal(type, "float");
    case PROTOBUF_C_TYPE_DOUBLE: return text_equal(type, "double");
    case PROTOBUF_C_TYPE_STRING: return text_equal(type, "string");
    default: return false;
    }
}

static void check_message(const Official *official, const ProtobufCMessageDescriptor *message) {
    for (unsigned i = 0; i < message->n_fields; i++) {
        const ProtobufCFieldDescriptor *ours = &message->fields[i];
        const OfficialField *theirs =
            find(official->fields, official->count, message->short_name, ours->name);
        if (!theirs)
            theirs = find(NEWER, COUNT_OF(NEWER), message->short_name, ours->name);
        if (!theirs || theirs->number != ours->id || !same_type(official, ours, theirs->type) ||
            text_equal(theirs->label, "repeated") != (ours->label == PROTOBUF_C_LABEL_REPEATED) ||
            theirs->packed != ((ours->flags & PROTOBUF_C_FIELD_FLAG_PACKED) != 0))
            test_failed(__FILE__, __LINE__,
                        snippet_format("%s.%s differs", message->short_name, ours->name).text);
        if (ours->type == PROTOBUF_C_TYPE_MESSAGE)
            check_message(official, ours->descriptor);
    }
}

static void every_field_is_official(void **state) {
    const ProtobufCMessageDescriptor *const ROOTS[] = {
        &subset__model_proto__descriptor,        &subset__graph_proto__descriptor,
        &subset__function_proto__descriptor,     &subset__node_proto__descriptor,
        &subset__attribute_proto__descriptor,    &subset__tensor_proto__descriptor,
        &subset__sparse_tensor_proto__descriptor};
    Official official = read_official(*state);
    for (size_t i = 0; i < COUNT_OF(ROOTS); i++)
        check_message(&official, ROOTS[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {SCOPED_TEST(every_field_is_official)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
