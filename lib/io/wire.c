#include "io/wire.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_VARINT = 10, LONGEST_HEADER = 2 * LONGEST_VARINT };

osg_status wire_damaged(const wire *w, const wire_message *m, const field *x, const char *problem)
{
    return fail(w->in->ctx, OSG_ERR_MODEL,
                "is damaged, or is not an ONNX model: %s%s%s %s, at byte %" PRIu64
                "; export or download it again",
                m->type->short_name, x->known ? "." : "", x->known ? x->known->name : "", problem,
                x->start);
}

/* A file is called truncated only if it starts with ir_version, as models do. */
static osg_status overrun(const wire *w, const wire_message *m, const field *x)
{
    if (m->depth > 0 || !(m->seen & 1))
        return wire_damaged(w, m, x, "runs past its end");
    return fail(w->in->ctx, OSG_ERR_MODEL,
                "is truncated: it has %" PRIu64 " bytes of at least %" PRIu64
                "; export or download it again",
                m->end, MAX(w->at + MIN(x->size, UINT64_MAX / 2), m->end + 1));
}

/* The number of bytes taken, or 0 if the varint does not end within `available`. */
static size_t get_varint(uint64_t *value, const uint8_t *bytes, size_t available)
{
    /* Nearly every tag and length is one byte. */
    *value = available ? *bytes : 0x80;
    if (*value < 0x80)
        return 1;
    *value = 0;
    for (size_t i = 0; i < MIN(available, LONGEST_VARINT); i++) {
        *value |= (uint64_t)(bytes[i] & 0x7f) << 7 * i;
        if (bytes[i] < 0x80)
            return i + 1;
    }
    return 0;
}

static bool in_window(const wire *w, uint64_t size)
{
    return w->at >= w->window_start && w->at + size <= w->window_end;
}

static osg_status move_window(wire *w)
{
    /* What follows a payload that was passed over is mostly the short head of another. */
    size_t size = w->at > w->window_end ? SHORT_WINDOW : WINDOW_SIZE;

    w->window_start = w->at;
    w->window_end = MIN(w->at + size, w->in->size);
    return input_read(w->window, w->in, w->at, (size_t)(w->window_end - w->at));
}

osg_status wire_peek(const void **out, wire *w, size_t size)
{
    TRY(in_window(w, size) ? OSG_OK : move_window(w));
    *out = w->window + (w->at - w->window_start);
    return OSG_OK;
}

static const ProtobufCFieldDescriptor *field_numbered(const ProtobufCMessageDescriptor *type,
                                                      unsigned number)
{
    /* Most messages number their fields from 1 on, which saves the search. */
    if (number <= type->n_fields && type->fields[number - 1].id == number)
        return &type->fields[number - 1];
    return protobuf_c_message_descriptor_get_field(type, number);
}

osg_status wire_read_header(field *x, wire *w, const wire_message *m)
{
    size_t available = (size_t)MIN(m->end - w->at, LONGEST_HEADER);
    const void *header = NULL;
    uint64_t tag, value;

    TRY(wire_peek(&header, w, available));
    *x = (field){.start = w->at, .header = header};
    x->header_size = x->tag_size = get_varint(&tag, x->header, available);
    if (!x->tag_size)
        return overrun(w, m, x);
    x->number = tag >> 3;
    x->wire_type = tag & 7;
    if (x->number == 0 || x->number == NOTE_FIELD || tag > UINT32_MAX)
        return wire_damaged(w, m, x, "has a field with an impossible number");
    x->known = field_numbered(m->type, (unsigned)x->number);

    if (x->wire_type == PROTOBUF_C_WIRE_TYPE_32BIT || x->wire_type == PROTOBUF_C_WIRE_TYPE_64BIT) {
        x->size = x->wire_type == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 8;
    } else if (x->wire_type == PROTOBUF_C_WIRE_TYPE_VARINT ||
               x->wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
        x->header_size += get_varint(&value, x->header + x->tag_size, available - x->tag_size);
        if (x->header_size == x->tag_size)
            return overrun(w, m, x);
        x->size = x->wire_type == PROTOBUF_C_WIRE_TYPE_VARINT ? 0 : value;
    } else {
        return wire_damaged(w, m, x, "has an unknown encoding");
    }
    w->at += x->header_size;
    return x->size <= m->end - w->at ? OSG_OK : overrun(w, m, x);
}

bool field_fits_schema(const field *x)
{
    bool prefixed = x->wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    bool packed = prefixed && x->known->label == PROTOBUF_C_LABEL_REPEATED;

    switch (x->known->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
        return prefixed;
    case PROTOBUF_C_TYPE_FLOAT:
        return packed ? x->size % 4 == 0 : x->wire_type == PROTOBUF_C_WIRE_TYPE_32BIT;
    case PROTOBUF_C_TYPE_DOUBLE:
        return packed ? x->size % 8 == 0 : x->wire_type == PROTOBUF_C_WIRE_TYPE_64BIT;
    default:
        return packed || x->wire_type == PROTOBUF_C_WIRE_TYPE_VARINT;
    }
}

osg_status wire_read_contents(void *to, wire *w, const wire_message *m, const field *x)
{
    size_t size = (size_t)x->size;
    /* Searching the copy would wait for the processor to finish writing it. */
    const void *bytes = in_window(w, size) ? x->header + x->header_size : to;

    if (bytes == to)
        TRY(input_read(to, w->in, w->at, size));
    else
        memcpy(to, bytes, size);
    w->at += size;
    if (x->known && x->known->type == PROTOBUF_C_TYPE_STRING && memchr(bytes, 0, size))
        return wire_damaged(w, m, x, "has a NUL character in its text");
    return OSG_OK;
}
