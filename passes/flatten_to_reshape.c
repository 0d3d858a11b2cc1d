/* Flatten(x) -> Reshape(x, shape).
 *
 * In Reshape's shape, 0 copies the input's dim on that axis, and -1 can be deduced only if the
 * other dim is not 0. From opset 14, allowzero makes a 0 mean itself.
 *
 * This pass uses the public API alone, as a plugin does. */
#include <onnxsurgeon/onnxsurgeon.h>

enum { ROWS, COLUMNS };

typedef struct flattening {
    osg_value *x;
    int64_t axis;                 /* negative only if the rank is unknown */
    const osg_dim_expr *sides[2]; /* the output's dims; NULL if the rank is unknown */
} flattening;

/* Whether a 0 in the shape gives that side. */
static bool is_copied(const flattening *f, int side)
{
    return osg_dim_equal(osg_dim_of(f->x, side), f->sides[side]) == OSG_YES;
}

/* Ask only where a yes decides the shape, since this reports what it assumes. */
static bool is_positive(osg_rewriter *rw, const osg_dim_expr *side)
{
    if (!osg_dim_positive_given_batch(side))
        return false;
    if (osg_dim_low(side) < 1)
        osg_assume(rw, "the batch is at least 1");
    return true;
}

static bool set_shape(int64_t *shape, int64_t rows, int64_t columns)
{
    shape[ROWS] = rows;
    shape[COLUMNS] = columns;
    return true;
}

static bool find_constant_shape(osg_rewriter *rw, int64_t *shape, const flattening *f)
{
    int64_t n;

    if (f->axis == 0)
        return set_shape(shape, 1, -1);
    if (f->axis == 1 && is_positive(rw, f->sides[ROWS]))
        return set_shape(shape, 0, -1);
    if (osg_dim_as_int(&n, f->sides[COLUMNS]) && n > 0)
        return set_shape(shape, -1, n);
    if (osg_dim_as_int(&n, f->sides[ROWS]) && n > 0)
        return set_shape(shape, n, -1);
    if (is_copied(f, ROWS) && is_copied(f, COLUMNS))
        return set_shape(shape, 0, 0);
    if (is_copied(f, ROWS) && is_positive(rw, f->sides[ROWS]))
        return set_shape(shape, 0, -1);
    return is_copied(f, COLUMNS) && is_positive(rw, f->sides[COLUMNS]) && set_shape(shape, -1, 0);
}

/* The product of the dims on one side of the axis. This needs no rank. */
static osg_value *emit_side(osg_rewriter *rw, const flattening *f, osg_value *dims, int side)
{
    int rank = osg_inferred_rank(f->x);
    int64_t start = side == ROWS ? 0 : f->axis;
    int64_t end = side == ROWS ? f->axis : rank < 0 ? OSG_DIM_MAX : rank;
    osg_value *part = osg_emit_slice(rw, dims, &start, &end, &(int64_t){0}, 1);

    return end - start == 1 || start == -1 ? part : OSG_EMIT(rw, "ReduceProd", part);
}

/* With allowzero both sides are computed. Without it one positive side is, and the other is -1. */
static osg_status compute_shape(osg_rewriter *rw, osg_node *node, const flattening *f)
{
    bool allows_zero = osg_model_opset(osg_rewriter_model(rw), "") >= 14;
    bool computed[2];

    computed[ROWS] = allows_zero || is_positive(rw, f->sides[ROWS]);
    computed[COLUMNS] = allows_zero || (!computed[ROWS] && is_positive(rw, f->sides[COLUMNS]));
    if (!computed[ROWS] && !computed[COLUMNS])
        return osg_decline(rw, "both dims of its output can be 0, which Reshape cannot express "
                               "before opset 14. Run set-opset or set-input-shapes first");

    osg_value *dims = OSG_EMIT(rw, "Shape", f->x), *sides[2];
    for (int side = ROWS; side <= COLUMNS; side++)
        sides[side] =
            computed[side] ? emit_side(rw, f, dims, side) : osg_emit_i64s(rw, &(int64_t){-1}, 1);
    osg_value *y = OSG_EMIT(rw, "Reshape", f->x, osg_emit_concat(rw, sides, 2, 0));
    if (allows_zero)
        osg_put_int(rw, osg_node_of(y), "allowzero", 1);
    osg_replace(rw, node, y);
    return osg_changed(rw, "replaced a Flatten by a Reshape with a computed shape");
}

static osg_status flatten_to_reshape(osg_rewriter *rw, osg_node *node)
{
    flattening f = {osg_node_input(node, 0), osg_node_int(node, "axis")};
    osg_value *y = osg_node_output(node, 0);
    int rank = osg_inferred_rank(f.x);
    int64_t shape[2];

    if (rank >= 0) {
        if (osg_inferred_rank(y) != 2)
            return OSG_OK; /* it has no output */
        f.axis += f.axis < 0 ? rank : 0;
        f.sides[ROWS] = osg_dim_of(y, ROWS);
        f.sides[COLUMNS] = osg_dim_of(y, COLUMNS);
    }
    if (!find_constant_shape(rw, shape, &f))
        return compute_shape(rw, node, &f);
    osg_replace(rw, node, osg_emit_reshape(rw, f.x, shape, 2));
    return osg_changed(rw, "replaced a Flatten by a Reshape with a constant shape");
}

const osg_pass pass_flatten_to_reshape = {
    .version = OSG_PASS_VERSION,
    .name = "flatten-to-reshape",
    .summary = "Replace each Flatten by a Reshape, since old parsers get Flatten wrong.",
    .effect = OSG_EXACT,
    .roots = "Flatten",
    .rewrite = flatten_to_reshape,
};
