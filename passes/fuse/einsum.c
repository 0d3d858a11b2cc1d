/* Einsum(a, b, equation="bik,bkj->bij")  ->  MatMul(a, b) */
#include "ops/equation.h"
#include "pattern.h"

/* MatMul(left, right), with the Einsum's operands and result in these orders of labels. */
typedef struct plan {
    size_t left; /* which operand that is */
    equation_term operands[2], result;
    int cost; /* the Transposes that would stay */
} plan;

/* The one label that is summed over, if it is in both operands with one dim; else -1. */
static int contracted_label(const osg_node *node, const equation_term *terms)
{
    int found = -1;

    for (int t = 0; t < 2; t++)
        for (int i = 0; i < terms[t].rank; i++) {
            int label = terms[t].labels[i], other = equation_axis(&terms[1 - t], label);
            if (equation_axis(&terms[t], label) != i)
                return -1;
            if (equation_has(&terms[2], label))
                continue;
            if (other < 0 || (found >= 0 && found != label) ||
                osg_dim_equal(input_fact(node, t)->dims[i], input_fact(node, 1 - t)->dims[other]) !=
                    YES)
                return -1;
            found = label;
        }
    return found;
}

/* Appends the result's batch labels that the term has. They must be the last ones, since that is
 * how MatMul broadcasts. */
static bool append_batch(equation_term *to, const equation_term *term, const equation_term *result)
{
    for (int i = 0; i < result->rank - 2; i++)
        if (equation_has(term, result->labels[i]))
            equation_append(to, result->labels[i]);
        else if (to->rank)
            return false;
    return true;
}

static bool permutation(int64_t *perm, const equation_term *from, const equation_term *to)
{
    bool moves = false;

    for (int i = 0; i < to->rank; i++) {
        perm[i] = equation_axis(from, to->labels[i]);
        moves |= perm[i] != i;
    }
    return moves;
}

/* Whether other passes fold a Transpose of the value away. */
static bool transposes_freely(const osg_rewriter *rw, const osg_value *value)
{
    return osg_absorbable(rw, value, "Transpose") || (is_constant(value) && osg_sole_user(value));
}

static bool complete(plan *p, const osg_rewriter *rw, const osg_node *node,
                     const equation_term *terms, int summed)
{
    const equation_term *a = &terms[p->left], *b = &terms[1 - p->left];
    equation_term *left = &p->operands[p->left], *right = &p->operands[1 - p->left];
    int row = p->result.labels[p->result.rank - 2], column = p->result.labels[p->result.rank - 1];
    int64_t perm[OSG_MAX_RANK];

    if (equation_has(b, row) || equation_has(a, column) || !append_batch(left, a, &p->result) ||
        !append_batch(right, b, &p->result))
        return false;
    equation_append(left, row);
    equation_append(left, summed);
    equation_append(right, summed);
    equation_append(right, column);
    p->cost = permutation(perm, &p->result, &terms[2]);
    for (size_t i = 0; i < 2; i++)
        p->cost += permutation(perm, &terms[i], &p->operands[i]) &&
                   !transposes_freely(rw, input_of(node, i));
    return true;
}

/* The output's labels: those of both operands, then the left one's, then the right one's. */
static equation_term batch_first(const equation_term *terms, size_t left)
{
    equation_term result = {0};

    for (int group = 0; group < 3; group++)
        for (int i = 0; i < terms[2].rank; i++) {
            int label = terms[2].labels[i];
            bool in_left = equation_has(&terms[left], label);
            if (group == (!in_left ? 2 : equation_has(&terms[1 - left], label) ? 0 : 1))
                equation_append(&result, label);
        }
    return result;
}

static osg_value *emit_ordered(osg_rewriter *rw, osg_value *x, const equation_term *from,
                               const equation_term *to)
{
    int64_t perm[OSG_MAX_RANK];
    return permutation(perm, from, to) ? emit_transpose(rw, x, perm, to->rank) : x;
}

static osg_status einsum_to_matmul(osg_rewriter *rw, osg_node *node)
{
    equation_term terms[3] = {{input_fact(node, 0)->rank}, {input_fact(node, 1)->rank}};
    plan best = {.cost = -1};

    if (node->input_count != 2 || terms[0].rank < 2 || terms[1].rank < 2 ||
        !has_type(input_of(node, 0), FLOATS | INDEX_INTS) ||
        equation_parse(terms, 2, attr_text(node, "equation")) != EQUATION_OK || terms[2].rank < 2)
        return OSG_OK;
    int summed = contracted_label(node, terms);
    for (size_t i = 0; summed >= 0 && i < 4; i++) {
        plan p = {.left = i % 2, .result = i < 2 ? terms[2] : batch_first(terms, i % 2)};
        if (complete(&p, rw, node, terms, summed) && (best.cost < 0 || p.cost < best.cost))
            best = p;
    }
    if (best.cost < 0)
        return osg_decline(rw, "its equation is not a matrix product that MatMul can compute");
    if (best.cost > 0 && !osg_setting_bool(osg_rewriter_option(rw, "transposes")))
        return osg_decline(rw, "a MatMul would need Transposes, which `transposes: true` allows");

    osg_value *inputs[2];
    for (size_t i = 0; i < 2; i++)
        inputs[i] = emit_ordered(rw, input_of(node, i), &terms[i], &best.operands[i]);
    osg_value *y = emit(rw, "MatMul", inputs[best.left], inputs[1 - best.left]);
    TRY(osg_replace(rw, node, emit_ordered(rw, y, &best.result, &terms[2])));
    return osg_changed(rw, "replaced Einsum by MatMul");
}

const osg_pass pass_einsum_to_matmul = {
    .version = OSG_PASS_VERSION,
    .name = "einsum-to-matmul",
    .summary = "Write an Einsum that multiplies stacked matrices as a MatMul.",
    .effect = OSG_ROUNDING,
    .options =
        (const osg_option[]){
            {"transposes", OSG_OPTION_BOOL, "false",
             "Also rewrite an Einsum whose MatMul needs extra Transposes."},
            {0},
        },
    .roots = "Einsum",
    .rewrite = einsum_to_matmul,
};
