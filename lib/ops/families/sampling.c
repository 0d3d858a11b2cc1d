/* Operators that make an image from a grid of positions or from a file's bytes, and such a grid. */
#include "ops/families/common/image.h"

#include <math.h>

typedef enum sample_mode { LINEAR, NEAREST, CUBIC } sample_mode;
typedef enum beyond_edge { ZEROS, BORDER, REFLECTION } beyond_edge;

typedef struct sampler {
    sample_mode mode;
    beyond_edge padding;
    bool align_corners;
    osg_dtype precision;
} sampler;

static void infer_grid_sample(op_call *c)
{
    int rank = of_rank(c, input(c, 0)->rank >= 0 ? 0 : 1, 3, OSG_MAX_RANK)->rank;
    const fact *x = input(c, 0), *grid = if_ranked(c, 1, rank);
    dim *dims = set_rank(c, 0, rank);

    unify(c, dim_at(grid, rank - 1), constant(c, rank - 2),
          "numbers of coordinates and of spatial axes");
    dims[0] = unify(c, dim_at(x, 0), dim_at(grid, 0), "batches of images and of grids");
    dims[1] = dim_at(x, 1);
    for (int i = 2; i < rank; i++)
        dims[i] = dim_at(grid, i - 1);
}

static sampler sampler_of(op_call *c)
{
    /* Opset 20 renamed two modes, and exporters mix the names up. */
    const char *names = "linear nearest cubic bilinear nearest bicubic";

    return (sampler){attr_choice(c, "mode", names) % 3,
                     attr_choice(c, "padding_mode", "zeros border reflection"),
                     attr_int(c->node, "align_corners") != 0,
                     c->in[1]->type == OSG_DOUBLE ? OSG_DOUBLE : OSG_FLOAT};
}

/* From -1 to 1 across the image, to elements. Each step rounds as a runtime's does, which decides
 * the nearest element. */
static double position_of(const sampler *s, double coordinate, int64_t size)
{
    double shifted = round_to(s->precision, coordinate + 1);

    if (s->align_corners)
        return round_to(s->precision, shifted / 2 * (double)(size - 1));
    return round_to(s->precision, round_to(s->precision, shifted * (double)size) - 1) / 2;
}

static int64_t padded_index(const sampler *s, int64_t index, int64_t size)
{
    if (s->padding == ZEROS)
        return index;
    if (s->padding == BORDER || size == 1)
        return MIN(MAX(index, 0), size - 1);
    int64_t period = 2 * (size - s->align_corners);
    int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - !s->align_corners;
}

static stencil stencil_at(op_call *c, const sampler *s, double coordinate, int64_t size)
{
    double at = position_of(s, coordinate, size);
    stencil around = s->mode == CUBIC ? cubic_stencil(c, at)
                                      : linear_stencil(c, s->mode == NEAREST ? nearbyint(at) : at);

    /* onnx moves such a position to the border, and ONNX Runtime each of its neighbours. */
    if (s->mode == CUBIC && s->padding == BORDER && fabs(coordinate) > 1)
        give_up(c);
    for (int i = 0; i < around.count; i++)
        around.at[i] = padded_index(s, around.at[i], size);
    return around;
}

static void eval_grid_sample(op_call *c)
{
    const fact *x = c->in[0], *grid = c->in[1];
    fact *y = &c->out[0];
    sampler s = sampler_of(c);
    int rank = x->rank - 2;
    stencil *around = SCRATCH(c, stencil, rank);

    if (!dtype_is_float(x->type))
        give_up(c);
    need_finite(c);
    int64_t channels = y->shape[1], area = shape_product(y, 2, y->rank);
    spend(c, (double)y->count * pow(s.mode == CUBIC ? 4 : 2, rank));
    for (int64_t point = 0; point < y->shape[0] * area; point++) {
        /* A point lists the last axis first. */
        for (int i = 0; i < rank; i++)
            around[i] =
                stencil_at(c, &s, real_at(grid, (point + 1) * rank - 1 - i), x->shape[2 + i]);
        for (int64_t k = 0, plane = point / area * channels; k < channels; k++, plane++)
            set_real(y, plane * area + point % area, interpolate(x, plane, around));
    }
}

static void infer_affine_grid(op_call *c)
{
    const fact *theta = if_ranked(c, 0, 3), *size = if_ranked(c, 1, 1);
    dim listed = size->rank < 0 ? NULL : dim_plus(size->dims[0], -2);
    dim spatial = unify(c, dim_at(theta, 1), listed, "numbers of spatial axes in theta and size");
    int64_t rank;

    if (!spatial || !osg_dim_as_int(&rank, spatial))
        give_up(c);
    if (rank != 2 && rank != 3)
        reject(c, "needs 2 or 3 spatial axes, and has %s", osg_dim_text(spatial));
    unify(c, dim_at(theta, 2), constant(c, rank + 1), "given and needed columns of theta");
    dim *dims = set_rank(c, 0, rank + 2);
    dims[rank + 1] = spatial;
    const dim *sizes = elements(c, size);
    dims[0] = sizes[0];
    for (int i = 0; i < rank; i++)
        dims[1 + i] = sizes[2 + i];
}

static void eval_affine_grid(op_call *c)
{
    const fact *theta = c->in[0];
    fact *y = &c->out[0];
    int rank = y->rank - 2, corners = attr_int(c->node, "align_corners") != 0;

    need_finite(c);
    if (theta->shape[0] != y->shape[0])
        give_up(c);
    for (walk w = walk_over(c, y->rank, y->shape); !w.done; walk_next(&w)) {
        int64_t row = (w.index[0] * rank + w.index[rank + 1]) * (rank + 1);
        double sum = real_at(theta, row + rank);
        for (int i = 0; i < rank; i++) {
            int64_t steps = y->shape[rank - i] - corners;
            /* A single element has no two corners to align. */
            if (!steps)
                give_up(c);
            sum += real_at(theta, row + i) *
                   ((double)(2 * w.index[rank - i] + !corners) / (double)steps - 1);
        }
        set_real(y, w.position, sum);
    }
}

static void infer_image_decoder(op_call *c)
{
    bool grey = attr_choice(c, "pixel_format", "Grayscale RGB BGR") == 0;

    set_rank(c, 0, 3)[2] = constant(c, grey ? 1 : 3);
}

const op_def sampling_ops[] = {
    {
        .name = "GridSample",
        .since = 16,
        .inputs = OPERANDS({"X", T1}, {"grid", T2}),
        .outputs = OPERANDS({"Y", T1}),
        .types = TYPES({T1, CLASSIC}, {T1, BFLOAT, 22}, LAYER_FLOATS(T2)),
        .attrs = ATTRS({TEXT_ATTR("mode", "bilinear"), .until = 20},
                       {TEXT_ATTR("mode", "linear"), .since = 20},
                       {TEXT_ATTR("padding_mode", "zeros")}, {INT_ATTR("align_corners", 0)}),
        .infer = infer_grid_sample,
        .eval = eval_grid_sample,
    },
    {
        .name = "AffineGrid",
        .since = 20,
        .inputs = OPERANDS({"theta", T}, {"size", OSG_INT64, SIZES}),
        .outputs = OPERANDS({"grid", T}),
        .types = TYPES({T, FLOATS | BFLOAT}),
        .attrs = ATTRS({INT_ATTR("align_corners", 0)}),
        .infer = infer_affine_grid,
        .eval = eval_affine_grid,
    },
    {
        .name = "ImageDecoder",
        .since = 20,
        .inputs = OPERANDS({"encoded_stream", OSG_UINT8}),
        .outputs = OPERANDS({"image", OSG_UINT8}),
        .attrs = ATTRS({TEXT_ATTR("pixel_format", "RGB")}),
        .infer = infer_image_decoder,
    },
    {0},
};
