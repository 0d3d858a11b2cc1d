/* Lists the INT64 tensors, with where each comes from and whether it fits INT32. */
#include "narrow.h"

#include "ops/element.h"

bool may_touch(const narrower *n, const osg_node *node)
{
    return node->id >= n->old_nodes || !n->left_out[node->id];
}

bool is_wide(const osg_value *value)
{
    const fact *f = fact_of(value);
    return f->kind == KIND_TENSOR && f->type == OSG_INT64;
}

bool fits_int32(interval range)
{
    return interval_within(range, type_range(OSG_INT32));
}

bool is_cast_to(const osg_node *node, osg_dtype type)
{
    return node_is(node, "Cast") && attr_int(node, "to") == type;
}

static source source_of_result(const narrower *n, const osg_node *node, const fact *result)
{
    source least = FROM_CONSTANTS;
    bool sized_by_inputs = false;

    if (!node->op || node->problem || node->has_graphs)
        return FROM_DATA;
    if (node_is(node, "Shape") || node_is(node, "Size"))
        return FROM_SHAPES;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!node->inputs[i].value)
            continue;
        least = MIN(least, n->plans[node->inputs[i].value->id].source);
        sized_by_inputs |= input_def(node, i)->role == SIZES;
    }
    if (least == FROM_CONSTANTS && result->data && may_touch(n, node))
        return FROM_CONSTANTS;
    bool few = result->count < 0 ? !sized_by_inputs : result->count <= SMALL_SYMBOLIC;
    return few ? MIN(least, FROM_SHAPES) : FROM_DATA;
}

static bool scan_value(narrower *n, osg_value *value)
{
    value_plan *plan = &n->plans[value->id];
    const osg_node *node = value->producer;

    if (osg_value_constant(value))
        plan->source = FROM_CONSTANTS;
    else if (node)
        plan->source = source_of_result(n, node, fact_of(value));
    if (!is_wide(value))
        return true;
    plan->fits = fits_int32(fact_of(value)->range) || !fact_of(value)->count;
    plan->from_cast = node && node_is(node, "Cast") && plan->fits && !value->pinned &&
                      may_touch(n, node) && !is_wide(node->inputs[0].value);
    plan->was_narrow = plan->from_cast && input_fact(node, 0)->type == OSG_INT32;
    return vec_push(&n->memory, &n->values, value);
}

static bool scan_graph(narrower *n, osg_graph *graph)
{
    bool ok = true;

    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        ok = ok && scan_value(n, osg_graph_input(graph, i));
    EACH_INITIALIZER (value, graph)
        ok = ok && (value->input || scan_value(n, value));
    EACH_NODE (node, graph) {
        EACH_SUBGRAPH (body, node)
            ok = ok && scan_graph(n, body);
        ok = ok && vec_push(&n->memory, &n->nodes, node);
        for (size_t i = 0; i < node->output_count; i++)
            ok = ok && (!node->outputs[i] || scan_value(n, node->outputs[i]));
    }
    return ok;
}

void forget_values(void *state)
{
    narrower *n = state;
    osg_context *ctx = n->rw->model->ctx;

    arena_free(&n->memory);
    map_free(&n->readers);
    *n = (narrower){.rw = n->rw,
                    .left_out = n->left_out,
                    .old_nodes = n->old_nodes,
                    .memory = {.ctx = ctx},
                    .readers = {.ctx = ctx}};
}

osg_status scan_values(narrower *n)
{
    osg_model *model = n->rw->model;

    TRY(rewriter_focus(n->rw, NULL));
    TRY(analyse_model(model));
    if (n->scanned_at == model->edits + 1)
        return OSG_OK;
    forget_values(n);
    n->scanned_at = model->edits + 1;
    n->plans = NEW_ARRAY(&n->memory, value_plan, model->value_ids);
    n->groups = NEW_ARRAY(&n->memory, type_group *, model->node_ids);
    if (!n->plans || !n->groups || !scan_graph(n, model->graph))
        return OSG_ERR_MEMORY;
    return rewriter_status(n->rw);
}

osg_status read_large_constants(narrower *n)
{
    osg_rewriter *rw = n->rw;

    for (size_t i = 0; i < n->values.count; i++) {
        osg_value *value = n->values.at[i];
        fact ranged = *fact_of(value);
        if (!value->uses || !osg_value_constant(value) || ranged.data ||
            interval_is_finite(ranged.range))
            continue;
        const fact *whole = read_constant(rw, value);
        if (whole) {
            ranged.range = data_range(whole);
            ranged.self = NULL;
            /* So that what is computed from it is analysed again, and gains a range too. */
            value_touch(value);
            value->fact = fact_keep(&rw->model->arena, &ranged);
        }
        TRY(rewriter_focus(rw, NULL));
    }
    return OSG_OK;
}
