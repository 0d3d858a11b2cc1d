/* Pads each dim that depends on the data to a bound, as XLA's dynamic padder does. Each operator
 * has a rule that keeps this true: the real rows of an axis are the original's, in order. By
 * induction over the graph, it is true of the outputs.
 *
 * A padded axis has `bound` slots. The real rows need not be the first ones, so a filter moves
 * nothing: it only makes a mask. The other slots may hold anything, NaN too, and a rule that could
 * let them reach a real row or fail fills them first.
 *
 * The walk leaves the old nodes and their facts alone, and emits new ones beside them in the main
 * graph. What is emitted in vain is removed at the end. Failure is sticky, as with all emitters. */
#ifndef STATIC_SHAPES_PADDING_H
#define STATIC_SHAPES_PADDING_H

#include "rewrite/emit.h"
#include "rewrite/match.h"

#define ALL_ROWS INT64_MAX

/* Which slots of an axis are real. Tensors that were filtered alike share one. */
typedef struct rows {
    int64_t bound;
    bool padded; /* else every slot is real */
    bool packed; /* the real rows come first */

    /* Read these through the functions below, which emit them when first asked. */
    osg_value *mask, *flags, *count, *positions, *order;
    int64_t ordered; /* the length of `order` */
    struct rows *first;

    /* After a Reshape that merges axes: `outer` copies of `base`, each slot `inner` times. */
    struct rows *base, *merged, *next_merged;
    int64_t outer, inner;
} rows;

/* Says that a list of indices has its origin in the rows of `into`, as those of NonZero and TopK
 * have. Gathering from these rows then needs no search for the slot of a position. */
typedef struct origin {
    rows *into;       /* NULL for any other tensor */
    int axis;         /* along which the indices are listed */
    int64_t column;   /* the one entry of each row that is such an index, or ANY_COLUMN */
    osg_value *slots; /* INT64, a slot for each row; NULL if each row stands for its own slot */
} origin;

enum { ANY_COLUMN = -1 };

/* What stands for a tensor of the original. */
typedef struct padded {
    osg_value *value; /* NULL for an omitted input */
    osg_dtype type;
    int rank; /* -1 unless the shape is fixed */
    rows *axes[OSG_MAX_RANK];
    origin from;
} padded;

typedef struct padder {
    osg_rewriter *rw;
    int64_t cap; /* `max-rows`, or ALL_ROWS */
    bool capped; /* it has cut rows that later nodes read */

    map stand_ins; /* by the original's value */
    map demands;   /* the same */
    map fixed;     /* the rows of an axis without padding, by its size */
    map measured;  /* the rows whose count a Shape has read, by their dim */
    map packings;  /* packed rows, by their dim */
    map joins;     /* the rows of a Concat, by those of its parts */
    rows spare;    /* stands in once memory has run out */
    uint32_t first_new_node;
    osg_value *run; /* in a branch, a BOOL scalar: whether the original would have run it */

    /* The node whose rule is at work. */
    osg_node *node, *copy;
    padded *in, *out;
} padder;

/* rows.c. Counts, positions and slots are INT64. */
rows *fixed_rows(padder *p, int64_t size);
rows *masked_rows(padder *p, int64_t bound, osg_value *mask);
rows *counted_rows(padder *p, int64_t bound, osg_value *count);
rows *first_rows(padder *p, rows *r, int64_t most); /* packed */
rows *merged_rows(padder *p, rows *base, int64_t outer, int64_t inner);
rows *joined_rows(padder *p, rows *const *parts, size_t count);

osg_value *mask_of(padder *p, rows *r);      /* BOOL [bound] */
osg_value *flags_of(padder *p, rows *r);     /* the same as INT32, which TensorRT 8.2 can move */
osg_value *count_of(padder *p, rows *r);     /* a scalar */
osg_value *positions_of(padder *p, rows *r); /* how many real rows come before each slot */

/* The slots of the first `count` real rows, and any slots once those run out. */
osg_value *order_of(padder *p, rows *r, int64_t count);

osg_value *integer(padder *p, int64_t n);
osg_value *ramp(padder *p, int64_t count);
osg_value *lesser(padder *p, osg_value *a, osg_value *b);
osg_value *greater(padder *p, osg_value *a, osg_value *b);
osg_value *as_vector(padder *p, osg_value *x, int64_t size);
osg_value *as_scalar(padder *p, osg_value *x);

/* padded.c */
padded unpadded(padder *p, osg_value *value);
bool has_padding(const padded *x);
bool pads_within(const padded *x, int first, int end);
int64_t slots_within(const padded *x, int first, int end);
osg_value *shape_of(padder *p, const padded *x);

/* `value` in the shape of `like`, with the same elements or broadcast to it. */
osg_value *reshaped_like(padder *p, osg_value *value, const padded *like);
osg_value *expanded_like(padder *p, osg_value *value, const padded *like);

/* A vector that broadcasts along `axis` of `x`. */
osg_value *along(padder *p, osg_value *vector, const padded *x, int axis);

/* Where, for any type. */
osg_value *choose(padder *p, osg_dtype type, osg_value *mask, osg_value *a, osg_value *b);

/* The lowest or the highest number of a type. */
osg_value *extreme(padder *p, osg_dtype type, bool highest);

/* Each changes `x`. These put a number into the padding of one axis, or of all. */
void fill_axis(padder *p, padded *x, int axis, osg_value *number);
void fill(padder *p, padded *x, int64_t number);

/* Gives the axis the rows `to`: from these slots; from the same slots, as far as there are any; or
 * from the rows at the same positions, where a single row is repeated if `broadcasts`. */
void take(padder *p, padded *x, int axis, osg_value *slots, rows *to);
void resize(padder *p, padded *x, int axis, rows *to);
void arrange(padder *p, padded *x, int axis, rows *to, bool broadcasts);
void pack(padder *p, padded *x, int axis, int64_t most);
void flatten(padder *p, padded *x);

/* The rows for two axes that are equally long, or that broadcast. */
rows *common_rows(padder *p, rows *a, rows *b, bool broadcasts);
void align(padder *p, padded *a, int a_axis, padded *b, int b_axis);

/* Aligns the operands from the back, and sets the rank and the axes of `result`. */
void broadcast(padder *p, padded *result, padded *operands, size_t count);

/* demand.c: how many leading rows of a value are ever read, if it has one dim that varies. */
osg_status find_demands(padder *p);
int64_t demand_of(const padder *p, const osg_value *value);

/* walk.c */
bool depends_on_data(const osg_node *node);
padded stand_in(padder *p, osg_value *value);
osg_status pad_graph(padder *p, osg_graph *graph);

/* Emits the node again on p->in, and sets p->out as if there were no padding. */
osg_status copy_node(padder *p);

/* The attribute "axis", counted from the front. */
int given_axis(const padder *p, int rank);

/* refusal.c */
osg_status cannot_pad(padder *p, const char *why);

/* Leaves a bound of at most `useful` as it is. A larger one becomes the cap, or is refused. */
osg_status limit_bound(padder *p, int64_t *bound, int64_t useful);
osg_status refuse_bound(padder *p, int64_t bound);

/* outputs.c */
osg_status pad_outputs(padder *p);

#endif
