/* From a file to the IR: survey.c takes a first look, scan.c makes the messages, and decode*.c the
 * objects over them. */
#ifndef IO_DECODE_H
#define IO_DECODE_H

#include "io/input.h"
#include "io/message.h"

enum { FLOAT_DATA_FIELD = 4, RAW_DATA_FIELD = 9, DOUBLE_DATA_FIELD = 10 };

/* Where the scan left a tensor's payload. */
typedef struct deferred {
    uint64_t field, offset, size;
} deferred;

/* Nodes whose attributes have the same few bytes share one. */
typedef struct scanned_attr {
    Onnx__AttributeProto *message;
    const osg_attr *decoded; /* once a node has it */
} scanned_attr;

/* Nodes are too many to have a message each, so the scan takes out the fields that the IR holds. */
typedef struct scanned_node {
    struct scanned_node *next;
    const char *op_type, *name; /* or NULL */
    VEC(const char *) inputs, outputs;
    VEC(scanned_attr *) attrs;
    Onnx__NodeProto *rest; /* NULL if it has no other field */
} scanned_node;

typedef struct scanned_nodes {
    const scanned_node *first;
    size_t count;
} scanned_nodes;

osg_status survey_file(heavy_list *out, arena *a, const input *in);

/* Unpacks the model into `a`, without the nodes and the large payloads that the IR will hold. A
 * message has a note in their place. What only decoding needs goes into `scratch`. */
osg_status scan_model(Onnx__ModelProto **out, arena *a, arena *scratch, const input *in);

/* Takes the scan's note out of the message, if there is one: a tensor's `deferred`, or the
 * `scanned_nodes` of a graph or a function. */
bool take_note(void *out, size_t size, ProtobufCMessage *message);

osg_status decode_model(osg_model *model, Onnx__ModelProto *proto);
osg_status decode_graph(osg_graph *graph, Onnx__GraphProto *proto);

/* `owner` is a node of `graph`, or NULL for a default of the function whose body that is. */
osg_status decode_attr(const osg_attr **out, osg_graph *graph, osg_node *owner,
                       Onnx__AttributeProto *proto);

osg_status decode_tensor(osg_tensor **out, osg_model *model, Onnx__TensorProto *proto);
osg_string *decode_bytes(arena *a, const ProtobufCBinaryData *items, size_t count);

/* Brings inline the external tensors of a message that is only carried, since saving will not
 * look into it. */
osg_status inline_carried(osg_model *model, ProtobufCMessage *message);

#endif
