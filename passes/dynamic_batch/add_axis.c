/* Batches a node that has no free axis, by giving its operands an extra axis for the batch. */
#include "rules.h"

#include <string.h>

static bool only_first_is_batched(promoter *p, const osg_node *node)
{
    for (size_t i = 1; i < node->input_count; i++)
        if (is_batched(p, node, i))
            return false;
    return true;
}

bool prepend_axis(promoter *p, osg_node *node)
{
    if (!only_first_is_batched(p, node))
        return false;
    move_input(p, node, 0, IN_FRONT);
    batch_outputs(p, node, IN_FRONT);
    return true;
}

bool add_axis_broadcast(promoter *p, osg_node *node)
{
    for (size_t i = 1; i < node->input_count; i++)
        if (is_batched(p, node, i) && input_def(node, i)->role == CONTROL &&
            !node_is(node, "Where"))
            return false;
    for (size_t i = 0; i < node->input_count; i++) {
        /* These broadcast one way only, so their first input has the shape of the result. */
        bool leads = i == 0 && (node_has(node, RANDOM) || node_is(node, "PRelu"));
        leads |= node->opset < 8 && input_def(node, i)->arity == MANY;
        if ((is_batched(p, node, i) || leads) && input_def(node, i)->role != TYPE_ONLY)
            osg_put_input(p->rw, node, i,
                          in_front_of(p, node->inputs[i].value, output_was(p, node, 0)->rank));
    }
    batch_outputs(p, node, IN_FRONT);
    return true;
}

/* Its bounds are scalars, so those of each sample need Max and Min. */
bool add_axis_clip(promoter *p, osg_node *node)
{
    if (only_first_is_batched(p, node))
        return prepend_axis(p, node);
    int rank = rank_of(p, node, 0);
    osg_value *y = node->inputs[0].value;
    y = is_batched(p, node, 0) ? in_front_of(p, y, rank) : y;
    for (size_t i = 1; i < node->input_count; i++) {
        osg_value *bound = node->inputs[i].value;
        if (is_batched(p, node, i)) {
            fact ones = padded(p, &(fact){0}, rank);
            fact from = promoted(p, was(p, bound), IN_FRONT), to = promoted(p, &ones, IN_FRONT);
            bound = reshape_to(p, in_front_of(p, bound, 0), &from, &to);
        }
        y = node->inputs[i].value ? emit(p->rw, i == 1 ? "Max" : "Min", y, bound) : y;
    }
    replace_output(p, node, y, IN_FRONT);
    return true;
}

bool add_axis_transpose(promoter *p, osg_node *node)
{
    osg_ints perm = osg_operand_ints(p->rw, node, "perm");
    int rank = rank_of(p, node, 0);
    int64_t shifted[OSG_MAX_RANK + 1] = {0};

    for (int i = 0; i < rank; i++)
        shifted[i + 1] = 1 + ((size_t)i < perm.count ? perm.at[i] : rank - 1 - i);
    osg_put_ints(p->rw, node, "perm", shifted, rank + 1);
    return prepend_axis(p, node);
}

/* For operators that work along `axis`, or from it on. */
bool shift_axis(promoter *p, osg_node *node)
{
    osg_value *axis_input = osg_node_named_input(node, "axis");
    osg_ints listed = osg_operand_ints(p->rw, node, "axis");
    unsigned inputs = batch_rule_for(p, node)->inputs;
    int rank = rank_of(p, node, 0);

    if (axis_input ? !listed.known || listed.count != 1
                   : !attr_def(node, "axis") && !node_has(node, QUANTIZES))
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (is_batched(p, node, i) && !(inputs & INPUT(i)))
            return false;
    if (attr_int(node, "block_size") || (node_is(node, "Compress") && !listed.given))
        return false;
    if (axis_input)
        osg_put_input(
            p->rw, node, 1,
            osg_emit_int(p->rw, fact_of(axis_input)->type, listed.at[0] + (listed.at[0] >= 0)));
    else if (attr_def(node, "axis") && attr_int(node, "axis") >= 0)
        osg_put_int(p->rw, node, "axis", axis_of(node, rank) + 1);
    for (size_t i = 0; i < node->input_count; i++)
        if (inputs & INPUT(i))
            move_input(p, node, i, IN_FRONT);
    batch_outputs(p, node, IN_FRONT);
    return true;
}

/* The axes that the node lists, or else the first `count`, each one further back. */
static osg_ints shifted_axes(promoter *p, const osg_node *node, size_t count)
{
    osg_ints axes = axes_of(p, node);

    if (!axes.given || (axes.known && !axes.count && node_has(node, REDUCES))) {
        axes.at = NEW_ARRAY(&p->rw->scratch, int64_t, count);
        axes.count = count;
        axes.known = axes.at != NULL;
        for (size_t i = 0; axes.known && i < count; i++)
            axes.at[i] = (int64_t)i;
    }
    for (size_t i = 0; axes.known && i < axes.count; i++)
        axes.at[i] += 1 + (axes.at[i] < 0 ? rank_of(p, node, 0) : 0);
    return axes;
}

bool add_axis_reduce(promoter *p, osg_node *node)
{
    osg_ints given = osg_operand_ints(p->rw, node, "axes");
    osg_ints axes = shifted_axes(p, node, rank_of(p, node, 0));

    if (attr_int(node, "noop_with_empty_axes") && (!given.given || (given.known && !given.count)))
        return prepend_axis(p, node);
    if (!axes.known || !only_first_is_batched(p, node))
        return false;
    /* No axes would mean all, so a scalar gets one to be reduced along. */
    if (!axes.count) {
        osg_put_input(p->rw, node, 0, in_front_of(p, node->inputs[0].value, 1));
        osg_put_ints(p->rw, node, "axes", (const int64_t[]){1}, 1);
        osg_put_int(p->rw, node, "keepdims", 0);
        batch_outputs(p, node, IN_FRONT);
        return true;
    }
    osg_put_ints(p->rw, node, "axes", axes.at, axes.count);
    return prepend_axis(p, node);
}

bool add_axis_slice(promoter *p, osg_node *node)
{
    osg_value *starts = osg_node_named_input(node, "starts");
    int64_t count =
        starts ? was(p, starts)->count : (int64_t)osg_operand_ints(p->rw, node, "starts").count;
    osg_ints axes = shifted_axes(p, node, MAX(count, 0));

    if (count < 0 || !axes.known || !only_first_is_batched(p, node))
        return false;
    osg_put_ints(p->rw, node, "axes", axes.at, axes.count);
    /* Its operands share a type. */
    if (starts && was(p, starts)->type != OSG_INT64)
        osg_put_input(
            p->rw, node, 3,
            osg_emit_cast(p->rw, osg_node_named_input(node, "axes"), was(p, starts)->type));
    return prepend_axis(p, node);
}

static osg_value *after(promoter *p, int64_t first, osg_value *list)
{
    return osg_emit_concat(p->rw, (osg_value *[]){osg_emit_i64s(p->rw, &first, 1), list}, 2, 0);
}

bool add_axis_pad(promoter *p, osg_node *node)
{
    osg_rewriter *rw = p->rw;
    osg_value *list = osg_node_named_input(node, "pads");
    osg_ints axes = shifted_axes(p, node, 0), pads = osg_operand_ints(rw, node, "pads");
    const int64_t rank = rank_of(p, node, 0), zero = 0, end = 2 * rank;
    int64_t widened[2 * OSG_MAX_RANK + 2] = {0};

    if (!axes.known || !only_first_is_batched(p, node))
        return false;
    if (axes.given) {
        osg_put_ints(rw, node, "axes", axes.at, axes.count);
    } else if (pads.known && (int64_t)pads.count == end) {
        for (int64_t i = 0; i < end; i++)
            widened[i + 1 + (i >= rank)] = pads.at[i];
        osg_put_ints(rw, node, "pads", widened, end + 2);
    } else {
        osg_value *halves[] = {after(p, 0, osg_emit_slice(rw, list, &zero, &rank, &zero, 1)),
                               after(p, 0, osg_emit_slice(rw, list, &rank, &end, &zero, 1))};
        osg_put_input(rw, node, 1, osg_emit_concat(rw, halves, 2, 0));
    }
    return prepend_axis(p, node);
}

bool add_axis_tile(promoter *p, osg_node *node)
{
    if (!only_first_is_batched(p, node))
        return false;
    osg_put_input(p->rw, node, 1, after(p, 1, node->inputs[1].value));
    return prepend_axis(p, node);
}

bool add_axis_expand(promoter *p, osg_node *node)
{
    if (!only_first_is_batched(p, node))
        return false;
    osg_put_input(p->rw, node, 0,
                  in_front_of(p, node->inputs[0].value, output_was(p, node, 0)->rank));
    batch_outputs(p, node, IN_FRONT);
    return true;
}

osg_value *move_axes(promoter *p, osg_value *x, int rank, int from, int count, int to)
{
    int64_t perm[OSG_MAX_RANK];

    if (from == to || !count || rank > OSG_MAX_RANK)
        return x;
    for (int i = 0; i < rank; i++)
        perm[i] = i < to || i >= from + count ? i : i < to + count ? i - to + from : i - count;
    return emit_transpose(p->rw, x, perm, rank);
}

/* The shape of an operand as a stack of matrices of that rank. */
static fact as_matrices(promoter *p, const fact *f, int rank, bool is_right)
{
    fact as = padded(p, f, rank);

    if (f->rank == 1 && is_right && as.rank > 1) {
        ((dim *)as.dims)[rank - 2] = f->dims[0];
        ((dim *)as.dims)[rank - 1] = p->one;
    }
    return as;
}

/* Whether the rows of a quantised product share their scale and zero point. */
static bool has_one_zero_point(promoter *p, const osg_node *node)
{
    return node_is(node, "QLinearMatMul")
               ? input_was(p, node, 1)->count == 1 && input_was(p, node, 6)->count == 1
               : !osg_node_input(node, 2) || input_was(p, node, 2)->count == 1;
}

bool add_axis_matmul(promoter *p, osg_node *node)
{
    osg_value *operands[] = {node->inputs[0].value, node->inputs[1].value};
    int left = rank_of(p, node, 0),
        right = rank_of(p, node, node_is(node, "QLinearMatMul") ? 3 : 1),
        rank = MAX(2, MAX(left, right));
    bool is_vector[] = {left == 1 && is_batched(p, node, 0), right == 1 && is_batched(p, node, 1)};
    int64_t ones[2];
    size_t count = 0;

    if (!node_is(node, "MatMul"))
        return right <= 2 && has_one_zero_point(p, node) && prepend_axis(p, node);
    if (!is_batched(p, node, 1) && right <= 2)
        return prepend_axis(p, node);
    for (size_t i = 0; i < 2; i++) {
        fact as = as_matrices(p, was(p, operands[i]), rank, i);
        if (is_batched(p, node, i))
            operands[i] = move_batch(p, operands[i], &as, IN_FRONT);
    }
    /* A batched vector became a matrix, and leaves an axis that the original drops. */
    if (is_vector[0])
        ones[count++] = rank - 1;
    if (is_vector[1])
        ones[count++] = rank - (left == 1 && !is_vector[0]);
    osg_value *y = osg_emit(p->rw, "MatMul", operands, 2);
    replace_output(p, node, count ? osg_emit_squeeze(p->rw, y, ones, count) : y, IN_FRONT);
    return true;
}

static osg_value *gemm_operand(promoter *p, const osg_node *node, size_t index, bool transposed)
{
    osg_value *x = node->inputs[index].value;
    int rank = 2 + is_batched(p, node, index);

    x = is_batched(p, node, index) ? in_front_of(p, x, 2) : x;
    return transposed ? move_axes(p, x, rank, rank - 1, 1, rank - 2) : x;
}

static osg_value *scaled(promoter *p, const osg_node *node, osg_value *x, const char *factor)
{
    float by = attr_float(node, factor);
    return by == 1 ? x
                   : emit(p->rw, "Mul", x, osg_emit_real(p->rw, input_was(p, node, 0)->type, by));
}

/* Gemm takes matrices only. */
bool add_axis_gemm(promoter *p, osg_node *node)
{
    if (!node_is(node, "Gemm") || !dtype_is_float(input_was(p, node, 0)->type))
        return false;
    osg_value *a = gemm_operand(p, node, 0, attr_int(node, "transA"));
    osg_value *y = emit(p->rw, "MatMul", a, gemm_operand(p, node, 1, attr_int(node, "transB")));
    y = scaled(p, node, y, "alpha");
    if (osg_node_input(node, 2) && (attr_float(node, "beta") != 0 || is_batched(p, node, 2)))
        y = emit(p->rw, "Add", y, scaled(p, node, gemm_operand(p, node, 2, false), "beta"));
    replace_output(p, node, y, IN_FRONT);
    return true;
}

/* After the batch: the ellipsis, then the letters that occur once, in order. */
static void add_implied_output(text *t, osg_string equation, char batch)
{
    text_add(t, "->%c%s", batch, memchr(equation.bytes, '.', equation.size) ? "..." : "");
    for (int letter = 'A'; letter <= 'z'; letter++) {
        size_t count = 0;
        for (size_t i = 0; i < equation.size; i++)
            count += equation.bytes[i] == letter;
        if (count == 1)
            text_add(t, "%c", letter);
    }
}

bool add_axis_einsum(promoter *p, osg_node *node)
{
    osg_string equation = attr_text(node, "equation");
    text shifted = {.arena = &p->rw->scratch};
    char letter = 'a';
    size_t term = 0;

    while (letter <= 'z' && memchr(equation.bytes, letter, equation.size))
        letter++;
    if (letter > 'z')
        return false;
    for (size_t i = 0; i < equation.size; i++) {
        bool starts = !i || equation.bytes[i - 1] == ',';
        if (starts && is_batched(p, node, term++))
            text_add(&shifted, "%c", letter);
        text_add(&shifted, "%c", equation.bytes[i]);
        if (equation.bytes[i] == '>')
            text_add(&shifted, "%c", letter);
    }
    if (!memchr(equation.bytes, '>', equation.size))
        add_implied_output(&shifted, equation, letter);
    osg_put_string(p->rw, node, "equation", text_string(&shifted));
    for (size_t i = 0; i < node->input_count; i++)
        if (is_batched(p, node, i))
            move_input(p, node, i, IN_FRONT);
    batch_outputs(p, node, IN_FRONT);
    return true;
}

/* RandomNormal and RandomUniform have their shape in an attribute; their twins take a tensor's. */
bool add_axis_random(promoter *p, osg_node *node)
{
    osg_rewriter *rw = p->rw;
    fact shape = promoted(p, output_was(p, node, 0), IN_FRONT);

    if (rw->opset < 8 || shape.rank < 0)
        return false;
    osg_value *like =
        emit(rw, "Expand", osg_emit_real(rw, OSG_FLOAT, 0), dim_list(p, shape.dims, shape.rank));
    osg_value *y =
        emit(rw, node_is(node, "RandomNormal") ? "RandomNormalLike" : "RandomUniformLike", like);
    osg_put_attrs_of(rw, osg_node_of(y), node);
    osg_put_int(rw, osg_node_of(y), "dtype", shape.type);
    if (y)
        osg_node_remove_attr(y->producer, "shape");
    replace_output(p, node, y, IN_FRONT);
    return true;
}
