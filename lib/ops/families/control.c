/* If, Loop and SequenceMap. */
#include "ops/families/common/body.h"

static truth truth_of(const fact *condition)
{
    if (condition->type != OSG_BOOL || !condition->count)
        return UNKNOWN;
    return condition->range.low > 0 ? YES : condition->range.high < 1 ? NO : UNKNOWN;
}

static const fact *const *run_branch(op_call *c, bool taken)
{
    const char *name = taken ? "then_branch" : "else_branch";
    return run_once(c, body_of(c, name, 0, c->node->output_count), NULL, 0);
}

static void infer_if(op_call *c)
{
    const fact *const *yes = run_branch(c, true), *const *no = run_branch(c, false);
    truth condition = truth_of(c->in[0]);

    if (c->in[0]->count >= 0 && c->in[0]->count != 1)
        reject(c, "needs one element as its condition, not %s", shape_text(c, c->in[0]));
    for (size_t i = 0; i < c->node->output_count; i++) {
        const fact *a = yes[i], *b = no[i];
        /* The branches agree on the type, so one that we cannot follow has the other's. */
        fact any = fact_of_type(a->type ? a->type : b->type);
        a = a->kind == KIND_UNKNOWN && any.type ? &any : a;
        b = b->kind == KIND_UNKNOWN && any.type ? &any : b;
        c->out[i] = condition == UNKNOWN ? *fact_join(c, a, b) : condition == YES ? *a : *b;
    }
}

static void eval_if(op_call *c)
{
    const fact *const *results = run_branch(c, known_int(c, c->in[0]));

    for (size_t i = 0; i < c->node->output_count; i++)
        c->out[i] = *results[i];
}

/* The iteration number and the condition are scalars, unless the body declares a vector. */
static fact *loop_scalar(op_call *c, const osg_graph *body, size_t index, int64_t value)
{
    const ir_type *declared = graph_inputs(body)->at[index]->type;
    fact *f = new_tensor(c, index ? OSG_BOOL : OSG_INT64, declared && declared->rank > 0,
                         (const int64_t[]){1});

    set_int(f, 0, value);
    f->range = data_range(f);
    return f;
}

/* The body takes the iteration number, the condition and the carried values. It gives the
 * condition, the carried values and the items of the scan outputs. */
static recurrence start_loop(op_call *c)
{
    size_t count = MAX(c->in_count, 2);
    recurrence r = {.body = body_of(c, "body", count, c->node->output_count + 1),
                    .inputs = SCRATCH(c, const fact *, count),
                    .input_count = count,
                    .first = 1,
                    .carried = count - 1,
                    .continues = true};

    if (c->node->output_count < count - 2)
        reject(c, "carries %zu values, but has %u outputs", count - 2, c->node->output_count);
    for (size_t i = 0; i < 2; i++)
        if (input(c, i) && c->in[i]->count >= 0 && c->in[i]->count != 1)
            reject(c, "needs one element as its %s, not %s", i ? "condition" : "trip count",
                   shape_text(c, c->in[i]));
    r.inputs[1] = loop_scalar(c, r.body, 1, 1);
    for (size_t i = 2; i < count; i++)
        r.inputs[i] = c->in[i];
    return r;
}

static const fact *iteration_number(op_call *c, const osg_graph *body)
{
    fact *number = loop_scalar(c, body, 0, 0);
    int64_t most = input(c, 0) ? c->in[0]->range.high : INT64_MAX;

    if (most == 1)
        return number;
    dim *symbol = SCRATCH(c, dim, 1);
    number->range.high = MAX(most, 2) - 1;
    *symbol = dim_symbol(c->pool, NULL, number->range, OSG_DIM_DATA);
    number->data = NULL;
    number->elems = symbol;
    return number;
}

/* Without a condition to start with, onnx ignores the body's, and ONNX Runtime heeds it. So only
 * one that stays true tells the number of iterations. */
static dim trip_count(op_call *c, truth goes_on)
{
    const fact *limit = input(c, 0);
    truth starts = input(c, 1) ? truth_of(c->in[1]) : YES;
    dim given = limit && limit->count == 1 ? fact_element(c->pool, limit, 0) : NULL;
    dim most = given ? osg_dim_max(given, constant(c, 0)) : NULL;

    if (starts == NO)
        return constant(c, 0);
    if (starts == YES && goes_on == YES && most)
        return most;
    interval bounds = dim_bounds(data_dim(c, most));
    bounds.low = starts == YES && (!limit || (most && dim_bounds(most).low > 0));
    return dim_symbol(c->pool, NULL, bounds, 0);
}

static bool is_fixed(const ir_type *declared)
{
    for (int i = 0; declared && i < declared->rank; i++)
        if (declared->dims[i].size < 0)
            return false;
    return declared && declared->rank >= 0;
}

/* After no iteration, ONNX Runtime goes by what the body declares, with 0 for each open dim. */
static const fact *scan_output(op_call *c, const ir_port *port, const fact *item, dim trips)
{
    fact any = fact_of_type(item->type);
    fact *stack = stack_like(c, dim_is(trips, 0) && !is_fixed(port->type) ? &any : item, 0, trips);
    int64_t n;

    for (int i = 1; i < stack->rank && dim_bounds(trips).low < 1; i++)
        if (!osg_dim_as_int(&n, stack->dims[i]))
            ((dim *)stack->dims)[i] = data_dim(c, stack->dims[i]);
    return settled(c, stack);
}

static void infer_loop(op_call *c)
{
    recurrence r = start_loop(c);

    r.inputs[0] = iteration_number(c, r.body);
    const fact *const *outputs = run_to_fixed_point(c, &r);
    dim trips = trip_count(c, truth_of(outputs[0]));
    for (size_t i = 1; i <= c->node->output_count; i++)
        c->out[i - 1] = i < r.carried
                            ? *final_value(c, c->in[i + 1], r.inputs[i + 1], outputs[i], trips)
                            : *scan_output(c, r.body->outputs.at[i], outputs[i], trips);
}

/* The outputs of the iterations so far, newest first. */
typedef struct history {
    const fact *const *outputs;
    const struct history *earlier;
} history;

static const fact *stack_history(op_call *c, const history *newest, int64_t count, size_t output)
{
    const fact **items = SCRATCH(c, const fact *, count);

    for (int64_t i = count; newest; newest = newest->earlier)
        items[--i] = newest->outputs[output];
    return stack_items(c, items, count, 0);
}

static void eval_loop(op_call *c)
{
    recurrence r = start_loop(c);
    int64_t limit = input(c, 0) ? known_int(c, c->in[0]) : INT64_MAX, trips = 0;
    bool goes_on = !input(c, 1) || known_int(c, c->in[1]);
    const history *newest = NULL;

    for (; trips < limit && goes_on; trips++) {
        history *step = SCRATCH(c, history, 1);
        r.inputs[0] = loop_scalar(c, r.body, 0, trips);
        *step = (history){iterate(c, &r), newest};
        newest = step;
        goes_on = known_int(c, step->outputs[0]);
        if (!goes_on && !input(c, 1) && trips + 1 < limit)
            give_up(c);
    }
    for (size_t i = 1; i <= c->node->output_count; i++)
        c->out[i - 1] = i >= r.carried ? *stack_history(c, newest, trips, i)
                        : newest       ? *newest->outputs[i]
                                       : *c->in[i + 1];
}

static osg_graph *map_body(op_call *c)
{
    return body_of(c, "body", c->in_count, c->node->output_count);
}

static dim mapped_length(op_call *c)
{
    dim length = NULL;

    for (size_t i = 0; i < c->in_count; i++)
        length = unify(c, length, c->in[i]->length, "lengths of sequences");
    return length;
}

static void infer_sequence_map(op_call *c)
{
    const fact **inputs = SCRATCH(c, const fact *, c->in_count);

    for (size_t i = 0; i < c->in_count; i++)
        inputs[i] = c->in[i]->kind == KIND_SEQUENCE ? any_item(c, c->in[i]) : c->in[i];
    const fact *const *outputs = run_once(c, map_body(c), inputs, c->in_count);
    for (size_t i = 0; i < c->node->output_count; i++) {
        if (outputs[i]->kind != KIND_TENSOR && outputs[i]->kind != KIND_UNKNOWN)
            reject(c, "has a body whose output %zu is no tensor", i);
        c->out[i] = *container(c, KIND_SEQUENCE, mapped_length(c), fact_detach(c, outputs[i]));
    }
}

static void eval_sequence_map(op_call *c)
{
    int64_t count;

    if (!osg_dim_as_int(&count, mapped_length(c)) || !count)
        give_up(c);
    const fact **inputs = SCRATCH(c, const fact *, c->in_count);
    const fact **items = SCRATCH(c, const fact *, count * c->node->output_count);
    for (int64_t k = 0; k < count; k++) {
        for (size_t i = 0; i < c->in_count; i++)
            inputs[i] = c->in[i]->kind == KIND_SEQUENCE ? c->in[i]->items[k] : c->in[i];
        const fact *const *outputs = run_once(c, map_body(c), inputs, c->in_count);
        for (size_t i = 0; i < c->node->output_count; i++)
            items[i * count + k] = outputs[i];
    }
    for (size_t i = 0; i < c->node->output_count; i++)
        c->out[i] = *sequence_of(c, items + i * count, count);
}

/* clang-format off */
#define NARROW_FORM(of)                                                                        \
    {T, BFLOAT, 16, .form = (of)}, {T, FLOAT8S, 19, .form = (of)}, {T, INT4S, 21, .form = (of)}, \
    {T, ONLY(OSG_FLOAT4E2M1), 23, .form = (of)}, {T, ONLY(OSG_FLOAT8E8M0), 24, .form = (of)},   \
    {T, INT2S, 25, .form = (of)}
#define ANY_VALUE                                                                              \
    TYPES({T, CLASSIC}, NARROW_FORM(TENSOR), {T, CLASSIC, 13, .form = SEQUENCE},               \
          NARROW_FORM(SEQUENCE), {T, CLASSIC, 16, .form = OPTIONAL_TENSOR},                    \
          NARROW_FORM(OPTIONAL_TENSOR), {T, CLASSIC | BFLOAT, 16, .form = OPTIONAL_SEQUENCE})
/* clang-format on */

const op_def control_ops[] = {
    {
        .name = "If",
        .since = 1,
        .traits = HAS_BODY,
        .inputs = OPERANDS({"cond", OSG_BOOL, CONTROL}),
        .outputs = OPERANDS({"outputs", T, DATA, MIXED}),
        .types = ANY_VALUE,
        .attrs = ATTRS({"then_branch", OSG_ATTR_GRAPH, .required = true},
                       {"else_branch", OSG_ATTR_GRAPH, .required = true}),
        .infer = infer_if,
        .eval = eval_if,
    },
    {
        .name = "Loop",
        .since = 1,
        .traits = HAS_BODY,
        .inputs =
            OPERANDS({"M", OSG_INT64, CONTROL, OPTIONAL}, {"cond", OSG_BOOL, CONTROL, OPTIONAL},
                     {"v_initial", T, DATA, MIXED, .until = 11},
                     {"v_initial", T, DATA, MIXED_OR_NONE, .since = 11}),
        .outputs = OPERANDS({"v_final_and_scan_outputs", T, DATA, MIXED}),
        .types = ANY_VALUE,
        .attrs = ATTRS({"body", OSG_ATTR_GRAPH, .required = true}),
        .infer = infer_loop,
        .eval = eval_loop,
    },
    {
        .name = "SequenceMap",
        .since = 17,
        .traits = HAS_BODY,
        .inputs = OPERANDS({"input_sequence", T1}, {"additional_inputs", T, DATA, MIXED_OR_NONE}),
        .outputs = OPERANDS({"out_sequence", T1, DATA, MIXED}),
        .types =
            TYPES({T, CLASSIC}, {T, CLASSIC, .form = SEQUENCE}, {T1, CLASSIC, .form = SEQUENCE}),
        .attrs = ATTRS({"body", OSG_ATTR_GRAPH, .required = true}),
        .infer = infer_sequence_map,
        .eval = eval_sequence_map,
    },
    {0},
};
