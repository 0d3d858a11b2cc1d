/* Gives a while loop the trip count that its condition implies, since TensorRT needs one for the
 * length of a scan output. The condition stays.
 *
 *     Loop("", go, start) { next = count + 1; more = next < limit }
 *     ->    Loop(Max(limit - start, 1), go, start) { ... }
 */
#include "decompose/table.h"

static osg_value *source_of(osg_value *value)
{
    while (osg_produced_by(value, "Identity"))
        value = value->producer->inputs[0].value;
    return value;
}

/* What a counter starts from, if `next` is the counter plus 1; else NULL. */
static osg_value *start_of(osg_rewriter *rw, const osg_node *loop, const osg_value *next)
{
    const osg_graph *body = node_next_graph(loop, NULL);
    const osg_node *add = osg_produced_by(next, "Add");
    double step;

    for (size_t side = 0; add && side < 2; side++) {
        const osg_value *counter = source_of(add->inputs[side].value);
        if (!osg_is_uniform(&step, add->inputs[1 - side].value) || step != 1)
            continue;
        if (counter == osg_graph_input(body, 0))
            return osg_emit_int(rw, OSG_INT64, 0);
        for (size_t i = 2; i < loop->input_count; i++)
            if (counter == osg_graph_input(body, i) &&
                source_of(osg_graph_output(body, i - 1)) == next)
                return loop->inputs[i].value;
    }
    return NULL;
}

static osg_value *as_count(osg_rewriter *rw, osg_value *x)
{
    const fact *f = fact_of(x);
    int64_t none = 0;

    x = cast_between(rw, x, f->type, OSG_INT64);
    return f->rank ? osg_emit_reshape(rw, x, &none, 0) : x;
}

static osg_status bound_loop(osg_rewriter *rw, osg_node *loop)
{
    const osg_graph *body = node_next_graph(loop, NULL);

    if (osg_node_input(loop, 0) || !osg_node_input(loop, 1))
        return OSG_OK;
    const osg_node *less = osg_produced_by(source_of(osg_graph_output(body, 0)), "Less");
    osg_value *limit = less ? source_of(less->inputs[1].value) : NULL;
    osg_value *start = less ? start_of(rw, loop, source_of(less->inputs[0].value)) : NULL;
    const fact *f = fact_of(limit);

    if (!start || !(ONLY(f->type) & INDEX_INTS) || f->count != 1 ||
        (limit->graph == body && !f->data) || rw->opset < 12)
        return osg_decline(
            rw, "its condition is not `counter + 1 < limit` on integers, at opset 12 or later");
    limit = as_count(rw, limit->graph == body ? emit_fact(rw, f) : limit);
    osg_value *steps = emit(rw, "Sub", limit, as_count(rw, start));
    osg_put_input(rw, loop, 0, emit(rw, "Max", steps, osg_emit_int(rw, OSG_INT64, 1)));
    return osg_changed(rw, "gave a Loop the trip count that its condition implies");
}

const osg_pass pass_bound_loops = {
    .version = OSG_PASS_VERSION,
    .name = "bound-loops",
    .summary = "Give a Loop that counts up to a limit a trip count, which TensorRT needs for scan "
               "outputs.",
    .effect = OSG_EXACT,
    .roots = "Loop",
    .rewrite = bound_loop,
};
