/* The rules of ONNX Runtime on the CPU. */
#include "target/onnxruntime.h"
#include "opset/precheck.h"
#include "target/checker.h"

#include <math.h>

#define LOADER "onnxruntime: core/graph/model.cc and model_load_utils.h"
#define KERNELS "the wheel's own list of CPU kernels"
#define TRIALS "trials with the wheel"
#define OVERHANG \
    "has a last window that may reach past the padding, where the runtime divides by too much"

typedef struct limits {
    int since, ir_version, opset, ml_opset;
} limits;

/* From 1.15 these are what the wheels load. 1.28 to 1.31 have opset 27, but refuse it as
 * unreleased. 1.32 has opset 28, which the operator table lacks. */
static const limits releases[] = {
    {10, 8, 15, 2},  {11, 8, 16, 3},  {12, 8, 17, 3},  {14, 8, 18, 3},
    {15, 9, 19, 3},  {17, 9, 20, 4},  {18, 10, 21, 5}, {21, 10, 22, 5},
    {23, 11, 23, 5}, {24, 13, 25, 5}, {25, 13, 26, 5}, {32, 14, 27, 5},
};

static const limits *limits_of(const checker *c, const rule *r)
{
    const limits *found = &releases[COUNT(releases) - 1];

    while (found->since > table_of(c->target, r)->version)
        found--;
    return found;
}

static void flag_version(checker *c, const rule *r, const char *what, int64_t version, int opset)
{
    flag_model_as(
        c, r,
        (mention){.detail = arena_printf(&c->scratch, ", at %s %lld,", what, (long long)version),
                  .cure =
                      opset ? arena_printf(&c->scratch, "set-opset: {version: %d}", opset) : NULL});
}

static void scan_opsets(checker *c, const rule *r)
{
    const limits *most = limits_of(c, r);
    int opset = osg_model_opset(c->model, ""), ml = osg_model_opset(c->model, "ai.onnx.ml");

    if (opset > most->opset)
        flag_version(c, r, "opset", opset, most->opset);
    if (ml > most->ml_opset)
        flag_version(c, r, "ai.onnx.ml", ml, 0);
}

/* set-opset lowers the IR version to what the model needs, once no functions are left. */
static void scan_ir_version(checker *c, const rule *r)
{
    const limits *most = limits_of(c, r);
    int opset = MIN(osg_model_opset(c->model, ""), most->opset);

    if (c->model->ir_version > most->ir_version)
        flag_version(c, r, "IR version", c->model->ir_version,
                     c->model->functions.count ? 0
                     : opset                   ? MAX(opset, 7)
                                               : most->opset);
}

static bool is_replaced_by_opset_7(const osg_node *node)
{
    return !*node->domain && node->opset < 7 && !node->op && !calls_function(node);
}

static bool has_zero_point_per_channel(const osg_node *node)
{
    const fact *f = fact_of(osg_node_named_input(node, "w_zero_point"));
    return f->rank > 0 && f->count != 1;
}

static bool is_one_sided_inverse(const osg_node *node)
{
    return attr_int(node, "inverse") && attr_int(node, "onesided");
}

/* Whether an element of the result is of no elements at all. */
static bool reduces_nothing(const osg_node *node)
{
    return input_fact(node, 0)->count == 0 && output_fact(node, 0)->count != 0;
}

/* Whether ceil_mode may add a window that reaches past the padding, and the padding is counted. */
static bool counts_overhang(const osg_node *node)
{
    const fact *x = input_fact(node, 0);

    if (!attr_int(node, "ceil_mode") || !attr_int(node, "count_include_pad"))
        return false;
    for (int axis = 0; axis + 2 < x->rank; axis++) {
        window_axis w = window_axis_of(node, axis);
        int64_t length = fixed_dim(x, axis + 2);
        if (w.stride > 1 && (length < 0 || (length + w.before + w.after - w.span) % w.stride))
            return true;
    }
    return x->rank < 0;
}

static bool counts_overhang_before_19(const osg_node *node)
{
    return node->opset < 19 && counts_overhang(node);
}

/* The standard aligns the corners to the scaled length, and the runtime to that rounded down. */
static bool aligns_to_fraction(const osg_node *node)
{
    const fact *x = input_fact(node, 0), *scales = fact_of(osg_node_named_input(node, "scales"));
    size_t axis_count;
    const int64_t *axes = listed_ints(&axis_count, node, "axes");

    if (!attr_is(node, "coordinate_transformation_mode", "align_corners") || !scales->data ||
        node->problem)
        return false;
    for (int64_t i = 0; i < scales->count; i++) {
        int64_t axis = (size_t)i < axis_count ? from_front(axes[i], x->rank) : i;
        float length = (float)fixed_dim(x, (int)axis) * (float)real_at(scales, i);
        if (length >= 2 && length != floorf(length))
            return true;
    }
    return false;
}

static bool names_window(const osg_node *node)
{
    return osg_node_attr(node, "left_window_size") || osg_node_attr(node, "right_window_size");
}

/* clang-format off */
const rule onnxruntime_rules[] = {
    {{"newer-opset", ERROR, NULL, "is newer than the runtime is known to load", LOADER},
     .scan = scan_opsets},
    {{"newer-ir-version", ERROR, NULL, "is newer than the runtime loads", LOADER},
     .scan = scan_ir_version, .cure = "inline-functions"},
    {{"older-opset", ERROR, NULL, "has a definition from before opset 7, where the runtime starts",
      LOADER},
     .when = is_replaced_by_opset_7, .across_operators = true,
     .advice = "Export the model again, or raise its opset with onnx.version_converter."},
    {{"missing-operator", ERROR, NULL, "has no kernel in the runtime at this opset", KERNELS},
     .scan = scan_kernels, .unlisted = UNLISTED_OPERATOR, .cure = DECOMPOSE,
     .advice = "If you register a custom operator for it, declare that with --has-plugin."},
    {{"unsupported-type", ERROR, NULL, "has no kernel in the runtime", KERNELS},
     .scan = scan_kernels, .unlisted = UNLISTED_TYPE, .cure = DECOMPOSE},

    {{"unsupported-form", ERROR, "GRU LSTM RNN", "has layout=1" UNSUPPORTED, TRIALS},
     .attr = "layout", .is = "1", .cure = DECOMPOSE},
    {{"unsupported-form", ERROR, "Attention", "has a sliding window" UNSUPPORTED, TRIALS},
     .since = 24, .through = 31, .when = names_window, .cure = DECOMPOSE},
    {{"unsupported-form", ERROR, "DFT", "is both inverse and onesided" UNSUPPORTED, TRIALS},
     .through = 26, .when = is_one_sided_inverse, .cure = DECOMPOSE},
    {{"unsupported-form", ERROR, "ConvInteger",
      "has a zero point for each output channel" UNSUPPORTED, TRIALS},
     .when = has_zero_point_per_channel, .cure = DECOMPOSE},
    {{"unsupported-form", ERROR, "ReduceMax", "reduces an empty tensor" UNSUPPORTED, TRIALS},
     .through = 20, .when = reduces_nothing, .output_types = NUMBERS},
    {{"unsupported-form", ERROR, "ReduceMax ReduceMin", "reduces an empty BOOL tensor" UNSUPPORTED,
      TRIALS},
     .when = reduces_nothing, .output_types = ONLY(OSG_BOOL)},
    {{"miscomputed", ERROR, "ReduceMax ReduceMin",
      "reduces an empty tensor of integers, for which the runtime gives 0", TRIALS},
     .through = 26, .when = reduces_nothing, .output_types = INTS},
    {{"miscomputed", ERROR, "AveragePool", OVERHANG, TRIALS},
     .through = 20, .when = counts_overhang, .cure = DECOMPOSE},
    {{"miscomputed", ERROR, "AveragePool", OVERHANG, TRIALS},
     .since = 21, .through = 28, .when = counts_overhang_before_19,
     .cure = "set-opset: {version: 19}"},
    {{"miscomputed", ERROR, "Resize",
      "aligns corners at a scaled length that is not whole, which the runtime rounds down first",
      TRIALS},
     .when = aligns_to_fraction,
     .advice = "Give sizes in place of scales; the runtime and the standard agree on those."},
    {{"miscomputed", WARNING, "MaxUnpool",
      "has an output_shape, into which the runtime takes the indices to point, unlike onnx's reference",
      TRIALS},
     .operand = "output_shape"},
    {{0}},
};
/* clang-format on */
