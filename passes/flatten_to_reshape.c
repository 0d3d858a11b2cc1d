/* Flatten(x) -> Reshape(x, target).
 *
 * In a target, 0 copies the input's dim at that place, and -1 can be worked out only if the
 * other dim is not 0. From opset 14, allowzero makes a 0 mean itself. */
#include "rewrite/emit.h"
#include "rewrite/match.h"

enum { ROWS, COLUMNS };

typedef struct flattening {
    osg_value *x;
    int64_t axis; /* negative only if the rank is unknown */
    dim sides[2]; /* NULL if unknown */
} flattening;

/* Whether a 0 in the target gives that side. */
static bool is_copied(const flattening *f, int side)
{
    const fact *x = fact_of(f->x);
    return side < x->rank && dim_equal(x->dims[side], f->sides[side]) == YES;
}

/* Ask only where a yes decides the target, since it reports what it assumes. */
static bool is_filled(osg_rewriter *rw, dim side)
{
    if (!side || !dim_positive_given_batch(side))
        return false;
    if (dim_bounds(side).low < 1)
        osg_assume(rw, "the batch is at least 1");
    return true;
}

static bool is_positive_number(int64_t *n, dim side)
{
    return side && dim_as_int(n, side) && *n > 0;
}

static bool set_target(int64_t *target, int64_t rows, int64_t columns)
{
    target[ROWS] = rows;
    target[COLUMNS] = columns;
    return true;
}

static bool find_constant_target(osg_rewriter *rw, int64_t *target, const flattening *f)
{
    int64_t n;

    if (f->axis == 0)
        return set_target(target, 1, -1);
    if (f->axis == 1 && is_filled(rw, f->sides[ROWS]))
        return set_target(target, 0, -1);
    if (is_positive_number(&n, f->sides[COLUMNS]))
        return set_target(target, -1, n);
    if (is_positive_number(&n, f->sides[ROWS]))
        return set_target(target, n, -1);
    if (is_copied(f, ROWS) && is_copied(f, COLUMNS))
        return set_target(target, 0, 0);
    if (is_copied(f, ROWS) && is_filled(rw, f->sides[ROWS]))
        return set_target(target, 0, -1);
    return is_copied(f, COLUMNS) && is_filled(rw, f->sides[COLUMNS]) && set_target(target, -1, 0);
}

/* The product of the dims on one side of the axis. This needs no rank. */
static osg_value *emit_side(osg_rewriter *rw, const flattening *f, osg_value *shape, int side)
{
    int rank = fact_of(f->x)->rank;
    int64_t start = side == ROWS ? 0 : f->axis;
    int64_t end = side == ROWS ? f->axis : rank < 0 ? DIM_MAX : rank;
    osg_value *part = emit_slice(rw, shape, &start, &end, &(int64_t){0}, 1);

    return end - start == 1 || start == -1 ? part : emit(rw, "ReduceProd", part);
}

static osg_status compute_target(osg_rewriter *rw, osg_node *node, const flattening *f)
{
    bool allows_zero = rw->opset >= 14;
    int filled = allows_zero                        ? -1
                 : is_filled(rw, f->sides[ROWS])    ? ROWS
                 : is_filled(rw, f->sides[COLUMNS]) ? COLUMNS
                                                    : -1;

    if (!allows_zero && filled < 0)
        return osg_decline(rw, "no constant target fits, and a dim can be 0, which a computed "
                               "target cannot say before opset 14");
    osg_value *shape = emit(rw, "Shape", f->x), *sides[2];
    for (int side = ROWS; side <= COLUMNS; side++)
        sides[side] = allows_zero || side == filled ? emit_side(rw, f, shape, side)
                                                    : osg_emit_i64s(rw, &(int64_t){-1}, 1);
    osg_value *y = emit(rw, "Reshape", f->x, emit_concat(rw, sides, 2, 0));
    if (allows_zero)
        put_int(rw, node_of(y), "allowzero", 1);
    TRY(osg_replace(rw, node, y));
    return osg_changed(rw, "made a Flatten a Reshape with a computed target");
}

static osg_status flatten_to_reshape(osg_rewriter *rw, osg_node *node)
{
    flattening f = {node->inputs[0].value, attr_int(node, "axis")};
    int rank = fact_of(f.x)->rank;
    const fact *y = output_fact(node, 0);
    int64_t target[2];

    if (rank >= 0 && y->rank == 2) {
        f.axis += f.axis < 0 ? rank : 0;
        f.sides[ROWS] = y->dims[ROWS];
        f.sides[COLUMNS] = y->dims[COLUMNS];
    } else if (rank >= 0) {
        return OSG_OK; /* it has no output */
    }
    if (!find_constant_target(rw, target, &f))
        return compute_target(rw, node, &f);
    TRY(osg_replace(rw, node, emit_reshape(rw, f.x, target, 2)));
    return osg_changed(rw, "made a Flatten a Reshape with a constant target");
}

const osg_pass pass_flatten_to_reshape = {
    .version = OSG_PASS_VERSION,
    .name = "flatten-to-reshape",
    .summary = "Write each Flatten as a Reshape, which old parsers get right.",
    .effect = OSG_EXACT,
    .roots = "Flatten",
    .rewrite = flatten_to_reshape,
};
