/* Comparing two models in the context's ONNX Runtime (runtime.h). A is the original, and B the
 * rewritten one. */
#ifndef OSG_VERIFY_H
#define OSG_VERIFY_H

#include "fix.h"

typedef struct osg_verifier osg_verifier;

typedef enum osg_verdict {
    OSG_VERDICT_SAME,
    OSG_VERDICT_PARTIAL, /* the same across some steps of a recipe; the others cannot be compared */
    OSG_VERDICT_DIFFERENT,
    OSG_VERDICT_UNVERIFIED,
} osg_verdict;

typedef struct osg_lines {
    const char **at;
    size_t count;
} osg_lines;

typedef struct osg_output_error {
    const char *name;
    bool same;
    double error, tolerance;
    size_t elements, differing;
    size_t within_noise; /* past the tolerance, but within what one rounding step does to A */
} osg_output_error;

typedef struct osg_step_coverage {
    const char *pass;
    const char *obstacle; /* NULL if the step was verified */
} osg_step_coverage;

/* The library may add fields at the end. */
typedef struct osg_verification {
    osg_verdict verdict;
    const char *message; /* NULL if they are the same */
    const char *runtime; /* its version */
    osg_lines changes;   /* of the inputs and outputs */
    osg_lines trials, warnings;
    osg_output_error *outputs;
    size_t output_count;
    /* The first tensor of B that differs, its node, and the pass at fault. Each may be NULL. */
    const char *tensor, *node, *op_type, *pass;
    osg_step_coverage *steps; /* if a recipe was verified in parts */
    size_t step_count;
} osg_verification;

/* A verifier holds the options, and owns each verification that it gave. Freeing NULL is allowed.
 */
OSG_API osg_status osg_verifier_new(osg_verifier **out, osg_context *ctx);
OSG_API void osg_verifier_free(osg_verifier *verifier);

/* How many sets of inputs to generate, up to 10000. The default, 0, means 3 or as many as the
 * longest list of sizes. */
OSG_API osg_status osg_verifier_set_trials(osg_verifier *verifier, int trials, uint64_t seed);

/* Both are below 1. `tolerance` is relative to the size of an output; the default, -1, goes by the
 * element types. `outliers` is the share of an output's elements that may differ, by default 0. */
OSG_API osg_status osg_verifier_set_tolerance(osg_verifier *verifier, double tolerance,
                                              double outliers);

/* The sizes of a symbolic dim, for one trial after another. */
OSG_API osg_status osg_verifier_add_size(osg_verifier *verifier, const char *name,
                                         const int64_t *sizes, size_t count);

/* Feeds a .npy, .npz or .pb file, or a tensor, instead of generated values. A NULL `name` stands
 * for the only input, or for the names in a .npz. */
OSG_API osg_status osg_verifier_add_file(osg_verifier *verifier, const char *name,
                                         const char *path);
OSG_API osg_status osg_verifier_add_tensor(osg_verifier *verifier, const char *name,
                                           osg_tensor *tensor);

/* Compares on each file of the folder: a .npz with the inputs' names as keys, or a .npy for the
 * only input. One is in memory at a time, besides the first. It can be called once. */
OSG_API osg_status osg_verifier_set_samples(osg_verifier *verifier, const char *folder);

/* These give OSG_OK only if the verdict is "same". Any other verdict gives OSG_ERR_REFUSED, and
 * still sets `out`. After any other failure `out` is NULL; options that do not suit the models give
 * OSG_ERR_ARGUMENT. All handles must belong to one context. */
OSG_API osg_status osg_verify_files(const osg_verification **out, osg_verifier *verifier,
                                    const char *a, const char *b);
OSG_API osg_status osg_verify_models(const osg_verification **out, osg_verifier *verifier,
                                     osg_model *a, osg_model *b);

/* `result` and `report` are what `recipe` made of the file `source`. To follow a pass that states
 * relations, or to find the pass at fault, it runs the recipe again, which takes away the recipe's
 * osg_after_pass callback. */
OSG_API osg_status osg_verify_recipe(const osg_verification **out, osg_verifier *verifier,
                                     const char *source, osg_recipe *recipe,
                                     const osg_report *report, osg_model *result);
OSG_API osg_status osg_verify_fix(const osg_verification **out, osg_verifier *verifier,
                                  const char *source, const osg_fix *fix);

#endif
