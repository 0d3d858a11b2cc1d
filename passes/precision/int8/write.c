/* Writing the choices into a model:
 *
 *     x -> [Mul] -> Q -> DQ -+
 *                            +-> layer -> [Add] <- DQ <- Q <- skip
 *     weights -> [Q] -> DQ --+
 *
 * No pair follows a layer unless the next one needs it, so none splits a fusion. */
#include "int8.h"

#include <string.h>

static bool is_divided(const site *s)
{
    for (size_t i = 0; s && s->factors && i < s->layers.count; i++)
        if (s->layers.at[i]->int8.on)
            return true;
    return false;
}

static const float *folded_factors(const site *s)
{
    return is_divided(s) && s->folds ? s->factors : NULL;
}

static void divide_constant(const builder *b, arena *scratch, operand at, const float *factors)
{
    const osg_value *old = osg_node_input(at.node, at.index);
    osg_tensor *t = constant_behind(old, NULL);
    float *numbers = NEW_ARRAY(scratch, float, (size_t)t->count);

    if (!numbers || read_floats(numbers, t) != OSG_OK)
        return;
    for (int64_t i = 0; i < t->count; i++)
        numbers[i] /= factors[i];
    set_operand(
        node_in(b, at.node), at.index,
        add_constant(b, old->name, "divided", osg_inferred_dtype(old), t->rank, t->dims, numbers));
}

static osg_value *add_division(const builder *b, arena *scratch, const site *s, osg_value *x)
{
    float *inverses = NEW_ARRAY(scratch, float, s->channel_count);
    int64_t dims[OSG_MAX_RANK];
    int rank = channel_dims(dims, s);

    for (size_t c = 0; inverses && c < s->channel_count; c++)
        inverses[c] = 1 / s->factors[c];
    return ADD_NODE(b, "Mul", x->name, x,
                    add_constant(b, x->name, "factors", OSG_FLOAT, rank, dims, inverses));
}

/* The pair goes right behind its tensor, where it comes before all that read it. */
static osg_value *pair_of(const builder *model, arena *scratch, site *s)
{
    if (s->written)
        return s->written;

    osg_value *x = value_in(model, s->value);
    const char *stem = x->name;
    builder b = *model;

    b.before = x->producer ? x->producer->next : b.graph->first;
    if (s->type == OSG_FLOAT16)
        x = in_float(&b, x);
    if (x && s->factors && !s->folds)
        x = add_division(&b, scratch, s, x);

    osg_value *scale = add_constant(&b, stem, "scale", OSG_FLOAT, 0, NULL, &s->scale);
    osg_value *zero = add_constant(&b, stem, "zero_point", OSG_INT8, 0, NULL, NULL);
    x = ADD_NODE(&b, "QuantizeLinear", stem, x, scale, zero);
    return s->written = ADD_NODE(&b, "DequantizeLinear", stem, x, scale, zero);
}

static osg_value *add_weights(const builder *b, const layer *l, const char *what, osg_dtype type,
                              const void *data)
{
    osg_value *value =
        add_constant(b, osg_node_input(l->node, 1)->name, what, type, l->rank, l->dims, data);

    if (value)
        value->tensor->external = l->stored->external;
    return value;
}

/* Float weights are stored as rounded, so that their Q gives the very codes that were chosen. */
static void store_weights(const builder *b, arena *scratch, layer *l, bool as_int8)
{
    const char *stem = osg_node_input(l->node, 1)->name;
    const float *divisors = folded_factors(l->folded);
    size_t outputs = output_channels(l);
    float *scales = NEW_ARRAY(scratch, float, outputs);
    float *rounded = NEW_ARRAY(scratch, float, as_int8 ? 0 : weight_count(l));

    if (!scales || !rounded)
        return;
    for (size_t i = 0; i < outputs; i++)
        scales[i] = as_scale(l->scales[i] / (divisors ? divisors[i] : 1));
    if (!as_int8)
        dequantize_weights(rounded, l, scales);
    l->written[0] = as_int8 ? add_weights(b, l, "int8", OSG_INT8, l->codes)
                            : add_weights(b, l, "rounded", OSG_FLOAT, rounded);
    l->written[1] =
        add_constant(b, stem, "scale", OSG_FLOAT, 1, &(int64_t){(int64_t)outputs}, scales);
    l->written[2] =
        add_constant(b, stem, "zero_point", OSG_INT8, 1, &(int64_t){(int64_t)outputs}, NULL);
}

/* TensorRT up to 10.1 takes a missing axis as 0, where ONNX says 1. */
static osg_value *add_by_channel(const builder *b, const char *op_type, const layer *l,
                                 osg_value *x)
{
    osg_value *y =
        ADD_NODE(b, op_type, osg_node_input(l->node, 1)->name, x, l->written[1], l->written[2]);

    return y && !osg_node_set_int(y->producer, "axis", !l->layout.outputs_first) ? y : NULL;
}

static void write_int8_layer(const builder *b, arena *scratch, layer *l, bool as_int8)
{
    if (l->tied && l->tied->written[0])
        memcpy((void *)l->written, (void *)l->tied->written, sizeof l->written);
    else
        store_weights(b, scratch, l, as_int8);
    if (l->tied && l->tied != l)
        memcpy((void *)l->tied->written, (void *)l->written, sizeof l->written);

    osg_value *w = l->written[0];
    if (!as_int8)
        w = add_by_channel(b, "QuantizeLinear", l, w);
    set_operand(b->before, 1, add_by_channel(b, "DequantizeLinear", l, w));
    set_operand(b->before, 0, pair_of(b, scratch, l->input));
    if (l->skip_pair.on)
        set_operand(node_in(b, l->skip_use.node), l->skip_use.index, pair_of(b, scratch, l->skip));
}

/* A layer that stays in float may still lie on either side of a division. */
static void write_float_layer(const builder *b, arena *scratch, const layer *l)
{
    const float *of_inputs = folded_factors(l->input), *of_outputs = folded_factors(l->folded);
    float *weights = of_inputs || of_outputs ? NEW_ARRAY(scratch, float, weight_count(l)) : NULL;

    if (!weights || read_weights(weights, l) != OSG_OK)
        return;
    scale_weights(weights, l, of_inputs, of_outputs);
    set_operand(b->before, 1, add_weights(b, l, "scaled", l->input->type, weights));
}

static void write_all(quantizer *q, builder b, arena *memory, bool as_int8)
{
    arena scratch = {.ctx = q->ctx};
    widening_list widenings = {0};

    if (!plan_widening(&widenings, &b, q, memory))
        return;
    for (size_t i = 0; i < q->sites.count; i++) {
        site *s = q->sites.at[i];
        s->written = NULL;
        for (size_t j = 0; folded_factors(s) && j < s->folded_constants.count; j++)
            divide_constant(&b, memory, s->folded_constants.at[j], s->factors);
    }
    widen_nodes(&b, memory, &widenings);
    for (size_t i = 0; i < q->layers.count; i++)
        q->layers.at[i]->written[0] = NULL;
    for (size_t i = 0; i < q->layers.count && !q->ctx->failure; i++) {
        layer *l = q->layers.at[i];
        b.before = node_in(&b, l->node);
        if (l->int8.on)
            write_int8_layer(&b, &scratch, l, as_int8);
        else
            write_float_layer(&b, &scratch, l);
        arena_free(&scratch);
    }
}

osg_status write_choices(quantizer *q, osg_model *model, bool as_int8)
{
    arena memory = {.ctx = q->ctx};
    builder b;

    if (builder_start(&b, &memory, model) == OSG_OK)
        write_all(q, b, &memory, as_int8);
    arena_free(&memory);
    return q->ctx->failure;
}
