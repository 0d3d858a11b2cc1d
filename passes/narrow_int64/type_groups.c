/* Finds the operands of each node that must have one type, and what keeps them from narrowing. */
#include "narrow.h"

/* Wherever ONNX Runtime's CPU provider runs these on INT64, it runs them on INT32, and with the
 * same result if operands and result fit. The standard allows more: Trilu, Unique and OneHot lack
 * kernels, the losses expand to INT64 arithmetic, and BitCast shows the width. */
static const char kernels[] =
    "Abs Add ArgMax ArgMin BitwiseAnd BitwiseNot BitwiseOr BitwiseXor BlackmanWindow Cast CastLike "
    "Clip Compress Concat ConstantOfShape CumSum DFT Div Einsum Equal Expand Flatten Gather "
    "GatherElements GatherND Greater GreaterOrEqual HammingWindow HannWindow Identity Less "
    "LessOrEqual MatMul Max MelWeightMatrix Min Mod Mul Neg NonZero Pad Pow Range ReduceL1 "
    "ReduceMax ReduceMin ReduceProd ReduceSum Reshape ReverseSequence STFT Scatter ScatterElements "
    "ScatterND SequenceAt SequenceErase SequenceInsert Sign Slice Split SplitToSequence Squeeze "
    "Sub TfIdfVectorizer Tile TopK Transpose Unsqueeze Where";

type_group *reader_of(const narrower *n, const osg_use *use)
{
    return map_get(&n->readers, pointer_key(use));
}

static type_group *new_group(narrower *n, osg_node *node, const char *operand, obstacle why)
{
    type_group *group = NEW(&n->memory, type_group);

    if (!group)
        return NULL;
    *group = (type_group){.node = node,
                          .operand = operand,
                          .next = n->groups[node->id],
                          .obstacle = may_touch(n, node) ? why : LEFT_OUT};
    n->groups[node->id] = group;
    return group;
}

static void add_operand(narrower *n, type_group *group, const osg_value *value)
{
    const value_plan *plan = &n->plans[value->id];

    group->on_data |= plan->source == FROM_DATA;
    if (plan->fits || (group->obstacle && group->obstacle != UNPROVEN))
        return;
    group->obstacle = plan->source == FROM_CONSTANTS ? WIDE_CONSTANT : UNPROVEN;
}

static void add_use(narrower *n, type_group *group, osg_use *use)
{
    if (!group || !use->value)
        return;
    add_operand(n, group, use->value);
    map_put(&n->readers, pointer_key(use), group);
}

static void add_result(narrower *n, type_group *group, const osg_value *value)
{
    if (!group || !value)
        return;
    add_operand(n, group, value);
    if (value->pinned && !group->obstacle)
        group->obstacle = PINNED;
    group->has_output = true;
    n->plans[value->id].producer_group = group;
}

/* Whether a step inside the operator could overflow although operands and result fit. */
static bool overflows_inside(const osg_node *node)
{
    interval a = input_fact(node, 0)->range, b = input_fact(node, 1)->range;

    if (node_is(node, "Range"))
        return !fits_int32(interval_sub(b, a));
    if (node_is(node, "Mod") || node_is(node, "Div"))
        return a.low == INT32_MIN && b.low <= -1 && b.high >= -1;
    /* The other reductions go through a sum that may be larger than their result. */
    return node_has(node, REDUCES) && !has_word(kernels, node->op_type);
}

/* `def` is the first operand of a type group. */
static obstacle obstacle_of(const osg_node *node, const op_operand *def, bool is_output)
{
    if (!(allowed_types(node->op, node->opset, def, TENSOR) & ONLY(OSG_INT32)))
        return STANDARD;
    if ((def->role == DATA && output_fact(node, 0)->kind > KIND_TENSOR) ||
        (is_output && input_fact(node, 0)->kind > KIND_TENSOR))
        return CONTAINER;
    if (overflows_inside(node))
        return WIDE_INSIDE;
    return has_word(kernels, node->op_type) ? NO_OBSTACLE : NO_KERNEL;
}

static bool takes_either(const narrower *n, const osg_node *node, size_t index)
{
    return index == 0 && may_touch(n, node) && has_word("Cast CastLike Shape Size", node->op_type);
}

/* The group of an operand's type variable. The first INT64 operand creates it. */
static type_group *group_for(narrower *n, type_group **open, osg_node *node, size_t index,
                             bool is_output)
{
    const op_operand *def = is_output ? output_def(node, index) : input_def(node, index);
    const osg_value *value = is_output ? node->outputs[index] : node->inputs[index].value;
    type_group *own = NULL;

    if (!def)
        return NULL;
    type_group **group = def->type >= T ? &open[def->type - T] : &own;
    if (!*group && is_wide(value)) {
        *group =
            new_group(n, node, is_output ? NULL : def->name, obstacle_of(node, def, is_output));
        if (*group)
            (*group)->computes = !node_has(node, MOVES | RESHAPES) && def->role != INDICES;
    }
    return *group;
}

static void group_by_signature(narrower *n, osg_node *node)
{
    type_group *open[TYPE_VARIABLES_END - T] = {NULL};

    /* Create the groups first, so that an earlier operand of unknown type joins its group too. */
    for (size_t i = 0; i < node->input_count; i++)
        if (input_def(node, i)->type >= T && is_wide(node->inputs[i].value) &&
            !takes_either(n, node, i))
            group_for(n, open, node, i, false);
    for (size_t i = 0; i < node->input_count; i++) {
        if (is_wide(node->inputs[i].value) && takes_either(n, node, i))
            map_put(&n->readers, pointer_key(&node->inputs[i]), &n->either);
        else
            add_use(n, group_for(n, open, node, i, false), &node->inputs[i]);
    }
    /* A Cast can give either type, so its readers decide. */
    for (size_t i = 0; i < node->output_count && !node_is(node, "Cast"); i++)
        add_result(n, group_for(n, open, node, i, true), node->outputs[i]);
}

/* A Cast from INT64 to INT64 is an Identity. */
static void group_cast(narrower *n, osg_node *cast)
{
    type_group *group = new_group(n, cast, "input", NO_OBSTACLE);

    add_use(n, group, &cast->inputs[0]);
    add_result(n, group, cast->outputs[0]);
}

static void group_if(narrower *n, osg_node *node)
{
    for (size_t i = 0; i < node->output_count; i++) {
        type_group *group =
            is_wide(node->outputs[i]) ? new_group(n, node, NULL, NO_OBSTACLE) : NULL;
        add_result(n, group, node->outputs[i]);
        EACH_SUBGRAPH (branch, node)
            if (i < branch->outputs.count)
                add_use(n, group, &branch->outputs.at[i]->use);
    }
}

/* A Loop's first two inputs and its body's first output are the count and the condition. */
static void group_loop(narrower *n, osg_node *node)
{
    osg_graph *body = node_next_graph(node, NULL);

    if (osg_node_input(node, 0))
        add_use(n, new_group(n, node, "M", STANDARD), &node->inputs[0]);
    for (size_t i = 1; i < body->outputs.count; i++) {
        osg_use *result = &body->outputs.at[i]->use;
        type_group *group = is_wide(result->value) ? new_group(n, node, NULL, NO_OBSTACLE) : NULL;
        add_use(n, group, result);
        add_result(n, group, osg_node_output(node, i - 1));
        if (i + 1 < node->input_count) {
            add_use(n, group, &node->inputs[i + 1]);
            add_result(n, group, osg_graph_input(body, i + 1));
        }
    }
}

static bool has_wide_operand(const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (is_wide(node->inputs[i].value))
            return true;
    for (size_t i = 0; i < node->output_count; i++)
        if (is_wide(node->outputs[i]))
            return true;
    return false;
}

/* Readers take a copy of such a result, so the node itself is left as it is. */
static bool gives_constants(const narrower *n, const osg_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && n->plans[node->outputs[i]->id].source != FROM_CONSTANTS)
            return false;
    return true;
}

static void group_node(narrower *n, osg_node *node)
{
    if (!node->op || node->op->domain || node->problem)
        new_group(n, node, NULL, UNKNOWN_OPERATOR);
    else if (node_is(node, "If"))
        group_if(n, node);
    else if (node_is(node, "Loop"))
        group_loop(n, node);
    else if (node->has_graphs)
        new_group(n, node, NULL, CONTAINER);
    else if (is_cast_to(node, OSG_INT64) && is_wide(node->inputs[0].value))
        group_cast(n, node);
    else
        group_by_signature(n, node);
}

osg_status find_type_groups(narrower *n)
{
    n->scanned_at = 0;
    for (size_t i = 0; i < n->nodes.count; i++) {
        osg_node *node = n->nodes.at[i];
        if (has_wide_operand(node) && !gives_constants(n, node))
            group_node(n, node);
    }
    return rewriter_status(n->rw);
}
