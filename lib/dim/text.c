/* Dims as text. Written models use it for the names of dims, where the same name means the same
 * value, so the pool hands out each text once. */
#include "dim/internal.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_FORMULA = 160 };

#define DIGITS "0123456789"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

static bool is_identifier(const char *name)
{
    return strspn(name, LETTERS) > 0 && !name[strspn(name, LETTERS DIGITS)];
}

static bool is_integer(const char *name)
{
    name += *name == '-';
    return *name && !name[strspn(name, DIGITS)];
}

void dim_claim_text(struct osg_dim_expr *node, const char *wanted)
{
    dim_pool *pool = node->pool;
    char *name = arena_printf(&pool->arena, is_integer(wanted) ? "'%s'" : "%s", wanted);

    while (name && map_get(&pool->texts, name_key(NULL, name)))
        name = arena_printf(&pool->arena, "%s#%" PRIu32, name, ++pool->labels);
    if (name && map_put(&pool->texts, name_key(NULL, name), node))
        node->text = name;
}

static void write_dim(text *t, dim d);

static void write_symbol(text *t, dim d)
{
    const char *name = osg_dim_text(d);

    if (d->label || is_identifier(name)) {
        text_add(t, "%s", name);
        return;
    }
    text_add(t, "'");
    for (; *name && t->chars.count <= LONGEST_FORMULA; name++)
        text_add(t, *name == '\'' ? "'%c" : "%c", *name);
    text_add(t, "'");
}

static void write_term(text *t, term item, bool first)
{
    bool negative = item.coefficient < 0;
    uint64_t magnitude = negative ? -(uint64_t)item.coefficient : (uint64_t)item.coefficient;

    if (!first)
        text_add(t, negative ? " - " : " + ");
    else if (negative)
        text_add(t, "-");
    if (!item.monomial || magnitude != 1)
        text_add(t, "%" PRIu64 "%s", magnitude, item.monomial ? "*" : "");
    if (item.monomial)
        write_dim(t, item.monomial);
}

static void write_sum(text *t, dim d)
{
    int first = !d->terms[0].monomial;

    for (int i = first; i < d->count; i++)
        write_term(t, d->terms[i], i == first);
    if (first)
        write_term(t, d->terms[0], false);
}

static void write_grouped(text *t, dim d, bool grouped)
{
    text_add(t, "%s", grouped ? "(" : "");
    write_dim(t, d);
    text_add(t, "%s", grouped ? ")" : "");
}

/* The operands of a chain of one form, as one list. */
static void write_list(text *t, dim d, dim_form form, const char *separator)
{
    if (d->form != form) {
        write_dim(t, d);
        return;
    }
    write_list(t, d->operands[0], form, separator);
    text_add(t, "%s", separator);
    write_dim(t, d->operands[1]);
}

static void write_dim(text *t, dim d)
{
    static const char *const functions[] = {
        [DIM_MINIMUM] = "min", [DIM_MAXIMUM] = "max", [DIM_BROADCAST] = "broadcast"};
    const dim *operands = d->operands;

    switch (d->form) {
    case DIM_CONSTANT:
        text_add(t, "%" PRId64, d->bounds.low);
        break;
    case DIM_SYMBOL:
        write_symbol(t, d);
        break;
    case DIM_SUM:
        write_sum(t, d);
        break;
    case DIM_PRODUCT:
        write_list(t, d, DIM_PRODUCT, "*");
        break;
    case DIM_FLOOR_DIV:
        text_add(t, "floor(");
        write_grouped(t, operands[0], operands[0]->form == DIM_SUM && operands[0]->count > 1);
        text_add(t, "/");
        write_grouped(t, operands[1],
                      operands[1]->form == DIM_SUM || operands[1]->form == DIM_PRODUCT);
        text_add(t, ")");
        break;
    default:
        text_add(t, "%s(", functions[d->form]);
        write_list(t, d, d->form, ", ");
        text_add(t, ")");
    }
}

static void give_text(struct osg_dim_expr *node)
{
    dim_pool *pool = node->pool;
    osg_context *ctx = pool->arena.ctx;
    arena scratch = {.ctx = ctx};
    text formula = {.arena = &scratch}, label = {.arena = &scratch};
    osg_status earlier = ctx->failure;

    ctx->failure = OSG_OK;
    if (node->form != DIM_SYMBOL)
        write_dim(&formula, node);
    if (node->form == DIM_SYMBOL || formula.chars.count > LONGEST_FORMULA)
        text_add(&label, "?%" PRIu32, node->form == DIM_SYMBOL ? node->label : ++pool->labels);
    /* A text that was cut short is not kept. */
    if (ctx->failure == OSG_OK) {
        ctx->failure = earlier;
        dim_claim_text(node, text_string(label.chars.count ? &label : &formula));
    }
    arena_free(&scratch);
}

/* Different dims have different texts: a symbol alone is its name, a name that is no identifier is
 * quoted in a formula, and a text that is taken gains "#" and a number. A long formula is written
 * like a nameless symbol. The text lives as long as the pool. */
const char *osg_dim_text(dim d)
{
    struct osg_dim_expr *node = (struct osg_dim_expr *)d;

    if (!d)
        return "?";
    if (!d->text && d->form == DIM_CONSTANT)
        node->text = arena_printf(&d->pool->arena, "%" PRId64, d->bounds.low);
    else if (!d->text)
        give_text(node);
    return d->text ? d->text : "?";
}
