/* From a log of TensorRT, DeepStream, OpenCV or ONNX Runtime to the cause and the cure. */
#ifndef OSG_EXPLAIN_H
#define OSG_EXPLAIN_H

#include "check.h"

typedef enum osg_remark_kind {
    OSG_REMARK_ERROR,       /* another error than the one that is explained */
    OSG_REMARK_WARNING,     /* not the failure */
    OSG_REMARK_HARMLESS,    /* not the failure, and nothing to act on */
    OSG_REMARK_CONSEQUENCE, /* follows from an earlier error */
} osg_remark_kind;

/* The library owns remarks and explanations, and may add fields at their ends. Their texts may
 * hold any bytes of the log or the model. */
typedef struct osg_remark {
    osg_remark_kind kind;
    size_t line, count; /* where it first stands, from 1, and how often */
    const char *quote;
    const char *note; /* or NULL */
} osg_remark;

/* All texts but `code` and `cause` are NULL where they do not apply. */
typedef struct osg_explanation {
    const char
        *code; /* stable; "unknown" if the log is not understood, "none" if it shows no failure */
    const char *tensorrt, *deepstream; /* the versions that the log gives */
    const char *target;                /* that fits them */

    size_t line;             /* of the first real error, from 1; or 0 */
    const char *error;       /* that line */
    const char *logged_node; /* the node that the log names */
    const char *cause;
    const char *node;   /* the model's node that is the cause */
    const char *detail; /* what the model shows */

    const char *pass; /* that cures it */
    const char *cure;
    const char *command; /* quoted for a POSIX shell */

    const osg_remark *const *remarks; /* in the log's order */
    size_t remark_count;

    const char *runtime, *release; /* that wrote the error, as "OpenCV" and "4.10.0" */
    const char *op_type;           /* of the logged node */
    const char *checked;           /* the target of `findings` and `rules`: `target`, or a guess */
    bool outside_model;            /* the machine, a file or the program is at fault */

    /* For an error whose cause stays open. With a model, check's findings at the logged
     * node, or if it has none, all errors; else NULL. Without, the rules for its operator. */
    const osg_findings *findings;
    const osg_rule *const *rules;
    size_t rule_count;
} osg_explanation;

/* `model` may be NULL. `path` is what the command calls it; with NULL, the path that the log gives.
 * A log that is not understood is no failure. The result outlives the log and the model, except
 * for the nodes and values in its findings' places. */
OSG_API osg_status osg_explain(osg_explanation **out, osg_context *ctx, const void *log,
                               size_t size, osg_model *model, const char *path);

/* NULL is allowed. */
OSG_API void osg_explanation_free(osg_explanation *explanation);

#endif
