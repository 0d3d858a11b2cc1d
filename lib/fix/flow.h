/* The minimum cut between two sets of vertices, by maximum flow. */
#ifndef FIX_FLOW_H
#define FIX_FLOW_H

#include "base/arena.h"

enum { FLOW_SOURCE, FLOW_SINK, FLOW_FIRST_VERTEX };

#define UNCUTTABLE INT32_MAX

/* Edges come in pairs: the reverse of edge i is i ^ 1. Lists hold an edge's number plus 1. */
typedef struct flow_edge {
    size_t to, next;
    int64_t capacity_left;
} flow_edge;

typedef struct flow {
    arena *arena;
    size_t vertex_count;
    VEC(flow_edge) edges;
    size_t *first;
    size_t *reached_by; /* 0 for a vertex that the last search did not reach */
    size_t *queue;
} flow;

bool flow_start(flow *f, arena *a, size_t vertex_count);

/* A failed allocation is left on the context. */
void flow_link(flow *f, size_t from, size_t to, int64_t capacity);

/* Of the minimum cuts, finds the one that is nearest to `end`, the source or the sink:
 * `reached_by` then tells the vertices on that side of it. False if it has hundreds of edges. */
bool flow_cut(flow *f, size_t end);

#endif
