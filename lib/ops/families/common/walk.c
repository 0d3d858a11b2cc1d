#include "ops/families/common/walk.h"

#include <string.h>

walk walk_over(op_call *c, int rank, const int64_t *shape)
{
    walk w = {.index = SCRATCH(c, int64_t, rank), .rank = rank, .shape = shape};

    for (int i = 0; i < rank; i++)
        w.done |= shape[i] == 0;
    return w;
}

void walk_track(walk *w, int64_t start, const int64_t *strides)
{
    w->at[w->tracks] = start;
    w->strides[w->tracks++] = strides;
}

walk walk_broadcast(op_call *c, const fact *out, const fact *a, const fact *b, const fact *d)
{
    const fact *tracked[] = {a, b, d};
    walk w = walk_over(c, out->rank, out->shape);

    for (size_t i = 0; i < COUNT(tracked); i++)
        if (tracked[i])
            walk_track(&w, 0, broadcast_strides(c, tracked[i], out->rank));
    return w;
}

void walk_next(walk *w)
{
    w->position++;
    for (int axis = w->rank - 1; axis >= 0; axis--) {
        bool wraps = ++w->index[axis] == w->shape[axis];
        for (int k = 0; k < w->tracks; k++)
            w->at[k] += w->strides[k][axis] * (wraps ? 1 - w->shape[axis] : 1);
        if (!wraps)
            return;
        w->index[axis] = 0;
    }
    w->done = true;
}

int64_t walk_by_rows(walk *w, int64_t steps[WALK_TRACKS])
{
    int64_t length = 1;

    memset(steps, 0, WALK_TRACKS * sizeof *steps);
    for (; w->rank > 0 && !w->done; length *= w->shape[--w->rank]) {
        for (int k = 0; k < w->tracks; k++) {
            int64_t stride = w->strides[k][w->rank - 1];
            if (length == 1)
                steps[k] = stride;
            else if (stride != steps[k] * length)
                return length;
        }
    }
    return length;
}

int64_t *strides_of(op_call *c, const fact *f)
{
    int64_t *strides = SCRATCH(c, int64_t, f->rank), stride = 1;

    for (int i = f->rank - 1; i >= 0; i--) {
        strides[i] = stride;
        stride *= f->shape[i];
    }
    return strides;
}

int64_t *broadcast_strides(op_call *c, const fact *f, int rank)
{
    int64_t *strides = SCRATCH(c, int64_t, rank), stride = 1;

    for (int i = 1; i <= MIN(f->rank, rank); i++) {
        int64_t size = f->shape[f->rank - i];
        strides[rank - i] = size == 1 ? 0 : stride;
        stride *= size;
    }
    return strides;
}

void copy_run(fact *to, int64_t to_offset, const fact *from, int64_t from_offset, int64_t count)
{
    size_t size = element_size(from->type);

    if (count > 0)
        memcpy((char *)to->data + to_offset * size, (const char *)from->data + from_offset * size,
               count * size);
}

static void copy_row(char *to, const char *from, int64_t count, int64_t stride, int64_t size)
{
    if (stride == 1) {
        memcpy(to, from, count * size);
    } else if (size == sizeof(float)) {
        /* With a constant size the compiler inlines memcpy, which matters for large weights. */
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * size, from + i * stride * size, sizeof(float));
    } else {
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * size, from + i * stride * size, size);
    }
}

void copy_strided(op_call *c, fact *to, const fact *from, int64_t start, int rank,
                  const int64_t *shape, const int64_t *strides)
{
    int64_t size = (int64_t)element_size(from->type), row = rank ? shape[rank - 1] : 1;
    walk w = walk_over(c, MAX(rank - 1, 0), shape);

    walk_track(&w, start, strides);
    for (; row && !w.done; walk_next(&w))
        copy_row((char *)to->data + w.position * row * size,
                 (const char *)from->data + w.at[0] * size, row, rank ? strides[rank - 1] : 1,
                 size);
}
