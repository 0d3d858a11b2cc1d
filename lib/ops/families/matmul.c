/* Matrix products, plain and quantised, and the determinant. */
#include "ops/families/matmul.h"

#include "ops/families/common/named_dims.h"
#include "ops/families/common/walk.h"

#include <math.h>

/* A vector counts as one row on the left, and as one column on the right. */
static int batch_rank(const fact *f)
{
    return MAX(f->rank - 2, 0);
}

void set_product_shape(op_call *c, const fact *a, const fact *b)
{
    int batch = MAX(batch_rank(a), batch_rank(b));
    dim *dims = set_rank(c, 0, batch + (a->rank > 1) + (b->rank > 1));

    if (osg_dim_equal(a->dims[a->rank - 1], b->dims[batch_rank(b)]) == NO)
        reject(c, "cannot multiply %s by %s: the inner dims differ", shape_text(c, a),
               shape_text(c, b));
    broadcast_into(c, dims, batch, a->dims, batch_rank(a));
    broadcast_into(c, dims, batch, b->dims, batch_rank(b));
    if (a->rank > 1)
        dims[batch++] = a->dims[a->rank - 2];
    if (b->rank > 1)
        dims[batch] = b->dims[b->rank - 1];
}

static void infer_product_with(op_call *c, size_t right)
{
    const fact *a = of_rank(c, 0, 1, OSG_MAX_RANK);
    set_product_shape(c, a, of_rank(c, right, 1, OSG_MAX_RANK));
}

void infer_matmul(op_call *c)
{
    infer_product_with(c, 1);
}

static void infer_qlinear_matmul(op_call *c)
{
    infer_product_with(c, 3);
}

static void add_real_product(double *y, const double *a, const double *b, int64_t rows,
                             int64_t inner, int64_t columns)
{
    for (int64_t i = 0; i < rows; i++)
        for (int64_t k = 0; k < inner; k++)
            for (int64_t j = 0; j < columns; j++)
                y[i * columns + j] += a[i * inner + k] * b[k * columns + j];
}

/* Unsigned, so that it wraps. */
static void add_whole_product(uint64_t *y, const int64_t *a, const int64_t *b, int64_t rows,
                              int64_t inner, int64_t columns)
{
    for (int64_t i = 0; i < rows; i++)
        for (int64_t k = 0; k < inner; k++)
            for (int64_t j = 0; j < columns; j++)
                y[i * columns + j] += (uint64_t)a[i * inner + k] * (uint64_t)b[k * columns + j];
}

static const int64_t *batch_strides(op_call *c, const fact *f, int rank)
{
    return broadcast_strides(c, &(fact){.rank = batch_rank(f), .shape = f->shape}, rank);
}

/* The product in the shape of output 0, as DOUBLE or INT64. */
static fact *wide_product(op_call *c, const fact *a, const fact *b)
{
    bool real = dtype_is_float(a->type);
    fact *y = new_tensor(c, real ? OSG_DOUBLE : OSG_INT64, c->out[0].rank, c->out[0].shape);
    int batch = MAX(batch_rank(a), batch_rank(b));
    int64_t rows = a->rank > 1 ? a->shape[a->rank - 2] : 1, inner = a->shape[a->rank - 1];
    int64_t columns = b->rank > 1 ? b->shape[b->rank - 1] : 1;

    if (!y->count)
        return y;
    spend(c, (double)y->count * (double)inner);
    const void *left = real ? (const void *)known_reals(c, a) : known_ints(c, a);
    const void *right = real ? (const void *)known_reals(c, b) : known_ints(c, b);
    walk w = walk_over(c, batch, y->shape);
    walk_track(&w, 0, batch_strides(c, a, batch));
    walk_track(&w, 0, batch_strides(c, b, batch));
    for (; !w.done; walk_next(&w)) {
        int64_t to = w.position * rows * columns;
        int64_t from_a = w.at[0] * rows * inner, from_b = w.at[1] * inner * columns;
        if (real)
            add_real_product((double *)y->data + to, (const double *)left + from_a,
                             (const double *)right + from_b, rows, inner, columns);
        else
            add_whole_product((uint64_t *)y->data + to, (const int64_t *)left + from_a,
                              (const int64_t *)right + from_b, rows, inner, columns);
    }
    return y;
}

void store_sums(fact *y, const fact *sums)
{
    for (int64_t i = 0; i < y->count; i++) {
        if (sums->type == OSG_DOUBLE)
            set_real(y, i, real_at(sums, i));
        else
            set_int(y, i, int_at(sums, i));
    }
}

void give_up_unless_finite(op_call *c)
{
    for (size_t i = 0; i < c->in_count; i++)
        for (int64_t k = 0; c->in[i] && k < c->in[i]->count; k++)
            if (!isfinite(real_at(c->in[i], k)))
                give_up(c);
}

static void eval_matmul(op_call *c)
{
    store_sums(&c->out[0], wide_product(c, c->in[0], c->in[1]));
}

/* Of the sums of products along an axis of the first input. */
static interval product_range(op_call *c, int axis, interval a, interval b)
{
    dim inner = input_dim(c, 0, axis);
    return interval_mul(interval_mul(a, b), inner ? dim_bounds(inner) : (interval){0, OSG_DIM_MAX});
}

static void range_matmul(op_call *c)
{
    c->out[0].range = unless_overflowing(product_range(c, -1, c->in[0]->range, c->in[1]->range));
}

void infer_gemm(op_call *c)
{
    dim rows = NULL, inner = NULL, columns = NULL;
    bool turn_a = attr_int(c->node, "transA"), turn_b = attr_int(c->node, "transB");

    MATCH(c, 0, turn_a ? &inner : &rows, turn_a ? &rows : &inner);
    MATCH(c, 1, turn_b ? &columns : &inner, turn_b ? &inner : &columns);
    dim dims[] = {rows, columns};
    if (input_rank(c, 2) >= 0)
        of_rank(c, 2, 0, 2);
    for (int i = 1; i <= 2; i++) {
        dim size = input_dim(c, 2, -i);
        if (size && osg_dim_equal(size, constant(c, 1)) == NO)
            dims[2 - i] = unify(c, dims[2 - i], size, "dims of the product and of C");
    }
    set_dims(c, 0, 2, dims);
}

static const fact *gemm_factor(op_call *c, const fact *f, const char *flag)
{
    if (!attr_int(c->node, flag))
        return f;
    fact *turned = new_tensor(c, f->type, 2, (int64_t[]){f->shape[1], f->shape[0]});
    if (f->count)
        copy_strided(c, turned, f, 0, 2, turned->shape, (int64_t[]){1, f->shape[1]});
    return turned;
}

/* The standard does not say how integers round when they are scaled by a fraction. */
static int64_t whole_factor(op_call *c, const char *name)
{
    float x = attr_float(c->node, name);

    if (x != truncf(x) || fabsf(x) > 0x1p30F)
        give_up(c);
    return (int64_t)x;
}

static void eval_gemm(op_call *c)
{
    double alpha = attr_float(c->node, "alpha"), beta = attr_float(c->node, "beta");
    const fact *a = gemm_factor(c, c->in[0], "transA");
    const fact *sums = wide_product(c, a, gemm_factor(c, c->in[1], "transB"));
    /* With a beta of 0, not even a NaN in C counts. */
    const fact *addend = beta != 0 ? input(c, 2) : NULL;
    fact *y = &c->out[0];
    bool real = dtype_is_float(y->type);
    uint64_t whole_alpha = real ? 0 : whole_factor(c, "alpha");
    uint64_t whole_beta = real || !addend ? 0 : whole_factor(c, "beta");

    for (walk w = walk_broadcast(c, y, addend, NULL, NULL); !w.done; walk_next(&w)) {
        int64_t i = w.position;
        if (real)
            set_real(y, i,
                     alpha * real_at(sums, i) + (addend ? beta * real_at(addend, w.at[0]) : 0));
        else
            set_int(y, i,
                    (int64_t)(whole_alpha * (uint64_t)int_at(sums, i) +
                              (addend ? whole_beta * (uint64_t)int_at(addend, w.at[0]) : 0)));
    }
}

static interval scaled_range(op_call *c, interval range, const char *name)
{
    int64_t factor = whole_factor(c, name);
    return unless_overflowing(interval_mul(range, (interval){factor, factor}));
}

static void range_gemm(op_call *c)
{
    int inner = attr_int(c->node, "transA") ? 0 : 1;
    interval product = product_range(c, inner, c->in[0]->range, c->in[1]->range);
    interval sum = scaled_range(c, product, "alpha");

    if (input(c, 2))
        sum = interval_add(sum, scaled_range(c, c->in[2]->range, "beta"));
    c->out[0].range = unless_overflowing(sum);
}

/* A scale or a zero point of the left or the right factor, shaped so that it broadcasts: it is one
 * number, or one for each row on the left and for each column on the right. */
static const fact *parameter_of(op_call *c, const fact *factor, const fact *parameter, bool left)
{
    if (parameter->count == 1)
        return parameter;
    if (parameter->rank == 1 && left) {
        fact *column = new_tensor(c, parameter->type, 2, (int64_t[]){parameter->count, 1});
        copy_run(column, 0, parameter, 0, parameter->count);
        parameter = column;
    }
    if (factor->rank < 2 || parameter->rank > factor->rank)
        give_up(c);
    for (int i = 1; i <= parameter->rank; i++) {
        int64_t size = parameter->shape[parameter->rank - i];
        bool is_inner = i == (left ? 1 : 2);
        if (size != 1 && (is_inner || size != factor->shape[factor->rank - i]))
            give_up(c);
    }
    return parameter;
}

static const fact *centred(op_call *c, const fact *factor, const fact *zero, bool left)
{
    if (!dtype_is_integer(factor->type))
        give_up(c);
    if (!zero)
        return factor;
    zero = parameter_of(c, factor, zero, left);
    fact *f = new_tensor(c, OSG_INT64, factor->rank, factor->shape);
    for (walk w = walk_broadcast(c, f, zero, NULL, NULL); !w.done; walk_next(&w))
        set_int(f, w.position, int_at(factor, w.position) - int_at(zero, w.at[0]));
    return f;
}

static void eval_matmul_integer(op_call *c)
{
    const fact *a = centred(c, c->in[0], input(c, 2), true);
    store_sums(&c->out[0], wide_product(c, a, centred(c, c->in[1], input(c, 3), false)));
}

static interval centred_range(op_call *c, size_t factor)
{
    const fact *zero = input(c, factor + 2);
    return interval_sub(c->in[factor]->range, zero ? zero->range : (interval){0, 0});
}

static void range_matmul_integer(op_call *c)
{
    c->out[0].range =
        unless_overflowing(product_range(c, -1, centred_range(c, 0), centred_range(c, 1)));
}

static void eval_qlinear_matmul(op_call *c)
{
    const fact *a = centred(c, c->in[0], c->in[2], true);
    const fact *b = centred(c, c->in[3], c->in[5], false);
    const fact *a_scale = parameter_of(c, a, c->in[1], true);
    const fact *b_scale = parameter_of(c, b, c->in[4], false);
    fact *y = &c->out[0];

    if (!dtype_is_integer(y->type) || c->in[6]->count != 1 || c->in[7]->count != 1 ||
        (MIN(a->rank, b->rank) < 2 && (a_scale->count != 1 || b_scale->count != 1)))
        give_up(c);
    const fact *sums = wide_product(c, a, b);
    float y_scale = (float)real_at(c->in[6], 0);
    for (walk w = walk_broadcast(c, y, a_scale, b_scale, NULL); !w.done; walk_next(&w)) {
        /* In single precision as runtimes do it, since that decides the ties. */
        float scale = (float)real_at(a_scale, w.at[0]) * (float)real_at(b_scale, w.at[1]) / y_scale;
        double level = nearbyintf((float)int_at(sums, w.position) * scale) + real_at(c->in[7], 0);
        set_real(y, w.position, level);
        /* Out of range, onnx's published results wrap and ONNX Runtime saturates. */
        if (real_at(y, w.position) != level)
            give_up(c);
    }
}

static void infer_det(op_call *c)
{
    const fact *x = of_rank(c, 0, 2, OSG_MAX_RANK);

    unify(c, x->dims[x->rank - 2], x->dims[x->rank - 1], "numbers of rows and columns");
    set_dims(c, 0, x->rank - 2, x->dims);
}

/* By elimination with partial pivoting, in place. */
static double determinant(double *m, int64_t size)
{
    double product = 1;

    for (int64_t k = 0; k < size; k++) {
        double *row = m + k * size, *pivot = row;
        for (int64_t i = k + 1; i < size; i++)
            if (fabs(m[i * size + k]) > fabs(pivot[k]))
                pivot = m + i * size;
        if (pivot[k] == 0)
            return 0;
        product *= pivot == row ? pivot[k] : -pivot[k];
        for (int64_t j = k; j < size; j++) {
            double held = row[j];
            row[j] = pivot[j];
            pivot[j] = held;
        }
        for (int64_t i = k + 1; i < size; i++)
            for (int64_t j = k + 1; j < size; j++)
                m[i * size + j] -= m[i * size + k] / row[k] * row[j];
    }
    return product;
}

static void eval_det(op_call *c)
{
    const fact *x = c->in[0];
    int64_t size = x->shape[x->rank - 1];
    double *m = SCRATCH(c, double, x->count);

    spend(c, (double)x->count * (double)size);
    give_up_unless_finite(c);
    for (int64_t i = 0; i < x->count; i++)
        m[i] = real_at(x, i);
    for (int64_t i = 0; i < c->out[0].count; i++)
        set_real(&c->out[0], i, determinant(m + i * size * size, size));
}

#define PRODUCT_TYPES TYPES({T, FLOATS}, {T, WIDE_INTS, 9}, {T, BFLOAT, 13})

const op_def matmul_ops[] = {
    {
        .name = "MatMul",
        .since = 1,
        .traits = LAYER | WEIGHTED,
        .inputs = OPERANDS({"A", T}, {"B", T}),
        .outputs = OPERANDS({"Y", T}),
        .types = PRODUCT_TYPES,
        .infer = infer_matmul,
        .eval = eval_matmul,
        .range = range_matmul,
    },
    {
        .name = "Gemm",
        .since = 7,
        .traits = LAYER | WEIGHTED,
        .inputs = OPERANDS({"A", T}, {"B", T}, {"C", T, .until = 11},
                           {"C", T, DATA, OPTIONAL, .since = 11}),
        .outputs = OPERANDS({"Y", T}),
        .types = PRODUCT_TYPES,
        .attrs = ATTRS(GEMM_ATTRS),
        .infer = infer_gemm,
        .eval = eval_gemm,
        .range = range_gemm,
    },
    {
        .name = "MatMulInteger",
        .since = 10,
        .traits = WEIGHTED,
        .inputs = OPERANDS({"A", T1}, {"B", T2}, {"a_zero_point", T1, DATA, OPTIONAL},
                           {"b_zero_point", T2, DATA, OPTIONAL}),
        .outputs = OPERANDS({"Y", OSG_INT32}),
        .types = TYPES({T1, BYTE_INTS}, {T2, BYTE_INTS}),
        .infer = infer_matmul,
        .eval = eval_matmul_integer,
        .range = range_matmul_integer,
    },
    {
        .name = "QLinearMatMul",
        .since = 10,
        .traits = WEIGHTED,
        .inputs =
            OPERANDS({"a", T1}, {"a_scale", T}, {"a_zero_point", T1}, {"b", T2}, {"b_scale", T},
                     {"b_zero_point", T2}, {"y_scale", T}, {"y_zero_point", T3}),
        .outputs = OPERANDS({"y", T3}),
        .types = TYPES({T, ONLY(OSG_FLOAT)}, {T, ONLY(OSG_FLOAT16) | BFLOAT, 21}, {T1, BYTE_INTS},
                       {T1, FLOAT8S, 21}, {T2, BYTE_INTS}, {T2, FLOAT8S, 21}, {T3, BYTE_INTS},
                       {T3, FLOAT8S, 21}),
        .infer = infer_qlinear_matmul,
        .eval = eval_qlinear_matmul,
    },
    {
        .name = "Det",
        .since = 11,
        X_TO_Y,
        .types = TYPES({T, FLOATS}, {T, BFLOAT, 22}),
        .infer = infer_det,
        .eval = eval_det,
    },
    {0},
};
