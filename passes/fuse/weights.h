/* Making a layer's new weights. */
#ifndef FUSE_WEIGHTS_H
#define FUSE_WEIGHTS_H

#include "pattern.h"

/* Where a weight has its channels: along axis 0, or along axis 1 with the groups along axis 0. */
typedef struct channel_layout {
    int axis;
    int64_t groups;
} channel_layout;

/* The number of channels, or 0 if the weight's shape is unknown, empty or does not fit. */
int64_t channel_count(const fact *weight, channel_layout layout);

/* Each gives a new tensor, or NULL if its type cannot hold the numbers. A tensor that does not get
 * emitted goes to discard_weight. */
osg_status scale_weight(osg_tensor **out, osg_rewriter *rw, const osg_value *weight,
                        channel_layout layout, const double *factors);
osg_status make_bias(osg_tensor **out, osg_rewriter *rw, osg_dtype type, const double *values,
                     int64_t count);
void discard_weight(osg_tensor *tensor);

/* Whether x * weight + bias can be a Gemm: OpenCV 4.6 takes only a stored matrix, which may have to
 * be transposed, and a bias for each column. `bias` may be NULL. */
bool suits_gemm(osg_rewriter *rw, const osg_value *weight, const osg_value *bias);

/* That Gemm, in the form that OpenCV 4.6 needs if it may run the model. */
osg_value *emit_gemm(osg_rewriter *rw, osg_value *x, osg_value *weight, osg_value *bias);

#endif
