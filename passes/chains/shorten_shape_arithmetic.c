/* Concat(Unsqueeze(Gather(s, 0)), Unsqueeze(Gather(s, 2)))  ->  Gather(s, [0, 2])
 *
 * The analysis has a formula for each element of a small integer tensor. A tensor with the same
 * formulas as an earlier one is replaced by it, even if they come from different Shapes. Any other
 * is built anew from its formulas, if that takes fewer nodes than it frees. */
#include "layout.h"
#include "rewrite/emit_dims.h"

enum { MOST_NODES = 256 }; /* looked at for one tensor */

/* What the pass's map holds for a list of formulas, type and rank. */
typedef struct holder {
    osg_value *value;
    size_t sweep;
} holder;

static bool has_formulas(const fact *f)
{
    return f->elems && f->count > 0 && f->rank <= 1;
}

static holder *holder_for(osg_rewriter *rw, const fact *f)
{
    size_t size = (size_t)f->count * sizeof(dim);
    /* Constants are interned, so this one's address stands for the type and the rank. */
    map_key key = {dim_const(rw->pool, 2 * (int64_t)f->type + f->rank), f->elems, size};
    holder *h = map_get(rw->state, key);

    if (h)
        return h;
    h = NEW(&rw->arena, holder);
    key.bytes = arena_copy(&rw->arena, f->elems, size);
    return h && key.bytes && map_put(rw->state, key, h) ? h : NULL;
}

/* Whether the holder comes before the node, and the node can see it. */
static bool is_at_hand(const osg_rewriter *rw, const holder *h, const osg_node *node)
{
    return h->sweep == rw->sweep && !h->value->removed && h->value != node->outputs[0] &&
           graph_encloses(h->value->graph, node->graph);
}

static bool is_arithmetic(const osg_node *node)
{
    const fact *f = node && node->op && !node->has_graphs && node->output_count == 1
                        ? output_fact(node, 0)
                        : &unknown_fact;

    return f->elems || f->data;
}

typedef struct node_set {
    size_t count;
    const osg_node *at[MOST_NODES];
} node_set;

static bool contains(const node_set *set, const osg_node *node)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->at[i] == node)
            return true;
    return false;
}

static bool is_read_only_by(const node_set *set, const osg_value *value)
{
    EACH_USE (use, value)
        if (!contains(set, use->node))
            return false;
    return !value->pinned;
}

/* The node and the arithmetic behind it; with `private`, only what goes when the node does. */
static void collect(node_set *set, const osg_node *node, bool private, const osg_value *spared)
{
    set->count = 1;
    set->at[0] = node;
    for (size_t i = 0; i < set->count; i++) {
        for (size_t k = 0; k < set->at[i]->input_count && set->count < MOST_NODES; k++) {
            const osg_value *value = set->at[i]->inputs[k].value;
            if (value && value != spared && is_arithmetic(value->producer) &&
                !osg_value_constant(value) && !contains(set, value->producer) &&
                (!private || is_read_only_by(set, value)))
                set->at[set->count++] = value->producer;
        }
    }
}

/* Where to look for the integers. */
typedef enum source {
    SHAPES,     /* that they came from */
    DIFFERENCE, /* of two such shapes, as where one tensor is padded to match another */
    REVERSE_DIFFERENCE,
    ALL_BETWEEN,
    SOURCE_COUNT,
} source;

static osg_dim_emitter *search(osg_rewriter *rw, const osg_node *node, source from)
{
    osg_value *hints[MOST_NODES];
    size_t count = 0;
    node_set behind;

    collect(&behind, node, false, NULL);
    for (size_t i = 1; i < behind.count; i++)
        if (from == ALL_BETWEEN || node_is(behind.at[i], "Shape"))
            hints[count++] = behind.at[i]->outputs[0];
    if (from == DIFFERENCE || from == REVERSE_DIFFERENCE) {
        if (count != 2 || fact_of(hints[0])->count != fact_of(hints[1])->count)
            return NULL;
        hints[count++] = emit(rw, "Sub", hints[from != DIFFERENCE], hints[from == DIFFERENCE]);
    }
    return osg_dims_near(rw, hints, count);
}

/* Gives NULL unless the new nodes are fewer than those that would go. What the new ones read is
 * known only once they are there. */
static osg_value *emit_if_shorter(osg_rewriter *rw, const osg_node *node, source from)
{
    const fact *f = output_fact(node, 0);
    size_t before = rw->model->node_count;
    osg_dim_emitter *e = search(rw, node, from);
    node_set freed;

    if (!osg_can_emit_dims(e, f->elems, f->count))
        return NULL;
    osg_value *value = f->rank ? osg_emit_dims(e, f->elems, f->count) : emit_dim(e, f->elems[0]);
    collect(&freed, node, true, value);
    return rw->model->node_count - before < freed.count ? value : NULL;
}

static bool is_worth_trying(const osg_node *node)
{
    const osg_value *value = node->outputs[0];
    const osg_node *reader = osg_sole_user(value);
    node_set freed;

    /* Leave it to its reader: rebuilding that one saves more nodes. */
    if (fact_of(value)->type != OSG_INT64 || value->output_count || value->pinned ||
        (is_arithmetic(reader) && has_formulas(output_fact(reader, 0)) &&
         output_fact(reader, 0)->type == OSG_INT64 && !reader->outputs[0]->output_count))
        return false;
    collect(&freed, node, true, NULL);
    return freed.count > 1;
}

static osg_status shorten_shape_arithmetic(osg_rewriter *rw, osg_node *node)
{
    if (!is_arithmetic(node) || !has_formulas(output_fact(node, 0)) || node_is_unused(node))
        return OSG_OK;
    holder *h = holder_for(rw, output_fact(node, 0));
    if (!h)
        return OSG_ERR_MEMORY;
    if (is_at_hand(rw, h, node)) {
        TRY(osg_replace(rw, node, h->value));
        return osg_changed(rw, "reused integers that an earlier node computes");
    }
    *h = (holder){node->outputs[0], rw->sweep};
    if (!is_worth_trying(node))
        return OSG_OK;
    osg_value *shorter = NULL;
    for (source from = SHAPES; !shorter && from < SOURCE_COUNT; from++) {
        TRY(rewriter_focus(rw, node)); /* drops what the last attempt emitted */
        shorter = emit_if_shorter(rw, node, from);
    }
    if (!shorter)
        return rewriter_status(rw);
    h->value = shorter;
    TRY(osg_replace(rw, node, shorter));
    return osg_changed(rw, "rebuilt shape arithmetic in fewer nodes");
}

const osg_pass pass_shorten_shape_arithmetic = {
    .version = OSG_PASS_VERSION,
    .name = "shorten-shape-arithmetic",
    .summary = "Compute each shape once, with fewer Shape, Gather, Concat and arithmetic nodes.",
    .effect = OSG_EXACT,
    .run = start_with_map,
    .rewrite = shorten_shape_arithmetic,
};
