/* The rules and kernels in rule.h, which many rows name or get from their traits. */
#include "ops/rule.h"

#include <string.h>

void infer_like_first(op_call *c)
{
    set_shape(c, 0, ranked(c, 0));
}

void infer_broadcast(op_call *c)
{
    dim dims[OSG_MAX_RANK] = {0};
    int rank = 0;

    for (size_t i = 0; i < c->in_count; i++)
        if (c->in[i])
            rank = MAX(rank, ranked(c, i)->rank);
    for (size_t i = 0; i < c->in_count; i++)
        if (c->in[i])
            broadcast_into(c, dims, rank, c->in[i]->dims, c->in[i]->rank);
    memcpy(set_rank(c, 0, rank), dims, rank * sizeof *dims);
}

void eval_same_bytes(op_call *c)
{
    fact *y = &c->out[0];

    if (y->count != c->in[0]->count)
        give_up(c);
    memcpy(y->data, c->in[0]->data, y->count * element_size(y->type));
}

static bool is_data(const op_call *c, size_t index)
{
    return c->in[index] && input_def(c->node, index)->role == DATA;
}

static const fact *as_symbolic(op_call *c, const fact *f)
{
    fact *symbolic = SCRATCH(c, fact, 1);

    *symbolic = *f;
    symbolic->type = SYMBOLIC;
    symbolic->data = (void *)elements(c, f);
    return symbolic;
}

void carry_by_moving(op_call *c)
{
    const fact **in = SCRATCH(c, const fact *, c->in_count);
    op_call moving = *c;

    for (size_t i = 0; i < c->in_count; i++) {
        in[i] = is_data(c, i) ? as_symbolic(c, c->in[i]) : c->in[i];
        if (in[i] && !in[i]->data && input_def(c->node, i)->role < SHAPE_ONLY)
            return;
    }
    moving.in = in;
    moving.out = SCRATCH(c, fact, c->out_count);
    for (size_t i = 0; i < c->out_count; i++) {
        moving.out[i] = c->out[i];
        moving.out[i].type = SYMBOLIC;
        moving.out[i].data = set_elements(c, i);
    }
    c->node->op->eval(&moving);
    for (size_t i = 0; i < c->out_count; i++) {
        dim *elems = moving.out[i].data;
        for (int64_t k = 0; k < c->out[i].count; k++)
            elems[k] = elems[k] ? elems[k] : constant(c, 0);
        c->out[i].elems = elems;
    }
}

void range_of_data(op_call *c)
{
    interval range = {0, 0};
    bool first = true;

    for (size_t i = 0; i < c->in_count; i++) {
        if (!is_data(c, i) || c->in[i]->count == 0)
            continue;
        range = first ? c->in[i]->range : interval_join(range, c->in[i]->range);
        first = false;
    }
    for (size_t i = 0; i < c->out_count; i++)
        c->out[i].range = range;
}

interval unless_overflowing(interval bounds)
{
    return interval_is_finite(bounds) ? bounds : INTERVAL_ALL;
}
