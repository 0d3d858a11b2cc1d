/* Quantisation as arithmetic. A level is a quantised integer that is held in a FLOAT. */
#ifndef DECOMPOSE_LEVELS_H
#define DECOMPOSE_LEVELS_H

#include "opset/precheck.h"

/* The floats that a Cast makes `x` from, if they are whole and within its type; else NULL. */
osg_value *levels_behind(const osg_value *x);

/* The numbers of `x` in FLOAT. A constant is converted here, since TensorRT takes a quantised
 * constant only as the input of a DequantizeLinear. NULL gives NULL. */
osg_value *as_floats(osg_rewriter *rw, osg_value *x);

/* as_floats(x) - as_floats(zero), where `zero` may be NULL. Unless `zero` is one number,
 * `axes_after` axes of `x` follow the one that it runs along. */
osg_value *centred(osg_rewriter *rw, osg_value *x, osg_value *zero, int axes_after);

/* as_floats(x), shaped as `centred` shapes its `zero`. */
osg_value *spread(osg_rewriter *rw, osg_value *x, int axes_after);

/* Clip(Round(x / scale) + zero) to the range of `type`. `scale` and `zero` may be NULL. */
osg_value *emit_levels(osg_rewriter *rw, osg_value *x, osg_value *scale, osg_value *zero,
                       osg_dtype type);

/* What DynamicQuantizeLinear gives, in FLOAT. */
typedef struct dynamic_levels {
    osg_value *levels, *scale, *zero;
} dynamic_levels;

dynamic_levels emit_dynamic_levels(osg_rewriter *rw, osg_value *x);

#endif
