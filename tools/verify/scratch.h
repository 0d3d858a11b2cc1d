/* A copy of a model that ONNX Runtime can open. Only this user can read it, and it does not outlive
 * the process, however that ends. */
#ifndef VERIFY_SCRATCH_H
#define VERIFY_SCRATCH_H

#include "pool.h"

#include <stdio.h>
#include <sys/types.h>

/* Start as {0}. */
typedef struct scratch {
    const char *path;
    FILE *file;    /* nameless; or else, for a model with a data file: */
    pid_t sweeper; /* the process that removes its folder */
    int lifeline;  /* when this pipe closes */
} scratch;

/* Gives NULL, or a message. Remove it in either case. */
const char *scratch_save(scratch *s, pool *p, osg_model *model);
void scratch_remove(scratch *s);

#endif
