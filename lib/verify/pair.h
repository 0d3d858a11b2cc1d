/* One comparison of two models, as the files of this folder share it. A function that gives false
 * has put the verdict in the outcome. */
#ifndef VERIFY_PAIR_H
#define VERIFY_PAIR_H

#include "runtime/generate.h"
#include "runtime/rounded.h"
#include "verify/scale.h"
#include "verify/verifier.h"

enum { A, B };

/* What to compare. */
typedef struct job {
    const char *path[2];  /* NULL for a model in memory */
    osg_model *model[2];  /* NULL to load it from the path */
    bool lenient;         /* leaves out the given inputs and sizes that do not suit these models */
    bool locating;        /* traces a difference to its first tensor */
    bool keeps_interface; /* no pass between the two may pin a dim or drop an output */
    const osg_relation *relations; /* NULL, or ends with a NULL name */
} job;

/* A symbolic dim of A's inputs. */
typedef struct symbol {
    const char *name;
    struct symbol *next, *tied_to; /* B may have one name for two of A's */
    const given_size *given;
    int64_t pinned; /* by B or by a given input; else -1 */
    int order;      /* sets its sizes apart from those of the others */
    bool nameless, leading, spatial, channels;
    bool taken_for_batch; /* by B, so that A gets one sample along it */
    int64_t slice_bound;  /* the largest constant at which a Slice cuts it */
    int64_t size;         /* in the current trial */
} symbol;

typedef struct input_size {
    int64_t size;
    symbol *symbol; /* or NULL */
} input_size;

typedef enum feed_source {
    FEED_GENERATED,
    FEED_FIXED, /* given by the user, or a constant of the other model */
    FEED_INNER, /* B starts at a tensor that A computes */
} feed_source;

/* An input of either model. */
typedef struct feed {
    const char *name;
    osg_value *value[2]; /* or NULL */
    bool wanted[2];
    osg_dtype derived_type; /* of the input of A that follows from it, if it is B's alone */
    feed_source source;
    array fixed;
    int rank;
    input_size dims[OSG_MAX_RANK]; /* in A */
    int batch_axis;                /* along which B takes several runs of A at once, or -1 */
    input_use use;
} feed;

typedef struct pair {
    osg_verifier *v;
    outcome *out;
    const job *job;
    osg_model *model[2];
    session session[2], optimised[2];
    bool tried_optimised_a;
    type_set halves[2]; /* FLOAT16 and BFLOAT16, as far as the model has them */
    size_t sample;      /* of the verifier's folder */

    feed *feeds;
    size_t feed_count;
    symbol *symbols;
    const char **outputs; /* of B */
    const char **fetched; /* of A: a source for each of those, the inner feeds, the other sources */
    size_t fetched_count;
    size_t relation_count;

    /* A takes `chunk` rows of the batch, or B's is like A's and that is 0. */
    int64_t chunk;
    symbol batch; /* B's */

    const char *assumption; /* a guess about the interfaces, which may explain a difference */
    const char *loss;       /* the first input size or output that B lacks */
    double precision;       /* the tolerance of the coarsest type that the models compute in */
    double quantised_error; /* the relative L2 error allowed if B quantises anew; else 0 */
} pair;

/* A size for one more trial, which counts if A takes it. */
typedef struct limit {
    const symbol *symbol;
    int64_t size;
} limit;

/* One set of inputs: B runs once, on `rows` rows, and A as often as it takes to cover them. */
typedef struct trial {
    arena arena;
    int number;
    int64_t chunk, rows;
    size_t runs;
    bool fixed_batch;    /* A calls its batch symbolic, but runs only at `chunk` */
    bool small_integers; /* integers of unknown range are 0 or 1 */
    int *axes;           /* of the batch in each feed, or -1 */
    array *inputs;       /* for each run, each feed */
    array *for_b;        /* each feed */
    const char *label;
    const limit *limit; /* or NULL */

    /* For each run, each fetched tensor. */
    array *expected;
    variation *variations; /* or NULL */
    int round;             /* of measuring them; each has other values */
    bool nudged;           /* A's inputs are moved by a rounding step */
} trial;

/* One tensor of A, in each run. */
typedef struct reference {
    const array *results;
    const variation *variations; /* or NULL */
    size_t stride;
    bool strict; /* see scale.h */
} reference;

/* pair.c. `pair_stop` gives false. */
bool pair_stop(pair *p, verdict result, const char *format, ...) OSG_PRINTF(3, 4);
bool pair_out_of_memory(pair *p);
void add_line(osg_verifier *v, osg_lines *list, const char *format, ...) OSG_PRINTF(3, 4);
bool pair_differs(pair *p, const trial *t, const char *how);
const char *problem_of(arena *memory, osg_status status); /* NULL, or the context's message */
bool require_file(outcome *out, osg_verifier *v, const char *path);
void verify_pair(outcome *out, osg_verifier *v, const job *j);

/* samples.c: compares on each sample, until one gives false. */
bool each_sample(pair *p, bool (*compare)(pair *p));

/* optimised.c */
bool open_optimised(pair *p);
bool check_optimised(pair *p, trial *t);

/* relate.c: the feeds and what to fetch. */
bool relate_interfaces(pair *p);
void note_loss(pair *p, const char *message); /* B takes or gives less than A */
osg_value *pair_tensor(const pair *p, int side, const char *name);

/* follow.c. The first relation of an edge, or NULL; the others give NULL, or a message. `of_b` may
 * be NULL. What is expected of B has the layout of A's results. */
const osg_relation *relation_of(const pair *p, osg_edge edge, const char *name);
const char *derive_input(array *out, arena *memory, const pair *p, const osg_relation *r,
                         const array *feeds);
const char *expect_outputs(array **out, arena *memory, const pair *p, const trial *t,
                           const array *of_a, const array *of_b);
const char *run_expected(array **out, arena *memory, const pair *p, const trial *t,
                         const session *of_a, const array *of_b);

/* limits.c */
bool list_limits(limit **out, size_t *count, pair *p);

/* noise.c: one more round. False if memory ran out. */
bool measure_variation(const pair *p, trial *t);

/* dims.c: the feeds' dims, symbols and batch. */
bool relate_dims(pair *p);
symbol *pair_symbol(const pair *p, const char *name);

/* trial.c. Results of A are for each run, each name. */
bool start_trial(array **results_of_a, pair *p, trial *t);
bool make_inputs(const pair *p, trial *t);
bool stack_feeds(pair *p, trial *t, const array *results_of_a);
const char *run_side(array **results, arena *memory, const pair *p, const trial *t, int side,
                     const session *s, const char *const *names, size_t count);

/* compare.c. Both give NULL, or how they differ. To judge an output of the trial is to compare it,
 * and to measure A's variation for as long as that may change the answer. */
const char *compare_tensor(output_tally *e, arena *memory, const pair *p, const trial *t,
                           const reference *of_a, const array *of_b);
const char *judge_output(output_tally *e, const pair *p, trial *t, size_t output, const array *of_a,
                         const array *of_b);
double precision_of(const pair *p);
double quantised_error_of(const pair *p);
double rounding_step(const pair *p, osg_dtype input);

/* locate.c. The session has the named tensors as outputs. */
const char *open_probe(session *s, const pair *p, int side, const char *const *names, size_t count,
                       bool optimised);
void locate_difference(pair *p, const trial *t, const char *output);

#endif
