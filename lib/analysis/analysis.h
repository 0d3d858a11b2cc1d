/* Facts about every value of a model, kept current across edits.
 *
 * A fact follows from the graph's inputs and its operators. An edit marks the nodes that it touches
 * as stale; analysing a node marks its users only if its facts changed. So the work after an edit
 * is in proportion to what the edit affects. */
#ifndef ANALYSIS_ANALYSIS_H
#define ANALYSIS_ANALYSIS_H

#include "analysis/precedent.h"

typedef struct analysis {
    osg_model *model;
    dim_pool *pool;
    arena scratch;
    map symbols;       /* the dims of the model's inputs, by name */
    map rows;          /* of the default domain, by opset and name */
    map supposed;      /* by value: the fact that suppose_shape gave it */
    int64_t least_dim; /* of a symbolic dim of an input */
    bool supposes;     /* it assumes more than the model says, so it ends with the pass */
    int depth;         /* of the loops being analysed */
    int demands;       /* nested calls of fact_of */
    const fact *recent[1024];
    precedents precedents;
    bool call_ran_out;     /* a function call used up its budget */
    bool has_failing_body; /* some node of a subgraph was found to fail in every run */

    /* sensitivity.c: an entry for each value, made when first asked for. */
    struct sensitivity *sensitive;
    size_t sensitive_count;
    arena sensitive_memory;
    bool knows_noise;

    /* rewrite/pairs.c: the nodes that ended a pair when the model had `pairs_at` - 1 edits. */
    map pairs;
    uint64_t pairs_at;
} analysis;

/* Sorts and checks the model, and analyses its stale nodes. Contradictions stay on their nodes. */
osg_status analyse_model(osg_model *model);

/* Neither sorts nor checks, for finding all faults of a model: what is undefined is unknown. */
osg_status analyse_as_it_is(osg_model *model);

/* Makes the next analysis start with a new pool, for when the inputs' names change their meaning.
 * Earlier dims stay readable until the model is freed, but must not be mixed with the new ones. */
void discard_analysis(osg_model *model);

/* Starts over, with new symbols that are at least `least_dim`. The one that is called `batch`,
 * unless that is NULL, is from 1 to 10^9. */
osg_status reanalyse_model(osg_model *model, int64_t least_dim, const char *batch);

/* For asking what would follow from other input shapes: forget, suppose, and analyse again. */
void forget_facts(osg_model *model);
void suppose_dim(osg_value *input, int axis, dim d);

/* Gives a node's output or a body's input these dims from its next analysis on, whatever its
 * operator says. NULL takes that back. */
void suppose_shape(osg_value *value, const dim *dims, int rank);

/* op_find in the default domain, remembered. */
const op_def *standard_row(osg_model *model, const char *op_type, int opset);

/* Sets node->op and node->opset. */
void bind_operator(osg_node *node);

/* The rest needs analyse_model to have run once. Failures are left on the context. */

/* Does nothing unless the node is stale. Its inputs' facts should be current. */
void analyse_node(osg_node *node);

/* Never NULL. Looks through a few stale nodes by itself, such as those just emitted. */
const fact *fact_of(const osg_value *value);

/* Fails at the first node that keeps the model from running: one that contradicts its signature,
 * or one of the main graph that cannot work on the shapes it gets. A branch may never run. */
osg_status refuse_contradictions(osg_model *model);
const osg_node *first_contradiction(const osg_graph *graph); /* that node, or NULL */

/* operator.c: the traits whose public names, such as OSG_TRAIT_POOLS, are among the words. */
op_traits traits_named(const char *words);

/* declared.c: from what the model declares to facts. */

/* Names such as "?" stand for no dim in particular. */
bool is_placeholder(const char *name);
bool has_dim_name(osg_dim d); /* it is symbolic, and no placeholder */

/* The symbol that a name has among the model's inputs, made if there is none yet. */
dim input_symbol(analysis *an, const char *name, osg_dim_flags flags);

/* For an input of the model, names become symbols; elsewhere only the inputs' names count. */
const fact *fact_from_type(analysis *an, const ir_type *type, bool is_input);

/* annotate.c: from facts to what the model declares. */

/* A size, a formula, or nothing if the model has no name for some symbol in it. */
osg_dim declared_form(dim d);
bool same_declared_dim(osg_dim a, osg_dim b);

typedef enum annotation_mode {
    CORRECT_INVALID, /* what contradicts the facts, and what the model's outputs lack */
    CORRECT_STALE,   /* also sizes that are declared fixed, but vary with the inputs */
    REFINE_DECLARED, /* also whatever is declared less exactly than it is known */
    ANNOTATE_ALL,    /* also the values that are not declared at all */
} annotation_mode;

/* Counts the declarations that it changes. The facts must be current. */
osg_status annotate_model(size_t *changed, osg_model *model, annotation_mode mode);

#endif
