/* Checking what a recipe gave against the types of a pass's options. */
#include "ir/dtype.h"
#include "rewrite/setting.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const osg_option filters[] = {
    {"only", OSG_OPTION_NAMES}, {"except", OSG_OPTION_NAMES}, {NULL}};

/* A scalar with another text, at the same file and line as `value`. */
static osg_status with_text(const osg_setting **out, arena *a, const osg_setting *value,
                            const char *words)
{
    osg_setting *copy = words ? arena_copy(a, value, sizeof *value) : NULL;

    if (!copy)
        return OSG_ERR_MEMORY;
    copy->text = words;
    *out = copy;
    return OSG_OK;
}

static bool is_text(const osg_setting *value)
{
    return value->kind == SETTING_SCALAR && !setting_is_null(value);
}

/* YAML ends an unquoted text at a #, and in free text no later check would notice the loss. */
static osg_status check_not_cut(osg_context *ctx, const osg_setting *value, const char *what)
{
    if (!value->may_be_cut || (*value->text && setting_is_null(value)))
        return OSG_OK;
    return setting_fail(
        ctx, value,
        "the value of \"%s\" ends at the #, which starts a comment. Put the text in "
        "quotes, with the # if it is part of it, or write null for no value",
        what);
}

static osg_status convert_bool(const osg_setting **out, arena *a, const osg_setting *value,
                               const char *what)
{
    static const char *const spellings[] = {"false", "true", "no", "yes", "off", "on"};

    for (size_t i = 0; is_text(value) && i < COUNT(spellings); i++)
        if (!strcasecmp(value->text, spellings[i]))
            return with_text(out, a, value, spellings[i % 2]);
    return setting_mismatch(a->ctx, value, what, "true or false");
}

static osg_status convert_bytes(const osg_setting **out, arena *a, const osg_setting *value,
                                const char *what)
{
    static const struct {
        const char *name;
        int64_t bytes;
    } units[] = {{"", 1},          {"B", 1},     {"KiB", 1 << 10}, {"MiB", 1 << 20},
                 {"GiB", 1 << 30}, {"kB", 1000}, {"MB", 1000000},  {"GB", 1000000000}};

    if (is_text(value) && isdigit((unsigned char)*value->text)) {
        char *unit;
        int64_t count = strtoll(value->text, &unit, 10);

        unit += strspn(unit, " ");
        for (size_t i = 0; i < COUNT(units); i++)
            if (!strcasecmp(unit, units[i].name) && count < INT64_MAX / units[i].bytes)
                return with_text(out, a, value,
                                 arena_printf(a, "%" PRId64, count * units[i].bytes));
    }
    return setting_mismatch(a->ctx, value, what,
                            "a whole number of bytes, such as 4096, 512 KiB or 2 MiB");
}

/* A path starts from where it was written: in a recipe's folder, or else in the current one. */
static osg_status convert_path(const osg_setting **out, arena *a, const osg_setting *value,
                               const char *what)
{
    TRY(check_not_cut(a->ctx, value, what));
    if (!is_text(value) || !*value->text)
        return setting_mismatch(a->ctx, value, what, "a path");

    const char *slash = value->in_recipe && *value->text != '/' ? strrchr(value->file, '/') : NULL;
    if (!slash)
        return OSG_OK;
    return with_text(
        out, a, value,
        arena_printf(a, "%.*s/%s", (int)(slash - value->file), value->file, value->text));
}

static osg_status wrap_in_list(const osg_setting **out, arena *a, const osg_setting *value)
{
    osg_setting *list = arena_copy(a, value, sizeof *value);
    const osg_setting **items = arena_copy(a, &value, sizeof value);
    if (!list || !items)
        return OSG_ERR_MEMORY;
    list->kind = SETTING_LIST;
    list->items = items;
    list->count = 1;
    *out = list;
    return OSG_OK;
}

static osg_status convert_names(const osg_setting **out, arena *a, const osg_setting *value,
                                const char *what)
{
    bool flag;

    if (value->kind == SETTING_LIST) {
        for (size_t i = 0; i < value->count; i++)
            if (!is_text(value->items[i]))
                return setting_mismatch(a->ctx, value->items[i], what, "names in its list");
        return OSG_OK;
    }
    if (!is_text(value))
        return setting_mismatch(a->ctx, value, what, "true, false, a name or a list of names");
    if (setting_as_flag(&flag, value))
        return convert_bool(out, a, value, what);
    if (!value->quoted && strchr(value->text, ','))
        return setting_fail(a->ctx, value,
                            "write several names in brackets, as [%.200s], or put a name that has "
                            "a comma in quotes",
                            value->text);

    return wrap_in_list(out, a, value);
}

/* 720.0, 1_280, 3x224 and `N 3 224` are mistyped dims, and must not pass for names. */
static bool is_dim(const osg_setting *dim)
{
    if (osg_setting_is_int(dim))
        return osg_setting_int(dim) >= -1;
    if (!is_text(dim) || !*dim->text || (!dim->quoted && strpbrk(dim->text, " ;")))
        return false;
    return isalpha((unsigned char)*dim->text) ||
           dim->text[strspn(dim->text, "0123456789 .,_+-exEX")];
}

static osg_status check_shape(osg_context *ctx, const osg_setting *value, const char *what)
{
    if (value->kind != SETTING_LIST)
        return setting_mismatch(ctx, value, what, "a shape, such as [N, 3, 224, 224]");
    if (value->count > OSG_MAX_RANK)
        return setting_fail(ctx, value, "\"%s\" has %zu dims, past the limit of %d", what,
                            value->count, OSG_MAX_RANK);
    for (size_t i = 0; i < value->count; i++)
        if (!is_dim(value->items[i]))
            return setting_mismatch(ctx, value->items[i], what,
                                    "whole sizes and names of dims, with commas between them");
    return OSG_OK;
}

static osg_status check_int(osg_context *ctx, const osg_setting *value, const char *what)
{
    return osg_setting_is_int(value) ? OSG_OK : setting_mismatch(ctx, value, what, "an integer");
}

static osg_status check_number(osg_context *ctx, const osg_setting *value, const char *what)
{
    return setting_is_number(value)
               ? OSG_OK
               : setting_mismatch(ctx, value, what, "a number, such as 0.5, 1e-3 or 1/255");
}

static osg_status convert_numbers(const osg_setting **out, arena *a, const osg_setting *value,
                                  const char *what)
{
    if (value->kind == SETTING_LIST && !value->count)
        return setting_fail(a->ctx, value, "\"%s\" takes at least one number", what);
    if (value->kind != SETTING_LIST)
        TRY(wrap_in_list(out, a, value));
    for (size_t i = 0; i < (*out)->count; i++)
        TRY(check_number(a->ctx, (*out)->items[i], what));
    return OSG_OK;
}

/* `first` is the first item at the depth of `value`, which the others must be like. */
static osg_status check_array(osg_context *ctx, const osg_setting *value, const osg_setting *first,
                              const char *what)
{
    bool flag;

    if (value->kind != SETTING_LIST && !setting_is_number(value) && !setting_as_flag(&flag, value))
        return setting_mismatch(ctx, value, what, "numbers, true or false, alone or in lists");
    if (value->kind != first->kind || value->count != first->count)
        return setting_fail(ctx, value, "the lists of \"%s\" differ in length or depth", what);
    for (size_t i = 0; i < value->count; i++)
        TRY(check_array(ctx, value->items[i], first->items[0], what));
    return OSG_OK;
}

static osg_status convert_tensors(const osg_setting **out, arena *a, const osg_setting *value,
                                  const char *what)
{
    bool flag;

    if (value->kind != SETTING_LIST && (!is_text(value) || setting_as_flag(&flag, value)))
        return setting_mismatch(a->ctx, value, what, "a name or a list of names");
    return convert_names(out, a, value, what);
}

static osg_status convert_type(const osg_setting **out, arena *a, const osg_setting *value,
                               const char *what)
{
    /* NumPy's names, where they are not ONNX's. */
    static const char *const aliases[DTYPE_COUNT] = {
        [OSG_FLOAT] = "float32", [OSG_DOUBLE] = "float64"};
    nearest meant = {.wanted = value->text};

    if (!is_text(value))
        return setting_mismatch(a->ctx, value, what, "an element type, such as FLOAT or UINT8");
    for (int type = OSG_FLOAT; type < DTYPE_COUNT; type++) {
        if (!strcasecmp(value->text, osg_dtype_name(type)) ||
            (aliases[type] && !strcasecmp(value->text, aliases[type])))
            return with_text(out, a, value, arena_printf(a, "%d", type));
        nearest_offer(&meant, osg_dtype_name(type));
    }
    return setting_unknown(a->ctx, value, "element type", &meant);
}

typedef osg_status converter(const osg_setting **out, arena *a, const osg_setting *value,
                             osg_option_type type, const char *what);

/* Converts each item of a mapping to `type`. */
static osg_status convert_items(const osg_setting **out, arena *a, const osg_setting *value,
                                converter *convert, osg_option_type type)
{
    osg_setting *copy = arena_copy(a, value, sizeof *value);

    if (!copy || !(copy->items = NEW_ARRAY(a, const osg_setting *, value->count)))
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < value->count; i++)
        TRY(convert(&copy->items[i], a, value->items[i], type, value->keys[i]->text));
    *out = copy;
    return OSG_OK;
}

static osg_status convert_tensor_part(const osg_setting **out, arena *a, const osg_setting *value,
                                      osg_option_type type, const char *what)
{
    return setting_convert(out, a, value, strcmp(what, "type") ? type : OSG_OPTION_TYPE, what);
}

/* An attribute's type follows from how it is written, so 007 would silently become 7. */
static osg_status check_literal(osg_context *ctx, const osg_setting *value, const char *what)
{
    if (value->quoted || !setting_is_number(value))
        return check_not_cut(ctx, value, what);
    if (value->text[0] == '0' && isdigit((unsigned char)value->text[1]))
        return setting_fail(ctx, value,
                            "put %.200s in quotes to make \"%s\" a text, or drop the leading zeros",
                            value->text, what);
    return OSG_OK;
}

static osg_status convert_attribute(const osg_setting **out, arena *a, const osg_setting *value,
                                    osg_option_type tensor_type, const char *what)
{
    *out = value;
    if (value->kind == SETTING_MAP) {
        TRY(setting_check_keys(a, value, "type value"));
        if (value->count != 2)
            return setting_fail(a->ctx, value,
                                "write the tensor \"%s\" as {type: FLOAT, value: [1, 2]}", what);
        return convert_items(out, a, value, convert_tensor_part, tensor_type);
    }
    for (size_t i = 0; i < value->count; i++)
        if (!is_text(value->items[i]))
            return setting_mismatch(a->ctx, value->items[i], what, "numbers or texts in its list");
    for (size_t i = 0; i < value->count; i++)
        TRY(check_literal(a->ctx, value->items[i], what));
    return check_literal(a->ctx, value, what);
}

static osg_status convert_mapping(const osg_setting **out, arena *a, const osg_setting *value,
                                  osg_option_type type, const char *what)
{
    static const struct {
        converter *convert;
        osg_option_type item;
        const char *wanted;
    } mappings[] = {
        [OSG_OPTION_AXES] = {setting_convert, OSG_OPTION_INT,
                             "names with integers, such as {input: 0}"},
        [OSG_OPTION_TYPES] = {setting_convert, OSG_OPTION_TYPE,
                              "names with element types, such as {boxes: FLOAT}"},
        [OSG_OPTION_SHAPES] = {setting_convert, OSG_OPTION_SHAPE,
                               "names with shapes, such as {boxes: [N, 100, 4]}"},
        [OSG_OPTION_ATTRIBUTES] = {convert_attribute, OSG_OPTION_ARRAY,
                                   "names with values, such as {axis: 1}"},
    };

    if (value->kind != SETTING_MAP)
        return setting_mismatch(a->ctx, value, what, mappings[type].wanted);
    return convert_items(out, a, value, mappings[type].convert, mappings[type].item);
}

osg_status setting_convert(const osg_setting **out, arena *a, const osg_setting *value,
                           osg_option_type type, const char *what)
{
    *out = value;
    switch (type) {
    case OSG_OPTION_BOOL:
        return convert_bool(out, a, value, what);
    case OSG_OPTION_INT:
        return check_int(a->ctx, value, what);
    case OSG_OPTION_BYTES:
        return convert_bytes(out, a, value, what);
    case OSG_OPTION_NAMES:
        return convert_names(out, a, value, what);
    case OSG_OPTION_SHAPE:
        return check_shape(a->ctx, value, what);
    case OSG_OPTION_AXES:
    case OSG_OPTION_TYPES:
    case OSG_OPTION_SHAPES:
    case OSG_OPTION_ATTRIBUTES:
        return convert_mapping(out, a, value, type, what);
    case OSG_OPTION_NUMBER:
        return check_number(a->ctx, value, what);
    case OSG_OPTION_NUMBERS:
        return convert_numbers(out, a, value, what);
    case OSG_OPTION_ARRAY:
        return check_array(a->ctx, value, value, what);
    case OSG_OPTION_TENSORS:
        return convert_tensors(out, a, value, what);
    case OSG_OPTION_TYPE:
        return convert_type(out, a, value, what);
    case OSG_OPTION_PATH:
        return convert_path(out, a, value, what);
    case OSG_OPTION_TEXT_OR_NULL:
        TRY(check_not_cut(a->ctx, value, what));
        if (setting_is_null(value))
            return OSG_OK;
        break;
    case OSG_OPTION_TEXT:
        break;
    }
    return is_text(value) ? OSG_OK : setting_mismatch(a->ctx, value, what, "text");
}

static const osg_option *find_option(const osg_option *options, const char *name)
{
    for (; options && options->name; options++)
        if (!strcmp(options->name, name))
            return options;
    return NULL;
}

static osg_status unknown_option(osg_context *ctx, const osg_pass *pass, const osg_setting *key)
{
    nearest meant = {.wanted = key->text};

    if (find_option(filters, key->text))
        return setting_fail(ctx, key, "%s works on the whole model, so it does not take \"%s\"",
                            pass->name, key->text);
    for (const osg_option *option = pass->options; option && option->name; option++)
        nearest_offer(&meant, option->name);
    for (const osg_option *option = filters; pass->rewrite && option->name; option++)
        nearest_offer(&meant, option->name);
    return setting_unknown(ctx, key, "option", &meant);
}

/* A choice may be written in any case, and comes out in the option's. */
static osg_status convert_choice(const osg_setting **out, arena *a, const osg_option *option)
{
    const osg_setting *value = *out;
    size_t length = strlen(value->text);

    for (const char *word = option->choices; *word; word += strspn(word, " ")) {
        size_t span = strcspn(word, " ");
        if (span == length && !strncasecmp(word, value->text, span))
            return with_text(out, a, value, arena_strndup(a, word, span));
        word += span;
    }
    return setting_fail(a->ctx, value, "\"%s\" takes one of %s, not \"%.200s\"", option->name,
                        option->choices, value->text);
}

static osg_status add_option(osg_setting *mapping, arena *a, const osg_pass *pass,
                             const osg_setting *key, const osg_setting *value)
{
    const osg_option *option = find_option(pass->options, key->text);

    if (!option && pass->rewrite)
        option = find_option(filters, key->text);
    if (!option)
        option = find_option(pass->options, "*");
    if (!option)
        return unknown_option(a->ctx, pass, key);
    mapping->keys[mapping->count] = key;
    const osg_setting **item = &mapping->items[mapping->count++];
    TRY(setting_convert(item, a, value, option->type, key->text));
    return option->choices && option->type == OSG_OPTION_TEXT ? convert_choice(item, a, option)
                                                              : OSG_OK;
}

static osg_status add_defaults(osg_setting *mapping, arena *a, const osg_pass *pass,
                               setting_parser *parse)
{
    for (const osg_option *option = pass->options; option && option->name; option++) {
        const osg_setting *key, *value;

        if (!option->fallback || setting_get(mapping, option->name))
            continue;
        TRY(parse(&value, a, pass->name, option->fallback, strlen(option->fallback)));
        TRY(with_text(&key, a, &(osg_setting){.file = pass->name}, option->name));
        TRY(add_option(mapping, a, pass, key, value));
    }
    return OSG_OK;
}

static osg_status check_required(osg_context *ctx, const osg_pass *pass, const osg_setting *given)
{
    for (const osg_option *option = pass->options; option && option->name; option++) {
        bool is_any = !strcmp(option->name, "*");
        if (!option->required ||
            (is_any ? given->count > 0 : setting_get(given, option->name) != NULL))
            continue;
        const char *summary = option->summary ? option->summary : "";
        if (is_any)
            return setting_fail(ctx, given, "%s needs at least one option. %s", pass->name,
                                summary);
        return setting_fail(ctx, given, "%s needs the option \"%s\". %s", pass->name, option->name,
                            summary);
    }
    return OSG_OK;
}

osg_status options_check(pass_options *out, arena *a, const osg_pass *pass,
                         const osg_setting *entry, const osg_setting *given, setting_parser *parse)
{
    size_t room = osg_setting_count(given);
    osg_setting *all = NEW(a, osg_setting);

    if (given && given->kind != SETTING_MAP)
        return setting_mismatch(a->ctx, given, pass->name, "options, as {option: value}");
    if (!all)
        return OSG_ERR_MEMORY;
    for (const osg_option *option = pass->options; option && option->name; option++)
        room++;
    *all = given ? *given
                 : (osg_setting){.kind = SETTING_MAP,
                                 .file = entry->file,
                                 .line = entry->line,
                                 .column = entry->column};
    all->count = 0;
    all->keys = NEW_ARRAY(a, const osg_setting *, room);
    all->items = NEW_ARRAY(a, const osg_setting *, room);
    if (!all->keys || !all->items)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; given && i < given->count; i++)
        TRY(add_option(all, a, pass, given->keys[i], given->items[i]));

    /* The given options come first in the arrays, so both mappings share them. */
    *out = (pass_options){arena_copy(a, all, sizeof *all), all};
    if (!out->given)
        return OSG_ERR_MEMORY;
    TRY(add_defaults(all, a, pass, parse));
    TRY(check_required(a->ctx, pass, out->given));
    return pass->check ? pass->check(a->ctx, all) : OSG_OK;
}
