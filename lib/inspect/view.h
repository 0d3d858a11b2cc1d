/* The part of a model that inspect shows, and the findings that lie on it. */
#ifndef INSPECT_VIEW_H
#define INSPECT_VIEW_H

#include "outline.h"

#include <onnxsurgeon/costs.h>

/* The arrays go by the items' numbers. */
typedef struct view {
    const outline *outline;
    bool *named; /* what the user asked for */
    bool *shown;
    osg_mark **marks; /* the gravest first; those of the model as a whole are at 0 */

    /* NULL, unless the picture is to show them. */
    const osg_cost **costs;
    double largest_share;
} view;

osg_status view_choose(view *v, const outline *o, const osg_findings *findings,
                       const osg_view *wanted);

/* Whether the item has a line or a box of its own. */
bool view_lists(const view *v, uint32_t id);

/* Whether something that is shown reads that output of an item that is not. */
bool view_borrows(const view *v, uint32_t id, uint32_t port);

/* listing.c. `show` has OSG_SHOW_LINES, OSG_SHOW_OPERANDS or both. */
const osg_item *view_list(const view *v, unsigned show);

/* picture.c */
const char *view_draw(const view *v);

#endif
