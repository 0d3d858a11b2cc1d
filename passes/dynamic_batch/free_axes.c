/* Which axes an operator leaves free for the batch. */
#include "ops/equation.h"
#include "rules.h"

int axis_of(const osg_node *node, int rank)
{
    int64_t axis = attr_int(node, "axis");
    return (int)MAX(-1, MIN(axis < 0 ? axis + rank : axis, rank));
}

int aligned(promoter *p, const osg_node *node, size_t index, int axis)
{
    return axis - output_was(p, node, 0)->rank + rank_of(p, node, index);
}

int entry_in(osg_ints axes, int axis, int rank)
{
    for (size_t i = 0; axes.known && i < axes.count; i++)
        if (axes.at[i] == axis || axes.at[i] == axis - rank)
            return (int)i;
    return axes.known ? -1 : -2;
}

osg_ints axes_of(promoter *p, const osg_node *node)
{
    static const int64_t usual[] = {0, 2, 3};
    osg_ints axes = osg_operand_ints(p->rw, node, "axes");

    if (axes.given || !node_is(node, "MeanVarianceNormalization"))
        return axes;
    int64_t *copy = arena_copy(&p->rw->scratch, usual, sizeof usual);
    return (osg_ints){true, copy != NULL, COUNT(usual), copy};
}

bool free_in_broadcast(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (input_def(node, i)->role != CONTROL || node_is(node, "Where"))
            found->in[i] = aligned(p, node, i, axis);
    /* Noise, and PRelu's result, have the shape of the first input. */
    found->broadcasts = node_has(node, RANDOM) || node_is(node, "PRelu") ? ~INPUT(0) : ALL_INPUTS;
    /* Sum and its like broadcast from opset 8. */
    if (node->opset < 8 && input_def(node, 0)->arity == MANY)
        found->broadcasts = 0;
    return true;
}

bool first_axis(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    (void)p, (void)node, (void)found;
    return axis == 0;
}

/* Further outputs would be statistics of the batch. */
bool free_in_batch_norm(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    for (size_t i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            return false;
    return first_axis(p, node, axis, found) && !attr_int(node, "training_mode");
}

bool free_in_loss(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    return attr_is(node, "reduction", "none") && first_axis(p, node, axis, found);
}

/* All inputs have the batch, but for a mask that broadcasts and the tables that ids pick from. */
bool free_in_attention(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    if (node_is(node, "Attention")) {
        found->in[3] = rank_of(p, node, 3) < 4 ? -1 : 0;
        found->broadcasts = INPUT(3);
    }
    if (node_is(node, "RotaryEmbedding") && osg_node_input(node, 3))
        found->in[1] = found->in[2] = -1;
    return axis == 0;
}

bool other_axis(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    osg_ints listed = osg_operand_ints(p->rw, node, "axis");
    int rank = rank_of(p, node, 0);

    (void)found;
    if (node_is(node, "Compress") && !listed.given)
        return false;
    return listed.given ? entry_in(listed, axis, rank) == -1 : axis != axis_of(node, rank);
}

bool earlier_axis(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    for (size_t i = 1; i < node->input_count; i++)
        found->in[i] = aligned(p, node, i, axis);
    found->broadcasts = ~INPUT(0);
    return axis < axis_of(node, rank_of(p, node, 0));
}

/* Before opset 13 it flattens all from its axis on. */
bool free_in_softmax(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    return node->opset < 13 ? earlier_axis(p, node, axis, found) : other_axis(p, node, axis, found);
}

bool free_in_quantize(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    int64_t scales = input_was(p, node, 1)->count;

    if (!attr_int(node, "block_size"))
        return scales == 1 || axis != axis_of(node, rank_of(p, node, 0));
    found->in[1] = found->in[2] = axis;
    return axis != axis_of(node, rank_of(p, node, 0));
}

/* The input's axis that is `axis` of the output, once those in `dropped` are gone; or -1. */
static int surviving_axis(uint64_t dropped, int axis, int rank)
{
    for (int i = 0; i < rank; i++)
        if (!(dropped >> i & 1) && !axis--)
            return i;
    return -1;
}

static uint64_t listed_axes(osg_ints axes, int rank)
{
    uint64_t set = 0;

    for (int i = 0; i < rank; i++)
        set |= (uint64_t)(entry_in(axes, i, rank) != -1) << i;
    return set;
}

bool free_in_reduce(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    osg_ints axes = axes_of(p, node);
    int rank = rank_of(p, node, 0);
    uint64_t reduced = listed_axes(axes, rank);

    if (attr_def(node, "axis"))
        reduced = (uint64_t)1 << (unsigned)MAX(axis_of(node, rank), 0) % OSG_MAX_RANK;
    else if (!axes.given || (axes.known && !axes.count))
        reduced = attr_int(node, "noop_with_empty_axes") ? 0 : UINT64_MAX;
    bool keeps = attr_int(node, "keepdims") || !attr_def(node, "keepdims");
    found->in[0] = keeps ? axis : surviving_axis(reduced, axis, rank);
    return found->in[0] >= 0 && !(reduced >> found->in[0] & 1);
}

bool free_in_squeeze(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    osg_ints axes = osg_operand_ints(p->rw, node, "axes");
    int rank = rank_of(p, node, 0);

    found->in[0] = surviving_axis(listed_axes(axes, rank), axis, rank);
    return axes.known && axes.count && found->in[0] >= 0;
}

bool free_in_unsqueeze(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    uint64_t added =
        listed_axes(osg_operand_ints(p->rw, node, "axes"), output_was(p, node, 0)->rank);

    found->in[0] = axis - __builtin_popcountll(added & (((uint64_t)1 << axis) - 1));
    return !(added >> axis & 1);
}

bool free_in_transpose(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    osg_ints perm = osg_operand_ints(p->rw, node, "perm");

    found->in[0] = (size_t)axis < perm.count ? (int)perm.at[axis] : rank_of(p, node, 0) - 1 - axis;
    return true;
}

bool any_axis(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    (void)p, (void)node, (void)axis, (void)found;
    return true;
}

bool before_matrices(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    (void)found;
    return axis < rank_of(p, node, 0) - 2;
}

bool free_in_gather(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    int along = axis_of(node, rank_of(p, node, 0)), picks = rank_of(p, node, 1);

    if (axis >= along && axis < along + picks)
        found->in[1] = axis - along;
    else
        found->in[0] = axis < along ? axis : axis - picks + 1;
    return picks >= 0;
}

bool free_in_gather_nd(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    if (axis < rank_of(p, node, 1) - 1)
        found->in[1] = axis;
    else
        found->in[0] = aligned(p, node, 0, axis);
    if (axis < attr_int(node, "batch_dims"))
        found->in[0] = axis;
    return rank_of(p, node, 1) > 0;
}

bool free_in_scatter_nd(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    found->in[0] = axis;
    found->in[2] = aligned(p, node, 2, axis);
    return rank_of(p, node, 1) > 0 && found->in[2] >= rank_of(p, node, 1) - 1;
}

bool free_in_one_hot(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    int added = axis_of(node, rank_of(p, node, 0) + 1);

    found->in[0] = axis - (axis > added);
    return axis != added;
}

bool free_in_reverse(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    (void)p;
    found->in[1] = axis == attr_int(node, "batch_axis") ? 0 : -1;
    return axis != attr_int(node, "time_axis");
}

bool free_in_matmul(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    size_t b = node_is(node, "QLinearMatMul") ? 3 : 1;
    int left = rank_of(p, node, 0), right = rank_of(p, node, b);
    int stacked = MAX(MAX(left, right) - 2, 0);

    /* Scales and zero points for each row or column would have to follow. */
    for (size_t i = 1; i < node->input_count; i++)
        if (i != b && node->inputs[i].value && input_was(p, node, i)->count != 1 &&
            (i < b || i == 2 || i > 5 || rank_of(p, node, i) > 1 || axis >= stacked + (left > 1)))
            return false;
    found->broadcasts = axis < stacked ? ALL_INPUTS : 0;
    if (axis < stacked) {
        found->in[0] = axis - stacked + left - 2;
        found->in[b] = axis - stacked + right - 2;
    } else if (axis == stacked && left > 1) {
        found->in[0] = left - 2;
    } else {
        found->in[b] = right - 1;
    }
    return true;
}

bool free_in_gemm(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    found->in[axis] = axis ^ (attr_int(node, axis ? "transB" : "transA") != 0);
    found->in[2] = aligned(p, node, 2, axis);
    found->broadcasts = INPUT(2);
    return true;
}

bool free_in_einsum(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    size_t count = node->input_count;
    equation_term *terms = NEW_ARRAY(&p->rw->scratch, equation_term, count + 1);

    for (size_t i = 0; terms && i < count; i++)
        terms[i].rank = rank_of(p, node, i);
    if (!terms || equation_parse(terms, count, attr_text(node, "equation")) != EQUATION_OK)
        return false;
    for (size_t i = 0; i < count; i++) {
        found->in[i] = equation_axis(&terms[i], terms[count].labels[axis]);
        for (int k = found->in[i] + 1; found->in[i] >= 0 && k < terms[i].rank; k++)
            if (terms[i].labels[k] == terms[count].labels[axis])
                return false;
    }
    found->broadcasts = terms[count].labels[axis] >= EQUATION_LETTERS ? ALL_INPUTS : 0;
    return true;
}

/* X, sequence_lens, initial_h and initial_c; Y, Y_h and Y_c. */
bool free_in_recurrent(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    bool batch_first = attr_int(node, "layout");

    (void)p;
    found->in[0] = found->in[5] = found->in[6] = found->out[1] = found->out[2] = !batch_first;
    found->in[4] = 0;
    found->out[0] = batch_first ? 0 : 2;
    return axis == 0;
}

/* The last axis has the real and imaginary parts. */
bool free_in_dft(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    int rank = rank_of(p, node, 0);

    if (node->opset >= 20 && !osg_node_input(node, 2))
        return axis < rank - 2;
    return axis < rank - 1 && other_axis(p, node, axis, found);
}

bool free_in_ngram(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    return rank_of(p, node, 0) == 2 && first_axis(p, node, axis, found);
}
