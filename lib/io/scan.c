/* Copies a model, all but its nodes and large payloads, into a skeleton for protobuf-c to unpack.
 *
 * The scan also refuses what protobuf-c would crash on (deep nesting), damage silently (a NUL in a
 * string, a message given twice) or reject without a reason. */
#include "io/decode.h"

#include <inttypes.h>
#include <string.h>

enum {
    WINDOW_SIZE = 8192,
    LONGEST_VARINT = 10,
    LONGEST_HEADER = 2 * LONGEST_VARINT,
    /* Protobuf keeps this number for implementations, so no version of ONNX can use it. */
    NOTE_FIELD = 19000,
    /* A message's length is known only after its contents, so it is padded to a fixed width. */
    LENGTH_WIDTH = 5,
};

enum { INPUT_FIELD = 1, OUTPUT_FIELD, NAME_FIELD, OP_TYPE_FIELD, ATTRIBUTE_FIELD };

typedef struct scanner {
    const input *in;
    arena *arena, *scratch;
    uint64_t at; /* in the file */
    uint64_t window_start, window_end;
    uint8_t *skeleton;
    size_t size, capacity;
    size_t nodes;
    uint8_t window[WINDOW_SIZE];
} scanner;

/* A message that is being scanned. */
typedef struct frame {
    const ProtobufCMessageDescriptor *type;
    uint64_t end;
    int depth;
    bool defers;
    uint64_t seen; /* by the field's index in `type` */
    unsigned payloads;
    deferred payload;
    scanned_nodes nodes; /* of a graph or a function */
    scanned_node *node;  /* the latest of those, or what a node's own fields go into */
} frame;

typedef struct field {
    const ProtobufCFieldDescriptor *known; /* or NULL */
    uint64_t start, number, wire_type;
    uint64_t size; /* of what follows the header; a varint is part of its header */
    const uint8_t *header;
    size_t tag_size, header_size;
} field;

static osg_status scan_message(scanner *s, frame *f);

static osg_status damaged(const scanner *s, const frame *f, const field *x, const char *problem)
{
    return fail(s->in->ctx, OSG_ERR_MODEL,
                "is damaged, or is not an ONNX model: %s%s%s %s, at byte %" PRIu64
                "; export or download it again",
                f->type->short_name, x->known ? "." : "", x->known ? x->known->name : "", problem,
                x->start);
}

/* A file is called truncated only if it starts with ir_version, as models do. */
static osg_status overrun(const scanner *s, const frame *f, const field *x)
{
    if (f->depth > 0 || !(f->seen & 1))
        return damaged(s, f, x, "runs past its end");
    return fail(s->in->ctx, OSG_ERR_MODEL,
                "is truncated: it has %" PRIu64 " bytes of at least %" PRIu64
                "; export or download it again",
                f->end, MAX(s->at + MIN(x->size, UINT64_MAX / 2), f->end + 1));
}

/* Room for `size` more bytes of skeleton, or NULL. */
static uint8_t *extend(scanner *s, size_t size)
{
    if (size > s->capacity - s->size) {
        size_t capacity = MAX(MAX(2 * s->capacity, s->size + size), WINDOW_SIZE);
        uint8_t *grown = heap_alloc(s->in->ctx, capacity);
        if (!grown)
            return NULL;
        if (s->size)
            memcpy(grown, s->skeleton, s->size);
        heap_free(s->in->ctx, s->skeleton);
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

static bool in_window(const scanner *s, uint64_t size)
{
    return s->at >= s->window_start && s->at + size <= s->window_end;
}

static const ProtobufCFieldDescriptor *field_numbered(const ProtobufCMessageDescriptor *type,
                                                      unsigned number)
{
    /* Most messages number their fields from 1 on, which saves the search. */
    if (number <= type->n_fields && type->fields[number - 1].id == number)
        return &type->fields[number - 1];
    return protobuf_c_message_descriptor_get_field(type, number);
}

static osg_status read_header(field *x, scanner *s, const frame *f)
{
    size_t available = (size_t)MIN(f->end - s->at, LONGEST_HEADER);
    uint64_t tag, value;

    if (!in_window(s, available)) {
        s->window_start = s->at;
        s->window_end = MIN(s->at + WINDOW_SIZE, s->in->size);
        TRY(input_read(s->window, s->in, s->at, (size_t)(s->window_end - s->at)));
    }
    *x = (field){.start = s->at};
    x->header = s->window + (s->at - s->window_start);
    x->header_size = x->tag_size = get_varint(&tag, x->header, available);
    if (!x->tag_size)
        return overrun(s, f, x);
    x->number = tag >> 3;
    x->wire_type = tag & 7;
    if (x->number == 0 || x->number == NOTE_FIELD || tag > UINT32_MAX)
        return damaged(s, f, x, "has a field with an impossible number");
    x->known = field_numbered(f->type, (unsigned)x->number);

    if (x->wire_type == PROTOBUF_C_WIRE_TYPE_32BIT || x->wire_type == PROTOBUF_C_WIRE_TYPE_64BIT) {
        x->size = x->wire_type == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 8;
    } else if (x->wire_type == PROTOBUF_C_WIRE_TYPE_VARINT ||
               x->wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
        x->header_size += get_varint(&value, x->header + x->tag_size, available - x->tag_size);
        if (x->header_size == x->tag_size)
            return overrun(s, f, x);
        x->size = x->wire_type == PROTOBUF_C_WIRE_TYPE_VARINT ? 0 : value;
    } else {
        return damaged(s, f, x, "has an unknown encoding");
    }
    s->at += x->header_size;
    return x->size <= f->end - s->at ? OSG_OK : overrun(s, f, x);
}

static bool fits_schema(const field *x)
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

static osg_status read_contents(void *to, scanner *s, const frame *f, const field *x)
{
    size_t size = (size_t)x->size;

    if (in_window(s, size))
        memcpy(to, x->header + x->header_size, size);
    else
        TRY(input_read(to, s->in, s->at, size));
    s->at += size;
    if (x->known && x->known->type == PROTOBUF_C_TYPE_STRING && memchr(to, 0, size))
        return damaged(s, f, x, "has a NUL character in its text");
    return OSG_OK;
}

static osg_status copy_field(scanner *s, const frame *f, const field *x)
{
    uint8_t *to = extend(s, x->header_size + (size_t)x->size);

    if (!to)
        return OSG_ERR_MEMORY;
    memcpy(to, x->header, x->header_size);
    return x->size ? read_contents(to + x->header_size, s, f, x) : OSG_OK;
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
    osg_context *ctx = s->in->ctx;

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

    TRY(name ? read_contents(name, s, f, x) : OSG_ERR_MEMORY);
    if (x->number == INPUT_FIELD)
        return vec_push(s->scratch, &node->inputs, name) ? OSG_OK : OSG_ERR_MEMORY;
    if (x->number == OUTPUT_FIELD)
        return vec_push(s->scratch, &node->outputs, name) ? OSG_OK : OSG_ERR_MEMORY;
    *(x->number == NAME_FIELD ? &node->name : &node->op_type) = name;
    /* Only a message tells an empty name from none. */
    return x->size || x->number != NAME_FIELD ? OSG_OK : copy_field(s, f, x);
}

static osg_status lift_attr(scanner *s, scanned_node *node, size_t start)
{
    Onnx__AttributeProto *attr = unpack(s, &onnx__attribute_proto__descriptor, start);

    return attr && vec_push(s->scratch, &node->attrs, attr) ? OSG_OK : s->in->ctx->failure;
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
        return s->in->ctx->failure;
    node->rest->op_type = (char *)node->op_type;
    return OSG_OK;
}

static bool is_held_node(const frame *f)
{
    return f->defers && f->type == &onnx__node_proto__descriptor;
}

static osg_status scan_nested(scanner *s, frame *f, const field *x)
{
    const ProtobufCMessageDescriptor *type = x->known->descriptor;
    bool carried = type == &onnx__sparse_tensor_proto__descriptor ||
                   type == &onnx__training_info_proto__descriptor;
    frame inner = {type, s->at + x->size, f->depth + 1, f->defers && !carried};
    size_t end = s->size;

    if (inner.depth > MAX_NESTING)
        return fail(s->in->ctx, OSG_ERR_MODEL,
                    "is past the limit of %d nested protobuf messages, which is about 32 levels "
                    "of subgraphs",
                    MAX_NESTING);
    if (type == &onnx__node_proto__descriptor && ++s->nodes > MAX_NODES)
        return fail(s->in->ctx, OSG_ERR_MODEL, "is past the limit of 10 million nodes");
    if (is_held_node(&inner)) {
        inner.node = NEW(s->scratch, scanned_node);
        TRY(inner.node ? scan_message(s, &inner) : OSG_ERR_MEMORY);
        TRY(lift_node(s, f, inner.node, end));
        s->size = end;
        return OSG_OK;
    }
    if (is_held_node(f) && x->number == ATTRIBUTE_FIELD) {
        TRY(scan_message(s, &inner));
        TRY(lift_attr(s, f->node, end));
        s->size = end;
        return OSG_OK;
    }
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
    return f->type == &onnx__tensor_proto__descriptor &&
           (x->number == RAW_DATA_FIELD || x->number == FLOAT_DATA_FIELD ||
            x->number == DOUBLE_DATA_FIELD);
}

static osg_status scan_field(scanner *s, frame *f)
{
    field x;

    TRY(read_header(&x, s, f));
    if (!x.known)
        return copy_field(s, f, &x);
    if (!fits_schema(&x))
        return damaged(s, f, &x, "has the wrong encoding");

    uint64_t bit = UINT64_C(1) << (x.known - f->type->fields) % 64;
    bool again = (f->seen & bit) && x.known->label != PROTOBUF_C_LABEL_REPEATED;
    f->seen |= bit;
    if (x.known->type == PROTOBUF_C_TYPE_MESSAGE)
        return again ? damaged(s, f, &x, "occurs twice") : scan_nested(s, f, &x);
    if (is_held_node(f) && x.number <= OP_TYPE_FIELD)
        return lift_name(s, f, &x);
    f->payloads += is_payload(f, &x);
    if (!f->defers || x.size < LARGE_PAYLOAD || !is_payload(f, &x))
        return copy_field(s, f, &x);
    f->payload = (deferred){x.number, s->at, x.size};
    s->at += x.size;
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
    uint64_t start = s->at;
    size_t skeleton_start = s->size;

    while (s->at < f->end)
        TRY(scan_field(s, f));
    if (f->nodes.count)
        return emit_note(s, &f->nodes, sizeof f->nodes);
    if (!f->payload.size)
        return OSG_OK;
    if (f->payloads > 1) {
        /* The data comes in pieces, which only protobuf-c can join. */
        s->at = start;
        s->size = skeleton_start;
        return scan_message(s, &(frame){f->type, f->end, f->depth, .defers = false});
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
    scanner s = {in, a, scratch};

    if (in->size > MAX_MESSAGE_SIZE)
        return fail(in->ctx, OSG_ERR_MODEL,
                    "is past protobuf's limit of 2 GiB: if it is a model, export it with external "
                    "data");
    osg_status status =
        scan_message(&s, &(frame){&onnx__model_proto__descriptor, in->size, .defers = true});
    if (status == OSG_OK && !(*out = unpack(&s, &onnx__model_proto__descriptor, 0)))
        status = in->ctx->failure;
    heap_free(in->ctx, s.skeleton);
    return status;
}

osg_status find_heavy(heavy_list *out, arena *a, const input *in)
{
    scanner s = {in};
    frame f = {&onnx__model_proto__descriptor, in->size <= MAX_MESSAGE_SIZE ? in->size : 0};

    for (field x; s.at < f.end;) {
        /* The scan reports damage, and finds the first. */
        osg_status status = read_header(&x, &s, &f);
        if (status != OSG_OK)
            return status == OSG_ERR_MODEL ? OSG_OK : status;
        span whole = {x.start, x.header_size + x.size};
        if (!f.depth && x.number == GRAPH_FIELD) {
            f = (frame){&onnx__graph_proto__descriptor, s.at + x.size, 1};
            out->graph_start = s.at;
            continue;
        }
        if (f.depth && x.number == INITIALIZER_FIELD && x.size >= HEAVY_INITIALIZER &&
            !vec_push(a, &out->spans, whole))
            return OSG_ERR_MEMORY;
        s.at += x.size;
    }
    return OSG_OK;
}
