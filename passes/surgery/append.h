/* What the passes that append nodes to the model share. */
#ifndef SURGERY_APPEND_H
#define SURGERY_APPEND_H

#include "declare.h"

/* clang-format off */
#define KEEP_OUTPUTS_OPTION \
    {"keep-outputs", OSG_OPTION_BOOL, "false", "Keep the outputs that the new nodes read."}
/* clang-format on */

/* The advice for a name that is taken, which most often means that the pass ran before. */
#define NAME_TAKEN "If this pass has not run on it before, give the new output another name"

/* Makes outputs of `added`, in the place of the first of `sources` that is one. Those stop being
 * outputs, unless that option keeps them: then the new ones come last. */
osg_status append_outputs(osg_rewriter *rw, const value_list *sources, const value_list *added);

#endif
