#include "ramps.h"

#include "ops/element.h"

enum { DEEPEST = 6, LARGEST_CONSTANT = 1 << 16 };

/* An element of a ramp is the sum of its coordinates, each times the step of its axis. The step
 * along a dim of 1 means nothing. */
typedef struct ramp {
    dim steps[OSG_MAX_RANK];
} ramp;

static bool read_ramp(ramp *r, osg_rewriter *rw, const osg_value *value, int depth);

static void set_counting(ramp *r, osg_rewriter *rw, const fact *f)
{
    for (int i = 0; i < f->rank; i++)
        r->steps[i] = dim_product(rw->pool, f->dims + i + 1, f->rank - i - 1);
}

/* The element of a tensor that has only one, or NULL. */
static dim only_element(osg_rewriter *rw, const fact *f)
{
    return f->count == 1 ? fact_element(rw->pool, f, 0) : NULL;
}

static bool from_constant(ramp *r, osg_rewriter *rw, const fact *f)
{
    for (int64_t i = 0; f && i < f->count; i++)
        if (int_at(f, i) != i)
            return false;
    if (f)
        set_counting(r, rw, f);
    return f != NULL;
}

static bool from_range(ramp *r, osg_rewriter *rw, const osg_node *node)
{
    dim start = only_element(rw, input_fact(node, 0));

    r->steps[0] = only_element(rw, input_fact(node, 2));
    return start && dim_is(start, 0) && r->steps[0];
}

/* A reshape that only adds or drops dims of 1. */
static bool from_reshape(ramp *r, osg_rewriter *rw, const osg_node *node, int depth)
{
    const fact *x = input_fact(node, 0), *y = output_fact(node, 0);
    ramp before = {0};
    int from = 0;

    if (!read_ramp(&before, rw, node->inputs[0].value, depth))
        return false;
    for (int i = 0; i < y->rank; i++) {
        if (dim_is(y->dims[i], 1))
            continue;
        while (from < x->rank && dim_is(x->dims[from], 1))
            from++;
        if (from == x->rank || !same_dim(x->dims[from], y->dims[i]))
            return false;
        r->steps[i] = before.steps[from++];
    }
    return true;
}

/* Adds the node's operand times `factor`, as it is broadcast to the node's result. */
static bool add_operand(ramp *r, osg_rewriter *rw, const osg_node *node, size_t index, dim factor,
                        int depth)
{
    const fact *x = input_fact(node, index), *y = output_fact(node, 0);
    ramp operand = {0};

    if (x->rank > y->rank || !read_ramp(&operand, rw, node->inputs[index].value, depth))
        return false;
    for (int i = 0, axis = y->rank - x->rank; i < x->rank; i++, axis++) {
        if (dim_is(x->dims[i], 1))
            continue;
        if (!same_dim(x->dims[i], y->dims[axis]))
            return false;
        r->steps[axis] = osg_dim_add(r->steps[axis], osg_dim_mul(operand.steps[i], factor));
    }
    return true;
}

static bool from_product(ramp *r, osg_rewriter *rw, const osg_node *node, int depth)
{
    for (size_t side = 0; side < 2; side++) {
        dim factor = only_element(rw, input_fact(node, 1 - side));
        if (factor)
            return add_operand(r, rw, node, side, factor, depth);
    }
    return false;
}

static bool read_ramp(ramp *r, osg_rewriter *rw, const osg_value *value, int depth)
{
    const osg_node *node = usable_producer(rw, value);
    const fact *f = fact_of(value);
    dim one = dim_const(rw->pool, 1);

    if (f->rank < 0 || !type_is_symbolic(f->type) || depth++ > DEEPEST)
        return false;
    for (int i = 0; i < f->rank; i++)
        r->steps[i] = dim_const(rw->pool, 0);
    if (is_constant(value))
        return f->count <= LARGEST_CONSTANT && from_constant(r, rw, read_constant(rw, value));
    if (node_is(node, "Range"))
        return from_range(r, rw, node);
    if (node_is(node, "Mul"))
        return from_product(r, rw, node, depth);
    if (node_is(node, "Add"))
        return add_operand(r, rw, node, 0, one, depth) && add_operand(r, rw, node, 1, one, depth);
    return keeps_order(node) && from_reshape(r, rw, node, depth);
}

bool counts_up_to(osg_rewriter *rw, const osg_value *value, dim count)
{
    const fact *f = fact_of(value);
    ramp found = {0}, wanted = {0};

    if (f->rank < 0 || !same_dim(dim_product(rw->pool, f->dims, f->rank), count) ||
        !read_ramp(&found, rw, value, 0))
        return false;
    set_counting(&wanted, rw, f);
    for (int i = 0; i < f->rank; i++)
        if (!dim_is(f->dims[i], 1) && !same_dim(found.steps[i], wanted.steps[i]))
            return false;
    return true;
}
