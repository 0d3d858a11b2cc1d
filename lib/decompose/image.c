/* AffineGrid and CenterCropPad, for sizes that are fixed. */
#include "decompose/table.h"
#include "ops/element.h"

static void precheck_grid(precheck *pre)
{
    const fact *y = output_fact(pre->node, 0);
    double points = 1;

    for (int i = 1; i < MAX(y->rank, 2); i++) {
        if (fixed_dim(y, i) < 1)
            rule_out(pre, "the size of its image is not fixed; set-input-shapes may help");
        if (fixed_dim(y, i) == 1 && attr_int(pre->node, "align_corners"))
            rule_out(pre, "runtimes differ on aligning the corners of a dim of 1");
        points *= (double)fixed_dim(y, i);
    }
    need_room(pre, points, MOST_TABLE_ELEMENTS);
}

/* Each point (x, y, ..., 1) of the regular grid, times the transposed theta. */
static osg_value *affine_grid(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    const fact *y = output_fact(d->node, 0);
    int axes = y->rank - 2;
    int64_t shape[OSG_MAX_RANK] = {0}, count = 1;

    for (int i = 1; i < y->rank; i++) {
        shape[i] = fixed_dim(y, i);
        count *= i <= axes ? shape[i] : 1;
    }
    fact points = new_table(rw, d->type, 2, (int64_t[]){count, axes + 1});
    for (int64_t i = 0; points.data && i < count; i++) {
        int64_t rest = i;
        for (int k = 0; k < axes; rest /= shape[axes - k++]) {
            double size = (double)shape[axes - k], at = (double)(rest % shape[axes - k]);
            set_real(&points, i * (axes + 1) + k,
                     attr_int(d->node, "align_corners") ? 2 * at / (size - 1) - 1
                                                        : (2 * at + 1) / size - 1);
        }
        set_real(&points, i * (axes + 1) + axes, 1);
    }
    osg_value *theta = move_axis(rw, d->x, 3, 2, 1);
    return osg_emit_reshape(rw, emit(rw, "MatMul", emit_fact(rw, &points), theta), shape, y->rank);
}

static bool keeps_dim(const osg_node *node, int axis)
{
    return osg_dim_equal(input_fact(node, 0)->dims[axis], output_fact(node, 0)->dims[axis]) == YES;
}

static void precheck_centre(precheck *pre)
{
    const fact *y = output_fact(pre->node, 0);

    if (pre->opset < 11)
        rule_out(pre, "it needs opset 11 or later");
    for (int i = 0; need_rank(pre, y) && i < pre->x->rank; i++)
        if (!keeps_dim(pre->node, i) && need_dim(pre, pre->x, i) && fixed_dim(y, i) < 0)
            rule_out(pre, "its shape is computed");
}

static osg_value *centre(decomposer *d)
{
    int64_t pads[2 * OSG_MAX_RANK] = {0};
    osg_value *y = d->x;
    bool grows = false;

    for (int i = 0; i < d->rank; i++) {
        int64_t from = fixed_dim(fact_of(d->x), i), to = fixed_dim(output_fact(d->node, 0), i);
        if (from > to) {
            y = slice_along(d->rw, y, i, (from - to) / 2, (from - to) / 2 + to);
        } else if (from < to) {
            pads[i] = (to - from) / 2;
            pads[d->rank + i] = to - from - pads[i];
            grows = true;
        }
    }
    return grows ? emit(d->rw, "Pad", y, osg_emit_i64s(d->rw, pads, 2 * (size_t)d->rank)) : y;
}

const decomposition image_decompositions[] = {
    {"AffineGrid", "MatMul", affine_grid, precheck_grid},
    {"CenterCropPad", "Pad", centre, precheck_centre, .exact = true},
    {0},
};
