/* The peak of live activations. A tensor lives from its node to its last reader. Where dims are
 * symbolic the peak may move with them, so it is the maximum of the steps that no other covers. */
#include "costs.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PEAKS = 64 };

typedef struct death {
    const osg_value *value;
    struct death *next;
} death;

typedef struct peak_finder {
    arena *scratch;
    amount live, peaks[MOST_PEAKS];
    size_t count;
    double highest;
    const item *where;
} peak_finder;

/* What a body reads lives until the node that has the body is done. */
static uint32_t last_reader(const outline *o, uint32_t id, uint32_t port)
{
    const item *it = &o->items[id];
    uint32_t last = id;

    for (size_t i = 0; i < it->use_count; i++) {
        uint32_t user = it->uses[i].item;
        while (user && o->items[user].graph != it->graph)
            user = o->items[user].owner;
        if (it->uses[i].port == port)
            last = MAX(last, user);
    }
    return last;
}

static void note_step(peak_finder *f, const item *it)
{
    for (size_t i = 0; i < f->count; i++)
        if (amount_covers(&f->peaks[i], &f->live))
            return;
    for (size_t i = f->count; i-- > 0;) {
        if (amount_covers(&f->live, &f->peaks[i])) {
            amount spare = f->peaks[i];
            f->peaks[i] = f->peaks[--f->count];
            f->peaks[f->count] = spare;
        }
    }
    if (f->count < MOST_PEAKS)
        amount_copy(f->scratch, &f->peaks[f->count++], &f->live);
    else
        f->live.incomplete = true;
    double height = amount_typical(&f->live);
    if (height > f->highest) {
        f->highest = height;
        f->where = it;
    }
}

static osg_amount publish_peak(arena *results, const peak_finder *f)
{
    const char *formulas[MOST_PEAKS];
    osg_amount peak = amount_publish(results, &f->peaks[0]);
    text t = {results};

    peak.complete = !f->live.incomplete;
    if (f->count < 2)
        return peak;
    for (size_t i = 0; i < f->count; i++)
        formulas[i] = amount_publish(f->scratch, &f->peaks[i]).formula;
    qsort(formulas, f->count, sizeof *formulas, compare_texts);
    for (size_t i = 0; i < f->count; i++)
        text_add(&t, "%s%s", i ? ", " : "max(", formulas[i]);
    text_add(&t, ")");
    return (osg_amount){text_string(&t), -1, peak.complete};
}

void find_peak(osg_costs *out, const census *c)
{
    const outline *o = c->outline;
    peak_finder f = {o->arena};
    death **deaths = NEW_ARRAY(o->arena, death *, o->count);

    for (uint32_t step = 0; deaths && step < o->ordered; step++) {
        uint32_t id = o->order[step];
        const item *it = &o->items[id];
        for (uint32_t port = 0; c->varies[id] && !c->dead[id] && port < item_result_count(it);
             port++) {
            death **list = &deaths[last_reader(o, id, port)];
            if (!item_result(it, port))
                continue;
            amount_add(o->arena, &f.live, bytes_of(item_result(it, port)));
            *list = arena_copy(o->arena, &(death){item_result(it, port), *list}, sizeof **list);
        }
        if (it->role == ITEM_NODE || it->role == ITEM_OUTPUT)
            note_step(&f, it);
        for (const death *d = deaths[id]; d; d = d->next) {
            dim_factors freed = bytes_of(d->value);
            freed.number = -freed.number;
            amount_add(o->arena, &f.live, freed);
        }
    }
    out->peak_bytes = publish_peak(c->results, &f);
    out->peak_node = f.where && f.where->node ? arena_strdup(c->results, item_name(f.where)) : NULL;
}
