/* Removes Casts that change nothing.
 *
 *     y = Cast<FLOAT>(Cast<INT64>(flags))    ->    y = Cast<FLOAT>(flags)
 *     y = CastLike(x, w)                     ->    y = Cast<FLOAT16>(x)
 *     y = Cast<BOOL>(ConstantOfShape<1>(s))  ->    y = ConstantOfShape<true>(s)
 */
#include "fill.h"
#include "rewrite/emit.h"
#include "rewrite/pairs.h"

#include <math.h>

static bool is_among(osg_dtype type, type_set types)
{
    return dtype_bits(type) && ONLY(type) & types;
}

static bool can_skip(osg_dtype middle, const fact *x, osg_dtype to)
{
    /* An integer that is too large wraps around, but the same number as a float need not. */
    bool wraps = !dtype_is_float(x->type) && dtype_is_float(middle) && dtype_is_integer(to) &&
                 !type_holds(to, x);

    return is_among(x->type, NUMBERS | BFLOAT | ONLY(OSG_BOOL)) &&
           is_among(to, NUMBERS | BFLOAT | ONLY(OSG_BOOL)) && type_holds(middle, x) && !wraps;
}

static osg_status cast_fill(osg_rewriter *rw, osg_node *cast, osg_dtype to)
{
    const osg_node *source = osg_absorbable(rw, cast->inputs[0].value, "ConstantOfShape");
    const fact *fill = fill_of(rw, source);
    osg_tensor *tensor = NULL;
    uint64_t element = 0;

    if (!fill || !is_among(fill->type, NUMBERS | ONLY(OSG_BOOL)) ||
        !is_among(to, NUMBERS | ONLY(OSG_BOOL)))
        return OSG_OK;
    double x = real_at(fill, 0);
    fact y = {.type = to, .count = 1, .data = &element};
    set_real(&y, 0, x);
    /* Only if the cast keeps the number exactly, so that a runtime's rounding cannot matter. */
    if ((!dtype_is_float(fill->type) && fabs(x) >= 0x1p53) ||
        (to != OSG_BOOL && real_at(&y, 0) != x))
        return OSG_OK;
    TRY(osg_tensor_new(&tensor, rw->model, to, 1, &(int64_t){1}, &element));
    osg_value *filled = emit(rw, "ConstantOfShape", source->inputs[0].value);
    TRY(filled ? osg_node_set_tensor(filled->producer, "value", tensor) : rewriter_status(rw));
    TRY(osg_replace(rw, cast, filled));
    return osg_changed(rw, "cast the value of a ConstantOfShape instead of its result");
}

static osg_status merge_casts(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = node->inputs[0].value;
    osg_dtype from = fact_of(x)->type, to = output_fact(node, 0)->type;
    const osg_node *inner = osg_produced_by(x, "Cast");

    if (!to)
        return OSG_OK;
    /* A cast to a float of 8 bits may saturate the infinities that its own type has. */
    if (from == to && to != OSG_FLOAT8E5M2) {
        TRY(osg_replace(rw, node, x));
        return osg_changed(rw, "removed a Cast to the type of its input");
    }
    if (node_is(node, "CastLike")) {
        osg_value *y = osg_emit_cast(rw, x, to);
        osg_put_attrs_of(rw, osg_node_of(y), node);
        TRY(osg_replace(rw, node, y));
        return osg_changed(rw, "replaced a CastLike by a Cast");
    }
    if (!inner || !osg_rewriter_allows(rw, inner) || !can_skip(from, input_fact(inner, 0), to))
        return cast_fill(rw, node, to);
    osg_put_input(rw, node, 0, inner->inputs[0].value);
    return osg_changed(rw, "skipped a Cast to a type that holds every value");
}

const osg_pass pass_merge_casts = {
    .version = OSG_PASS_VERSION,
    .name = "merge-casts",
    .summary = "Remove Casts that change no value, and make CastLike a Cast.",
    .effect = OSG_EXACT,
    .roots = "Cast CastLike",
    .rewrite = merge_casts,
};
