/* The sizes at which costs are counted. */
#include "costs.h"

#include <string.h>

/* NULL for a fixed dim. */
static const char *dim_name(arena *a, const osg_value *input, int axis)
{
    osg_dim d = value_type(input)->dims[axis];

    if (d.size >= 0)
        return NULL;
    return is_placeholder(d.name) ? arena_printf(a, "%s[%d]", input->name, axis) : d.name;
}

static int declared_rank(const osg_value *value)
{
    const ir_type *type = value_type(value);

    return type && type->kind == KIND_TENSOR ? type->rank : -1;
}

static void offer_dims(nearest *n, arena *a, const osg_model *model)
{
    const osg_value *input;
    const char *name;

    for (size_t i = 0; model && (input = osg_graph_input(model->graph, i)); i++)
        for (int axis = 0; axis < declared_rank(input); axis++)
            if ((name = dim_name(a, input, axis)) && (!n->best || strcmp(n->best, n->wanted))) {
                nearest_offer(n, name);
                n->best = strcmp(name, n->wanted) ? n->best : name;
            }
}

static osg_status check_size(arena *scratch, osg_model *a, osg_model *b, osg_dim_size given)
{
    nearest n = {given.name};

    offer_dims(&n, scratch, a);
    offer_dims(&n, scratch, b);
    TRY(a->ctx->failure);
    if (!n.best)
        return fail(a->ctx, OSG_ERR_ARGUMENT,
                    "a size is given for \"%s\", but the inputs have no symbolic dim", given.name);
    if (strcmp(n.best, given.name))
        return fail(a->ctx, OSG_ERR_ARGUMENT, "no input has a dim \"%s\"; the nearest is \"%s\"",
                    given.name, n.best);
    if (given.size < 0 || given.size > OSG_DIM_MAX)
        return fail(a->ctx, OSG_ERR_ARGUMENT, "the size of \"%s\" must be from 0 to %d", given.name,
                    OSG_DIM_MAX);
    return OSG_OK;
}

osg_status check_sizes(osg_model *a, osg_model *b, const osg_dim_size *sizes, size_t count)
{
    arena scratch = {a->ctx};
    osg_status status = a->ctx->failure = OSG_OK;

    for (size_t i = 0; i < count; i++)
        if (!sizes[i].name)
            return fail(a->ctx, OSG_ERR_ARGUMENT, "a size needs the name of a dim");
    for (size_t i = 0; status == OSG_OK && i < count; i++) {
        status = check_size(&scratch, a, b, sizes[i]);
        for (size_t k = 0; status == OSG_OK && k < i; k++)
            if (!strcmp(sizes[k].name, sizes[i].name))
                status = fail(a->ctx, OSG_ERR_ARGUMENT, "\"%s\" is given two sizes", sizes[i].name);
    }
    arena_free(&scratch);
    return status;
}

static osg_status name_dims(osg_value *input)
{
    arena *a = &input->graph->model->arena;
    ir_type *type = arena_copy(a, value_type(input), sizeof *type);
    osg_dim *dims = type ? NEW_ARRAY(a, osg_dim, type->rank) : NULL;

    if (!dims)
        return OSG_ERR_MEMORY;
    for (int axis = 0; axis < type->rank; axis++)
        dims[axis] = (osg_dim){type->dims[axis].size, dim_name(a, input, axis)};
    type->dims = dims;
    type->origin = NULL;
    return value_set_type(input, type);
}

/* Behind an unknown operator the analysis believes a declared size once the inputs are fixed. One
 * that it doubts while they are open was traced at some other size. */
static void drop_traced_shapes(osg_graph *graph)
{
    EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] &&
                osg_dim_flags_of(osg_dim_of(node->outputs[i], 0)) & OSG_DIM_UNNAMED)
                value_drop_annotation(node->outputs[i]);
        EACH_SUBGRAPH (body, node)
            drop_traced_shapes(body);
    }
}

osg_status analyse_at_sizes(osg_model *twin, const osg_dim_size *sizes, size_t count)
{
    osg_value *input;

    for (size_t i = 0; (input = osg_graph_input(twin->graph, i)); i++)
        if (declared_rank(input) > 0 && !input->tensor)
            TRY(name_dims(input));
    TRY(twin->ctx->failure);
    discard_analysis(twin);
    TRY(analyse_as_it_is(twin));
    if (!count)
        return OSG_OK;
    drop_traced_shapes(twin->graph);
    forget_facts(twin);
    for (size_t i = 0; i < count; i++)
        map_put(&twin->analysis->symbols, name_key(NULL, sizes[i].name),
                (void *)dim_const(twin->analysis->pool, sizes[i].size));
    TRY(twin->ctx->failure);
    return analyse_as_it_is(twin);
}
