/* The conditions that only the rules in opencv.c use. opencv.h has those that cures share. */
#ifndef TARGET_OPENCV_CONDITIONS_H
#define TARGET_OPENCV_CONDITIONS_H

#include "target/opencv.h"

#define BROADCASTERS OPENCV_ARITHMETIC " " OPENCV_PAIRWISE
#define WINDOW_POOLS "MaxPool AveragePool"

bool opencv_has_empty_tensor(const osg_node *node);
bool opencv_gives_scalar(const osg_node *node);
bool opencv_uses_further_outputs(const osg_node *node);
bool opencv_has_further_outputs(const osg_node *node);
bool opencv_may_train(const osg_node *node);
bool opencv_has_axes(const osg_node *node);
bool opencv_has_several_exponents(const osg_node *node);
bool opencv_has_crossed_bounds(const osg_node *node);
bool opencv_sums_inner_axis(const osg_node *node);
bool opencv_counts_vector_from_back(const osg_node *node);
bool opencv_is_untransposed(const osg_node *node);
bool opencv_is_not_a_matrix(const osg_node *node);
bool opencv_multiplies_vector(const osg_node *node);
bool opencv_has_small_operand(const osg_node *node);
bool opencv_gathers_by_computed_vector(const osg_node *node);
bool opencv_counts_pads_by_default(const osg_node *node);
bool opencv_has_several_planes(const osg_node *node);
bool opencv_exposes_indices(const osg_node *node);
bool opencv_unpools_foreign_indices(const osg_node *node);
bool opencv_indexes_several_images(const osg_node *node);
bool opencv_repeats_constant_batch(const osg_node *node);
bool opencv_computes_one_state(const osg_node *node);
bool opencv_has_other_gru(const osg_node *node);
bool opencv_has_short_sequences(const osg_node *node);
bool opencv_has_computed_weights(const osg_node *node);
bool opencv_exposes_quantized(const osg_node *node);
bool opencv_ends_in_ones(const osg_node *node);
bool opencv_has_other_transform(const osg_node *node);
bool opencv_takes_scalar(const osg_node *node);
bool opencv_is_of_a_line(const osg_node *node);
bool opencv_is_lopsided_line(const osg_node *node);
bool opencv_reduces_single_elements(const osg_node *node);
bool opencv_may_be_tall(const osg_node *node);
bool opencv_has_one_exponent(const osg_node *node);
bool opencv_has_one_output(const osg_node *node);
bool opencv_lacks_last_state(const osg_node *node);
bool opencv_has_empty_range(const osg_node *node);
bool opencv_computes_signed_indices(const osg_node *node);

void opencv_scan_constants(checker *c, const rule *r);
void opencv_scan_inputs(checker *c, const rule *r);
void opencv_scan_unread_inputs(checker *c, const rule *r);
void opencv_scan_constant_outputs(checker *c, const rule *r);
void opencv_scan_baked_sizes(checker *c, const rule *r);

/* What the scans of constants and inputs look for. */
bool opencv_is_external(const osg_tensor *tensor);
bool opencv_is_unread_by_4_6(const osg_tensor *tensor);
bool opencv_is_unread_by_4_10(const osg_tensor *tensor);
bool opencv_is_unread_by_5(const osg_tensor *tensor);
bool opencv_is_half(const fact *f);
bool opencv_is_unfit_for_4(const fact *f);
bool opencv_is_unfit_for_5(const fact *f);
bool opencv_is_open_beyond_batch(const fact *f);

/* opencv_integers.c */
bool opencv_rounds_integers(const osg_node *node);
bool opencv_may_round_integers(const osg_node *node);

#endif
