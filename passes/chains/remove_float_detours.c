/* Cast(Floor(Div(Cast(n, FLOAT), 2.0)), INT64)  ->  Div(n, 2)
 *
 * Only where the ranges prove that every float on the way holds its integer exactly. */
#include "layout.h"

#include <math.h>

enum { DEEPEST = 8 };

typedef struct detour {
    osg_rewriter *rw;
    osg_dtype type; /* of the integers at both ends */
    interval exact;
} detour;

/* Half of what the type holds exactly, so that a quotient cannot round up to the next integer. */
static int64_t largest_exact(osg_dtype type)
{
    if (type == OSG_DOUBLE)
        return INT64_C(1) << 52;
    return type == OSG_FLOAT ? 1 << 23 : 0;
}

static bool is_whole_constant(interval *range, const detour *d, const osg_value *value)
{
    double x = 0;

    if (fact_of(value)->rank != 0 || !osg_is_uniform(&x, value) || x != floor(x) ||
        fabs(x) > (double)d->exact.high)
        return false;
    *range = (interval){(int64_t)x, (int64_t)x};
    return true;
}

/* Whether the float is an integer, after Floor if `floored` is set, and its range. */
static bool is_whole(interval *range, const detour *d, const osg_value *value, bool floored,
                     int depth)
{
    const osg_node *node = usable_producer(d->rw, value);
    interval a, b;

    if (is_whole_constant(range, d, value))
        return interval_within(*range, d->exact);
    if (!node || depth > DEEPEST)
        return false;
    if (node_is(node, "Cast")) {
        *range = input_fact(node, 0)->range;
        return input_fact(node, 0)->type == d->type && interval_within(*range, d->exact);
    }
    if (!dies_with_reader(d->rw, value) || !node_has(node, ELEMENTWISE) ||
        !is_whole(&a, d, node->inputs[0].value, node_is(node, "Floor"), depth + 1))
        return false;
    *range = a;
    if (node->input_count != 2)
        return node_is(node, "Floor") || node_is(node, "Ceil");
    if (!is_whole(&b, d, node->inputs[1].value, false, depth + 1))
        return false;
    if (node_is(node, "Add"))
        *range = interval_add(a, b);
    else if (node_is(node, "Sub"))
        *range = interval_sub(a, b);
    else if (node_is(node, "Mul"))
        *range = interval_mul(a, b);
    else if (node_is(node, "Div") && floored && a.low >= 0 && b.low > 0)
        *range = interval_floor_div(a, b);
    else
        return false;
    return interval_within(*range, d->exact);
}

static osg_value *emit_whole(const detour *d, const osg_value *value)
{
    const osg_node *node = value->producer;
    interval range;

    if (is_whole_constant(&range, d, value))
        return osg_emit_int(d->rw, d->type, range.low);
    if (node_is(node, "Cast"))
        return node->inputs[0].value;
    osg_value *a = emit_whole(d, node->inputs[0].value);
    if (node->input_count == 1)
        return a;
    return emit(d->rw, node->op_type, a, emit_whole(d, node->inputs[1].value));
}

static osg_status remove_float_detours(osg_rewriter *rw, osg_node *node)
{
    const osg_value *x = node->inputs[0].value;
    int64_t most = largest_exact(fact_of(x)->type);
    detour d = {rw, output_fact(node, 0)->type};
    interval range;

    if (!most || (d.type != OSG_INT64 && d.type != OSG_INT32))
        return OSG_OK;
    d.exact = interval_meet((interval){-most, most}, type_range(d.type));
    if (!is_whole(&range, &d, x, true, 0))
        return OSG_OK;
    TRY(osg_replace(rw, node, emit_whole(&d, x)));
    return osg_changed(rw, "replaced float arithmetic between two Casts by integer arithmetic");
}

const osg_pass pass_remove_float_detours = {
    .version = OSG_PASS_VERSION,
    .name = "remove-float-detours",
    .summary = "Compute in integers what is cast to float and back, where the result is the same.",
    .effect = OSG_EXACT,
    .roots = "Cast",
    .rewrite = remove_float_detours,
};
