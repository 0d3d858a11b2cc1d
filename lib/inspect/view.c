#include "view.h"

#include <string.h>

static void add_mark(view *v, uint32_t id, const osg_finding *finding)
{
    osg_mark **at = &v->marks[id];

    for (; *at; at = &(*at)->next)
        if ((*at)->finding == finding)
            return;
    *at = arena_copy(v->outline->arena, &(osg_mark){NULL, finding}, sizeof **at);
}

static void mark_place(view *v, const uint32_t *nodes, const osg_finding *f, const osg_place *place)
{
    const outline *o = v->outline;
    uint32_t id = place->node ? nodes[place->node->id] : source_of(o, place->value).item;
    const item *it = &o->items[id];
    bool passed_on = false;

    /* A constant is shown within its users, and what is said of an output belongs to the output. */
    for (size_t i = 0; i < it->use_count; i++) {
        const item *user = &o->items[it->uses[i].item];
        if (is_used_constant(it) || (it->node && !place->node && user->value == place->value)) {
            add_mark(v, it->uses[i].item, f);
            passed_on = true;
        }
    }
    if (!passed_on)
        add_mark(v, id, f);
}

static void mark_findings(view *v, const osg_findings *findings)
{
    const outline *o = v->outline;
    uint32_t *nodes = NEW_ARRAY(o->arena, uint32_t, o->model->node_ids);
    const osg_finding *f;

    if (!nodes)
        return;
    EACH_ITEM (id, o)
        if (o->items[id].node)
            nodes[o->items[id].node->id] = id;
    for (size_t i = 0; (f = osg_findings_at(findings, i)); i++)
        for (size_t k = 0; k < f->place_count; k++)
            mark_place(v, nodes, f, &f->places[k]);
}

/* An item's own name, then those of its results; "" where there is none, NULL past the last. */
static const char *name_at(const item *it, size_t index)
{
    if (!index)
        return it->role == ITEM_FUNCTION ? item_name(it) : it->node ? osg_node_name(it->node) : "";
    if (index > item_result_count(it))
        return NULL;
    return item_result(it, index - 1) ? osg_value_name(item_result(it, index - 1)) : "";
}

static bool find_named(view *v, const char *name)
{
    bool found = false;
    const char *own;

    EACH_ITEM (id, v->outline)
        for (size_t i = 0; (own = name_at(&v->outline->items[id], i)); i++)
            if (*own && !strcmp(own, name))
                found = v->named[id] = true;
    /* The text form puts a % before a value's name. */
    return found || (name[0] == '%' && find_named(v, name + 1));
}

static osg_status refuse_name(const outline *o, const char *wanted)
{
    nearest n = {wanted};
    const char *name;

    EACH_ITEM (id, o)
        for (size_t i = 0; (name = name_at(&o->items[id], i)); i++)
            if (*name)
                nearest_offer(&n, name);
    return fail(o->model->ctx, OSG_ERR_RECIPE, "no node or tensor is named \"%s\"%s%s%s", wanted,
                n.best ? "; the nearest is \"" : "", n.best ? n.best : "", n.best ? "\"" : "");
}

typedef struct search {
    view *view;
    uint32_t *queue, count;
    bool *seen;
} search;

static void reach(search *s, uint32_t id)
{
    if (id && !s->seen[id]) {
        s->seen[id] = s->view->shown[id] = true;
        s->queue[s->count++] = id;
    }
}

/* Breadth first from the named items and their bodies. */
static void explore(view *v, bool forwards, uint32_t depth)
{
    const outline *o = v->outline;
    search s = {v, NEW_ARRAY(o->arena, uint32_t, o->count), 0, NEW_ARRAY(o->arena, bool, o->count)};

    if (!s.queue || !s.seen)
        return;
    EACH_ITEM (id, o)
        for (uint32_t inner = id; v->named[id] && inner < o->items[id].end; inner++)
            reach(&s, inner);
    for (uint32_t next = 0; depth && next < s.count; depth--) {
        for (uint32_t end = s.count; next < end; next++) {
            const item *it = &o->items[s.queue[next]];
            for (size_t i = 0; i < (forwards ? it->use_count : it->operand_count); i++)
                reach(&s, (forwards ? it->uses : it->operands)[i].item);
            if (!forwards && it->role == ITEM_INPUT)
                reach(&s, it->owner);
        }
    }
}

osg_status view_choose(view *v, const outline *o, const osg_findings *findings,
                       const osg_view *wanted)
{
    *v = (view){o, NEW_ARRAY(o->arena, bool, o->count), NEW_ARRAY(o->arena, bool, o->count),
                NEW_ARRAY(o->arena, osg_mark *, o->count)};
    if (!v->named || !v->shown || !v->marks)
        return OSG_ERR_MEMORY;
    if (wanted->part != OSG_VIEW_ALL && !wanted->name)
        return fail(o->model->ctx, OSG_ERR_ARGUMENT, "a view of a part of the graph needs a name");
    if (wanted->part == OSG_VIEW_ALL)
        memset(v->shown, true, o->count);
    else if (!find_named(v, wanted->name))
        return refuse_name(o, wanted->name);
    else
        explore(v, false, wanted->part == OSG_VIEW_AROUND ? wanted->depth : UINT32_MAX);
    if (wanted->part == OSG_VIEW_AROUND)
        explore(v, true, wanted->depth);
    /* What lies in a body is shown within the nodes around it. */
    for (uint32_t id = o->count; id-- > 1;)
        v->shown[o->items[id].owner] |= v->shown[id];
    v->shown[0] = false;
    mark_findings(v, findings);
    return o->model->ctx->failure;
}

bool view_lists(const view *v, uint32_t id)
{
    return v->shown[id] && (v->named[id] || !is_used_constant(&v->outline->items[id]));
}

bool view_borrows(const view *v, uint32_t id, uint32_t port)
{
    const item *it = &v->outline->items[id];

    for (size_t i = 0; !v->shown[id] && !is_used_constant(it) && i < it->use_count; i++)
        if (it->uses[i].port == port && v->shown[it->uses[i].item])
            return true;
    return false;
}
