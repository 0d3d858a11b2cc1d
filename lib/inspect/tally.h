/* How many there are of each operator and of each type of parameter. */
#ifndef INSPECT_TALLY_H
#define INSPECT_TALLY_H

#include "outline.h"

/* Both give the most frequent first, then go by name. */
osg_tallies tally_operators(const outline *o);
osg_tallies tally_parameters(const outline *o);

#endif
