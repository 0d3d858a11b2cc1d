/* Puts another operator, usually a runtime's plugin, in the place of nodes or of a region.
 *
 *   x -> Softplus -> Tanh -> Mul(x) -> y
 *   with replace-region: {inputs: x, outputs: y, op: Mish_TRT, domain: trt.plugins}
 *   x -> trt.plugins.Mish_TRT -> y
 *
 * The outputs stay the same tensors, and are declared, since nothing can infer a plugin's. A
 * region may also give way to the model of a file, and may be the example for all like it. */
#include "../cleanup/imports.h"
#include "cut.h"
#include "graft.h"
#include "literal.h"
#include "region.h"

#include <string.h>

static const char *domain_of(const osg_setting *options)
{
    const char *domain = osg_setting_text(setting_get(options, "domain"));
    return domain && strcmp(domain, "ai.onnx") ? domain : "";
}

static osg_status import_domain(osg_rewriter *rw)
{
    const char *domain = domain_of(rw->options->complete);
    const char *op = osg_setting_text(osg_rewriter_option(rw, "op"));
    int wanted = (int)osg_setting_int(osg_rewriter_option(rw, "version"));
    int imported = osg_model_opset(rw->model, domain);

    if (wanted && imported && wanted != imported)
        return osg_refuse(rw, "the model imports \"%s\" at version %d, not %d",
                          *domain ? domain : "ai.onnx", imported, wanted);
    if (!*domain && !op_find("", op, rw->opset))
        return osg_refuse(rw, "opset %d has no %s. Run set-opset first, or give a plugin's domain",
                          rw->opset, op);
    return imported ? OSG_OK : osg_model_set_opset(rw->model, domain, wanted ? wanted : 1);
}

static osg_status set_operator(osg_rewriter *rw, osg_node *node)
{
    const char *op = osg_setting_text(osg_rewriter_option(rw, "op"));
    const char *domain = domain_of(rw->options->complete);
    const osg_setting *attributes = osg_rewriter_option(rw, "attributes");
    bool keeps = osg_setting_bool(osg_rewriter_option(rw, "keep-attributes"));
    bool is_other = strcmp(node->op_type, op) || strcmp(node->domain, domain);

    TRY(import_domain(rw));
    if (is_other) {
        op = arena_strdup(&rw->model->arena, op);
        domain = arena_strdup(&rw->model->arena, domain);
        TRY(rewriter_status(rw));
        node->op_type = op;
        node->domain = domain;
        node->overload = "";
        node->op = NULL;
        node->problem = NULL;
        node_touch(node);
    }
    bind_operator(node);
    for (size_t i = node->attrs.count; !keeps && i-- > 0;)
        if (is_other || !setting_get(attributes, node->attrs.at[i]->name))
            osg_node_remove_attr(node, node->attrs.at[i]->name);
    return put_literals(rw, node, attributes);
}

static osg_status replace_node(osg_rewriter *rw, osg_node *node, value_list *changed)
{
    const ir_type **types = NEW_ARRAY(&rw->scratch, const ir_type *, node->output_count);
    uint64_t edits = rw->model->edits;

    for (size_t i = 0; types && i < node->output_count; i++) {
        const fact *f = fact_of(node->outputs[i]);
        if (f->type && f->rank >= 0)
            TRY(settle_type(&types[i], rw, node->outputs[i]));
    }
    TRY(types ? set_operator(rw, node) : OSG_ERR_MEMORY);
    if (rw->model->edits == edits)
        return OSG_OK;
    for (size_t i = 0; i < node->output_count; i++) {
        if (types[i] && !node->op)
            TRY(declare_as(node->outputs[i], types[i]));
        if (node->op && node->outputs[i] && !vec_push(&rw->arena, changed, node->outputs[i]))
            return OSG_ERR_MEMORY;
    }
    if (!node->op)
        osg_assume(rw, "the new operator gives the types and shapes that the old one did");
    return osg_changed(rw, "replaced %s by %s", rw->op_type, node->op_type);
}

static osg_status replace_nodes(osg_rewriter *rw)
{
    TRY(edit_nodes(rw, replace_node));
    return rw->changes ? remove_unused_imports(rw) : OSG_OK;
}

/* A region */

static osg_status read_outputs(region *r, osg_rewriter *rw)
{
    const osg_setting *names = osg_rewriter_option(rw, "outputs");

    if (!(r->types = NEW_ARRAY(&rw->arena, const ir_type *, names->count)))
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < names->count; i++) {
        osg_value *value = NULL;
        TRY(add_declared(&value, rw, names->items[i]->text));
        if (list_has(&r->inputs, value) || (value_is_defined(value) && !value->producer))
            return osg_refuse(
                rw, "\"%s\" cannot be an output of the region: no node in it computes that",
                value->name);
        TRY(settle_type(&r->types[i], rw, value));
        if (!vec_push(&rw->arena, &r->outputs, value))
            return OSG_ERR_MEMORY;
    }
    return OSG_OK;
}

static osg_status list_region(region *r, osg_rewriter *rw)
{
    cut inside, before;

    TRY(trace_region(&inside, rw, &r->inputs, &r->outputs));
    EACH_NODE (node, rw->model->graph)
        if (cut_contains(&inside, node) && !vec_push(&rw->arena, &r->nodes, node))
            return OSG_ERR_MEMORY;
    TRY(trace_upstream(&before, rw, &r->inputs));
    for (size_t i = 0; i < r->outputs.count; i++)
        if (cut_needs(&before, r->outputs.at[i]))
            return osg_refuse(
                rw,
                "the region's inputs depend on its output \"%s\", so one node cannot stand for it",
                r->outputs.at[i]->name);
    return OSG_OK;
}

/* The node that has just these inputs and outputs, or NULL. */
static osg_node *sole_node(const region *r)
{
    osg_node *node = r->outputs.at[0]->producer;
    bool same =
        node && node->input_count == r->inputs.count && node->output_count == r->outputs.count;

    for (size_t i = 0; same && i < r->inputs.count; i++)
        same = node->inputs[i].value == r->inputs.at[i];
    for (size_t i = 0; same && i < r->outputs.count; i++)
        same = node->outputs[i] == r->outputs.at[i];
    return same ? node : NULL;
}

static osg_status detach_outputs(const region *r)
{
    for (size_t i = 0; i < r->outputs.count; i++)
        if (r->outputs.at[i]->producer)
            TRY(detach(r->outputs.at[i]));
    return OSG_OK;
}

/* The node goes at the end of the graph. The next analysis sorts it. */
static osg_status add_node(osg_node **out, osg_rewriter *rw, const region *r)
{
    const char *name = fresh_node_name(rw->model, osg_setting_text(osg_rewriter_option(rw, "op")));
    osg_node *node =
        name ? node_new(rw->model->graph, NULL, "", "", r->inputs.count, r->outputs.count) : NULL;

    if (!node)
        return rewriter_status(rw);
    node->name = name;
    for (size_t i = 0; i < r->inputs.count; i++)
        use_set(&node->inputs[i], r->inputs.at[i]);
    TRY(detach_outputs(r));
    for (size_t i = 0; i < r->outputs.count; i++)
        node_set_output(node, i, r->outputs.at[i]);
    *out = node;
    return OSG_OK;
}

static osg_status put_operator(osg_rewriter *rw, const region *r)
{
    osg_node *node = sole_node(r);

    if (!node)
        TRY(add_node(&node, rw, r));
    rw->node = node;
    TRY(set_operator(rw, node));
    for (size_t i = 0; i < r->outputs.count; i++)
        TRY(declare_as(r->outputs.at[i], r->types[i]));
    return OSG_OK;
}

static osg_status require_ends(const graft *g, const value_list *ours, const value_list *theirs,
                               const char *noun)
{
    if (ours->count == theirs->count)
        return OSG_OK;
    return osg_refuse(g->rw, "the region has %zu %s (%s), and %s has %zu (%s). They pair in order",
                      ours->count, noun, quoted_names(g->rw, ours), g->path, theirs->count,
                      quoted_names(g->rw, theirs));
}

/* `offered` has the types of the region's inputs. */
static osg_status put_model(graft *g, const region *r, const ir_type *const *offered)
{
    for (size_t i = 0; i < r->inputs.count; i++)
        TRY(graft_feed(g, i, r->inputs.at[i], offered[i]));
    for (size_t i = 0; i < r->outputs.count; i++)
        TRY(graft_expect(g, i, r->types[i]));
    TRY(detach_outputs(r));
    return graft_copy(g, &r->inputs, &r->outputs);
}

static osg_status put_models(osg_rewriter *rw, const region_list *regions)
{
    size_t count = regions->at[0].inputs.count;
    const ir_type **offered = NEW_ARRAY(&rw->arena, const ir_type *, regions->count *count);
    graft g;

    TRY(offered ? graft_open(&g, rw) : OSG_ERR_MEMORY);
    TRY(require_ends(&g, &regions->at[0].inputs, &g.inputs,
                     regions->at[0].weights.count ? "inputs with the weights that differ"
                                                  : "inputs"));
    TRY(require_ends(&g, &regions->at[0].outputs, &g.outputs, "outputs"));
    /* One region's input may be another's output, whose facts the first edit makes stale. */
    for (size_t i = 0; i < regions->count * count; i++)
        TRY(offered_type(&offered[i], rw, regions->at[i / count].inputs.at[i % count]));
    for (size_t i = 0; i < regions->count; i++)
        TRY(put_model(&g, &regions->at[i], offered + i * count));
    TRY(graft_analyse(&g));
    for (const region *r = regions->at; r < regions->at + regions->count; r++)
        for (size_t i = 0; i < r->outputs.count; i++) {
            TRY(graft_check(&g, r->outputs.at[i], r->types[i], false));
            TRY(declare_as(r->outputs.at[i], r->types[i]));
        }
    return OSG_OK;
}

static osg_status report_region(osg_rewriter *rw, const region *r)
{
    const osg_setting *model = osg_rewriter_option(rw, "model");
    const char *by = osg_setting_text(model ? model : osg_rewriter_option(rw, "op"));
    const osg_node *replacement = r->outputs.at[0]->producer;

    rw->node_name = replacement ? selection_name(replacement) : NULL;
    if (!model && replacement && !replacement->op)
        osg_assume(rw, "the new operator gives the types and shapes that are declared for it");
    if (!osg_setting_bool(osg_rewriter_option(rw, "everywhere")))
        TRY(osg_changed(rw, "replaced a region by %s", by));
    else
        TRY(osg_changed(rw, "replaced the region that ends at \"%s\" by %s%s%s",
                        r->outputs.at[0]->name, by, r->weights.count ? ", with the weights " : "",
                        r->weights.count ? quoted_names(rw, &r->weights) : ""));
    for (size_t i = 0; i < r->nodes.count; i++) {
        const osg_node *node = r->nodes.at[i];
        rw->node_name = selection_name(node);
        if (!node->removed && node != replacement && node->input_count)
            osg_decline(rw,
                        "a node of the region stays, since something outside it needs its result");
    }
    return OSG_OK;
}

static osg_status find_regions(region_list *regions, osg_rewriter *rw)
{
    region example = {0};

    TRY(find_tensors(&example.inputs, rw, "inputs", ANY_TENSOR));
    TRY(read_outputs(&example, rw));
    TRY(list_region(&example, rw));
    if (!vec_push(&rw->arena, regions, example))
        return OSG_ERR_MEMORY;
    if (osg_setting_bool(osg_rewriter_option(rw, "everywhere")))
        TRY(find_regions_like(regions, rw));
    for (region *r = regions->at; r < regions->at + regions->count; r++)
        for (size_t i = 0; i < r->weights.count; i++)
            if (!vec_push(&rw->arena, &r->inputs, r->weights.at[i]))
                return OSG_ERR_MEMORY;
    return OSG_OK;
}

static osg_status replace_region(osg_rewriter *rw)
{
    bool is_model = osg_rewriter_option(rw, "model"),
         is_declared = osg_rewriter_option(rw, "types") || osg_rewriter_option(rw, "shapes");
    uint64_t edits = rw->model->edits;
    region_list regions = {0};
    value_list changed = {0};

    TRY(find_regions(&regions, rw));
    TRY(is_model ? put_models(rw, &regions) : OSG_OK);
    for (const region *r = regions.at; r < regions.at + regions.count; r++) {
        TRY(is_model ? OSG_OK : put_operator(rw, r));
        bool may_differ = is_model || is_declared || rw->node->op;
        for (size_t i = 0; may_differ && i < r->outputs.count; i++)
            if (!vec_push(&rw->arena, &changed, r->outputs.at[i]))
                return OSG_ERR_MEMORY;
    }
    if (rw->model->edits == edits)
        return OSG_OK;
    TRY(redeclare_after(rw, &changed));
    for (size_t i = 0; i < regions.count; i++)
        TRY(report_region(rw, &regions.at[i]));
    return remove_unused_imports(rw);
}

static osg_status check_operator(osg_context *ctx, const osg_setting *options)
{
    const osg_setting *op = setting_get(options, "op"), *version = setting_get(options, "version");
    nearest meant = {.wanted = op->text};

    if (version && (osg_setting_int(version) < 1 || osg_setting_int(version) > INT32_MAX))
        return setting_mismatch(ctx, version, "version", "an opset's version, from 1");
    if (!*op->text)
        return setting_mismatch(ctx, op, "op", "an operator's name");
    if (*domain_of(options))
        return OSG_OK;
    for (size_t i = 0; op_at(i); i++) {
        if (op_at(i)->domain)
            continue;
        if (!strcmp(op_at(i)->name, op->text))
            return OSG_OK;
        nearest_offer(&meant, op_at(i)->name);
    }
    return setting_fail(ctx, op,
                        "\"%.200s\" is no standard operator; did you mean \"%s\"? A plugin needs a "
                        "\"domain\", such as trt.plugins",
                        op->text, meant.best);
}

static osg_status check_region(osg_context *ctx, const osg_setting *options)
{
    static const char *const of_operator[] = {"op", "domain", "version", "attributes"};
    const osg_setting *model = setting_get(options, "model");

    if (!model && !setting_get(options, "op"))
        return setting_fail(ctx, options, "replace-region needs the option \"op\", or \"model\"");
    for (size_t i = 0; model && i < COUNT(of_operator); i++)
        if (setting_get(options, of_operator[i]))
            return setting_fail(ctx, model, "give either \"model\" or \"%s\"", of_operator[i]);
    TRY(model ? OSG_OK : check_operator(ctx, options));
    TRY(check_some(ctx, options, "outputs"));
    return check_declarations(ctx, options, "outputs", NULL);
}

/* clang-format off */
#define OPERATOR_OPTIONS(needs_op)                                                                \
    {"op", OSG_OPTION_TEXT, NULL, "The new operator.", .required = (needs_op)},                     \
    {"domain", OSG_OPTION_TEXT, NULL, "The new operator's domain; none for a standard one."},     \
    {"version", OSG_OPTION_INT, NULL, "The domain's version; by default the model's, or 1."},     \
    {"attributes", OSG_OPTION_ATTRIBUTES, NULL, "The new operator's attributes."}
/* clang-format on */

const osg_pass pass_replace_nodes = {
    .version = OSG_PASS_VERSION,
    .name = "replace-nodes",
    .summary = "Give nodes another operator, such as a plugin, with the same inputs and outputs.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            NODES_OPTION,
            OPERATOR_OPTIONS(true),
            {"keep-attributes", OSG_OPTION_BOOL, "false", "Keep the old attributes too."},
            {0},
        },
    .run = replace_nodes,
    .check = check_operator,
};

const osg_pass pass_replace_region = {
    .version = OSG_PASS_VERSION,
    .name = "replace-region",
    .summary = "Replace all that lies between the given tensors by one node, such as a plugin, or "
               "by a model.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"inputs", OSG_OPTION_TENSORS, NULL, "The new node's inputs, in order.",
             .required = true},
            {"outputs", OSG_OPTION_TENSORS, NULL,
             "The new node's outputs, in order. A new one needs its type and its shape.",
             .required = true},
            OPERATOR_OPTIONS(false),
            {"model", OSG_OPTION_PATH, NULL,
             "An ONNX file to put there, in place of `op`. Inputs and outputs pair in order."},
            {"everywhere", OSG_OPTION_BOOL, "false",
             "Replace every region of the same structure. Weights that differ follow `inputs`, in "
             "the order in which the example reads them."},
            DECLARATION_OPTIONS,
            {0},
        },
    .run = replace_region,
    .check = check_region,
};
