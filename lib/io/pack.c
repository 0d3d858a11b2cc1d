/* Writes the model's message, with the main graph's lists in the places of their fields.
 *
 * Protobuf takes fields in any order. An edited model starts its graph with the heavy initializers,
 * whose places then do not depend on the nodes: see ahead.h. */
#include "io/encode.h"

#include <limits.h>
#include <string.h>

enum { PIECE_SIZE = 32 << 10, LONGEST_HEADER = 11 };

typedef struct packer {
    ProtobufCBuffer base;
    const encoder *encoder;
    sink *out; /* NULL while the bytes are only counted */
    size_t size;
    osg_status status; /* the first failure, since protobuf-c takes none */
} packer;

/* The tag and the length that stand before a message. Gives their size. */
static size_t put_header(uint8_t *to, unsigned field, size_t size)
{
    size_t count = 0;

    to[count++] = (uint8_t)(field << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    for (; size >= 0x80; size >>= 7)
        to[count++] = (uint8_t)(size | 0x80);
    to[count++] = (uint8_t)size;
    return count;
}

/* The list's last piece, with room for `size` more bytes; or NULL. */
static piece *open_piece(packed_list *list, arena *a, size_t size)
{
    size_t count = list->pieces.count;
    piece last = count ? list->pieces.at[count - 1] : (piece){0}, next = {0};

    if (count && size <= last.capacity - last.size) {
        if (!last.message)
            return &list->pieces.at[count - 1];
        next = (piece){last.bytes + last.size, .capacity = last.capacity - last.size};
    } else {
        next.capacity = MAX(size, PIECE_SIZE);
        next.bytes = arena_alloc(a, next.capacity);
    }
    return next.bytes && vec_push(a, &list->pieces, next) ? &list->pieces.at[count] : NULL;
}

bool pack_item(packed_list *list, arena *a, const ProtobufCMessage *message, bool is_final)
{
    size_t size = is_final ? protobuf_c_message_get_packed_size(message) : 0;
    piece *last = open_piece(list, a, is_final ? LONGEST_HEADER + size : 0);

    if (!last)
        return false;
    if (is_final) {
        last->size += put_header(last->bytes + last->size, list->field, size);
        last->size += protobuf_c_message_pack(message, last->bytes + last->size);
    } else {
        last->message = message;
    }
    return true;
}

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    packer *p = (packer *)buffer;

    p->size += size;
    if (!p->out || p->status != OSG_OK)
        return;
    osg_tensor *tensor =
        size >= LARGE_PAYLOAD ? map_get(&p->encoder->streamed, pointer_key(bytes)) : NULL;
    p->status = tensor ? sink_put_tensor(p->out, tensor) : sink_put(p->out, bytes, size);
}

static void pack_header(packer *p, unsigned field, size_t size)
{
    uint8_t header[LONGEST_HEADER];

    append(&p->base, put_header(header, field, size), header);
}

/* The fields whose numbers lie between these two. Unknown ones count as the last. */
static void pack_between(packer *p, ProtobufCMessage *message, unsigned after, unsigned before)
{
    ProtobufCMessage whole = *message;
    ProtobufCMessageDescriptor part = *whole.descriptor;

    for (; part.n_fields && part.fields->id <= after; part.n_fields--)
        part.fields++;
    while (part.n_fields && part.fields[part.n_fields - 1].id >= before)
        part.n_fields--;
    message->descriptor = &part;
    message->n_unknown_fields = before == UINT_MAX ? whole.n_unknown_fields : 0;
    protobuf_c_message_pack_to_buffer(message, &p->base);
    *message = whole;
}

/* Unless it has fewer than `least` bytes, or more than `most`. */
static void pack_message(packer *p, unsigned field, const ProtobufCMessage *message, size_t least,
                         size_t most)
{
    size_t size = message ? protobuf_c_message_get_packed_size(message) : 0;

    if (!message || size < least || size > most)
        return;
    pack_header(p, field, size);
    if (p->out)
        protobuf_c_message_pack_to_buffer(message, &p->base);
    else
        p->size += size;
}

static void pack_list(packer *p, const packed_list *list, bool without_heavy)
{
    for (size_t i = 0; i < list->pieces.count; i++) {
        const piece *part = &list->pieces.at[i];
        append(&p->base, part->size, part->bytes);
        pack_message(p, list->field, part->message, 0,
                     without_heavy ? HEAVY_INITIALIZER - 1 : SIZE_MAX);
    }
}

static void pack_graph(packer *p)
{
    const encoder *e = p->encoder;
    const osg_model *model = e->model;
    bool heavy_first =
        model->edits > model->idle_edits || (model->io && model->io->has_heavy_first);

    for (size_t i = 0; heavy_first && i < e->initializers.pieces.count; i++)
        pack_message(p, INITIALIZER_FIELD, e->initializers.pieces.at[i].message, HEAVY_INITIALIZER,
                     SIZE_MAX);
    pack_list(p, &e->nodes, false);
    pack_between(p, &e->proto->graph->base, NODE_FIELD, INITIALIZER_FIELD);
    pack_list(p, &e->initializers, heavy_first);
    pack_between(p, &e->proto->graph->base, INITIALIZER_FIELD, UINT_MAX);
}

static packer pack_model(sink *out, const encoder *e)
{
    packer p = {{append}, e, out}, graph = {{append}, e};

    pack_graph(&graph);
    pack_between(&p, &e->proto->base, 0, GRAPH_FIELD);
    pack_header(&p, GRAPH_FIELD, graph.size);
    if (out)
        pack_graph(&p);
    else
        p.size += graph.size;
    pack_between(&p, &e->proto->base, GRAPH_FIELD, UINT_MAX);
    return p;
}

size_t packed_size(const encoder *e)
{
    return pack_model(NULL, e).size;
}

osg_status write_model(sink *out, const encoder *e)
{
    return pack_model(out, e).status;
}
