/* Gives every dim that depends on the data a fixed size. padding.h says how.
 *
 *     boxes[?, 4], scores[?]    ->    boxes[20, 4], scores[20], boxes_count[1]
 */
#include "padding.h"

extern const osg_pass pass_inline_functions, pass_fold_constants, pass_dissolve_sequences,
    pass_merge_duplicates, pass_remove_dead_code;

enum { FIRST_OPSET = 11 /* of Range, CumSum and ScatterElements */ };

static const osg_value *open_input(const osg_graph *graph)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        if (fact_of(osg_graph_input(graph, i))->count < 0)
            return osg_graph_input(graph, i);
    return NULL;
}

static bool filters(const osg_node *node)
{
    EACH_SUBGRAPH (body, node)
        EACH_NODE (inner, body)
            if (filters(inner))
                return true;
    return node_has(node, DATA_DEPENDENT) && depends_on_data(node);
}

/* Where the inputs' shapes vary, so do others, and only a filter is sure to be the data's doing. */
static osg_node *first_to_pad(const osg_graph *graph)
{
    bool inputs_vary = open_input(graph);

    EACH_NODE (node, graph)
        if (inputs_vary ? filters(node) : depends_on_data(node))
            return node;
    return NULL;
}

/* Equal filters must be one node, for their results to share their rows. */
static osg_status tidy(osg_rewriter *rw)
{
    const osg_pass *passes[] = {&pass_fold_constants, &pass_dissolve_sequences,
                                &pass_fold_constants, &pass_merge_duplicates,
                                &pass_remove_dead_code};

    for (size_t i = 0; i < COUNT(passes); i++)
        TRY(rewriter_run(rw, passes[i]));
    return analyse_model(rw->model);
}

static osg_status check_model(osg_rewriter *rw)
{
    const osg_value *input = open_input(rw->model->graph);

    if (input)
        return osg_refuse(rw,
                          "its bound follows from the shapes of the inputs, but \"%s\" is %s. Fix "
                          "that with set-input-shapes, at a batch of 1; dynamic-batch can follow",
                          input->name, fact_shape_text(&rw->scratch, fact_of(input)));
    if (rw->opset < FIRST_OPSET)
        return osg_refuse(rw, "padding needs opset %d, and the model has %d. Run set-opset first",
                          FIRST_OPSET, rw->opset);
    return refuse_contradictions(rw->model);
}

static osg_status pad_model(osg_rewriter *rw)
{
    const osg_setting *cap = osg_rewriter_option(rw, "max-rows");
    padder p = {rw, osg_setting_int(cap) ? osg_setting_int(cap) : ALL_ROWS,
                .spare = {1, .packed = true}, .first_new_node = rw->model->node_ids};
    map *maps[] = {&p.stand_ins, &p.demands, &p.fixed, &p.measured, &p.packings, &p.joins};

    for (size_t i = 0; i < COUNT(maps); i++)
        maps[i]->ctx = rw->model->ctx;
    osg_status status = find_demands(&p);
    if (status == OSG_OK)
        status = pad_graph(&p, rw->model->graph);
    if (status == OSG_OK) {
        rw->halfway = true;
        status = pad_outputs(&p);
    }
    for (size_t i = 0; i < COUNT(maps); i++)
        map_free(maps[i]);
    return status;
}

static osg_status static_shapes(osg_rewriter *rw)
{
    const osg_graph *graph = rw->model->graph;

    TRY(rewriter_run(rw, &pass_inline_functions));
    TRY(analyse_model(rw->model));
    if (!first_to_pad(graph))
        return OSG_OK;
    TRY(tidy(rw));
    if (first_to_pad(graph)) {
        TRY(rewriter_focus(rw, first_to_pad(graph)));
        TRY(check_model(rw));
        TRY(pad_model(rw));
        TRY(rewriter_focus(rw, NULL));
        /* The old facts speak of dims that are gone. */
        forget_facts(rw->model);
        TRY(tidy(rw));
    }
    return annotate_model(&(size_t){0}, rw->model, REFINE_DECLARED);
}

static osg_status check(osg_context *ctx, const osg_setting *options)
{
    const osg_setting *cap = setting_get(options, "max-rows");

    if (osg_setting_int(cap) < 0 || osg_setting_int(cap) > OSG_DIM_MAX)
        return setting_mismatch(ctx, cap, "max-rows", "a number of rows, or 0 for no cap");
    return OSG_OK;
}

const osg_pass pass_static_shapes = {
    .version = OSG_PASS_VERSION,
    .name = "static-shapes",
    .summary =
        "Pad each dim that depends on the data to a proven bound, and add counts of the real "
        "rows as outputs.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"max-rows", OSG_OPTION_INT, "0",
             "Keep only so many rows of each output, and wherever the proven bound is too large to "
             "pad to. 0 drops no row."},
            {0},
        },
    .run = static_shapes,
    .check = check,
};
