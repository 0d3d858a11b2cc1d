/* A copy of a model to try edits on. It costs the size of the graph, not that of the weights. */
#ifndef IR_TWIN_H
#define IR_TWIN_H

#include "ir/ir.h"

/* Each node and value of the twin has the id and the name of its original. The twin shares the
 * model's data, so free it before the model is edited, and after a failure too. */
osg_status model_twin(osg_model **out, osg_model *model);

#endif
