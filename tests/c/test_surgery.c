/* Surgery through the API: metadata, a refused edit and failed allocations. */
#include "quota.h"

#include <onnxsurgeon/onnxsurgeon.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, OSG_OK)

/* x [N, 3, 4] -> Tanh -> a -> Neg -> b -> Relu -> y */
static osg_model *chain(osg_context *ctx)
{
    static const char *const steps[][2] = {{"Tanh", "a"}, {"Neg", "b"}, {"Relu", "y"}};
    const osg_dim dims[] = {{-1, "N"}, {3, NULL}, {4, NULL}};
    osg_model *model = NULL;
    osg_value *value = NULL;
    osg_node *node = NULL;

    OK(osg_model_new(&model, ctx, 17));
    osg_graph *graph = osg_model_graph(model);
    OK(osg_graph_add_input(&value, graph, "x"));
    OK(osg_value_declare(value, OSG_FLOAT, 3, dims));
    for (size_t i = 0; i < 3; i++) {
        OK(osg_node_new(&node, graph, NULL, "", steps[i][0], &value, 1, 1));
        value = osg_node_output(node, 0);
        OK(osg_value_rename(value, steps[i][1]));
    }
    OK(osg_graph_add_output(graph, value));
    OK(osg_value_declare(value, OSG_FLOAT, 3, dims));
    return model;
}

static void metadata_is_set_replaced_and_removed(void **state)
{
    osg_context *ctx = NULL;

    (void)state;
    OK(osg_context_new(&ctx, NULL));
    osg_model *model = chain(ctx);
    OK(osg_model_set_metadata(model, "first", "1"));
    OK(osg_model_set_metadata(model, "second", "2"));
    OK(osg_model_set_metadata(model, "first", "one"));
    assert_string_equal(osg_model_metadata_key(model, 0), "first");
    assert_string_equal(osg_model_metadata(model, "first"), "one");
    OK(osg_model_set_metadata(model, "first", NULL));
    assert_int_equal(osg_model_metadata_count(model), 1);
    assert_null(osg_model_metadata(model, "first"));
    assert_null(osg_model_metadata_key(model, 1));
    osg_model_free(model);
    osg_context_free(ctx);
}

static void an_edit_that_breaks_a_node_cannot_be_saved(void **state)
{
    osg_context *ctx = NULL;
    void *bytes = NULL;
    size_t size = 0;

    (void)state;
    OK(osg_context_new(&ctx, NULL));
    osg_model *model = chain(ctx);
    assert_int_equal(osg_pass_run(NULL, model, "replace-nodes: {nodes: b, op: Add}"),
                     OSG_ERR_REFUSED);
    assert_int_not_equal(osg_model_save_memory(&bytes, &size, model), OSG_OK);
    osg_model_free(model);
    osg_context_free(ctx);
}

static void each_failed_allocation_is_reported(void **state)
{
    static const char *const entries[] = {
        "extract: {inputs: a, outputs: b}",
        "add-inputs: {inputs: [a, n], types: {n: INT32}, shapes: {n: [N]}}",
        "add-outputs: {outputs: a}",
        "rename-tensors: {x: image}",
        "remove-nodes: {nodes: y}",
        "replace-nodes: {nodes: b, op: P, domain: my, attributes: {s: [a], n: 1}}",
        "replace-region: {inputs: x, outputs: b, op: P, domain: my}",
        "preprocess: {type: UINT8, model-layout: NCW, layout: NWC, mean: [1, 2, 3]}",
        "append-argmax",
        "append-nms: {boxes: y, scores: a}",
        "convert-fp16: {keep: b, measure: false}",
    };

    (void)state;
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        osg_status status = OSG_ERR_MEMORY;
        for (long allowed = 0; status != OSG_OK; allowed++) {
            quota q = {-1};
            osg_context *ctx = NULL;

            OK(osg_context_new(&ctx, &ALLOCATOR_WITH(&q)));
            osg_model *model = chain(ctx);
            q.left = allowed;
            status = osg_pass_run(NULL, model, entries[i]);
            if (status != (q.left < 0 ? OSG_ERR_MEMORY : OSG_OK))
                fail_msg("%s gave %d at allocation %ld", entries[i], status, allowed);
            osg_model_free(model);
            osg_context_free(ctx);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(metadata_is_set_replaced_and_removed),
        cmocka_unit_test(an_edit_that_breaks_a_node_cannot_be_saved),
        cmocka_unit_test(each_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
