/* Looking up a node in ONNX Runtime's kernels. */
#include "rewrite/match.h"
#include "target/checker.h"
#include "target/onnxruntime.h"

#include <string.h>

enum { OLDEST_LISTED = 17, OLDEST_OPSET = 7 };

static bool is_within(int n, int least, int most)
{
    return n >= least && (!most || n <= most);
}

kernels kernels_for(const osg_node *node, int opset, int release)
{
    kernels k = {0};

    for (const kernel_row *row = onnxruntime_kernels; row->operators; row++) {
        if (strcmp(or_empty(row->domain), node->domain) || !has_word(row->operators, node->op_type))
            continue;
        size_t i = 0;
        while (i < k.count && k.at[i].position != row->operand)
            i++;
        if (i == COUNT(k.at))
            return (kernels){0};
        k.count = MAX(k.count, i + 1);
        k.at[i].position = row->operand;
        if (is_within(opset, row->from_opset, row->to_opset) &&
            is_within(MAX(release, OLDEST_LISTED), row->since, row->through))
            k.at[i].types |= row->types;
    }
    /* An operand with no types may be one that this release does not have yet, but not the first.
     */
    size_t first = 0;
    for (size_t i = 1; i < k.count; i++)
        first = k.at[i].position < k.at[first].position ? i : first;
    return k.at[first].types ? k : (kernels){0};
}

osg_dtype type_at(const osg_node *node, int position)
{
    const fact *f = position < FIRST_OUTPUT ? input_fact(node, (size_t)position)
                                            : output_fact(node, (size_t)(position - FIRST_OUTPUT));

    while (f->kind != KIND_TENSOR && f->item)
        f = f->item;
    return f->type;
}

static struct kernel_operand first_outside(const osg_node *node, const kernels *k)
{
    for (size_t i = 0; i < k->count; i++) {
        osg_dtype type = type_at(node, k->at[i].position);
        if (type > 0 && !(k->at[i].types & ONLY(type)))
            return k->at[i];
    }
    return (struct kernel_operand){-1};
}

/* Its kernels are for a few combinations of indices, depth and values. The first has most types. */
static struct kernel_operand one_hot_operand(const osg_node *node)
{
    static const type_set combinations[][3] = {
        {ONLY(OSG_INT64), ONLY(OSG_INT64), SINGLES | ONLY(OSG_INT64) | ONLY(OSG_STRING)},
        {SINGLES, ONLY(OSG_INT64), ONLY(OSG_INT64) | ONLY(OSG_STRING)},
        {SINGLES | INDEX_INTS, SINGLES, SINGLES},
        {INDEX_INTS, ONLY(OSG_INT32), SINGLES},
        {ONLY(OSG_INT64), SINGLES, ONLY(OSG_INT32)},
    };
    struct kernel_operand lacking = {0};

    for (size_t i = COUNT(combinations); i-- > 0 && lacking.position >= 0;) {
        const type_set *types = combinations[i];
        lacking = first_outside(node, &(kernels){3, {{0, types[0]}, {1, types[1]}, {2, types[2]}}});
    }
    return lacking;
}

struct kernel_operand operand_without_kernel(const osg_node *node, const kernels *k)
{
    return k->count && node_is(node, "OneHot") ? one_hot_operand(node) : first_outside(node, k);
}

/* A release often loads an opset before it has the kernels for all that the opset revised. */
static const char *older_opset_with_kernel(checker *c, const osg_node *node, int release)
{
    for (int opset = node->opset - 1;
         is_standard(node) && opset >= MAX(node->op->since, OLDEST_OPSET); opset--)
        if (kernels_for(node, opset, release).count)
            return arena_printf(&c->scratch, "set-opset: {version: %d}", opset);
    return NULL;
}

static void flag_type(checker *c, const rule *r, osg_node *node, const kernels *k)
{
    int position = operand_without_kernel(node, k).position;

    if (position < 0)
        return;
    mention m = {
        .detail = arena_printf(&c->scratch, ", with %s,", osg_dtype_name(type_at(node, position)))};
    /* No type is wider than DOUBLE, but a decomposition may have kernels for it. */
    if (type_at(node, position) != OSG_DOUBLE)
        m.cure = arena_printf(&c->scratch, "cast-to-kernels: {target: %s}", c->target->name);
    flag_node(c, r, node, m);
}

static const kernels *remembered_kernels(checker *c, map *known, const osg_node *node, int release)
{
    map_key key = name_key(node->op, node->op_type);
    bool is_kept = is_standard(node) && node->opset == osg_model_opset(c->model, "");
    kernels *k = is_kept ? map_get(known, key) : NULL;

    if (!k && (k = NEW(&c->scratch, kernels))) {
        *k = kernels_for(node, node->opset, release);
        if (is_kept)
            map_put(known, key, k);
    }
    return k;
}

void scan_kernels(checker *c, const rule *r)
{
    int release = table_of(c->target, r)->version;
    map known = {.ctx = c->model->ctx};

    for (size_t i = 0; i < c->nodes.count && !c->model->ctx->failure; i++) {
        osg_node *node = c->nodes.at[i];
        /* Without a row, a standard operator is of an opset that other rules flag. */
        bool is_out_of_range =
            !*node->domain && !node->op && !is_within(node->opset, OLDEST_OPSET, NEWEST_OPSET);
        if (is_out_of_range || calls_function(node) || has_plugin(c, node) ||
            node_is(node, "Constant"))
            continue;
        const kernels *k = remembered_kernels(c, &known, node, release);
        if (k && r->unlisted == UNLISTED_TYPE)
            flag_type(c, r, node, k);
        else if (k && !k->count)
            flag_node(c, r, node, (mention){.cure = older_opset_with_kernel(c, node, release)});
    }
    map_free(&known);
}
