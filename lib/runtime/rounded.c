/*   h -> Op -> k    becomes    h -> Identity -> Cast(FLOAT) -> Op -> Cast(FLOAT16) -> k
 *
 * The Identity keeps the runtime from cancelling a Cast against the one before it. Weights stay as
 * they are stored, so a session takes no more memory than the model does. */
#include "runtime/rounded.h"

#include "analysis/analysis.h"
#include "ir/twin.h"

#include <string.h>

enum { DEEPEST_CALL = 1000 };

static type_set half_type_of(const osg_value *value)
{
    const fact *f = fact_of(value);

    return ONLY(f->item ? f->item->type : f->type) & HALVES;
}

type_set halves_in(const osg_graph *graph)
{
    type_set found = 0;

    EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count; i++)
            found |= half_type_of(node->inputs[i].value);
        for (size_t i = 0; i < node->output_count; i++)
            found |= half_type_of(node->outputs[i]);
        EACH_SUBGRAPH (body, node)
            found |= halves_in(body);
    }
    return found;
}

/* A function's values have types only where it is called, so calls are replaced by their bodies. */

static const osg_attr *attribute_of_call(const osg_attr *reference, void *call)
{
    const osg_attr *attr = osg_node_attr(call, reference->reference), *fallback;
    const osg_graph *body = node_function(call)->body;

    for (size_t i = 0; !attr && (fallback = osg_function_default(body, i)); i++)
        attr = strcmp(fallback->name, reference->reference) ? NULL : fallback;
    return attr;
}

/* Moves a node's output to a new node, which makes it from `source`. */
static osg_status compute_from(osg_node **out, osg_value *output, osg_node *before,
                               const char *op_type, osg_value *source)
{
    if (!(*out = node_new(output->graph, before, "", op_type, 1, 1)))
        return output->graph->model->ctx->failure;
    use_set(&(*out)->inputs[0], source);
    node_set_output(*out, 0, output);
    return OSG_OK;
}

static osg_status copy_body(osg_node *call, const ir_function *function, map *copies)
{
    osg_model *model = call->graph->model;
    const osg_graph *body = function->body;

    for (size_t i = 0; i < function->opsets.count; i++)
        if (!osg_model_opset(model, function->opsets.at[i].domain))
            TRY(osg_model_set_opset(model, function->opsets.at[i].domain,
                                    function->opsets.at[i].version));
    for (size_t i = 0; i < osg_graph_input_count(body); i++) {
        const osg_value *given = osg_node_input(call, i);
        if (!map_put(copies, pointer_key(osg_graph_input(body, i)),
                     (void *)(given ? given : &omitted_value)))
            return OSG_ERR_MEMORY;
    }
    TRY(graph_copy_into(call->graph, call, body, copies, attribute_of_call, call));
    for (size_t i = 0; i < MIN(call->output_count, body->outputs.count); i++) {
        osg_value *result = map_get(copies, pointer_key(osg_graph_output(body, i)));
        osg_node *identity;
        if (!call->outputs[i] || !result || result == &omitted_value)
            continue;
        TRY(compute_from(&identity, call->outputs[i], call, "Identity", result));
        call->outputs[i] = NULL;
    }
    return OSG_OK;
}

static osg_status expand_calls(osg_node *first, const osg_node *end, int depth)
{
    for (osg_node *node = first; node != end; node = osg_node_next(node)) {
        const ir_function *function = node_function(node);
        const osg_node *previous = node->previous;
        map copies = {.ctx = node->graph->model->ctx};

        if (!function) {
            EACH_SUBGRAPH (body, node)
                TRY(expand_calls(body->first, NULL, depth + 1));
            continue;
        }
        if (depth > DEEPEST_CALL)
            return fail(copies.ctx, OSG_ERR_REFUSED,
                        "the function \"%s\" is recursive, or lies deeper than %d calls",
                        function->body->name, DEEPEST_CALL);
        osg_status status = copy_body(node, function, &copies);
        map_free(&copies);
        TRY(status);
        TRY(expand_calls(previous ? previous->next : node->graph->first, node, depth + 1));
        TRY(osg_node_remove(node));
    }
    return OSG_OK;
}

static osg_status expand_and_analyse(osg_model *twin)
{
    TRY(twin->functions.count ? expand_calls(twin->graph->first, NULL, 0) : OSG_OK);
    return analyse_model(twin);
}

/* Rounding */

typedef struct rounder {
    osg_dtype *types;    /* by id; OSG_UNDEFINED for all but tensors of the two types */
    osg_value **widened; /* by id */
} rounder;

static osg_dtype type_of(const rounder *r, const osg_value *value)
{
    return value ? r->types[value->id] : OSG_UNDEFINED;
}

/* The edits would make the analysis start over, so the types are taken beforehand. */
static void note_types(rounder *r, const osg_graph *graph)
{
    EACH_NODE (node, graph) {
        bool on_tensors = true;

        for (size_t i = 0; i < node->input_count + node->output_count; i++) {
            const osg_value *value = i < node->input_count ? node->inputs[i].value
                                                           : node->outputs[i - node->input_count];
            const fact *f = fact_of(value);
            on_tensors &= f->kind != KIND_SEQUENCE && f->kind != KIND_OPTIONAL;
            if (f->kind == KIND_TENSOR && half_type_of(value))
                r->types[value->id] = f->type;
        }
        node->mark = on_tensors && node->op && !node->problem && !node->has_graphs &&
                     !node_is(node, "BitCast");
        EACH_SUBGRAPH (body, node)
            note_types(r, body);
    }
}

/* The runtime moves FLOAT16 elements exactly, which spares it the Cast of a whole table. */
static bool needs_widening(const rounder *r, const osg_node *node, size_t index)
{
    osg_dtype type = type_of(r, node->inputs[index].value);
    const op_operand *def = type ? input_def(node, index) : NULL;

    if (!def || def->role == SHAPE_ONLY || def->type < T ||
        !(allowed_types(node->op, node->opset, def, TENSOR) & ONLY(OSG_FLOAT)))
        return false;
    return type != OSG_FLOAT16 || !node_has(node, MOVES) || osg_node_attr(node, "reduction");
}

static osg_status widen_input(rounder *r, osg_use *use)
{
    osg_value *value = use->value, **wide = &r->widened[value->id];
    osg_node *reader = node_within(use->node, value->graph), *node;

    if (!*wide && value->producer) {
        TRY(osg_node_new(&node, reader->graph, reader, "", "Identity", &value, 1, 1));
        value = node->outputs[0];
    }
    if (!*wide) {
        TRY(osg_node_new(&node, reader->graph, reader, "", "Cast", &value, 1, 1));
        TRY(osg_node_set_int(node, "to", OSG_FLOAT));
        *wide = node->outputs[0];
    }
    use_set(use, *wide);
    return OSG_OK;
}

static osg_status round_output(const rounder *r, osg_node *node, size_t index)
{
    osg_value *output = node->outputs[index];
    const char *name = fresh_name(node->graph->model, output->name);
    osg_value *wide = name ? value_named(node->graph, name) : NULL;
    osg_node *cast;

    if (!wide)
        return OSG_ERR_MEMORY;
    TRY(compute_from(&cast, output, node->next, "Cast", wide));
    node->outputs[index] = NULL;
    node_set_output(node, index, wide);
    return osg_node_set_int(cast, "to", type_of(r, output));
}

static osg_status round_graph(rounder *r, osg_graph *graph)
{
    for (osg_node *node = graph->first, *next; node; node = next) {
        bool widens = false;

        next = node->next;
        EACH_SUBGRAPH (body, node)
            TRY(round_graph(r, body));
        for (size_t i = 0; node->mark && i < node->input_count; i++) {
            if (!needs_widening(r, node, i))
                continue;
            TRY(widen_input(r, &node->inputs[i]));
            widens = true;
        }
        for (size_t i = 0; widens && !node_is(node, "Cast") && i < node->output_count; i++)
            TRY(type_of(r, node->outputs[i]) ? round_output(r, node, i) : OSG_OK);
    }
    return OSG_OK;
}

osg_status round_halves(osg_model *twin)
{
    TRY(expand_and_analyse(twin));

    rounder r = {NEW_ARRAY(&twin->arena, osg_dtype, twin->value_ids),
                 NEW_ARRAY(&twin->arena, osg_value *, twin->value_ids)};
    if (!r.types || !r.widened)
        return OSG_ERR_MEMORY;
    note_types(&r, twin->graph);
    return round_graph(&r, twin->graph);
}

osg_status session_open_rounded(session *s, osg_model *model, const extra_output *extra,
                                size_t count)
{
    osg_model *twin = NULL;
    osg_status status = model_twin(&twin, model);

    *s = (session){0};
    if (status == OSG_OK)
        status = round_halves(twin);
    if (status == OSG_OK)
        status = session_open(s, twin, extra, count, false);
    osg_model_free(twin);
    return status;
}

osg_status find_halves(type_set *out, osg_model *model)
{
    osg_model *twin = NULL;
    osg_status status = model->functions.count ? model_twin(&twin, model) : OSG_OK;

    if (status == OSG_OK && twin)
        status = expand_and_analyse(twin);
    *out = status == OSG_OK ? halves_in((twin ? twin : model)->graph) : 0;
    osg_model_free(twin);
    return status;
}
