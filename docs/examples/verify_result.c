/* Runs a recipe, and saves the result only if it gives the same answers in ONNX Runtime:
 * verify_result unet.onnx fixed.onnx deepstream */
#include <onnxsurgeon/onnxsurgeon.h>

#include <stdio.h>

int main(int argc, char **argv)
{
    osg_context *ctx = NULL;
    osg_verifier *verifier = NULL;
    osg_recipe *recipe = NULL;
    osg_model *model = NULL;
    osg_report *report = NULL;
    const osg_verification *found = NULL;

    if (argc != 4 || osg_context_new(&ctx, NULL))
        return 2;
    /* Any verdict but "same" is a failure, which ends the chain before the save. */
    bool failed = osg_context_load_runtime(ctx, NULL) || osg_verifier_new(&verifier, ctx) ||
                  osg_recipe_new(&recipe, ctx) || osg_recipe_add(recipe, argv[3]) ||
                  osg_model_load(&model, ctx, argv[1]) || osg_recipe_run(&report, recipe, model) ||
                  osg_verify_recipe(&found, verifier, argv[1], recipe, report, model) ||
                  osg_model_save(model, argv[2]);
    for (size_t i = 0; found && i < found->output_count; i++)
        printf("%s: error %.2g\n", found->outputs[i].name, found->outputs[i].error);
    if (failed)
        fprintf(stderr, "%s\n", osg_context_error(ctx));
    osg_verifier_free(verifier);
    osg_report_free(report);
    osg_model_free(model);
    osg_recipe_free(recipe);
    osg_context_free(ctx);
    return failed;
}
