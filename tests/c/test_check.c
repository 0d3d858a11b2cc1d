/* Findings and fixes through the API: their places, their lifetimes and failed allocations. */
#include "quota.h"

#include <onnxsurgeon/onnxsurgeon.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#define MUST(call) assert_int_equal(call, OSG_OK)

static osg_value *append(osg_graph *graph, const char *op_type, osg_value *x)
{
    osg_node *node;

    MUST(osg_node_new(&node, graph, NULL, "", op_type, &x, 1, 1));
    return osg_node_output(node, 0);
}

/* y = NonZero(Flatten(HardSwish(x))), which needs cures and a cut. */
static osg_model *build(osg_context *ctx)
{
    const osg_dim image[] = {{1}, {3}, {2}, {2}}, indices[] = {{2}, {-1}};
    osg_model *model;
    osg_value *x;

    MUST(osg_model_new(&model, ctx, 14));
    osg_graph *graph = osg_model_graph(model);
    MUST(osg_graph_add_input(&x, graph, "x"));
    MUST(osg_value_declare(x, OSG_FLOAT, 4, image));
    osg_value *y =
        append(graph, "NonZero", append(graph, "Flatten", append(graph, "HardSwish", x)));
    MUST(osg_graph_add_output(graph, y));
    MUST(osg_value_declare(y, OSG_INT64, 2, indices));
    return model;
}

static void a_finding_leads_to_its_node_and_outlives_it(void **state)
{
    const osg_target *target;
    osg_context *ctx;
    osg_findings *findings;

    (void)state;
    MUST(osg_context_new(&ctx, NULL));
    MUST(osg_target_find(&target, ctx, "tensorrt-8.4"));
    osg_model *model = build(ctx);
    MUST(osg_check(&findings, model, target));
    const osg_finding *first = osg_findings_at(findings, 0);
    assert_int_equal(osg_findings_count(findings, OSG_SEVERITY_ERROR), 1);
    assert_ptr_equal(osg_node_output(first->places[0].node, 0),
                     osg_graph_output(osg_model_graph(model), 0));
    osg_model_free(model);
    assert_memory_equal(first->places[0].label, "NonZero", 7);
    assert_string_equal(first->code, "missing-operator");
    osg_findings_free(findings);
    osg_context_free(ctx);
}

static void a_declared_plugin_is_no_error(void **state)
{
    const osg_target *plain;
    osg_target *target;
    osg_context *ctx;
    osg_findings *findings;

    (void)state;
    MUST(osg_context_new(&ctx, NULL));
    MUST(osg_target_find(&plain, ctx, "tensorrt-8.4"));
    MUST(osg_target_with_plugins(&target, ctx, plain, (const char *[]){"Warp", "NonZero"}, 2));
    osg_model *model = build(ctx);
    MUST(osg_check(&findings, model, target));
    assert_int_equal(osg_findings_count(findings, OSG_SEVERITY_ERROR), 0);
    assert_false(osg_target_rule_was_run(target, osg_target_rule(target, 0)));
    osg_findings_free(findings);
    osg_model_free(model);
    osg_target_free(target);
    osg_context_free(ctx);
}

static osg_status cut_file(const char *path, quota *q)
{
    const osg_target *target;
    osg_context *ctx;
    osg_fix *fix = NULL;
    osg_status status = osg_context_new(&ctx, &ALLOCATOR_WITH(q));

    if (status == OSG_OK)
        status = osg_target_find(&target, ctx, "deepstream-6.1");
    if (status == OSG_OK)
        status = osg_fix_file(&fix, ctx, path, target, OSG_FIX_CUT);
    if (status == OSG_OK)
        assert_string_equal(osg_fix_cut(fix)->operators_after, "NonZero");
    osg_fix_free(fix);
    osg_context_free(ctx);
    return status;
}

static void a_fix_reports_each_failed_allocation(void **state)
{
    char path[] = "fix-XXXXXX";
    osg_context *ctx;
    quota q = {-1};

    (void)state;
    assert_int_equal(close(mkstemp(path)), 0);
    MUST(osg_context_new(&ctx, NULL));
    osg_model *model = build(ctx);
    MUST(osg_model_save(model, path));
    osg_model_free(model);
    osg_context_free(ctx);
    for (long allowed = 0; q.left < 0; allowed++) {
        q.left = allowed;
        osg_status status = cut_file(path, &q);
        if (status != (q.left < 0 ? OSG_ERR_MEMORY : OSG_OK))
            fail_msg("status %d when allocation %ld failed", status, allowed);
    }
    assert_int_equal(unlink(path), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_finding_leads_to_its_node_and_outlives_it),
        cmocka_unit_test(a_declared_plugin_is_no_error),
        cmocka_unit_test(a_fix_reports_each_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
