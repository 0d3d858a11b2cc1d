/* OSG_RELATE_MODEL: what a file gives when it runs alone, as it is on disk. */
#ifndef VERIFY_JOINED_H
#define VERIFY_JOINED_H

#include "verify/pair.h"

/* `r` is the first relation of its edge. `values` are the pair's feeds for an old input, and what
 * was fetched from A for a new output. Gives NULL, or a message. */
const char *run_joined(array *out, arena *memory, const pair *p, const osg_relation *r,
                       const array *values);

#endif
