/* What stays FLOAT for a reason that the graph alone shows. */
#include "analysis/sensitivity.h"
#include "fp16.h"

bool is_chosen(const converter *c, const char *option, const osg_value *edge)
{
    return !edge->graph->owner &&
           osg_setting_selects(osg_rewriter_option(c->rw, option), edge->name);
}

/* What the signature allows */

static bool has_variable(const op_operand *operands, int variable, int opset)
{
    for (; operands && operands->name; operands++)
        if (operands->type == variable && operands->role == DATA &&
            exists_at(opset, operands->since, operands->until))
            return true;
    return false;
}

bool follows_node(const osg_node *node, const op_operand *operand)
{
    return operand->type >= T && (has_variable(node->op->inputs, operand->type, node->opset) ||
                                  has_variable(node->op->outputs, operand->type, node->opset));
}

static bool takes_half(const osg_node *node, const op_operand *operand)
{
    return allowed_types(node->op, node->opset, operand, TENSOR) & ONLY(OSG_FLOAT16);
}

/* Whether an input gives the output its type, or an attribute that apply.c sets. */
static bool can_retype(const osg_node *node, const op_operand *output)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i].value && input_def(node, i)->type == output->type)
            return true;
    return node_is(node, "Cast") || node_is(node, "ConstantOfShape");
}

static bool is_typed_tensor(const osg_value *value)
{
    return !value || (fact_of(value)->kind == KIND_TENSOR && fact_of(value)->type);
}

static bool signature_allows(const osg_node *node)
{
    bool follows = false;

    for (size_t i = 0; i < node->input_count + node->output_count; i++) {
        bool is_input = i < node->input_count;
        const osg_value *value =
            is_input ? node->inputs[i].value : node->outputs[i - node->input_count];
        const op_operand *def =
            is_input ? input_def(node, i) : output_def(node, i - node->input_count);
        if (!is_typed_tensor(value))
            return false;
        if (fact_of(value)->type != OSG_FLOAT || !follows_node(node, def))
            continue;
        if (!takes_half(node, def) || (!is_input && (value->pinned || !can_retype(node, def))))
            return false;
        follows = true;
    }
    return follows && !node_is(node, "BitCast");
}

/* ONNX allows these in FLOAT16, but ONNX Runtime or TensorRT has no kernel for it. */
static bool lacks_kernel(const osg_node *node)
{
    if (has_word("ScatterND ScatterElements", node->op_type))
        return !attr_is(node, "reduction", "none");
    return has_word("Upsample Celu Det DFT STFT MeanVarianceNormalization", node->op_type);
}

/* Nodes */

static const value_survey *first_extreme(const converter *c, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (value_is(c, value, TOO_LARGE | TOO_SMALL) && follows_node(node, input_def(node, i)) &&
            !is_clamped(c, value))
            return &c->values[value->id];
    }
    for (size_t i = 0; i < node->output_count; i++)
        if (value_is(c, node->outputs[i], TOO_LARGE | TOO_SMALL))
            return &c->values[node->outputs[i]->id];
    return NULL;
}

static osg_status keep_extreme(converter *c, const osg_node *node, const value_survey *extreme)
{
    osg_rewriter *rw = c->rw;
    const char *name = extreme->cause->name;

    if (!overflows(extreme->peak))
        return osg_decline(rw, "stays FLOAT: \"%s\" is %g, which is too small for FLOAT16", name,
                           extreme->peak);
    if (c->overflow != REFUSE)
        return osg_decline(rw, "stays FLOAT: \"%s\" reaches %g, which overflows FLOAT16", name,
                           extreme->peak);
    return osg_refuse(rw,
                      "%s would overflow FLOAT16, since \"%s\" reaches %g. List the node under "
                      "\"keep\", or set \"overflow\" to keep or clamp",
                      node_label(&rw->scratch, node), name, extreme->peak);
}

/* A bias that fades is lost beside what it is added to, and a trial shows if it is not. */
static bool reads_lossy_table(const converter *c, const osg_node *node)
{
    size_t count = node_is(node, "Add") ? 0 : node_has(node, LAYER) ? 2 : node->input_count;

    for (size_t i = 0; i < count; i++)
        if (value_is(c, osg_node_input(node, i), LOSSY) && follows_node(node, input_def(node, i)))
            return true;
    return false;
}

/* Why the node must stay as it is, or NULL. */
static const char *reason_to_stay(const converter *c, const osg_node *node)
{
    if (gives_any(c, node, QUANTIZED))
        return "quantised layers and what follows them stay FLOAT, like their scales";
    if (gives_any(c, node, WIDENED | FROM_EDGE))
        return "stays FLOAT: the model casts up for it";
    if (gives_any(c, node, DIVISOR | NORMED))
        return "a norm stays FLOAT, since its statistics overflow or vanish easily";
    if (gives_any(c, node, PRECISE) || has_word("Sin Cos Tan", node->op_type))
        return "an angle or a scale of quantisation stays FLOAT";
    return NULL;
}

/* Why it must compute in FLOAT, or NULL. */
static const char *reason_to_compute_wide(const converter *c, const osg_node *node)
{
    if (gives_any(c, node, COUNTED) || reads_any(c, node, COUNTED))
        return "arithmetic on sizes, positions, labels or long sums stays FLOAT";
    if (reads_lossy_table(c, node))
        return "stays FLOAT: FLOAT16 would lose the values of its constant";
    return NULL;
}

static osg_status limit_node(converter *c, const osg_node *node)
{
    osg_rewriter *rw = c->rw;
    precision *limit = &c->limits[node->id];

    if (!(reads_any(c, node, WAS_FLOAT) || gives_any(c, node, WAS_FLOAT)) || node_constant(node) ||
        reads_only_shape(node) || node_has(node, HAS_BODY) ||
        (node_is(node, "Cast") && reads_any(c, node, WAS_HALF)))
        return OSG_OK;
    if (is_kept(c, node))
        return osg_decline(rw, "stays FLOAT, as the recipe asks");
    if (!node->op && node_function(node))
        return osg_decline(rw, "a call of a function stays FLOAT (see inline-functions)");
    if (node_has(node, QUANTIZES))
        return osg_decline(rw, "Q and DQ keep their FLOAT scales");
    if (!node->op || node->op->domain || node->problem || !signature_allows(node) ||
        lacks_kernel(node))
        return osg_decline(rw, "%s stays FLOAT: it is not known to work in FLOAT16 here",
                           node->op_type);
    if (reason_to_stay(c, node))
        return osg_decline(rw, "%s", reason_to_stay(c, node));

    /* A trial can judge a quantiser's fine steps, and the tests for what is not finite. */
    const osg_node *jump = rounding_matters_to(node, FOR_SPEED);
    if (jump && !node_has(jump, QUANTIZES) &&
        !has_word("DynamicQuantizeLinear IsNaN IsInf", jump->op_type))
        return osg_decline(rw, "stays FLOAT: its rounding can decide the result of a later %s",
                           jump->op_type);
    *limit = STORED;
    if (reason_to_compute_wide(c, node))
        return osg_decline(rw, "%s", reason_to_compute_wide(c, node));
    if (first_extreme(c, node))
        return keep_extreme(c, node, first_extreme(c, node));
    *limit = HALF;
    return OSG_OK;
}

/* The edges */

static osg_status check_edge(converter *c, const osg_value *edge, const char *noun)
{
    const value_survey *survey = &c->values[edge->id];

    if (value_is(c, edge, TOO_LARGE) && !is_clamped(c, edge))
        return osg_refuse(
            c->rw,
            "the %s \"%s\" would overflow FLOAT16, since \"%s\" reaches %g. Take it out of \"%ss\"",
            noun, edge->name, survey->cause->name, survey->peak, noun);
    if (edge->pinned)
        return osg_refuse(c->rw, "the %s \"%s\" must stay FLOAT: the model refers to it by name",
                          noun, edge->name);
    return OSG_OK;
}

static osg_status check_input(converter *c, const osg_value *input)
{
    bool chosen = is_chosen(c, "inputs", input);

    c->rw->node_name = input->name;
    if (input->output_count && chosen != is_chosen(c, "outputs", input))
        return osg_refuse(c->rw, "\"%s\" is both an input and an output: convert both or neither",
                          input->name);
    if (!chosen && input->tensor)
        osg_decline(c->rw, "a weight that is also an input stays FLOAT (see freeze-defaults of "
                           "fold-constants)");
    return chosen ? check_edge(c, input, "input") : OSG_OK;
}

osg_status limit_by_rules(converter *c)
{
    const osg_graph *graph = c->rw->model->graph;

    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        const osg_value *input = osg_graph_input(graph, i);
        if (is_model_input(input) && value_is(c, input, WAS_FLOAT))
            TRY(check_input(c, input));
    }
    for (size_t i = 0; i < c->nodes.count; i++) {
        c->rw->node_name = selection_name(c->nodes.at[i]);
        TRY(limit_node(c, c->nodes.at[i]));
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const osg_value *output = osg_graph_output(graph, i);
        if (value_is(c, output, WAS_FLOAT) && is_chosen(c, "outputs", output))
            TRY(check_edge(c, output, "output"));
    }
    c->rw->node_name = NULL;
    return rewriter_status(c->rw);
}
