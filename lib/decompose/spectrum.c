/* DFT and STFT of a fixed length, as products with the Fourier matrix. A signal's last axis holds a
 * real number, or the two parts of a complex one. */
#include "decompose/table.h"
#include "ops/element.h"

#include <math.h>

/* From `count` samples of `parts` numbers each to `bins` of `bin_parts`, with a period of `length`.
 */
typedef struct transform {
    int64_t length, count, parts, bins, bin_parts;
    bool inverse;
} transform;

/* What a part of a sample adds to a part of a bin. */
static double coefficient(const transform *t, int64_t row, int64_t column)
{
    const double turn = 6.283185307179586;
    int64_t sample = row / t->parts, part = row % t->parts;
    int64_t bin = column / t->bin_parts, bin_part = column % t->bin_parts;
    double angle =
        (t->inverse ? turn : -turn) * (double)(sample * bin % t->length) / (double)t->length;
    double weight = sample >= t->length ? 0 : t->inverse ? 1 / (double)t->length : 1;

    /* A real result is made from half a spectrum, whose inner samples stand for two each. */
    if (t->bin_parts == 1)
        weight *= 2 * sample > t->length ? 0 : sample && 2 * sample != t->length ? 2 : 1;
    return weight * (part == bin_part ? cos(angle) : bin_part ? sin(angle) : -sin(angle));
}

static void need_transform(precheck *pre, const transform *t)
{
    if (t->length < 1 || t->count < 1 || t->parts < 1 || t->bins < 1 || t->bin_parts < 1)
        rule_out(pre, "its axis and its length are not fixed; set-input-shapes may help");
    need_room(pre, 4 * (double)t->count * (double)t->bins, MOST_TABLE_ELEMENTS);
}

/* [..., count, parts] becomes [..., bins, bin_parts]. */
static osg_value *transformed(const decomposer *d, osg_value *x, int rank, const transform *t)
{
    osg_rewriter *rw = d->rw;
    int64_t shape[OSG_MAX_RANK] = {0}, columns = t->bins * t->bin_parts;
    fact matrix = new_table(rw, d->type, 2, (int64_t[]){t->count * t->parts, columns});

    for (int64_t i = 0; matrix.data && i < matrix.count; i++)
        set_real(&matrix, i, coefficient(t, i / columns, i % columns));
    shape[rank - 2] = t->count * t->parts;
    x = osg_emit_reshape(rw, x, shape, rank - 1);
    shape[rank - 2] = t->bins;
    shape[rank - 1] = t->bin_parts;
    return osg_emit_reshape(rw, emit(rw, "MatMul", x, emit_fact(rw, &matrix)), shape, rank);
}

/* The number that an optional input holds, or -1 if it is computed. */
static int64_t number_or(const osg_node *node, const char *name, int64_t fallback)
{
    const osg_value *given = osg_node_named_input(node, name);
    const fact *f = fact_of(given);

    return !given ? fallback : f->data && f->count == 1 ? int_at(f, 0) : -1;
}

/* A computed axis gives the last one, which no transform may have. */
static int axis_of(const osg_node *node)
{
    int64_t axis = node->opset < 20 ? attr_int(node, "axis") : number_or(node, "axis", -2);
    return (int)from_front(axis, input_fact(node, 0)->rank);
}

static transform dft_of(const osg_node *node)
{
    const fact *x = input_fact(node, 0), *y = output_fact(node, 0);
    int axis = axis_of(node) < x->rank - 1 ? axis_of(node) : -1;
    transform t = {0,
                   fixed_dim(x, axis),
                   fixed_dim(x, x->rank - 1),
                   fixed_dim(y, axis),
                   fixed_dim(y, y->rank - 1),
                   attr_int(node, "inverse") != 0};

    t.length = number_or(node, "dft_length", t.bin_parts == 1 ? t.bins : t.count);
    return t;
}

static void precheck_dft(precheck *pre)
{
    transform t = dft_of(pre->node);

    need_transform(pre, &t);
    if (t.inverse && attr_int(pre->node, "onesided") && t.bin_parts != 1)
        rule_out(pre, "runtimes differ on an inverse that is onesided");
}

static osg_value *dft(decomposer *d)
{
    transform t = dft_of(d->node);
    osg_value *x = move_axis(d->rw, d->x, d->rank, axis_of(d->node), d->rank - 2);

    return move_axis(d->rw, transformed(d, x, d->rank, &t), d->rank, d->rank - 2, axis_of(d->node));
}

static transform stft_of(const osg_node *node)
{
    int64_t length = number_or(node, "frame_length", fixed_dim(input_fact(node, 2), 0));
    const fact *x = input_fact(node, 0);

    return (transform){length, length, x->rank == 3 ? fixed_dim(x, 2) : -1,
                       attr_int(node, "onesided") ? length / 2 + 1 : length, 2};
}

static void precheck_stft(precheck *pre)
{
    transform t = stft_of(pre->node);

    need_transform(pre, &t);
    need_operators(pre, "Range", OSG_INT64);
    if (number_or(pre->node, "frame_step", -1) < 1)
        rule_out(pre, "its frame_step is computed");
}

/* The signal's length may vary: the frames are gathered from it. */
static osg_value *stft(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    transform t = stft_of(d->node);
    osg_value *window = osg_node_input(d->node, 2), *zero = osg_emit_int(rw, OSG_INT64, 0);
    osg_value *step = osg_emit_int(rw, OSG_INT64, number_or(d->node, "frame_step", -1));
    osg_value *size = emit_dim_at(rw, d->x, 1);
    osg_value *end = emit(rw, "Sub", size, osg_emit_int(rw, OSG_INT64, t.length - 1));
    osg_value *starts = add_axes(rw, emit(rw, "Range", zero, end, step), 1, 1);
    osg_value *frames =
        emit_gather(rw, d->x, emit(rw, "Add", starts, emit_count(rw, t.length, NULL)), 1);

    frames = window ? emit(rw, "Mul", frames, add_axes(rw, window, 1, 1)) : frames;
    return transformed(d, frames, 4, &t);
}

const decomposition spectrum_decompositions[] = {
    {"DFT", "MatMul", dft, precheck_dft},
    {"STFT", "MatMul", stft, precheck_stft},
    {0},
};
