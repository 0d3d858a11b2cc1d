/* Saving a model that model_prepare has passed. A higher layer checks that it is valid. */
#ifndef IO_SAVE_H
#define IO_SAVE_H

#include "ir/ir.h"

typedef enum save_mode { SAVE_PLAN_ONLY, SAVE_WRITE } save_mode;

osg_status model_save(osg_model *model, const char *path, save_mode mode);
osg_status model_save_memory(void **bytes, size_t *size, osg_model *model);

#endif
