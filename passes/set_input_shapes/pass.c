/* Declares other shapes for the model's inputs, and brings all other declarations in line.
 *
 *   image [N, 3, H, W], mask [N, H, W] -> y [N, 10]     with {image: [1, 3, 720, 1280]}
 *   image [1, 3, 720, 1280], mask [1, 720, 1280] -> y [1, 10]
 *
 * A fixed dim changes only if each constant that may hold its old size can be rewritten: see
 * trace.h. The analysis believes declarations behind unknown operators, so what may have gone stale
 * is removed first. */
#include "trace.h"

#include <inttypes.h>
#include <string.h>

#define KEEP_CONSTANTS "keep-constants"

extern const osg_pass pass_inline_functions;

static const osg_dim open_dim = {-1, NULL};

/* What a dim's name in the old input shapes stands for in the new ones. */
typedef struct dim_change {
    osg_dim now;
    bool is_split; /* it was given two different things */
} dim_change;

typedef struct declaration {
    osg_value *value;
    const ir_type *type;
} declaration;

typedef struct reshaper {
    osg_rewriter *rw;
    map wanted;  /* by input: its new type */
    map changes; /* by name */
    map names;   /* that the inputs' dims have now */
    map resized; /* the values that follow from an input that takes shapes which it did not take */
    VEC(declaration) undo;
    size_t changed_inputs;
    bool changes_batch;
    bool changes_size; /* of any dim that was fixed */
    bool had_failing_body;
    tracer tracer;
} reshaper;

static bool is_changed_size(osg_dim old, osg_dim now)
{
    return old.size >= 0 && old.size != now.size;
}

static osg_status declare(reshaper *r, osg_value *value, const ir_type *type)
{
    if (!type || !vec_push(&r->rw->arena, &r->undo, ((declaration){value, value_type(value)})))
        return OSG_ERR_MEMORY;
    return value_set_type(value, type);
}

/* `old` itself if it has these dims; NULL if memory ran out. */
static const ir_type *with_dims(const reshaper *r, const ir_type *old, const osg_dim *dims,
                                int rank)
{
    arena *a = &r->rw->model->arena;
    bool same = rank == old->rank;

    for (int i = 0; same && i < rank; i++)
        same = same_declared_dim(dims[i], old->dims[i]);
    if (same)
        return old;
    ir_type type = {old->kind, old->dtype, rank, arena_copy(a, dims, rank * sizeof *dims)};
    return type.dims ? arena_copy(a, &type, sizeof type) : NULL;
}

/* Reading the options */

/* -1 keeps a dim that is symbolic as it is. */
static osg_dim read_dim(const reshaper *r, const osg_setting *item, osg_dim old)
{
    if (!osg_setting_is_int(item))
        return (osg_dim){-1, arena_strdup(&r->rw->model->arena, osg_setting_text(item))};
    return osg_setting_int(item) < 0 && old.size < 0 ? old : (osg_dim){osg_setting_int(item), NULL};
}

static osg_status note_change(reshaper *r, osg_dim old, osg_dim now)
{
    if (!has_dim_name(old))
        return OSG_OK;
    dim_change *known = map_get(&r->changes, name_key(NULL, old.name));
    if (known) {
        known->is_split |= !same_declared_dim(known->now, now);
        return OSG_OK;
    }
    map_put(&r->changes, name_key(NULL, old.name),
            arena_copy(&r->rw->arena, &(dim_change){now}, sizeof(dim_change)));
    return rewriter_status(r->rw);
}

static osg_status read_shape(reshaper *r, const char *name, const osg_setting *shape)
{
    osg_rewriter *rw = r->rw;
    osg_value *input;
    int rank = (int)osg_setting_count(shape);
    osg_dim dims[OSG_MAX_RANK];

    TRY(find_tensor(&input, rw, name, AN_INPUT));
    const ir_type *old = value_type(input);
    if (!old || old->kind != KIND_TENSOR)
        return osg_refuse(rw, "input \"%s\" is not a tensor, so it has no shape to set", name);
    if (old->rank >= 0 && old->rank != rank)
        return osg_refuse(rw,
                          "input \"%s\" has %d dims, %s, but %d were given. Give one for each axis",
                          name, old->rank, fact_shape_text(&rw->scratch, fact_of(input)), rank);
    for (int i = 0; i < rank; i++) {
        osg_dim was = old->rank < 0 ? open_dim : old->dims[i];
        dims[i] = read_dim(r, osg_setting_at(shape, i), was);
        if (dims[i].size > OSG_DIM_MAX)
            return osg_refuse(rw, "input \"%s\": %" PRId64 " is past the limit of %d for a dim",
                              name, dims[i].size, OSG_DIM_MAX);
        r->changes_size |= is_changed_size(was, dims[i]);
        TRY(note_change(r, was, dims[i]));
    }
    map_put(&r->wanted, pointer_key(input), (void *)with_dims(r, old, dims, rank));
    return rewriter_status(rw);
}

/* The inputs */

static const dim_change *change_of(const reshaper *r, osg_dim d)
{
    return has_dim_name(d) ? map_get(&r->changes, name_key(NULL, d.name)) : NULL;
}

/* For an input that was given no shape. */
static osg_status follow(reshaper *r, osg_value *input)
{
    const ir_type *old = value_type(input);
    osg_dim dims[OSG_MAX_RANK];

    if (!old || old->kind != KIND_TENSOR || map_get(&r->wanted, pointer_key(input)))
        return OSG_OK;
    for (int i = 0; i < old->rank; i++) {
        const dim_change *f = change_of(r, old->dims[i]);
        if (f && f->is_split)
            return osg_refuse(r->rw,
                              "the dim \"%s\" was given two different sizes or names, and input "
                              "\"%s\" has it too. Give that input a shape as well",
                              old->dims[i].name, input->name);
        dims[i] = f ? f->now : old->dims[i];
    }
    map_put(&r->wanted, pointer_key(input), (void *)with_dims(r, old, dims, old->rank));
    return rewriter_status(r->rw);
}

static bool fits_default(const ir_type *type, const osg_tensor *tensor)
{
    for (int i = 0; i < MIN(type->rank, tensor->rank); i++)
        if (type->dims[i].size >= 0 && type->dims[i].size != tensor->dims[i])
            return false;
    return type->rank == tensor->rank;
}

static osg_status change_input(reshaper *r, osg_value *input)
{
    const ir_type *old = value_type(input), *type = map_get(&r->wanted, pointer_key(input));

    for (int i = 0; type && i < type->rank; i++)
        if (has_dim_name(type->dims[i]))
            map_put(&r->names, name_key(NULL, type->dims[i].name), input);
    for (int i = 0; type && i < old->rank; i++) {
        const dim_change *f = change_of(r, old->dims[i]);
        bool same = same_declared_dim(old->dims[i], type->dims[i]);
        r->changes_batch |= i == 0 && !same;
        if ((old->dims[i].size >= 0 && !same) || (f && f->is_split))
            map_put(&r->resized, pointer_key(input), input);
        /* Unchanged names are recorded too, or they would be taken for new ones and removed. */
        TRY(note_change(r, old->dims[i], type->dims[i]));
    }
    if (!type || type == old)
        return rewriter_status(r->rw);
    if (input->tensor && !fits_default(type, input->tensor))
        return osg_refuse(r->rw,
                          "input \"%s\" has a default value, which that shape does not fit. Keep "
                          "the default's shape",
                          input->name);
    r->changed_inputs++;
    return declare(r, input, type);
}

/* All other declarations */

static osg_dim surviving_dim(const reshaper *r, osg_dim d, bool is_resized)
{
    const dim_change *f = change_of(r, d);

    if (f)
        return f->is_split ? open_dim : f->now;
    if (!has_dim_name(d))
        return is_resized && d.size >= 0 ? open_dim : d;
    /* It is a formula over the old dims, or would now claim to be an input's dim. */
    return strpbrk(d.name, "+*(") || map_get(&r->names, name_key(NULL, d.name)) ? open_dim : d;
}

static const ir_type *surviving_type(const reshaper *r, const ir_type *old, bool is_resized)
{
    osg_dim dims[OSG_MAX_RANK];

    if (old->item) {
        ir_type type = {old->kind, .rank = -1, .item = surviving_type(r, old->item, is_resized)};
        if (type.item == old->item)
            return old;
        return type.item ? arena_copy(&r->rw->model->arena, &type, sizeof type) : NULL;
    }
    for (int i = 0; i < old->rank; i++)
        dims[i] = surviving_dim(r, old->dims[i], is_resized);
    return with_dims(r, old, dims, old->rank);
}

static osg_status loosen_value(reshaper *r, osg_value *value, bool is_resized)
{
    const ir_type *old = value ? value_type(value) : NULL;

    if (value && is_resized && !map_put(&r->resized, pointer_key(value), value))
        return OSG_ERR_MEMORY;
    const ir_type *type = old ? surviving_type(r, old, is_resized) : NULL;
    return type == old ? OSG_OK : declare(r, value, type);
}

static osg_status loosen_graph(reshaper *r, osg_graph *graph)
{
    EACH_NODE (node, graph) {
        bool is_resized = !node_each_read(node, is_not_in_map, &r->resized);
        EACH_SUBGRAPH (body, node) {
            for (size_t i = 0; i < osg_graph_input_count(body); i++)
                TRY(loosen_value(r, osg_graph_input(body, i), is_resized));
            TRY(loosen_graph(r, body));
        }
        for (size_t i = 0; i < node->output_count; i++)
            TRY(loosen_value(r, node->outputs[i], is_resized));
    }
    return OSG_OK;
}

static bool may_run(const osg_node *owner, const osg_graph *body)
{
    double condition;

    if (!node_is(owner, "If") || !osg_is_uniform(&condition, owner->inputs[0].value))
        return true;
    const osg_attr *taken = osg_node_attr(owner, condition != 0 ? "then_branch" : "else_branch");
    return osg_attr_graph(taken, 0) == body;
}

/* The first node that fails in a body which may run, or NULL. */
static const osg_node *failing_in_body(const osg_graph *graph)
{
    EACH_NODE (node, graph) {
        if (node->problem && graph->owner)
            return node;
        EACH_SUBGRAPH (body, node) {
            const osg_node *inner = may_run(node, body) ? failing_in_body(body) : NULL;
            if (inner)
                return inner;
        }
    }
    return NULL;
}

static osg_status refuse_failing_node(const reshaper *r)
{
    const osg_node *node = first_contradiction(r->rw->model->graph);

    if (!node && !r->had_failing_body)
        node = failing_in_body(r->rw->model->graph);
    if (!node)
        return OSG_OK;
    if (node->malformed)
        return refuse_contradictions(r->rw->model);
    return osg_refuse(r->rw, "with these shapes %s %s, so it would fail in every run%s. %s",
                      node_label(&r->rw->scratch, node), node->problem,
                      node->graph->owner ? " of its subgraph" : "",
                      r->changes_batch
                          ? "If the exported batch size is a constant in the graph, keep that "
                            "batch size here and then run dynamic-batch"
                          : "Give sizes that the model can take, or export it again with these");
}

/* Constants that hold an old size */

/* Dims that were equal and stay so share a symbol. */
static osg_status declare_symbols(reshaper *r, osg_value *input, const ir_type *old)
{
    const ir_type *type = value_type(input);
    osg_dim dims[OSG_MAX_RANK] = {0};

    for (int i = 0; i < old->rank; i++) {
        dims[i] = type->dims[i];
        if (!is_changed_size(old->dims[i], dims[i]))
            continue;
        changed_dim changed = {arena_printf(&r->rw->model->arena, "%" PRId64 " to %" PRId64 " %s",
                                            old->dims[i].size, dims[i].size,
                                            dims[i].name ? dims[i].name : ""),
                               old->dims[i].size, dims[i].size};
        /* Two dims that are opened without a name need not be equal. */
        if (changed.name && dims[i].size < 0 && !has_dim_name(dims[i]))
            changed.name =
                arena_printf(&r->rw->model->arena, "%s%zu", changed.name, r->tracer.changed.count);
        if (!changed.name || !vec_push(&r->rw->arena, &r->tracer.changed, changed))
            return OSG_ERR_MEMORY;
        r->tracer.may_grow |= dims[i].size < 0 || dims[i].size > changed.old;
        dims[i] = (osg_dim){-1, changed.name};
    }
    return old->rank < 0 ? OSG_OK : declare(r, input, with_dims(r, type, dims, type->rank));
}

static osg_status refuse_stale(const reshaper *r, stale s)
{
    osg_rewriter *rw = r->rw;
    const char *label = s.node ? node_label(&rw->scratch, s.node) : "the model";

    if (s.value && s.value->input && !s.value->tensor && !s.value->graph->owner)
        return osg_refuse(rw, "%s: the input \"%s\" %s. Give that input a new shape too", label,
                          s.value->name, s.why);
    text blamed = {.arena = &rw->scratch};
    if (s.value)
        text_add(&blamed, "the %s \"%s\" ",
                 is_invariant(&r->tracer, s.value) ? "constant" : "tensor", s.value->name);
    return osg_refuse(
        rw,
        "%s: %s%s. %sExport the model again at the new size or with these dims "
        "dynamic. If you know that it is right at the new size, add \"%s\" to `%s`",
        label, text_string(&blamed), s.why,
        r->changes_batch
            ? "To change the batch, keep the exported size here and then run dynamic-batch. "
            : "",
        s.value ? s.value->name : selection_name(s.node), KEEP_CONSTANTS);
}

static void undo_since(reshaper *r, size_t count)
{
    while (r->undo.count > count) {
        declaration d = r->undo.at[--r->undo.count];
        value_set_type(d.value, d.type);
    }
}

static osg_status replace_old_sizes(reshaper *r)
{
    size_t declared = r->undo.count;
    stale found;

    /* The inputs were declared first. */
    for (size_t i = 0; i < r->changed_inputs; i++)
        TRY(declare_symbols(r, r->undo.at[i].value, r->undo.at[i].type));
    TRY(rewriter_reanalyse(r->rw, 1, NULL));
    TRY(find_stale_constant(&found, &r->tracer));
    TRY(write_repairs(&found, &r->tracer));
    if (found.why)
        return refuse_stale(r, found);
    undo_since(r, declared);
    return rewriter_status(r->rw);
}

/* The dims are followed into bodies, but not into functions. */
static osg_status prepare_trace(reshaper *r)
{
    if (r->rw->model->functions.count) {
        TRY(rewriter_run(r->rw, &pass_inline_functions));
        TRY(analyse_model(r->rw->model));
    }
    r->tracer = (tracer){r->rw, .kept = osg_rewriter_option(r->rw, KEEP_CONSTANTS),
                         .merges = {.ctx = r->rw->model->ctx}};
    return remember_old_facts(&r->tracer);
}

static osg_status reshape_inputs(reshaper *r)
{
    osg_model *model = r->rw->model;
    const osg_setting *shapes = osg_rewriter_option(r->rw, NULL);
    size_t inputs = osg_graph_input_count(model->graph), declared = 0;

    for (size_t i = 0; i < osg_setting_count(shapes); i++)
        if (strcmp(osg_setting_key(shapes, i), KEEP_CONSTANTS))
            TRY(read_shape(r, osg_setting_key(shapes, i), osg_setting_at(shapes, i)));
    for (size_t i = 0; i < inputs; i++)
        TRY(follow(r, osg_graph_input(model->graph, i)));
    TRY(r->changes_size ? prepare_trace(r) : OSG_OK);
    r->had_failing_body = failing_in_body(model->graph) != NULL;
    for (size_t i = 0; i < inputs; i++)
        TRY(change_input(r, osg_graph_input(model->graph, i)));
    if (!r->changed_inputs)
        return OSG_OK;
    TRY(loosen_graph(r, model->graph));
    TRY(rewriter_status(r->rw)); /* before the analysis clears it */
    TRY(r->changes_size ? replace_old_sizes(r) : OSG_OK);
    discard_analysis(model);
    TRY(analyse_model(model));
    r->rw->pool = model->analysis->pool;
    TRY(refuse_failing_node(r));
    r->undo.count = 0;
    TRY(annotate_model(&declared, model, REFINE_DECLARED));
    for (size_t i = 0; i < r->changed_inputs; i++)
        TRY(osg_changed(r->rw, "set the shape of an input"));
    return r->changes_size ? report_repairs(&r->tracer) : OSG_OK;
}

static osg_status set_input_shapes(osg_rewriter *rw)
{
    const map empty = {.ctx = rw->model->ctx};
    reshaper r = {rw, empty, empty, empty, empty};
    osg_status status = reshape_inputs(&r);

    /* Restore the declarations, so that the caller can try other shapes on the same model. */
    if (status != OSG_OK && r.undo.count) {
        undo_repairs(&r.tracer);
        undo_since(&r, 0);
        discard_analysis(rw->model);
        rw->accounted_edits = rw->model->edits;
    }
    map_free(&r.wanted);
    map_free(&r.changes);
    map_free(&r.names);
    map_free(&r.resized);
    map_free(&r.tracer.merges);
    return status;
}

const osg_pass pass_set_input_shapes = {
    .version = OSG_PASS_VERSION,
    .name = "set-input-shapes",
    .summary = "Change the sizes or names of the inputs' dims, with the Reshape and Resize "
               "constants and the declared shapes that follow from them.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"*", OSG_OPTION_SHAPE, NULL, "An input's name, with its shape: [N, 3, 224, 224]."},
            {KEEP_CONSTANTS, OSG_OPTION_NAMES, "false",
             "Constants, or nodes with attributes, that look tied to the old size but are right at "
             "the new one."},
            {0},
        },
    .run = set_input_shapes,
};
