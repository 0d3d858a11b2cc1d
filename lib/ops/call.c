/* Applies a row to a node: its signature, shapes, then data or formulas, then bounds. */
#include "ops/checks.h"

void reject(op_call *c, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    c->problem = arena_vprintf(c->arena, format, args);
    va_end(args);
    give_up(c);
}

void give_up(op_call *c)
{
    longjmp(*c->escape, 1);
}

static void charge(op_call *c, int64_t *left, double amount)
{
    if (!(amount <= (double)*left)) {
        c->exhausted = true;
        give_up(c);
    }
    *left -= (int64_t)amount;
}

void spend(op_call *c, double work)
{
    charge(c, &c->budget->work, work);
}

void *scratch(op_call *c, int64_t count, size_t size)
{
    if (count < 0)
        give_up(c);
    charge(c, &c->budget->memory, (double)count * (double)size);
    void *block = arena_array(c->arena, count, size);
    if (!block)
        give_up(c);
    return block;
}

/* Whether `stage` ran to its end. */
static bool attempt(op_call *c, void (*stage)(op_call *c))
{
    jmp_buf here;

    c->escape = &here;
    if (setjmp(here)) {
        c->escape = NULL;
        return false;
    }
    stage(c);
    c->escape = NULL;
    return true;
}

static void settle_shapes(op_call *c)
{
    for (size_t i = 0; i < c->out_count; i++) {
        fact *f = &c->out[i];
        if (!fact_settle(f, c->arena, c->pool))
            give_up(c);
        for (int axis = 0; axis < f->rank && is_wanted(c, i); axis++)
            if (dim_bounds(f->dims[axis]).high < 0)
                reject(c, "would give the shape %s, which has a negative dim", shape_text(c, f));
    }
}

static bool can_evaluate(const op_call *c)
{
    const op_def *op = c->node->op;

    if (!op->eval || (op->traits & QUANTIZES && !c->through_quantized) ||
        (op->traits & HAS_BODY && !c->evaluating))
        return false;
    for (size_t i = 0; i < c->in_count; i++) {
        const fact *f = c->in[i];
        op_role role = input_def(c->node, i)->role;
        if (f && !(role == TYPE_ONLY    ? f->type != OSG_UNDEFINED
                   : role == SHAPE_ONLY ? f->type != OSG_UNDEFINED && f->shape
                                        : fact_is_known(f)))
            return false;
    }
    return true;
}

static void run_kernel(op_call *c)
{
    for (size_t i = 0; i < c->out_count; i++) {
        fact *f = &c->out[i];
        if (f->count > c->largest && is_wanted(c, i)) {
            c->exhausted = true;
            give_up(c);
        }
        if (f->count < 0 || f->kind != KIND_TENSOR)
            continue;
        if (!element_size(f->type))
            give_up(c);
        spend(c, (double)f->count);
        f->data = scratch(c, f->count, element_size(f->type));
    }
    c->node->op->eval(c);
    follow_rounding(c);
}

static bool outputs_are_known(const op_call *c)
{
    for (size_t i = 0; i < c->node->output_count; i++)
        if (is_wanted(c, i) && !fact_is_known(&c->out[i]))
            return false;
    return true;
}

static bool takes_formulas(const fact *f)
{
    return f->kind == KIND_TENSOR && type_is_symbolic(f->type) && f->count >= 0 &&
           f->count <= SMALL_SYMBOLIC;
}

/* A formula never overflows, but a tensor's integers do. Arithmetic on dims alone is taken to
 * fit 64 bits, as any count of elements does. */
static bool fits(dim d, osg_dtype type)
{
    interval bounds = dim_bounds(d);

    if (type != OSG_INT64)
        return interval_within(bounds, type_range(type));
    dim left, right;
    dim_form form = dim_split(&left, &right, d);
    if (interval_is_finite(bounds) || form == DIM_CONSTANT || form == DIM_SYMBOL)
        return true;
    if (form == DIM_MINIMUM || form == DIM_MAXIMUM)
        return fits(left, type) && fits(right, type);
    return !(osg_dim_flags_of(d) & OSG_DIM_DATA) && bounds.low < INT64_MAX / 2 &&
           bounds.high > INT64_MIN / 2;
}

/* Fills in each of data, formulas and bounds from the other two. */
static void settle_elements(op_call *c, fact *f)
{
    bool single_value = f->range.low == f->range.high && f->type != OSG_UINT64;

    if (f->count == 0 && element_size(f->type) && !f->data)
        f->data = scratch(c, 0, 1);
    if (!f->data && takes_formulas(f) && (f->elems || single_value || f->count <= FEW_UNKNOWNS)) {
        dim *elems = SCRATCH(c, dim, f->count);
        interval range = {INT64_MAX, INT64_MIN};
        bool numbers = true;
        for (int64_t i = 0, n; i < f->count; i++) {
            dim d = f->elems ? f->elems[i] : NULL;
            elems[i] =
                d && fits(d, f->type) ? d : dim_symbol(c->pool, NULL, f->range, OSG_DIM_DATA);
            range = i ? interval_join(range, dim_bounds(elems[i])) : dim_bounds(elems[i]);
            numbers = numbers && osg_dim_as_int(&n, elems[i]);
        }
        f->range = interval_meet(f->range, range);
        f->elems = elems;
        f->data = numbers ? scratch(c, f->count, element_size(f->type)) : NULL;
        for (int64_t i = 0, n; numbers && i < f->count && osg_dim_as_int(&n, elems[i]); i++)
            set_int(f, i, n);
    }
    if (f->data) {
        f->elems = NULL;
        f->range = data_range(f);
    }
}

static void settle_outputs(op_call *c)
{
    for (size_t i = 0; i < c->out_count; i++) {
        fact *f = &c->out[i];
        f->self = NULL;
        if (f->kind != KIND_TENSOR)
            continue;
        if (f->range.low > f->range.high || !interval_within(f->range, type_range(f->type)) ||
            !(f->type == OSG_BOOL || dtype_is_integer(f->type)))
            f->range = type_range(f->type);
        if (is_wanted(c, i))
            settle_elements(c, f);
    }
}

/* Runs a kernel or a carry rule, and takes back what it did if it does not finish. */
static bool attempt_whole(op_call *c, void (*stage)(op_call *c))
{
    fact *before = arena_copy(c->arena, c->out, c->out_count * sizeof *c->out);

    if (before && attempt(c, stage))
        return true;
    for (size_t i = 0; before && i < c->out_count; i++)
        c->out[i] = before[i];
    return false;
}

static void approximate(op_call *c, bool inferred)
{
    const op_def *op = c->node->op;
    void (*carry)(op_call *) = op->carry || !(op->traits & MOVES) ? op->carry : carry_by_moving;
    void (*range)(op_call *) = op->range || !(op->traits & MOVES) ? op->range : range_of_data;
    bool integers = false;

    if (carry && inferred && takes_formulas(&c->out[0]))
        attempt_whole(c, carry);
    for (size_t i = 0; i < c->out_count; i++)
        integers |= c->out[i].type == OSG_BOOL || dtype_is_integer(c->out[i].type);
    if (range && integers && !c->problem)
        attempt(c, range);
}

static void forget_outputs(op_call *c, bool types_too)
{
    for (size_t i = 0; i < c->out_count; i++)
        c->out[i] = types_too || c->out[i].kind != KIND_TENSOR ? unknown_fact
                                                               : fact_of_type(c->out[i].type);
}

static size_t output_slots(const osg_node *node)
{
    size_t declared = 0;

    for (const op_operand *operand = node->op->outputs; operand->name; operand++)
        declared++;
    return MAX(declared, node->output_count);
}

/* Giving up halfway is fine for a rule, but the analysis must still be able to finish. */
static void finish(op_call *c, void (*stage)(op_call *c))
{
    op_budget *budget = c->budget, unlimited = {INT64_MAX / 2, INT64_MAX / 2};

    c->budget = &unlimited;
    attempt(c, stage);
    c->budget = budget;
}

osg_status op_apply(op_call *c)
{
    const op_def *op = c->node->op;
    size_t slots = output_slots(c->node);

    c->opset = c->node->opset;
    c->out = NEW_ARRAY(c->arena, fact, slots);
    if (!c->out)
        return OSG_ERR_MEMORY;
    c->out_count = slots;
    forget_outputs(c, true);
    c->malformed = !attempt(c, check_signature);
    if (c->malformed)
        return c->arena->ctx->failure;

    bool kernel_alone = op->traits & HAS_BODY && c->evaluating;
    bool inferred = kernel_alone || !op->infer || attempt(c, op->infer);
    if (!c->problem)
        finish(c, settle_shapes);
    /* A kernel must not run on a shape that could not be stored. */
    TRY(c->arena->ctx->failure);
    if (!c->problem && !outputs_are_known(c) &&
        !(inferred && can_evaluate(c) && attempt_whole(c, run_kernel)) && !c->problem)
        approximate(c, inferred);
    if (c->problem)
        forget_outputs(c, false);
    finish(c, settle_outputs);
    return c->arena->ctx->failure;
}
