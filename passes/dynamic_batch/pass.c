/* dynamic-batch: the order of the walks that batch.h describes.
 *
 *     x[1,3,H,W]                     x[N,3,H,W]
 *     Reshape(., [1,512])     ->     Reshape(., [0,512])
 *     y[1,10]                        y[N,10]
 */
#include "model_batch.h"

#include <inttypes.h>

extern const osg_pass pass_fold_constants, pass_inline_functions, pass_dissolve_sequences,
    pass_remove_masked_indexing;

static osg_status pin_batch(const model_batch *mb, int64_t size)
{
    TRY(declare_batch(mb, (osg_dim){size, NULL}));
    return analyse_model(mb->rw->model);
}

static osg_status walk_model(const model_batch *mb, promoter *p, osg_dim size)
{
    osg_graph *graph = mb->rw->model->graph;

    for (size_t i = 0; i < mb->inputs.count; i++) {
        batch_input input = mb->inputs.at[i];
        set_batch_axis(p, input.value, batch_on(p, was(p, input.value), input.axis, p->one));
    }
    mark_varying(p, graph);
    if (p->strict && !p->checking)
        find_folded_ranges(p);
    if (!p->dry)
        TRY(declare_batch(mb, size));
    TRY(promote_graph(p, graph));
    for (size_t i = 0; i < graph->outputs.count; i++)
        TRY(finish_output(mb, p, i));
    return remove_markers(p);
}

/* One walk, from the batch that the inputs have now to `size`. */
static osg_status walk(const model_batch *mb, osg_dim size)
{
    osg_rewriter *rw = mb->rw;
    promoter p;

    TRY(analyse_model(rw->model));
    dim from = batch_of(mb->inputs.at[0]);
    dim to = size.name ? input_symbol(rw->model->analysis, size.name, OSG_DIM_BATCH)
                       : dim_const(rw->pool, size.size);
    promoter_start(&p, rw, from, to);
    p.dry = !mb->one_batch;
    p.size_is_given = osg_setting_int(osg_rewriter_option(rw, "exported")) > 0;
    osg_status status = rewriter_status(rw);
    if (status == OSG_OK)
        status = walk_model(mb, &p, size);
    promoter_free(&p);
    return status;
}

/* Removes functions and sequences: the batch axis of a function's body may differ from call to
 * call, and a sequence has none. Nor has the list of elements that a mask picks. */
static osg_status inline_and_dissolve(const model_batch *mb)
{
    TRY(rewriter_run(mb->rw, &pass_inline_functions));
    TRY(rewriter_run(mb->rw, &pass_fold_constants));
    TRY(rewriter_run(mb->rw, &pass_remove_masked_indexing));
    return rewriter_run(mb->rw, &pass_dissolve_sequences);
}

/* Inputs whose batches may differ are analysed as if they were equal, but keep their dims'
 * names. */
static osg_status check_once(const model_batch *mb)
{
    osg_rewriter *rw = mb->rw;
    const osg_dim symbol = {-1, mb->name};

    TRY(rewriter_reanalyse(rw, 0, mb->name));
    if (mb->one_batch)
        TRY(declare_batch(mb, symbol));
    else
        TRY(suppose_batch(mb, input_symbol(rw->model->analysis, mb->name, OSG_DIM_BATCH)));
    return walk(mb, symbol);
}

/* Checks a batch that is symbolic already. Gives the refusal, or NULL if samples stay apart. */
static osg_status check_symbolic(const char **refusal, const model_batch *mb)
{
    osg_context *ctx = mb->rw->model->ctx;
    osg_status status = check_once(mb);

    if (status == OSG_ERR_REFUSED) {
        ctx->failure = OSG_OK;
        TRY(rewriter_reanalyse(mb->rw, 0, NULL));
        TRY(inline_and_dissolve(mb));
        status = check_once(mb);
    }
    if (status != OSG_ERR_REFUSED)
        return status;
    *refusal = arena_strdup(&mb->rw->arena, ctx->message);
    return ctx->failure = *refusal ? OSG_OK : OSG_ERR_MEMORY;
}

static osg_status refuse_independent(const model_batch *mb, const osg_value *a, const osg_value *b)
{
    osg_rewriter *rw = mb->rw;

    TRY(rewriter_focus(rw, NULL));
    TRY(suppose_nothing(mb));
    return osg_refuse(
        rw,
        "the input \"%s\" is %s and \"%s\" is %s, and nothing shows that they have the same batch "
        "size. List the inputs that hold samples, as in `dynamic-batch: {inputs: [\"%s\"]}`: those "
        "get the batch, and all samples share the others.",
        a->name, fact_shape_text(&rw->scratch, fact_of(a)), b->name,
        fact_shape_text(&rw->scratch, fact_of(b)), mb->inputs.at[0].value->name);
}

/* The model takes any batch already, so it is safer to leave it than to guess which dims are
 * equal. */
static osg_status leave_independent(const model_batch *mb, const osg_value *a, const osg_value *b)
{
    TRY(rewriter_reanalyse(mb->rw, 0, NULL));
    TRY(rewriter_focus(mb->rw, NULL));
    return osg_decline(mb->rw,
                       "the model takes any batch already, but \"%s\" and \"%s\" may differ in "
                       "batch size. To give them one batch dim, list them in `inputs`",
                       a->name, b->name);
}

static osg_status promote_from_export(model_batch *mb)
{
    osg_rewriter *rw = mb->rw;

    TRY(rewriter_focus(rw, NULL));
    TRY(pin_batch(mb, mb->exported));
    TRY(rewriter_reanalyse(rw, 0, mb->name));
    TRY(refuse_contradictions(rw->model));
    /* What is shared from now on must not be declared with the batch's name. */
    if (mb->symbolic)
        TRY(annotate_model(&(size_t){0}, rw->model, REFINE_DECLARED));
    TRY(choose_batched_outputs(mb));
    TRY(inline_and_dissolve(mb));
    if (mb->exported > 1) {
        TRY(walk(mb, (osg_dim){1, NULL}));
        TRY(rewriter_run(mb->rw, &pass_fold_constants));
    }
    TRY(walk(mb, (osg_dim){-1, mb->name}));
    TRY(rewriter_run(mb->rw, &pass_fold_constants));
    osg_assume(rw, "the batch is at least 1");
    return osg_changed(rw, "made the batch symbolic, from a batch of %" PRId64, mb->exported);
}

/* Every input that holds samples has a symbolic batch. */
static osg_status promote_symbolic(model_batch *mb, int64_t given, bool needs_one_batch)
{
    osg_rewriter *rw = mb->rw;
    uint64_t edits = rw->model->edits;
    const batch_input *first = mb->inputs.at,
                      *other = mb->one_batch ? NULL : first_independent(mb, first, -1);
    const char *refusal = NULL;

    TRY(rewriter_status(rw));
    mb->one_batch = !other;
    if (other && needs_one_batch)
        return refuse_independent(mb, first->value, other->value);
    TRY(check_symbolic(&refusal, mb));
    if (!refusal && other)
        return leave_independent(mb, first->value, other->value);
    if (!refusal)
        return rw->model->edits == edits
                   ? OSG_OK
                   : osg_changed(rw, "named the batch, which was symbolic already and keeps "
                                     "samples apart");
    mb->exported = given ? given : only_size(mb);
    other = other ? first_independent(mb, first, mb->exported) : NULL;
    TRY(rewriter_status(rw));
    if (other)
        return refuse_independent(mb, first->value, other->value);
    if (mb->exported < 0)
        return fail(rw->model->ctx, OSG_ERR_REFUSED,
                    "%s This may be intended, since the model's batch dim is symbolic. If it was "
                    "exported at a fixed batch size and only labelled as symbolic, give that size, "
                    "as in `dynamic-batch: {exported: 1}`.",
                    refusal);
    mb->one_batch = true;
    return promote_from_export(mb);
}

static bool is_fixed(batch_input input)
{
    return osg_value_dim(input.value, input.axis).size >= 0;
}

/* Some inputs have a fixed batch and some a symbolic one. The symbolic one is fixed too if the
 * model demands it. Else, if the first input is symbolic, the fixed inputs may be shared by all
 * samples. */
static osg_status promote_mixed(model_batch *mb, bool needs_one_batch)
{
    const batch_input *fixed = mb->inputs.at;
    const char *refusal = NULL;
    size_t count = 0;

    while (!is_fixed(*fixed))
        fixed++;
    const batch_input *other = first_independent(mb, fixed, mb->exported);
    TRY(rewriter_status(mb->rw));
    mb->one_batch = !other;
    if (mb->one_batch)
        return promote_from_export(mb);
    const osg_value *a = fixed->value, *b = other->value;
    if (fixed == mb->inputs.at || needs_one_batch)
        return refuse_independent(mb, a, b);
    for (size_t i = 0; i < mb->inputs.count; i++)
        if (!is_fixed(mb->inputs.at[i]))
            mb->inputs.at[count++] = mb->inputs.at[i];
    mb->inputs.count = count;
    TRY(check_symbolic(&refusal, mb));
    return refusal ? refuse_independent(mb, a, b) : leave_independent(mb, a, b);
}

static osg_status fix_size(const model_batch *mb, int64_t size)
{
    TRY(pin_batch(mb, size));
    TRY(rewriter_run(mb->rw, &pass_fold_constants));
    TRY(annotate_model(&(size_t){0}, mb->rw->model, REFINE_DECLARED));
    return osg_changed(mb->rw, "fixed the batch at %" PRId64, size);
}

static osg_status dynamic_batch(osg_rewriter *rw)
{
    const osg_setting *sized = osg_rewriter_option(rw, "size");
    int64_t size = osg_setting_int(sized),
            given = osg_setting_int(osg_rewriter_option(rw, "exported"));
    model_batch mb = {
        .rw = rw, .name = osg_setting_text(osg_rewriter_option(rw, "name")), .exported = -1};

    if (sized && (size < 1 || size > OSG_DIM_MAX))
        return osg_refuse(rw, "`size` must be at least 1, and fit INT32");
    if (given < 0 || given > OSG_DIM_MAX)
        return osg_refuse(rw, "`exported` must not be negative, and fit INT32");
    TRY(choose_inputs(&mb));
    if (!mb.symbolic && mb.exported == size)
        return OSG_OK;
    if (given && mb.exported > 0 && given != mb.exported)
        return osg_refuse(rw, "`exported` is %" PRId64 ", but the inputs have a batch of %" PRId64,
                          given, mb.exported);
    if (mb.exported < 0)
        TRY(promote_symbolic(&mb, given, size > 0));
    else
        TRY(mb.one_batch ? promote_from_export(&mb) : promote_mixed(&mb, size > 0));
    TRY(rewriter_focus(rw, NULL));
    report_shared_inputs(&mb);
    return size ? fix_size(&mb, size) : OSG_OK;
}

const osg_pass pass_dynamic_batch = {
    .version = OSG_PASS_VERSION,
    .name = "dynamic-batch",
    .summary = "Make the batch dim symbolic, so that each sample of a batch gets the result that "
               "it gets alone.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"name", OSG_OPTION_TEXT, "N", "The name of the batch's dim."},
            {"inputs", OSG_OPTION_NAMES, "true",
             "The inputs that hold samples. All samples share the others, and scalars."},
            {"axes", OSG_OPTION_AXES, NULL,
             "The batch axis of each input or output where it is not 0."},
            {"exported", OSG_OPTION_INT, "0",
             "The batch size at export, if the batch dim is only labelled as symbolic. 0: "
             "unknown."},
            {"shared", OSG_OPTION_NAMES, "false",
             "Outputs that depend on no sample's data and keep their shape, such as anchors."},
            {"per-sample", OSG_OPTION_NAMES, "false",
             "Plugins, by operator or node, that you declare to keep samples apart along dim 0 of "
             "their inputs and outputs."},
            {"new-axis", OSG_OPTION_NAMES, "false",
             "Outputs of fixed shape, exported at batch 1, that get a new leading axis for the "
             "batch."},
            {"size", OSG_OPTION_INT, NULL,
             "Give the batch this fixed size instead of a symbolic one."},
            {0},
        },
    .run = dynamic_batch,
};
