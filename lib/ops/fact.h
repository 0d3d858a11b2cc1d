/* A fact is what is known of a value. It holds in every run in which the value gets computed
 * without an error. Rules and kernels both work on facts: a kernel's have all their data. */
#ifndef OPS_FACT_H
#define OPS_FACT_H

#include "dim/dim.h"
#include "ir/ir.h"

enum {
    SMALL_DATA = 1024,    /* the analysis holds the data of tensors with up to so many elements, */
    SMALL_SYMBOLIC = 128, /* the symbolic elements of integer tensors with up to so many, */
    FEW_UNKNOWNS = 16,    /* a symbol for each unknown integer of tensors with up to so many, */
    SMALL_SEQUENCE = 256, /* and the items of sequences with up to so many */
};

typedef struct fact fact;

struct fact {
    value_kind kind;
    osg_dtype type;   /* of a tensor; OSG_UNDEFINED if unknown */
    int rank;         /* -1 if unknown */
    bool approximate; /* a runtime may compute other last bits than `data` has */
    const dim *dims;

    /* Once every dim is a number; else NULL and -1. */
    const int64_t *shape;
    int64_t count;

    /* The elements, laid out as element.h says, or NULL. */
    void *data;
    /* Failing that, a formula for each element of a small integer or BOOL tensor, or NULL. */
    const dim *elems;
    /* Bounds on the elements of an integer or BOOL tensor. */
    interval range;

    /* A sequence's length, or for an optional 0 or 1; NULL if unknown. */
    dim length;
    /* What holds of every item, or NULL; and each item, or NULL, if the length is a number. */
    const fact *item;
    const fact *const *items;

    const fact *self; /* points here if the fact lives as long as its model */
};

extern const fact unknown_fact;

/* A tensor of which only the type is known, if that. */
fact fact_of_type(osg_dtype type);

/* Sets `shape` and `count` from the dims, and gives NULL dims a fresh symbol. */
bool fact_settle(fact *f, arena *a, dim_pool *pool);

/* Gives a tensor with a few unknown integers a symbol for each, so that what is computed from them
 * can still be compared. */
bool fact_name_unknowns(fact *f, arena *a, dim_pool *pool);

/* Whether the whole value is known: a tensor's data, and all items of a sequence or an optional. */
bool fact_is_known(const fact *f);
bool fact_equal(const fact *a, const fact *b);
bool fact_same_shape(const fact *a, const fact *b); /* provably */

/* A deep copy that lives as long as `a`, or NULL. */
const fact *fact_keep(arena *a, const fact *f);

/* Whether the type is one whose elements can be symbolic. */
bool type_is_symbolic(osg_dtype type);

/* An element of an integer or BOOL tensor, from its data or formulas; NULL without either. */
dim fact_element(dim_pool *pool, const fact *f, int64_t index);

/* Such as "[N, 3, 224, 224]". Dims without a name in the model show as "?". Never NULL. */
const char *fact_shape_text(arena *a, const fact *f);

/* Between facts and tensors. fact_read gives the tensor's type and shape, and its data too if it
 * has at most `limit` elements. */
osg_status fact_read(fact *out, arena *a, dim_pool *pool, osg_tensor *tensor, int64_t limit);
osg_status fact_to_tensor(osg_tensor **out, osg_model *model, const fact *f);

#endif
