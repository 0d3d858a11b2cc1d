/* Matching by facts, beyond <onnxsurgeon/match.h>. All of these take NULL for a value. */
#ifndef REWRITE_MATCH_H
#define REWRITE_MATCH_H

#include "rewrite/rewriter.h"

const fact *input_fact(const osg_node *node, size_t index);
const fact *output_fact(const osg_node *node, size_t index);

/* Whether the value is a constant, or small and proven. It does not read anything. */
bool is_constant(const osg_value *value);

/* Such a value's fact with all its data, in the rewriter's scratch memory if it had to be read;
 * NULL for any other value, and after a failure. */
const fact *read_constant(osg_rewriter *rw, const osg_value *value);

/* The axis counted from the front. It stays negative if the rank is unknown. */
static inline int64_t from_front(int64_t axis, int rank)
{
    return axis < 0 && rank >= 0 ? axis + rank : axis;
}

#endif
