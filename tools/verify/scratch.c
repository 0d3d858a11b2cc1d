#include "scratch.h"

#include <onnxsurgeon/onnxsurgeon.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The name goes before the first byte is written. */
static const char *save_nameless(scratch *s, pool *p, char *pattern, const void *bytes, size_t size)
{
    int fd = mkstemp(pattern);

    if (fd < 0)
        return strerror(errno);
    if (unlink(pattern) || fcntl(fd, F_SETFD, FD_CLOEXEC) || !(s->file = fdopen(fd, "wb"))) {
        const char *problem = strerror(errno);
        close(fd);
        return problem;
    }
    s->path = pool_printf(p, "/proc/self/fd/%d", fd);
    return fwrite(bytes, 1, size, s->file) != size || fflush(s->file) ? strerror(errno) : NULL;
}

/* No handler runs after SIGKILL, which is how a process that is out of memory ends. So another
 * process waits for this one to let go, in its own group and deaf to signals. Gives an errno. */
static int start_sweeper(scratch *s, char *folder)
{
    char *argv[] = {"sh", "-c", "read -r line; command -p rm -rf -- \"$0\"", folder, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    int ends[2];

    if (pipe(ends))
        return errno;
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    sigfillset(&all);
    sigdelset(&all, SIGCHLD);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    if (!error)
        error = posix_spawn(&s->sweeper, "/bin/sh", &actions, &attributes, argv, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[0]);
    s->lifeline = ends[1];
    if (error) {
        close(ends[1]);
        s->sweeper = 0;
    }
    return error;
}

/* Past 2 GiB a model needs a data file, which ONNX Runtime can only find by its name. */
static const char *save_in_folder(scratch *s, pool *p, char *pattern, osg_model *model)
{
    if (!mkdtemp(pattern))
        return strerror(errno);
    int error = start_sweeper(s, pattern);
    if (error) {
        rmdir(pattern);
        return pool_printf(p, "cannot start /bin/sh to remove it later: %s", strerror(error));
    }
    s->path = pool_printf(p, "%s/model.onnx", pattern);
    return osg_model_save_unchecked(model, s->path) == OSG_OK
               ? NULL
               : osg_context_error(osg_model_context(model));
}

const char *scratch_save(scratch *s, pool *p, osg_model *model)
{
    const char *parent = getenv("TMPDIR"), *problem;
    char pattern[PATH_MAX];
    void *bytes;
    size_t size;

    parent = parent && *parent ? parent : "/tmp";
    snprintf(pattern, sizeof pattern, "%s/onnxsurgeon-XXXXXX", parent);
    if (osg_model_save_memory_unchecked(&bytes, &size, model) == OSG_OK) {
        problem = save_nameless(s, p, pattern, bytes, size);
        osg_bytes_free(osg_model_context(model), bytes);
    } else {
        problem = save_in_folder(s, p, pattern, model);
    }
    return problem ? pool_printf(p, "cannot put a copy of the model in %s (TMPDIR): %s", parent,
                                 problem)
                   : NULL;
}

void scratch_remove(scratch *s)
{
    if (s->file)
        fclose(s->file);
    if (s->sweeper) {
        close(s->lifeline);
        while (waitpid(s->sweeper, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    *s = (scratch){0};
}
