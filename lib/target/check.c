/* Checking a model against a target's rules. */
#include "rewrite/match.h"
#include "target/checker.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef VEC(const rule *) rule_list;

static bool operand_meets(const checker *c, const rule *r, const osg_value *value)
{
    osg_dtype type = fact_of(value)->type;

    return value && !(r->computed && is_literal(value)) &&
           !(r->may_fold && is_foldable(c, value)) &&
           (!r->ranks || has_rank_in(fact_of(value), r->ranks)) &&
           (!r->types || (type > 0 && r->types & ONLY(type)));
}

/* The position of the first input that meets the rule, or -1. */
static int find_operand(const checker *c, const rule *r, const osg_node *node)
{
    for (uint32_t i = 0; i < node->input_count; i++) {
        const op_operand *def = input_def(node, i);
        if (def && (!strcmp(r->operand, "*") || has_word(r->operand, def->name)) &&
            operand_meets(c, r, node->inputs[i].value))
            return (int)i;
    }
    return -1;
}

static bool attribute_meets(const rule *r, const osg_node *node)
{
    const osg_attr *attr = osg_node_attr(node, r->attr);
    char value[64] = "";

    if (attr && attr->type == OSG_ATTR_INT && attr->count)
        snprintf(value, sizeof value, "%" PRId64, *osg_attr_ints(attr));
    if (attr && attr->type == OSG_ATTR_STRING && attr->count && osg_attr_strings(attr)->size)
        memcpy(value, osg_attr_strings(attr)->bytes,
               MIN(osg_attr_strings(attr)->size, sizeof value - 1));
    return attr && (!r->is || has_word(r->is, value)) && !(r->is_not && has_word(r->is_not, value));
}

static bool list_meets(const rule *r, const osg_node *node)
{
    size_t count;
    const int64_t *ints = listed_ints(&count, node, r->list);

    for (size_t i = 0; i < count; i++)
        if (ints[i] < r->allowed.low || ints[i] > r->allowed.high)
            return true;
    return false;
}

static bool has_conditions(const rule *r)
{
    return r->operand || r->attr || r->lacks || r->list || r->output_types || r->when;
}

static void apply(checker *c, const rule *r, osg_node *node)
{
    /* Conditions on a named operator may rely on its signature. */
    if (r->shown.operators && has_conditions(r) && !node_is(node, node->op_type))
        return;
    if (node->opset < r->from_opset || (r->attr && !attribute_meets(r, node)) ||
        (r->lacks && (osg_node_attr(node, r->lacks) || osg_node_named_input(node, r->lacks))) ||
        (r->list && !list_meets(r, node)) ||
        (r->output_types && !(r->output_types & ONLY(output_fact(node, 0)->type))) ||
        (r->when && !r->when(node)))
        return;
    if (has_word("missing-operator needs-plugin", r->shown.code) && has_plugin(c, node))
        return;
    if (r->unlisted) {
        flag_unlisted(c, r, node);
        return;
    }
    if (!r->operand) {
        flag_node(c, r, node, (mention){0});
        return;
    }
    int at = find_operand(c, r, node);
    if (at < 0)
        return;
    const char *lead = arena_printf(&c->scratch, "The input \"%s\" of ", input_def(node, at)->name);
    flag_node(c, r, node, (mention){lead, .operand = r->computed ? node->inputs[at].value : NULL});
}

/* The rules that can be about an operator, worked out once for each. */
static const rule_list *rules_for(checker *c, map *known, const rule_list *all, const char *op_type)
{
    rule_list *list = map_get(known, name_key(NULL, op_type));

    if (list)
        return list;
    list = NEW(&c->scratch, rule_list);
    for (size_t i = 0; list && i < all->count; i++) {
        const rule *r = all->at[i];
        if (!r->scan && (!r->shown.operators || has_word(r->shown.operators, op_type)) &&
            !(r->other_than && has_word(r->other_than, op_type)) && !vec_push(&c->scratch, list, r))
            return NULL;
    }
    return list && map_put(known, name_key(NULL, op_type), list) ? list : NULL;
}

static osg_status check_target(checker *c)
{
    enum { NODES_PER_TICK = 4096 };
    osg_context *ctx = c->model->ctx;
    rule_list all = {0};
    map known = {.ctx = ctx};

    TRY(mark_nodes(c));
    for (const osg_rule *r; (r = osg_target_rule(c->target, all.count));)
        if (!vec_push(&c->scratch, &all, (const rule *)r))
            return OSG_ERR_MEMORY;
    for (size_t i = 0; i < all.count && !ctx->failure; i++)
        if (all.at[i]->scan)
            all.at[i]->scan(c, all.at[i]);
    for (size_t i = 0; i < c->nodes.count && !ctx->failure; i++) {
        if (i % NODES_PER_TICK == 0 && report_progress(ctx, "check", i, c->nodes.count) != OSG_OK)
            break;
        const rule_list *list = rules_for(c, &known, &all, c->nodes.at[i]->op_type);
        for (size_t j = 0; list && j < list->count; j++)
            apply(c, list->at[j], c->nodes.at[i]);
    }
    map_free(&known);
    return ctx->failure;
}

osg_status osg_check(osg_findings **out, osg_model *model, const osg_target *target)
{
    osg_context *ctx = model->ctx;

    *out = NULL;
    if (model->spoiled)
        return model_prepare(model);
    ctx->failure = OSG_OK;
    checker c = {model, target, findings_new(ctx), {.ctx = ctx}, .listings = {.ctx = ctx}};
    osg_status status =
        c.findings ? report_progress(ctx, "check", 0, model->node_count) : OSG_ERR_MEMORY;
    if (status == OSG_OK)
        status = check_validity(&c);
    if (status == OSG_OK && target)
        status = check_target(&c);
    if (status == OSG_OK) {
        findings_finish(c.findings);
        status = ctx->failure;
    }
    if (status == OSG_OK)
        status = report_progress(ctx, "check", model->node_count, model->node_count);
    map_free(&c.listings);
    arena_free(&c.scratch);
    if (status == OSG_OK)
        *out = c.findings;
    else
        osg_findings_free(c.findings);
    return status;
}

void scan_opset(checker *c, const rule *r)
{
    if (osg_model_opset(c->model, "") >= r->from_opset)
        flag_model(c, r,
                   arena_printf(&c->scratch, ", at opset %d,", osg_model_opset(c->model, "")));
}

bool is_standard(const osg_node *node)
{
    return node->op && !node->op->domain;
}

bool is_custom(const osg_node *node)
{
    return !is_standard(node) && !calls_function(node);
}

bool calls_function(const osg_node *node)
{
    return node_function(node) != NULL;
}

bool ends_in_empty_input(const osg_node *node)
{
    return node->op && node->input_count && !node->inputs[node->input_count - 1].value;
}

const int64_t *listed_ints(size_t *count, const osg_node *node, const char *name)
{
    const osg_attr *attr = osg_node_attr(node, name);
    const fact *f = fact_of(osg_node_named_input(node, name));
    bool has_data = f->data && f->type == OSG_INT64;

    *count = attr ? attr->count : has_data ? (size_t)f->count : 0;
    return attr ? osg_attr_ints(attr) : has_data ? f->data : NULL;
}

bool uses_second_output(const osg_node *node)
{
    return osg_node_output(node, 1) != NULL;
}
