/* Finds operands that fit a varying dim only at its old size, such as a position embedding. */
#include "trace.h"

#include "ops/call.h"

#include <inttypes.h>
#include <string.h>

/* To try another size, varying dims are multiplied by this, so that equal dims stay equal. */
enum { STRETCH = 127 };

/* The value's fact at another size; NULL if memory ran out. */
static const fact *stretched(const tracer *t, const osg_value *value)
{
    const fact *f = fact_of(value);

    if (!varying_axes(t, value))
        return f;
    fact *copy = arena_copy(&t->rw->scratch, f, sizeof *f);
    dim *dims = arena_copy(&t->rw->scratch, f->dims, f->rank * sizeof *dims);
    if (!copy || !dims)
        return NULL;
    for (int i = 0; i < f->rank; i++)
        if (varies(t, value, i) && old_dim(t, value, i) >= 0)
            dims[i] =
                dim_const(t->rw->pool, MIN(old_dim(t, value, i), OSG_DIM_MAX / STRETCH) * STRETCH);
    copy->dims = dims;
    copy->self = NULL;
    return fact_settle(copy, &t->rw->scratch, t->rw->pool) ? copy : NULL;
}

/* Asks the operator's own rule, so that it covers broadcasting, Concat, MatMul and all the rest. */
static bool fails_when_stretched(const tracer *t, const osg_node *node)
{
    const fact **in = NEW_ARRAY(&t->rw->scratch, const fact *, node->input_count);
    op_budget budget = {.work = 1 << 20, .memory = 1 << 24};

    for (size_t i = 0; in && i < node->input_count; i++)
        in[i] = node->inputs[i].value ? stretched(t, node->inputs[i].value) : NULL;
    op_call c = {.node = node,
                 .arena = &t->rw->scratch,
                 .pool = t->rw->pool,
                 .in = in,
                 .in_count = node->input_count,
                 .budget = &budget};
    return rewriter_status(t->rw) == OSG_OK && op_apply(&c) == OSG_OK && c.problem;
}

/* Scan needs its scanned inputs to be equally long. */
static bool scans_unequal_lengths(const tracer *t, const osg_node *node)
{
    int64_t count = MIN(attr_int(node, "num_scan_inputs"), node->input_count), varying = 0;
    osg_ints axes = osg_operand_ints(t->rw, node, "scan_input_axes");

    for (int64_t i = 0; i < count; i++)
        varying += varies(t, node->inputs[node->input_count - count + i].value,
                          i < (int64_t)axes.count ? axes.at[i] : 0);
    return varying && varying < count;
}

/* The operand to blame: the one with the fewest varying dims, and of those the largest. */
static const osg_value *least_varying(const tracer *t, const osg_node *node)
{
    const osg_value *least = osg_node_named_input(node, "initial_h");

    /* A recurrent layer's weights are larger, but its state has the batch. */
    if (is_invariant(t, least))
        return least;
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        int more = least ? varying_axes(t, value) - varying_axes(t, least) : -1;
        if (value && (more < 0 || (!more && fact_of(value)->count > fact_of(least)->count)))
            least = value;
    }
    return least;
}

/* A scale or a bias lies along the last axes, which not every operator's rule insists on. */
static stale check_scales(const tracer *t, const osg_node *node)
{
    const osg_value *x = osg_node_input(node, 0);

    if (!strstr(node->op_type, "LayerNorm") && !strstr(node->op_type, "Gelu") &&
        !has_word("PRelu RMSNormalization", node->op_type))
        return (stale){0};
    for (size_t i = 1; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        for (int k = -1; is_invariant(t, value) && k >= -fact_of(value)->rank; k--)
            if (varies(t, x, k) && old_dim(t, value, k) > 1)
                return stale_operand(t, node, value, "fits only the old size of \"%s\"", x->name);
    }
    return (stale){0};
}

/* No dim varies here, but a constant may broadcast a pooled tensor to the old height and width. */
static stale check_spread(const tracer *t, const osg_node *node)
{
    for (size_t i = 0; node_has(node, ELEMENTWISE) && node->input_count == 2 && i < 2; i++) {
        const osg_value *value = node->inputs[i].value, *other = node->inputs[!i].value;
        if (!other || !is_invariant(t, value) || is_invariant(t, other) ||
            trace_of(t, other)->from < RESIZED)
            continue;
        for (int k = -1; k >= -fact_of(value)->rank; k--)
            if (is_old_size(t, old_dim(t, value, k)) &&
                (old_dim(t, other, k) == 1 || k < -fact_of(other)->rank))
                return stale_operand(t, node, value, "broadcasts \"%s\" to the old size %" PRId64,
                                     other->name, old_dim(t, value, k));
    }
    return (stale){0};
}

stale check_fit(const tracer *t, const osg_node *node)
{
    const osg_value *x = NULL;

    for (size_t i = 0; i < node->input_count; i++)
        if (varying_axes(t, node->inputs[i].value) > varying_axes(t, x))
            x = node->inputs[i].value;
    if (!x)
        return check_spread(t, node);
    if (node_is(node, "Reshape"))
        return (stale){0};
    if (node->has_graphs ? !node_is(node, "Scan") || !scans_unequal_lengths(t, node)
                         : !fails_when_stretched(t, node))
        return check_scales(t, node);
    const osg_value *blamed = least_varying(t, node);
    return stale_operand(t, node, blamed == x ? NULL : blamed,
                         "%sfits only the old size of \"%s\", %s", blamed == x ? "the node " : "",
                         x->name, fact_shape_text(&t->rw->scratch, trace_of(t, x)->old));
}

/* Where the dims cannot be followed, any of them may vary. */
static bool may_hold_size(const tracer *t, const osg_node *node, size_t index)
{
    const fact *f = input_fact(node, index);
    op_role role = node->op ? input_def(node, index)->role : DATA;
    bool aligns_axes = node_has(node, ELEMENTWISE) || node_is(node, "Concat");
    bool is_open = !node_is(node, "Reshape") && !(node_is(node, "Resize") && index == 3);
    int long_axes = 0;

    for (int i = 0; f->shape && (aligns_axes || !node->op) && i < f->rank; i++) {
        long_axes += f->shape[i] > 1;
        if (is_old_size(t, f->shape[i]) || (aligns_axes && long_axes > 1))
            return true;
    }
    if (!f->data || !dtype_is_integer(f->type) || role == AXES)
        return role == INDICES;
    for (int64_t i = 0; i < f->count; i++) {
        if (is_old_size(t, int_at(f, i)))
            return true;
        is_open |= int_at(f, i) <= 0;
    }
    return !is_open && f->count;
}

stale check_untraced(const tracer *t, const osg_node *node)
{
    bool is_reached = false;

    for (size_t i = 0; i < node->input_count; i++)
        is_reached |= trace_of(t, node->inputs[i].value)->from >= RESIZED;
    for (size_t i = 0; is_reached && i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (!is_invariant(t, value) || !may_hold_size(t, node, i))
            continue;
        stale found = stale_operand(
            t, node, value,
            "may hold an old size, which cannot be checked because the shapes here are unknown");
        if (found.why)
            return found;
    }
    bool has_sizes = !node->op || node_has(node, POOLS) || has_word("Slice Split", node->op_type);
    for (size_t i = 0; is_reached && has_sizes && i < node->attrs.count; i++) {
        const osg_attr *attr = node->attrs.at[i];
        for (size_t k = 0; osg_attr_ints(attr) && k < attr->count; k++)
            if (osg_attr_ints(attr)[k] > 3 && is_old_size(t, osg_attr_ints(attr)[k]))
                return stale_operand(t, node, NULL, "%s holds %" PRId64 ", an old size", attr->name,
                                     osg_attr_ints(attr)[k]);
    }
    return (stale){0};
}
