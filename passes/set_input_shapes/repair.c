/* Works out the dims that each Reshape and Resize has to give, and writes them into the graph.
 *
 * Until all is decided the dims are only supposed in the analysis, so a refusal edits nothing. */
#include "trace.h"

#include "rewrite/emit.h"

#include <string.h>

enum { MOST_READINGS = 256 };

/* The input that holds the shape or the sizes, or 0. */
static size_t shape_index(const osg_node *node)
{
    size_t index = node_is(node, "Reshape") ? 1 : node_is(node, "Resize") ? 3 : 0;
    return node->op && !node->malformed && osg_node_output(node, 0) && osg_node_input(node, index)
               ? index
               : 0;
}

static bool reshaped_dims(dim *dims, tracer *t, const osg_node *node)
{
    const fact *shape = input_fact(node, 1);

    if (!trace_of(t, node->outputs[0])->new_dims && !check_reshape(t, node).why)
        return false;
    if (!regrouped_dims(dims, t, node))
        return false;
    /* An entry that the graph computes is right as it is, and the reading must agree with it. */
    for (int i = 0; i < output_fact(node, 0)->rank; i++) {
        dim entry = fact_element(t->rw->pool, shape, i);
        if (!entry || (!osg_dim_as_int(&(int64_t){0}, entry) && entry != dims[i]))
            return false;
    }
    return true;
}

/* The axis that an entry of the shape or the sizes is for. */
static int entry_axis(const osg_node *node, int64_t entry)
{
    const osg_attr *axes = osg_node_attr(node, "axes");
    int64_t axis = axes && entry < (int64_t)axes->count ? osg_attr_ints(axes)[entry] : entry;

    return (int)(axis < 0 ? axis + output_fact(node, 0)->rank : axis);
}

static bool resized_dims(dim *dims, tracer *t, const osg_node *node)
{
    const osg_value *y = node->outputs[0];
    const fact *sizes = input_fact(node, 3), *x = input_fact(node, 0);
    const osg_attr *policy = osg_node_attr(node, "keep_aspect_ratio_policy");
    bool is_fitted = false;

    if (node->problem || x->rank < 0 || x->rank != fact_of(y)->rank ||
        (policy && !attr_is(node, "keep_aspect_ratio_policy", "stretch")) ||
        osg_setting_selects(t->kept, node->inputs[3].value->name))
        return false;
    t->values[y->id].neighbour = NULL;
    memcpy(dims, x->dims, x->rank * sizeof *dims);
    for (int64_t i = 0; i < sizes->count; i++) {
        int axis = entry_axis(node, i);
        dims[axis] = fact_element(t->rw->pool, sizes, i);
        if (!dims[axis])
            return false;
        neighbour n =
            osg_dim_as_int(&(int64_t){0}, dims[axis]) ? find_neighbour(t, y, axis) : (neighbour){0};
        if (!n.value)
            continue;
        dims[axis] = n.size;
        t->values[y->id].neighbour = n.value;
        is_fitted = true;
    }
    return is_fitted;
}

static void suppose(tracer *t, osg_node *node, osg_value *value, const dim *dims)
{
    value_trace *own = &t->values[value->id];
    int rank = own->old->rank;

    if (dims && own->new_dims ? !memcmp(dims, own->new_dims, rank * sizeof *dims)
                              : dims == own->new_dims)
        return;
    own->new_dims = dims ? arena_copy(&t->rw->arena, dims, rank * sizeof *dims) : NULL;
    suppose_shape(value, own->new_dims, rank);
    t->revisions++;
    t->revised = node;
}

void propose_dims(tracer *t, osg_node *node)
{
    dim dims[OSG_MAX_RANK] = {0};

    if (!shape_index(node) || output_fact(node, 0)->rank < 1 ||
        output_fact(node, 0)->rank != trace_of(t, node->outputs[0])->old->rank)
        return;
    bool is_found = (node_is(node, "Reshape") ? reshaped_dims : resized_dims)(dims, t, node);
    suppose(t, node, node->outputs[0], is_found ? dims : NULL);
    (void)(is_found && vec_push(&t->rw->arena, &t->repairs, ((repair){node})));
}

/* An old size in a Loop's body hides that the state keeps its shape. So a state that kept it before
 * is supposed to, until the repaired body shows otherwise. */
void propose_state_dims(tracer *t, osg_node *loop, const osg_graph *body, bool is_settled)
{
    for (size_t i = 2; node_is(loop, "Loop") && !loop->malformed && i < loop->input_count; i++) {
        osg_value *first = loop->inputs[i].value, *state = osg_graph_input(body, i);
        if (!state || !varying_axes(t, first) ||
            !fact_same_shape(trace_of(t, first)->old, trace_of(t, state)->old))
            continue;
        value_trace *own = &t->values[state->id];
        own->changes_shape |=
            is_settled && own->new_dims &&
            !fact_same_shape(fact_of(state), fact_of(osg_graph_output(body, i - 1)));
        suppose(t, loop, state, own->changes_shape ? NULL : fact_of(first)->dims);
    }
}

/* Readings */

bool inner_part_varies(tracer *t, const osg_node *reshape, int axis)
{
    for (size_t i = 0; i < t->choices.count; i++)
        if (t->choices.at[i].node == reshape && t->choices.at[i].axis == axis)
            return t->choices.at[i].is_second;
    (void)vec_push(&t->rw->arena, &t->choices, ((choice){reshape, axis}));
    return false;
}

static size_t place_of(const tracer *t, const osg_node *node)
{
    return trace_of(t, osg_node_output(node, 0))->place;
}

/* Choices behind the node that did not fit cannot make it fit, so they are not tried. */
static bool next_reading(tracer *t, const osg_node *misfit)
{
    for (; t->choices.count; t->choices.count--) {
        choice *last = &t->choices.at[t->choices.count - 1];
        bool is_behind =
            misfit && place_of(t, misfit) && place_of(t, last->node) > place_of(t, misfit);
        if (!last->is_second && !is_behind)
            return last->is_second = true;
    }
    return false;
}

static stale undecided(const tracer *t, const osg_node *reshape)
{
    const osg_value *x = reshape->inputs[0].value;
    const char *why = arena_printf(
        &t->rw->arena,
        "cuts a dim of \"%s\", which was %s, and the graph does not show which part changes with "
        "the size",
        x->name, fact_shape_text(&t->rw->scratch, trace_of(t, x)->old));

    return (stale){reshape, reshape->inputs[1].value, why};
}

osg_status find_reading(stale *out, tracer *t)
{
    const choice *fitting = NULL;
    size_t count = 0;

    TRY(follow_dims(out, t));
    if (out->why || !t->choices.count)
        return OSG_OK;
    const osg_node *first = t->choices.at[0].node;
    stale furthest = {0};
    for (int readings = 1;; readings++) {
        stale misfit = find_misfit(t);
        if (readings == MOST_READINGS || (fitting && !misfit.why)) {
            size_t i = 0;
            while (i < MIN(count, t->choices.count) &&
                   fitting[i].is_second == t->choices.at[i].is_second)
                i++;
            *out = undecided(t, i < count ? fitting[i].node : first);
            return rewriter_status(t->rw);
        }
        if (!misfit.why) {
            count = t->choices.count;
            fitting = arena_copy(&t->rw->arena, t->choices.at, count * sizeof *fitting);
            if (!fitting)
                return OSG_ERR_MEMORY;
        } else if (!furthest.why || place_of(t, misfit.node) > place_of(t, furthest.node)) {
            furthest = misfit;
        }
        if (!next_reading(t, misfit.node))
            break;
        TRY(follow_dims(out, t));
        if (out->why)
            return OSG_OK;
    }
    if (!fitting) {
        *out = furthest;
        return rewriter_status(t->rw);
    }
    /* The list has been this long before. */
    memcpy(t->choices.at, fitting, count * sizeof *fitting);
    t->choices.count = count;
    return follow_dims(out, t);
}

/* Editing */

static dim at_new_size(const tracer *t, dim d)
{
    for (size_t i = 0; i < t->changed.count; i++)
        if (t->changed.at[i].now >= 0)
            d = dim_substitute(d, t->changed.at[i].symbol,
                               dim_const(t->rw->pool, t->changed.at[i].now));
    return d;
}

/* It does not where the new size is no multiple of a part that was cut off. */
static truth keeps_count(const tracer *t, const osg_node *reshape, const dim *entries, int count)
{
    const fact *x = input_fact(reshape, 0);

    return osg_dim_equal(at_new_size(t, dim_product(t->rw->pool, x->dims, x->rank)),
                         dim_product(t->rw->pool, entries, count));
}

/* A Reshape needs no arithmetic for the dims that it copies, nor for one more. But a -1 must not
 * hide a size that does not divide. */
static void shorten(dim *entries, const tracer *t, const osg_node *reshape, int count)
{
    const fact *x = input_fact(reshape, 0);
    bool may_copy = !osg_node_attr(reshape, "allowzero") || !attr_int(reshape, "allowzero");
    bool may_deduce = keeps_count(t, reshape, entries, count) == YES;
    int open = 0, last = 0;

    for (int i = 0; i < count; i++) {
        if (osg_dim_as_int(&(int64_t){0}, entries[i]))
            continue;
        if (may_copy && i < x->rank && entries[i] == at_new_size(t, x->dims[i])) {
            entries[i] = dim_const(t->rw->pool, 0);
        } else {
            open++;
            last = i;
        }
    }
    if (open == 1 && may_deduce)
        entries[last] = dim_const(t->rw->pool, -1);
}

static osg_status write_repair(stale *out, tracer *t, repair *r)
{
    osg_node *node = r->node;
    const value_trace *own = trace_of(t, node->outputs[0]);
    size_t index = shape_index(node);
    osg_value *old = node->inputs[index].value, *hints[] = {node->inputs[0].value, own->neighbour};
    int count = (int)fact_of(old)->count;
    dim entries[OSG_MAX_RANK] = {0};
    bool is_empty = false;

    for (int i = 0; i < count; i++) {
        entries[i] = at_new_size(t, own->new_dims[entry_axis(node, i)]);
        is_empty |= dim_bounds(entries[i]).high < 1;
    }
    if (is_empty || (node_is(node, "Reshape") && keeps_count(t, node, entries, count) == NO))
        return osg_refuse(t->rw,
                          "%s: \"%s\" is too small at the new size, or does not divide as it did "
                          "from %s to %s. Give sizes that the model can take",
                          node_label(&t->rw->scratch, node), hints[0]->name,
                          fact_shape_text(&t->rw->scratch, trace_of(t, hints[0])->old),
                          fact_shape_text(&t->rw->scratch, own->old));
    if (node_is(node, "Reshape"))
        shorten(entries, t, node, count);
    /* The dims of a neighbour that is computed later follow from the model's inputs. */
    if (hints[1] && (hints[1]->graph != node->graph || trace_of(t, hints[1])->place >= own->place))
        hints[1] = NULL;
    osg_emit_before(t->rw, node);
    osg_dim_emitter *e = osg_dims_near(t->rw, hints, COUNT(hints));
    if (!osg_can_emit_dims(e, entries, count)) {
        *out = (stale){node, old, "holds an old size, and the new one cannot be computed here"};
        return rewriter_status(t->rw);
    }
    r->replaced = old;
    osg_put_input(t->rw, node, index, osg_emit_dims(e, entries, count));
    return rewriter_status(t->rw);
}

osg_status write_repairs(stale *out, tracer *t)
{
    for (size_t i = 0; i < t->repairs.count && !out->why; i++)
        TRY(write_repair(out, t, &t->repairs.at[i]));
    return OSG_OK;
}

void undo_repairs(tracer *t)
{
    for (size_t i = 0; i < t->repairs.count; i++) {
        const repair *r = &t->repairs.at[i];
        if (r->replaced)
            osg_node_set_input(r->node, node_is(r->node, "Reshape") ? 1 : 3, r->replaced);
    }
}

osg_status report_repairs(tracer *t)
{
    osg_rewriter *rw = t->rw;

    for (size_t i = 0; i < t->repairs.count; i++) {
        osg_node *node = t->repairs.at[i].node;
        TRY(rewriter_focus(rw, node));
        TRY(osg_changed(rw, "rewrote the %s for the new size",
                        node_is(node, "Reshape") ? "shape of a Reshape" : "sizes of a Resize"));
    }
    return rewriter_focus(rw, NULL);
}
