/* A model as one array, with its subgraphs and functions, in which everything has a number.
 *
 * A graph gives its inputs, initializers, nodes and outputs in that order, and a node is followed
 * by its bodies. Number 0 stands for none.
 *
 * In this folder a failure is recorded on the context, where the public functions look for it. */
#ifndef INSPECT_OUTLINE_H
#define INSPECT_OUTLINE_H

#include "ir/ir.h"

#include <onnxsurgeon/inspect.h>

typedef enum item_role {
    ITEM_NONE,
    ITEM_INPUT,
    ITEM_OUTPUT,
    ITEM_CONSTANT, /* an initializer or a Constant node */
    ITEM_NODE,
    ITEM_FUNCTION,
} item_role;

/* An operand: output `port` of `item`. Or a use: operand `operand` of `item` reads `port`. */
typedef struct wire {
    uint32_t item, port, operand;
} wire;

typedef struct item {
    item_role role;
    uint32_t index;      /* among its graph's inputs, outputs or sparse initializers */
    uint32_t owner, end; /* whose body it lies in; and one past its own bodies */
    osg_graph *graph;    /* that it lies in; for a function, its body */
    const char *body;    /* the attribute that holds that graph, or "" */
    osg_node *node;
    osg_value *value; /* of an input, an output or a constant */

    /* The first `input_count` operands are its own; the outputs of its bodies follow. */
    wire *operands, *uses;
    uint32_t input_count, operand_count, use_count;
    bool in_function;
} item;

typedef struct outline {
    arena *arena;
    osg_model *model;
    item *items;
    uint32_t count;
    uint32_t *order, ordered; /* as the items run, bodies before their owners */
    wire *sources;            /* what defines each value, by its id */
} outline;

#define EACH_ITEM(id, o) for (uint32_t id = 1; id < (o)->count; id++)

/* It keeps the nodes' order, so sort the model first. A cycle does no harm. */
bool outline_build(outline *o, arena *a, osg_model *model);

static inline wire source_of(const outline *o, const osg_value *value)
{
    return value ? o->sources[value->id] : (wire){0};
}

/* A constant that is used is shown and compared as a part of the nodes that use it. */
static inline bool is_used_constant(const item *it)
{
    return it->role == ITEM_CONSTANT && it->use_count;
}

/* What it defines. An omitted output is NULL. */
size_t item_result_count(const item *it);
osg_value *item_result(const item *it, size_t port);

/* A node's name, or failing that its first output's; a value's or a function's name. */
const char *item_name(const item *it);

/* A node's attributes or a function's defaults. NULL past the last. */
const osg_attr *item_attr(const item *it, size_t index);

/* The tensor of a constant, or an input's default; else NULL. */
osg_tensor *item_tensor(const item *it);

static inline bool holds_graphs(const osg_attr *attr)
{
    return osg_attr_graph(attr, 0) != NULL;
}

/* tally.c: the most frequent come first, then they go by name. */
typedef enum tally_subject { TALLY_OPERATORS, TALLY_PARAMETERS } tally_subject;
osg_tallies tally_items(const outline *o, tally_subject subject);

/* It has no name unless the item has a tensor. */
osg_tally measure_parameter(const item *it);

#endif
