/* Computes in FLOAT what was computed in FLOAT16 or BFLOAT16.
 *
 *   x -> Cast -> Conv(w as FLOAT16) -> Cast -> y
 *   x -> Conv(w) -> y
 *
 * The model's edges and the operators that we do not know keep their types, behind Casts. */
#include "analysis/sensitivity.h"
#include "fp16/fp16.h"
#include "runtime/rounded.h"

extern const osg_pass pass_inline_functions;

static const char type_attributes[] =
    "to dtype output_dtype output_datatype precision softmax_precision stash_type";

typedef struct widener {
    osg_rewriter *rw;
    osg_dtype
        *types;   /* by id, for the values from before the pass; OSG_UNDEFINED for other types */
    bool *rounds; /* by id: the node's results must stay rounded */
    size_t value_ids;
} widener;

static bool is_half(osg_dtype type)
{
    return ONLY(type) & HALVES;
}

static osg_dtype type_of(const widener *w, const osg_value *value)
{
    return value && value->id < w->value_ids ? w->types[value->id] : OSG_UNDEFINED;
}

static bool is_opaque(const osg_node *node)
{
    return !node->op || node->problem || node_is(node, "BitCast");
}

static bool is_edge_kept(const widener *w, const char *option, const osg_value *edge)
{
    return !edge->graph->owner &&
           !osg_setting_selects(osg_rewriter_option(w->rw, option), edge->name);
}

/* Declarations */

static bool holds_half(const ir_type *type)
{
    return type && (type->item ? holds_half(type->item) : is_half(type->dtype));
}

static const ir_type *widened_type(arena *memory, const ir_type *type)
{
    ir_type *copy = arena_copy(memory, type, sizeof *type);

    if (!copy || (type->item && !(copy->item = widened_type(memory, type->item))))
        return NULL;
    copy->dtype = type->item ? type->dtype : OSG_FLOAT;
    copy->origin = NULL;
    return copy;
}

static osg_status redeclare(osg_value *value)
{
    if (!value || !holds_half(value_type(value)))
        return OSG_OK;

    const ir_type *type = widened_type(&value->graph->model->arena, value_type(value));
    return type ? value_set_type(value, type) : OSG_ERR_MEMORY;
}

/* Values that keep their types */

static osg_status require_tensor(widener *w, const osg_value *value)
{
    if (!value_type(value) || value_type(value)->kind == KIND_TENSOR)
        return OSG_OK;
    return osg_refuse(w->rw,
                      "\"%s\" is no tensor, so no Cast can keep its type. List it under \"inputs\" "
                      "or \"outputs\"",
                      value->name);
}

/* Nodes read the value through a Cast to FLOAT from now on. */
static osg_status shield(widener *w, osg_value *value)
{
    osg_value *wide;

    TRY(require_tensor(w, value));
    TRY(cast_behind(&wide, value, OSG_FLOAT));
    for (osg_use *use = value->uses, *next; use; use = next) {
        next = use->next;
        if (use->node && use->node != wide->producer && !is_opaque(use->node))
            use_set(use, wide);
    }
    if (value->graph->owner && value->output_count) {
        move_output(value, wide);
        TRY(redeclare(wide));
    }
    w->types[value->id] = OSG_UNDEFINED;
    value_orphan(wide);
    return OSG_OK;
}

static osg_status keep_rounding(widener *w, osg_value *value)
{
    osg_value *narrow, *wide;

    TRY(cast_behind(&narrow, value, type_of(w, value)));
    TRY(cast_behind(&wide, narrow, OSG_FLOAT));
    for (osg_use *use = value->uses, *next; use; use = next) {
        next = use->next;
        if (use->node && use->node != narrow->producer && !is_opaque(use->node))
            use_set(use, wide);
    }
    value_orphan(wide);
    return osg_changed(w->rw, "kept a rounding on which a later comparison or Floor depends");
}

static osg_status widen_outputs(widener *w, const osg_graph *graph)
{
    for (size_t i = 0; i < graph->outputs.count; i++) {
        osg_value *value = osg_graph_output(graph, i), *narrow;
        if (!type_of(w, value))
            continue;
        if (!is_edge_kept(w, "outputs", value)) {
            w->rw->step->shown.effect = graph->owner ? w->rw->step->shown.effect : OSG_INTERFACE;
            TRY(redeclare(value));
            continue;
        }
        TRY(require_tensor(w, value));
        TRY(cast_behind(&narrow, value, type_of(w, value)));
        move_output(value, narrow);
    }
    return OSG_OK;
}

/* Nodes and constants */

static osg_status widen_attributes(osg_node *node)
{
    for (size_t i = 0; i < node->attrs.count; i++) {
        const osg_attr *attr = node->attrs.at[i];
        osg_tensor *tensor = osg_attr_tensor(attr, 0);
        if (tensor && is_half(tensor->type)) {
            TRY(convert_tensor(&tensor, tensor));
            TRY(osg_node_set_tensor(node, attr->name, tensor));
        } else if (attr->type == OSG_ATTR_INT && has_word(type_attributes, attr->name) &&
                   is_half((osg_dtype)*osg_attr_ints(attr))) {
            TRY(osg_node_set_int(node, attr->name, OSG_FLOAT));
        }
    }
    return OSG_OK;
}

static osg_status isolate(widener *w, osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        osg_value *value = node->inputs[i].value, *narrow;
        if (!type_of(w, value))
            continue;
        TRY(cast_behind(&narrow, value, type_of(w, value)));
        use_set(&node->inputs[i], narrow);
        osg_decline(w->rw, "%s keeps its types, since we do not know it in FLOAT", node->op_type);
    }
    for (size_t i = 0; i < node->output_count; i++)
        TRY(type_of(w, node->outputs[i]) ? shield(w, node->outputs[i]) : OSG_OK);
    return OSG_OK;
}

static osg_status widen_node(widener *w, osg_node *node)
{
    bool widens = false;

    w->rw->node_name = selection_name(node);
    if (is_opaque(node))
        return isolate(w, node);
    for (size_t i = 0; i < node->output_count; i++) {
        osg_value *value = node->outputs[i];
        if (!type_of(w, value))
            continue;
        widens = true;
        TRY(value->output_count ? OSG_OK : redeclare(value));
        TRY(w->rounds[node->id] ? keep_rounding(w, value) : OSG_OK);
    }
    if (!widens)
        return OSG_OK;
    TRY(widen_attributes(node));
    node_touch(node);
    return osg_changed(w->rw, "computes in FLOAT");
}

static osg_status widen_source(widener *w, osg_value *value)
{
    osg_tensor *tensor = NULL;

    w->rw->node_name = value->name;
    if (is_model_input(value) && is_edge_kept(w, "inputs", value))
        return shield(w, value);
    if (is_model_input(value))
        w->rw->step->shown.effect = OSG_INTERFACE;
    if (value->tensor) {
        TRY(convert_tensor(&tensor, value->tensor));
        TRY(osg_value_set_tensor(value, tensor));
    }
    TRY(value->input ? redeclare(value) : OSG_OK);
    return osg_changed(w->rw, tensor ? "stored a constant as FLOAT" : "made an input FLOAT");
}

static osg_status widen_graph(widener *w, osg_graph *graph, uint32_t node_ids)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        if (type_of(w, osg_graph_input(graph, i)))
            TRY(widen_source(w, osg_graph_input(graph, i)));
    EACH_INITIALIZER (value, graph)
        TRY(!value->input && type_of(w, value) ? widen_source(w, value) : OSG_OK);
    EACH_NODE (node, graph) {
        if (node->id >= node_ids)
            continue;
        for (osg_graph *body = NULL; !is_opaque(node) && (body = node_next_graph(node, body));)
            TRY(widen_graph(w, body, node_ids));
        TRY(widen_node(w, node));
    }
    return widen_outputs(w, graph);
}

/* Before and after */

static void note_type(widener *w, const osg_value *value)
{
    const fact *f = fact_of(value);

    while (f->item)
        f = f->item;
    if (is_half(f->type))
        w->types[value->id] = f->type;
}

/* Casts that only meet a kept edge or a kept rounding are what an earlier run has left. */
static bool is_border(const widener *w, const osg_node *node)
{
    const osg_value *value = node->outputs[0];

    if (!node_is(node, "Cast") || fact_of(node->inputs[0].value)->type != OSG_FLOAT)
        return false;
    EACH_USE (use, value)
        if (use->node
                ? !is_opaque(use->node) && !(w->rounds[node->id] && node_is(use->node, "Cast"))
                : !is_edge_kept(w, "outputs", value))
            return false;
    return true;
}

static bool feeds_only_casts(const osg_value *value)
{
    EACH_USE (use, value)
        if (use->node ? !is_opaque(use->node) && !node_is(use->node, "Cast")
                      : value->graph->owner != NULL)
            return false;
    return true;
}

static void survey_graph(widener *w, const osg_graph *graph)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        const osg_value *value = osg_graph_input(graph, i);
        if (!is_model_input(value) || !is_edge_kept(w, "inputs", value) || !feeds_only_casts(value))
            note_type(w, value);
    }
    EACH_INITIALIZER (value, graph)
        if (!value->input)
            note_type(w, value);
    EACH_NODE (node, graph) {
        w->rounds[node->id] = !node_constant(node) && !node_has(node, MOVES | HAS_BODY) &&
                              fact_of(osg_node_output(node, 0))->kind == KIND_TENSOR &&
                              rounding_matters_to(node, FOR_A_RUNTIME);
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] &&
                !(is_opaque(node) ? feeds_only_casts(node->outputs[i]) : is_border(w, node)))
                note_type(w, node->outputs[i]);
        EACH_SUBGRAPH (body, node)
            survey_graph(w, body);
    }
}

static osg_status remove_idle_casts(osg_rewriter *rw)
{
    node_list nodes;

    TRY(list_nodes(&nodes, rw));
    for (size_t i = 0; i < nodes.count; i++) {
        osg_node *node = nodes.at[i];
        if (node->removed || !node_is(node, "Cast") || attr_int(node, "to") != OSG_FLOAT ||
            fact_of(node->inputs[0].value)->type != OSG_FLOAT)
            continue;
        TRY(rewriter_focus(rw, node));
        TRY(osg_replace(rw, node, node->inputs[0].value));
        TRY(osg_changed(rw, "removed a Cast that has become idle"));
    }
    return OSG_OK;
}

static osg_status convert_fp32(osg_rewriter *rw)
{
    osg_model *model = rw->model;
    type_set halves;

    TRY(check_edges(rw, "inputs", graph_inputs(model->graph), AN_INPUT));
    TRY(check_edges(rw, "outputs", &model->graph->outputs, AN_OUTPUT));
    TRY(find_halves(&halves, model));
    if (!halves)
        return OSG_OK;
    /* A function's values have types only where it is called. */
    TRY(rewriter_run(rw, &pass_inline_functions));

    widener w = {rw, NEW_ARRAY(&rw->arena, osg_dtype, model->value_ids),
                 NEW_ARRAY(&rw->arena, bool, model->node_ids), model->value_ids};
    uint64_t edits = model->edits;
    TRY(rewriter_status(rw));
    survey_graph(&w, model->graph);
    TRY(widen_graph(&w, model->graph, model->node_ids));
    if (edits == model->edits)
        return rewriter_status(rw);
    rw->node_name = NULL;
    TRY(rw->accounted_edits == model->edits ? OSG_OK : osg_changed(rw, "adapted the edges"));
    TRY(redeclare_after(rw, NULL));
    return remove_idle_casts(rw);
}

const osg_pass pass_convert_fp32 = {
    .version = OSG_PASS_VERSION,
    .name = "convert-fp32",
    .summary = "Store weights and compute in FLOAT rather than FLOAT16 or BFLOAT16.",
    .effect = OSG_ROUNDING,
    .options =
        (const osg_option[]){
            {"inputs", OSG_OPTION_NAMES, "false", "Inputs to make FLOAT: true, or their names."},
            {"outputs", OSG_OPTION_NAMES, "false", "Outputs to make FLOAT: true, or their names."},
            {0},
        },
    .run = convert_fp32,
};
