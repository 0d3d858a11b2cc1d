/* Reshape(MatMul(x, q) + a), Reshape(MatMul(x, k) + b)
 *     ->  Reshape(Gemm(rows, q, a)), Reshape(Gemm(rows, k, b)), where rows = Reshape(x, [-1, n])
 *
 * A Gemm saves the Add but takes only matrices. That pays where the Reshapes that it needs are
 * there already, or shared. */
#include "chains/layout.h"
#include "weights.h"

/* Each reader of x looks at all the others, so the limit keeps the pass linear. */
enum { MOST_USES = 64 };

typedef struct projection {
    linear layer;
    osg_node *last; /* the Add, or a reshape after it */
    reshaping back; /* from the Gemm's result to what `last` gives */
} projection;

static bool plan_way_back(projection *p, osg_rewriter *rw, const fact *matrix, osg_node *last)
{
    const fact *y = output_fact(last, 0);

    p->last = last;
    return last->graph == rw->node->graph && osg_rewriter_allows(rw, last) && y->rank >= 0 &&
           plan_reshaping(&p->back, rw, matrix, y->dims, y->rank, -1);
}

static bool match_projection(projection *p, osg_rewriter *rw, osg_node *product, dim rows)
{
    osg_node *sum = node_is(product, "MatMul") ? osg_sole_user(osg_node_output(product, 0)) : NULL;

    if (!sum || !match_linear(&p->layer, rw, sum) || p->layer.product != product ||
        fact_of(p->layer.bias)->rank > 1 || !suits_gemm(rw, input_of(product, 1), p->layer.bias))
        return false;
    const dim sides[2] = {rows, input_fact(product, 1)->dims[1]};
    const fact matrix = {.type = output_fact(sum, 0)->type, .rank = 2, .dims = sides};
    osg_node *reader = osg_sole_user(osg_node_output(sum, 0));
    return (keeps_order(reader) && plan_way_back(p, rw, &matrix, reader)) ||
           plan_way_back(p, rw, &matrix, sum);
}

/* The rows are emitted as early as can be, since any of the projections may come first. */
static osg_value *emit_rows(osg_rewriter *rw, osg_value *x, int64_t width)
{
    osg_graph *graph = rw->node->graph;

    emit_at(rw, graph,
            x->producer && x->producer->graph == graph ? x->producer->next : graph->first);
    return osg_emit_reshape(rw, x, (int64_t[]){-1, width}, 2);
}

static osg_status commit(osg_rewriter *rw, osg_value *rows, const projection *all, int count)
{
    for (const projection *p = all; p < all + count; p++) {
        osg_emit_before(rw, p->last);
        osg_value *y = emit_gemm(rw, rows, input_of(p->layer.product, 1), p->layer.bias);
        TRY(osg_replace(rw, p->last, emit_reshaping(rw, y, &p->back)));
    }
    return osg_changed(rw, "replaced the MatMuls and Adds of one input by Gemms");
}

static osg_status flatten_matmuls(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = input_of(node, 0);
    const fact *f = fact_of(x);
    int64_t width;
    int uses = 0, count = 0, saved = 0;

    if (f->rank < 3 || !osg_dim_as_int(&width, f->dims[f->rank - 1]) || !width || is_quantized(x) ||
        !osg_value_constant(input_of(node, 1)))
        return OSG_OK;
    dim rows = dim_product(rw->pool, f->dims, f->rank - 1);
    EACH_USE (use, x)
        if (++uses > MOST_USES || (is_portable(rw) && leads_to_attention(use->node)))
            return OSG_OK;
    projection *all = NEW_ARRAY(&rw->scratch, projection, uses);
    if (!all)
        return OSG_ERR_MEMORY;
    EACH_USE (use, x) {
        if (input_of(use->node, 0) != x || !match_projection(&all[count], rw, use->node, rows))
            continue;
        const projection *p = &all[count++];
        saved += (p->last != p->layer.sum) + (p->back.form == AS_IT_IS);
    }
    const osg_node *before = usable_producer(rw, x);
    if (count == uses && keeps_order(before)) {
        x = input_of(before, 0);
        saved++;
    }
    bool is_matrix = fact_of(x)->rank == 2 && dim_is(fact_of(x)->dims[1], width);
    if (saved <= !is_matrix)
        return OSG_OK;
    return commit(rw, is_matrix ? x : emit_rows(rw, x, width), all, count);
}

const osg_pass pass_flatten_matmuls = {
    .version = OSG_PASS_VERSION,
    .name = "flatten-matmuls",
    .summary = "Replace MatMul and Add of rank 3 or more by Gemm, where that leaves fewer nodes.",
    .effect = OSG_ROUNDING,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "MatMul",
    .rewrite = flatten_matmuls,
};
