/* The targets: which tables each has, and at which versions. */
#include "target/onnxruntime.h"
#include "target/opencv.h"
#include "target/tensorrt.h"

#include <string.h>

#define UNTRIED                                                                                  \
    "These rules were read in TensorRT's source and docs, and not run on this release: a clean " \
    "check "                                                                                     \
    "does not promise an engine."
#define NVINFER_ALONE                                                                         \
    "There is no table for this release's TensorRT, so only nvinfer's rules were applied: a " \
    "clean check does not promise an engine."

/* clang-format off */
#define PARSER(name, version) \
    {tensorrt_rules, version, "TensorRT " name, tensorrt_support, (version) == RTX_1_7}, \
    {tensorrt_form_rules, version, "TensorRT " name, tensorrt_support, (version) == RTX_1_7}, \
    {tensorrt_type_rules, version, "TensorRT " name, tensorrt_support, (version) == RTX_1_7}
#define TENSORRT(name, release, version) \
    {{"tensorrt-" name, "The ONNX parser of TensorRT " release ".", UNTRIED}, \
     {PARSER(name, version)}}
#define JETPACK(name, parser, version) \
    {{"jetpack-" name, "The rules of tensorrt-" parser ".", UNTRIED}, {PARSER(parser, version)}}
#define DEEPSTREAM(name, version, parser, parser_version) \
    {{"deepstream-" name, "nvinfer, with the rules of tensorrt-" parser ".", UNTRIED}, \
     {PARSER(parser, parser_version), {nvinfer_rules, version, "DeepStream " name}}, \
     .batches = true}
#define OLD_DEEPSTREAM(name, version, release) \
    {{"deepstream-" name, "nvinfer alone: there is no table for TensorRT " release ".", \
      NVINFER_ALONE}, {{nvinfer_rules, version, "DeepStream " name}}, .batches = true}
/* clang-format on */

/* Where x86 and Jetson ship different parsers, a release has the older one that has a table. */
static const target_def targets[] = {
    TENSORRT("8.2", "8.2", TRT_8_2),
    TENSORRT("8.4", "8.4.1, as in JetPack 5.0.2", TRT_8_4),
    TENSORRT("8.5", "8.5", TRT_8_5),
    TENSORRT("8.6", "8.6", TRT_8_6),
    TENSORRT("10", "10.1; later ones accept more", TRT_10),
    TENSORRT("10.3", "10.3", TRT_10_3),
    TENSORRT("10.9", "10.9", TRT_10_9),
    TENSORRT("10.13", "10.13", TRT_10_13),
    TENSORRT("10.16", "10.16", TRT_10_16),
    TENSORRT("11", "11.0 and 11.1, which take their precision from the model alone", TRT_11),
    {{"tensorrt-rtx-1.7", "The parser and the builder of TensorRT for RTX 1.7.",
      "These rules were compared with builds of small models, and no engine was run: a clean check "
      "does not promise an engine."},
     {PARSER("for RTX 1.7", RTX_1_7)}},
    OLD_DEEPSTREAM("5.1", DS_5, "7"),
    OLD_DEEPSTREAM("6.0", DS_6, "8.0"),
    DEEPSTREAM("6.0.1", DS_6, "8.2", TRT_8_2),
    DEEPSTREAM("6.1", DS_6, "8.2", TRT_8_2),
    DEEPSTREAM("6.1.1", DS_6, "8.4", TRT_8_4),
    DEEPSTREAM("6.2", DS_6, "8.5", TRT_8_5),
    DEEPSTREAM("6.3", DS_6, "8.5", TRT_8_5),
    DEEPSTREAM("6.4", DS_6, "8.6", TRT_8_6),
    DEEPSTREAM("7.0", DS_6, "8.6", TRT_8_6),
    DEEPSTREAM("7.1", DS_7_1, "10.3", TRT_10_3),
    DEEPSTREAM("8.0", DS_7_1, "10.9", TRT_10_9),
    DEEPSTREAM("9.0", DS_7_1, "10.13", TRT_10_13),
    DEEPSTREAM("9.1", DS_7_1, "10.16", TRT_10_16),
    JETPACK("4.6.1", "8.2", TRT_8_2),
    JETPACK("4.6.2", "8.2", TRT_8_2),
    JETPACK("5.0.2", "8.4", TRT_8_4),
    JETPACK("5.1", "8.5", TRT_8_5),
    JETPACK("5.1.1", "8.5", TRT_8_5),
    JETPACK("5.1.2", "8.5", TRT_8_5),
    JETPACK("5.1.3", "8.5", TRT_8_5),
    JETPACK("6.0", "8.6", TRT_8_6),
    JETPACK("6.1", "10.3", TRT_10_3),
    JETPACK("6.2", "10.3", TRT_10_3),
    JETPACK("7.0", "10.13", TRT_10_13),
    JETPACK("7.1", "10.13", TRT_10_13),
    JETPACK("7.2", "10.16", TRT_10_16),
    OPENCV("4.6", "4.6, as in Debian 12", OPENCV_4_6),
    OPENCV("4.10", "4.10", OPENCV_4_10),
    OPENCV("5", "5.0, with its default engine", OPENCV_5),
    /* clang-format off */
    ONNXRUNTIME(10), ONNXRUNTIME(11), ONNXRUNTIME(12), ONNXRUNTIME(13), ONNXRUNTIME(14),
    ONNXRUNTIME(15), ONNXRUNTIME(16), ONNXRUNTIME(17), ONNXRUNTIME(18), ONNXRUNTIME(19),
    ONNXRUNTIME(20), ONNXRUNTIME(21), ONNXRUNTIME(22), ONNXRUNTIME(23), ONNXRUNTIME(24),
    ONNXRUNTIME(25), ONNXRUNTIME(26), ONNXRUNTIME(27), ONNXRUNTIME(28), ONNXRUNTIME(29),
    ONNXRUNTIME(30), ONNXRUNTIME(31), ONNXRUNTIME(32),
    /* clang-format on */
};

const osg_target *osg_target_at(size_t index)
{
    return index < COUNT(targets) ? &targets[index].shown : NULL;
}

bool has_version(const rule_table *table, int since, int through)
{
    return table->version >= since && (!through || table->version <= through);
}

const osg_rule *osg_target_rule(const osg_target *target, size_t index)
{
    const target_def *def = (const target_def *)target;

    for (size_t i = 0; i < COUNT(def->tables); i++)
        for (const rule *r = def->tables[i].rules; r && r->shown.code; r++)
            if (has_version(&def->tables[i], r->since, r->through) && !index--)
                return &r->shown;
    return NULL;
}

const rule_table *table_of(const osg_target *target, const rule *r)
{
    const target_def *def = (const target_def *)target;

    for (size_t i = 0; def && i < COUNT(def->tables); i++)
        for (const rule *row = def->tables[i].rules; row && row->shown.code; row++)
            if (row == r)
                return &def->tables[i];
    return NULL;
}

const char *runtime_of(const osg_target *target, const rule *r)
{
    const rule_table *table = table_of(target, r);
    return table ? table->runtime : "";
}

bool osg_target_rule_was_run(const osg_target *target, const osg_rule *shown)
{
    const rule *r = (const rule *)shown;
    const rule_table *table = table_of(target, r);

    return table && table->was_run && !r->only_read;
}

osg_status osg_target_find(const osg_target **out, osg_context *ctx, const char *name)
{
    nearest meant = {.wanted = name};

    for (size_t i = 0; (*out = osg_target_at(i)); i++) {
        if (!strcmp((*out)->name, name))
            return OSG_OK;
        nearest_offer(&meant, (*out)->name);
    }
    return fail(ctx, OSG_ERR_RECIPE, "unknown target \"%.200s\"; did you mean \"%s\"?", name,
                meant.best);
}

typedef struct own_target {
    target_def def;
    arena arena;
} own_target;

osg_status osg_target_with_plugins(osg_target **out, osg_context *ctx, const osg_target *target,
                                   const char *const *operators, size_t count)
{
    *out = NULL;
    for (size_t i = 0; i < count; i++)
        if (!*operators[i] || strpbrk(operators[i], " ,"))
            return fail(ctx, OSG_ERR_RECIPE,
                        "\"%.200s\" is not an operator's name; declare each plugin by itself",
                        operators[i]);
    ctx->failure = OSG_OK;

    arena memory = {.ctx = ctx};
    own_target *own = NEW(&memory, own_target);
    target_def def = *(const target_def *)target;
    text words = {.arena = &memory};
    text_add(&words, "%s", or_empty(def.plugins));
    for (size_t i = 0; i < count; i++)
        text_add(&words, "%s%s", i || def.plugins ? " " : "", operators[i]);
    def.plugins = text_string(&words);
    if (!own || ctx->failure) {
        arena_free(&memory);
        return OSG_ERR_MEMORY;
    }
    *own = (own_target){def, memory};
    *out = &own->def.shown;
    return OSG_OK;
}

void osg_target_free(osg_target *target)
{
    if (!target)
        return;
    arena memory = ((own_target *)target)->arena;
    arena_free(&memory);
}
