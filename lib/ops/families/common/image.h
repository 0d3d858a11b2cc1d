/* What the network layers share. An image has a batch axis, a channel axis and then its spatial
 * axes, and a plane is one channel of one sample. */
#ifndef OPS_FAMILIES_COMMON_IMAGE_H
#define OPS_FAMILIES_COMMON_IMAGE_H

#include "ops/families/common/walk.h"

/* clang-format off */
#define LAYER_FLOATS(variable) {variable, FLOATS}, {variable, BFLOAT, 22}
/* clang-format on */

/* NULL unless the input is there and has a known rank. */
dim dim_at(const fact *f, int axis);

/* The input at `index`, which has that rank or an unknown one, or is omitted. */
const fact *if_ranked(op_call *c, size_t index, int rank);

/* Gives up unless the first output has a fixed shape, and it and the DATA inputs have elements. */
void need_elements(op_call *c);

/* Also unless those inputs are finite: whether a NaN or an infinity spreads to its neighbours
 * depends on the runtime's algorithm. */
void need_finite(op_call *c);

/* The elements along one axis that an interpolated value is made of. */
typedef struct stencil {
    int count;
    int64_t at[4];
    double weight[4];
} stencil;

stencil linear_stencil(op_call *c, double position);
stencil cubic_stencil(op_call *c, double position);
double cubic_weight(double distance, double coefficient);

/* The weighted sum over a plane of `x`, given a stencil for each spatial axis. What lies outside
 * counts as 0. */
double interpolate(const fact *x, int64_t plane, const stencil *stencils);

#endif
