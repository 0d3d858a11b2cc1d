/* Facts from what a model declares. */
#include "analysis/analysis.h"

#include <string.h>
#include <strings.h>

bool is_placeholder(const char *name)
{
    static const char *const placeholders[] = {"", "?", "-1", "*", "none", "unk", "unknown"};

    for (size_t i = 0; name && i < COUNT(placeholders); i++)
        if (!strcasecmp(name, placeholders[i]))
            return true;
    return !name;
}

bool has_dim_name(osg_dim d)
{
    return d.size < 0 && !is_placeholder(d.name);
}

dim input_symbol(analysis *an, const char *name, osg_dim_flags flags)
{
    const interval dims = {an->least_dim, OSG_DIM_MAX};

    if (is_placeholder(name))
        return dim_symbol(an->pool, NULL, dims, flags);
    dim symbol = map_get(&an->symbols, name_key(NULL, name));
    if (symbol)
        return symbol;
    name = arena_strdup(&an->model->arena, name);
    symbol = dim_symbol(an->pool, name, dims, flags);
    if (name)
        map_put(&an->symbols, name_key(NULL, name), (void *)symbol);
    return symbol;
}

static bool has_dim(const ir_type *type, const char *name)
{
    for (int i = 0; i < type->rank; i++)
        if (type->dims[i].size < 0 && type->dims[i].name && !strcmp(type->dims[i].name, name))
            return true;
    return false;
}

static bool says_batch(const char *name)
{
    for (; name && *name; name++)
        if (!strncasecmp(name, "batch", strlen("batch")))
            return true;
    return false;
}

/* Whether dim 0 of this input evidently counts samples: it is called so, or all inputs have it and
 * its name says nothing else. Exporters number the names that they make up, as in s0 or unk__12.
 * Any other dim 0, such as the length of a cache, may be 0. */
static bool is_batch(const osg_model *model, const ir_type *input)
{
    const char *name = input->dims[0].name;
    bool nameless = is_placeholder(name);

    /* A name that already has a symbol keeps that symbol's flags. */
    if (input->dims[0].size >= 0 ||
        (!nameless && map_get(&model->analysis->symbols, name_key(NULL, name))))
        return false;
    if (says_batch(name))
        return true;
    if (!nameless && !has_word("N n B b BS bs", name) && !strpbrk(name, "0123456789"))
        return false;
    for (size_t i = 0; i < osg_graph_input_count(model->graph); i++) {
        const osg_value *value = osg_graph_input(model->graph, i);
        const ir_type *other = value_type(value);
        if (other && other != input && other->rank > 0 && !value->tensor &&
            (nameless || !has_dim(other, name)))
            return false;
    }
    return true;
}

/* NULL for a dim of which nothing is known. */
static dim declared_dim(analysis *an, osg_dim declared, osg_dim_flags flags, bool is_input)
{
    if (declared.size >= 0)
        return dim_const(an->pool, declared.size);
    if (is_input)
        return input_symbol(an, declared.name, flags);
    return declared.name ? map_get(&an->symbols, name_key(NULL, declared.name)) : NULL;
}

static const fact *convert(analysis *an, const ir_type *type, bool is_input, bool is_item)
{
    arena *a = &an->model->arena;

    if (!type || type->kind == KIND_UNKNOWN)
        return NULL;
    fact *f = NEW(a, fact);
    dim *dims = NEW_ARRAY(a, dim, MAX(type->rank, 0));
    if (!f || !dims)
        return NULL;
    *f = type->kind == KIND_TENSOR ? fact_of_type(type->dtype) : unknown_fact;
    f->kind = type->kind;
    f->self = f;
    if (type->kind != KIND_TENSOR) {
        f->item = convert(an, type->item, false, true);
        return f;
    }
    /* The items of a sequence may differ where no size is given, and a symbol would equate them. */
    for (int i = 0; is_item && i < type->rank; i++)
        if (type->dims[i].size < 0)
            return f;
    for (int i = 0; i < type->rank; i++)
        dims[i] =
            declared_dim(an, type->dims[i],
                         is_input && !i && is_batch(an->model, type) ? OSG_DIM_BATCH : 0, is_input);
    f->rank = type->rank;
    f->dims = dims;
    if (!fact_settle(f, a, an->pool))
        return NULL;
    return is_item || fact_name_unknowns(f, a, an->pool) ? f : NULL;
}

const fact *fact_from_type(analysis *an, const ir_type *type, bool is_input)
{
    return convert(an, type, is_input, false);
}
