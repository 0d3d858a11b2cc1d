/* From the IR to a file: encode.c makes the messages, and weights.c decides where the data goes. */
#ifndef IO_ENCODE_H
#define IO_ENCODE_H

#include "io/input.h"
#include "io/message.h"
#include "io/output.h"

/* A tensor and its message, whose data is still to be settled. */
typedef struct weight {
    osg_tensor *tensor;
    Onnx__TensorProto *proto;
    bool stays_inline; /* ONNX would not look for its data in a file */
    bool external;
    uint64_t offset; /* in the data file that we write */
} weight;

typedef struct encoder {
    osg_model *model;
    arena *arena; /* for the messages, which share all that they can with the origins */
    Onnx__ModelProto *proto;
    VEC(weight) weights;
    map streamed;                   /* the tensors that stand in a message in place of their data */
    Onnx__AttributeProto *last_int; /* the latest integer attribute that has no origin */
    int depth, deepest;             /* of subgraphs */

    bool writes_data, reuses_data; /* a new data file, or the source's own */
    uint64_t data_size;
    size_t size; /* of the packed model, or more if `location` has since become shorter */
} encoder;

/* encode.c */
osg_status encode_model(encoder *e);
ProtobufCBinaryData *encode_bytes(arena *a, const osg_string *strings, size_t count);

/* weights.c. `location` is the data file's name, or NULL if there can be none; the messages point
 * to it, so it may still be rewritten. With `reuse`, the source's data files are within reach of
 * the output. */
osg_status place_weights(encoder *e, char *location, bool reuse);
osg_status write_data(sink *out, const encoder *e);
osg_status write_model(sink *out, const encoder *e);

#endif
