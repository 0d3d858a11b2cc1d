#include "analysis/evaluate.h"

#include <string.h>

/* What a node costs besides its kernel. */
enum { NODE_WORK = 256, NODE_MEMORY = 512, DEEPEST_CALL = 32 };

/* Reading a constant adds to the budget, since weights have no limit. */
enum { WORK_PER_ELEMENT = 16, MEMORY_PER_BYTE = 8 };

static const op_budget first_budget = {.work = 1 << 29, .memory = 1 << 30};
static const op_budget call_budget = {.work = 1 << 26, .memory = 1 << 28};
/* The budget of each call after one has used up the full budget. Otherwise a small file with a
 * thousand calls could take a thousand times as long. */
static const op_budget later_call_budget = {.work = 1 << 18, .memory = 1 << 20};

typedef struct frame {
    const osg_node *call; /* with its own references resolved */
    const ir_function *function;
    const struct frame *outer;
} frame;

/* Stands in the map for an input that the call leaves out. */
static const fact omitted = {0};

static bool run_graph(evaluator *e, const osg_graph *graph, const fact *const *inputs,
                      size_t count);

evaluator evaluator_start(osg_model *model, arena *a)
{
    return (evaluator){.an = model->analysis,
                       .arena = a,
                       .facts = {.ctx = model->ctx},
                       .budget = first_budget,
                       .evaluating = true};
}

void evaluator_free(evaluator *e)
{
    map_free(&e->facts);
}

static bool remember(evaluator *e, const osg_value *value, const fact *f)
{
    return map_put(&e->facts, pointer_key(value), (void *)f);
}

static bool define(evaluator *e, osg_value *value, const fact *f)
{
    return remember(e, value, e->observer && f != &omitted ? e->observer->see(e, value, f) : f);
}

const fact *evaluator_fact(const evaluator *e, const osg_value *value)
{
    const fact *f = value ? map_get(&e->facts, pointer_key(value)) : &omitted;
    return f == &omitted ? NULL : f ? f : fact_of(value);
}

/* The same, but a constant that is too large for the analysis is read. */
static const fact *fetch(evaluator *e, const osg_value *value)
{
    const fact *f = evaluator_fact(e, value);
    osg_tensor *tensor = f && e->evaluating && !f->data ? osg_value_constant(value) : NULL;
    fact *read = tensor ? NEW(e->arena, fact) : NULL;

    if (!read || fact_read(read, e->arena, e->an->pool, tensor, INT64_MAX) != OSG_OK)
        return f;
    e->budget.work += WORK_PER_ELEMENT * tensor->count;
    e->budget.memory += MEMORY_PER_BYTE * (int64_t)tensor->size;
    return remember(e, value, read) ? read : f;
}

static const osg_attr *resolve(const frame *f, const char *reference)
{
    const osg_attr *attr = osg_node_attr(f->call, reference);

    for (size_t i = 0; !attr && i < f->function->defaults.count; i++)
        if (!strcmp(f->function->defaults.at[i]->name, reference))
            attr = f->function->defaults.at[i];
    return attr;
}

/* The node as this call has it: with the caller's attributes, and without the inputs left out. */
static const osg_node *specialise(evaluator *e, const osg_node *node)
{
    osg_node *copy = arena_copy(e->arena, node, sizeof *node);
    osg_use *inputs = NEW_ARRAY(e->arena, osg_use, node->input_count);
    const osg_attr **attrs = NEW_ARRAY(e->arena, const osg_attr *, node->attrs.count);
    osg_attr *bound = NEW_ARRAY(e->arena, osg_attr, node->attrs.count);

    if (!copy || !inputs || !attrs || !bound)
        return NULL;
    copy->inputs = inputs;
    copy->attrs.at = attrs;
    copy->attrs.count = copy->input_count = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        if (evaluator_fact(e, node->inputs[i].value)) {
            inputs[i].value = node->inputs[i].value;
            copy->input_count = i + 1;
        }
    }
    for (size_t i = 0; i < node->attrs.count; i++) {
        const osg_attr *attr = node->attrs.at[i];
        const osg_attr *source = attr->reference ? resolve(e->frame, attr->reference) : attr;
        if (!source)
            continue;
        bound[i] = *source;
        bound[i].name = attr->name;
        attrs[copy->attrs.count++] = &bound[i];
    }
    return copy;
}

static const fact *run_call(evaluator *e, const osg_node *node, const fact *const *in)
{
    frame call = {node, node_function(node), e->frame};
    int depth = 0;

    if (!call.function)
        return NULL;
    for (const frame *outer = e->frame; outer; outer = outer->outer)
        if (outer->function == call.function || ++depth == DEEPEST_CALL)
            return NULL;
    fact *out = NEW_ARRAY(e->arena, fact, node->output_count);
    e->frame = &call;
    bool ran = out && run_graph(e, call.function->body, in, node->input_count);
    e->frame = call.outer;
    for (size_t i = 0; ran && i < node->output_count; i++) {
        const fact *f = evaluator_fact(e, osg_graph_output(call.function->body, i));
        out[i] = f ? *f : unknown_fact;
    }
    return ran ? out : NULL;
}

static const fact *const *run_body(op_call *c, osg_graph *body, const fact *const *inputs)
{
    evaluator *e = c->runner;
    const fact **outputs = SCRATCH(c, const fact *, body->outputs.count);
    bool loops = strcmp(c->node->op->name, "If");

    e->depth += loops;
    bool ran = run_graph(e, body, inputs, osg_graph_input_count(body));
    e->depth -= loops;
    for (size_t i = 0; ran && i < body->outputs.count; i++) {
        outputs[i] = fetch(e, osg_graph_output(body, i));
        ran = outputs[i] && (!e->evaluating || fact_is_known(outputs[i]));
    }
    if (!ran)
        give_up(c);
    return outputs;
}

static const fact *run_row(evaluator *e, const osg_node *original, const osg_node *node,
                           const fact *const *in)
{
    op_call c = {.node = node,
                 .arena = e->arena,
                 .pool = e->an->pool,
                 .in = in,
                 .in_count = node->input_count,
                 .run_body = run_body,
                 .runner = e,
                 .depth = e->depth,
                 .budget = &e->budget,
                 .largest = e->evaluating ? INT64_MAX : SMALL_DATA,
                 .evaluating = e->evaluating,
                 .through_quantized = e->through_quantized};
    int64_t memory = e->budget.memory;

    if (op_apply(&c) != OSG_OK)
        return NULL;
    if (e->observer)
        e->observer->judge(e, original, &c);
    e->held += MAX(memory - e->budget.memory, 0);
    e->exhausted |= c.exhausted && e->evaluating;
    return c.problem ? NULL : c.out;
}

static bool reads_elements(const osg_node *node, size_t index)
{
    const op_operand *def = node->op ? input_def(node, index) : NULL;
    return !def || def->role < SHAPE_ONLY;
}

/* False if there is no point in going on. */
static bool run_node(evaluator *e, osg_node *original)
{
    e->budget.work -= NODE_WORK;
    e->budget.memory -= NODE_MEMORY;
    e->exhausted |= e->budget.work < 0 || e->budget.memory < 0;
    if (e->frame)
        bind_operator(original);
    const osg_node *node = e->frame ? specialise(e, original) : original;
    const fact **in = node ? NEW_ARRAY(e->arena, const fact *, node->input_count) : NULL;
    if (!in || e->exhausted)
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        in[i] = (reads_elements(node, i) ? fetch(e, node->inputs[i].value)
                                         : evaluator_fact(e, node->inputs[i].value));

    const fact *out = node->op ? run_row(e, original, node, in) : run_call(e, node, in);
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            define(e, node->outputs[i], out ? &out[i] : &unknown_fact);
    return !e->arena->ctx->failure && (out || !e->evaluating);
}

static bool run_graph(evaluator *e, const osg_graph *graph, const fact *const *inputs, size_t count)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        const fact *f = inputs && i < count ? inputs[i] : NULL;
        if (!define(e, osg_graph_input(graph, i), f ? f : graph->owner ? &unknown_fact : &omitted))
            return false;
    }
    EACH_NODE (node, graph)
        if (!run_node(e, node))
            return false;
    return true;
}

void infer_node(evaluator *e, osg_node *node)
{
    e->evaluating = e->exhausted = false;
    e->budget = e->an->call_ran_out ? later_call_budget : call_budget;
    run_node(e, node);
    e->an->call_ran_out |= e->exhausted && !node->op;
}

const fact *infer_call(analysis *an, const osg_node *node, const fact *const *inputs)
{
    evaluator e = evaluator_start(an->model, &an->scratch);

    e.evaluating = false;
    e.budget = an->call_ran_out ? later_call_budget : call_budget;
    e.depth = an->depth;
    const fact *outputs = run_call(&e, node, inputs);
    an->call_ran_out |= e.exhausted;
    evaluator_free(&e);
    return outputs;
}

typedef struct cone {
    evaluator *e;
    VEC(osg_value *) stack;
} cone;

static bool is_pending(const evaluator *e, const osg_value *value)
{
    return value->producer && !map_get(&e->facts, pointer_key(value)) &&
           !fact_is_known(fact_of(value)) && !osg_value_constant(value);
}

static bool push_pending(osg_value *value, void *payload)
{
    cone *todo = payload;
    return !is_pending(todo->e, value) || vec_push(todo->e->arena, &todo->stack, value);
}

static bool push_reads(cone *todo, const osg_node *node)
{
    if (node->has_graphs)
        return node_each_read(node, push_pending, todo);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i].value && reads_elements(node, i) &&
            !push_pending(node->inputs[i].value, todo))
            return false;
    return true;
}

osg_status evaluate(const fact **out, evaluator *e, osg_value *value)
{
    cone todo = {e};
    bool ok = push_pending(value, &todo);

    e->budget = first_budget;
    e->exhausted = false;
    while (ok && todo.stack.count) {
        size_t height = todo.stack.count;
        osg_value *top = todo.stack.at[height - 1];
        bool pending = is_pending(e, top);
        ok = !pending || push_reads(&todo, top->producer);
        if (ok && todo.stack.count == height) {
            ok = !pending || run_node(e, top->producer);
            todo.stack.count--;
        }
    }
    *out = fetch(e, value);
    return e->arena->ctx->failure;
}
