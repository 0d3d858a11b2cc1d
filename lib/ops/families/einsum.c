/* Einsum. As in numpy and ONNX Runtime, a dim of 1 broadcasts between inputs. */
#include "ops/equation.h"
#include "ops/families/common/walk.h"
#include "ops/families/matmul.h"

typedef struct einsum {
    equation_term *terms, *output;
    dim label_dims[EQUATION_LABELS]; /* NULL if the label is unused, or its dim unknown */
} einsum;

static equation_term *parse(op_call *c)
{
    static const char *const faults[] = {
        [EQUATION_SYNTAX] = "is not well formed",
        [EQUATION_TERM_COUNT] = "does not have one term for each input",
        [EQUATION_RANK] = "does not fit the ranks of the inputs",
        [EQUATION_OUTPUT] = "has an output letter that is repeated or is in no input",
    };
    equation_term *terms = SCRATCH(c, equation_term, c->in_count + 1);
    osg_string equation = attr_text(c->node, "equation");

    for (size_t i = 0; i < c->in_count; i++)
        terms[i].rank = c->in[i]->rank;
    equation_status status = equation_parse(terms, c->in_count, equation);
    if (status == EQUATION_OPEN)
        give_up(c);
    if (status != EQUATION_OK)
        reject(c, "has the equation \"%.*s\", which %s", (int)MIN(equation.size, 80),
               equation.size ? equation.bytes : "", faults[status]);
    return terms;
}

static einsum analyse(op_call *c)
{
    einsum e = {.terms = parse(c)};

    e.output = &e.terms[c->in_count];
    for (size_t i = 0; i < c->in_count; i++) {
        const equation_term *term = &e.terms[i];
        const fact *x = c->in[i];
        for (int axis = 0; axis < term->rank; axis++) {
            int label = term->labels[axis];
            dim size = x->rank < 0 ? dim_unknown(c->pool)
                                   : unify(c, x->dims[equation_axis(term, label)], x->dims[axis],
                                           "dims on a diagonal");
            dim so_far = e.label_dims[label], one = constant(c, 1);
            if (so_far && osg_dim_equal(so_far, one) == NO && osg_dim_equal(size, one) == NO)
                e.label_dims[label] =
                    unify(c, so_far, size, "dims with the same letter in its equation");
            else
                e.label_dims[label] = so_far ? dim_broadcast(so_far, size) : size;
        }
    }
    return e;
}

static void infer_einsum(op_call *c)
{
    einsum e = analyse(c);
    dim *dims = set_rank(c, 0, e.output->rank);

    for (int i = 0; i < e.output->rank; i++)
        dims[i] = e.label_dims[e.output->labels[i]];
}

/* The loops of the kernel: one for each label whose dim is not 1, the longest innermost. */
typedef struct loops {
    int count;
    int labels[EQUATION_LABELS];
    int64_t label_dims[EQUATION_LABELS];
} loops;

static loops loops_of(const einsum *e)
{
    loops nest = {0};

    for (int label = 0; label < EQUATION_LABELS; label++) {
        int64_t size = 1;
        if (!e->label_dims[label] || !osg_dim_as_int(&size, e->label_dims[label]) || size == 1)
            continue;
        int at = nest.count++;
        for (; at > 0 && nest.label_dims[at - 1] > size; at--) {
            nest.labels[at] = nest.labels[at - 1];
            nest.label_dims[at] = nest.label_dims[at - 1];
        }
        nest.labels[at] = label;
        nest.label_dims[at] = size;
    }
    if (!nest.count)
        nest.label_dims[nest.count++] = 1;
    return nest;
}

/* Follows an operand through all loops but the innermost, whose stride comes after theirs. */
static walk follow(op_call *c, const loops *nest, const equation_term *term, const fact *f)
{
    const int64_t *dense = broadcast_strides(c, f, f->rank);
    int64_t *strides = SCRATCH(c, int64_t, nest->count);
    walk w = walk_over(c, nest->count - 1, nest->label_dims);

    for (int i = 0; i < nest->count; i++)
        for (int axis = 0; axis < f->rank; axis++)
            strides[i] += term->labels[axis] == nest->labels[i] ? dense[axis] : 0;
    walk_track(&w, 0, strides);
    return w;
}

static int64_t offset_at(const walk *w, int64_t step)
{
    return w->at[0] + step * w->strides[0][w->rank];
}

static void add_term(op_call *c, fact *sums, const walk *walks, int64_t step)
{
    int64_t to = offset_at(&walks[c->in_count], step);

    if (sums->type == OSG_DOUBLE) {
        double product = 1;
        for (size_t i = 0; i < c->in_count; i++)
            product *= real_at(c->in[i], offset_at(&walks[i], step));
        ((double *)sums->data)[to] += product;
    } else {
        uint64_t product = 1;
        for (size_t i = 0; i < c->in_count; i++)
            product *= (uint64_t)int_at(c->in[i], offset_at(&walks[i], step));
        ((uint64_t *)sums->data)[to] += product;
    }
}

static void eval_einsum(op_call *c)
{
    einsum e = analyse(c);
    loops nest = loops_of(&e);
    fact *y = &c->out[0];
    double work = (double)c->in_count;

    for (int i = 0; i < nest.count; i++)
        work *= (double)nest.label_dims[i];
    spend(c, work);
    give_up_unless_finite(c);
    fact *sums = new_tensor(c, dtype_is_float(y->type) ? OSG_DOUBLE : OSG_INT64, y->rank, y->shape);
    walk *walks = SCRATCH(c, walk, c->in_count + 1);
    for (size_t i = 0; i <= c->in_count; i++)
        walks[i] = follow(c, &nest, &e.terms[i], i < c->in_count ? c->in[i] : y);
    while (!walks->done) {
        for (int64_t step = 0; step < nest.label_dims[nest.count - 1]; step++)
            add_term(c, sums, walks, step);
        for (size_t i = 0; i <= c->in_count; i++)
            walk_next(&walks[i]);
    }
    store_sums(y, sums);
}

static void range_einsum(op_call *c)
{
    einsum e = analyse(c);
    interval range = {1, 1};

    for (size_t i = 0; i < c->in_count; i++)
        range = interval_mul(range, c->in[i]->range);
    for (int label = 0; label < EQUATION_LABELS; label++)
        if (e.label_dims[label] && equation_axis(e.output, label) < 0)
            range = interval_mul(range, dim_bounds(e.label_dims[label]));
    c->out[0].range = unless_overflowing(range);
}

const op_def einsum_ops[] = {
    {
        .name = "Einsum",
        .since = 12,
        .traits = LAYER | WEIGHTED,
        .inputs = OPERANDS({"Inputs", T, DATA, MANY}),
        .outputs = OPERANDS({"Output", T}),
        .types = TYPES({T, NUMBERS}),
        .attrs = ATTRS({"equation", OSG_ATTR_STRING, .required = true}),
        .infer = infer_einsum,
        .eval = eval_einsum,
        .range = range_einsum,
    },
    {0},
};
