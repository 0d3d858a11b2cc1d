#include "rewrite/match.h"

osg_node *osg_produced_by(const osg_value *value, const char *op_type)
{
    /* This binds a node that was just emitted or edited. */
    fact_of(value);
    return value && node_is(value->producer, op_type) ? value->producer : NULL;
}

osg_node *osg_absorbable(const osg_rewriter *rw, const osg_value *value, const char *op_type)
{
    osg_node *node = osg_produced_by(value, op_type);

    if (!node || node->outputs[0] != value || !osg_sole_user(value) ||
        (rw->node && node->graph != rw->node->graph) || !osg_rewriter_allows(rw, node))
        return NULL;
    for (size_t i = 1; i < node->output_count; i++)
        if (value_is_used(node->outputs[i]))
            return NULL;
    return node;
}

osg_node *osg_sole_user(const osg_value *value)
{
    return value && value_has_one_use(value) ? value->uses->node : NULL;
}

const fact *input_fact(const osg_node *node, size_t index)
{
    return fact_of(osg_node_input(node, index));
}

const fact *output_fact(const osg_node *node, size_t index)
{
    return fact_of(osg_node_output(node, index));
}

osg_ints osg_operand_ints(osg_rewriter *rw, const osg_node *node, const char *name)
{
    const osg_attr *attr = osg_node_attr(node, name);
    const osg_value *value = osg_node_named_input(node, name);
    const fact *f = fact_of(value);
    osg_ints list = {.given = attr || value};

    if (attr ? !osg_attr_ints(attr) && attr->count : !f->data || !type_is_symbolic(f->type))
        return list;
    size_t count = attr ? attr->count : (size_t)f->count;
    list.at = NEW_ARRAY(&rw->scratch, int64_t, count);
    list.known = list.at != NULL;
    list.count = list.known ? count : 0;
    for (size_t i = 0; i < list.count; i++)
        list.at[i] = attr ? osg_attr_ints(attr)[i] : int_at(f, (int64_t)i);
    return list;
}

bool is_constant(const osg_value *value)
{
    const osg_tensor *tensor = value ? osg_value_constant(value) : NULL;
    return tensor ? dtype_bits(tensor->type) > 0 : fact_of(value)->data != NULL;
}

const fact *read_constant(osg_rewriter *rw, const osg_value *value)
{
    if (!is_constant(value))
        return NULL;
    if (fact_of(value)->data)
        return fact_of(value);
    fact *f = NEW(&rw->scratch, fact);
    if (!f || fact_read(f, &rw->scratch, rw->pool, osg_value_constant(value), INT64_MAX) != OSG_OK)
        return NULL;
    return f->data ? f : NULL;
}

bool osg_is_uniform(double *number, const osg_value *value)
{
    const fact *f = fact_of(value);

    if (!f->data || !f->count ||
        !(f->type == OSG_BOOL || dtype_is_integer(f->type) || dtype_is_float(f->type)))
        return false;
    *number = real_at(f, 0);
    /* A double does not tell large integers apart. */
    if (!dtype_is_float(f->type))
        return f->range.low == f->range.high;
    for (int64_t i = 0; i < f->count; i++)
        if (real_at(f, i) != *number)
            return false;
    return true;
}
