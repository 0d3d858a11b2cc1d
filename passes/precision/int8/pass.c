/* quantize-int8: find the layers, measure what they read, search for those that max-error allows,
 * and write the Q/DQ pairs. */
#include "int8.h"

#include <math.h>
#include <string.h>

extern const osg_pass pass_set_opset, pass_inline_functions;

/* From here on, Q/DQ nodes take a scale for each channel. */
enum { OPSET_OF_AXIS = 13 };

static osg_status raise_opset(osg_rewriter *rw)
{
    const osg_setting *key = &(osg_setting){.text = "version"};
    const osg_setting *version = &(osg_setting){.text = "13"};
    const osg_setting given = {SETTING_MAP, .count = 1, .items = &version, .keys = &key};
    osg_status status = rewriter_run_with(rw, &pass_set_opset, &(pass_options){&given, &given});

    if (status == OSG_ERR_REFUSED)
        return fail(rw->model->ctx, status, "a scale for each channel needs opset 13, but %s",
                    rw->model->ctx->message);
    TRY(status);
    return osg_changed(rw, "raised the opset to 13, which a scale for each channel needs");
}

static void note(quantizer *q, osg_note_kind kind, const osg_node *node, const char *words)
{
    report_add(q->rw->report, q->rw->step, kind, words, selection_name(node));
}

static void report_unmeasured(quantizer *q, const osg_graph *graph)
{
    EACH_NODE (node, graph) {
        if (osg_node_has_trait(node, OSG_TRAIT_WEIGHTED) ||
            osg_node_has_trait(node, OSG_TRAIT_RECURRENT)) {
            if (!has_int8_form(node))
                note(q, OSG_NOTE_DECLINED, node,
                     "left as it is: only Conv, ConvTranspose, Gemm and MatMul are quantised");
            else if (graph->owner)
                note(
                    q, OSG_NOTE_DECLINED, node,
                    "left in float: tensors in the body of an If, Loop or Scan cannot be measured");
        }
        EACH_SUBGRAPH (body, node)
            report_unmeasured(q, body);
    }
}

/* A note names only its first few nodes, so each layer that the search left out gets its own. */
static void report_choice(quantizer *q, const osg_node *node, const choice *c, const char *what)
{
    note(q, OSG_NOTE_DECLINED, node,
         arena_message(q->memory,
                       "left %s%s in float for max-error: alone it gives an error of %.2f%%", what,
                       node_label(q->memory, node), 100 * sqrt(c->harm)));
}

static void report_layer(quantizer *q, const layer *l)
{
    if (l->obstacle && !l->was_int8)
        note(q, OSG_NOTE_DECLINED, l->node,
             arena_message(q->memory, "left in float: %s", l->obstacle));
    if (!l->obstacle && !l->int8.on)
        report_choice(q, l->node, &l->int8, "");
    if (!l->int8.on)
        return;
    note(q, OSG_NOTE_CHANGED, l->node, "quantised the input and the weights of a layer");
    if (l->input->factors)
        note(q, OSG_NOTE_CHANGED, l->node,
             l->input->folds
                 ? "moved outliers of the input into the weights, through constants before it"
                 : "moved outliers of the input into the weights, with a Mul before the pair");
    if (l->skip_pair.on)
        note(q, OSG_NOTE_CHANGED, l->skip_use.node, "quantised the skip input of a residual Add");
    else if (l->skip)
        report_choice(q, l->skip_use.node, &l->skip_pair, "the skip input of ");
}

static osg_status report_result(quantizer *q, output_error found)
{
    double work = 0, work_in_int8 = 0;
    size_t count = 0;

    for (size_t i = 0; i < q->layers.count; i++) {
        const layer *l = q->layers.at[i];
        bool is_int8 = l->int8.on || l->was_int8;
        work += l->work;
        work_in_int8 += is_int8 ? l->work : 0;
        count += is_int8;
    }
    TRY(osg_changed(
        q->rw,
        "%zu of %zu layers and %.1f%% of their arithmetic are in INT8; the error on %s is %.2f%%%s",
        count, q->layers.count, work > 0 ? 100 * work_in_int8 / work : 0,
        samples_text(q->memory, &q->samples), 100 * found.error,
        q->output_count > 1
            ? arena_message(q->memory, " in \"%s\", and no more in the other outputs",
                            q->outputs[found.output])
            : ""));
    for (size_t i = 0; i < q->layers.count; i++)
        report_layer(q, q->layers.at[i]);
    report_unmeasured(q, q->rw->model->graph);
    return rewriter_status(q->rw);
}

static osg_status without_candidates(quantizer *q)
{
    for (size_t i = 0; i < q->layers.count; i++)
        if (q->layers.at[i]->was_int8)
            return osg_decline(q->rw, "the model is quantised already");
    if (!q->layers.count)
        return fail(q->ctx, OSG_ERR_REFUSED,
                    "the main graph has no Conv, ConvTranspose, Gemm or MatMul to quantise");
    return fail(q->ctx, OSG_ERR_REFUSED, "no layer can be quantised. The first is %s: %s",
                node_label(q->memory, q->layers.at[0]->node), q->layers.at[0]->obstacle);
}

static osg_status refuse_if_all_float(const quantizer *q)
{
    const char *output = q->outputs[q->with_all.output];

    for (size_t i = 0; i < q->candidates.count; i++)
        if (q->candidates.at[i]->int8.on)
            return OSG_OK;
    if (isinf(q->with_all.error))
        return fail(q->ctx, OSG_ERR_REFUSED,
                    "with any layer in INT8, the output \"%s\" changes its shape or has no finite "
                    "relative error. "
                    "Quantise the model without the nodes that select from its results, and add "
                    "those afterwards",
                    output);
    return fail(q->ctx, OSG_ERR_REFUSED,
                "no layer can be INT8 within a max-error of %g; with all of them, the output "
                "\"%s\" is off by %.2g. "
                "Raise max-error, or use convert-fp16",
                q->max_error, output, q->with_all.error);
}

static osg_status list_outputs(quantizer *q)
{
    const osg_graph *graph = q->rw->model->graph;

    q->output_count = osg_graph_output_count(graph);
    q->outputs = NEW_ARRAY(q->memory, const char *, q->output_count);
    for (size_t i = 0; q->outputs && i < q->output_count; i++)
        q->outputs[i] = osg_graph_output(graph, i)->name;
    return q->outputs ? OSG_OK : OSG_ERR_MEMORY;
}

static osg_status quantize(quantizer *q, trial *t)
{
    osg_rewriter *rw = q->rw;
    const char *folder = osg_setting_text(osg_rewriter_option(rw, "samples"));
    output_error found;

    TRY(refuse_contradictions(rw->model));
    TRY(samples_open(&q->samples, q->memory, rw->model, folder));
    TRY(require_runtime(q->ctx));
    TRY(rw->model->functions.count ? rewriter_run(rw, &pass_inline_functions) : OSG_OK);
    TRY(rw->opset < OPSET_OF_AXIS ? raise_opset(rw) : OSG_OK);
    TRY(analyse_model(rw->model));
    TRY(list_outputs(q));
    TRY(find_layers(q));
    if (q->candidates.count) {
        TRY(trial_open(t, q));
        TRY(calibrate(q, t));
    }
    if (!q->candidates.count)
        return without_candidates(q);
    TRY(search(&found, q, t));
    TRY(refuse_if_all_float(q));
    TRY(write_choices(q, rw->model, q->stores_int8));
    report_measured(rw->report, rw->step, folder, q->max_error);
    return report_result(q, found);
}

static osg_status quantize_int8(osg_rewriter *rw)
{
    osg_context *ctx = rw->model->ctx;
    quantizer q = {rw,
                   ctx,
                   &rw->arena,
                   .max_error = osg_setting_number(osg_rewriter_option(rw, "max-error")),
                   .stores_int8 =
                       !strcmp(osg_setting_text(osg_rewriter_option(rw, "weights")), "int8"),
                   .expected = {ctx}};
    trial t = {0};
    osg_status status = quantize(&q, &t);

    trial_close(&t);
    spool_close(&q.expected);
    if (status == OSG_OK || status == OSG_ERR_MEMORY || status == OSG_ERR_CANCELLED)
        return status;
    return fail(ctx, OSG_ERR_REFUSED, "%s: %s", rw->pass->name, ctx->message);
}

static osg_status check_max_error(osg_context *ctx, const osg_setting *options)
{
    const osg_setting *limit = setting_get(options, "max-error");

    if (osg_setting_number(limit) > 0 && osg_setting_number(limit) <= 1)
        return OSG_OK;
    return setting_fail(ctx, limit,
                        "\"max-error\" takes a share above 0 and up to 1, such as 0.05 for 5%%");
}

const osg_pass pass_quantize_int8 = {
    .version = OSG_PASS_VERSION,
    .name = "quantize-int8",
    .summary =
        "Add the Q/DQ pairs with which TensorRT runs layers in INT8, as far as max-error allows.",
    .effect = OSG_ROUNDING,
    .options =
        (const osg_option[]){
            {"samples", OSG_OPTION_PATH, NULL,
             "A folder of real inputs: .npz files keyed by input name, or .npy files for one "
             "input.",
             .required = true},
            {"max-error", OSG_OPTION_NUMBER, "0.05",
             "The relative L2 error that each output may have on the samples."},
            {"weights", OSG_OPTION_TEXT, "float",
             "Store weights as float, which every TensorRT takes, or as int8, for a small file.",
             .choices = "float int8"},
            {"keep", OSG_OPTION_NAMES, "false", "Layers that stay in float, by name or glob."},
            {0}},
    .run = quantize_int8,
    .check = check_max_error,
};
