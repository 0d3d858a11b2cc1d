/* Operators that take sizes or positions as operands, which may include the exported batch size. */
#include "rules.h"

/* The entry for `axis` in an operand that has one for each of `axes`, or for each axis. */
static int entry_for(promoter *p, const osg_node *node, int axis)
{
    osg_ints axes = osg_operand_ints(p->rw, node, "axes");
    return axes.given ? entry_in(axes, axis, rank_of(p, node, 0)) : axis;
}

/* Sets an entry of a list of sizes or positions, which may be an attribute, or INT32. */
static void put_entry(promoter *p, osg_node *node, const char *name, int entry, dim to)
{
    osg_ints known = osg_operand_ints(p->rw, node, name);
    osg_value *list = osg_node_named_input(node, name);
    const fact *f = was(p, list);

    if (!list) {
        if (known.known && osg_dim_as_int(&known.at[entry], to))
            osg_put_ints(p->rw, node, name, known.at, known.count);
        else
            osg_refuse(p->rw,
                       "its %s would depend on the batch size, but is an attribute at this opset. "
                       "Run set-opset first",
                       name);
        return;
    }
    if (f->type != OSG_INT64) {
        list = osg_emit_cast(p->rw, list, OSG_INT64);
        note_of(p, list)->was = f;
    }
    list = with_entry(p, list, entry, to);
    osg_put_input(p->rw, node, input_position(node, name),
                  f->type == OSG_INT64 ? list : osg_emit_cast(p->rw, list, f->type));
}

/* NULL if it is unknown, or the list is shorter. */
static dim entry_of(promoter *p, const osg_node *node, const char *name, int entry)
{
    osg_ints known = osg_operand_ints(p->rw, node, name);
    const fact *f = was(p, osg_node_named_input(node, name));

    if (osg_node_named_input(node, name))
        return entry < f->count ? fact_element(p->rw->pool, f, entry) : NULL;
    return (size_t)entry < known.count ? dim_const(p->rw->pool, known.at[entry]) : NULL;
}

/* The entry for `axis` in a Slice's lists, as entry_for. */
static int slice_entry(promoter *p, const osg_node *node, int axis)
{
    const osg_attr *starts = osg_node_attr(node, "starts");
    int64_t count = starts ? (int64_t)starts->count : input_was(p, node, 1)->count;
    int entry = entry_for(p, node, axis);

    return entry < 0 ? entry : count < 0 ? -2 : entry < count ? entry : -1;
}

static bool steps_by_one(promoter *p, const osg_node *node, int entry)
{
    return !osg_node_named_input(node, "steps") || entry_of(p, node, "steps", entry) == p->one;
}

/* A slice that keeps the dim and goes forwards takes the whole axis. */
bool free_in_slice(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    int entry = slice_entry(p, node, axis);

    (void)found;
    return entry == -1 || (entry >= 0 && steps_by_one(p, node, entry));
}

void repair_slice(promoter *p, osg_node *node, int axis, dim size)
{
    int entry = slice_entry(p, node, axis);

    (void)size;
    if (entry < 0)
        return;
    dim start = entry_of(p, node, "starts", entry), end = entry_of(p, node, "ends", entry);
    if (!start || !dim_is(start, 0))
        put_entry(p, node, "starts", entry, dim_const(p->rw->pool, 0));
    if (!end || dim_bounds(end).low < INT32_MAX)
        put_entry(p, node, "ends", entry, dim_const(p->rw->pool, INT32_MAX));
}

bool free_in_pad(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    int entry = entry_for(p, node, axis);

    (void)found;
    if (entry < 0)
        return entry == -1;
    /* The dim stays, so nothing is added behind if nothing is in front. */
    dim in_front = entry_of(p, node, "pads", entry);
    return in_front && dim_is(in_front, 0);
}

bool free_in_expand(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    found->in[0] = aligned(p, node, 0, axis);
    found->broadcasts = ALL_INPUTS;
    return true;
}

/* A 1 keeps whatever dim the input has. */
void repair_expand(promoter *p, osg_node *node, int axis, dim size)
{
    const fact *list = input_was(p, node, 1);
    int entry = axis - output_was(p, node, 0)->rank + (int)list->count;
    dim listed = entry >= 0 ? fact_element(p->rw->pool, list, entry) : p->one;

    (void)size;
    if (listed != p->one)
        osg_put_input(p->rw, node, 1, with_entry(p, node->inputs[1].value, entry, p->one));
}

static osg_value *sizes_of(promoter *p, const osg_node *node)
{
    osg_value *sizes = osg_node_named_input(node, "sizes");
    return was(p, sizes)->count > 0 ? sizes : NULL;
}

bool free_in_resize(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    const osg_attr *listed = osg_node_attr(node, "scales");
    const fact *scales = was(p, osg_node_named_input(node, "scales"));
    int entry = entry_for(p, node, axis);

    (void)found;
    if (entry < 0)
        return entry == -1;
    /* These move positions even at a scale of 1. */
    if (attr_is(node, "coordinate_transformation_mode", "tf_crop_and_resize") ||
        (attr_is(node, "coordinate_transformation_mode", "tf_half_pixel_for_nn") &&
         !(attr_is(node, "mode", "nearest") &&
           (attr_is(node, "nearest_mode", "floor") ||
            attr_is(node, "nearest_mode", "round_prefer_floor")))))
        return false;
    if (sizes_of(p, node))
        return attr_is(node, "keep_aspect_ratio_policy", "stretch");
    if (listed)
        return (size_t)entry < listed->count && osg_attr_floats(listed)[entry] == 1;
    return scales->data && entry < scales->count && real_at(scales, entry) == 1;
}

void repair_resize(promoter *p, osg_node *node, int axis, dim size)
{
    int entry = entry_for(p, node, axis);

    if (sizes_of(p, node) && entry >= 0)
        osg_put_input(p->rw, node, input_position(node, "sizes"),
                      with_entry(p, sizes_of(p, node), entry, size));
}

/* For operators whose last input is the shape of the result, if they have that input. */
void repair_size(promoter *p, osg_node *node, int axis, dim size)
{
    int entry = entry_for(p, node, axis);

    for (size_t i = 0; entry >= 0 && i < node->input_count; i++)
        if (node->inputs[i].value && input_def(node, i)->role == SIZES)
            put_entry(p, node, input_def(node, i)->name, entry, size);
}

/* Blocks. An axis of outer * batch * inner is `outer` blocks that each hold the whole batch, and
 * joining or cutting it between blocks keeps samples apart: a siamese network stacks two images. */

/* The batch in `f` on the same axis and with the same inner factor as `like`. */
static batch_axis in_blocks(promoter *p, const fact *f, batch_axis like)
{
    dim outer;

    if (!like.batched || like.axis >= f->rank ||
        !dim_divides(&outer, f->dims[like.axis], osg_dim_mul(p->from, like.inner)) ||
        may_use_batch_size(p, outer))
        return NOT_BATCHED;
    return batch_on(p, f, like.axis, outer);
}

static bool is_along_batch(promoter *p, const osg_node *node, batch_axis at)
{
    return at.batched && at.axis == axis_of(node, output_was(p, node, 0)->rank);
}

bool concat_blocks(promoter *p, osg_node *node)
{
    batch_axis like = {0};

    for (size_t i = 0; i < node->input_count && !like.batched; i++)
        like = input_batch(p, node, i);
    batch_axis at = in_blocks(p, output_was(p, node, 0), like);
    if (!is_along_batch(p, node, at) || reads_batch_size(p, node))
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (!is_at(p, node->inputs[i].value, in_blocks(p, input_was(p, node, i), like)))
            return false;
    for (size_t i = 0; i < node->input_count; i++)
        move_input(p, node, i, in_blocks(p, input_was(p, node, i), like));
    batch_outputs(p, node, at);
    return true;
}

bool tile_blocks(promoter *p, osg_node *node)
{
    batch_axis at = in_blocks(p, output_was(p, node, 0), input_batch(p, node, 0));

    if (!at.batched || is_batched(p, node, 1) || reads_batch_size(p, node))
        return false;
    batch_outputs(p, node, at);
    return true;
}

bool split_blocks(promoter *p, osg_node *node)
{
    batch_axis like = input_batch(p, node, 0);
    osg_ints sizes = osg_operand_ints(p->rw, node, "split");
    bool edits = !p->checking && sizes.given;

    if (!is_along_batch(p, node, like) || is_batched(p, node, 1) || (edits && !sizes.known))
        return false;
    for (size_t i = 0; i < node->output_count; i++) {
        batch_axis at = in_blocks(p, output_was(p, node, i), like);
        if (!at.batched ||
            (edits && !osg_dim_as_int(&sizes.at[i], osg_dim_mul(at.outer, at.inner))))
            return false;
    }
    for (size_t i = 0; i < node->output_count; i++)
        set_batch_axis(p, node->outputs[i], in_blocks(p, output_was(p, node, i), like));
    if (edits)
        osg_put_ints(p->rw, node, "split", sizes.at, sizes.count);
    return true;
}

/* 1 -> N: equal parts of whole blocks need no sizes, and so no extra axis. */
bool add_axis_split(promoter *p, osg_node *node)
{
    batch_axis like = input_batch(p, node, 0),
               at = like.extra ? NOT_BATCHED : in_blocks(p, output_was(p, node, 0), like);
    bool even = is_along_batch(p, node, at) && !is_batched(p, node, 1);

    for (size_t i = 1; i < node->output_count; i++)
        even = even && fact_same_shape(output_was(p, node, i), output_was(p, node, 0));
    if (!even)
        return shift_axis(p, node);
    osg_node *split = osg_emit_node(p->rw, "Split", &node->inputs[0].value, 1, node->output_count);
    osg_put_int(p->rw, split, "axis", at.axis);
    if (attr_def(node, "num_outputs"))
        osg_put_int(p->rw, split, "num_outputs", node->output_count);
    for (size_t i = 0; split && i < node->output_count; i++)
        *note_of(p, split->outputs[i]) =
            (value_note){.was = output_was(p, node, i), .at = at, .varies = true};
    if (split && osg_replace_all(p->rw, node, split->outputs) == OSG_OK)
        for (size_t i = 0; i < node->output_count; i++)
            redeclare(p, split->outputs[i]);
    return true;
}

/* Whether the size of the batch is in no entry of the Slice's lists but that one. */
static bool batch_size_only_at(promoter *p, const osg_node *node, int entry)
{
    for (size_t i = 1; i < node->input_count; i++) {
        const fact *list = input_was(p, node, i);
        for (int k = 0; note_of(p, node->inputs[i].value)->uses_size && k < list->count; k++)
            if (k != entry && (!list->elems || may_use_batch_size(p, list->elems[k])))
                return false;
        if (is_batched(p, node, i))
            return false;
    }
    return true;
}

bool slice_blocks(promoter *p, osg_node *node)
{
    batch_axis like = input_batch(p, node, 0), at = in_blocks(p, output_was(p, node, 0), like);
    int entry = at.batched ? slice_entry(p, node, at.axis) : -1;
    dim start = entry >= 0 ? entry_of(p, node, "starts", entry) : NULL, skipped;

    if (!start || !steps_by_one(p, node, entry) || !batch_size_only_at(p, node, entry))
        return false;
    if (dim_bounds(start).high < 0 || (dim_bounds(start).high == 0 && !dim_is(start, 0) &&
                                       osg_dim_positive_given_batch(dim_times(start, -1))))
        start = osg_dim_add(start, input_was(p, node, 0)->dims[at.axis]);
    if (!dim_divides(&skipped, start, osg_dim_mul(p->from, at.inner)) ||
        dim_bounds(skipped).low < 0 || may_use_batch_size(p, skipped))
        return false;
    if (!p->checking) {
        put_entry(p, node, "starts", entry, osg_dim_mul(skipped, at.inner));
        put_entry(p, node, "ends", entry, osg_dim_mul(osg_dim_add(skipped, at.outer), at.inner));
    }
    batch_outputs(p, node, at);
    return true;
}
