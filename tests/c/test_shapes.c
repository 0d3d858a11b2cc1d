/* What the command cannot show of input shapes and dims. */
#include "rewrite/emit.h"
#include "rewrite/emit_dims.h"

#include <onnxsurgeon/onnxsurgeon.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define assert_ok(call) assert_int_equal(call, OSG_OK)

/* y = Add(a [A], b [B]) */
static osg_model *new_sum(osg_context *ctx)
{
    osg_model *model;
    osg_value *inputs[2];
    osg_node *add;

    assert_ok(osg_model_new(&model, ctx, 17));
    for (int i = 0; i < 2; i++) {
        assert_ok(osg_graph_add_input(&inputs[i], model->graph, i ? "b" : "a"));
        assert_ok(osg_value_declare(inputs[i], OSG_FLOAT, 1, &(osg_dim){-1, i ? "B" : "A"}));
    }
    assert_ok(osg_node_new(&add, model->graph, NULL, "", "Add", inputs, 2, 1));
    assert_ok(osg_graph_add_output(model->graph, add->outputs[0]));
    return model;
}

static void refused_shapes_leave_the_model_as_it_was(void **state)
{
    osg_model *model = new_sum(*state);

    assert_int_equal(osg_pass_run(NULL, model, "set-input-shapes: {a: [2], b: [3]}"),
                     OSG_ERR_REFUSED);
    assert_string_equal(osg_value_dim(osg_graph_input(model->graph, 1), 0).name, "B");
    assert_ok(osg_pass_run(NULL, model, "set-input-shapes: {a: [1], b: [3]}"));
    assert_int_equal(osg_value_dim(osg_graph_output(model->graph, 0), 0).size, 3);
    osg_model_free(model);
}

/* Adds the dim of the sum as an output, computed from the inputs alone. */
static osg_status output_dim(osg_rewriter *rw)
{
    dim length = fact_of(osg_graph_output(rw->model->graph, 0))->dims[0];
    dim stranger = dim_unknown(rw->pool);
    osg_dim_emitter *e = osg_dims_near(rw, NULL, 0);

    assert_false(osg_can_emit_dims(e, &stranger, 1));
    assert_true(osg_can_emit_dims(e, &length, 1));
    assert_ok(osg_graph_add_output(rw->model->graph, emit_dim(e, length)));
    return osg_changed(rw, "added an output");
}

static void a_broadcast_dim_as_a_scalar(void **state)
{
    static const osg_pass pass = {OSG_PASS_VERSION, "output-dim", "For a test.", .run = output_dim};
    static const struct {
        const char *entry;
        int64_t length;
    } cases[] = {{"set-input-shapes: {a: [1], b: [5]}", 5},
                 {"set-input-shapes: {a: [4], b: [1]}", 4},
                 {"set-input-shapes: {a: [1], b: [0]}", 0}};

    assert_ok(osg_pass_register(*state, &pass));
    for (size_t i = 0; i < COUNT(cases); i++) {
        osg_model *model = new_sum(*state);
        assert_ok(osg_pass_run(NULL, model, "output-dim"));
        assert_ok(osg_pass_run(NULL, model, cases[i].entry));
        const fact *f = fact_of(osg_graph_output(model->graph, 1));
        assert_int_equal(f->rank, 0);
        assert_non_null(f->data);
        assert_int_equal(int_at(f, 0), cases[i].length);
        osg_model_free(model);
    }
}

static int set_up(void **state)
{
    return osg_context_new((osg_context **)state, NULL);
}

static int tear_down(void **state)
{
    osg_context_free(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refused_shapes_leave_the_model_as_it_was),
        cmocka_unit_test(a_broadcast_dim_as_a_scalar),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
