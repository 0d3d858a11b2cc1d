/* Recipes through the API: a user's own pass, failed additions and failed allocations. */
#include "quota.h"

#include <onnxsurgeon/onnxsurgeon.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, OSG_OK)

static osg_status read_options(osg_rewriter *rw)
{
    const osg_setting *names = osg_rewriter_option(rw, "names");
    const osg_setting *shape = osg_rewriter_option(rw, "shape");
    const osg_setting *axes = osg_rewriter_option(rw, "axes");

    assert_true(osg_setting_bool(osg_rewriter_option(rw, "bool")));
    assert_int_equal(osg_setting_int(osg_rewriter_option(rw, "int")), -10);
    assert_int_equal(osg_setting_int(osg_rewriter_option(rw, "bytes")), 512 * 1024);
    assert_null(osg_rewriter_option(rw, "text"));
    assert_true(osg_setting_selects(names, "true"));
    assert_false(osg_setting_selects(names, "x"));
    assert_int_equal(osg_setting_count(shape), 2);
    assert_string_equal(osg_setting_text(osg_setting_at(shape, 0)), "N");
    assert_true(osg_setting_is_int(osg_setting_at(shape, 1)));
    assert_string_equal(osg_setting_key(axes, 0), "input:0");
    assert_int_equal(osg_setting_int(osg_setting_at(axes, 0)), 1);
    assert_null(osg_setting_at(axes, 1));
    assert_int_equal(osg_setting_count(osg_rewriter_option(rw, NULL)), 4);
    return OSG_OK;
}

static const osg_option options[] = {
    {"bool", OSG_OPTION_BOOL, "false"},
    {"int", OSG_OPTION_INT},
    {"bytes", OSG_OPTION_BYTES, "512 KiB"},
    {"text", OSG_OPTION_TEXT},
    {"names", OSG_OPTION_NAMES, "true"},
    {"shape", OSG_OPTION_SHAPE, "[N, 3]"},
    {"axes", OSG_OPTION_AXES},
    {NULL},
};
static const osg_pass mine = {OSG_PASS_VERSION, "mine", .options = options, .run = read_options};
static const char entry[] = "mine: {bool: On, int: -010, names: 'true', axes: {input:0: 1}}";

static void options_reach_a_registered_pass(void **state)
{
    osg_context *ctx;
    osg_model *model;
    osg_report *report;

    (void)state;
    OK(osg_context_new(&ctx, NULL));
    OK(osg_model_new(&model, ctx, 17));
    assert_int_equal(osg_pass_run(&report, model, entry), OSG_ERR_RECIPE);
    assert_null(report);
    OK(osg_pass_register(ctx, &mine));
    OK(osg_pass_run(&report, model, entry));
    assert_string_equal(osg_report_step(report, 0)->pass, "mine");
    osg_report_free(report);
    osg_model_free(model);
    osg_context_free(ctx);
}

static void unusable_passes_are_not_registered(void **state)
{
    const osg_pass *const wrong[] = {
        &(osg_pass){OSG_PASS_VERSION + 1, "newer", .run = read_options},
        &(osg_pass){OSG_PASS_VERSION, NULL, .run = read_options},
        &(osg_pass){OSG_PASS_VERSION, "fold-constants", .run = read_options},
        &(osg_pass){OSG_PASS_VERSION, "repeat", .run = read_options},
        &(osg_pass){OSG_PASS_VERSION, "idle"},
    };
    osg_context *ctx;

    (void)state;
    OK(osg_context_new(&ctx, NULL));
    size_t count = osg_pass_count(ctx);
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        assert_int_equal(osg_pass_register(ctx, wrong[i]), OSG_ERR_ARGUMENT);
    assert_null(osg_pass_at(ctx, count));
    osg_context_free(ctx);
}

static void a_failed_addition_leaves_no_trace(void **state)
{
    osg_context *ctx;
    osg_model *model;
    osg_recipe *recipe;
    osg_report *report;

    (void)state;
    OK(osg_context_new(&ctx, NULL));
    OK(osg_model_new(&model, ctx, 17));
    OK(osg_recipe_new(&recipe, ctx));
    OK(osg_recipe_set(recipe, "pass", "infer-shapes"));
    assert_int_equal(osg_recipe_add_entry(recipe, "['${pass}', typo]"), OSG_ERR_RECIPE);
    assert_int_equal(osg_recipe_check(recipe), OSG_ERR_RECIPE);
    OK(osg_recipe_add_entry(recipe, "${pass}"));
    OK(osg_recipe_run(&report, recipe, model));
    assert_int_equal(osg_report_step_count(report), 1);
    osg_report_free(report);
    osg_recipe_free(recipe);
    osg_model_free(model);
    osg_context_free(ctx);
}

static osg_status count_run(osg_rewriter *rw)
{
    ++*(int *)osg_rewriter_payload(rw);
    return OSG_OK;
}

static void an_exact_recipe_leaves_out_a_pass_that_rounds(void **state)
{
    static const char yaml[] = "{version: 1, passes: [repeat: [rounds]]}";
    int runs = 0;
    const osg_pass rounds = {OSG_PASS_VERSION, "rounds", .effect = OSG_ROUNDING, .run = count_run,
                             .payload = &runs};
    osg_context *ctx;
    osg_model *model;
    osg_recipe *recipe;

    (void)state;
    OK(osg_context_new(&ctx, NULL));
    OK(osg_pass_register(ctx, &rounds));
    OK(osg_model_new(&model, ctx, 17));
    OK(osg_recipe_new(&recipe, ctx));
    OK(osg_recipe_add_text(recipe, "r.yaml", yaml, sizeof yaml - 1));
    for (int exact = 0; exact <= 1; exact++) {
        osg_recipe_set_exact(recipe, exact);
        OK(osg_recipe_run(NULL, recipe, model));
        assert_int_equal(runs, 1);
    }
    OK(osg_recipe_add_entry(recipe, "rounds"));
    assert_int_equal(osg_recipe_run(NULL, recipe, model), OSG_ERR_RECIPE);
    osg_recipe_free(recipe);
    osg_model_free(model);
    osg_context_free(ctx);
}

static osg_status always_change(osg_rewriter *rw)
{
    return osg_changed(rw, "changed");
}

static bool until_none_left(void *payload, const osg_pass *pass, size_t changes)
{
    assert_string_equal(pass->name, "restless");
    assert_int_equal(changes, 1);
    return --*(int *)payload > 0;
}

static void a_callback_ends_a_recipe_inside_a_repeat(void **state)
{
    const osg_pass restless = {OSG_PASS_VERSION, "restless", .run = always_change};
    int left = 2;
    osg_context *ctx;
    osg_recipe *recipe;
    osg_model *model;

    (void)state;
    OK(osg_context_new(&ctx, NULL));
    OK(osg_pass_register(ctx, &restless));
    OK(osg_recipe_new(&recipe, ctx));
    OK(osg_recipe_add_entry(recipe, "repeat: [restless]"));
    OK(osg_recipe_add_entry(recipe, "expect: {present: [Conv]}"));
    osg_recipe_set_after_pass(recipe, until_none_left, &left);
    OK(osg_model_new(&model, ctx, 17));
    OK(osg_recipe_run(NULL, recipe, model));
    assert_int_equal(left, 0);
    osg_model_free(model);
    osg_recipe_free(recipe);
    osg_context_free(ctx);
}

static osg_status plan_everything(const osg_allocator *allocator)
{
    static const char yaml[] = "version: 1\n"
                               "vars: {a: &a [x, y], b: 'c${n}d', n: 1}\n"
                               "passes:\n"
                               "  - repeat: [fold-constants: {only: *a, except: '${b}'}]\n"
                               "  - {recipe: deepstream, vars: {batch: B}, only: x, except: y}\n"
                               "  - expect: {absent: Pad, inputs: {'${b}': [1]}}\n";
    osg_context *ctx;
    osg_recipe *recipe = NULL;
    osg_status status = osg_context_new(&ctx, allocator);

    if (status == OSG_OK)
        status = osg_recipe_new(&recipe, ctx);
    if (status == OSG_OK)
        status = osg_recipe_set(recipe, "n", "2");
    if (status == OSG_OK)
        status = osg_recipe_add_text(recipe, "memory", yaml, strlen(yaml));
    osg_recipe_free(recipe);
    osg_context_free(ctx);
    return status;
}

static osg_status explain_a_log(const osg_allocator *allocator)
{
    static const char log[] = "[W] [TRT] This has been generated with INT64 weights\n"
                              "While parsing node number 9 [Pad -> \"/up2/Pad_output_0\"]:\n"
                              "must have 0 or 1 reshape dimensions\n"
                              "&&&& FAILED [TensorRT v8205] # trtexec --onnx=unet.onnx\n";
    osg_context *ctx;
    osg_model *model = NULL;
    osg_explanation *explanation = NULL;
    osg_status status = osg_context_new(&ctx, allocator);

    if (status == OSG_OK)
        status = osg_model_load(&model, ctx, TESTDATA "/unet.onnx");
    if (status == OSG_OK)
        status = osg_explain(&explanation, ctx, log, strlen(log), model, NULL);
    osg_model_free(model);
    if (status == OSG_OK)
        assert_string_equal(explanation->node, "Reshape \"/up2/Reshape\"");
    osg_explanation_free(explanation);
    osg_context_free(ctx);
    return status;
}

static void fail_each_allocation(osg_status (*work)(const osg_allocator *allocator))
{
    for (long allowed = 0;; allowed++) {
        quota q = {allowed};
        osg_status status = work(&ALLOCATOR_WITH(&q));

        assert_int_equal(q.held, 0);
        assert_int_equal(status, q.left < 0 ? OSG_ERR_MEMORY : OSG_OK);
        if (status == OSG_OK)
            break;
    }
}

static void each_failed_allocation_is_reported(void **state)
{
    (void)state;
    fail_each_allocation(plan_everything);
    fail_each_allocation(explain_a_log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_reach_a_registered_pass),
        cmocka_unit_test(unusable_passes_are_not_registered),
        cmocka_unit_test(a_failed_addition_leaves_no_trace),
        cmocka_unit_test(an_exact_recipe_leaves_out_a_pass_that_rounds),
        cmocka_unit_test(a_callback_ends_a_recipe_inside_a_repeat),
        cmocka_unit_test(each_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
