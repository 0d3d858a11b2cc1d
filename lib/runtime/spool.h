/* Arrays that wait in a temporary file, such as a model's outputs for each of many samples. The
 * file has no name, so nothing is left behind. Start a spool as {ctx}. */
#ifndef RUNTIME_SPOOL_H
#define RUNTIME_SPOOL_H

#include "runtime/array.h"

#include <stdio.h>

typedef struct spool {
    osg_context *ctx;
    FILE *file;
} spool;

/* Write all arrays first. After each rewind they are read in the same order. */
osg_status spool_write(spool *s, const array *a);
osg_status spool_rewind(spool *s);
osg_status spool_read(array *out, arena *memory, spool *s);
void spool_close(spool *s);

#endif
