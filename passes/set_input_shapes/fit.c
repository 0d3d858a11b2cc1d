/* Operands whose own shape, or whose amounts, fit a varying dim only at its old size. */
#include "trace.h"

#include "ops/rule.h"

#include <inttypes.h>

/* A factor keeps equal dims equal, and multiples multiples. */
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
                dim_const(t->rw->pool, MIN(old_dim(t, value, i), DIM_MAX / STRETCH) * STRETCH);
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
    int_list axes = operand_ints(t->rw, node, "scan_input_axes");

    for (int64_t i = 0; i < count; i++)
        varying += varies(t, node->inputs[node->input_count - count + i].value,
                          i < (int64_t)axes.count ? axes.at[i] : 0);
    return varying && varying < count;
}

/* The operand that follows the change least, and of those the largest. */
static const osg_value *least_varying(const tracer *t, const osg_node *node)
{
    const osg_value *least = NULL;

    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        int more = least ? varying_axes(t, value) - varying_axes(t, least) : -1;
        if (value && (more < 0 || (!more && fact_of(value)->count > fact_of(least)->count)))
            least = value;
    }
    return least;
}

suspect check_fit(const tracer *t, const osg_node *node)
{
    const osg_value *x = NULL;

    for (size_t i = 0; i < node->input_count; i++)
        if (varying_axes(t, node->inputs[i].value) > varying_axes(t, x))
            x = node->inputs[i].value;
    if (!x || node_is(node, "Reshape"))
        return (suspect){0};
    if (node->has_graphs ? !node_is(node, "Scan") || !scans_unequal_lengths(t, node)
                         : !fails_when_stretched(t, node))
        return (suspect){0};
    const osg_value *culprit = least_varying(t, node);
    return accuse(t, node, culprit == x ? NULL : culprit, "%sfits only the old size of \"%s\", %s",
                  culprit == x ? "the node " : "", x->name,
                  fact_shape_text(&t->rw->scratch, trail_of(t, x)->old));
}

/* Where the dims cannot be followed, any of them may vary. */
static bool may_hold_size(const tracer *t, const osg_node *node, size_t index)
{
    const fact *f = input_fact(node, index);
    op_role role = node->op ? input_def(node, index)->role : DATA;
    bool is_placed = node_has(node, ELEMENTWISE) || node_is(node, "Concat");
    bool is_open = !node_is(node, "Reshape") && !(node_is(node, "Resize") && index == 3);
    int long_axes = 0;

    for (int i = 0; f->shape && (is_placed || !node->op) && i < f->rank; i++) {
        long_axes += f->shape[i] > 1;
        if (is_old_size(t, f->shape[i]) || (is_placed && long_axes > 1))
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

suspect check_untraced(const tracer *t, const osg_node *node)
{
    bool is_reached = false;

    for (size_t i = 0; i < node->input_count; i++)
        is_reached |= trail_of(t, node->inputs[i].value)->from >= RESIZED;
    for (size_t i = 0; is_reached && i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (!is_baked(t, value) || !may_hold_size(t, node, i))
            continue;
        suspect found = accuse(t, node, value,
                               "may hold an old size, and the dims cannot be followed this far");
        if (found.why)
            return found;
    }
    bool has_sizes = !node->op || has_word("AveragePool LpPool MaxPool Slice Split", node->op_type);
    for (size_t i = 0; is_reached && has_sizes && i < node->attrs.count; i++) {
        const osg_attr *attr = node->attrs.at[i];
        for (size_t k = 0; osg_attr_ints(attr) && k < attr->count; k++)
            if (osg_attr_ints(attr)[k] > 3 && is_old_size(t, osg_attr_ints(attr)[k]))
                return accuse(t, node, NULL, "%s holds %" PRId64 ", an old size", attr->name,
                              osg_attr_ints(attr)[k]);
    }
    return (suspect){0};
}
