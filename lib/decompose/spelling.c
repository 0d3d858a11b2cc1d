/* The same operator in a plainer form, for importers that reject a form or ignore an attribute. */
#include "decompose/decompose.h"
#include "decompose/table.h"
#include "ops/element.h"

#include <string.h>

/* A copy of the node without that attribute. `inputs` replaces those that it does not have as NULL.
 * Sets each output's replacement to the copy's. */
static osg_node *copy_without(decomposer *d, const char *attribute, osg_value *const *inputs,
                              size_t count)
{
    const osg_node *node = d->node;
    osg_value **all = NEW_ARRAY(&d->rw->scratch, osg_value *, node->input_count);

    for (size_t i = 0; all && i < node->input_count; i++)
        all[i] = i < count && inputs[i] ? inputs[i] : node->inputs[i].value;
    osg_node *copy =
        osg_emit_node(d->rw, node->op_type, all, node->input_count, node->output_count);
    if (!copy)
        return NULL;
    for (size_t i = 0; i < node->attrs.count; i++)
        if (strcmp(node->attrs.at[i]->name, attribute) && attr_def(copy, node->attrs.at[i]->name))
            node_put_attr(copy, node->attrs.at[i]);
    for (size_t i = 0; i < node->output_count; i++)
        d->with[i] = copy->outputs[i];
    return copy;
}

/* Taking a node to another opset is set-opset's work, which knows what else has changed. */
static void need_same_opset(precheck *pre)
{
    if (pre->opset != pre->node->opset)
        rule_out(pre, "it would stay the same operator");
}

static bool reduces_nothing(const osg_node *node)
{
    return attr_is(node, "reduction", "none");
}

static osg_value *plain_scatter(decomposer *d)
{
    copy_without(d, "reduction", NULL, 0);
    return d->with[0];
}

static bool has_batch_first(const osg_node *node)
{
    return attr_int(node, "layout") != 0;
}

static osg_value *time_first(decomposer *d)
{
    enum { INITIAL_H = 5, INITIAL_C, INPUTS };
    osg_value *inputs[INPUTS] = {0};

    for (size_t i = 0; i < INPUTS; i++)
        if ((i == 0 || i >= INITIAL_H) && osg_node_input(d->node, i))
            inputs[i] = move_axis(d->rw, osg_node_input(d->node, i), 3, 1, 0);
    if (!copy_without(d, "layout", inputs, INPUTS))
        return NULL;
    for (size_t i = 0; i < d->node->output_count; i++)
        d->with[i] = move_axis(d->rw, d->with[i], i ? 3 : 4, i ? 1 : 2, 0);
    return d->with[0];
}

bool einsum_has_capitals(const osg_node *node)
{
    osg_string equation = attr_text(node, "equation");

    for (size_t i = 0; i < equation.size; i++)
        if (equation.bytes[i] >= 'A' && equation.bytes[i] <= 'Z')
            return true;
    return false;
}

/* An implied result has its letters in ASCII's order, which the new ones keep. NULL if there are
 * too many. */
static const char *in_lower_case(arena *a, const osg_node *node)
{
    osg_string equation = attr_text(node, "equation");
    const char *old = arena_printf(a, "%.*s", (int)equation.size, equation.bytes);
    char *new = old ? arena_copy(a, old, strlen(old) + 1) : NULL, next = 'a';

    for (char letter = 'A'; new &&letter <= 'z'; letter++) {
        if ((letter > 'Z' && letter < 'a') || !strchr(old, letter))
            continue;
        if (next > 'z')
            return NULL;
        for (size_t i = 0; old[i]; i++)
            if (old[i] == letter)
                new[i] = next;
        next++;
    }
    return new;
}

static void precheck_capitals(precheck *pre)
{
    need_same_opset(pre);
    if (!in_lower_case(pre->arena, pre->node))
        rule_out(pre, "its equation has more than 26 letters");
}

static osg_value *small_letters(decomposer *d)
{
    osg_node *copy = copy_without(d, "equation", NULL, 0);

    osg_put_string(d->rw, copy, "equation", in_lower_case(&d->rw->scratch, d->node));
    return d->with[0];
}

/* The other forms become Gathers, whatever their axes are. */
static bool only_lists_axes(const osg_node *node)
{
    return !attr_int(node, "antialias") && attr_is(node, "keep_aspect_ratio_policy", "stretch") &&
           !attr_is(node, "coordinate_transformation_mode", "tf_crop_and_resize");
}

enum { SCALES = 2, SIZES_INPUT };

static void precheck_axes(precheck *pre)
{
    const osg_attr *axes = osg_node_attr(pre->node, "axes");

    need_same_opset(pre);
    need_rank(pre, pre->x);
    if (!axes->count)
        rule_out(pre, "its axes are empty");
    for (size_t i = 0; i < axes->count; i++)
        if (osg_attr_ints(axes)[i] < 0 || osg_attr_ints(axes)[i] >= pre->x->rank)
            rule_out(pre, "runtimes differ on an axis that is counted from the end");
}

/* An axis that is not listed gets the scale 1, or its own dim as its size. */
static osg_value *all_axes(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    const osg_attr *axes = osg_node_attr(d->node, "axes");
    bool has_sizes =
        osg_node_input(d->node, SIZES_INPUT) && input_fact(d->node, SIZES_INPUT)->count;
    size_t index = has_sizes ? SIZES_INPUT : SCALES;
    const fact *given = input_fact(d->node, index);
    fact scales = new_table(rw, OSG_FLOAT, 1, &(int64_t){d->rank});
    osg_value *inputs[SIZES_INPUT + 1] = {0};
    int64_t order[OSG_MAX_RANK];

    for (int i = 0; i < d->rank; i++)
        order[i] = i;
    for (size_t i = 0; i < axes->count; i++)
        order[osg_attr_ints(axes)[i]] = d->rank + (int64_t)i;
    bool is_known = !has_sizes && given->data;
    for (int i = 0; scales.data && i < d->rank; i++)
        set_real(&scales, i,
                 is_known && order[i] >= d->rank ? real_at(given, order[i] - d->rank) : 1);
    inputs[index] = has_sizes ? emit(rw, "Shape", d->x) : emit_fact(rw, &scales);
    if (!is_known) {
        osg_value *both = osg_emit_concat(
            rw, (osg_value *[]){inputs[index], osg_node_input(d->node, index)}, 2, 0);
        inputs[index] = emit_gather(rw, both, osg_emit_i64s(rw, order, d->rank), 0);
    }
    copy_without(d, "axes", inputs, COUNT(inputs));
    return d->with[0];
}

static bool has_vector(const osg_node *node)
{
    return input_fact(node, 0)->rank == 1;
}

static osg_value *as_row(decomposer *d)
{
    osg_value *row = add_axes(d->rw, d->x, 0, 1);

    osg_put_int(d->rw, copy_without(d, "axis", &row, 1), "axis", 1);
    return osg_emit_squeeze(d->rw, d->with[0], &(int64_t){0}, 1);
}

static bool has_vector_and_batch(const osg_node *node)
{
    return has_vector(node) && input_fact(node, 1)->rank > 2;
}

static osg_value *row_product(decomposer *d)
{
    osg_value *y = emit(d->rw, "MatMul", add_axes(d->rw, d->x, 0, 1), osg_node_input(d->node, 1));
    return osg_emit_squeeze(d->rw, y, &(int64_t){input_fact(d->node, 1)->rank - 2}, 1);
}

#define RESPELL(op, attribute, form, build, precheck)                              \
    op, "", build, precheck, .attributes = attribute, .when = form, .exact = true, \
                             .on_request = true

const decomposition spelling_decompositions[] = {
    {RESPELL("ScatterND", "reduction", reduces_nothing, plain_scatter, need_same_opset)},
    {RESPELL("ScatterElements", "reduction", reduces_nothing, plain_scatter, need_same_opset)},
    {RESPELL("RNN", "layout", has_batch_first, time_first, NULL)},
    {RESPELL("GRU", "layout", has_batch_first, time_first, NULL)},
    {RESPELL("LSTM", "layout", has_batch_first, time_first, NULL)},
    {"Einsum", "Einsum", small_letters, precheck_capitals, .when = einsum_has_capitals,
     .exact = true},
    {RESPELL("Resize", "axes", only_lists_axes, all_axes, precheck_axes)},
    {RESPELL("Softmax", NULL, has_vector, as_row, need_same_opset)},
    {RESPELL("LogSoftmax", NULL, has_vector, as_row, need_same_opset)},
    {RESPELL("ArgMax", NULL, has_vector, as_row, need_same_opset)},
    {RESPELL("ArgMin", NULL, has_vector, as_row, need_same_opset)},
    {RESPELL("MatMul", NULL, has_vector_and_batch, row_product, need_same_opset)},
    {0},
};
