/* Converts the model to another opset of the default domain. lib/opset has the rules.
 *
 *     opset 18: y = ReduceMean(x, [2, 3])    <->    opset 13: y = ReduceMean<axes = [2, 3]>(x)
 *
 * Every conversion is planned before any node is edited. The edits go from the last node to the
 * first, so that a node's inputs are still of the old opset, and their facts still hold. */
#include "decompose/decompose.h"
#include "opset/convert.h"

#include <string.h>

extern const osg_pass pass_inline_functions;

enum { OLDEST_OPSET = 7, NAMES_SHOWN = 12 };

/* The nodes of one operator that have one obstacle. */
typedef struct refusal {
    const char *op_type, *reason;
    const osg_node *first[NAMES_SHOWN];
    size_t count;
} refusal;

typedef struct plan {
    osg_rewriter *rw;
    int opset;
    VEC(conversion *) conversions; /* of the nodes that change; one with an obstacle decomposes */
    VEC(refusal *) refusals;
    map by_reason;
    size_t refused;
} plan;

static void add_refusal(plan *p, const osg_node *node, const char *reason)
{
    arena *a = &p->rw->arena;
    const char *words = arena_printf(a, "%s %s", node->op_type, reason);
    refusal *r = words ? map_get(&p->by_reason, name_key(NULL, words)) : NULL;

    if (words && !r && (r = NEW(a, refusal))) {
        *r = (refusal){node->op_type, words + strlen(node->op_type) + 1};
        if (!map_put(&p->by_reason, name_key(NULL, words), r) || !vec_push(a, &p->refusals, r))
            return;
    }
    if (r && r->count < NAMES_SHOWN)
        r->first[r->count] = node;
    if (r)
        r->count++;
    p->refused++;
}

/* A node that cannot be converted is decomposed instead. Gives NULL if that works. */
static const char *fallback_obstacle(arena *a, const conversion *c)
{
    const char *obstacle = decomposition_obstacle(a, c->pre.node, c->to);

    return obstacle
               ? arena_printf(a, "%s, and it cannot be decomposed: %s", c->pre.obstacle, obstacle)
               : NULL;
}

static osg_status plan_graph(plan *p, const osg_graph *graph)
{
    osg_rewriter *rw = p->rw;

    EACH_NODE (node, graph) {
        TRY(rewriter_focus(rw, node));
        arena mark = rw->arena;
        conversion c = plan_for_opset(&rw->arena, node, p->opset);
        const char *obstacle = c.pre.obstacle;
        if (obstacle && has_decomposition(node))
            obstacle = fallback_obstacle(&rw->arena, &c);
        else if (c.pre.assumption)
            osg_assume(rw, "%s", c.pre.assumption);
        if (obstacle)
            add_refusal(p, node, obstacle);
        else if (!c.changed && !c.pre.obstacle)
            arena_rewind(&rw->arena, mark);
        else if (!vec_push(&rw->arena, &p->conversions, arena_copy(&rw->arena, &c, sizeof c)))
            return OSG_ERR_MEMORY;
        EACH_SUBGRAPH (body, node)
            TRY(plan_graph(p, body));
    }
    return rewriter_focus(rw, NULL);
}

static osg_status refuse(const plan *p)
{
    enum { ROOM = MESSAGE_SIZE - 200 };
    arena *a = &p->rw->scratch;
    text all = {.arena = a};
    size_t left = p->refused;

    for (size_t i = 0; i < p->refusals.count; i++) {
        const refusal *r = p->refusals.at[i];
        size_t shown = MIN(r->count, MAX(NAMES_SHOWN / p->refusals.count, 1));
        text line = {.arena = a};
        for (size_t k = 0; k < shown; k++)
            text_add(&line, "%s%s", k ? ", " : "", node_label(a, r->first[k]));
        if (r->count > shown)
            text_add(&line, " and %zu more", r->count - shown);
        text_add(&line, ": %s", r->reason);
        if (all.chars.count + line.chars.count < ROOM) {
            text_add(&all, "%s%s", all.chars.count ? ". " : "", text_string(&line));
            left -= r->count;
        }
    }
    if (left)
        text_add(&all, ". And %zu more", left);
    return osg_refuse(p->rw,
                      "%zu %s cannot be written at opset %d. %s. Choose an opset nearer to %d, or "
                      "export the model again",
                      p->refused, p->refused == 1 ? "node" : "nodes", p->opset, text_string(&all),
                      p->rw->opset);
}

static osg_status convert_nodes(plan *p)
{
    osg_rewriter *rw = p->rw;
    int from = rw->opset;

    TRY(plan_graph(p, rw->model->graph));
    if (p->refused)
        return refuse(p);
    rw->opset = p->opset;
    for (size_t i = p->conversions.count; i-- > 0;) {
        const conversion *c = p->conversions.at[i];
        osg_node *node = (osg_node *)c->pre.node;
        TRY(rewriter_focus(rw, NULL));
        if (node->removed)
            continue;
        TRY(rewriter_focus(rw, node));
        TRY(c->pre.obstacle ? decompose_node(rw, node) : convert_node(rw, node, c));
    }
    TRY(rewriter_focus(rw, NULL));
    TRY(osg_model_set_opset(rw->model, "", p->opset));
    TRY(osg_changed(rw, "changed the opset from %d to %d", from, p->opset));
    return analyse_model(rw->model);
}

static int64_t ir_version_of_value(const osg_value *value)
{
    const fact *f = fact_of(value);
    osg_dtype type = f->item ? f->item->type : f->type;
    int64_t of_type = type >= OSG_UINT2          ? 13
                      : type >= OSG_FLOAT8E8M0   ? 12
                      : type >= OSG_FLOAT4E2M1   ? 11
                      : type >= OSG_UINT4        ? 10
                      : type >= OSG_FLOAT8E4M3FN ? 9
                                                 : 0;

    /* A pinned value may be named by a sparse tensor or a quantization annotation: IR 6. */
    return MAX(of_type, f->kind == KIND_OPTIONAL ? 8 : value && value->pinned ? 6 : 0);
}

static int64_t ir_version_of_graph(const osg_graph *graph)
{
    int64_t version = 0;

    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        version = MAX(version, ir_version_of_value(osg_graph_input(graph, i)));
    EACH_INITIALIZER (value, graph)
        version = MAX(version, ir_version_of_value(value));
    EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count; i++)
            version = MAX(version, ir_version_of_value(osg_node_input(node, i)));
        for (size_t i = 0; i < node->output_count; i++)
            version = MAX(version, ir_version_of_value(node->outputs[i]));
        EACH_SUBGRAPH (body, node) {
            int64_t inner = ir_version_of_graph(body);
            version = MAX(version, inner);
        }
    }
    return version;
}

static int64_t fitting_ir_version(const osg_model *model, int opset)
{
    static const int64_t for_ml[] = {0, 3, 6, 8, 9, 10};
    size_t ml = (size_t)osg_model_opset(model, "ai.onnx.ml");
    int64_t least = ir_version_for(opset), now = model->ir_version;

    if (now <= least)
        return opset < 9 ? now : least;
    if (model->functions.count || model->has_training || ml >= COUNT(for_ml))
        return now;
    int64_t of_graph = ir_version_of_graph(model->graph);
    return MIN(now, MAX(MAX(least, for_ml[ml]), of_graph));
}

/* Old runtimes refuse an IR version that they do not know, whatever the model holds. */
static osg_status set_ir_version(osg_rewriter *rw)
{
    osg_model *model = rw->model;
    int64_t from = model->ir_version, to = fitting_ir_version(model, rw->opset);

    if (to == from)
        return OSG_OK;
    /* From IR 4 an initializer that is also an input is no constant, but a default. */
    EACH_INITIALIZER (value, model->graph)
        if (from < 4 && value->input)
            graph_drop_input(value);
    model->ir_version = to;
    model->edits++;
    return osg_changed(rw, "changed the IR version from %d to %d", (int)from, (int)to);
}

static osg_status set_opset(osg_rewriter *rw)
{
    int64_t version = osg_setting_int(osg_rewriter_option(rw, "version"));
    plan p = {rw, (int)version, .by_reason = {.ctx = rw->model->ctx}};

    if (rw->opset != version) {
        if (rw->model->has_training)
            return osg_refuse(rw, "the model has training_info, whose graphs cannot be converted; "
                                  "export it for inference");
        TRY(rewriter_run(rw, &pass_inline_functions));
        rw->opset = osg_model_opset(rw->model, "");
        osg_status status = convert_nodes(&p);
        map_free(&p.by_reason);
        TRY(status);
    }
    return set_ir_version(rw);
}

static osg_status check_version(osg_context *ctx, const osg_setting *options)
{
    const osg_setting *version = setting_get(options, "version");

    if (osg_setting_int(version) >= OLDEST_OPSET && osg_setting_int(version) <= NEWEST_OPSET)
        return OSG_OK;
    return setting_fail(ctx, version, "give a version from %d to %d", OLDEST_OPSET, NEWEST_OPSET);
}

const osg_pass pass_set_opset = {
    .version = OSG_PASS_VERSION,
    .name = "set-opset",
    .summary = "Convert the model to an older or a newer opset.",
    .effect = OSG_ROUNDING,
    .options = (const osg_option[]){{"version", OSG_OPTION_INT, NULL,
                                     "The opset to convert to, from 7 to 27.", .required = true},
                                    {0}},
    .run = set_opset,
    .check = check_version,
};
