/* Checks what a pass says of the model's inputs and outputs that it changed. */
#include "rewrite/rewriter.h"

#include <string.h>

enum { NMS_NUMBERS = 5 };

static const char *flaw_of(const osg_relation *r, const osg_relation *previous)
{
    if (!r || !r->name || (unsigned)r->edge > OSG_NEW_OUTPUT ||
        (unsigned)r->operation > OSG_RELATE_MODEL)
        return "a name, an edge and an operation";
    if (!r->source && !(previous && previous->edge == r->edge && !strcmp(previous->name, r->name)))
        return "a source, unless it follows one of the same name";
    if (r->operation == OSG_RELATE_MODEL && (!r->source || !r->second))
        return "a source and a file";
    bool computes = r->operation >= OSG_RELATE_MULTIPLY && r->operation <= OSG_RELATE_DIVIDE;
    if (r->count ? !r->numbers : computes || r->operation == OSG_RELATE_COUNT)
        return "numbers";
    if (r->operation >= OSG_RELATE_NMS_COUNT && r->operation <= OSG_RELATE_NMS_CLASSES &&
        (r->edge != OSG_NEW_OUTPUT || !r->source || !r->second || r->count < NMS_NUMBERS ||
         r->count > NMS_NUMBERS + 1))
        return "an output, boxes, scores and five numbers for non-maximum suppression";
    return NULL;
}

osg_status osg_relate(osg_rewriter *rw, const osg_relation *relation)
{
    TRY(rewriter_status(rw));
    const char *flaw = flaw_of(relation, report_last_relation(rw->report, rw->step));
    if (flaw)
        return fail(rw->model->ctx, OSG_ERR_ARGUMENT, "%s: a relation needs %s", rw->pass->name,
                    flaw);
    return report_relate(rw->report, rw->step, relation) ? OSG_OK : OSG_ERR_MEMORY;
}
