#include "io/rights.h"

#include <errno.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_NAME "system.posix_acl_access"

enum { OWNER = 1, USER = 2, OWN_GROUP = 4, GROUP = 8, MASK = 16, OTHERS = 32 };
enum { ACL_VERSION = 2, ACL_HEADER = 4, READ = 4, ALL = 7 };

static ssize_t get_acl(void *buffer, size_t size, int fd, const char *path)
{
    return fd >= 0 ? fgetxattr(fd, ACL_NAME, buffer, size) : getxattr(path, ACL_NAME, buffer, size);
}

osg_status rights_read(rights *out, arena *a, int fd, const char *path)
{
    struct stat file;

    if (fd >= 0 ? fstat(fd, &file) : stat(path, &file))
        return fail_errno(a->ctx, "read the permissions of", path);
    const acl_entry mode[] = {{OWNER, file.st_mode >> 6 & ALL, UINT32_MAX},
                              {OWN_GROUP, file.st_mode >> 3 & ALL, UINT32_MAX},
                              {OTHERS, file.st_mode & ALL, UINT32_MAX}};
    *out = (rights){file.st_uid, file.st_gid, arena_copy(a, mode, sizeof mode), COUNT(mode)};
    if (!out->entries)
        return OSG_ERR_MEMORY;

    ssize_t size = get_acl(NULL, 0, fd, path);
    if (size < 0 && (errno == ENODATA || errno == ENOTSUP))
        return OSG_OK;
    char *acl = size > 0 ? arena_alloc(a, (size_t)size) : NULL;
    if (size > 0 && !acl)
        return OSG_ERR_MEMORY;
    if (!acl || (size = get_acl(acl, (size_t)size, fd, path)) < ACL_HEADER)
        return fail_errno(a->ctx, "read the permissions of", path);
    out->entries = (acl_entry *)(acl + ACL_HEADER);
    out->count = (size_t)(size - ACL_HEADER) / sizeof(acl_entry);
    return OSG_OK;
}

static osg_status add_source(rights_list *list, arena *a, const input *file)
{
    rights r;

    if (file->is_spooled || (file->fd < 0 && !file->path))
        return OSG_OK;
    TRY(rights_read(&r, a, file->fd, file->path ? file->path : file->name));
    return vec_push(a, list, r) ? OSG_OK : OSG_ERR_MEMORY;
}

osg_status rights_of_sources(rights_list *out, arena *a, const osg_model *model)
{
    const io_state *io = model->io;

    for (size_t i = 0; io && i < io->data_files.count; i++)
        TRY(add_source(out, a, io->data_files.at[i]));
    return io ? add_source(out, a, &io->file) : OSG_OK;
}

/* Spells the file's own user and group as it does any other. */
static acl_entry subject_of(const rights *r, acl_entry e)
{
    if (e.tag == OWNER)
        return (acl_entry){USER, ALL, r->owner}; /* who may change the mode */
    if (e.tag == OWN_GROUP)
        e = (acl_entry){GROUP, e.allowed, r->group};
    for (size_t i = r->count; i-- > 0 && e.tag != OTHERS && r->entries[i].tag >= MASK;)
        if (r->entries[i].tag == MASK)
            e.allowed &= r->entries[i].allowed;
    return e;
}

/* What the entries for that very user or group allow, or -1 if there are none. */
static int allowed_to(const rights *r, acl_entry subject)
{
    int allowed = -1;

    for (size_t i = 0; i < r->count && subject.tag != OTHERS; i++) {
        acl_entry e = subject_of(r, r->entries[i]);
        if (e.tag == subject.tag && e.id == subject.id)
            allowed = MAX(allowed, 0) | e.allowed;
    }
    return allowed;
}

/* What `limit` allows to everyone whom `subject` covers in `file`. We do not know who is in which
 * group, so each entry of `limit` counts that might be the one for some of them. */
static int surely_allowed(const rights *limit, const rights *file, acl_entry subject)
{
    int named = allowed_to(limit, subject), allowed = named < 0 ? ALL : named;

    for (size_t i = 0; i < limit->count; i++) {
        acl_entry e = subject_of(limit, limit->entries[i]);
        bool may_apply = e.tag == USER ? subject.tag != USER && allowed_to(file, e) < 0
                         : e.tag == GROUP
                             ? named < 0 && (subject.tag != OTHERS || allowed_to(file, e) < 0)
                             : e.tag == OTHERS && named < 0;
        if (may_apply)
            allowed &= e.allowed;
    }
    return allowed;
}

static void narrow(rights *file, const rights *limit)
{
    uint16_t in_use = 0;
    bool narrowed = false;

    for (acl_entry *e = file->entries; e < file->entries + file->count; e++) {
        if (e->tag == OWNER || e->tag == MASK)
            continue;
        acl_entry subject = subject_of(file, *e);
        int allowed = surely_allowed(limit, file, subject);
        if (subject.allowed & ~allowed) {
            e->allowed &= allowed;
            narrowed = true;
        }
        in_use |= e->allowed;
    }
    /* The mode shows the mask as the group's rights. */
    for (size_t i = 0; narrowed && i < file->count; i++)
        if (file->entries[i].tag == MASK)
            file->entries[i].allowed &= in_use;
}

/* An owner can read the file whatever its mode is. */
static bool may_own(uid_t user, const rights_list *limits)
{
    for (size_t i = 0; user && i < limits->count; i++)
        if (!(surely_allowed(&limits->at[i], &(rights){0}, (acl_entry){USER, 0, user}) & READ))
            return false;
    return true;
}

/* For a file system without ACLs, where the file can have inherited none. */
static mode_t mode_of(const rights *r)
{
    mode_t mode = 0;

    for (const acl_entry *e = r->entries; e < r->entries + r->count; e++) {
        if (e->tag == MASK)
            return mode & S_IRWXU;
        mode |= (mode_t)e->allowed << (e->tag == OWNER ? 6 : e->tag == OWN_GROUP ? 3 : 0);
    }
    return mode;
}

osg_status rights_apply(arena *a, int fd, const rights *like, const rights_list *limits)
{
    size_t size = like->count * sizeof(acl_entry);
    char *acl = arena_alloc(a, ACL_HEADER + size);
    struct stat now;

    if (!acl)
        return OSG_ERR_MEMORY;
    /* Only root may give a file away, and some file systems have neither owners nor modes. */
    if (!may_own(like->owner, limits) || fchown(fd, like->owner, like->group))
        (void)!fchown(fd, (uid_t)-1, like->group);
    if (fstat(fd, &now))
        return OSG_OK;

    rights file = {now.st_uid, now.st_gid, memcpy(acl + ACL_HEADER, like->entries, size),
                   like->count};
    narrow(&file, like); /* in case the group is another */
    for (size_t i = 0; i < limits->count; i++)
        narrow(&file, &limits->at[i]);
    acl[0] = ACL_VERSION;
    if (fsetxattr(fd, ACL_NAME, acl, ACL_HEADER + size, 0) && get_acl(NULL, 0, fd, NULL) < 0 &&
        (errno == ENOTSUP || errno == ENODATA))
        (void)fchmod(fd, mode_of(&file));
    return OSG_OK;
}
