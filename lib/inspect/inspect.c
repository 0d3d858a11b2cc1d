/* osg_inspect, and the summary that it gives without a view. */
#include "describe.h"
#include "view.h"

#include <onnxsurgeon/infer.h>

typedef struct inspector {
    osg_inspection result; /* first, so that osg_inspection_free finds the rest */
    arena arena;
} inspector;

static osg_operands list_interface(const outline *o, item_role role, size_t most)
{
    osg_operand *at = NEW_ARRAY(o->arena, osg_operand, most);
    text words = {o->arena};
    size_t count = 0;

    for (const item *it = o->items; at && it < o->items + o->count; it++) {
        if (it->role != role || it->owner)
            continue;
        write_type(&words, it, it->value);
        at[count] =
            (osg_operand){it->value->name, text_keep(&words), .has_default = item_tensor(it)};
        write_declared_type(&words, it->value);
        at[count++].declared = text_keep(&words);
    }
    return (osg_operands){at, count};
}

static osg_tallies tally_functions(const outline *o)
{
    osg_tallies all = {NEW_ARRAY(o->arena, osg_tally, o->model->functions.count), 0, {"total"}};
    text name = {o->arena};

    for (const item *it = o->items; all.at && it < o->items + o->count; it++) {
        if (it->role == ITEM_FUNCTION) {
            write_operator(&name, it);
            all.at[all.count++].name = text_keep(&name);
        } else if (it->in_function && it->node) {
            all.at[all.count - 1].count++;
            all.total.count++;
        }
    }
    return all;
}

static void count_shape(osg_inspection *result, const osg_value *value)
{
    int rank = osg_inferred_rank(value), axis = 0;

    while (axis < rank && osg_inferred_dim(value, axis).size >= 0)
        axis++;
    result->unknown_shapes += rank < 0;
    result->symbolic_shapes += axis < rank;
    result->fixed_shapes += axis == rank;
}

static void summarise(osg_inspection *result, const outline *o)
{
    result->inputs = list_interface(o, ITEM_INPUT, osg_graph_input_count(o->model->graph));
    result->outputs = list_interface(o, ITEM_OUTPUT, osg_graph_output_count(o->model->graph));
    result->functions = tally_functions(o);
    result->operators = tally_items(o, TALLY_OPERATORS);
    result->parameters = tally_items(o, TALLY_PARAMETERS);
    for (const item *it = o->items; it < o->items + o->count; it++)
        for (size_t i = 0; it->role == ITEM_NODE && i < item_result_count(it); i++)
            if (!it->in_function && item_result(it, i))
                count_shape(result, item_result(it, i));
}

static osg_status inspect(inspector *in, osg_model *model, const osg_target *target,
                          const osg_view *wanted)
{
    outline o;
    view v;

    /* Unlike osg_model_infer, this analyses whatever it can of a faulty model. */
    TRY(osg_check(&in->result.findings, model, target));
    model->ctx->failure = OSG_OK;
    if (!outline_build(&o, &in->arena, model))
        return model->ctx->failure;
    if (!wanted) {
        summarise(&in->result, &o);
        return model->ctx->failure;
    }
    TRY(view_choose(&v, &o, in->result.findings, wanted));
    in->result.marks = v.marks[0];
    if (wanted->show & (OSG_SHOW_LINES | OSG_SHOW_OPERANDS))
        in->result.items = view_list(&v, wanted->show);
    if (wanted->show & OSG_SHOW_PICTURE)
        in->result.picture = view_draw(&v);
    return model->ctx->failure;
}

osg_status osg_inspect(osg_inspection **out, osg_model *model, const osg_target *target,
                       const osg_view *wanted)
{
    *out = NULL;
    inspector *in = heap_alloc(model->ctx, sizeof *in);
    if (!in)
        return OSG_ERR_MEMORY;
    *in = (inspector){.arena = {model->ctx}};
    osg_status status = inspect(in, model, target, wanted);
    if (status == OSG_OK)
        *out = &in->result;
    else
        osg_inspection_free(&in->result);
    return status;
}

void osg_inspection_free(osg_inspection *inspection)
{
    inspector *in = (inspector *)inspection;

    if (!in)
        return;
    osg_findings_free(inspection->findings);
    arena_free(&in->arena);
    heap_free(in->arena.ctx, in);
}
