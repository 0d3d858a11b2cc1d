/* Replaces a Loop's condition by the trip count that it implies. In TensorRT a scan output has as
 * many rows as the trip count says.
 *
 *     Loop("", go, start) { next = count + 1; more = next < limit }
 *     ->    Loop(go * Max(limit - start, 1), true, start) { next = count + 1; more = true }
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

static bool is_true(const osg_value *value)
{
    return value && fact_of(value)->range.low > 0;
}

/* How many iterations the body's condition allows once there is a first; NULL if unknown. */
static osg_value *implied_count(osg_rewriter *rw, const osg_node *loop, const osg_value *condition)
{
    const osg_node *less = osg_produced_by(condition, "Less");
    osg_value *limit = less ? source_of(less->inputs[1].value) : NULL;
    osg_value *start = less ? start_of(rw, loop, source_of(less->inputs[0].value)) : NULL;
    const fact *f = fact_of(limit);

    if (!start || !(ONLY(f->type) & INDEX_INTS) || f->count != 1 || fact_of(start)->count != 1)
        return NULL;
    if (!graph_encloses(limit->graph, loop->graph) && !(limit = f->data ? emit_fact(rw, f) : NULL))
        return NULL;
    limit = as_count(rw, limit);
    osg_value *steps = emit(rw, "Sub", limit, as_count(rw, start));
    return emit(rw, "Max", steps, osg_emit_int(rw, OSG_INT64, 1));
}

static osg_status bound_loop(osg_rewriter *rw, osg_node *loop)
{
    osg_graph *body = node_next_graph(loop, NULL);
    osg_value *most = osg_node_input(loop, 0), *first = osg_node_input(loop, 1), *count = NULL;
    const osg_value *next = source_of(osg_graph_output(body, 0));
    bool goes_on = is_true(next) || next == osg_graph_input(body, 1);

    if (goes_on && (!most || is_true(first)))
        return OSG_OK;
    if (rw->opset < 12 || fact_of(osg_graph_input(body, 1))->rank > 0 || fact_of(next)->rank > 0 ||
        (first && fact_of(first)->rank))
        return osg_decline(rw, "it needs opset 12 or later, and conditions that are scalars");
    if (!goes_on && !(first && (count = implied_count(rw, loop, next))))
        return osg_decline(rw, "its condition is not `counter + 1 < limit` on integers");
    if (most && (!count || fact_of(most)->range.low < INT64_MAX))
        count = count ? emit(rw, "Min", count, as_count(rw, most)) : as_count(rw, most);
    if (first && !is_true(first))
        count = emit(rw, "Mul", count, as_count(rw, first));
    osg_value *yes = osg_emit_int(rw, OSG_BOOL, 1), *more = NULL;
    if (!goes_on) {
        emit_at(rw, body, NULL);
        more = emit(rw, "Identity", osg_graph_input(body, 1));
    }
    osg_put_input(rw, loop, 0, count);
    osg_put_input(rw, loop, 1, yes);
    TRY(rewriter_status(rw));
    if (more)
        TRY(osg_graph_set_output(body, 0, more));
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
