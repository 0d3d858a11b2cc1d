/* Puts another operator, usually a runtime's plugin, in the place of nodes or of a region.
 *
 *   x -> Softplus -> Tanh -> Mul(x) -> y
 *   with replace-region: {inputs: x, outputs: y, op: Mish_TRT, domain: trt.plugins}
 *   x -> trt.plugins.Mish_TRT -> y
 *
 * The outputs stay the same tensors, and are declared, since nothing can infer a plugin's. */
#include "../cleanup/imports.h"
#include "cut.h"
#include "declare.h"
#include "literal.h"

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

typedef struct region {
    osg_rewriter *rw;
    value_list inputs, outputs;
    const ir_type **types; /* of the outputs */
    node_list nodes;
} region;

static osg_status read_outputs(region *r)
{
    osg_rewriter *rw = r->rw;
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

static osg_status list_region(region *r)
{
    osg_rewriter *rw = r->rw;
    cut inside, before;

    TRY(trace_cut(&inside, rw, &r->inputs, &r->outputs));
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

/* The node goes at the end of the graph. The next analysis sorts it. */
static osg_status add_node(osg_node **out, const region *r)
{
    osg_rewriter *rw = r->rw;
    const char *name = fresh_node_name(rw->model, osg_setting_text(osg_rewriter_option(rw, "op")));
    osg_node *node =
        name ? node_new(rw->model->graph, NULL, "", "", r->inputs.count, r->outputs.count) : NULL;

    if (!node)
        return rewriter_status(rw);
    node->name = name;
    for (size_t i = 0; i < r->inputs.count; i++)
        use_set(&node->inputs[i], r->inputs.at[i]);
    for (size_t i = 0; i < r->outputs.count; i++) {
        if (r->outputs.at[i]->producer)
            TRY(detach(r->outputs.at[i]));
        node_set_output(node, i, r->outputs.at[i]);
    }
    *out = node;
    return OSG_OK;
}

static void report_survivors(const region *r, const osg_node *replacement)
{
    for (size_t i = 0; i < r->nodes.count; i++) {
        const osg_node *node = r->nodes.at[i];
        r->rw->node_name = selection_name(node);
        if (!node->removed && node != replacement && node->input_count)
            osg_decline(r->rw,
                        "a node of the region stays, since something outside it needs its result");
    }
}

static osg_status replace_region(osg_rewriter *rw)
{
    uint64_t edits = rw->model->edits;
    region r = {rw};

    TRY(find_tensors(&r.inputs, rw, "inputs", ANY_TENSOR));
    TRY(read_outputs(&r));
    TRY(list_region(&r));
    osg_node *node = sole_node(&r);
    if (!node)
        TRY(add_node(&node, &r));
    rw->node = node;
    rw->node_name = selection_name(node);
    TRY(set_operator(rw, node));
    for (size_t i = 0; i < r.outputs.count; i++)
        TRY(declare_as(r.outputs.at[i], r.types[i]));
    if (rw->model->edits == edits)
        return OSG_OK;
    bool may_differ =
        node->op || osg_rewriter_option(rw, "types") || osg_rewriter_option(rw, "shapes");
    TRY(redeclare_after(rw, may_differ ? &r.outputs : NULL));
    if (!node->op)
        osg_assume(rw, "the new operator gives the types and shapes that are declared for it");
    TRY(osg_changed(rw, "replaced a region by %s", node->op_type));
    report_survivors(&r, node);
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
    TRY(check_operator(ctx, options));
    TRY(check_some(ctx, options, "outputs"));
    return check_declarations(ctx, options, "outputs", NULL);
}

/* clang-format off */
#define OPERATOR_OPTIONS                                                                          \
    {"op", OSG_OPTION_TEXT, NULL, "The new operator.", .required = true},                         \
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
            OPERATOR_OPTIONS,
            {"keep-attributes", OSG_OPTION_BOOL, "false", "Keep the old attributes too."},
            {0},
        },
    .run = replace_nodes,
    .check = check_operator,
};

const osg_pass pass_replace_region = {
    .version = OSG_PASS_VERSION,
    .name = "replace-region",
    .summary = "Replace all that lies between the given tensors by one node, such as a plugin.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"inputs", OSG_OPTION_TENSORS, NULL, "The new node's inputs, in order.",
             .required = true},
            {"outputs", OSG_OPTION_TENSORS, NULL,
             "The new node's outputs, in order. A new one needs its type and its shape.",
             .required = true},
            OPERATOR_OPTIONS,
            DECLARATION_OPTIONS,
            {0},
        },
    .run = replace_region,
    .check = check_region,
};
