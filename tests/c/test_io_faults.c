/* Makes each call of the file system fail in turn while a model is loaded, edited and saved, and
 * kills the process before each. The linker sends the library's calls here (--wrap). */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for off64_t

#include "base/context.h"

#include <onnxsurgeon/onnxsurgeon.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, OSG_OK)

typedef enum fault {
    FAIL_ONCE,
    FAIL_FROM_THEN_ON,
    FILL_THE_DISK,
    INTERRUPT,
    KILL,
    TERMINATE
} fault;

static struct {
    bool armed;
    bool needs_names; /* the file system has no O_TMPFILE */
    fault kind;
    long calls, doomed;
    const char *struck; /* the first call that failed */
} plan;

static bool fails(const char *call)
{
    if (!plan.armed)
        return false;
    bool transfers = !strcmp(call, "write") || !strcmp(call, "pread64");
    if ((plan.kind == FILL_THE_DISK && strcmp(call, "write") && strcmp(call, "fallocate64")) ||
        (plan.kind == INTERRUPT && !transfers))
        return false;
    long index = plan.calls++;
    bool lasts = plan.kind == FAIL_FROM_THEN_ON || plan.kind == FILL_THE_DISK;
    if (lasts ? index < plan.doomed : index != plan.doomed)
        return false;
    if (plan.kind >= KILL) {
        raise(plan.kind == KILL ? SIGKILL : SIGTERM);
        return false;
    }
    plan.struck = plan.struck ? plan.struck : call;
    errno = plan.kind == FILL_THE_DISK ? ENOSPC : plan.kind == INTERRUPT ? EINTR : EIO;
    return true;
}

/* Reads and writes come up short, as they may. */
static size_t part(size_t size)
{
    return MIN(size, 100000);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
#define WRAP(type, failure, name, parameters, arguments)         \
    type __real_##name parameters;                               \
    type __wrap_##name parameters                                \
    {                                                            \
        return fails(#name) ? failure : __real_##name arguments; \
    }

WRAP(int, -1, access, (const char *path, int mode), (path, mode))
WRAP(int, -1, fallocate64, (int fd, int mode, off64_t at, off64_t size), (fd, mode, at, size))
WRAP(int, -1, fchmod, (int fd, mode_t mode), (fd, mode))
WRAP(int, -1, fchown, (int fd, uid_t user, gid_t group), (fd, user, group))
WRAP(int, -1, fstat64, (int fd, struct stat64 *out), (fd, out))
WRAP(int, -1, fsync, (int fd), (fd))
WRAP(int, -1, linkat, (int a, const char *from, int b, const char *to, int flags),
     (a, from, b, to, flags))
WRAP(int, -1, lstat64, (const char *path, struct stat64 *out), (path, out))
WRAP(ssize_t, -1, pread64, (int fd, void *to, size_t size, off64_t at), (fd, to, part(size), at))
WRAP(char *, NULL, realpath, (const char *path, char *out), (path, out))
WRAP(int, -1, rename, (const char *from, const char *to), (from, to))
WRAP(int, -1, stat64, (const char *path, struct stat64 *out), (path, out))
WRAP(int, -1, unlink, (const char *path), (path))
WRAP(ssize_t, -1, write, (int fd, const void *bytes, size_t size), (fd, bytes, part(size)))

int __real_open64(const char *path, int flags, ...);
int __wrap_open64(const char *path, int flags, ...)
{
    va_list rest;

    va_start(rest, flags);
    bool nameless = (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = nameless || flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (nameless && plan.needs_names) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return fails("open64") ? -1 : __real_open64(path, flags, mode);
}

/* Linux frees the descriptor even when it reports an error. */
int __real_close(int fd);
int __wrap_close(int fd)
{
    int result = __real_close(fd);
    return fails("close") ? -1 : result;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* The weight is larger than a block of the save. */
enum { ROWS = 2, COLUMNS = 36000, MISSING = -1 };

typedef struct scene {
    bool external, output_exists;
    const char *output;
    const char *entry;
} scene;

static const scene scenes[] = {
    {false, false, "out", "transpose-gemm-weights"},
    {false, true, "in", "transpose-gemm-weights"},
    {false, true, "in", "store-weights: {external: true}"},
    {true, false, "out", "infer-shapes"},
    {true, true, "out", "transpose-gemm-weights"},
    {true, true, "in", "transpose-gemm-weights"},
    {true, true, "in", "set-metadata: {a: b}"},
    {true, true, "in", "store-weights: {external: false}"},
};

static osg_context *ctx;
static char folder[256];

/* y = Gemm(x, w) */
static void save_layer(const char *path, float first, bool external)
{
    static float data[ROWS * COLUMNS];
    osg_model *model = NULL;
    osg_tensor *tensor = NULL;
    osg_value *inputs[2];
    osg_node *gemm = NULL;

    for (size_t i = 0; i < COUNT(data); i += 1000)
        data[i] = first + (float)i;
    OK(osg_model_new(&model, ctx, 17));
    osg_graph *graph = osg_model_graph(model);
    OK(osg_graph_add_input(&inputs[0], graph, "x"));
    OK(osg_value_declare(inputs[0], OSG_FLOAT, 2, (osg_dim[]){{1, NULL}, {ROWS, NULL}}));
    OK(osg_tensor_new(&tensor, model, OSG_FLOAT, 2, (int64_t[]){ROWS, COLUMNS}, data));
    OK(osg_graph_add_initializer(&inputs[1], graph, "w", tensor));
    OK(osg_node_new(&gemm, graph, NULL, "", "Gemm", inputs, 2, 1));
    OK(osg_graph_add_output(graph, osg_node_output(gemm, 0)));
    OK(osg_pass_run(NULL, model, external ? "store-weights: {external: true}" : "infer-shapes"));
    OK(osg_model_save(model, path));
    osg_model_free(model);
}

/* A hash of the model with its weights. */
static int64_t contents(const char *path)
{
    osg_model *model = NULL;
    void *bytes = NULL;
    size_t size = 0;
    uint64_t sum = 0, word;

    if (access(path, F_OK))
        return MISSING;
    OK(osg_model_load(&model, ctx, path));
    OK(osg_model_save_memory(&bytes, &size, model));
    for (size_t i = 0; i + sizeof word <= size; i += sizeof word) {
        memcpy(&word, (char *)bytes + i, sizeof word);
        sum = sum * 31 + word;
    }
    osg_bytes_free(ctx, bytes);
    osg_model_free(model);
    return (int64_t)(sum >> 1);
}

static int count_entries(const char *path, bool remove)
{
    DIR *listing = opendir(path);
    int count = 0;

    assert_non_null(listing);
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        count += entry->d_name[0] != '.' && !(remove && unlink(entry->d_name));
    if (listing)
        closedir(listing);
    return count;
}

static size_t count_matches(const char *pattern)
{
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;

    globfree(&found);
    return count;
}

static void set_scene(const scene *s)
{
    count_entries(".", true);
    save_layer("in", 1, s->external);
    if (s->output_exists && strcmp(s->output, "in"))
        save_layer(s->output, 2, s->external);
}

static osg_status edit(const scene *s)
{
    osg_model *model = NULL;

    plan.calls = 0;
    plan.struck = NULL;
    plan.armed = true;
    osg_status status = osg_model_load(&model, ctx, "in");
    if (status == OSG_OK)
        status = osg_pass_run(NULL, model, s->entry);
    if (status == OSG_OK)
        status = osg_model_save(model, s->output);
    osg_model_free(model);
    plan.armed = false;
    return status;
}

static void kill_an_edit(const scene *s)
{
    int status = 0;
    pid_t child = fork();

    if (child == 0)
        _exit(edit(s));
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == (plan.kind == KILL ? SIGKILL : SIGTERM));
}

/* Returns the number of faults. */
static long sweep(const scene *s, fault kind, long stride)
{
    set_scene(s);
    int64_t input = contents("in"), before = contents(s->output);
    int files = count_entries(".", false), descriptors = count_entries("/proc/self/fd", false);
    plan.kind = kind;
    plan.doomed = INT32_MAX;
    OK(edit(s));
    int64_t after = contents(s->output);
    long calls = plan.calls, faults = 0;
    size_t partials = 0;
    bool as_set = false;

    /* From the end, where the files change their names, and there without a stride. */
    for (plan.doomed = calls - 1; plan.doomed >= 0; plan.doomed -= ++faults < 8 ? 1 : stride) {
        if (!as_set)
            set_scene(s);
        osg_status status = OSG_OK;
        if (kind >= KILL)
            kill_an_edit(s);
        else
            status = edit(s);
        if (status != OSG_OK) {
            if (status != OSG_ERR_IO || kind == INTERRUPT ||
                !strstr(osg_context_error(ctx), strerror(kind == FILL_THE_DISK ? ENOSPC : EIO)))
                fail_msg("after %s: %s", plan.struck, osg_context_error(ctx));
            bool left = strstr(osg_context_error(ctx), "is left");
            if (kind != FAIL_FROM_THEN_ON) /* or nothing can be deleted either */
                assert_int_equal(count_entries(".", false), files + left);
        }
        /* Without names, only a kill just before the rename leaves one. */
        if (kind == TERMINATE || (kind == KILL && !plan.needs_names))
            partials += count_matches("*.partial*");
        if (status == OSG_OK && kind < KILL && kind != INTERRUPT)
            assert_null(strstr("write fsync linkat rename", plan.struck));
        int64_t now = contents(s->output);
        if (kind >= KILL)
            assert_true(now == before || now == after);
        else
            assert_int_equal(now, status == OSG_OK ? after : before);
        if (strcmp(s->output, "in"))
            assert_int_equal(contents("in"), input);
        assert_int_equal(count_entries("/proc/self/fd", false), descriptors);
        as_set = now == before && before != after && count_entries(".", false) == files;
    }
    assert_true(partials <= (kind == KILL));
    return faults;
}

static void no_fault_damages_a_file(void **state)
{
    long faults = 0;

    for (size_t i = 0; i < 2 * COUNT(scenes); i++) {
        plan.needs_names = i % 2;
        faults += sweep(&scenes[i / 2], *(fault *)*state, getenv("ALL_FAULTS") ? 1 : 17);
    }
    print_message("%ld faults\n", faults);
    assert_true(faults > 0);
}

static int set_up(void **state)
{
    const char *temporary = getenv("TMPDIR");

    (void)state;
    snprintf(folder, sizeof folder, "%s/test_io_faults.XXXXXX", temporary ? temporary : "/tmp");
    return !mkdtemp(folder) || chdir(folder) || osg_context_new(&ctx, NULL);
}

static int tear_down(void **state)
{
    (void)state;
    count_entries(".", true);
    osg_context_free(ctx);
    return chdir("/") || rmdir(folder);
}

#define TEST(kind)                                                  \
    {                                                               \
#kind, no_fault_damages_a_file, set_up, tear_down, &(fault) \
        {                                                           \
            kind                                                    \
        }                                                           \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(FAIL_ONCE), TEST(FAIL_FROM_THEN_ON), TEST(FILL_THE_DISK), TEST(INTERRUPT),
        TEST(KILL),      TEST(TERMINATE),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
