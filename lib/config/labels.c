#include "config/labels.h"

#include "recipe/parse.h"

#include <onnxsurgeon/file.h>
#include <onnxsurgeon/model.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 4 << 20 };

/* Ultralytics writes "names", and a Hugging Face config has "id2label". */
static const char *const keys[] = {"labels", "names", "class_names", "id2label"};

/* Blanks at the end of a line or of the text are no part of a label. */
static osg_status split_lines(label_list *out, arena *a, const char *lines)
{
    while (lines[strspn(lines, " \t\r\n")]) {
        size_t length = strcspn(lines, "\r\n"), kept = length;
        while (kept && strchr(" \t", lines[kept - 1]))
            kept--;
        const char *label = arena_strndup(a, lines, kept);
        if (!label || !vec_push(a, out, label))
            return OSG_ERR_MEMORY;
        lines += length;
        lines += *lines == '\r';
        lines += *lines == '\n';
    }
    return OSG_OK;
}

/* Python's and JSON's lists are YAML, but for the escapes between Python's single quotes. YAML has
 * those between double quotes. */
static const char *with_double_quotes(arena *a, const char *literal)
{
    text yaml = {.arena = a};
    char quote = 0, previous = 0;

    for (const char *at = literal; *at; at++) {
        if (quote && *at == '\\' && at[1]) {
            at++;
            text_add(&yaml, "%s%c", *at == '\'' ? "" : "\\", *at);
        } else if (quote ? *at == quote : strchr("'\"", *at) && strchr("[{,:", previous)) {
            quote = (char)(quote ? 0 : *at);
            text_add(&yaml, "\"");
        } else {
            text_add(&yaml, "%s%c", quote && *at == '"' ? "\\" : "", *at);
        }
        if (!strchr(" \t\r\n", *at))
            previous = *at;
    }
    return text_string(&yaml);
}

/* The class of an item, or the count of items if its key is no such number. */
static size_t class_of(const osg_setting *all, size_t item)
{
    if (all->kind == SETTING_LIST)
        return item;
    const char *key = or_empty(all->keys[item]->text);
    return *key && !key[strspn(key, "0123456789")] ? MIN(strtoull(key, NULL, 10), all->count)
                                                   : all->count;
}

static osg_status parse_labels(label_list *out, arena *a, const char *key, const char *literal)
{
    const char *yaml = with_double_quotes(a, literal);
    const osg_setting *all = NULL;

    TRY(parse_yaml(&all, a, key, yaml, strlen(yaml)));
    if (!(out->at = NEW_ARRAY(a, const char *, all->count + 1)))
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < all->count; i++) {
        size_t class = class_of(all, i);
        if (class == all->count || out->at[class] || all->items[i]->kind != SETTING_SCALAR)
            return fail(a->ctx, OSG_ERR_RECIPE, "each class from 0 to %zu needs one name",
                        all->count - 1);
        out->at[class] = all->items[i]->text;
    }
    out->count = out->capacity = all->count;
    return OSG_OK;
}

osg_status labels_of_model(label_list *out, arena *a, const osg_model *model)
{
    for (size_t i = 0; i < COUNT(keys); i++) {
        const char *value = osg_model_metadata(model, keys[i]);
        if (!value)
            continue;
        const char *start = value + strspn(value, " \t\r\n");
        osg_status status = *start == '[' || *start == '{' ? parse_labels(out, a, keys[i], start)
                                                           : split_lines(out, a, value);
        if (status != OSG_ERR_RECIPE)
            return status;
        return fail(a->ctx, OSG_ERR_REFUSED,
                    "the model's metadata \"%s\" is no list of labels (%s). Correct or remove it "
                    "with set-metadata",
                    keys[i], a->ctx->message);
    }
    return OSG_OK;
}

osg_status labels_of_file(label_list *out, arena *a, const char *path)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *lines = arena_alloc(a, MOST_BYTES + 1);

    if (!lines)
        return OSG_ERR_MEMORY;
    FILE *file = fopen(path, "rbe");
    size_t size = file ? fread(lines, 1, MOST_BYTES, file) : 0;
    int error = !file || ferror(file) ? errno : size == MOST_BYTES ? EFBIG : 0;
    if (file)
        fclose(file);
    if (error)
        return fail(a->ctx, OSG_ERR_IO, "cannot read %s: %s", path, strerror(error));
    if (strlen(lines) != size)
        return fail(a->ctx, OSG_ERR_REFUSED, "%s is not UTF-8 text; save it as that", path);
    if (!strncmp(lines, byte_order_mark, strlen(byte_order_mark)))
        lines += strlen(byte_order_mark);
    TRY(split_lines(out, a, lines));
    return out->count ? osg_context_protect(a->ctx, path)
                      : fail(a->ctx, OSG_ERR_REFUSED, "%s has no labels", path);
}
