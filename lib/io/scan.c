/* Copies a model, all but its nodes and large payloads, into a skeleton for protobuf-c to unpack.
 *
 * The scan also refuses what protobuf-c would crash on (deep nesting), damage silently (a NUL in a
 * string, a message given twice) or reject without a reason. */
#include "io/decode.h"
#include "io/wire.h"

#include <string.h>

/* A message's length is known only after its contents, so it is padded to a fixed width. */
enum { LENGTH_WIDTH = 5 };

/* Attributes of up to so many bytes, such as most Constants', are shared. */
enum { SHORT_ATTRIBUTE = 128 };

enum { INPUT_FIELD = 1, OUTPUT_FIELD, NAME_FIELD, OP_TYPE_FIELD, ATTRIBUTE_FIELD };

typedef struct scanner {
    wire wire;
    arena *arena, *scratch;
    uint8_t *skeleton;
    size_t size, capacity;
    map attrs; /* the short ones, by depth and bytes */
} scanner;

/* A message that is being scanned. */
typedef struct frame {
    wire_message message;
    bool defers;
    unsigned payloads;
    deferred payload;
    scanned_nodes nodes; /* of a graph or a function */
    scanned_node *node;  /* the latest of those, or what a node's own fields go into */
} frame;

static osg_status scan_message(scanner *s, frame *f);

/* Room for `size` more bytes of skeleton, or NULL. */
static uint8_t *extend(scanner *s, size_t size)
{
    if (size > s->capacity - s->size) {
        size_t capacity = MAX(MAX(2 * s->capacity, s->size + size), WINDOW_SIZE);
        uint8_t *grown = heap_alloc(s->arena->ctx, capacity);
        if (!grown)
            return NULL;
        if (s->size)
            memcpy(grown, s->skeleton, s->size);
        heap_free(s->arena->ctx, s->skeleton);
        s->skeleton = grown;
        s->capacity = capacity;
    }
    s->size += size;
    return s->skeleton + s->size - size;
}

static osg_status emit(scanner *s, const void *bytes, size_t size)
{
    uint8_t *to = extend(s, size);

    if (!to)
        return OSG_ERR_MEMORY;
    memcpy(to, bytes, size);
    return OSG_OK;
}

static void put_padded(uint8_t *to, uint64_t value)
{
    for (int i = 0; i < LENGTH_WIDTH; i++, value >>= 7)
        to[i] = (uint8_t)((value & 0x7f) | (i + 1 < LENGTH_WIDTH ? 0x80 : 0));
}

static osg_status copy_field(scanner *s, const frame *f, const field *x)
{
    uint8_t *to = extend(s, x->header_size + (size_t)x->size);

    if (!to)
        return OSG_ERR_MEMORY;
    memcpy(to, x->header, x->header_size);
    return x->size ? wire_read_contents(to + x->header_size, &s->wire, &f->message, x) : OSG_OK;
}

static void *allocate_in_arena(void *a, size_t size)
{
    return arena_alloc(a, size);
}

static void leave_in_arena(void *a, void *block)
{
    (void)a, (void)block;
}

/* The message that the skeleton holds from `start` on, or NULL with the failure recorded. */
static void *unpack(const scanner *s, const ProtobufCMessageDescriptor *type, size_t start)
{
    ProtobufCAllocator allocator = {allocate_in_arena, leave_in_arena, s->arena};
    osg_context *ctx = s->arena->ctx;

    ctx->failure = OSG_OK;
    void *message = protobuf_c_message_unpack(type, &allocator, s->size - start,
                                              s->skeleton ? s->skeleton + start : NULL);
    if (!message && !ctx->failure)
        fail(ctx, OSG_ERR_MODEL,
             "is damaged, or is not an ONNX model: protobuf cannot decode it; export or download "
             "it again");
    return ctx->failure ? NULL : message;
}

/* One of a node's names goes to the node, and not into the skeleton. */
static osg_status lift_name(scanner *s, const frame *f, const field *x)
{
    scanned_node *node = f->node;
    /* An input is only looked up: its value has the name already. */
    char *name = arena_alloc(x->number == INPUT_FIELD ? s->scratch : s->arena, x->size + 1);

    TRY(name ? wire_read_contents(name, &s->wire, &f->message, x) : OSG_ERR_MEMORY);
    if (x->number == INPUT_FIELD)
        return vec_push(s->scratch, &node->inputs, name) ? OSG_OK : OSG_ERR_MEMORY;
    if (x->number == OUTPUT_FIELD)
        return vec_push(s->scratch, &node->outputs, name) ? OSG_OK : OSG_ERR_MEMORY;
    *(x->number == NAME_FIELD ? &node->name : &node->op_type) = name;
    /* Only a message tells an empty name from none. */
    return x->size || x->number != NAME_FIELD ? OSG_OK : copy_field(s, f, x);
}

static osg_status scan_attr(scanned_attr **out, scanner *s, frame *f)
{
    size_t start = s->size;

    *out = NEW(s->scratch, scanned_attr);
    TRY(*out ? scan_message(s, f) : OSG_ERR_MEMORY);
    (*out)->message = unpack(s, &onnx__attribute_proto__descriptor, start);
    s->size = start;
    return (*out)->message ? OSG_OK : s->arena->ctx->failure;
}

static osg_status scan_short_attr(scanned_attr **out, scanner *s, frame *f, size_t size)
{
    map_key key = {(const void *)(intptr_t)f->message.depth, NULL, size};

    TRY(wire_peek(&key.bytes, &s->wire, size));
    if ((*out = map_get(&s->attrs, key))) {
        s->wire.at += size;
        return OSG_OK;
    }
    key.bytes = arena_copy(s->scratch, key.bytes, size);
    TRY(key.bytes ? scan_attr(out, s, f) : OSG_ERR_MEMORY);
    /* A subgraph belongs to one node. */
    bool has_graphs = (*out)->message->g || (*out)->message->n_graphs;
    return has_graphs || map_put(&s->attrs, key, *out) ? OSG_OK : OSG_ERR_MEMORY;
}

static osg_status lift_attr(scanner *s, scanned_node *node, frame *f, uint64_t size)
{
    scanned_attr *attr = NULL;

    TRY(size <= SHORT_ATTRIBUTE ? scan_short_attr(&attr, s, f, (size_t)size)
                                : scan_attr(&attr, s, f));
    return vec_push(s->scratch, &node->attrs, attr) ? OSG_OK : OSG_ERR_MEMORY;
}

static osg_status lift_node(scanner *s, frame *graph, scanned_node *node, size_t start)
{
    if (graph->node)
        graph->node->next = node;
    else
        graph->nodes.first = node;
    graph->node = node;
    graph->nodes.count++;
    if (s->size == start)
        return OSG_OK;
    node->rest = unpack(s, &onnx__node_proto__descriptor, start);
    if (!node->rest)
        return s->arena->ctx->failure;
    node->rest->op_type = (char *)node->op_type;
    return OSG_OK;
}

static bool is_held_node(const frame *f)
{
    return f->defers && f->message.type == &onnx__node_proto__descriptor;
}

static osg_status scan_nested(scanner *s, frame *f, const field *x)
{
    const ProtobufCMessageDescriptor *type = x->known->descriptor;
    bool carried = type == &onnx__sparse_tensor_proto__descriptor ||
                   type == &onnx__training_info_proto__descriptor;
    frame inner = {{type, s->wire.at + x->size, f->message.depth + 1}, f->defers && !carried};
    size_t end = s->size;

    if (inner.message.depth > MAX_NESTING)
        return fail(s->arena->ctx, OSG_ERR_MODEL,
                    "is past the limit of %d nested protobuf messages, which is about 32 levels "
                    "of subgraphs",
                    MAX_NESTING);
    if (is_held_node(&inner)) {
        inner.node = NEW(s->scratch, scanned_node);
        TRY(inner.node ? scan_message(s, &inner) : OSG_ERR_MEMORY);
        TRY(lift_node(s, f, inner.node, end));
        s->size = end;
        return OSG_OK;
    }
    if (is_held_node(f) && x->number == ATTRIBUTE_FIELD)
        return lift_attr(s, f->node, &inner, x->size);
    TRY(emit(s, x->header, x->tag_size));
    if (!extend(s, LENGTH_WIDTH))
        return OSG_ERR_MEMORY;

    size_t start = s->size;
    TRY(scan_message(s, &inner));
    put_padded(s->skeleton + start - LENGTH_WIDTH, s->size - start);
    return OSG_OK;
}

static bool is_payload(const frame *f, const field *x)
{
    return f->message.type == &onnx__tensor_proto__descriptor &&
           (x->number == RAW_DATA_FIELD || x->number == FLOAT_DATA_FIELD ||
            x->number == DOUBLE_DATA_FIELD);
}

static osg_status scan_field(scanner *s, frame *f)
{
    field x;

    TRY(wire_read_header(&x, &s->wire, &f->message));
    if (!x.known)
        return copy_field(s, f, &x);
    if (!field_fits_schema(&x))
        return wire_damaged(&s->wire, &f->message, &x, "has the wrong encoding");

    uint64_t bit = UINT64_C(1) << (x.known - f->message.type->fields) % 64;
    bool again = (f->message.seen & bit) && x.known->label != PROTOBUF_C_LABEL_REPEATED;
    f->message.seen |= bit;
    if (x.known->type == PROTOBUF_C_TYPE_MESSAGE)
        return again ? wire_damaged(&s->wire, &f->message, &x, "occurs twice")
                     : scan_nested(s, f, &x);
    if (is_held_node(f) && x.number <= OP_TYPE_FIELD)
        return lift_name(s, f, &x);
    f->payloads += is_payload(f, &x);
    if (!f->defers || x.size < LARGE_PAYLOAD || !is_payload(f, &x))
        return copy_field(s, f, &x);
    f->payload = (deferred){x.number, s->wire.at, x.size};
    s->wire.at += x.size;
    return OSG_OK;
}

static osg_status emit_note(scanner *s, const void *note, uint8_t size)
{
    uint8_t header[LENGTH_WIDTH + 1];

    put_padded(header, NOTE_FIELD << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    header[LENGTH_WIDTH] = size;
    TRY(emit(s, header, sizeof header));
    return emit(s, note, size);
}

static osg_status scan_message(scanner *s, frame *f)
{
    uint64_t start = s->wire.at;
    size_t skeleton_start = s->size;

    while (s->wire.at < f->message.end)
        TRY(scan_field(s, f));
    if (f->nodes.count)
        return emit_note(s, &f->nodes, sizeof f->nodes);
    if (!f->payload.size)
        return OSG_OK;
    if (f->payloads > 1) {
        /* The data comes in pieces, which only protobuf-c can join. */
        s->wire.at = start;
        s->size = skeleton_start;
        return scan_message(
            s, &(frame){{f->message.type, f->message.end, f->message.depth}, .defers = false});
    }
    return emit_note(s, &f->payload, sizeof f->payload);
}

bool take_note(void *out, size_t size, ProtobufCMessage *message)
{
    unsigned count = message->n_unknown_fields;

    if (!count || message->unknown_fields[count - 1].tag != NOTE_FIELD)
        return false;
    /* An unknown field's data starts with its length. */
    memcpy(out, message->unknown_fields[count - 1].data + 1, size);
    message->n_unknown_fields--;
    return true;
}

osg_status scan_model(Onnx__ModelProto **out, arena *a, arena *scratch, const input *in)
{
    scanner s = {{in}, a, scratch, .attrs = {.ctx = in->ctx}};

    osg_status status =
        scan_message(&s, &(frame){{&onnx__model_proto__descriptor, in->size}, .defers = true});
    if (status == OSG_OK && !(*out = unpack(&s, &onnx__model_proto__descriptor, 0)))
        status = in->ctx->failure;
    heap_free(in->ctx, s.skeleton);
    map_free(&s.attrs);
    return status;
}
