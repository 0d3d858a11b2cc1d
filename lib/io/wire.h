/* Reads the fields of a file's messages one by one, through a small window. */
#ifndef IO_WIRE_H
#define IO_WIRE_H

#include "io/input.h"
#include "io/message.h"

enum {
    WINDOW_SIZE = 16 << 10,
    SHORT_WINDOW = 512,
    /* Protobuf keeps this number for implementations, so no version of ONNX can use it. */
    NOTE_FIELD = 19000,
};

/* Start as {in}. */
typedef struct wire {
    const input *in;
    uint64_t at; /* in the file */
    uint64_t window_start, window_end;
    uint8_t window[WINDOW_SIZE];
} wire;

typedef struct wire_message {
    const ProtobufCMessageDescriptor *type;
    uint64_t end;
    int depth;
    uint64_t seen; /* by the field's index in `type` */
} wire_message;

typedef struct field {
    const ProtobufCFieldDescriptor *known; /* or NULL */
    uint64_t start, number, wire_type;
    uint64_t size; /* of what follows the header; a varint is part of its header */
    const uint8_t *header;
    size_t tag_size, header_size;
} field;

/* Reads the tag and the length of the next field. Its contents can then be read, or passed by
 * adding their size to `at`. */
osg_status wire_read_header(field *x, wire *w, const wire_message *m);
osg_status wire_read_contents(void *to, wire *w, const wire_message *m, const field *x);

/* The next bytes, SHORT_WINDOW at most, which the file must have. They last until the next read. */
osg_status wire_peek(const void **out, wire *w, size_t size);

/* For a known field. */
bool field_fits_schema(const field *x);

/* Fails with the rest of a sentence that starts with the file's name. */
osg_status wire_damaged(const wire *w, const wire_message *m, const field *x, const char *problem);

#endif
