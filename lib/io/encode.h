/* From the IR to a file: encode.c makes the messages, weights.c decides where the data goes, and
 * pack.c writes them. */
#ifndef IO_ENCODE_H
#define IO_ENCODE_H

#include "io/input.h"
#include "io/message.h"
#include "io/output.h"

/* A tensor and its message, whose data is still to be settled. */
typedef struct weight {
    osg_tensor *tensor;
    Onnx__TensorProto *proto;
    bool stays_inline;  /* ONNX would not look for its data in a file */
    bool in_main_graph; /* as an initializer */
    bool external;
    uint64_t offset; /* in the data file that we write */
} weight;

/* Bytes as they will lie in the file, and then a message that could not be packed yet, or NULL. */
typedef struct piece {
    uint8_t *bytes;
    size_t size, capacity;
    const ProtobufCMessage *message;
} piece;

/* The main graph's nodes or initializers, which are too many to keep a message for each. */
typedef struct packed_list {
    unsigned field;
    VEC(piece) pieces;
} packed_list;

typedef struct encoder {
    osg_model *model;
    arena *arena; /* for the messages, which share all that they can with the origins */
    Onnx__ModelProto *proto;
    packed_list nodes, initializers;
    arena fleeting; /* for a message that is packed at once */
    VEC(weight) weights;
    map streamed;       /* the tensors that stand in a message in place of their data */
    int depth, deepest; /* of subgraphs */

    bool writes_data, reuses_data; /* a new data file, or the source's own */
    uint64_t data_size;
    size_t size; /* of the packed model, or more if `location` has since become shorter */
} encoder;

/* encode.c. Start an encoder as {model, arena}, and free it whatever happened. */
osg_status encode_model(encoder *e);
void encoder_free(encoder *e);
ProtobufCBinaryData *encode_bytes(arena *a, const osg_string *strings, size_t count);

/* weights.c. A tensor that may go to a data file waits as a `weight`; any other is embedded at
 * once.
 */
bool may_be_external(const osg_tensor *tensor, const osg_model *model);
osg_status embed(encoder *e, Onnx__TensorProto *proto, osg_tensor *tensor);

/* `location` is the data file's name, or NULL if there can be none; the messages point to it, so it
 * may still be rewritten. With `reuse`, the source's data files are within reach of the output. */
osg_status place_weights(encoder *e, char *location, bool reuse);
osg_status write_data(sink *out, const encoder *e);

/* pack.c. A message that is final is packed, and not needed afterwards. */
bool pack_item(packed_list *list, arena *a, const ProtobufCMessage *message, bool is_final);
size_t packed_size(const encoder *e);
osg_status write_model(sink *out, const encoder *e);

#endif
