/* In a FLOAT16 model the pairs are FLOAT all the same: FLOAT16 ones need opset 19 and TensorRT 10,
 * and ONNX Runtime's QuantizeLinear truncates them. So an INT8 layer becomes FLOAT, and with it
 * what TensorRT fuses into it, since a Cast between them would split the fusion. */
#include "int8.h"

static bool is_half(const osg_value *value)
{
    return value && osg_inferred_dtype(value) == OSG_FLOAT16;
}

static bool is_fused(const osg_node *node, const bool *widened)
{
    bool follows = false;

    if (!node_is(node, "BatchNormalization") && !node_is(node, "MaxPool") &&
        (!node_has(node, ELEMENTWISE) || node_has(node, CONVERTS | QUANTIZES | RANDOM)))
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *x = osg_node_input(node, i);
        bool is_wide = x && x->producer && widened[x->producer->id];
        if (is_half(x) && !is_wide && !constant_behind(x, NULL))
            return false;
        follows |= is_wide;
    }
    return follows && node->output_count == 1;
}

bool plan_widening(widening_list *out, builder *b, const quantizer *q, arena *memory)
{
    const osg_model *model = q->rw->model;
    bool *widened = NEW_ARRAY(memory, bool, model->node_ids);

    if (!widened || !(b->narrowed = NEW_ARRAY(memory, bool, model->value_ids)))
        return false;
    for (size_t i = 0; i < q->candidates.count; i++) {
        const layer *l = q->candidates.at[i];
        widened[l->node->id] = l->int8.on;
        if (l->skip_pair.on)
            widened[l->skip_use.node->id] = true;
    }
    EACH_NODE (node, model->graph) {
        const osg_value *result = osg_node_output(node, 0);

        widened[node->id] = is_half(result) && (widened[node->id] || is_fused(node, widened));
        if (is_half(result) && node_is(node, "Cast"))
            b->narrowed[result->id] = osg_inferred_dtype(osg_node_input(node, 0)) == OSG_FLOAT;
        if (!widened[node->id])
            continue;
        widening w = {node, NEW_ARRAY(memory, bool, node->input_count)};
        if (!w.is_half || !vec_push(memory, out, w))
            return false;
        for (size_t i = 0; i < node->input_count; i++)
            w.is_half[i] = is_half(osg_node_input(node, i)) && !(i == 1 && node_has(node, LAYER));
        b->narrowed[result->id] = true;
    }
    return true;
}

osg_value *in_float(const builder *b, osg_value *half)
{
    if (half->id < b->first_new_value && b->narrowed[half->id])
        return osg_node_input(half->producer, 0);
    return add_cast(b, half, OSG_FLOAT16, OSG_FLOAT);
}

static osg_value *widen_input(const builder *b, arena *memory, osg_value *x)
{
    osg_tensor *t = osg_value_constant(x);
    float *numbers = t ? NEW_ARRAY(memory, float, (size_t)t->count) : NULL;

    if (!numbers || read_floats(numbers, t) != OSG_OK)
        return in_float(b, x);
    return add_constant(b, x->name, "float", OSG_FLOAT, t->rank, t->dims, numbers);
}

/* The result keeps its name and type, and comes from a Cast. That goes if nothing needs it. */
static void widen_node(builder b, arena *memory, const widening *w)
{
    osg_node *node = b.before = node_in(&b, w->node);
    osg_value *narrow = node->outputs[0];

    for (size_t i = 0; i < node->input_count; i++)
        if (w->is_half[i])
            set_operand(node, i, widen_input(&b, memory, osg_node_input(node, i)));
    b.before = node->next;

    osg_value *wide = add_cast(&b, narrow, OSG_FLOAT, OSG_FLOAT16);
    if (!wide)
        return;
    osg_node *cast = wide->producer;
    node->outputs[0] = cast->outputs[0] = NULL;
    node_set_output(node, 0, wide);
    node_set_output(cast, 0, narrow);
    set_operand(cast, 0, wide);
}

void widen_nodes(const builder *b, arena *memory, const widening_list *plan)
{
    for (size_t i = 0; i < plan->count && !memory->ctx->failure; i++)
        widen_node(*b, memory, &plan->at[i]);
}
