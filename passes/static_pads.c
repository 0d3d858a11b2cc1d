/* Gives each Pad its pads in the form that old parsers take.
 *
 *   Pad(x, chain of shape arithmetic)  ->  Pad(x, constant), or x if that is all zero
 *   Pad(x, [-1, 2])                    ->  Pad(Slice(x, 1:), [0, 2])
 *   Pad(x, pads, value, axes)          ->  Pad(x, pads for every axis, value)
 *   Pad(x, Reshape(Transpose(...)))    ->  Pad(x, Concat(...)), where the pads vary
 *
 * This pass uses the public API alone, as a plugin does. */
#include <onnxsurgeon/onnxsurgeon.h>

enum { MOST_PADS = 2 * OSG_MAX_RANK };

typedef struct padding {
    osg_node *node;
    osg_value *x, *pads;                    /* `pads` is NULL where it is an attribute */
    int count;                              /* of axes */
    const osg_dim_expr *amounts[MOST_PADS]; /* before each axis, then after each */
    int64_t numbers[MOST_PADS];             /* the same, if `is_fixed` */
    int64_t axes[OSG_MAX_RANK];             /* if `has_axes` */
    bool is_fixed, has_axes;
    bool is_spread; /* the amounts now cover every axis, so the input `axes` can go */
} padding;

/* False unless each amount has a formula. */
static bool read_amounts(osg_rewriter *rw, padding *p)
{
    osg_ints list = osg_operand_ints(rw, p->node, "pads");
    size_t count = list.count;

    while (!list.known && osg_dim_of_element(p->pads, count))
        count++;
    if ((!list.known && !count) || count % 2 || count > MOST_PADS)
        return false;
    p->count = (int)count / 2;
    for (size_t i = 0; i < count; i++)
        p->amounts[i] =
            list.known ? osg_dim_from_int(rw, list.at[i]) : osg_dim_of_element(p->pads, i);
    return true;
}

static void spread_over_all_axes(osg_rewriter *rw, padding *p, const int64_t *axes, int rank)
{
    const padding given = *p;

    for (int i = 0; i < 2 * rank; i++)
        p->amounts[i] = osg_dim_from_int(rw, 0);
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
    osg_ints axes = osg_operand_ints(rw, p->node, "axes");
    int rank = osg_inferred_rank(p->x);

    if (!read_amounts(rw, p) || (axes.known && axes.count != (size_t)p->count))
        return false;
    if (axes.known && rank >= 0)
        spread_over_all_axes(rw, p, axes.at, rank);
    p->has_axes = axes.known || !axes.given;
    for (int i = 0; i < p->count; i++)
        p->axes[i] = axes.known && !p->is_spread ? axes.at[i] : i;
    p->is_fixed = true;
    for (int i = 0; i < 2 * p->count; i++)
        p->is_fixed = p->is_fixed && osg_dim_as_int(&p->numbers[i], p->amounts[i]);
    return true;
}

static bool has_mode(const padding *p, const char *mode)
{
    return osg_node_string_is(p->node, "mode", mode);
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
        osg_put_input(rw, node, osg_node_input_index(p->node, "axes"), NULL);
}

/* Negative pads */

/* Whether the axis is cropped at one end and padded at the other. */
static bool is_shifted(const padding *p, int axis)
{
    int64_t before = p->numbers[axis], after = p->numbers[p->count + axis];
    return (before < 0 && after > 0) || (before > 0 && after < 0);
}

/* How many elements a border of that width is made from. */
static const osg_dim_expr *border_source(osg_rewriter *rw, const padding *p,
                                         const osg_dim_expr *width)
{
    if (has_mode(p, "constant"))
        return osg_dim_from_int(rw, 0);
    if (has_mode(p, "edge"))
        return osg_dim_from_int(rw, 1);
    return osg_dim_add(width, osg_dim_from_int(rw, has_mode(p, "reflect")));
}

/* Whether each shifted axis keeps the elements that its border is made from. */
static osg_truth crop_leaves_enough(osg_rewriter *rw, const padding *p)
{
    osg_truth all = OSG_YES;

    for (int i = 0; i < p->count && all != OSG_NO; i++) {
        const osg_dim_expr *before = p->amounts[i], *after = p->amounts[p->count + i];
        if (!is_shifted(p, i))
            continue;
        if (osg_inferred_rank(p->x) != p->count)
            return OSG_UNKNOWN;
        const osg_dim_expr *left = osg_dim_add(osg_dim_of(p->x, i), osg_dim_min(before, after));
        osg_truth enough = osg_dim_at_most(border_source(rw, p, osg_dim_max(before, after)), left);
        all = enough == OSG_YES ? all : enough;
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
        starts[count] = before >= 0 ? 0 : before == INT64_MIN ? INT64_MAX : -before;
        ends[count] = after < 0 ? after : OSG_DIM_MAX;
        axes[count++] = p->axes[i];
    }
    return osg_emit_slice(rw, x, starts, ends, axes, count);
}

static osg_value *emit_positive_pads(osg_rewriter *rw, const padding *p, osg_value *x)
{
    int64_t pads[MOST_PADS];

    if (!any_has_sign(p, 1))
        return x;
    for (int i = 0; i < 2 * p->count; i++)
        pads[i] = p->numbers[i] > 0 ? p->numbers[i] : 0;
    osg_value *y = OSG_EMIT(rw, "Pad", x);
    osg_node *pad = osg_node_of(y);
    osg_put_attrs_of(rw, pad, p->node);
    osg_put_ints(rw, pad, "pads", pads, 2 * p->count);
    for (size_t i = 2; i < osg_node_input_count(p->node); i++)
        osg_put_input(rw, pad, i, osg_node_input(p->node, i));
    drop_axes(rw, p, pad);
    return y;
}

/* Constant and edge padding do not read what is cropped, so they can come first, which also holds
 * for a crop that reaches into the padding. Reflect and wrap are made from what the crop leaves. */
static bool can_pad_first(const padding *p)
{
    return has_mode(p, "constant") || has_mode(p, "edge");
}

static osg_status split_off_crop(osg_rewriter *rw, const padding *p, osg_truth enough)
{
    bool pads_first = enough != OSG_YES && can_pad_first(p);

    if (enough != OSG_YES && !pads_first)
        osg_assume(rw, "the crop leaves as many elements as reflect or wrap padding copies");
    for (int i = 0; i < p->count && has_mode(p, "wrap"); i++) {
        if (is_shifted(p, i)) {
            osg_assume(rw, "wrap padding copies what the crop leaves, as in ONNX Runtime");
            break;
        }
    }
    osg_replace(rw, p->node,
                pads_first ? emit_crop(rw, p, emit_positive_pads(rw, p, p->x))
                           : emit_positive_pads(rw, p, emit_crop(rw, p, p->x)));
    return osg_changed(rw, "replaced negative pads by a Slice");
}

/* Constant pads */

/* TensorRT 8 reads a Constant that has value_ints as empty. */
static bool parser_sees_constant(const osg_value *value)
{
    const osg_node *producer = osg_node_of(value);
    return !value || (osg_value_constant(value) && (!producer || osg_node_attr(producer, "value")));
}

static osg_status write_fixed(osg_rewriter *rw, const padding *p)
{
    if (any_has_sign(p, -1)) {
        osg_truth enough = p->has_axes ? crop_leaves_enough(rw, p) : OSG_NO;
        if (p->has_axes && (enough != OSG_NO || can_pad_first(p)))
            return split_off_crop(rw, p, enough);
        osg_decline(rw, "its negative pads stay, since %s",
                    p->has_axes ? "the crop leaves fewer elements than the padding copies"
                                : "its axes vary");
    } else if (!any_has_sign(p, 1)) {
        osg_replace(rw, p->node, p->x);
        return osg_changed(rw, "removed a Pad that adds nothing");
    }
    if (parser_sees_constant(p->pads) && !p->is_spread)
        return OSG_OK;
    osg_put_ints(rw, p->node, "pads", p->numbers, 2 * p->count);
    drop_axes(rw, p, p->node);
    return osg_changed(rw, "made the pads a constant%s", p->is_spread ? " for every axis" : "");
}

/* Varying pads */

static osg_status refuse_varying(osg_rewriter *rw, const padding *p, bool has_formulas)
{
    const osg_dim_expr *named = NULL;

    for (int i = 0; has_formulas && !named && i < 2 * p->count; i++) {
        const osg_dim_expr *amount = p->amounts[i];
        int64_t n;
        if (!osg_dim_as_int(&n, amount) && !(osg_dim_flags_of(amount) & OSG_DIM_UNNAMED))
            named = amount;
    }
    return osg_refuse(rw,
                      "its pads %s%s. Fix the inputs' dims with set-input-shapes before this "
                      "pass, or leave out `require`",
                      named ? "vary: one is " : "cannot be proven constant",
                      named ? osg_dim_text(named) : "");
}

static osg_status write_varying(osg_rewriter *rw, const padding *p, bool has_formulas)
{
    if (osg_setting_bool(osg_rewriter_option(rw, "require")))
        return refuse_varying(rw, p, has_formulas);
    bool flat = osg_is_flat(rw, p->pads);
    if (flat && !p->is_spread)
        return osg_decline(rw, "its pads vary with the inputs, so they stay computed, from "
                               "scalars and 1-D tensors only");

    osg_value *hints[] = {p->pads, p->x};
    osg_dim_emitter *e = has_formulas ? osg_dims_near(rw, hints, 2) : NULL;
    if (!osg_can_emit_dims(e, p->amounts, 2 * p->count))
        return osg_decline(rw, "its pads vary, and cannot be computed without a 2-D tensor. If "
                               "they follow from the inputs' dims, run set-input-shapes first");
    osg_put_input(rw, p->node, 1, osg_emit_dims(e, p->amounts, 2 * p->count));
    drop_axes(rw, p, p->node);
    return osg_changed(rw, flat ? "gave varying pads for every axis"
                                : "computed varying pads without a 2-D tensor");
}

static osg_status static_pads(osg_rewriter *rw, osg_node *node)
{
    padding p = {node, osg_node_input(node, 0), osg_node_named_input(node, "pads")};
    bool has_formulas = read_padding(rw, &p);
    osg_status status = p.is_fixed ? write_fixed(rw, &p) : write_varying(rw, &p, has_formulas);
    osg_value *y = osg_node_output(node, 0);
    size_t last = osg_node_input_count(node) - 1;

    if (status != OSG_OK || !y || !osg_value_first_use(y) || osg_node_input(node, last))
        return status;
    osg_put_input(rw, node, last, NULL);
    return osg_changed(rw, "dropped empty inputs at the end");
}

const osg_pass pass_static_pads = {
    .version = OSG_PASS_VERSION,
    .name = "static-pads",
    .summary = "Make the pads of each Pad a constant or, where they vary, compute them without "
               "2-D tensors.",
    .effect = OSG_EXACT,
    .options =
        (const osg_option[]){
            {"require", OSG_OPTION_BOOL, "false",
             "Refuse the model if the pads of some Pad cannot be made constant."},
            {0},
        },
    .roots = "Pad",
    .rewrite = static_pads,
};
