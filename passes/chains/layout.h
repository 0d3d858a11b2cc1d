/* What the passes on shapes and layouts share: reading a Transpose or a Slice, and finding the one
 * node that gives a tensor another shape. */
#ifndef PASSES_CHAINS_LAYOUT_H
#define PASSES_CHAINS_LAYOUT_H

#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "rewrite/opencv.h"

/* The most indices that a rewrite spells out for a Gather. */
enum { MOST_INDICES = SMALL_DATA };

static inline bool same_dim(dim a, dim b)
{
    return osg_dim_equal(a, b) == YES;
}

/* Whether `y` is `x` with the one axis replaced by any number of others. */
bool differs_only_at(const fact *x, const fact *y, int64_t axis);

/* Whether the operator takes a first input of that type, in runtimes too. */
bool takes_type(const osg_rewriter *rw, const char *op_type, osg_dtype type);

/* The value's producer if the table knows it, it is valid, and the recipe allows it; or NULL. */
osg_node *usable_producer(const osg_rewriter *rw, const osg_value *value);

/* Whether removing the value's one reader, in the visited graph, also removes its producer. */
bool dies_with_reader(const osg_rewriter *rw, const osg_value *value);

/* Axis i of the output is axis at[i] of the input. */
typedef struct permutation {
    int rank;
    int64_t at[OSG_MAX_RANK];
} permutation;

/* False unless the node, which may be NULL, is a Transpose whose permutation is known. */
bool read_permutation(permutation *p, const osg_node *node);
permutation permutation_then(const permutation *first, const permutation *second);
permutation permutation_inverse(const permutation *p);
bool permutation_is_identity(const permutation *p);
bool moves_only_ones(const permutation *p, const dim *dims);

/* Gives `x` itself for the identity. */
osg_value *emit_permuted(osg_rewriter *rw, osg_value *x, const permutation *p);

/* Whether the node, which may be NULL, keeps its input's elements in order. */
bool keeps_order(const osg_node *node);

typedef enum reshape_form {
    AS_IT_IS,
    BY_UNSQUEEZE,
    BY_SQUEEZE,
    BY_FLATTEN,
    BY_RESHAPE
} reshape_form;

typedef struct reshaping {
    reshape_form form;
    int count;
    int64_t list[OSG_MAX_RANK]; /* the axes, the axis or the shape */
    bool allows_zero, needs_batch;
} reshaping;

/* Plans a Reshape with a constant shape that gives `x` these dims. `deduced` is the entry that is
 * already -1 in the model, or negative if there is none. */
bool plan_constant_shape(reshaping *r, const osg_rewriter *rw, const fact *x, const dim *dims,
                         int rank, int deduced);

/* The same with whichever operator suits best, and needs no other node. */
bool plan_reshaping(reshaping *r, osg_rewriter *rw, const fact *x, const dim *dims, int rank,
                    int deduced);
int deduced_entry(const osg_rewriter *rw, const osg_node *node);
osg_value *emit_reshaping(osg_rewriter *rw, osg_value *x, const reshaping *r);

/* A constant's elements under other dims. Data on disk is not read. */
osg_value *emit_view(osg_rewriter *rw, osg_value *constant, const int64_t *shape, int rank);

/* What a Slice takes of one axis. */
typedef struct cut {
    int64_t axis, start, end, step;
} cut;

typedef struct cut_list {
    int count;
    cut at[OSG_MAX_RANK];
} cut_list;

/* False unless the node, which may be NULL, is a Slice with known operands. Axes count from the
 * front, and so do bounds, clamped, where the dim is a number and the step positive. */
bool read_cuts(cut_list *cuts, osg_rewriter *rw, const osg_node *node);
osg_value *emit_cuts(osg_rewriter *rw, osg_value *x, const cut_list *cuts);

/* OpenCV 4.6 ignores sizes that are an input, and makes equal parts. */
bool split_stops_opencv(osg_rewriter *rw, const int64_t *sizes, size_t count);
osg_node *emit_split(osg_rewriter *rw, osg_value *x, int64_t axis, const int64_t *sizes,
                     size_t count);

/* A pass's `run` that makes its state an empty map. */
osg_status start_with_map(osg_rewriter *rw);

#endif
