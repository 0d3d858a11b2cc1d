#include "graft.h"

#include "io/guest.h"

#include <inttypes.h>
#include <string.h>

/* Making the guest ready */

static osg_status run_on_guest(const graft *g, const char *entry, const char *problem)
{
    osg_context *ctx = g->guest->ctx;
    osg_status status = entry && problem ? osg_pass_run(NULL, g->guest, entry) : OSG_ERR_MEMORY;

    if (status != OSG_ERR_REFUSED && status != OSG_ERR_MODEL && status != OSG_ERR_RECIPE)
        return status;
    return fail(ctx, OSG_ERR_REFUSED, "%s: %s %s: %s", g->rw->pass->name, g->path, problem,
                ctx->message);
}

static osg_status convert_guest(const graft *g)
{
    osg_rewriter *rw = g->rw;
    int opset = osg_model_opset(g->guest, "");

    TRY(run_on_guest(g, "inline-functions", "cannot be used"));
    if (g->guest->functions.count)
        return osg_refuse(rw,
                          "the function \"%s\" of %s cannot be inlined. Run inline-functions on "
                          "that file to see why",
                          g->guest->functions.at[0]->body->name, g->path);
    if (!opset || !rw->opset ||
        (opset == rw->opset && g->guest->ir_version <= MAX(rw->model->ir_version, 4)))
        return OSG_OK;
    return run_on_guest(g, arena_printf(&rw->arena, "set-opset: {version: %d}", rw->opset),
                        arena_printf(&rw->arena,
                                     "cannot take the model's opset, so put `set-opset: {version: "
                                     "%d}` before this entry",
                                     opset));
}

static osg_status import_domains(const graft *g, const osg_graph *graph)
{
    osg_model *model = g->rw->model;

    EACH_NODE (node, graph) {
        int wanted = graph_opset(graph, node->domain), has = osg_model_opset(model, node->domain);
        if (has && has != wanted)
            return osg_refuse(g->rw,
                              "%s imports \"%s\" at version %d, and the model at %d. Export both "
                              "with one version",
                              g->path, node->domain, wanted, has);
        if (!has)
            TRY(osg_model_set_opset(model, node->domain, wanted));
        for (size_t i = 0; i < model->functions.count; i++)
            if (!strcmp(model->functions.at[i]->domain, node->domain) &&
                !strcmp(model->functions.at[i]->body->name, node->op_type))
                return osg_refuse(g->rw,
                                  "%s is an operator in %s, and a function in the model. Put "
                                  "inline-functions before this entry",
                                  node->op_type, g->path);
        EACH_SUBGRAPH (body, node)
            TRY(import_domains(g, body));
    }
    return OSG_OK;
}

/* Only for a guest whose types need more than its opset does. */
static void raise_ir_version(const graft *g)
{
    osg_model *model = g->rw->model;

    if (g->guest->ir_version <= MAX(model->ir_version, ir_version_for(g->rw->opset)))
        return;
    /* From IR 4 an initializer that is also an input is no constant, but a default. */
    EACH_INITIALIZER (value, model->graph)
        if (model->ir_version < 4 && value->input)
            graph_drop_input(value);
    model->ir_version = g->guest->ir_version;
}

osg_status graft_open(graft *g, osg_rewriter *rw)
{
    *g = (graft){rw, osg_setting_text(osg_rewriter_option(rw, "model"))};
    TRY(load_guest(&g->guest, rw->model, g->path));
    TRY(convert_guest(g));

    const osg_graph *graph = g->guest->graph;
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        if (!osg_graph_input(graph, i)->tensor &&
            !vec_push(&rw->arena, &g->inputs, osg_graph_input(graph, i)))
            return OSG_ERR_MEMORY;
    for (size_t i = 0; i < g->inputs.count; i++)
        if (!value_type(g->inputs.at[i]))
            return osg_refuse(rw, "the input \"%s\" of %s has no type. Export that file again",
                              g->inputs.at[i]->name, g->path);
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (!vec_push(&rw->arena, &g->outputs, osg_graph_output(graph, i)))
            return OSG_ERR_MEMORY;
    return g->outputs.count ? OSG_OK : osg_refuse(rw, "%s has no outputs", g->path);
}

/* Types and dims */

static const char *type_text(arena *a, const ir_type *type)
{
    text t = {.arena = a};

    if (type->kind != KIND_TENSOR)
        return type->kind == KIND_SEQUENCE ? "a sequence" : "no tensor";
    text_add(&t, "%s%s", osg_dtype_name(type->dtype), type->rank < 0 ? "" : " [");
    for (int i = 0; i < type->rank; i++)
        if (type->dims[i].size >= 0)
            text_add(&t, "%s%" PRId64, i ? ", " : "", type->dims[i].size);
        else
            text_add(&t, "%s%s", i ? ", " : "", type->dims[i].name ? type->dims[i].name : "?");
    text_add(&t, "%s", type->rank < 0 ? "" : "]");
    return text_string(&t);
}

static bool same_kind(const ir_type *a, const ir_type *b)
{
    if (a->kind != b->kind || (a->item && b->item && !same_kind(a->item, b->item)))
        return false;
    return a->kind != KIND_TENSOR ||
           (a->dtype == b->dtype && (a->rank < 0 || b->rank < 0 || a->rank == b->rank));
}

static bool is_model_symbol(const graft *g, const char *name)
{
    return map_get(&g->rw->model->analysis->symbols, name_key(NULL, name)) != NULL;
}

static const dim_binding *binding_of(const graft *g, osg_dim d)
{
    for (size_t i = 0; has_dim_name(d) && i < g->dims.count; i++)
        if (!strcmp(g->dims.at[i].name, d.name))
            return &g->dims.at[i];
    return NULL;
}

static void bind_dim(graft *g, osg_dim guests, osg_dim is)
{
    if (has_dim_name(guests) && !binding_of(g, guests) && (is.size >= 0 || has_dim_name(is)))
        (void)vec_push(&g->rw->arena, &g->dims, ((dim_binding){guests.name, is}));
}

osg_status offered_type(const ir_type **out, osg_rewriter *rw, const osg_value *value)
{
    const fact *f = fact_of(value);

    TRY(settle_type(out, rw, value));
    if (f->kind != KIND_TENSOR || f->rank != (*out)->rank)
        return OSG_OK;
    /* What is proven goes before what an output declares. */
    ir_type *type = arena_copy(&rw->arena, *out, sizeof *type);
    osg_dim *dims = NEW_ARRAY(&rw->arena, osg_dim, f->rank);
    if (!type || !dims)
        return OSG_ERR_MEMORY;
    for (int i = 0; i < f->rank; i++) {
        osg_dim proven = declared_form(f->dims[i]);
        dims[i] = proven.size >= 0 || proven.name ? proven : type->dims[i];
    }
    type->dims = dims;
    *out = type;
    return OSG_OK;
}

osg_status graft_feed(graft *g, size_t input, const osg_value *value, const ir_type *type)
{
    const ir_type *taken = value_type(g->inputs.at[input]);
    bool fits = same_kind(taken, type), is_open = false;

    for (int i = 0; fits && i < MIN(taken->rank, type->rank); i++) {
        const dim_binding *bound = binding_of(g, taken->dims[i]);
        int64_t size = bound ? bound->is.size : taken->dims[i].size;
        is_open = type->dims[i].size < 0;
        fits = size < 0 || size == type->dims[i].size || (bound && is_open);
        bind_dim(g, taken->dims[i], type->dims[i]);
    }
    if (fits)
        return rewriter_status(g->rw);
    return osg_refuse(g->rw, "\"%s\" is %s, but the input \"%s\" of %s takes %s. %s", value->name,
                      type_text(&g->rw->scratch, type), g->inputs.at[input]->name, g->path,
                      type_text(&g->rw->scratch, taken),
                      is_open ? "Open that file's dim with dynamic-batch or set-input-shapes, or "
                                "fix the model's"
                              : "Choose another tensor, or export that file for this one");
}

osg_status graft_expect(graft *g, size_t output, const ir_type *type)
{
    const fact *f = fact_of(g->outputs.at[output]);
    const ir_type *declared = value_type(g->outputs.at[output]);

    for (int i = 0; f->rank == type->rank && i < f->rank; i++)
        bind_dim(g, declared_form(f->dims[i]), type->dims[i]);
    for (int i = 0; declared && declared->rank == type->rank && i < type->rank; i++)
        bind_dim(g, declared->dims[i], type->dims[i]);
    return rewriter_status(g->rw);
}

/* A name that both have by chance must not come to say that two dims are equal. */
static osg_dim translate_dim(graft *g, osg_dim d)
{
    const dim_binding *bound = binding_of(g, d);
    osg_dim own = d;

    if (bound || !has_dim_name(d))
        return bound ? bound->is : d;
    for (int n = 1; own.name && is_model_symbol(g, own.name); n++)
        own.name = arena_printf(&g->rw->arena, "%s_%d", d.name, n);
    return own;
}

osg_status graft_declare(graft *g, osg_value *value, const osg_value *like)
{
    const ir_type *type = like ? value_type(like) : NULL;
    osg_dim dims[OSG_MAX_RANK];

    if (!type || type->kind != KIND_TENSOR || type->rank <= 0)
        return type ? declare_as(value, type) : OSG_OK;
    for (int i = 0; i < type->rank; i++)
        dims[i] = translate_dim(g, type->dims[i]);
    return osg_value_declare(value, type->dtype, type->rank, dims);
}

/* The copy */

static osg_status declare_copies(graft *g, const map *copies, const osg_graph *graph)
{
    for (size_t i = 0; graph->owner && i < osg_graph_input_count(graph); i++) {
        const osg_value *input = osg_graph_input(graph, i);
        TRY(graft_declare(g, map_get(copies, pointer_key(input)), input));
    }
    EACH_INITIALIZER (value, graph)
        value_orphan(map_get(copies, pointer_key(value)));
    EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->output_count; i++) {
            osg_value *copy = map_get(copies, pointer_key(node->outputs[i]));
            if (copy)
                TRY(graft_declare(g, copy, node->outputs[i]));
        }
        EACH_SUBGRAPH (body, node)
            TRY(declare_copies(g, copies, body));
    }
    return OSG_OK;
}

static osg_status copy_guest(graft *g, map *copies, const value_list *inputs,
                             const value_list *outputs)
{
    osg_graph *graph = g->rw->model->graph;

    for (size_t i = 0; i < inputs->count; i++)
        map_put(copies, pointer_key(g->inputs.at[i]), inputs->at[i]);
    for (size_t i = 0; i < outputs->count; i++)
        if (g->outputs.at[i]->producer)
            map_put(copies, pointer_key(g->outputs.at[i]), outputs->at[i]);
    TRY(rewriter_status(g->rw));
    TRY(graph_copy_into(graph, NULL, g->guest->graph, copies, NULL, NULL));
    TRY(declare_copies(g, copies, g->guest->graph));
    /* The guest may return an input, a constant, or one tensor twice. */
    for (size_t i = 0; i < outputs->count; i++) {
        if (outputs->at[i]->producer)
            continue;
        osg_node *identity = node_new(graph, NULL, "", "Identity", 1, 1);
        if (!identity)
            return rewriter_status(g->rw);
        use_set(&identity->inputs[0], map_get(copies, pointer_key(g->outputs.at[i])));
        node_set_output(identity, 0, outputs->at[i]);
        TRY(graft_declare(g, outputs->at[i], g->outputs.at[i]));
    }
    return OSG_OK;
}

osg_status graft_copy(graft *g, const value_list *inputs, const value_list *outputs)
{
    map copies = {.ctx = g->rw->model->ctx};

    TRY(import_domains(g, g->guest->graph));
    raise_ir_version(g);
    osg_status status = copy_guest(g, &copies, inputs, outputs);
    map_free(&copies);
    g->dims.count = 0;
    return status;
}

static bool dim_fits(const graft *g, osg_dim got, osg_dim wanted, bool may_narrow)
{
    if ((got.size < 0 && !got.name) || same_declared_dim(got, wanted))
        return true;
    return wanted.size < 0 && (may_narrow || !wanted.name || !is_model_symbol(g, wanted.name) ||
                               (got.size < 0 && !is_model_symbol(g, got.name)));
}

osg_status graft_check(graft *g, const osg_value *value, const ir_type *wanted, bool may_narrow)
{
    osg_rewriter *rw = g->rw;
    const fact *f = fact_of(value);
    osg_dim dims[OSG_MAX_RANK] = {0};

    ir_type got = {f->kind, f->type, f->kind == KIND_TENSOR ? f->rank : -1, dims};
    for (int i = 0; i < got.rank; i++)
        dims[i] = declared_form(f->dims[i]);
    bool fits = f->kind == KIND_UNKNOWN || same_kind(&got, wanted);
    for (int i = 0; fits && i < MIN(got.rank, wanted->rank); i++)
        fits = dim_fits(g, dims[i], wanted->dims[i], may_narrow);
    if (fits)
        return OSG_OK;
    return osg_refuse(rw,
                      "%s gives %s for \"%s\", which is %s in the model. Choose another tensor, or "
                      "export that file for this one",
                      g->path, type_text(&rw->scratch, &got), value->name,
                      type_text(&rw->scratch, wanted));
}

osg_status graft_analyse(graft *g)
{
    osg_model *model = g->rw->model;

    remove_orphans(model);
    discard_analysis(model);
    TRY(analyse_model(model));
    g->rw->pool = model->analysis->pool;
    return OSG_OK;
}
