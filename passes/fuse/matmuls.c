/* MatMul(x, q) + a, MatMul(x, k) + b, ...  ->  Split(MatMul(x, [q k ...]) + [a b ...]) */
#include "pattern.h"

/* Each reader of x looks at all the others, so the limit keeps the pass linear. */
enum { MOST_USES = 64 };

/* Nodes that each have a stored operand, to be laid side by side. */
typedef struct bank {
    size_t count;
    osg_node *nodes[MOST_USES];
    osg_tensor *tensors[MOST_USES];
    int64_t widths[MOST_USES];
} bank;

/* Adds the node if the value is a constant of that rank. */
static void enlist(bank *b, osg_node *node, const osg_value *value, int rank)
{
    osg_tensor *tensor = osg_value_constant(value);

    if (!tensor || tensor->rank != rank || tensor->count == 0)
        return;
    b->nodes[b->count] = node;
    b->tensors[b->count] = tensor;
    b->widths[b->count++] = tensor->dims[rank - 1];
}

static bool can_join(const osg_rewriter *rw, osg_node *node, const char *op_type)
{
    return node && node->graph == rw->node->graph && osg_rewriter_allows(rw, node) &&
           osg_produced_by(osg_node_output(node, 0), op_type);
}

/* The MatMuls of x by a weight. A shared weight would be stored twice, so it stays out. */
static bool find_products(bank *products, const osg_rewriter *rw, const osg_value *x)
{
    size_t uses = 0;

    EACH_USE (use, x) {
        if (++uses > MOST_USES)
            return false;
        const osg_value *weight = input_of(use->node, 1);
        if (can_join(rw, use->node, "MatMul") && weight != x && osg_sole_user(weight))
            enlist(products, use->node, weight, 2);
    }
    for (size_t i = 1; i < products->count; i++)
        if (products->tensors[i]->dims[0] != products->tensors[0]->dims[0])
            return false;
    return true;
}

/* Whether each product goes only to an Add of one constant for each column. */
static bool find_sums(bank *sums, const osg_rewriter *rw, const bank *products)
{
    for (size_t i = 0; i < products->count; i++) {
        const osg_value *y = osg_node_output(products->nodes[i], 0);
        osg_node *add = osg_sole_user(y);
        if (can_join(rw, add, "Add"))
            enlist(sums, add, input_of(add, input_of(add, 0) == y), 1);
        if (sums->count != i + 1 || sums->widths[i] != products->widths[i])
            return false;
    }
    return true;
}

static osg_status emit_side_by_side(osg_value **out, osg_rewriter *rw, const bank *b)
{
    const osg_tensor *first = b->tensors[0];
    int64_t dims[2] = {first->count / b->widths[0], 0};
    osg_tensor *whole = NULL;

    for (size_t i = 0; i < b->count; i++)
        dims[1] += b->widths[i];
    TRY(tensor_allocate(&whole, rw->model, first->type, first->rank, dims + 2 - first->rank));
    char *at = whole->data;
    for (int64_t row = 0; row < dims[0]; row++)
        for (size_t i = 0; i < b->count; i++) {
            size_t size = (size_t)b->widths[i] * element_size(first->type);
            TRY(osg_tensor_read(at, b->tensors[i], (uint64_t)row * size, size));
            whole->external |= b->tensors[i]->external;
            at += size;
        }
    *out = osg_emit_tensor(rw, whole);
    return rewriter_status(rw);
}

static osg_status merge_matmuls(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = input_of(node, 0), *weight = NULL, *bias = NULL;
    bank products = {0}, sums = {0};

    if (!has_type(x, FLOATS) || fact_of(x)->rank < 1 || !find_products(&products, rw, x))
        return OSG_OK;
    bool has_bias = find_sums(&sums, rw, &products);
    if (products.count < (has_bias ? 2 : 3))
        return OSG_OK;

    TRY(emit_side_by_side(&weight, rw, &products));
    osg_value *y = emit(rw, "MatMul", x, weight);
    if (has_bias) {
        TRY(emit_side_by_side(&bias, rw, &sums));
        y = emit(rw, "Add", y, bias);
    }
    osg_node *split = osg_emit_node(rw, "Split", &y, 1, products.count);
    osg_put_int(rw, split, "axis", fact_of(x)->rank - 1);
    osg_put_ints(rw, split, "split", products.widths, products.count);
    TRY(rewriter_status(rw));
    for (size_t i = 0; i < products.count; i++)
        TRY(osg_replace(rw, (has_bias ? &sums : &products)->nodes[i], split->outputs[i]));
    return osg_changed(rw, "merged the MatMuls of one input");
}

const osg_pass pass_merge_matmuls = {
    .version = OSG_PASS_VERSION,
    .name = "merge-matmuls",
    .summary = "Merge the MatMuls of one input, such as Q, K and V, into one MatMul and a Split.",
    .effect = OSG_ROUNDING,
    .roots = "MatMul",
    .rewrite = merge_matmuls,
};
