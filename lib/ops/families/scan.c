/* Scan. At opset 8 every operand has a batch axis in front, and each sample is scanned alone. */
#include "ops/families/common/body.h"
#include "ops/families/movement.h"

#include <inttypes.h>

/* The entry of a list attribute that has one for each of `count` operands, all 0 by default. */
static int64_t entry(op_call *c, const char *name, size_t index, size_t count)
{
    const osg_attr *list = osg_node_attr(c->node, name);

    if (list && list->count != count)
        reject(c, "has %zu entries in %s, where it needs %zu", list->count, name, count);
    return list ? osg_attr_ints(list)[index] : 0;
}

static bool is_batched(const op_call *c)
{
    return c->opset < 9;
}

/* The inputs are the states and then the scanned tensors, as are the body's. */
static recurrence start_scan(op_call *c, const fact *const *inputs)
{
    size_t count = c->in_count - is_batched(c);
    int64_t scanned = attr_int(c->node, "num_scan_inputs");

    if (scanned < 1 || (size_t)scanned > count)
        reject(c, "cannot scan %" PRId64 " of its %zu inputs", scanned, count);
    recurrence r = {.body = body_of(c, "body", count, c->node->output_count),
                    .inputs = SCRATCH(c, const fact *, count),
                    .input_count = count,
                    .carried = count - scanned};
    if (c->node->output_count < r.carried)
        reject(c, "has %zu states, but %u outputs", r.carried, c->node->output_count);
    for (size_t i = 0; i < r.carried; i++)
        r.inputs[i] = inputs[i];
    return r;
}

static int64_t input_entry(op_call *c, const recurrence *r, const char *name, size_t index)
{
    return entry(c, name, index - r->carried, r->input_count - r->carried);
}

static int64_t output_entry(op_call *c, const recurrence *r, const char *name, size_t index)
{
    return entry(c, name, index - r->carried, c->node->output_count - r->carried);
}

static int scanned_axis(op_call *c, const recurrence *r, const fact *x, size_t index)
{
    return x->rank < 0 ? 0 : axis_in(c, input_entry(c, r, "scan_input_axes", index), x->rank);
}

static dim step_count(op_call *c, const recurrence *r, const fact *const *inputs)
{
    dim steps = NULL;

    for (size_t i = r->carried; i < r->input_count; i++)
        if (inputs[i]->rank >= 0)
            steps = unify(c, steps, inputs[i]->dims[scanned_axis(c, r, inputs[i], i)],
                          "lengths of scanned inputs");
    return steps ? steps : dim_unknown(c->pool);
}

static void infer_sample(op_call *c, const fact *const *inputs, const fact **results)
{
    recurrence r = start_scan(c, inputs);
    dim steps = step_count(c, &r, inputs);
    /* With lengths of their own, samples may stop anywhere, and the rest is undefined. */
    bool ragged = is_batched(c) && c->in[0];

    for (size_t i = r.carried; i < r.input_count; i++)
        r.inputs[i] = fact_part(c, inputs[i], scanned_axis(c, &r, inputs[i], i), NULL, NULL);
    const fact *const *outputs = run_to_fixed_point(c, &r);
    for (size_t i = 0; i < r.carried; i++)
        results[i] =
            final_value(c, inputs[i], r.inputs[i], outputs[i], ragged ? data_dim(c, steps) : steps);
    for (size_t i = r.carried; i < c->node->output_count; i++) {
        fact *stack = stack_like(c, outputs[i], output_entry(c, &r, "scan_output_axes", i), steps);
        stack->range = ragged ? type_range(stack->type) : stack->range;
        results[i] = stack;
    }
}

static void eval_sample(op_call *c, const fact *const *inputs, const fact **results)
{
    recurrence r = start_scan(c, inputs);
    const char *directions = is_batched(c) ? "directions" : "scan_input_directions";
    size_t count = c->node->output_count;
    int64_t steps;

    if (!osg_dim_as_int(&steps, step_count(c, &r, inputs)) || steps > OSG_DIM_MAX)
        give_up(c);
    const fact **items = SCRATCH(c, const fact *, steps *count);
    for (int64_t step = 0; step < steps; step++) {
        int64_t at[] = {step, steps - 1 - step};
        for (size_t i = r.carried; i < r.input_count; i++)
            r.inputs[i] =
                fact_part(c, inputs[i], scanned_axis(c, &r, inputs[i], i),
                          constant(c, at[known_flag(c, input_entry(c, &r, directions, i))]), NULL);
        const fact *const *outputs = iterate(c, &r);
        for (size_t i = r.carried; i < count; i++)
            items[i * steps + at[known_flag(c, output_entry(c, &r, "scan_output_directions", i))]] =
                outputs[i];
    }
    for (size_t i = 0; i < count; i++)
        results[i] = i < r.carried ? r.inputs[i]
                                   : stack_items(c, items + i * steps, steps,
                                                 output_entry(c, &r, "scan_output_axes", i));
}

static dim batch_size(op_call *c)
{
    dim batch = NULL;

    for (size_t i = 1; i < c->in_count; i++)
        if (c->in[i]->rank >= 0)
            batch = unify(c, batch, of_rank(c, i, 1, OSG_MAX_RANK)->dims[0], "batch sizes");
    return batch;
}

/* One sample of the inputs; any one if `index` is NULL. */
static const fact *const *sample_at(op_call *c, dim index)
{
    const fact **inputs = SCRATCH(c, const fact *, c->in_count);

    for (size_t i = 1; i < c->in_count; i++)
        inputs[i - 1] = fact_part(c, c->in[i], 0, index, NULL);
    return inputs;
}

static void infer_scan(op_call *c)
{
    const fact **results = SCRATCH(c, const fact *, c->node->output_count);
    dim batch = is_batched(c) ? batch_size(c) : NULL;

    infer_sample(c, is_batched(c) ? sample_at(c, NULL) : c->in, results);
    for (size_t i = 0; i < c->node->output_count; i++)
        c->out[i] = is_batched(c) ? *stack_like(c, results[i], 0, batch) : *results[i];
}

static void eval_batch(op_call *c, const fact **results)
{
    size_t count = c->node->output_count;
    int64_t batch;

    if (c->in[0] || !osg_dim_as_int(&batch, batch_size(c)) || batch > OSG_DIM_MAX)
        give_up(c);
    const fact **items = SCRATCH(c, const fact *, batch *count);
    for (int64_t k = 0; k < batch; k++) {
        eval_sample(c, sample_at(c, constant(c, k)), results);
        for (size_t i = 0; i < count; i++)
            items[i * batch + k] = results[i];
    }
    for (size_t i = 0; i < count; i++)
        results[i] = stack_items(c, items + i * batch, batch, 0);
}

static void eval_scan(op_call *c)
{
    const fact **results = SCRATCH(c, const fact *, c->node->output_count);

    if (is_batched(c))
        eval_batch(c, results);
    else
        eval_sample(c, c->in, results);
    for (size_t i = 0; i < c->node->output_count; i++)
        c->out[i] = *results[i];
}

const op_def scan_ops[] = {
    {
        .name = "Scan",
        .since = 8,
        .traits = HAS_BODY,
        .inputs = OPERANDS({"sequence_lens", OSG_INT64, CONTROL, OPTIONAL, .until = 9},
                           {"initial_state_and_scan_inputs", T, DATA, MIXED}),
        .outputs = OPERANDS({"final_state_and_scan_outputs", T, DATA, MIXED}),
        .types = TYPES({T, CLASSIC}, {T, BFLOAT, 16}, NARROW_TYPES(T, 19)),
        .attrs = ATTRS({"body", OSG_ATTR_GRAPH, .required = true},
                       {"num_scan_inputs", OSG_ATTR_INT, .required = true},
                       {"directions", OSG_ATTR_INTS, .until = 9},
                       {"scan_input_axes", OSG_ATTR_INTS, .since = 9},
                       {"scan_input_directions", OSG_ATTR_INTS, .since = 9},
                       {"scan_output_axes", OSG_ATTR_INTS, .since = 9},
                       {"scan_output_directions", OSG_ATTR_INTS, .since = 9}),
        .infer = infer_scan,
        .eval = eval_scan,
    },
    {0},
};
