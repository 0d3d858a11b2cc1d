#include "analysis/analysis.h"

#include "analysis/evaluate.h"

#include <string.h>

enum {
    RANGED_DATA = 1 << 16, /* integer constants up to this size are read for their bounds */
    SHARED_DATA = 8,
    DEEPEST_DEMAND = 32,
    LARGEST_BATCH = 1000000000, /* tf2onnx ends a Slice there to mean "all" */
};

static const op_budget node_budget = {.work = 1 << 22, .memory = 1 << 26};

static void release(void *payload)
{
    analysis *an = payload;

    dim_pool_free(an->pool);
    arena_free(&an->scratch);
    arena_free(&an->sensitive_memory);
    map_free(&an->symbols);
    map_free(&an->rows);
    map_free(&an->supposed);
    map_free(&an->pairs);
}

static osg_status start(osg_model *model)
{
    osg_context *ctx = model->ctx;
    analysis *an = NEW(&model->arena, analysis);
    dim_pool *pool = an ? dim_pool_new(ctx) : NULL;

    if (!pool)
        return OSG_ERR_MEMORY;
    an->model = model;
    an->pool = pool;
    an->scratch.ctx = an->symbols.ctx = an->rows.ctx = ctx;
    an->sensitive_memory.ctx = an->supposed.ctx = an->pairs.ctx = ctx;
    if (!model_on_free(model, release, an)) {
        release(an);
        return OSG_ERR_MEMORY;
    }
    model->analysis = an;
    return OSG_OK;
}

const op_def *standard_row(osg_model *model, const char *op_type, int opset)
{
    analysis *an = model->analysis;
    const void *scope = (const void *)(intptr_t)opset;
    const op_def *op = an ? map_get(&an->rows, name_key(scope, op_type)) : NULL;

    if (!op && (op = op_find("", op_type, opset)) && an)
        map_put(&an->rows, name_key(scope, op->name), (void *)op);
    return op;
}

void bind_operator(osg_node *node)
{
    int opset = graph_opset(node->graph, node->domain);

    if (node->op && node->opset == opset)
        return;
    node->opset = opset;
    node->op = node_function(node) ? NULL
               : *node->domain     ? op_find(node->domain, node->op_type, opset)
                                   : standard_row(node->graph->model, node->op_type, opset);
    /* The same text, where every walk finds it in the cache. */
    if (node->op && !node->op->domain) {
        node->op_type = node->op->name;
        node->domain = "";
    }
}

/* Most facts of a large graph equal a recent one, and can share its memory. */
static const fact *keep(analysis *an, const fact *f)
{
    bool has_elements = f->data || f->elems;

    if (f->kind != KIND_TENSOR || f->self == f || (has_elements && f->count > SHARED_DATA))
        return fact_keep(&an->model->arena, f);
    uint64_t hash = hash_bytes(f->type, f->dims, MAX(f->rank, 0) * sizeof(dim));
    if (has_elements)
        hash = f->data ? hash_bytes(hash, f->data, f->count * element_size(f->type))
                       : hash_bytes(hash, f->elems, f->count * sizeof(dim));
    const fact **recent = &an->recent[hash % COUNT(an->recent)];
    if (!fact_equal(*recent, f))
        *recent = fact_keep(&an->model->arena, f);
    return *recent;
}

static const fact *supposed_fact(const analysis *an, const osg_value *value)
{
    return an->supposes ? map_get(&an->supposed, pointer_key(value)) : NULL;
}

static void set_fact(analysis *an, osg_value *value, const fact *f)
{
    const fact *supposed = supposed_fact(an, value);

    f = supposed ? supposed : f;
    if (fact_equal(value->fact, f))
        return;
    value->fact = keep(an, f);
    EACH_USE (use, value) {
        for (osg_node *node = use->node; node; node = node->graph->owner) {
            node->stale = true;
            if (node->graph == value->graph)
                break;
        }
    }
}

static const fact *fact_of_constant(analysis *an, osg_tensor *tensor)
{
    arena mark = an->scratch;
    int64_t limit = dtype_is_integer(tensor->type) ? RANGED_DATA : SMALL_DATA;
    fact f;
    const fact *kept =
        fact_read(&f, &an->scratch, an->pool, tensor, limit) == OSG_OK ? keep(an, &f) : NULL;

    arena_rewind(&an->scratch, mark);
    return kept;
}

static const fact *fact_of_source(analysis *an, const osg_value *value)
{
    osg_tensor *tensor = osg_value_constant(value);

    if (tensor || (value->tensor && !value->input)) {
        const fact *f = fact_of_constant(an, value->tensor);
        if (tensor || !f)
            return f;
        /* Training may change it, but not its shape. */
        fact shaped = *f;
        shaped.data = NULL;
        shaped.range = type_range(f->type);
        return fact_keep(&an->model->arena, &shaped);
    }
    /* A subgraph's inputs are what its operator says. */
    if (value->input && value->graph != an->model->graph)
        return NULL;
    return fact_from_type(an, value_type(value), value->input != NULL);
}

static __attribute__((noinline)) const fact *bring_up_to_date(const osg_value *value)
{
    analysis *an = value->graph->model->analysis;

    if (!an)
        return &unknown_fact;
    if (!value->producer && !value->fact)
        ((osg_value *)value)->fact = fact_of_source(an, value);
    /* Past this depth the fact from before the edit is used. It still holds, since a rewrite does
     * not change what a value is. */
    if (value->producer && value->producer->stale && an->demands < DEEPEST_DEMAND) {
        an->demands++;
        analyse_node(value->producer);
        an->demands--;
    }
    return value->fact ? value->fact : &unknown_fact;
}

const fact *fact_of(const osg_value *value)
{
    if (!value || value->removed)
        return &unknown_fact;
    bool is_current = value->fact && !(value->producer && value->producer->stale);
    return is_current ? value->fact : bring_up_to_date(value);
}

static void analyse_graph(osg_graph *graph)
{
    for (osg_node *node = graph->first; node && !graph->model->ctx->failure; node = node->next)
        analyse_node(node);
}

static const fact *const *analyse_body(op_call *c, osg_graph *body, const fact *const *inputs)
{
    analysis *an = c->runner;
    const fact **outputs = SCRATCH(c, const fact *, body->outputs.count);
    bool loops = strcmp(c->node->op->name, "If");

    for (size_t i = 0; i < osg_graph_input_count(body); i++)
        set_fact(an, osg_graph_input(body, i), inputs && inputs[i] ? inputs[i] : &unknown_fact);
    an->depth += loops;
    analyse_graph(body);
    an->depth -= loops;
    for (size_t i = 0; i < body->outputs.count; i++)
        outputs[i] = fact_of(osg_graph_output(body, i));
    if (an->model->ctx->failure)
        give_up(c);
    return outputs;
}

/* The facts of the node's outputs, or NULL if we know nothing of its operator. */
static const fact *infer_outputs(analysis *an, osg_node *node)
{
    const fact **in = NEW_ARRAY(&an->scratch, const fact *, node->input_count);
    op_budget budget = node_budget;

    if (!in)
        return NULL;
    for (size_t i = 0; i < node->input_count; i++)
        in[i] = node->inputs[i].value ? fact_of(node->inputs[i].value) : NULL;
    if (!node->op)
        return node_function(node) ? infer_call(an, node, in) : NULL;
    precedent *earlier = precedent_for(&an->precedents, node, in);
    if (earlier && earlier->result)
        return earlier->result;

    uint64_t age = dim_pool_age(an->pool);
    op_call c = {.node = node,
                 .arena = &an->scratch,
                 .pool = an->pool,
                 .in = in,
                 .in_count = node->input_count,
                 .run_body = analyse_body,
                 .runner = an,
                 .depth = an->depth,
                 .budget = &budget,
                 .largest = SMALL_DATA};
    if (op_apply(&c) != OSG_OK)
        return NULL;
    /* Operators of other domains change without a new opset, so the table may be wrong, not the
     * node. */
    if (c.problem && node->op->domain) {
        node->op = NULL;
        return NULL;
    }
    node->problem = c.problem ? arena_strdup(&an->model->arena, c.problem) : NULL;
    node->malformed = c.malformed;
    an->has_failing_body |= c.problem && node->graph->owner;
    /* A new symbol stands for this node's unknown alone. */
    if (earlier && !c.problem && age == dim_pool_age(an->pool))
        return earlier->result = keep(an, c.out);
    return c.out;
}

static bool has_fixed_inputs(const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (fact_of(node->inputs[i].value)->rank >= 0 && !fact_of(node->inputs[i].value)->shape)
            return false;
    return true;
}

void analyse_node(osg_node *node)
{
    if (!node->stale || node->removed)
        return;
    analysis *an = node->graph->model->analysis;
    arena mark = an->scratch;
    node->stale = node->malformed = false;
    node->problem = NULL;
    bind_operator(node);
    const fact *outputs = infer_outputs(an, node);
    EACH_SUBGRAPH (body, node)
        analyse_graph(body);
    for (size_t i = 0; i < node->output_count; i++) {
        osg_value *value = node->outputs[i];
        const fact *f = outputs ? &outputs[i] : &unknown_fact;
        if (!value)
            continue;
        /* Not even a type follows, so an unknown operator lies before it. */
        bool blind = f->kind == KIND_UNKNOWN || (f->kind == KIND_TENSOR && !f->type);
        const fact *declared = blind && !node->problem && value_type(value)
                                   ? fact_from_type(an, value_type(value), false)
                                   : NULL;
        if (supposed_fact(an, value))
            node->problem = NULL;
        if (declared && declared->shape && !has_fixed_inputs(node)) {
            /* These dims were traced at one input shape and the inputs now vary, so keep only the
             * rank. */
            fact loose = fact_of_type(declared->type);
            loose.dims = NEW_ARRAY(&an->scratch, dim, declared->rank);
            loose.rank = loose.dims ? declared->rank : -1;
            fact_settle(&loose, &an->scratch, an->pool);
            set_fact(an, value, &loose);
        } else {
            set_fact(an, value, declared ? declared : f);
        }
    }
    node->stale = an->model->ctx->failure != OSG_OK;
    arena_rewind(&an->scratch, mark);
}

static void drop_facts(osg_graph *graph)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        osg_graph_input(graph, i)->fact = NULL;
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (osg_graph_output(graph, i))
            osg_graph_output(graph, i)->fact = NULL;
    EACH_INITIALIZER (value, graph)
        value->fact = NULL;
    EACH_NODE (node, graph) {
        node->stale = true;
        /* A sparse initializer is in no list. */
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i].value)
                node->inputs[i].value->fact = NULL;
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                node->outputs[i]->fact = NULL;
        EACH_SUBGRAPH (body, node)
            drop_facts(body);
    }
}

void discard_analysis(osg_model *model)
{
    drop_facts(model->graph);
    for (size_t i = 0; i < model->functions.count; i++)
        drop_facts(model->functions.at[i]->body);
    model->analysis = NULL;
    model->analysed_at = 0;
}

osg_status analyse_as_it_is(osg_model *model)
{
    if (!model->analysis)
        TRY(start(model));
    if (model->reanalyse)
        drop_facts(model->graph);
    model->ctx->failure = OSG_OK;
    model->analysis->sensitive = NULL;
    /* The inputs come first, so that declarations further on can refer to their dims. */
    for (size_t i = 0; i < osg_graph_input_count(model->graph); i++)
        if (!osg_graph_input(model->graph, i)->tensor)
            fact_of(osg_graph_input(model->graph, i));
    analyse_graph(model->graph);
    model->reanalyse = model->ctx->failure != OSG_OK;
    return model->ctx->failure;
}

osg_status analyse_model(osg_model *model)
{
    if (model->analysed_at == model->edits + 1)
        return model->ctx->failure = OSG_OK;
    TRY(model_sort_and_check(model));
    TRY(analyse_as_it_is(model));
    model->analysed_at = model->edits + 1;
    return OSG_OK;
}

osg_status reanalyse_model(osg_model *model, int64_t least_dim, const char *batch)
{
    discard_analysis(model);
    TRY(start(model));
    analysis *an = model->analysis;
    an->least_dim = least_dim;
    an->supposes = true;
    batch = batch ? arena_strdup(&model->arena, batch) : NULL;
    if (batch)
        map_put(&an->symbols, name_key(NULL, batch),
                (void *)dim_symbol(an->pool, batch, (interval){1, LARGEST_BATCH}, OSG_DIM_BATCH));
    TRY(model->ctx->failure);
    return analyse_model(model);
}

void forget_facts(osg_model *model)
{
    drop_facts(model->graph);
    model->reanalyse = false;
    model->analysed_at = 0;
}

void suppose_dim(osg_value *input, int axis, dim d)
{
    osg_model *model = input->graph->model;
    fact f = *fact_of(input);
    dim *dims = axis < f.rank ? arena_copy(&model->arena, f.dims, f.rank * sizeof *dims) : NULL;

    if (!dims)
        return;
    dims[axis] = d;
    fact supposed = fact_of_type(f.type);
    supposed.rank = f.rank;
    supposed.dims = dims;
    model->analysis->supposes = true;
    if (fact_settle(&supposed, &model->arena, model->analysis->pool))
        input->fact = fact_keep(&model->arena, &supposed);
}

void suppose_shape(osg_value *value, const dim *dims, int rank)
{
    analysis *an = value->graph->model->analysis;
    fact f = fact_of_type(fact_of(value)->type);

    f.rank = rank;
    f.dims = dims;
    bool is_given = dims && fact_settle(&f, &an->model->arena, an->pool);
    map_put(&an->supposed, pointer_key(value),
            is_given ? (void *)fact_keep(&an->model->arena, &f) : NULL);
    an->supposes = true;
    (value->producer ? value->producer : value->graph->owner)->stale = true;
}

const osg_node *first_contradiction(const osg_graph *graph)
{
    EACH_NODE (node, graph) {
        if (node->problem && (node->malformed || !graph->owner))
            return node;
        EACH_SUBGRAPH (body, node) {
            const osg_node *inner = first_contradiction(body);
            if (inner)
                return inner;
        }
    }
    return NULL;
}

osg_status refuse_contradictions(osg_model *model)
{
    const osg_node *node = first_contradiction(model->graph);

    if (!node)
        return OSG_OK;
    const char *label = node_label(&model->arena, node);
    TRY(model->ctx->failure);
    return fail(model->ctx, OSG_ERR_MODEL, "%s %s. %s", label, node->problem,
                node->malformed
                    ? "That is not valid ONNX: correct the node, or export the model again"
                    : "It would fail in every run: check the shapes of the model's inputs against "
                      "those that it was exported with");
}
