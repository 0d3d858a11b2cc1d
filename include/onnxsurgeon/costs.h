/* Where a model's arithmetic and memory go.
 *
 * The library owns the results, and may add fields at the end of osg_costs. */
#ifndef OSG_COSTS_H
#define OSG_COSTS_H

#include "inspect.h"

/* A size for a symbolic dim of the inputs. One without a name is called as in "image[0]". */
typedef struct osg_dim_size {
    const char *name;
    int64_t size;
} osg_dim_size;

typedef struct osg_amount {
    const char *formula; /* in the inputs' dims, or just the number */
    int64_t number;      /* -1 unless the formula is one */
    bool complete;       /* if not, something was not counted, and the true amount is larger */
} osg_amount;

/* Of one run of the model. Multiply-adds are those of matrix products and convolutions. A weight
 * belongs to the first node that reads it. Activations are what nodes compute from the inputs. */
typedef struct osg_cost {
    const char *name;
    const char *op;        /* of a node; else NULL */
    const char *uncounted; /* of a node: why an amount is not complete; else NULL */
    osg_amount multiply_adds, weight_bytes, activation_bytes;
    double share; /* of the counted multiply-adds, with an open batch as 1 and other dims as 256 */
} osg_cost;

/* The most multiply-adds come first, then the most activation bytes. */
typedef struct osg_cost_list {
    const osg_cost *at;
    size_t count;
} osg_cost_list;

typedef struct osg_costs {
    osg_cost total;
    osg_cost_list nodes, operators;
    osg_cost_list modules; /* each includes those below it */

    /* The most bytes of inputs and activations that are alive at once, if the nodes run in the
     * file's order, and none is fused or works in place. A formula holds for dims from 1 up. */
    osg_amount peak_bytes;
    const char *peak_node; /* where that is, with dims as for `share`; or NULL */

    const char *picture; /* with a view: its nodes, shaded by their multiply-adds */
} osg_costs;

/* Counts on a copy whose functions are inlined, and works on a faulty model too. `view` and
 * `target` are for the picture, and may be NULL. A size that names no dim of the inputs gives
 * OSG_ERR_ARGUMENT. The result may outlive the model, but not its context. */
OSG_API osg_status osg_count_costs(osg_costs **out, osg_model *model, const osg_dim_size *sizes,
                                   size_t size_count, const osg_view *view,
                                   const osg_target *target);

/* NULL is allowed. */
OSG_API void osg_costs_free(osg_costs *costs);

#endif
