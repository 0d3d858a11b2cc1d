/* Einsum of one or two operands without diagonals, as ReduceSum, Transpose and MatMul.
 *
 * One axis that only the first operand has gives MatMul its rows, and one of the second's its
 * columns. The other axes of the result are broadcast, so none has to be merged and their dims
 * may vary. */
#include "decompose/table.h"
#include "ops/equation.h"

enum { NO_LABEL = EQUATION_LABELS };

typedef struct factor {
    osg_value *value;
    equation_term term;
} factor;

static bool parse(equation_term *terms, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        terms[i].rank = input_fact(node, i)->rank;
    return equation_parse(terms, node->input_count, attr_text(node, "equation")) == EQUATION_OK;
}

/* The labels that both operands have and the result lacks. */
static equation_term contracted(const equation_term *terms)
{
    equation_term inner = {0};

    for (int i = 0; i < terms[0].rank; i++)
        if (equation_has(&terms[1], terms[0].labels[i]) &&
            !equation_has(&terms[2], terms[0].labels[i]))
            equation_append(&inner, terms[0].labels[i]);
    return inner;
}

static void precheck_product(precheck *pre, const equation_term *terms)
{
    const fact *y = input_fact(pre->node, 1);
    equation_term inner = contracted(terms);

    need_operators(pre, "MatMul", pre->x->type);
    if (terms[2].rank + inner.rank + 3 > OSG_MAX_RANK)
        rule_out(pre, "its equation has too many axes");
    for (int i = 0; i < inner.rank; i++) {
        int axis = equation_axis(&terms[0], inner.labels[i]);
        dim left = pre->x->dims[axis], right = y->dims[equation_axis(&terms[1], inner.labels[i])];
        if (dim_is(left, 1) != dim_is(right, 1))
            rule_out(pre, "it broadcasts an axis that it sums");
        else if (osg_dim_equal(left, right) != YES)
            pre->assumption = "Einsum does not broadcast an axis that it sums";
        if (inner.rank > 1 && fixed_dim(pre->x, axis) < 1)
            rule_out(pre, "it sums several axes, and not all have a fixed dim");
    }
}

static void precheck_einsum(precheck *pre)
{
    equation_term terms[3];
    size_t count = pre->node->input_count;

    if (count > 2) {
        rule_out(pre, "it has more than two operands");
        return;
    }
    if (!need_rank(pre, pre->x) || !need_rank(pre, input_fact(pre->node, count - 1)))
        return;
    if (!parse(terms, pre->node)) {
        rule_out(pre, "runtimes read its equation differently");
        return;
    }
    for (size_t i = 0; i < count; i++)
        for (int axis = 0; axis < terms[i].rank; axis++)
            if (equation_axis(&terms[i], terms[i].labels[axis]) != axis)
                rule_out(pre, "its equation takes a diagonal");
    if (count == 2)
        precheck_product(pre, terms);
}

/* Sums over the axes that neither term has. */
static factor sum_own_axes(osg_rewriter *rw, factor x, const equation_term *a,
                           const equation_term *b)
{
    factor y = {x.value};
    int64_t axes[OSG_MAX_RANK];
    size_t count = 0;

    for (int i = 0; i < x.term.rank; i++)
        if (equation_has(a, x.term.labels[i]) || equation_has(b, x.term.labels[i]))
            equation_append(&y.term, x.term.labels[i]);
        else
            axes[count++] = i;
    if (count) {
        y.value = emit(rw, "ReduceSum", x.value);
        osg_put_ints(rw, osg_node_of(y.value), "axes", axes, count);
        osg_put_int(rw, osg_node_of(y.value), "keepdims", 0);
    }
    return y;
}

/* Puts the axes in the wanted order, with a dim of 1 for each label that the operand lacks. */
static osg_value *arrange(osg_rewriter *rw, factor x, const equation_term *wanted)
{
    int64_t perm[OSG_MAX_RANK], added[OSG_MAX_RANK];
    int kept = 0, count = 0;
    bool moves = false;

    for (int i = 0; i < wanted->rank; i++) {
        int axis = equation_axis(&x.term, wanted->labels[i]);
        moves |= axis >= 0 && axis != kept;
        if (axis < 0)
            added[count++] = i;
        else
            perm[kept++] = axis;
    }
    osg_value *y = moves ? emit_transpose(rw, x.value, perm, kept) : x.value;
    return count ? osg_emit_unsqueeze(rw, y, added, count) : y;
}

static int last_own_label(const equation_term *result, const equation_term *other)
{
    for (int i = result->rank; i-- > 0;)
        if (!equation_has(other, result->labels[i]))
            return result->labels[i];
    return NO_LABEL;
}

/* [outer..., side, inner...] with the inner axes merged into one of `size`; with `flipped`, the
 * last two are then swapped. */
static osg_value *matrices(osg_rewriter *rw, factor x, equation_term outer, int side,
                           const equation_term *inner, int64_t size, bool flipped)
{
    int rank = outer.rank + 2;
    int64_t shape[OSG_MAX_RANK] = {0}, perm[OSG_MAX_RANK];

    if (inner->rank <= 1) {
        int label = inner->rank ? inner->labels[0] : NO_LABEL;
        equation_append(&outer, flipped ? label : side);
        equation_append(&outer, flipped ? side : label);
        return arrange(rw, x, &outer);
    }
    equation_append(&outer, side);
    for (int i = 0; i < inner->rank; i++)
        equation_append(&outer, inner->labels[i]);
    shape[rank - 1] = size;
    osg_value *y = osg_emit_reshape(rw, arrange(rw, x, &outer), shape, rank);
    for (int i = 0; i < rank; i++)
        perm[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
    return flipped ? emit_transpose(rw, y, perm, rank) : y;
}

static factor product(const decomposer *d, const equation_term *terms)
{
    osg_rewriter *rw = d->rw;
    const equation_term *result = &terms[2];
    equation_term inner = contracted(terms);
    int sides[] = {last_own_label(result, &terms[1]), last_own_label(result, &terms[0])};
    int64_t spare[2], count = 0;
    uint64_t size = 1;
    osg_value *factors[2];
    factor y = {0};

    for (int i = 0; i < inner.rank; i++)
        size *= (uint64_t)fixed_dim(fact_of(d->x), equation_axis(&terms[0], inner.labels[i]));
    for (int i = 0; i < result->rank; i++)
        if (result->labels[i] != sides[0] && result->labels[i] != sides[1])
            equation_append(&y.term, result->labels[i]);
    for (int i = 0; i < 2; i++) {
        factor x = {osg_node_input(d->node, i), terms[i]};
        x = sum_own_axes(rw, x, &terms[1 - i], result);
        factors[i] = matrices(rw, x, y.term, sides[i], &inner, (int64_t)size, i == 1);
    }
    y.value = osg_emit(rw, "MatMul", factors, 2);
    for (int i = 0, outer = y.term.rank; i < 2; i++)
        if (sides[i] == NO_LABEL)
            spare[count++] = outer + i;
        else
            equation_append(&y.term, sides[i]);
    y.value = count ? osg_emit_squeeze(rw, y.value, spare, count) : y.value;
    return y;
}

static osg_value *einsum(decomposer *d)
{
    equation_term terms[3] = {{0}};

    parse(terms, d->node);
    if (d->node->input_count == 2)
        return arrange(d->rw, product(d, terms), &terms[2]);
    factor x = {d->x, terms[0]};
    return arrange(d->rw, sum_own_axes(d->rw, x, &terms[1], &terms[1]), &terms[1]);
}

const decomposition einsum_decompositions[] = {
    {"Einsum", "ReduceSum", einsum, precheck_einsum},
    {0},
};
