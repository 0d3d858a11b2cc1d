/* OpenCV 4 holds integers in FLOAT, which rounds them beyond 2^24.
 *
 * Most bounds beyond that say only that nothing is known: an input has the range of its type, and
 * a symbolic dim any size. So an inner node is flagged only where a large number first appears. */
#include "opset/precheck.h"
#include "target/opencv_conditions.h"

/* A factor from LARGE_FACTOR on takes any number of its own size past 2^24. */
enum { LARGE_FACTOR = 1 << 12, FARTHEST = 6, MOST_STEPS = 256 };

static bool is_exact(interval range)
{
    return interval_within(range, OPENCV_EXACT_INTEGERS);
}

static bool gives_inexact(const osg_node *node)
{
    const fact *y = output_fact(node, 0);
    return node->op && !node->problem && dtype_is_integer(y->type) && !is_exact(y->range);
}

/* The input if it holds integers to compute with, or NULL. */
static const fact *operand_at(const osg_node *node, size_t index)
{
    const fact *f = input_fact(node, index);
    return dtype_is_integer(f->type) && input_def(node, index)->role == DATA ? f : NULL;
}

/* The ends of a type stand for "no limit" or "masked", which they still do when rounded. */
static bool is_an_end(int64_t n)
{
    return n == INT32_MAX || n == -INT32_MAX || n == INT32_MIN || n == INT64_MAX || n <= -INT64_MAX;
}

static bool is_rounded(int64_t n)
{
    uint64_t size = n < 0 ? -(uint64_t)n : (uint64_t)n;
    return size && size >> __builtin_ctzll(size) >= 1 << 24;
}

static bool is_large(int64_t n)
{
    return !is_exact((interval){n, n});
}

static bool is_large_factor(int64_t n)
{
    return n >= LARGE_FACTOR || n <= -LARGE_FACTOR;
}

static bool has_constant(const osg_node *node, bool (*test)(int64_t n))
{
    for (size_t i = 0; i < node->input_count; i++) {
        const fact *f = operand_at(node, i);
        for (int64_t k = 0; f && f->data && k < f->count; k++)
            if (test(int_at(f, k)) && !is_an_end(int_at(f, k)))
                return true;
    }
    return false;
}

/* Whether an operand may be any number at all, which nothing that is made of dims can. */
static bool has_free_operand(const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const fact *f = operand_at(node, i);
        bool is_of_dims =
            f && f->elems && f->count && !(osg_dim_flags_of(f->elems[0]) & OSG_DIM_DATA);
        if (f && !f->data && !is_of_dims && interval_within(type_range(OSG_INT32), f->range))
            return true;
    }
    return false;
}

/* Its operands are exact, and their number is known, but the bounds of its result are not. */
static bool outgrows_operands(const osg_node *node)
{
    const fact *y = output_fact(node, 0);

    for (size_t i = 0; i < node->input_count; i++) {
        const fact *f = input_fact(node, i);
        if (node->inputs[i].value &&
            ((dtype_is_integer(f->type) && !f->data && !is_exact(f->range)) ||
             (!f->shape && !node_has(node, ELEMENTWISE))))
            return false;
    }
    /* The range of the type is what an operator without a rule gives, or an overflow. */
    return !interval_within(type_range(y->type), y->range) || node_has(node, SUMS | LAYER) ||
           has_word("Add Mul Pow Sub", node->op_type);
}

/* An index is within its axis, or the original fails. */
static bool only_indexes(const osg_value *value, int depth, int *steps)
{
    EACH_USE (use, value) {
        const osg_node *node = use->node;
        if (!node || !node->op || node->problem || ++*steps > MOST_STEPS)
            return false;
        if (input_def(node, osg_use_index(use))->role == INDICES &&
            input_fact(node, 0)->count <= OPENCV_EXACT_INTEGERS.high)
            continue;
        if (depth == FARTHEST ||
            !(node_has(node, MOVES | RESHAPES) || has_word("Add Cast", node->op_type)))
            return false;
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] && !only_indexes(node->outputs[i], depth + 1, steps))
                return false;
    }
    return true;
}

/* It moves a range of exact integers to where FLOAT has at most every other one. */
static bool shifts_past_exact(const osg_node *node)
{
    interval y = output_fact(node, 0)->range;

    return has_word("Add Sub", node->op_type) && y.low < y.high && outgrows_operands(node) &&
           (y.low > OPENCV_EXACT_INTEGERS.high || y.high < OPENCV_EXACT_INTEGERS.low);
}

bool opencv_rounds_integers(const osg_node *node)
{
    bool uses_each_number =
        node_has(node, MOVES | LAYER) || has_word("Add Mod Mul Sub Where", node->op_type);

    return gives_inexact(node) && !opencv_reads_only_constants(node) &&
           ((uses_each_number && has_constant(node, is_rounded)) || shifts_past_exact(node));
}

static bool makes_large_integers(const osg_node *node)
{
    if (!node->input_count || opencv_reads_only_constants(node))
        return false;
    if (node_has(node, MOVES | RESHAPES | SELECTS))
        return has_constant(node, is_large);
    return outgrows_operands(node) ||
           (has_free_operand(node) &&
            has_constant(node, node_is(node, "Mul") ? is_large_factor : is_large));
}

bool opencv_may_round_integers(const osg_node *node)
{
    const osg_value *y = osg_node_output(node, 0);
    int steps = 0;

    if (!y || !node->op || node->problem || opencv_rounds_integers(node))
        return false;
    if (node_has(node, COMPARISON))
        return has_free_operand(node) && has_constant(node, is_large);
    return gives_inexact(node) &&
           (y->output_count || (makes_large_integers(node) && !only_indexes(y, 0, &steps)));
}
