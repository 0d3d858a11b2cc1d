/* Follows an input through the operators that only move its elements, to those that restrict them.
 */
#include "ops/table.h"
#include "runtime/generate.h"

#include <onnxsurgeon/onnxsurgeon.h>

#include <string.h>

enum { DEEPEST = 32, MOST_USES = 20000, LARGEST_OFFSET = 1 << 30 };

/* An operand that holds a position, or a length, along an axis of another. */
static const struct {
    const char *op_types;
    size_t operand, data;
    int axis;
    bool is_length;
    const char *attribute; /* that gives the axis instead, if the node has it */
} indexers[] = {
    {"Gather GatherElements Scatter ScatterElements", 1, 0, 0, false, "axis"},
    {"GatherBlockQuantized", 1, 0, 0},
    {"ArrayFeatureExtractor", 1, 0, -1},
    {"EmbedLayerNormalization", 0, 2, 0},
    {"EmbedLayerNormalization", 1, 4, 0},
    {"EmbedLayerNormalization", 8, 3, 0},
    {"RotaryEmbedding", 3, 1, 0},
    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", 1, 0, 1},
    {"RoiAlign", 2, 0, 0},
    {"LSTM GRU RNN", 4, 0, 0, true},
    {"TopK", 1, 0, -1, true, "axis"},
    {"ReverseSequence", 1, 0, 0, true, "time_axis"},
};

typedef struct walk {
    input_use use;
    int uses_left;
} walk;

static void follow(walk *w, const osg_value *value, int64_t offset, int depth);

/* Nodes in a function's body have no `op`, so the row is looked up. */
static const op_def *row_of(const osg_node *node)
{
    return op_find(node->domain, node->op_type, osg_model_opset(node->graph->model, node->domain));
}

static int64_t int_attribute(const osg_node *node, const char *name, int64_t fallback)
{
    const osg_attr *attr = osg_node_attr(node, name);

    return attr && osg_attr_count(attr) && osg_attr_ints(attr) ? *osg_attr_ints(attr) : fallback;
}

static bool small_constant(int64_t *out, const osg_value *value)
{
    int64_t high;

    return value && osg_inferred_range(out, &high, value) && *out == high &&
           high > -LARGEST_OFFSET && high < LARGEST_OFFSET;
}

/* The operand is the input plus `offset`, and must be from `first` to `first` + `count` - 1. */
static void restrict_to(input_use *r, osg_dim count, int64_t first, int64_t offset)
{
    int64_t low = first - offset;

    r->bounded = true;
    r->low = low > r->low ? low : r->low;
    if (count.size >= 0 && count.size < LARGEST_OFFSET && low + count.size - 1 < r->high)
        r->high = low + count.size - 1;
    if (count.size < 0) {
        r->below = count.name ? count.name : "";
        r->slack = 1 - low;
    }
}

static void restrict_to_axis(input_use *r, const osg_value *data, int64_t axis, int64_t first,
                             int64_t offset)
{
    int rank = data ? osg_inferred_rank(data) : -1;
    bool known = axis >= -rank && axis < rank;

    restrict_to(r, known ? osg_inferred_dim(data, (int)((axis + rank) % rank)) : (osg_dim){-1},
                first, offset);
}

/* A tuple of indices is held to the shortest of the axes that it reaches. */
static void restrict_to_tuple(input_use *r, const osg_node *node, int64_t offset)
{
    const osg_value *indices = osg_node_input(node, 1);
    int64_t first = int_attribute(node, "batch_dims", 0);
    int64_t count = osg_inferred_dim(indices, osg_inferred_rank(indices) - 1).size;

    for (int64_t i = 0; first < OSG_MAX_RANK && i < OSG_MAX_RANK && (!i || i < count); i++)
        restrict_to_axis(r, osg_node_input(node, 0), first + i, 0, offset);
}

/* The ends of INT64 stand for "no limit", and say nothing of the input. */
static void note_wide_constant(input_use *r, const osg_value *other)
{
    const int64_t largest = INT64_MAX / 2;
    int64_t low, high;

    if (!other || !osg_value_constant(other) || !osg_inferred_range(&low, &high, other))
        return;
    if (high > INT32_MAX && high < largest)
        r->wide = high;
    else if (low < INT32_MIN && low > -largest)
        r->wide = low;
}

static void meet_operator(input_use *r, const osg_node *node, size_t operand, int64_t offset)
{
    const op_def *op = row_of(node);
    int64_t depth;

    for (size_t i = 0; i < COUNT(indexers); i++) {
        const char *attribute = indexers[i].attribute;
        int axis = indexers[i].axis;
        if (operand == indexers[i].operand && has_word(indexers[i].op_types, node->op_type))
            restrict_to_axis(r, osg_node_input(node, indexers[i].data),
                             attribute ? int_attribute(node, attribute, axis) : axis,
                             indexers[i].is_length, offset);
    }
    if (operand == 1 && has_word("GatherND ScatterND", node->op_type))
        restrict_to_tuple(r, node, offset);
    if (operand == 0 && has_word("OneHot", node->op_type) &&
        small_constant(&depth, osg_node_input(node, 1)))
        restrict_to(r, (osg_dim){depth}, 0, offset);
    if (operand < 2 &&
        (has_word("Add Sub Div Mod", node->op_type) || (op && op->traits & COMPARISON)))
        note_wide_constant(r, osg_node_input(node, 1 - operand));
    r->divides |= operand == 1 && has_word("Div Mod", node->op_type);
    r->divides |= operand > 0 && has_word("Col2Im", node->op_type);
    /* Exports turn a mask into booleans, or into (1 - mask) * -infinity. */
    r->mask |= has_word("Cast", node->op_type) && int_attribute(node, "to", 0) == OSG_BOOL;
    r->mask |= operand == 1 && has_word("Sub", node->op_type) && osg_node_input(node, 0) &&
               is_real(osg_inferred_dtype(osg_node_input(node, 0))) &&
               osg_inferred_rank(osg_node_input(node, 0)) == 0;
}

static bool moves(const osg_node *node, size_t operand)
{
    const op_def *op = row_of(node);

    if (has_word("Where", node->op_type))
        return operand > 0;
    if (!op || !op->inputs || (operand > 0 && op->inputs->arity != MANY))
        return false;
    bool casts = op->traits & CONVERTS && op->traits & ROUNDS;
    return casts || (op->traits & MOVES && op->inputs->type == op->outputs->type);
}

static void follow_into(walk *w, const osg_node *node, size_t operand, int64_t offset, int depth)
{
    const osg_model *model = osg_graph_model(osg_node_graph(node));
    bool adds = operand < 2 && has_word(operand ? "Add" : "Add Sub", node->op_type);
    int64_t step;

    meet_operator(&w->use, node, operand, offset);
    if (adds && small_constant(&step, osg_node_input(node, 1 - operand)))
        follow(w, osg_node_output(node, 0),
               has_word("Add", node->op_type) ? offset + step : offset - step, depth);
    for (size_t i = 0; moves(node, operand) && i < osg_node_output_count(node); i++)
        follow(w, osg_node_output(node, i), offset, depth);
    for (size_t i = 0; *osg_node_domain(node) && i < osg_model_function_count(model); i++) {
        const osg_graph *body = osg_model_function(model, i);
        if (!strcmp(osg_graph_name(body), osg_node_op_type(node)))
            follow(w, osg_graph_input(body, operand), offset, depth);
    }
}

static void follow(walk *w, const osg_value *value, int64_t offset, int depth)
{
    if (!value || depth == DEEPEST)
        return;
    for (osg_use *use = osg_value_first_use(value); use && w->uses_left-- > 0;
         use = osg_use_next(use))
        if (osg_use_node(use))
            follow_into(w, osg_use_node(use), osg_use_index(use), offset, depth + 1);
}

input_use input_use_of(osg_value *input)
{
    walk w = {{.high = INT32_MAX}, MOST_USES};
    const char *name = osg_value_name(input);
    osg_dtype dtype = osg_value_dtype(input);

    follow(&w, input, 0, 0);
    w.use.mask &= !is_real(dtype) && osg_value_rank(input) >= 2 && osg_value_rank(input) <= 3;
    w.use.mask |= strstr(name, "mask") || strstr(name, "Mask");
    w.use.mask &= !w.use.bounded && osg_value_rank(input) != 0;
    return w.use;
}
