/* A list that a Loop fills becomes a scan output. */
#ifndef CLEANUP_LOOP_LISTS_H
#define CLEANUP_LOOP_LISTS_H

#include "rewrite/rewriter.h"

/* Whether the ConcatFromSequence is the one reader of a list that starts empty, and to which each
 * iteration of a Loop appends one item. */
bool joins_loop_list(const osg_rewriter *rw, const osg_node *concat);

/* Replaces such a node, and commits. */
osg_status stack_in_loop(osg_rewriter *rw, osg_node *concat);

#endif
