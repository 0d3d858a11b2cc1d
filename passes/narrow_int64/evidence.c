/* Looks for signs that an input holds numbers beyond INT32.
 *
 * Integers that are computed from each other, or compared, form a group. A sign in one member,
 * such as a timestamp subtracted from it, counts for all. Constants and shapes join no group, or a
 * shared 1 would join them all. */
#include "narrow.h"

#include "ops/element.h"

#include <math.h>

enum { LARGE_DIVISOR = 1000, FLOAT_STEPS = 4 };

static const char meets_wide[] = "meets a number beyond INT32";

typedef struct member {
    struct member *parent;
    evidence found; /* of the group, in the member without a parent */
    /* For a float: the integer that it was cast from a few steps before. */
    const osg_value *cast_from;
    int steps;
} member;

typedef struct search {
    narrower *n;
    member *members; /* by value */
} search;

static member *group_of(const search *q, const osg_value *value)
{
    member *m = &q->members[value->id];

    for (; m->parent; m = m->parent)
        if (m->parent->parent)
            m->parent = m->parent->parent;
    return m;
}

static void note(member *group, evidence e)
{
    if (e.node && (!group->found.node || (group->found.is_hint && !e.is_hint)))
        group->found = e;
}

/* The types in a function's body are not known. */
static bool may_join(const search *q, const osg_value *value)
{
    osg_dtype type = fact_of(value)->type;

    if (!value || osg_value_constant(value))
        return false;
    return !type || ((type == OSG_INT64 || type == OSG_UINT64) &&
                     q->n->plans[value->id].source == FROM_DATA);
}

/* Whether the value is a constant with an element whose magnitude is above `least` and below
 * `most`. */
static bool holds(const search *q, const osg_value *value, double least, double most)
{
    osg_rewriter *rw = q->n->rw;
    osg_tensor *tensor = value ? osg_value_constant(value) : NULL;
    const fact *f = fact_of(value);
    fact read;

    if (!f->data && tensor && (dtype_is_integer(tensor->type) || tensor->count <= SMALL_DATA) &&
        dtype_bits(tensor->type) >= 32 &&
        fact_read(&read, &rw->scratch, rw->pool, tensor, INT64_MAX) == OSG_OK)
        f = &read;
    bool is_number = dtype_is_integer(f->type) || dtype_is_float(f->type);
    for (int64_t i = 0; f->data && is_number && i < f->count; i++)
        if (fabs(real_at(f, i) + 0.5) > least && fabs(real_at(f, i)) < most)
            return true;
    return false;
}

/* As a limit or a fill value, INT64_MIN and INT64_MAX only mean "no limit". */
static bool holds_wide(const search *q, const osg_node *node, const osg_value *value)
{
    bool is_limit = node_has(node, MOVES) || is_named_like(node, SELECTS);

    if (value && !is_constant(value) && value->producer &&
        node_is(value->producer, "ConstantOfShape"))
        return is_wide(value) && !is_limit && !fits_int32(fact_of(value)->range);
    return holds(q, value, 0x1p31, is_limit ? 0x1p63 : 0x1p65);
}

static void join(const search *q, const osg_node *node, const osg_value *a, const osg_value *b)
{
    if (may_join(q, a) && may_join(q, b)) {
        member *into = group_of(q, a), *from = group_of(q, b);
        if (into != from) {
            from->parent = into;
            note(into, from->found);
        }
    } else if (may_join(q, a) || may_join(q, b)) {
        if (holds_wide(q, node, may_join(q, a) ? b : a))
            note(group_of(q, may_join(q, a) ? a : b), (evidence){node, meets_wide});
    }
}

/* Positions and shapes say nothing of the size of the numbers that they select. */
static bool is_number_operand(const osg_node *node, size_t index)
{
    const op_operand *def = node->op ? input_def(node, index) : NULL;

    if (!def)
        return index == 0 || !has_word("Expand Gather Reshape Slice", node->op_type);
    return def->role == DATA || node_is(node, "Range") || node_is(node, "Clip");
}

static bool has_wide_table(const search *q, const osg_node *node)
{
    for (size_t i = 0; i < node->attrs.count && !node_is(node, "Slice"); i++) {
        const osg_attr *attr = node->attrs.at[i];
        osg_tensor *tensor = osg_attr_tensor(attr, 0);
        fact f = {.type = OSG_INT64, .count = (int64_t)attr->count};
        f.data = (void *)osg_attr_ints(attr);
        if (tensor && tensor->type == OSG_INT64 &&
            fact_read(&f, &q->n->rw->scratch, q->n->rw->pool, tensor, INT64_MAX) != OSG_OK)
            return false;
        if (f.data && f.count && !fits_int32(data_range(&f)))
            return true;
    }
    return false;
}

static evidence evidence_at(const search *q, const osg_node *node)
{
    if (has_wide_table(q, node))
        return (evidence){node, meets_wide};
    if (has_word("Mod BitShift BitwiseXor", node->op_type))
        return (evidence){node, "is treated as a hash, which may have 64 bits,", true};
    if (has_word("Div", node->op_type) &&
        holds(q, osg_node_input(node, 1), LARGE_DIVISOR, INFINITY))
        return (evidence){node, "is scaled down like a time, which may have 64 bits,", true};
    return (evidence){0};
}

/* Follows an integer for a few nodes after a Cast to float. A huge factor makes a mask, so it stops
 * there. */
static void follow_floats(const search *q, const osg_node *node)
{
    const osg_value *result = osg_node_output(node, 0), *first = osg_node_input(node, 0);
    bool measures = is_named_like(node, COMPARISON) || has_word("Add Div Mod Sub", node->op_type);

    if (!result || !first)
        return;
    if (node_is(node, "Cast") && dtype_is_float(fact_of(result)->type) && may_join(q, first))
        q->members[result->id].cast_from = first;
    for (size_t i = 0; i < MIN(node->input_count, 2); i++) {
        const osg_value *value = node->inputs[i].value, *other = osg_node_input(node, !i);
        const member *m = value ? &q->members[value->id] : NULL;
        if (!m || !m->cast_from || !node_has(node, ELEMENTWISE | MOVES))
            continue;
        bool is_large = holds(q, other, 0x1p31, 0x1p64);
        if (is_large && measures)
            note(group_of(q, m->cast_from), (evidence){node, meets_wide});
        if (!is_large && m->steps < FLOAT_STEPS && dtype_is_float(fact_of(result)->type)) {
            q->members[result->id].cast_from = m->cast_from;
            q->members[result->id].steps = m->steps + !node_has(node, MOVES);
        }
    }
}

/* A body's last inputs and outputs are those of its node; a Loop carries some round. */
static void join_body(const search *q, const osg_node *node, const osg_graph *body, bool is_call)
{
    size_t inputs = osg_graph_input_count(body), outputs = osg_graph_output_count(body);
    size_t is_loop = node_is(node, "Loop");

    for (size_t i = is_loop; i < MIN(inputs, node->input_count); i++)
        join(q, node, node->inputs[i].value, osg_graph_input(body, i));
    for (size_t i = is_loop; i < outputs; i++) {
        const osg_value *result = osg_graph_output(body, i);
        join(q, node, osg_node_output(node, i - is_loop), result);
        if (!is_call && i + is_loop < inputs)
            join(q, node, osg_graph_input(body, i + is_loop), result);
    }
}

static void examine_node(const search *q, const osg_node *node)
{
    const osg_value *first = NULL;

    for (size_t i = 0; i < node->input_count && !first; i++)
        if (is_number_operand(node, i) && may_join(q, node->inputs[i].value))
            first = node->inputs[i].value;
    follow_floats(q, node);
    /* What is picked from a wide table is wide too. */
    for (size_t i = 0; !first && i < node->input_count; i++)
        if (node_has(node, MOVES) && is_number_operand(node, i) &&
            is_wide(osg_node_output(node, 0)))
            join(q, node, node->outputs[0], node->inputs[i].value);
    if (!first)
        return;
    note(group_of(q, first), evidence_at(q, node));
    for (size_t i = 0; i < node->input_count; i++)
        if (is_number_operand(node, i))
            join(q, node, first, node->inputs[i].value);
    for (size_t i = 0; i < node->output_count; i++)
        if (!node->op || output_def(node, i)->type >= T)
            join(q, node, first, node->outputs[i]);
}

static void examine_graph(const search *q, const osg_graph *graph)
{
    EACH_NODE (node, graph) {
        const ir_function *callee = node_function(node);
        arena mark = q->n->rw->scratch;
        if (callee) {
            join_body(q, node, callee->body, true);
            if (has_wide_table(q, node) && may_join(q, osg_node_input(node, 0)))
                note(group_of(q, node->inputs[0].value), (evidence){node, meets_wide});
        } else if (!node->has_graphs && !node->problem) {
            examine_node(q, node);
        }
        arena_rewind(&q->n->rw->scratch, mark);
        EACH_SUBGRAPH (body, node) {
            join_body(q, node, body, false);
            examine_graph(q, body);
        }
    }
}

/* Whether the value is used as an index, where the original model rejects a large number too. */
static bool is_index(const osg_value *value, int depth)
{
    EACH_USE (use, value) {
        const osg_node *node = use->node;
        if (!node || !node->op || node->problem || node->graph->owner)
            continue;
        op_role role = input_def(node, osg_use_index(use))->role;
        if (role == INDICES || (depth && role == DATA && node_has(node, RESHAPES) &&
                                node->outputs[0] && is_index(node->outputs[0], depth - 1)))
            return true;
    }
    return false;
}

osg_status find_wide_inputs(evidence **out, narrower *n)
{
    osg_rewriter *rw = n->rw;
    const osg_model *model = rw->model;
    const osg_setting *chosen = osg_rewriter_option(rw, "inputs");

    *out = NEW_ARRAY(&rw->arena, evidence, osg_graph_input_count(model->graph));
    if (!*out || (!osg_setting_bool(chosen) && !osg_setting_count(chosen)))
        return rewriter_status(rw);
    const search q = {n, NEW_ARRAY(&rw->arena, member, model->value_ids)};
    if (!q.members)
        return OSG_ERR_MEMORY;
    examine_graph(&q, model->graph);
    for (size_t i = 0; i < model->functions.count; i++)
        examine_graph(&q, model->functions.at[i]->body);
    for (size_t i = 0; i < osg_graph_input_count(model->graph); i++) {
        const osg_value *input = osg_graph_input(model->graph, i);
        evidence e = group_of(&q, input)->found;
        (*out)[i] = e.is_hint && is_index(input, 4) ? (evidence){0} : e;
    }
    return rewriter_status(rw);
}
