/* Who may use a file. A mode is treated as the shortest kind of POSIX ACL. */
#ifndef IO_RIGHTS_H
#define IO_RIGHTS_H

#include "io/input.h"

/* As Linux stores it. */
typedef struct acl_entry {
    uint16_t tag, allowed;
    uint32_t id;
} acl_entry;

typedef struct rights {
    uid_t owner;
    gid_t group;
    acl_entry *entries;
    size_t count;
} rights;

typedef VEC(rights) rights_list;

/* Of the open file `fd`, or if that is -1, of `path`. Messages name `path`. */
osg_status rights_read(rights *out, arena *a, int fd, const char *path);

/* Those of the files that the model was loaded from. */
osg_status rights_of_sources(rights_list *out, arena *a, const osg_model *model);

/* Gives the open file the owner, group and rights of `like`, as far as we may, and without any
 * right that one of `limits` denies to someone. Where that fails, the file keeps what it had. */
osg_status rights_apply(arena *a, int fd, const rights *like, const rights_list *limits);

#endif
