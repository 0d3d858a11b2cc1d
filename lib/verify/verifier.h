/* A verifier's settings, and the outcome of a comparison before it is handed to the caller. */
#ifndef VERIFY_VERIFIER_H
#define VERIFY_VERIFIER_H

#include "runtime/samples.h"

#include <onnxsurgeon/onnxsurgeon.h>

typedef struct given_size {
    const char *name;
    const int64_t *values; /* for one trial after another */
    size_t count;
} given_size;

typedef struct given_input {
    const char *given_name; /* NULL stands for the only input */
    const array *value;
    const char *name; /* in the comparison under way, since a pass may rename the input */
    bool used;
} given_input;

struct osg_verifier {
    osg_context *ctx;
    arena arena; /* holds the settings, and all that an outcome points to */
    uint64_t seed;
    int trials; /* 0 for the default */
    double tolerance, outliers;
    VEC(given_input) inputs;
    VEC(given_size) sizes;
    file_list samples;
    size_t first_sampled, sampled_count; /* the inputs that they feed */
    double stated_error; /* what the passes of the recipe at hand have allowed themselves, or 0 */
};

typedef enum verdict {
    VERDICT_SAME = OSG_VERDICT_SAME,
    VERDICT_PARTIAL,
    VERDICT_DIFFERENT,
    /* With the rest, nothing is verified. */
    VERDICT_UNRELATED,
    VERDICT_A_FAILS,
    VERDICT_B_FAILS,      /* to load: failing on an input that A takes is a difference */
    VERDICT_INCONCLUSIVE, /* nothing was compared, or A's own noise would hide a fault */
    VERDICT_USAGE,
    VERDICT_ERROR,
} verdict;

/* An osg_output_error, with what the verdict needs besides. */
typedef struct output_tally {
    const char *name;
    double error, tolerance;
    size_t compared, differing, noisy;
    bool differs;
    bool too_noisy; /* too many are far off for noise to be an excuse, though it may be the cause */

    /* Whether A's values could show a fault at all. */
    bool any_finite, any_variety;
    double first_value;
} output_tally;

typedef struct outcome {
    verdict verdict;
    const char *message; /* unless they are the same */
    output_tally *outputs;
    size_t output_count;
    osg_verification shown; /* but for the fields above */
} outcome;

/* steps.c. The arguments are those of osg_verify_recipe. */
void verify_steps(outcome *out, osg_verifier *v, const char *source, osg_recipe *recipe,
                  const osg_report *report, osg_model *result);

#endif
