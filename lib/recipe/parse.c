/* The only code that sees libyaml. The tree is built from events, because libyaml's own loader
 * has no limit on depth, keeps duplicate keys and follows cyclic aliases. */
#include "recipe/parse.h"

#include "base/map.h"

#include <string.h>
#include <yaml.h>

#define CORE_TAG "tag:yaml.org,2002:"

enum { MAX_TAG_DIRECTIVES = 64 };

typedef struct reader {
    osg_context *ctx;
    arena *arena;
    const char *file;
    const unsigned char *bytes;
    size_t size, taken;
    bool is_recipe;
    yaml_parser_t parser;
    yaml_event_t event;
    map anchors;
    yaml_mark_t cursor; /* only moves forwards; its `index` counts code units after the BOM */
} reader;

typedef VEC(const osg_setting *) setting_list;

/* What an anchor stands for until its node ends. */
static const osg_setting unfinished;

/* libyaml says what it expected. These say what someone who wrote a recipe probably did. */
static const struct {
    const char *clue, *hint;
} hints[] = {
    {"tab character", "indent with spaces, not tabs"},
    {"backtick", "remove the ``` lines of a Markdown block"},
    {"scanning an alias", "put a glob that starts with * in quotes"},
    {"escape", "put text that has a backslash in single quotes"},
    {"hexdecimal", "put text that has a backslash in single quotes"},
    {"unexpected ':'", "a colon needs a space after it"},
    {"quoted scalar", "a quote is not closed, or is closed by a typographic one"},
    {"any token", "put text that starts with this character in quotes"},
    {"a flow", "check the commas and brackets, and put an item that has ${, ?, [ or { in quotes"},
    {"block", "check the indentation, and that each : and - has a plain space after it"},
    {"mapping values", "check the indentation, and that each : and - has a plain space after it"},
    {"simple key", "check the indentation, and that each : and - has a plain space after it"},
};

/* What word processors and web pages put in the place of YAML's punctuation. */
static const struct {
    const char *utf8, *name, *plain;
} lookalikes[] = {
    {"\u201c", "typographic quote", "\""},     {"\u201d", "typographic quote", "\""},
    {"\u2018", "typographic quote", "'"},      {"\u2019", "typographic quote", "'"},
    {"\u2013", "typographic dash", "-"},       {"\u2014", "typographic dash", "-"},
    {"\u2212", "typographic minus", "-"},      {"\u00a0", "no-break space", "a plain space"},
    {"\u200b", "zero-width space", "nothing"}, {"\ufeff", "byte order mark", "nothing"},
    {"\uff1a", "full-width colon", ":"},       {"\uff0c", "full-width comma", ","},
};

static osg_setting place(const reader *r, yaml_mark_t mark)
{
    return (osg_setting){.text = "",
                         .file = r->file,
                         .in_recipe = r->is_recipe,
                         .line = (int)mark.line + 1,
                         .column = (int)mark.column + 1};
}

/* libyaml takes quadratic time over %TAG lines, all before its first event. */
static bool has_too_many_tags(const yaml_parser_t *parser)
{
    return parser->tag_directives.top - parser->tag_directives.start > MAX_TAG_DIRECTIVES;
}

static int feed(void *payload, unsigned char *buffer, size_t room, size_t *size)
{
    reader *r = payload;

    *size = MIN(room, r->size - r->taken);
    if (*size)
        memcpy(buffer, r->bytes + r->taken, *size);
    r->taken += *size;
    return !has_too_many_tags(&r->parser);
}

/* For these libyaml gives only an offset. */
static osg_status encoding_error(const reader *r)
{
    yaml_mark_t mark = {0};

    for (size_t i = 0; i < MIN(r->parser.problem_offset, r->size); i++) {
        mark.line += r->bytes[i] == '\n';
        mark.column = r->bytes[i] == '\n' ? 0 : mark.column + 1;
    }
    osg_setting at = place(r, mark);
    if (has_too_many_tags(&r->parser))
        return setting_fail(r->ctx, &at, "more than %d %%TAG lines", MAX_TAG_DIRECTIVES);
    return setting_fail(r->ctx, &at,
                        "this is not UTF-8 text (%s); a recipe is YAML, saved as UTF-8",
                        r->parser.problem);
}

/* The name of the first lookalike from the start of line `first` to the end of line `last`. */
static const char *find_lookalike(const reader *r, size_t first, size_t last)
{
    for (size_t at = 0, line = 0; at < r->size && line <= last; line += r->bytes[at++] == '\n')
        for (size_t i = 0; at && line >= first && r->bytes[at] >= 0x80 && i < COUNT(lookalikes);
             i++) {
            size_t length = strlen(lookalikes[i].utf8);
            if (length <= r->size - at && !memcmp(r->bytes + at, lookalikes[i].utf8, length))
                return lookalikes[i].name;
        }
    return NULL;
}

static osg_status syntax_error(const reader *r)
{
    const yaml_parser_t *p = &r->parser;
    const char *problem = p->problem, *context = p->context ? p->context : "";
    osg_setting at = place(r, p->problem_mark);

    if (strstr(problem, "any token") && *p->buffer.pointer == '\t')
        problem = "found a tab character";
    if (strstr(problem, "any token") && *p->buffer.pointer == '`')
        problem = "found a backtick";
    setting_fail(r->ctx, &at, "not valid YAML: %s", problem);
    if (*context && p->context_mark.line != p->problem_mark.line)
        fail(r->ctx, OSG_ERR_RECIPE, "%s %s from line %zu", r->ctx->message, context,
             p->context_mark.line + 1);

    /* libyaml often notices one line late. */
    size_t line = p->problem_mark.line;
    const char *lookalike = find_lookalike(r, line ? line - 1 : 0, line);
    if (lookalike)
        fail(r->ctx, OSG_ERR_RECIPE, "%s; there is a %s on this line or the one before",
             r->ctx->message, lookalike);
    for (size_t i = 0; i < COUNT(hints); i++)
        if (strstr(problem, hints[i].clue) || strstr(context, hints[i].clue))
            return fail(r->ctx, OSG_ERR_RECIPE, "%s; %s", r->ctx->message, hints[i].hint);
    return OSG_ERR_RECIPE;
}

static osg_status advance(reader *r)
{
    yaml_event_delete(&r->event);
    if (yaml_parser_parse(&r->parser, &r->event))
        return OSG_OK;
    if (r->parser.error == YAML_MEMORY_ERROR || !r->parser.problem)
        return fail(r->ctx, OSG_ERR_MEMORY, "out of memory while reading %s", r->file);
    return r->parser.error == YAML_READER_ERROR ? encoding_error(r) : syntax_error(r);
}

osg_status fail_too_deep(osg_context *ctx, const osg_setting *at)
{
    return setting_fail(ctx, at, "the recipe is nested past the limit of %d levels",
                        MAX_RECIPE_DEPTH);
}

static osg_status check_key(map *seen, const osg_setting *key)
{
    if (key->kind != SETTING_SCALAR || !*key->text)
        return setting_fail(seen->ctx, key,
                            "a key must be a name; put a lone ?, and text that starts with {, in "
                            "quotes");
    if (!key->quoted && !strcmp(key->text, "<<"))
        return setting_fail(
            seen->ctx, key,
            "recipes have no merge keys (<<); alias the whole mapping, or use vars");

    const osg_setting *first = map_get(seen, name_key(NULL, key->text));
    if (first)
        return setting_fail(seen->ctx, key, "duplicate key \"%.200s\"; it is on line %d already",
                            key->text, first->line);
    return map_put(seen, name_key(NULL, key->text), (void *)key) ? OSG_OK : OSG_ERR_MEMORY;
}

osg_status check_unique_keys(osg_context *ctx, const osg_setting *mapping)
{
    map seen = {.ctx = ctx};
    osg_status status = OSG_OK;

    for (size_t i = 0; status == OSG_OK && i < mapping->count; i++)
        status = check_key(&seen, mapping->keys[i]);
    map_free(&seen);
    return status;
}

/* Taken as they stand, these would become part of a name that then matches nothing. */
static osg_status check_lookalikes(osg_context *ctx, const osg_setting *s)
{
    for (size_t i = 0; s->kind == SETTING_SCALAR && !s->quoted && i < COUNT(lookalikes); i++)
        if (strstr(s->text, lookalikes[i].utf8))
            return setting_fail(ctx, s,
                                "there is a %s in %.200s; type %s in its place, or put the text in "
                                "straight quotes to keep it",
                                lookalikes[i].name, s->text, lookalikes[i].plain);
    return OSG_OK;
}

/* YAML reads {labels: cat,dog} as {labels: cat, dog: null}, and {labels cat} as one key. */
static osg_status check_lone_key(osg_context *ctx, const osg_setting *key,
                                 const osg_setting *before)
{
    if (before && !setting_is_null(before))
        return setting_fail(ctx, key,
                            "\"%.200s\" has no value, since a comma ends the value before it. Put "
                            "text that has a comma in quotes and a list in [], write a fraction "
                            "with a point, or write \"%.200s: null\" for no value",
                            key->text, key->text);
    if (!key->quoted && strpbrk(key->text, " =;"))
        return setting_fail(ctx, key, "\"%.200s\" has no value; write {key: value}", key->text);
    return OSG_OK;
}

static osg_status check_pair(osg_context *ctx, const osg_setting *key, const osg_setting *value)
{
    const char *name = key->kind == SETTING_SCALAR && !key->quoted ? key->text : "";

    TRY(check_lookalikes(ctx, key));
    /* YAML reads {name:N} as one key without a value. */
    if (strchr(name, ':') && setting_is_null(value))
        return setting_fail(ctx, key, "\"%.200s\" has no value; a colon needs a space after it",
                            name);
    return strcmp(name, "description") ? check_lookalikes(ctx, value) : OSG_OK;
}

static osg_status read_node(const osg_setting **out, reader *r, int depth);

static osg_status read_items(osg_setting *s, reader *r, int depth)
{
    setting_list keys = {0}, items = {0};

    if (depth >= MAX_RECIPE_DEPTH)
        return fail_too_deep(r->ctx, s);
    TRY(advance(r));
    while (r->event.type != YAML_SEQUENCE_END_EVENT && r->event.type != YAML_MAPPING_END_EVENT) {
        const osg_setting *key = &unfinished, *item = &unfinished;
        bool lacks_colon = r->event.type == YAML_SCALAR_EVENT &&
                           r->parser.state == YAML_PARSE_FLOW_MAPPING_EMPTY_VALUE_STATE;

        if (s->kind == SETTING_MAP) {
            TRY(read_node(&key, r, depth + 1));
            if (!vec_push(r->arena, &keys, key))
                return OSG_ERR_MEMORY;
        }
        TRY(read_node(&item, r, depth + 1));
        TRY(s->kind == SETTING_MAP ? check_pair(r->ctx, key, item)
                                   : check_lookalikes(r->ctx, item));
        if (lacks_colon)
            TRY(check_lone_key(r->ctx, key, items.count ? items.at[items.count - 1] : NULL));
        if (!vec_push(r->arena, &items, item))
            return OSG_ERR_MEMORY;
    }
    s->keys = keys.at;
    s->items = items.at;
    s->count = items.count;
    return keys.count ? check_unique_keys(r->ctx, s) : OSG_OK;
}

/* The code unit at `index`, or 0 past the end. libyaml's marks do not count the BOM. */
static unsigned unit_at(const reader *r, size_t index)
{
    bool is_big = r->parser.encoding == YAML_UTF16BE_ENCODING;
    bool is_wide = r->parser.encoding != YAML_UTF8_ENCODING;
    size_t at = is_wide ? 2 + 2 * index : index + (r->bytes[0] == 0xef ? 3 : 0);

    if (at + is_wide >= r->size)
        return 0;
    return is_wide ? r->bytes[at + is_big] | r->bytes[at + !is_big] << 8U : r->bytes[at];
}

/* The index of the code unit at `mark`, which is not before the cursor. */
static size_t seek(reader *r, yaml_mark_t mark)
{
    yaml_mark_t *c = &r->cursor;
    unsigned trail = r->parser.encoding == YAML_UTF8_ENCODING ? 0x80 >> 6 : 0xdc00 >> 10;
    unsigned shift = r->parser.encoding == YAML_UTF8_ENCODING ? 6 : 10;

    while (unit_at(r, c->index) &&
           (c->line < mark.line || (c->line == mark.line && c->column < mark.column))) {
        bool ends_line = unit_at(r, c->index++) == '\n';
        c->line += ends_line;
        c->column = ends_line ? 0 : c->column + 1;
        while (unit_at(r, c->index) >> shift == trail)
            c->index++;
    }
    return c->index;
}

/* In `color: #fff` and `note: see #12`, YAML takes the rest of the line for a comment. */
static bool may_be_cut(reader *r, const osg_setting *s)
{
    size_t at = seek(r, r->event.end_mark);

    while (unit_at(r, at) == ' ' || unit_at(r, at) == '\t')
        at++;
    return unit_at(r, at) == '#' && (!*s->text || unit_at(r, at + 1) > ' ');
}

static osg_status read_scalar(osg_setting *s, reader *r)
{
    s->quoted |= r->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    s->text = arena_strndup(r->arena, (const char *)r->event.data.scalar.value,
                            r->event.data.scalar.length);
    if (!s->text)
        return OSG_ERR_MEMORY;
    if (strlen(s->text) != r->event.data.scalar.length)
        return setting_fail(
            r->ctx, s, "text cannot hold a NUL; put text that has a backslash in single quotes");
    s->may_be_cut = !s->quoted && may_be_cut(r, s);
    return OSG_OK;
}

static osg_status read_alias(const osg_setting **out, reader *r)
{
    const char *name = (const char *)r->event.data.alias.anchor;
    osg_setting at = place(r, r->event.start_mark);
    const osg_setting *found = map_get(&r->anchors, name_key(NULL, name));

    if (!found)
        return setting_fail(r->ctx, &at,
                            "there is no anchor &%.200s; put a glob that starts with * in quotes",
                            name);
    if (found == &unfinished)
        return setting_fail(r->ctx, &at, "the alias *%.200s is inside its own anchor: a cycle",
                            name);
    *out = found;
    return advance(r);
}

static osg_status read_tag(osg_setting *s, const reader *r, const char *tag)
{
    size_t prefix = strlen(CORE_TAG);

    if (strncmp(tag, CORE_TAG, prefix) || !has_word("str int bool null seq map", tag + prefix))
        return setting_fail(r->ctx, s, "unknown tag %.200s; put text that starts with ! in quotes",
                            tag);
    s->quoted = !strcmp(tag + prefix, "str");
    return OSG_OK;
}

/* Reads the node that starts at the current event, and moves past it. */
static osg_status read_node(const osg_setting **out, reader *r, int depth)
{
    const yaml_event_t *e = &r->event;
    const yaml_char_t *anchor = e->data.scalar.anchor, *tag = e->data.scalar.tag;

    if (e->type == YAML_ALIAS_EVENT)
        return read_alias(out, r);

    osg_setting *s = NEW(r->arena, osg_setting);
    if (!s)
        return OSG_ERR_MEMORY;
    *s = place(r, e->start_mark);
    if (e->type == YAML_SEQUENCE_START_EVENT) {
        s->kind = SETTING_LIST;
        anchor = e->data.sequence_start.anchor;
        tag = e->data.sequence_start.tag;
    } else if (e->type == YAML_MAPPING_START_EVENT) {
        s->kind = SETTING_MAP;
        anchor = e->data.mapping_start.anchor;
        tag = e->data.mapping_start.tag;
    }
    if (tag)
        TRY(read_tag(s, r, (const char *)tag));

    const char *name = anchor ? arena_strdup(r->arena, (const char *)anchor) : NULL;
    if (anchor && !(name && map_put(&r->anchors, name_key(NULL, name), (void *)&unfinished)))
        return OSG_ERR_MEMORY;
    TRY(s->kind == SETTING_SCALAR ? read_scalar(s, r) : read_items(s, r, depth));
    if (name && !map_put(&r->anchors, name_key(NULL, name), s))
        return OSG_ERR_MEMORY;
    *out = s;
    return advance(r);
}

/* Empty documents, as a stray --- makes them, do not count. */
static osg_status read_stream(const osg_setting **out, reader *r)
{
    TRY(advance(r));
    TRY(advance(r));
    while (r->event.type == YAML_DOCUMENT_START_EVENT) {
        osg_setting start = place(r, r->event.start_mark);
        const osg_setting *root = *out;

        TRY(advance(r));
        TRY(read_node(&root, r, 0));
        TRY(advance(r));
        if (setting_is_null(root))
            continue;
        if (!setting_is_null(*out))
            return setting_fail(r->ctx, &start,
                                "a second YAML document starts here; a recipe is one document, and "
                                "can include another file with \"recipe:\"");
        *out = root;
    }
    return check_lookalikes(r->ctx, *out);
}

static osg_status parse_text(const osg_setting **out, arena *a, const char *file, const void *yaml,
                             size_t size, bool is_recipe)
{
    reader r = {a->ctx, a, file, yaml, size, .is_recipe = is_recipe, .anchors = {.ctx = a->ctx}};
    osg_setting nothing = place(&r, (yaml_mark_t){0});

    if (size > MAX_RECIPE_BYTES)
        return setting_fail(a->ctx, &nothing, "this is past a recipe's limit of 1 MiB");
    *out = arena_copy(a, &nothing, sizeof nothing);
    if (!*out)
        return OSG_ERR_MEMORY;
    if (!yaml_parser_initialize(&r.parser))
        return fail(a->ctx, OSG_ERR_MEMORY, "out of memory while reading %s", file);
    yaml_parser_set_input(&r.parser, feed, &r);

    osg_status status = read_stream(out, &r);
    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
    map_free(&r.anchors);
    return status;
}

osg_status parse_yaml(const osg_setting **out, arena *a, const char *file, const void *yaml,
                      size_t size)
{
    return parse_text(out, a, file, yaml, size, false);
}

osg_status parse_recipe(const osg_setting **out, arena *a, const char *file, const void *yaml,
                        size_t size)
{
    return parse_text(out, a, file, yaml, size, true);
}
