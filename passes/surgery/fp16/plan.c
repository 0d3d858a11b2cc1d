/* Decides, without editing, which nodes compute in FLOAT16. A walk forwards follows the numbers
 * that FLOAT16 cannot hold; one backwards keeps exact the constants that a FLOAT node reads. */
#include "fp16.h"

#include <math.h>
#include <string.h>

enum { OUT_OF_RANGE = TOO_LARGE | TOO_SMALL };

/* Their results are moderate whatever their inputs are. */
static const char bounded_ops[] =
    "Softmax Hardmax Sigmoid HardSigmoid Tanh Softsign Erf Sin Cos Atan Sign Log "
    "BatchNormalization InstanceNormalization LayerNormalization GroupNormalization "
    "RMSNormalization LpNormalization MeanVarianceNormalization";

static value_plan *plan_of(const converter *c, const osg_value *value)
{
    return &c->values[value->id];
}

static bool is_float(const osg_value *value)
{
    return fact_of(value)->kind == KIND_TENSOR && fact_of(value)->type == OSG_FLOAT;
}

static bool is_chosen(const converter *c, const char *option, const osg_value *edge)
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

/* Whether the operand changes its type with the node. Resize's scales and Dropout's ratio do not.
 */
static bool follows_node(const osg_node *node, const op_operand *operand)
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
        if (!is_float(value) || !follows_node(node, def))
            continue;
        if (!takes_half(node, def) || (!is_input && (value->pinned || !can_retype(node, def))))
            return false;
        follows = true;
    }
    return follows && !node_is(node, "BitCast");
}

static bool reads_only_shape(const osg_node *node)
{
    return node_is(node, "Shape") || node_is(node, "Size");
}

wish wish_of(const converter *c, const osg_use *use)
{
    const osg_node *node = use->node;

    if (!node)
        return is_chosen(c, "outputs", use->value) ? AS_HALF : AS_FLOAT;
    if (reads_only_shape(node))
        return AS_IT_IS;
    return c->converts[node->id] && follows_node(node, input_def(node, osg_use_index(use)))
               ? AS_HALF
               : AS_FLOAT;
}

/* Numbers out of range */

static void note_peak(value_plan *plan, const osg_value *value, float peak, bool is_single)
{
    unsigned found = overflows(peak) ? TOO_LARGE : is_single && vanishes(peak) ? TOO_SMALL : 0;

    if (!found || (plan->traits & TOO_LARGE))
        return;
    plan->traits |= found;
    plan->peak = peak;
    plan->cause = value;
}

static osg_status survey_value(converter *c, const osg_value *value)
{
    osg_tensor *tensor = value->producer ? osg_value_constant(value) : value->tensor;
    value_plan *plan = plan_of(c, value);
    float peak = 0;

    plan->traits |= (osg_value_constant(value) ? FIXED : 0) | (is_float(value) ? WAS_FLOAT : 0);
    if (!tensor || tensor->type != OSG_FLOAT || (plan->traits & SURVEYED))
        return OSG_OK;
    plan->traits |= SURVEYED;
    TRY(find_peak(&peak, tensor));
    note_peak(plan, value, peak, tensor->count == 1);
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
    note_peak(plan_of(c, value), value, peak, f->count == 1);
    for (size_t i = 0; i < node->attrs.count && !node_is(node, "Clip"); i++) {
        const osg_attr *attr = node->attrs.at[i];
        osg_tensor *tensor = osg_attr_tensor(attr, 0);
        peak = attr->type == OSG_ATTR_FLOAT && attr->count ? fabsf(*osg_attr_floats(attr)) : 0;
        if (tensor && tensor->type == OSG_FLOAT)
            TRY(find_peak(&peak, tensor));
        note_peak(plan_of(c, value), value, peak, false);
    }
    return OSG_OK;
}

static void inherit(value_plan *to, const value_plan *from, unsigned traits)
{
    traits &= from->traits;
    if (traits && !(to->traits & TOO_LARGE)) {
        to->cause = from->cause;
        to->peak = from->peak;
    }
    to->traits |= traits;
}

/* Which kinds of extreme number in that input can show in the node's results. */
static unsigned passed_on(const osg_node *node, size_t index)
{
    if (!node->op || node->problem || node->op->domain)
        return 0;
    if (has_word(bounded_ops, node->op_type) || (node_is(node, "Div") && index == 1))
        return 0;
    if (node_is(node, "Clip") && index > 0)
        return TOO_SMALL;
    return node_has(node, ELEMENTWISE | MOVES | RESHAPES) ? OUT_OF_RANGE : TOO_LARGE;
}

static bool is_clamped(const converter *c, const osg_value *value)
{
    return c->overflow == CLAMP && osg_value_constant(value) &&
           (plan_of(c, value)->traits & TOO_LARGE);
}

/* Arithmetic on sizes and indices */

static bool counts(const converter *c, const osg_node *node)
{
    bool any = false;

    if (node_is(node, "Cast") || node_is(node, "CastLike")) {
        osg_dtype from = fact_of(node->inputs[0].value)->type;
        if (dtype_is_integer(from))
            return dtype_bits(from) > 8;
    }
    if (!node_has(node, ELEMENTWISE | MOVES | RESHAPES | REDUCES) && !node_is(node, "Range") &&
        !node_is(node, "CumSum"))
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (!is_float(value))
            continue;
        unsigned traits = plan_of(c, value)->traits;
        if (!(traits & COUNTED) && !((traits & FIXED) && fact_of(value)->count <= SMALL_DATA))
            return false;
        any |= (traits & COUNTED) != 0;
    }
    return any;
}

/* A product of open dims, such as an image's count of pixels, is likely to pass 65504. */
static void survey_sizes(converter *c, const osg_node *cast)
{
    const fact *f = fact_of(cast->inputs[0].value);

    for (int64_t i = 0; f->elems && i < f->count; i++)
        if (!(osg_dim_flags_of(f->elems[i]) & OSG_DIM_DATA) &&
            dim_bounds(f->elems[i]).high > OSG_DIM_MAX)
            note_peak(plan_of(c, cast->outputs[0]), cast->outputs[0],
                      (float)dim_bounds(f->elems[i]).high, false);
}

/* Forwards */

static bool touches_float(const osg_node *node, bool *gives_float)
{
    bool reads_float = false;

    *gives_float = false;
    for (size_t i = 0; i < node->output_count; i++)
        *gives_float |= is_float(node->outputs[i]);
    for (size_t i = 0; i < node->input_count; i++)
        reads_float |= is_float(node->inputs[i].value);
    return reads_float || *gives_float;
}

static bool reads_computed_half(const converter *c, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i].value &&
            (plan_of(c, node->inputs[i].value)->traits & (HALF | FIXED)) == HALF)
            return true;
    return false;
}

static const value_plan *first_extreme(const converter *c, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (is_float(value) && follows_node(node, input_def(node, i)) && !is_clamped(c, value) &&
            (plan_of(c, value)->traits & OUT_OF_RANGE))
            return plan_of(c, value);
    }
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && (plan_of(c, node->outputs[i])->traits & OUT_OF_RANGE))
            return plan_of(c, node->outputs[i]);
    return NULL;
}

static osg_status keep_extreme(converter *c, const osg_node *node, const value_plan *extreme)
{
    osg_rewriter *rw = c->rw;
    const char *name = extreme->cause->name;

    if (!overflows(extreme->peak))
        return osg_decline(rw, "stays FLOAT: \"%s\" is %g, which is 0 in FLOAT16", name,
                           extreme->peak);
    if (c->overflow != REFUSE)
        return osg_decline(rw, "stays FLOAT: \"%s\" reaches %g, which overflows FLOAT16", name,
                           extreme->peak);
    return osg_refuse(rw,
                      "%s would overflow FLOAT16, since \"%s\" reaches %g. List the node under "
                      "\"keep\", or set \"overflow\" to keep or clamp",
                      node_label(&rw->scratch, node), name, extreme->peak);
}

static bool is_widening(const osg_node *node)
{
    return node_is(node, "Cast") && fact_of(node->inputs[0].value)->type == OSG_FLOAT16;
}

static osg_status decide(converter *c, const osg_node *node, bool is_counting)
{
    osg_rewriter *rw = c->rw;
    bool gives_float;

    if (!touches_float(node, &gives_float) || reads_only_shape(node) || is_widening(node) ||
        node_has(node, HAS_BODY))
        return OSG_OK;
    if (osg_setting_selects(osg_rewriter_option(rw, "keep"), selection_name(node)) ||
        osg_setting_selects(osg_rewriter_option(rw, "keep-ops"), node->op_type))
        return osg_decline(rw, "stays FLOAT, as the recipe asks");
    if (!node->op && node_function(node))
        return osg_decline(rw, "a call of a function stays FLOAT (see inline-functions)");
    if (!node->op || node->op->domain || node->problem || node_has(node, QUANTIZES) ||
        !signature_allows(node))
        return osg_decline(rw, "%s stays FLOAT: it is not known to work in FLOAT16 here",
                           node->op_type);
    /* A comparison or an ArgMax gains nothing from a Cast in front of it. */
    if (!gives_float && !reads_computed_half(c, node))
        return OSG_OK;
    const value_plan *extreme = first_extreme(c, node);
    if (is_counting)
        return osg_decline(rw, "arithmetic on sizes or indices stays FLOAT");
    c->converts[node->id] = !extreme;
    return extreme ? keep_extreme(c, node, extreme) : OSG_OK;
}

static void set_half(converter *c, const osg_node *node)
{
    for (size_t i = 0; i < node->output_count; i++) {
        if (!is_float(node->outputs[i]))
            continue;
        unsigned *traits = &plan_of(c, node->outputs[i])->traits;
        bool is_half = c->converts[node->id] && follows_node(node, output_def(node, i));
        *traits = is_half ? *traits | HALF : *traits & ~(unsigned)HALF;
    }
}

static osg_status plan_graph(converter *c, const osg_graph *graph);

/* What enters a body or leaves it is FLOAT. Any of it may come round again. */
static osg_status plan_body(converter *c, const osg_node *node, const osg_graph *body)
{
    value_plan carried = {0};
    unsigned before = 0;

    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i].value)
            inherit(&carried, plan_of(c, node->inputs[i].value), TOO_LARGE);
    do {
        before = carried.traits;
        for (size_t i = 0; i < osg_graph_input_count(body); i++)
            if (is_float(osg_graph_input(body, i)))
                inherit(plan_of(c, osg_graph_input(body, i)), &carried, TOO_LARGE);
        TRY(plan_graph(c, body));
        for (size_t i = 0; i < body->outputs.count; i++)
            inherit(&carried, plan_of(c, osg_graph_output(body, i)), TOO_LARGE);
    } while (carried.traits != before && osg_graph_input_count(body));
    for (size_t i = 0; i < node->output_count; i++)
        if (is_float(node->outputs[i]))
            inherit(plan_of(c, node->outputs[i]), &carried, TOO_LARGE);
    return OSG_OK;
}

static osg_status survey_node(converter *c, const osg_node *node, bool *is_counting)
{
    bool is_fixed = node->op && !node_has(node, RANDOM | HAS_BODY);

    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        TRY(value ? survey_value(c, value) : OSG_OK);
        is_fixed &= !value || (plan_of(c, value)->traits & FIXED) || reads_only_shape(node);
    }
    *is_counting = !node->problem && counts(c, node);
    for (size_t i = 0; i < node->output_count; i++) {
        const osg_value *value = node->outputs[i];
        if (value && is_fixed)
            plan_of(c, value)->traits |= FIXED;
        if (!is_float(value) || !node->op)
            continue;
        plan_of(c, value)->traits |= *is_counting ? COUNTED : 0;
        TRY(survey_result(c, node, value));
        if (node_is(node, "Cast"))
            survey_sizes(c, node);
    }
    return OSG_OK;
}

static osg_status plan_node(converter *c, const osg_node *node)
{
    bool is_counting = false;

    if (node_constant(node))
        return node->outputs[0] ? survey_value(c, node->outputs[0]) : OSG_OK;
    TRY(survey_node(c, node, &is_counting));
    EACH_SUBGRAPH (body, node)
        TRY(plan_body(c, node, body));
    c->rw->node_name = selection_name(node);
    c->converts[node->id] = false;
    TRY(decide(c, node, is_counting));
    set_half(c, node);
    for (size_t k = 0; k < node->output_count && !c->converts[node->id]; k++)
        for (size_t i = 0; is_float(node->outputs[k]) && i < node->input_count; i++)
            if (node->inputs[i].value)
                inherit(plan_of(c, node->outputs[k]), plan_of(c, node->inputs[i].value),
                        passed_on(node, i));
    return OSG_OK;
}

static osg_status plan_graph(converter *c, const osg_graph *graph)
{
    EACH_NODE (node, graph)
        TRY(plan_node(c, node));
    for (size_t i = 0; i < graph->outputs.count; i++)
        TRY(survey_value(c, osg_graph_output(graph, i)));
    return rewriter_status(c->rw);
}

/* Backwards */

static bool is_wanted_exactly(const converter *c, const osg_node *node)
{
    for (size_t i = 0; i < node->output_count; i++) {
        const osg_value *value = node->outputs[i];
        if (!is_float(value) || !(plan_of(c, value)->traits & FIXED))
            continue;
        EACH_USE (use, value)
            if (wish_of(c, use) == AS_FLOAT)
                return true;
    }
    return false;
}

/* The edges */

static osg_status plan_edge(converter *c, const osg_value *edge, const char *noun)
{
    const value_plan *plan = plan_of(c, edge);

    TRY(survey_value(c, edge));
    if ((plan->traits & TOO_LARGE) && !is_clamped(c, edge))
        return osg_refuse(
            c->rw,
            "the %s \"%s\" would overflow FLOAT16, since \"%s\" reaches %g. Take it out of \"%ss\"",
            noun, edge->name, plan->cause->name, plan->peak, noun);
    if (edge->pinned)
        return osg_refuse(c->rw, "the %s \"%s\" must stay FLOAT: the model refers to it by name",
                          noun, edge->name);
    return OSG_OK;
}

static osg_status plan_inputs(converter *c, const osg_graph *graph)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        const osg_value *input = osg_graph_input(graph, i);
        if (!is_model_input(input) || fact_of(input)->type != OSG_FLOAT)
            continue;
        bool chosen = is_chosen(c, "inputs", input);
        c->rw->node_name = input->name;
        if (input->output_count && chosen != is_chosen(c, "outputs", input))
            return osg_refuse(c->rw,
                              "\"%s\" is both an input and an output: convert both or neither",
                              input->name);
        if (chosen) {
            TRY(plan_edge(c, input, "input"));
            plan_of(c, input)->traits |= HALF;
        } else if (input->tensor) {
            osg_decline(c->rw, "a weight that is also an input stays FLOAT (see freeze-defaults of "
                               "fold-constants)");
        }
    }
    return OSG_OK;
}

osg_status plan_conversion(converter *c)
{
    const osg_graph *graph = c->rw->model->graph;

    TRY(plan_inputs(c, graph));
    TRY(plan_graph(c, graph));
    for (size_t i = c->nodes.count; i-- > 0;) {
        const osg_node *node = c->nodes.at[i];
        if (c->converts[node->id] && is_wanted_exactly(c, node)) {
            c->converts[node->id] = false;
            set_half(c, node);
        }
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const osg_value *output = osg_graph_output(graph, i);
        if (is_float(output) && is_chosen(c, "outputs", output))
            TRY(plan_edge(c, output, "output"));
    }
    return rewriter_status(c->rw);
}
