/* The loader, with checks and passes behind it. An input is a byte that chooses a recipe, and then
 * a model. */
#include "../../lib/base/context.h"
#include "fuzz.h"

/* tests/fuzz/seeds.py reads these lines, to choose the recipe that suits each seed. */
static const char *const entries[] = {
    "recipe: simplify",
    "fold-constants",
    "static-pads",
    "flatten-to-reshape",
    "dynamic-batch",
    "narrow-int64: {inputs: true, outputs: true}",
    "set-opset: {version: 9}",
    "set-opset: {version: 13}",
    "set-opset: {version: 23}",
    "decompose",
    "convert-fp16: {measure: false}",
    "convert-fp32",
    "infer-shapes",
    "merge-matmuls",
    "explicit-attributes",
    "cast-operands",
    "trim-inputs",
    "transpose-gemm-weights",
    "unique-node-names",
    "preprocess: {type: UINT8, scale: 0.5}",
    "append-argmax",
};

static const osg_recipe *recipe_for(uint8_t choice)
{
    static osg_recipe *recipes[COUNT(entries)];
    size_t i = choice % COUNT(entries);

    if (!recipes[i])
        require(!osg_recipe_new(&recipes[i], ctx) && !osg_recipe_add_entry(recipes[i], entries[i]),
                "the recipe is right");
    return recipes[i];
}

static void save_and_load(osg_model *model)
{
    osg_model *again = NULL;
    void *bytes = NULL;
    size_t size = 0;

    if (osg_model_save_memory(&bytes, &size, model))
        return;
    osg_status status = osg_model_load_memory(&again, ctx, bytes, size, NULL);
    require(status == OSG_OK || status == OSG_ERR_MEMORY, "what was saved loads");
    osg_model_free(again);
    osg_bytes_free(ctx, bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    osg_model *model = NULL;
    osg_findings *findings = NULL;

    start_input(4 << 20);
    const osg_recipe *recipe = size ? recipe_for(data[0]) : NULL;
    if (!size || osg_model_load_memory(&model, ctx, data + 1, size - 1, NULL))
        return 0;
    /* Past the last target, validity alone is checked. */
    if (osg_check(&findings, model, osg_target_at(data[0] / COUNT(entries) * 3)) == OSG_OK)
        osg_findings_free(findings);
    if (osg_recipe_run(NULL, recipe, model) == OSG_OK)
        save_and_load(model);
    osg_model_free(model);
    return 0;
}
