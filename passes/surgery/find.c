#include "find.h"

#include <string.h>

enum { MOST_SUGGESTED = 3, MOST_LISTED = 12 };

static const char *const nouns[] = {[ANY_TENSOR] = "tensor",
                                    [AN_INPUT] = "input",
                                    [AN_OUTPUT] = "output",
                                    [AN_INPUT_OR_OUTPUT] = "input or output"};

/* The nearest names so far, best first. */
typedef struct suggestions {
    const char *wanted;
    nearest best[MOST_SUGGESTED + 1];
    size_t count;
} suggestions;

static void offer(suggestions *s, const char *name)
{
    nearest offered = {.wanted = s->wanted};
    size_t at = s->count;

    nearest_offer(&offered, name);
    for (; at > 0 && s->best[at - 1].distance > offered.distance; at--)
        s->best[at] = s->best[at - 1];
    s->best[at] = offered;
    s->count = MIN(s->count + 1, MOST_SUGGESTED);
}

static osg_status refuse_unknown(osg_rewriter *rw, const char *noun, const suggestions *s)
{
    text names = {.arena = &rw->scratch};

    if (!s->count)
        return osg_refuse(rw, "the model has no %s \"%s\", nor any other", noun, s->wanted);
    for (size_t i = 0; i < s->count; i++)
        text_add(&names, "%s\"%s\"", !i ? "" : i + 1 < s->count ? ", " : " or ", s->best[i].best);
    return osg_refuse(rw, "the model has no %s \"%s\". Did you mean %s?", noun, s->wanted,
                      text_string(&names));
}

bool is_model_input(const osg_value *value)
{
    return value->input && !value->graph->owner && !osg_value_constant(value);
}

static bool is_in_scope(const osg_value *value, tensor_scope scope)
{
    if (!value || !value_is_defined(value))
        return false;
    if (scope == AN_INPUT_OR_OUTPUT)
        return value->input || value->output_count;
    return scope == AN_INPUT ? is_model_input(value) : scope == ANY_TENSOR || value->output_count;
}

static void offer_tensors(suggestions *s, const osg_graph *graph, tensor_scope scope)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        if (is_in_scope(osg_graph_input(graph, i), scope))
            offer(s, osg_graph_input(graph, i)->name);
    EACH_NODE (node, graph)
        for (size_t i = 0; i < node->output_count; i++)
            if (is_in_scope(node->outputs[i], scope))
                offer(s, node->outputs[i]->name);
    EACH_INITIALIZER (value, graph)
        if (!value->input && is_in_scope(value, scope))
            offer(s, value->name);
}

static bool has_inner_tensor(const osg_node *node, const char *name)
{
    EACH_SUBGRAPH (body, node) {
        if (value_find(body, name))
            return true;
        EACH_NODE (inner, body)
            if (has_inner_tensor(inner, name))
                return true;
    }
    return false;
}

osg_status find_tensor(osg_value **out, osg_rewriter *rw, const char *name, tensor_scope scope)
{
    const osg_graph *graph = rw->model->graph;
    suggestions s = {name};

    *out = value_find(graph, name);
    if (is_in_scope(*out, scope))
        return OSG_OK;
    for (const osg_node *node = scope == ANY_TENSOR ? graph->first : NULL; node;
         node = node->next) {
        if (has_inner_tensor(node, name))
            return osg_refuse(rw, "\"%s\" lies inside %s. Name a tensor of the main graph", name,
                              node_label(&rw->scratch, node));
        if (!strcmp(node->name, name) && osg_node_output(node, 0))
            return osg_refuse(rw, "\"%s\" is a node, not a tensor. Did you mean its output \"%s\"?",
                              name, node->outputs[0]->name);
    }
    offer_tensors(&s, graph, scope);
    return refuse_unknown(rw, nouns[scope], &s);
}

osg_status find_tensors(value_list *out, osg_rewriter *rw, const char *option, tensor_scope scope)
{
    const osg_setting *names = osg_rewriter_option(rw, option);

    *out = (value_list){0};
    for (size_t i = 0; i < osg_setting_count(names); i++) {
        osg_value *value = NULL;
        TRY(find_tensor(&value, rw, osg_setting_text(osg_setting_at(names, i)), scope));
        if (!vec_push(&rw->arena, out, value))
            return OSG_ERR_MEMORY;
    }
    return OSG_OK;
}

osg_status find_sole(osg_value **out, osg_rewriter *rw, const char *option, tensor_scope scope)
{
    const char *name = osg_setting_text(osg_rewriter_option(rw, option));
    const osg_graph *graph = rw->model->graph;
    const port_list *ports = scope == AN_INPUT ? graph_inputs(graph) : &graph->outputs;
    const char *noun = nouns[scope == AN_INPUT ? AN_INPUT : AN_OUTPUT];
    value_list all = {0};

    if (name)
        return find_tensor(out, rw, name, scope);
    for (size_t i = 0; i < ports->count; i++) {
        osg_value *value = ports->at[i]->use.value;
        if ((scope != AN_INPUT || !value->tensor) && !vec_push(&rw->scratch, &all, value))
            return OSG_ERR_MEMORY;
    }
    if (!all.count)
        return osg_refuse(rw, "the model has no %s", noun);
    *out = all.at[0];
    if (all.count == 1)
        return OSG_OK;
    return osg_refuse(rw, "the model has the %ss %s. Choose one with the option \"%s\"", noun,
                      quoted_names(rw, &all), option);
}

static bool add_nodes(node_list *all, arena *a, const osg_graph *graph)
{
    EACH_NODE (node, graph) {
        if (!vec_push(a, all, node))
            return false;
        EACH_SUBGRAPH (body, node)
            if (!add_nodes(all, a, body))
                return false;
    }
    return true;
}

osg_status list_nodes(node_list *out, osg_rewriter *rw)
{
    *out = (node_list){0};
    return add_nodes(out, &rw->arena, rw->model->graph) ? OSG_OK : OSG_ERR_MEMORY;
}

static osg_status require_match(osg_rewriter *rw, const node_list *all, const char *glob)
{
    const osg_value *tensor = value_find(rw->model->graph, glob);
    suggestions s = {glob};

    for (size_t i = 0; i < all->count; i++)
        if (glob_matches(glob, selection_name(all->at[i])))
            return OSG_OK;
    if (tensor && tensor->producer)
        return osg_refuse(rw, "\"%s\" is a tensor, not a node. Did you mean its producer \"%s\"?",
                          glob, selection_name(tensor->producer));
    for (size_t i = 0; i < all->count; i++)
        offer(&s, selection_name(all->at[i]));
    return refuse_unknown(rw, "node", &s);
}

osg_status find_nodes(node_list *out, osg_rewriter *rw, const char *option)
{
    const osg_setting *globs = osg_rewriter_option(rw, option);
    node_list all = {0};

    TRY(list_nodes(&all, rw));
    for (size_t i = 0; i < osg_setting_count(globs); i++)
        TRY(require_match(rw, &all, osg_setting_text(osg_setting_at(globs, i))));
    *out = all;
    out->count = 0;
    for (size_t i = 0; i < all.count; i++)
        if (osg_setting_selects(globs, selection_name(all.at[i])))
            out->at[out->count++] = all.at[i];
    return OSG_OK;
}

osg_status require_free_name(osg_rewriter *rw, const char *name, const char *advice)
{
    if (*name && !value_find(rw->model->graph, name))
        return OSG_OK;
    if (!*name)
        return osg_refuse(rw, "a tensor's name cannot be empty");
    return osg_refuse(rw, "the model has a tensor \"%s\" already. %s", name, advice);
}

bool is_named_like(const osg_node *node, op_traits traits)
{
    const op_def *op =
        node->op && !node->op->domain ? node->op : op_find("", node->op_type, NEWEST_OPSET);
    return op && op->traits & traits;
}

bool is_not_in_map(osg_value *value, void *values)
{
    return !map_get(values, pointer_key(value));
}

bool list_has(const value_list *list, const osg_value *value)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->at[i] == value)
            return true;
    return false;
}

const char *quoted_names(osg_rewriter *rw, const value_list *list)
{
    text names = {.arena = &rw->scratch};

    for (size_t i = 0; i < MIN(list->count, MOST_LISTED); i++)
        text_add(&names, "%s\"%s\"",
                 !i                    ? ""
                 : i + 1 < list->count ? ", "
                                       : " and ",
                 list->at[i]->name);
    if (list->count > MOST_LISTED)
        text_add(&names, " and %zu more", list->count - MOST_LISTED);
    return text_string(&names);
}

osg_status check_distinct(osg_context *ctx, const osg_setting *options, const char *option)
{
    const osg_setting *names = setting_get(options, option);
    map seen = {.ctx = ctx};
    osg_status status = OSG_OK;

    for (size_t i = 0; status == OSG_OK && i < osg_setting_count(names); i++) {
        const osg_setting *name = osg_setting_at(names, i);
        if (map_get(&seen, name_key(NULL, name->text)))
            status = setting_fail(ctx, name, "\"%s\" has \"%.200s\" twice", option, name->text);
        else if (!map_put(&seen, name_key(NULL, name->text), &seen))
            status = OSG_ERR_MEMORY;
    }
    map_free(&seen);
    return status;
}

osg_status check_some(osg_context *ctx, const osg_setting *options, const char *option)
{
    const osg_setting *names = setting_get(options, option);

    if (names && !names->count)
        return setting_fail(ctx, names, "\"%s\" takes at least one name", option);
    return check_distinct(ctx, options, option);
}
