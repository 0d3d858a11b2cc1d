#include "compare.h"

#include "census.h"
#include "describe.h"
#include "pairing.h"

#include <inttypes.h>
#include <string.h>

typedef struct comparer {
    job *job;
    side sides[2];
    wire *stems[2]; /* of an item without a partner: the nearest one with, along first operands */
    phrase words, detail;
    comparison result;
    change **last;
} comparer;

static void add_change(comparer *c, const char *kind, const char *name, const char *before,
                       const char *after)
{
    change *added = JOB_ARRAY(c->job, change, 1);

    *added = (change){kind, name, before, after, c->detail.length ? phrase_keep(&c->detail) : NULL};
    *c->last = added;
    c->last = &added->next;
}

static void add_if_different(comparer *c, const char *kind, const char *name, const char *before,
                             const char *after)
{
    if (c->detail.length || !before || !after || strcmp(before, after))
        add_change(c, kind, name, before, after);
}

static phrase *next_detail(comparer *c)
{
    if (c->detail.length)
        say(&c->detail, ", ");
    return &c->detail;
}

static const item *item_in(const comparer *c, int s, uint32_t id)
{
    return &c->sides[s].outline->items[id];
}

static wire stem_of(const comparer *c, int s, wire operand)
{
    return c->sides[s].partners[operand.item] ? operand : c->stems[s][operand.item];
}

static void find_stems(comparer *c, int s)
{
    c->stems[s] = JOB_ARRAY(c->job, wire, c->sides[s].outline->count);
    EACH_ITEM(id, c->sides[s].outline)
    if (item_in(c, s, id)->input_count)
        c->stems[s][id] = stem_of(c, s, item_in(c, s, id)->operands[0]);
}

/* A node has not changed just because the one before it was replaced, inserted or removed: that
 * one is reported itself. */
static bool same_operand(const comparer *c, wire a, wire b)
{
    bool constant_a = is_operand(item_in(c, 0, a.item)),
         constant_b = is_operand(item_in(c, 1, b.item));

    if (constant_a || constant_b)
        return constant_a && constant_b &&
               c->sides[0].prints[a.item].settings == c->sides[1].prints[b.item].settings;
    if (!a.item || !b.item)
        return a.item == b.item;
    if (!c->sides[0].partners[a.item] && !c->sides[1].partners[b.item])
        return true;
    a = stem_of(c, 0, a);
    b = stem_of(c, 1, b);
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
                say(next_detail(c), "attribute %s", osg_attr_name(attr));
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
            say(next_detail(c), "its source");
        else
            say(next_detail(c), "input %zu", i);
    }
    bool of_model = is_port(a) && !a->owner; /* its default is part of the interface */
    if (!of_model && c->sides[0].prints[id].settings != c->sides[1].prints[partner].settings) {
        if (a->role == ITEM_NODE)
            compare_attrs(c, (const item *[]){a, b});
        else
            say(next_detail(c), a->role == ITEM_FUNCTION ? "defaults or opsets" : "values");
    }
    if (results_fingerprint(a) != results_fingerprint(b))
        say(next_detail(c), "outputs");
    if (!a->owner != !b->owner || c->sides[0].partners[a->owner] != b->owner ||
        strcmp(a->body, b->body))
        say(next_detail(c), "the graph that it is in");
}

static const char *line_of(comparer *c, int s, uint32_t id)
{
    say_item(&c->words, c->sides[s].outline, item_in(c, s, id), false);
    return phrase_keep(&c->words);
}

/* Inputs and outputs come and go with their body, or are part of the interface. */
static void report_unpaired(comparer *c, int s, uint32_t id)
{
    const item *it = item_in(c, s, id);

    if (c->sides[s].partners[id] || is_operand(it) ||
        (is_port(it) && !c->sides[s].partners[it->owner]))
        return;
    const char *line = line_of(c, s, id);
    add_change(c, "node", item_name(it), s ? NULL : line, s ? line : NULL);
    ++*(s ? &c->result.added : &c->result.removed);
}

/* In the first model's order, with what was added before the next node that both have. */
static void compare_nodes(comparer *c)
{
    uint32_t next = 1;

    find_stems(c, 0);
    find_stems(c, 1);
    EACH_ITEM(id, c->sides[0].outline)
    {
        const item *it = item_in(c, 0, id);
        uint32_t partner = c->sides[0].partners[id];
        report_unpaired(c, 0, id);
        if (!partner)
            continue;
        for (; next < partner; next++)
            report_unpaired(c, 1, next);
        compare_partners(c, id);
        if (c->detail.length) {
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

/* What a model has by name, such as its opsets. Of two entries of a name, the last holds. */
typedef struct entry {
    const char *name, *value;
} entry;

typedef struct entries {
    entry *at;
    size_t count;
} entries;

static void compare_entries(comparer *c, const char *kind,
                            entries (*list)(phrase *, const outline *))
{
    entries both[2] = {list(&c->words, c->sides[0].outline), list(&c->words, c->sides[1].outline)};
    lookup places = {0};

    lookup_reset(c->job, &places, both[0].count + both[1].count);
    for (int s = 0; s < 2; s++)
        for (size_t i = 0; i < both[s].count; i++)
            lookup_add(&places, mix_text(0, both[s].at[i].name))[s] = i + 1;
    for (int s = 0; s < 2; s++) {
        for (size_t i = 0; i < both[s].count; i++) {
            const uint32_t *at = lookup_find(&places, mix_text(0, both[s].at[i].name));
            if (at[s] == i + 1 && !(s && at[0]))
                add_if_different(c, kind, both[s].at[i].name,
                                 at[0] ? both[0].at[at[0] - 1].value : NULL,
                                 at[1] ? both[1].at[at[1] - 1].value : NULL);
        }
    }
}

static entries list_tallies(phrase *p, tallies all, bool with_size)
{
    entries list = {JOB_ARRAY(p->job, entry, all.count), all.count};

    for (size_t i = 0; i < all.count; i++) {
        say(p, "%" PRIu64, all.at[i].count);
        if (with_size)
            say(p, " tensor%s, %" PRIu64 " bytes", all.at[i].count == 1 ? "" : "s",
                all.at[i].bytes);
        list.at[i] = (entry){all.at[i].name, phrase_keep(p)};
    }
    return list;
}

static entries list_operators(phrase *p, const outline *o)
{
    return list_tallies(p, count_operators(o), false);
}

static entries list_parameters(phrase *p, const outline *o)
{
    return list_tallies(p, count_parameters(o), true);
}

static entries list_opsets(phrase *p, const outline *o)
{
    const osg_graph *graph = osg_model_graph(o->model);
    entries list = {0};
    int version;

    while (osg_graph_import(&version, graph, list.count))
        list.count++;
    list.at = JOB_ARRAY(p->job, entry, list.count);
    for (size_t i = 0; i < list.count; i++) {
        const char *domain = osg_graph_import(&version, graph, i);
        say(p, "%d", version);
        list.at[i] = (entry){*domain ? domain : "ai.onnx", phrase_keep(p)};
    }
    return list;
}

static entries list_ir_version(phrase *p, const outline *o)
{
    entries list = {JOB_ARRAY(p->job, entry, 1), 1};

    say(p, "%" PRId64, osg_model_ir_version(o->model));
    list.at[0] = (entry){"", phrase_keep(p)};
    return list;
}

static entries list_metadata(phrase *p, const outline *o)
{
    size_t count = osg_model_metadata_count(o->model);
    entries list = {JOB_ARRAY(p->job, entry, count), count};

    for (size_t i = 0; i < count; i++) {
        list.at[i].name = osg_model_metadata_key(o->model, i);
        list.at[i].value = osg_model_metadata(o->model, list.at[i].name);
    }
    return list;
}

static const char *type_of_port(comparer *c, int s, uint32_t id)
{
    if (!id)
        return NULL;
    say_declared_type(&c->words, item_in(c, s, id)->value);
    return phrase_keep(&c->words);
}

static void compare_interface(comparer *c, item_role role, const char *kind)
{
    uint32_t previous = 0;

    for (int s = 0; s < 2; s++) {
        EACH_ITEM(id, c->sides[s].outline)
        {
            const item *it = item_in(c, s, id);
            uint32_t partner = c->sides[s].partners[id];
            if (it->role != role || it->owner || (s && partner))
                continue;
            if (partner) {
                if (strcmp(item_name(it), item_name(item_in(c, 1, partner))))
                    say(next_detail(c), "renamed to %s", item_name(item_in(c, 1, partner)));
                if (partner < previous)
                    say(next_detail(c), "now at position %" PRIu32, item_in(c, 1, partner)->index);
                if (c->sides[0].prints[id].settings != c->sides[1].prints[partner].settings)
                    say(next_detail(c), "its default");
                previous = partner;
            }
            add_if_different(c, kind, item_name(it), type_of_port(c, 0, s ? 0 : id),
                             type_of_port(c, 1, s ? id : partner));
        }
    }
}

comparison compare_models(const outline *a, const outline *b)
{
    job *j = a->job;
    comparer c = {j, {side_new(a), side_new(b)}, .words = {j}, .detail = {j}};

    c.last = &c.result.changes;
    pair_items(c.sides);
    c.result.unread = c.sides[c.sides[1].unread > c.sides[0].unread].unread;
    compare_nodes(&c);
    compare_entries(&c, "operator", list_operators);
    compare_entries(&c, "parameters", list_parameters);
    compare_interface(&c, ITEM_INPUT, "input");
    compare_interface(&c, ITEM_OUTPUT, "output");
    compare_entries(&c, "opset", list_opsets);
    compare_entries(&c, "ir_version", list_ir_version);
    compare_entries(&c, "metadata", list_metadata);
    return c.result;
}
