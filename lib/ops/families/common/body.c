#include "ops/families/common/body.h"

#include "ops/families/movement.h"

/* The work of nested loops multiplies, so a deep one is analysed once, from types alone. */
enum { MOST_ROUNDS = 4, DEEPEST_REFINED = 2 };

/* Each run of a node leaves its facts in memory, so an endless loop has to be stopped early. */
enum { WORK_PER_NODE = 8192 };

osg_graph *body_of(op_call *c, const char *name, size_t inputs, size_t outputs)
{
    osg_graph *body = osg_attr_graph(osg_node_attr(c->node, name), 0);
    const port_list *ports = graph_inputs(body);
    size_t needed = ports->count;

    /* Before IR 4, initializers had to be listed as inputs too. */
    while (needed > inputs && ports->at[needed - 1]->use.value->tensor)
        needed--;
    if (needed != inputs)
        reject(c, "has a %s with %zu inputs, where it needs %zu", name, needed, inputs);
    if (body->outputs.count != outputs)
        reject(c, "has a %s with %zu outputs, where it needs %zu", name, body->outputs.count,
               outputs);
    return body;
}

const fact *const *run_once(op_call *c, osg_graph *body, const fact *const *inputs, size_t count)
{
    const port_list *ports = graph_inputs(body);
    const fact **all = SCRATCH(c, const fact *, ports->count);

    if (c->evaluating)
        spend(c, ((double)body->node_count + 1) * WORK_PER_NODE);
    for (size_t i = 0; i < count; i++)
        all[i] = inputs[i];
    for (size_t i = count; i < ports->count; i++) {
        fact *f = SCRATCH(c, fact, 1);
        if (fact_read(f, c->arena, c->pool, ports->at[i]->use.value->tensor,
                      c->evaluating ? c->largest : SMALL_DATA) != OSG_OK)
            give_up(c);
        all[i] = f;
    }
    return c->run_body(c, body, all);
}

/* A body may give a plain value for an optional one. */
static const fact *as_input(op_call *c, const fact *output, const fact *input)
{
    if (input->kind != KIND_OPTIONAL || output->kind == KIND_OPTIONAL ||
        output->kind == KIND_UNKNOWN)
        return output;
    return container(c, KIND_OPTIONAL, constant(c, 1), output);
}

const fact *const *iterate(op_call *c, recurrence *r)
{
    const fact *const *outputs = run_once(c, r->body, r->inputs, r->input_count);

    for (size_t i = 0; i < r->carried; i++)
        r->inputs[r->first + i] = as_input(c, outputs[i], r->inputs[r->first + i]);
    return outputs;
}

/* Only the kind and the element type, which no iteration may change. */
static const fact *type_alone(op_call *c, const fact *f)
{
    fact tensor = fact_of_type(f->type);

    if (f->kind == KIND_TENSOR)
        return fact_copy(c, &tensor);
    return container(c, f->kind, NULL, f->item ? type_alone(c, f->item) : NULL);
}

static const fact *shape_alone(op_call *c, const fact *f)
{
    fact *copy = fact_copy(c, f);

    copy->data = NULL;
    copy->elems = NULL;
    copy->items = NULL;
    copy->range = type_range(f->type);
    if (f->item)
        copy->item = shape_alone(c, fact_detach(c, f->item));
    return copy;
}

/* A dim that is no longer the initial one has been widened already. Items have no initial one:
 * there, a nameless dim stands for any within its bounds. */
static dim widen_dim(op_call *c, dim now, dim next, const dim *initial)
{
    if (!now || (initial && now != *initial) || (next && osg_dim_equal(now, next) == YES))
        return now;
    interval reach =
        interval_meet((interval){0, OSG_DIM_MAX}, next ? dim_bounds(next) : INTERVAL_ALL);
    if (!initial && osg_dim_flags_of(now) & OSG_DIM_UNNAMED &&
        interval_within(reach, dim_bounds(now)))
        return now;
    return dim_unknown(c->pool);
}

/* `now`, itself if it covers `next` too. `initial` is NULL for an item. */
static const fact *widen(op_call *c, const fact *now, const fact *next, const fact *initial)
{
    fact *wider = fact_copy(c, now);

    if (now->kind == KIND_UNKNOWN)
        return now;
    if (now->kind != next->kind || now->rank != next->rank) {
        const fact *bare = type_alone(c, now);
        return fact_equal(bare, now) ? now : bare;
    }
    for (int i = 0; i < now->rank; i++)
        ((dim *)wider->dims)[i] =
            widen_dim(c, now->dims[i], next->dims[i], initial ? &initial->dims[i] : NULL);
    wider->length = widen_dim(c, now->length, next->length, initial ? &initial->length : NULL);
    if (wider->length != now->length && dim_is(now->length, 0) && next->item)
        wider->item = shape_alone(c, fact_detach(c, next->item));
    else if (now->item && !(next->length && dim_is(next->length, 0)))
        wider->item = widen(c, now->item, next->item ? next->item : &unknown_fact, NULL);
    if (now->kind == KIND_OPTIONAL && wider->length != now->length)
        wider->length = dim_symbol(c->pool, NULL, (interval){0, 1}, 0);
    return fact_equal(settled(c, wider), now) ? now : wider;
}

static const fact *holding_true(op_call *c, const fact *condition)
{
    if (condition->count != 1)
        return condition;
    fact *f = new_tensor(c, OSG_BOOL, condition->rank, condition->shape);
    set_int(f, 0, 1);
    f->range = data_range(f);
    return f;
}

static const fact *const *run_round(op_call *c, const recurrence *r)
{
    const fact **inputs = SCRATCH(c, const fact *, r->input_count);

    for (size_t i = 0; i < r->input_count; i++)
        inputs[i] = r->continues && i == r->first ? holding_true(c, r->inputs[i]) : r->inputs[i];
    return run_once(c, r->body, inputs, r->input_count);
}

const fact *const *run_to_fixed_point(op_call *c, recurrence *r)
{
    const fact **state = r->inputs + r->first, **initial = SCRATCH(c, const fact *, r->carried);

    for (size_t i = 0; i < r->carried; i++)
        state[i] = initial[i] = shape_alone(c, state[i]);
    for (int round = 0; round < MOST_ROUNDS && c->depth <= DEEPEST_REFINED; round++) {
        const fact *const *outputs = run_round(c, r);
        bool stable = true;
        for (size_t i = 0; i < r->carried; i++) {
            const fact *wider = widen(c, state[i], as_input(c, outputs[i], state[i]), initial[i]);
            stable = stable && wider == state[i];
            state[i] = wider;
        }
        if (stable)
            return outputs;
    }
    for (size_t i = 0; i < r->carried; i++)
        state[i] = type_alone(c, state[i]);
    return run_round(c, r);
}

const fact *final_value(op_call *c, const fact *initial, const fact *widened, const fact *output,
                        dim trips)
{
    if (dim_is(trips, 0))
        return initial;
    if (initial->type && output->type && initial->type != output->type)
        reject(c, "carries a value of type %s, but its body gives %s for it",
               osg_dtype_name(initial->type), osg_dtype_name(output->type));
    if (output->kind == KIND_UNKNOWN && initial->kind != KIND_OPTIONAL)
        return type_alone(c, initial);
    /* The body's symbols mean something else in each iteration, so they stay inside. */
    const fact *last = fact_detach(c, output);
    fact *result = fact_copy(c, dim_bounds(trips).low > 0 ? last : fact_join(c, initial, last));
    for (int i = 0; i < widened->rank && result->rank == widened->rank; i++)
        if (widened->dims[i] == initial->dims[i])
            ((dim *)result->dims)[i] = initial->dims[i];
    return settled(c, result);
}

fact *stack_like(op_call *c, const fact *item, int64_t axis, dim length)
{
    fact *stack = SCRATCH(c, fact, 1);

    *stack = fact_of_type(item->type);
    stack->range = item->range;
    if (item->rank < 0 || item->rank == OSG_MAX_RANK)
        return stack;
    dim *dims = SCRATCH(c, dim, item->rank + 1);
    int stacked = axis_in(c, axis, item->rank + 1);
    for (int i = 0; i < item->rank; i++)
        dims[i + (i >= stacked)] = item->dims[i];
    dims[stacked] = length;
    stack->rank = item->rank + 1;
    stack->dims = dims;
    settled(c, stack);
    return stack;
}

const fact *stack_items(op_call *c, const fact *const *items, int64_t count, int64_t axis)
{
    if (!count)
        give_up(c);
    fact *stack = stack_like(c, items[0], axis, constant(c, count));
    stack->data = scratch(c, stack->count, element_size(stack->type));
    for (int64_t i = 0; i < count; i++) {
        if (!items[i]->data || items[i]->type != stack->type || !fact_same_shape(items[i], *items))
            give_up(c);
        write_part(stack, items[i], axis_in(c, axis, stack->rank), i, 1);
    }
    stack->range = data_range(stack);
    return stack;
}
