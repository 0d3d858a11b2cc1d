/* Replaces what does not depend on input data by initializers.
 *
 * The analysis has the small results already, shape arithmetic included. Larger ones are computed
 * here. One that would grow the file too much is deferred: its node stays, but what is computed
 * from it may still be small enough to store. */
#include "analysis/evaluate.h"
#include "analysis/sensitivity.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"

#include <inttypes.h>

/* Deferred results stay in memory for the nodes that follow, until they add up to this. */
enum { KEPT_BYTES = 256 << 20 };

/* For passes that fold as one of their steps. */
enum { DEFAULT_GROWTH = 1 << 20 };

typedef struct folder {
    int64_t max_growth;
    bool quantized;
    map deferred; /* by value: the bytes that folding its users would free, in an int64_t */
    map failed;   /* by node: why it could not be computed */
    arena memory;
    evaluator evaluator;
    int64_t kept;
} folder;

static void forget_results(folder *f)
{
    evaluator_free(&f->evaluator);
    arena_free(&f->memory);
    f->kept = 0;
}

static void release(void *state)
{
    folder *f = state;

    forget_results(f);
    map_free(&f->deferred);
    map_free(&f->failed);
}

static int64_t bytes_of(const fact *f)
{
    int64_t bytes = (f->count * dtype_bits(f->type) + 7) / 8;

    for (int64_t i = 0; f->type == OSG_STRING && f->data && i < f->count; i++)
        bytes += (int64_t)((const osg_string *)f->data)[i].size;
    return bytes;
}

/* What a node reads, as far as folding goes. */
typedef struct sources {
    const folder *folder;
    osg_node *node;
    map *met;
    int64_t freed; /* the bytes of constants that only this node needs */
    bool deferred, external;
} sources;

static bool is_last_reader(const sources *s, const osg_value *value)
{
    EACH_USE (use, value)
        if (node_within(use->node, s->node->graph) != s->node)
            return false;
    return !value->pinned;
}

static bool add_source(osg_value *value, void *payload)
{
    sources *s = payload;
    const int64_t *deferred = map_get(&s->folder->deferred, pointer_key(value));
    const osg_tensor *tensor = osg_value_constant(value);

    if (!deferred && !tensor)
        return fact_is_known(fact_of(value));
    /* A value that the node reads twice is met twice. */
    if (map_get(s->met, pointer_key(value)))
        return true;
    if (!value_has_one_use(value) && !map_put(s->met, pointer_key(value), value))
        return false;
    if (is_last_reader(s, value))
        s->freed += deferred ? *deferred : (int64_t)tensor->size;
    s->deferred |= deferred != NULL;
    s->external |= tensor && tensor->external;
    return true;
}

/* Whether the node's results follow from constants alone. */
static bool find_sources(sources *s)
{
    const osg_node *node = s->node;

    if (node->has_graphs || !node->op)
        return node_each_read(node, add_source, s);
    for (size_t i = 0; i < node->input_count; i++) {
        osg_value *value = node->inputs[i].value;
        op_role role = input_def(node, i)->role;
        if (value && !(role == TYPE_ONLY    ? fact_of(value)->type != OSG_UNDEFINED
                       : role == SHAPE_ONLY ? fact_of(value)->shape != NULL
                                            : add_source(value, s)))
            return false;
    }
    return true;
}

static osg_status defer(osg_rewriter *rw, const sources *s)
{
    folder *f = rw->state;
    int64_t *share = NEW(&rw->arena, int64_t);

    if (!share)
        return OSG_ERR_MEMORY;
    *share = s->freed / MAX(s->node->output_count, 1);
    for (size_t i = 0; i < s->node->output_count; i++)
        if (s->node->outputs[i] && !map_put(&f->deferred, pointer_key(s->node->outputs[i]), share))
            return OSG_ERR_MEMORY;
    return OSG_OK;
}

/* Whether the results that are needed, as far as their sizes are known, can be stored. */
static bool fits(const folder *f, const sources *s, const fact *const *results)
{
    double bytes = 0;

    for (size_t i = 0; i < s->node->output_count; i++) {
        if (results[i] && results[i]->kind > KIND_TENSOR)
            return false;
        bytes += results[i] && results[i]->shape ? (double)bytes_of(results[i]) : 0;
    }
    return bytes <= (double)s->freed + (double)f->max_growth;
}

static osg_status keep_node(osg_rewriter *rw, const sources *s, const fact *const *results)
{
    const folder *f = rw->state;

    TRY(defer(rw, s));
    for (size_t i = 0; i < s->node->output_count; i++)
        if (results[i] && results[i]->kind > KIND_TENSOR)
            return osg_decline(rw, "a sequence or an optional cannot be an initializer");
    return osg_decline(
        rw, "the result would grow the model by more than max-growth (%" PRId64 " bytes)",
        f->max_growth);
}

/* Stores each result that has data. */
static osg_status store(osg_rewriter *rw, const sources *s, const fact *const *results)
{
    osg_node *node = s->node;

    for (size_t i = 0; i < node->output_count; i++) {
        const osg_node *jump =
            results[i] && results[i]->approximate ? rounding_matters_to(node, FOR_A_RUNTIME) : NULL;
        if (!jump)
            continue;
        TRY(defer(rw, s));
        return osg_decline(rw,
                           "runtimes compute its last bit differently, and that can decide the "
                           "result of a later %s",
                           jump->op_type);
    }
    osg_value **with = NEW_ARRAY(&rw->scratch, osg_value *, node->output_count);
    for (size_t i = 0; with && i < node->output_count; i++) {
        if (!results[i] || !results[i]->data)
            continue;
        osg_tensor *tensor = tensor_of_fact(rw, results[i]);
        if (!tensor)
            return rewriter_status(rw);
        tensor->external = s->external && tensor->on_heap;
        if (node->output_count == 1)
            TRY(replace_by_tensor(rw, node, tensor));
        else
            with[i] = osg_emit_tensor(rw, tensor);
    }
    TRY(with ? osg_replace_all(rw, node, with) : OSG_ERR_MEMORY);
    return osg_changed(rw, "folded %s", node->op_type);
}

/* The bytes need not be read to give them another shape. */
static osg_status store_view(osg_rewriter *rw, osg_node *node, osg_tensor *tensor, const fact *y)
{
    osg_tensor *view = NULL;

    TRY(tensor_reshape(&view, tensor, y->rank, y->shape));
    TRY(replace_by_tensor(rw, node, view));
    return osg_changed(rw, "folded %s", node->op_type);
}

static osg_status compute(osg_rewriter *rw, const sources *s, const fact **results)
{
    folder *f = rw->state;
    osg_node *node = s->node;

    for (size_t i = 0; i < node->output_count; i++) {
        if (!results[i])
            continue;
        TRY(evaluate(&results[i], &f->evaluator, node->outputs[i]));
        if (fact_is_known(results[i]))
            continue;
        const char *why =
            f->evaluator.exhausted
                ? "computing it would exceed the budget of time or memory"
                : "it is random, its result is undefined, or onnxsurgeon cannot compute it";
        if (!map_put(&f->failed, pointer_key(node), (void *)why))
            return OSG_ERR_MEMORY;
        return osg_decline(rw, "%s", why);
    }
    return fits(f, s, results) ? store(rw, s, results) : keep_node(rw, s, results);
}

static osg_status fold_large(osg_rewriter *rw, const sources *s, const fact **results)
{
    folder *f = rw->state;
    osg_node *node = s->node;
    const char *why = map_get(&f->failed, pointer_key(node));

    if (why)
        return osg_decline(rw, "%s", why);
    if (node_has(node, QUANTIZES) && !f->quantized)
        return osg_decline(rw, "folding it would lose the quantisation. To fold it anyway, set "
                               "`quantized: true`");
    if (node->op ? !node->op->eval : !node_function(node))
        return osg_decline(rw, "%s",
                           node_has(node, RANDOM) ? "it is random"
                                                  : "onnxsurgeon cannot compute this operator");
    if (!fits(f, s, results))
        return keep_node(rw, s, results);
    osg_tensor *whole = node_has(node, RESHAPES) ? osg_value_constant(node->inputs[0].value) : NULL;
    if (whole && results[0]->shape && dtype_bits(whole->type))
        return store_view(rw, node, whole, results[0]);

    osg_status status = compute(rw, s, results);
    f->kept += f->evaluator.held;
    f->evaluator.held = 0;
    if (!s->deferred || f->kept > KEPT_BYTES || f->evaluator.exhausted)
        forget_results(f);
    return status;
}

static osg_status fold_constant_node(osg_rewriter *rw, osg_node *node)
{
    osg_tensor *tensor = node_constant(node);

    /* Before IR version 4 an initializer must also be an input of the model, so the node stays. */
    if (!tensor || rw->model->ir_version < 4)
        return OSG_OK;
    TRY(replace_by_tensor(rw, node, tensor));
    return osg_changed(rw, "made a Constant an initializer");
}

static osg_status fold_if(osg_rewriter *rw, osg_node *node, bool condition)
{
    const osg_attr *branch = osg_node_attr(node, condition ? "then_branch" : "else_branch");

    TRY(inline_branch(rw, node, osg_attr_graph(branch, 0)));
    return osg_changed(rw, "replaced an If by the branch that it always takes");
}

static osg_status fold(osg_rewriter *rw, osg_node *node)
{
    sources s = {rw->state, node, &rw->memo};
    bool all_known = true, some_known = false;
    double condition = 0;

    if (node_is(node, "Constant"))
        return fold_constant_node(rw, node);
    if (node_is(node, "If") && osg_is_uniform(&condition, node->inputs[0].value))
        return fold_if(rw, node, condition != 0);
    if (node_is(node, "Identity") && osg_value_constant(node->inputs[0].value)) {
        TRY(osg_replace(rw, node, node->inputs[0].value));
        return osg_changed(rw, "folded Identity");
    }
    bool from_constants = find_sources(&s);
    for (size_t i = 0; i < node->output_count; i++) {
        bool known = fact_of(node->outputs[i])->data != NULL;
        some_known |= known && value_is_used(node->outputs[i]);
        all_known &= known || !value_is_used(node->outputs[i]);
    }
    if (!from_constants && !some_known)
        return OSG_OK;
    if (node_is_unused(node)) {
        TRY(node->op ? osg_node_remove(node) : OSG_OK);
        return node->op ? osg_changed(rw, "removed a constant that nothing reads") : OSG_OK;
    }

    const fact **results = NEW_ARRAY(&rw->scratch, const fact *, node->output_count);
    if (!results)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < node->output_count; i++)
        if (value_is_used(node->outputs[i]) && (from_constants || fact_of(node->outputs[i])->data))
            results[i] = fact_of(node->outputs[i]);
    if (from_constants && !all_known)
        return fold_large(rw, &s, results);
    return fits(rw->state, &s, results) ? store(rw, &s, results) : keep_node(rw, &s, results);
}

static osg_status freeze_defaults(osg_rewriter *rw)
{
    const osg_setting *chosen = osg_rewriter_option(rw, "freeze-defaults");

    for (size_t i = 0; i < osg_setting_count(chosen); i++) {
        const char *name = osg_setting_text(osg_setting_at(chosen, i));
        const osg_value *value = value_find(rw->model->graph, name);
        /* On a second run it is a constant already, or folded away. */
        if (value && !value->tensor)
            return osg_refuse(
                rw,
                "\"%s\" has no default to freeze, since it has no initializer. Remove "
                "it from `freeze-defaults`",
                name);
    }
    EACH_INITIALIZER (value, rw->model->graph) {
        if (value->input && rw->model->ir_version >= 4 &&
            osg_setting_selects(chosen, value->name)) {
            graph_drop_input(value);
            value_orphan(value);
            TRY(osg_changed(rw, "froze the default of an input, which callers can no longer give"));
        }
    }
    return OSG_OK;
}

static osg_status start(osg_rewriter *rw)
{
    osg_context *ctx = rw->model->ctx;
    const osg_setting *growth = osg_rewriter_option(rw, "max-growth");
    folder *f = NEW(&rw->arena, folder);

    if (!f)
        return OSG_ERR_MEMORY;
    *f = (folder){.max_growth = growth ? osg_setting_int(growth) : DEFAULT_GROWTH,
                  .quantized = osg_setting_bool(osg_rewriter_option(rw, "quantized")),
                  .deferred = {.ctx = ctx},
                  .failed = {.ctx = ctx},
                  .memory = {.ctx = ctx}};
    f->evaluator = evaluator_start(rw->model, &f->memory);
    f->evaluator.through_quantized = f->quantized;
    rw->state = f;
    rw->release_state = release;
    return freeze_defaults(rw);
}

const osg_pass pass_fold_constants = {
    .version = OSG_PASS_VERSION,
    .name = "fold-constants",
    .summary = "Replace each node whose result does not depend on input data by an initializer.",
    .effect = OSG_EXACT,
    .options =
        (const osg_option[]){
            {"max-growth", OSG_OPTION_BYTES, "1 MiB",
             "Keep a node if folding it would grow the model by more than this."},
            {"freeze-defaults", OSG_OPTION_NAMES, "false",
             "Make constants of inputs that have an initializer: true, or their names."},
            {"quantized", OSG_OPTION_BOOL, "false",
             "Fold QuantizeLinear and DequantizeLinear too, which loses the quantisation."},
            {0},
        },
    .run = start,
    .rewrite = fold,
};
