/* The copy of heavy initializers that osg_context_expect_save starts. */
#include "ir/ir.h"
#include "quota.h"

#include <onnxsurgeon/onnxsurgeon.h>

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, OSG_OK)

/* Together the weights fill several blocks, and none ends at one. */
enum { WIDTH = 50001, WEIGHTS = 4, MOST_BYTES = 2 * WEIGHTS * WIDTH * sizeof(float) };

static osg_context *ctx;
static char folder[256];
static quota allocations;
static int idle_threads;

static int count_entries(const char *path)
{
    DIR *listing = opendir(path);
    int count = 0;

    for (struct dirent *entry; listing && (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    if (listing)
        closedir(listing);
    return count;
}

/* Runs in a thread, since ThreadSanitizer starts one of its own with the program's first. */
static void *count_idle_threads(void *unused)
{
    idle_threads = count_entries("/proc/self/task") - 1;
    return unused;
}

static osg_tensor *ramp(osg_model *model, int first)
{
    static float data[WIDTH];
    osg_tensor *tensor = NULL;

    for (int i = 0; i < WIDTH; i++)
        data[i] = (float)(first * WIDTH + i);
    OK(osg_tensor_new(&tensor, model, OSG_FLOAT, 1, &(int64_t){WIDTH}, data));
    return tensor;
}

/* y = Sum(w0, w1, ...) */
static void save_sum(const char *path, int first)
{
    osg_model *model = NULL;
    osg_value *weights[WEIGHTS];
    osg_node *sum = NULL;

    OK(osg_model_new(&model, ctx, 17));
    for (int i = 0; i < WEIGHTS; i++)
        OK(osg_graph_add_initializer(&weights[i], model->graph, (char[]){'w', (char)('0' + i), 0},
                                     ramp(model, first + i)));
    OK(osg_node_new(&sum, model->graph, NULL, "", "Sum", weights, WEIGHTS, 1));
    OK(osg_graph_add_output(model->graph, sum->outputs[0]));
    OK(osg_pass_run(NULL, model, "infer-shapes"));
    OK(osg_model_save(model, path));
    osg_model_free(model);
}

/* Returns once the copy has ended, so that the save meets all of it. */
static osg_model *load_expecting(const char *path)
{
    osg_model *model = NULL;

    OK(osg_context_expect_save(ctx, path));
    OK(osg_model_load(&model, ctx, "in"));
    while (count_entries("/proc/self/task") > idle_threads)
        usleep(1000);
    return model;
}

static void assert_file_holds(const char *path, const void *bytes, size_t size)
{
    static char found[MOST_BYTES];
    int fd = open(path, O_RDONLY);

    assert_int_equal(read(fd, found, sizeof found), size);
    assert_memory_equal(found, bytes, size);
    close(fd);
}

/* The bytes must be those of a save that had no copy to start from. */
static void save_compare_and_free(osg_model *model, const char *path)
{
    void *bytes = NULL;
    size_t size = 0;

    OK(osg_model_save_memory(&bytes, &size, model));
    OK(osg_model_save(model, path));
    assert_file_holds(path, bytes, size);
    osg_bytes_free(ctx, bytes);
    osg_model_free(model);
}

static void the_save_does_not_read_what_was_copied(void **state)
{
    osg_model *model = load_expecting("out");
    void *bytes = NULL;
    size_t size = 0;
    struct stat before;

    (void)state;
    OK(osg_node_set_name(model->graph->first, "edited"));
    OK(osg_model_save_memory(&bytes, &size, model));
    /* The library cannot notice this, since the size and the time stay. */
    int fd = open("in", O_WRONLY);
    assert_false(fstat(fd, &before) || ftruncate(fd, 0) || ftruncate(fd, before.st_size) ||
                 futimens(fd, (struct timespec[]){before.st_atim, before.st_mtim}));
    close(fd);
    OK(osg_model_save(model, "out"));
    assert_file_holds("out", bytes, size);
    osg_bytes_free(ctx, bytes);
    osg_model_free(model);
}

static void a_wrong_guess_is_written_over(void **state)
{
    enum { REMOVE, REPLACE, RENAME, RENAME_LONGER, EDITS };

    (void)state;
    for (int i = 0; i < EDITS * WEIGHTS; i++) {
        osg_model *model = load_expecting("out");
        osg_node *sum = model->graph->first;
        osg_value *weight = sum->inputs[i / EDITS].value;
        if (i % EDITS == REMOVE) {
            node_remove_input(sum, i / EDITS);
            OK(osg_graph_remove_initializer(model->graph, weight));
        } else if (i % EDITS == REPLACE) {
            OK(osg_value_set_tensor(weight, ramp(model, 9)));
        } else {
            OK(osg_value_rename(weight, i % EDITS == RENAME ? "ww" : "www"));
        }
        save_compare_and_free(model, "out");
    }
}

static void another_files_weights_are_not_taken_for_the_copied_ones(void **state)
{
    osg_model *model = NULL;

    (void)state;
    save_sum("other", 5);
    osg_model_free(load_expecting("out"));
    OK(osg_model_load(&model, ctx, "other"));
    save_compare_and_free(model, "out");
}

static void a_copy_that_was_cut_short_is_finished(void **state)
{
    struct rlimit usual;

    (void)state;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){300000, usual.rlim_max});
    osg_model *model = load_expecting("out");
    setrlimit(RLIMIT_FSIZE, &usual);
    save_compare_and_free(model, "out");
}

static void a_save_that_never_comes_leaves_nothing(void **state)
{
    int descriptors = count_entries("/proc/self/fd");

    (void)state;
    save_compare_and_free(load_expecting("out"), "other");
    osg_model_free(load_expecting("no folder/out"));
    osg_model_free(load_expecting("out"));
    OK(osg_context_expect_save(ctx, NULL));
    assert_int_equal(count_entries("."), 2);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
}

static void each_failed_allocation_comes_back(void **state)
{
    (void)state;
    for (long spared = 0; allocations.left < 0; spared++) {
        osg_model *model = NULL;
        allocations.left = spared;
        osg_status status = osg_context_expect_save(ctx, "out");
        if (status == OSG_OK)
            status = osg_model_load(&model, ctx, "in");
        if (status == OSG_OK)
            status = osg_model_save(model, "out");
        osg_model_free(model);
        assert_int_equal(status, allocations.left < 0 ? OSG_ERR_MEMORY : OSG_OK);
        assert_int_equal(count_entries("."), 1 + (status == OSG_OK));
    }
}

static int set_up(void **state)
{
    const char *temporary = getenv("TMPDIR");

    (void)state;
    allocations.left = -1;
    snprintf(folder, sizeof folder, "%s/test_ahead.XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(folder) || chdir(folder) || osg_context_new(&ctx, &ALLOCATOR_WITH(&allocations)))
        return 1;
    save_sum("in", 0);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    osg_context_free(ctx);
    unlink("in");
    unlink("out");
    unlink("other");
    return chdir("/") || rmdir(folder);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_save_does_not_read_what_was_copied),
        TEST(a_wrong_guess_is_written_over),
        TEST(another_files_weights_are_not_taken_for_the_copied_ones),
        TEST(a_copy_that_was_cut_short_is_finished),
        TEST(a_save_that_never_comes_leaves_nothing),
        TEST(each_failed_allocation_comes_back),
    };
    pthread_t counter;

    if (pthread_create(&counter, NULL, count_idle_threads, NULL) || pthread_join(counter, NULL))
        return 1;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
