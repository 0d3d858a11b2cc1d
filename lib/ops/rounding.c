#include "ops/checks.h"

#include <math.h>

/* The largest relative difference that we expect between a runtime's number and ours. */
static const double largest_error = 0x1p-16;

static bool has_floats(const fact *f)
{
    return f && f->data && ONLY(f->type) & (FLOATS | BFLOAT);
}

/* Round results, such as 2^3 or a sum of ones, are exact in every runtime. */
static bool is_round(const fact *f)
{
    for (int64_t i = 0; i < f->count; i++)
        if (real_at(f, i) * 256 != floor(real_at(f, i) * 256))
            return false;
    return true;
}

static bool jumps(const op_call *c)
{
    for (size_t i = 0; i < c->node->output_count; i++)
        if (is_wanted(c, i) && c->out[i].data && !has_floats(&c->out[i]))
            return true;
    return c->node->op->traits & (ROUNDS | COMPARES) && !(c->node->op->traits & CONVERTS);
}

static const fact *scaled(op_call *c, const fact *f, double factor)
{
    fact *copy = new_tensor(c, f->type, f->rank, f->shape);

    for (int64_t i = 0; i < f->count; i++)
        set_real(copy, i, real_at(f, i) * factor);
    return copy;
}

static void need_same_result(op_call *c, double factor)
{
    const fact **in = SCRATCH(c, const fact *, c->in_count);
    op_call again = *c;

    for (size_t i = 0; i < c->in_count; i++) {
        const fact *f = c->in[i];
        in[i] = has_floats(f) && f->approximate ? scaled(c, f, factor) : f;
    }
    again.in = in;
    again.out = SCRATCH(c, fact, c->out_count);
    for (size_t i = 0; i < c->out_count; i++) {
        again.out[i] = c->out[i];
        if (c->out[i].data)
            again.out[i].data = scratch(c, c->out[i].count, element_size(c->out[i].type));
    }
    c->node->op->eval(&again);
    for (size_t i = 0; i < c->out_count; i++)
        if (is_wanted(c, i) && !fact_equal(&again.out[i], &c->out[i]) &&
            !(has_floats(&c->out[i]) && !is_round(&c->out[i])))
            give_up(c);
}

void follow_rounding(op_call *c)
{
    const op_traits exact = IEEE_EXACT | MOVES | SELECTS | COMPARES | ROUNDS | CONVERTS | HAS_BODY;
    bool inherited = false, computed = false;

    for (size_t i = 0; i < c->in_count; i++) {
        bool is_read = has_floats(c->in[i]) && input_def(c->node, i)->role < SHAPE_ONLY;
        inherited |= is_read && c->in[i]->approximate;
        computed |= is_read && !(c->node->op->traits & exact);
    }
    bool decides = inherited && !(c->node->op->traits & HAS_BODY) && jumps(c);
    if (decides) {
        need_same_result(c, 1 + largest_error);
        need_same_result(c, 1 - largest_error);
    }
    for (size_t i = 0; (inherited || computed) && i < c->out_count; i++) {
        fact *y = &c->out[i];
        y->approximate = has_floats(y) && ((inherited && !decides) || !is_round(y));
    }
}
