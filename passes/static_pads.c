/* Gives each Pad its amounts in the form that old parsers take.
 *
 *   Pad(x, chain of shape arithmetic)  ->  Pad(x, constant), or x if that is all zero
 *   Pad(x, [-1, 2])                    ->  Pad(Slice(x, 1:), [0, 2])
 *   Pad(x, pads, value, axes)          ->  Pad(x, pads for every axis, value)
 *   Pad(x, Reshape(Transpose(...)))    ->  Pad(x, Concat(...)), where the amounts vary
 */
#include "rewrite/emit.h"
#include "rewrite/emit_dims.h"
#include "rewrite/match.h"

typedef struct padding {
    osg_node *node;
    osg_value *x, *pads;                /* `pads` is NULL where it is an attribute */
    int count;                          /* of axes */
    dim amounts[2 * OSG_MAX_RANK];      /* before each axis, then after each */
    int64_t numbers[2 * OSG_MAX_RANK];  /* the same, if `is_fixed` */
    int64_t axes[OSG_MAX_RANK];         /* if `has_axes` */
    bool is_fixed, has_axes, is_spread; /* `is_spread`: the node's `axes` can go */
} padding;

/* False if there is not even a formula for each amount. */
static bool read_amounts(osg_rewriter *rw, padding *p)
{
    int_list list = operand_ints(rw, p->node, "pads");
    const fact *f = fact_of(p->pads);
    int64_t count = list.known ? (int64_t)list.count : f->elems ? f->count : -1;

    if (count < 0 || count % 2 || count > (int64_t)COUNT(p->amounts))
        return false;
    p->count = (int)count / 2;
    for (int i = 0; i < count; i++)
        p->amounts[i] = list.known ? dim_const(rw->pool, list.at[i]) : f->elems[i];
    return true;
}

static void spread_over_all_axes(osg_rewriter *rw, padding *p, const int64_t *axes, int rank)
{
    const padding given = *p;

    for (int i = 0; i < 2 * rank; i++)
        p->amounts[i] = dim_const(rw->pool, 0);
    for (int i = 0; i < given.count; i++) {
        int64_t axis = axes[i] < 0 ? axes[i] + rank : axes[i];
        p->amounts[axis] = given.amounts[i];
        p->amounts[rank + axis] = given.amounts[given.count + i];
    }
    p->count = rank;
    p->is_spread = true;
}

static bool read_padding(osg_rewriter *rw, padding *p)
{
    int_list axes = operand_ints(rw, p->node, "axes");
    int rank = fact_of(p->x)->rank;

    if (!read_amounts(rw, p) || (axes.known && axes.count != (size_t)p->count))
        return false;
    if (axes.known && rank >= 0)
        spread_over_all_axes(rw, p, axes.at, rank);
    p->has_axes = axes.known || !axes.given;
    for (int i = 0; i < p->count; i++)
        p->axes[i] = axes.known && !p->is_spread ? axes.at[i] : i;
    p->is_fixed = true;
    for (int i = 0; i < 2 * p->count; i++)
        p->is_fixed = p->is_fixed && dim_as_int(&p->numbers[i], p->amounts[i]);
    return true;
}

static bool any_has_sign(const padding *p, int sign)
{
    for (int i = 0; i < 2 * p->count; i++)
        if (sign < 0 ? p->numbers[i] < 0 : p->numbers[i] > 0)
            return true;
    return false;
}

static void drop_axes(osg_rewriter *rw, const padding *p, osg_node *node)
{
    if (p->is_spread)
        put_input(rw, node, input_position(node, "axes"), NULL);
}

/* Negative amounts */

/* Whether the axis is cropped at one end and padded at the other. */
static bool is_shifted(const padding *p, int axis)
{
    int64_t before = p->numbers[axis], after = p->numbers[p->count + axis];
    return MIN(before, after) < 0 && MAX(before, after) > 0;
}

/* How many elements a border of that width is made from. */
static dim border_source(osg_rewriter *rw, const padding *p, int64_t width)
{
    if (attr_is(p->node, "mode", "constant"))
        return dim_const(rw->pool, 0);
    if (attr_is(p->node, "mode", "edge"))
        return dim_const(rw->pool, 1);
    return dim_plus(dim_const(rw->pool, width), attr_is(p->node, "mode", "reflect"));
}

/* Whether each shifted axis keeps what its border is made from. */
static truth crop_leaves_enough(osg_rewriter *rw, const padding *p)
{
    const fact *x = fact_of(p->x);
    truth all = YES;

    for (int i = 0; i < p->count && all != NO; i++) {
        int64_t before = p->numbers[i], after = p->numbers[p->count + i];
        if (!is_shifted(p, i))
            continue;
        if (x->rank != p->count)
            return UNKNOWN;
        truth enough = dim_at_most(border_source(rw, p, MAX(before, after)),
                                   dim_plus(x->dims[i], MIN(before, after)));
        all = enough == YES ? all : enough;
    }
    return all;
}

static osg_value *emit_crop(osg_rewriter *rw, const padding *p, osg_value *x)
{
    int64_t starts[OSG_MAX_RANK], ends[OSG_MAX_RANK], axes[OSG_MAX_RANK];
    size_t count = 0;

    for (int i = 0; i < p->count; i++) {
        int64_t before = p->numbers[i], after = p->numbers[p->count + i];
        if (before >= 0 && after >= 0)
            continue;
        starts[count] = before < 0 ? -MAX(before, -INT64_MAX) : 0;
        ends[count] = after < 0 ? after : DIM_MAX;
        axes[count++] = p->axes[i];
    }
    return emit_slice(rw, x, starts, ends, axes, count);
}

static osg_value *emit_growth(osg_rewriter *rw, const padding *p, osg_value *x)
{
    int64_t grown[2 * OSG_MAX_RANK];

    if (!any_has_sign(p, 1))
        return x;
    for (int i = 0; i < 2 * p->count; i++)
        grown[i] = MAX(p->numbers[i], 0);
    osg_value *y = emit(rw, "Pad", x);
    put_attrs_of(rw, node_of(y), p->node);
    put_ints(rw, node_of(y), "pads", grown, 2 * p->count);
    for (size_t i = 2; i < p->node->input_count; i++)
        put_input(rw, node_of(y), i, p->node->inputs[i].value);
    drop_axes(rw, p, node_of(y));
    return y;
}

/* Constant and edge padding do not read what is cropped, so they can come first, which also holds
 * for a crop that reaches into the padding. Reflect and wrap are made from what the crop leaves. */
static bool can_pad_first(const padding *p)
{
    return attr_is(p->node, "mode", "constant") || attr_is(p->node, "mode", "edge");
}

static osg_status split_off_crop(osg_rewriter *rw, const padding *p, truth enough)
{
    bool pads_first = enough != YES && can_pad_first(p);

    if (enough != YES && !pads_first)
        osg_assume(rw, "the crop leaves as many elements as reflect or wrap padding copies");
    for (int i = 0; i < p->count && attr_is(p->node, "mode", "wrap"); i++) {
        if (is_shifted(p, i)) {
            osg_assume(rw, "wrap padding copies what the crop leaves, as in ONNX Runtime");
            break;
        }
    }
    TRY(osg_replace(rw, p->node,
                    pads_first ? emit_crop(rw, p, emit_growth(rw, p, p->x))
                               : emit_growth(rw, p, emit_crop(rw, p, p->x))));
    return osg_changed(rw, "made a Slice of negative pads");
}

/* Fixed amounts */

/* TensorRT 8 reads a Constant that has value_ints as empty. */
static bool parser_sees_constant(const osg_value *value)
{
    return !value || (osg_value_constant(value) &&
                      (!value->producer || osg_node_attr(value->producer, "value")));
}

static osg_status write_fixed(osg_rewriter *rw, const padding *p)
{
    if (any_has_sign(p, -1)) {
        truth enough = p->has_axes ? crop_leaves_enough(rw, p) : NO;
        if (p->has_axes && (enough != NO || can_pad_first(p)))
            return split_off_crop(rw, p, enough);
        TRY(osg_decline(rw, "its negative pads stay, since %s",
                        p->has_axes ? "the crop leaves fewer elements than the padding copies"
                                    : "its axes vary"));
    } else if (!any_has_sign(p, 1)) {
        TRY(osg_replace(rw, p->node, p->x));
        return osg_changed(rw, "removed a Pad that adds nothing");
    }
    if (parser_sees_constant(p->pads) && !p->is_spread)
        return OSG_OK;
    put_ints(rw, p->node, "pads", p->numbers, 2 * p->count);
    drop_axes(rw, p, p->node);
    return osg_changed(rw, "made the pads a constant%s", p->is_spread ? " for every axis" : "");
}

/* Varying amounts */

static osg_status refuse_varying(osg_rewriter *rw, const padding *p, bool has_formulas)
{
    dim named = NULL;

    for (int i = 0; has_formulas && !named && i < 2 * p->count; i++) {
        int64_t n;
        if (!dim_as_int(&n, p->amounts[i]) && !(dim_flags_of(p->amounts[i]) & DIM_FRESH))
            named = p->amounts[i];
    }
    return osg_refuse(rw,
                      "its pads %s%s. Fix the inputs' sizes with set-input-shapes before this "
                      "pass, or leave out `require`",
                      named ? "vary: one is " : "cannot be proven constant",
                      named ? dim_text(named) : "");
}

static osg_status write_varying(osg_rewriter *rw, const padding *p, bool has_formulas)
{
    if (osg_setting_bool(osg_rewriter_option(rw, "require")))
        return refuse_varying(rw, p, has_formulas);
    bool flat = is_flat(rw, p->pads);
    if (flat && !p->is_spread)
        return osg_decline(rw, "the amounts vary, so they stay computed (with vectors only)");

    dim_emitter *e = has_formulas ? dims_near(rw, (osg_value *[]){p->pads, p->x}, 2) : NULL;
    if (!dims_reach(e, p->amounts, 2 * p->count))
        return osg_decline(rw, "the amounts vary, and cannot be computed without a matrix");
    put_input(rw, p->node, 1, emit_dims(e, p->amounts, 2 * p->count));
    drop_axes(rw, p, p->node);
    return osg_changed(rw, flat ? "gave varying pads for every axis"
                                : "computed varying pads without a matrix");
}

static osg_status static_pads(osg_rewriter *rw, osg_node *node)
{
    padding p = {node, node->inputs[0].value, named_input(node, "pads")};
    bool has_formulas = read_padding(rw, &p);

    TRY(p.is_fixed ? write_fixed(rw, &p) : write_varying(rw, &p, has_formulas));
    if (node_is_unused(node) || node->inputs[node->input_count - 1].value)
        return OSG_OK;
    put_input(rw, node, node->input_count - 1, NULL);
    return osg_changed(rw, "dropped empty inputs at the end");
}

const osg_pass pass_static_pads = {
    .version = OSG_PASS_VERSION,
    .name = "static-pads",
    .summary =
        "Make the pads of each Pad a constant or, where they vary, compute them with vectors.",
    .effect = OSG_EXACT,
    .options =
        (const osg_option[]){
            {"require", OSG_OPTION_BOOL, "false", "Refuse a model whose pads vary."},
            {0},
        },
    .roots = "Pad",
    .rewrite = static_pads,
};
