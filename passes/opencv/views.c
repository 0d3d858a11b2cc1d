/* Emitting other views of a tensor. */
#include "forms.h"

osg_value *view_as(osg_rewriter *rw, osg_value *x, const dim *dims, int rank)
{
    const fact *f = fact_of(x);
    int64_t shape[OSG_MAX_RANK];
    bool same = f->rank == rank;

    for (int i = 0; i < rank; i++) {
        same = same && f->dims[i] == dims[i];
        if (!osg_dim_as_int(&shape[i], dims[i]))
            shape[i] = -1;
    }
    return same ? x : osg_emit_reshape(rw, x, shape, rank);
}

osg_value *view_at_rank(osg_rewriter *rw, osg_value *x, int rank)
{
    const fact *f = fact_of(x);
    dim dims[OSG_MAX_RANK] = {0};
    int offset = rank - f->rank;

    if (f->rank < 0 || offset <= 0)
        return x;
    for (int i = 0; i < rank; i++)
        dims[i] = i < offset ? dim_const(rw->pool, 1) : f->dims[i - offset];
    return view_as(rw, x, dims, rank);
}

static bool grows(const fact *x, const dim *dims, int rank, int axis)
{
    int own = axis - (rank - x->rank);
    return own < 0 ? !dim_is(dims[axis], 1) : x->dims[own] != dims[axis];
}

bool can_expand(const fact *x, const dim *dims, int rank)
{
    for (int i = 0; i < rank; i++) {
        int own = i - (rank - x->rank);
        int64_t n;
        if (grows(x, dims, rank, i) &&
            (!osg_dim_as_int(&n, dims[i]) || (own >= 0 && !dim_is(x->dims[own], 1))))
            return false;
    }
    return true;
}

osg_value *view_expanded(osg_rewriter *rw, osg_value *x, const dim *dims, int rank)
{
    const fact *f = fact_of(x);
    int64_t shape[OSG_MAX_RANK];
    bool any = false;

    for (int i = 0; i < rank; i++) {
        shape[i] = 1;
        if (f->rank >= 0 && grows(f, dims, rank, i))
            any |= osg_dim_as_int(&shape[i], dims[i]);
    }
    x = view_at_rank(rw, x, rank);
    return any ? emit(rw, "Expand", x, osg_emit_i64s(rw, shape, rank)) : x;
}

osg_value *view_slice(osg_rewriter *rw, osg_value *x, int axis, int64_t start, int64_t end)
{
    return osg_emit_slice(rw, x, &start, &end, &(int64_t){axis}, 1);
}

osg_value *emit_again(osg_rewriter *rw, const osg_node *node, osg_value *const *inputs,
                      size_t count)
{
    osg_value *y = osg_emit(rw, node->op_type, inputs, count);

    osg_put_attrs_of(rw, osg_node_of(y), node);
    return y;
}

osg_status replace_by_view(osg_rewriter *rw, osg_node *node, osg_value *y)
{
    const fact *f = output_fact(node, 0);

    return osg_replace(rw, node, view_as(rw, y, f->dims, f->rank));
}

osg_status decline_open_dims(osg_rewriter *rw)
{
    return osg_decline(rw, "its dims depend on the input; fix them with set-input-shapes");
}
