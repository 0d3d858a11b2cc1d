/* Computes with integers of 8 and 16 bits in wider types, so that they stay only at the graph's
 * edges. FLOAT holds each of them, and is what TensorRT casts UINT8 to and from. Arithmetic is done
 * in integers, and wraps as it did.
 *
 *     t = Transpose(uint8 x)       ->    y = Transpose(Cast(x, FLOAT))
 *     y = Cast(t, FLOAT)
 *
 * Each result is cast back, and the next node looks through that Cast. */
#include "decompose/levels.h"
#include "decompose/table.h"
#include "ops/element.h"

#define NARROW (BYTE_INTS | ONLY(OSG_INT16) | ONLY(OSG_UINT16))

/* These give one of their operands' numbers, or no number of that type. */
#define PICKS                                                                                  \
    "Abs ArgMax ArgMin Clip Max MaxPool Min NonZero ReduceMax ReduceMin Relu Shape Sign Size " \
    "TopK Where"
#define ARITHMETIC "Add Div Mod Mul Neg Sub"

static bool is_narrow(const osg_value *value)
{
    return fact_of(value)->kind == KIND_TENSOR && ONLY(fact_of(value)->type) & NARROW;
}

/* The pass's state is the set of the Casts that it made of floats which are known to fit. */
static void release_set(void *state)
{
    map_free(state);
}

static osg_status start(osg_rewriter *rw)
{
    map *set = NEW(&rw->arena, map);

    if (!set)
        return OSG_ERR_MEMORY;
    set->ctx = rw->model->ctx;
    rw->state = set;
    rw->release_state = release_set;
    return OSG_OK;
}

static osg_value *narrowed(osg_rewriter *rw, osg_value *floats, osg_dtype type)
{
    osg_value *y = osg_emit_cast(rw, floats, type);

    if (y)
        map_put(rw->state, pointer_key(y->producer), y);
    return y;
}

/* The integers as `narrow` would hold them, in FLOAT. */
static osg_value *wrapped(osg_rewriter *rw, osg_value *x, osg_dtype type, osg_dtype narrow)
{
    interval range = type_range(narrow);

    if (!interval_within(fact_of(x)->range, range)) {
        osg_value *low = range.low ? osg_emit_int(rw, type, range.low) : NULL;
        x = low ? emit(rw, "Sub", x, low) : x;
        x = emit(rw, "Mod", x, osg_emit_int(rw, type, range.high - range.low + 1));
        x = low ? emit(rw, "Add", x, low) : x;
    }
    return osg_emit_cast(rw, x, OSG_FLOAT);
}

static osg_value *floats_of(osg_rewriter *rw, osg_value *x)
{
    const osg_node *cast = osg_produced_by(x, "Cast");

    if (!cast || is_constant(x) || levels_behind(x))
        return as_floats(rw, x);
    osg_value *source = cast->inputs[0].value;
    osg_dtype from = fact_of(source)->type, wide = from == OSG_INT64 ? from : OSG_INT32;
    if (map_get(rw->state, pointer_key(cast)))
        return source;
    if (!(ONLY(from) & (FLOATS | BFLOAT | INDEX_INTS | NARROW | ONLY(OSG_BOOL))))
        return as_floats(rw, x);
    source = is_narrow(source) ? as_floats(rw, source) : source;
    return wrapped(rw, cast_between(rw, source, from, wide), wide, fact_of(x)->type);
}

static osg_status widen_cast(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = node->inputs[0].value, *y = node->outputs[0];
    osg_dtype from = fact_of(x)->type, to = fact_of(y)->type;

    if (is_narrow(y) && y->output_count && ONLY(from) & (INDEX_INTS | NARROW | ONLY(OSG_BOOL))) {
        TRY(osg_replace(rw, node, narrowed(rw, floats_of(rw, y), to)));
        return osg_changed(rw, "cast to %s through FLOAT", osg_dtype_name(to));
    }
    if (!is_narrow(x) || is_narrow(y) ||
        !(ONLY(to) & (FLOATS | BFLOAT | INDEX_INTS | ONLY(OSG_BOOL))))
        return OSG_OK;
    const osg_node *inner = osg_produced_by(x, "Cast");
    bool has_source = inner && ONLY(input_fact(inner, 0)->type) &
                                   (FLOATS | BFLOAT | INDEX_INTS | NARROW | ONLY(OSG_BOOL));
    if (dtype_is_float(to) && !has_source && !is_constant(x))
        return OSG_OK;
    TRY(osg_replace(rw, node, cast_between(rw, floats_of(rw, x), OSG_FLOAT, to)));
    return osg_changed(rw, "cast from %s through FLOAT", osg_dtype_name(from));
}

/* The type in which the node gives the same numbers, or none. */
static osg_dtype working_type(const osg_node *node, osg_dtype narrow)
{
    if (has_word(ARITHMETIC, node->op_type) || (node_is(node, "Abs") && dtype_is_signed(narrow)))
        return narrow == OSG_UINT16 && node_is(node, "Mul") ? OSG_INT64 : OSG_INT32;
    if (node_is(node, "Resize") || node_is(node, "Upsample"))
        return attr_is(node, "mode", "nearest") && !attr_float(node, "extrapolation_value")
                   ? OSG_FLOAT
                   : OSG_UNDEFINED;
    if (osg_node_attr(node, "reduction") && !attr_is(node, "reduction", "none"))
        return OSG_UNDEFINED;
    return node_has(node, MOVES | RESHAPES | COMPARISON) || has_word(PICKS, node->op_type)
               ? OSG_FLOAT
               : OSG_UNDEFINED;
}

static osg_status widen_node(osg_rewriter *rw, osg_node *node, osg_dtype narrow)
{
    osg_dtype type = working_type(node, narrow);
    osg_value **inputs = NEW_ARRAY(&rw->scratch, osg_value *, node->input_count);
    osg_value **outputs = NEW_ARRAY(&rw->scratch, osg_value *, node->output_count);

    if (!type)
        return osg_decline(rw, "%s may give other numbers in another type", node->op_type);
    for (size_t i = 0; inputs && i < node->input_count; i++) {
        inputs[i] = node->inputs[i].value;
        if (is_narrow(inputs[i]))
            inputs[i] = cast_between(rw, floats_of(rw, inputs[i]), OSG_FLOAT, type);
    }
    osg_node *copy =
        osg_emit_node(rw, node->op_type, inputs, node->input_count, node->output_count);
    osg_put_attrs_of(rw, copy, node);
    for (size_t i = 0; copy && i < node->output_count; i++) {
        osg_value *y = copy->outputs[i];
        osg_dtype old = output_fact(node, i)->type;
        if (is_narrow(node->outputs[i]))
            y = narrowed(rw, type == OSG_FLOAT ? y : wrapped(rw, y, type, old), old);
        outputs[i] = y;
    }
    TRY(osg_replace_all(rw, node, outputs));
    return osg_changed(rw, "ran %s in %s, not %s", node->op_type, osg_dtype_name(type),
                       osg_dtype_name(narrow));
}

static osg_status widen(osg_rewriter *rw, osg_node *node)
{
    if (!node_is(node, node->op_type) || node_has(node, QUANTIZES))
        return OSG_OK;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && output_fact(node, i)->kind != KIND_TENSOR)
            return OSG_OK;
    for (size_t i = 0; i < node->input_count; i++) {
        bool is_cast = node_is(node, "Cast");
        if (!is_narrow(node->inputs[i].value) && !(is_cast && is_narrow(node->outputs[0])))
            continue;
        if (rw->opset < (node_is(node, "Equal") ? 11 : 10))
            return osg_decline(rw, "it needs opset 11 or later; run set-opset first");
        return is_cast ? widen_cast(rw, node) : widen_node(rw, node, input_fact(node, i)->type);
    }
    return OSG_OK;
}

const osg_pass pass_widen_types = {
    .version = OSG_PASS_VERSION,
    .name = "widen-types",
    .summary =
        "Compute with 8- and 16-bit integers in FLOAT or INT32, with Casts at the graph's edges.",
    .effect = OSG_EXACT,
    .run = start,
    .rewrite = widen,
};
