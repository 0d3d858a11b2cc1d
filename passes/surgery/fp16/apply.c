/* Retypes what the plan says, and gives each use that wants the other type a twin of its value: a
 * Cast right behind the producer, or a converted copy of a constant. */
#include "fp16.h"
#include "rewrite/emit.h"

static osg_status retype(osg_value *value)
{
    const ir_type *type = value_type(value);
    return type ? declare_retyped(value, type, OSG_FLOAT16) : OSG_OK;
}

static osg_status store_twin(converter *c, osg_value *value, value_plan *plan)
{
    osg_tensor *tensor = NULL;

    TRY(halve_tensor(&tensor, osg_value_constant(value)));
    emit_at(c->rw, value->graph, NULL);
    plan->twin = osg_emit_tensor(c->rw, tensor);
    if (plan->traits & TOO_LARGE)
        return osg_changed(c->rw, "clamped a constant that reaches %g to 65504", plan->peak);
    return osg_changed(c->rw, "stored a constant as FLOAT16");
}

static osg_status make_twin(converter *c, osg_value *value, value_plan *plan)
{
    osg_node *producer = value->producer;

    c->rw->node_name = value->name;
    if (osg_value_constant(value))
        return store_twin(c, value, plan);
    emit_at(c->rw, value->graph, producer ? producer->next : value->graph->first);
    plan->twin = osg_emit_cast(c->rw, value, plan->traits & HALF ? OSG_FLOAT : OSG_FLOAT16);
    return osg_changed(c->rw, "put a Cast between FLOAT and FLOAT16");
}

/* Leaves *out NULL if the use has the type that it wants. */
static osg_status twin_for(osg_value **out, converter *c, const osg_use *use)
{
    value_plan *plan = &c->values[use->value->id];
    wish wanted = plan->traits & WAS_FLOAT ? wish_of(c, use) : AS_IT_IS;

    *out = NULL;
    if (wanted == AS_IT_IS || (wanted == AS_HALF) == ((plan->traits & HALF) != 0))
        return OSG_OK;
    if (!plan->twin)
        TRY(make_twin(c, use->value, plan));
    *out = plan->twin;
    return OSG_OK;
}

static osg_status redirect_input(converter *c, osg_use *use)
{
    osg_value *value = use->value, *twin = NULL;

    TRY(value ? twin_for(&twin, c, use) : OSG_OK);
    if (!twin)
        return OSG_OK;
    use_set(use, twin);
    /* A weight that is needed in one type only keeps its name. */
    if (!value->uses && twin->tensor && twin->graph == value->graph)
        value_swap_names(value, twin);
    return OSG_OK;
}

static osg_status retype_filler(osg_rewriter *rw, osg_node *node)
{
    const osg_attr *filler = osg_node_attr(node, "value");
    osg_tensor *tensor = NULL;

    TRY(filler ? halve_tensor(&tensor, osg_attr_tensor(filler, 0))
               : osg_tensor_new(&tensor, rw->model, OSG_FLOAT16, 1, &(int64_t){1}, &(uint16_t){0}));
    return osg_node_set_tensor(node, "value", tensor);
}

static osg_status convert_node(converter *c, osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        TRY(redirect_input(c, &node->inputs[i]));
    remove_orphans(c->rw->model);
    if (!c->converts[node->id])
        return OSG_OK;
    node_touch(node);
    for (size_t i = 0; i < node->output_count; i++) {
        osg_value *value = node->outputs[i];
        if (!value || !(c->values[value->id].traits & HALF))
            continue;
        TRY(value->output_count ? OSG_OK : retype(value));
        if (node_is(node, "Cast"))
            TRY(osg_node_set_int(node, "to", OSG_FLOAT16));
        if (node_is(node, "ConstantOfShape"))
            TRY(retype_filler(c->rw, node));
    }
    c->rw->node_name = selection_name(node);
    return osg_changed(c->rw, "computes in FLOAT16");
}

/* The twin takes the output's name. */
static osg_status move_output(converter *c, osg_value *value, osg_value *twin)
{
    osg_node *producer = value->producer;

    /* A nameless node goes by that name, and must still be found by "keep". */
    if (producer && !*producer->name && !c->converts[producer->id])
        TRY(osg_node_set_name(producer, value->name));
    value_swap_names(value, twin);
    for (osg_use *use = value->uses, *next; use; use = next) {
        next = use->next;
        if (!use->node)
            use_set(use, twin);
    }
    value_drop_annotation(value);
    return OSG_OK;
}

static osg_status report_edge(osg_rewriter *rw, const osg_value *edge, const char *noun)
{
    rw->node_name = edge->name;
    rw->step->shown.effect = OSG_INTERFACE;
    return osg_changed(rw, "made an %s of the model FLOAT16", noun);
}

static osg_status convert_outputs(converter *c, osg_graph *graph)
{
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const osg_use *use = &graph->outputs.at[i]->use;
        osg_value *twin = NULL;

        /* An output that is listed twice has moved with the first. */
        if (use->value->id >= c->rw->first_new_value ||
            !(c->values[use->value->id].traits & WAS_FLOAT))
            continue;
        bool is_half = wish_of(c, use) == AS_HALF;
        TRY(twin_for(&twin, c, use));
        TRY(twin ? move_output(c, use->value, twin) : OSG_OK);
        if (!is_half)
            continue;
        TRY(retype(use->value));
        TRY(report_edge(c->rw, use->value, "output"));
    }
    return OSG_OK;
}

static osg_status convert_inputs(converter *c, osg_graph *graph)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        osg_value *input = osg_graph_input(graph, i);
        osg_tensor *tensor = NULL;

        if (!(c->values[input->id].traits & HALF))
            continue;
        if (input->tensor) {
            TRY(halve_tensor(&tensor, input->tensor));
            TRY(osg_value_set_tensor(input, tensor));
        }
        TRY(retype(input));
        TRY(report_edge(c->rw, input, "input"));
    }
    return OSG_OK;
}

osg_status apply_conversion(converter *c)
{
    osg_graph *graph = c->rw->model->graph;

    TRY(convert_inputs(c, graph));
    for (size_t i = 0; i < c->nodes.count; i++)
        TRY(convert_node(c, c->nodes.at[i]));
    for (size_t i = 0; i < c->nodes.count; i++)
        EACH_SUBGRAPH (body, c->nodes.at[i])
            TRY(convert_outputs(c, body));
    return convert_outputs(c, graph);
}
