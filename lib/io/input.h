/* The files that a model was loaded from. They are read with pread and never mapped: a mapping
 * makes the whole file resident, and turns a file that shrinks into SIGBUS. */
#ifndef IO_INPUT_H
#define IO_INPUT_H

#include "ir/ir.h"

#include <sys/stat.h>

/* A payload of this many bytes or more stays on disk. */
enum { LARGE_PAYLOAD = 1024 };

/* An initializer of the main graph is heavy if its message has this many bytes. */
enum { HEAVY_INITIALIZER = 32 << 10 };

typedef struct span {
    uint64_t offset, size;
} span;

typedef struct heavy_list {
    uint64_t graph_start; /* where the main graph's fields begin in the file */
    VEC(span) spans;      /* each with its tag and length */
} heavy_list;

typedef struct input {
    osg_context *ctx;
    const char *name;     /* for messages */
    const char *path;     /* without links; NULL for a pipe or for memory */
    const char *location; /* of a data file, as the model spells it */
    const uint8_t *bytes; /* instead of a file, while a model is loaded from memory */
    int fd;               /* -1 if the file is opened for each read */
    bool is_spooled;      /* `fd` is our copy of a pipe */
    uint64_t size;
    struct stat status; /* when it was first opened */
} input;

typedef VEC(const char *) path_list;

typedef struct io_state {
    input file;
    const char *folder;      /* the one that the caller named, without links; or NULL */
    const char *real_folder; /* the one that holds the file, if it was named by a link */
    VEC(input *) data_files;
    map by_location;
    uint64_t external_bytes; /* of the large tensors in data files */
    bool has_heavy_first;    /* the file's graph starts with its heavy initializers */
    path_list needed, left;  /* the data files around the latest save */
} io_state;

/* input.c */
osg_status io_attach(osg_model *model);
osg_status input_open(input *in, arena *a, const char *path);
osg_status input_read(void *buffer, const input *in, uint64_t offset, size_t size);
osg_status input_verify(const input *in); /* that it has not changed */
void input_close(input *in);
bool same_file(const struct stat *a, const struct stat *b);
bool is_unchanged(const struct stat *now, const struct stat *then);

/* NULL with errno set, or with errno ENOMEM and the failure recorded. */
const char *path_resolve(arena *a, const char *path);
const char *path_folder(arena *a, const char *path);
const char *path_name(const char *path);
bool lies_under(const char *path, const char *folder); /* which may be NULL */

/* Records "cannot VERB PATH: reason" from errno. */
osg_status fail_errno(osg_context *ctx, const char *verb, const char *path);

/* data_file.c: the file that a tensor's `location` names, opened once. */
osg_status data_file_find(input **out, osg_model *model, const char *location);

/* sniff.c: what the file is and what to do about it, as the rest of a sentence that starts with
 * its name and "is"; or NULL if it is nothing that we recognise. */
const char *sniff_format(const input *in);
bool is_lfs_pointer(const input *in);

/* decode_tensor.c: the file that holds the tensor's very bytes, or NULL. A pass may give a tensor a
 * reader of its own. */
const input *tensor_file(const osg_tensor *tensor);

#endif
