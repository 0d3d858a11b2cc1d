/* The nodes with errors are blockers, and a node's stage is the most blockers on a path to it. The
 * stage with the most arithmetic is kept: its layers with weights are the core.
 *
 *     preprocessing -> blocker -> | core: backbone, heads | -> reshaping -> blocker -> decoding
 *                                 ^ inputs                            ^ outputs
 *
 * On each side the part ends where the fewest tensors cross. So a detector's ten head outputs
 * become the two that they are concatenated into, not the many slices that are taken from those
 * next. Where boxes are decoded before the first blocker, as in a YOLO, that is core too. */
#include "fix/cut.h"

#include "analysis/work.h"
#include "fix/flow.h"
#include "rewrite/match.h"

#include <string.h>

/* What it costs to end the part at a tensor. */
enum { GOOD_END = 1, POOR_END = 1000, UNUSABLE_END = 1000000 };

typedef struct node_note {
    uint32_t stage;
    bool blocks;
    bool after_core, before_core; /* both hold of the core itself */
    bool needed;                  /* by the new outputs, from the model's own inputs */
    bool varies;                  /* with the model's inputs */
    bool outside;                 /* it feeds an input of the part, so the user's code runs it */
    bool kept, feeds_input;
    bool has_layer_data; /* its floats come from a layer's, and not only from their shapes */
    unsigned suppressed; /* a bit for each input of a NonMaxSuppression that its floats go into */
} node_note;

typedef struct value_note {
    bool faulty, is_input, is_output;
} value_note;

typedef VEC(osg_value *) value_list;

typedef struct cutter {
    arena scratch;
    osg_model *model;
    const osg_model *original;
    dim batch; /* if the target needs it along dim 0 */
    cut_reach reach;
    node_note *nodes;
    value_note *values;
    uint32_t stage; /* of the core */
    bool has_decoding;
    value_list inputs, outputs;
    flow flow;
    osg_node *reader; /* whose reads are being visited */
} cutter;

static node_note *note_of(const cutter *c, const osg_node *node)
{
    return &c->nodes[node->id];
}

/* Roughly, in multiplications. */
static double cost_of(const osg_node *node)
{
    if (node_has(node, WEIGHTED))
        return multiply_adds(node, NULL).rough;
    return node_is(node, "Constant") ? 0 : element_count(output_fact(node, 0)).rough;
}

static void mark_faults(cutter *c, const osg_findings *findings)
{
    for (size_t i = 0; i < findings->all.count; i++) {
        const finding *f = findings->all.at[i];
        for (size_t j = 0; f->shown.severity == ERROR && j < f->places.count; j++) {
            const osg_node *node = node_within(f->places.at[j].node, c->model->graph);
            if (node && !f->rule->of_batch)
                note_of(c, node)->blocks = true;
            if (f->places.at[j].value && !f->rule->of_batch)
                c->values[f->places.at[j].value->id].faulty = true;
        }
    }
}

static bool raise_stage(osg_value *value, void *payload)
{
    cutter *c = payload;
    const node_note *from = value->producer ? note_of(c, value->producer) : NULL;
    node_note *to = note_of(c, c->reader);

    if (from)
        to->stage = MAX(to->stage, from->stage + from->blocks);
    to->varies |= from ? from->varies : value->input && !value->tensor;
    return true;
}

/* False if memory ran out. */
static bool choose_stage(cutter *c)
{
    double *costs = NEW_ARRAY(&c->scratch, double, c->model->graph->node_count + 1);

    if (!costs)
        return false;
    EACH_NODE (node, c->model->graph) {
        const node_note *note = note_of(c, c->reader = node);
        node_each_read(node, raise_stage, c);
        costs[note->stage] += note->blocks ? 0 : cost_of(node);
        if (costs[note->stage] > costs[c->stage])
            c->stage = note->stage;
    }
    return true;
}

static bool is_in_stage(const cutter *c, const osg_node *node)
{
    return note_of(c, node)->stage == c->stage && !note_of(c, node)->blocks;
}

static bool is_data(const osg_node *node)
{
    const fact *f = output_fact(node, 0);
    return dtype_is_float(f->type) && !f->data && !node_is(node, "Constant");
}

static bool is_not_after_core(osg_value *value, void *payload)
{
    return !value->producer || !note_of(payload, value->producer)->after_core;
}

static bool mark_before_core(osg_value *value, void *payload)
{
    if (value->producer)
        note_of(payload, value->producer)->before_core = true;
    return true;
}

static void add_value(cutter *c, value_list *list, bool *is_listed, osg_value *value)
{
    *is_listed = *is_listed || vec_push(&c->scratch, list, value);
}

enum { INTO_BOXES = 1, INTO_SCORES = 2 };

static node_note *float_source(const cutter *c, const osg_node *node, size_t input)
{
    const osg_value *x = osg_node_input(node, input);
    return x && x->producer && dtype_is_float(fact_of(x)->type) ? note_of(c, x->producer) : NULL;
}

static bool decodes(const cutter *c, const osg_node *node, unsigned into)
{
    const node_note *note = note_of(c, node);

    return note->suppressed & into && note->has_layer_data && is_in_stage(c, node) &&
           !note->before_core && node_has(node, ELEMENTWISE) && !node_is(node, "Cast") &&
           !node_is(node, "Identity");
}

/* Adds to the core the arithmetic between its last layers and a suppression. Scores alone do not
 * count, nor do the proposals of a detector that has layers in a later stage. */
static void mark_decoding(cutter *c)
{
    osg_graph *graph = c->model->graph;

    EACH_NODE (node, graph) {
        node_note *note = note_of(c, node), *from;
        note->has_layer_data = node_has(node, WEIGHTED);
        if (note->has_layer_data && note->stage > c->stage)
            return;
        for (size_t i = 0; i < node->input_count; i++)
            note->has_layer_data |= (from = float_source(c, node, i)) && from->has_layer_data;
    }
    for (osg_node *node = graph->last; node; node = node->previous) {
        bool suppresses = node_is(node, "NonMaxSuppression");
        node_note *from;
        for (size_t i = 0; !node_has(node, WEIGHTED) && i < node->input_count; i++)
            if ((from = float_source(c, node, i)))
                from->suppressed |= suppresses && i < 2 ? 1U << i : note_of(c, node)->suppressed;
        c->has_decoding |= decodes(c, node, INTO_BOXES);
    }
    EACH_NODE (node, graph)
        note_of(c, node)->before_core |=
            c->has_decoding && decodes(c, node, INTO_BOXES | INTO_SCORES);
}

/* In a stage without layers, all that computes with floats is the core. An output of the model
 * that nothing blocks stays one, with all that leads to it. */
static void mark_core(cutter *c)
{
    osg_graph *graph = c->model->graph;
    bool has_layers = false;

    EACH_NODE (node, graph)
        has_layers |= is_in_stage(c, node) && node_has(node, WEIGHTED);
    EACH_NODE (node, graph) {
        node_note *note = note_of(c, node);
        note->before_core =
            is_in_stage(c, node) && (has_layers ? node_has(node, WEIGHTED) : is_data(node));
        note->after_core = note->before_core || !node_each_read(node, is_not_after_core, c);
    }
    if (!(c->reach & TIGHT_OUTPUTS))
        mark_decoding(c);
    for (size_t i = 0; i < graph->outputs.count && !(c->reach & TIGHT_OUTPUTS); i++) {
        osg_value *output = osg_graph_output(graph, i);
        if (is_not_after_core(output, c) || !is_in_stage(c, output->producer) ||
            c->values[output->id].faulty)
            continue;
        add_value(c, &c->outputs, &c->values[output->id].is_output, output);
        mark_before_core(output, c);
    }
    for (osg_node *node = graph->last; node; node = node->previous)
        if (note_of(c, node)->before_core)
            node_each_read(node, mark_before_core, c);
}

/* A value is two vertices, and the edge between them is the only kind that can be cut. */
static size_t entry_of(const osg_value *value)
{
    return FLOW_FIRST_VERTEX + 2 * (size_t)value->id;
}

static size_t vertex_of(const cutter *c, const osg_node *node)
{
    return FLOW_FIRST_VERTEX + 2 * (size_t)c->model->value_ids + node->id;
}

static bool start_flow(cutter *c)
{
    return flow_start(&c->flow, &c->scratch,
                      FLOW_FIRST_VERTEX + 2 * (size_t)c->model->value_ids + c->model->node_ids);
}

static int64_t price_of(const cutter *c, const osg_value *value)
{
    const fact *f = fact_of(value);

    if (!value_find(c->original->graph, value->name) || !is_quotable(value->name) ||
        f->kind != KIND_TENSOR || !f->type || f->rank < 0)
        return UNUSABLE_END;
    if (c->values[value->id].faulty || f->rank == 0 || (c->batch && f->dims[0] != c->batch))
        return POOR_END;
    return dtype_is_float(f->type) || value->input ? GOOD_END : POOR_END;
}

static void link_value(cutter *c, size_t from, const osg_value *value)
{
    flow_link(&c->flow, from, entry_of(value), UNCUTTABLE);
    flow_link(&c->flow, entry_of(value), entry_of(value) + 1, price_of(c, value));
}

static bool is_cut_at(const cutter *c, const osg_value *value, size_t end)
{
    bool entry = c->flow.reached_by[entry_of(value)],
         exit = c->flow.reached_by[entry_of(value) + 1];
    return end == FLOW_SOURCE ? entry && !exit : exit && !entry;
}

/* A later node that reads only the value's shape does not make it an output of the part. */
static void link_later_uses(cutter *c, const osg_value *value)
{
    EACH_USE (use, value) {
        osg_node *user = node_within(use->node, c->model->graph);
        if (user && (note_of(c, user)->before_core ||
                     (user == use->node && node_is(user, user->op_type) &&
                      input_def(user, osg_use_index(use))->role >= SHAPE_ONLY)))
            continue;
        bool passes = user && is_in_stage(c, user) && !(c->reach & TIGHT_OUTPUTS);
        flow_link(&c->flow, entry_of(value) + 1, passes ? vertex_of(c, user) : FLOW_SINK,
                  UNCUTTABLE);
    }
}

static bool choose_outputs(cutter *c)
{
    if (!start_flow(c))
        return false;
    EACH_NODE (node, c->model->graph) {
        const node_note *note = note_of(c, node);
        for (size_t i = 0; note->after_core && is_in_stage(c, node) && i < node->output_count;
             i++) {
            const osg_value *value = node->outputs[i];
            if (!value || c->values[value->id].is_output)
                continue;
            link_value(c, note->before_core ? FLOW_SOURCE : vertex_of(c, node), value);
            link_later_uses(c, value);
        }
    }
    if (!flow_cut(&c->flow, FLOW_SOURCE))
        return false;
    EACH_NODE (node, c->model->graph)
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] && is_cut_at(c, node->outputs[i], FLOW_SOURCE))
                add_value(c, &c->outputs, &c->values[node->outputs[i]->id].is_output,
                          node->outputs[i]);
    return c->outputs.count > 0;
}

static bool link_read(osg_value *value, void *payload)
{
    cutter *c = payload;

    if (is_not_after_core(value, c))
        flow_link(&c->flow, entry_of(value) + 1,
                  note_of(c, c->reader)->after_core ? FLOW_SINK : vertex_of(c, c->reader),
                  UNCUTTABLE);
    if (value->producer)
        note_of(c, value->producer)->needed = true;
    return true;
}

/* From the blockers, and from each input of the model that must be left behind, to the core. */
static bool link_upstream(cutter *c)
{
    osg_graph *graph = c->model->graph;

    if (!start_flow(c))
        return false;
    for (size_t i = 0; i < c->outputs.count; i++)
        note_of(c, c->outputs.at[i]->producer)->needed = true;
    for (osg_node *node = graph->last; node; node = node->previous) {
        const node_note *note = note_of(c, c->reader = node);
        if (note->needed && !note->blocks && !note->outside)
            node_each_read(node, link_read, c);
        for (size_t i = 0; note->needed && !note->after_core && i < node->output_count; i++)
            if (node->outputs[i])
                link_value(c, note->blocks || note->outside ? FLOW_SOURCE : vertex_of(c, node),
                           node->outputs[i]);
    }
    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        const osg_value *input = osg_graph_input(graph, i);
        if (!input->tensor && (c->reach & TIGHT_INPUTS || c->values[input->id].faulty))
            link_value(c, FLOW_SOURCE, input);
    }
    return true;
}

static bool keep_read(osg_value *value, void *payload)
{
    cutter *c = payload;
    size_t end = c->reach & TIGHT_INPUTS ? FLOW_SINK : FLOW_SOURCE;

    if (is_cut_at(c, value, end) || (value->input && !value->tensor))
        c->values[value->id].is_input = true;
    else if (value->producer)
        note_of(c, value->producer)->kept = true;
    return true;
}

static bool mark_feeding(osg_value *value, void *payload)
{
    if (value->producer)
        note_of(payload, value->producer)->feeds_input = true;
    return true;
}

static void list_input(cutter *c, osg_value *value)
{
    if (value && c->values[value->id].is_input && vec_push(&c->scratch, &c->inputs, value))
        mark_feeding(value, c);
}

static bool find_inputs(cutter *c)
{
    osg_graph *graph = c->model->graph;

    if (!link_upstream(c) || !flow_cut(&c->flow, c->reach & TIGHT_INPUTS ? FLOW_SINK : FLOW_SOURCE))
        return false;
    for (size_t i = 0; i < c->outputs.count; i++)
        note_of(c, c->outputs.at[i]->producer)->kept = true;
    for (osg_node *node = graph->last; node; node = node->previous)
        if (note_of(c, node)->kept)
            node_each_read(node, keep_read, c);
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        list_input(c, osg_graph_input(graph, i));
    EACH_NODE (node, graph)
        for (size_t i = 0; i < node->output_count; i++)
            list_input(c, node->outputs[i]);
    for (osg_node *node = graph->last; node; node = node->previous)
        if (note_of(c, node)->feeds_input)
            node_each_read(node, mark_feeding, c);
    return c->inputs.count > 0;
}

/* The user's code must give the inputs before the part runs, so nothing that they are computed
 * from may be in the part. Where something is, it is left out and the search starts over. */
static bool choose_inputs(cutter *c)
{
    while (find_inputs(c)) {
        bool is_circular = false;
        EACH_NODE (node, c->model->graph) {
            const node_note *note = note_of(c, node);
            is_circular |= note->kept && note->feeds_input && note->varies && !note->outside;
        }
        if (!is_circular)
            return true;
        EACH_NODE (node, c->model->graph) {
            node_note *note = note_of(c, node);
            note->outside |= note->feeds_input && note->varies;
            note->needed = note->kept = note->feeds_input = false;
        }
        for (size_t i = 0; i < c->model->value_ids; i++)
            c->values[i].is_input = false;
        c->inputs.count = 0;
    }
    return false;
}

static void add_names(text *t, const char *key, const value_list *values)
{
    text_add(t, "%s: [", key);
    for (size_t i = 0; i < values->count; i++) {
        text_add(t, "%s", i ? ", " : "");
        add_quoted(t, values->at[i]->name);
    }
    text_add(t, "]");
}

static void describe(cut_plan *out, arena *a, const cutter *c)
{
    text entry = {.arena = a}, before = {.arena = a}, after = {.arena = a};

    EACH_NODE (node, c->model->graph) {
        const node_note *note = note_of(c, node);
        text *operators = note->feeds_input ? &before : &after;
        out->shown.layers += node_has(node, WEIGHTED);
        out->shown.layers_kept += node_has(node, WEIGHTED) && note->kept;
        if (note->kept || node_is(node, "Constant"))
            continue;
        ++*(note->feeds_input ? &out->shown.nodes_before : &out->shown.nodes_after);
        if (!has_word(text_string(operators), node->op_type))
            text_add(operators, "%s%s", operators->chars.count ? " " : "", node->op_type);
    }
    out->shown.operators_before = text_string(&before);
    out->shown.operators_after = text_string(&after);
    add_names(&entry, "extract: {inputs", &c->inputs);
    add_names(&entry, ", outputs", &c->outputs);
    text_add(&entry, "}");
    out->entry = text_string(&entry);
}

/* An export that decodes one image has taken it out of the batch. */
static const char *batching_entry(arena *a, cutter *c)
{
    text entry = {.arena = a};
    value_list lists = {0};

    for (size_t i = 0; c->batch && dim_is(c->batch, 1) && i < c->outputs.count; i++) {
        osg_value *output = c->outputs.at[i];
        if (note_of(c, output->producer)->suppressed && fact_of(output)->rank > 0 &&
            fact_of(output)->dims[0] != c->batch)
            (void)vec_push(&c->scratch, &lists, output);
    }
    if (!c->has_decoding || !lists.count)
        return NULL;
    add_names(&entry, "dynamic-batch: {new-axis", &lists);
    text_add(&entry, "}");
    return text_string(&entry);
}

static dim batch_of(const osg_graph *graph)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        const osg_value *input = osg_graph_input(graph, i);
        if (!input->tensor && fact_of(input)->rank > 0)
            return fact_of(input)->dims[0];
    }
    return NULL;
}

osg_status plan_cut(cut_plan *out, arena *a, osg_model *model, const osg_findings *findings,
                    const osg_model *original, bool batches, cut_reach reach)
{
    cutter c = {{.ctx = model->ctx}, model, original, .reach = reach};

    *out = (cut_plan){0};
    TRY(analyse_model(model));
    c.batch = batches ? batch_of(model->graph) : NULL;
    c.nodes = NEW_ARRAY(&c.scratch, node_note, model->node_ids);
    c.values = NEW_ARRAY(&c.scratch, value_note, model->value_ids);
    if (c.nodes && c.values) {
        mark_faults(&c, findings);
        if (choose_stage(&c))
            mark_core(&c);
        if (choose_outputs(&c) && choose_inputs(&c)) {
            describe(out, a, &c);
            out->batching = batching_entry(a, &c);
        }
    }
    arena_free(&c.scratch);
    return model->ctx->failure;
}
