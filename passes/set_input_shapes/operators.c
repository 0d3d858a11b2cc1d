/* Operators that take sizes or positions. With a stale one, most would still run. */
#include "trace.h"

#include "ops/element.h"

#include <inttypes.h>
#include <math.h>

enum { WIDEST_MARGIN = 8, FINEST_GRID = 8, TO_THE_END = 1000000000 };

static const suspect none = {0};

static const osg_value *data_of(const osg_node *node)
{
    return osg_node_input(node, 0);
}

/* `name` is an input or, at other opsets, an attribute. */
static suspect accuse_axis(const tracer *t, const osg_node *node, const char *name, int64_t axis,
                           const char *deed)
{
    const osg_value *x = data_of(node), *operand = named_input(node, name);

    return accuse(t, node, operand, "%s%s%s axis %" PRId64 " of \"%s\", which was %s",
                  operand ? "" : name, operand ? "" : " ", deed, axis, x->name,
                  fact_shape_text(&t->rw->scratch, trail_of(t, x)->old));
}

/* An element of an input or attribute, if it is the same in every run. */
static bool baked_int(int64_t *n, const tracer *t, const osg_node *node, const char *name, size_t i)
{
    const osg_attr *attr = osg_node_attr(node, name);
    const fact *f = fact_of(named_input(node, name));

    if (attr && osg_attr_ints(attr) && i < attr->count) {
        *n = osg_attr_ints(attr)[i];
        return true;
    }
    dim d = (int64_t)i < f->count ? fact_element(t->rw->pool, f, (int64_t)i) : NULL;
    return d && dim_as_int(n, d);
}

/* The axis that the `i`th amount is for. */
static int64_t listed_axis(const tracer *t, const osg_node *node, size_t i)
{
    int64_t axis;
    return baked_int(&axis, t, node, "axes", i) ? axis : (int64_t)i;
}

/* A few elements at the border of a dim, too few to be a share of it. */
static bool is_margin(int64_t n, int64_t size)
{
    return !n || (n == 1 && size != 1 && size != 2) ||
           (n > 0 && n <= WIDEST_MARGIN && 4 * n < size);
}

static bool is_steady_bound(int64_t n, bool is_end, int64_t step, int64_t size)
{
    bool is_inset = is_end == (step > 0) ? n < 0 : n > 0;

    if (n >= TO_THE_END || n <= -TO_THE_END || n == -1 || (!is_end && n >= 0 && n < step))
        return true;
    return (is_inset || n == 0 || n == 1) && is_margin(n < 0 ? -n : n, size);
}

static suspect check_slice(const tracer *t, const osg_node *node)
{
    static const char *const bounds[] = {"starts", "ends"};
    const osg_value *x = data_of(node);

    for (int i = 0; i < fact_of(x)->rank; i++) {
        int64_t axis = listed_axis(t, node, i), step, n;
        if (t->may_grow && is_baked(t, x) && varies(t, osg_node_output(node, 0), axis) &&
            is_old_size(t, old_dim(t, x, axis)))
            return accuse(t, node, x, "is a table that ends at the old size %" PRId64,
                          old_dim(t, x, axis));
        if (!baked_int(&step, t, node, "steps", i))
            step = 1;
        for (int k = 0; k < 2 && varies(t, x, axis); k++) {
            if (!baked_int(&n, t, node, bounds[k], i) ||
                is_steady_bound(n, k, step, old_dim(t, x, axis)))
                continue;
            suspect found = accuse_axis(t, node, bounds[k], axis, "has a fixed bound on");
            if (found.why)
                return found;
        }
    }
    return none;
}

/* Whether each reader slides a window along the axis that is wider than `amount`. */
static bool pads_for_windows(const osg_value *padded, int64_t axis, int64_t amount)
{
    axis += axis < 0 ? fact_of(padded)->rank : 0;
    EACH_USE (use, padded) {
        const osg_node *node = use->node;
        if (!node || !node->op || axis < 2 || !attr_def(node, "kernel_shape"))
            return false;
        const osg_attr *kernel = osg_node_attr(node, "kernel_shape");
        const osg_attr *dilations = osg_node_attr(node, "dilations");
        const fact *weights = input_fact(node, 1);
        double width = kernel && axis - 2 < (int64_t)kernel->count
                           ? (double)osg_attr_ints(kernel)[axis - 2]
                       : weights->shape && axis < weights->rank ? (double)weights->shape[axis]
                                                                : 1;
        if (dilations && axis - 2 < (int64_t)dilations->count)
            width = (width - 1) * (double)osg_attr_ints(dilations)[axis - 2] + 1;
        if ((double)amount >= width)
            return false;
    }
    return true;
}

/* An even border and a window's padding stay right. Other amounts may fill up to some size. */
static suspect check_pad(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node), *y = osg_node_output(node, 0);
    const osg_attr *attr = osg_node_attr(node, "pads");
    int64_t axes = (attr ? (int64_t)attr->count : fact_of(named_input(node, "pads"))->count) / 2;

    for (int64_t i = 0; y && i < MIN(axes, OSG_MAX_RANK); i++) {
        int64_t axis = listed_axis(t, node, i), before, after;
        if (!varies(t, x, axis) || !baked_int(&before, t, node, "pads", i) ||
            !baked_int(&after, t, node, "pads", i + axes))
            continue;
        bool is_small = MIN(before, after) > -DIM_MAX && MAX(before, after) < DIM_MAX;
        bool rounds_up = old_dim(t, x, axis) % 8 && old_dim(t, y, axis) % 8 == 0;
        if (is_small && !rounds_up && before == after &&
            is_margin(MAX(before, -before), old_dim(t, x, axis)))
            continue;
        if (!is_small || MIN(before, after) < 0 || !pads_for_windows(y, axis, before + after))
            return accuse_axis(t, node, "pads", axis, "has fixed amounts for");
    }
    return none;
}

static suspect check_split(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node);
    int64_t axis = attr_int(node, "axis");
    dim part;

    if (!varies(t, x, axis) || osg_node_attr(node, "split") || named_input(node, "split"))
        return none;
    dim whole = fact_of(x)->dims[axis < 0 ? axis + fact_of(x)->rank : axis];
    if (dim_divides(&part, whole, dim_const(t->rw->pool, node->output_count)))
        return none;
    return accuse_axis(t, node, "num_outputs", axis, "is a fixed number of parts of");
}

static suspect check_gather(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node), *indices = node->inputs[1].value;
    int64_t axis = attr_int(node, "axis"), n;

    /* A table with a row for each position, such as anchors. */
    if (is_baked(t, x) && trail_of(t, indices)->counts && is_old_size(t, old_dim(t, x, axis)))
        return accuse(t, node, x, "has an entry for each of the %" PRId64 " old positions",
                      old_dim(t, x, axis));
    if (!varies(t, x, axis) || !is_baked(t, indices))
        return none;
    /* The first and the last are those at any size, unless they were all there was. */
    if (fact_of(indices)->count == 1 && baked_int(&n, t, node, "indices", 0) &&
        (n == 0 || n == -1) && old_dim(t, x, axis) != 1)
        return none;
    return accuse_axis(t, node, "indices", axis, "has fixed positions on");
}

/* The indices of GatherND and ScatterND address the first axes, and the others' all of them. */
static suspect check_indexing(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node), *indices = node->inputs[1].value;
    int64_t depth = has_word("GatherND ScatterND", node->op_type) ? old_dim(t, indices, -1) : -1;

    for (int i = 0; is_baked(t, indices) && i < fact_of(x)->rank; i++)
        if (varies(t, x, i) && (depth < 0 || i - depth < attr_int(node, "batch_dims")))
            return accuse_axis(t, node, "indices", i, "has fixed positions on");
    return none;
}

static suspect check_compress(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node);
    bool is_flat = !osg_node_attr(node, "axis");

    for (int i = 0, rank = fact_of(x)->rank; is_baked(t, node->inputs[1].value) && i < rank; i++)
        if (varies(t, x, i) && (is_flat || (attr_int(node, "axis") - i) % rank == 0))
            return accuse_axis(t, node, "condition", i, "has fixed positions on");
    return none;
}

static suspect check_top_k(const tracer *t, const osg_node *node)
{
    const char *name = node->input_count > 1 ? "K" : "k";
    int64_t axis = attr_int(node, "axis"), k;

    if (varies(t, data_of(node), axis) && baked_int(&k, t, node, name, 0) &&
        (is_old_size(t, k) || k >= old_dim(t, data_of(node), axis) / 2))
        return accuse_axis(t, node, name, axis, "takes a fixed share of");
    return none;
}

/* An exporter writes a global or adaptive pool as one whose window it has worked out. */
static suspect check_window(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node), *y = osg_node_output(node, 0);
    bool is_pool = node->input_count == 1;

    for (int i = 2; i < fact_of(x)->rank; i++) {
        int64_t width = old_dim(t, osg_node_input(node, 1), i), stride = 1, pad = 0;
        int64_t size = old_dim(t, x, i), cells = old_dim(t, y, i);
        baked_int(&width, t, node, "kernel_shape", i - 2);
        baked_int(&stride, t, node, "strides", i - 2);
        baked_int(&pad, t, node, "pads", i - 2);
        if (!varies(t, x, i) || pad || cells < 0)
            continue;
        bool is_global = cells == 1 && width <= size && (is_pool || (width > 1 && width == size));
        bool is_adaptive = is_pool && cells <= FINEST_GRID && stride > 3;
        bool is_idle = node_is(node, "AveragePool") && width == 1 && stride == 1 &&
                       old_dim(t, x, -1) == old_dim(t, y, -1) &&
                       old_dim(t, x, 2) == old_dim(t, y, 2);
        if (!is_global && !is_adaptive && !is_idle)
            continue;
        if (!is_pool)
            return accuse(t, node, node->inputs[1].value, "spans all of the old axis %d of \"%s\"",
                          i, x->name);
        return accuse_axis(t, node, "kernel_shape", i, "was made to fit");
    }
    return none;
}

/* Any other factor is likely to be the quotient of two sizes. */
static bool is_round_scale(double scale)
{
    return 2 * scale == floor(2 * scale) || fabs(1 / scale - round(1 / scale)) < 1e-4;
}

static suspect check_scales(const tracer *t, const osg_node *node)
{
    const osg_attr *attr = osg_node_attr(node, "scales");
    const fact *f = fact_of(named_input(node, "scales"));
    int64_t count = attr ? (int64_t)attr->count : f->data ? f->count : 0;

    for (int64_t i = 0; i < count; i++) {
        int64_t axis = listed_axis(t, node, i);
        if (varies(t, data_of(node), axis) &&
            !is_round_scale(attr ? osg_attr_floats(attr)[i] : real_at(f, i)))
            return accuse_axis(t, node, "scales", axis, "has an odd factor for");
    }
    return none;
}

/* For operators whose result has a dim for each of the first input's, set by the operand `name`. */
static suspect check_result(const tracer *t, const osg_node *node, const char *name)
{
    const osg_value *x = data_of(node), *y = osg_node_output(node, 0);

    for (int i = -1; i >= -fact_of(y)->rank; i--) {
        int64_t size, axis = i + fact_of(y)->rank;
        if (!dim_as_int(&size, fact_of(y)->dims[axis]))
            continue;
        if (varies(t, x, i))
            return accuse_axis(t, node, name, i + fact_of(x)->rank, "gives a fixed size to");
        if (size != old_dim(t, x, i) && is_old_size(t, size))
            return accuse(t, node, named_input(node, name),
                          "makes axis %" PRId64 " of the result %" PRId64 ", an old size", axis,
                          size);
    }
    return none;
}

static suspect check_resize(const tracer *t, const osg_node *node)
{
    suspect found = check_result(t, node, named_input(node, "sizes") ? "sizes" : "scales");
    return found.why ? found : check_scales(t, node);
}

static suspect check_expand(const tracer *t, const osg_node *node)
{
    return check_result(t, node, "shape");
}

static suspect check_grid(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node), *grid = node->inputs[1].value;

    for (int i = 2; is_baked(t, grid) && i < fact_of(x)->rank; i++)
        if (varies(t, x, i))
            return accuse_axis(t, node, "grid", i, "has fixed positions on");
    return none;
}

static suspect check_output_shape(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node);
    int64_t n;

    for (int i = 2; i < fact_of(x)->rank; i++)
        if (varies(t, x, i) && baked_int(&n, t, node, "output_shape", 0) &&
            !varies(t, osg_node_output(node, 0), i))
            return accuse_axis(t, node, "output_shape", i, "gives a fixed size to");
    return none;
}

static suspect check_squeeze(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node);

    for (int i = 0; i < fact_of(x)->rank; i++)
        if (varies(t, x, i) && old_dim(t, x, i) == 1 && !operand_ints(t->rw, node, "axes").given)
            return accuse_axis(t, node, "axes", i, "is left out, so the node dropped");
    return none;
}

/* An unrolled loop over an axis reads as many items as that had. */
static suspect check_sequence_split(const tracer *t, const osg_node *node)
{
    const osg_value *y = osg_node_output(node, 0);
    int64_t axis = attr_int(node, "axis");

    if (!y || !varies(t, data_of(node), axis))
        return none;
    EACH_USE (use, y)
        if (use->node && node_is(use->node, "SequenceAt") &&
            is_baked(t, use->node->inputs[1].value))
            return accuse(t, use->node, use->node->inputs[1].value,
                          "is a fixed position among the parts of \"%s\"", data_of(node)->name);
    return none;
}

static suspect check_loop(const tracer *t, const osg_node *node)
{
    int64_t trips;

    if (baked_int(&trips, t, node, "M", 0) && trips > 1 && trips < DIM_MAX &&
        (is_old_size(t, trips) || is_old_size(t, trips + 1)))
        return accuse(t, node, data_of(node), "asks for %" PRId64 " trips, as the old size did",
                      trips);
    return none;
}

/* For the operators without a rule of their own: Range, Tile, ConstantOfShape and the like. */
static suspect check_sizes(const tracer *t, const osg_node *node)
{
    const fact *y = output_fact(node, 0);

    /* Exporters build shapes and pads this way, so the number is a rank. */
    if (node_is(node, "ConstantOfShape") && y->type == OSG_INT64 && y->rank == 1 && y->data &&
        y->count <= FEW_UNKNOWNS)
        return none;
    for (size_t i = 0; i < node->input_count; i++) {
        const fact *f = input_fact(node, i);
        for (int64_t k = 0; input_def(node, i)->role == SIZES && k < f->count; k++) {
            dim d = fact_element(t->rw->pool, f, k);
            int64_t n = f->data ? (int64_t)fmax(fmin(real_at(f, k), DIM_MAX), 0) : 0;
            if (!d && !f->data)
                break;
            if ((!d || dim_as_int(&n, d)) && is_old_size(t, n))
                return accuse(t, node, node->inputs[i].value, "holds %" PRId64 ", an old size", n);
        }
    }
    return none;
}

static const struct {
    const char *operators;
    suspect (*check)(const tracer *t, const osg_node *node);
} rules[] = {
    {"Reshape", check_reshape},
    {"Slice", check_slice},
    {"Pad", check_pad},
    {"Split", check_split},
    {"SplitToSequence", check_sequence_split},
    {"Gather", check_gather},
    {"GatherElements GatherND Scatter ScatterElements ScatterND", check_indexing},
    {"Compress", check_compress},
    {"TopK", check_top_k},
    {"AveragePool Conv LpPool MaxPool", check_window},
    {"Resize Upsample", check_resize},
    {"CenterCropPad Expand", check_expand},
    {"GridSample", check_grid},
    {"ConvTranspose MaxUnpool", check_output_shape},
    {"Squeeze", check_squeeze},
    {"Loop", check_loop},
};

suspect check_operator(const tracer *t, const osg_node *node)
{
    for (size_t i = 0; !node->op->domain && i < COUNT(rules); i++)
        if (has_word(rules[i].operators, node->op_type))
            return rules[i].check(t, node);
    return check_sizes(t, node);
}
