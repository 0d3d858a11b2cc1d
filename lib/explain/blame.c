#include "blame.h"

#include "target/checker.h"

#include <onnxsurgeon/infer.h>

#include <string.h>

/* A search from the logged node against the flow of data. */
typedef struct upstream {
    arena *arena;
    VEC(osg_node *) queue;
    size_t *order; /* by node id: 1 for the logged node, more for further ones, 0 if not reached */
} upstream;

static bool gives(const osg_node *node, const char *output)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !strcmp(node->outputs[i]->name, output))
            return true;
    return false;
}

/* TensorRT calls a nameless node by its output, and Python's errors give only a number. */
static bool is_logged(const osg_node *node, int64_t number, const logged_node *logged)
{
    if (logged->op_type && strcmp(logged->op_type, node->op_type))
        return false;
    if (logged->output)
        return gives(node, logged->output);
    if (logged->name)
        return !strcmp(node->name, logged->name) || gives(node, logged->name);
    return logged->op_type && (logged->number < 0 || logged->number == number);
}

static osg_node *find_logged(const osg_graph *graph, const logged_node *logged)
{
    int64_t number = 0;

    EACH_NODE (node, graph) {
        if (is_logged(node, number++, logged))
            return node;
        EACH_SUBGRAPH (body, node) {
            osg_node *inner = find_logged(body, logged);
            if (inner)
                return inner;
        }
    }
    return NULL;
}

static bool reach(upstream *u, osg_node *node)
{
    if (!node || u->order[node->id])
        return true;
    u->order[node->id] = u->queue.count + 1;
    return vec_push(u->arena, &u->queue, node);
}

static bool reach_producer(osg_value *value, void *payload)
{
    return !value || reach(payload, value->producer);
}

static bool search_upstream(upstream *u, const osg_model *model, osg_node *logged)
{
    u->order = NEW_ARRAY(u->arena, size_t, model->node_ids + 1);

    bool ok = u->order && reach(u, logged);
    for (size_t i = 0; ok && i < u->queue.count; i++)
        ok = node_each_read(u->queue.at[i], reach_producer, u);
    return ok;
}

/* Lowest for the logged node and its subgraphs, then those before it, others, and values. */
static size_t remoteness(const upstream *u, const osg_node *node)
{
    if (!node)
        return SIZE_MAX - 2;
    while (node && !u->order[node->id])
        node = node->graph->owner;
    return node ? u->order[node->id] : SIZE_MAX - 3;
}

/* The logged node, or any of its operator if the log does not tell which. */
static bool is_at_logged(const upstream *u, const logged_node *logged, const osg_node *node)
{
    bool is_pinned = u->queue.count && (logged->name || logged->output || logged->number >= 0);

    if (is_pinned)
        return remoteness(u, node) == 1;
    return node && logged->op_type && !strcmp(node->op_type, logged->op_type);
}

/* Lowest for the likeliest cause, and SIZE_MAX for none. A finding of another kind than the log's
 * error counts only at the very node. */
static size_t doubt_of(const log_facts *s, const upstream *u, const osg_finding *f,
                       const osg_node *node)
{
    bool is_of_kind = s->error->findings && has_word(s->error->findings, f->code);

    if (error_is(s, "missing-operator") && s->node.op_type)
        is_of_kind &= node && !strcmp(node->op_type, s->node.op_type);
    if (is_of_kind)
        return remoteness(u, node);
    return f->severity == OSG_SEVERITY_ERROR && is_at_logged(u, &s->node, node) ? SIZE_MAX - 1
                                                                                : SIZE_MAX;
}

/* Keeps the findings at the logged node. If it has none, the cause may be any error. */
static void keep_relevant(osg_findings *findings, const upstream *u, const logged_node *logged)
{
    size_t kept = 0;

    for (size_t i = 0; i < findings->all.count; i++) {
        finding *f = findings->all.at[i];
        bool is_there = false;
        for (size_t p = 0; p < f->places.count && !is_there; p++)
            is_there = is_at_logged(u, logged, f->places.at[p].node);
        if (is_there && f->shown.severity != OSG_SEVERITY_NOTE)
            findings->all.at[kept++] = f;
    }
    findings->all.count = kept ? kept : osg_findings_count(findings, OSG_SEVERITY_ERROR);
}

static void count_errors(blame *b, const osg_findings *findings, const osg_finding *chosen)
{
    const osg_finding *f;

    for (size_t i = 0; (f = osg_findings_at(findings, i)); i++) {
        if (f->severity != OSG_SEVERITY_ERROR)
            continue;
        bool shares_cure = chosen && f->cure && chosen->cure && !strcmp(f->cure, chosen->cure);
        b->other_errors += chosen && f != chosen && !shares_cure;
        b->incurable += !f->cure;
    }
}

static void blame_finding(blame *b, arena *a, const log_facts *s, const osg_findings *findings,
                          const upstream *u)
{
    const osg_finding *f, *chosen = NULL;
    const osg_place *cause = NULL;
    size_t least_doubt = SIZE_MAX;

    for (size_t i = 0; (f = osg_findings_at(findings, i)); i++) {
        for (const osg_place *p = f->places; p < f->places + f->place_count; p++) {
            size_t doubt = doubt_of(s, u, f, p->node);
            if (doubt < least_doubt) {
                least_doubt = doubt;
                chosen = f;
                cause = p;
            }
        }
    }
    count_errors(b, findings, chosen);
    if (!chosen)
        return;
    b->has_finding = true;
    b->node = arena_strdup(a, cause->label);
    const char *reason = finding_reason(a, (const finding *)chosen, cause - chosen->places);
    b->detail = arena_printf(a, chosen->place_count == 1 ? "%s." : "%s. The model has %zu like it.",
                             reason ? reason : "", chosen->place_count);
    b->entry = chosen->cure ? arena_strdup(a, chosen->cure) : NULL;
    b->advice = chosen->advice ? arena_strdup(a, chosen->advice) : NULL;
    if (chosen->entry && !chosen->cure)
        b->detail = arena_printf(a, "%s The way on is this entry, with your values: %s",
                                 or_empty(b->detail), chosen->entry);
}

/* Dim 0 if it is fixed, else -1. */
static int64_t rows_of(const osg_value *value)
{
    return value && osg_inferred_rank(value) > 0 ? osg_inferred_dim(value, 0).size : -1;
}

static bool changes_batch(const osg_node *node, int64_t batch)
{
    const osg_value *x = osg_node_input(node, 0);
    int64_t rows = rows_of(osg_node_output(node, 0));

    /* INT64 is shape arithmetic, which has no batch. */
    return node_is(node, "Reshape") && batch > 0 && rows_of(x) == batch && rows > 0 &&
           rows != batch && !osg_value_constant(x) && osg_inferred_dtype(x) != OSG_INT64;
}

static void blame_reshape(blame *b, arena *a, const osg_model *model, osg_node *logged)
{
    int64_t batch = rows_of(osg_graph_input(model->graph, 0));
    osg_node *node = logged && changes_batch(logged, batch) ? logged : model->graph->first;

    while (node && !changes_batch(node, batch))
        node = osg_node_next(node);
    if (!node) {
        b->detail = "No Reshape of the model changes a fixed batch.";
        return;
    }
    b->node = arena_strdup(a, node_label(a, node));
    b->detail = arena_printf(a, "%s from %s to %s changes dim 0, the batch%s.", node_label(a, node),
                             fact_shape_text(a, fact_of(osg_node_input(node, 0))),
                             fact_shape_text(a, fact_of(osg_node_output(node, 0))),
                             batch > 1 ? ", and so mixes samples" : "");
}

static osg_status blame_by_check(blame *b, arena *a, osg_model *model, const log_facts *s,
                                 const osg_target *target, osg_node *logged)
{
    arena scratch = {.ctx = model->ctx};
    upstream u = {.arena = &scratch};
    osg_findings *findings = NULL;
    osg_status status = osg_check(&findings, model, target);

    if (status == OSG_OK && !search_upstream(&u, model, logged))
        status = OSG_ERR_MEMORY;
    if (status == OSG_OK)
        blame_finding(b, a, s, findings, &u);
    if (status == OSG_OK && (is_undecided(s) || !b->has_finding)) {
        keep_relevant(findings, &u, &s->node);
        b->findings = findings;
    } else {
        osg_findings_free(findings);
    }
    arena_free(&scratch);
    return status;
}

osg_status blame_model(blame *out, arena *a, osg_model *model, const log_facts *s,
                       const osg_target *target)
{
    /* A model that contradicts itself is just what a log may be about. */
    osg_status status = osg_model_infer(model);
    if (status != OSG_OK && status != OSG_ERR_MODEL)
        return status;
    model->ctx->failure = OSG_OK;

    osg_node *logged = find_logged(model->graph, &s->node);
    if (error_is(s, "implicit-batch") || s->error == &hidden_error)
        blame_reshape(out, a, model, logged);
    else
        TRY(blame_by_check(out, a, model, s, target, logged));

    if (!logged && (s->node.name || s->node.output))
        out->detail = arena_printf(a,
                                   "%s%sThe model lacks the node that the log names: the log "
                                   "may be of another file, or the runtime has renamed the node.",
                                   out->detail ? out->detail : "", out->detail ? " " : "");
    else if (!out->node && target && (s->error->findings || is_undecided(s)))
        out->detail = arena_printf(a, "check --target %s does not find this fault in the model.",
                                   target->name);
    return OSG_OK;
}
