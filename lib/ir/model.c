#include "ir/ir.h"

#include <string.h>

osg_model *model_new(osg_context *ctx)
{
    arena memory = {.ctx = ctx};
    osg_model *model = NEW(&memory, osg_model);

    if (!model)
        return NULL;
    model->ctx = model->values.ctx = model->taken.ctx = model->constants.ctx = ctx;
    model->callees.ctx = model->int_attrs.ctx = ctx;
    model->arena = memory;
    return model;
}

int64_t ir_version_for(int opset)
{
    static const int first_opset[] = {10, 11, 12, 15, 19, 21, 23, 24, 25};
    int64_t version = 4;

    for (size_t i = 0; i < COUNT(first_opset) && opset >= first_opset[i]; i++)
        version++;
    return version;
}

osg_status osg_model_new(osg_model **out, osg_context *ctx, int opset)
{
    osg_model *model = model_new(ctx);

    *out = NULL;
    if (!model)
        return OSG_ERR_MEMORY;
    model->ir_version = ir_version_for(opset);
    model->graph = graph_new(model, NULL, "main");
    osg_status status = model->graph ? osg_model_set_opset(model, "", opset) : OSG_ERR_MEMORY;
    if (status == OSG_OK)
        *out = model;
    else
        osg_model_free(model);
    return status;
}

bool model_on_free(osg_model *model, void (*release)(void *payload), void *payload)
{
    return vec_push(&model->arena, &model->cleanups, ((ir_cleanup){release, payload}));
}

void osg_model_free(osg_model *model)
{
    if (!model)
        return;
    for (size_t i = model->cleanups.count; i-- > 0;)
        model->cleanups.at[i].release(model->cleanups.at[i].payload);
    for (size_t i = 0; i < model->heap_tensors.count; i++)
        heap_free(model->ctx, model->heap_tensors.at[i]->data);
    map_free(&model->values);
    map_free(&model->callees);
    map_free(&model->taken);
    map_free(&model->constants);
    map_free(&model->int_attrs);
    arena memory = model->arena;
    arena_free(&memory);
}

osg_status model_prepare(osg_model *model)
{
    if (model->spoiled)
        return fail(model->ctx, OSG_ERR_ARGUMENT,
                    "a pass failed halfway through a rewrite: load the model again");
    TRY(osg_model_sort(model));
    if (model->edits)
        TRY(unshadow_names(model));
    return osg_model_check(model);
}

osg_context *osg_model_context(const osg_model *model)
{
    return model->ctx;
}

osg_graph *osg_model_graph(const osg_model *model)
{
    return model->graph;
}

int64_t osg_model_ir_version(const osg_model *model)
{
    return model->ir_version;
}

static ir_opset *find_opset(const opset_list *opsets, const char *domain)
{
    if (*domain && !strcmp(domain, "ai.onnx"))
        domain = "";
    /* Of two imports of one domain, ONNX goes by the last. */
    for (size_t i = opsets->count; i-- > 0;)
        if (same_text(opsets->at[i].domain, domain))
            return &opsets->at[i];
    return NULL;
}

static const opset_list *imports_of(const osg_graph *graph)
{
    while (graph->owner)
        graph = graph->owner->graph;
    return graph->function ? &graph->function->opsets : &graph->model->opsets;
}

int graph_opset(const osg_graph *graph, const char *domain)
{
    const ir_opset *opset = find_opset(imports_of(graph), domain);
    return opset ? opset->version : 0;
}

int osg_model_opset(const osg_model *model, const char *domain)
{
    return graph_opset(model->graph, domain);
}

const char *osg_graph_import(int *version, const osg_graph *graph, size_t index)
{
    const opset_list *imports = imports_of(graph);

    if (index >= imports->count)
        return NULL;
    *version = imports->at[index].version;
    return imports->at[index].domain;
}

osg_status osg_model_set_opset(osg_model *model, const char *domain, int version)
{
    ir_opset *opset = find_opset(&model->opsets, domain);

    if (version < 1)
        return fail(model->ctx, OSG_ERR_ARGUMENT, "an opset is 1 or more, not %d", version);
    if (opset) {
        opset->version = version;
    } else {
        ir_opset added = {strcmp(domain, "ai.onnx") ? arena_strdup(&model->arena, domain) : "",
                          version};
        if (!added.domain || !vec_push(&model->arena, &model->opsets, added))
            return OSG_ERR_MEMORY;
    }
    model->reanalyse = true;
    model->edits++;
    return OSG_OK;
}

size_t osg_model_function_count(const osg_model *model)
{
    return model->functions.count;
}

osg_graph *osg_model_function(const osg_model *model, size_t index)
{
    return index < model->functions.count ? model->functions.at[index]->body : NULL;
}

const char *osg_function_domain(const osg_graph *body)
{
    return body->function ? body->function->domain : "";
}

const char *osg_function_overload(const osg_graph *body)
{
    return body->function ? body->function->overload : "";
}

const osg_attr *osg_function_default(const osg_graph *body, size_t index)
{
    const ir_function *function = body->function;
    return function && index < function->defaults.count ? function->defaults.at[index] : NULL;
}

static map_key callee_key(const char *domain, const char *name)
{
    return name_key((const void *)(uintptr_t)hash_bytes(0, domain, strlen(domain)), name);
}

osg_status model_index_functions(osg_model *model)
{
    map_free(&model->callees);
    for (size_t i = model->functions.count; i-- > 0;) {
        ir_function *function = model->functions.at[i];
        void **first =
            map_slot(&model->callees, callee_key(function->domain, function->body->name));
        if (!first)
            return OSG_ERR_MEMORY;
        function->namesake = *first;
        *first = function;
    }
    return OSG_OK;
}

ir_function *node_function(const osg_node *node)
{
    const map *callees = &node->graph->model->callees;
    ir_function *function =
        callees->count ? map_get(callees, callee_key(node->domain, node->op_type)) : NULL;

    for (; function; function = function->namesake)
        if (!strcmp(function->domain, node->domain) && !strcmp(function->overload, node->overload))
            return function;
    return NULL;
}
