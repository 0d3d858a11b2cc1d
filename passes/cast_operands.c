/* Gives an operator a type that TensorRT 8 takes for it, where that loses nothing.
 *
 *     y = Gather(bool x, i)        ->    y = Cast(Gather(Cast(x, INT32), i), BOOL)
 *     y = Pow(float x, int64 2)    ->    y = Pow(x, float 2)
 *     i = ArgMax(int x)            ->    i = ArgMax(Cast(x, FLOAT))
 */
#include "rewrite/emit.h"
#include "rewrite/match.h"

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

/* Runs the node with its DATA inputs in `type`. With `moves`, its first output is cast back. */
static osg_status run_in(osg_rewriter *rw, osg_node *node, osg_dtype type, bool moves)
{
    osg_dtype old = output_fact(node, 0)->type;
    osg_value *inputs[3] = {0}, *outputs[2] = {0};

    for (size_t i = 0; i < node->input_count; i++) {
        bool is_data = node_is(node, "Where") ? i > 0 : i == 0;
        inputs[i] = is_data ? converted(rw, node->inputs[i].value, type) : node->inputs[i].value;
    }
    osg_node *copy =
        osg_emit_node(rw, node->op_type, inputs, node->input_count, node->output_count);
    osg_put_attrs_of(rw, copy, node);
    for (size_t i = 0; copy && i < node->output_count; i++)
        outputs[i] = copy->outputs[i];
    if (moves)
        outputs[0] = osg_emit_cast(rw, outputs[0], old);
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

static osg_status cast_operands(osg_rewriter *rw, osg_node *node)
{
    const fact *data = input_fact(node, node_is(node, "Where"));

    if (!osg_setting_selects(osg_rewriter_option(rw, "ops"), node->op_type))
        return OSG_OK;
    if (node_is(node, "Pow"))
        return cast_exponent(rw, node);
    if (!has_word("ArgMax ArgMin TopK", node->op_type))
        return data->type == OSG_BOOL ? run_in(rw, node, OSG_INT32, true) : OSG_OK;
    if (!dtype_is_integer(data->type))
        return OSG_OK;
    if (!fits(data, OSG_FLOAT))
        return osg_decline(rw,
                           "the integers are not proven to be within 2^24, where FLOAT is exact");
    return run_in(rw, node, OSG_FLOAT, node_is(node, "TopK"));
}

const osg_pass pass_cast_operands = {
    .version = OSG_PASS_VERSION,
    .name = "cast-operands",
    .summary = "Cast BOOL and integer operands that TensorRT 8 rejects, where that is exact.",
    .effect = OSG_EXACT,
    .options =
        (const osg_option[]){
            {"ops", OSG_OPTION_NAMES, "true",
             "Which of Gather, GatherElements, GatherND, Where, Pow, ArgMax, ArgMin and TopK."},
            {0},
        },
    .roots = "Gather GatherElements GatherND Where Pow ArgMax ArgMin TopK",
    .rewrite = cast_operands,
};
