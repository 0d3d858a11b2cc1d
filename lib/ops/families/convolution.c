/* Convolutions: plain, transposed, deformable and on integers; and Col2Im. */
#include "ops/families/common/window.h"

#include <inttypes.h>
#include <math.h>

/* The positions of a convolution's inputs. */
typedef struct conv_inputs {
    size_t weights, bias, x_zero, w_zero;
} conv_inputs;

enum { NOT_TAKEN = 99 };
enum { DEFORM_OFFSET = 2, DEFORM_MASK = 4 };
enum { X_SCALE = 1, W_SCALE = 4, Y_SCALE = 6, Y_ZERO = 7 };

static const conv_inputs *inputs_of(const op_call *c)
{
    return c->node->op->detail;
}

static const fact *weights_of(const op_call *c)
{
    return input(c, inputs_of(c)->weights);
}

static int64_t groups_of(op_call *c, const char *name)
{
    int64_t groups = attr_int(c->node, name);

    if (groups < 1)
        reject(c, "has %s %" PRId64 ", which must be at least 1", name, groups);
    return groups;
}

static void need_whole_groups(op_call *c, dim channels, int64_t groups)
{
    if (channels && dim_bounds(dim_mod(channels, constant(c, groups))).low > 0)
        reject(c, "cannot split %s channels into %" PRId64 " groups", osg_dim_text(channels),
               groups);
}

/* Sets the output's rank and batch. */
static dim *start_output(op_call *c)
{
    size_t weights = inputs_of(c)->weights;
    int rank = of_rank(c, input(c, 0)->rank >= 0 ? 0 : weights, 3, OSG_MAX_RANK)->rank;
    dim *dims = set_rank(c, 0, rank);

    if_ranked(c, weights, rank);
    dims[0] = dim_at(input(c, 0), 0);
    return dims;
}

static dim with_bias(op_call *c, dim channels)
{
    const fact *bias = input(c, inputs_of(c)->bias);

    if (!bias || bias->rank != 1)
        return channels;
    return unify(c, channels, bias->dims[0], "numbers of output channels and of biases");
}

static window window_of(op_call *c)
{
    const fact *weights = weights_of(c);
    return read_window(c, c->out[0].rank - 2, weights->rank < 0 ? NULL : weights->dims + 2);
}

static void infer_conv(op_call *c)
{
    const fact *x = input(c, 0), *weights = weights_of(c);
    dim *dims = start_output(c);
    int64_t groups = groups_of(c, "group");

    dims[1] = with_bias(c, dim_at(weights, 0));
    need_whole_groups(c, dims[1], groups);
    unify(c, dim_at(x, 1), osg_dim_mul(dim_at(weights, 1), constant(c, groups)),
          "numbers of channels in its input and for its weights");
    window w = window_of(c);
    for (int i = 0; i < w.rank; i++)
        dims[2 + i] = convolved_dim(c, &w, i, dim_at(x, 2 + i));
}

static double bias_at(op_call *c, int64_t channel)
{
    const fact *bias = input(c, inputs_of(c)->bias);

    if (bias && bias->rank != 1)
        give_up(c);
    return bias ? real_at(bias, channel) : 0;
}

/* A scale or a zero point, which is single or has an entry for each of `channels`. */
static double parameter_at(op_call *c, size_t index, int64_t channel, int64_t channels)
{
    const fact *f = input(c, index);

    if (f && f->count != 1 && f->count != channels)
        give_up(c);
    return f ? real_at(f, f->count == 1 ? 0 : channel) : 0;
}

/* An input less its zero points, which go by its first axis. */
static const double *centred(op_call *c, const fact *f, size_t zero_point, int64_t channels)
{
    if (!input(c, zero_point))
        return known_reals(c, f);
    double *values = SCRATCH(c, double, f->count);
    for (int64_t i = 0; i < f->count; i++)
        values[i] =
            real_at(f, i) - parameter_at(c, zero_point, i / (f->count / channels), channels);
    return values;
}

/* The first of the input's planes that go into a plane of the output. */
static int64_t first_source(op_call *c, int64_t plane)
{
    int64_t groups = groups_of(c, "group");
    return plane / (c->out[0].shape[1] / groups) * (c->in[0]->shape[1] / groups);
}

/* The sums for each element of the output. Those of bytes are exact. */
static const double *convolve(op_call *c)
{
    const fact *x = c->in[0], *weights = weights_of(c), *y = &c->out[0];
    window w = window_of(c);

    need_finite(c);
    int64_t filters = y->shape[1], depth = weights->shape[1], area = shape_product(x, 2, x->rank);
    spend(c, (double)y->count * (double)shape_product(weights, 1, weights->rank));
    resolve_pads(c, &w, x->shape + 2, y->shape + 2);
    tap_table table = tabulate_taps(c, &w, x->shape + 2, y->shape + 2);
    const double *values = centred(c, x, inputs_of(c)->x_zero, 1);
    const double *factors = centred(c, weights, inputs_of(c)->w_zero, filters);
    double *sums = SCRATCH(c, double, y->count), *sum = sums;

    for (int64_t plane = 0; plane < y->shape[0] * filters; plane++) {
        const double *source = values + first_source(c, plane) * area;
        const double *filter = factors + plane % filters * depth * table.taps;
        for (int64_t point = 0; point < table.windows; point++, sum++) {
            const int64_t *offsets = table.offsets + point * table.taps;
            *sum = bias_at(c, plane % filters);
            for (int64_t k = 0; k < depth; k++)
                for (int64_t tap = 0; tap < table.taps; tap++)
                    if (offsets[tap] >= 0)
                        *sum += source[k * area + offsets[tap]] * filter[k * table.taps + tap];
        }
    }
    return sums;
}

static double fitting_int32(op_call *c, double sum)
{
    if (fabs(sum) > INT32_MAX)
        give_up(c);
    return sum;
}

static void eval_conv(op_call *c)
{
    const double *sums = convolve(c);

    for (int64_t i = 0; i < c->out[0].count; i++)
        set_real(&c->out[0], i, c->out[0].type == OSG_INT32 ? fitting_int32(c, sums[i]) : sums[i]);
}

static void range_conv_integer(op_call *c)
{
    const fact *weights = ranked(c, 1);
    interval terms = dim_bounds(product_of_dims(c, weights, 1, weights->rank));

    c->out[0].range = interval_mul(terms, (interval){-255 * 255, 255 * 255});
}

/* Scales in float32, as runtimes do, since that decides the ties. */
static void eval_qlinear_conv(op_call *c)
{
    const double *sums = convolve(c);
    fact *y = &c->out[0];
    int64_t filters = y->shape[1], area = shape_product(y, 2, y->rank);
    float x_scale = (float)parameter_at(c, X_SCALE, 0, 1);
    float y_scale = (float)parameter_at(c, Y_SCALE, 0, 1);

    for (int64_t i = 0; i < y->count; i++) {
        float w_scale = (float)parameter_at(c, W_SCALE, i / area % filters, filters);
        float value = (float)fitting_int32(c, sums[i]) * (x_scale * w_scale / y_scale);
        if (!isfinite(value))
            give_up(c);
        set_real(y, i, nearbyintf(value) + parameter_at(c, Y_ZERO, 0, 1));
    }
}

/* The spatial dims in output_shape, which may list the batch and the channels too; or NULL. */
static const int64_t *requested_dims(op_call *c, int rank)
{
    const fact *given = operand(c, "output_shape");

    if (!given || given->count == 0)
        return NULL;
    if (given->count == rank + 2)
        return known_ints(c, given) + 2;
    return window_list(c, "output_shape", rank, 0, 0);
}

/* What the windows cover, with output_padding. */
static dim spread_dim(op_call *c, const window *w, int axis)
{
    const int64_t *extra = window_list(c, "output_padding", w->rank, 0, INT64_MIN);
    return dim_plus(covered_dim(w, axis, ranked(c, 0)->dims[2 + axis]), extra[axis]);
}

/* The automatic pads only ever take away. onnx leaves output_padding out of them. */
static dim trimmed_dim(op_call *c, const window *w, int axis, dim spread)
{
    dim stride = constant(c, w->strides[axis]);
    dim overlap =
        osg_dim_max(osg_dim_sub(covered_dim(w, axis, constant(c, 1)), stride), constant(c, 0));

    return undisputed(c, osg_dim_min(spread, osg_dim_mul(c->in[0]->dims[2 + axis], stride)),
                      osg_dim_sub(spread, overlap));
}

static void infer_conv_transpose(op_call *c)
{
    const fact *x = input(c, 0), *weights = weights_of(c);
    dim *dims = start_output(c);
    int64_t groups = groups_of(c, "group");

    dims[1] = with_bias(c, osg_dim_mul(dim_at(weights, 1), constant(c, groups)));
    need_whole_groups(c,
                      unify(c, dim_at(x, 1), dim_at(weights, 0),
                            "numbers of channels in its input and for its weights"),
                      groups);
    window w = window_of(c);
    const int64_t *requested = requested_dims(c, w.rank);
    for (int i = 0; i < w.rank; i++) {
        dims[2 + i] = requested ? constant(c, requested[i]) : spread_dim(c, &w, i);
        if (!requested && (w.policy == SAME_UPPER || w.policy == SAME_LOWER))
            dims[2 + i] = trimmed_dim(c, &w, i, dims[2 + i]);
    }
}

/* The window that slides over the output, with the pads that lead to its dims. */
static window transposed_window(op_call *c)
{
    window w = window_of(c);
    const int64_t *extra = window_list(c, "output_padding", w.rank, 0, INT64_MIN);
    bool derived = w.policy != EXPLICIT_PADS || requested_dims(c, w.rank);

    for (int i = 0; i < w.rank; i++) {
        int64_t full, total = 0;
        if (derived) {
            split_padding(&w, i, 0);
            if (!osg_dim_as_int(&full, spread_dim(c, &w, i)))
                give_up(c);
            total = full - c->out[0].shape[2 + i];
            split_padding(&w, i, MAX(total, 0));
        }
        /* An output with room for another window is not defined, and opset 11 moved the odd pad to
         * the other side. */
        if (extra[i] < 0 || extra[i] - MIN(total, 0) >= w.strides[i] ||
            (c->opset < 11 && total % 2 == 1))
            give_up(c);
    }
    return w;
}

static void eval_conv_transpose(op_call *c)
{
    const fact *x = c->in[0], *weights = weights_of(c);
    fact *y = &c->out[0];

    need_finite(c);
    spend(c, (double)x->count * (double)shape_product(weights, 1, weights->rank));
    window w = transposed_window(c);
    tap_table table = tabulate_taps(c, &w, y->shape + 2, x->shape + 2);
    const double *values = known_reals(c, x), *factors = known_reals(c, weights);
    int64_t channels = x->shape[1], filters = weights->shape[1];
    int64_t area = shape_product(y, 2, y->rank), depth = channels / groups_of(c, "group");
    double *sums = SCRATCH(c, double, y->count);

    for (int64_t i = 0; i < x->count; i++) {
        int64_t plane = i / table.windows;
        const int64_t *offsets = table.offsets + i % table.windows * table.taps;
        const double *filter = factors + plane % channels * filters * table.taps;
        double *to = sums + plane / depth * filters * area;
        for (int64_t k = 0; k < filters; k++)
            for (int64_t tap = 0; tap < table.taps; tap++)
                if (offsets[tap] >= 0)
                    to[k * area + offsets[tap]] += values[i] * filter[k * table.taps + tap];
    }
    for (int64_t i = 0; i < y->count; i++)
        set_real(y, i, sums[i] + bias_at(c, i / area % y->shape[1]));
}

/* The offsets and the mask have `per_tap` channels for each tap of each offset group. */
static void match_deformation(op_call *c, size_t index, int per_tap)
{
    dim *dims = (dim *)c->out[0].dims;
    int rank = c->out[0].rank;
    const fact *f = if_ranked(c, index, rank);
    dim taps = dim_product(c->pool, window_of(c).kernel, rank - 2);

    unify(c, dim_at(f, 1), dim_times(dim_times(taps, per_tap), groups_of(c, "offset_group")),
          "numbers of given and of needed channels for its offsets or mask");
    for (int i = 0; i < rank; i++)
        if (i != 1)
            dims[i] = unify(c, dims[i], dim_at(f, i), "dims of its output and its offsets");
}

static void infer_deform_conv(op_call *c)
{
    infer_conv(c);
    need_whole_groups(c, dim_at(input(c, 0), 1), groups_of(c, "offset_group"));
    match_deformation(c, DEFORM_OFFSET, c->out[0].rank - 2);
    match_deformation(c, DEFORM_MASK, 1);
}

/* What a tap reads from a plane, for the output's element at `point`. */
static double deformed_sample(op_call *c, const window *w, int64_t plane, const walk *point,
                              const walk *tap, int64_t shift_plane)
{
    const fact *offsets = c->in[DEFORM_OFFSET], *mask = input(c, DEFORM_MASK);
    int64_t area = shape_product(offsets, 2, offsets->rank), at = point->position % area;
    stencil stencils[OSG_MAX_RANK];

    for (int i = 0; i < w->rank; i++) {
        double start = (double)point->index[2 + i] * (double)w->strides[i] - (double)w->before[i];
        double shift = real_at(offsets, (shift_plane * w->rank + i) * area + at);
        stencils[i] =
            linear_stencil(c, start + (double)tap->index[1 + i] * (double)w->dilations[i] + shift);
    }
    return interpolate(c->in[0], plane, stencils) *
           (mask ? real_at(mask, shift_plane * area + at) : 1);
}

static void eval_deform_conv(op_call *c)
{
    const fact *x = c->in[0], *weights = weights_of(c);
    fact *y = &c->out[0];
    window w = window_of(c);

    need_finite(c);
    int64_t taps = shape_product(weights, 2, weights->rank), size = weights->shape[1] * taps;
    int64_t sharing = x->shape[1] / groups_of(c, "offset_group");
    spend(c, (double)y->count * (double)size * pow(2, w.rank + 2));
    walk filter = walk_over(c, weights->rank - 1, weights->shape + 1);
    for (walk at = walk_over(c, y->rank, y->shape); !at.done; walk_next(&at)) {
        int64_t first = first_source(c, at.index[0] * y->shape[1] + at.index[1]);
        double sum = bias_at(c, at.index[1]);
        /* A finished walk leaves its indices at 0, ready for the next. */
        for (walk tap = filter; !tap.done; walk_next(&tap)) {
            int64_t plane = first + tap.index[0];
            sum += real_at(weights, at.index[1] * size + tap.position) *
                   deformed_sample(c, &w, plane, &at, &tap,
                                   plane / sharing * taps + tap.position % taps);
        }
        set_real(y, at.position, sum);
    }
}

static void infer_col2im(op_call *c)
{
    const fact *x = if_ranked(c, 0, 3), *image = if_ranked(c, 1, 1), *block = if_ranked(c, 2, 1);
    dim listed = unify(c, dim_at(image, 0), dim_at(block, 0), "ranks of its image and its blocks");
    int64_t rank;

    if (!listed || !osg_dim_as_int(&rank, listed) || rank < 1 || rank > OSG_MAX_RANK)
        give_up(c);
    dim *dims = set_rank(c, 0, rank + 2);
    dims[0] = dim_at(x, 0);
    for (int i = 0; i < rank && (image->data || image->elems); i++)
        dims[2 + i] = elements(c, image)[i];
    window w = read_window(c, (int)rank, elements(c, block));
    dim taps = dim_product(c->pool, w.kernel, w.rank);
    if (x->rank < 0 || dim_bounds(taps).high < 1)
        give_up(c);
    if (!dim_divides(&dims[1], x->dims[1], taps))
        dims[1] = osg_dim_floor_div(x->dims[1], taps);
}

/* The blocks along each axis. ONNX Runtime does not check that they match the input, so a mismatch
 * is no reason to reject the node. */
static const int64_t *count_blocks(op_call *c, const window *w)
{
    int64_t *windows = SCRATCH(c, int64_t, w->rank);

    for (int i = 0; i < w->rank; i++) {
        dim along = convolved_dim(c, w, i, c->out[0].dims[2 + i]);
        if (!along || !osg_dim_as_int(&windows[i], along) || windows[i] < 1)
            give_up(c);
        /* Unless there are two axes, it misplaces blocks that have strides or pads. */
        if (w->rank != 2 && (w->strides[i] > 1 || w->before[i] || w->after[i]))
            give_up(c);
    }
    return windows;
}

static void eval_col2im(op_call *c)
{
    const fact *x = c->in[0];
    fact *y = &c->out[0];

    if (!dtype_is_float(x->type) && !dtype_is_integer(x->type))
        give_up(c);
    need_elements(c);
    window w = read_window(c, y->rank - 2, elements(c, c->in[2]));
    tap_table table = tabulate_taps(c, &w, y->shape + 2, count_blocks(c, &w));
    int64_t area = shape_product(y, 2, y->rank);
    if (table.windows != x->shape[2] || x->shape[1] % table.taps)
        give_up(c);
    double *sums = SCRATCH(c, double, y->count);

    spend(c, (double)x->count);
    for (int64_t i = 0; i < x->count; i++) {
        int64_t row = i / table.windows;
        int64_t offset = table.offsets[i % table.windows * table.taps + row % table.taps];
        int64_t to = row / table.taps * area + offset;
        if (offset >= 0 && dtype_is_float(x->type))
            sums[to] += real_at(x, i);
        else if (offset >= 0)
            set_int(y, to, (int64_t)((uint64_t)int_at(y, to) + (uint64_t)int_at(x, i)));
    }
    for (int64_t i = 0; dtype_is_float(x->type) && i < y->count; i++)
        set_real(y, i, sums[i]);
}

/* clang-format off */
#define FILTER_ATTRS \
    STEP_ATTRS, {"dilations", OSG_ATTR_INTS}, {"kernel_shape", OSG_ATTR_INTS}, {INT_ATTR("group", 1)}
/* clang-format on */

static const conv_inputs plain_inputs = {1, 2, NOT_TAKEN, NOT_TAKEN};

const op_def convolution_ops[] = {
    {
        .name = "Conv",
        .since = 1,
        .traits = LAYER | WEIGHTED,
        .inputs = OPERANDS({"X", T}, {"W", T}, {"B", T, DATA, OPTIONAL}),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES(LAYER_FLOATS(T)),
        .attrs = ATTRS(FILTER_ATTRS, AUTO_PAD_ATTR),
        .infer = infer_conv,
        .eval = eval_conv,
        .detail = &plain_inputs,
    },
    {
        .name = "ConvTranspose",
        .since = 1,
        .traits = LAYER | WEIGHTED,
        .inputs = OPERANDS({"X", T}, {"W", T}, {"B", T, DATA, OPTIONAL}),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES(LAYER_FLOATS(T)),
        .attrs = ATTRS(FILTER_ATTRS, AUTO_PAD_ATTR, {"output_padding", OSG_ATTR_INTS},
                       {"output_shape", OSG_ATTR_INTS}),
        .infer = infer_conv_transpose,
        .eval = eval_conv_transpose,
        .detail = &plain_inputs,
    },
    {
        .name = "DeformConv",
        .since = 19,
        .traits = LAYER | WEIGHTED,
        .inputs = OPERANDS({"X", T}, {"W", T}, {"offset", T}, {"B", T, DATA, OPTIONAL},
                           {"mask", T, DATA, OPTIONAL}),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES(LAYER_FLOATS(T)),
        .attrs = ATTRS(FILTER_ATTRS, {INT_ATTR("offset_group", 1)}),
        .infer = infer_deform_conv,
        .eval = eval_deform_conv,
        .detail = &(const conv_inputs){1, 3, NOT_TAKEN, NOT_TAKEN},
    },
    {
        .name = "ConvInteger",
        .since = 10,
        .traits = WEIGHTED,
        .inputs = OPERANDS({"x", T1}, {"w", T2}, {"x_zero_point", T1, DATA, OPTIONAL},
                           {"w_zero_point", T2, DATA, OPTIONAL}),
        .outputs = OPERANDS({"y", OSG_INT32}),
        .types = TYPES({T1, BYTE_INTS}, {T2, BYTE_INTS}),
        .attrs = ATTRS(FILTER_ATTRS, AUTO_PAD_ATTR),
        .infer = infer_conv,
        .eval = eval_conv,
        .range = range_conv_integer,
        .detail = &(const conv_inputs){1, NOT_TAKEN, 2, 3},
    },
    {
        .name = "QLinearConv",
        .since = 10,
        .traits = WEIGHTED,
        .inputs = OPERANDS({"x", T1}, {"x_scale", OSG_FLOAT}, {"x_zero_point", T1}, {"w", T2},
                           {"w_scale", OSG_FLOAT}, {"w_zero_point", T2}, {"y_scale", OSG_FLOAT},
                           {"y_zero_point", T3}, {"B", OSG_INT32, DATA, OPTIONAL}),
        .outputs = OPERANDS({"y", T3}),
        .types = TYPES({T1, BYTE_INTS}, {T2, BYTE_INTS}, {T3, BYTE_INTS}),
        .attrs = ATTRS(FILTER_ATTRS, AUTO_PAD_ATTR),
        .infer = infer_conv,
        .eval = eval_qlinear_conv,
        .detail = &(const conv_inputs){3, 8, 2, 5},
    },
    {
        .name = "Col2Im",
        .since = 18,
        .inputs = OPERANDS({"input", T}, {"image_shape", OSG_INT64, SIZES},
                           {"block_shape", OSG_INT64, SIZES}),
        .outputs = OPERANDS({"output", T}),
        .types = TYPES(CLASSIC_TYPES(T)),
        .attrs = ATTRS(STEP_ATTRS, {"dilations", OSG_ATTR_INTS}),
        .infer = infer_col2im,
        .eval = eval_col2im,
    },
    {0},
};
