/* osg_count_costs. It works on a twin, which can be inlined and given sizes. */
#include "costs.h"
#include "view.h"

#include "ir/twin.h"

#include <onnxsurgeon/pass.h>

typedef struct held_costs {
    osg_costs result; /* first, so that osg_costs_free finds the rest */
    arena arena;
} held_costs;

static bool is_fatal(osg_status status)
{
    return status == OSG_ERR_MEMORY || status == OSG_ERR_CANCELLED;
}

/* A function's body has other shapes for each call. If it cannot be inlined, its calls count as
 * unknown operators. */
static osg_status inlined_twin(osg_model **twin, osg_model *model)
{
    TRY(model_twin(twin, model));
    osg_status status =
        model->functions.count ? osg_pass_run(NULL, *twin, "inline-functions") : OSG_OK;
    if (status != OSG_OK && !is_fatal(status)) {
        osg_model_free(*twin);
        model->ctx->failure = OSG_OK;
        status = model_twin(twin, model);
    }
    TRY(status);
    /* A graph with a cycle is counted in the order that it has. */
    status = osg_model_sort(*twin);
    return model->ctx->failure = is_fatal(status) ? status : OSG_OK;
}

static osg_status count_analysed(osg_costs *out, arena *results, const outline *o, view *v)
{
    census c = {o, results, NEW_ARRAY(o->arena, bool, o->count),
                NEW_ARRAY(o->arena, bool, o->count),
                NEW_ARRAY(o->arena, const osg_cost *, o->count)};

    if (!c.varies || !c.dead || !c.costs)
        return OSG_ERR_MEMORY;
    take_census(out, &c);
    TRY(results->ctx->failure);
    find_peak(out, &c);
    if (v) {
        v->costs = c.costs;
        v->largest_share = out->nodes.count ? out->nodes.at[0].share : 0;
        out->picture = arena_strdup(results, view_draw(v));
    }
    return results->ctx->failure;
}

osg_status count_costs(osg_costs *out, arena *results, osg_model *model, const osg_dim_size *sizes,
                       size_t size_count, const osg_view *wanted, const osg_target *target)
{
    arena scratch = {model->ctx};
    osg_findings *findings = NULL;
    osg_model *twin = NULL;
    outline o;
    view v;
    osg_status status = inlined_twin(&twin, model);

    if (status == OSG_OK && wanted)
        status = model->ctx->failure = osg_check(&findings, twin, target);
    if (status == OSG_OK)
        status = analyse_at_sizes(twin, sizes, size_count);
    if (status == OSG_OK && !outline_build(&o, &scratch, twin))
        status = OSG_ERR_MEMORY;
    if (status == OSG_OK && wanted)
        status = view_choose(&v, &o, findings, wanted);
    if (status == OSG_OK)
        status = count_analysed(out, results, &o, wanted ? &v : NULL);
    osg_findings_free(findings);
    arena_free(&scratch);
    osg_model_free(twin);
    return status;
}

osg_status osg_count_costs(osg_costs **out, osg_model *model, const osg_dim_size *sizes,
                           size_t size_count, const osg_view *wanted, const osg_target *target)
{
    *out = NULL;
    TRY(check_sizes(model, NULL, sizes, size_count));
    held_costs *held = heap_alloc(model->ctx, sizeof *held);
    if (!held)
        return OSG_ERR_MEMORY;
    *held = (held_costs){.arena = {model->ctx}};
    osg_status status =
        count_costs(&held->result, &held->arena, model, sizes, size_count, wanted, target);
    if (status == OSG_OK)
        *out = &held->result;
    else
        osg_costs_free(&held->result);
    return status;
}

void osg_costs_free(osg_costs *costs)
{
    held_costs *held = (held_costs *)costs;

    if (!held)
        return;
    arena_free(&held->arena);
    heap_free(held->arena.ctx, held);
}
