/* Loading and saving through the C API. tests/test_files.py has what the command can show. */
#include "io/digest.h"
#include "io/message.h"
#include "io/save.h"
#include "ir/ir.h"
#include "quota.h"

#include <onnxsurgeon/file.h>

#include <dirent.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, OSG_OK)
#define FAILS(call, status, words)                              \
    do {                                                        \
        assert_int_equal(call, status);                         \
        assert_non_null(strstr(osg_context_error(ctx), words)); \
    } while (0)

enum { WIDTH = 1000 };

static osg_context *ctx;
static char folder[256];
static quota allocations;

static int is_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* The working folder's names, each followed by a space. */
static const char *files(void)
{
    static char names[1024];
    struct dirent **entries = NULL;
    int count = scandir(".", &entries, is_file, alphasort), size = 0;

    names[0] = 0;
    for (int i = 0; i < count; i++) {
        size += snprintf(names + size, sizeof names - size, "%s ", entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return names;
}

/* The same, with each digest as a "#". */
static const char *outline(void)
{
    char *names = (char *)files();

    for (char *end = names; (end = strstr(end, ".data ")); end++) {
        char *digits = end - DIGEST_DIGITS;
        memmove(digits + 1, end, strlen(end) + 1);
        *digits = '#';
        end = digits + 1;
    }
    return names;
}

static int set_up(void **state)
{
    const char *temporary = getenv("TMPDIR");

    (void)state;
    allocations.left = -1;
    snprintf(folder, sizeof folder, "%s/test_io.XXXXXX", temporary ? temporary : "/tmp");
    return !mkdtemp(folder) || chdir(folder) ||
           osg_context_new(&ctx, &ALLOCATOR_WITH(&allocations));
}

static int tear_down(void **state)
{
    (void)state;
    for (char *name = strtok((char *)files(), " "); name; name = strtok(NULL, " "))
        unlink(name);
    osg_context_free(ctx);
    return chdir("/") || rmdir(folder);
}

static osg_value *find(osg_model *model, const char *name)
{
    return osg_graph_find_value(model->graph, name);
}

/* Counts up from `first`. */
static osg_tensor *ramp(osg_model *model, int first)
{
    float data[WIDTH];
    osg_tensor *tensor = NULL;

    for (int i = 0; i < WIDTH; i++)
        data[i] = (float)(first + i);
    OK(osg_tensor_new(&tensor, model, OSG_FLOAT, 1, &(int64_t){WIDTH}, data));
    return tensor;
}

/* y = Add(x, w) */
static osg_model *adder(int first, bool external)
{
    const osg_dim dims[] = {{-1, "N"}, {WIDTH, NULL}};
    osg_model *model = NULL;
    osg_value *inputs[2];
    osg_node *add = NULL;

    OK(osg_model_new(&model, ctx, 17));
    OK(osg_graph_add_input(&inputs[0], model->graph, "x"));
    OK(osg_value_declare(inputs[0], OSG_FLOAT, 2, dims));
    OK(osg_graph_add_initializer(&inputs[1], model->graph, "w", ramp(model, first)));
    inputs[1]->tensor->external = external;
    OK(osg_node_new(&add, model->graph, NULL, "", "Add", inputs, 2, 1));
    OK(osg_value_rename(add->outputs[0], "y"));
    OK(osg_graph_add_output(model->graph, add->outputs[0]));
    OK(osg_value_declare(add->outputs[0], OSG_FLOAT, 2, dims));
    return model;
}

static void save_and_free(osg_model *model, const char *path)
{
    OK(osg_model_save(model, path));
    osg_model_free(model);
}

static osg_model *load(const char *path)
{
    osg_model *model = NULL;

    OK(osg_model_load(&model, ctx, path));
    return model;
}

static void assert_ramp(osg_model *model, int first)
{
    float last = 0;

    OK(osg_tensor_read(&last, find(model, "w")->tensor, (WIDTH - 1) * sizeof last, sizeof last));
    assert_int_equal((int)last, first + WIDTH - 1);
}

static void assert_saved_ramp(const char *path, int first)
{
    osg_model *model = load(path);

    assert_ramp(model, first);
    osg_model_free(model);
}

/* Frees the model, and gives it back as it loads from its bytes. */
static osg_model *through_memory(osg_model *model)
{
    void *bytes = NULL;
    size_t size = 0;

    OK(osg_model_save_memory(&bytes, &size, model));
    osg_model_free(model);
    OK(osg_model_load_memory(&model, ctx, bytes, size, NULL));
    osg_bytes_free(ctx, bytes);
    return model;
}

/* An adder that also has every kind of attribute. */
static osg_model *assorted(bool external)
{
    const osg_string words[] = {{"a\0b", 3}, {"", 0}};
    osg_model *model = adder(0, external);
    osg_value *x = find(model, "x");
    osg_node *node = NULL, *inner = NULL;
    osg_tensor *strings = NULL;
    osg_graph *body = NULL;

    OK(osg_model_set_opset(model, "acme", 2));
    OK(osg_node_new(&node, model->graph, NULL, "acme", "Assorted", (osg_value *[]){NULL, x}, 2, 1));
    OK(osg_node_set_int(node, "i", -3));
    OK(osg_node_set_float(node, "f", 0.5F));
    OK(osg_node_set_string(node, "s", "text"));
    OK(osg_node_set_ints(node, "ints", NULL, 0));
    OK(osg_node_set_floats(node, "floats", (float[]){1, 2}, 2));
    OK(osg_node_set_strings(node, "strings", words, 2));
    OK(osg_tensor_new(&strings, model, OSG_STRING, 1, &(int64_t){2}, words));
    OK(osg_node_set_tensor(node, "t", strings));
    OK(osg_node_set_graph(&body, node, "g"));
    OK(osg_node_new(&inner, body, NULL, "", "Relu", &x, 1, 1));
    OK(osg_graph_add_output(body, inner->outputs[0]));
    return model;
}

static void a_model_built_from_nothing_loads_back(void **state)
{
    osg_model *model = through_memory(through_memory(assorted(true)));
    osg_node *node = model->graph->last;
    osg_string words[2];

    (void)state;
    assert_int_equal(model->edits, 0);
    assert_true(node->stale);
    assert_ramp(model, 0);
    assert_string_equal(osg_value_dim(find(model, "y"), 0).name, "N");
    assert_int_equal(osg_value_dim(find(model, "y"), 1).size, WIDTH);
    assert_int_equal(osg_model_opset(model, "acme"), 2);
    assert_null(osg_node_input(node, 0));
    assert_int_equal(*osg_attr_ints(osg_node_attr(node, "i")), -3);
    assert_true(*osg_attr_floats(osg_node_attr(node, "f")) == 0.5F);
    assert_memory_equal(osg_attr_strings(osg_node_attr(node, "s"))->bytes, "text", 4);
    assert_non_null(osg_attr_ints(osg_node_attr(node, "ints")));
    assert_true(osg_attr_floats(osg_node_attr(node, "floats"))[1] == 2);
    assert_memory_equal(osg_attr_strings(osg_node_attr(node, "strings"))->bytes, "a\0b", 3);
    OK(osg_tensor_read(words, osg_attr_tensor(osg_node_attr(node, "t"), 0), 0, sizeof words));
    assert_memory_equal(words[0].bytes, "a\0b", 3);
    assert_ptr_equal(osg_node_input(node_next_graph(node, NULL)->first, 0), find(model, "x"));
    osg_model_free(model);
}

static void assert_reads_as(Onnx__TensorProto tensor, osg_dtype type, int64_t count,
                            const void *raw, size_t size)
{
    Onnx__GraphProto graph = ONNX__GRAPH_PROTO__INIT;
    Onnx__ModelProto proto = ONNX__MODEL_PROTO__INIT;
    uint8_t bytes[256];
    osg_model *model = NULL;

    tensor.name = "w";
    tensor.has_data_type = proto.has_ir_version = true;
    tensor.data_type = (int32_t)type;
    tensor.n_dims = graph.n_initializer = proto.ir_version = 1;
    tensor.dims = &count;
    graph.initializer = &(Onnx__TensorProto *){&tensor};
    proto.graph = &graph;
    OK(osg_model_load_memory(&model, ctx, bytes, onnx__model_proto__pack(&proto, bytes), NULL));
    assert_int_equal(find(model, "w")->tensor->size, size);
    OK(osg_tensor_read(bytes, find(model, "w")->tensor, 0, size));
    assert_memory_equal(bytes, raw, size);
    osg_model_free(model);
}

static void typed_fields_read_in_the_raw_layout(void **state)
{
    Onnx__TensorProto narrow = ONNX__TENSOR_PROTO__INIT, wide = narrow, floats = narrow;

    (void)state;
    narrow.n_int32_data = wide.n_uint64_data = floats.n_float_data = 2;
    narrow.int32_data = (int32_t[]){0x3c21, -2};
    wide.uint64_data = (uint64_t[]){7, UINT32_MAX};
    floats.float_data = (float[]){1, -1};
    assert_reads_as(narrow, OSG_INT32, 2, narrow.int32_data, 8);
    assert_reads_as(narrow, OSG_FLOAT16, 2, "\x21\x3c\xfe\xff", 4);
    assert_reads_as(narrow, OSG_INT8, 2, "\x21\xfe", 2);
    assert_reads_as(narrow, OSG_INT4, 3, "\x21\xfe", 2);
    assert_reads_as(narrow, OSG_UINT2, 7, "\x21\xfe", 2);
    assert_reads_as(wide, OSG_UINT32, 2, "\7\0\0\0\xff\xff\xff\xff", 8);
    assert_reads_as(wide, OSG_UINT64, 2, wide.uint64_data, 16);
    assert_reads_as(floats, OSG_COMPLEX64, 1, floats.float_data, 8);
}

static void the_fields_win_over_an_origin_that_moved(void **state)
{
    osg_model *model = through_memory(adder(0, false));
    osg_node *add = model->graph->first, *relu = NULL;
    osg_value *x = find(model, "x");
    Onnx__NodeProto origin = ONNX__NODE_PROTO__INIT;

    (void)state;
    origin.op_type = "Add";
    origin.doc_string = "kept";
    OK(osg_node_new(&relu, model->graph, NULL, "", "Relu", &x, 1, 1));
    relu->origin = &origin;
    OK(osg_value_rename(relu->outputs[0], "z"));
    OK(osg_graph_set_output(model->graph, 0, relu->outputs[0]));
    OK(osg_node_remove(add));
    model = through_memory(model);
    relu = model->graph->first;
    assert_string_equal(relu->op_type, "Relu");
    assert_int_equal(relu->input_count, 1);
    assert_string_equal(((const Onnx__NodeProto *)relu->origin)->doc_string, "kept");
    assert_string_equal(osg_graph_output(model->graph, 0)->name, "z");
    osg_model_free(model);
}

static void a_reshaped_weight_is_saved_without_being_loaded(void **state)
{
    (void)state;
    for (int external = 0; external < 2; external++) {
        osg_tensor *row = NULL;
        save_and_free(adder(5, external), "m");
        osg_model *model = load("m");
        OK(tensor_reshape(&row, find(model, "w")->tensor, 2, (int64_t[]){1, WIDTH}));
        OK(osg_value_set_tensor(find(model, "w"), row));
        assert_null(row->data);
        save_and_free(model, "m");
        model = load("m");
        assert_int_equal(find(model, "w")->tensor->rank, 2);
        assert_ramp(model, 5);
        osg_model_free(model);
    }
    assert_string_equal(outline(), "m m.#.data ");
}

static void editing_in_place_leaves_and_lists_the_earlier_data_files(void **state)
{
    (void)state;
    save_and_free(adder(0, true), "m");
    for (int i = 1; i < 4; i++) {
        osg_model *model = load("m");
        OK(osg_value_set_tensor(find(model, "w"), ramp(model, i)));
        OK(osg_model_save(model, "m"));
        assert_int_equal(access(osg_model_data_file(model, 0), R_OK), 0);
        assert_null(osg_model_data_file(model, 1));
        assert_int_equal(access(osg_model_left_file(model, i - 1), R_OK), 0);
        assert_null(osg_model_left_file(model, i));
        osg_model_free(model);
        assert_saved_ramp("m", i);
    }
    save_and_free(adder(9, false), "m");
    assert_string_equal(outline(), "m m.#.data m.#.data m.#.data m.#.data ");
}

static void a_file_is_written_over_nothing_that_must_stay(void **state)
{
    (void)state;
    save_and_free(adder(0, false), "m");
    osg_model *model = load("m");
    FAILS(osg_file_write(ctx, "./m", "a", 1, true, model), OSG_ERR_IO, "it is the model");
    OK(osg_file_write(ctx, "r", "a", 1, false, model));
    OK(osg_file_write(ctx, "r", "a", 1, false, NULL));
    FAILS(osg_file_write(ctx, "r", "b", 1, false, NULL), OSG_ERR_REFUSED, "other contents");
    OK(osg_file_write(ctx, "r", "b", 1, true, NULL));
    OK(osg_file_write(ctx, "r", "b", 1, false, NULL));
    OK(osg_context_protect(ctx, "r"));
    FAILS(osg_file_write(ctx, "r", "c", 1, true, NULL), OSG_ERR_IO, "it is the input");
    FAILS(osg_model_check_save(model, "r"), OSG_ERR_IO, "it is the input");
    OK(osg_model_check_save(model, "other"));
    assert_string_equal(files(), "m r ");
    osg_model_free(model);
}

static void a_model_saves_after_its_files_were_replaced(void **state)
{
    (void)state;
    save_and_free(adder(1, true), "m");
    osg_model *model = load("m");
    save_and_free(adder(2, true), "m");
    save_and_free(model, "m");
    assert_saved_ramp("m", 1);
    assert_string_equal(outline(), "m m.#.data m.#.data ");
}

static void an_input_that_changed_is_noticed(void **state)
{
    const struct timespec long_ago[2] = {{1, 0}, {1, 0}};
    float element;

    (void)state;
    for (int external = 0; external < 2; external++) {
        osg_model *saved = adder(0, external);
        OK(osg_model_save(saved, "m"));
        const char *changing = external ? osg_model_data_file(saved, 0) : "m";
        assert_int_equal(utimensat(AT_FDCWD, changing, long_ago, 0), 0);
        osg_model *model = load("m");
        int fd = open(changing, O_WRONLY);
        assert_int_equal(pwrite(fd, "new", 3, 2000), 3);
        close(fd);
        FAILS(osg_tensor_read(&element, find(model, "w")->tensor, 0, 4), OSG_ERR_IO, "changed");
        FAILS(osg_model_save(model, "out"), OSG_ERR_IO, "changed while it was open");
        assert_int_equal(truncate(changing, 10), 0);
        FAILS(osg_model_save(model, "out"), OSG_ERR_IO, "changed while it was open");
        assert_string_equal(outline(), external ? "m m.#.data " : "m ");
        osg_model_free(saved);
        osg_model_free(model);
    }
}

static void a_failed_write_leaves_the_old_output(void **state)
{
    struct rlimit usual;

    (void)state;
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    save_and_free(adder(1, true), "m");
    for (int external = 0; external < 2; external++) {
        osg_model *model = adder(2, external);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, usual.rlim_max});
        osg_status status = osg_model_save(model, "m");
        setrlimit(RLIMIT_FSIZE, &usual);
        FAILS(status, OSG_ERR_IO, "cannot write");
        assert_string_equal(outline(), "m m.#.data ");
        assert_saved_ramp("m", 1);
        osg_model_free(model);
    }
}

static osg_status load_edit_and_save(void)
{
    osg_model *model = NULL, *copy = NULL;
    void *bytes = NULL;
    size_t size = 0;

    TRY(osg_model_load(&model, ctx, "in"));
    osg_status status = osg_model_save_memory(&bytes, &size, model);
    if (status == OSG_OK)
        status = osg_model_load_memory(&copy, ctx, bytes, size, ".");
    if (status == OSG_OK)
        status = osg_value_rename(find(model, "x"), "renamed");
    if (status == OSG_OK)
        status = osg_model_save(model, "out");
    osg_bytes_free(ctx, bytes);
    osg_model_free(copy);
    osg_model_free(model);
    return status;
}

static void each_failed_allocation_comes_back(void **state)
{
    (void)state;
    save_and_free(assorted(true), "in");
    save_and_free(adder(7, true), "out");
    for (long spared = 0;; spared++) {
        allocations.left = spared;
        osg_status status = load_edit_and_save();
        if (allocations.left >= 0) {
            OK(status);
            break;
        }
        assert_int_equal(status, OSG_ERR_MEMORY);
        assert_string_equal(outline(), "in in.#.data out out.#.data ");
        assert_saved_ramp("out", 7);
    }
    allocations.left = -1;
    assert_string_equal(outline(), "in in.#.data out out.#.data out.#.data ");
    assert_saved_ramp("out", 0);
}

static void no_prefix_or_flipped_bit_crashes(void **state)
{
    osg_model *model = assorted(false);
    osg_tensor *small = NULL;
    void *bytes = NULL, *again = NULL;
    size_t size = 0, refused = 0, size_again;

    (void)state;
    OK(osg_tensor_new(&small, model, OSG_FLOAT, 0, NULL, &(float){1}));
    OK(osg_value_set_tensor(find(model, "w"), small));
    OK(osg_model_save_memory(&bytes, &size, model));
    osg_model_free(model);
    for (size_t i = 0; i < size; i++) {
        refused += osg_model_load_memory(&model, ctx, bytes, i, NULL) == OSG_ERR_MODEL;
        osg_model_free(model);
    }
    assert_int_equal(refused, size - 1); /* one prefix lacks only the second opset */
    for (size_t i = 0; i < 8 * size; i++) {
        ((uint8_t *)bytes)[i / 8] ^= 1 << i % 8;
        if (osg_model_load_memory(&model, ctx, bytes, size, NULL) == OSG_OK &&
            osg_model_save_memory(&again, &size_again, model) == OSG_OK)
            osg_bytes_free(ctx, again);
        osg_model_free(model);
        ((uint8_t *)bytes)[i / 8] ^= 1 << i % 8;
    }
    osg_bytes_free(ctx, bytes);
}

static osg_status read_ones(void *buffer, const osg_tensor *tensor, uint64_t offset, size_t size)
{
    (void)tensor, (void)offset;
    memset(buffer, 1, size);
    return OSG_OK;
}

static void a_result_over_2_gib_goes_external(void **state)
{
    osg_model *model = through_memory(adder(3, false));
    osg_tensor *huge = NULL;
    osg_value *value = NULL;
    void *bytes = NULL;
    size_t size = 0;
    uint8_t last = 0;

    (void)state;
    OK(tensor_describe(&huge, model, OSG_UINT8, 1, &(int64_t){INT32_MAX}));
    huge->read = read_ones;
    OK(osg_graph_add_initializer(&value, model->graph, "huge", huge));
    FAILS(osg_model_save_memory(&bytes, &size, model), OSG_ERR_MODEL, "2 GiB");
    save_and_free(model, "m");
    model = load("m");
    assert_ramp(model, 3);
    OK(osg_tensor_read(&last, find(model, "huge")->tensor, INT32_MAX - 1, 1));
    assert_int_equal(last, 1);
    assert_int_equal(find(model, "huge")->tensor->offset % (64 << 10), 0);
    osg_model_free(model);
}

static void what_could_not_be_loaded_is_not_saved(void **state)
{
    osg_model *model = adder(0, false);
    osg_graph *graph = model->graph;
    osg_node *node = NULL;

    (void)state;
    for (int depth = 0; depth < 34; depth++) {
        OK(osg_node_new(&node, graph, NULL, "", "If", NULL, 0, 1));
        OK(osg_node_set_graph(&graph, node, "then_branch"));
    }
    FAILS(model_save(model, "m", SAVE_WRITE), OSG_ERR_MODEL, "100 nested");
    model->spoiled = true;
    FAILS(osg_model_save(model, "m"), OSG_ERR_ARGUMENT, "load the model again");
    assert_string_equal(files(), "");
    osg_model_free(model);
}

static void external_data_in_memory_needs_a_folder(void **state)
{
    osg_model *model = NULL;
    char bytes[1024];

    (void)state;
    save_and_free(adder(4, true), "m");
    int fd = open("m", O_RDONLY);
    size_t size = (size_t)read(fd, bytes, sizeof bytes);
    close(fd);
    FAILS(osg_model_load_memory(&model, ctx, bytes, size, NULL), OSG_ERR_MODEL, "no folder");
    assert_null(model);
    OK(osg_model_load_memory(&model, ctx, bytes, size, folder));
    assert_ramp(model, 4);
    osg_model_free(model);
}

static void values_that_carried_messages_name_are_pinned(void **state)
{
    osg_model *model = through_memory(adder(0, false));
    Onnx__GraphProto *graph = (Onnx__GraphProto *)model->graph->origin;
    Onnx__ModelProto *proto = (Onnx__ModelProto *)model->origin;
    Onnx__TensorAnnotation annotation = ONNX__TENSOR_ANNOTATION__INIT;
    Onnx__TrainingInfoProto training = ONNX__TRAINING_INFO_PROTO__INIT;
    Onnx__StringStringEntryProto binding = ONNX__STRING_STRING_ENTRY_PROTO__INIT;

    (void)state;
    annotation.tensor_name = "y";
    binding.key = "w";
    graph->n_quantization_annotation = proto->n_training_info = training.n_update_binding = 1;
    graph->quantization_annotation = &(Onnx__TensorAnnotation *){&annotation};
    proto->training_info = &(Onnx__TrainingInfoProto *){&training};
    training.update_binding = &(Onnx__StringStringEntryProto *){&binding};
    model = through_memory(model);
    assert_true(find(model, "y")->pinned && find(model, "w")->pinned);
    assert_false(find(model, "x")->pinned);
    osg_model_free(model);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_model_built_from_nothing_loads_back),
        TEST(typed_fields_read_in_the_raw_layout),
        TEST(the_fields_win_over_an_origin_that_moved),
        TEST(a_reshaped_weight_is_saved_without_being_loaded),
        TEST(editing_in_place_leaves_and_lists_the_earlier_data_files),
        TEST(a_file_is_written_over_nothing_that_must_stay),
        TEST(a_model_saves_after_its_files_were_replaced),
        TEST(an_input_that_changed_is_noticed),
        TEST(a_failed_write_leaves_the_old_output),
        TEST(each_failed_allocation_comes_back),
        TEST(no_prefix_or_flipped_bit_crashes),
        TEST(a_result_over_2_gib_goes_external),
        TEST(what_could_not_be_loaded_is_not_saved),
        TEST(external_data_in_memory_needs_a_folder),
        TEST(values_that_carried_messages_name_are_pinned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
