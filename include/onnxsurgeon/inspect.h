/* A model for people to read: a summary, or its graph as a listing or a picture.
 *
 * The library owns the results, and may add fields at the ends of osg_item and osg_inspection. */
#ifndef OSG_INSPECT_H
#define OSG_INSPECT_H

#include "check.h"

typedef enum osg_view_part {
    OSG_VIEW_ALL,
    OSG_VIEW_AROUND,  /* what lies at most `depth` nodes before or after `name` */
    OSG_VIEW_SOURCES, /* all that `name` is computed from */
} osg_view_part;

enum { OSG_SHOW_LINES = 1, OSG_SHOW_OPERANDS = 2, OSG_SHOW_PICTURE = 4 };

typedef struct osg_view {
    unsigned show; /* any of OSG_SHOW_* */
    osg_view_part part;
    const char *name; /* of a node, a tensor or a function */
    unsigned depth;
} osg_view;

/* A value or an attribute as text. What does not apply is NULL, and so is all of an omitted one. */
typedef struct osg_operand {
    const char *name;
    const char *type;     /* what is proven, or failing that what is declared */
    const char *constant; /* an attribute's value, or the elements of a small constant */
    const char *declared; /* the type in the file, of the model's inputs and outputs */
    bool has_default;     /* of the model's inputs */
} osg_operand;

typedef struct osg_operands {
    const osg_operand *at;
    size_t count;
} osg_operands;

/* A finding that is about an item. The gravest come first. */
typedef struct osg_mark osg_mark;
struct osg_mark {
    osg_mark *next;
    const osg_finding *finding;
};

/* `kind` is input, output, constant, node or function; or "outside" for a value that the part
 * reads from the rest of the model; or "subgraph", which starts each graph in a `body`. */
typedef struct osg_item osg_item;
struct osg_item {
    const osg_item *next, *body;
    const char *kind, *name;
    const char *subgraph; /* the attribute that holds its graph, or "" */
    const char *op;       /* of a node or a function, with its domain; else NULL */
    const osg_mark *marks;
    bool is_named;                            /* by the view */
    const char *line;                         /* with OSG_SHOW_LINES */
    osg_operands inputs, outputs, attributes; /* with OSG_SHOW_OPERANDS */
};

typedef struct osg_tally {
    const char *name;
    uint64_t count;
    uint64_t elements, bytes; /* of parameters */
} osg_tally;

typedef struct osg_tallies {
    osg_tally *at;
    size_t count;
    osg_tally total;
} osg_tallies;

typedef struct osg_inspection {
    osg_findings *findings; /* as osg_check gives them */

    /* The summary, without a view. A node counts once, however often it runs. */
    osg_operands inputs, outputs;
    osg_tallies functions;  /* the nodes in each */
    osg_tallies operators;  /* the most frequent first */
    osg_tallies parameters; /* initializers and Constant nodes, by element type */
    size_t fixed_shapes, symbolic_shapes, unknown_shapes; /* of nodes' outputs outside functions */

    /* With a view. */
    const osg_mark *marks; /* of the model as a whole */
    const osg_item *items; /* with OSG_SHOW_LINES or OSG_SHOW_OPERANDS */
    const char *picture;   /* with OSG_SHOW_PICTURE, in Graphviz's DOT language */
} osg_inspection;

/* Sorts the nodes, and works on a faulty model too. `target` and `view` may be NULL. An unknown
 * name gives OSG_ERR_RECIPE with the nearest one. Read the result before the model is freed. */
OSG_API osg_status osg_inspect(osg_inspection **out, osg_model *model, const osg_target *target,
                               const osg_view *view);

/* NULL is allowed. */
OSG_API void osg_inspection_free(osg_inspection *inspection);

#endif
