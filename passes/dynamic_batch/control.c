/* If, Loop and Scan. All samples must take the same path. Bodies are batched like any graph. */
#include "rules.h"

static const char *const divergent = "whether or how often it runs depends on a sample's data, and "
                                     "one batch cannot take several paths";

static bool fits(promoter *p, const osg_value *value, batch_axis at)
{
    const fact *f = was(p, value);
    return f->rank >= 0 &&
           (at.extra ? at.axis <= f->rank : same_batch_axis(batch_on(p, f, at.axis, at.outer), at));
}

/* Whether the value's batch is at that axis, or can be moved there. */
static bool can_move_batch(promoter *p, const osg_value *value, batch_axis at)
{
    return fits(p, value, at) && !note_of(p, value)->uses_size &&
           (!p->strict || is_at(p, value, at));
}

static osg_status move_output(promoter *p, osg_graph *body, size_t index, batch_axis at)
{
    osg_value *value = osg_graph_output(body, index);
    const fact *f = was(p, value);

    emit_at(p->rw, body, NULL);
    osg_value *moved = move_batch(p, value, f, at);
    if (moved != value && moved && (moved->graph != body || note_of(p, moved)->was))
        moved = emit(p->rw, "Identity", moved);
    TRY(rewriter_status(p->rw));
    if (moved == value)
        return redeclare(p, value);
    *note_of(p, moved) = (value_note){.was = f, .at = at};
    TRY(osg_graph_set_output(body, index, moved));
    return redeclare(p, moved);
}

static osg_status promote_body(promoter *p, osg_node *node, osg_graph *body)
{
    for (size_t i = 0; i < osg_graph_input_count(body); i++)
        TRY(redeclare(p, osg_graph_input(body, i)));
    TRY(promote_graph(p, body));
    TRY(rewriter_focus(p->rw, node));
    for (size_t i = 0; i < body->outputs.count; i++)
        if (note_of(p, osg_graph_output(body, i))->uses_size ||
            has_offset(p, osg_graph_output(body, i)))
            return refuse_node(p, node,
                               "an output of its body depends on the batch size, or on a sample's "
                               "position in the batch");
    return OSG_OK;
}

osg_status promote_if(promoter *p, osg_node *node)
{
    osg_graph *branches[] = {node_subgraph(node, "then_branch"),
                             node_subgraph(node, "else_branch")};

    if (is_batched(p, node, 0))
        return refuse_node(p, node, divergent);
    TRY(promote_body(p, node, branches[0]));
    TRY(promote_body(p, node, branches[1]));
    for (size_t i = 0; i < node->output_count; i++) {
        const osg_value *a = osg_graph_output(branches[0], i),
                        *b = osg_graph_output(branches[1], i);
        const osg_value *y = node->outputs[i] ? node->outputs[i] : a;
        batch_axis at = batch_axis_of(p, batch_axis_of(p, a).batched ? a : b);
        if (!at.batched)
            continue;
        if (!p->strict && !(can_move_batch(p, a, at) && can_move_batch(p, b, at) && fits(p, y, at)))
            at = IN_FRONT;
        if (!can_move_batch(p, a, at) || !can_move_batch(p, b, at) || !fits(p, y, at))
            return refuse_node(p, node,
                               "its branches differ in rank, or in where they have the batch");
        TRY(move_output(p, branches[0], i, at));
        TRY(move_output(p, branches[1], i, at));
        set_batch_axis(p, node->outputs[i], at);
    }
    return OSG_OK;
}

/* How Loop and Scan line up their carried values: the first among the node's inputs (and the
 * body's), among the body's outputs, and how many there are. They are the node's first outputs. */
typedef struct carried {
    size_t input, output, count;
} carried;

/* A carried value must have the same batch axis in all iterations. */
static batch_axis carried_axis(promoter *p, const osg_value *initial, const osg_value *current,
                               const osg_value *next)
{
    batch_axis at = batch_axis_of(p, initial);

    /* If the initial value is shared, try the first axis of the batch's size. The body must
     * agree. */
    for (int axis = 0; !at.batched && axis < was(p, current)->rank; axis++)
        if (was(p, current)->dims[axis] == p->from)
            at = batch_on(p, was(p, current), axis, p->one);
    return p->strict || (at.batched && fits(p, current, at) && fits(p, next, at)) ? at : IN_FRONT;
}

static osg_status enter_carried(promoter *p, osg_node *node, osg_graph *body, carried c)
{
    for (size_t i = 0; i < c.count; i++) {
        osg_value *initial = osg_node_input(node, c.input + i),
                  *current = osg_graph_input(body, c.input + i);
        if (!batch_axis_of(p, initial).batched && !note_of(p, current)->varies)
            continue;
        batch_axis at = carried_axis(p, initial, current, osg_graph_output(body, c.output + i));
        if (!at.batched || !fits(p, current, at) || !can_move_batch(p, initial, at))
            return refuse_node(
                p, node,
                "a loop-carried value does not keep one batch axis through all iterations");
        move_input(p, node, c.input + i, at);
        set_batch_axis(p, current, at);
    }
    return rewriter_status(p->rw);
}

static osg_status leave_carried(promoter *p, osg_node *node, osg_graph *body, carried c)
{
    for (size_t i = 0; i < c.count; i++) {
        const osg_value *next = osg_graph_output(body, c.output + i),
                        *last = osg_node_output(node, i);
        batch_axis at = batch_axis_of(p, osg_graph_input(body, c.input + i));
        if (!at.batched && !batch_axis_of(p, next).batched)
            continue;
        if (!at.batched || !can_move_batch(p, next, at) || (last && !fits(p, last, at)))
            return refuse_node(
                p, node,
                "a loop-carried value does not keep one batch axis through all iterations");
        TRY(move_output(p, body, c.output + i, at));
        set_batch_axis(p, last, at);
    }
    return OSG_OK;
}

/* The iterations are stacked on a new axis: the first for Loop, and for Scan one that it names. */
static osg_status leave_stacked(promoter *p, osg_node *node, const osg_graph *body, carried c)
{
    osg_ints axes = osg_operand_ints(p->rw, node, "scan_output_axes");

    for (size_t i = c.count; i < node->output_count; i++) {
        const osg_value *item = osg_graph_output(body, c.output + i);
        batch_axis at = batch_axis_of(p, item);
        int64_t *axis =
            axes.known && i - c.count < axes.count ? &axes.at[i - c.count] : &(int64_t){0};
        if (!at.batched || !node->outputs[i])
            continue;
        if (output_was(p, node, i)->rank < 0)
            return refuse_node(p, node, "the shape of its result is unknown");
        *axis += *axis < 0 ? output_was(p, node, i)->rank : 0;
        if (*axis <= at.axis)
            at.axis++;
        else
            *axis += at.extra;
        if (at.extra && axes.known)
            osg_put_ints(p->rw, node, "scan_output_axes", axes.at, axes.count);
        set_batch_axis(p, node->outputs[i], at);
    }
    return OSG_OK;
}

osg_status promote_loop(promoter *p, osg_node *node)
{
    osg_graph *body = node_subgraph(node, "body");
    carried c = {2, 1, osg_graph_input_count(body) - 2};

    if (is_batched(p, node, 0) || is_batched(p, node, 1))
        return refuse_node(p, node, divergent);
    TRY(enter_carried(p, node, body, c));
    TRY(promote_body(p, node, body));
    if (batch_axis_of(p, osg_graph_output(body, 0)).batched)
        return refuse_node(p, node, divergent);
    TRY(leave_carried(p, node, body, c));
    return leave_stacked(p, node, body, c);
}

static osg_status enter_scanned(promoter *p, osg_node *node, osg_graph *body, size_t first)
{
    osg_ints axes = osg_operand_ints(p->rw, node, "scan_input_axes");

    for (size_t i = first; i < node->input_count; i++) {
        batch_axis at = input_batch(p, node, i);
        int64_t *axis = axes.known && i - first < axes.count ? &axes.at[i - first] : &(int64_t){0};
        if (!at.batched)
            continue;
        *axis += *axis < 0 ? input_was(p, node, i)->rank : 0;
        if (p->strict && at.axis == *axis)
            return refuse_node(p, node, "it scans along the batch");
        if (at.extra || at.axis == *axis) {
            at = EXTRA_AXIS_AT((int)*axis + 1);
            move_input(p, node, i, at);
            if (axes.known)
                osg_put_ints(p->rw, node, "scan_input_axes", axes.at, axes.count);
        }
        at.axis -= at.axis > *axis;
        set_batch_axis(p, osg_graph_input(body, i), at);
    }
    return rewriter_status(p->rw);
}

osg_status promote_scan(promoter *p, osg_node *node)
{
    osg_graph *body = node_subgraph(node, "body");
    carried c = {0, 0, node->input_count - attr_int(node, "num_scan_inputs")};

    if (node->opset < 9)
        return refuse_node(
            p, node, "before opset 9, Scan has a batch axis of its own (run set-opset first)");
    TRY(enter_carried(p, node, body, c));
    TRY(enter_scanned(p, node, body, c.count));
    TRY(promote_body(p, node, body));
    TRY(leave_carried(p, node, body, c));
    return leave_stacked(p, node, body, c);
}
