/* Generated inputs that ask more of a model's arithmetic than the plain ones do. */
#ifndef RUNTIME_DEMANDING_H
#define RUNTIME_DEMANDING_H

#include "runtime/measure.h"

typedef struct demanding_visitors {
    sample_visitor *plausible; /* plain inputs, long ones, and ones with larger integers */
    sample_visitor *extreme;   /* pixels up to 255, and outliers of 1000 among other floats */
    void *payload;
} demanding_visitors;

/* As visit_samples for a set of generated samples, but leaves out those that the model rejects.
 * Afterwards the set holds the plausible ones, in `memory`. */
osg_status visit_demanding(const session *s, sample_set *set, arena *memory,
                           const char *const *names, size_t count, const demanding_visitors *v);

#endif
