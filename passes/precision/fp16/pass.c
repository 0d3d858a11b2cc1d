/* Computes in FLOAT16 what was computed in FLOAT, with Casts around what must stay.
 *
 *   x -> Conv(w) -> Resize(scales) -> y
 *   x -> Cast -> Conv(w as FLOAT16) -> Resize(scales) -> Cast -> y
 */
#include "fp16.h"
#include "runtime/rounded.h"

#include <string.h>

osg_status check_edges(osg_rewriter *rw, const char *option, const port_list *ports,
                       tensor_scope scope)
{
    const osg_setting *globs = osg_rewriter_option(rw, option);

    for (size_t i = 0; i < osg_setting_count(globs); i++) {
        const char *glob = globs->items[i]->text;
        osg_value *edge = NULL;
        bool matches = false;

        for (size_t k = 0; k < ports->count; k++)
            matches |= glob_matches(glob, ports->at[k]->use.value->name);
        if (matches && strpbrk(glob, "*?"))
            continue;
        TRY(find_tensor(&edge, rw, glob, scope));
        /* On a second run it has the other type already. */
        if (!(ONLY(fact_of(edge)->type) & (ONLY(OSG_FLOAT) | HALVES)))
            return osg_refuse(rw, "\"%s\" is no tensor of FLOAT or FLOAT16. Take it out of \"%s\"",
                              glob, option);
    }
    return OSG_OK;
}

/* A quantiser answers the least change with a whole step, so the next ones round anew. */
static double max_error_of(const converter *c)
{
    const osg_setting *given = osg_rewriter_option(c->rw, "max-error");

    return given ? osg_setting_number(given) : c->requantizes ? 0.05 : 0.01;
}

/* A Dropout is random only in training. */
static osg_status require_repeatable(const converter *c)
{
    for (size_t i = 0; i < c->nodes.count; i++) {
        const osg_node *node = c->nodes.at[i];
        if (node_has(node, RANDOM) && !node_is(node, "Dropout") && !osg_node_attr(node, "seed"))
            return fail(c->rw->model->ctx, OSG_ERR_REFUSED,
                        "%s draws other numbers in each run, so no error can be measured. Make "
                        "its output an input with add-inputs, or convert unchecked, with "
                        "\"measure: false\"",
                        node_label(&c->rw->arena, node));
    }
    return OSG_OK;
}

static osg_status measure(const char **summary, converter *c, bench *b, const char *folder)
{
    osg_rewriter *rw = c->rw;
    osg_context *ctx = rw->model->ctx;
    double error = 0;
    osg_status status = require_runtime(ctx);

    if (status != OSG_OK && status != OSG_ERR_MEMORY)
        return fail(ctx, OSG_ERR_REFUSED,
                    "only a run can show what fits FLOAT16, and %s. Or convert unchecked, with "
                    "\"measure: false\"",
                    ctx->message);
    TRY(status);
    TRY(require_repeatable(c));
    TRY(samples_open(&b->samples, &rw->arena, rw->model, folder));
    TRY(limit_by_ranges(c, b));
    TRY(limit_by_error(&error, c, b));
    *summary =
        arena_message(&rw->arena, "measured on %s: the error is %.2g%%, and %g%% is allowed",
                      samples_text(&rw->arena, &b->samples), 100 * error, 100 * b->max_error);
    return report_measured(rw->report, rw->step, folder, b->max_error) ? OSG_OK : OSG_ERR_MEMORY;
}

static osg_status limit_by_measuring(const char **summary, converter *c)
{
    osg_context *ctx = c->rw->model->ctx;
    bench b = {.expected = {ctx}, .max_error = max_error_of(c)};
    osg_status status =
        measure(summary, c, &b, osg_setting_text(osg_rewriter_option(c->rw, "samples")));

    spool_close(&b.expected);
    return status == OSG_ERR_REFUSED ? fail(ctx, status, "convert-fp16: %s", ctx->message) : status;
}

static osg_status convert_fp16(osg_rewriter *rw)
{
    const char *policy = osg_setting_text(osg_rewriter_option(rw, "overflow")), *summary = NULL;
    osg_model *model = rw->model;
    converter c = {rw,
                   !strcmp(policy, "keep")    ? KEEP
                   : !strcmp(policy, "clamp") ? CLAMP
                                              : REFUSE,
                   .node_ids = model->node_ids, .value_ids = model->value_ids};
    node_list kept;
    plan p;

    TRY(find_nodes(&kept, rw, "keep"));
    TRY(check_edges(rw, "inputs", graph_inputs(model->graph), AN_INPUT));
    TRY(check_edges(rw, "outputs", &model->graph->outputs, AN_OUTPUT));
    TRY(list_nodes(&c.nodes, rw));
    c.values = NEW_ARRAY(&rw->arena, value_survey, c.value_ids);
    c.limits = NEW_ARRAY(&rw->arena, precision, c.node_ids);
    TRY(rewriter_status(rw));
    TRY(survey_model(&c));
    TRY(limit_by_rules(&c));
    TRY(make_plan(&p, &rw->arena, &c, c.limits, true));
    if (!plan_changes(&c, &p))
        return OSG_OK;
    if (osg_setting_bool(osg_rewriter_option(rw, "measure"))) {
        TRY(limit_by_measuring(&summary, &c));
        TRY(make_plan(&p, &rw->arena, &c, c.limits, true));
    }
    if (!plan_changes(&c, &p))
        return OSG_OK;
    rw->node_name = NULL;
    TRY(osg_changed(rw, "%s", summary ? summary : "measured nothing, as the recipe asks"));
    return apply_plan(&c, &p, model);
}

static osg_status check(osg_context *ctx, const osg_setting *options)
{
    const osg_setting *globs = setting_get(options, "keep-ops");
    const osg_setting *max_error = setting_get(options, "max-error");
    const osg_setting *samples = setting_get(options, "samples");

    if (max_error && osg_setting_number(max_error) <= 0)
        return osg_setting_reject(ctx, max_error, "max-error must be above 0, such as 0.01 for 1%");
    if ((max_error || samples) && !osg_setting_bool(setting_get(options, "measure")))
        return osg_setting_reject(ctx, samples ? samples : max_error,
                                  "this option has no effect with \"measure: false\"");
    for (size_t i = 0; i < osg_setting_count(globs); i++) {
        nearest meant = {.wanted = globs->items[i]->text};
        size_t k = 0;

        for (; op_at(k) && !glob_matches(meant.wanted, op_at(k)->name); k++)
            nearest_offer(&meant, op_at(k)->name);
        if (!op_at(k))
            return setting_unknown(ctx, globs->items[i], "operator", &meant);
    }
    return OSG_OK;
}

const osg_pass pass_convert_fp16 = {
    .version = OSG_PASS_VERSION,
    .name = "convert-fp16",
    .summary = "Store weights and compute in FLOAT16 wherever a run shows that the answers hold.",
    .effect = OSG_ROUNDING,
    .options =
        (const osg_option[]){
            {"keep", OSG_OPTION_NAMES, "false", "Nodes that stay FLOAT, by name or glob."},
            {"keep-ops", OSG_OPTION_NAMES, "false", "Operators that stay FLOAT."},
            {"inputs", OSG_OPTION_NAMES, "false", "Inputs to make FLOAT16: true, or their names."},
            {"outputs", OSG_OPTION_NAMES, "false",
             "Outputs to make FLOAT16: true, or their names."},
            {"overflow", OSG_OPTION_TEXT, "keep",
             "For a constant past 65504: keep what it reaches FLOAT, refuse, or clamp it.",
             .choices = "keep refuse clamp"},
            {"samples", OSG_OPTION_PATH, NULL,
             "A folder of .npz or .npy files to measure on. Without it, inputs are generated."},
            {"max-error", OSG_OPTION_NUMBER, NULL,
             "The relative error allowed in each output: 0.01, or 0.05 for a quantised model."},
            {"measure", OSG_OPTION_BOOL, "true",
             "False converts by the graph alone: it needs no ONNX Runtime, and may overflow."},
            {0},
        },
    .run = convert_fp16,
    .check = check,
};
