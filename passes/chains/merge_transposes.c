/* Transpose(Transpose(x))             ->  Transpose(x), or x itself
 * Reshape(Transpose(Reshape(x)))      ->  one Reshape and one Transpose
 * Transpose(Reshape(Transpose(x)))    ->  the same
 *
 * A Reshape and a Transpose can be swapped if the Transpose keeps together each group of axes
 * that the Reshape splits or joins. */
#include "layout.h"

/* A Reshape to `dims`, followed by a Transpose. */
typedef struct swapped {
    dim dims[OSG_MAX_RANK];
    permutation p;
} swapped;

static int skip_ones(const dim *dims, int at, int rank)
{
    while (at < rank && dim_is(dims[at], 1))
        at++;
    return at;
}

/* For each axis of `y`, the axis of `x` at which its group starts; a dim of 1 goes with the
 * group before it. `y` is `x` transposed by `p` and then reshaped. */
static bool find_groups(int64_t *origins, const fact *x, const permutation *p, const fact *y)
{
    dim moved[OSG_MAX_RANK], quotient;
    int j = 0;

    for (int i = 0; i < p->rank; i++)
        moved[i] = x->dims[p->at[i]];
    while (j < skip_ones(y->dims, j, y->rank))
        origins[j++] = -1;
    for (int i = skip_ones(moved, 0, p->rank); i < p->rank; i = skip_ones(moved, i + 1, p->rank)) {
        int64_t origin = p->at[i];
        dim have = moved[i], made = dim_const(dim_pool_of(have), 1);
        while (!same_dim(have, made)) {
            if (j < y->rank &&
                (dim_divides(&quotient, have, made) || dim_less(made, have) == YES)) {
                made = osg_dim_mul(made, y->dims[j]);
                origins[j++] = origin;
                continue;
            }
            int next = skip_ones(moved, i + 1, p->rank);
            if (next == p->rank || p->at[next] != skip_ones(x->dims, (int)p->at[i] + 1, x->rank))
                return false;
            i = next;
            have = osg_dim_mul(have, moved[i]);
        }
        while (j < skip_ones(y->dims, j, y->rank))
            origins[j++] = origin;
    }
    return j == y->rank;
}

/* Finds the way from `x` to `y` that reshapes first, given the one that transposes first. */
static bool swap_order(swapped *s, const fact *x, const permutation *p, const fact *y)
{
    int64_t origins[OSG_MAX_RANK];
    int placed = 0;

    if (x->rank != p->rank || y->rank < 0 || !find_groups(origins, x, p, y))
        return false;
    s->p.rank = y->rank;
    for (int origin = -1; origin < x->rank; origin++) {
        for (int j = 0; j < y->rank; j++) {
            if (origins[j] == origin) {
                s->dims[placed] = y->dims[j];
                s->p.at[j] = placed++;
            }
        }
    }
    return true;
}

static osg_status commit_three(osg_rewriter *rw, osg_node *node, osg_value *y)
{
    TRY(osg_replace(rw, node, y));
    return osg_changed(rw, "shortened a chain of three Reshapes and Transposes");
}

/* Reshape(Transpose(Reshape(x))): one of the Reshapes passes the Transpose and joins the other. */
static osg_status merge_around_transpose(osg_rewriter *rw, osg_node *node, const osg_node *middle,
                                         const permutation *p, osg_value *x)
{
    const fact *from = fact_of(x), *y = output_fact(node, 0);
    permutation back = permutation_inverse(p);
    reshaping r;
    swapped s;

    if (swap_order(&s, input_fact(middle, 0), p, y) &&
        plan_reshaping(&r, rw, from, s.dims, y->rank, -1))
        return commit_three(rw, node, emit_permuted(rw, emit_reshaping(rw, x, &r), &s.p));
    /* To move the other Reshape, solve the same problem from the output back to the input. */
    if (!swap_order(&s, output_fact(middle, 0), &back, from))
        return OSG_OK;
    fact between = {.type = from->type, .rank = from->rank, .dims = s.dims};
    if (!plan_reshaping(&r, rw, &between, y->dims, y->rank, deduced_entry(rw, node)))
        return OSG_OK;
    back = permutation_inverse(&s.p);
    return commit_three(rw, node, emit_reshaping(rw, emit_permuted(rw, x, &back), &r));
}

/* Transpose(Reshape(Transpose(x))): the Reshape passes one of the Transposes. */
static osg_status merge_around_reshape(osg_rewriter *rw, osg_node *node, const osg_node *middle,
                                       const permutation *first, const permutation *last,
                                       osg_value *x)
{
    const fact *from = fact_of(x), *y = output_fact(node, 0), *inner = input_fact(middle, 0);
    permutation back = permutation_inverse(last), both;
    reshaping r;
    swapped s;

    if (swap_order(&s, from, first, output_fact(middle, 0)) && s.p.rank == last->rank &&
        plan_reshaping(&r, rw, from, s.dims, s.p.rank, -1)) {
        both = permutation_then(&s.p, last);
        return commit_three(rw, node, emit_permuted(rw, emit_reshaping(rw, x, &r), &both));
    }
    if (inner->rank != first->rank || !swap_order(&s, y, &back, inner))
        return OSG_OK;
    fact between = {.type = from->type, .rank = inner->rank, .dims = s.dims};
    if (!plan_reshaping(&r, rw, &between, y->dims, y->rank, -1))
        return OSG_OK;
    back = permutation_inverse(&s.p);
    both = permutation_then(first, &back);
    return commit_three(rw, node, emit_reshaping(rw, emit_permuted(rw, x, &both), &r));
}

static osg_status merge_three(osg_rewriter *rw, osg_node *node, const osg_node *middle)
{
    const osg_node *first = usable_producer(rw, osg_node_input(middle, 0));
    permutation p, last;

    if (!first || !dies_with_reader(rw, first->outputs[0]) ||
        !takes_type(rw, "Transpose", output_fact(node, 0)->type))
        return OSG_OK;
    if (keeps_order(node) && read_permutation(&p, middle) && keeps_order(first))
        return merge_around_transpose(rw, node, middle, &p, first->inputs[0].value);
    if (read_permutation(&last, node) && keeps_order(middle) && read_permutation(&p, first))
        return merge_around_reshape(rw, node, middle, &p, &last, first->inputs[0].value);
    return OSG_OK;
}

static osg_status merge_transposes(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = node->inputs[0].value;
    const osg_node *before = usable_producer(rw, x);
    permutation first, last;
    bool transposes = read_permutation(&last, node);

    if (transposes && permutation_is_identity(&last)) {
        TRY(osg_replace(rw, node, x));
        return osg_changed(rw, "removed a Transpose that moves nothing");
    }
    if (transposes && read_permutation(&first, before) && first.rank == last.rank) {
        permutation both = permutation_then(&first, &last);
        TRY(osg_replace(rw, node, emit_permuted(rw, before->inputs[0].value, &both)));
        return osg_changed(rw, "merged two Transposes");
    }
    return before && dies_with_reader(rw, x) ? merge_three(rw, node, before) : OSG_OK;
}

const osg_pass pass_merge_transposes = {
    .version = OSG_PASS_VERSION,
    .name = "merge-transposes",
    .summary = "Merge two Transposes, also around a Reshape, and two Reshapes around a Transpose.",
    .effect = OSG_EXACT,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "OSG_TRAIT_SETS_SHAPE Transpose",
    .rewrite = merge_transposes,
};
