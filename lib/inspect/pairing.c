/* Two items become partners if each is the only one in its model with that fingerprint. Their
 * neighbours are tried next, so the pairing grows from both ends of a change and closes around it.
 * That goes from the strongest likeness to the weakest, in a fixed number of passes over the wires.
 *
 * A wrong pair makes the report longer, but hides nothing: each pair is compared afterwards. */
#include "fingerprint.h"

enum { FEW_USES = 8 };
static const uint32_t SEVERAL = UINT32_MAX;

typedef struct candidate {
    uint64_t key;
    uint32_t id;
    uint32_t holders[2];     /* in the first with this key: the item on each side, or SEVERAL */
    struct candidate *first; /* with this key */
} candidate;

/* Items of the second model that have one key form a list. */
typedef struct twin {
    uint64_t key;
    uint32_t head, next; /* the list's head is kept in the twin that the map holds */
} twin;

typedef struct pairing {
    osg_context *ctx;
    side *sides;
    uint32_t *pairs, pair_count; /* by their first halves, as they were made */
    uint32_t spread;             /* how many of them have had their neighbours tried */
    likeness weakest;            /* that a neighbour needs */
    uint32_t unpaired[2];

    candidate *candidates[2];
    size_t candidate_count[2];
    twin *twins;
} pairing;

static const item *item_at(const pairing *p, int s, uint32_t id)
{
    return &p->sides[s].outline->items[id];
}

static uint64_t print_of(const pairing *p, int s, uint32_t id, likeness level)
{
    return p->sides[s].prints[id].of[level];
}

/* Inputs and outputs are paired along with the graph that they belong to. */
static bool is_free(const pairing *p, int s, uint32_t id)
{
    const item *it = item_at(p, s, id);
    return id && !p->sides[s].partners[id] && !is_interface(it) && !is_used_constant(it);
}

static bool is_done(const pairing *p)
{
    return !p->unpaired[0] || !p->unpaired[1];
}

static void link_items(pairing *p, uint32_t a, uint32_t b)
{
    p->sides[0].partners[a] = b;
    p->sides[1].partners[b] = a;
    p->pairs[p->pair_count++] = a;
}

static void pair(pairing *p, uint32_t a, uint32_t b)
{
    if (!is_free(p, 0, a) || !is_free(p, 1, b))
        return;
    link_items(p, a, b);
    p->unpaired[0]--;
    p->unpaired[1]--;
}

static void pair_if_alike(pairing *p, uint32_t a, uint32_t b)
{
    if (print_of(p, 0, a, p->weakest) == print_of(p, 1, b, p->weakest))
        pair(p, a, b);
}

static void offer(pairing *p, int s, uint32_t id, uint64_t key)
{
    p->candidates[s][p->candidate_count[s]++] = (candidate){key, id};
}

static map_key hash_key(const uint64_t *hash)
{
    return (map_key){NULL, hash, sizeof *hash};
}

/* Joins the candidates whose key occurs once on each side, and forgets them all. */
static void join_unique(pairing *p, void (*join)(pairing *, uint32_t, uint32_t))
{
    map by_key = {p->ctx};

    if (p->candidate_count[0] && p->candidate_count[1] &&
        map_reserve(&by_key, p->candidate_count[0] + p->candidate_count[1])) {
        for (int s = 0; s < 2; s++) {
            for (size_t i = 0; i < p->candidate_count[s]; i++) {
                candidate *c = &p->candidates[s][i];
                void **first = map_slot(&by_key, hash_key(&c->key));
                c->first = *first = *first ? *first : c;
                uint32_t *holder = &c->first->holders[s];
                *holder = *holder && *holder != c->id ? SEVERAL : c->id;
            }
        }
        map_free(&by_key);
        for (size_t i = 0; i < p->candidate_count[0]; i++) {
            const uint32_t *holders = p->candidates[0][i].first->holders;
            if (holders[0] != SEVERAL && holders[1] != SEVERAL && holders[1])
                join(p, holders[0], holders[1]);
        }
    }
    p->candidate_count[0] = p->candidate_count[1] = 0;
}

/* The model's inputs or outputs go by name. If as many are left on each side, they were renamed. */
static void pair_interface(pairing *p, item_role role)
{
    for (int round = 0; round < 2; round++) {
        for (int s = 0; s < 2; s++) {
            EACH_ITEM (id, p->sides[s].outline) {
                const item *it = item_at(p, s, id);
                if (it->role == role && !it->owner && !p->sides[s].partners[id])
                    offer(p, s, id,
                          round ? mix(0, p->candidate_count[s]) : mix_text(0, item_name(it)));
            }
        }
        if (round && p->candidate_count[0] != p->candidate_count[1])
            p->candidate_count[0] = 0;
        join_unique(p, link_items);
    }
}

static void pair_body_interfaces(pairing *p, const uint32_t owners[2])
{
    for (int s = 0; s < 2; s++)
        for (uint32_t id = owners[s] + 1; id < item_at(p, s, owners[s])->end;
             id = item_at(p, s, id)->end)
            if (is_interface(item_at(p, s, id)) && !p->sides[s].partners[id])
                offer(p, s, id, print_of(p, s, id, SAME_OPERATOR));
    join_unique(p, link_items);
}

/* False if one side has no free users left. */
static bool pair_users(pairing *p, const uint32_t ids[2], likeness level)
{
    for (int s = 0; s < 2; s++) {
        const item *it = item_at(p, s, ids[s]);
        for (const wire *use = it->uses; use < it->uses + it->use_count; use++)
            if (is_free(p, s, use->item))
                offer(p, s, use->item,
                      mix(mix(print_of(p, s, use->item, level), use->port), use->operand));
    }
    bool any = p->candidate_count[0] && p->candidate_count[1];
    join_unique(p, pair);
    return any;
}

/* Looks one node further, past a user that was inserted, removed or replaced. */
static void pair_beyond_users(pairing *p, const uint32_t ids[2])
{
    for (int s = 0; s < 2; s++) {
        const item *it = item_at(p, s, ids[s]);
        for (size_t i = 0; it->use_count <= FEW_USES && i < it->use_count; i++) {
            uint32_t id = it->uses[i].item;
            const item *user = item_at(p, s, id);
            if (!is_free(p, s, id))
                continue;
            offer(p, s, id, print_of(p, s, id, SAME_NODE));
            for (size_t k = 0; user->use_count <= FEW_USES && k < user->use_count; k++)
                if (is_free(p, s, user->uses[k].item))
                    offer(p, s, user->uses[k].item, print_of(p, s, user->uses[k].item, SAME_NODE));
        }
    }
    join_unique(p, pair);
}

static void spread(pairing *p)
{
    while (p->spread < p->pair_count) {
        uint32_t first = p->pairs[p->spread++], ids[2] = {first, p->sides[0].partners[first]};
        const item *a = item_at(p, 0, ids[0]), *b = item_at(p, 1, ids[1]);
        likeness level = SAME_CONTEXT;

        pair_body_interfaces(p, ids);
        pair_if_alike(p, a->owner, b->owner);
        for (size_t i = 0; i < a->input_count && i < b->input_count; i++)
            pair_if_alike(p, a->operands[i].item, b->operands[i].item);
        while (level <= p->weakest && pair_users(p, ids, level))
            level++;
        if (level == LIKENESSES)
            pair_beyond_users(p, ids);
    }
}

/* From now on that likeness suffices for a neighbour, so all pairs get another turn. */
static void spread_from_all(pairing *p, likeness weakest)
{
    p->weakest = weakest;
    if (!is_done(p))
        p->spread = 0;
    spread(p);
}

static void pair_unique(pairing *p, likeness level, bool by_name)
{
    for (int s = 0; s < 2 && !is_done(p); s++) {
        EACH_ITEM (id, p->sides[s].outline) {
            if (!is_free(p, s, id))
                continue;
            uint64_t key = print_of(p, s, id, level);
            offer(p, s, id, by_name ? mix_text(key, item_name(item_at(p, s, id))) : key);
        }
    }
    join_unique(p, pair);
}

/* With `wired`, equal only for items that read partners and lie in partners' bodies. */
static uint64_t twin_key(const pairing *p, int s, uint32_t id, likeness level, bool wired)
{
    const item *it = item_at(p, s, id);
    const uint32_t *partners = p->sides[0].partners;
    uint64_t key = print_of(p, s, id, level);

    if (!wired)
        return key;
    for (const wire *in = it->operands; in < it->operands + it->input_count; in++)
        if (!is_used_constant(item_at(p, s, in->item)))
            key = mix(mix(key, s ? in->item : partners[in->item]), in->port);
    return mix(key, s ? it->owner : partners[it->owner]);
}

/* Among items that nothing tells apart, takes the first of each side. Each such choice spreads
 * before the next is made, so that parallel branches are not crossed. */
static void pair_twins(pairing *p, likeness level, bool wired)
{
    map lists = {p->ctx};

    if (is_done(p) || !map_reserve(&lists, p->unpaired[1]))
        return;
    for (uint32_t b = p->sides[1].outline->count; b-- > 1;) {
        if (!is_free(p, 1, b))
            continue;
        p->twins[b] = (twin){twin_key(p, 1, b, level, wired)};
        void **slot = map_slot(&lists, hash_key(&p->twins[b].key));
        twin *list = *slot = *slot ? *slot : &p->twins[b];
        p->twins[b].next = list->head;
        list->head = b;
    }
    EACH_ITEM (a, p->sides[0].outline) {
        if (!is_free(p, 0, a))
            continue;
        twin *list = map_get(&lists, hash_key(&(uint64_t){twin_key(p, 0, a, level, wired)}));
        while (list && list->head && !is_free(p, 1, list->head))
            list->head = p->twins[list->head].next;
        pair(p, a, list ? list->head : 0);
        spread(p);
    }
    map_free(&lists);
}

static pairing start_pairing(side sides[2])
{
    arena *a = sides[0].outline->arena;
    pairing p = {a->ctx, sides, NEW_ARRAY(a, uint32_t, sides[0].outline->count),
                 .twins = NEW_ARRAY(a, twin, sides[1].outline->count)};

    for (int s = 0; s < 2; s++) {
        size_t most = sides[s].outline->count + FEW_USES * (FEW_USES + 1), uses = 0;
        EACH_ITEM (id, sides[s].outline) {
            p.unpaired[s] += is_free(&p, s, id);
            uses = MAX(uses, item_at(&p, s, id)->use_count);
        }
        p.candidates[s] = NEW_ARRAY(a, candidate, most + uses);
    }
    return p;
}

bool pair_items(side sides[2])
{
    pairing p = start_pairing(sides);

    if (!p.pairs || !p.twins || !p.candidates[0] || !p.candidates[1])
        return false;
    pair_interface(&p, ITEM_INPUT);
    pair_interface(&p, ITEM_OUTPUT);
    take_fingerprints(&sides[0], true);
    take_fingerprints(&sides[1], false);

    pair_unique(&p, SAME_CONTEXT, false);
    spread_from_all(&p, SAME_CONTEXT);
    pair_twins(&p, SAME_CONTEXT, true);

    for (likeness level = SAME_SOURCES; level <= SAME_NODE; level++)
        pair_unique(&p, level, false);
    spread_from_all(&p, SAME_NODE);
    /* Exporters number their nodes, so a name counts only where the structure has not decided. */
    pair_unique(&p, SAME_NODE, true);
    spread(&p);
    pair_twins(&p, SAME_NODE, true);

    spread_from_all(&p, SAME_OPERATOR);
    pair_unique(&p, SAME_OPERATOR, true);
    spread(&p);
    pair_twins(&p, SAME_OPERATOR, true);
    pair_twins(&p, SAME_NODE, false);
    return p.ctx->failure == OSG_OK;
}
