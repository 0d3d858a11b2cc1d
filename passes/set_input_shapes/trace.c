/* Follows the changed dims through the graph, and asks the rules about each node. */
#include "trace.h"

#include "ir/dtype.h"

static const char summing[] = "CumSum ReduceL1 ReduceL2 ReduceLogSum ReduceSum ReduceSumSquare";
static const char locating[] = "ArgMax ArgMin NonMaxSuppression NonZero TopK";

const trail *trail_of(const tracer *t, const osg_value *value)
{
    static const trail none = {&unknown_fact};
    return value && t->trails[value->id].old ? &t->trails[value->id] : &none;
}

bool is_baked(const tracer *t, const osg_value *value)
{
    return value && (trail_of(t, value)->from == CONSTANTS || fact_of(value)->data);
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
    dim d = dim_at(trail_of(t, value)->old, axis);
    int64_t n;

    return d && dim_as_int(&n, d) ? n : -1;
}

bool varies(const tracer *t, const osg_value *value, int64_t axis)
{
    dim d = dim_at(fact_of(value), axis);
    int64_t n;

    /* What a Slice of one element leaves is 1 unless the tensor is empty. */
    if (!d || trail_of(t, value)->from < RESIZED || dim_as_int(&n, d) || dim_bounds(d).high <= 1)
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

suspect accuse(const tracer *t, const osg_node *node, const osg_value *value, const char *format,
               ...)
{
    va_list args;

    if (osg_setting_selects(t->vouched, value ? value->name : selection_name(node)))
        return (suspect){0};
    va_start(args, format);
    const char *why = arena_vprintf(&t->rw->arena, format, args);
    va_end(args);
    return (suspect){node, value, why};
}

static void remember(tracer *t, const osg_value *value)
{
    if (value)
        t->trails[value->id].old = fact_of(value);
}

static void remember_graph(tracer *t, const osg_graph *graph)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        remember(t, osg_graph_input(graph, i));
    EACH_INITIALIZER (value, graph)
        remember(t, value);
    EACH_NODE (node, graph) {
        EACH_SUBGRAPH (body, node)
            remember_graph(t, body);
        for (size_t i = 0; i < node->output_count; i++)
            remember(t, node->outputs[i]);
    }
}

osg_status remember_old_facts(tracer *t)
{
    t->trails = NEW_ARRAY(&t->rw->arena, trail, t->rw->model->value_ids);
    if (t->trails)
        remember_graph(t, t->rw->model->graph);
    return rewriter_status(t->rw);
}

static void note_size(tracer *t, int64_t n)
{
    /* A failure stays on the context. */
    (void)(n > 1 && !is_old_size(t, n) && vec_push(&t->rw->arena, &t->sizes, n));
}

/* With a batch that was 1, a dim such as 12*N had the size of something else: here, of the heads.
 */
static bool was_factor(const tracer *t, dim d)
{
    for (size_t i = 0; i < t->changed.count; i++)
        if (t->changed.at[i].old != 1 && dim_mentions(d, t->changed.at[i].symbol))
            return false;
    return formula_varies(t, d);
}

static void trace_value(tracer *t, const osg_value *value, trail read)
{
    const fact *f = fact_of(value);
    trail *own = &t->trails[value->id];
    int64_t product = 1;

    own->counts = read.counts;
    own->from = read.from;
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
    trail most;
} reading;

static bool read_trail(osg_value *value, void *payload)
{
    reading *r = payload;

    r->most.from = MAX(r->most.from, trail_of(r->t, value)->from);
    r->most.counts |= trail_of(r->t, value)->counts;
    return true;
}

/* Whether the results count, given whether an operand does. */
static bool gives_counts(const tracer *t, const osg_node *node, bool reads_counts)
{
    int before = varying_axes(t, osg_node_input(node, 0));

    if (has_word(summing, node->op_type))
        return reads_counts || before > varying_axes(t, osg_node_output(node, 0));
    if (has_word(locating, node->op_type))
        return before > 0;
    return reads_counts && (node_has(node, RESHAPES) || node_is(node, "Cast") ||
                            dtype_is_integer(output_fact(node, 0)->type));
}

static void trace_graph(tracer *t, const osg_graph *graph)
{
    EACH_NODE (node, graph) {
        reading r = {t};
        node_each_read(node, read_trail, &r);
        if (!node->op && r.most.from == RESIZED)
            r.most.from = UNTRACED;
        EACH_SUBGRAPH (body, node) {
            trail given = {.from = MAX(r.most.from, OTHER_INPUTS)};
            for (size_t i = 0; i < osg_graph_input_count(body); i++)
                trace_value(t, osg_graph_input(body, i), given);
            trace_graph(t, body);
        }
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                trace_value(t, node->outputs[i], r.most);
        bool counts = gives_counts(t, node, r.most.counts);
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                t->trails[node->outputs[i]->id].counts = counts;
    }
}

static bool is_traced(const tracer *t, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (trail_of(t, node->inputs[i].value)->from == UNTRACED)
            return false;
    return node->op != NULL;
}

static suspect check_node(const tracer *t, const osg_node *node)
{
    suspect found = is_traced(t, node) ? check_operator(t, node) : check_untraced(t, node);

    if (!found.why && is_traced(t, node))
        found = check_fit(t, node);
    return found.why ? found : check_numbers(t, node);
}

static suspect check_graph(const tracer *t, const osg_graph *graph)
{
    suspect found = {0};

    for (osg_node *node = graph->first; node && !found.why; node = node->next) {
        /* Such a node fails at every size, which is not for a constant to explain. */
        if (node->problem)
            continue;
        arena mark = t->rw->scratch;
        found = check_node(t, node);
        arena_rewind(&t->rw->scratch, mark);
        EACH_SUBGRAPH (body, node)
            found = found.why ? found : check_graph(t, body);
    }
    return found;
}

osg_status find_suspect(suspect *out, tracer *t)
{
    const osg_model *model = t->rw->model;

    for (size_t i = 0; i < t->changed.count; i++)
        t->changed.at[i].symbol = input_symbol(model->analysis, t->changed.at[i].name, 0);
    TRY(rewriter_status(t->rw));
    for (size_t i = 0; i < osg_graph_input_count(model->graph); i++) {
        const osg_value *input = osg_graph_input(model->graph, i);
        trail given = {.from = input->tensor ? CONSTANTS : OTHER_INPUTS};
        for (int k = 0; k < fact_of(input)->rank; k++)
            if (formula_varies(t, fact_of(input)->dims[k]))
                given.from = RESIZED;
        trace_value(t, input, given);
    }
    trace_graph(t, model->graph);
    *out = check_graph(t, model->graph);
    for (size_t i = 0; !out->why && i < osg_graph_output_count(model->graph); i++)
        *out = check_output(t, osg_graph_output(model->graph, i));
    return rewriter_status(t->rw);
}
