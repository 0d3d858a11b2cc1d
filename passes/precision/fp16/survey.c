/* Follows through the graph what FLOAT16 would spoil: forwards the numbers that it cannot hold, and
 * backwards the uses that need more digits than it has. */
#include "fp16.h"
#include "rewrite/pairs.h"

#include <onnxsurgeon/emit.h>

#include <math.h>

enum { OUT_OF_RANGE = TOO_LARGE | TOO_SMALL };
static const op_traits SIMPLE = ELEMENTWISE | MOVES | RESHAPES;

/* Their results are moderate whatever their inputs are. */
static const char bounded_ops[] =
    "Softmax Hardmax Sigmoid HardSigmoid Tanh Softsign Erf Sin Cos Atan Sign Log "
    "LpNormalization MeanVarianceNormalization";

static value_survey *survey_of(const converter *c, const osg_value *value)
{
    return &c->values[value->id];
}

bool value_is(const converter *c, const osg_value *value, unsigned traits)
{
    return value && value->id < c->value_ids && survey_of(c, value)->traits & traits;
}

bool reads_any(const converter *c, const osg_node *node, unsigned traits)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (value_is(c, node->inputs[i].value, traits))
            return true;
    return false;
}

bool gives_any(const converter *c, const osg_node *node, unsigned traits)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (value_is(c, node->outputs[i], traits))
            return true;
    return false;
}

bool is_weight(const converter *c, const osg_value *value)
{
    return value_is(c, value, FIXED) && fact_of(value)->count > SMALL_DATA;
}

bool is_kept(const converter *c, const osg_node *node)
{
    return osg_setting_selects(osg_rewriter_option(c->rw, "keep"), selection_name(node)) ||
           osg_setting_selects(osg_rewriter_option(c->rw, "keep-ops"), node->op_type);
}

bool is_clamped(const converter *c, const osg_value *value)
{
    return c->overflow == CLAMP && osg_value_constant(value) && value_is(c, value, TOO_LARGE);
}

bool reads_only_shape(const osg_node *node)
{
    return node_is(node, "Shape") || node_is(node, "Size");
}

/* Numbers out of range */

static void note_peak(converter *c, const osg_value *value, float peak, bool is_single)
{
    unsigned found = overflows(peak) ? TOO_LARGE : is_single && fades(peak) ? TOO_SMALL : 0;

    if (found && !value_is(c, value, TOO_LARGE))
        *survey_of(c, value) = (value_survey){survey_of(c, value)->traits | found, peak, value};
}

/* Samples may never pick the row that is lost. Among the many rows of an embedding, some that no
 * input has trained are next to 0, and do not matter. */
static bool is_lookup_table(const osg_value *value, const osg_tensor *tensor)
{
    enum { LARGEST_TABLE = 1 << 16 };

    EACH_USE (use, value)
        if (use->node && node_has(use->node, MOVES) && use->node->input_count > 1 &&
            input_def(use->node, 1)->role == INDICES)
            return tensor->count <= LARGEST_TABLE;
    return false;
}

static osg_status survey_value(converter *c, const osg_value *value)
{
    osg_tensor *tensor = value->producer ? osg_value_constant(value) : value->tensor;
    osg_dtype type = fact_of(value)->kind == KIND_TENSOR ? fact_of(value)->type : OSG_UNDEFINED;
    unsigned *traits = &survey_of(c, value)->traits;
    tensor_survey found;

    *traits |= (osg_value_constant(value) ? FIXED : 0) | (type == OSG_FLOAT ? WAS_FLOAT : 0) |
               (type == OSG_FLOAT16 ? WAS_HALF : 0);
    if (!tensor || tensor->type != OSG_FLOAT || (*traits & SURVEYED))
        return OSG_OK;
    bool is_table = is_lookup_table(value, tensor);
    TRY(survey_tensor(&found, tensor, is_table));
    note_peak(c, value, found.peak, false);
    note_peak(c, value, found.faded, is_table || tensor->count == 1);
    *traits |= SURVEYED | (found.faded > 0 ? LOSSY : 0);
    *traits |= found.counts && !overflows(found.peak) ? COUNTED | LOSSY : 0;
    return OSG_OK;
}

/* What the analysis has computed, and what attributes bring in, such as Pad's value. */
static osg_status survey_result(converter *c, const osg_node *node, const osg_value *value)
{
    const fact *f = fact_of(value);
    float peak = 0;

    for (int64_t i = 0; f->data && i < f->count; i++) {
        float x = fabsf(((const float *)f->data)[i]);
        peak = isfinite(x) ? fmaxf(peak, x) : peak;
    }
    note_peak(c, value, peak, f->count == 1);
    for (size_t i = 0; i < node->attrs.count && !node_is(node, "Clip"); i++) {
        const osg_attr *attr = node->attrs.at[i];
        osg_tensor *tensor = osg_attr_tensor(attr, 0);
        tensor_survey found = {
            attr->type == OSG_ATTR_FLOAT && attr->count ? fabsf(*osg_attr_floats(attr)) : 0};
        if (tensor && tensor->type == OSG_FLOAT)
            TRY(survey_tensor(&found, tensor, false));
        note_peak(c, value, found.peak, tensor != NULL);
    }
    return OSG_OK;
}

/* A product of open dims, such as an image's count of pixels, is likely to pass 65504. */
static void survey_sizes(converter *c, const osg_node *cast)
{
    const fact *f = fact_of(cast->inputs[0].value);

    for (int64_t i = 0; f->elems && i < f->count; i++)
        if (!(osg_dim_flags_of(f->elems[i]) & OSG_DIM_DATA) &&
            dim_bounds(f->elems[i]).high > OSG_DIM_MAX)
            note_peak(c, cast->outputs[0], (float)dim_bounds(f->elems[i]).high, false);
}

static void inherit(value_survey *to, const value_survey *from, unsigned traits)
{
    traits &= from->traits;
    if (traits & OUT_OF_RANGE && !(to->traits & TOO_LARGE)) {
        to->cause = from->cause;
        to->peak = from->peak;
    }
    to->traits |= traits;
}

static bool has_exponent(const osg_node *node, double least, double most)
{
    double exponent;

    return node_is(node, "Pow") && osg_is_uniform(&exponent, node->inputs[1].value) &&
           exponent >= least && exponent <= most;
}

/* Which kinds of extreme number in that input can show in the node's results. */
static unsigned extremes_passed_on(const osg_node *node, size_t index)
{
    if (!node->op || node->problem || node->op->domain || node_has(node, NORMALIZES | QUANTIZES))
        return 0;
    if (has_word(bounded_ops, node->op_type) || (node_is(node, "Div") && index == 1))
        return 0;
    if (node_is(node, "Reciprocal") || has_exponent(node, -INFINITY, 0))
        return 0;
    if (node_is(node, "Clip") && index > 0)
        return TOO_SMALL;
    return TOO_LARGE | CLAMPED | (node_has(node, SIMPLE) ? TOO_SMALL : 0);
}

static void inherit_extremes(converter *c, const osg_node *node, const osg_value *output)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        unsigned passed = extremes_passed_on(node, i);
        if (value && is_clamped(c, value) && !is_kept(c, node))
            survey_of(c, output)->traits |= passed & CLAMPED;
        else if (value)
            inherit(survey_of(c, output), survey_of(c, value), passed);
    }
}

/* What a node makes of its inputs */

/* Whether some FLOAT input has the trait, and the others have it or are small constants. */
static bool reads_only(const converter *c, const osg_node *node, unsigned trait, unsigned others)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (value_is(c, value, WAS_FLOAT) && !value_is(c, value, trait | others) &&
            !(value_is(c, value, FIXED) && !is_weight(c, value)))
            return false;
    }
    return reads_any(c, node, trait);
}

static int open_dims(const osg_value *value)
{
    const fact *f = fact_of(value);
    int count = 0;

    for (int i = 0; i < f->rank; i++)
        count += dim_bounds(f->dims[i]).low != dim_bounds(f->dims[i]).high;
    return count;
}

static bool counts(const converter *c, const osg_node *node)
{
    const osg_value *x = osg_node_input(node, 0);

    if (node_has(node, CONVERTS) && dtype_is_integer(fact_of(x)->type))
        return !type_holds(OSG_FLOAT16, fact_of(x));
    /* A sum over a dim of any length outgrows whatever was measured. */
    if (node_is(node, "Range") ||
        (node_has(node, SUMS) &&
         (!node_has(node, REDUCES) || open_dims(node->outputs[0]) < open_dims(x))))
        return true;
    if (node_has(node, MOVES | RESHAPES))
        return reads_any(c, node, COUNTED);
    return node_has(node, ELEMENTWISE | REDUCES) && !has_word(bounded_ops, node->op_type) &&
           reads_only(c, node, COUNTED, 0);
}

static bool multiplies_itself(const osg_node *node)
{
    return (node_is(node, "Mul") || node_has(node, LAYER)) &&
           osg_node_input(node, 0) == osg_node_input(node, 1);
}

/* A mean may also be written as a pool, or as a product with a constant. */
static bool reduces(const converter *c, const osg_node *node)
{
    return node_has(node, REDUCES) || has_word("GlobalAveragePool GlobalLpPool", node->op_type) ||
           (node_has(node, LAYER) && multiplies_itself(node)) ||
           (node_has(node, LAYER | POOLS) && reads_any(c, node, SQUARE));
}

static bool dequantizes(const osg_node *node)
{
    return node_has(node, QUANTIZES) || node_is(node, "DynamicQuantizeLinear");
}

static bool reads_dequantized(const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_node *source = osg_node_of(node->inputs[i].value);
        while (source && node_has(source, MOVES | RESHAPES))
            source = osg_node_of(osg_node_input(source, 0));
        if (source && dequantizes(source))
            return true;
    }
    return false;
}

static bool has_weights(const converter *c, const osg_node *node)
{
    for (size_t i = 0; node_has(node, WEIGHTED | RECURRENT) && i < node->input_count; i++)
        if (is_weight(c, node->inputs[i].value))
            return true;
    return false;
}

static unsigned traits_of_result(const converter *c, const osg_node *node)
{
    const osg_value *x = osg_node_input(node, 0);
    unsigned traits = counts(c, node) ? COUNTED : 0;

    if (node_has(node, CONVERTS) && !value_is(c, x, FIXED) &&
        ONLY(fact_of(x)->type) & (ONLY(OSG_FLOAT16) | BFLOAT))
        traits |= x->producer || x->graph->owner ? WIDENED : FROM_EDGE;
    if (reads_any(c, node, WIDENED))
        traits |= WIDENED;
    if (reads_any(c, node, FROM_EDGE) && !has_weights(c, node))
        traits |= FROM_EDGE;
    if (dequantizes(node) ||
        (has_weights(c, node) ? reads_dequantized(node) : reads_any(c, node, QUANTIZED)))
        traits |= QUANTIZED;
    if (reduces(c, node) || (node_has(node, SIMPLE) && reads_only(c, node, REDUCED, COUNTED)))
        traits |= REDUCED;
    if (has_exponent(node, 2, INFINITY) || (node_is(node, "Mul") && multiplies_itself(node)) ||
        (node_has(node, SIMPLE) && reads_only(c, node, SQUARE, COUNTED)))
        traits |= SQUARE;
    return traits;
}

/* Forwards */

static osg_status survey_graph(converter *c, const osg_graph *graph);

/* Anything that enters a body or leaves it may come round again. */
static osg_status survey_body(converter *c, const osg_node *node, const osg_graph *body)
{
    enum { CARRIED = TOO_LARGE | COUNTED };
    value_survey carried = {0};
    unsigned before = 0;

    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i].value)
            inherit(&carried, survey_of(c, node->inputs[i].value), CARRIED);
    do {
        before = carried.traits;
        for (size_t i = 0; i < osg_graph_input_count(body); i++)
            if (fact_of(osg_graph_input(body, i))->type == OSG_FLOAT)
                inherit(survey_of(c, osg_graph_input(body, i)), &carried, CARRIED);
        TRY(survey_graph(c, body));
        for (size_t i = 0; i < body->outputs.count; i++)
            inherit(&carried, survey_of(c, osg_graph_output(body, i)), CARRIED);
    } while (carried.traits != before && osg_graph_input_count(body));
    for (size_t i = 0; i < node->output_count; i++)
        if (fact_of(node->outputs[i])->type == OSG_FLOAT)
            inherit(survey_of(c, node->outputs[i]), &carried, CARRIED);
    return OSG_OK;
}

static osg_status survey_node(converter *c, const osg_node *node)
{
    bool is_fixed = node->op && !node_has(node, RANDOM | HAS_BODY);

    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        TRY(value ? survey_value(c, value) : OSG_OK);
        is_fixed &= !value || value_is(c, value, FIXED) || reads_only_shape(node);
    }
    EACH_SUBGRAPH (body, node)
        TRY(survey_body(c, node, body));
    for (size_t i = 0; i < node->output_count; i++) {
        const osg_value *value = node->outputs[i];
        if (!value)
            continue;
        TRY(survey_value(c, value));
        survey_of(c, value)->traits |= is_fixed ? FIXED : 0;
        if (!value_is(c, value, WAS_FLOAT) || !node->op || node->problem || node_constant(node))
            continue;
        survey_of(c, value)->traits |= traits_of_result(c, node);
        TRY(survey_result(c, node, value));
        if (node_is(node, "Cast"))
            survey_sizes(c, node);
        inherit_extremes(c, node, value);
    }
    return OSG_OK;
}

static osg_status survey_graph(converter *c, const osg_graph *graph)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        TRY(survey_value(c, osg_graph_input(graph, i)));
    EACH_NODE (node, graph)
        TRY(survey_node(c, node));
    for (size_t i = 0; i < graph->outputs.count; i++)
        TRY(survey_value(c, osg_graph_output(graph, i)));
    return rewriter_status(c->rw);
}

/* Backwards */

static bool takes_divisor(const osg_node *node, size_t index)
{
    return index ? node_is(node, "Div")
                 : node_is(node, "Sqrt") || node_is(node, "Reciprocal") ||
                       has_exponent(node, -INFINITY, 0.5);
}

/* From a norm's divisor back through its sums and squares, to the subtraction of the mean. */
static bool is_statistic(const converter *c, const osg_node *node, size_t index)
{
    const osg_value *value = node->inputs[index].value;
    const osg_node *source = value->producer;

    if (!gives_any(c, node, DIVISOR))
        return takes_divisor(node, index) && value_is(c, value, REDUCED);
    return value_is(c, value, REDUCED | SQUARE) ||
           (source && node_is(source, "Sub") && value_is(c, source->inputs[1].value, REDUCED));
}

static bool needs_precision(const converter *c, const osg_node *node, size_t index)
{
    const osg_node *source = node->inputs[index].value->producer;

    if (source && has_weights(c, source))
        return false;
    return has_word("Sin Cos Tan", node->op_type) || (node_has(node, QUANTIZES) && index == 1) ||
           (gives_any(c, node, PRECISE) && !reads_only_shape(node));
}

static void mark_needs(converter *c, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (value_is(c, value, WAS_FLOAT))
            survey_of(c, value)->traits |= (is_statistic(c, node, i) ? DIVISOR : 0) |
                                           (needs_precision(c, node, i) ? PRECISE : 0);
    }
}

/* A norm's scale and bias count as part of it, since runtimes fuse them into one kernel. */
static bool normalizes(const converter *c, const osg_node *node)
{
    bool is_affine = node_is(node, "Mul") || node_is(node, "Add");

    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (value_is(c, value, REDUCED) && value_is(c, value, DIVISOR | NORMED))
            return node_has(node, SIMPLE);
        if (is_affine && value_is(c, value, NORMED) && value_is(c, osg_node_input(node, !i), FIXED))
            return true;
    }
    return false;
}

osg_status survey_model(converter *c)
{
    bool has_quantized_layer = false;

    TRY(survey_graph(c, c->rw->model->graph));
    for (size_t i = c->nodes.count; i-- > 0;)
        mark_needs(c, c->nodes.at[i]);
    for (size_t i = 0; i < c->nodes.count; i++) {
        const osg_node *node = c->nodes.at[i];
        if (normalizes(c, node) && value_is(c, node->outputs[0], WAS_FLOAT))
            survey_of(c, node->outputs[0])->traits |= NORMED;
        c->requantizes |= has_quantized_layer && node_is(node, "QuantizeLinear") &&
                          !value_is(c, node->inputs[0].value, FIXED);
        has_quantized_layer |= node_has(node, WEIGHTED) && reads_dequantized(node);
    }
    return rewriter_status(c->rw);
}
