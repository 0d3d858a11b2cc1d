/* What a path that is to be written stands for, and whether it may be written. */
#ifndef IO_DESTINATION_H
#define IO_DESTINATION_H

#include "io/input.h"

typedef struct destination {
    const char *given;  /* as the caller names it */
    const char *folder; /* without links */
    const char *path;   /* in that folder. It may be a link, which is then replaced */
    bool exists;        /* a file is there, or the link leads to one */
    struct stat old;    /* of that file */
    bool is_link;
    bool is_stream; /* a pipe, a device or an open descriptor: written to, and not replaced */
    int descriptor; /* the one that a path such as /dev/stdout names, or -1 */
} destination;

/* Refuses a protected file, and a data file of `source`, which may be NULL. */
osg_status destination_find(destination *out, arena *a, const char *path, const osg_model *source);

/* Whether it is, under whatever name, the file that the model was loaded from. */
bool destination_is_source(const destination *d, const osg_model *model);

void forget_protected_files(osg_context *ctx);

#endif
