/* TensorRT's rules for the graph: its operators, what must be constant, shapes and control flow. */
#include "target/tensorrt.h"

#include <string.h>

#define REGISTRY "onnx-tensorrt, the list of importers"

enum { MOST_AXES = 8, MOST_SHAPE_ELEMENTS = 64 };

static bool is_matrix(const fact *f)
{
    return f->rank > 1;
}

static bool is_float(const fact *f)
{
    return dtype_is_float(f->type);
}

static bool is_large(const fact *f)
{
    return f->count > MOST_SHAPE_ELEMENTS || (f->rank >= 0 && !f->shape);
}

static bool has_unquantized_weights(const osg_node *node)
{
    return !osg_produced_by(osg_node_input(node, 1), "DequantizeLinear");
}

static bool has_float_result(const osg_node *node)
{
    return dtype_is_float(output_fact(node, 0)->type);
}

/* Empty scales stand for none. */
static bool has_scales(const osg_node *node)
{
    return fact_of(osg_node_named_input(node, "scales"))->count != 0;
}

static bool has_many_axes(const osg_node *node)
{
    return output_fact(node, 0)->rank > MOST_AXES;
}

static bool has_many_elements(const osg_node *node)
{
    return output_fact(node, 0)->count > INT32_MAX;
}

static bool ranks_differ(const fact *x, const fact *y)
{
    return x->rank >= 0 && y->rank >= 0 && x->rank != y->rank;
}

static bool shapes_differ(const fact *x, const fact *y)
{
    for (int axis = 0; axis < MIN(x->rank, y->rank); axis++)
        if (osg_dim_equal(x->dims[axis], y->dims[axis]) == NO)
            return true;
    return ranks_differ(x, y);
}

static bool branches_differ(const osg_node *node, bool (*differ)(const fact *, const fact *))
{
    const osg_graph *a = node_subgraph(node, "then_branch"),
                    *b = node_subgraph(node, "else_branch");

    for (size_t i = 0; !is_literal(osg_node_input(node, 0)) && i < a->outputs.count; i++)
        if (differ(fact_of(osg_graph_output(a, i)), fact_of(osg_graph_output(b, i))))
            return true;
    return false;
}

static bool branch_shapes_differ(const osg_node *node)
{
    return branches_differ(node, shapes_differ);
}

static bool branch_ranks_differ(const osg_node *node)
{
    return branches_differ(node, ranks_differ);
}

static bool branches_share_names(const osg_node *node)
{
    const osg_graph *a = node_subgraph(node, "then_branch"),
                    *b = node_subgraph(node, "else_branch");

    for (size_t i = 0; i < a->outputs.count; i++) {
        const osg_value *output = osg_graph_output(a, i);
        const osg_value *twin = output ? value_find(b, output->name) : NULL;
        if (twin && twin->output_count)
            return true;
    }
    return false;
}

enum { TRIP_COUNT, CONDITION, FIRST_CARRIED };

/* The parser drops a constant count from INT32_MAX on, which exporters write for a while loop. */
static bool has_trip_count(const osg_node *loop)
{
    const osg_value *count = osg_node_input(loop, TRIP_COUNT);
    return count && !(is_literal(count) && fact_of(count)->range.low >= INT32_MAX);
}

static bool has_scan_outputs(const osg_node *loop)
{
    return loop->output_count + FIRST_CARRIED > MAX(loop->input_count, (uint32_t)FIRST_CARRIED);
}

static bool scans_without_count(const osg_node *loop)
{
    return has_scan_outputs(loop) && !has_trip_count(loop);
}

static bool is_true(const osg_value *value)
{
    return fact_of(value)->range.low > 0;
}

static bool may_cut_scan_short(const osg_node *loop)
{
    const osg_graph *body = node_subgraph(loop, "body");
    const osg_value *first = osg_node_input(loop, CONDITION), *next = osg_graph_output(body, 0);

    while (next && node_is(next->producer, "Identity"))
        next = osg_node_input(next->producer, 0);
    return has_scan_outputs(loop) && has_trip_count(loop) && first &&
           !(is_true(first) && (is_true(next) || next == osg_graph_input(body, CONDITION)));
}

static bool is_read(const osg_value *value)
{
    if (!value)
        return false;
    EACH_USE (use, value)
        if (use->node)
            return true;
    return false;
}

/* The parser defines the body's first two inputs only if the Loop has its own first two. */
static bool reads_undefined_state(const osg_node *loop)
{
    const osg_graph *body = node_subgraph(loop, "body");

    return (!has_trip_count(loop) && is_read(osg_graph_input(body, TRIP_COUNT))) ||
           (!osg_node_input(loop, CONDITION) && is_read(osg_graph_input(body, CONDITION)));
}

static bool carries_changing_shape(const osg_node *loop)
{
    const osg_graph *body = node_subgraph(loop, "body");

    for (size_t i = FIRST_CARRIED; i < loop->input_count; i++) {
        const fact *first = input_fact(loop, i), *next = fact_of(osg_graph_output(body, i - 1));
        const fact *each = fact_of(osg_graph_input(body, i));
        /* The analysis gives up a size that the next iteration does not keep. */
        if (shapes_differ(first, next) || shapes_differ(each, next) ||
            (first->shape && next->rank >= 0 && !each->shape))
            return true;
    }
    return false;
}

static bool is_repeated(const osg_graph *graph, const char *name)
{
    size_t count = 0;

    for (size_t i = 0; count < 2 && i < osg_graph_input_count(graph); i++) {
        const ir_type *type = value_type(osg_graph_input(graph, i));
        for (int axis = 0; type && axis < type->rank; axis++)
            count += type->dims[axis].name && !strcmp(type->dims[axis].name, name);
    }
    return count > 1;
}

static void scan_placeholders(checker *c, const rule *r)
{
    const osg_graph *graph = c->model->graph;

    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        const ir_type *type = value_type(osg_graph_input(graph, i));
        for (int axis = 0; type && axis < type->rank; axis++) {
            const char *name = type->dims[axis].name;
            if (!name || !*name || !is_placeholder(name) || !is_repeated(graph, name))
                continue;
            flag_value(c, r, osg_graph_input(graph, i),
                       arena_printf(&c->scratch, " has a dim \"%s\" that", name));
            break;
        }
    }
}

static void scan_input_ranks(checker *c, const rule *r)
{
    for (size_t i = 0; i < osg_graph_input_count(c->model->graph); i++)
        if (fact_of(osg_graph_input(c->model->graph, i))->rank > MOST_AXES)
            flag_value(c, r, osg_graph_input(c->model->graph, i), NULL);
}

/* Before opset 7, `axis` said where the second operand lines up. */
static bool broadcasts_by_axis(const osg_node *node)
{
    return node->opset < 7 && osg_node_attr(node, "broadcast") && osg_node_attr(node, "axis");
}

/* Rules that differ in a few fields. */
/* clang-format off */
#define CONSTANT(ops, name, source) \
    {"computed-operand", ERROR, ops, NOT_CONSTANT, source}, \
    .operand = name, .computed = true, .advice = FIX_SIZES
#define FIXED_AT_BUILD(ops, name) \
    {"computed-operand", ERROR, ops, \
     INPUT_THAT "varies, but the runtime must know it to build an engine", TRT_OPERATORS}, \
    .operand = name, .computed = true, .may_fold = true, .advice = FIX_SIZES
#define SHAPE_RULE(code, ops, what, through, test, first, last, entry) \
    {{code, ERROR, ops, "has " what " that are computed through " through ", which the runtime " \
      "does not allow in shape arithmetic", TRT_HEADER ", isShapeTensor"}, first, last, \
     .scan = scan_shape_tensors, .is_faulty = test, .cure = entry, .advice = FIX_SIZES, \
     .asks = INPUT_SIZES}
#define SHAPE_TENSOR(code, through, test, first, last, other_cure) \
    SHAPE_RULE(code, "Pad", "pads", through, test, first, last, "static-pads"), \
    SHAPE_RULE(code, NULL, "output dims", through, test, first, last, other_cure)
#define OPSET(first, last, most) \
    {{"newer-opset", WARNING, NULL, "is newer than opset " #most ", the last that the runtime " \
      "documents; each operator and attribute was checked all the same", TRT_OPERATORS}, first, last, \
     .scan = scan_opset, .from_opset = (most) + 1, .cure = "set-opset: {version: " #most "}"}
#define BRANCHES(what, test) \
    {"branch-shapes", ERROR, "If", "has branches whose outputs differ in " what UNSUPPORTED, \
     TRT_HEADER}, .when = test, .cure = FOLD, .fallback = STATIC_SHAPES, .advice = FIX_SIZES, \
    .asks = INPUT_SIZES
/* clang-format on */

#define LISTS SEQUENCE_OPERATORS " SequenceMap Optional OptionalGetElement OptionalHasElement"
#define FILTERS "NonZero Compress NonMaxSuppression"
#define DECLARE_PLUGIN "If you have a plugin for it, declare that with --has-plugin. "

const rule tensorrt_rules[] = {
    /* Operators */
    {{"missing-operator", ERROR, NULL, NO_IMPORTER, REGISTRY},
     .unlisted = UNLISTED_OPERATOR,
     .other_than = LISTS " " FILTERS,
     .when = is_standard,
     .cure = DECOMPOSE,
     .advice = DECLARE_PLUGIN TRT_CUT},
    {{"missing-operator", ERROR, FILTERS, NO_IMPORTER, REGISTRY},
     .unlisted = UNLISTED_OPERATOR,
     .cure = UNMASK,
     .fallback = STATIC_SHAPES,
     .advice = DECLARE_PLUGIN TRT_CUT},
    {{"missing-operator", ERROR, LISTS, NO_IMPORTER, REGISTRY},
     .cure = "dissolve-sequences",
     .advice = TRT_CUT},
    {{"needs-plugin", ERROR, NULL,
      "is a custom operator, so the runtime needs a plugin of that name", TRT_PARSER},
     .unlisted = UNLISTED_OPERATOR,
     .when = is_custom,
     .cure = DECOMPOSE,
     .advice = DECLARE_PLUGIN "Otherwise cut the model before it with fix --cut."},
    {{"unread-attribute", ERROR, NULL, UNREAD_ATTRIBUTE, TRT_IMPORTER},
     .unlisted = UNLISTED_ATTRIBUTE,
     .cure = DECOMPOSE,
     .advice = TRT_CUT},
    {{"unsupported-rank", ERROR, NULL, UNLISTED("a rank"), TRT_IMPORTER},
     .unlisted = UNLISTED_RANK,
     .cure = DECOMPOSE,
     .advice = TRT_CUT},
    {{"local-function", ERROR, NULL, "calls a local function" UNSUPPORTED, TRT_PARSER},
     .through = TRT_8_6,
     .when = calls_function,
     .cure = "inline-functions"},
    {{"local-function", ERROR, NULL,
      "calls a local function, whose body can be checked for the runtime only once inlined",
      TRT_PARSER},
     .since = TRT_10,
     .only_read = true,
     .when = calls_function,
     .cure = "inline-functions"},
    {{"newer-opset", ERROR, NULL,
      "is newer than any opset that onnxsurgeon knows, so it cannot be checked for the runtime",
      TRT_OPERATORS},
     .only_read = true,
     .scan = scan_opset,
     .from_opset = NEWEST_OPSET + 1,
     .advice = "Export the model at an older opset."},
    OPSET(TRT_8_2, TRT_8_2, 13),
    OPSET(TRT_8_4, TRT_8_6, 17),
    OPSET(TRT_10, TRT_10_3, 20),
    OPSET(TRT_10_9, TRT_10_13, 22),
    OPSET(TRT_10_16, TRT_11, 24),
    {TRT_WRONG(NULL, "broadcasts along an axis" IGNORED), .when = broadcasts_by_axis,
     .advice = "Export the model at opset 7 or later."},

    /* Shapes */
    SHAPE_TENSOR("shape-tensor-rank", "a 2-D or higher tensor", is_matrix, 0, TRT_8_4,
                 "shorten-shape-arithmetic"),
    SHAPE_TENSOR("shape-tensor-type", "floats", is_float, 0, TRT_8_2, "remove-float-detours"),
    SHAPE_TENSOR("shape-tensor-size", "a tensor of dynamic size or over 64 elements", is_large, 0,
                 TRT_11, "shorten-shape-arithmetic"),
    {{"shape-tensor-type", ERROR, NULL,
      "has output dims that follow from the elements of an input, which the runtime allows only "
      "for INT32 and INT64",
      TRT_HEADER ", isShapeTensor"},
     .since = TRT_8_4,
     .scan = scan_dims_from_inputs,
     .asks = INPUT_VALUES,
     .advice = "Make that input a constant, or an integer."},
    {{"loop-shapes", ERROR, NULL,
      "has output dims that are computed from a loop's counter or state" UNSUPPORTED, TRT_BUILDER},
     .scan = scan_dims_from_loops,
     .cure = DECOMPOSE,
     .advice = "Index with Gather rather than Slice, or write the iterations out."},
    {{"equated-dims", ERROR, NULL,
      "shares its name with another, so the runtime takes them for equal", TRT_PARSER},
     .since = TRT_8_5,
     .scan = scan_placeholders,
     .cure = "name-dims"},
    {{"too-large", ERROR, NULL, "has a rank above 8" UNSUPPORTED, TRT_HEADER},
     .when = has_many_axes},
    {{"too-large", ERROR, NULL, "has a rank above 8" UNSUPPORTED, TRT_HEADER},
     .scan = scan_input_ranks},
    {{"too-large", ERROR, NULL, "outputs 2^31 elements or more" UNSUPPORTED, TRT_HEADER},
     .through = TRT_10_9,
     .when = has_many_elements},

    /* Inputs that must be constant */
    {CONSTANT("ReduceSum " REDUCTIONS_18, "axes", TRT_IMPORTER)},
    {CONSTANT("Dropout", "training_mode", TRT_IMPORTER)},
    {CONSTANT("Slice", "axes", TRT_IMPORTER), .through = TRT_10},
    {CONSTANT("Pad", "axes", TRT_IMPORTER), .since = TRT_8_5, .through = TRT_10_3,
     .cure = "static-pads"},
    {CONSTANT("Squeeze Unsqueeze CumSum", "axes axis", TRT_IMPORTER), .through = TRT_10_3},
    {FIXED_AT_BUILD("Squeeze Unsqueeze", "axes"), .since = TRT_10_9},
    {FIXED_AT_BUILD("CumSum", "axis"), .since = TRT_10_9, .through = TRT_11},
    {FIXED_AT_BUILD("OneHot", "depth"), .since = TRT_8_5, .through = TRT_11},
    {FIXED_AT_BUILD("QuantizeLinear DequantizeLinear", "x_zero_point y_zero_point"),
     .cure = REPAIR_QDQ},
    {CONSTANT("STFT", "frame_step window frame_length", TRT_OPERATORS), .since = TRT_10_9},
    {CONSTANT("TopK", "K", TRT_IMPORTER), .through = TRT_8_5, .cure = STATIC_SHAPES},
    {CONSTANT("Resize Upsample", "scales", TRT_IMPORTER), .through = TRT_8_2, .when = has_scales},
    {CONSTANT("Resize", "scales", TRT_IMPORTER), .since = TRT_10, .attr = "axes",
     .when = has_scales, .cure = DECOMPOSE},
    {CONSTANT("Range", "*", TRT_IMPORTER), .through = TRT_8_2, .when = has_float_result},
    {CONSTANT("Conv ConvTranspose", "B", TRT_IMPORTER), .through = TRT_8_4},
    {CONSTANT("Conv", "W", TRT_OPERATORS), .through = TRT_8_4, .when = has_unquantized_weights},
    {CONSTANT("NonMaxSuppression", "max_output_boxes_per_class iou_threshold score_threshold",
              TRT_IMPORTER),
     .through = TRT_8_4},
    {CONSTANT("InstanceNormalization", "scale B", TRT_IMPORTER), .through = TRT_8_6},

    /* Control flow */
    {{"unsupported-form", ERROR, "If", "has branches whose outputs share a name" UNSUPPORTED,
      TRT_IMPORTER},
     .through = TRT_8_2,
     .when = branches_share_names,
     .cure = FOLD},
    {BRANCHES("shape", branch_shapes_differ), .through = TRT_10_9},
    {BRANCHES("rank", branch_ranks_differ), .since = TRT_10_13, .through = TRT_11},
    /* RTX parses equal ranks too, and then fails to build for some of the nodes that follow. */
    {BRANCHES("shape", branch_shapes_differ), .since = RTX_1_7},
    {{"loop-shapes", ERROR, "Loop", "carries a value whose shape changes" UNSUPPORTED,
      TRT_OPERATORS},
     .when = carries_changing_shape,
     .advice = "Collect the pieces in a scan output."},
    {{"loop-shapes", ERROR, "Loop",
      "has scan outputs and no trip count, so the runtime rejects it or gives them 1024 rows",
      TRT_IMPORTER},
     .when = scans_without_count,
     .cure = "bound-loops",
     .advice = "Give the Loop a trip count."},
    {{"loop-shapes", ERROR, "Loop",
      "may stop early, but in the runtime its scan outputs always have the trip count's rows",
      TRT_OPERATORS},
     .only_read = true,
     .when = may_cut_scan_short,
     .cure = "bound-loops",
     .advice = "Run all iterations, and mask the results."},
    {{"unsupported-form", ERROR, "Loop",
      "has no trip count or no condition, yet its body reads that input" UNSUPPORTED, TRT_IMPORTER},
     .when = reads_undefined_state,
     .cure = "bound-loops",
     .advice = "Give the Loop a condition, and a trip count below 2^31 - 1."},
    {{NULL}},
};
