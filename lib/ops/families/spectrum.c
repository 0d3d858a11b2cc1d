/* Fourier transforms, windows and the mel filter bank. A signal's last axis has its real part and,
 * if the dim is 2, its imaginary part. */
#include "ops/families/common/named_dims.h"
#include "ops/families/matmul.h"

#include <math.h>

/* A count that an input gives; NULL if it is omitted or not known to be one number. */
static dim count_from(op_call *c, size_t index, int64_t least)
{
    const fact *f = input(c, index);
    dim n = f && f->count == 1 ? fact_element(c->pool, f, 0) : NULL;

    if (n && dim_bounds(n).high < least)
        reject(c, "has %s for its input %s, which must be at least %d", osg_dim_text(n),
               input_def(c->node, index)->name, (int)least);
    return n;
}

/* The spectrum of a real signal is symmetric, so its first half is enough. */
static dim one_side(op_call *c, dim length)
{
    return length ? dim_plus(osg_dim_floor_div(length, constant(c, 2)), 1) : NULL;
}

/* A transform of `length` points, between lines of which `given` and `wanted` points exist. */
typedef struct transform {
    int64_t length, given, wanted;
    int64_t from_parts, to_parts;
    bool inverse;
    bool from_one_side;
    const double *window; /* NULL for none */
    double *cosines, *sines;
} transform;

static void prepare(op_call *c, transform *t, int64_t lines)
{
    if (t->from_parts != 1 && t->from_parts != 2)
        give_up(c);
    give_up_unless_finite(c);
    spend(c, (double)lines * (double)t->wanted * (double)t->given + (double)t->length);
    t->cosines = SCRATCH(c, double, t->length);
    t->sines = SCRATCH(c, double, t->length);
    for (int64_t i = 0; i < t->length; i++) {
        double angle = 2 * M_PI * (double)i / (double)t->length;
        t->cosines[i] = cos(angle);
        t->sines[i] = t->inverse ? sin(angle) : -sin(angle);
    }
}

static double weight_of(const transform *t, int64_t point)
{
    if (t->window)
        return t->window[point];
    /* In a one-sided spectrum a point also stands for its mirror image, if it has one. */
    return t->from_one_side && point && 2 * point != t->length ? 2 : 1;
}

/* `from`, `to` and `stride` count points. */
static void transform_line(const transform *t, const double *x, int64_t from, fact *y, int64_t to,
                           int64_t stride)
{
    for (int64_t k = 0; k < t->wanted; k++) {
        double sums[2] = {0, 0};
        for (int64_t n = 0, turn = 0; n < t->given; n++, turn = (turn + k) % t->length) {
            const double *point = x + (from + n * stride) * t->from_parts;
            double weight = weight_of(t, n), re = weight * point[0];
            double im = t->from_parts == 2 ? weight * point[1] : 0;
            sums[0] += re * t->cosines[turn] - im * t->sines[turn];
            sums[1] += re * t->sines[turn] + im * t->cosines[turn];
        }
        for (int part = 0; part < (t->to_parts == 2 ? 2 : 1); part++)
            set_real(y, (to + k * stride) * t->to_parts + part,
                     t->inverse ? sums[part] / (double)t->length : sums[part]);
    }
}

static bool makes_real_signal(op_call *c)
{
    return attr_int(c->node, "inverse") && attr_int(c->node, "onesided");
}

static int dft_axis(op_call *c)
{
    const fact *given = operand(c, "axis");
    int rank = c->in[0]->rank, axis = axis_in(c, given ? known_int(c, given) : -2, rank);

    /* Before opset 20, some runtimes take -1 for the last axis of the signal. */
    if (axis == rank - 1)
        give_up(c);
    return axis;
}

static dim dft_length(op_call *c, int axis)
{
    dim size = c->in[0]->dims[axis];

    if (input(c, 1))
        return count_from(c, 1, 1);
    return makes_real_signal(c) ? dim_times(dim_plus(size, -1), 2) : size;
}

static void infer_dft(op_call *c)
{
    const fact *x = of_rank(c, 0, 2, OSG_MAX_RANK);
    bool one_sided = attr_int(c->node, "onesided");

    /* ONNX Runtime reads a matrix as a batch of real signals, and adds an axis. */
    if (x->rank == 2)
        give_up(c);
    dim *dims = set_rank(c, 0, x->rank);
    dims[x->rank - 1] = constant(c, makes_real_signal(c) ? 1 : 2);
    int axis = one_sided || input(c, 1) ? dft_axis(c) : -1;
    for (int i = 0; i < x->rank - 1; i++)
        dims[i] = x->dims[i];
    if (axis >= 0)
        dims[axis] = one_sided && !makes_real_signal(c) ? one_side(c, dft_length(c, axis))
                                                        : dft_length(c, axis);
}

static void eval_dft(op_call *c)
{
    const fact *x = c->in[0];
    fact *y = &c->out[0];
    int axis = dft_axis(c);
    int64_t length = 0;

    if (y->count <= 0 || !x->count || !osg_dim_as_int(&length, dft_length(c, axis)) || length < 1)
        give_up(c);
    int64_t outer = shape_product(x, 0, axis), inner = shape_product(x, axis + 1, x->rank - 1);
    transform t = {
        .length = length,
        .given = MIN(x->shape[axis], makes_real_signal(c) ? length / 2 + 1 : length),
        .wanted = y->shape[axis],
        .from_parts = x->shape[x->rank - 1],
        .to_parts = y->shape[y->rank - 1],
        .inverse = attr_int(c->node, "inverse"),
        .from_one_side = makes_real_signal(c),
    };
    const double *values = known_reals(c, x);

    prepare(c, &t, outer * inner);
    for (int64_t i = 0; i < outer; i++)
        for (int64_t j = 0; j < inner; j++)
            transform_line(&t, values, i * x->shape[axis] * inner + j, y, i * t.wanted * inner + j,
                           inner);
}

static dim frame_length(op_call *c)
{
    dim length = count_from(c, 3, 0);

    MATCH(c, 2, &length);
    return length;
}

static void infer_stft(op_call *c)
{
    dim step = count_from(c, 1, 1), frame = frame_length(c), frames = NULL;
    dim samples = input_dim(c, 0, 1);

    /* PyTorch leaves out the last axis of a real signal, and ONNX Runtime accepts that. */
    if (input_rank(c, 0) >= 0)
        of_rank(c, 0, 2, 3);
    /* Runtimes differ on a frame that is longer than the signal. */
    if (step && frame && samples && dim_less(samples, frame) != YES)
        frames = dim_plus(osg_dim_floor_div(osg_dim_sub(samples, frame), step), 1);
    SET_DIMS(c, 0, input_dim(c, 0, 0), frames,
             attr_int(c->node, "onesided") ? one_side(c, frame) : frame, constant(c, 2));
}

static void eval_stft(op_call *c)
{
    const fact *x = c->in[0], *window = input(c, 2);
    fact *y = &c->out[0];
    int64_t length = 0;

    if (y->count <= 0 || !osg_dim_as_int(&length, frame_length(c)) || length < 1)
        give_up(c);
    int64_t step = known_int(c, c->in[1]), frames = y->shape[1];
    transform t = {
        .length = length,
        .given = length,
        .wanted = y->shape[2],
        .from_parts = x->rank == 3 ? x->shape[2] : 1,
        .to_parts = 2,
        .window = window ? known_reals(c, window) : NULL,
    };
    const double *values = known_reals(c, x);

    /* ONNX Runtime frames a complex signal otherwise than onnx does. */
    if (t.from_parts != 1)
        give_up(c);
    prepare(c, &t, y->shape[0] * frames);
    for (int64_t i = 0; i < y->shape[0] * frames; i++)
        transform_line(&t, values, i / frames * x->shape[1] + i % frames * step, y, i * t.wanted,
                       1);
}

static void infer_window(op_call *c)
{
    set_type(c, 0, attr_int(c->node, "output_datatype"));
    SET_DIMS(c, 0, count_from(c, 0, 0));
}

/* The row's detail has the coefficients of a sum of cosines. */
static void eval_window(op_call *c)
{
    const double *terms = c->node->op->detail;
    fact *y = &c->out[0];

    /* As an integer the peak is 0 or 1, depending on the runtime's rounding. */
    if (y->count < 0 || !dtype_is_float(y->type))
        give_up(c);
    int64_t period = attr_flag(c, "periodic") ? y->count : y->count - 1;
    if (y->count && !period)
        give_up(c);
    for (int64_t i = 0; i < y->count; i++) {
        double angle = 2 * M_PI * (double)i / (double)period;
        set_real(y, i, terms[0] - terms[1] * cos(angle) + terms[2] * cos(2 * angle));
    }
}

static void range_of_weights(op_call *c)
{
    c->out[0].range = (interval){0, 1};
}

static void infer_mel_weights(op_call *c)
{
    set_type(c, 0, attr_int(c->node, "output_datatype"));
    SET_DIMS(c, 0, one_side(c, count_from(c, 1, 0)), count_from(c, 0, 0));
}

static double mel_of(double hertz)
{
    return 2595 * log10(1 + hertz / 700);
}

/* The bins of `count` frequencies that are evenly spaced in mels. */
static const int64_t *mel_corners(op_call *c, int64_t count)
{
    double low = mel_of(known_real(c, c->in[3])), high = mel_of(known_real(c, c->in[4]));
    double points = known_real(c, c->in[1]) + 1, rate = known_real(c, c->in[2]);
    int64_t *corners = SCRATCH(c, int64_t, count);

    for (int64_t i = 0; i < count; i++) {
        double mel = low + (high - low) / (double)count * (double)i;
        double bin = points * 700 * (pow(10, mel / 2595) - 1) / rate;
        bool depends_on_rounding = bin > 0 && fabs(bin - round(bin)) < 1e-9 * bin;
        if (!(low <= high && bin >= 0 && bin < (double)c->out[0].shape[0]) || depends_on_rounding)
            give_up(c);
        corners[i] = (int64_t)bin;
    }
    return corners;
}

static void eval_mel_weights(op_call *c)
{
    fact *y = &c->out[0];

    if (y->count <= 0)
        give_up(c);
    int64_t bands = y->shape[1];
    const int64_t *corners = mel_corners(c, bands + 2);
    for (int64_t band = 0; band < bands; band++) {
        int64_t left = corners[band], peak = corners[band + 1], right = corners[band + 2];
        for (int64_t bin = left; bin < peak; bin++)
            set_real(y, bin * bands + band, (double)(bin - left) / (double)(peak - left));
        set_real(y, peak * bands + band, 1);
        for (int64_t bin = peak + 1; bin < right; bin++)
            set_real(y, bin * bands + band, (double)(right - bin) / (double)(right - peak));
    }
}

#define SIGNAL_TYPES TYPES({T1, FLOATS | BFLOAT}, {T2, INDEX_INTS})

/* clang-format off */
#define WINDOW(op, ...)                                                                 \
    {                                                                                   \
        .name = op, .since = 17,                                                        \
        .inputs = OPERANDS({"size", T1, SIZES}), .outputs = OPERANDS({"output", T2}), \
        .types = TYPES({T1, INDEX_INTS}, {T2, NUMBERS | BFLOAT}),                       \
        .attrs = ATTRS({INT_ATTR("output_datatype", 1)}, {INT_ATTR("periodic", 1)}),    \
        .infer = infer_window, .eval = eval_window, .range = range_of_weights,          \
        .detail = (const double[]){__VA_ARGS__},                                        \
    }
/* clang-format on */

const op_def spectrum_ops[] = {
    {
        .name = "DFT",
        .since = 17,
        .inputs = OPERANDS({"input", T1}, {"dft_length", T2, SIZES, OPTIONAL},
                           {"axis", OSG_INT64, AXES, OPTIONAL, .since = 20}),
        .outputs = OPERANDS({"output", T1}),
        .types = SIGNAL_TYPES,
        .attrs = ATTRS({INT_ATTR("axis", 1), .until = 20}, {INT_ATTR("inverse", 0)},
                       {INT_ATTR("onesided", 0)}),
        .infer = infer_dft,
        .eval = eval_dft,
    },
    {
        .name = "STFT",
        .since = 17,
        .inputs = OPERANDS({"signal", T1}, {"frame_step", T2, SIZES},
                           {"window", T1, DATA, OPTIONAL}, {"frame_length", T2, SIZES, OPTIONAL}),
        .outputs = OPERANDS({"output", T1}),
        .types = SIGNAL_TYPES,
        .attrs = ATTRS({INT_ATTR("onesided", 1)}),
        .infer = infer_stft,
        .eval = eval_stft,
    },
    WINDOW("HannWindow", 0.5, 0.5, 0),
    WINDOW("HammingWindow", 25.0 / 46, 21.0 / 46, 0),
    WINDOW("BlackmanWindow", 0.42, 0.5, 0.08),
    {
        .name = "MelWeightMatrix",
        .since = 17,
        .inputs = OPERANDS({"num_mel_bins", T2, SIZES}, {"dft_length", T2, SIZES},
                           {"sample_rate", T2, CONTROL}, {"lower_edge_hertz", T1, CONTROL},
                           {"upper_edge_hertz", T1, CONTROL}),
        .outputs = OPERANDS({"output", T3}),
        .types = TYPES({T1, FLOATS | BFLOAT}, {T2, INDEX_INTS}, {T3, NUMBERS | BFLOAT}),
        .attrs = ATTRS({INT_ATTR("output_datatype", 1)}),
        .infer = infer_mel_weights,
        .eval = eval_mel_weights,
        .range = range_of_weights,
    },
    {0},
};
