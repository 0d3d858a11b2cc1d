#include "ops/rule.h"

#include <inttypes.h>
#include <string.h>

const fact *input(const op_call *c, size_t index)
{
    return index < c->in_count ? c->in[index] : NULL;
}

const fact *ranked(op_call *c, size_t index)
{
    const fact *f = input(c, index);

    if (!f || f->rank < 0)
        give_up(c);
    return f;
}

const fact *of_rank(op_call *c, size_t index, int lowest, int highest)
{
    const fact *f = ranked(c, index);

    if (f->rank < lowest || f->rank > highest)
        reject(c, "needs rank %s%d for its input %s, which has the shape %s",
               lowest == highest  ? ""
               : f->rank < lowest ? "at least "
                                  : "at most ",
               f->rank < lowest ? lowest : highest, input_def(c->node, index)->name,
               shape_text(c, f));
    return f;
}

static const fact *attribute_as_tensor(op_call *c, const char *name)
{
    const osg_attr *attr = osg_node_attr(c->node, name);
    const op_attr *def = attr_def(c->node, name);

    if (!def || (!attr && !def->has_default))
        return NULL;
    bool whole = def->type == OSG_ATTR_INT || def->type == OSG_ATTR_INTS;
    const void *fallback = whole ? (const void *)&def->default_int : &def->default_float;
    int64_t count = attr ? (int64_t)attr->count : 1;
    if (!whole && def->type != OSG_ATTR_FLOAT && def->type != OSG_ATTR_FLOATS)
        give_up(c);
    fact *f = new_tensor(c, whole ? OSG_INT64 : OSG_FLOAT, def->type >= OSG_ATTR_FLOATS, &count);
    if (count)
        memcpy(f->data, attr ? attr->items : fallback, count * element_size(f->type));
    f->range = data_range(f);
    return f;
}

const fact *operand(op_call *c, const char *name)
{
    int position = input_position(c->node, name);
    return position >= 0 ? input(c, position) : attribute_as_tensor(c, name);
}

static void need_numbers(op_call *c, const fact *f)
{
    if (!f || !f->data ||
        !(f->type == OSG_BOOL || dtype_is_integer(f->type) || dtype_is_float(f->type)))
        give_up(c);
}

const int64_t *known_ints(op_call *c, const fact *f)
{
    need_numbers(c, f);
    if (f->type == OSG_INT64)
        return f->data;
    fact *wide = new_tensor(c, OSG_INT64, 1, &f->count);
    for (int64_t i = 0; i < f->count; i++) {
        if (dtype_is_float(f->type))
            set_real(wide, i, real_at(f, i));
        else
            set_int(wide, i, int_at(f, i));
    }
    return wide->data;
}

const double *known_reals(op_call *c, const fact *f)
{
    need_numbers(c, f);
    if (f->type == OSG_DOUBLE)
        return f->data;
    double *reals = SCRATCH(c, double, f->count);
    for (int64_t i = 0; i < f->count; i++)
        reals[i] = real_at(f, i);
    return reals;
}

const dim *elements(op_call *c, const fact *f)
{
    if (f && f->elems)
        return f->elems;
    if (!f || !f->data || !type_is_symbolic(f->type))
        give_up(c);
    dim *elems = SCRATCH(c, dim, f->count);
    for (int64_t i = 0; i < f->count; i++)
        elems[i] = constant(c, int_at(f, i));
    return elems;
}

static const fact *single(op_call *c, const fact *f)
{
    if (f && f->count >= 0 && f->count != 1)
        reject(c, "needs a single number, but is given a tensor of shape %s", shape_text(c, f));
    return f;
}

int64_t known_int(op_call *c, const fact *f)
{
    return *known_ints(c, single(c, f));
}

double known_real(op_call *c, const fact *f)
{
    return *known_reals(c, single(c, f));
}

dim element(op_call *c, const fact *f)
{
    return *elements(c, single(c, f));
}

int attr_choice(op_call *c, const char *name, const char *choices)
{
    osg_string value = attr_text(c->node, name);
    const char *word = choices;

    for (int index = 0; *word; index++) {
        size_t size = strcspn(word, " ");
        if (size == value.size && !memcmp(word, value.bytes, size))
            return index;
        word += size + (word[size] == ' ');
    }
    reject(c, "has %s \"%.*s\", but it must be one of: %s", name, (int)MIN(value.size, 80),
           value.size ? value.bytes : "", choices);
}

bool known_flag(op_call *c, int64_t value)
{
    if (value != 0 && value != 1)
        give_up(c);
    return value;
}

bool attr_flag(op_call *c, const char *name)
{
    return known_flag(c, attr_int(c->node, name));
}

dim constant(op_call *c, int64_t n)
{
    return dim_const(c->pool, n);
}

dim data_dim(op_call *c, dim most)
{
    int64_t high = most ? dim_bounds(most).high : OSG_DIM_MAX;
    return dim_symbol(c->pool, NULL, (interval){0, MAX(MIN(high, OSG_DIM_MAX), 0)}, 0);
}

int axis_in(op_call *c, int64_t axis, int rank)
{
    if (axis < -rank || axis >= rank)
        reject(c, "has axis %" PRId64 ", which is out of range for rank %d", axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

int data_axis(op_call *c)
{
    return axis_in(c, attr_int(c->node, "axis"), ranked(c, 0)->rank);
}

uint64_t axis_set(op_call *c, const fact *axes, int rank)
{
    const int64_t *listed = known_ints(c, axes);
    uint64_t set = 0;

    for (int64_t i = 0; i < axes->count; i++) {
        uint64_t bit = (uint64_t)1 << axis_in(c, listed[i], rank);
        if (set & bit)
            reject(c, "lists axis %" PRId64 " twice", listed[i]);
        set |= bit;
    }
    return set;
}

dim unify(op_call *c, dim a, dim b, const char *what)
{
    int64_t n;

    if (a == b || !a || !b)
        return a ? a : b;
    if (osg_dim_equal(a, b) == NO)
        reject(c, "has %s that differ: %s and %s", what, osg_dim_text(a), osg_dim_text(b));
    bool named_instead =
        osg_dim_flags_of(a) & OSG_DIM_UNNAMED && !(osg_dim_flags_of(b) & OSG_DIM_UNNAMED);
    return osg_dim_as_int(&n, b) || named_instead ? b : a;
}

dim product_of_dims(op_call *c, const fact *f, int from, int to)
{
    return to > from ? dim_product(c->pool, f->dims + from, to - from) : constant(c, 1);
}

int64_t shape_product(const fact *f, int from, int to)
{
    int64_t product = 1;

    for (int i = from; i < to; i++)
        product *= f->shape[i];
    return product;
}

void broadcast_into(op_call *c, dim *into, int into_rank, const dim *dims, int rank)
{
    dim one = constant(c, 1);

    for (int i = 0; i < into_rank; i++) {
        int from = i - (into_rank - rank);
        dim a = into[i] ? into[i] : one, b = from >= 0 ? dims[from] : one;
        if (a != b && a != one && b != one && osg_dim_equal(a, b) == NO &&
            osg_dim_equal(a, one) == NO && osg_dim_equal(b, one) == NO)
            reject(c, "cannot broadcast the dims %s and %s on axis %d", osg_dim_text(a),
                   osg_dim_text(b), i);
        into[i] = dim_broadcast(a, b);
    }
}

const char *shape_text(op_call *c, const fact *f)
{
    return fact_shape_text(c->arena, f);
}

bool is_wanted(const op_call *c, size_t output)
{
    return osg_node_output(c->node, output) != NULL;
}

dim *set_rank(op_call *c, size_t output, int64_t rank)
{
    if (rank > OSG_MAX_RANK)
        reject(c, "would give rank %" PRId64 ", above the limit of %d", rank, OSG_MAX_RANK);
    dim *dims = SCRATCH(c, dim, rank);
    c->out[output].rank = (int)rank;
    c->out[output].dims = dims;
    return dims;
}

dim *set_shape(op_call *c, size_t output, const fact *like)
{
    if (like->rank < 0)
        return NULL;
    dim *dims = set_rank(c, output, like->rank);
    for (int i = 0; i < like->rank; i++)
        dims[i] = like->dims[i];
    return dims;
}

void set_type(op_call *c, size_t output, int64_t type)
{
    const op_operand *def = output_def(c->node, output);

    if (type <= 0 || type >= DTYPE_COUNT)
        reject(c, "asks for the element type %" PRId64 ", which ONNX does not have", type);
    if (def && !(allowed_types(c->node->op, c->opset, def, TENSOR) & ONLY(type)))
        reject(c, "cannot have an output of type %s at opset %d", osg_dtype_name(type), c->opset);
    c->out[output].type = (osg_dtype)type;
    c->out[output].range = type_range(type);
}

fact *fixed_output(op_call *c, size_t output)
{
    if (!c->out[output].data)
        give_up(c);
    return &c->out[output];
}

fact *new_tensor(op_call *c, osg_dtype type, int rank, const int64_t *shape)
{
    fact *f = SCRATCH(c, fact, 1);
    dim *dims = SCRATCH(c, dim, rank);

    for (int i = 0; i < rank; i++)
        dims[i] = constant(c, shape[i]);
    *f = fact_of_type(type);
    f->rank = rank;
    f->dims = dims;
    if (rank > OSG_MAX_RANK || !element_size(type) || !fact_settle(f, c->arena, c->pool))
        give_up(c);
    f->data = scratch(c, f->count, element_size(type));
    return f;
}

fact *allocate_output(op_call *c, size_t output, int rank, const int64_t *shape)
{
    c->out[output] = *new_tensor(c, c->out[output].type, rank, shape);
    return &c->out[output];
}

dim *set_elements(op_call *c, size_t output)
{
    if (c->out[output].count > SMALL_SYMBOLIC)
        give_up(c);
    dim *elems = SCRATCH(c, dim, c->out[output].count);
    c->out[output].elems = elems;
    return elems;
}
