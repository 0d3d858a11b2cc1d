/* Retypes what the plan says, and gives each use that wants the other type a counterpart of its
 * value: a Cast right behind the producer, or a converted copy of a constant. */
#include "fp16.h"

typedef struct editor {
    const converter *c;
    const plan *p;
    osg_model *model;
    osg_rewriter *rw; /* NULL for a twin */
    node_list idle;   /* Casts that no longer change the type */

    /* By id, once they are made: a value as FLOAT16, and as FLOAT. */
    osg_value **narrow, **wide;
} editor;

static osg_status report(const editor *e, const char *name, const char *change)
{
    if (!e->rw)
        return OSG_OK;
    e->rw->node_name = name;
    return osg_changed(e->rw, "%s", change);
}

static osg_status retype(osg_value *value)
{
    const ir_type *type = value_type(value);
    return type ? declare_retyped(value, type, OSG_FLOAT16) : OSG_OK;
}

osg_status cast_behind(osg_value **out, osg_value *value, osg_dtype type)
{
    osg_graph *graph = value->graph;
    const char *stem = arena_printf(&graph->model->arena, "%s_Cast", value->name);
    const char *name = stem ? fresh_name(graph->model, stem) : NULL;
    osg_node *cast =
        node_new(graph, value->producer ? value->producer->next : graph->first, "", "Cast", 1, 1);

    if (!name || !cast || !(*out = value_named(graph, name)))
        return graph->model->ctx->failure;
    use_set(&cast->inputs[0], value);
    node_set_output(cast, 0, *out);
    return osg_node_set_int(cast, "to", type);
}

static osg_status put_cast(const editor *e, osg_value **out, osg_value *value, osg_dtype type)
{
    TRY(cast_behind(out, value, type));
    return report(e, value->name, "put a Cast between FLOAT and FLOAT16");
}

static osg_status store_narrow(const editor *e, osg_value **out, osg_value *value)
{
    const char *stem = arena_printf(&e->model->arena, "%s_half", value->name);
    const char *name = stem ? fresh_name(e->model, stem) : NULL;
    osg_tensor *tensor = NULL;

    TRY(name ? convert_tensor(&tensor, osg_value_constant(value)) : OSG_ERR_MEMORY);
    TRY(osg_graph_add_initializer(out, value->graph, name, tensor));
    return report(e, value->name,
                  value_is(e->c, value, TOO_LARGE) ? "clamped a constant to 65504"
                                                   : "stored a constant as FLOAT16");
}

static osg_status make_narrow(const editor *e, osg_value *value)
{
    osg_value **narrow = &e->narrow[value->id];
    const osg_node *source = value->producer;

    if (!*narrow && source && node_is(source, "Cast") && reads_any(e->c, source, WAS_HALF))
        *narrow = source->inputs[0].value;
    if (*narrow)
        return OSG_OK;
    return osg_value_constant(value) ? store_narrow(e, narrow, value)
                                     : put_cast(e, narrow, value, OSG_FLOAT16);
}

/* Leaves *out NULL if the use has what it wants. */
static osg_status counterpart_for(osg_value **out, const editor *e, const osg_use *use)
{
    osg_value *value = use->value;
    wish wanted = value_is(e->c, value, WAS_FLOAT) ? wish_of(e->c, e->p, use) : AS_IT_IS;

    *out = NULL;
    if (wanted == AS_IT_IS || (wanted == AS_HALF && e->p->halves[value->id]))
        return OSG_OK;
    osg_value **wide = &e->wide[value->id];
    if (wanted == AS_HALF) {
        TRY(make_narrow(e, value));
    } else if (!*wide && e->p->halves[value->id]) {
        TRY(put_cast(e, wide, value, OSG_FLOAT));
    } else if (!*wide && stores_weight(e->c, e->p, value)) {
        TRY(make_narrow(e, value));
        TRY(put_cast(e, wide, e->narrow[value->id], OSG_FLOAT));
    }
    *out = wanted == AS_HALF ? e->narrow[value->id] : *wide;
    return OSG_OK;
}

static osg_status redirect_input(const editor *e, osg_use *use)
{
    osg_value *value = use->value, *counterpart = NULL;

    TRY(counterpart_for(&counterpart, e, use));
    if (!counterpart)
        return OSG_OK;
    use_set(use, counterpart);
    /* A weight that is stored in one type only keeps its name. */
    if (!value->uses && osg_value_constant(value))
        value_swap_names(value, e->narrow[value->id]);
    return OSG_OK;
}

static osg_status retype_filler(osg_node *node)
{
    const osg_attr *filler = osg_node_attr(node, "value");
    osg_tensor *tensor = NULL;

    TRY(filler ? convert_tensor(&tensor, osg_attr_tensor(filler, 0))
               : osg_tensor_new(&tensor, node->graph->model, OSG_FLOAT16, 1, &(int64_t){1},
                                &(uint16_t){0}));
    return osg_node_set_tensor(node, "value", tensor);
}

static osg_status convert_node(editor *e, osg_node *node)
{
    bool is_idle = node_has(node, CONVERTS) && value_is(e->c, node->inputs[0].value, WAS_FLOAT) &&
                   gives_any(e->c, node, WAS_FLOAT | WAS_HALF);

    for (size_t i = 0; i < node->input_count; i++)
        TRY(redirect_input(e, &node->inputs[i]));
    remove_orphans(e->model);
    if (e->p->nodes[node->id] != HALF)
        return OSG_OK;
    node_touch(node);
    for (size_t i = 0; i < node->output_count; i++) {
        osg_value *value = node->outputs[i];
        if (!value || !e->p->halves[value->id])
            continue;
        TRY(value->output_count ? OSG_OK : retype(value));
        if (node_is(node, "Cast"))
            TRY(osg_node_set_int(node, "to", OSG_FLOAT16));
        if (node_is(node, "ConstantOfShape"))
            TRY(retype_filler(node));
    }
    if (is_idle && !vec_push(&e->model->arena, &e->idle, node))
        return OSG_ERR_MEMORY;
    return report(e, selection_name(node), "computes in FLOAT16");
}

void move_output(osg_value *value, osg_value *to)
{
    value_swap_names(value, to);
    for (osg_use *use = value->uses, *next; use; use = next) {
        next = use->next;
        if (!use->node)
            use_set(use, to);
    }
    value_drop_annotation(value);
}

static osg_status report_edge(const editor *e, const osg_value *edge, const char *change)
{
    if (e->rw)
        e->rw->step->shown.effect = OSG_INTERFACE;
    return report(e, edge->name, change);
}

static osg_status convert_output(const editor *e, const osg_use *use)
{
    osg_value *value = use->value, *counterpart = NULL;
    osg_node *producer = value->producer;
    bool is_half = wish_of(e->c, e->p, use) == AS_HALF;

    /* A counterpart that the model had before keeps its own name. */
    if (is_half && e->narrow[value->id] && e->narrow[value->id]->id < e->c->value_ids)
        e->narrow[value->id] = NULL;
    if (is_half && !e->narrow[value->id] && producer && reads_any(e->c, producer, WAS_HALF) &&
        !e->p->halves[value->id])
        TRY(put_cast(e, &e->narrow[value->id], value, OSG_FLOAT16));
    TRY(counterpart_for(&counterpart, e, use));
    /* A nameless node goes by the output's name, and must still be found by "keep". */
    if (counterpart && producer && !*producer->name && e->p->nodes[producer->id] != HALF)
        TRY(osg_node_set_name(producer, value->name));
    if (counterpart)
        move_output(value, counterpart);
    if (!is_half)
        return OSG_OK;
    TRY(retype(use->value));
    return report_edge(e, use->value, "made an output of the model FLOAT16");
}

/* An output that is listed twice moves with the first, and is a new value by the second. */
static osg_status convert_outputs(const editor *e, const osg_graph *graph)
{
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (value_is(e->c, osg_graph_output(graph, i), WAS_FLOAT))
            TRY(convert_output(e, &graph->outputs.at[i]->use));
    return OSG_OK;
}

static osg_status convert_inputs(const editor *e, const osg_graph *graph)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        osg_value *input = osg_graph_input(graph, i);
        osg_tensor *tensor = NULL;

        if (!e->p->halves[input->id])
            continue;
        if (input->tensor) {
            TRY(convert_tensor(&tensor, input->tensor));
            TRY(osg_value_set_tensor(input, tensor));
        }
        TRY(retype(input));
        TRY(report_edge(e, input, "made an input of the model FLOAT16"));
    }
    return OSG_OK;
}

/* ONNX Runtime's CPU provider fails to load a model with a Cast from FLOAT16 to FLOAT16 between
 * two nodes that it runs in FLOAT. */
static osg_status remove_idle_cast(const editor *e, osg_node *cast)
{
    if (!e->rw)
        return osg_value_replace_uses(cast->outputs[0], cast->inputs[0].value);
    TRY(rewriter_focus(e->rw, cast));
    TRY(osg_replace(e->rw, cast, cast->inputs[0].value));
    return osg_changed(e->rw, "removed a Cast that has become idle");
}

static osg_status convert_graph(editor *e, osg_graph *graph)
{
    EACH_NODE (node, graph) {
        if (node->id >= e->c->node_ids)
            continue;
        TRY(convert_node(e, node));
        EACH_SUBGRAPH (body, node)
            TRY(convert_graph(e, body));
    }
    return convert_outputs(e, graph);
}

osg_status apply_plan(const converter *c, const plan *p, osg_model *model)
{
    editor e = {c,
                p,
                model,
                model == c->rw->model ? c->rw : NULL,
                .narrow = NEW_ARRAY(&model->arena, osg_value *, c->value_ids),
                .wide = NEW_ARRAY(&model->arena, osg_value *, c->value_ids)};

    if (!e.narrow || !e.wide)
        return OSG_ERR_MEMORY;
    model->tracks_orphans = true;
    TRY(convert_inputs(&e, model->graph));
    TRY(convert_graph(&e, model->graph));
    TRY(e.rw ? redeclare_after(e.rw, NULL) : OSG_OK);
    for (size_t i = 0; i < e.idle.count; i++)
        TRY(e.idle.at[i]->removed ? OSG_OK : remove_idle_cast(&e, e.idle.at[i]));
    remove_orphans(model);
    return OSG_OK;
}
