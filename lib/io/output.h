/* The one writer: a buffer on the way to a file, and a file that appears whole or not at all. */
#ifndef IO_OUTPUT_H
#define IO_OUTPUT_H

#include "io/destination.h"
#include "io/rights.h"

#include <limits.h>
#include <signal.h>

/* Small enough to stay in the processor's cache between the read, the hash and the write. */
enum { OUTPUT_BLOCK = 256 << 10 };

/* A new file is private until it has its rights, since whoever opened it earlier could read on. */
enum { PRIVATE_MODE = 0600 };

/* Holds bytes until `drain` takes them. One that is large enough for all needs no `drain`. */
typedef struct sink {
    uint8_t *buffer;
    size_t used, capacity;
    osg_status (*drain)(void *payload, const uint8_t *bytes, size_t size);
    void *payload;
    struct ahead *ahead; /* what the file has already; `drain` passes over that, with NULL bytes */
    uint64_t drained;
} sink;

osg_status sink_put(sink *out, const void *bytes, size_t size);
osg_status sink_put_tensor(sink *out, osg_tensor *tensor);
osg_status sink_flush(sink *out);

/* Start as {.fd = -1}, and end with output_discard whatever happened, the latest first. */
typedef struct output {
    arena *arena;
    const destination *to;
    int fd;
    const char *partial;            /* its name until it is published, while it has one */
    char name[PATH_MAX + NAME_MAX]; /* holds that, so that publishing needs no memory */
    bool was_begun;                 /* before it was opened */
    bool defers;
    sigset_t deferred; /* the signals that would end the process and leave `partial` behind */
    uint64_t written, size;
} output;

/* -1 if the folder cannot have such a file. */
int open_nameless(const char *folder, mode_t mode);

/* Allocating the blocks at once is faster than letting each write, and the rename, do it. */
void reserve_blocks(int fd, uint64_t size);

/* Opens a stream, or makes a file in the destination's folder, unless `nameless` is one already and
 * not -1. The file takes after the one that is there, if any, but is no more open than any of
 * `limits`. */
osg_status output_open(output *out, arena *a, const destination *to, const rights_list *limits,
                       int nameless);

void output_reserve(output *out, uint64_t size);
osg_status output_write(void *out, const uint8_t *bytes, size_t size);

/* After the last write. With `durable`, waits for the disk. */
osg_status output_finish(output *out, bool durable);

/* Whether `path` leads to a regular file that has what was written. */
osg_status output_equals(bool *equal, output *out, const char *path);

/* Gives the file the name `path`, unless something has that name. */
osg_status output_claim(bool *claimed, output *out, const char *path);

/* Puts the file in the destination's place. */
osg_status output_publish(output *out);
void output_discard(output *out);

#endif
