#include "literal.h"

#include "ops/element.h"

#include <math.h>
#include <string.h>

int literal_shape(int64_t *dims, const osg_setting *array)
{
    int rank = 0;

    for (; array && array->kind == SETTING_LIST && rank < OSG_MAX_RANK;
         array = osg_setting_at(array, 0))
        dims[rank++] = (int64_t)array->count;
    return rank;
}

/* `true` and `false` count as 1 and 0, and 2.0 as 2. */
static bool read_whole(int64_t *n, const osg_setting *item)
{
    double x = osg_setting_number(item);
    bool flag;

    if (setting_as_flag(&flag, item))
        *n = flag;
    else if (osg_setting_is_int(item))
        *n = osg_setting_int(item);
    else if (setting_is_number(item) && x == floor(x) && fabs(x) <= 0x1p53)
        *n = (int64_t)x;
    else
        return false;
    return true;
}

static bool store(fact *f, int64_t index, const osg_setting *item)
{
    int64_t n = 0;
    bool is_whole = read_whole(&n, item);

    if (dtype_is_float(f->type)) {
        set_real(f, index, setting_is_number(item) ? osg_setting_number(item) : (double)n);
        return (is_whole || setting_is_number(item)) && isfinite(real_at(f, index));
    }
    interval range = type_range(f->type);
    set_int(f, index, n);
    return is_whole && n >= range.low && n <= range.high && (n >= 0 || dtype_is_signed(f->type));
}

/* Gives the first element that does not fit, or NULL. */
static const osg_setting *store_all(fact *f, int64_t *next, const osg_setting *array)
{
    const osg_setting *misfit = NULL;

    if (array->kind == SETTING_SCALAR)
        return *next == f->count || store(f, (*next)++, array) ? NULL : array;
    for (size_t i = 0; !misfit && i < array->count; i++)
        misfit = store_all(f, next, array->items[i]);
    return misfit;
}

static osg_status fill(fact *f, osg_rewriter *rw, const osg_setting *array, const char *what)
{
    size_t size = element_size(f->type);
    int64_t next = 0;

    if (!(f->data = arena_array(&rw->scratch, (size_t)f->count, size)))
        return OSG_ERR_MEMORY;
    const osg_setting *misfit = store_all(f, &next, array);
    if (misfit)
        return osg_refuse(rw, "\"%s\" is %s, which cannot hold %s", what, osg_dtype_name(f->type),
                          misfit->text);
    for (; next < f->count; next++)
        memcpy((char *)f->data + (size_t)next * size, f->data, size);
    return OSG_OK;
}

osg_status literal_tensor(osg_tensor **out, osg_rewriter *rw, const osg_setting *array,
                          osg_dtype type, int rank, const int64_t *dims, const char *what)
{
    if (!dtype_is_float(type) && !dtype_is_integer(type) && type != OSG_BOOL)
        return osg_refuse(rw, "\"%s\" is %s, which cannot be written in a recipe", what,
                          osg_dtype_name(type));
    TRY(tensor_describe(out, rw->model, type, rank, dims));
    fact f = {.type = type, .rank = rank, .shape = dims, .count = (*out)->count};
    TRY(fill(&f, rw, array, what));
    return fact_to_tensor(out, rw->model, &f);
}

/* Attributes */

enum { TO_LIST = OSG_ATTR_INTS - OSG_ATTR_INT };

static osg_attr_type spelled_item_type(const osg_setting *item)
{
    bool flag;

    if (item->quoted)
        return OSG_ATTR_STRING;
    if (osg_setting_is_int(item) || setting_as_flag(&flag, item))
        return OSG_ATTR_INT;
    return setting_is_number(item) ? OSG_ATTR_FLOAT : OSG_ATTR_STRING;
}

static osg_attr_type spelled_type(const osg_setting *value)
{
    osg_attr_type type = OSG_ATTR_INT;

    if (value->kind != SETTING_LIST)
        return value->kind == SETTING_MAP ? OSG_ATTR_TENSOR : spelled_item_type(value);
    for (size_t i = 0; i < value->count && type != OSG_ATTR_STRING; i++)
        if (spelled_item_type(value->items[i]) != OSG_ATTR_INT)
            type = spelled_item_type(value->items[i]);
    return (osg_attr_type)(type + TO_LIST);
}

static osg_status read_tensor(osg_attr *attr, osg_rewriter *rw, const osg_setting *value)
{
    const osg_setting *array = setting_get(value, "value");
    osg_dtype type = (osg_dtype)osg_setting_int(setting_get(value, "type"));
    osg_tensor **tensor = NEW(&rw->model->arena, osg_tensor *);
    int64_t dims[OSG_MAX_RANK];
    int rank = literal_shape(dims, array);

    attr->items = tensor;
    return tensor ? literal_tensor(tensor, rw, array, type, rank, dims, attr->name)
                  : OSG_ERR_MEMORY;
}

static osg_status read_strings(osg_attr *attr, arena *a, const osg_setting *value)
{
    osg_string *strings = NEW_ARRAY(a, osg_string, attr->count);

    for (size_t i = 0; strings && i < attr->count; i++) {
        const char *words = value->kind == SETTING_LIST ? value->items[i]->text : value->text;
        strings[i] = (osg_string){arena_strdup(a, words), strlen(words)};
    }
    attr->items = strings;
    return a->ctx->failure;
}

static osg_status read_items(osg_attr *attr, osg_rewriter *rw, const osg_setting *value)
{
    static const char *const wanted[] = {
        [OSG_ATTR_FLOAT] = "a number",
        [OSG_ATTR_INT] = "an integer",
        [OSG_ATTR_STRING] = "a text",
        [OSG_ATTR_TENSOR] = "a tensor, such as {type: FLOAT, value: [1]}",
        [OSG_ATTR_FLOATS] = "a list of numbers",
        [OSG_ATTR_INTS] = "a list of integers",
        [OSG_ATTR_STRINGS] = "a list of texts",
    };
    bool is_list = attr->type >= OSG_ATTR_FLOATS;
    int item = (int)attr->type - (is_list ? TO_LIST : 0);

    if ((size_t)attr->type >= COUNT(wanted) || !wanted[attr->type])
        return osg_refuse(rw, "the attribute \"%s\" has a type that a recipe cannot give",
                          attr->name);
    if (value->kind != (is_list                   ? SETTING_LIST
                        : item == OSG_ATTR_TENSOR ? SETTING_MAP
                                                  : SETTING_SCALAR))
        return osg_refuse(rw, "the attribute \"%s\" takes %s", attr->name, wanted[attr->type]);
    attr->count = is_list ? value->count : 1;
    if (item == OSG_ATTR_TENSOR)
        return read_tensor(attr, rw, value);
    if (item == OSG_ATTR_STRING)
        return read_strings(attr, &rw->model->arena, value);
    fact f = {.type = item == OSG_ATTR_INT ? OSG_INT64 : OSG_FLOAT, .count = (int64_t)attr->count};
    TRY(fill(&f, rw, value, attr->name));
    attr->items = arena_copy(&rw->model->arena, f.data, attr->count * element_size(f.type));
    return rewriter_status(rw);
}

bool same_tensor(osg_tensor *a, osg_tensor *b)
{
    enum { COMPARED_BYTES = 4096 };
    char x[COMPARED_BYTES], y[COMPARED_BYTES];

    if (a->type != b->type || a->rank != b->rank ||
        (a->rank && memcmp(a->dims, b->dims, a->rank * sizeof *a->dims)))
        return false;
    for (uint64_t at = 0; at < a->size; at += sizeof x) {
        size_t part = MIN(sizeof x, a->size - at);
        if (osg_tensor_read(x, a, at, part) != OSG_OK ||
            osg_tensor_read(y, b, at, part) != OSG_OK || memcmp(x, y, part))
            return false;
    }
    return true;
}

bool same_attr(const osg_attr *old, const osg_attr *now)
{
    const osg_string *a = osg_attr_strings(old), *b = osg_attr_strings(now);

    if (old == now || old->type != now->type || old->count != now->count)
        return old == now;
    if (now->type == OSG_ATTR_TENSOR)
        return same_tensor(osg_attr_tensor(old, 0), osg_attr_tensor(now, 0));
    if (now->count && !b && !osg_attr_ints(now) && !osg_attr_floats(now))
        return false;
    for (size_t i = 0; b && i < now->count; i++)
        if (a[i].size != b[i].size || (b[i].size && memcmp(a[i].bytes, b[i].bytes, b[i].size)))
            return false;
    size_t size = now->count * (osg_attr_ints(now) ? sizeof(int64_t) : sizeof(float));
    return b || !size || !memcmp(old->items, now->items, size);
}

static osg_status refuse_unknown(osg_rewriter *rw, const osg_node *node, const char *name)
{
    nearest meant = {.wanted = name};

    for (const op_attr *def = node->op->attrs; def && def->name; def++)
        if (exists_at(node->opset, def->since, def->until))
            nearest_offer(&meant, def->name);
    if (!meant.best)
        return osg_refuse(rw, "it has no attributes at opset %d", node->opset);
    return osg_refuse(rw, "it has no attribute \"%s\" at opset %d. Did you mean \"%s\"?", name,
                      node->opset, meant.best);
}

static osg_status put_literal(osg_rewriter *rw, osg_node *node, const char *name,
                              const osg_setting *value)
{
    arena *a = &rw->model->arena;
    const op_attr *def = node->op ? attr_def(node, name) : NULL;
    const osg_attr *old = osg_node_attr(node, name);

    if (setting_is_null(value) && (old || def || !node->op || node->op->domain)) {
        osg_node_remove_attr(node, name);
        return OSG_OK;
    }
    if (!def && node->op && !node->op->domain)
        return refuse_unknown(rw, node, name);
    osg_attr attr = {arena_strdup(a, name), def ? def->type : spelled_type(value)};
    if (!attr.name)
        return OSG_ERR_MEMORY;
    /* A plugin that had 0.5 must not get the integer 1. */
    if (!def && old && osg_attr_floats(old) &&
        attr.type == old->type + (OSG_ATTR_INT - OSG_ATTR_FLOAT))
        attr.type = old->type;
    TRY(read_items(&attr, rw, value));
    if (old && same_attr(old, &attr))
        return OSG_OK;
    const osg_attr *kept = arena_copy(a, &attr, sizeof attr);
    return kept ? node_put_attr(node, kept) : OSG_ERR_MEMORY;
}

osg_status put_literals(osg_rewriter *rw, osg_node *node, const osg_setting *attributes)
{
    for (size_t i = 0; i < osg_setting_count(attributes); i++)
        TRY(put_literal(rw, node, osg_setting_key(attributes, i), osg_setting_at(attributes, i)));
    return rewriter_status(rw);
}
