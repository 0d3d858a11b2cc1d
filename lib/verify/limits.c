/* Sizes that ordinary trials never reach, and at which rewrites tend to go wrong. */
#include "verify/pair.h"

#include <string.h>

/* A trial must stay affordable, and attention costs the square of a length. */
enum { LONGEST_DIM = 4096, LARGEST_BATCH = 1 << 16, ORDINARY_BATCH = 3 };

static bool is_free(const symbol *s)
{
    return s->pinned < 0 && !s->given && !s->tied_to && !strpbrk(s->name, "+*");
}

static bool is_batch(const pair *p, const symbol *s)
{
    if (!s->leading || strstr(s->name, "batch"))
        return s->leading;
    for (const feed *f = p->feeds; f < p->feeds + p->feed_count; f++)
        if (f->rank >= 2 && f->dims[0].symbol != s && !(s->nameless && f->dims[0].symbol))
            return false;
    return true;
}

static bool is_side_of_image(const pair *p, const symbol *s)
{
    for (const feed *f = p->feeds; f < p->feeds + p->feed_count; f++) {
        if (f->rank < 4 || !f->dims[f->rank - 2].symbol)
            continue;
        const input_size *channels = &f->dims[1];
        bool has_channels = channels->symbol || channels->size == 1 || channels->size == 3;
        if (has_channels && f->dims[f->rank - 1].symbol &&
            (f->dims[f->rank - 1].symbol == s || f->dims[f->rank - 2].symbol == s))
            return true;
    }
    return false;
}

/* Slice has these as attributes before opset 10. */
static size_t slice_numbers(int64_t *out, const osg_node *node, size_t operand, const char *name)
{
    const osg_attr *attr = osg_node_attr(node, name);
    const osg_value *value = osg_node_input(node, operand);
    size_t count = attr && osg_attr_ints(attr) ? osg_attr_count(attr) : 0;

    if (count && count <= OSG_MAX_RANK) {
        memcpy(out, osg_attr_ints(attr), count * sizeof *out);
        return count;
    }
    return value && osg_inferred_ints(out, &count, OSG_MAX_RANK, value) ? count : 0;
}

static void note_bound(pair *p, osg_dim dim, int64_t bound)
{
    symbol *s = dim.name ? pair_symbol(p, dim.name) : NULL;

    if (!s && dim.name && p->chunk && !strcmp(dim.name, p->batch.name))
        s = &p->batch;
    /* A dim such as "past+1" is at least as long as its symbol. */
    for (symbol *part = p->symbols; !s && dim.name && part; part = part->next)
        s = strstr(dim.name, part->name) ? part : NULL;
    int64_t most = s && s->leading ? LARGEST_BATCH : LONGEST_DIM;
    if (!s || bound < -most || bound > most)
        return;
    bound = bound < 0 ? -bound : bound;
    s->slice_bound = bound > s->slice_bound ? bound : s->slice_bound;
}

static void note_slice(pair *p, const osg_node *node, size_t operand, const char *name)
{
    int64_t bounds[OSG_MAX_RANK], axes[OSG_MAX_RANK];
    const osg_value *data = osg_node_input(node, 0);
    size_t count = slice_numbers(bounds, node, operand, name);
    size_t named = slice_numbers(axes, node, 3, "axes");
    int rank = data ? osg_inferred_rank(data) : -1;

    for (size_t i = 0; i < count; i++) {
        int64_t axis = i < named ? axes[i] : (int64_t)i;
        if (axis >= -rank && axis < rank)
            note_bound(p, osg_inferred_dim(data, (int)((axis + rank) % rank)), bounds[i]);
    }
}

static void note_slices(pair *p, const osg_graph *graph)
{
    for (osg_node *node = graph->first; node; node = node->next) {
        if (!strcmp(osg_node_op_type(node), "Slice")) {
            note_slice(p, node, 1, "starts");
            note_slice(p, node, 2, "ends");
        }
        for (size_t i = 0; i < osg_node_attr_count(node); i++)
            if (osg_attr_graph(osg_node_attr_at(node, i), 0))
                note_slices(p, osg_attr_graph(osg_node_attr_at(node, i), 0));
    }
}

static size_t add_beyond_slices(limit *to, const symbol *s)
{
    if (!is_free(s) || s->slice_bound < ORDINARY_BATCH)
        return 0;
    *to = (limit){s, s->slice_bound + 3};
    return 1;
}

bool list_limits(limit **out, size_t *count, pair *p)
{
    size_t most = 1;

    for (const symbol *s = p->symbols; s; s = s->next)
        most += 2;
    if (!(*out = arena_array(&p->v->arena, most, sizeof **out)))
        return pair_out_of_memory(p);
    note_slices(p, p->model[A]->graph);
    note_slices(p, p->model[B]->graph);
    *count = p->chunk ? add_beyond_slices(*out, &p->batch) : 0;
    for (const symbol *s = p->symbols; s; s = s->next) {
        if (s->taken_for_batch)
            (*out)[(*count)++] = (limit){s, p->chunk + 2};
        else if (is_free(s) && !is_batch(p, s) && !is_side_of_image(p, s))
            (*out)[(*count)++] = (limit){s, 0};
        *count += add_beyond_slices(*out + *count, s);
    }
    return true;
}
