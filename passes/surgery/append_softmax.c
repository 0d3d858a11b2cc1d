/* Turns an output of logits into probabilities. It keeps its name and its place. */
#include "declare.h"
#include "rewrite/emit.h"

/* Before opset 13, Softmax joins all axes from its own on, so there it must get the last. */
static osg_value *emit_softmax(osg_rewriter *rw, osg_value *x, int axis, int rank)
{
    bool swaps = rw->opset < 13 && axis != rank - 1;
    int64_t perm[OSG_MAX_RANK];

    for (int i = 0; i < rank; i++)
        perm[i] = i == axis ? rank - 1 : i == rank - 1 ? axis : i;
    osg_value *y = emit(rw, "Softmax", swaps ? emit_transpose(rw, x, perm, (size_t)rank) : x);
    osg_put_int(rw, osg_node_of(y), "axis", swaps ? rank - 1 : axis);
    return swaps ? emit_transpose(rw, y, perm, (size_t)rank) : y;
}

static bool has_softmax(const osg_value *x)
{
    while (x->producer && node_is(x->producer, "Transpose"))
        x = osg_node_input(x->producer, 0);
    return x->producer && node_is(x->producer, "Softmax");
}

static osg_status append_softmax(osg_rewriter *rw)
{
    int64_t axis = osg_setting_int(osg_rewriter_option(rw, "axis"));
    osg_graph *graph = rw->model->graph;
    const ir_type *type = NULL;
    osg_value *x = NULL;

    TRY(find_sole(&x, rw, "scores", AN_OUTPUT));
    const fact *f = fact_of(x);
    axis += axis < 0 ? f->rank : 0;
    if (!dtype_is_float(f->type) || axis < 0 || axis >= f->rank || dim_is(f->dims[axis], 1))
        return osg_refuse(
            rw, "it takes floats with several classes along \"axis\", but \"%s\" is %s %s", x->name,
            osg_dtype_name(f->type), fact_shape_text(&rw->scratch, f));
    if (x->input || x->pinned)
        return osg_refuse(rw, "\"%s\" is also an input or annotated, so it cannot be replaced",
                          x->name);
    if (has_softmax(x))
        return osg_decline(rw, "the output comes from a Softmax already");
    TRY(settle_type(&type, rw, x));
    TRY(osg_relate(rw, &(osg_relation){OSG_NEW_OUTPUT, x->name, OSG_RELATE_SOFTMAX, x->name,
                                       .axis = (int)axis}));
    rw->node_name = "softmax";
    osg_value *y = emit_softmax(rw, x, (int)axis, f->rank);
    TRY(rewriter_status(rw));
    value_swap_names(x, y);
    for (size_t i = 0; i < graph->outputs.count; i++)
        TRY(osg_graph_output(graph, i) == x ? osg_graph_set_output(graph, i, y) : OSG_OK);
    TRY(declare_as(y, type));
    return osg_changed(rw, "appended Softmax");
}

const osg_pass pass_append_softmax = {
    .version = OSG_PASS_VERSION,
    .name = "append-softmax",
    .summary = "Make an output of logits give probabilities, as nvinfer expects.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"scores", OSG_OPTION_TEXT, NULL, "The output, if the model has several."},
            {"axis", OSG_OPTION_INT, "1", "The axis of the classes."},
            {0},
        },
    .run = append_softmax,
};
