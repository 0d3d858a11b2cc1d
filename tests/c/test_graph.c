/* Building, walking and editing a graph through the public API. */
#include <onnxsurgeon/onnxsurgeon.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, OSG_OK)

typedef struct fixture {
    osg_context *ctx;
    osg_model *model;
    osg_graph *graph;
    osg_value *x;
} fixture;

static int set_up(void **state)
{
    static fixture f;
    const osg_dim dims[] = {{-1, "N"}, {6, NULL}};

    OK(osg_context_new(&f.ctx, NULL));
    OK(osg_model_new(&f.model, f.ctx, 17));
    f.graph = osg_model_graph(f.model);
    OK(osg_graph_add_input(&f.x, f.graph, "x"));
    OK(osg_value_declare(f.x, OSG_FLOAT, 2, dims));
    *state = &f;
    return 0;
}

static int tear_down(void **state)
{
    fixture *f = *state;

    osg_model_free(f->model);
    osg_context_free(f->ctx);
    return 0;
}

static osg_value *add(osg_graph *graph, const char *op_type, osg_value *a, osg_value *b)
{
    osg_value *inputs[] = {a, b};
    osg_node *node = NULL;

    OK(osg_node_new(&node, graph, NULL, "", op_type, inputs, 2, 1));
    return osg_node_output(node, 0);
}

static osg_value *add_ints(fixture *f, const int64_t *values, int64_t count)
{
    osg_tensor *tensor = NULL;
    osg_value *value = NULL;

    OK(osg_tensor_new(&tensor, f->model, OSG_INT64, 1, &count, values));
    OK(osg_graph_add_initializer(&value, f->graph, NULL, tensor));
    return value;
}

static void give(osg_graph *graph, osg_value *value, const char *name)
{
    OK(osg_value_rename(value, name));
    OK(osg_graph_add_output(graph, value));
    OK(osg_value_declare(value, OSG_FLOAT, -1, NULL));
}

static void assert_operators(const osg_graph *graph, const char *expected)
{
    char actual[256] = "";

    for (osg_node *node = osg_graph_first_node(graph); node; node = osg_node_next(node))
        snprintf(actual + strlen(actual), sizeof actual - strlen(actual), "%s%s",
                 *actual ? " " : "", osg_node_op_type(node));
    assert_string_equal(actual, expected);
}

static void assert_error(const fixture *f, osg_status status, osg_status expected,
                         const char *words)
{
    assert_int_equal(status, expected);
    if (!strstr(osg_context_error(f->ctx), words))
        fail_msg("\"%s\" lacks \"%s\"", osg_context_error(f->ctx), words);
}

static size_t count_uses(const osg_value *value)
{
    size_t count = 0;

    for (osg_use *use = osg_value_first_use(value); use; use = osg_use_next(use))
        count++;
    return count;
}

/* If (condition) { Neg(captured) } else { Abs(captured) } */
static osg_node *add_if(fixture *f, osg_value *captured)
{
    osg_value *condition = NULL;
    osg_graph *branch = NULL;

    OK(osg_graph_add_input(&condition, f->graph, "condition"));
    OK(osg_value_declare(condition, OSG_BOOL, 0, NULL));
    osg_node *node = osg_value_producer(add(f->graph, "If", condition, NULL));
    OK(osg_node_set_graph(&branch, node, "then_branch"));
    give(branch, add(branch, "Neg", captured, NULL), "inner");
    OK(osg_node_set_graph(&branch, node, "else_branch"));
    give(branch, add(branch, "Abs", captured, NULL), "inner");
    return node;
}

static void a_built_model_survives_saving(void **state)
{
    fixture *f = *state;
    osg_value *y = add(f->graph, "LeakyRelu", f->x, NULL);
    osg_model *loaded = NULL;
    void *bytes = NULL;
    size_t size = 0;

    OK(osg_node_set_float(osg_value_producer(y), "alpha", 0.5F));
    OK(osg_node_set_name(osg_value_producer(y), "leak"));
    give(f->graph, add(f->graph, "Reshape", y, add_ints(f, (int64_t[]){-1, 3}, 2)), "y");
    OK(osg_model_save_memory(&bytes, &size, f->model));
    OK(osg_model_load_memory(&loaded, f->ctx, bytes, size, NULL));
    osg_bytes_free(f->ctx, bytes);

    osg_graph *graph = osg_model_graph(loaded);
    osg_node *first = osg_graph_first_node(graph);
    int64_t target[2];
    assert_operators(graph, "LeakyRelu Reshape");
    assert_string_equal(osg_node_name(first), "leak");
    assert_true(*osg_attr_floats(osg_node_attr(first, "alpha")) == 0.5F);
    assert_string_equal(osg_value_dim(osg_graph_input(graph, 0), 0).name, "N");
    OK(osg_tensor_read(target, osg_value_constant(osg_node_input(osg_node_next(first), 1)), 0,
                       sizeof target));
    assert_int_equal(target[1], 3);
    osg_model_free(loaded);
}

static void uses_include_captures_and_outputs(void **state)
{
    fixture *f = *state;
    osg_value *h = add(f->graph, "Relu", f->x, NULL);
    osg_node *branching = add_if(f, h);

    give(f->graph, h, "h");
    assert_int_equal(count_uses(h), 3);
    assert_error(f, osg_node_remove(osg_value_producer(h)), OSG_ERR_ARGUMENT, "still used");
    OK(osg_value_replace_uses(h, f->x));
    assert_int_equal(count_uses(h), 1);
    assert_int_equal(count_uses(f->x), 3);
    OK(osg_node_remove(branching));
    assert_int_equal(count_uses(f->x), 1);
    OK(osg_model_check(f->model));
}

static void a_value_cannot_leave_its_scope(void **state)
{
    fixture *f = *state;
    osg_node *branching = add_if(f, f->x);
    osg_value *inner =
        osg_graph_output(osg_attr_graph(osg_node_attr(branching, "then_branch"), 0), 0);
    osg_node *outer = osg_value_producer(add(f->graph, "Relu", f->x, NULL));

    assert_error(f, osg_node_set_input(outer, 0, inner), OSG_ERR_ARGUMENT, "scope");
    assert_error(f, osg_value_replace_uses(f->x, inner), OSG_ERR_ARGUMENT, "scope");
    assert_error(f, osg_graph_add_output(f->graph, inner), OSG_ERR_ARGUMENT,
                 "not a value of this graph");
    assert_ptr_equal(osg_node_input(outer, 0), f->x);
}

static void a_walk_may_remove_the_node_that_it_stands_on(void **state)
{
    fixture *f = *state;
    osg_value *y = f->x;

    for (int i = 0; i < 6; i++)
        y = add(f->graph, i % 3 == 2 ? "Relu" : "Identity", y, NULL);
    for (osg_node *node = osg_graph_first_node(f->graph); node; node = osg_node_next(node)) {
        if (strcmp(osg_node_op_type(node), "Identity"))
            continue;
        OK(osg_value_replace_uses(osg_node_output(node, 0), osg_node_input(node, 0)));
        OK(osg_node_remove(node));
        assert_true(osg_node_is_removed(node));
    }
    assert_operators(f->graph, "Relu Relu");
    assert_int_equal(osg_graph_node_count(f->graph), 2);
}

static void sorting_repairs_the_order_and_names_a_cycle(void **state)
{
    fixture *f = *state;
    osg_value *first = add(f->graph, "Neg", f->x, NULL), *second = add(f->graph, "Abs", f->x, NULL);

    OK(osg_node_set_input(osg_value_producer(first), 0, second));
    assert_error(f, osg_model_check(f->model), OSG_ERR_MODEL, "a later node computes");
    OK(osg_model_sort(f->model));
    assert_operators(f->graph, "Abs Neg");
    OK(osg_node_set_input(osg_value_producer(second), 0, first));
    assert_error(f, osg_model_sort(f->model), OSG_ERR_MODEL, "cycle");
}

static void names_stay_unique(void **state)
{
    fixture *f = *state;
    osg_value *a = add(f->graph, "Relu", f->x, NULL), *b = add(f->graph, "Relu", a, NULL),
              *again = NULL;

    assert_string_not_equal(osg_value_name(a), osg_value_name(b));
    assert_error(f, osg_value_rename(a, "x"), OSG_ERR_ARGUMENT, "taken");
    assert_error(f, osg_graph_add_input(&again, f->graph, "x"), OSG_ERR_ARGUMENT, "already");

    /* An outer value takes a name that a branch has: saving renames the inner one. */
    osg_node *branching = add_if(f, a);
    void *bytes = NULL;
    size_t size = 0;
    OK(osg_value_rename(a, "inner"));
    give(f->graph, osg_node_output(branching, 0), "y");
    OK(osg_model_save_memory(&bytes, &size, f->model));
    osg_bytes_free(f->ctx, bytes);
    assert_ptr_equal(
        osg_graph_find_value(osg_attr_graph(osg_node_attr(branching, "then_branch"), 0), "inner"),
        a);
}

static void inputs_grow_and_trailing_gaps_go(void **state)
{
    fixture *f = *state;
    osg_node *node = osg_value_producer(add(f->graph, "Clip", f->x, NULL));

    assert_int_equal(osg_node_input_count(node), 1);
    OK(osg_node_set_input(node, 2, f->x));
    assert_int_equal(osg_node_input_count(node), 3);
    assert_null(osg_node_input(node, 1));
    assert_int_equal(count_uses(f->x), 2);
    OK(osg_node_set_input(node, 2, NULL));
    assert_int_equal(osg_node_input_count(node), 1);
}

static void a_default_is_no_constant_until_its_input_goes(void **state)
{
    fixture *f = *state;
    osg_value *gain = NULL;
    osg_tensor *tensor = NULL;

    OK(osg_graph_add_input(&gain, f->graph, "gain"));
    OK(osg_tensor_new(&tensor, f->model, OSG_FLOAT, 0, NULL, &(float){2}));
    OK(osg_value_set_tensor(gain, tensor));
    add(f->graph, "Mul", f->x, gain);
    assert_null(osg_value_constant(gain));
    assert_error(f, osg_graph_remove_input(f->graph, 0), OSG_ERR_ARGUMENT, "still used");
    OK(osg_graph_remove_input(f->graph, 1));
    assert_ptr_equal(osg_value_constant(gain), tensor);
    assert_int_equal(osg_graph_input_count(f->graph), 1);
}

static void inference_follows_edits(void **state)
{
    fixture *f = *state;
    osg_value *y = add(f->graph, "Reshape", f->x, add_ints(f, (int64_t[]){-1, 3}, 2));
    osg_value *shape = add(f->graph, "Shape", y, NULL);
    int64_t values[2], low = 0, high = 0;
    size_t count = 0;

    OK(osg_model_infer(f->model));
    assert_string_equal(osg_inferred_dim(y, 0).name, "2*N");
    assert_false(osg_inferred_ints(values, &count, 2, shape));
    assert_true(osg_inferred_range(&low, &high, shape));
    assert_int_equal(low, 0);

    OK(osg_value_declare(f->x, OSG_FLOAT, 2, (osg_dim[]){{5, NULL}, {6, NULL}}));
    OK(osg_model_infer(f->model));
    assert_true(osg_inferred_ints(values, &count, 2, shape));
    assert_int_equal(values[0], 10);

    OK(osg_node_set_input(osg_value_producer(y), 1, add_ints(f, (int64_t[]){-1, 4}, 2)));
    assert_error(f, osg_model_infer(f->model), OSG_ERR_MODEL, "cannot reshape [5, 6] to [-1, 4]");
}

/* Neg(Neg(x)) -> x, and Abs(x) -> Max(x, Neg(x)) if the option says so. */
static osg_status rewrite_signs(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = osg_node_input(node, 0);
    const osg_node *inner = osg_value_producer(x);

    if (!strcmp(osg_node_op_type(node), "Neg")) {
        if (!inner || strcmp(osg_node_op_type(inner), "Neg"))
            return OSG_OK;
        return osg_replace(rw, node, osg_node_input(inner, 0));
    }
    osg_value *both[] = {x, osg_emit(rw, "Neg", &x, 1)};
    if (!osg_setting_bool(osg_rewriter_option(rw, "expand")))
        return osg_decline(rw, "not asked to");
    osg_status status = osg_replace(rw, node, osg_emit(rw, "Max", both, 2));
    return status == OSG_OK ? osg_changed(rw, "expanded Abs") : status;
}

static const osg_pass signs = {
    .version = OSG_PASS_VERSION,
    .name = "signs",
    .summary = "A pass of a user's.",
    .options = (const osg_option[]){{"expand", OSG_OPTION_BOOL, "false", "Expand Abs."}, {0}},
    .roots = "Neg Abs",
    .rewrite = rewrite_signs,
};

static void a_users_pass_keeps_names_and_leaves_nothing_unused(void **state)
{
    fixture *f = *state;
    osg_value *twice = add(f->graph, "Neg", add(f->graph, "Neg", f->x, NULL), NULL);
    osg_value *y = add(f->graph, "Abs", twice, NULL);
    osg_report *report = NULL;

    OK(osg_node_set_name(osg_value_producer(y), "magnitude"));
    give(f->graph, twice, "echo");
    give(f->graph, y, "y");
    OK(osg_pass_register(f->ctx, &signs));
    OK(osg_pass_run(&report, f->model, "signs"));
    assert_operators(f->graph, "Identity Abs");
    assert_string_equal(osg_value_name(osg_graph_output(f->graph, 0)), "echo");
    const osg_step *step = osg_report_step(report, 0);
    const osg_note *last = step->notes[step->note_count - 1];
    assert_int_equal(step->changes, 1);
    assert_int_equal(last->kind, OSG_NOTE_DECLINED);
    assert_int_equal(last->count, 1);
    assert_string_equal(last->nodes[0], "magnitude");
    osg_report_free(report);

    OK(osg_pass_run(NULL, f->model, "signs: {expand: true}"));
    assert_operators(f->graph, "Identity Neg Max");
    y = osg_graph_output(f->graph, 1);
    assert_string_equal(osg_value_name(y), "y");
    assert_string_equal(osg_node_name(osg_value_producer(y)), "magnitude");
}

static osg_status edit_then_refuse(osg_rewriter *rw, osg_node *node)
{
    OK(osg_node_set_int(node, "axis", 0));
    return osg_refuse(rw, "changed its mind");
}

static void a_pass_that_fails_halfway_spoils_the_model(void **state)
{
    static const osg_pass fickle = {OSG_PASS_VERSION, "fickle", "Fails.",
                                    .rewrite = edit_then_refuse};
    fixture *f = *state;
    void *bytes = NULL;
    size_t size = 0;

    give(f->graph, add(f->graph, "Softmax", f->x, NULL), "y");
    OK(osg_pass_register(f->ctx, &fickle));
    assert_error(f, osg_pass_run(NULL, f->model, "fickle"), OSG_ERR_REFUSED,
                 "fickle: Softmax -> \"y\": changed its mind");
    assert_error(f, osg_model_save_memory(&bytes, &size, f->model), OSG_ERR_ARGUMENT, "halfway");
}

static osg_status emit_wrong_types(osg_rewriter *rw, osg_node *node)
{
    osg_value *inputs[] = {osg_node_input(node, 0), osg_emit_i64s(rw, (int64_t[]){1}, 1)};
    return osg_replace(rw, node, osg_emit(rw, "Add", inputs, 2));
}

static void an_invalid_result_of_a_pass_is_refused(void **state)
{
    static const osg_pass sloppy = {OSG_PASS_VERSION, "sloppy", "Is wrong.", .roots = "Relu",
                                    .rewrite = emit_wrong_types};
    fixture *f = *state;

    give(f->graph, add(f->graph, "Relu", f->x, NULL), "y");
    OK(osg_pass_register(f->ctx, &sloppy));
    assert_error(f, osg_pass_run(NULL, f->model, "sloppy"), OSG_ERR_MODEL, "mixes FLOAT and INT64");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_built_model_survives_saving),
        TEST(uses_include_captures_and_outputs),
        TEST(a_value_cannot_leave_its_scope),
        TEST(a_walk_may_remove_the_node_that_it_stands_on),
        TEST(sorting_repairs_the_order_and_names_a_cycle),
        TEST(names_stay_unique),
        TEST(inputs_grow_and_trailing_gaps_go),
        TEST(a_default_is_no_constant_until_its_input_goes),
        TEST(inference_follows_edits),
        TEST(a_users_pass_keeps_names_and_leaves_nothing_unused),
        TEST(a_pass_that_fails_halfway_spoils_the_model),
        TEST(an_invalid_result_of_a_pass_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
