/* Failing closed: flagging what a table does not list as known to work. */
#include "rewrite/match.h"
#include "target/checker.h"

#include <string.h>

static bool is_row_of(const support *row, const osg_node *node)
{
    const char *domain = or_empty(row->domain);

    return (!strcmp(domain, "*") || !strcmp(domain, node->domain)) &&
           has_word(row->operators, node->op_type);
}

const listing *listing_of(checker *c, const rule_table *table, const osg_node *node)
{
    static const listing none = {.attrs = ""};
    /* A node without a row in the operator table is rare, so it is looked up each time. */
    bool is_kept = is_standard(node);
    listing *found = is_kept ? map_get(&c->listings, name_key(table, node->op->name)) : NULL;

    if (found)
        return found;
    if (!(found = NEW(&c->scratch, listing)))
        return &none;
    text attrs = {.arena = &c->scratch};
    for (const support *row = table->supported; row && row->operators; row++) {
        if (!has_version(table, row->since, row->through) || !is_row_of(row, node))
            continue;
        found->exists = true;
        found->types |= row->types;
        found->ranks |= row->ranks;
        if (row->attrs)
            text_add(&attrs, "%s ", row->attrs);
    }
    found->attrs = or_empty(text_string(&attrs));
    if (is_kept)
        map_put(&c->listings, name_key(table, node->op->name), found);
    return found;
}

bool has_rank_in(const fact *f, rank_set ranks)
{
    return f->rank >= 0 && ranks & RANK(MIN(f->rank, 15));
}

bool has_plugin(const checker *c, const osg_node *node)
{
    const char *plugins = ((const target_def *)c->target)->plugins;
    return plugins && has_word(plugins, node->op_type);
}

static bool has_default_value(const osg_node *node, const char *name)
{
    const op_attr *def = attr_def(node, name);

    if (!def || !def->has_default)
        return false;
    if (def->type == OSG_ATTR_STRING)
        return attr_is(node, name, def->default_text);
    return def->type == OSG_ATTR_INT ? attr_int(node, name) == def->default_int
                                     : attr_float(node, name) == def->default_float;
}

static void flag_attributes(checker *c, const rule *r, osg_node *node, const char *read)
{
    for (size_t i = 0; i < node->attrs.count && !has_word(read, "*"); i++) {
        const char *name = node->attrs.at[i]->name;
        if (!has_word(read, name) && !has_default_value(node, name))
            flag_node(c, r, node,
                      (mention){.detail = arena_printf(&c->scratch, ", with \"%s\",", name)});
    }
}

void flag_unlisted(checker *c, const rule *r, osg_node *node)
{
    const listing *known = listing_of(c, table_of(c->target, r), node);

    if (r->unlisted == UNLISTED_OPERATOR && !known->exists && !calls_function(node))
        flag_node(c, r, node, (mention){0});
    if (!known->exists || !node->op || node->malformed)
        return;

    const fact *f = node->input_count ? input_fact(node, 0) : output_fact(node, 0);
    if (r->unlisted == UNLISTED_ATTRIBUTE)
        flag_attributes(c, r, node, known->attrs);
    if (r->unlisted == UNLISTED_TYPE && known->types && f->type > 0 &&
        !(known->types & ONLY(f->type)))
        flag_node(
            c, r, node,
            (mention){.detail = arena_printf(&c->scratch, ", of %s,", osg_dtype_name(f->type))});
    if (r->unlisted == UNLISTED_RANK && known->ranks && f->rank >= 0 &&
        !has_rank_in(f, known->ranks))
        flag_node(c, r, node,
                  (mention){.detail = arena_printf(&c->scratch, ", of rank %d,", f->rank)});
}
