/* How many multiply-adds a node does: those of matrix products and convolutions, counted densely.
 * Biases, activations and normalisations are left out, as is usual. */
#ifndef ANALYSIS_WORK_H
#define ANALYSIS_WORK_H

#include "analysis/analysis.h"

enum { MOST_PRODUCT_FACTORS = 16 };

/* Dims that are kept apart, since multiplying them out would pass the limits of one formula. */
typedef struct dim_factors {
    int64_t number;
    dim factors[MOST_PRODUCT_FACTORS]; /* none is a number */
    int count;
    bool unknown; /* a factor is missing */
    double rough; /* the whole, with a guess for each dim that is not fixed */
} dim_factors;

#define JUST(n) ((dim_factors){.number = (n), .rough = (double)(n)})

/* `d` may be NULL, for a factor that is not known. */
void multiply_by(dim_factors *p, dim d);

dim_factors element_count(const fact *f);

/* Of one run of the node, without its subgraphs. `shapes` is NULL to go by the analysis, or has
 * the facts of the first two inputs and the first output of a convolution or a matrix product. */
dim_factors multiply_adds(const osg_node *node, const fact *shapes);

#endif
