/* Runs a node in a type for which a release of ONNX Runtime has a kernel.
 *
 *     y = Add(uint8 a, uint8 b)    ->    y = Cast(Add(Cast(a, INT32), Cast(b, INT32)), UINT8)
 *
 * A Cast to a narrower integer keeps the low bits, so a sum wraps as it did. BFLOAT16 runs in
 * FLOAT, as the runtime itself does with FLOAT16. */
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "target/onnxruntime.h"

static const osg_dtype choices[] = {OSG_INT32, OSG_UINT32, OSG_INT64, OSG_FLOAT, OSG_DOUBLE};

/* Each element of its result is an operand's, or depends only on their order. */
static bool only_selects(const osg_node *node)
{
    return node_has(node, MOVES | SELECTS | COMPARISON | LOCATES) ||
           has_word("MaxPool ReduceMax ReduceMin Relu Sign Unique", node->op_type);
}

/* The low bits of its result depend only on the low bits of its operands. */
static bool wraps(const osg_node *node)
{
    return has_word("Add CumProd CumSum Einsum Equal MatMul Mul Neg ReduceProd ReduceSum "
                    "ReduceSumSquare Sub",
                    node->op_type);
}

/* Any integer type that holds its operands gives the same result. */
static bool ignores_width(const osg_node *node)
{
    return wraps(node) || has_word("BitShift Div PRelu Pow ReduceL1", node->op_type);
}

static bool holds_operands(const osg_node *node, int variable, osg_dtype type)
{
    int64_t limit = (int64_t)1 << (type == OSG_FLOAT ? 24 : 53);
    interval exact = dtype_is_float(type) ? (interval){-limit, limit} : type_range(type);

    for (size_t i = 0; i < node->input_count; i++) {
        const fact *f = input_fact(node, i);
        if (osg_node_input(node, i) && input_def(node, i)->type == variable &&
            (!interval_within(f->range, exact) ||
             (f->type == OSG_UINT64 && !interval_is_finite(f->range))))
            return false;
    }
    return true;
}

static osg_dtype type_for_integers(const osg_node *node, const op_operand *def, osg_dtype from,
                                   type_set usable)
{
    for (size_t i = 0; i < COUNT(choices); i++) {
        osg_dtype to = choices[i];
        bool is_wider = dtype_is_integer(to) && dtype_bits(to) >= dtype_bits(from);
        if (usable & ONLY(to) && (only_selects(node) || (is_wider && ignores_width(node))) &&
            holds_operands(node, def->type, to))
            return to;
    }
    bool keeps_bits = def->role == DATA && (wraps(node) || node_has(node, MOVES));
    return keeps_bits && usable & ONLY(OSG_INT64) ? OSG_INT64 : OSG_UNDEFINED;
}

static osg_dtype type_to_run_in(const osg_node *node, const op_operand *def, osg_dtype from,
                                type_set with_kernel)
{
    type_set usable = with_kernel & allowed_types(node->op, node->opset, def, TENSOR);

    if (ONLY(from) & (INTS | ONLY(OSG_BOOL)))
        return type_for_integers(node, def, from, usable);
    /* To these a type is more than a precision. */
    bool reads_type = node_has(node, HAS_BODY | RANDOM | QUANTIZES | CONVERTS) ||
                      has_word("BitCast EyeLike Range", node->op_type);
    return from == OSG_BFLOAT16 && !reads_type && usable & ONLY(OSG_FLOAT) ? OSG_FLOAT
                                                                           : OSG_UNDEFINED;
}

static osg_status run_in(osg_rewriter *rw, osg_node *node, int variable, osg_dtype from,
                         osg_dtype to)
{
    osg_value **inputs = NEW_ARRAY(&rw->scratch, osg_value *, node->input_count);
    osg_value **outputs = NEW_ARRAY(&rw->scratch, osg_value *, node->output_count);

    if (!inputs || !outputs)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < node->input_count; i++) {
        osg_value *x = osg_node_input(node, i);
        inputs[i] = x && input_def(node, i)->type == variable ? osg_emit_cast(rw, x, to) : x;
    }
    osg_node *copy =
        osg_emit_node(rw, node->op_type, inputs, node->input_count, node->output_count);
    osg_put_attrs_of(rw, copy, node);
    for (size_t i = 0; copy && i < node->output_count; i++) {
        osg_value *y = node->outputs[i] ? copy->outputs[i] : NULL;
        outputs[i] = y && output_def(node, i)->type == variable ? osg_emit_cast(rw, y, from) : y;
    }
    TRY(osg_replace_all(rw, node, outputs));
    return osg_changed(rw, "ran %s in %s, not %s", node->op_type, osg_dtype_name(to),
                       osg_dtype_name(from));
}

static bool has_only_tensors(const osg_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && output_fact(node, i)->kind != KIND_TENSOR)
            return false;
    return input_fact(node, 0)->kind == KIND_TENSOR;
}

static osg_status find_release(int *out, osg_context *ctx, const osg_setting *name)
{
    const osg_target *target;

    if (osg_target_find(&target, ctx, osg_setting_text(name)) != OSG_OK ||
        !table_of(target, onnxruntime_rules))
        return setting_fail(ctx, name, "give a target of ONNX Runtime, such as onnxruntime-1.17");
    *out = table_of(target, onnxruntime_rules)->version;
    return OSG_OK;
}

static osg_status cast_to_kernels(osg_rewriter *rw, osg_node *node)
{
    int release = 0;

    if (!is_standard(node) || node->problem || !has_only_tensors(node))
        return OSG_OK;
    TRY(find_release(&release, rw->model->ctx, osg_rewriter_option(rw, "target")));

    kernels k = kernels_for(node, node->opset, release);
    struct kernel_operand lacking = operand_without_kernel(node, &k);
    if (lacking.position < 0)
        return OSG_OK;

    const op_operand *def =
        lacking.position < FIRST_OUTPUT ? input_def(node, (size_t)lacking.position) : NULL;
    osg_dtype from = type_at(node, lacking.position);
    osg_dtype to = def ? type_to_run_in(node, def, from, lacking.types) : OSG_UNDEFINED;
    if (!to)
        return osg_decline(rw, "no type that has a kernel is proven to give the results of %s",
                           osg_dtype_name(from));
    return run_in(rw, node, def->type, from, to);
}

static osg_status check_target(osg_context *ctx, const osg_setting *options)
{
    int release;
    return find_release(&release, ctx, setting_get(options, "target"));
}

const osg_pass pass_cast_to_kernels = {
    .version = OSG_PASS_VERSION,
    .name = "cast-to-kernels",
    .summary = "Put Casts around nodes whose type has no kernel in a release of ONNX Runtime.",
    .effect = OSG_ROUNDING,
    .options = (const osg_option[]){{"target", OSG_OPTION_TEXT, NULL,
                                     "The release, as in onnxruntime-1.17.", .required = true},
                                    {0}},
    .rewrite = cast_to_kernels,
    .check = check_target,
};
