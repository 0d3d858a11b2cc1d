#include "decompose/levels.h"

#include "decompose/table.h"
#include "ops/element.h"

#include <math.h>

enum { MOST_STEPS_BACK = 4 };

static bool is_whole(const osg_value *x, int steps)
{
    const osg_node *node = x->producer;
    const fact *f = fact_of(x);

    if (f->data) {
        int64_t i = 0;
        while (i < f->count && real_at(f, i) == floor(real_at(f, i)))
            i++;
        return i == f->count;
    }
    if (node_is(node, "Round") || node_is(node, "Floor"))
        return true;
    if (node_is(node, "Cast"))
        return dtype_is_integer(input_fact(node, 0)->type);
    if (!steps || !(node_is(node, "Add") || node_is(node, "Clip") || node_is(node, "Unsqueeze")))
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i].value && !is_whole(node->inputs[i].value, steps - 1))
            return false;
    return true;
}

osg_value *levels_behind(const osg_value *x)
{
    const osg_node *cast = osg_produced_by(x, "Cast");
    const osg_node *clip = cast ? osg_produced_by(cast->inputs[0].value, "Clip") : NULL;
    double low, high;

    if (!clip || input_fact(clip, 1)->type != OSG_FLOAT ||
        !osg_is_uniform(&low, osg_node_input(clip, 1)) ||
        !osg_is_uniform(&high, osg_node_input(clip, 2)))
        return NULL;
    osg_dtype type = (osg_dtype)attr_int(cast, "to");
    interval range = type_range(type);
    return dtype_is_integer(type) && (double)range.low <= low && low <= high &&
                   high <= (double)range.high && is_whole(clip->outputs[0], MOST_STEPS_BACK)
               ? clip->outputs[0]
               : NULL;
}

/* `x` with that shape, which has as many elements. */
static osg_value *constant_floats(osg_rewriter *rw, const fact *x, int rank, const int64_t *shape)
{
    fact y = new_table(rw, OSG_FLOAT, rank, shape);

    for (int64_t i = 0; y.data && i < y.count; i++)
        set_real(&y, i, real_at(x, i));
    return emit_fact(rw, &y);
}

osg_value *as_floats(osg_rewriter *rw, osg_value *x)
{
    if (!x || fact_of(x)->type == OSG_FLOAT)
        return x;
    const fact *known = read_constant(rw, x);
    if (known)
        return constant_floats(rw, known, known->rank, known->shape);
    return levels_behind(x) ? levels_behind(x) : osg_emit_cast(rw, x, OSG_FLOAT);
}

osg_value *spread(osg_rewriter *rw, osg_value *x, int axes_after)
{
    const fact *f = fact_of(x);

    if (f->count == 1 && f->rank) {
        int64_t none = 0;
        return f->data ? osg_emit_real(rw, OSG_FLOAT, real_at(f, 0))
                       : osg_emit_reshape(rw, as_floats(rw, x), &none, 0);
    }
    return add_axes(rw, as_floats(rw, x), 1, f->rank == 1 ? axes_after : 0);
}

osg_value *centred(osg_rewriter *rw, osg_value *x, osg_value *zero, int axes_after)
{
    osg_value *levels = as_floats(rw, x);
    double point;

    if (!zero || (osg_is_uniform(&point, zero) && point == 0))
        return levels;
    return emit(rw, "Sub", levels, spread(rw, zero, axes_after));
}

static osg_value *clip_to(osg_rewriter *rw, osg_value *x, osg_dtype type)
{
    osg_value *low = osg_emit_int(rw, OSG_FLOAT, type_range(type).low);
    return emit(rw, "Clip", x, low, osg_emit_int(rw, OSG_FLOAT, type_range(type).high));
}

osg_value *emit_levels(osg_rewriter *rw, osg_value *x, osg_value *scale, osg_value *zero,
                       osg_dtype type)
{
    osg_value *steps = emit(rw, "Round", scale ? emit(rw, "Div", x, scale) : x);
    return clip_to(rw, zero ? emit(rw, "Add", steps, zero) : steps, type);
}

static osg_value *extreme(osg_rewriter *rw, const char *reduce, const char *bound, osg_value *x)
{
    osg_value *y = emit(rw, reduce, x);

    osg_put_int(rw, osg_node_of(y), "keepdims", 0);
    return emit(rw, bound, y, osg_emit_real(rw, OSG_FLOAT, 0));
}

/* As in ONNX Runtime, a tensor of zeros gets the scale 1. */
dynamic_levels emit_dynamic_levels(osg_rewriter *rw, osg_value *x)
{
    osg_value *low = extreme(rw, "ReduceMin", "Min", x), *high = extreme(rw, "ReduceMax", "Max", x);
    osg_value *width = emit(rw, "Sub", high, low), *is_flat = emit(rw, "Equal", high, low);
    osg_value *step = emit(rw, "Div", width, osg_emit_real(rw, OSG_FLOAT, UINT8_MAX));
    dynamic_levels y = {.scale = emit(rw, "Where", is_flat, osg_emit_real(rw, OSG_FLOAT, 1), step)};

    y.zero = emit_levels(rw, emit(rw, "Neg", low), y.scale, NULL, OSG_UINT8);
    y.levels = emit_levels(rw, x, y.scale, y.zero, OSG_UINT8);
    return y;
}
