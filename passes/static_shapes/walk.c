/* Visits the nodes in order, and gives each that the data's dims reach to its rule. */
#include "rules.h"

/* A GiB of FLOAT. */
enum { MOST_ELEMENTS = 1 << 28 };

static bool has_open_shape(const osg_value *value)
{
    return value && fact_of(value)->kind == KIND_TENSOR && fact_of(value)->count < 0;
}

/* Whether the shape of a result varies although those of the inputs do not. */
static bool opens_shape(const osg_node *node)
{
    bool is_open = false, is_steered = node_has(node, HAS_BODY);

    for (size_t i = 0; i < node->output_count; i++)
        is_open |= has_open_shape(node->outputs[i]);
    if (!is_open || !node->op || node_has(node, DATA_DEPENDENT))
        return is_open && node->op;
    for (size_t i = 0; i < node->input_count; i++) {
        const op_operand *def = input_def(node, i);
        if (node->inputs[i].value && input_fact(node, i)->count < 0)
            return false;
        is_steered |= def && def->role != DATA;
    }
    return is_steered || node_is(node, "Range");
}

bool depends_on_data(const osg_node *node)
{
    EACH_SUBGRAPH (body, node)
        EACH_NODE (inner, body)
            if (depends_on_data(inner))
                return true;
    return opens_shape(node);
}

padded stand_in(padder *p, osg_value *value)
{
    const padded *known = value ? map_get(&p->stand_ins, pointer_key(value)) : NULL;

    if (known)
        return *known;
    /* A branch's initializer. */
    if (value && value->graph->owner && value->tensor)
        value = osg_emit_tensor(p->rw, value->tensor);
    return unpadded(p, value);
}

int given_axis(const padder *p, int rank)
{
    int axis = (int)attr_int(p->node, "axis");
    return axis < 0 ? axis + rank : axis;
}

/* In order, since fact_of looks through only a few new nodes by itself. */
static void analyse_emitted(const padder *p)
{
    osg_node *end = p->rw->before, *node = end;

    while (node->previous && node->previous->id >= p->rw->first_new_node)
        node = node->previous;
    for (; node != end; node = node->next)
        analyse_node(node);
}

osg_status copy_node(padder *p)
{
    const osg_node *node = p->node;
    osg_value **inputs = NEW_ARRAY(&p->rw->scratch, osg_value *, node->input_count);

    for (size_t i = 0; inputs && i < node->input_count; i++)
        inputs[i] = p->in[i].value;
    p->copy = osg_emit_node(p->rw, node->op_type, inputs, node->input_count, node->output_count);
    osg_put_attrs_of(p->rw, p->copy, node);
    TRY(rewriter_status(p->rw));
    analyse_emitted(p);
    for (size_t i = 0; i < node->output_count; i++) {
        p->out[i] = unpadded(p, p->copy->outputs[i]);
        if (p->out[i].rank < 0)
            return cannot_pad(p, "the shape of its result depends on the data in a way that has "
                                 "no rule");
    }
    return rewriter_status(p->rw);
}

static bool is_unpadded(osg_value *value, void *payload)
{
    const padded *x = map_get(&((padder *)payload)->stand_ins, pointer_key(value));
    return !x || (!has_padding(x) && !has_open_shape(value));
}

/* In a branch that is not taken, its indices or its divisor may be anything. */
static bool may_fail(const osg_node *node)
{
    for (size_t i = 0; node->op && i < node->input_count; i++)
        if (input_def(node, i) && input_def(node, i)->role == INDICES)
            return true;
    return node_has(node, HAS_BODY) || node_is(node, "Div") || node_is(node, "Mod");
}

static int64_t largest_result(const padder *p)
{
    int64_t most = 0;

    for (size_t i = 0; i < p->node->output_count; i++)
        if (has_padding(&p->out[i]))
            most = MAX(most, slots_within(&p->out[i], 0, p->out[i].rank));
    return most;
}

/* With no more than `most` rows on any padded axis of its inputs. */
static osg_status apply_rule(padder *p, padding_rule *rule, int64_t most)
{
    osg_node *node = p->node;

    p->in = NEW_ARRAY(&p->rw->scratch, padded, node->input_count);
    p->out = NEW_ARRAY(&p->rw->scratch, padded, node->output_count);
    p->copy = NULL;
    TRY(rewriter_status(p->rw));
    for (size_t i = 0; i < node->input_count; i++) {
        padded *x = &p->in[i];
        *x = stand_in(p, node->inputs[i].value);
        if (x->value && x->rank < 0)
            return cannot_pad(p, "the shape of one of its inputs is unknown");
        for (int axis = 0; axis < x->rank; axis++)
            if (x->axes[axis]->padded && x->axes[axis]->bound > most)
                pack(p, x, axis, most);
    }
    TRY(rewriter_status(p->rw));
    TRY(rule(p));
    return rewriter_status(p->rw);
}

/* Brings a result in line with what the analysis knows of its dims. Equal dims share their rows,
 * but not those whose count is only right if a branch runs, or as far as it is read. */
static void settle(padder *p, padded *y, const osg_value *original)
{
    for (int axis = 0; axis < y->rank; axis++) {
        dim d = osg_dim_of(original, axis);
        rows *r = y->axes[axis], *same = map_get(&p->packings, pointer_key(d));
        int64_t size;
        if (!r->padded || !d)
            continue;
        if (osg_dim_as_int(&size, d))
            arrange(p, y, axis, fixed_rows(p, size), false);
        else if (r->packed && same && same->bound == r->bound)
            y->axes[axis] = same;
        else if (r->packed && !p->run && demand_of(p, original) >= r->bound)
            map_put(&p->packings, pointer_key(d), r);
    }
}

static osg_status keep_results(padder *p)
{
    osg_node *node = p->node;

    for (size_t i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        settle(p, &p->out[i], node->outputs[i]);
        map_put(&p->stand_ins, pointer_key(node->outputs[i]),
                arena_copy(&p->rw->arena, &p->out[i], sizeof(padded)));
    }
    TRY(rewriter_status(p->rw));
    if (p->copy) {
        p->copy->name = or_empty(node->graph->owner ? copied_node_name(node) : node->name);
        p->copy->origin = node->origin;
    }
    analyse_emitted(p);
    return rewriter_status(p->rw);
}

static osg_status pad_node(padder *p, osg_node *node)
{
    osg_rewriter *rw = p->rw;
    bool is_reached = depends_on_data(node) || !node_each_read(node, is_unpadded, p);

    if (!is_reached && !p->run)
        return OSG_OK;
    if (!p->run) {
        arena_clear(&rw->scratch);
        emit_at(rw, node->graph, node);
        rw->first_new_node = rw->model->node_ids;
    }
    p->node = rw->node = node;
    rw->node_name = selection_name(node);
    bool needs_rule = is_reached || may_fail(node) || !node->op || node->op->domain;
    padding_rule *rule = needs_rule ? padding_rule_of(node->op) : copy_node;
    if (node->problem)
        return cannot_pad(p, arena_message(&rw->scratch, "it %s", node->problem));
    if (!rule)
        return cannot_pad(p, arena_message(&rw->scratch,
                                           "there is no rule for %s where a dim or a branch "
                                           "depends on the data",
                                           node->op_type));
    TRY(apply_rule(p, rule, ALL_ROWS));
    if (largest_result(p) > MOST_ELEMENTS && p->cap != ALL_ROWS) {
        TRY(limit_bound(p, &(int64_t){ALL_ROWS}, 0));
        TRY(apply_rule(p, rule, p->cap));
    }
    if (largest_result(p) > MOST_ELEMENTS)
        return refuse_bound(p, largest_result(p));
    return keep_results(p);
}

osg_status pad_graph(padder *p, osg_graph *graph)
{
    EACH_NODE (node, graph) {
        TRY(rewriter_tick(p->rw));
        TRY(pad_node(p, node));
    }
    return OSG_OK;
}
