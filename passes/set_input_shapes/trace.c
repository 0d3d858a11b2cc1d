/* Follows the changed dims through the graph, and asks the rules about each node. */
#include "trace.h"

#include "ir/dtype.h"

enum { MOST_ROUNDS = 32 };

const value_trace *trace_of(const tracer *t, const osg_value *value)
{
    static const value_trace none = {&unknown_fact};
    return value && t->values[value->id].old ? &t->values[value->id] : &none;
}

bool is_invariant(const tracer *t, const osg_value *value)
{
    return value && (trace_of(t, value)->from == CONSTANTS || fact_of(value)->data);
}

bool formula_varies(const tracer *t, dim d)
{
    for (size_t i = 0; i < t->changed.count; i++)
        if (dim_mentions(d, t->changed.at[i].symbol))
            return true;
    return false;
}

static dim dim_at(const fact *f, int64_t axis)
{
    return axis >= -f->rank && axis < f->rank ? f->dims[axis < 0 ? axis + f->rank : axis] : NULL;
}

int64_t old_dim(const tracer *t, const osg_value *value, int64_t axis)
{
    dim d = dim_at(trace_of(t, value)->old, axis);
    int64_t n;

    return d && osg_dim_as_int(&n, d) ? n : -1;
}

bool varies(const tracer *t, const osg_value *value, int64_t axis)
{
    dim d = dim_at(fact_of(value), axis);
    int64_t n;

    /* What a Slice of one element leaves is 1 unless the tensor is empty. */
    if (!d || trace_of(t, value)->from < RESIZED || osg_dim_as_int(&n, d) ||
        dim_bounds(d).high <= 1)
        return false;
    return old_dim(t, value, axis) >= 0 || formula_varies(t, d);
}

int varying_axes(const tracer *t, const osg_value *value)
{
    int count = 0;

    for (int i = 0; i < fact_of(value)->rank; i++)
        count += varies(t, value, i);
    return count;
}

bool is_old_size(const tracer *t, int64_t n)
{
    for (size_t i = 0; i < t->sizes.count; i++)
        if (t->sizes.at[i] == n)
            return true;
    return false;
}

stale stale_operand(const tracer *t, const osg_node *node, const osg_value *value,
                    const char *format, ...)
{
    va_list args;

    if (osg_setting_selects(t->kept, value ? value->name : selection_name(node)))
        return (stale){0};
    va_start(args, format);
    const char *why = arena_vprintf(&t->rw->arena, format, args);
    va_end(args);
    return (stale){node, value, why};
}

static void remember_graph(tracer *t, const osg_graph *graph)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        t->values[osg_graph_input(graph, i)->id].old = fact_of(osg_graph_input(graph, i));
    EACH_INITIALIZER (value, graph)
        t->values[value->id].old = fact_of(value);
    EACH_NODE (node, graph) {
        EACH_SUBGRAPH (body, node)
            remember_graph(t, body);
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                t->values[node->outputs[i]->id].old = fact_of(node->outputs[i]);
    }
}

osg_status remember_old_facts(tracer *t)
{
    t->values = NEW_ARRAY(&t->rw->arena, value_trace, t->rw->model->value_ids);
    if (t->values)
        remember_graph(t, t->rw->model->graph);
    return rewriter_status(t->rw);
}

static void note_size(tracer *t, int64_t n)
{
    /* A failure stays on the context. */
    (void)(n > 1 && !is_old_size(t, n) && vec_push(&t->rw->arena, &t->sizes, n));
}

/* Whether only dims that were 1 vary in `d`. Then its old value, 12 for 12*N, is no old size. */
static bool was_factor(const tracer *t, dim d)
{
    for (size_t i = 0; i < t->changed.count; i++)
        if (t->changed.at[i].old != 1 && dim_mentions(d, t->changed.at[i].symbol))
            return false;
    return formula_varies(t, d);
}

static void trace_value(tracer *t, const osg_value *value, value_trace read)
{
    const fact *f = fact_of(value);
    value_trace *own = &t->values[value->id];
    int64_t product = 1;

    own->grows_with_size = read.grows_with_size;
    own->from = read.from;
    own->place = ++t->places;
    own->layout_count = 0;
    if (read.from >= RESIZED && f->kind == KIND_TENSOR && (f->rank < 0 || f->shape))
        own->from = f->shape ? RESIZED : UNTRACED;
    for (int i = 0; own->from == RESIZED && i < f->rank; i++) {
        int64_t n = varies(t, value, i) && !was_factor(t, f->dims[i]) ? old_dim(t, value, i) : 1;
        note_size(t, n);
        if (__builtin_mul_overflow(product, MAX(n, 0), &product))
            product = 0;
    }
    note_size(t, product);
}

typedef struct reading {
    const tracer *t;
    value_trace most;
} reading;

static bool merge_trace(osg_value *value, void *payload)
{
    reading *r = payload;

    r->most.from = MAX(r->most.from, trace_of(r->t, value)->from);
    r->most.grows_with_size |= trace_of(r->t, value)->grows_with_size;
    return true;
}

/* Whether the outputs hold sums over a varying axis or positions along one. */
static bool output_grows(const tracer *t, const osg_node *node, bool input_grows)
{
    int before = varying_axes(t, osg_node_input(node, 0));

    if (is_named_like(node, SUMS))
        return input_grows || before > varying_axes(t, osg_node_output(node, 0));
    if (is_named_like(node, LOCATES))
        return before > 0;
    return input_grows && (node_has(node, RESHAPES) || node_is(node, "Cast") ||
                           dtype_is_integer(output_fact(node, 0)->type));
}

static void trace_graph(tracer *t, const osg_graph *graph)
{
    EACH_NODE (node, graph) {
        reading r = {t};
        size_t revisions = t->revisions;
        analyse_node(node);
        node_each_read(node, merge_trace, &r);
        if (!node->op && r.most.from == RESIZED)
            r.most.from = UNTRACED;
        EACH_SUBGRAPH (body, node) {
            value_trace given = {.from = MAX(r.most.from, OTHER_INPUTS)};
            for (size_t i = 0; i < osg_graph_input_count(body); i++)
                trace_value(t, osg_graph_input(body, i), given);
            trace_graph(t, body);
            propose_state_dims(t, node, body, t->revisions == revisions);
        }
        node->stale |= t->revisions != revisions;
        if (r.most.from == RESIZED || node_is(node, "Resize"))
            propose_dims(t, node);
        analyse_node(node);
        if (trace_of(t, osg_node_output(node, 0))->new_dims)
            r.most.from = MAX(r.most.from, RESIZED);
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                trace_value(t, node->outputs[i], r.most);
        trace_layouts(t, node);
        bool grows_with_size = output_grows(t, node, r.most.grows_with_size);
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                t->values[node->outputs[i]->id].grows_with_size = grows_with_size;
    }
}

static bool is_traced(const tracer *t, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (trace_of(t, node->inputs[i].value)->from == UNTRACED)
            return false;
    return node->op != NULL;
}

static stale check_node(const tracer *t, const osg_node *node)
{
    stale found = is_traced(t, node) ? check_operator(t, node) : check_untraced(t, node);

    if (!found.why && is_traced(t, node))
        found = check_fit(t, node);
    return found.why ? found : check_numbers(t, node);
}

static stale check_misfit(const tracer *t, const osg_node *node)
{
    bool has_varying_input = false;

    for (size_t i = 0; i < node->input_count; i++)
        has_varying_input |= varying_axes(t, node->inputs[i].value) > 0;
    return has_varying_input && is_traced(t, node) ? check_fit(t, node) : (stale){0};
}

static stale check_graph(const tracer *t, const osg_graph *graph,
                         stale (*check)(const tracer *t, const osg_node *node))
{
    stale found = {0};

    for (osg_node *node = graph->first; node && !found.why; node = node->next) {
        /* Such a node fails at every size, and is reported as that later. */
        if (node->problem)
            continue;
        arena mark = t->rw->scratch;
        found = check(t, node);
        arena_rewind(&t->rw->scratch, mark);
        EACH_SUBGRAPH (body, node)
            found = found.why ? found : check_graph(t, body, check);
    }
    return found;
}

stale find_misfit(const tracer *t)
{
    return check_graph(t, t->rw->model->graph, check_misfit);
}

static void trace_model(tracer *t)
{
    const osg_model *model = t->rw->model;

    t->sizes.count = t->repairs.count = t->places = t->revisions = 0;
    map_free(&t->merges);
    for (size_t i = 0; i < osg_graph_input_count(model->graph); i++) {
        const osg_value *input = osg_graph_input(model->graph, i);
        value_trace given = {.from = input->tensor ? CONSTANTS : OTHER_INPUTS};
        for (int k = 0; k < fact_of(input)->rank; k++)
            if (formula_varies(t, fact_of(input)->dims[k]))
                given.from = RESIZED;
        trace_value(t, input, given);
    }
    trace_graph(t, model->graph);
}

/* A Resize's neighbour may come after it, so one round is not always enough. */
osg_status follow_dims(stale *out, tracer *t)
{
    int rounds = 0;

    do {
        trace_model(t);
        TRY(rewriter_status(t->rw));
    } while (t->revisions && ++rounds < MOST_ROUNDS);
    *out = (stale){0};
    if (t->revisions)
        *out = (stale){t->revised, t->revised->inputs[t->revised->input_count - 1].value,
                       "holds an old size, and the new one depends on the node's own result"};
    return OSG_OK;
}

osg_status find_stale_constant(stale *out, tracer *t)
{
    const osg_model *model = t->rw->model;

    for (size_t i = 0; i < t->changed.count; i++)
        t->changed.at[i].symbol = input_symbol(model->analysis, t->changed.at[i].name, 0);
    TRY(rewriter_status(t->rw));
    TRY(find_reading(out, t));
    if (!out->why)
        *out = check_graph(t, model->graph, check_node);
    for (size_t i = 0; !out->why && i < osg_graph_output_count(model->graph); i++)
        *out = check_output(t, osg_graph_output(model->graph, i));
    return rewriter_status(t->rw);
}
