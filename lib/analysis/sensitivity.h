/* Where the last bit of a float can change a result by much more.
 *
 * Floor, Equal, a comparison or a Cast to an integer jumps from one result to another. A model may
 * put a value exactly on such a jump, as conv(mask, ones) / 49 == 1 does, and then no rewrite may
 * round it otherwise. It cannot do so through a layer with trained weights, whose sums each runtime
 * rounds in its own way, so the search ends there.
 *
 * The answers hold for the graph as analyse_model last saw it, and stay true across the rewrites
 * that they allow. A failed allocation is left on the context. */
#ifndef ANALYSIS_SENSITIVITY_H
#define ANALYSIS_SENSITIVITY_H

#include "analysis/analysis.h"

typedef enum rewrite_need {
    FOR_SPEED,     /* the model runs without the rewrite too */
    FOR_A_RUNTIME, /* the runtime lacks the operator, so it has no rounding of its own to keep */
} rewrite_need;

/* The node whose result may jump if the outputs of `node` round differently, or NULL. */
const osg_node *rounding_matters_to(const osg_node *node, rewrite_need need);

/* Whether a zero from `node` may reach a divisor, where its sign becomes that of an infinity. */
bool sign_of_zero_matters(const osg_node *node);

#endif
