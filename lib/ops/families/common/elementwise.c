#include "ops/families/common/elementwise.h"

#include <math.h>
#include <string.h>

static void combine(op_call *c, fact *y, const fact *a, const fact *b)
{
    const binary_op *op = c->node->op->detail;
    bool reals = dtype_is_float(a->type);
    bool floats = y->type == OSG_FLOAT && a->type == OSG_FLOAT && b->type == OSG_FLOAT;
    walk w = walk_broadcast(c, y, a, b, NULL);
    int64_t steps[WALK_TRACKS], length = walk_by_rows(&w, steps);

    for (; !w.done; walk_next(&w)) {
        int64_t at = w.position * length, end = at + length, i = w.at[0], j = w.at[1];
        if (floats) /* the fast path for weights */
            for (; at < end; at++, i += steps[0], j += steps[1])
                ((float *)y->data)[at] =
                    (float)op->real(((const float *)a->data)[i], ((const float *)b->data)[j]);
        else if (reals)
            for (; at < end; at++, i += steps[0], j += steps[1])
                set_real(y, at, op->real(real_at(a, i), real_at(b, j)));
        else
            for (; at < end; at++, i += steps[0], j += steps[1])
                set_int(y, at, op->whole(c, int_at(a, i), int_at(b, j)));
    }
}

const fact *combine_inputs(op_call *c)
{
    const fact *y = &c->out[0], *so_far = c->in[0];
    fact *total = new_tensor(c, dtype_is_float(y->type) ? OSG_DOUBLE : y->type, y->rank, y->shape);

    spend(c, (double)y->count * (double)c->in_count);
    for (size_t i = 1; i < c->in_count; i++) {
        combine(c, total, so_far, c->in[i]);
        so_far = total;
    }
    return so_far;
}

void eval_binary(op_call *c)
{
    fact *y = fixed_output(c, 0);

    if (c->in_count == 2) {
        combine(c, y, c->in[0], c->in[1]);
        return;
    }
    const fact *total = combine_inputs(c);
    if (total->type == y->type)
        copy_run(y, 0, total, 0, y->count);
    else
        for (int64_t i = 0; i < y->count; i++)
            set_real(y, i, real_at(total, i));
}

term combine_terms(op_call *c, const term *in)
{
    const binary_op *op = c->node->op->detail;
    term total = in[0];

    if (!op->terms)
        give_up(c);
    for (size_t i = 1; i < c->in_count; i++)
        total = op->terms(c, total, in[i]);
    return total;
}

bool is_below(const op_call *c, int64_t a, int64_t b)
{
    return c->in[0]->type == OSG_UINT64 ? (uint64_t)a < (uint64_t)b : a < b;
}

int64_t order_key(op_call *c, const fact *f, int64_t index)
{
    if (!dtype_is_float(f->type))
        return int_at(f, index) ^ (f->type == OSG_UINT64 ? INT64_MIN : 0);

    double x = real_at(f, index), size = fabs(x);
    int64_t bits;
    if (isnan(x))
        give_up(c);
    memcpy(&bits, &size, sizeof bits);
    return x < 0 ? -bits : bits;
}

double exact_real_at(op_call *c, const fact *f, int64_t index)
{
    double x = real_at(f, index);

    if (!dtype_is_float(f->type) && fabs(x) >= EXACT_LIMIT)
        give_up(c);
    return x;
}

void set_fitting(op_call *c, fact *f, int64_t index, double x)
{
    if (dtype_is_integer(f->type)) {
        bool is_signed = dtype_is_signed(f->type);
        double end = ldexp(1, dtype_bits(f->type) - is_signed);
        if (!(trunc(x) >= (is_signed ? -end : 0) && x < end))
            give_up(c);
    }
    set_real(f, index, x);
}

bool same_string(osg_string a, osg_string b)
{
    return a.size == b.size && (!a.size || !memcmp(a.bytes, b.bytes, a.size));
}

interval bounds_of_dim(dim size)
{
    interval any = {0, OSG_DIM_MAX};
    return size ? interval_meet(dim_bounds(size), any) : any;
}
