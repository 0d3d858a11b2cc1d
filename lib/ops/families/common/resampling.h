/* Which elements of its input Resize reads along one axis, and with what weights. */
#ifndef OPS_FAMILIES_COMMON_RESAMPLING_H
#define OPS_FAMILIES_COMMON_RESAMPLING_H

#include "ops/table.h"

/* The attributes' words, in the order of the enums. */
#define ROUNDINGS "round_prefer_floor round_prefer_ceil floor ceil"
#define MAPPINGS                                                                   \
    "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric " \
    "tf_half_pixel_for_nn tf_crop_and_resize"

typedef enum rounding { HALF_DOWN, HALF_UP, DOWN, UP } rounding;

typedef enum mapping {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL,
    CROP,
} mapping;

/* How one axis is resized. */
typedef struct resampling {
    int axis;
    int64_t from, to;
    float scale, start, end;
    mapping mapping;
} resampling;

/* Where an element of the output lies in the input. */
float source_of(const resampling *r, int64_t index);
bool is_outside(const resampling *r, int64_t index);
int64_t nearest_to(const resampling *r, rounding rule, int64_t index);

/* How many taps a linear or cubic filter has. */
double filter_width(const osg_node *resize, const resampling *r);

/* Their places and weights for one element of the output. False if the weights have no sum. */
bool filter_taps(int64_t *places, double *weights, const osg_node *resize, const resampling *r,
                 int64_t index);

#endif
