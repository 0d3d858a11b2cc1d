#include "layout.h"

bool differs_only_at(const fact *x, const fact *y, int64_t axis)
{
    if (axis < 0 || axis >= x->rank || y->rank < x->rank - 1)
        return false;
    for (int i = 0; i < x->rank; i++)
        if (i != axis && !same_dim(x->dims[i], y->dims[i < axis ? i : i + y->rank - x->rank]))
            return false;
    return true;
}

bool takes_type(const osg_rewriter *rw, const char *op_type, osg_dtype type)
{
    const op_def *op = standard_row(rw->model, op_type, rw->opset);

    return op && allowed_types(op, rw->opset, op->inputs, TENSOR) & (CLASSIC | BFLOAT) & ONLY(type);
}

osg_node *usable_producer(const osg_rewriter *rw, const osg_value *value)
{
    osg_node *node = osg_node_of(value);

    fact_of(value); /* binds a node that was just emitted */
    return node && node->op && !node->problem && osg_rewriter_allows(rw, node) ? node : NULL;
}

bool dies_with_reader(const osg_rewriter *rw, const osg_value *value)
{
    const osg_node *node = usable_producer(rw, value);

    return node && osg_absorbable(rw, value, node->op_type);
}

/* Transposes */

bool read_permutation(permutation *p, const osg_node *node)
{
    if (!node_is(node, "Transpose"))
        return false;
    const osg_attr *perm = osg_node_attr(node, "perm");
    uint64_t seen = 0;

    if (perm && (!perm->count || perm->count > OSG_MAX_RANK))
        return false;
    p->rank = perm ? (int)perm->count : input_fact(node, 0)->rank;
    for (int i = 0; i < p->rank; i++) {
        p->at[i] = perm ? osg_attr_ints(perm)[i] : p->rank - 1 - i;
        if (p->at[i] < 0 || p->at[i] >= p->rank || seen >> p->at[i] & 1)
            return false;
        seen |= (uint64_t)1 << p->at[i];
    }
    return p->rank >= 0;
}

permutation permutation_then(const permutation *first, const permutation *second)
{
    permutation both = {second->rank};

    for (int i = 0; i < both.rank; i++)
        both.at[i] = first->at[second->at[i]];
    return both;
}

permutation permutation_inverse(const permutation *p)
{
    permutation inverse = {p->rank};

    for (int i = 0; i < p->rank; i++)
        inverse.at[p->at[i]] = i;
    return inverse;
}

bool permutation_is_identity(const permutation *p)
{
    for (int i = 0; i < p->rank; i++)
        if (p->at[i] != i)
            return false;
    return true;
}

bool moves_only_ones(const permutation *p, const dim *dims)
{
    int64_t last = -1;

    for (int i = 0; i < p->rank; i++) {
        if (dim_is(dims[p->at[i]], 1))
            continue;
        if (p->at[i] < last)
            return false;
        last = p->at[i];
    }
    return true;
}

osg_value *emit_permuted(osg_rewriter *rw, osg_value *x, const permutation *p)
{
    return permutation_is_identity(p) ? x : emit_transpose(rw, x, p->at, p->rank);
}

/* Reshapes */

bool keeps_order(const osg_node *node)
{
    permutation p;

    if (read_permutation(&p, node))
        return input_fact(node, 0)->rank == p.rank &&
               moves_only_ones(&p, input_fact(node, 0)->dims);
    return node_has(node, SETS_SHAPE);
}

bool plan_constant_shape(reshaping *r, const osg_rewriter *rw, const fact *x, const dim *dims,
                         int rank, int deduced)
{
    int open = -1;
    bool copies = false;

    *r = (reshaping){BY_RESHAPE, rank};
    for (int i = 0; i < rank; i++) {
        bool is_number = osg_dim_as_int(&r->list[i], dims[i]);
        if (is_number && r->list[i] > 0)
            continue;
        r->list[i] = 0;
        if (i < x->rank && same_dim(x->dims[i], dims[i]))
            copies = true;
        else if (is_number)
            r->allows_zero = true;
        else if (open < 0)
            open = i;
        else
            return false;
    }
    if (r->allows_zero)
        return rw->opset >= 14 && !copies && open < 0;
    if (open < 0)
        return rank >= 0;
    r->list[open] = -1;
    /* A -1 cannot be worked out beside a dim of 0. */
    for (int i = 0; open != deduced && i < rank; i++) {
        if (i == open || dim_bounds(dims[i]).low > 0)
            continue;
        if (!osg_dim_positive_given_batch(dims[i]))
            return false;
        r->needs_batch = true;
    }
    return true;
}

/* Whether `more` is `fewer` with dims of 1 put in, whose axes it lists. */
static bool lists_added_ones(reshaping *r, const fact *fewer, const fact *more)
{
    int matched = 0;

    r->count = 0;
    for (int i = 0; i < more->rank; i++) {
        if (matched < fewer->rank && same_dim(fewer->dims[matched], more->dims[i]))
            matched++;
        else if (dim_is(more->dims[i], 1))
            r->list[r->count++] = i;
        else
            return false;
    }
    return matched == fewer->rank;
}

static bool plan_flatten(reshaping *r, const osg_rewriter *rw, const fact *x, const dim *sides)
{
    for (int axis = 0; axis <= x->rank; axis++) {
        if (same_dim(dim_product(rw->pool, x->dims, axis), sides[0]) &&
            same_dim(dim_product(rw->pool, x->dims + axis, x->rank - axis), sides[1])) {
            *r = (reshaping){BY_FLATTEN, 1, {axis}};
            return takes_type(rw, "Flatten", x->type);
        }
    }
    return false;
}

bool plan_reshaping(reshaping *r, osg_rewriter *rw, const fact *x, const dim *dims, int rank,
                    int deduced)
{
    const fact y = {.rank = rank, .dims = dims};

    *r = (reshaping){AS_IT_IS};
    if (rank < 0)
        return false;
    if (lists_added_ones(r, x, &y) && (!r->count || takes_type(rw, "Unsqueeze", x->type))) {
        r->form = r->count ? BY_UNSQUEEZE : AS_IT_IS;
        /* OpenCV 4 adds one axis at a time. */
        if (r->count < 2 || !opencv_may_run(rw, OPENCV_4_10))
            return true;
    } else if (x->rank > rank && lists_added_ones(r, &y, x) && takes_type(rw, "Squeeze", x->type)) {
        r->form = BY_SQUEEZE;
        /* OpenCV 4.6 reads the axes only from an attribute. */
        if (rw->opset < 13 || !opencv_may_run(rw, OPENCV_4_6))
            return true;
    }
    if (takes_type(rw, "Reshape", x->type) && plan_constant_shape(r, rw, x, dims, rank, deduced))
        return true;
    return rank == 2 && x->rank > 0 && plan_flatten(r, rw, x, dims) &&
           (r->list[0] < x->rank || !opencv_may_run(rw, OPENCV_4_10));
}

int deduced_entry(const osg_rewriter *rw, const osg_node *node)
{
    const fact *shape = node_is(node, "Reshape") ? input_fact(node, 1) : &unknown_fact;

    for (int i = 0; (shape->data || shape->elems) && i < shape->count; i++)
        if (dim_is(fact_element(rw->pool, shape, i), -1))
            return i;
    return -1;
}

osg_value *emit_reshaping(osg_rewriter *rw, osg_value *x, const reshaping *r)
{
    if (r->form == AS_IT_IS)
        return x;
    if (r->form == BY_UNSQUEEZE || r->form == BY_SQUEEZE)
        return (r->form == BY_SQUEEZE ? osg_emit_squeeze : osg_emit_unsqueeze)(rw, x, r->list,
                                                                               r->count);
    osg_value *y =
        r->form == BY_FLATTEN ? emit(rw, "Flatten", x) : osg_emit_reshape(rw, x, r->list, r->count);
    if (r->form == BY_FLATTEN)
        osg_put_int(rw, osg_node_of(y), "axis", r->list[0]);
    if (r->allows_zero)
        osg_put_int(rw, osg_node_of(y), "allowzero", 1);
    if (r->needs_batch)
        osg_assume(rw, "the batch is at least 1");
    return y;
}

osg_value *emit_view(osg_rewriter *rw, osg_value *constant, const int64_t *shape, int rank)
{
    osg_tensor *tensor = osg_value_constant(constant), *view = NULL;

    if (!tensor)
        fact_to_tensor(&tensor, rw->model, fact_of(constant));
    if (tensor)
        tensor_reshape(&view, tensor, rank, shape);
    return osg_emit_tensor(rw, view);
}

/* Slices */

static int64_t clamped(int64_t position, int64_t size)
{
    return position < 0 ? MAX(position + size, 0) : MIN(position, size);
}

bool read_cuts(cut_list *cuts, osg_rewriter *rw, const osg_node *node)
{
    if (!node_is(node, "Slice"))
        return false;
    const fact *x = input_fact(node, 0);
    osg_ints starts = osg_operand_ints(rw, node, "starts"),
             ends = osg_operand_ints(rw, node, "ends");
    osg_ints axes = osg_operand_ints(rw, node, "axes"), steps = osg_operand_ints(rw, node, "steps");
    size_t count = starts.count;

    if (!count || count > OSG_MAX_RANK || ends.count != count ||
        (axes.given && axes.count != count) || (steps.given && steps.count != count) ||
        !starts.known || !ends.known || axes.given != axes.known || steps.given != steps.known)
        return false;
    cuts->count = (int)count;
    for (size_t i = 0; i < count; i++) {
        cut *c = &cuts->at[i];
        int64_t size;
        *c = (cut){from_front(axes.given ? axes.at[i] : (int64_t)i, x->rank), starts.at[i],
                   ends.at[i], steps.given ? steps.at[i] : 1};
        if (c->axis < 0 || c->axis >= (x->rank < 0 ? OSG_MAX_RANK : x->rank))
            return false;
        if (x->rank > 0 && c->step > 0 && osg_dim_as_int(&size, x->dims[c->axis])) {
            c->start = clamped(c->start, size);
            c->end = clamped(c->end, size);
            if (c->start < c->end && c->end - c->start <= c->step)
                *c = (cut){c->axis, c->start, c->start + 1, 1}; /* one position needs no step */
        }
    }
    return true;
}

osg_value *emit_cuts(osg_rewriter *rw, osg_value *x, const cut_list *cuts)
{
    int64_t starts[OSG_MAX_RANK] = {0}, ends[OSG_MAX_RANK] = {0}, axes[OSG_MAX_RANK] = {0};
    int64_t steps[OSG_MAX_RANK] = {0};
    bool strides = false;

    for (int i = 0; i < cuts->count; i++) {
        starts[i] = cuts->at[i].start;
        ends[i] = cuts->at[i].end;
        axes[i] = cuts->at[i].axis;
        steps[i] = cuts->at[i].step;
        strides |= steps[i] != 1;
    }
    osg_value *y = osg_emit_slice(rw, x, starts, ends, axes, cuts->count);
    if (strides)
        osg_put_ints(rw, osg_node_of(y), "steps", steps, cuts->count);
    return y;
}

bool split_stops_opencv(osg_rewriter *rw, const int64_t *sizes, size_t count)
{
    for (size_t i = 1; rw->opset >= 13 && i < count; i++)
        if (sizes[i] != sizes[0])
            return opencv_may_run(rw, OPENCV_4_6);
    return false;
}

osg_node *emit_split(osg_rewriter *rw, osg_value *x, int64_t axis, const int64_t *sizes,
                     size_t count)
{
    osg_node *split = osg_emit_node(rw, "Split", &x, 1, count);

    osg_put_int(rw, split, "axis", axis);
    osg_put_ints(rw, split, "split", sizes, count);
    return split;
}

static void release_map(void *state)
{
    map_free(state);
}

osg_status start_with_map(osg_rewriter *rw)
{
    rw->state = arena_copy(&rw->arena, &(map){.ctx = rw->model->ctx}, sizeof(map));
    rw->release_state = rw->state ? release_map : NULL;
    return rewriter_status(rw);
}
