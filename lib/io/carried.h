/* The model as it was loaded, so that its own faults can be told from those of an edit. */
#ifndef IO_CARRIED_H
#define IO_CARRIED_H

#include "ir/ir.h"

/* Of the default domain; 0 for a model that was not loaded. */
int loaded_opset(const osg_model *model);
size_t loaded_output_count(const ir_function *function);
bool port_came_without_shape(const ir_port *port);

#endif
