/* protobuf-c's messages, whatever their type. */
#ifndef IO_MESSAGE_H
#define IO_MESSAGE_H

#include "base/context.h"

#include <onnx.pb-c.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Tensors are used as ONNX stores them, which needs a little-endian processor."
#endif

/* Protobuf's own limits: ONNX and ONNX Runtime read nothing beyond them. */
enum { MAX_NESTING = 100, MAX_MESSAGE_SIZE = INT32_MAX };

/* Of a graph, and of a model. */
enum { NODE_FIELD = 1, INITIALIZER_FIELD = 5, GRAPH_FIELD = 7 };

#define DIM_VALUE ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE
#define DIM_PARAM ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM

typedef struct message_visitor {
    osg_status (*message)(ProtobufCMessage *message, int depth, void *payload); /* or NULL */
    void (*string)(const char *string, void *payload);                          /* or NULL */
    void *payload;
} message_visitor;

/* Visits the message, its strings and all that it holds, until a visit fails. */
osg_status message_walk(ProtobufCMessage *message, int depth, const message_visitor *visitor);

/* "" for the default domain, which has two spellings. */
const char *plain_domain(const char *domain);

bool is_external(const Onnx__TensorProto *proto);

/* Also takes away the reference to a data file. */
void set_raw_data(Onnx__TensorProto *proto, void *data, size_t size);

#endif
