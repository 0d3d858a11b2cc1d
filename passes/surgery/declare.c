#include "declare.h"

#include <string.h>

static bool names(const osg_setting *list, const char *name, nearest *meant)
{
    for (size_t i = 0; i < osg_setting_count(list); i++) {
        if (!strcmp(list->items[i]->text, name))
            return true;
        nearest_offer(meant, list->items[i]->text);
    }
    return false;
}

osg_status check_declarations(osg_context *ctx, const osg_setting *options, const char *first,
                              const char *second)
{
    const osg_setting *mappings[] = {setting_get(options, "types"), setting_get(options, "shapes")};

    for (size_t m = 0; m < COUNT(mappings); m++) {
        for (size_t i = 0; i < osg_setting_count(mappings[m]); i++) {
            const osg_setting *key = mappings[m]->keys[i];
            nearest meant = {.wanted = key->text};
            if (!names(setting_get(options, first), key->text, &meant) &&
                !(second && names(setting_get(options, second), key->text, &meant)))
                return setting_unknown(ctx, key, "tensor", &meant);
        }
    }
    return OSG_OK;
}

osg_status check_tensor_options(osg_context *ctx, const osg_setting *options)
{
    TRY(check_some(ctx, options, "inputs"));
    TRY(check_some(ctx, options, "outputs"));
    return check_declarations(ctx, options, "inputs", "outputs");
}

static const osg_setting *given(const osg_rewriter *rw, const char *option, const osg_value *value)
{
    return setting_get(osg_rewriter_option(rw, option), value->name);
}

/* NULL if memory ran out. */
static const ir_type *keep_type(arena *a, ir_type type)
{
    osg_dim *dims = arena_copy(a, type.dims, MAX(type.rank, 0) * sizeof *dims);

    for (int i = 0; dims && i < type.rank; i++)
        if (dims[i].name && !(dims[i].name = arena_strdup(a, dims[i].name)))
            return NULL;
    type.dims = dims;
    return dims ? arena_copy(a, &type, sizeof type) : NULL;
}

/* `dims` is room for the result's. */
static ir_type proven_type(osg_dim *dims, const fact *f)
{
    for (int i = 0; i < f->rank; i++)
        dims[i] = declared_form(f->dims[i]);
    return (ir_type){KIND_TENSOR, f->type, f->rank, dims};
}

static osg_status settle_container(const ir_type **out, osg_rewriter *rw, const osg_value *value)
{
    const fact *f = fact_of(value);
    osg_dim dims[OSG_MAX_RANK];

    *out = value_type(value);
    if (*out)
        return OSG_OK;
    if (!f->item || f->item->kind != KIND_TENSOR || !f->item->type)
        return osg_refuse(rw,
                          "\"%s\" is no tensor, and the type of its items is not known. Choose "
                          "a tensor before or after it",
                          value->name);
    /* The items may differ in their dims, which a name would equate. */
    ir_type item = proven_type(dims, f->item);
    for (int i = 0; i < item.rank; i++)
        dims[i].name = NULL;
    ir_type type = {f->kind, .rank = -1, .dims = dims, .item = keep_type(&rw->model->arena, item)};
    *out = type.item ? keep_type(&rw->model->arena, type) : NULL;
    return *out ? OSG_OK : OSG_ERR_MEMORY;
}

osg_status settle_type(const ir_type **out, osg_rewriter *rw, const osg_value *value)
{
    const osg_setting *dtype = given(rw, "types", value), *shape = given(rw, "shapes", value);
    const fact *f = fact_of(value);
    osg_dim dims[OSG_MAX_RANK];

    if (!dtype && !shape && value_type(value) && (value->input || value->output_count)) {
        *out = value_type(value);
        return OSG_OK;
    }
    if (!dtype && f->kind != KIND_TENSOR && f->kind != KIND_UNKNOWN)
        return settle_container(out, rw, value);
    ir_type type = proven_type(dims, f->kind == KIND_TENSOR ? f : &unknown_fact);
    if (dtype)
        type.dtype = (osg_dtype)osg_setting_int(dtype);
    if (shape || type.rank < 0) {
        type.rank = shape ? (int)shape->count : osg_value_rank(value);
        for (int i = 0; i < type.rank; i++) {
            const osg_setting *item = osg_setting_at(shape, i);
            dims[i] = !item                      ? osg_value_dim(value, i)
                      : osg_setting_is_int(item) ? (osg_dim){osg_setting_int(item), NULL}
                                                 : (osg_dim){-1, item->text};
        }
    }
    if (!type.dtype || type.rank < 0)
        return osg_refuse(rw, "the %s of \"%s\" cannot be proven. Give it as %s: {\"%s\": %s}",
                          type.dtype ? "rank" : "element type", value->name,
                          type.dtype ? "shapes" : "types", value->name,
                          type.dtype ? "[N, ...]" : "FLOAT");
    *out = keep_type(&rw->model->arena, type);
    return *out ? OSG_OK : OSG_ERR_MEMORY;
}

static bool same_type(const ir_type *a, const ir_type *b)
{
    if (!a || a->kind != KIND_TENSOR || b->kind != KIND_TENSOR)
        return a == b;
    if (a->dtype != b->dtype || a->rank != b->rank)
        return false;
    for (int i = 0; i < a->rank; i++)
        if (!same_declared_dim(a->dims[i], b->dims[i]))
            return false;
    return true;
}

osg_status declare_as(osg_value *value, const ir_type *type)
{
    return same_type(value_type(value), type) ? OSG_OK : value_set_type(value, type);
}

osg_status declare_retyped(osg_value *value, const ir_type *like, osg_dtype dtype)
{
    return osg_value_declare(value, dtype, like->rank, like->dims);
}

osg_status detach(osg_value *value)
{
    osg_node *node = value->producer;
    const char *name = fresh_name(value->graph->model, value->name);
    osg_value *unused = name ? value_named(value->graph, name) : NULL;
    size_t index = 0;

    if (!unused)
        return OSG_ERR_MEMORY;
    while (node->outputs[index] != value)
        index++;
    node->outputs[index] = NULL;
    node_set_output(node, index, unused);
    value_orphan(unused);
    value->producer = NULL;
    value_touch(value);
    return OSG_OK;
}

osg_status make_input(osg_rewriter *rw, osg_value *value, const ir_type *type)
{
    if (is_model_input(value))
        return declare_as(value, type);
    if (value->producer)
        TRY(detach(value));
    if (value->tensor)
        tensor_release(value->tensor);
    value->tensor = NULL;
    value_touch(value);
    value_drop_annotation(value);
    if (!value->input && !graph_append_input(rw->model->graph, value))
        return OSG_ERR_MEMORY;
    return value_set_type(value, type);
}

bool is_loosened_as_input(const osg_rewriter *rw, const osg_value *value)
{
    const fact *f = fact_of(value);
    return given(rw, "types", value) || given(rw, "shapes", value) ||
           (!is_model_input(value) && (f->data || f->elems));
}

osg_status add_declared(osg_value **out, osg_rewriter *rw, const char *name)
{
    *out = value_find(rw->model->graph, name);
    if (*out || !setting_get(osg_rewriter_option(rw, "types"), name) ||
        !setting_get(osg_rewriter_option(rw, "shapes"), name))
        return find_tensor(out, rw, name, ANY_TENSOR);
    TRY(require_free_name(rw, name, ""));
    name = arena_strdup(&rw->model->arena, name);
    *out = name ? value_named(rw->model->graph, name) : NULL;
    return *out ? OSG_OK : OSG_ERR_MEMORY;
}

osg_status list_outputs(value_list *out, osg_rewriter *rw, const value_list *except)
{
    const osg_graph *graph = rw->model->graph;

    for (size_t i = 0; i < graph->outputs.count; i++) {
        osg_value *value = osg_graph_output(graph, i);
        bool is_repeat = value->output_count > 1 && list_has(out, value);
        if (!is_repeat && !(except && list_has(except, value)) && !vec_push(&rw->arena, out, value))
            return OSG_ERR_MEMORY;
    }
    return OSG_OK;
}

static ir_port *output_port(const osg_value *value)
{
    EACH_USE (use, value)
        if (!use->node)
            return (ir_port *)use;
    return NULL;
}

osg_status set_outputs(osg_rewriter *rw, const value_list *values)
{
    osg_graph *graph = rw->model->graph;
    port_list *ports = &graph->outputs;

    for (size_t i = 0; i < values->count; i++) {
        if (!values->at[i]->output_count)
            TRY(osg_graph_add_output(graph, values->at[i]));
        ir_port *port = output_port(values->at[i]), *displaced = ports->at[i];
        if (port == displaced)
            continue;
        displaced->index = port->index;
        ports->at[displaced->index] = displaced;
        port->index = i;
        ports->at[i] = port;
        rw->model->edits++;
    }
    while (ports->count > values->count)
        TRY(osg_graph_remove_output(graph, ports->count - 1));
    return OSG_OK;
}

void order_inputs(osg_graph *graph, const value_list *first)
{
    port_list *ports = graph_inputs(graph);

    for (size_t i = 0; i < first->count; i++) {
        size_t at = i;
        while (ports->at[at] != first->at[i]->input)
            at++;
        graph->model->edits += at != i;
        for (; at > i; at--)
            ports->at[at] = ports->at[at - 1];
        ports->at[i] = first->at[i]->input;
    }
}

/* What follows from an edit */

static osg_status redeclare_value(osg_rewriter *rw, osg_value *value)
{
    const ir_type *old = value_type(value);
    const fact *f = fact_of(value);
    osg_dim dims[OSG_MAX_RANK];

    if (!old || f->kind != KIND_TENSOR || !f->type)
        return OSG_OK;
    bool is_output = value->output_count && !value->graph->owner;
    ir_type type = proven_type(dims, f);
    if (is_output && type.rank < 0) {
        type.rank = old->rank;
        for (int i = 0; i < type.rank; i++)
            dims[i] = (osg_dim){-1, NULL};
    }
    /* An output's own name for a dim stays, unless it would claim to be an input's. */
    for (int i = 0; is_output && type.rank == old->rank && i < type.rank; i++) {
        const char *name = old->dims[i].name;
        if (dims[i].size < 0 && name &&
            !map_get(&rw->model->analysis->symbols, name_key(NULL, name)))
            dims[i].name = name;
    }
    if (same_type(old, &type))
        return OSG_OK;
    return osg_value_declare(value, type.dtype, type.rank, dims);
}

static osg_status affect(osg_rewriter *rw, map *affected, osg_value *value)
{
    if (!value)
        return OSG_OK;
    return map_put(affected, pointer_key(value), value) ? redeclare_value(rw, value)
                                                        : OSG_ERR_MEMORY;
}

static osg_status redeclare_graph(osg_rewriter *rw, map *affected, osg_graph *graph);

/* What a body returns may come back as its inputs. */
static osg_status redeclare_body(osg_rewriter *rw, map *affected, osg_graph *body, bool *reached)
{
    if (!*reached) {
        TRY(redeclare_graph(rw, affected, body));
        for (size_t i = 0; i < body->outputs.count; i++)
            *reached |= !is_not_in_map(osg_graph_output(body, i), affected);
        if (!*reached || !osg_graph_input_count(body))
            return OSG_OK;
    }
    for (size_t i = 0; i < osg_graph_input_count(body); i++)
        TRY(affect(rw, affected, osg_graph_input(body, i)));
    return redeclare_graph(rw, affected, body);
}

static osg_status redeclare_graph(osg_rewriter *rw, map *affected, osg_graph *graph)
{
    EACH_NODE (node, graph) {
        bool reached = !node_each_read(node, is_not_in_map, affected);
        EACH_SUBGRAPH (body, node)
            TRY(redeclare_body(rw, affected, body, &reached));
        for (size_t i = 0; i < node->output_count; i++)
            if (node->op && (reached || !is_not_in_map(node->outputs[i], affected)))
                TRY(affect(rw, affected, node->outputs[i]));
            else if (reached && node->outputs[i])
                map_put(affected, pointer_key(node->outputs[i]), node);
    }
    return rewriter_status(rw);
}

/* Refuses only for nodes that this edit broke, since a later pass may repair an older fault. */
static osg_status analyse_edit(osg_rewriter *rw)
{
    osg_model *model = rw->model;
    node_list nodes = {0};
    size_t sound = 0;

    TRY(list_nodes(&nodes, rw));
    for (size_t i = 0; i < nodes.count; i++)
        if (!nodes.at[i]->problem)
            nodes.at[sound++] = nodes.at[i];
    discard_analysis(model);
    TRY(analyse_model(model));
    rw->pool = model->analysis->pool;
    for (size_t i = 0; i < sound; i++) {
        const osg_node *node = nodes.at[i];
        if (!node->problem || (node->graph->owner && !node->malformed))
            continue;
        model->edits++; /* uncommitted, so that the model cannot be saved */
        return osg_refuse(rw, "after this edit %s %s", node_label(&rw->scratch, node),
                          node->problem);
    }
    return OSG_OK;
}

osg_status redeclare_after(osg_rewriter *rw, const value_list *changed)
{
    map affected = {.ctx = rw->model->ctx};

    TRY(rewriter_status(rw));
    rw->node = NULL;
    remove_orphans(rw->model);
    TRY(analyse_edit(rw));
    if (!changed || !changed->count)
        return OSG_OK;
    for (size_t i = 0; i < changed->count; i++)
        map_put(&affected, pointer_key(changed->at[i]), rw);
    osg_status status = redeclare_graph(rw, &affected, rw->model->graph);
    map_free(&affected);
    return status;
}

osg_status edit_nodes(osg_rewriter *rw, node_edit *edit)
{
    node_list nodes;
    value_list changed = {0};

    TRY(find_nodes(&nodes, rw, "nodes"));
    for (size_t i = 0; i < nodes.count; i++) {
        /* An earlier edit may have removed it as unused. */
        if (nodes.at[i]->removed)
            continue;
        TRY(rewriter_focus(rw, nodes.at[i]));
        TRY(edit(rw, nodes.at[i], &changed));
        TRY(rewriter_focus(rw, NULL));
    }
    return rw->changes ? redeclare_after(rw, &changed) : OSG_OK;
}
