/* Batch promotion is vectorisation. Each value that depends on a sample gets a place for the batch,
 * and each operator a rule that keeps this true: slice i at that place is what the original gives
 * for sample i. Induction over the graph is the proof.
 *
 * One walk does three jobs, which differ in the size that it goes from and to:
 *   1 -> N  A sample is the whole original, so the batch may be put wherever an operator needs it.
 *   B -> 1  The batch is where it is: the walk proves that no operator mixes along it.
 *   N -> N  The same proof for a batch that is symbolic already. It edits nothing. */
#ifndef DYNAMIC_BATCH_BATCH_H
#define DYNAMIC_BATCH_BATCH_H

#include "rewrite/emit.h"
#include "rewrite/match.h"

/* Either the dim of `axis` is outer * batch * inner, or the batch is an extra axis before it. */
typedef struct place {
    bool batched; /* else all samples share the value */
    bool extra;
    int axis;
    dim outer, inner;
} place;

#define IN_FRONT ((place){.batched = true, .extra = true})

/* Integers that count through the batch, as indices into a flattened batch do: where the model has
 * more than one sample, sample i holds step * i more than it would alone. */
typedef struct numbering {
    dim step;           /* NULL for any other value */
    dim most;           /* alone, it holds from 0 to this; NULL if that is not proven */
    int64_t coordinate; /* the position on the last axis that counts, or -1 for all */
} numbering;

typedef struct value_note {
    const fact *was; /* before the walk edited anything */
    place place;
    numbering numbering;
    bool varies;    /* may depend on a sample; known before its place is, for what a loop carries */
    bool counted;   /* N -> N: is shared, but depends on the size of the batch */
    bool chosen;    /* 1 -> N: a Reshape left a choice of places, here or upstream */
    bool has_range; /* B -> 1: its node reads a folded Range(B) */
    osg_value *moved; /* the latest copy of it with the batch elsewhere */
    place moved_to;
    place uniform_at; /* B -> 1: where it is known to be the same for all samples */
} value_note;

typedef struct promoter {
    osg_rewriter *rw;
    dim from, to, one;
    bool strict;   /* the batch cannot be moved */
    bool checking; /* N -> N */
    bool dry;      /* N -> N: it does not even declare the batch */
    bool insists;  /* the user has said that dim 0 is the export's batch */
    arena memory;
    VEC(value_note *) notes; /* by value id, in pages */
    value_note spare;
    map lists; /* computed dims, by their dims */
    osg_value *last_list;
    VEC(osg_node *) markers; /* Identity nodes that only give a value a second place */
} promoter;

/* promote.c */
void promoter_start(promoter *p, osg_rewriter *rw, dim from, dim to);
void promoter_free(promoter *p);

/* Call once the inputs have their places. */
void mark_varying(promoter *p, const osg_graph *graph);
osg_status promote_graph(promoter *p, osg_graph *graph);

/* For a node of a known operator; the second gives false if its rule will not do. */
osg_status apply_rule(promoter *p, osg_node *node);
bool promote_by_rule(promoter *p, osg_node *node);

/* refusal.c: names the node, shows the shapes with the batch marked, and says where to cut. */
osg_status refuse_node(promoter *p, osg_node *node, const char *why);
const char *marked_shape(promoter *p, const osg_value *value);

/* place.c */
value_note *note_of(promoter *p, const osg_value *value);
const fact *was(promoter *p, const osg_value *value);
const fact *input_was(promoter *p, const osg_node *node, size_t index);
const fact *output_was(promoter *p, const osg_node *node, size_t index);
int rank_of(promoter *p, const osg_node *node, size_t index);
bool is_batched(promoter *p, const osg_node *node, size_t index);
place place_of(promoter *p, const osg_value *value);
place input_place(promoter *p, const osg_node *node, size_t index);
void set_place(promoter *p, const osg_value *value, place at);
void place_outputs(promoter *p, const osg_node *node, place at);

bool same_place(place a, place b);
bool is_plain(place at); /* the batch has the axis to itself */

/* The batch on `axis` of `f`, after `outer` rows; not batched if the dim has no room for that.
 */
place place_on(promoter *p, const fact *f, int axis, dim outer);

/* How many elements come before the batch. Reshaping keeps that. */
dim elements_before(promoter *p, const fact *f, place at);

/* The best place in `f` after so many elements; not batched if there is none. */
place locate(promoter *p, const fact *f, dim before);

/* The shape once the batch has its new size, and a shape with leading ones up to `rank`. */
fact promoted(promoter *p, const fact *f, place at);
fact padded(promoter *p, const fact *f, int rank);

/* Brings what the model declares of the value up to date. */
osg_status redeclare(promoter *p, osg_value *value);

/* move.c: these emit, and fail as emitters do. */

/* The value with the batch at `to`. `as` is its shape for one sample, or one with more ones.
 * A shared value is spread over the batch, and so is a dim of 1 over outer * inner. */
osg_value *bring(promoter *p, osg_value *value, const fact *as, place to);

/* With the batch in front of at least `rank` axes, so that it broadcasts as it did. */
osg_value *in_front_of(promoter *p, osg_value *value, int rank);
void bring_input(promoter *p, osg_node *node, size_t index, place to);

/* Puts `with`, whose batch is at `at`, in the place of the node's output. */
void replace_output(promoter *p, osg_node *node, osg_value *with, place at);
osg_status remove_markers(promoter *p);
osg_value *reshape_to(promoter *p, osg_value *x, const fact *from, const fact *to);

/* The shape with the batch on an axis of its own, whose number goes to `batch_axis`. */
fact split_shape(promoter *p, const fact *f, place at, int *batch_axis);

/* Whether a Reshape from `from` gives `d` for that entry, although a 0 there copies a dim. */
bool entry_is_literal(const fact *from, int axis, dim d);

/* A constant shape that gives `to` from `from` at any batch size. */
bool constant_target(int64_t *target, const fact *from, const fact *to);

/* A list of dims, constant if they are; and a list that the model had, with one entry
 * replaced. A constant list can have that done only once. */
osg_value *dim_list(promoter *p, const dim *dims, int count);
osg_value *with_entry(promoter *p, osg_value *list, int index, dim entry);

/* uniform.c: B -> 1 */
bool is_uniform_at(promoter *p, const osg_value *value, place at);
bool is_at(promoter *p, const osg_value *value, place at); /* batched there, or uniform */
osg_value *one_sample_of(promoter *p, osg_value *value, place at);

/* counted.c: N -> N */
bool may_count(const promoter *p, dim d);
bool may_hold_count(const promoter *p, const fact *f); /* in its elements */
bool reads_count(promoter *p, const osg_node *node);
osg_status follow_count(promoter *p, osg_node *node);
bool takes_count_safely(promoter *p, const osg_node *node);

/* numbered.c */
bool is_numbered(promoter *p, const osg_value *value);
bool reads_numbers(promoter *p, const osg_node *node);
osg_status promote_numbered(promoter *p, osg_node *node);

/* These find where numbering starts: N -> N in a Range, and B -> 1 in an operand of the node. */
bool number_range(promoter *p, const osg_node *node);
void number_constants(promoter *p, osg_node *node);

/* B -> 1: a folded Range(B) that meets no sample until it has become indices into their rows. The
 * first is for before the walk, and marks the nodes for the second. */
void find_folded_ranges(promoter *p);
void number_folded_ranges(promoter *p, osg_node *node);

#endif
