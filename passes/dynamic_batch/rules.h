/* What each operator does with a batch. */
#ifndef DYNAMIC_BATCH_RULES_H
#define DYNAMIC_BATCH_RULES_H

#include "batch.h"

/* Sets of inputs. The last bit stands for all further ones too. */
#define INPUT(i) (1U << MIN(i, 31))
#define ALL_INPUTS (~0U)

/* An axis that an operator treats position by position, as each operand has it, or -1. */
typedef struct lane {
    int *in, *out;
    unsigned broadcasts; /* the inputs that may have dim 1 there */
} lane;

/* Fills in the lane of the first output's `axis`, which `out` has for every output already. The
 * walk checks that its dim is the same in all operands. */
typedef bool lane_finder(promoter *p, const osg_node *node, int axis, lane *l);

/* Edits the operands that spell out the dim of `axis`, which becomes `dim`. */
typedef void lane_repair(promoter *p, osg_node *node, int axis, dim size);

/* Promotes the node, or edits nothing and returns false. */
typedef bool attempt(promoter *p, osg_node *node);

typedef struct batch_rule {
    const char *ops;
    lane_finder *lane;
    lane_repair *repair;
    attempt *lift;  /* 1 -> N where no lane will do: gives the node an extra axis */
    attempt *along; /* else: it works along the batch's axis, but may keep samples apart */

    /* For operators that have a walk of their own. */
    osg_status (*promote)(promoter *p, osg_node *node);

    unsigned inputs; /* for `lane`: those that have the axis */
    const char *why; /* there is no rule, or what the rule cannot do */
} batch_rule;

/* rules.c. The first is never NULL; the second is if the operator has neither rule nor reason. */
const batch_rule *batch_rule_for(const osg_node *node);
const batch_rule *batch_rule_of(const op_def *op);
extern const char shared_weights[];

/* contrib.c: the rules of other domains, up to one without `ops`. */
extern const batch_rule contrib_batch_rules[];

/* promote.c */
bool find_lane(promoter *p, const osg_node *node, int axis, lane *l);

/* lanes.c */
lane_finder any_axis, first_axis, other_axis, earlier_axis, before_matrices, broadcast_lane,
    batch_norm_lane, loss_lane, attention_lane, softmax_lane, quantize_lane, reduce_lane,
    squeeze_lane, unsqueeze_lane, transpose_lane, gather_lane, gather_nd_lane, scatter_nd_lane,
    one_hot_lane, reverse_lane, matmul_lane, gemm_lane, einsum_lane, recurrent_lane, dft_lane,
    ngram_lane;

/* The node's `axis`, counted from the front of a tensor of that rank. */
int axis_of(const osg_node *node, int rank);

/* The axis of an input that broadcasts to `axis` of the first output; negative if none. */
int aligned(promoter *p, const osg_node *node, size_t index, int axis);

/* The position of `axis` in the list; -1 if it is not there, -2 if the list is unknown. */
int entry_in(int_list axes, int axis, int rank);

/* The `axes` of a node, also where the standard supplies them. */
int_list axes_of(promoter *p, const osg_node *node);

/* sizes.c */
lane_finder slice_lane, pad_lane, expand_lane, resize_lane;
lane_repair repair_slice, repair_expand, repair_resize, repair_size;
attempt lift_split, slice_blocks, concat_blocks, split_blocks, tile_blocks;

/* uniform.c */
attempt decode_gather, decode_gather_nd, decode_scatter_nd;

/* lift.c */
attempt lift_broadcast, lift_clip, lift_transpose, lift_axis, lift_reduce, lift_slice, lift_pad,
    lift_tile, lift_expand, lift_front, lift_matmul, lift_gemm, lift_einsum, lift_random;

/* Moves `count` axes at `from` to before those at `to`, which is further to the front. */
osg_value *move_axes(promoter *p, osg_value *x, int rank, int from, int count, int to);

/* indexing.c */
attempt lift_gather, lift_gather_nd, lift_scatter_nd;

/* numbered.c */
osg_status promote_max_pool(promoter *p, osg_node *node);

/* shapes.c */
osg_status promote_reshape(promoter *p, osg_node *node);
osg_status promote_shape(promoter *p, osg_node *node);

/* control.c */
osg_status promote_if(promoter *p, osg_node *node);
osg_status promote_loop(promoter *p, osg_node *node);
osg_status promote_scan(promoter *p, osg_node *node);

#endif
