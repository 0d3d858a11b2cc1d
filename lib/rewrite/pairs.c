#include "rewrite/pairs.h"

#include "rewrite/emit.h"
#include "rewrite/match.h"

#include <math.h>

enum { POOLS_MISCOUNT_SINCE = 19, SLICE_MISREAD_AT = 10, MOST_STEPS = 64 };

/* The integers that a type holds without a gap. */
static interval whole_numbers(osg_dtype type)
{
    int bits = type == OSG_DOUBLE ? 53 : type == OSG_FLOAT ? 24 : type == OSG_FLOAT16 ? 11 : 8;

    if (dtype_is_float(type))
        return (interval){-((int64_t)1 << bits), (int64_t)1 << bits};
    return type == OSG_UINT64 ? (interval){0, INT64_MAX} : type_range(type);
}

static bool is_plain(osg_dtype type)
{
    return ONLY(type) & (NUMBERS | BFLOAT | ONLY(OSG_BOOL));
}

bool type_holds(osg_dtype type, const fact *x)
{
    if (!is_plain(type))
        return false;
    if (ONLY(x->type) & (FLOATS | BFLOAT))
        return dtype_is_float(type) && dtype_bits(type) > dtype_bits(x->type);
    interval room = whole_numbers(type);
    return type_is_symbolic(x->type) && x->range.low >= room.low && x->range.high <= room.high;
}

double least_element(const osg_value *value)
{
    const osg_node *clip = osg_produced_by(value, "Clip");
    double low;

    if (osg_produced_by(value, "Relu") || osg_produced_by(value, "Sigmoid") ||
        osg_produced_by(value, "Abs") || ONLY(fact_of(value)->type) & UNSIGNED_INTS)
        return 0;
    if (clip && osg_node_attr(clip, "min"))
        return attr_float(clip, "min");
    return clip && osg_is_uniform(&low, osg_node_named_input(clip, "min")) ? low : -INFINITY;
}

/* The runtime drops the first Cast if the second is to a narrower type. */
static bool is_cast_pair(const osg_node *first, const osg_node *second)
{
    const fact *x = input_fact(first, 0), *middle = output_fact(first, 0);
    osg_dtype to = (osg_dtype)attr_int(second, "to");

    if (!is_plain(middle->type) || !is_plain(to) || middle->type == OSG_BOOL || middle->elems ||
        middle->type == x->type || type_holds(middle->type, x))
        return false;
    if (to == OSG_BOOL)
        return !dtype_is_integer(x->type) || dtype_is_integer(middle->type);
    if (dtype_bits(to) >= dtype_bits(middle->type))
        return false;
    /* Integers wrap around the same in one step, and a float holds those of a narrower type. */
    if (dtype_is_integer(x->type))
        return dtype_is_float(middle->type) && dtype_is_float(to);
    return dtype_is_float(middle->type) || (dtype_is_integer(to) && !type_holds(to, middle));
}

/* Whether the runtime can fold the value. It folds a Shape only if all its dims are numbers. */
static bool folds_on_load(const osg_value *value, int *steps)
{
    const osg_node *node = osg_node_of(value);

    if (!node || --*steps < 0)
        return !value || node || osg_value_constant(value);
    if (node_is(node, "Shape"))
        return input_fact(node, 0)->shape != NULL;
    for (size_t i = 0; i < node->input_count; i++)
        if (!folds_on_load(node->inputs[i].value, steps))
            return false;
    return true;
}

/* The runtime adds a Pad of zeros to the `pads` of a pool, whatever that does to the windows. */
static bool is_pool_pair(const osg_node *pad, const osg_node *pool)
{
    const osg_attr *own = osg_node_attr(pool, "pads"),
                   *kernel = osg_node_attr(pool, "kernel_shape");
    const osg_value *pads = osg_node_named_input(pad, "pads"),
                    *given = osg_node_named_input(pad, "constant_value");
    double fill = osg_node_attr(pad, "value") ? attr_float(pad, "value") : 0;
    int steps = MOST_STEPS;

    if (!kernel || !attr_is(pad, "mode", "constant") || (given && !osg_is_uniform(&fill, given)) ||
        fill != 0 || !folds_on_load(pads, &steps))
        return false;
    if (attr_int(pool, "ceil_mode") ||
        (node_is(pool, "MaxPool") ? least_element(pad->inputs[0].value) < 0
                                  : pool->opset >= POOLS_MISCOUNT_SINCE))
        return true;
    /* It then refuses a pool whose padding is as wide as its kernel. */
    const osg_attr *listed = osg_node_attr(pad, "pads");
    int64_t widest = listed ? 0 : fact_of(pads)->range.high;
    for (size_t i = 0; listed && i < listed->count; i++)
        widest = MAX(widest, osg_attr_ints(listed)[i]);
    for (size_t i = 0; i < 2 * kernel->count; i++)
        if ((double)widest + (own && i < own->count ? (double)osg_attr_ints(own)[i] : 0) >=
            (double)osg_attr_ints(kernel)[i % kernel->count])
            return true;
    return false;
}

static bool is_pair(const osg_value *value, const osg_node *second)
{
    const osg_node *first = osg_node_of(value);

    if (!first || !second || first->graph != second->graph || first->problem || second->problem)
        return false;
    if (node_is(second, "Cast"))
        return node_is(first, "Cast") && is_cast_pair(first, second);
    return node_is(first, "Pad") &&
           (node_is(second, "MaxPool") || node_is(second, "AveragePool")) &&
           is_pool_pair(first, second);
}

bool keeps_pair_apart(const osg_node *node, const osg_value *with)
{
    if (!osg_produced_by(with, "Cast") && !osg_produced_by(with, "Pad"))
        return false;
    EACH_USE (use, node->outputs[0])
        if (is_pair(with, use->node))
            return true;
    return false;
}

/* Whether the node ends a pair, and no other reader keeps the runtime from merging it.
 */
static bool ends_pair(const osg_node *node)
{
    int steps = MOST_STEPS;

    if (!node_has(node, CONVERTS | POOLS) || node->input_count != 1)
        return false;
    const osg_value *value = node->inputs[0].value;
    if (!is_pair(value, node))
        return false;
    EACH_USE (use, value)
        if (--steps < 0 || (use->node != node && !node_is(use->node, "Cast")))
            return steps < 0;
    return true;
}

static void note_pairs_in(map *pairs, const osg_graph *graph)
{
    EACH_NODE (node, graph) {
        if (ends_pair(node))
            map_put(pairs, pointer_key(node), node);
        EACH_SUBGRAPH (body, node)
            note_pairs_in(pairs, body);
    }
}

const map *note_pairs(osg_model *model)
{
    analysis *an = model->analysis;

    if (an->pairs_at != model->edits + 1) {
        map_free(&an->pairs);
        note_pairs_in(&an->pairs, model->graph);
        an->pairs_at = model->ctx->failure ? 0 : model->edits + 1;
    }
    return &an->pairs;
}

static osg_status separate(osg_rewriter *rw, osg_node *node)
{
    static const int64_t copies[OSG_MAX_RANK] = {0};
    osg_value *x = node->inputs[0].value;
    int rank = fact_of(x)->rank;

    TRY(rewriter_focus(rw, node));
    osg_put_input(rw, node, 0,
                  rank < 0 ? emit(rw, "Reshape", x, emit(rw, "Shape", x))
                           : osg_emit_reshape(rw, x, copies, (size_t)rank));
    TRY(osg_changed(rw, "put a Reshape between %s and %s, which ONNX Runtime would merge wrongly",
                    x->producer->op_type, node->op_type));
    return rewriter_focus(rw, NULL);
}

/* At this opset the runtime takes a Slice with constant bounds to keep each named dim, and then
 * reuses a buffer of the wrong size. A name that the model declares wins over that. */
static osg_status declare_slice(osg_rewriter *rw, const osg_node *slice)
{
    osg_value *value = slice->outputs[0];
    const fact *x = input_fact(slice, 0), *y = fact_of(value);
    const ir_type *old = value ? value_type(value) : NULL;
    osg_dim dims[OSG_MAX_RANK];
    bool names_one = false;

    if (!value || y->rank < 1 || x->rank != y->rank || !y->type || !input_fact(slice, 1)->data ||
        !input_fact(slice, 2)->data || (value->output_count && value_has_one_use(value)))
        return OSG_OK;
    for (int i = 0; i < y->rank; i++) {
        int64_t size;
        dims[i] = old && old->rank == y->rank ? old->dims[i] : (osg_dim){-1, NULL};
        if (osg_dim_as_int(&size, x->dims[i]) || osg_dim_equal(x->dims[i], y->dims[i]) == YES ||
            dims[i].size >= 0 || !is_placeholder(dims[i].name))
            continue;
        dims[i].name = arena_printf(&rw->model->arena, "%s_dim%d", value->name, i);
        names_one = true;
    }
    if (!names_one)
        return OSG_OK;
    ir_type type = {KIND_TENSOR, y->type, y->rank,
                    arena_copy(&rw->model->arena, dims, (size_t)y->rank * sizeof *dims)};
    const ir_type *kept = arena_copy(&rw->model->arena, &type, sizeof type);
    TRY(rewriter_status(rw));
    TRY(value_set_type(value, kept));
    rw->accounted_edits = rw->model->edits;
    return OSG_OK;
}

static osg_status separate_in(osg_rewriter *rw, const map *pairs, osg_graph *graph)
{
    EACH_NODE (node, graph) {
        if (ends_pair(node) && !map_get(pairs, pointer_key(node)))
            TRY(separate(rw, node));
        if (rw->opset == SLICE_MISREAD_AT && node_is(node, "Slice") && !node->problem)
            TRY(declare_slice(rw, node));
        EACH_SUBGRAPH (body, node)
            TRY(separate_in(rw, pairs, body));
    }
    return OSG_OK;
}

osg_status separate_pairs(osg_rewriter *rw, const map *pairs)
{
    if (!rw->changes || rw->pass->effect == OSG_INTERFACE)
        return OSG_OK;
    TRY(analyse_model(rw->model));
    rw->opset = osg_model_opset(rw->model, "");
    rw->pool = rw->model->analysis->pool;
    uint64_t edits = rw->model->edits;
    TRY(separate_in(rw, pairs, rw->model->graph));
    /* There were none and none is new, which saves the next pass its search. */
    if (pairs == &rw->model->analysis->pairs && !pairs->count && edits == rw->model->edits)
        rw->model->analysis->pairs_at = edits + 1;
    return analyse_model(rw->model);
}
