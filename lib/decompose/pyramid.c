#include "decompose/pyramid.h"

static bool is_centred(const osg_node *pool)
{
    return attr_is(pool, "coordinate_transformation_mode", "half_pixel");
}

static bool pool_alike(const osg_node *a, const osg_node *b)
{
    return a->opset == b->opset && input_fact(b, 0)->count > 0 &&
           fact_same_shape(output_fact(a, 0), output_fact(b, 0)) &&
           attr_int(a, "sampling_ratio") == attr_int(b, "sampling_ratio") &&
           attr_is(a, "mode", "max") == attr_is(b, "mode", "max") && is_centred(a) == is_centred(b);
}

/* The RoiAlign like `pool` of which the node keeps some boxes' results, or NULL. */
static const osg_node *level_of(const osg_rewriter *rw, const osg_node *where, const osg_node *pool)
{
    if (!node_is(where, "Where") || where->graph != pool->graph || !osg_rewriter_allows(rw, where))
        return NULL;
    const osg_node *level = osg_absorbable(rw, where->inputs[1].value, "RoiAlign");
    const fact *mask = input_fact(where, 0), *result = output_fact(pool, 0);
    bool picks_boxes = mask->rank == 4 && result->count > 0 && mask->count == result->shape[0] &&
                       mask->shape[0] == mask->count;
    return level && picks_boxes && pool_alike(pool, level) ? level : NULL;
}

pyramid pyramid_around(const osg_rewriter *rw, const osg_node *pool)
{
    const pyramid alone = {1, {pool}};
    osg_node *where = osg_sole_user(pool->outputs[0]);
    pyramid p = {0};

    if (!attr_int(pool, "sampling_ratio") || level_of(rw, where, pool) != pool)
        return alone;
    for (size_t above = 1; above < MOST_LEVELS; above++) {
        osg_node *next = osg_sole_user(where->outputs[0]);
        if (!level_of(rw, next, pool) || next->inputs[2].value != where->outputs[0])
            break;
        where = next;
    }
    for (; p.count < MOST_LEVELS && level_of(rw, where, pool); p.count++) {
        p.pools[p.count] = level_of(rw, where, pool);
        p.wheres[p.count] = where;
        where = osg_absorbable(rw, where->inputs[2].value, "Where");
    }
    return p.count > 1 ? p : alone;
}

osg_value *by_level(osg_rewriter *rw, const pyramid *p, osg_value *const *values)
{
    osg_value *chosen = values[p->count - 1];

    for (size_t i = p->count - 1; i-- > 0;) {
        osg_value *mask = osg_emit_squeeze(rw, p->wheres[i]->inputs[0].value, &(int64_t){3}, 1);
        chosen = emit(rw, "Where", mask, values[i], chosen);
    }
    return chosen;
}

void replace_pyramid(osg_rewriter *rw, const pyramid *p, osg_value *pooled)
{
    osg_value *has_level = p->wheres[0]->inputs[0].value;

    for (size_t i = 1; i < p->count; i++)
        has_level = emit(rw, "Or", has_level, p->wheres[i]->inputs[0].value);
    osg_replace(rw, p->wheres[0],
                emit(rw, "Where", has_level, pooled, p->wheres[p->count - 1]->inputs[2].value));
}
