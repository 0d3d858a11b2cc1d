/* Puts the model of an ONNX file before inputs, or behind outputs.
 *
 *   prepend-model: {model: resize.onnx}     frame -> resize.onnx -> x -> the model
 *   append-model: {model: decode.onnx}      the model -> y -> decode.onnx -> boxes
 *
 * What is left over of the file's inputs and outputs becomes the model's. */
#include "append.h"
#include "graft.h"

static osg_value *namesake(const value_list *list, const osg_value *guests, const osg_graph *graph)
{
    osg_value *value = value_find(graph, guests->name);
    return value && list_has(list, value) ? value : NULL;
}

/* The model's tensors for the first of the guest's `ends`: those of the option, else the `edges`
 * of the same names, else the only edge. Order alone could cross two tensors of one type. */
static osg_status find_joints(value_list *out, const graft *g, const value_list *ends,
                              const value_list *edges, const char *option, tensor_scope scope)
{
    osg_rewriter *rw = g->rw;
    const char *theirs = scope == AN_INPUT ? "outputs" : "inputs";

    TRY(find_tensors(out, rw, option, scope));
    bool is_given = out->count;
    for (size_t i = 0; !is_given && i < ends->count; i++) {
        osg_value *value = namesake(edges, ends->at[i], rw->model->graph);
        if (!value)
            break;
        if (!vec_push(&rw->arena, out, value))
            return OSG_ERR_MEMORY;
    }
    if (!is_given && out->count < ends->count && edges->count == 1 && ends->count == 1)
        *out = *edges;
    if (out->count && (is_given ? out->count <= ends->count : out->count == ends->count))
        return OSG_OK;
    if (!ends->count)
        return osg_refuse(rw, "%s has no %s", g->path, theirs);
    return osg_refuse(rw,
                      "%s has the %s %s, and the model the %s %s. In \"%s\", list the model's "
                      "tensor for each of the former, in that order",
                      g->path, theirs, quoted_names(rw, ends), option, quoted_names(rw, edges),
                      option);
}

/* Adds a value to `list` for each of the guest's `ends` that has none yet. It gets the next of
 * `names`, or else the guest's name, with a number if that is taken. */
static osg_status add_ends(value_list *list, const graft *g, const value_list *ends,
                           const osg_setting *names)
{
    osg_rewriter *rw = g->rw;

    if (names && names->count != ends->count)
        return osg_refuse(rw, "\"names\" takes one name for each of %s, and has %zu",
                          quoted_names(rw, ends), names->count);
    for (size_t i = list->count; i < ends->count; i++) {
        if (names)
            TRY(require_free_name(rw, names->items[i]->text, "Give another in \"names\""));
        const char *name = names ? arena_strdup(&rw->model->arena, names->items[i]->text)
                                 : fresh_name(rw->model, ends->at[i]->name);
        osg_value *value = name ? value_named(rw->model->graph, name) : NULL;
        if (!value || !vec_push(&rw->arena, list, value))
            return OSG_ERR_MEMORY;
    }
    return OSG_OK;
}

static osg_status add_inputs(value_list *inputs, graft *g, const osg_setting *names)
{
    size_t first = inputs->count;

    TRY(add_ends(inputs, g, &g->inputs, names));
    for (size_t i = first; i < inputs->count; i++) {
        if (!graph_append_input(g->rw->model->graph, inputs->at[i]))
            return OSG_ERR_MEMORY;
        TRY(graft_declare(g, inputs->at[i], g->inputs.at[i]));
    }
    return OSG_OK;
}

/* Tells verify to run the file by itself for the first `count` of its outputs. */
static osg_status relate(const graft *g, osg_edge edge, const value_list *inputs,
                         const value_list *outputs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < inputs->count; k++)
            TRY(osg_relate(g->rw, &(osg_relation){edge, outputs->at[i]->name, OSG_RELATE_MODEL,
                                                  inputs->at[k]->name, g->path, (int)i}));
    return OSG_OK;
}

static osg_status append_model(osg_rewriter *rw)
{
    value_list edges = {0}, inputs, outputs = {0};
    graft g;

    TRY(graft_open(&g, rw));
    TRY(list_outputs(&edges, rw, NULL));
    TRY(find_joints(&inputs, &g, &g.inputs, &edges, "outputs", ANY_TENSOR));
    for (size_t i = 0; i < inputs.count; i++) {
        const ir_type *type = NULL;
        TRY(offered_type(&type, rw, inputs.at[i]));
        TRY(graft_feed(&g, i, inputs.at[i], type));
    }
    TRY(add_ends(&outputs, &g, &g.outputs, osg_rewriter_option(rw, "names")));
    TRY(add_inputs(&inputs, &g, NULL));
    TRY(graft_copy(&g, &inputs, &outputs));
    TRY(append_outputs(rw, &inputs, &outputs));
    TRY(redeclare_after(rw, &outputs));
    TRY(relate(&g, OSG_NEW_OUTPUT, &inputs, &outputs, outputs.count));
    rw->node_name = inputs.at[0]->name;
    return osg_changed(rw, "appended %s, which gives %s", g.path, quoted_names(rw, &outputs));
}

/* Puts the new inputs where the first of the `replaced` is, since callers may bind by position. */
static osg_status swap_inputs(osg_rewriter *rw, const value_list *replaced, const value_list *added)
{
    osg_graph *graph = rw->model->graph;
    value_list order = {0};

    for (size_t i = 0; !list_has(replaced, osg_graph_input(graph, i)); i++)
        if (!vec_push(&rw->arena, &order, osg_graph_input(graph, i)))
            return OSG_ERR_MEMORY;
    for (size_t i = 0; i < added->count; i++)
        if (!vec_push(&rw->arena, &order, added->at[i]))
            return OSG_ERR_MEMORY;
    for (size_t i = 0; i < replaced->count; i++) {
        osg_value *value = replaced->at[i];
        if (!value->input || value->tensor || value->pinned)
            return osg_refuse(rw, "the input \"%s\" %s, so no model can be put before it",
                              value->name,
                              value->tensor   ? "has a default"
                              : value->pinned ? "is named in the model's annotations"
                                              : "would be computed twice");
        graph_drop_input(value);
    }
    order_inputs(graph, &order);
    return OSG_OK;
}

static osg_status list_required_inputs(value_list *out, osg_rewriter *rw)
{
    for (size_t i = 0; i < osg_graph_input_count(rw->model->graph); i++) {
        osg_value *input = osg_graph_input(rw->model->graph, i);
        if (!input->tensor && !vec_push(&rw->arena, out, input))
            return OSG_ERR_MEMORY;
    }
    return OSG_OK;
}

static osg_status prepend_model(osg_rewriter *rw)
{
    value_list edges = {0}, inputs = {0}, outputs;
    graft g;

    TRY(graft_open(&g, rw));
    TRY(list_required_inputs(&edges, rw));
    TRY(find_joints(&outputs, &g, &g.outputs, &edges, "inputs", AN_INPUT));
    size_t joints = outputs.count;
    const ir_type **types = NEW_ARRAY(&rw->arena, const ir_type *, joints);
    if (!types)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < joints; i++) {
        TRY(settle_type(&types[i], rw, outputs.at[i]));
        TRY(graft_expect(&g, i, types[i]));
    }
    TRY(add_inputs(&inputs, &g, osg_rewriter_option(rw, "names")));
    TRY(swap_inputs(rw, &outputs, &inputs));
    TRY(add_ends(&outputs, &g, &g.outputs, NULL));
    TRY(graft_copy(&g, &inputs, &outputs));
    for (size_t i = joints; i < outputs.count; i++)
        TRY(osg_graph_add_output(rw->model->graph, outputs.at[i]));
    TRY(graft_analyse(&g));
    for (size_t i = 0; i < joints; i++)
        TRY(graft_check(&g, outputs.at[i], types[i], true));
    TRY(redeclare_after(rw, &outputs));
    TRY(relate(&g, OSG_OLD_INPUT, &inputs, &outputs, joints));
    rw->node_name = outputs.at[0]->name;
    return osg_changed(rw, "prepended %s, which takes %s", g.path, quoted_names(rw, &inputs));
}

static osg_status check(osg_context *ctx, const osg_setting *options)
{
    TRY(check_some(ctx, options, "inputs"));
    TRY(check_some(ctx, options, "outputs"));
    return check_some(ctx, options, "names");
}

/* clang-format off */
#define MODEL_OPTION {"model", OSG_OPTION_PATH, NULL, "The ONNX file.", .required = true}
/* clang-format on */

const osg_pass pass_prepend_model = {
    .version = OSG_PASS_VERSION,
    .name = "prepend-model",
    .summary = "Put the model of an ONNX file before inputs.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            MODEL_OPTION,
            {"inputs", OSG_OPTION_TENSORS, NULL,
             "The inputs that the file's outputs feed, in order; by default their namesakes, or "
             "the only one. Its further outputs become the model's."},
            {"names", OSG_OPTION_TENSORS, NULL,
             "The new inputs' names; by default the file's, numbered if taken."},
            {0},
        },
    .run = prepend_model,
    .check = check,
};

const osg_pass pass_append_model = {
    .version = OSG_PASS_VERSION,
    .name = "append-model",
    .summary = "Put the model of an ONNX file behind outputs.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            MODEL_OPTION,
            {"outputs", OSG_OPTION_TENSORS, NULL,
             "The tensors that feed the file's inputs, in order; by default their namesakes, or "
             "the only output. Its further inputs become the model's."},
            {"names", OSG_OPTION_TENSORS, NULL,
             "The new outputs' names; by default the file's, numbered if taken."},
            KEEP_OUTPUTS_OPTION,
            {0},
        },
    .run = append_model,
    .check = check,
};
