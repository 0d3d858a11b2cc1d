/* A second model, parts of which are copied into the first. */
#ifndef IO_GUEST_H
#define IO_GUEST_H

#include "ir/ir.h"

/* Loads a model that lives as long as `host` and is freed with it, so the host may point into it
 * and leave its weights on disk. Its files count among the host's sources: they are never
 * overwritten, must not change before the host is saved, and limit who may read the result. */
osg_status load_guest(osg_model **out, osg_model *host, const char *path);

#endif
