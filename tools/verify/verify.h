/* Compares two models by running both in ONNX Runtime. A is the original, B the rewritten one. */
#ifndef VERIFY_VERIFY_H
#define VERIFY_VERIFY_H

#include "runtime.h"

#include <onnxsurgeon/onnxsurgeon.h>

typedef struct given_size {
    const char *name;
    const int64_t *values; /* for one trial after another */
    size_t count;
} given_size;

typedef struct given_input {
    const char *name; /* NULL stands for the only input */
    const array *value;
    bool used;
} given_input;

typedef struct verifier {
    osg_context *ctx;
    runtime rt;
    pool pool; /* holds the settings, and all that an outcome points to */

    uint64_t seed;
    int trials;
    double tolerance; /* below 0 to go by the element types */
    double outliers;  /* the share of an output's elements that may be past it */
    given_input *inputs;
    size_t input_count;
    given_size *sizes;
    size_t size_count;

    void (*on_trial)(void *payload, int done, int total); /* or NULL */
    void *payload;
} verifier;

typedef enum verdict {
    VERDICT_SAME,
    VERDICT_PARTIAL, /* the same across some steps of a recipe; the others cannot be compared */
    VERDICT_DIFFERENT,
    /* With the rest, nothing is verified. */
    VERDICT_UNRELATED,
    VERDICT_A_FAILS,
    VERDICT_B_FAILS,      /* to load: failing on an input that A takes is a difference */
    VERDICT_INCONCLUSIVE, /* nothing was compared, or A's own noise would hide a fault */
    VERDICT_USAGE,
    VERDICT_ERROR,
} verdict;

typedef struct remark {
    const char *text;
    struct remark *next;
} remark;

typedef struct output_error {
    const char *name;
    double error, tolerance;
    size_t compared, differing; /* elements */
    size_t noisy;               /* past the tolerance, but within A's noise */
    bool differs;
    bool drowned; /* too many are far off for noise to be an excuse, though it may be the cause */

    /* Whether A's values could show a fault at all. */
    bool any_finite, any_variety;
    double first_value;
} output_error;

typedef struct step_coverage {
    const char *pass;
    osg_effect effect;
    const char *obstacle; /* NULL if the step was covered */
} step_coverage;

typedef struct outcome {
    verdict verdict;
    const char *message; /* unless they are the same */
    remark *changes;     /* of the interface */
    remark *trials, *warnings;
    output_error *outputs;
    size_t output_count;

    /* The first tensor of B that differs, the node that computes it, and the pass to blame. */
    const char *tensor, *node, *op_type, *pass;

    step_coverage *steps; /* if a recipe had to be taken apart */
    size_t step_count;
} outcome;

void verify_files(outcome *out, verifier *v, const char *a, const char *b);

/* `result` is what `recipe` made of the file `source`. */
void verify_rewrite(outcome *out, verifier *v, const char *source, osg_recipe *recipe,
                    osg_model *result);

#endif
