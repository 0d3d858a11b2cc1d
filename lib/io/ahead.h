/* Copies a model's heavy initializers to its output while the graph is being rewritten.
 *
 * An edited model is saved with those first (pack.c), so their places are known before the nodes
 * are. The copy is a guess: saving skips the bytes that it finds in their right place, and writes
 * all others, so the file is the same with or without it. */
#ifndef IO_AHEAD_H
#define IO_AHEAD_H

#include "io/destination.h"

typedef struct ahead ahead;

/* If the context expects a save and has not begun on it, begins. Only a lack of memory is a
 * failure: saving meets any other again, and reports it. */
osg_status ahead_start(const input *file, const heavy_list *heavy);

/* Stops the context's copy and takes it away. NULL unless it has begun, and is meant for `to`. */
ahead *ahead_take(osg_context *ctx, const destination *to);

/* The file without a name that has the copy. The caller closes it. */
int ahead_release_file(ahead *copy);

/* How many of the tensor's first bytes that file has at `position`, which never goes back. */
uint64_t ahead_has(ahead *copy, const osg_tensor *tensor, uint64_t position);

/* Whether it has these, OUTPUT_BLOCK at most. Reading a few costs a fraction of writing them. */
bool ahead_has_bytes(ahead *copy, const void *bytes, size_t size, uint64_t position);

/* NULL is allowed. */
void ahead_free(ahead *copy);

#endif
