#include "decompose/table.h"

#include "analysis/sensitivity.h"
#include "decompose/decompose.h"
#include "ops/element.h"

#include <float.h>
#include <string.h>

/* clang-format off */
static const decomposition *const families[] = {
    activation_decompositions,
    attention_decompositions,
    causal_conv_decompositions,
    spelling_decompositions,
    einsum_decompositions,
    roi_align_decompositions,
    fused_decompositions,
    fused_attention_decompositions,
    image_decompositions,
    index_decompositions,
    logic_decompositions,
    norm_decompositions,
    quantized_decompositions,
    reduction_decompositions,
    scatter_decompositions,
    spectrum_decompositions,
    window_decompositions,
};
/* clang-format on */

const char *decomposable_at(size_t index)
{
    for (size_t i = 0; i < COUNT(families); i++)
        for (const decomposition *f = families[i]; f->name; f++)
            if (!index--)
                return f->name;
    return NULL;
}

static bool fits(const decomposition *f, const osg_node *node)
{
    const char *domain = node->op->domain;

    if (strcmp(f->name, node->op_type) || strcmp(f->domain ? f->domain : "", domain ? domain : ""))
        return false;
    if (f->when && !f->when(node))
        return false;
    for (size_t i = 0; f->attributes && i < node->attrs.count; i++)
        if (has_word(f->attributes, node->attrs.at[i]->name))
            return true;
    return !f->attributes;
}

static const decomposition *decomposition_of(const osg_node *node)
{
    for (size_t i = 0; node->op && !node->problem && i < COUNT(families); i++)
        for (const decomposition *f = families[i]; f->name; f++)
            if (fits(f, node))
                return f;
    return NULL;
}

bool has_decomposition(const osg_node *node)
{
    return decomposition_of(node) != NULL;
}

bool decomposes_by_default(const osg_node *node)
{
    return has_decomposition(node) && !decomposition_of(node)->on_request;
}

static precheck precheck_node(arena *a, const decomposition *f, const osg_node *node, int opset)
{
    precheck pre = precheck_start(a, node, opset);

    if (opset < 7)
        rule_out(&pre, "it needs opset 7 or later; run set-opset first");
    need_operators(&pre, f->operators, pre.x->type);
    if (f->precheck && !pre.obstacle)
        f->precheck(&pre);
    const osg_node *jump = f->exact ? NULL : rounding_matters_to(node, FOR_A_RUNTIME);
    if (jump)
        rule_out(&pre,
                 "simpler operators would round differently, and its last bit can decide the "
                 "result of %s",
                 jump->op_type);
    return pre;
}

const char *decomposition_obstacle(arena *a, const osg_node *node, int opset)
{
    return precheck_node(a, decomposition_of(node), node, opset).obstacle;
}

static osg_status decompose_by(osg_rewriter *rw, const decomposition *f, osg_node *node)
{
    precheck pre = precheck_node(&rw->scratch, f, node, rw->opset);
    osg_value **with = NEW_ARRAY(&rw->scratch, osg_value *, node->output_count);
    decomposer d = {rw, node, osg_node_input(node, 0), pre.x->type, pre.x->rank, with};

    TRY(rewriter_status(rw));
    if (pre.obstacle)
        return osg_decline(rw, "%s cannot be decomposed: %s", node->op_type, pre.obstacle);
    if (pre.assumption)
        osg_assume(rw, "%s", pre.assumption);
    with[0] = f->build(&d);
    TRY(osg_replace_all(rw, node, with));
    return osg_changed(rw, "decomposed %s", node->op_type);
}

osg_status decompose_node(osg_rewriter *rw, osg_node *node)
{
    return decompose_by(rw, decomposition_of(node), node);
}

osg_status decompose_resize(osg_rewriter *rw, osg_node *node)
{
    return decompose_by(rw, &any_resize, node);
}

osg_value *number(const decomposer *d, double x)
{
    return osg_emit_real(d->rw, d->type, x);
}

double largest_finite(osg_dtype type)
{
    return type == OSG_DOUBLE    ? DBL_MAX
           : type == OSG_FLOAT   ? FLT_MAX
           : type == OSG_FLOAT16 ? 65504
                                 : 0x1.FEp127;
}

float float_or(const osg_node *node, const char *name, float fallback)
{
    return osg_node_attr(node, name) ? attr_float(node, name) : fallback;
}

osg_value *plus_input(const decomposer *d, osg_value *x, size_t index)
{
    osg_value *addend = osg_node_input(d->node, index);
    return addend ? emit(d->rw, "Add", x, addend) : x;
}

void copy_attrs(const decomposer *d, osg_value *to, const char *names)
{
    for (size_t i = 0; to && i < d->node->attrs.count; i++)
        if (has_word(names, d->node->attrs.at[i]->name))
            node_put_attr(to->producer, d->node->attrs.at[i]);
}

fact new_table(osg_rewriter *rw, osg_dtype type, int rank, const int64_t *shape)
{
    fact f = {.type = type, .rank = rank, .count = 1};

    for (int i = 0; i < rank; i++)
        f.count *= shape[i];
    f.shape = arena_copy(&rw->scratch, shape, rank * sizeof *shape);
    f.data = NEW_ARRAY(&rw->scratch, char, f.count *element_size(type));
    return f;
}

void need_room(precheck *pre, double elements, double most)
{
    if (elements > most)
        rule_out(pre, "that would take a tensor of %.3g elements", elements);
}

osg_value *reduce_along(osg_rewriter *rw, const char *op_type, osg_value *x, int64_t axis,
                        bool keep)
{
    osg_value *y = emit(rw, op_type, x);

    osg_put_ints(rw, osg_node_of(y), "axes", &axis, 1);
    osg_put_int(rw, osg_node_of(y), "keepdims", keep);
    return y;
}

osg_value *slice_along(osg_rewriter *rw, osg_value *x, int64_t axis, int64_t start, int64_t end)
{
    return osg_emit_slice(rw, x, &start, &end, &axis, 1);
}

osg_value *move_axis(osg_rewriter *rw, osg_value *x, int rank, int from, int to)
{
    int64_t perm[OSG_MAX_RANK];

    for (int i = 0, next = 0; i < rank; i++) {
        next += next == from;
        perm[i] = i == to ? from : next++;
    }
    return from == to ? x : emit_transpose(rw, x, perm, rank);
}

osg_value *cast_between(osg_rewriter *rw, osg_value *x, osg_dtype from, osg_dtype to)
{
    return from == to ? x : osg_emit_cast(rw, x, to);
}

osg_value *add_axes(osg_rewriter *rw, osg_value *x, int first, int count)
{
    int64_t axes[OSG_MAX_RANK];

    for (int i = 0; i < count; i++)
        axes[i] = first + i;
    return count > 0 ? osg_emit_unsqueeze(rw, x, axes, count) : x;
}

bool is_short(int64_t count)
{
    return count >= 0 && count <= 65536;
}

osg_value *emit_count(osg_rewriter *rw, int64_t count, osg_value *limit)
{
    if (!is_short(count)) {
        osg_value *zero = osg_emit_int(rw, OSG_INT64, 0), *one = osg_emit_int(rw, OSG_INT64, 1);
        return emit(rw, "Range", zero, limit, one);
    }
    int64_t *positions = NEW_ARRAY(&rw->scratch, int64_t, count);
    for (int64_t i = 0; positions && i < count; i++)
        positions[i] = i;
    return positions ? osg_emit_i64s(rw, positions, count) : NULL;
}

void need_positions(precheck *pre, const fact *f, int axis)
{
    if (need_rank(pre, f) && !is_short(fixed_dim(f, axis)))
        need_operators(pre, "Range", OSG_INT64);
}

osg_value *emit_positions(osg_rewriter *rw, osg_value *x, int axis)
{
    return emit_count(rw, fixed_dim(fact_of(x), axis), emit_dim_at(rw, x, axis));
}
