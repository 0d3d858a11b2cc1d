#include "io/detach.h"

#include "io/encode.h"

typedef struct output_proto {
    Onnx__ValueInfoProto info;
    Onnx__TypeProto type;
    Onnx__TypeProto__Tensor tensor;
} output_proto;

static osg_status add_outputs(encoder *e, const extra_output *extra, size_t count)
{
    Onnx__GraphProto *graph = arena_copy(e->arena, e->proto->graph, sizeof *graph);
    Onnx__ValueInfoProto **all =
        NEW_ARRAY(e->arena, Onnx__ValueInfoProto *, e->proto->graph->n_output + count);
    output_proto *added = NEW_ARRAY(e->arena, output_proto, count);

    if (!graph || !all || !added)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < graph->n_output; i++)
        all[i] = graph->output[i];
    for (output_proto *o = added; o < added + count; o++, extra++) {
        *o = (output_proto){ONNX__VALUE_INFO_PROTO__INIT, ONNX__TYPE_PROTO__INIT,
                            ONNX__TYPE_PROTO__TENSOR__INIT};
        o->info.name = (char *)extra->name;
        o->info.type = extra->dtype ? &o->type : NULL;
        o->type.value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
        o->type.tensor_type = &o->tensor;
        o->tensor.has_elem_type = true;
        o->tensor.elem_type = extra->dtype;
        all[graph->n_output++] = &o->info;
    }
    graph->output = all;
    e->proto->graph = graph;
    return OSG_OK;
}

/* A runtime takes data from memory only for the initializers of the main graph. */
static osg_status leave_out_weights(detached_model *out, encoder *e)
{
    weight *end = e->weights.at + e->weights.count;

    for (weight *w = e->weights.at; w < end; w++)
        w->stays_inline |= !w->in_main_graph;
    TRY(place_weights(e, "in-memory", false));
    for (const weight *w = e->weights.at; w < end; w++)
        if (w->external && !vec_push(e->arena, &out->left_out, w->proto->name))
            return OSG_ERR_MEMORY;
    if (e->size <= MAX_MESSAGE_SIZE)
        return OSG_OK;
    return fail(e->model->ctx, OSG_ERR_MODEL,
                "the model has more than 2 GiB besides the initializers of its main graph, so it "
                "can only run from a file: save it first");
}

static osg_status pack(detached_model *out, encoder *e, const extra_output *extra, size_t count)
{
    TRY(model_prepare(e->model));
    TRY(encode_model(e));
    TRY(add_outputs(e, extra, count));
    TRY(place_weights(e, NULL, false));
    if (e->size > MAX_MESSAGE_SIZE)
        TRY(leave_out_weights(out, e));
    out->size = e->size;
    out->bytes = arena_alloc(e->arena, e->size);
    return out->bytes ? write_model(&(sink){out->bytes, .capacity = e->size}, e) : OSG_ERR_MEMORY;
}

osg_status model_detach(detached_model *out, arena *a, osg_model *model, const extra_output *extra,
                        size_t count)
{
    encoder e = {model, a};

    *out = (detached_model){0};
    osg_status status = pack(out, &e, extra, count);
    encoder_free(&e);
    return status;
}
