/* What a pass that changes the interface says of it, so that the result can be verified.
 *
 * Without a relation, an input or an output stands for the old model's tensor of the same name.
 * A relation is worked out by the verifier's own arithmetic, and not by the nodes of the pass. */
#ifndef OSG_RELATION_H
#define OSG_RELATION_H

#include "common.h"

typedef enum osg_edge {
    OSG_OLD_INPUT,  /* follows from inputs or initializers of the new model */
    OSG_NEW_OUTPUT, /* follows from tensors of the old model */
} osg_edge;

typedef enum osg_operation {
    OSG_RELATE_SAME,
    OSG_RELATE_TRANSPOSE, /* `numbers` is the permutation */
    OSG_RELATE_RESHAPE,   /* `numbers` is the shape; 0 keeps a dim, and one -1 takes the rest */
    OSG_RELATE_REVERSE,   /* along `axis` */
    /* With one number, or one for each index along `axis`. */
    OSG_RELATE_MULTIPLY,
    OSG_RELATE_SUBTRACT,
    OSG_RELATE_DIVIDE,
    OSG_RELATE_SOFTMAX, /* along `axis` */
    OSG_RELATE_ARGMAX,  /* along `axis`, which stays if there is a number other than 0 */
    /* The four outputs of append-nms, from the boxes in `source` and the scores in `second`. The
     * numbers are max-boxes, iou-threshold, score-threshold, and 1 or 0 for center and sigmoid.
     * With a sixth, both name a head that has a box and then its scores along `axis`, and that
     * number is 1 if an objectness lies between them. */
    OSG_RELATE_NMS_COUNT,
    OSG_RELATE_NMS_BOXES,
    OSG_RELATE_NMS_SCORES,
    OSG_RELATE_NMS_CLASSES,
    OSG_RELATE_PAD,   /* `numbers` is the shape, to which each axis is cut or filled with zeros */
    OSG_RELATE_COUNT, /* the dim of `axis` in a list of one, but no more than the one number */
    /* Output number `axis` of the ONNX file at the path `second`. State it once for each input of
     * that file, in order, with the input's `source`. */
    OSG_RELATE_MODEL,
} osg_operation;

/* `name` is `operation` applied to `source`, and then converted to the edge's element type. */
typedef struct osg_relation {
    osg_edge edge;
    const char *name;
    osg_operation operation;
    const char *source; /* NULL goes on from the relation just before, which has the same name */
    const char *second;
    int axis;
    const double *numbers;
    size_t count;
} osg_relation;

/* Copies the relation into the report. OSG_ERR_ARGUMENT if it is incomplete. */
OSG_API osg_status osg_relate(osg_rewriter *rw, const osg_relation *relation);

/* The relations of all steps, in order; NULL past the last. A pass may run more than once, so
 * `changes` is set to how many changes the recipe had made when that run of `pass` began. */
OSG_API const osg_relation *osg_report_relation(const char **pass, size_t *changes,
                                                const osg_report *report, size_t index);

#endif
