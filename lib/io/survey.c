/* A first look at a file, which finds its heavy initializers and refuses one past the limits. It is
 * much faster than the scan, and takes no memory for a node. */
#include "io/decode.h"
#include "io/wire.h"

/* An empty node has a tag and a length. */
enum { SMALLEST_NODE = 2 };

static bool is_message(const field *x)
{
    return x->known && x->known->type == PROTOBUF_C_TYPE_MESSAGE && field_fits_schema(x);
}

static osg_status find_heavy(heavy_list *out, arena *a, const input *in)
{
    wire w = {in};
    wire_message m = {&onnx__model_proto__descriptor, in->size};

    for (field x; w.at < m.end;) {
        TRY(wire_read_header(&x, &w, &m));
        if (!m.depth && x.number == GRAPH_FIELD) {
            m = (wire_message){&onnx__graph_proto__descriptor, w.at + x.size, 1};
            out->graph_start = w.at;
            continue;
        }
        if (m.depth && x.number == INITIALIZER_FIELD && x.size >= HEAVY_INITIALIZER &&
            !vec_push(a, &out->spans, ((span){x.start, x.header_size + x.size})))
            return OSG_ERR_MEMORY;
        w.at += x.size;
    }
    return OSG_OK;
}

static osg_status count_nodes(size_t *count, wire *w, wire_message m)
{
    *count += m.type == &onnx__node_proto__descriptor;
    for (field x; w->at < m.end && *count <= MAX_NODES;) {
        TRY(wire_read_header(&x, w, &m));
        if (is_message(&x) && m.depth < MAX_NESTING)
            TRY(count_nodes(count, w,
                            (wire_message){x.known->descriptor, w->at + x.size, m.depth + 1}));
        else
            w->at += x.size;
    }
    return OSG_OK;
}

osg_status survey_file(heavy_list *out, arena *a, const input *in)
{
    uint64_t light_bytes = in->size;
    size_t nodes = 0;

    if (in->size > MAX_MESSAGE_SIZE)
        return fail(in->ctx, OSG_ERR_MODEL,
                    "is past protobuf's limit of 2 GiB: if it is a model, export it with external "
                    "data");
    osg_status status = find_heavy(out, a, in);
    for (size_t i = 0; i < out->spans.count; i++)
        light_bytes -= out->spans.at[i].size;
    if (status == OSG_OK && light_bytes > (uint64_t)MAX_NODES * SMALLEST_NODE)
        status = count_nodes(&nodes, &(wire){in},
                             (wire_message){&onnx__model_proto__descriptor, in->size});
    if (nodes > MAX_NODES)
        return fail(in->ctx, OSG_ERR_MODEL, "is past the limit of 10 million nodes");
    /* Damage is left to the scan, which finds the first. */
    return status == OSG_ERR_MODEL ? OSG_OK : status;
}
