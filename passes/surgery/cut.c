#include "cut.h"

enum {
    GIVEN = 1 << 0,   /* is one of the inputs */
    FED = 1 << 1,     /* is one, or depends on one */
    UNGIVEN = 1 << 2, /* depends on an input of the model that is not given */
    NEEDED = 1 << 3,
    PROVEN = 1 << 4,
    MISSING = 1 << 5,
};

typedef struct tracer {
    cut *cut;
    unsigned read; /* the marks of what the current node reads */
    bool is_fed;
    value_list missing;
    const value_list *measured; /* tensors whose dims count as known, or NULL */
} tracer;

static bool has(const cut *c, const osg_value *value, unsigned marks)
{
    return value && value->id < c->mark_count && (c->marks[value->id] & marks);
}

bool cut_needs(const cut *c, const osg_value *value)
{
    return has(c, value, NEEDED);
}

bool cut_contains(const cut *c, const osg_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (has(c, node->outputs[i], NEEDED) && !has(c, node->outputs[i], GIVEN | PROVEN))
            return true;
    return false;
}

static bool gather(osg_value *value, void *payload)
{
    tracer *t = payload;

    if (!has(t->cut, value, PROVEN))
        t->read |= t->cut->marks[value->id];
    return true;
}

static bool is_dim_of(const value_list *tensors, dim d)
{
    for (size_t i = 0; i < tensors->count; i++)
        for (int axis = 0; axis < fact_of(tensors->at[i])->rank; axis++)
            if (fact_of(tensors->at[i])->dims[axis] == d)
                return true;
    return false;
}

static bool is_known(const tracer *t, const fact *f)
{
    bool is_measured = t->measured && f->elems;
    int64_t size;

    for (int64_t i = 0; is_measured && i < f->count; i++)
        is_measured = osg_dim_as_int(&size, f->elems[i]) || is_dim_of(t->measured, f->elems[i]);
    return is_measured || fact_is_known(f);
}

static void mark_forwards(tracer *t, const osg_graph *graph)
{
    uint8_t *marks = t->cut->marks;

    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        const osg_value *input = osg_graph_input(graph, i);
        if (!input->tensor && !has(t->cut, input, GIVEN))
            marks[input->id] = UNGIVEN;
    }
    EACH_NODE (node, graph) {
        t->read = 0;
        node_each_read(node, gather, t);
        for (size_t i = 0; i < node->output_count; i++) {
            const osg_value *value = node->outputs[i];
            if (!value || has(t->cut, value, GIVEN))
                continue;
            /* Such as the Shape of an input of fixed size. */
            bool is_proven = (t->read & UNGIVEN) && fact_of(value)->kind == KIND_TENSOR &&
                             is_known(t, fact_of(value)) && !value->pinned;
            marks[value->id] = is_proven ? PROVEN : t->read & (FED | UNGIVEN);
        }
    }
}

/* A tensor is missing if it comes only from inputs that were not given, and either joins the given
 * inputs' data or is itself an input of the model. */
static bool need(osg_value *value, void *payload)
{
    tracer *t = payload;
    cut *c = t->cut;
    bool is_open = has(c, value, UNGIVEN) && !has(c, value, FED) && (t->is_fed || !value->producer);

    if (is_open) {
        if (!has(c, value, MISSING) && !vec_push(&c->rw->arena, &t->missing, value))
            return false;
        c->marks[value->id] |= MISSING;
        return true;
    }
    if (has(c, value, PROVEN) && !has(c, value, NEEDED) &&
        !vec_push(&c->rw->arena, &c->proven, value))
        return false;
    c->marks[value->id] |= NEEDED;
    return true;
}

static osg_status mark_backwards(tracer *t, const value_list *outputs)
{
    osg_rewriter *rw = t->cut->rw;

    for (size_t i = 0; i < outputs->count; i++)
        need(outputs->at[i], t);
    for (const osg_node *node = rw->model->graph->last; node; node = node->previous) {
        if (!cut_contains(t->cut, node))
            continue;
        t->read = 0;
        node_each_read(node, gather, t);
        t->is_fed = t->read & FED;
        node_each_read(node, need, t);
    }
    return rewriter_status(rw);
}

static osg_status start(cut *c, osg_rewriter *rw)
{
    *c = (cut){rw, NEW_ARRAY(&rw->arena, uint8_t, rw->model->value_ids), rw->model->value_ids};
    return c->marks ? OSG_OK : OSG_ERR_MEMORY;
}

osg_status trace_upstream(cut *c, osg_rewriter *rw, const value_list *outputs)
{
    TRY(start(c, rw));
    return mark_backwards(&(tracer){c}, outputs);
}

static osg_status trace(tracer t, osg_rewriter *rw, const value_list *inputs,
                        const value_list *outputs)
{
    cut *c = t.cut;

    TRY(start(c, rw));
    for (size_t i = 0; i < inputs->count; i++)
        c->marks[inputs->at[i]->id] = GIVEN | FED;
    mark_forwards(&t, rw->model->graph);
    TRY(mark_backwards(&t, outputs));
    if (!t.missing.count)
        return OSG_OK;
    return osg_refuse(rw,
                      "the outputs also need %s, which the inputs do not give. Add %s to "
                      "\"inputs\", or cut elsewhere",
                      quoted_names(rw, &t.missing), t.missing.count == 1 ? "it" : "them");
}

osg_status trace_cut(cut *c, osg_rewriter *rw, const value_list *inputs, const value_list *outputs)
{
    return trace((tracer){c}, rw, inputs, outputs);
}

osg_status trace_region(cut *c, osg_rewriter *rw, const value_list *inputs,
                        const value_list *outputs)
{
    return trace((tracer){c, .measured = inputs}, rw, inputs, outputs);
}
