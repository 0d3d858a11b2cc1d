#include "recipe/vars.h"

#include "recipe/parse.h"

#include <string.h>

enum { MAX_ENTRIES = 100000, MAX_EXPANDED_BYTES = 16 << 20, BYTES_PER_VALUE = 8 };

osg_status expansion_charge(expansion *e, const osg_setting *at, size_t bytes, size_t entries)
{
    e->bytes += bytes;
    e->entries += entries;
    if (e->bytes <= MAX_EXPANDED_BYTES && e->entries <= MAX_ENTRIES)
        return OSG_OK;
    return setting_fail(e->arena->ctx, at,
                        "with its aliases, variables and includes, the recipe is past the limit of "
                        "100,000 entries or 16 MiB");
}

/* Charges for all of a tree, however much of it is shared. */
static osg_status measure(expansion *e, const osg_setting *s, int depth)
{
    if (s->kind != SETTING_SCALAR && depth >= MAX_RECIPE_DEPTH)
        return fail_too_deep(e->arena->ctx, s);
    TRY(expansion_charge(e, s, BYTES_PER_VALUE + strlen(s->text), 0));
    for (size_t i = 0; i < s->count; i++) {
        if (s->kind == SETTING_MAP)
            TRY(measure(e, s->keys[i], depth + 1));
        TRY(measure(e, s->items[i], depth + 1));
    }
    return OSG_OK;
}

static const osg_setting *take_override(const expansion *e, const char *name)
{
    for (size_t i = 0; i < e->overrides->count; i++) {
        override *o = &e->overrides->at[i];
        if (!strcmp(o->name, name)) {
            o->wanted = true;
            return o->value;
        }
    }
    return NULL;
}

static osg_status unknown_variable(const var_scope *scope, const osg_setting *at, const char *name)
{
    osg_context *ctx = scope->expansion->arena->ctx;
    const override_list *overrides = scope->expansion->overrides;
    nearest meant = {.wanted = name};
    osg_setting shown = *at;

    if (setting_get(scope->declared, name))
        return setting_fail(ctx, at, "the variable \"%s\" is used before its line in \"vars\"",
                            name);
    for (size_t i = 0; i < osg_setting_count(scope->declared); i++)
        nearest_offer(&meant, osg_setting_key(scope->declared, i));
    for (size_t i = 0; i < overrides->count; i++)
        nearest_offer(&meant, overrides->at[i].name);
    if (!meant.best)
        return setting_fail(ctx, at,
                            "unknown variable \"%.200s\"; declare it in \"vars\", or write $${ for "
                            "a literal ${",
                            name);
    shown.text = name;
    return setting_unknown(ctx, &shown, "variable", &meant);
}

/* Reads the ${name} at `*rest` in the scalar `s`, and moves past it. */
static osg_status read_reference(const osg_setting **out, const char **rest, const var_scope *scope,
                                 const osg_setting *s)
{
    expansion *e = scope->expansion;
    const char *start = *rest + 2, *end = strchr(start, '}');

    if (!end)
        return setting_fail(e->arena->ctx, s, "${ is not closed; write $${ for a literal ${");
    *rest = end + 1;

    const char *name = arena_strndup(e->arena, start, (size_t)(end - start));
    if (!name)
        return OSG_ERR_MEMORY;

    const osg_setting *value = map_get(&e->values, name_key(scope, name));
    if (!value)
        value = take_override(e, name);
    if (!value)
        return unknown_variable(scope, s, name);
    if (setting_is_null(value))
        return setting_fail(e->arena->ctx, s,
                            "the variable \"%s\" has no value; give it one, as in --set %s=VALUE",
                            name, name);
    *out = value;
    return OSG_OK;
}

static osg_status expand_scalar(const osg_setting **out, const var_scope *scope,
                                const osg_setting *s, int depth)
{
    expansion *e = scope->expansion;
    osg_context *ctx = e->arena->ctx;
    text result = {.arena = e->arena};
    const char *rest = s->text;
    bool may_be_cut = s->may_be_cut;

    ctx->failure = OSG_OK;
    for (const char *at; (at = strstr(rest, "${"));) {
        const osg_setting *value = s;

        if (at > rest && at[-1] == '$') {
            text_add(&result, "%.*s{", (int)(at - rest), rest);
            rest = at + 2;
            continue;
        }
        if (at > rest)
            text_add(&result, "%.*s", (int)(at - rest), rest);
        rest = at;
        TRY(read_reference(&value, &rest, scope, s));
        TRY(measure(e, value, depth));
        if (at == s->text && !*rest) {
            *out = value;
            return OSG_OK;
        }
        if (value->kind != SETTING_SCALAR)
            return setting_fail(ctx, s,
                                "%.*s is a list or a mapping, so it cannot be part of a text",
                                (int)(rest - at), at);
        text_add(&result, "%s", value->text);
        may_be_cut |= value->may_be_cut;
    }
    text_add(&result, "%s", rest);

    osg_setting *copy = arena_copy(e->arena, s, sizeof *s);
    if (!copy)
        return OSG_ERR_MEMORY;
    copy->text = text_string(&result);
    copy->may_be_cut = may_be_cut;
    *out = copy;
    return ctx->failure;
}

/* A subtree without variables is shared, not copied. */
static osg_status expand(const osg_setting **out, const var_scope *scope, const osg_setting *s,
                         int depth);

static osg_status expand_all(const osg_setting ***out, const var_scope *scope,
                             const osg_setting **items, size_t count, int depth)
{
    *out = items;
    for (size_t i = 0; i < count; i++) {
        const osg_setting *item;

        TRY(expand(&item, scope, items[i], depth));
        if (item == items[i])
            continue;
        if (*out == items)
            *out = arena_copy(scope->expansion->arena, items, count * sizeof *items);
        if (!*out)
            return OSG_ERR_MEMORY;
        (*out)[i] = item;
    }
    return OSG_OK;
}

static osg_status expand(const osg_setting **out, const var_scope *scope, const osg_setting *s,
                         int depth)
{
    arena *a = scope->expansion->arena;
    osg_setting copy = *s;

    *out = s;
    if (s->kind == SETTING_SCALAR)
        return strstr(s->text, "${") ? expand_scalar(out, scope, s, depth) : OSG_OK;
    if (s->kind == SETTING_MAP)
        TRY(expand_all(&copy.keys, scope, s->keys, s->count, depth + 1));
    TRY(expand_all(&copy.items, scope, s->items, s->count, depth + 1));
    if (copy.keys != s->keys)
        TRY(check_unique_keys(a->ctx, &copy));
    if (copy.keys != s->keys || copy.items != s->items)
        *out = arena_copy(a, &copy, sizeof copy);
    return *out ? OSG_OK : OSG_ERR_MEMORY;
}

osg_status vars_expand(const osg_setting **out, const var_scope *scope, const osg_setting *tree)
{
    TRY(measure(scope->expansion, tree, 0));
    return expand(out, scope, tree, 0);
}

static osg_status bind(const var_scope *scope, const char *name, const osg_setting *value)
{
    bool stored = map_put(&scope->expansion->values, name_key(scope, name), (void *)value);
    return stored ? OSG_OK : OSG_ERR_MEMORY;
}

static osg_status bind_passed(const var_scope *scope, const osg_setting *passed)
{
    expansion *e = scope->expansion;
    const osg_setting *declared = scope->declared;

    /* The declared names go in the same map, under the address of the scope's field. */
    for (size_t i = 0; i < osg_setting_count(declared); i++)
        if (!map_put(&e->values, name_key(&scope->declared, osg_setting_key(declared, i)), e))
            return OSG_ERR_MEMORY;
    for (size_t i = 0; i < passed->count; i++) {
        const osg_setting *key = passed->keys[i];

        if (!map_get(&e->values, name_key(&scope->declared, key->text))) {
            nearest meant = {.wanted = key->text};
            for (size_t j = 0; j < osg_setting_count(declared); j++)
                nearest_offer(&meant, osg_setting_key(declared, j));
            return setting_unknown(e->arena->ctx, key, "variable", &meant);
        }
        TRY(bind(scope, key->text, passed->items[i]));
    }
    return OSG_OK;
}

osg_status vars_declare(var_scope **out, expansion *e, const osg_setting *declared,
                        const osg_setting *passed)
{
    var_scope *scope = *out = NEW(e->arena, var_scope);

    if (!scope)
        return OSG_ERR_MEMORY;
    *scope = (var_scope){e, declared};
    if (passed)
        TRY(bind_passed(scope, passed));
    for (size_t i = 0; i < osg_setting_count(declared); i++) {
        const char *name = osg_setting_key(declared, i);
        if (map_get(&e->values, name_key(scope, name)))
            continue;

        const osg_setting *value = take_override(e, name);
        if (!value)
            TRY(vars_expand(&value, scope, osg_setting_at(declared, i)));
        TRY(bind(scope, name, value));
    }
    return OSG_OK;
}
