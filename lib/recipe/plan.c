#include "recipe/plan.h"

#include "recipe/expect.h"
#include "recipe/parse.h"
#include "rewrite/registry.h"

#include <string.h>

enum { RECIPE_VERSION = 1, DEFAULT_ROUNDS = 50, MAX_ROUNDS = 1000 };

/* These are the purpose of a recipe, so --exact refuses it instead of leaving them out. */
static const char conversions[] = "set-opset decompose convert-fp16 convert-fp32 quantize-int8";

/* A recipe that is being planned, and what the recipes around it ask of it. */
typedef struct frame {
    osg_context *ctx;
    arena *arena;
    expansion *expansion;
    const source *source;
    const struct frame *includer;
    const osg_setting *only, *except;
    bool exact;
    int depth; /* of includes and repeats */
} frame;

static osg_status plan_entries(plan *out, const frame *f, const osg_setting *entries);

static osg_status append(plan *out, const frame *f, plan_entry entry)
{
    return vec_push(f->arena, out, entry) ? OSG_OK : OSG_ERR_MEMORY;
}

/* The item of a mapping, with an empty one counted as absent. */
static const osg_setting *optional(const osg_setting *mapping, const char *key)
{
    const osg_setting *item = setting_get(mapping, key);
    return item && !setting_is_null(item) ? item : NULL;
}

/* Narrows `*only` to the names that `outer` takes in too. */
static osg_status intersect(const osg_setting **only, arena *a, const osg_setting *outer)
{
    if (!outer || !*only) {
        *only = outer ? outer : *only;
        return OSG_OK;
    }

    osg_setting *both = arena_copy(a, *only, sizeof **only);
    if (!both)
        return OSG_ERR_MEMORY;
    both->within = outer;
    *only = both;
    return OSG_OK;
}

/* Widens `*except` by the names of `outer`. */
static osg_status unite(const osg_setting **except, expansion *e, const osg_setting *outer)
{
    const osg_setting *inner = *except;

    if (osg_setting_bool(inner) || !outer)
        return OSG_OK;
    if (!inner || !inner->count || osg_setting_bool(outer)) {
        *except = outer;
        return OSG_OK;
    }
    TRY(expansion_charge(e, inner, outer->count * sizeof *outer->items, 0));

    osg_setting *both = arena_copy(e->arena, inner, sizeof *inner);
    const osg_setting **items =
        NEW_ARRAY(e->arena, const osg_setting *, inner->count + outer->count);
    if (!both || !items)
        return OSG_ERR_MEMORY;
    both->items = items;
    both->count += outer->count;
    for (size_t i = 0; i < both->count; i++)
        items[i] = i < inner->count ? inner->items[i] : outer->items[i - inner->count];
    *except = both;
    return OSG_OK;
}

/* Puts `key: value` in front of a mapping, where it hides an item of the same key. */
static osg_status prepend(const osg_setting **mapping, arena *a, const char *key,
                          const osg_setting *value)
{
    const osg_setting *old = *mapping;
    osg_setting *fresh = arena_copy(a, old, sizeof *old), *name = NEW(a, osg_setting);
    const osg_setting **slots = NEW_ARRAY(a, const osg_setting *, 2 * (old->count + 1));

    if (!fresh || !name || !slots)
        return OSG_ERR_MEMORY;
    *name = (osg_setting){.text = key, .file = value->file};
    fresh->count++;
    fresh->keys = slots;
    fresh->items = slots + fresh->count;
    for (size_t i = 0; i < fresh->count; i++) {
        fresh->keys[i] = i ? old->keys[i - 1] : name;
        fresh->items[i] = i ? old->items[i - 1] : value;
    }
    *mapping = fresh;
    return OSG_OK;
}

/* Adds the `only` and `except` of the including recipes to a pass's own. */
static osg_status inherit_filters(pass_options *options, const frame *f)
{
    const osg_setting *only = setting_get(options->complete, "only");
    const osg_setting *except = setting_get(options->complete, "except");

    TRY(intersect(&only, f->arena, f->only));
    TRY(unite(&except, f->expansion, f->except));
    if (f->only)
        TRY(prepend(&options->complete, f->arena, "only", only));
    return f->except ? prepend(&options->complete, f->arena, "except", except) : OSG_OK;
}

static osg_status unknown_pass(const frame *f, const osg_setting *name)
{
    nearest meant = {.wanted = name->text};

    for (const builtin_recipe *recipe = builtin_recipes_of(f->ctx); recipe->name; recipe++)
        if (!strcmp(recipe->name, name->text))
            return setting_fail(f->ctx, name,
                                "\"%s\" is a recipe, not a pass; write \"recipe: %s\"", name->text,
                                name->text);
    if (has_word(ENTRY_KEYWORDS, name->text))
        return setting_fail(f->ctx, name, "\"%s\" needs a colon and a value", name->text);
    offer_passes(&meant, f->ctx);
    nearest_offer(&meant, "recipe");
    nearest_offer(&meant, "repeat");
    nearest_offer(&meant, "expect");
    return setting_unknown(f->ctx, name, "pass", &meant);
}

static osg_status plan_pass(plan *out, const frame *f, const osg_setting *name,
                            const osg_setting *options)
{
    plan_entry entry = {ENTRY_PASS, name, pass_lookup(f->ctx, name->text)};

    if (!entry.pass)
        return unknown_pass(f, name);
    TRY(options_check(&entry.options, f->arena, entry.pass, name, options, parse_yaml));
    if (entry.pass->rewrite)
        TRY(inherit_filters(&entry.options, f));
    entry.must_be_exact = f->exact;
    entry.is_demanded = !f->includer && (!f->source->root || has_word(conversions, name->text));
    return append(out, f, entry);
}

static osg_status plan_repeat(plan *out, const frame *f, const osg_setting *item)
{
    const osg_setting *body = setting_get(item, "repeat"), *rounds = setting_get(item, "rounds");
    plan_entry entry = {ENTRY_REPEAT, item,
                        .rounds = rounds ? osg_setting_int(rounds) : DEFAULT_ROUNDS};
    frame inner = *f;

    TRY(setting_check_keys(f->arena, item, "repeat rounds"));
    if (body->kind != SETTING_LIST)
        return setting_mismatch(f->ctx, body, "repeat", "a list of entries, indented under it");
    if (entry.rounds < 1 || entry.rounds > MAX_ROUNDS)
        return setting_mismatch(f->ctx, rounds, "rounds", "an integer from 1 to 1000");
    if (++inner.depth > MAX_RECIPE_DEPTH)
        return fail_too_deep(f->ctx, item);
    TRY(plan_entries(&entry.body, &inner, body));
    return append(out, f, entry);
}

static osg_status check_version(osg_context *ctx, const osg_setting *root)
{
    const osg_setting *version = setting_get(root, "version");

    if (osg_setting_int(version) > RECIPE_VERSION)
        return setting_fail(ctx, version,
                            "the recipe has version %s, and onnxsurgeon %s reads version %d; it "
                            "needs a newer onnxsurgeon",
                            version->text, osg_version(), RECIPE_VERSION);
    if (version && osg_setting_int(version) != RECIPE_VERSION)
        return setting_mismatch(ctx, version, "version", "the number 1");
    return OSG_OK;
}

static osg_status check_vars(osg_context *ctx, const osg_setting *vars)
{
    if (vars && vars->kind != SETTING_MAP)
        return setting_mismatch(ctx, vars, "vars", "names with values, such as {height: 720}");
    return OSG_OK;
}

static osg_status check_top_level(const frame *f)
{
    const osg_setting *root = f->source->root, *description = optional(root, "description");
    const osg_setting *passes = optional(root, "passes");

    if (root->kind != SETTING_MAP)
        return setting_fail(
            f->ctx, root, "%s; a recipe has the lines \"version: 1\" and \"passes:\", then a list",
            setting_is_null(root) ? "the file is empty" : "this is not a recipe");
    /* A newer recipe may have keys that are unknown here, so its version is checked first. */
    TRY(check_version(f->ctx, root));
    TRY(setting_check_keys(f->arena, root, "version description vars passes"));
    if (!setting_get(root, "version"))
        return setting_fail(f->ctx, root, "the recipe lacks the line \"version: 1\"");
    if (!setting_get(root, "passes"))
        return setting_fail(f->ctx, root, "the recipe lacks \"passes:\", its list of entries");
    if (description && description->kind != SETTING_SCALAR)
        return setting_mismatch(f->ctx, description, "description", "text");
    if (passes && passes->kind != SETTING_LIST)
        return setting_mismatch(f->ctx, passes, "passes",
                                "a list, each entry after a dash and a space");
    return check_vars(f->ctx, optional(root, "vars"));
}

static osg_status plan_source(plan *out, const frame *f, const osg_setting *passed)
{
    const osg_setting *root = f->source->root, *passes = optional(root, "passes");
    var_scope *scope;

    TRY(check_top_level(f));
    TRY(vars_declare(&scope, f->expansion, optional(root, "vars"), passed));
    if (!passes)
        return OSG_OK;
    TRY(vars_expand(&passes, scope, passes));
    return plan_entries(out, f, passes);
}

/* Leaves `*out` NULL if the mapping lacks the key. */
static osg_status convert_item(const osg_setting **out, arena *a, const osg_setting *mapping,
                               const char *key, osg_option_type type)
{
    *out = setting_get(mapping, key);
    return *out ? setting_convert(out, a, *out, type, key) : OSG_OK;
}

static osg_status plan_include(plan *out, const frame *f, const osg_setting *item)
{
    const osg_setting *name = setting_get(item, "recipe"), *exact;
    source included;
    frame inner = {f->ctx, f->arena, f->expansion, &included, f, .depth = f->depth + 1};

    TRY(setting_check_keys(f->arena, item, "recipe vars only except exact"));
    if (name->kind != SETTING_SCALAR || setting_is_null(name))
        return setting_mismatch(f->ctx, name, "recipe",
                                "a name or a path (its options go beside it, equally indented)");
    TRY(check_vars(f->ctx, optional(item, "vars")));
    TRY(convert_item(&exact, f->arena, item, "exact", OSG_OPTION_BOOL));
    TRY(convert_item(&inner.only, f->arena, item, "only", OSG_OPTION_NAMES));
    TRY(convert_item(&inner.except, f->arena, item, "except", OSG_OPTION_NAMES));
    TRY(intersect(&inner.only, f->arena, f->only));
    TRY(unite(&inner.except, f->expansion, f->except));
    inner.exact = f->exact || osg_setting_bool(exact);
    if (inner.depth > MAX_RECIPE_DEPTH)
        return fail_too_deep(f->ctx, item);

    TRY(source_load(&included, f->arena, name->text, f->source, name));
    TRY(expansion_charge(f->expansion, name, included.size, 0));
    for (const frame *outer = f; outer; outer = outer->includer)
        if (source_equal(&included, outer->source))
            return setting_fail(f->ctx, name, "%s includes itself: a cycle", outer->source->name);
    return plan_source(out, &inner, optional(item, "vars"));
}

/* An entry has a second key when a dash or an indentation is missing. */
static osg_status second_key(const frame *f, const osg_setting *item)
{
    const osg_setting *first = item->keys[0], *second = item->keys[1];

    if (!pass_lookup(f->ctx, first->text) && strcmp(first->text, "expect"))
        return unknown_pass(f, first);
    if (pass_lookup(f->ctx, second->text) || has_word(ENTRY_KEYWORDS, second->text))
        return setting_fail(f->ctx, second, "\"%s\" is an entry of its own, so it needs a dash",
                            second->text);
    return setting_fail(f->ctx, second,
                        "\"%.200s\" stands beside \"%s\"; to make it an option, indent it further, "
                        "or write \"%s: {%.200s: ...}\"",
                        second->text, first->text, first->text, second->text);
}

static osg_status plan_item(plan *out, const frame *f, const osg_setting *item)
{
    TRY(expansion_charge(f->expansion, item, 0, 1));
    /* An alias or a variable may stand for several entries. */
    if (item->kind == SETTING_LIST)
        return plan_entries(out, f, item);
    if (setting_is_null(item) || (item->kind == SETTING_MAP && !item->count))
        return setting_fail(f->ctx, item, "the entry is empty; it needs the name of a pass");
    if (item->kind == SETTING_SCALAR)
        return plan_pass(out, f, item, NULL);
    if (setting_get(item, "recipe") && !pass_lookup(f->ctx, item->keys[0]->text))
        return plan_include(out, f, item);
    if (setting_get(item, "repeat") && !pass_lookup(f->ctx, item->keys[0]->text))
        return plan_repeat(out, f, item);
    if (item->count > 1)
        return second_key(f, item);
    if (!setting_get(item, "expect"))
        return plan_pass(out, f, item->keys[0], optional(item, item->keys[0]->text));

    plan_entry entry = {ENTRY_EXPECT, item};
    TRY(expect_check(&entry.options.given, f->arena, item->items[0]));
    return append(out, f, entry);
}

static osg_status plan_entries(plan *out, const frame *f, const osg_setting *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        TRY(plan_item(out, f, entries->items[i]));
    return OSG_OK;
}

osg_status plan_recipe(plan *out, expansion *e, const source *recipe)
{
    return plan_source(out, &(frame){e->arena->ctx, e->arena, e, recipe}, NULL);
}

osg_status plan_single_entry(plan *out, expansion *e, const source *entry)
{
    /* The source has no name, so that includes are relative to the current folder. */
    const source nowhere = {.name = ""};
    const osg_setting *item;
    var_scope *scope;

    TRY(vars_declare(&scope, e, NULL, NULL));
    TRY(vars_expand(&item, scope, entry->root));
    return plan_item(out, &(frame){e->arena->ctx, e->arena, e, &nowhere}, item);
}
