/* Sequences and optionals. The shape rules pass whole facts along, data included. */
#include "ops/families/common/join.h"
#include "ops/families/movement.h"

#include <inttypes.h>

static dim length_of(op_call *c, const fact *sequence)
{
    return sequence->length ? sequence->length : dim_unknown(c->pool);
}

/* Whether the sequence has a fact for each of its items. */
static bool lists_items(int64_t *count, const fact *sequence)
{
    return sequence->length && osg_dim_as_int(count, sequence->length) &&
           (sequence->items || !*count);
}

/* Whether the input is a known position among `count` items, or with `past_end` just after them. */
static bool known_position(int64_t *at, op_call *c, size_t index, int64_t count, bool past_end)
{
    const fact *position = input(c, index);

    if (position && (!position->data || position->count != 1))
        return false;
    *at = position ? known_int(c, position) : count - !past_end;
    if (*at < -count || *at >= count + past_end)
        reject(c, "has the position %" PRId64 ", outside a sequence of length %" PRId64, *at,
               count);
    *at += *at < 0 ? count : 0;
    return true;
}

static void infer_construct(op_call *c)
{
    c->out[0] = *sequence_of(c, c->in, (int64_t)c->in_count);
}

static void infer_empty(op_call *c)
{
    int64_t type = osg_node_attr(c->node, "dtype") ? attr_int(c->node, "dtype") : OSG_FLOAT;

    if (type <= 0 || type >= DTYPE_COUNT)
        reject(c, "asks for the element type %" PRId64 ", which ONNX does not have", type);
    fact item = fact_of_type((osg_dtype)type);
    c->out[0] = *container(c, KIND_SEQUENCE, constant(c, 0), fact_copy(c, &item));
}

static void infer_at(op_call *c)
{
    const fact *sequence = c->in[0];
    int64_t count, at;

    if (sequence->item)
        c->out[0] = *any_item(c, sequence);
    if (lists_items(&count, sequence) && known_position(&at, c, 1, count, false))
        c->out[0] = *sequence->items[at];
}

/* The items with one added at `at` or, if `added` is NULL, the one there removed. */
static const fact **edited_items(op_call *c, int64_t count, int64_t at, const fact *added)
{
    const fact **items = SCRATCH(c, const fact *, count + 1);

    for (int64_t i = 0; i < count; i++)
        if (added || i != at)
            items[i < at ? i : added ? i + 1 : i - 1] = c->in[0]->items[i];
    if (added)
        items[at] = added;
    return items;
}

static void infer_insert(op_call *c)
{
    const fact *sequence = c->in[0], *tensor = c->in[1];
    const fact *item = sequence_of(c, &c->in[1], 1)->item;
    dim length = length_of(c, sequence);
    int64_t count, at;

    if (sequence->item && sequence->item->type && tensor->type &&
        sequence->item->type != tensor->type)
        reject(c, "cannot insert %s into a sequence of %s", osg_dtype_name(tensor->type),
               osg_dtype_name(sequence->item->type));
    if (!dim_is(length, 0)) {
        fact any = fact_of_type(tensor->type);
        item = fact_join(c, sequence->item ? sequence->item : &any, item);
    }
    c->out[0] = *container(c, KIND_SEQUENCE, dim_plus(length, 1), item);
    if (lists_items(&count, sequence) && known_position(&at, c, 2, count, true))
        c->out[0].items = edited_items(c, count, at, tensor);
}

static void infer_erase(op_call *c)
{
    const fact *sequence = c->in[0];
    dim length = osg_dim_max(dim_plus(length_of(c, sequence), -1), constant(c, 0));
    int64_t count, at;

    c->out[0] = *container(c, KIND_SEQUENCE, length, sequence->item);
    if (lists_items(&count, sequence) && known_position(&at, c, 1, count, false))
        c->out[0].items = edited_items(c, count, at, NULL);
}

static void infer_scalar(op_call *c)
{
    set_rank(c, 0, 0);
}

static void carry_length(op_call *c)
{
    *set_elements(c, 0) = length_of(c, c->in[0]);
}

/* The lengths of `count` parts, which `split` lists or gives for all but the last. */
static const dim *part_lengths(op_call *c, const fact *split, dim length, int64_t count)
{
    if (split->rank)
        return listed_lengths(c, split, length, count);
    dim *lengths = SCRATCH(c, dim, count), size = element(c, split);
    for (int64_t i = 0; i < count; i++)
        lengths[i] = i + 1 < count ? size : osg_dim_sub(length, dim_times(size, i));
    return lengths;
}

static void split_into_items(op_call *c, int axis, int64_t count)
{
    const fact *x = c->in[0], *split = input(c, 1), **items = SCRATCH(c, const fact *, count);
    const dim *lengths = split ? part_lengths(c, split, x->dims[axis], count) : NULL;
    dim start = constant(c, 0), one = constant(c, 1);
    bool keep = attr_flag(c, "keepdims");

    for (int64_t i = 0; i < count; i++) {
        items[i] = fact_part(c, x, axis, start, lengths ? lengths[i] : keep ? one : NULL);
        start = osg_dim_add(start, lengths ? lengths[i] : one);
    }
    if (count)
        c->out[0] = *sequence_of(c, items, count);
}

static void infer_split_to_sequence(op_call *c)
{
    fact *y = &c->out[0], any = fact_of_type(c->in[0]->type);
    int64_t count;

    *y = *container(c, KIND_SEQUENCE, dim_unknown(c->pool), fact_copy(c, &any));
    bool keep = attr_flag(c, "keepdims");
    const fact *x = ranked(c, 0), *split = input(c, 1) ? of_rank(c, 1, 0, 1) : NULL;
    int axis = axis_in(c, attr_int(c->node, "axis"), x->rank);
    dim length = x->dims[axis], size = split ? data_dim(c, length) : constant(c, 1);

    /* With one size for all parts, ONNX Runtime heeds keepdims and onnx does not. */
    if (split && !split->rank && !keep)
        give_up(c);
    y->item = fact_part(c, x, axis, NULL, split || keep ? size : NULL);
    if (split && !split->rank) {
        size = element(c, split);
        if (dim_bounds(size).high < 1)
            reject(c, "cannot split into parts of length %s", osg_dim_text(size));
        if (dim_is(dim_mod(length, size), 0))
            y->item = fact_part(c, x, axis, NULL, size);
    }
    /* ONNX Runtime takes an empty list for an omitted one. */
    if (split && split->rank && dim_bounds(split->dims[0]).low < 1) {
        y->item = fact_copy(c, &any);
        give_up(c);
    }
    y->length = split && split->rank ? split->dims[0] : dim_ceil_div(length, size);
    if (osg_dim_as_int(&count, y->length) && (count <= SMALL_SEQUENCE || x->data))
        split_into_items(c, axis, count);
}

static void infer_concat_from_sequence(op_call *c)
{
    const fact *sequence = c->in[0], *item = any_item(c, sequence);
    bool stacked = attr_int(c->node, "new_axis");
    int64_t count;

    c->out[0] = fact_of_type(item->type);
    c->out[0].range = item->range;
    if (lists_items(&count, sequence)) {
        infer_joined(c, sequence->items, count, stacked);
        return;
    }
    infer_joined(c, &item, 1, stacked);
    dim *total = (dim *)c->out[0].dims + axis_in(c, attr_int(c->node, "axis"), c->out[0].rank);
    *total = osg_dim_flags_of(*total) & OSG_DIM_UNNAMED
                 ? NULL
                 : osg_dim_mul(*total, length_of(c, sequence));
}

static void eval_concat_from_sequence(op_call *c)
{
    int64_t count;

    if (!lists_items(&count, c->in[0]))
        give_up(c);
    for (int64_t i = 0; i < count; i++)
        if (c->in[0]->items[i]->type != c->out[0].type)
            give_up(c);
    eval_joined(c, c->in[0]->items, count, attr_int(c->node, "new_axis"));
}

static void infer_optional(op_call *c)
{
    const fact *value = input(c, 0);

    if (!value && !osg_node_attr(c->node, "type"))
        reject(c, "has neither an input nor the attribute \"type\"");
    c->out[0] = *container(c, KIND_OPTIONAL, constant(c, value != NULL), value);
}

static void carry_has_element(op_call *c)
{
    const fact *x = input(c, 0);

    if (!x || x->kind != KIND_UNKNOWN)
        *set_elements(c, 0) = x && x->kind == KIND_OPTIONAL ? x->length : constant(c, x != NULL);
}

static void infer_get_element(op_call *c)
{
    const fact *x = c->in[0], *element = x->kind == KIND_OPTIONAL ? x->item : x;

    if (element)
        c->out[0] = *element;
}

/* The shape rule computes the data too, but passes fold only operators that have a kernel. */
#define DECIDED_BY(rule) .infer = (rule), .eval = give_up

/* clang-format off */
#define SEQUENCES(variable) {variable, CLASSIC, .form = SEQUENCE}
#define OPTIONALS(variable) \
    {variable, CLASSIC, .form = OPTIONAL_TENSOR}, {variable, CLASSIC, .form = OPTIONAL_SEQUENCE}
#define PLAIN_VALUES(variable, since) {variable, CLASSIC, since}, {variable, CLASSIC, since, .form = SEQUENCE}
/* clang-format on */

const op_def sequence_ops[] = {
    {
        .name = "SequenceConstruct",
        .since = 11,
        .inputs = OPERANDS({"inputs", T, DATA, MANY}),
        .outputs = OPERANDS({"output_sequence", T1}),
        .types = TYPES({T, CLASSIC}, SEQUENCES(T1)),
        DECIDED_BY(infer_construct),
    },
    {
        .name = "SequenceEmpty",
        .since = 11,
        .outputs = OPERANDS({"output", T1}),
        .types = TYPES(SEQUENCES(T1)),
        .attrs = ATTRS({"dtype", OSG_ATTR_INT}),
        DECIDED_BY(infer_empty),
    },
    {
        .name = "SequenceAt",
        .since = 11,
        .inputs = OPERANDS({"input_sequence", T1}, {"position", T2, INDICES}),
        .outputs = OPERANDS({"tensor", T}),
        .types = TYPES({T, CLASSIC}, SEQUENCES(T1), {T2, INDEX_INTS}),
        DECIDED_BY(infer_at),
    },
    {
        .name = "SequenceInsert",
        .since = 11,
        .inputs =
            OPERANDS({"input_sequence", T1}, {"tensor", T}, {"position", T2, INDICES, OPTIONAL}),
        .outputs = OPERANDS({"output_sequence", T1}),
        .types = TYPES({T, CLASSIC}, SEQUENCES(T1), {T2, INDEX_INTS}),
        DECIDED_BY(infer_insert),
    },
    {
        .name = "SequenceErase",
        .since = 11,
        .inputs = OPERANDS({"input_sequence", T1}, {"position", T2, INDICES, OPTIONAL}),
        .outputs = OPERANDS({"output_sequence", T1}),
        .types = TYPES(SEQUENCES(T1), {T2, INDEX_INTS}),
        DECIDED_BY(infer_erase),
    },
    {
        .name = "SequenceLength",
        .since = 11,
        .inputs = OPERANDS({"input_sequence", T1}),
        .outputs = OPERANDS({"length", OSG_INT64}),
        .types = TYPES(SEQUENCES(T1)),
        DECIDED_BY(infer_scalar),
        .carry = carry_length,
    },
    {
        .name = "SplitToSequence",
        .since = 11,
        .inputs = OPERANDS({"input", T}, {"split", T2, SIZES, OPTIONAL}),
        .outputs = OPERANDS({"output_sequence", T1}),
        .types = TYPES({T, CLASSIC}, {T, BFLOAT, 24}, SEQUENCES(T1),
                       {T1, BFLOAT, 24, .form = SEQUENCE}, {T2, INDEX_INTS}),
        .attrs = ATTRS({INT_ATTR("axis", 0)}, {INT_ATTR("keepdims", 1)}),
        DECIDED_BY(infer_split_to_sequence),
    },
    {
        .name = "ConcatFromSequence",
        .since = 11,
        .inputs = OPERANDS({"input_sequence", T1}),
        .outputs = OPERANDS({"concat_result", T}),
        .types = TYPES({T, CLASSIC}, SEQUENCES(T1)),
        .attrs = ATTRS({"axis", OSG_ATTR_INT, .required = true}, {INT_ATTR("new_axis", 0)}),
        .infer = infer_concat_from_sequence,
        .eval = eval_concat_from_sequence,
    },
    {
        .name = "Optional",
        .since = 15,
        .inputs = OPERANDS({"input", T, DATA, OPTIONAL}),
        .outputs = OPERANDS({"output", T1}),
        .types = TYPES(PLAIN_VALUES(T, 15), OPTIONALS(T1)),
        .attrs = ATTRS({"type", OSG_ATTR_TYPE}),
        DECIDED_BY(infer_optional),
    },
    {
        .name = "OptionalHasElement",
        .since = 15,
        .inputs = OPERANDS({"input", T1, .until = 18}, {"input", T1, DATA, OPTIONAL, .since = 18}),
        .outputs = OPERANDS({"output", OSG_BOOL}),
        .types = TYPES(OPTIONALS(T1), PLAIN_VALUES(T1, 18)),
        DECIDED_BY(infer_scalar),
        .carry = carry_has_element,
    },
    {
        .name = "OptionalGetElement",
        .since = 15,
        .inputs = OPERANDS({"input", T1}),
        .outputs = OPERANDS({"output", T}),
        .types = TYPES(PLAIN_VALUES(T, 15), OPTIONALS(T1), PLAIN_VALUES(T1, 18)),
        DECIDED_BY(infer_get_element),
    },
    {0},
};
