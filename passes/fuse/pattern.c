#include "pattern.h"

#include <float.h>
#include <math.h>

osg_value *input_of(const osg_node *node, size_t index)
{
    return node ? osg_node_input(node, index) : NULL;
}

bool has_type(const osg_value *value, type_set types)
{
    osg_dtype type = fact_of(value)->type;
    return dtype_bits(type) && (ONLY(type) & types);
}

bool is_quantized(const osg_value *value)
{
    return node_has(osg_node_of(value), QUANTIZES);
}

bool scalar_operand(double *number, const osg_node *node, size_t index)
{
    const osg_value *value = input_of(node, index);
    const fact *f = fact_of(value);

    return value && node->input_count == 2 && f->count == 1 &&
           (f->rank == 0 || f->rank <= input_fact(node, 1 - index)->rank) &&
           osg_is_uniform(number, value);
}

osg_value *beside_scalar(double *number, const osg_node *node)
{
    if (scalar_operand(number, node, 1))
        return input_of(node, 0);
    return scalar_operand(number, node, 0) ? input_of(node, 1) : NULL;
}

bool broadcasts_into(const fact *small, const fact *large)
{
    if (small->rank < 0 || small->rank > large->rank)
        return false;
    for (int i = 0; i < small->rank; i++)
        if (!dim_is(small->dims[i], 1) &&
            osg_dim_equal(small->dims[i], large->dims[large->rank - small->rank + i]) != YES)
            return false;
    return true;
}

osg_value *reciprocal_of(const osg_rewriter *rw, const osg_value *value)
{
    const osg_node *div = osg_absorbable(rw, value, "Div");
    double numerator;

    if (scalar_operand(&numerator, div, 0) && numerator == 1)
        return input_of(div, 1);
    return input_of(osg_absorbable(rw, value, "Reciprocal"), 0);
}

double least_normal(osg_dtype type)
{
    return type == OSG_FLOAT16 ? 0x1p-14 : type == OSG_DOUBLE ? DBL_MIN : FLT_MIN;
}

bool match_linear(linear *l, const osg_rewriter *rw, osg_node *node)
{
    *l = (linear){node};
    if (!node || node->graph != rw->node->graph || !osg_rewriter_allows(rw, node))
        return false;
    if (node_is(node, "Add")) {
        size_t side = is_constant(input_of(node, 0));
        *l = (linear){osg_absorbable(rw, input_of(node, side), "MatMul"), node,
                      input_of(node, 1 - side)};
        if (!l->product || !is_constant(l->bias) ||
            !broadcasts_into(fact_of(l->bias), output_fact(l->product, 0)))
            return false;
    }
    const osg_value *weight = input_of(l->product, 1);
    return node_is(l->product, "MatMul") && is_constant(weight) && fact_of(weight)->rank == 2 &&
           has_type(weight, FLOATS);
}

/* A bound that Clip omits is the type's largest number, which still clips an infinity. */
static bool clip_bound(double *bound, const osg_node *clip, const char *name, int sign)
{
    const osg_value *given = osg_node_named_input(clip, name);
    osg_dtype type = input_fact(clip, 0)->type;

    if (given)
        return osg_is_uniform(bound, given);
    if (osg_node_attr(clip, name))
        *bound = attr_float(clip, name);
    else
        *bound = sign * (type == OSG_FLOAT16 ? 65504 : type == OSG_DOUBLE ? DBL_MAX : FLT_MAX);
    return true;
}

bool match_clamp(clamp *c, const osg_node *node)
{
    *c = (clamp){input_of(node, 0), -INFINITY, INFINITY};
    if (!has_type(c->x, FLOATS))
        return false;
    if (node_is(node, "Relu"))
        c->low = 0;
    else if (node_is(node, "Max"))
        c->x = beside_scalar(&c->low, node);
    else if (node_is(node, "Min"))
        c->x = beside_scalar(&c->high, node);
    else if (!node_is(node, "Clip") || !clip_bound(&c->low, node, "min", -1) ||
             !clip_bound(&c->high, node, "max", 1))
        return false;
    return c->x && c->low <= c->high;
}
