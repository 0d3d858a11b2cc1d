/* From how far each node may go to how far it does: constants stay as exact as their readers need
 * them, and FLOAT16 is used only where it is worth its Casts. */
#include "fp16.h"

wish wish_of(const converter *c, const plan *p, const osg_use *use)
{
    const osg_node *node = use->node;

    if (!node)
        return is_chosen(c, "outputs", use->value) ? AS_HALF : AS_FLOAT;
    if (reads_only_shape(node))
        return AS_IT_IS;
    if (node->id >= c->node_ids || p->nodes[node->id] == EXACT ||
        !follows_node(node, input_def(node, osg_use_index(use))))
        return AS_FLOAT;
    return p->nodes[node->id] == HALF ? AS_HALF : AS_STORED;
}

/* The most that any use of the value asks for. */
static wish strictest_wish(const converter *c, const plan *p, const osg_value *value)
{
    wish strictest = AS_IT_IS;

    EACH_USE (use, value)
        strictest = MIN(strictest, wish_of(c, p, use));
    return strictest;
}

bool stores_weight(const converter *c, const plan *p, const osg_value *value)
{
    const osg_tensor *tensor = value_is(c, value, WAS_FLOAT) ? osg_value_constant(value) : NULL;

    return tensor && tensor->count > SMALL_DATA && !value_is(c, value, LOSSY | TOO_LARGE) &&
           strictest_wish(c, p, value) == AS_STORED;
}

static void set_precision(const converter *c, plan *p, const osg_node *node, precision chosen)
{
    p->nodes[node->id] = chosen;
    for (size_t i = 0; i < node->output_count; i++)
        if (value_is(c, node->outputs[i], WAS_FLOAT))
            p->halves[node->outputs[i]->id] =
                chosen == HALF && follows_node(node, output_def(node, i));
}

static bool is_computed_half(const converter *c, const plan *p, const osg_value *value)
{
    return value && p->halves[value->id] && !value_is(c, value, FIXED);
}

/* A Cast in front of a comparison, an ArgMax or a Floor gains nothing, and moves its thresholds. */
static bool gains_nothing(const converter *c, const plan *p, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (is_computed_half(c, p, node->inputs[i].value))
            return false;
    return !gives_any(c, node, WAS_FLOAT) ||
           (node_has(node, ROUNDS | COMPARES) && !node_has(node, CONVERTS));
}

static void keep_constants_exact(const converter *c, plan *p, const osg_node *node)
{
    for (size_t i = 0; i < node->output_count; i++) {
        const osg_value *value = node->outputs[i];
        if (!value_is(c, value, WAS_FLOAT) || !value_is(c, value, FIXED))
            continue;
        wish wanted = strictest_wish(c, p, value);
        if (wanted < AS_HALF)
            set_precision(c, p, node, MIN(p->nodes[node->id], wanted == AS_FLOAT ? EXACT : STORED));
    }
}

/* Regions: nodes in FLOAT16 that hang together, each led by one of them. */

typedef struct region {
    uint32_t leader;
    bool pays;
} region;

static region *region_of(region *regions, uint32_t id)
{
    while (regions[id].leader != id)
        id = regions[id].leader = regions[regions[id].leader].leader;
    return &regions[id];
}

static bool pays_for_casts(const converter *c, const plan *p, const osg_node *node)
{
    bool pays = node_has(node, WEIGHTED | RECURRENT);

    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        pays |= value && (is_weight(c, value) || (value->input && p->halves[value->id]));
    }
    for (size_t i = 0; i < node->output_count; i++) {
        const osg_value *value = node->outputs[i];
        pays |= value && value->output_count && is_chosen(c, "outputs", value);
    }
    return pays;
}

static void join_sources(region *regions, const plan *p, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (!value || !value->producer || !p->halves[value->id])
            continue;
        region *own = region_of(regions, node->id),
               *other = region_of(regions, value->producer->id);
        other->pays |= own->pays;
        own->leader = other->leader;
    }
}

/* In a model without any layer, all that can be converted is. */
static osg_status drop_idle_regions(const converter *c, plan *p, arena *memory)
{
    region *regions = NEW_ARRAY(memory, region, c->node_ids);
    bool has_layer = false;

    if (!regions)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < c->nodes.count; i++) {
        const osg_node *node = c->nodes.at[i];
        has_layer |= node_has(node, WEIGHTED | RECURRENT);
        regions[node->id] = (region){node->id, pays_for_casts(c, p, node)};
        if (p->nodes[node->id] == HALF)
            join_sources(regions, p, node);
    }
    for (size_t i = 0; has_layer && i < c->nodes.count; i++) {
        const osg_node *node = c->nodes.at[i];
        if (p->nodes[node->id] == HALF && !region_of(regions, node->id)->pays)
            set_precision(c, p, node, STORED);
    }
    return OSG_OK;
}

osg_status make_plan(plan *out, arena *memory, const converter *c, const precision *limits,
                     bool thrifty)
{
    const osg_graph *graph = c->rw->model->graph;

    *out = (plan){NEW_ARRAY(memory, precision, c->node_ids), NEW_ARRAY(memory, bool, c->value_ids)};
    if (!out->nodes || !out->halves)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        const osg_value *input = osg_graph_input(graph, i);
        out->halves[input->id] =
            is_model_input(input) && value_is(c, input, WAS_FLOAT) && is_chosen(c, "inputs", input);
    }
    for (size_t i = 0; i < c->nodes.count; i++) {
        const osg_node *node = c->nodes.at[i];
        set_precision(c, out, node, gains_nothing(c, out, node) ? EXACT : limits[node->id]);
    }
    TRY(thrifty ? drop_idle_regions(c, out, memory) : OSG_OK);
    for (size_t i = c->nodes.count; i-- > 0;)
        keep_constants_exact(c, out, c->nodes.at[i]);
    return OSG_OK;
}

bool plan_changes(const converter *c, const plan *p)
{
    const osg_graph *graph = c->rw->model->graph;
    bool changes = false;

    for (size_t i = 0; i < c->value_ids; i++)
        changes |= p->halves[i];
    for (size_t i = 0; i < graph->outputs.count; i++)
        changes |= value_is(c, osg_graph_output(graph, i), WAS_FLOAT) &&
                   is_chosen(c, "outputs", osg_graph_output(graph, i));
    for (size_t i = 0; i < c->nodes.count && !changes; i++)
        for (size_t k = 0; k < c->nodes.at[i]->input_count; k++)
            changes |= stores_weight(c, p, c->nodes.at[i]->inputs[k].value);
    return changes;
}
