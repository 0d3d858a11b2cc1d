/* Fails each allocation of a verification in turn: verifying MODEL ENTRY... prints the verdict that
 * an untouched run gives, and fails if a touched one gives another, or leaks. */
#include "../c/quota.h"

#include <onnxsurgeon/onnxsurgeon.h>

#include <stdio.h>
#include <stdlib.h>

static quota q = {-1};

/* The verdict, or the status if there is none. */
static int verify(const char *path, osg_recipe *recipe, const osg_report *report, osg_model *model)
{
    osg_context *ctx = osg_model_context(model);
    const osg_verification *found = NULL;
    osg_verifier *verifier = NULL;
    osg_status status = osg_context_load_runtime(ctx, NULL);

    status = status ? status : osg_verifier_new(&verifier, ctx);
    status = status ? status : osg_verifier_set_trials(verifier, 1, 0);
    status = status ? status : osg_verify_recipe(&found, verifier, path, recipe, report, model);
    int answer = found ? (int)found->verdict : (int)status;
    osg_verifier_free(verifier);
    return answer;
}

int main(int argc, char **argv)
{
    osg_context *ctx = NULL;
    osg_recipe *recipe = NULL;
    osg_report *report = NULL;
    osg_model *model = NULL;
    bool failed = argc < 3 || osg_context_new(&ctx, &ALLOCATOR_WITH(&q)) ||
                  osg_recipe_new(&recipe, ctx) || osg_model_load(&model, ctx, argv[1]);

    for (int i = 2; i < argc && !failed; i++)
        failed = osg_recipe_add_entry(recipe, argv[i]);
    if (failed || osg_recipe_run(&report, recipe, model))
        return 2;
    int expected = verify(argv[1], recipe, report, model);
    for (long doomed = 0; q.left < 0 && !failed; doomed++) {
        q.left = doomed;
        failed = verify(argv[1], recipe, report, model) != (q.left < 0 ? OSG_ERR_MEMORY : expected);
    }
    printf("%d\n", expected);
    osg_report_free(report);
    osg_model_free(model);
    osg_recipe_free(recipe);
    osg_context_free(ctx);
    return failed || q.held;
}
