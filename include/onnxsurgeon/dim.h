/* Questions about dims that need not be numbers, for use in a pass.
 *
 * An osg_dim_expr is an integer as a formula in the model's symbolic dims, such as 2*N + 1. It is
 * a dim of a tensor or an element of a small integer tensor, and is valid until the pass ends.
 * NULL stands for an integer without a formula. Every function here takes NULL: arithmetic gives
 * NULL, and a question gets the answer that promises least. */
#ifndef OSG_DIM_H
#define OSG_DIM_H

#include "common.h"

/* No dim of a tensor is taken to be larger. */
#define OSG_DIM_MAX INT32_MAX

typedef struct osg_dim_expr osg_dim_expr;

/* OSG_YES and OSG_NO hold for every input of the model. Compare with them: OSG_UNKNOWN is not 0. */
typedef enum osg_truth { OSG_NO, OSG_YES, OSG_UNKNOWN } osg_truth;

/* Later versions may add bits. */
typedef enum osg_dim_flags {
    OSG_DIM_BATCH = 1,   /* the model's batch size */
    OSG_DIM_DATA = 2,    /* an element of a tensor, not a dim */
    OSG_DIM_UNNAMED = 4, /* has no name in the model */
} osg_dim_flags;

/* A negative axis counts from the back. NULL if the value is not known to have that axis. */
OSG_API const osg_dim_expr *osg_dim_of(const osg_value *value, int axis);

/* An element of a small integer or BOOL tensor, such as what Shape gives. NULL past the last. */
OSG_API const osg_dim_expr *osg_dim_of_element(const osg_value *value, size_t index);

OSG_API const osg_dim_expr *osg_dim_from_int(osg_rewriter *rw, int64_t n);

/* Nothing overflows: too large a result is a new symbol. Division holds where `b` is not 0. */
OSG_API const osg_dim_expr *osg_dim_add(const osg_dim_expr *a, const osg_dim_expr *b);
OSG_API const osg_dim_expr *osg_dim_sub(const osg_dim_expr *a, const osg_dim_expr *b);
OSG_API const osg_dim_expr *osg_dim_mul(const osg_dim_expr *a, const osg_dim_expr *b);
OSG_API const osg_dim_expr *osg_dim_floor_div(const osg_dim_expr *a, const osg_dim_expr *b);
OSG_API const osg_dim_expr *osg_dim_min(const osg_dim_expr *a, const osg_dim_expr *b);
OSG_API const osg_dim_expr *osg_dim_max(const osg_dim_expr *a, const osg_dim_expr *b);

OSG_API osg_truth osg_dim_equal(const osg_dim_expr *a, const osg_dim_expr *b);
OSG_API osg_truth osg_dim_at_most(const osg_dim_expr *a, const osg_dim_expr *b);

/* False, with `n` unchanged, unless it is one number. */
OSG_API bool osg_dim_as_int(int64_t *n, const osg_dim_expr *d);

/* Its bounds. INT64_MIN and INT64_MAX mean that there is none. */
OSG_API int64_t osg_dim_low(const osg_dim_expr *d);
OSG_API int64_t osg_dim_high(const osg_dim_expr *d);

/* The flags of all its symbols together; OSG_DIM_UNNAMED for NULL. */
OSG_API osg_dim_flags osg_dim_flags_of(const osg_dim_expr *d);

/* Whether it is at least 1 whenever the batch is. */
OSG_API bool osg_dim_positive_given_batch(const osg_dim_expr *d);

/* The formula, such as "2*N + floor(H/2)". A symbol without a name is "?" and a number. */
OSG_API const char *osg_dim_text(const osg_dim_expr *d);

#endif
