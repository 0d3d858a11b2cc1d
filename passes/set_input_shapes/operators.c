/* Checks the operators that take sizes or positions, since most would run on with an old one. */
#include "trace.h"

#include "ops/element.h"

#include <inttypes.h>
#include <math.h>

enum { WIDEST_MARGIN = 8, FINEST_GRID = 8, TO_THE_END = 1000000000 };

static const stale none = {0};

static const osg_value *data_of(const osg_node *node)
{
    return osg_node_input(node, 0);
}

/* `name` is an input or, at other opsets, an attribute. */
static stale stale_on_axis(const tracer *t, const osg_node *node, const char *name, int64_t axis,
                           const char *problem)
{
    const osg_value *x = data_of(node), *operand = osg_node_named_input(node, name);

    return stale_operand(t, node, operand, "%s%s%s axis %" PRId64 " of \"%s\", which was %s",
                         operand ? "" : name, operand ? "" : " ", problem, axis, x->name,
                         fact_shape_text(&t->rw->scratch, trace_of(t, x)->old));
}

/* An element of an input or attribute, if it is the same in every run. */
static bool invariant_int(int64_t *n, const tracer *t, const osg_node *node, const char *name,
                          size_t i)
{
    const osg_attr *attr = osg_node_attr(node, name);
    const fact *f = fact_of(osg_node_named_input(node, name));

    if (attr && osg_attr_ints(attr) && i < attr->count) {
        *n = osg_attr_ints(attr)[i];
        return true;
    }
    dim d = (int64_t)i < f->count ? fact_element(t->rw->pool, f, (int64_t)i) : NULL;
    return d && osg_dim_as_int(n, d);
}

/* The axis that the `i`th amount is for. */
static int64_t listed_axis(const tracer *t, const osg_node *node, size_t i)
{
    int64_t axis;
    return invariant_int(&axis, t, node, "axes", i) ? axis : (int64_t)i;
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

static stale check_slice(const tracer *t, const osg_node *node)
{
    static const char *const bounds[] = {"starts", "ends"};
    const osg_value *x = data_of(node);

    for (int i = 0; i < fact_of(x)->rank; i++) {
        int64_t axis = listed_axis(t, node, i), step, n;
        if (t->may_grow && is_invariant(t, x) && varies(t, osg_node_output(node, 0), axis) &&
            is_old_size(t, old_dim(t, x, axis)))
            return stale_operand(t, node, x, "is a table that ends at the old size %" PRId64,
                                 old_dim(t, x, axis));
        if (!invariant_int(&step, t, node, "steps", i))
            step = 1;
        for (int k = 0; k < 2 && varies(t, x, axis); k++) {
            if (!invariant_int(&n, t, node, bounds[k], i) ||
                is_steady_bound(n, k, step, old_dim(t, x, axis)))
                continue;
            stale found = stale_on_axis(t, node, bounds[k], axis, "has a fixed bound on");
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
static stale check_pad(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node), *y = osg_node_output(node, 0);
    const osg_attr *attr = osg_node_attr(node, "pads");
    int64_t axes =
        (attr ? (int64_t)attr->count : fact_of(osg_node_named_input(node, "pads"))->count) / 2;

    for (int64_t i = 0; y && i < MIN(axes, OSG_MAX_RANK); i++) {
        int64_t axis = listed_axis(t, node, i), before, after;
        if (!varies(t, x, axis) || !invariant_int(&before, t, node, "pads", i) ||
            !invariant_int(&after, t, node, "pads", i + axes))
            continue;
        bool is_small = MIN(before, after) > -OSG_DIM_MAX && MAX(before, after) < OSG_DIM_MAX;
        bool rounds_up = old_dim(t, x, axis) % 8 && old_dim(t, y, axis) % 8 == 0;
        if (is_small && !rounds_up && before == after &&
            is_margin(MAX(before, -before), old_dim(t, x, axis)))
            continue;
        if (!is_small || MIN(before, after) < 0 || !pads_for_windows(y, axis, before + after))
            return stale_on_axis(t, node, "pads", axis, "has fixed amounts for");
    }
    return none;
}

static stale check_split(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node);
    int64_t axis = attr_int(node, "axis");
    dim part;

    if (!varies(t, x, axis) || osg_node_attr(node, "split") || osg_node_named_input(node, "split"))
        return none;
    dim whole = fact_of(x)->dims[axis < 0 ? axis + fact_of(x)->rank : axis];
    if (dim_divides(&part, whole, dim_const(t->rw->pool, node->output_count)))
        return none;
    return stale_on_axis(t, node, "num_outputs", axis, "is a fixed number of parts of");
}

static stale check_gather(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node), *indices = node->inputs[1].value;
    int64_t axis = attr_int(node, "axis"), n;

    /* A table with a row for each position, such as anchors. */
    if (is_invariant(t, x) && trace_of(t, indices)->grows_with_size &&
        is_old_size(t, old_dim(t, x, axis)))
        return stale_operand(t, node, x, "has an entry for each of the %" PRId64 " old positions",
                             old_dim(t, x, axis));
    if (!varies(t, x, axis) || !is_invariant(t, indices))
        return none;
    /* Index 0 and -1 mean the first and the last at any size, unless the old dim was 1. */
    if (fact_of(indices)->count == 1 && invariant_int(&n, t, node, "indices", 0) &&
        (n == 0 || n == -1) && old_dim(t, x, axis) != 1)
        return none;
    return stale_on_axis(t, node, "indices", axis, "has fixed positions on");
}

/* Whether the positions in the node's second input run along that axis of its first. */
static bool addresses_axis(const tracer *t, const osg_node *node, int axis)
{
    bool has_coordinates = has_word("GatherND ScatterND", node->op_type);
    int64_t depth = has_coordinates ? old_dim(t, node->inputs[1].value, -1) : -1;

    if (node_is(node, "Compress") && osg_node_attr(node, "axis"))
        return (attr_int(node, "axis") - axis) % fact_of(data_of(node))->rank == 0;
    if (node_is(node, "GridSample"))
        return axis >= 2;
    return depth < 0 || axis - depth < attr_int(node, "batch_dims");
}

static stale check_positions(const tracer *t, const osg_node *node)
{
    for (int i = 0; is_invariant(t, node->inputs[1].value) && i < input_fact(node, 0)->rank; i++)
        if (varies(t, data_of(node), i) && addresses_axis(t, node, i))
            return stale_on_axis(t, node, input_def(node, 1)->name, i, "has fixed positions on");
    return none;
}

static stale check_top_k(const tracer *t, const osg_node *node)
{
    const char *name = node->input_count > 1 ? "K" : "k";
    int64_t axis = attr_int(node, "axis"), k;

    if (varies(t, data_of(node), axis) && invariant_int(&k, t, node, name, 0) &&
        (is_old_size(t, k) || k >= old_dim(t, data_of(node), axis) / 2))
        return stale_on_axis(t, node, name, axis, "takes a fixed number of elements from");
    return none;
}

/* An exporter writes a global or adaptive pool as one whose window it has worked out. */
static stale check_window(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node), *y = osg_node_output(node, 0);
    bool is_pool = node->input_count == 1;

    for (int i = 2; i < fact_of(x)->rank; i++) {
        int64_t width = old_dim(t, osg_node_input(node, 1), i), stride = 1, pad = 0;
        int64_t size = old_dim(t, x, i), cells = old_dim(t, y, i);
        invariant_int(&width, t, node, "kernel_shape", i - 2);
        invariant_int(&stride, t, node, "strides", i - 2);
        invariant_int(&pad, t, node, "pads", i - 2);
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
            return stale_operand(t, node, node->inputs[1].value,
                                 "spans all of the old axis %d of \"%s\"", i, x->name);
        return stale_on_axis(t, node, "kernel_shape", i, "was made to fit");
    }
    return none;
}

/* Any other factor is likely to be the quotient of two sizes. */
static bool is_round_scale(double scale)
{
    return 2 * scale == floor(2 * scale) || fabs(1 / scale - round(1 / scale)) < 1e-4;
}

static stale check_scales(const tracer *t, const osg_node *node)
{
    const osg_attr *attr = osg_node_attr(node, "scales");
    const fact *f = fact_of(osg_node_named_input(node, "scales"));
    int64_t count = attr ? (int64_t)attr->count : f->data ? f->count : 0;

    for (int64_t i = 0; i < count; i++) {
        int64_t axis = listed_axis(t, node, i);
        if (varies(t, data_of(node), axis) &&
            !is_round_scale(attr ? osg_attr_floats(attr)[i] : real_at(f, i)))
            return stale_on_axis(t, node, "scales", axis, "looks like a ratio of old sizes, for");
    }
    return none;
}

/* For operators whose result has a dim for each of the first input's, which an operand sets. */
static stale check_result(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node), *y = osg_node_output(node, 0);
    const char *resizer = osg_node_named_input(node, "sizes") ? "sizes" : "scales";
    const char *name = osg_node_named_input(node, "shape") ? "shape" : resizer;
    const osg_value *fitted = trace_of(t, y)->neighbour;

    for (int i = -1; i >= -fact_of(y)->rank; i--) {
        int64_t size, axis = i + fact_of(y)->rank;
        if (!osg_dim_as_int(&size, fact_of(y)->dims[axis]))
            continue;
        if (varies(t, x, i))
            return stale_on_axis(t, node, name, i + fact_of(x)->rank, "gives a fixed size to");
        bool fits_neighbour = old_dim(t, fitted, i) == size && !varies(t, fitted, i);
        if (size != old_dim(t, x, i) && is_old_size(t, size) && !fits_neighbour)
            return stale_operand(t, node, osg_node_named_input(node, name),
                                 "makes axis %" PRId64 " of the result %" PRId64 ", an old size",
                                 axis, size);
    }
    return none;
}

static stale check_resize(const tracer *t, const osg_node *node)
{
    stale found = check_result(t, node);
    return found.why ? found : check_scales(t, node);
}

static stale check_output_shape(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node);
    int64_t n;

    for (int i = 2; i < fact_of(x)->rank; i++)
        if (varies(t, x, i) && invariant_int(&n, t, node, "output_shape", 0) &&
            !varies(t, osg_node_output(node, 0), i))
            return stale_on_axis(t, node, "output_shape", i, "gives a fixed size to");
    return none;
}

static stale check_squeeze(const tracer *t, const osg_node *node)
{
    const osg_value *x = data_of(node);

    for (int i = 0; i < fact_of(x)->rank; i++)
        if (varies(t, x, i) && old_dim(t, x, i) == 1 &&
            !osg_operand_ints(t->rw, node, "axes").given)
            return stale_on_axis(t, node, "axes", i, "is left out, so the node dropped");
    return none;
}

/* An unrolled loop over an axis reads as many items as that had. */
static stale check_sequence_split(const tracer *t, const osg_node *node)
{
    const osg_value *y = osg_node_output(node, 0);
    int64_t axis = attr_int(node, "axis");

    if (!y || !varies(t, data_of(node), axis))
        return none;
    EACH_USE (use, y)
        if (use->node && node_is(use->node, "SequenceAt") &&
            is_invariant(t, use->node->inputs[1].value))
            return stale_operand(t, use->node, use->node->inputs[1].value,
                                 "is a fixed position among the parts of \"%s\"",
                                 data_of(node)->name);
    return none;
}

static stale check_loop(const tracer *t, const osg_node *node)
{
    int64_t trips;

    if (invariant_int(&trips, t, node, "M", 0) && trips > 1 && trips < OSG_DIM_MAX &&
        (is_old_size(t, trips) || is_old_size(t, trips + 1)))
        return stale_operand(t, node, data_of(node),
                             "asks for %" PRId64 " iterations, which matches an old size", trips);
    return none;
}

/* For the operators without a rule of their own: Range, Tile, ConstantOfShape and the like. */
static stale check_sizes(const tracer *t, const osg_node *node)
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
            int64_t n = f->data ? (int64_t)fmax(fmin(real_at(f, k), OSG_DIM_MAX), 0) : 0;
            if (!d && !f->data)
                break;
            if ((!d || osg_dim_as_int(&n, d)) && is_old_size(t, n))
                return stale_operand(t, node, node->inputs[i].value,
                                     "holds %" PRId64 ", an old size", n);
        }
    }
    return none;
}

static const struct {
    const char *operators;
    stale (*check)(const tracer *t, const osg_node *node);
} rules[] = {
    {"Reshape", check_reshape},
    {"Slice", check_slice},
    {"Pad", check_pad},
    {"Split", check_split},
    {"SplitToSequence", check_sequence_split},
    {"Gather", check_gather},
    {"Compress GatherElements GatherND GridSample Scatter ScatterElements ScatterND",
     check_positions},
    {"TopK", check_top_k},
    {"AveragePool Conv LpPool MaxPool", check_window},
    {"CenterCropPad Expand Resize Upsample", check_resize},
    {"ConvTranspose MaxUnpool", check_output_shape},
    {"Squeeze", check_squeeze},
    {"Loop", check_loop},
};

stale check_operator(const tracer *t, const osg_node *node)
{
    for (size_t i = 0; !node->op->domain && i < COUNT(rules); i++)
        if (has_word(rules[i].operators, node->op_type))
            return rules[i].check(t, node);
    return check_sizes(t, node);
}
