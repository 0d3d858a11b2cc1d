/* Batches a model as vmap batches a function. Each value that depends on a sample gets a batch
 * axis, and each operator has a rule that keeps this true: slice i along that axis is what the
 * original model gives for sample i. By induction over the graph, it is true of the outputs.
 *
 * One walk over the graph has three uses, named for the batch size before and after it:
 *   1 -> N  The original computes one sample, so the batch axis may go where an operator needs it.
 *   B -> 1  The batch axis cannot move, and the walk proves that no operator mixes along it.
 *   N -> N  The same proof for a batch that is symbolic already. It edits nothing. */
#ifndef DYNAMIC_BATCH_BATCH_H
#define DYNAMIC_BATCH_BATCH_H

#include "rewrite/emit.h"
#include "rewrite/match.h"

/* Where a value has the batch. Either the dim of `axis` is outer * batch * inner, as after a
 * Reshape that merges axes, or the batch is an extra axis before `axis`. */
typedef struct batch_axis {
    bool batched; /* else all samples share the value */
    bool extra;
    int axis;
    dim outer, inner;
} batch_axis;

#define NOT_BATCHED ((batch_axis){.batched = false})
#define EXTRA_AXIS_AT(n) ((batch_axis){.batched = true, .extra = true, .axis = (n)})
#define IN_FRONT EXTRA_AXIS_AT(0)

/* Describes indices into a flattened batch: sample i holds step * i more than it would alone. */
typedef struct sample_offset {
    dim step;           /* NULL for any other value */
    dim most;           /* alone, a sample holds 0 to this; NULL if that is not proven */
    int64_t coordinate; /* the one entry of the last axis that has the offset, or -1 for all */
} sample_offset;

typedef struct value_note {
    const fact *was; /* its type and shape before the walk edited anything */
    batch_axis at;
    sample_offset offset;
    bool varies;      /* may depend on a sample; a Loop needs this before it walks its body */
    bool uses_size;   /* N -> N: is shared, but depends on the batch size */
    bool chosen;      /* 1 -> N: a Reshape upstream had several axes to offer */
    bool has_range;   /* B -> 1: its node reads a folded Range(B) */
    osg_value *moved; /* the latest copy of it with the batch elsewhere */
    batch_axis moved_to;
    batch_axis uniform_at; /* B -> 1: where it is known to be the same for all samples */
} value_note;

typedef struct promoter {
    osg_rewriter *rw;
    dim from, to, one;
    bool strict;        /* the batch axis cannot move: B -> 1 and N -> N */
    bool checking;      /* N -> N */
    bool dry;           /* N -> N: it does not even declare the batch */
    bool size_is_given; /* the user has said that dim 0 is the export's batch */
    arena memory;
    VEC(value_note *) notes; /* by value id, in pages */
    value_note spare;
    op_cache rules;
    map lists; /* computed dims, by their dims */
    osg_value *last_list;
    VEC(osg_node *) markers; /* Identity nodes that give a value a second batch axis */
} promoter;

/* walk.c */
void promoter_start(promoter *p, osg_rewriter *rw, dim from, dim to);
void promoter_free(promoter *p);

/* Call it once the inputs have their batch axes. */
void mark_varying(promoter *p, const osg_graph *graph);
osg_status promote_graph(promoter *p, osg_graph *graph);

/* For a node of a known operator. Where its rule fails, one refuses and the other gives false. */
osg_status apply_rule(promoter *p, osg_node *node);
bool promote_by_rule(promoter *p, osg_node *node);

/* refusal.c: names the node, shows the shapes with the batch marked, and says where to cut. */
osg_status refuse_node(promoter *p, osg_node *node, const char *why);
const char *marked_shape(promoter *p, const osg_value *value);

/* axis.c */
value_note *note_of(promoter *p, const osg_value *value);
const fact *was(promoter *p, const osg_value *value);
const fact *input_was(promoter *p, const osg_node *node, size_t index);
const fact *output_was(promoter *p, const osg_node *node, size_t index);
int rank_of(promoter *p, const osg_node *node, size_t index);
bool is_batched(promoter *p, const osg_node *node, size_t index);
batch_axis batch_axis_of(promoter *p, const osg_value *value);
batch_axis input_batch(promoter *p, const osg_node *node, size_t index);
void set_batch_axis(promoter *p, const osg_value *value, batch_axis at);
void batch_outputs(promoter *p, const osg_node *node, batch_axis at);

bool same_batch_axis(batch_axis a, batch_axis b);
bool has_own_axis(batch_axis at); /* the batch has the axis to itself */

/* The batch on `axis` of `f`, after `outer` rows; not batched if the dim has no room for that. */
batch_axis batch_on(promoter *p, const fact *f, int axis, dim outer);

/* How many elements come before the batch. Reshaping keeps that. */
dim elements_before(promoter *p, const fact *f, batch_axis at);

/* The best batch axis in `f` after so many elements; not batched if there is none. */
batch_axis batch_after(promoter *p, const fact *f, dim before);

/* The shape once the batch has its new size, and a shape with leading ones up to `rank`. */
fact promoted(promoter *p, const fact *f, batch_axis at);
fact padded(promoter *p, const fact *f, int rank);

/* Brings what the model declares of the value up to date. */
osg_status redeclare(promoter *p, osg_value *value);

/* move.c: these emit, and fail as emitters do. */

/* The value with the batch at `to`. `as` is its shape for one sample, perhaps with more dims of 1.
 * A shared value is repeated for each sample, and a dim of 1 is broadcast to outer * inner. */
osg_value *move_batch(promoter *p, osg_value *value, const fact *as, batch_axis to);

/* With the batch in front of at least `rank` axes, so that it broadcasts as it did. */
osg_value *in_front_of(promoter *p, osg_value *value, int rank);
void move_input(promoter *p, osg_node *node, size_t index, batch_axis to);

/* Replaces the node's output by `with`, whose batch is at `at`. */
void replace_output(promoter *p, osg_node *node, osg_value *with, batch_axis at);
osg_status remove_markers(promoter *p);
osg_value *reshape_to(promoter *p, osg_value *x, const fact *from, const fact *to);

/* The shape with the batch on an axis of its own, whose number goes to `batch_index`. */
fact split_shape(promoter *p, const fact *f, batch_axis at, int *batch_index);

/* Whether `d` is safe as that entry of a Reshape's shape, where a 0 would copy a dim of `from`. */
bool entry_is_literal(const fact *from, int axis, dim d);

/* A constant shape that gives `to` from `from` at any batch size. */
bool constant_shape(int64_t *shape, const fact *from, const fact *to);

/* The first emits a list of dims. The second replaces one entry of a list that the model had, which
 * works only once for a constant list. */
osg_value *dim_list(promoter *p, const dim *dims, int count);
osg_value *with_entry(promoter *p, osg_value *list, int index, dim entry);

/* shared_values.c: B -> 1 */
bool is_at(promoter *p, const osg_value *value, batch_axis at); /* batched there, or uniform */
osg_value *one_sample_of(promoter *p, osg_value *value, batch_axis at);

/* batch_size.c: N -> N */
bool may_use_batch_size(const promoter *p, dim d);
bool may_hold_batch_size(const promoter *p, const fact *f); /* in its elements */
bool reads_batch_size(promoter *p, const osg_node *node);
osg_status follow_batch_size(promoter *p, osg_node *node);
bool uses_size_for_shape(promoter *p, const osg_node *node);

/* declared.c */
bool is_declared_per_sample(const osg_rewriter *rw, const osg_node *node);
osg_status promote_declared(promoter *p, osg_node *node);

/* Nothing infers such a node's outputs, so they must follow when the batch loses its `old` name. */
osg_status redeclare_per_sample(osg_rewriter *rw, const osg_graph *graph, const char *old,
                                osg_dim size);

/* offsets.c */
bool has_offset(promoter *p, const osg_value *value);
bool reads_offsets(promoter *p, const osg_node *node);
osg_status promote_offsets(promoter *p, osg_node *node);

/* These find where offsets begin: N -> N in a Range, and B -> 1 in a constant input of the node. */
bool find_range_offset(promoter *p, const osg_node *node);
void find_constant_offsets(promoter *p, osg_node *node);

/* B -> 1: finds a Range(B) that was folded to a constant and later indexes the samples' rows. The
 * first runs before the walk, and marks the nodes for the second. */
void find_folded_ranges(promoter *p);
void offset_folded_ranges(promoter *p, osg_node *node);

#endif
