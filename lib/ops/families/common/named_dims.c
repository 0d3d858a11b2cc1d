#include "ops/families/common/named_dims.h"

#include <inttypes.h>
#include <string.h>

void match_input(op_call *c, size_t index, int rank, dim *const *dims)
{
    if (input_rank(c, index) < 0)
        return;
    const fact *f = of_rank(c, index, rank, rank);
    for (int i = 0; i < rank; i++) {
        if (!dims[i])
            continue;
        if (*dims[i] && osg_dim_equal(*dims[i], f->dims[i]) == NO)
            reject(c, "needs the dim %s on axis %d of its input %s, which has the shape %s",
                   osg_dim_text(*dims[i]), i, input_def(c->node, index)->name, shape_text(c, f));
        *dims[i] = unify(c, *dims[i], f->dims[i], "dims");
    }
}

void set_dims(op_call *c, size_t output, int rank, const dim *dims)
{
    memcpy(set_rank(c, output, rank), dims, rank * sizeof *dims);
}

int input_rank(const op_call *c, size_t index)
{
    const fact *f = input(c, index);
    return f ? f->rank : -1;
}

dim input_dim(const op_call *c, size_t index, int axis)
{
    int rank = input_rank(c, index);
    return axis >= -rank && axis < rank ? c->in[index]->dims[axis < 0 ? axis + rank : axis] : NULL;
}

dim attr_dim(op_call *c, const char *name)
{
    int64_t n = attr_int(c->node, name);

    if (!osg_node_attr(c->node, name))
        return NULL;
    if (n < 1)
        reject(c, "has %s %" PRId64 ", which must be positive", name, n);
    return constant(c, n);
}

dim known_quotient(op_call *c, dim whole, dim parts)
{
    if (!whole || !parts || dim_bounds(parts).low < 1)
        return NULL;
    if (dim_bounds(dim_mod(whole, parts)).low > 0)
        reject(c, "cannot divide the dim %s evenly by %s", osg_dim_text(whole),
               osg_dim_text(parts));
    return osg_dim_floor_div(whole, parts);
}
