/* What each operator does with a batch. */
#ifndef DYNAMIC_BATCH_RULES_H
#define DYNAMIC_BATCH_RULES_H

#include "batch.h"

/* Sets of inputs. The last bit stands for all further ones too. */
#define INPUT(i) (1U << MIN(i, 31))
#define ALL_INPUTS (~0U)

/* An axis along which an operator treats each position alone, so that it can hold the batch. `in`
 * and `out` give its number in each input and output, or -1 if that has no such axis. */
typedef struct free_axis {
    int *in, *out;
    unsigned broadcasts; /* the inputs that may have dim 1 there */
} free_axis;

/* Whether the first output's `axis` is free, and if so where the other operands have it. `out`
 * starts as `axis` for every output. The walk checks that its dim is the same in all operands. */
typedef bool axis_finder(promoter *p, const osg_node *node, int axis, free_axis *found);

/* Edits the operands that spell out the dim of `axis`, which becomes `size`. */
typedef void size_repair(promoter *p, osg_node *node, int axis, dim size);

/* Promotes the node, or edits nothing and returns false. */
typedef bool attempt(promoter *p, osg_node *node);

typedef struct batch_rule {
    const char *ops;
    axis_finder *free_axis;
    size_repair *repair;
    attempt *add_axis; /* 1 -> N: gives the operands an extra axis for the batch */
    attempt *along;    /* B -> 1, N -> N: along the batch axis, yet keeps samples apart */

    /* For operators that have a walk of their own. */
    osg_status (*promote)(promoter *p, osg_node *node);

    unsigned inputs; /* the inputs that have the free axis */
    const char *why; /* the reason to give when the rule fails, or there is none */
} batch_rule;

/* rules.c. The first is never NULL; the second is if the operator has neither rule nor reason. */
const batch_rule *batch_rule_for(promoter *p, const osg_node *node);
const batch_rule *batch_rule_of(const op_def *op);
extern const char shared_weights[];

/* contrib.c: the rules of other domains, up to one without `ops`. */
extern const batch_rule contrib_batch_rules[];

/* walk.c */
bool find_free_axis(promoter *p, const osg_node *node, int axis, free_axis *found);

/* free_axes.c */
axis_finder any_axis, first_axis, other_axis, earlier_axis, before_matrices, free_in_broadcast,
    free_in_batch_norm, free_in_loss, free_in_attention, free_in_softmax, free_in_quantize,
    free_in_reduce, free_in_squeeze, free_in_unsqueeze, free_in_transpose, free_in_gather,
    free_in_gather_nd, free_in_scatter_nd, free_in_one_hot, free_in_reverse, free_in_matmul,
    free_in_gemm, free_in_einsum, free_in_recurrent, free_in_dft, free_in_ngram;

/* The node's `axis`, counted from the front of a tensor of that rank. */
int axis_of(const osg_node *node, int rank);

/* The axis of an input that broadcasts to `axis` of the first output; negative if none. */
int aligned(promoter *p, const osg_node *node, size_t index, int axis);

/* The position of `axis` in the list; -1 if it is not there, -2 if the list is unknown. */
int entry_in(osg_ints axes, int axis, int rank);

/* The `axes` of a node, also where the standard supplies them. */
osg_ints axes_of(promoter *p, const osg_node *node);

/* sizes.c */
axis_finder free_in_slice, free_in_pad, free_in_expand, free_in_resize;
size_repair repair_slice, repair_expand, repair_resize, repair_size;
attempt add_axis_split, slice_blocks, concat_blocks, split_blocks, tile_blocks;

/* shared_values.c */
attempt decode_gather, decode_gather_nd, decode_scatter_nd;

/* add_axis.c */
attempt add_axis_broadcast, add_axis_clip, add_axis_transpose, shift_axis, add_axis_reduce,
    add_axis_slice, add_axis_pad, add_axis_tile, add_axis_expand, prepend_axis, add_axis_matmul,
    add_axis_gemm, add_axis_einsum, add_axis_random;

/* Moves `count` axes at `from` to before those at `to`, which is further to the front. */
osg_value *move_axes(promoter *p, osg_value *x, int rank, int from, int count, int to);

/* indexing.c */
attempt add_axis_gather, add_axis_gather_nd, add_axis_scatter_nd;

/* offsets.c */
osg_status promote_max_pool(promoter *p, osg_node *node);

/* shapes.c */
osg_status promote_reshape(promoter *p, osg_node *node);
osg_status promote_shape(promoter *p, osg_node *node);

/* control.c */
osg_status promote_if(promoter *p, osg_node *node);
osg_status promote_loop(promoter *p, osg_node *node);
osg_status promote_scan(promoter *p, osg_node *node);

#endif
