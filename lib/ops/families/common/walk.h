/* The loops that kernels share. Strides and offsets count elements. */
#ifndef OPS_FAMILIES_COMMON_WALK_H
#define OPS_FAMILIES_COMMON_WALK_H

#include "ops/rule.h"

enum { WALK_TRACKS = 4 };

/* Visits the positions of a shape in row-major order, and tracks their offsets in a few tensors:
 *
 *     for (walk w = walk_broadcast(c, y, a, b, NULL); !w.done; walk_next(&w))
 *         set_real(y, w.position, real_at(a, w.at[0]) + real_at(b, w.at[1]));
 */
typedef struct walk {
    bool done;
    int64_t position;
    int64_t at[WALK_TRACKS];
    int64_t *index; /* by axis */

    int rank, tracks;
    const int64_t *shape, *strides[WALK_TRACKS];
} walk;

walk walk_over(op_call *c, int rank, const int64_t *shape);

/* Adds a track, before the first step. */
void walk_track(walk *w, int64_t start, const int64_t *strides);

/* Over the shape of `out`, with a track for each of a, b and d that is not NULL. */
walk walk_broadcast(op_call *c, const fact *out, const fact *a, const fact *b, const fact *d);
void walk_next(walk *w);

/* Makes a walk that has not begun visit whole rows, as long as the strides allow, and returns their
 * length. `position` then counts rows, and `steps` gets each track's stride within one. */
int64_t walk_by_rows(walk *w, int64_t steps[WALK_TRACKS]);

/* Those of a dense tensor; and those that broadcast it to `rank` axes, 0 where its dim is 1. */
int64_t *strides_of(op_call *c, const fact *f);
int64_t *broadcast_strides(op_call *c, const fact *f, int rank);

/* Fills all of `to` from a view of `from`. `shape` need not be that of `to`, but has as many
 * elements; its rank has no limit. Strides may be 0 or negative. */
void copy_strided(op_call *c, fact *to, const fact *from, int64_t start, int rank,
                  const int64_t *shape, const int64_t *strides);

/* Copies a run of elements between tensors of one type. */
void copy_run(fact *to, int64_t to_offset, const fact *from, int64_t from_offset, int64_t count);

#endif
