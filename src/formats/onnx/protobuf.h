// ONNX's messages, unpacked without copying their bulk, and packed again.
#ifndef CONVCHECK_FORMATS_ONNX_PROTOBUF_H
#define CONVCHECK_FORMATS_ONNX_PROTOBUF_H

#include "base/arena.h"
#include "base/name_map.h"
#include "formats/data_file.h"

#include <onnx_subset.pb-c.h>

typedef ProtobufCBinaryData Span;
typedef Subset__AttributeProto AttributeProto;
typedef Subset__FunctionProto FunctionProto;
typedef Subset__GraphProto GraphProto;
typedef Subset__ModelProto ModelProto;
typedef Subset__NodeProto NodeProto;
typedef Subset__OperatorSetIdProto OpsetProto;
typedef Subset__SparseTensorProto SparseTensorProto;
typedef Subset__TensorProto TensorProto;
typedef Subset__ValueInfoProto ValueInfoProto;

typedef struct {
    size_t count;
    Span *items;
} Spans;

bool spans_add(Scope *scope, Spans *spans, Span span);

// A file that holds one message. All that is unpacked from it lasts until its scope closes.
typedef struct {
    Scope *scope;
    const char *path;
    bool in_memory; // the path is only a name
    FileBytes bytes;
    Span whole;
    Arena arena;
    NameMap external_locations; // indices into `external_files`
    size_t external_count;
    FileBytes *external_files;
    int64_t densified; // elements that sparse tensors have been spread over
} ProtoFile;

// Errors name the path; those of the functions below do not.
bool proto_open(Scope *scope, const char *path, ProtoFile *file);
bool proto_open_bytes(Scope *scope, const char *name, const FileBytes *bytes, ProtoFile *file);

// The message's own `bytes` fields point into `span`, and so may its packed floats and doubles,
// which are then unaligned. Unknown fields are kept. An absent string is NULL.
void *proto_unpack(ProtoFile *file, const ProtobufCMessageDescriptor *type, Span span);

bool proto_pack(Scope *scope, const ProtobufCMessage *message, Span *span);

// Streams the message into a new file. Errors name the path.
bool proto_write(Scope *scope, const char *path, const ProtobufCMessage *message);

static inline const char *or_empty(const char *string) {
    return string ? string : "";
}

#endif
