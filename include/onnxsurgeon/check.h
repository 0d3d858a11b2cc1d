/* What is wrong with a model: what makes it invalid, and what a target will reject or miscompute.
 *
 * The library owns the structs of this header, and may add fields to all but osg_place. */
#ifndef OSG_CHECK_H
#define OSG_CHECK_H

#include "common.h"

typedef struct osg_findings osg_findings;

typedef enum osg_severity {
    OSG_SEVERITY_NOTE,    /* harmless, or not checked */
    OSG_SEVERITY_WARNING, /* may fail, or works only with the right settings */
    OSG_SEVERITY_ERROR,   /* is rejected, or computes something else */
} osg_severity;

/* A runtime at one release. Targets and their rules are constants. */
typedef struct osg_target {
    const char *name;
    const char *summary;
    const char *caveat; /* what a clean check does not promise */
} osg_target;

typedef struct osg_rule {
    const char *code;
    osg_severity severity;
    const char *operators; /* those that it is about, as "Add Mul", or NULL */
    const char *reason;    /* what a node or value has or is, and what "the runtime" does then */
    const char *source;    /* where the rule was read, or how it was tried */
} osg_rule;

/* Both give NULL past the last. */
OSG_API const osg_target *osg_target_at(size_t index);
OSG_API const osg_rule *osg_target_rule(const osg_target *target, size_t index);

/* Whether the rule was tried on that release of the runtime, or only read in its source or docs. */
OSG_API bool osg_target_rule_was_run(const osg_target *target, const osg_rule *rule);

/* For an unknown name, OSG_ERR_RECIPE with the nearest valid one. */
OSG_API osg_status osg_target_find(const osg_target **out, osg_context *ctx, const char *name);

/* A copy of the target for a user who has plugins, or custom layers, for these operators. Each is
 * an op_type such as "DCNv2", of any domain. The copy serves wherever a target does, and must
 * outlive what is made with it. Free only such copies; NULL is allowed. */
OSG_API osg_status osg_target_with_plugins(osg_target **out, osg_context *ctx,
                                           const osg_target *target, const char *const *operators,
                                           size_t count);
OSG_API void osg_target_free(osg_target *target);

/* The cause of a finding: a node, a value, or with neither the model as a whole. */
typedef struct osg_place {
    const char *label; /* for a person: `Pad "/up1/Pad"`, `input "image"`, `the model` */
    osg_node *node;
    osg_value *value;
} osg_place;

/* One fault, with every place that has it. */
typedef struct osg_finding {
    const char *code; /* stable, such as "missing-operator" */
    osg_severity severity;
    const char *reason; /* names the first place's node or value, and the runtime */
    const char *cure;   /* a recipe entry, or NULL */
    const char *advice; /* what else can be done, or NULL */
    const char *source; /* of the rule */
    const osg_place *places;
    size_t place_count;  /* at least 1 */
    const char *attempt; /* after a fix, why the cure did not help; else NULL */
    const char *entry;   /* a recipe entry with sizes or values for the user to choose, or NULL */
} osg_finding;

/* Finds all faults at once; a faulty model still gives OSG_OK. With a NULL target it checks
 * validity alone. It sorts the nodes, and reads no large weights. */
OSG_API osg_status osg_check(osg_findings **out, osg_model *model, const osg_target *target);

/* Errors come first, then warnings, then notes. NULL past the last. */
OSG_API const osg_finding *osg_findings_at(const osg_findings *findings, size_t index);

/* How many findings have that severity. */
OSG_API size_t osg_findings_count(const osg_findings *findings, osg_severity severity);

/* The texts outlive the model; the places' nodes and values do not. NULL is allowed. */
OSG_API void osg_findings_free(osg_findings *findings);

#endif
