/* dynamic-batch: the order of the walks that batch.h describes.
 *
 *     x[1,3,H,W]                     x[N,3,H,W]
 *     Reshape(., [1,512])     ->     Reshape(., [0,512])
 *     y[1,10]                        y[N,10]
 */
#include "job.h"

#include <inttypes.h>

extern const osg_pass pass_fold_constants, pass_inline_functions, pass_dissolve_sequences;

static osg_status pin_batch(const job *j, int64_t size)
{
    TRY(declare_batch(j, (osg_dim){size, NULL}));
    return analyse_model(j->rw->model);
}

static osg_status walk_model(const job *j, promoter *p, osg_dim size)
{
    osg_graph *graph = j->rw->model->graph;

    for (size_t i = 0; i < j->inputs.count; i++) {
        batch_input input = j->inputs.at[i];
        set_place(p, input.value, place_on(p, was(p, input.value), input.axis, p->one));
    }
    mark_varying(p, graph);
    if (p->strict && !p->checking)
        find_folded_ranges(p);
    if (!p->dry)
        TRY(declare_batch(j, size));
    TRY(promote_graph(p, graph));
    for (size_t i = 0; i < graph->outputs.count; i++)
        TRY(place_output(j, p, i));
    return remove_markers(p);
}

/* One walk, from the batch that the inputs have now to `size`. */
static osg_status walk(const job *j, osg_dim size)
{
    osg_rewriter *rw = j->rw;
    promoter p;

    TRY(analyse_model(rw->model));
    dim from = batch_of(j->inputs.at[0]);
    dim to = size.name ? input_symbol(rw->model->analysis, size.name, DIM_BATCH)
                       : dim_const(rw->pool, size.size);
    promoter_start(&p, rw, from, to);
    p.dry = !j->tied;
    p.insists = osg_setting_int(osg_rewriter_option(rw, "exported")) > 0;
    osg_status status = rewriter_status(rw);
    if (status == OSG_OK)
        status = walk_model(j, &p, size);
    promoter_free(&p);
    return status;
}

static osg_status fold(const job *j)
{
    return rewriter_run(j->rw, &pass_fold_constants);
}

/* A function's body has another place for the batch in each call, and a sequence has none. */
static osg_status expose(const job *j)
{
    TRY(rewriter_run(j->rw, &pass_inline_functions));
    TRY(fold(j));
    return rewriter_run(j->rw, &pass_dissolve_sequences);
}

/* Inputs that are not known to have one batch are only supposed to, and keep their dims' names. */
static osg_status check_once(const job *j)
{
    osg_rewriter *rw = j->rw;
    const osg_dim symbol = {-1, j->name};

    TRY(rewriter_assume_batch(rw, j->name));
    if (j->tied) {
        TRY(declare_batch(j, symbol));
        return walk(j, symbol);
    }
    TRY(suppose_batch(j, input_symbol(rw->model->analysis, j->name, DIM_BATCH)));
    return walk(j, symbol);
}

/* Checks a batch that is symbolic already. Gives the refusal, or NULL if samples stay apart. */
static osg_status check_symbolic(const char **refusal, const job *j)
{
    osg_context *ctx = j->rw->model->ctx;
    osg_status status = check_once(j);

    if (status == OSG_ERR_REFUSED) {
        ctx->failure = OSG_OK;
        TRY(rewriter_assume_batch(j->rw, NULL));
        TRY(expose(j));
        status = check_once(j);
    }
    if (status != OSG_ERR_REFUSED)
        return status;
    *refusal = arena_strdup(&j->rw->arena, ctx->message);
    return ctx->failure = *refusal ? OSG_OK : OSG_ERR_MEMORY;
}

static osg_status refuse_untied(const job *j, const osg_value *a, const osg_value *b)
{
    osg_rewriter *rw = j->rw;

    TRY(rewriter_focus(rw, NULL));
    TRY(suppose_nothing(j));
    return osg_refuse(
        rw,
        "the input \"%s\" is %s and \"%s\" is %s, and nothing shows that they have "
        "one batch. List the inputs that hold samples, as in `dynamic-batch: {inputs: "
        "[\"%s\"]}`: they get one batch, and all samples share the others.",
        a->name, fact_shape_text(&rw->scratch, fact_of(a)), b->name,
        fact_shape_text(&rw->scratch, fact_of(b)), j->inputs.at[0].value->name);
}

/* The model takes a stack of samples as it is, so there is no need to guess. */
static osg_status leave_untied(const job *j, const osg_value *a, const osg_value *b)
{
    TRY(rewriter_assume_batch(j->rw, NULL));
    TRY(rewriter_focus(j->rw, NULL));
    return osg_decline(j->rw,
                       "the model takes any batch already, but \"%s\" and \"%s\" need not have "
                       "the same: to name one batch, list the inputs that have it with `inputs`",
                       a->name, b->name);
}

static osg_status promote_from_export(job *j)
{
    osg_rewriter *rw = j->rw;

    TRY(rewriter_focus(rw, NULL));
    TRY(pin_batch(j, j->exported));
    TRY(rewriter_assume_batch(rw, j->name));
    TRY(refuse_contradictions(rw->model));
    /* What is shared from now on must not be declared with the batch's name. */
    if (j->symbolic)
        TRY(annotate_model(&(size_t){0}, rw->model, REFINE_DECLARED));
    TRY(choose_stacked_outputs(j));
    TRY(expose(j));
    if (j->exported > 1) {
        TRY(walk(j, (osg_dim){1, NULL}));
        TRY(fold(j));
    }
    TRY(walk(j, (osg_dim){-1, j->name}));
    TRY(fold(j));
    osg_assume(rw, "the batch is at least 1");
    return osg_changed(rw, "made the batch symbolic, from a batch of %" PRId64, j->exported);
}

/* Every input that holds samples has a symbolic batch. */
static osg_status promote_symbolic(job *j, int64_t given, bool needs_one_batch)
{
    osg_rewriter *rw = j->rw;
    uint64_t edits = rw->model->edits;
    const batch_input *first = j->inputs.at, *other = j->tied ? NULL : first_untied(j, first, -1);
    const char *refusal = NULL;

    TRY(rewriter_status(rw));
    j->tied = !other;
    if (other && needs_one_batch)
        return refuse_untied(j, first->value, other->value);
    TRY(check_symbolic(&refusal, j));
    if (!refusal && other)
        return leave_untied(j, first->value, other->value);
    if (!refusal)
        return rw->model->edits == edits
                   ? OSG_OK
                   : osg_changed(rw, "named the batch, which was symbolic already and keeps "
                                     "samples apart");
    j->exported = given ? given : only_size(j);
    other = other ? first_untied(j, first, j->exported) : NULL;
    TRY(rewriter_status(rw));
    if (other)
        return refuse_untied(j, first->value, other->value);
    if (j->exported < 0)
        return fail(rw->model->ctx, OSG_ERR_REFUSED,
                    "%s The model may mean that, since nothing shows that it runs at one batch "
                    "only. If it was exported at a fixed batch and only labelled as symbolic, give "
                    "that batch, as in `dynamic-batch: {exported: 1}`.",
                    refusal);
    j->tied = true;
    return promote_from_export(j);
}

static bool is_fixed(batch_input input)
{
    return osg_value_dim(input.value, input.axis).size >= 0;
}

/* Some inputs have a fixed batch and some a symbolic one, which is pinned only if it has to be that
 * size. Else a model that leads with a symbolic batch may be one whose samples share the rest. */
static osg_status promote_mixed(job *j, bool needs_one_batch)
{
    const batch_input *fixed = j->inputs.at;
    const char *refusal = NULL;
    size_t count = 0;

    while (!is_fixed(*fixed))
        fixed++;
    const batch_input *other = first_untied(j, fixed, j->exported);
    TRY(rewriter_status(j->rw));
    j->tied = !other;
    if (j->tied)
        return promote_from_export(j);
    const osg_value *a = fixed->value, *b = other->value;
    if (fixed == j->inputs.at || needs_one_batch)
        return refuse_untied(j, a, b);
    for (size_t i = 0; i < j->inputs.count; i++)
        if (!is_fixed(j->inputs.at[i]))
            j->inputs.at[count++] = j->inputs.at[i];
    j->inputs.count = count;
    TRY(check_symbolic(&refusal, j));
    return refusal ? refuse_untied(j, a, b) : leave_untied(j, a, b);
}

static osg_status fix_size(const job *j, int64_t size)
{
    size_t count = 0;

    TRY(pin_batch(j, size));
    TRY(fold(j));
    TRY(annotate_model(&count, j->rw->model, REFINE_DECLARED));
    return osg_changed(j->rw, "fixed the batch at %" PRId64, size);
}

static osg_status dynamic_batch(osg_rewriter *rw)
{
    const osg_setting *sized = osg_rewriter_option(rw, "size");
    int64_t size = osg_setting_int(sized),
            given = osg_setting_int(osg_rewriter_option(rw, "exported"));
    job j = {.rw = rw, .name = osg_setting_text(osg_rewriter_option(rw, "name")), .exported = -1};

    if (sized && (size < 1 || size > DIM_MAX))
        return osg_refuse(rw, "`size` must be at least 1, and fit INT32");
    if (given < 0 || given > DIM_MAX)
        return osg_refuse(rw, "`exported` must not be negative, and fit INT32");
    TRY(choose_inputs(&j));
    if (!j.symbolic && j.exported == size)
        return OSG_OK;
    if (given && j.exported > 0 && given != j.exported)
        return osg_refuse(rw, "`exported` is %" PRId64 ", but the inputs have a batch of %" PRId64,
                          given, j.exported);
    if (j.exported < 0)
        TRY(promote_symbolic(&j, given, size > 0));
    else
        TRY(j.tied ? promote_from_export(&j) : promote_mixed(&j, size > 0));
    TRY(rewriter_focus(rw, NULL));
    report_shared_inputs(&j);
    return size ? fix_size(&j, size) : OSG_OK;
}

const osg_pass pass_dynamic_batch = {
    .version = OSG_PASS_VERSION,
    .name = "dynamic-batch",
    .summary = "Make the batch symbolic, so that each sample gets what it got alone.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"name", OSG_OPTION_TEXT, "N", "The name of the batch's dim."},
            {"inputs", OSG_OPTION_NAMES, "true",
             "The inputs that hold samples. All samples share the others, and scalars."},
            {"axes", OSG_OPTION_AXES, NULL,
             "The batch axis of each input or output where it is not 0."},
            {"exported", OSG_OPTION_INT, "0",
             "The batch of the export, where the model is only labelled as symbolic. 0: not "
             "known."},
            {"shared", OSG_OPTION_NAMES, "false",
             "Outputs that read no sample's data and are to keep their shape."},
            {"size", OSG_OPTION_INT, NULL, "Go to a batch of this size instead."},
            {0},
        },
    .run = dynamic_batch,
};
