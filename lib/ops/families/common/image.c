#include "ops/families/common/image.h"

#include <math.h>

dim dim_at(const fact *f, int axis)
{
    return f && axis < f->rank ? f->dims[axis] : NULL;
}

const fact *if_ranked(op_call *c, size_t index, int rank)
{
    const fact *f = input(c, index);
    return f && f->rank >= 0 ? of_rank(c, index, rank, rank) : f;
}

static const fact *data_input(const op_call *c, size_t index)
{
    return input_def(c->node, index)->role == DATA ? c->in[index] : NULL;
}

void need_elements(op_call *c)
{
    if (c->out[0].count <= 0)
        give_up(c);
    for (size_t i = 0; i < c->in_count; i++)
        if (data_input(c, i) && c->in[i]->count == 0)
            give_up(c);
}

void need_finite(op_call *c)
{
    need_elements(c);
    for (size_t i = 0; i < c->in_count; i++) {
        const fact *f = data_input(c, i);
        if (!f)
            continue;
        spend(c, (double)f->count);
        for (int64_t k = 0; k < f->count; k++)
            if (!isfinite(real_at(f, k)))
                give_up(c);
    }
}

static int64_t element_before(op_call *c, double position)
{
    if (!(fabs(position) < OSG_DIM_MAX))
        give_up(c);
    return (int64_t)floor(position);
}

stencil linear_stencil(op_call *c, double position)
{
    int64_t before = element_before(c, position);
    double part = position - (double)before;

    return (stencil){2, {before, before + 1}, {1 - part, part}};
}

double cubic_weight(double distance, double coefficient)
{
    double d = fabs(distance);

    if (d <= 1)
        return (d - 1) * ((coefficient + 2) * d * d - d - 1);
    return d < 2 ? coefficient * (d - 1) * (d - 2) * (d - 2) : 0;
}

stencil cubic_stencil(op_call *c, double position)
{
    stencil s = {.count = 4};

    for (int i = 0; i < s.count; i++) {
        s.at[i] = element_before(c, position) - 1 + i;
        s.weight[i] = cubic_weight(position - (double)s.at[i], -0.75);
    }
    return s;
}

static double interpolate_from(const fact *x, int axis, int64_t outer, const stencil *s)
{
    double sum = 0;

    if (axis == x->rank)
        return real_at(x, outer);
    for (int i = 0; i < s->count; i++)
        if (s->at[i] >= 0 && s->at[i] < x->shape[axis])
            sum += s->weight[i] *
                   interpolate_from(x, axis + 1, outer * x->shape[axis] + s->at[i], s + 1);
    return sum;
}

double interpolate(const fact *x, int64_t plane, const stencil *stencils)
{
    return interpolate_from(x, 2, plane, stencils);
}
