/* From the error in a log to the node of the model that causes it. */
#ifndef EXPLAIN_BLAME_H
#define EXPLAIN_BLAME_H

#include "log_facts.h"

#include <onnxsurgeon/check.h>

typedef struct blame {
    const char *node; /* its label; NULL if the model does not show the fault */
    const char *detail;

    /* Of check's finding, if that is where the node comes from. */
    bool has_finding;
    const char *entry, *advice;
    size_t other_errors, incurable; /* errors that need another cure; those that have none */

    osg_findings
        *findings; /* if the cause is open: those that bear on it. The caller frees them. */
} blame;

/* With a NULL `target`, only the model's validity is checked. */
osg_status blame_model(blame *out, arena *a, osg_model *model, const log_facts *s,
                       const osg_target *target);

#endif
