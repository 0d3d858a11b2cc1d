/* How far each element of a real output may be off. An output may hold parts of very different
 * sizes, such as scores beside boxes, so an element is judged by the size of the smallest part
 * that it is in. */
#ifndef VERIFY_SCALE_H
#define VERIFY_SCALE_H

#include "runtime/array.h"

/* How far each element of a result of A moved when A ran again. Unmeasured, they have no data. */
typedef struct variation {
    array noise;   /* on inputs that were one rounding step away */
    array spread;  /* on other inputs; with a minus sign where the element became 0 */
    bool reshaped; /* one rounding step changed the very shape */
} variation;

typedef struct allowance {
    double size;    /* of the part */
    double allowed; /* by the tolerance */
    double noise;
} allowance;

typedef struct scales {
    const array *a;
    const variation *variation; /* or NULL */
    bool strict;                /* the variation is still to be measured, if the elements need it */
    double tolerance;

    double top, top_spread;
    bool flat;
    allowance *slices[OSG_MAX_RANK]; /* for each index along each axis that is longer than 1 */
    size_t strides[OSG_MAX_RANK];
} scales;

/* Takes the first four fields. False if memory ran out. */
bool measure_scales(scales *s, arena *memory);
allowance allowance_at(const scales *s, size_t index);

#endif
