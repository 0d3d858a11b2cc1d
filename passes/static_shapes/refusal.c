/* Why a node cannot be padded, and what the user can do. */
#include "padding.h"

#include <inttypes.h>

typedef struct survey {
    padder *p;
    map lost;           /* the values that follow from the refused node */
    osg_value *largest; /* of the tensors that it reads */
    int64_t size;
} survey;

static bool is_kept(osg_value *value, void *payload)
{
    return !map_get(&((survey *)payload)->lost, pointer_key(value));
}

static bool note_size(osg_value *value, void *payload)
{
    survey *s = payload;
    padded x = stand_in(s->p, value);
    int64_t size = x.rank < 0 ? 0 : slots_within(&x, 0, x.rank);

    if (value->producer && !is_constant(value) && size > s->size) {
        s->largest = value;
        s->size = size;
    }
    return true;
}

/* The outputs that do not need the node, and the largest tensor that it reads. That one is taken
 * from before any Pad, which only prepares it for the node: masks get a border to be pasted. */
static const char *next_step(padder *p)
{
    osg_rewriter *rw = p->rw;
    const osg_graph *graph = rw->model->graph;
    osg_node *refused = node_within(p->node, graph);
    survey s = {p, {.ctx = rw->model->ctx}};
    text t = {.arena = &rw->scratch};

    for (osg_node *node = refused; node; node = node->next)
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] && (node == refused || !node_each_read(node, is_kept, &s)))
                map_put(&s.lost, pointer_key(node->outputs[i]), node);
    node_each_read(refused, note_size, &s);
    while (osg_produced_by(s.largest, "Pad") && s.largest->producer->inputs[0].value->producer)
        s.largest = s.largest->producer->inputs[0].value;
    for (size_t i = 0; i <= graph->outputs.count; i++) {
        osg_value *value = i < graph->outputs.count ? osg_graph_output(graph, i) : s.largest;
        if (!value || !is_kept(value, &s) || (i < graph->outputs.count && value == s.largest))
            continue;
        text_add(&t, "%s", t.chars.count ? ", " : "");
        add_quoted(&t, value->name);
    }
    map_free(&s.lost);
    if (!t.chars.count)
        return "Export the model without it";
    return arena_message(&rw->scratch,
                         "End the model before it with `extract: {outputs: [%s]}`, and compute the "
                         "rest in your own code",
                         text_string(&t));
}

osg_status cannot_pad(padder *p, const char *why)
{
    TRY(rewriter_status(p->rw));
    return osg_refuse(p->rw, "%s. %s", why, next_step(p));
}

osg_status refuse_bound(padder *p, int64_t bound)
{
    const char *why =
        bound >= OSG_DIM_MAX
            ? "nothing bounds the size of its result"
            : arena_message(&p->rw->scratch,
                            "the best bound on its result is %" PRId64 ", too large to pad to",
                            bound);

    return osg_refuse(p->rw,
                      "%s. Say how many rows you need at most, as in `static-shapes: {max-rows: "
                      "%" PRId64 "}`: further ones are then dropped",
                      why, p->cap == ALL_ROWS ? 300 : MAX(p->cap / 2, 1));
}

osg_status limit_bound(padder *p, int64_t *bound, int64_t useful)
{
    if (*bound <= useful || (p->cap != ALL_ROWS && *bound <= p->cap))
        return OSG_OK;
    if (p->cap == ALL_ROWS)
        return refuse_bound(p, *bound);
    *bound = p->cap;
    p->capped = true;
    osg_assume(p->rw, "there are at most %" PRId64 " rows, as max-rows says; more are dropped",
               p->cap);
    return OSG_OK;
}
