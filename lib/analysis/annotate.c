/* Writing facts into what a model declares. */
#include "analysis/analysis.h"

#include <string.h>

typedef struct annotator {
    analysis *an;
    annotation_mode mode;
    size_t changed;
} annotator;

bool same_declared_dim(osg_dim a, osg_dim b)
{
    return a.size == b.size &&
           (a.size >= 0 || a.name == b.name || (a.name && b.name && !strcmp(a.name, b.name)));
}

osg_dim declared_form(dim d)
{
    int64_t n;

    if (osg_dim_as_int(&n, d))
        return (osg_dim){n, NULL};
    return (osg_dim){-1, osg_dim_flags_of(d) & OSG_DIM_UNNAMED ? NULL : osg_dim_text(d)};
}

/* What to declare for a dim that is declared as `old`. `is_output` marks the model's outputs,
 * where a name is the user's own, and stays unless a size or an input's name can replace it. */
static osg_dim better_dim(const annotator *a, osg_dim old, dim d, bool is_output)
{
    osg_dim proven = declared_form(d);
    dim left, right;

    if (old.size >= 0) {
        bool wrong = osg_dim_equal(d, dim_const(a->an->pool, old.size)) == NO;
        bool varies = a->mode >= CORRECT_STALE && proven.name;
        bool unproven = a->mode == ANNOTATE_ALL && !is_output;
        return wrong || varies || unproven ? proven : old;
    }
    if (a->mode < REFINE_DECLARED)
        return old;
    dim_form form = dim_split(&left, &right, d);
    if (form == DIM_CONSTANT || (form == DIM_SYMBOL && proven.name))
        return proven;
    bool names_input_dim = old.name && map_get(&a->an->symbols, name_key(NULL, old.name));
    return is_output && !is_placeholder(old.name) && !(names_input_dim && proven.name) ? old
                                                                                       : proven;
}

/* Gives `old` itself unless there is something better, and NULL if memory ran out. */
static const ir_type *better_type(const annotator *a, const ir_type *old, const fact *f,
                                  bool is_output)
{
    static const ir_type nothing = {.rank = -1};
    const ir_type *was = old && old->kind == f->kind ? old : &nothing;
    ir_type type = {.kind = f->kind, .dtype = was->dtype, .rank = was->rank, .item = was->item};
    osg_dim dims[OSG_MAX_RANK];
    bool same = was == old;

    if (f->kind == KIND_UNKNOWN || (f->kind == KIND_TENSOR ? !f->type : !f->item))
        return old;
    if (f->kind != KIND_TENSOR) {
        type.item = better_type(a, was->item, f->item, false);
        if (type.item == was->item || !type.item)
            return old;
        return arena_copy(&a->an->model->arena, &type, sizeof type);
    }
    type.dtype = f->type;
    if (f->rank >= 0 && (was->rank >= 0 || is_output || !same || a->mode >= REFINE_DECLARED))
        type.rank = f->rank;
    for (int i = 0; i < type.rank; i++) {
        dims[i] = f->rank < 0            ? was->dims[i]
                  : was->rank == f->rank ? better_dim(a, was->dims[i], f->dims[i], is_output)
                                         : declared_form(f->dims[i]);
        same = same && was->rank == type.rank && same_declared_dim(dims[i], was->dims[i]);
    }
    if (same && type.dtype == was->dtype && type.rank == was->rank)
        return old;
    type.dims = arena_copy(&a->an->model->arena, dims, MAX(type.rank, 0) * sizeof *dims);
    return arena_copy(&a->an->model->arena, &type, sizeof type);
}

/* An output may be declared a second time, in value_info. */
static bool agrees(const annotator *a, const osg_value *value)
{
    const ir_type *type = value->annotation->type;
    annotator lenient = {a->an, MIN(a->mode, CORRECT_STALE), 0};

    return !type || better_type(&lenient, type, fact_of(value), false) == type;
}

static osg_status annotate_value(annotator *a, osg_value *value)
{
    osg_model *model = a->an->model;

    /* What the model's caller gives is declared, not inferred. */
    if (!value || (value->input && value->graph == model->graph))
        return OSG_OK;
    bool is_output = value->output_count && value->graph == model->graph;
    const ir_type *old = value_type(value);
    if (!old && !is_output && (a->mode != ANNOTATE_ALL || value->tensor))
        return OSG_OK;
    const ir_type *type = better_type(a, old, fact_of(value), is_output);
    TRY(model->ctx->failure);
    if (type == old && (!value->annotation || !value->output_count || agrees(a, value)))
        return OSG_OK;
    a->changed++;
    return value_set_type(value, type);
}

static osg_status annotate_graph(annotator *a, osg_graph *graph)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        TRY(annotate_value(a, osg_graph_input(graph, i)));
    EACH_INITIALIZER (value, graph)
        TRY(annotate_value(a, value));
    EACH_NODE (node, graph) {
        EACH_SUBGRAPH (body, node)
            TRY(annotate_graph(a, body));
        for (size_t i = 0; i < node->output_count && !node->problem; i++)
            TRY(annotate_value(a, node->outputs[i]));
    }
    return OSG_OK;
}

osg_status annotate_model(size_t *changed, osg_model *model, annotation_mode mode)
{
    annotator a = {model->analysis, mode, 0};
    osg_status status = annotate_graph(&a, model->graph);

    *changed = a.changed;
    return status;
}
