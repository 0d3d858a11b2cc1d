/* Compares each item with its partner in the other model, then what the models have by name. */
#include "costs.h"
#include "describe.h"
#include "fingerprint.h"

#include <onnxsurgeon/diff.h>

#include <inttypes.h>
#include <string.h>

typedef struct entry {
    const char *kind, *name, *values[2];
} entry;

typedef struct comparer {
    osg_diff result; /* first, so that osg_diff_free finds the rest */
    arena arena;
    outline outlines[2];
    side sides[2];
    osg_costs costs[2];
    wire *paired_sources[2]; /* for each item, the nearest along first inputs that has a partner */
    text words, detail;
    VEC(entry *) entries;
    map entries_by_name;
    const osg_change **last;
} comparer;

static void add_change(comparer *c, const char *kind, const char *name, const char *before,
                       const char *after)
{
    const char *detail = c->detail.chars.count ? text_keep(&c->detail) : NULL;
    osg_change *added = NEW(&c->arena, osg_change);

    if (!added)
        return;
    *added = (osg_change){NULL, kind, name, before, after, detail};
    *c->last = added;
    c->last = &added->next;
}

static void add_if_different(comparer *c, const char *kind, const char *name, const char *before,
                             const char *after)
{
    if (c->detail.chars.count || !before || !after || strcmp(before, after))
        add_change(c, kind, name, before, after);
}

static text *next_detail(comparer *c)
{
    if (c->detail.chars.count)
        text_add(&c->detail, ", ");
    return &c->detail;
}

static const item *item_in(const comparer *c, int s, uint32_t id)
{
    return &c->sides[s].outline->items[id];
}

static wire paired_source(const comparer *c, int s, wire operand)
{
    return c->sides[s].partners[operand.item] ? operand : c->paired_sources[s][operand.item];
}

/* A node has not changed just because the one before it was replaced, inserted or removed: that
 * one is reported itself. */
static bool same_operand(const comparer *c, wire a, wire b)
{
    bool constant_a = is_used_constant(item_in(c, 0, a.item)),
         constant_b = is_used_constant(item_in(c, 1, b.item));

    if (constant_a || constant_b)
        return constant_a && constant_b &&
               c->sides[0].prints[a.item].settings == c->sides[1].prints[b.item].settings;
    if (!a.item || !b.item)
        return a.item == b.item;
    if (!c->sides[0].partners[a.item] && !c->sides[1].partners[b.item])
        return true;
    a = paired_source(c, 0, a);
    b = paired_source(c, 1, b);
    return c->sides[0].partners[a.item] == b.item && a.port == b.port;
}

static void compare_attrs(comparer *c, const item *const items[2])
{
    const osg_attr *attr;

    for (int s = 0; s < 2; s++) {
        for (size_t i = 0; (attr = item_attr(items[s], i)); i++) {
            const osg_attr *other = osg_node_attr(items[!s]->node, osg_attr_name(attr));
            if (!other || (!s && attr_fingerprint(&c->sides[0], attr) !=
                                     attr_fingerprint(&c->sides[1], other)))
                text_add(next_detail(c), "attribute %s", osg_attr_name(attr));
        }
    }
}

/* Leaves what differs in `detail`. */
static void compare_partners(comparer *c, uint32_t id)
{
    uint32_t partner = c->sides[0].partners[id];
    const item *a = item_in(c, 0, id), *b = item_in(c, 1, partner);

    for (size_t i = 0; i < a->input_count || i < b->input_count; i++) {
        if (i < a->input_count && i < b->input_count &&
            same_operand(c, a->operands[i], b->operands[i]))
            continue;
        if (a->role == ITEM_OUTPUT)
            text_add(next_detail(c), "its source");
        else
            text_add(next_detail(c), "input %zu", i);
    }
    bool of_model = is_interface(a) && !a->owner; /* its default is part of the interface */
    if (!of_model && c->sides[0].prints[id].settings != c->sides[1].prints[partner].settings) {
        if (a->role == ITEM_NODE)
            compare_attrs(c, (const item *[]){a, b});
        else
            text_add(next_detail(c), a->role == ITEM_FUNCTION ? "defaults or opsets" : "values");
    }
    if (results_fingerprint(a) != results_fingerprint(b))
        text_add(next_detail(c), "outputs");
    if (!a->owner != !b->owner || c->sides[0].partners[a->owner] != b->owner ||
        strcmp(a->body, b->body))
        text_add(next_detail(c), "the graph that it is in");
}

static const char *line_of(comparer *c, int s, uint32_t id)
{
    write_item(&c->words, c->sides[s].outline, item_in(c, s, id), false);
    return text_keep(&c->words);
}

/* Inputs and outputs come and go with their body, or are part of the interface. */
static void report_unpaired(comparer *c, int s, uint32_t id)
{
    const item *it = item_in(c, s, id);

    if (c->sides[s].partners[id] || is_used_constant(it) ||
        (is_interface(it) && !c->sides[s].partners[it->owner]))
        return;
    const char *line = line_of(c, s, id);
    add_change(c, "node", item_name(it), s ? NULL : line, s ? line : NULL);
    ++*(s ? &c->result.added : &c->result.removed);
}

/* In the first model's order, with what was added before the next node that both have. */
static void compare_nodes(comparer *c)
{
    uint32_t next = 1;

    for (int s = 0; s < 2; s++)
        EACH_ITEM (id, c->sides[s].outline)
            if (item_in(c, s, id)->input_count)
                c->paired_sources[s][id] = paired_source(c, s, item_in(c, s, id)->operands[0]);
    EACH_ITEM (id, c->sides[0].outline) {
        const item *it = item_in(c, 0, id);
        uint32_t partner = c->sides[0].partners[id];
        report_unpaired(c, 0, id);
        if (!partner)
            continue;
        for (; next < partner; next++)
            report_unpaired(c, 1, next);
        compare_partners(c, id);
        if (c->detail.chars.count) {
            add_change(c, "node", item_name(it), line_of(c, 0, id), line_of(c, 1, partner));
            c->result.changed++;
        } else if (it->role == ITEM_NODE) {
            c->result.same++;
            c->result.renamed += strcmp(item_name(it), item_name(item_in(c, 1, partner))) != 0;
        }
    }
    for (; next < c->sides[1].outline->count; next++)
        report_unpaired(c, 1, next);
}

/* Adds what a model has by name, such as an opset. Of two entries of a name, the last holds. */
static void add_entry(comparer *c, int s, const char *kind, const char *name, const char *value)
{
    void **slot = map_slot(&c->entries_by_name, name_key(NULL, name));

    if (slot && !*slot) {
        *slot = arena_copy(&c->arena, &(entry){kind, name}, sizeof(entry));
        if (*slot && !vec_push(&c->arena, &c->entries, *slot))
            return;
    }
    if (slot && *slot)
        ((entry *)*slot)->values[s] = value;
}

static void compare_entries(comparer *c, void (*list)(comparer *c, int s))
{
    list(c, 0);
    list(c, 1);
    for (size_t i = 0; i < c->entries.count; i++) {
        const entry *e = c->entries.at[i];
        add_if_different(c, e->kind, e->name, e->values[0], e->values[1]);
    }
    c->entries.count = 0;
    map_free(&c->entries_by_name);
}

static void list_operators(comparer *c, int s)
{
    osg_tallies all = tally_items(&c->outlines[s], TALLY_OPERATORS);

    for (const osg_tally *t = all.at; all.at && t < all.at + all.count; t++)
        add_entry(c, s, "operator", t->name, arena_printf(&c->arena, "%" PRIu64, t->count));
}

static void list_parameters(comparer *c, int s)
{
    osg_tallies all = tally_items(&c->outlines[s], TALLY_PARAMETERS);

    for (const osg_tally *t = all.at; all.at && t < all.at + all.count; t++)
        add_entry(c, s, "parameters", t->name,
                  arena_printf(&c->arena, "%" PRIu64 " tensor%s, %" PRIu64 " bytes", t->count,
                               t->count == 1 ? "" : "s", t->bytes));
}

static void list_opsets(comparer *c, int s)
{
    const char *domain;
    int version;

    for (size_t i = 0; (domain = osg_graph_import(&version, c->outlines[s].model->graph, i)); i++)
        add_entry(c, s, "opset", *domain ? domain : "ai.onnx",
                  arena_printf(&c->arena, "%d", version));
}

static void list_metadata(comparer *c, int s)
{
    const osg_model *model = c->outlines[s].model;
    const char *key;

    for (size_t i = 0; (key = osg_model_metadata_key(model, i)); i++)
        add_entry(c, s, "metadata", key, osg_model_metadata(model, key));
}

static const char *declared_type(comparer *c, int s, uint32_t id)
{
    if (!id)
        return NULL;
    write_declared_type(&c->words, item_in(c, s, id)->value);
    return text_keep(&c->words);
}

static void compare_interface(comparer *c, item_role role, const char *kind)
{
    uint32_t previous = 0;

    for (int s = 0; s < 2; s++) {
        EACH_ITEM (id, c->sides[s].outline) {
            const item *it = item_in(c, s, id);
            uint32_t partner = c->sides[s].partners[id];
            if (it->role != role || it->owner || (s && partner))
                continue;
            if (partner) {
                if (strcmp(item_name(it), item_name(item_in(c, 1, partner))))
                    text_add(next_detail(c), "renamed to %s", item_name(item_in(c, 1, partner)));
                if (partner < previous)
                    text_add(next_detail(c), "now at position %" PRIu32,
                             item_in(c, 1, partner)->index);
                if (c->sides[0].prints[id].settings != c->sides[1].prints[partner].settings)
                    text_add(next_detail(c), "its default");
                previous = partner;
            }
            add_if_different(c, kind, item_name(it), declared_type(c, 0, s ? 0 : id),
                             declared_type(c, 1, s ? id : partner));
        }
    }
}

static const char *amount_text(comparer *c, osg_amount a)
{
    return a.complete ? a.formula
           : a.number ? arena_message(&c->arena, "at least %s", a.formula)
                      : "unknown";
}

static void compare_amounts(comparer *c, const char *kind, osg_amount a, osg_amount b)
{
    if (a.complete && b.complete && a.number > 0 && b.number >= 0 && a.number != b.number)
        text_add(&c->detail, "%+.1f%%", 100 * ((double)b.number / (double)a.number - 1));
    add_if_different(c, kind, "", amount_text(c, a), amount_text(c, b));
}

static void list_multiply_adds(comparer *c, int s)
{
    for (size_t i = 0; i < c->costs[s].operators.count; i++) {
        const osg_cost *op = &c->costs[s].operators.at[i];
        if (op->multiply_adds.number || !op->multiply_adds.complete)
            add_entry(c, s, "multiply_adds", op->name, amount_text(c, op->multiply_adds));
    }
}

static osg_status compare_costs(comparer *c, const osg_dim_size *sizes, size_t size_count)
{
    const osg_costs *a = &c->costs[0], *b = &c->costs[1];

    for (int s = 0; s < 2; s++)
        TRY(count_costs(&c->costs[s], &c->arena, c->outlines[s].model, sizes, size_count, NULL,
                        NULL));
    c->last = &c->result.costs;
    compare_entries(c, list_multiply_adds);
    compare_amounts(c, "multiply_adds", a->total.multiply_adds, b->total.multiply_adds);
    compare_amounts(c, "weight_bytes", a->total.weight_bytes, b->total.weight_bytes);
    compare_amounts(c, "activation_bytes", a->total.activation_bytes, b->total.activation_bytes);
    compare_amounts(c, "peak_bytes", a->peak_bytes, b->peak_bytes);
    return c->arena.ctx->failure;
}

static osg_status start_side(comparer *c, int s, osg_model *model)
{
    osg_status sorted = osg_model_sort(model);

    /* A graph with a cycle is compared in the order that it has. */
    TRY(sorted == OSG_ERR_MODEL ? OSG_OK : sorted);
    model->ctx->failure = OSG_OK;
    if (outline_build(&c->outlines[s], &c->arena, model) &&
        side_start(&c->sides[s], &c->outlines[s]))
        c->paired_sources[s] = NEW_ARRAY(&c->arena, wire, c->outlines[s].count);
    return model->ctx->failure;
}

static osg_status compare_models(comparer *c, osg_model *a, osg_model *b)
{
    TRY(start_side(c, 0, a));
    TRY(start_side(c, 1, b));
    if (!pair_items(c->sides))
        return a->ctx->failure;
    c->result.unread = MAX(c->sides[0].unread, c->sides[1].unread);
    compare_nodes(c);
    compare_entries(c, list_operators);
    compare_entries(c, list_parameters);
    compare_interface(c, ITEM_INPUT, "input");
    compare_interface(c, ITEM_OUTPUT, "output");
    compare_entries(c, list_opsets);
    add_if_different(c, "ir_version", "", arena_printf(&c->arena, "%" PRId64, a->ir_version),
                     arena_printf(&c->arena, "%" PRId64, b->ir_version));
    compare_entries(c, list_metadata);
    c->result.verdict = c->result.changes ? "different" : c->result.unread ? "unproven" : "same";
    return a->ctx->failure;
}

osg_status osg_diff_models(osg_diff **out, osg_model *a, osg_model *b)
{
    return osg_diff_at_sizes(out, a, b, NULL, 0);
}

osg_status osg_diff_at_sizes(osg_diff **out, osg_model *a, osg_model *b, const osg_dim_size *sizes,
                             size_t size_count)
{
    *out = NULL;
    if (a->ctx != b->ctx)
        return fail(a->ctx, OSG_ERR_ARGUMENT, "to compare two models, load them into one context");
    TRY(check_sizes(a, b, sizes, size_count));
    comparer *c = heap_alloc(a->ctx, sizeof *c);
    if (!c)
        return OSG_ERR_MEMORY;
    *c = (comparer){.arena = {a->ctx},
                    .words = {&c->arena},
                    .detail = {&c->arena},
                    .entries_by_name = {a->ctx},
                    .last = &c->result.changes};
    osg_status status = compare_models(c, a, b);
    if (status == OSG_OK && c->result.changes)
        status = compare_costs(c, sizes, size_count);
    if (status == OSG_OK)
        *out = &c->result;
    else
        osg_diff_free(&c->result);
    return status;
}

void osg_diff_free(osg_diff *diff)
{
    comparer *c = (comparer *)diff;

    if (!c)
        return;
    arena_free(&c->arena);
    heap_free(c->arena.ctx, c);
}
