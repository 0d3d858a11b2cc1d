/* What a model's tensors hold when it runs on samples. Only one sample's tensors are in memory at a
 * time, and the samples are taken in order, so the same samples give the same figures. */
#ifndef RUNTIME_MEASURE_H
#define RUNTIME_MEASURE_H

#include "runtime/samples.h"

/* Gets the tensors of one sample, which are freed when it returns. */
typedef osg_status sample_visitor(void *payload, size_t sample, const array *tensors);

/* Runs the session on each sample for the named outputs, and reports progress as `stage`. */
osg_status visit_samples(const session *s, sample_set *set, const char *const *names, size_t count,
                         const char *stage, sample_visitor *visit, void *payload);

/* The same for any values of the main graph, in a session of its own that runs the model as it is
 * written. */
osg_status visit_values(osg_model *model, sample_set *set, osg_value *const *values, size_t count,
                        const char *stage, sample_visitor *visit, void *payload);

/* Magnitudes are counted by their exponent and the first bits of their fraction, so a histogram
 * needs no range beforehand, and one run is enough. */
enum { HISTOGRAM_FRACTION_BITS = 5, HISTOGRAM_BINS = 255 << HISTOGRAM_FRACTION_BITS };

/* Starts zeroed. */
typedef struct tensor_range {
    float low, high;     /* of the finite elements and 0 */
    uint64_t count;      /* of the finite elements */
    uint64_t not_finite; /* of the others */
    uint64_t *histogram; /* the caller's HISTOGRAM_BINS counts, or NULL for none */
} tensor_range;

/* Takes in the elements of a tensor of numbers, and ignores any other array. */
void range_add(tensor_range *range, const array *a);
float range_magnitude(const tensor_range *range);

/* The magnitude in the middle of a bin. */
float histogram_magnitude(size_t bin);

/* Adds what each value holds on each sample to its range. */
osg_status measure_ranges(tensor_range *ranges, osg_model *model, sample_set *set,
                          osg_value *const *values, size_t count, const char *stage);

/* The sums behind a relative L2 error. Starts zeroed. */
typedef struct deviation {
    double difference, size;
} deviation;

/* Another shape, or an element that is finite on one side only, makes the error infinite. */
void deviation_add(deviation *d, const array *expected, const array *got);
double deviation_error(const deviation *d);

#endif
