/* Gives an operator a type that TensorRT takes for it, where that loses nothing.
 *
 *     y = Gather(bool x, i)        ->    y = Cast(Gather(Cast(x, INT32), i), BOOL)
 *     y = Pow(float x, int64 2)    ->    y = Pow(x, float 2)
 *     i = ArgMax(int x)            ->    i = ArgMax(Cast(x, FLOAT))
 */
#include "rewrite/emit.h"
#include "rewrite/match.h"

#define BY_DEFAULT "Gather GatherElements GatherND Where Pow ArgMax ArgMin TopK"

/* These pick among their operands' numbers. */
#define PICKING "ArgMax ArgMin Clip Max MaxPool Min Relu TopK"

/* Whether the floating type holds each of the integers exactly. */
static bool fits(const fact *integers, osg_dtype type)
{
    int bits = type == OSG_DOUBLE ? 53 : type == OSG_FLOAT ? 24 : type == OSG_FLOAT16 ? 11 : 8;
    return interval_within(integers->range, (interval){-((int64_t)1 << bits), (int64_t)1 << bits});
}

static osg_value *converted(osg_rewriter *rw, osg_value *value, osg_dtype type)
{
    const fact *f = fact_of(value);

    if (f->data && f->rank == 0)
        return osg_emit_real(rw, type, real_at(f, 0));
    return osg_emit_cast(rw, value, type);
}

/* Runs the node with its DATA inputs in `type`. The outputs that follow them are cast back. */
static osg_status run_in(osg_rewriter *rw, osg_node *node, osg_dtype type)
{
    osg_value **inputs = NEW_ARRAY(&rw->scratch, osg_value *, node->input_count);
    osg_value **outputs = NEW_ARRAY(&rw->scratch, osg_value *, node->output_count);

    for (size_t i = 0; inputs && i < node->input_count; i++) {
        bool is_data = node->inputs[i].value && input_def(node, i)->role == DATA &&
                       !(node_is(node, "Where") && i == 0);
        inputs[i] = is_data ? converted(rw, node->inputs[i].value, type) : node->inputs[i].value;
    }
    osg_node *copy =
        osg_emit_node(rw, node->op_type, inputs, node->input_count, node->output_count);
    osg_put_attrs_of(rw, copy, node);
    for (size_t i = 0; copy && i < node->output_count; i++)
        outputs[i] = output_def(node, i)->type >= T && node->outputs[i] &&
                             (i == 0 || !node_has(node, LOCATES))
                         ? osg_emit_cast(rw, copy->outputs[i], output_fact(node, i)->type)
                         : copy->outputs[i];
    TRY(osg_replace_all(rw, node, outputs));
    return osg_changed(rw, "ran %s in %s", node->op_type, osg_dtype_name(type));
}

static osg_status cast_exponent(osg_rewriter *rw, osg_node *node)
{
    const fact *base = input_fact(node, 0), *exponent = input_fact(node, 1);

    if (dtype_is_integer(base->type))
        return osg_decline(rw, "a power of integers may not be exact in floats");
    if (!dtype_is_float(base->type) || !dtype_is_integer(exponent->type))
        return OSG_OK;
    if (!fits(exponent, base->type))
        return osg_decline(rw, "the exponent is not proven to be exact in the base's type");
    osg_put_input(rw, node, 1, converted(rw, node->inputs[1].value, base->type));
    return osg_changed(rw, "gave an integer exponent the type of its base");
}

/* Of no elements at all, the largest integer is not 0, as the largest BOOL is. */
static bool takes_truths_as_numbers(const osg_node *node)
{
    if (node_is(node, "ReduceMax"))
        return input_fact(node, 0)->count > 0;
    if (osg_node_attr(node, "reduction") && !attr_is(node, "reduction", "none"))
        return false;
    return node_has(node, MOVES) || has_word("Equal ReduceMin Where", node->op_type);
}

static osg_status cast_operands(osg_rewriter *rw, osg_node *node)
{
    const fact *data = input_fact(node, node_is(node, "Where"));
    const osg_setting *ops = osg_rewriter_option(rw, "ops");

    if (!osg_setting_selects(ops, node->op_type) || !node_is(node, node->op_type) ||
        !(osg_setting_count(ops) || has_word(BY_DEFAULT, node->op_type)) ||
        output_fact(node, 0)->kind != KIND_TENSOR)
        return OSG_OK;
    if (node_is(node, "Pow"))
        return cast_exponent(rw, node);
    if (data->type == OSG_BOOL)
        return takes_truths_as_numbers(node) ? run_in(rw, node, OSG_INT32) : OSG_OK;
    if (!dtype_is_integer(data->type) || !has_word(PICKING, node->op_type))
        return OSG_OK;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i].value && input_def(node, i)->role == DATA &&
            !fits(input_fact(node, i), OSG_FLOAT))
            return osg_decline(
                rw, "the integers are not proven to be within 2^24, where FLOAT is exact");
    return run_in(rw, node, OSG_FLOAT);
}

const osg_pass pass_cast_operands = {
    .version = OSG_PASS_VERSION,
    .name = "cast-operands",
    .summary = "Cast BOOL and integer operands that TensorRT rejects, where that is exact.",
    .effect = OSG_EXACT,
    .options =
        (const osg_option[]){
            {"ops", OSG_OPTION_NAMES, "true",
             "The operators. `true` is Gather, GatherElements, GatherND, Where, Pow, ArgMax, "
             "ArgMin and TopK."},
            {0},
        },
    .rewrite = cast_operands,
};
