#include "fix/flow.h"

#include <string.h>

/* Each path costs a search of the graph, and so wide a cut would be of no use to anyone. */
enum { MOST_PATHS = 500 };

bool flow_start(flow *f, arena *a, size_t vertex_count)
{
    *f = (flow){.arena = a,
                .vertex_count = vertex_count,
                .first = NEW_ARRAY(a, size_t, vertex_count),
                .reached_by = NEW_ARRAY(a, size_t, vertex_count),
                .queue = NEW_ARRAY(a, size_t, vertex_count)};
    return f->first && f->reached_by && f->queue;
}

void flow_link(flow *f, size_t from, size_t to, int64_t capacity)
{
    if (!vec_reserve(f->arena, &f->edges, 2))
        return;
    f->edges.at[f->edges.count++] = (flow_edge){to, f->first[from], capacity};
    f->first[from] = f->edges.count;
    f->edges.at[f->edges.count++] = (flow_edge){from, f->first[to], 0};
    f->first[to] = f->edges.count;
}

/* Breadth first through the edges that have room: along them from the source, against them from
 * the sink. */
static void search(flow *f, size_t start)
{
    size_t count = 0, backwards = start == FLOW_SINK;

    memset(f->reached_by, 0, f->vertex_count * sizeof *f->reached_by);
    f->reached_by[start] = SIZE_MAX;
    f->queue[count++] = start;
    for (size_t i = 0; i < count; i++) {
        for (size_t e = f->first[f->queue[i]]; e; e = f->edges.at[e - 1].next) {
            size_t to = f->edges.at[e - 1].to;
            if (f->reached_by[to] || !f->edges.at[(e - 1) ^ backwards].capacity_left)
                continue;
            f->reached_by[to] = e;
            f->queue[count++] = to;
        }
    }
}

static size_t step_back(const flow *f, size_t vertex)
{
    return f->edges.at[(f->reached_by[vertex] - 1) ^ 1].to;
}

static void fill_path(flow *f)
{
    int64_t amount = UNCUTTABLE;

    for (size_t v = FLOW_SINK; v != FLOW_SOURCE; v = step_back(f, v))
        amount = MIN(amount, f->edges.at[f->reached_by[v] - 1].capacity_left);
    for (size_t v = FLOW_SINK; v != FLOW_SOURCE; v = step_back(f, v)) {
        f->edges.at[f->reached_by[v] - 1].capacity_left -= amount;
        f->edges.at[(f->reached_by[v] - 1) ^ 1].capacity_left += amount;
    }
}

bool flow_cut(flow *f, size_t end)
{
    for (int paths = 0; paths < MOST_PATHS; paths++) {
        search(f, FLOW_SOURCE);
        if (!f->reached_by[FLOW_SINK]) {
            search(f, end);
            return true;
        }
        fill_path(f);
    }
    return false;
}
