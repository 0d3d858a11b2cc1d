#include "analysis/sensitivity.h"

#include <math.h>

enum { WEIGHTS_READ = 256, DISTINCT_WEIGHTS = 32 };

/* How a change in a value's last bit can affect the nodes after it. */
typedef struct sensitivity {
    const osg_node *jump; /* a later node with a threshold that the value may equal exactly */
    const osg_node
        *rounding; /* a later node that rounds or quantises, and so has many thresholds */
    bool divides;  /* it may reach a divisor */
    bool noisy;    /* it comes from a trained layer, so it equals a threshold only by chance */
} sensitivity;

static sensitivity *entry_of(const osg_value *value)
{
    analysis *an = value ? value->graph->model->analysis : NULL;

    return an && value->id < an->sensitive_count ? &an->sensitive[value->id] : NULL;
}

static bool may_be_float(const osg_value *value)
{
    const fact *f = fact_of(value);
    osg_dtype type = f->item ? f->item->type : f->type;

    return value && (!type || ONLY(type) & (FLOATS | BFLOAT));
}

/* Many different numbers of both signs that are not round. Filters that people write, such as a
 * box, a Gaussian or Sobel's, have few, or one sign, or whole numbers. */
static bool looks_trained(osg_tensor *weights)
{
    double bytes[WEIGHTS_READ], seen[DISTINCT_WEIGHTS];
    fact first = {.type = weights->type, .data = bytes};
    int64_t count = MIN(weights->count, WEIGHTS_READ);
    int distinct = 0, signs = 0;

    if (count < DISTINCT_WEIGHTS || !(ONLY(weights->type) & (FLOATS | BFLOAT)) ||
        osg_tensor_read(bytes, weights, 0, count * element_size(weights->type)) != OSG_OK)
        return false;
    for (int64_t i = 0; i < count; i++) {
        double x = real_at(&first, i);
        bool is_new = distinct < DISTINCT_WEIGHTS && x * 256 != floor(x * 256);
        for (int k = 0; is_new && k < distinct; k++)
            is_new = fabs(x) != seen[k];
        if (is_new)
            seen[distinct++] = fabs(x);
        signs |= (x > 0) | (x < 0) << 1;
    }
    return distinct == DISTINCT_WEIGHTS && signs == 3;
}

/* Exporters leave a Transpose or a Cast between weights and their layer. */
static osg_tensor *weights_behind(const osg_value *value)
{
    const osg_node *node = value ? value->producer : NULL;

    if (node && node->input_count == 1 && node_has(node, MOVES | ELEMENTWISE))
        value = node->inputs[0].value;
    return !value ? NULL : value->tensor ? value->tensor : osg_value_constant(value);
}

static bool is_trained_layer(const osg_node *node)
{
    for (size_t i = 0; node_has(node, LAYER) && i < MIN(node->input_count, 2); i++) {
        osg_tensor *weights = weights_behind(node->inputs[i].value);
        if (weights && looks_trained(weights))
            return true;
    }
    return false;
}

static bool merge(sensitivity *into, const sensitivity *from)
{
    if (!into || !from)
        return false;
    bool grows = (from->jump && !into->jump) || (from->rounding && !into->rounding) ||
                 from->divides > into->divides;
    into->jump = into->jump ? into->jump : from->jump;
    into->rounding = into->rounding ? into->rounding : from->rounding;
    into->divides |= from->divides;
    return grows;
}

static bool is_scalar_above(const osg_value *value, double least)
{
    const fact *f = fact_of(value);

    return f->data && f->count == 1 && f->type != OSG_STRING && real_at(f, 0) > least;
}

/* Whether the node keeps its result away from 0, as adding a norm's epsilon does. */
static bool keeps_away_from_zero(const osg_node *node)
{
    return (node_is(node, "Add") || node_is(node, "Max") || node_is(node, "Clip")) &&
           (is_scalar_above(osg_node_input(node, 0), 0) ||
            is_scalar_above(osg_node_input(node, 1), 0));
}

static bool is_divisor(const osg_node *node, size_t index)
{
    if (node_is(node, "Pow"))
        return !index && !is_scalar_above(node->inputs[1].value, 0);
    return node_is(node, "Reciprocal") || (node_is(node, "Div") && index == 1);
}

/* What the node itself does with its floats. */
static sensitivity jumps_of(const osg_node *node)
{
    bool leaves_floats = false;

    for (size_t i = 0; i < node->output_count && !node->has_graphs; i++)
        leaves_floats |=
            node->outputs[i] && node->outputs[i]->uses && !may_be_float(node->outputs[i]);
    if (node_has(node, ROUNDS) && (leaves_floats || !node_has(node, CONVERTS)))
        return (sensitivity){node, node};
    if (leaves_floats && node_has(node, CONVERTS))
        return (sensitivity){.rounding = node};
    /* We do not look into a function, which may compare. */
    if (leaves_floats || node_has(node, COMPARES) || node_function(node))
        return (sensitivity){.jump = node};
    return (sensitivity){0};
}

static void mark_backwards(const osg_graph *graph, const sensitivity *of_outputs);

/* Any result of a body may become any of the node's, or an input of the next iteration. */
static void mark_bodies(const osg_node *node, sensitivity *after)
{
    for (bool grows = true; grows;) {
        grows = false;
        EACH_SUBGRAPH (body, node) {
            mark_backwards(body, after);
            for (size_t i = 0; i < osg_graph_input_count(body); i++)
                grows |= merge(after, entry_of(osg_graph_input(body, i)));
        }
    }
}

static void mark_inputs(const osg_node *node)
{
    sensitivity after = {0}, own = jumps_of(node);

    for (size_t i = 0; i < node->output_count; i++)
        merge(&after, entry_of(node->outputs[i]));
    mark_bodies(node, &after);
    if ((after.jump || after.rounding || after.divides) && is_trained_layer(node))
        return;
    after.divides &= !keeps_away_from_zero(node);
    merge(&own, &after);
    for (size_t i = 0; i < node->input_count; i++) {
        const op_operand *def = node->op && !node->problem ? input_def(node, i) : NULL;
        op_role role = def ? def->role : DATA;
        sensitivity *entry = entry_of(node->inputs[i].value);
        if (role == SHAPE_ONLY || role == TYPE_ONLY || !may_be_float(node->inputs[i].value))
            continue;
        /* A scale of Resize or a limit of Range is rounded to a size. */
        if (role == SIZES)
            merge(entry, &(sensitivity){node, node});
        merge(entry, &own);
        merge(entry, &(sensitivity){.divides = is_divisor(node, i)});
    }
}

static void mark_backwards(const osg_graph *graph, const sensitivity *of_outputs)
{
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (may_be_float(osg_graph_output(graph, i)))
            merge(entry_of(osg_graph_output(graph, i)), of_outputs);
    for (const osg_node *node = graph->last; node; node = node->previous)
        mark_inputs(node);
}

/* Arithmetic on a noisy value is noisy. An operator that selects may pick an operand that is not.
 */
static bool passes_on_noise(const osg_node *node)
{
    bool any = false, all = true;

    for (size_t i = 0; i < node->input_count; i++) {
        const sensitivity *entry = entry_of(node->inputs[i].value);
        if (entry && may_be_float(node->inputs[i].value)) {
            any |= entry->noisy;
            all &= entry->noisy;
        }
    }
    return any && (all || !node_has(node, MOVES | SELECTS)) && !node->has_graphs &&
           !(node_has(node, ROUNDS) && !node_has(node, CONVERTS));
}

static void mark_forwards(const osg_graph *graph)
{
    EACH_NODE (node, graph) {
        bool noisy = passes_on_noise(node) || is_trained_layer(node);
        EACH_SUBGRAPH (body, node)
            mark_forwards(body);
        for (size_t i = 0; i < node->output_count; i++)
            if (entry_of(node->outputs[i]))
                entry_of(node->outputs[i])->noisy = noisy;
    }
}

/* What holds of the node's outputs together. */
static sensitivity sensitivity_of(const osg_node *node)
{
    osg_model *model = node->graph->model;
    analysis *an = model->analysis;
    sensitivity all = {0};

    if (!an->sensitive) {
        arena_free(&an->sensitive_memory);
        an->sensitive = NEW_ARRAY(&an->sensitive_memory, sensitivity, model->value_ids);
        an->sensitive_count = an->sensitive ? model->value_ids : 0;
        an->knows_noise = false;
        mark_backwards(model->graph, NULL);
    }
    for (size_t i = 0; i < node->output_count; i++)
        merge(&all, entry_of(node->outputs[i]));
    /* This walk reads weights, so it is left out for the many models that have no threshold. */
    if (all.jump && !an->knows_noise) {
        mark_forwards(model->graph);
        an->knows_noise = true;
    }
    for (size_t i = 0; i < node->output_count; i++)
        all.noisy |= entry_of(node->outputs[i]) && entry_of(node->outputs[i])->noisy;
    return all;
}

const osg_node *rounding_matters_to(const osg_node *node, rewrite_need need)
{
    sensitivity s = sensitivity_of(node);

    /* Among many thresholds even a noisy value is sometimes close to one, and saving a node does
     * not justify a different result. */
    if (s.rounding && need == FOR_SPEED)
        return s.rounding;
    return s.noisy ? NULL : s.jump;
}

bool sign_of_zero_matters(const osg_node *node)
{
    return sensitivity_of(node).divides;
}
