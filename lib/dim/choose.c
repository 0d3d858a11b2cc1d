/* Minimum, maximum and broadcast. Each is a choice from a set, so its normal form is a chain over
 * the sorted operands, without those that another makes redundant. */
#include "dim/internal.h"

#include <string.h>

enum { MOST_OPERANDS = 16 };

typedef struct operand_set {
    int count;
    dim at[MOST_OPERANDS]; /* simplest first */
} operand_set;

static bool simpler(dim a, dim b)
{
    if ((a->form == DIM_CONSTANT) != (b->form == DIM_CONSTANT))
        return a->form == DIM_CONSTANT;
    return a->size != b->size ? a->size < b->size : a->number < b->number;
}

static bool gather(operand_set *set, dim_form form, dim d)
{
    int i = 0;

    if (d->form == form)
        return gather(set, form, d->operands[0]) && gather(set, form, d->operands[1]);
    while (i < set->count && simpler(set->at[i], d))
        i++;
    if (i < set->count && set->at[i] == d)
        return true;
    if (set->count == MOST_OPERANDS)
        return false;
    memmove(&set->at[i + 1], &set->at[i], (set->count++ - i) * sizeof d);
    set->at[i] = d;
    return true;
}

/* A broadcast is `a` unless `a` is 1, so it always is if `b` is then 1 as well. */
static bool broadcasts_to(dim a, dim b)
{
    dim one = dim_const(a->pool, 1);

    if (b == one || osg_dim_equal(a, one) == NO)
        return true;
    if (b->bounds.low >= 1 && osg_dim_at_most(b, a) == YES)
        return true;
    return (a->symbols & b->symbols) && dim_substitute(b, a, one) == one;
}

/* Whether the choice between `a` and `b` is always `a`. */
static bool prevails(dim_form form, dim a, dim b)
{
    if (form == DIM_BROADCAST)
        return broadcasts_to(a, b);
    return (form == DIM_MINIMUM ? osg_dim_at_most(a, b) : osg_dim_at_most(b, a)) == YES;
}

static void drop_redundant(operand_set *set, dim_form form)
{
    for (int i = set->count - 1; i >= 0; i--) {
        bool redundant = false;
        for (int j = 0; j < set->count && !redundant; j++)
            redundant = j != i && prevails(form, set->at[j], set->at[i]);
        if (redundant)
            memmove(&set->at[i], &set->at[i + 1], (--set->count - i) * sizeof(dim));
    }
}

static dim normal_choice(dim_form form, dim a, dim b)
{
    operand_set set = {0};

    if (prevails(form, a, b))
        return a;
    if (prevails(form, b, a))
        return b;
    if (!gather(&set, form, a) || !gather(&set, form, b))
        return NULL;
    drop_redundant(&set, form);

    /* A constant goes last, as people write it. */
    int first = set.count > 1 && set.at[0]->form == DIM_CONSTANT;
    dim chain = set.at[first];
    for (int i = first + 1; i < set.count; i++)
        chain = dim_intern_pair(form, chain, set.at[i]);
    return first ? dim_intern_pair(form, chain, set.at[0]) : chain;
}

static dim choose(dim_form form, dim a, dim b)
{
    if (a == b)
        return a;
    if (simpler(b, a))
        return choose(form, b, a);
    if (b->form == DIM_CONSTANT)
        return prevails(form, a, b) ? a : b;
    return dim_apply(form, normal_choice, a, b);
}

dim osg_dim_min(dim a, dim b)
{
    return a && b ? choose(DIM_MINIMUM, a, b) : NULL;
}

dim osg_dim_max(dim a, dim b)
{
    return a && b ? choose(DIM_MAXIMUM, a, b) : NULL;
}

dim dim_broadcast(dim a, dim b)
{
    if (dim_is(a, 1) || dim_is(b, 1))
        return dim_is(a, 1) ? b : a;
    return choose(DIM_BROADCAST, a, b);
}
