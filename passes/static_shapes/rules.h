/* The rules. Each reads p->node and p->in, which it may change, and sets p->out. */
#ifndef STATIC_SHAPES_RULES_H
#define STATIC_SHAPES_RULES_H

#include "padding.h"

typedef osg_status padding_rule(padder *p);

/* rules.c: NULL if the operator has none. */
padding_rule *padding_rule_of(const op_def *op);

/* For an operator that works along the axes from `first` to before `end` of its first input, and
 * leaves the others where they are. */
osg_status pad_other_axes(padder *p, int first, int end);

/* layers.c */
padding_rule pad_elementwise, pad_first_input, pad_layer, pad_normalization, pad_quantize,
    pad_resize, pad_matmul, pad_gemm, pad_roi_align, pad_grid_sample, pad_trilu;

/* reductions.c */
padding_rule pad_reduce, pad_arg_reduce, pad_softmax, pad_cum_sum, pad_top_k;

/* shapes.c */
padding_rule pad_shape, pad_size, pad_reshape, pad_transpose, pad_expand, pad_constant_of_shape,
    pad_tile, pad_range;

/* The rows of an axis whose dim is `d` in the original, and `count` in this run. */
osg_status rows_for(rows **out, padder *p, dim d, osg_value *count);

/* An element of an integer input, as an INT64 scalar, and its formula. */
osg_value *element_of(padder *p, size_t input, int64_t index);
dim formula_of(padder *p, size_t input, int64_t index);

/* slices.c */
padding_rule pad_concat, pad_slice, pad_split, pad_pad;

/* indexing.c */
padding_rule pad_gather, pad_gather_nd, pad_gather_elements, pad_scatter_elements, pad_scatter_nd;

/* For a `y` that is the entries of `x` from `first` on along `axis`, or along no axis if -1. */
void keep_origin(padded *y, const padded *x, int axis, int64_t first);

/* filters.c */
padding_rule pad_non_zero, pad_compress, pad_suppression;

/* branches.c */
padding_rule pad_if;

#endif
