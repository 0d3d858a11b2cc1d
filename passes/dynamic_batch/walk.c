/* The walk: each node that reads the batch gets it on its cheapest free axis, or on an extra
 * one. */
#include "rules.h"

#include <limits.h>

/* Costs, roughly in added nodes. A batch that is neither in front nor where it was is likely to be
 * moved again, and so is an extra axis. */
enum { RESHAPING = 2, TRANSPOSING = 6, SPREADING = 6, OFF_TRACK = 8, EXTRA_AXIS = 3 };
enum { IMPOSSIBLE = INT_MAX };

/* Rules also write the entries of optional operands that a node leaves out. */
enum { SPARE_OPERANDS = 8 };

static void snapshot(promoter *p, const osg_graph *graph)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        note_of(p, osg_graph_input(graph, i))->was = fact_of(osg_graph_input(graph, i));
    EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                note_of(p, node->outputs[i])->was = node->outputs[i]->fact;
        EACH_SUBGRAPH (body, node)
            snapshot(p, body);
    }
}

void promoter_start(promoter *p, osg_rewriter *rw, dim from, dim to)
{
    *p = (promoter){.rw = rw,
                    .from = from,
                    .to = to,
                    .one = dim_const(rw->pool, 1),
                    .strict = !dim_is(from, 1),
                    .checking = from == to,
                    .memory = {.ctx = rw->model->ctx},
                    .lists = {.ctx = rw->model->ctx}};
    snapshot(p, rw->model->graph);
}

void promoter_free(promoter *p)
{
    map_free(&p->lists);
    arena_free(&p->memory);
}

static bool is_random(const osg_node *node)
{
    return node_has(node, RANDOM) && !node_is(node, "Dropout");
}

static bool varies(promoter *p, osg_value *value)
{
    return note_of(p, value)->varies || note_of(p, value)->at.batched;
}

static bool mark(promoter *p, osg_value *value, bool may_vary)
{
    bool is_news = value && may_vary && !note_of(p, value)->varies;

    if (is_news)
        note_of(p, value)->varies = true;
    return is_news;
}

/* A body's inputs vary if the node's do. Carried values feed back, so repeat until nothing
 * changes. */
static void mark_body(promoter *p, const osg_node *node, const osg_graph *body)
{
    bool is_loop = node_is(node, "Loop"), is_scan = node_is(node, "Scan"), again = true;
    size_t inputs = osg_graph_input_count(body);
    size_t carried = is_scan ? inputs - attr_int(node, "num_scan_inputs") : inputs - 1;

    for (size_t i = 0; i < inputs; i++)
        mark(p, osg_graph_input(body, i), varies(p, osg_node_input(node, i)));
    while (again) {
        again = false;
        mark_varying(p, body);
        for (size_t i = 0; (is_loop || is_scan) && i < carried && i < inputs; i++)
            again |=
                mark(p, osg_graph_input(body, i + is_loop), varies(p, osg_graph_output(body, i)));
    }
    for (size_t i = 0; i < node->output_count; i++)
        mark(p, node->outputs[i], varies(p, osg_graph_output(body, i + is_loop)));
    for (size_t i = 2; is_loop && i < inputs; i++)
        mark(p, osg_node_output(node, i - 2), varies(p, osg_graph_input(body, i)));
}

void mark_varying(promoter *p, const osg_graph *graph)
{
    EACH_NODE (node, graph) {
        bool any = !p->strict && is_random(node);
        EACH_SUBGRAPH (body, node)
            mark_body(p, node, body);
        for (size_t i = 0; !node->has_graphs && i < node->input_count; i++)
            any |= varies(p, node->inputs[i].value) &&
                   !(node->op && !node->problem && input_def(node, i)->role >= SHAPE_ONLY &&
                     !is_random(node));
        for (size_t i = 0; i < node->output_count; i++)
            mark(p, node->outputs[i], any);
    }
}

static bool ignores(const osg_node *node, size_t index)
{
    return !node->inputs[index].value || input_def(node, index)->role == TYPE_ONLY;
}

static size_t first_output(const osg_node *node)
{
    size_t i = 0;

    while (i + 1 < node->output_count && !node->outputs[i])
        i++;
    return i;
}

bool find_free_axis(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    const batch_rule *rule = batch_rule_for(p, node);

    *found = (free_axis){NEW_ARRAY(&p->rw->scratch, int, node->input_count + SPARE_OPERANDS),
                         NEW_ARRAY(&p->rw->scratch, int, node->output_count + SPARE_OPERANDS)};
    if (!found->in || !found->out || !rule->free_axis)
        return false;
    for (size_t i = 0; i < node->input_count + SPARE_OPERANDS; i++) {
        found->in[i] = rule->inputs & INPUT(i) ? axis : -1;
        if (i < node->input_count && !ignores(node, i) && input_was(p, node, i)->rank < 0 &&
            (i == 0 || input_def(node, i)->role == DATA))
            return false;
    }
    for (size_t i = 0; i < node->output_count; i++)
        found->out[i] = axis;
    if (!rule->free_axis(p, node, axis, found))
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        if (ignores(node, i) || found->in[i] < 0)
            found->in[i] = -1;
        else if (found->in[i] >= input_was(p, node, i)->rank)
            return false;
    }
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] &&
            (found->out[i] < 0 || found->out[i] >= output_was(p, node, i)->rank))
            return false;
    return true;
}

typedef struct choice {
    free_axis free_axis;
    batch_axis at; /* of the first output */
    dim size;
    int cost;
} choice;

static batch_axis on_axis(batch_axis at, int axis)
{
    at.axis = axis;
    return at;
}

static bool is_broadcast(promoter *p, const osg_node *node, const choice *c, size_t index)
{
    return c->free_axis.broadcasts & INPUT(index) &&
           dim_is(input_was(p, node, index)->dims[c->free_axis.in[index]], 1);
}

static int cost_of_input(promoter *p, const osg_node *node, const choice *c, size_t index)
{
    const fact *f = input_was(p, node, index);
    batch_axis now = input_batch(p, node, index), to = on_axis(c->at, c->free_axis.in[index]);

    if (to.axis < 0)
        return now.batched && !ignores(node, index) ? IMPOSSIBLE : 0;
    bool thin = is_broadcast(p, node, c, index);
    if (!thin && osg_dim_equal(f->dims[to.axis], c->size) != YES)
        return IMPOSSIBLE;
    if (!now.batched && (thin || !p->strict))
        return thin ? 0 : has_own_axis(to) ? RESHAPING : SPREADING;
    if (!now.batched)
        return is_at(p, node->inputs[index].value, to) ? 0 : IMPOSSIBLE;
    if (same_batch_axis(now, to))
        return 0;
    if (p->strict)
        return IMPOSSIBLE;
    if (thin && !has_own_axis(to))
        return SPREADING;
    return elements_before(p, f, now) == elements_before(p, f, to) ? RESHAPING : TRANSPOSING;
}

static void consider(promoter *p, const osg_node *node, const free_axis *found, dim outer,
                     choice *best)
{
    size_t first = first_output(node);
    const fact *y = output_was(p, node, first);
    choice c = {*found, batch_on(p, y, found->out[first], outer), y->dims[found->out[first]]};
    bool on_track = false;

    if (!c.at.batched)
        return;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && output_was(p, node, i)->dims[found->out[i]] != c.size)
            return;
    for (size_t i = 0; i < node->input_count; i++) {
        int cost = cost_of_input(p, node, &c, i);
        if (cost == IMPOSSIBLE)
            return;
        c.cost += cost;
        on_track |= !cost && is_batched(p, node, i);
    }
    if (!on_track && !dim_is(elements_before(p, y, c.at), 1))
        c.cost += OFF_TRACK;
    if (c.cost < best->cost)
        *best = c;
}

static choice best_free_axis(promoter *p, const osg_node *node)
{
    choice best = {.cost = IMPOSSIBLE};
    int rank = output_was(p, node, first_output(node))->rank;

    for (int axis = 0; axis < rank && best.cost; axis++) {
        free_axis found;
        dim tried = p->one;
        if (!find_free_axis(p, node, axis, &found))
            continue;
        consider(p, node, &found, tried, &best);
        for (size_t i = 0; i < node->input_count && best.cost; i++) {
            batch_axis now = input_batch(p, node, i);
            if (now.batched && !now.extra && now.axis == found.in[i] && now.outer != tried)
                consider(p, node, &found, tried = now.outer, &best);
        }
    }
    return best;
}

static int cost_of_extra_axis(promoter *p, const osg_node *node)
{
    int cost = EXTRA_AXIS;

    for (size_t i = 0; i < node->input_count; i++) {
        batch_axis now = input_batch(p, node, i);
        if (now.batched && !same_batch_axis(now, IN_FRONT) && !ignores(node, i))
            cost +=
                dim_is(elements_before(p, input_was(p, node, i), now), 1) ? RESHAPING : TRANSPOSING;
    }
    return cost;
}

static void take_free_axis(promoter *p, osg_node *node, const choice *c)
{
    const batch_rule *rule = batch_rule_for(p, node);

    if (rule->repair && !p->checking)
        rule->repair(p, node, c->at.axis,
                     osg_dim_mul(osg_dim_mul(c->at.outer, p->to), c->at.inner));
    for (size_t i = 0; i < node->input_count; i++)
        if (c->free_axis.in[i] >= 0 && (is_batched(p, node, i) || !is_broadcast(p, node, c, i)))
            move_input(p, node, i, on_axis(c->at, c->free_axis.in[i]));
    for (size_t i = 0; i < node->output_count; i++)
        set_batch_axis(p, node->outputs[i], on_axis(c->at, c->free_axis.out[i]));
}

static bool has_ranks(promoter *p, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (!ignores(node, i) && input_was(p, node, i)->rank < 0)
            return false;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && output_was(p, node, i)->rank < 0)
            return false;
    return true;
}

static bool works_along(promoter *p, osg_node *node)
{
    const batch_rule *rule = batch_rule_for(p, node);
    return p->strict && rule->along && has_ranks(p, node) && rule->along(p, node);
}

bool promote_by_rule(promoter *p, osg_node *node)
{
    const batch_rule *rule = batch_rule_for(p, node);
    choice best = best_free_axis(p, node);
    bool may_add_axis = !p->strict && rule->add_axis && best.cost && has_ranks(p, node);

    if (may_add_axis && cost_of_extra_axis(p, node) < best.cost && rule->add_axis(p, node))
        return true;
    if (best.cost != IMPOSSIBLE)
        take_free_axis(p, node, &best);
    return best.cost != IMPOSSIBLE || works_along(p, node);
}

osg_status apply_rule(promoter *p, osg_node *node)
{
    const batch_rule *rule = batch_rule_for(p, node);

    if (p->checking && !uses_size_for_shape(p, node))
        return works_along(p, node)
                   ? OSG_OK
                   : refuse_node(p, node, "its result depends on the size of the batch");
    if (rule->promote)
        return rule->promote(p, node);
    return promote_by_rule(p, node) ? OSG_OK : refuse_node(p, node, NULL);
}

static bool reads_batch(promoter *p, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (is_batched(p, node, i) && !(node->op && !node->problem && ignores(node, i)))
            return true;
    /* Each sample gets noise of its own. */
    return !p->strict && is_random(node);
}

static bool is_free_of_batch(osg_value *value, void *payload)
{
    const value_note *note = note_of(payload, value);
    return !note->at.batched && !note->uses_size;
}

/* Whether a batch of 1 is really one step of a recurrence, whose state the caller carries on. */
static bool is_one_step(promoter *p, const osg_node *node)
{
    bool is_scan = node_is(node, "Scan"), has_state = false;
    size_t first = is_scan ? node->input_count - attr_int(node, "num_scan_inputs") : 0;

    if (p->strict || p->size_is_given || !(is_scan || node_has(node, RECURRENT)))
        return false;
    for (size_t i = is_scan ? 0 : 5; i < (is_scan ? first : 7); i++)
        has_state |= osg_node_input(node, i) && !is_constant(osg_node_input(node, i)) &&
                     (is_batched(p, node, i) || osg_node_input(node, i)->input);
    osg_ints axes = is_scan ? osg_operand_ints(p->rw, node, "scan_input_axes") : (osg_ints){0};
    int64_t time = is_scan ? (axes.count ? axes.at[0] : 0) : attr_int(node, "layout");
    const value_note *steps = note_of(p, osg_node_input(node, first));
    return has_state && !steps->chosen && has_own_axis(steps->at) && !steps->at.extra &&
           steps->at.axis == (time < 0 ? time + rank_of(p, node, first) : time);
}

static osg_status promote_node(promoter *p, osg_node *node)
{
    bool is_known = node->op && !node->problem;

    offset_folded_ranges(p, node);
    if (!reads_batch(p, node) && (!node->has_graphs || node_each_read(node, is_free_of_batch, p)))
        return p->checking && reads_batch_size(p, node) ? follow_batch_size(p, node) : OSG_OK;
    if (is_declared_per_sample(p->rw, node))
        return promote_declared(p, node);
    if (!is_known)
        return refuse_node(p, node, node->problem);
    if (is_one_step(p, node))
        return refuse_node(
            p, node,
            "dim 0 of the input is its time axis, and it carries a state from step to step. Give "
            "the batch's axes with `axes`, or `exported: 1` if each step is a separate sample");
    if (p->strict && !p->checking)
        find_constant_offsets(p, node);
    return reads_offsets(p, node) ? promote_offsets(p, node) : apply_rule(p, node);
}

/* An unused node cannot change a result, but it could fail at another batch size. */
static osg_status remove_unread(promoter *p, osg_graph *graph)
{
    EACH_NODE (node, graph) {
        if (!node_is_unused(node))
            continue;
        TRY(rewriter_focus(p->rw, node));
        if (node->removed)
            continue;
        TRY(osg_node_remove(node));
        TRY(osg_changed(p->rw, "removed a node that nothing reads"));
    }
    return OSG_OK;
}

static void pass_on_choice(promoter *p, const osg_node *node)
{
    bool chosen = false;

    for (size_t i = 0; i < node->input_count; i++)
        chosen |= note_of(p, node->inputs[i].value)->chosen;
    for (size_t i = 0; i < node->output_count; i++)
        note_of(p, node->outputs[i])->chosen = chosen;
}

osg_status promote_graph(promoter *p, osg_graph *graph)
{
    osg_rewriter *rw = p->rw;

    if (!p->checking)
        TRY(remove_unread(p, graph));
    EACH_NODE (node, graph) {
        TRY(rewriter_focus(rw, node));
        if (node->removed || node_is_unused(node))
            continue;
        uint64_t edits = rw->model->edits;
        pass_on_choice(p, node);
        TRY(promote_node(p, node));
        TRY(rewriter_status(rw));
        if (rw->model->edits != edits && !node->has_graphs)
            TRY(osg_changed(rw,
                            p->strict ? "removed the exported batch size from %s"
                                      : "adapted %s to the batch",
                            node->op_type));
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] && !node->outputs[i]->removed)
                TRY(redeclare(p, node->outputs[i]));
    }
    return OSG_OK;
}
